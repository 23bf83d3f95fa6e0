"""A project whose results are worked out here with SciPy: y = p + error, with p normal."""

import numpy as np
import pytest
from scipy.integrate import quad
from scipy.optimize import minimize_scalar
from scipy.stats import norm

import assay_audit
from assay_audit.core.errors import InputError
from tests.fits.audits import edit, errors, messages
from tests.fits.monolix.projects import write_project

SUBJECTS = {"a": [1.9, 2.4], "b": [1.0, 1.3], "c": [1.0, 1.0], "d": [2.2, 3.1]}
LIMIT = 1.0
PARAMETER = "p = {distribution=normal, typical=p_pop, sd=omega_p}"
MODES = "run/IndividualParameters/estimatedRandomEffects.txt"
TOTAL, BY_SUBJECT = "run/LogLikelihood/logLikelihood.txt", "run/LogLikelihood/individualLL.txt"


def joint(eta, values):
    interval = norm.cdf(LIMIT, 1.5 + eta, 0.5) - norm.cdf(0, 1.5 + eta, 0.5)
    parts = [interval if y == LIMIT else norm.pdf(y, 1.5 + eta, 0.5) for y in values]
    return np.prod(parts) * norm.pdf(eta, 0, 0.8)


@pytest.fixture(scope="module")
def results():
    modes, values = {}, {}
    for name, own in SUBJECTS.items():
        modes[name] = minimize_scalar(lambda x, y=own: -np.log(joint(x, y)), (-0.5, 0.5)).x
        values[name] = -2 * np.log(quad(joint, -5, 5, args=(own,))[0])
    rows = (f"{i},{t},{y},1.5,1.5\n" for i, own in SUBJECTS.items() for t, y in enumerate(own))
    files = {
        "run/predictions.txt": "id,time,y,popPred_medianCOV,popPred\n" + "".join(rows),
        MODES: "id,eta_p_mode\n" + "".join(f"{i},{x:.6g}\n" for i, x in modes.items()),
        BY_SUBJECT: "id,importanceSampling\n" + "".join(f"{i},{x:f}\n" for i, x in values.items()),
        TOTAL: f"criteria,importanceSampling\nOFV,{sum(values.values()):f}\nstandardError,0.02\n",
    }
    return {name.removeprefix("run/"): text for name, text in files.items()}


@pytest.fixture
def project(tmp_path, results):
    rows = (
        f"{i},{t},{y},{int(y == LIMIT)},0\n"
        for i, own in SUBJECTS.items()
        for t, y in enumerate(own)
    )
    return write_project(
        tmp_path,
        "EQUATION:\nCc = p",
        {"p_pop": 1.5, "omega_p": 0.8},
        "ID,TIME,Y,CENS,LIMIT\n" + "".join(rows),
        statistics=f"[INDIVIDUAL]\nDEFINITION:\n{PARAMETER}",
        results=results,
    )


def audit(project, **options):
    return assay_audit.audit(project, lloq="1 mg/L", **options)


def test_modes_subjects_and_total_are_reproduced(project):
    result = audit(project)
    assert result.verdict == "pass"
    assert result.likelihood.reproduced == pytest.approx(result.likelihood.reported, abs=0.01)


@pytest.mark.parametrize("with_likelihood", [True, False])
def test_a_changed_far_end_is_not_reproduced(project, with_likelihood):
    if not with_likelihood:
        (project.parent / TOTAL).unlink()
        assert audit(project).verdict == "pass"
    edit(project.parent / "data.csv", "c,0,1.0,1,0", "c,0,1.0,1,0.8")
    (finding,) = (each for each in audit(project).findings if each.severity == "error")
    assert (finding.rule, finding.subjects) == ("not-reproduced", ["c"])


@pytest.mark.parametrize(
    ("file", "old", "new", "said"),
    [
        (
            "data.csv",
            "a,1,2.4",
            "a,1,2.5",
            "data.csv, line 3 has 2.5, where predictions.txt has 2.4",
        ),
        ("data.csv", "a,1,2.4,0,0\n", "", "lists 8 observations, and the data have 7"),
        ("model.txt", "Cc = p", "Cc = 1.01*p", "does not give the population predictions"),
        ("run/populationParameters.txt", "omega_p,0.8\n", "", "their parameters: omega_p"),
        (BY_SUBJECT, "\nd,", "\ne,", "has subjects that the data lack: e"),
    ],
)
def test_files_that_do_not_belong_together(project, file, old, new, said):
    edit(project.parent / file, old, new)
    result = audit(project)
    assert errors(result) == ["stale-files"]
    assert said in messages(result)


def test_an_uncertain_feature_needs_the_predictions_to_agree(project):
    edit(project.parent / "model.txt", "Cc = p", "Cc = p + tDose")
    assert audit(project).verdict == "pass"
    edit(project.parent / "model.txt", "Cc = p", "Cc = 2*p")
    result = audit(project)
    assert result.verdict == "incomplete"
    assert "reads this otherwise: tDose (model.txt, line 5)" in messages(result)


