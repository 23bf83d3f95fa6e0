"""Real nlmixr2 fits of the project's own: see exports/make.R."""

from pathlib import Path

import pandas as pd
import pytest

import assay_audit
from assay_audit.core.errors import InputError
from assay_audit.data.options import DataOptions
from assay_audit.fits.fit import FitOptions
from assay_audit.fits.nlmixr2.reader import read
from tests.fits.audits import edit, errors, messages, writable_copy

EXPORTS = Path(__file__).with_name("exports")
REPRODUCED = """box-cox covariance-step dosing exponents fo interval lincmt logit no-random-effects
predose-lognormal predose-proportional saturable sds-add steady-state three-compartments transit
truncated two-end-points unadjusted unused-rows washout"""


def audit(folder, **options):
    censored = pd.read_csv(options.get("data", folder / "data.csv"))["CENS"].any()
    limits = pd.DataFrame({"lloq": ["0.3" if censored else "none"], "unit": "mg/L"})
    return assay_audit.audit(folder, limits=limits, **options)


@pytest.fixture
def folder(tmp_path):
    return writable_copy(EXPORTS / "lincmt", tmp_path)


@pytest.mark.parametrize("name", REPRODUCED.split())
def test_the_objective_is_reproduced(name):
    result = audit(EXPORTS / name)
    assert result.verdict == "pass", messages(result)
    assert result.likelihood.reproduced == pytest.approx(result.likelihood.reported, abs=5e-3)


@pytest.mark.parametrize(
    ("name", "verdict", "said"),
    [
        ("lincmt", "pass", "llikObs was reordered"),
        ("covariance-step", "pass", "llikObs could not be matched"),
        ("washout", "pass", "llikObs could not be matched"),
        ("sds-add", "pass", "addProp = 'combined1'"),
        ("unadjusted", "pass", "adjLik = FALSE"),
        ("predose-proportional", "pass", "The residual SD is 1 on 4 records"),
        ("foce", "incomplete", "FOCE is not the usual objective"),
        ("eta-on-dose", "incomplete", "finite differences"),
        ("overwritten-flag", "fail", "a defect of nlmixr2est 5.0.2"),
    ],
)
def test_settings_and_defects_of_the_software_are_named(name, verdict, said):
    result = audit(EXPORTS / name)
    assert result.verdict == verdict
    assert said in messages(result)


@pytest.mark.parametrize(
    ("file", "old", "new", "said"),
    [
        ("data.csv", "\n1,1,0,0,", "\n1,1.5,0,0,", "The time of 1 record"),
        ("data.csv", "\n2,0,100,", "\n2,0,90,", "a dose or a covariate has changed"),
        ("model.txt", "WT/70", "WT/75", "does not give the population predictions"),
        ("model.txt", "wt.cl <- 0.75", "wt.cl <- 0.75; new <- 1", "parameters: new"),
        ("iniDf.csv", '"tka",-Inf,0.1', '"tka",-Inf,0.2', "other estimates of tka"),
        ("etaObf.csv", '\n"4",', '\n"5",', "lacks subjects that the data have: 4"),
    ],
)
def test_files_that_do_not_belong_together(folder, file, old, new, said):
    edit(folder / file, old, new)
    result = audit(folder)
    assert errors(result) == ["stale-files"]
    assert said in messages(result)


def test_a_changed_flag_is_stale(folder):
    edit(folder / "data.csv", ",1\n", ",0\n")
    assert "CENS is not what the fit used on 1 record" in messages(audit(folder))


def test_a_changed_subject_value_is_not_reproduced(folder):
    table = pd.read_csv(folder / "etaObf.csv")
    table.loc[2, "OBJI"] += 0.5
    table.to_csv(folder / "etaObf.csv", index=False)
    result = audit(folder)
    assert errors(result) == ["not-reproduced"]
    assert [each.id for each in result.likelihood.subjects if each.status == "differs"] == ["3"]


@pytest.mark.parametrize(("gap", "status"), [(0.05, "reproduced"), (1, "undetermined")])
def test_a_gap_that_the_solver_may_explain(gap, status, tmp_path, monkeypatch):
    monkeypatch.setattr("assay_audit.fits.nlmixr2.objective._ABSOLUTE_ERROR", 1)
    folder = writable_copy(EXPORTS / "predose-lognormal", tmp_path)
    table = pd.read_csv(folder / "etaObf.csv")
    table.loc[2, "OBJI"] += gap
    table.to_csv(folder / "etaObf.csv", index=False)
    result = audit(folder)
    assert result.likelihood.subjects[2].status == status
    assert result.verdict == ("pass" if status == "reproduced" else "incomplete")


