"""Whether one assay's results are shifted, or spread differently, from the model's.

An assay is named only if it differs both from the model and from the other assays, since a fault of
the model shifts them all. Standard errors come from the differences between subjects.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtr

from assay_audit.analysis.cause import Cause
from assay_audit.analysis.diagnostics.counts import Cells, totals
from assay_audit.analysis.diagnostics.forecast import forecast
from assay_audit.analysis.diagnostics.groupings import Grouping, analytes, by_label, by_time
from assay_audit.analysis.diagnostics.scores import Scores, scores
from assay_audit.analysis.evidence import Evidence, Gap, NotApplicable, NotChecked, analysis
from assay_audit.core.arrays import Bools, Floats, Ints
from assay_audit.core.wording import listing
from assay_audit.data.scales import LOG_OF_BASE

BIAS_FALSE_ALARMS = 0.01
PRECISION_FALSE_ALARMS = 0.005
_CONFIRMED = 0.03
"""The level of the second of two tests: against the model, and against the other assays."""
_LEAST_BIAS = math.log(1.05)
_LEAST_RATIO = 1.25
_FEWEST_SUBJECTS = 4
_MOST_ASSAYS = 100
_RANDOM_EFFECTS = 4
"""How many of a subject's records its individual predictions may have fitted exactly."""
_ONE_ASSAY = "With one assay, its faults cannot be told from the model's."
_OVERLAP = 0.2
"""The share of a comparison's information that must remain within times, to judge it there."""


@dataclass(frozen=True, eq=False)
class Sums:
    """A score and its weight for each subject and assay of one analyte. Right scores average 0."""

    cells: Cells
    score: Floats
    weight: Floats
    by_time: Floats
    """Score and weight, by assay, by time."""

    @classmethod
    def of(cls, each: Scores, cells: Cells, assays: Grouping, time: Grouping | None) -> Sums:
        shape = len(assays.labels), len(time.labels) if time else 1
        codes = assays.codes.astype(np.intp) * shape[1] + (time.codes if time else 0)
        parts = each.score, each.weight
        table = [np.bincount(codes, part, math.prod(shape)).reshape(shape) for part in parts]
        return cls(cells, cells.sums(each.score), cells.sums(each.weight), np.array(table))

    def holds_within_times(self, found: Contrast) -> bool:
        """A more sensitive assay sees later times, and so more of a misfit that grows with time."""
        own, rest = self.by_time[:, found.assay], self.by_time[:, found.others].sum(axis=1)
        total = np.maximum(own[1] + rest[1], 1e-12)
        shared = (own[1] * rest[1] / total).sum()
        if shared < _OVERLAP * own[1].sum() * rest[1].sum() / total.sum():
            return True
        difference = ((own[0] * rest[1] - rest[0] * own[1]) / total).sum() / shared
        return bool(difference / (found.own - found.rest) > 2 / 3)

    def estimate(self, chosen: Bools) -> tuple[float, Floats, int]:
        """The ratio of the sums, each subject's influence on it, and the number of subjects."""
        subject, size = self.cells.subject[chosen], int(self.cells.subject.max()) + 1
        score, weight = (totals(subject, x[chosen], size) for x in (self.score, self.weight))
        subjects, total = int(np.count_nonzero(weight > 0)), weight.sum()
        if subjects < _FEWEST_SUBJECTS:
            return math.nan, score, subjects
        ratio = float(score.sum() / total)
        influence = (score - ratio * weight) / total * math.sqrt(subjects / (subjects - 1))
        return ratio, influence, subjects


@dataclass(frozen=True)
class Contrast:
    assay: int
    others: list[int]
    own: float
    rest: float
    against_model: float
    """A p-value, as is `against_rest`."""
    against_rest: float


def _contrast(sums: Sums, assay: int, others: list[int]) -> Contrast:
    own, influence, subjects = sums.estimate(sums.cells.group == assay)
    rest, theirs, their_subjects = sums.estimate(np.isin(sums.cells.group, others))
    return Contrast(
        assay,
        others,
        own,
        rest,
        _p_value(own, influence, subjects),
        _p_value(own - rest, influence - theirs, min(subjects, their_subjects)),
    )


def _p_value(estimate: float, influence: Floats, subjects: int) -> float:
    error = max(float(np.linalg.norm(influence)), 1e-12)
    return float(2 * stdtr(subjects - 1, -abs(estimate) / error))


def _outliers(sums: Sums, stands_out: Callable[[Contrast], bool]) -> Iterator[Contrast]:
    """The assay that stands out most, and then the same among the others."""
    left = np.unique(sums.cells.group).tolist()
    while len(left) > 1:
        contrasts = (_contrast(sums, each, [x for x in left if x != each]) for each in left)
        odd = [each for each in contrasts if each.own * (each.own - each.rest) > 0]
        if not (
            odd := [each for each in odd if stands_out(each) and sums.holds_within_times(each)]
        ):
            return
        yield (worst := max(odd, key=lambda c: (round(abs(c.own - c.rest), 9), abs(c.own))))
        left = worst.others


