"""The distribution of the number of BQL records in each group.

Given the random effects, records are independent. A cell is one subject's records in one group,
and cells of different subjects are independent, so their cumulants add.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import gammaincc, gammainccinv

from assay_audit.core.arrays import Bools, Floats, Ints

_TINY = 1e-12
_LEAST_SKEW = 1e-2
_ALLOWANCE = 0.1
"""A predicted count may be off by this share of its binomial variance: about what a shift of
0.06 residual SDs does. Without it a large study would be flagged for trifles."""
_ALLOWANCE_FOR_SHRINKAGE = 0.2
"""The same for printed predictions: those at the conditional modes are not calibrated."""


def totals(codes: Ints, values: Floats | Bools, size: int = 0) -> Floats:
    return np.asarray(np.bincount(codes, values, size), dtype=float)


@dataclass(frozen=True, eq=False)
class Cells:
    order: Ints
    starts: Ints
    group: Ints
    subject: Ints

    @classmethod
    def of(cls, codes: Ints, subject: Ints) -> Cells:
        """`subject` never falls."""
        order = np.argsort(codes, kind="stable")
        codes, subject = codes[order], subject[order]
        opens = np.ones(len(codes), bool)
        opens[1:] = (codes[1:] != codes[:-1]) | (subject[1:] != subject[:-1])
        starts = np.flatnonzero(opens)
        return cls(order, starts, codes[starts].astype(np.intp), subject[starts].astype(np.intp))

    def sums(self, values: Floats) -> Floats:
        return np.add.reduceat(values[self.order], self.starts)


@dataclass(frozen=True, eq=False)
class Counts:
    """One entry a group."""

    subjects: Ints
    observed: Floats
    mean: Floats
    variance: Floats
    rising: Floats
    """The third cumulants of the cells that are skewed upwards; `falling` has the others'."""
    falling: Floats
    allowance: Floats

    def interval(self, level: float = 0.95) -> tuple[Floats, Floats]:
        third = self.rising - self.falling
        side = np.where(third < 0, -1, 1)
        shape, scale = _gamma(self.variance, np.abs(third))
        ends = [
            self.mean + side * scale * (gammainccinv(shape, tail) - shape)
            for tail in ((1 - level) / 2, (1 + level) / 2)
        ]
        low, high = np.round(np.sort(ends, axis=0))
        return np.minimum(low, self.mean), np.maximum(high, self.mean)

    def p_values(self) -> Floats:
        """Two-sided. Skew counts only where it lengthens the tail, which errs on the safe side."""
        excess = self.observed - self.mean
        shape, scale = _gamma(
            self.variance + self.allowance**2, np.where(excess > 0, self.rising, self.falling)
        )
        tail = gammaincc(shape, shape + np.maximum(np.abs(excess) - 0.5, 0) / scale)
        return np.asarray(np.minimum(2 * tail, 1))


def _gamma(variance: Floats, third: Floats) -> tuple[Floats, Floats]:
    """The shape and scale of the gamma distribution that has these cumulants."""
    sd = np.sqrt(np.maximum(variance, _TINY))
    skew = np.maximum(third / sd**3, _LEAST_SKEW)
    return 4 / skew**2, sd * skew / 2


def count_distribution(
    codes: Ints, subject: Ints, events: Bools, chances: Floats, weights: Floats | None
) -> Counts:
    """`chances` is records by points, and `weights` subjects by points.

    Without weights the chances are conditional, in one column. The dependence within a subject
    is then estimated from the data.
    """
    cells = Cells.of(codes, subject)
    if weights is None:
        return _conditional(cells, events, chances[:, 0])
    spread = chances * (1 - chances)
    mean, variance, third = map(cells.sums, (chances, spread, spread * (1 - 2 * chances)))
    weights = weights[cells.subject]

    def averaged(values: Floats) -> Floats:
        return np.asarray(np.einsum("cp,cp->c", values, weights))

    expected = averaged(mean)
    gap = mean - expected[:, None]
    skew = averaged(third + gap * (3 * variance + gap * gap))
    # The second term's factor adds the error of the simulation, in which half the points count.
    total = averaged(variance) + averaged(gap * gap) * (1 + 2 / weights.shape[1])
    parts = (expected, total, skew.clip(0), (-skew).clip(0), _ALLOWANCE * averaged(variance))
    sums = (totals(cells.group, each) for each in parts)
    return Counts(np.bincount(cells.group), totals(codes, events), *sums)


def _conditional(cells: Cells, events: Bools, chances: Floats) -> Counts:
    events, chances = events[cells.order], chances[cells.order]
    subjects = np.bincount(cells.group)
    present = np.flatnonzero(subjects)
    starts = cells.starts[(np.cumsum(subjects) - subjects)[present]]

    def by_group(values: Floats | Bools) -> Floats:
        return totals(present, np.add.reduceat(values, starts, dtype=float))

    spread = chances * (1 - chances)
    third = spread * (1 - 2 * chances)
    observed, mean, variance = by_group(events), by_group(chances), by_group(spread)
    rising = by_group(np.maximum(third, 0))
    # How much more a subject's misses vary together than one by one, beyond the group's own shift.
    shift = ((observed - mean) / np.maximum(variance, _TINY)).clip(-1, 1)
    sizes = np.diff(starts, append=len(chances))
    misses = events - chances - np.repeat(shift[present], sizes) * spread
    jointly = totals(cells.group, np.add.reduceat(misses, cells.starts) ** 2)
    inflation = np.maximum(jointly / np.maximum(by_group(misses * misses), _TINY), 1)
    return Counts(
        subjects,
        observed,
        mean,
        variance * inflation,
        rising * inflation**2,
        (rising - by_group(third)) * inflation**2,
        _ALLOWANCE_FOR_SHRINKAGE * variance,
    )