def test_a_changed_record_value_is_found_on_its_own_row(folder):
    table = pd.read_csv(folder / "llikObs.csv")
    table.loc[table.index[-1], "nlmixrLlikObs"] -= 0.5
    table.to_csv(folder / "llikObs.csv", index=False)
    (finding,) = (each for each in audit(folder).findings if each.severity == "error")
    assert (finding.rule, finding.rows) == ("unexplained-mismatch", [8])


@pytest.mark.parametrize(
    ("absent", "verdict"),
    [
        ("print.txt", "pass"),
        ("fit.csv llikObs.csv parFixedDf.csv", "pass"),
        ("etaObf.csv", "pass"),
        ("etaObf.csv objDf.csv", "incomplete"),
        ("iniDf.csv", "incomplete"),
    ],
)
def test_absent_files(folder, absent, verdict):
    for name in absent.split():
        (folder / name).unlink()
    assert audit(folder).verdict == verdict


def test_data_and_model_may_lie_elsewhere(folder, tmp_path):
    data, model = ((folder / n).rename(tmp_path / n) for n in ("data.csv", "model.txt"))
    assert audit(folder, data=data, model=model).verdict == "pass"
    with pytest.raises(InputError, match=r"the folder has no model\.txt"):
        audit(folder, data=data)


def test_an_unsupported_feature_leaves_the_fit_unchecked(folder):
    edit(folder / "model.txt", "prop(prop.sd)", "prop(prop.sd) + dt(4)")
    result = audit(folder)
    assert result.verdict == "incomplete"
    assert "dt() is not supported (model.txt, line 18)" in messages(result)


def test_truncation_on_the_wrong_side_is_named(folder):
    data = pd.read_csv(folder / "data.csv")
    data.assign(LIMIT=(0.999 * data["DV"]).where(data["CENS"] == 0)).to_csv(folder / "data.csv")
    result = audit(folder)
    assert result.verdict == "incomplete"
    assert "on the wrong side" in messages(result)


def test_truncation_at_the_limit_beside_censoring(tmp_path):
    folder = writable_copy(EXPORTS / "saturable", tmp_path)
    data = pd.read_csv(folder / "data.csv")
    data.assign(LIMIT=data.CENS.map({0: 0.3})).to_csv(folder / "data.csv", index=False)
    for name in ("iniDf.csv", "fit.csv"):
        (folder / name).unlink()
    assert errors(audit(folder)) == ["unexplained-mismatch"]


def test_a_flag_that_nlmixr2_does_not_read(tmp_path):
    folder = writable_copy(EXPORTS / "saturable", tmp_path)
    data = pd.read_csv(folder / "data.csv")
    data.rename(columns={"CENS": "BLQ"}).to_csv(folder / "data.csv", index=False)
    for name in ("iniDf.csv", "fit.csv"):
        (folder / name).unlink()
    assert errors(assay_audit.audit(folder, lloq="0.3 mg/L")) == ["substituted-density"]


@pytest.mark.parametrize("with_records", [True, False])
def test_a_finished_fit_that_took_a_bql_record_as_measured(tmp_path, with_records):
    folder = writable_copy(EXPORTS / "two-end-points", tmp_path)
    data = pd.read_csv(folder / "data.csv")
    lowest = data["DV"].idxmin()
    data.assign(BLQ=1 * (data.index == lowest)).to_csv(folder / "data.csv", index=False)
    if not with_records:
        (folder / "llikObs.csv").unlink()
    limits = pd.DataFrame({"lloq": [data["DV"].min()], "unit": "mg/L"})
    result = assay_audit.audit(folder, limits=limits, map={"status": "BLQ"})
    found = [(f.rule, f.rows) for f in result.findings if f.severity == "error"]
    assert found == [("substituted-density", [lowest + 2])]


@pytest.mark.parametrize(
    ("version", "underflows"), [("5.0.2", True), ("6.0.0", False), ("7.0.2", False)]
)
def test_each_version_has_its_own_defects(version, underflows, folder):
    edit(folder / "print.txt", "nlmixr2est 5.0.2", f"nlmixr2est {version}")
    assert audit(folder).verdict == "pass"
    run = read(folder, FitOptions(data_options=DataOptions())).run
    assert (run.conventions.underflow_z is not None) == underflows
