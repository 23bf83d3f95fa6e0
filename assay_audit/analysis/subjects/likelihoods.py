"""The four likelihoods of a fit that has a model, and the bridge between them."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from assay_audit.analysis.evidence import (
    Evidence,
    NotApplicable,
    NotChecked,
    analysis,
    available,
)
from assay_audit.analysis.subjects.agreement import Agreement, agreement
from assay_audit.analysis.subjects.problems import (
    Computed,
    evaluating,
    evaluations,
    reference_problem,
    run_of,
)
from assay_audit.analysis.subjects.reproduction import named, subject_diagnosis, why_not_reproduced
from assay_audit.analysis.subjects.yardstick import TOTAL_TOLERANCE
from assay_audit.core.arrays import Floats
from assay_audit.core.results import AllowanceUsed, BridgeTerm, Exact, Likelihood, SubjectLikelihood
from assay_audit.core.wording import count, listing, number
from assay_audit.estimation.conditional import Conditional
from assay_audit.estimation.exact import Marginal
from assay_audit.estimation.ladder import SUBJECT_TOLERANCE
from assay_audit.estimation.problem import AT_ZERO, Method, Problem
from assay_audit.fits.run import Run
from assay_audit.fits.treatments import Way
from assay_audit.likelihood import Kind
from assay_audit.likelihood.normal import LOG_2PI

_NO_TERM = 5e-7
_FIRST_ORDER = (*AT_ZERO, Method.FOCE, Method.FOCEI, Method.LINEARIZATION)


@analysis
def reference(evidence: Evidence) -> Computed:
    """Where the software stopped off a mode, the reference has that same offset."""
    found, evaluated = agreement(evidence), evaluations(evidence)
    right = evaluated.computed(reference_problem(evidence), found.conventions)
    coded = evaluated.computed(run_of(evidence).coded, found.conventions).values
    offset = np.subtract(
        found.computed.values, coded, where=np.isfinite(coded), out=np.zeros(len(coded))
    )
    return replace(right, values=right.values + offset)


def _in_closed_form(problem: Problem) -> bool:
    with evaluating():
        return not Conditional(replace(problem, mixture=None), Method.EXACT).is_integrated


@analysis
def exact_reference(evidence: Evidence) -> Marginal:
    """Computed on request, and where it is cheap and stands in for an incomparable objective."""
    run = run_of(evidence)
    stands_in = run.reported and run.reported.incomparable and not evidence.fit.stale
    stands_in = stands_in and run.reported and run.reported.predictions is None
    if not evidence.request.exact and not (stands_in and _in_closed_form(run.coded)):
        raise NotApplicable("Give --exact to integrate over the random effects.")
    integral = evaluations(evidence).integral(reference_problem(evidence))
    if (lost := ~np.isfinite(integral.subjects + integral.subject_errors)).any():
        raise NotChecked(f"The integral of {named(run, lost)} has no finite value.")
    return integral


@dataclass(frozen=True, eq=False)
class Approximation:
    """How far the software's method is from the integral, for each subject's reference."""

    method: Method
    gaps: Floats
    errors: Floats


@analysis
def approximation(evidence: Evidence) -> Approximation:
    integral, conventions = exact_reference(evidence), agreement(evidence).conventions
    if conventions.method is None:
        raise NotApplicable("The software's approximation cannot be reproduced.")
    approximate = reference(evidence).values - conventions.offsets(reference_problem(evidence))
    return Approximation(
        conventions.method, approximate - integral.subjects, integral.subject_errors
    )


@analysis
def likelihood(evidence: Evidence) -> Likelihood:
    run, found = run_of(evidence), agreement(evidence)
    right, integral = available(reference, evidence), available(exact_reference, evidence)
    nothing = np.full(len(run.subjects), np.nan)
    printed = found.yardstick.reported
    columns = (
        nothing if printed.subjects is None else printed.subjects,
        found.computed.values,
        right.values if right else nothing,
        integral.subjects if integral else nothing,
    )
    subjects = [
        SubjectLikelihood(
            id=name,
            reported=a,
            reproduced=b,
            reference=c,
            exact=d,
            status=status,
            range=None if math.isnan(ends[0]) else ends,
        )
        for name, ends, status, (a, b, c, d) in zip(
            run.subjects,
            found.ranges.T.tolist(),
            _statuses(evidence, found),
            (map(_known, row) for row in np.transpose(columns).tolist()),
            strict=True,
        )
    ]
    return Likelihood(
        reported=printed.total,
        reproduced=_known(found.total),
        reference=_known(float(columns[2].sum()) + run.coded.penalty),
        subjects=subjects,
        allowances=list(_allowances(found)),
        exact=Exact(minus2ll=integral.minus2ll, error=integral.error) if integral else None,
        bridge=_bridge(evidence, found) if available(approximation, evidence) else [],
        notes=list(_notes(evidence, found)),
        at_initial_estimates=run.reported is None,
    )


def _allowances(found: Agreement) -> Iterator[AllowanceUsed]:
    for allowance, subjects in found.yardstick.needed(found.computed):
        names = [found.yardstick.run.subjects[each] for each in np.flatnonzero(subjects)]
        largest = float(np.max(allowance.amount * subjects))
        yield AllowanceUsed(reason=allowance.reason, largest=largest, subjects=names)


def _known(value: float) -> float | None:
    return None if math.isnan(value) else value


def _statuses(
    evidence: Evidence, found: Agreement
) -> list[Literal["reproduced", "differs", "undetermined", "not-compared"]]:
    """A subject without a printed value of its own is reproduced if the total is."""
    total_agrees = (
        found.yardstick.reported.total is not None
        and not why_not_reproduced(evidence)
        and not subject_diagnosis(evidence).causes
    )
    agrees, differs = found.agrees | total_agrees, found.differs | found.infinite
    yardstick = found.yardstick
    in_doubt = found.undetermined & (~np.isnan(yardstick.values) | yardstick.has_total_alone)
    in_doubt |= found.undetermined & yardstick.reported.modes_are_evidence
    return [
        "differs" if wrong else "reproduced" if right else "undetermined" if odd else "not-compared"
        for wrong, right, odd in zip(differs, agrees, in_doubt, strict=True)
    ]


def _with_written_densities(evidence: Evidence, run: Run) -> Problem:
    """For naming constants: a normal density that the code writes out counts as a density."""
    if (code := evidence.fit.code) is None:
        return run.coded
    kind = run.coded.scoring.kind.copy()
    rows = run.coded_rows[(code.treatments.way == Way.MEASURED) & (run.coded_rows >= 0)]
    kind[rows] = Kind.DENSITY
    return replace(run.coded, scoring=replace(run.coded.scoring, kind=kind))


def _bridge(evidence: Evidence, found: Agreement) -> list[BridgeTerm]:
    """From the exact value to the reported one, by way of what the tool prints as -2 log L."""
    if not np.isfinite(found.computed.values).all():
        return []
    run, conventions, gap = found.yardstick.run, found.conventions, approximation(evidence)
    right = reference(evidence).values - conventions.offsets(reference_problem(evidence))
    problem = _with_written_densities(evidence, run)
    coded, scoring = found.computed.values - conventions.offsets(problem), problem.scoring
    terms: dict[str, float] = {
        f"Approximation ({gap.method.value})": gap.gaps.sum(),
        "Records as the fit scores them, against the reference": (coded - right).sum(),
        **{name: values.sum() for name, values in conventions.terms(problem).items()},
    }
    in_total = conventions.two_pi_in_total * LOG_2PI
    terms["2 pi on quantified records"] += in_total * (scoring.kind == Kind.DENSITY).sum()
    terms["2 pi on censored records"] += in_total * scoring.censored.sum()
    terms["The prior's penalty"] = penalty = run.coded.penalty
    terms["Stand-in for infinite subjects"] = found.total - penalty - found.computed.values.sum()
    left_out = in_total * scoring.scored.sum()
    printed = number(found.total + left_out, 5)
    terms[
        f"2 pi on all records: in the software's -2 log L of {printed}, not in its objective"
    ] = -left_out
    if (total := found.yardstick.reported.total) is not None:
        terms["Reported less reproduced"] = total - found.total
    if not np.isfinite(list(terms.values())).all():
        return []
    return [BridgeTerm(term=name, value=float(v)) for name, v in terms.items() if abs(v) > _NO_TERM]


def _notes(evidence: Evidence, found: Agreement) -> Iterator[str]:
    run, method = found.yardstick.run, found.conventions.method
    if (reason := why_not_reproduced(evidence)) and not evidence.request.before_run:
        yield reason
    if run.reported is None:
        yield "The values are those at the initial estimates."
    elif run.reported.modes_are_evidence and run.reported.total is None:
        yield "No likelihood was printed. The conditional modes were compared instead."
    elif (error := run.reported.monte_carlo_error) is not None:
        yield f"The reported total is sampled, with a standard error of {error:.2g}."
    if run.coded.prior:
        yield f"The totals hold {number(run.coded.penalty, 5)} for the prior."
    if found.yardstick.has_total_alone:
        yield from _allowed_in_total(found)
    for each in _allowances(found):
        who = f"{count(len(each.subjects), 'subject')} ({listing(each.subjects)})"
        yield f"For {who}, up to {each.largest:.2g} was allowed for {each.reason}."
    if run.other_conventions and method:
        own = [name for name, values in found.conventions.terms(run.coded).items() if values.any()]
        constants = f"its own convention for {listing(own)}" if own else "all constants"
        yield f"The software's method was taken to be {method.value}, with {constants}."
    yield from _notes_on_reference(evidence, method)


def _allowed_in_total(found: Agreement) -> Iterator[str]:
    gap = abs((found.yardstick.reported.total or 0) - found.total)
    for each in found.yardstick.reported.allowances:
        if gap > TOTAL_TOLERANCE and each.in_total > TOTAL_TOLERANCE:
            yield f"For the total, up to {each.in_total:.3g} was allowed for {each.reason}."


def _notes_on_reference(evidence: Evidence, method: Method | None) -> Iterator[str]:
    try:
        reference(evidence)
        if method in _FIRST_ORDER and reference_problem(evidence).scoring.censored.any():
            yield "The run's method cannot score BQL records; the reference uses LAPLACE there."
        errors = exact_reference(evidence).subject_errors
    except NotChecked as gap:
        lacking = "exact" if available(reference, evidence) else "reference"
        yield f"There is no {lacking} value. {gap}"
    except NotApplicable:
        return
    else:
        if evidence.request.exact and (rough := errors > SUBJECT_TOLERANCE).any():
            subjects = named(run_of(evidence), rough)
            yield f"The integral of {subjects} has an error of up to {errors.max():.2g}."
