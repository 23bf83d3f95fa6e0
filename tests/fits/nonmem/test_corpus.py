"""Public runs, against the numbers that NONMEM printed."""

import csv
from pathlib import Path

import numpy as np
import pytest

import assay_audit
from assay_audit.model.trace import trace
from tests.fits.nonmem.runs import fit_of
from tests.fits.nonmem.studies import errors

EXAMPLE = Path(__file__).with_name("example")
REPRODUCED = (
    *("m3-logdv-laplace", "m3-turnover-ode", "m3-two-limits-clock", "m3-transit-iov"),
    *("fflag-categorical", "focei-pheno", "fo-ss", "foce-iov-lag-logdv", "focei-lag-two-problems"),
    *("focei-2cmt-comma", "focei-infusion", "focei-table-formats", "focei-no-header"),
    *("focei-accept-stiff", "focei-ode", "focei-pkpd-ode", "focei-3cmt-ss-infusion"),
    *("pred-laplace-no-inter", "pred-laplace-inter"),
)
BQL = {
    "m3-logdv-laplace": 104,
    "m3-turnover-ode": 451,
    "m3-two-limits-clock": 10,
    "m3-transit-iov": 11,
}


@pytest.fixture(scope="module")
def cases(corpus):
    with (corpus / "nonmem" / "CASES.tsv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file, delimiter="\t"))
    return {row["case"]: row | {"path": corpus / "nonmem" / row["control_stream"]} for row in rows}


@pytest.mark.parametrize("case", REPRODUCED)
def test_the_printed_objective_is_reproduced(case, cases):
    result = assay_audit.audit(cases[case]["path"])
    found = result.likelihood
    assert errors(result) == []
    assert found.reported == pytest.approx(float(cases[case]["ofv_printed"]), abs=1e-9)
    assert (len(found.subjects), result.counts.bql) == (
        int(cases[case]["subjects"]),
        BQL.get(case, 0),
    )
    assert {each.status for each in found.subjects} == {"reproduced"}
    settled = [each for each in found.subjects if each.range is None]
    assert len(settled) >= len(found.subjects) - (case in ("m3-logdv-laplace", "m3-turnover-ode"))
    assert all(abs(s.reported - s.reproduced) < 0.001 for s in settled if s.reported is not None)
    if len(settled) == len(found.subjects):
        assert found.reproduced == pytest.approx(found.reported, abs=0.002)
    if case == "m3-logdv-laplace":  # It censors again, soundly, above the limit in its data.
        assert found.reference == pytest.approx(found.reproduced, abs=0.01)
    if case == "fflag-categorical":
        assert (result.counts.observations, found.reference) == (2880, found.reproduced)


@pytest.mark.parametrize("case", ["m3-logdv-imp", "saem-imp-infusion"])
def test_importance_sampling_is_compared_with_the_integral(case, cases):
    result = assay_audit.audit(cases[case]["path"])
    assert errors(result) == []
    assert result.likelihood.reproduced == pytest.approx(result.likelihood.reported, abs=0.3)


@pytest.mark.parametrize("case", ["stale-data", "stale-control"])
def test_stale_cases(case, cases):
    assert [each.rule for each in errors(assay_audit.audit(cases[case]["path"]))] == ["stale-files"]


def test_the_guard_that_leaves_a_prediction_of_one(cases):
    result = assay_audit.audit(cases["m3-two-limits-clock"]["path"])
    (finding,) = (each for each in result.findings if each.rule == "prediction-guard")
    assert (finding.rows, finding.code.line) == ([2, 3], 115)
    gap = result.likelihood.reproduced - result.likelihood.reference
    assert gap == pytest.approx(0.242 + 0.016, abs=2e-3)


def test_all_dosing_patterns(cases):
    path = cases["dosing-events"]["path"]
    problem, table = fit_of(path).run.coded, np.loadtxt(path.with_name("TAB"), skiprows=2)
    found = trace(problem.model, problem.parameters, problem.events, names=["CP"]).values["CP"]
    assert len(set(table[:, 0])) == 29
    assert found == pytest.approx(table[:, 2], rel=1e-4, abs=1e-6)


@pytest.mark.parametrize(("name", "rules"), [("run1.mod", []), ("run2.mod", ["common-limit"])])
def test_the_example(name, rules):
    result = assay_audit.audit(EXAMPLE / name, limits=EXAMPLE / "limits.csv")
    assert [each.rule for each in result.findings] == rules