@dataclass(frozen=True, eq=False)
class Comparable:
    """The assays of one analyte."""

    role: str
    analyte: str
    labels: list[str]
    places: Ints
    codes: Ints
    bias: Sums
    spread: Sums
    quantified: Floats
    """For each assay, how many quantified records its subjects have on average."""

    def name(self, assays: list[int]) -> str:
        return f"{self.role}{'s' * (len(assays) > 1)} {listing(self.labels[x] for x in assays)}"

    def subject_of_sentence(self, assay: int) -> str:
        return f"The results of {self.name([assay])}{self.analyte and f' ({self.analyte})'}"


@analysis
def comparables(evidence: Evidence) -> list[Comparable]:
    records = evidence.fit.records
    role = "assay" if "assay" in records.roles else "lab"
    column = records.column(role)
    if column is None or len(column.texts) < 2:
        raise NotApplicable(_ONE_ASSAY)
    if len(column.texts) > _MOST_ASSAYS:
        raise NotChecked(f"More than {_MOST_ASSAYS} assays are not compared.")
    found, result = forecast(evidence), []
    gap: Gap = NotApplicable(_ONE_ASSAY)
    for analyte, places in analytes(records, found.index):
        assays = by_label(role, column.take(found.index[places]))
        if len(assays.labels) < 2:
            continue
        cells = Cells.of(assays.codes, found.subject[places])
        subjects = np.bincount(cells.group)
        if np.minimum(subjects, subjects.sum() - subjects).max() < _FEWEST_SUBJECTS:
            gap = NotChecked(f"Assays with under {_FEWEST_SUBJECTS} subjects are not compared.")
            continue
        time = by_time(records, found.index[places])
        groupings = [each.codes for each in (time, assays) if each]
        both = scores(found, places, groupings, LOG_OF_BASE.get(records.scale))
        bias, spread = (Sums.of(each, cells, assays, time) for each in both)
        per_subject = totals(found.subject[places], ~(found.bql | found.above)[places])
        measured = totals(cells.group, per_subject[cells.subject]) / subjects
        result.append(
            Comparable(role, analyte, assays.labels, places, assays.codes, bias, spread, measured)
        )
    if not result:
        raise gap
    return result


def _level(false_alarms: float, every: list[Comparable]) -> float:
    return false_alarms / sum(len(each.labels) for each in every)


def biases(evidence: Evidence) -> Iterator[Cause]:
    every = comparables(evidence)
    level = _level(BIAS_FALSE_ALARMS, every)
    for assays in every:

        def stands_out(found: Contrast, sums: Sums = assays.bias) -> bool:
            clearer, other = sorted((found.against_model, found.against_rest))
            if not (clearer < level and other < _CONFIRMED):
                return False
            return abs(found.own - found.rest) * _absorption(sums, found.assay) > _LEAST_BIAS

        for found in _outliers(assays.bias, stands_out):
            factor = _absorption(assays.bias, found.assay)
            yield Cause(
                f"{assays.subject_of_sentence(found.assay)} are "
                f"{'higher' if found.own > 0 else 'lower'} than the model predicts, by "
                f"{_size(found.own * factor)}, unlike those of "
                f"{assays.name(found.others)}.",
                _records_of(evidence, assays, found),
            )


def _absorption(sums: Sums, assay: int) -> float:
    """How many times larger a shift is than the part of it that the random effects leave.

    The variance of a score is its information, and it is small where they take up the shift.
    """
    own = sums.cells.group == assay
    total = float(sums.weight[own].sum())
    variance = float(np.sum(sums.estimate(own)[1] ** 2)) * total**2
    return total / variance if 0 < variance < total / 2 else 1


def imprecisions(evidence: Evidence) -> Iterator[Cause]:
    every, integrated = comparables(evidence), forecast(evidence).draws.integrated
    level = _level(PRECISION_FALSE_ALARMS, every)
    for assays in every:
        # Printed individual predictions make residuals narrower, most where records are few.
        shrinkage = np.sqrt((1 - _RANDOM_EFFECTS / assays.quantified.clip(1)).clip(0))
        narrowest = np.ones(len(shrinkage)) if integrated else shrinkage

        def stands_out(found: Contrast, narrowest: Floats = narrowest) -> bool:
            if not found.against_rest < level:
                return False
            own, rest = 1 + found.own, 1 + found.rest
            if own < rest:
                small = own < rest * min(narrowest[found.assay], 1 / _LEAST_RATIO)
                return small and found.against_model < _CONFIRMED
            certain = found.against_model < _CONFIRMED and own > math.sqrt(_LEAST_RATIO)
            beyond_shrinkage = not integrated and rest < own * narrowest[found.others].min()
            return bool(own > rest * _LEAST_RATIO and (certain or beyond_shrinkage))

        for found in _outliers(assays.spread, stands_out):
            yield Cause(
                f"{assays.subject_of_sentence(found.assay)} are spread "
                f"{'more' if found.own > 0 else 'less'} widely than the model predicts: their "
                f"residuals are {max(1 + found.own, 0):.2g} times the expected size, against "
                f"{max(1 + found.rest, 0):.2g} for {assays.name(found.others)}.",
                _records_of(evidence, assays, found),
            )


def _records_of(evidence: Evidence, assays: Comparable, found: Contrast) -> Ints:
    return forecast(evidence).records_at(assays.places[assays.codes == found.assay])


def _size(log_ratio: float) -> str:
    """The estimate holds for a moderate bias only."""
    return (
        f"roughly {abs(math.expm1(log_ratio)):.0%}"
        if abs(log_ratio) < 1
        else "several-fold or more"
    )
