"""The AUC, peak and last concentration of a typical subject."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from assay_audit.analysis.evidence import Evidence, NotChecked, analysis
from assay_audit.analysis.reference import truly_bql
from assay_audit.analysis.subjects.problems import evaluating, reference_problem, run_of
from assay_audit.core.arrays import Floats, Ints
from assay_audit.core.estimates import Exposure
from assay_audit.data.column import group_by
from assay_audit.estimation.problem import Problem
from assay_audit.likelihood import Kind
from assay_audit.model.errors import ModelError
from assay_audit.model.events import Events
from assay_audit.model.model import Model
from assay_audit.model.parameters import Parameters
from assay_audit.model.trace import trace

_POINTS, _FEWEST_POINTS = 4000, 24
"""Over the whole profile, and between two rows."""
_INSIDE = 1e-7
"""The share of an interval by which its first and last points keep clear of a dose."""


@dataclass(frozen=True, eq=False)
class TypicalSubject:
    model: Model
    events: Events
    weights: Floats
    """Of the trapezoidal rule. The subject's own rows have 0."""
    to_concentration: Callable[[Floats], Floats]
    note: str

    def _measures(self, parameters: Parameters) -> Floats:
        curve = self.to_concentration(trace(self.model, parameters, self.events).response)
        added = self.weights > 0
        return np.array([self.weights[added] @ curve[added], curve[added].max(), curve[-1]])

    def ratios(self, parameters: Parameters, basis: Parameters) -> Exposure | None:
        try:
            with np.errstate(all="ignore"):  # A ratio that is no number is left out.
                ratios = self._measures(parameters) / self._measures(basis)
        except ModelError:
            return None
        return Exposure(*(x if np.isfinite(x) else None for x in ratios.tolist()))


@analysis
def typical_subject(evidence: Evidence) -> TypicalSubject:
    """Without random effects. Of the well-sampled subjects, it has the median mean prediction."""
    problem, rows = reference_problem(evidence), _rows_of_one_analyte(evidence)
    convert = np.exp if problem.scoring.lognormal[rows].any() else evidence.records.to_concentration
    with evaluating():
        predicted = convert(trace(problem.model, problem.parameters, problem.events).response[rows])
    subject = problem.events.subject[rows]
    counts, sums = np.bincount(subject), np.bincount(subject, predicted)
    if not len(exposed := np.flatnonzero(sums > 0)):
        raise NotChecked("No subject has a concentration.")
    exposed = exposed[counts[exposed] >= np.median(counts[exposed])]
    chosen = exposed[np.argsort(sums[exposed] / counts[exposed], kind="stable")[len(exposed) // 2]]
    events, weights = _with_grid(problem, rows[subject == chosen])
    note = (
        "The typical subject has no random effects, and the doses and covariates of subject"
        f" {run_of(evidence).subjects[chosen]}, up to its last sample."
    )
    return TypicalSubject(problem.model, events, weights, convert, note)


def _rows_of_one_analyte(evidence: Evidence) -> Ints:
    """That with the most BQL records, or else the most records."""
    records, rows = evidence.records, run_of(evidence).template_rows
    scored = reference_problem(evidence).scoring.gather(rows).kind != Kind.DROPPED
    if not scored.any():
        raise NotChecked("No record is a concentration.")
    analyte = group_by(filter(None, map(records.column, ("analyte", "matrix"))), len(rows)).codes
    weight = scored * (1.0 + len(rows) * truly_bql(evidence))
    chosen: Ints = rows[scored & (analyte == np.bincount(analyte, weight).argmax())]
    return np.sort(chosen)


def _with_grid(problem: Problem, samples: Ints) -> tuple[Events, Floats]:
    """A subject's rows, with copies of its samples at many times between them."""
    events = problem.events
    own = np.arange(np.searchsorted(events.subject, events.subject[samples[0]]), samples[-1] + 1)
    spans = np.diff(events.time[own], prepend=events.time[own[0]]).clip(0)
    if events.reset is not None:
        spans[events.reset[own]] = 0
    if not spans.any():
        raise NotChecked("The subjects have no course in time.")
    rows, times, weights = [], [], []
    for row, span in zip(own.tolist(), spans.tolist(), strict=True):
        if span:
            size = max(_FEWEST_POINTS, int(_POINTS * span / spans.sum()))
            rows.append(np.full(size, samples[np.searchsorted(samples, row)]))
            times.append(events.time[row] - span * np.linspace(1 - _INSIDE, _INSIDE, size))
            weights.append(np.r_[0.5, np.ones(size - 2), 0.5] * span / (size - 1))
        rows.append(np.array([row]))
        times.append(events.time[[row]])
        weights.append(np.zeros(1))
    index, time, weight = map(np.concatenate, (rows, times, weights))
    taken = events.take(index, np.zeros(len(index), np.int64))
    clocks = {n: time for n, x in events.columns.items() if np.array_equal(x, events.time)}
    doses = taken.doses and replace(taken.doses, amount=np.where(weight, 0, taken.doses.amount))
    return replace(taken.with_columns(clocks), time=time, doses=doses), weight
