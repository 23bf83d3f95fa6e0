import json

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

from assay_audit import InputError, audit
from tests.data.test_corpus import RULE_OF_FAULT
from tests.studies import LIMITS, errors, lines, simulate


@pytest.mark.parametrize("fault", ["correct", *RULE_OF_FAULT])
def test_survreg(corpus, fault):
    folder = corpus / "fits" / f"survreg-{fault}"
    truth = json.loads((folder / "truth.json").read_text())
    result = audit(
        folder / "records.csv",
        data=folder / "data.csv",
        limits=folder / "assay_limits.csv",
        map={"log_prediction": "lp", "loglik": "g"},
        sd=pd.read_csv(folder / "estimates.csv", index_col=0).value["scale"],
        scale=truth["dv_scale"],
    )
    rows = [record["REC"] + 1 for record in truth["faulty_records"]]
    assert errors(result) == ({RULE_OF_FAULT[fault]: rows} if rows else {})
    assert result.verdicts == dict.fromkeys(("data", "fit"), "fail" if rows else "pass")
    assert result.likelihood.reproduced == pytest.approx(
        pd.read_csv(folder / "records.csv").g.sum()
    )


def rows(chosen):
    return [line - 1 for line in lines(chosen)]


def test_the_three_likelihoods():
    study = simulate(1)
    right = -2 * study.loglik(two_pi=False).sum()
    study.frame.loc[study.frame.BLQ == 1, "scored_at"] = 0.43
    table = study.table(("-2log", False, True))
    result = audit(table, limits=LIMITS)
    assert result.fit.convention == "-2 log L, without 2 pi, with the Jacobian"
    totals = result.likelihood
    assert [totals.reported, totals.reproduced] == pytest.approx([table.LOGLIK.sum()] * 2)
    assert totals.reference == pytest.approx(right)
    assert [each.reported for each in totals.subjects] == pytest.approx(
        table.groupby("ID").LOGLIK.sum().tolist()
    )


@pytest.mark.parametrize("decimals", [2, 3, 4, 6])
@pytest.mark.parametrize("residual", ["normal", "lognormal"])
@pytest.mark.parametrize("seed", [2, 3, 4, 40])
def test_a_table_rounded_to_decimals_passes(residual, decimals, seed):
    table = simulate(seed, residual).table()
    table = table.round(dict.fromkeys(("IPRED", "SD", "LOGLIK"), decimals))
    assert errors(audit(table, limits=LIMITS)) == {}


def test_an_sd_that_lost_its_final_zero(tmp_path):
    study = simulate(7, subjects=6)
    study.frame[["SD", "sd_used"]] = 0.3104
    study.table().to_csv(tmp_path / "fit.csv", index=False, float_format="%.3g")
    assert audit(tmp_path / "fit.csv", limits=LIMITS).verdict == "pass"


def test_a_constant_offset_is_never_taken_for_a_convention():
    table = simulate(3).table()
    result = audit(table.assign(LOGLIK=table.LOGLIK + 0.25), limits=LIMITS)
    assert (result.verdict, errors(result)) == ("incomplete", {})


def test_a_short_sd_is_exact_unless_the_records_say_otherwise():
    study = simulate(4)
    study.frame[["SD", "sd_used"]] = 0.3
    bql = study.frame.BLQ == 1
    study.frame.loc[bql, "scored_at"] *= 1.03
    assert set(errors(audit(study.table(), limits=LIMITS))) == {"wrong-limit"}
    study = simulate(4)
    study.frame["sd_used"] = 0.31
    assert errors(audit(study.table().drop(columns="SD"), sd=0.3, limits=LIMITS)) == {}


@pytest.mark.parametrize("fault", ["offset", "noise", "another SD for BQL"])
def test_a_short_sd_hides_no_fault(fault):
    study = simulate(4)
    f = study.frame
    f["SD"], f["sd_used"] = 0.3, np.where(f.BLQ & (fault == "another SD for BQL"), 0.26, 0.3123)
    f["extra"] = {"offset": 0.1, "noise": 0.08 * np.sin(f.index)}.get(fault, 0)
    result = audit(study.table(), limits=LIMITS)
    expected = ("fail", {"wrong-sd"}) if "SD" in fault else ("incomplete", set())
    assert (result.verdict, set(errors(result))) == expected