def test_linearized_censored_records_leave_the_modes_as_evidence(project):
    for name in (TOTAL, BY_SUBJECT):
        edit(project.parent / name, "importanceSampling", "linearization")
    result = audit(project)
    assert result.verdict == "incomplete"
    assert "its likelihood was not compared" in messages(result)
    edit(project.parent / "data.csv", "c,0,1.0,1,0", "c,0,1.0,1,0.8")
    assert errors(audit(project)) == ["not-reproduced"]


def test_results_with_nothing_to_compare(project):
    for name in (TOTAL, MODES):
        (project.parent / name).unlink()
    assert audit(project).verdict == "incomplete"


def test_a_coarse_solver_is_allowed_for_but_hides_nothing(project):
    edit(project.parent / "model.txt", "Cc = p", "x_0 = p\nddt_x = 0\nCc = x")
    predictions = project.parent / "run/predictions.txt"
    predictions.write_text(predictions.read_text().replace(",1.5\n", ",1.503\n"))
    assert audit(project).verdict == "pass"
    edit(project.parent / "data.csv", "c,0,1.0,1,0", "c,0,1.0,1,0.8")
    assert errors(audit(project)) == ["not-reproduced"]


def test_a_project_without_results_is_incomplete(tmp_path):
    assert assay_audit.audit(write_project(tmp_path), lloq="none").verdict == "incomplete"


def test_a_filter_is_not_supported(project):
    edit(project, "<MODEL>", "[FILTER]\nsome = {removeIds = {ID == a}}\n<MODEL>")
    result = audit(project)
    assert result.verdict == "incomplete"
    assert "A filter on the data set is not supported (run.mlxtran, line 12)" in messages(result)


def test_moved_files_and_added_columns(project):
    edit(project, "file = 'data.csv'", r"file = {path='C:\studies\data.csv'}")
    data = project.with_name("data.csv")
    header, *lines = data.read_text().splitlines()
    data.write_text(f"ASSAY,{header}\n" + "".join(f"A,{line}\n" for line in lines))
    assert audit(project).verdict == "pass"
    moved = data.rename(project.with_name("other.csv"))
    assert audit(project, data=moved).verdict == "pass"
    with pytest.raises(InputError, match=r"line 3: the data set .* is not there"):
        audit(project)


def test_columns_go_by_position_where_their_names_differ(project):
    edit(project.with_name("data.csv"), "ID,TIME,Y,CENS,LIMIT", "who,hours,level (mg/L),flag,low")
    result = audit(project)
    assert (result.verdict, result.counts.bql) == ("pass", 3)


def test_a_folder_stands_for_its_only_project(project):
    assert audit(project.parent).verdict == "pass"
    project.with_name("other.mlxtran").write_text(project.read_text())
    assert [each.verdict for each in audit(project.parent).runs] == ["incomplete", "pass"]


@pytest.mark.parametrize(
    ("data", "rule", "severity"),
    [
        ("ID,TIME,Y,BLQ\n1,1,2,0\n1,2,1,1\n", "substituted-density", "error"),
        ("ID,TIME,Y,CENS,MDV\n1,1,2,0,0\n1,2,1,1,1\n", "bql-dropped", "warning"),
    ],
)
def test_bql_records_that_the_project_does_not_censor(tmp_path, data, rule, severity):
    result = audit(write_project(tmp_path, "EQUATION:\nCc = V", data=data))
    assert [(f.rule, f.severity, f.rows) for f in result.findings] == [(rule, severity, [3])]


def test_a_censoring_column_that_contradicts_the_flag(tmp_path):
    data = "ID,TIME,Y,BLQ,CENS\n1,1,2,0,1\n1,2,1,1,-1\n1,3,1,1,1\n"
    result = audit(write_project(tmp_path, "EQUATION:\nCc = V", data=data), map={"status": "BLQ"})
    assert {f.rule: f.rows for f in result.findings} == {"wrong-status": [2], "wrong-tail": [3]}


def test_a_fabricated_number_is_a_fault_of_the_data_alone(tmp_path):
    data = "ID,TIME,Y,BLQ\n1,1,2,0\n1,2,0.5,1\n"
    assert errors(audit(write_project(tmp_path, "EQUATION:\nCc = V", data=data))) == [
        "bql-substituted"
    ]


def test_every_file_that_is_read_is_hashed_and_kept(project):
    summary = project.parent / "run" / "summary.txt"
    summary.write_text("Number of individuals: 4\n")
    inputs = assay_audit.audit(project).provenance.inputs
    assert str(summary) in [each.file for each in inputs]
    with pytest.raises(InputError, match="never overwritten"):
        assay_audit.audit(project, records=summary)
