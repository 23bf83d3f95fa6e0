"""Public runs with rarer features, and whether their allowances could hide a change."""

import csv
from dataclasses import replace

import numpy as np
import pytest

import assay_audit
from assay_audit.analysis.evidence import Evidence
from assay_audit.analysis.subjects.reproduction import subject_diagnosis, why_not_reproduced
from assay_audit.estimation.by_row import at_etas
from assay_audit.estimation.objective import objective
from assay_audit.likelihood import Kind, Scoring
from tests.fits.nonmem.runs import fit_of
from tests.fits.nonmem.studies import errors

SHIFTED = """prior-fo prior-not-in-last-step mixture mixture-after-prior corrl2 loose-tol
fo-interaction repaired-by-psn addl-at-observation m3-warfarin flat-subject-no-phi
ss-with-time"""
OTHERS = """m3-l2-replicates m7-stiff slow-few-subjects m3-imp-three-digits solver-dependent
only-censored unused-loq-column m3-ignored-verbatim"""
STANDARD_ERRORS = RESIDUAL_SDS = 4


@pytest.fixture(scope="module")
def runs(corpus):
    with (corpus / "nonmem-more" / "CASES.tsv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file, delimiter="\t"))
    return {x["case"]: x | {"path": corpus / "nonmem-more" / x["case"] / x["entry"]} for x in rows}


@pytest.mark.parametrize("case", [*SHIFTED.split(), *OTHERS.split()])
def test_each_run_has_its_outcome_and_no_false_error(case, runs):
    result = assay_audit.audit(runs[case]["path"])
    (check,) = (each for each in result.checks if each.rule == "not-reproduced")
    assert (
        check.status
        == {"reproduced": "passed", "incomplete": "not-checked"}[runs[case]["expected"]]
    )
    assert {each.rule for each in errors(result)} <= set(runs[case]["true_errors"].split())


def moved_estimate(problem, method, found):
    """Its standard error with the others held is the smallest that it can have."""
    theta = next(each for each in problem.parameters.theta if not each.fixed)

    def at(step):
        return replace(
            problem, parameters=problem.parameters.with_values({theta.name: theta.value + step})
        )

    step = 0.01 * theta.value
    up, down = (objective(at(x), method, found.modes).minus2ll for x in (step, -step))
    curvature = np.nansum(up + down - 2 * found.minus2ll) / step**2
    return at(STANDARD_ERRORS * np.sqrt(2 / curvature))


def changed_observation(problem, method, found):
    rows = at_etas(problem.within(found.subpopulation), found.modes)
    measured, values = (
        np.flatnonzero(problem.scoring.kind == Kind.DENSITY),
        problem.scoring.bound.copy(),
    )
    at = measured[len(measured) // 2]
    values[at] += RESIDUAL_SDS * np.copysign(rows.sd[at], values[at] - rows.mean[at])
    return replace(problem, scoring=Scoring.of(problem.scoring.kind, values))


@pytest.mark.parametrize("change", [moved_estimate, changed_observation])
@pytest.mark.parametrize("case", SHIFTED.split())
def test_no_allowance_hides_a_change(case, change, runs):
    fit = fit_of(runs[case]["path"])
    coded, method = fit.run.coded, fit.run.conventions.method
    changed = change(coded, method, objective(coded, method, fit.run.reported.modes))
    fit = replace(fit, run=replace(fit.run, coded=changed))
    evidence = Evidence(fit.records, fit)
    assert why_not_reproduced(evidence) or subject_diagnosis(evidence).causes


def test_a_gap_at_a_kink_is_not_blamed_on_the_run(runs):
    assert errors(assay_audit.audit(runs["survival-cens"]["path"])) == []
