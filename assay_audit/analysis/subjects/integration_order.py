"""Subject values that are products of records integrated one by one."""

from dataclasses import replace

import numpy as np

from assay_audit.analysis.evidence import Evidence, available
from assay_audit.analysis.subjects.agreement import Agreement
from assay_audit.analysis.subjects.problems import evaluating, reference_problem
from assay_audit.core.arrays import Bools, Floats, Ints
from assay_audit.estimation.exact import exact
from assay_audit.estimation.problem import Problem
from assay_audit.likelihood import Kind

_SCREENED = 3
_COARSE = 0.05
"""Of the gap to explain: whoever integrates records singly may do it coarsely."""
_MOST, _NEARLY_ALL = 0.6, 0.8
"""Of the differing subjects: to name the cause for those that fit, and for all."""


def integrated_one_by_one(evidence: Evidence, found: Agreement) -> Bools:
    """The subjects whose printed value is the product of separately integrated records."""
    yardstick, nobody = found.yardstick, np.zeros_like(found.differs)
    problem = available(reference_problem, evidence) or yardstick.run.coded
    printed = np.isfinite(yardstick.values)
    if not printed.any() or found.differs.sum() < printed.sum() / 2:
        return nobody
    screened = found.differs & printed & (np.cumsum(found.differs & printed) <= _SCREENED)
    offered = (found.conventions, *yardstick.run.other_conventions)
    offsets = [each.offsets(problem) for each in offered]
    for chosen in (screened, found.differs & printed):
        values, errors = _separately(problem.only(chosen), evidence.request.seed)
        slack = errors + _COARSE * np.abs(np.nan_to_num(found.computed.values - yardstick.values))
        tried = (replace(found.computed, values=values + each, errors=slack) for each in offsets)
        met = max(
            (chosen & (yardstick.value_gaps(each) <= 1) for each in tried), key=np.count_nonzero
        )
        if met.sum() < _MOST * chosen.sum() or not met.any():
            return nobody
    return chosen if met.sum() >= _NEARLY_ALL * chosen.sum() else met


def _separately(problem: Problem, seed: int) -> tuple[Floats, Floats]:
    """Make a subject of each record, with the rows that lead up to it; then add them up."""
    events, scored = problem.events, np.flatnonzero(problem.scoring.kind != Kind.DROPPED)
    owner = events.subject[scored]
    first = np.searchsorted(events.subject, owner)
    lengths = scored + 1 - first
    subject: Ints = np.arange(len(scored)).repeat(lengths)
    rows = np.arange(lengths.sum()) + (first - np.cumsum(lengths) + lengths)[subject]
    scoring = problem.scoring.take(rows)
    scoring = replace(scoring, kind=np.where(rows == scored[subject], scoring.kind, Kind.DROPPED))
    single = replace(
        problem, events=events.take(rows, subject), scoring=scoring, subjects=len(scored)
    )
    with evaluating():
        integral = exact(single, seed=seed, looseness=10)
    values, errors = (
        np.bincount(owner, each, problem.subjects)
        for each in (integral.subjects, integral.subject_errors)
    )
    return values.astype(float), errors.astype(float)