def test_one_assay_was_pooled_without_converting():
    study = simulate(4)
    f, other = study.frame, study.frame.ASSAY == "B"
    f.loc[other, ["DV", "LLOQ", "scored_at"]] *= 1000
    f.loc[other, "UNIT"] = "ng/mL"
    assert errors(audit(study.table(), limits=LIMITS)) == {"wrong-unit": rows(other)}
    f.loc[other, "IPRED"] *= 1000
    assert audit(study.table(), limits=LIMITS).verdict == "pass"


@pytest.mark.parametrize("scale", ["log", "log10"])
def test_logged_values(scale):
    table, base = simulate(5).table(("log", True, False)), {"log": 1, "log10": np.log(10)}[scale]
    table[["DV", "IPRED"]] = np.log(table[["DV", "IPRED"]]) / base
    table["SD"] /= base
    table["LOGLIK"] += np.log(base) * (table.BLQ == 0)
    assert audit(table, limits=LIMITS, scale=scale).verdict == "pass"


def test_m4_is_a_method_and_no_fault():
    table = simulate(6, "normal").table()
    below_zero = norm.cdf(0, table.IPRED, table.SD)
    inside = np.where(table.BLQ, np.exp(table.LOGLIK) - below_zero, np.exp(table.LOGLIK))
    result = audit(table.assign(LOGLIK=np.log(inside / (1 - below_zero))), limits=LIMITS)
    assert result.verdict == "pass"
    assert any("M4" in each for each in result.assumptions)


def test_floor_and_offset():
    study = simulate(7)
    far = (study.frame.BLQ == 1) & (study.frame.index % 10 == 0)
    study.frame.loc[far, "IPRED"] *= 500
    table = study.table()
    floored = audit(table.assign(LOGLIK=table.LOGLIK.clip(np.log(1e-10))), limits=LIMITS)
    assert errors(floored) == {"underflow": rows(np.log(1e-10) > table.LOGLIK)}
    offset = np.where(table.BLQ, np.logaddexp(table.LOGLIK, np.log(1e-4)), table.LOGLIK)
    result = audit(table.assign(LOGLIK=offset), limits=LIMITS)
    assert (result.verdict, errors(result)) == ("pass", {})
    assert "probability-offset" in [each.rule for each in result.findings]


def test_empty_and_nan_cells(tmp_path):
    table = simulate(8).table()
    bql = table.BLQ == 1
    empty = table.assign(LOGLIK=table.LOGLIK.where(~bql))
    assert errors(audit(empty, limits=LIMITS)) == {"bql-dropped": rows(bql)}
    empty.astype({"DV": object}).fillna({"DV": ""}).to_csv(tmp_path / "fit.csv", na_rep="NaN")
    assert errors(audit(tmp_path / "fit.csv", limits=LIMITS)) == {
        "unexplained-mismatch": lines(bql)
    }
    openly = audit(empty.assign(MDV=table.BLQ), limits=LIMITS)
    assert openly.verdict == "pass"
    assert ("bql-dropped", "warning") in [(each.rule, each.severity) for each in openly.findings]
    table.loc[0, "IPRED"] = np.nan
    assert audit(table, limits=LIMITS).verdict == "incomplete"


def test_digits_that_cannot_show_the_limit_do_not_pass():
    study = simulate(9)
    study.frame.loc[(study.frame.BLQ == 1) & (study.frame.ASSAY == "B"), "IPRED"] = 0
    assert audit(study.table(), limits=LIMITS).verdict == "pass"
    assert audit(study.table().drop(columns="LLOQ"), limits=LIMITS).verdict == "incomplete"


def test_a_zero_under_a_lognormal_model():
    table = simulate(10).table().drop(columns="LLOQ")
    table.loc[0, "DV"] = -0.2
    assert errors(audit(table, residual="lognormal")) == {"nonpositive-on-log-scale": [1]}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda t: t.assign(SD=-t.SD), "observation 1, column 'SD'.*not a positive number"),
        (lambda t: t.drop(columns="SD"), "--sd"),
        (lambda t: t.drop(columns="IPRED"), "--map prediction=NAME"),
        (lambda t: t.drop(columns="LOGLIK"), "--map loglik=NAME"),
        (lambda t: t.assign(IPRED="****"), "column 'IPRED'.*not a number"),
    ],
)
def test_bad_tables(change, message):
    with pytest.raises(InputError, match=f"(?s){message}"):
        audit(change(simulate(11).table()), limits=LIMITS)
