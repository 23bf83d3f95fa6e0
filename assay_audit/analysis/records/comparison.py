"""Printed contributions against computed ones, within the rounding of every input."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri_exp

from assay_audit.analysis.records.conventions import Convention
from assay_audit.core.arrays import Bools, Floats, Ints
from assay_audit.data.numbers import Printed, half_unit
from assay_audit.data.records import Records
from assay_audit.data.scales import LOG_OF_BASE
from assay_audit.fits.fit import Pointwise
from assay_audit.likelihood import Kind, Scoring, log_contributions
from assay_audit.model.functions import approximate_cdf

ARITHMETIC = 1e-6
"""The error allowed to the software's own arithmetic, relative to 1 + |log L|."""
_CELLS_AT_ONCE = 2**17
_CANCELLATION = math.log(np.finfo(float).eps)
"""A CDF computed as (1 + erf) / 2 has an absolute error of this size."""


@dataclass(frozen=True)
class Spread:
    """A number for each draw and record, with the bounds that rounding leaves it."""

    value: Floats
    low: Floats
    high: Floats


@dataclass(frozen=True)
class Comparison:
    records: Records
    pointwise: Pointwise
    lognormal: Bools
    bound_rounding: Floats
    """Of each record's value or limit, on the normal scale."""
    convention: Convention
    short_is_exact: bool = True
    """Whether a column such as SD = 0.2 is exact, as it is unless the records say otherwise."""
    approximate_cdf: bool = False

    @property
    def draws(self) -> int:
        return len(self.pointwise.loglik.values)

    def to_normal_scale(self, prediction: Floats, at: Ints) -> Floats:
        lognormal, scale = self.lognormal[at], self.records.scale
        if self.pointwise.log_prediction is None:
            return prediction
        # A prediction of zero gives P(BQL) = 1, and a negative one no number.
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            if not self.pointwise.log_prediction:
                return np.log(prediction, where=lognormal, out=prediction.copy())
            if scale == "linear":
                return np.exp(prediction, where=~lognormal, out=prediction.copy())
        return prediction / LOG_OF_BASE[scale]

    def _spread(self, printed: Printed) -> Spread:
        rounding = printed.rounding
        if printed.short and self.short_is_exact:
            # It was printed as the likelihood was, and lost its final zeros.
            digits = max(self.pointwise.loglik.digits, 3)
            rounding = np.minimum(rounding, half_unit(printed.values, digits))
        return Spread(printed.values, printed.values - rounding, printed.values + rounding)

    def mean(self, at: Ints, draws: slice) -> Spread:
        given = self._spread(self.pointwise.prediction[draws, at])
        is_median = self.lognormal[at] & (self.pointwise.log_prediction is False)
        low = np.where(is_median & (given.value >= 0), np.maximum(given.low, 0), given.low)
        return Spread(*(self.to_normal_scale(each, at) for each in (given.value, low, given.high)))

    def sd(self, at: Ints, draws: slice) -> Spread:
        return self._spread(self.pointwise.sd[draws, at])

    def reported(self, at: Ints, draws: slice) -> Spread:
        """As log L, but with the software's constants."""
        printed = self.pointwise.loglik[draws, at]
        rounding = printed.rounding
        if printed.short:  # A column of zeros must not agree with whatever is under 0.5.
            rounding = np.minimum(rounding, 0.005)
        low = printed.values - rounding
        low = low if self.convention.multiplier else np.maximum(low, 0)
        value, *ends = map(self.convention.to_log, (printed.values, low, printed.values + rounding))
        return Spread(value, np.minimum(*ends), np.maximum(*ends))

    def computed(self, scoring: Scoring, mean: Floats, sd: Floats) -> Floats:
        """As log L, with the software's constants."""
        log = log_contributions(scoring.plain, mean, scoring.sd_used(sd))
        # Wrong scorings may give anything, which then agrees with nothing.
        with np.errstate(divide="ignore", invalid="ignore"):
            if self.approximate_cdf:
                tail = scoring.censored & (scoring.kind != Kind.INTERVAL)
                approximate = np.log(approximate_cdf(ndtri_exp(log[:, tail])))
                log[:, tail] = np.where(np.isinf(approximate), log[:, tail], approximate)
            return scoring.adjusted(log) + self.offset(scoring)

    def offset(self, scoring: Scoring) -> Floats:
        """What the software adds to each log contribution."""
        return sum(self.convention.terms(scoring, self.records.scale).values(), np.zeros(1))

    def adds_nothing(self, at: Ints | slice) -> Bools:
        nothing = (self.convention.to_log(self.pointwise.loglik.values[:, at]) == 0).all(axis=0)
        return np.asarray(nothing | self.pointwise.blank[at])

    def _range(self, scoring: Scoring, at: Ints, draws: slice) -> Spread:
        """Rounding of the bound and of the SD moves z as a shift of the mean would."""
        mean, sd = self.mean(at, draws), self.sd(at, draws)
        bound, bound_rounding = scoring.normal_bound, self.bound_rounding[at]
        is_density = scoring.kind == Kind.DENSITY
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            used = scoring.sd_used
            stretch = np.nan_to_num(used(sd.value) / used(np.maximum(sd.low, sd.value / 2)) - 1)
            low, high = (
                end + sign * (bound_rounding + np.nan_to_num(abs(bound - end) * stretch, posinf=0))
                for end, sign in ((mean.low, -1), (mean.high, 1))
            )
            values = [
                self.computed(scoring, m, sd.value) for m in (low, high, np.clip(bound, low, high))
            ]
            lowest, highest = np.minimum.reduce(values), np.maximum.reduce(values)
            slack = np.where(is_density, stretch + bound_rounding * self._has_jacobian(at), 0)
            slack += np.where(scoring.truncated | (scoring.kind == Kind.INTERVAL), 3 * stretch, 0)
            near_zero = ~is_density & (highest > _CANCELLATION - 1)
            slack += np.where(near_zero, np.exp(np.minimum(_CANCELLATION - highest, 0)), 0)
        return Spread(values[2], lowest - slack, highest + slack)

    def _has_jacobian(self, at: Ints) -> Bools:
        return (self.lognormal[at] | (self.records.scale != "linear")) & self.convention.jacobian

    def batches(self, records: int) -> Iterator[slice]:
        step = max(1, _CELLS_AT_ONCE // max(records, 1))
        return (slice(start, start + step) for start in range(0, self.draws, step))

    def test(self, at: Ints, scoring: Scoring) -> tuple[Bools, Floats]:
        """Whether each record agrees in every draw, and its computed mean over the draws."""
        agrees, total = np.ones(len(at), bool), np.zeros(len(at))
        for draws in self.batches(len(at)):
            mean = self.to_normal_scale(self.pointwise.prediction.values[draws, at], at)
            computed = self.computed(scoring, mean, self.pointwise.sd.values[draws, at])
            reported = self.convention.to_log(self.pointwise.loglik.values[draws, at])
            total += computed.sum(axis=0)
            doubtful = agrees & ~overlap(reported, reported, computed, computed).all(axis=0)
            if doubtful.any():
                closer = self.agreeing(scoring.take(doubtful), at[doubtful], draws)
                agrees[doubtful] = closer.all(axis=0)
        return agrees, total / self.draws

    def agreeing(self, scoring: Scoring, at: Ints, draws: slice) -> Bools:
        """Per draw and record."""
        computed, reported = self._range(scoring, at, draws), self.reported(at, draws)
        return overlap(reported.low, reported.high, computed.low, computed.high)


def overlap(low: Floats, high: Floats, other_low: Floats, other_high: Floats) -> Bools:
    """Whether two ranges meet. NaN meets nothing, and an infinity only its like."""
    slack = ARITHMETIC * (1 + np.minimum(np.abs(high), 1e12))
    return np.asarray((low - slack <= other_high) & (other_low <= high + slack))
