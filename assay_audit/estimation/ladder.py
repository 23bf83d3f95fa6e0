"""Each subject's integral, refined until the error estimates meet their target."""

from typing import NamedTuple

import numpy as np

from assay_audit.core import progress
from assay_audit.core.arrays import Bools, Floats, Ints
from assay_audit.estimation.cubature import Estimate, quadrature
from assay_audit.estimation.peaks import Integrand, Peaks
from assay_audit.estimation.sampling import REPLICATES, Sampler

SUBJECT_TOLERANCE = 0.01
TOTAL_TOLERANCE = 0.1

_NODES = {1: (9, 15, 25, 41), 2: (5, 9, 13, 21), 3: (3, 5, 7, 10), 4: (3, 5, 7)}
"""By the number of random effects. Three rules are needed before one is believed."""
SAMPLES: tuple[int, ...] = (64, 256, 1024, 4096, 16384, 65536)
"""The first sample only tunes the proposal."""
LOOSE_SAMPLES = (16, 32, 128, 512, 2048)
LOOSEST_QUADRATURE = 6
"""A sample knows its error at any size, and a coarse quadrature does not."""
_SHARE_OF_A_LONE_TOTAL = 3
"""Times a subject's usual tolerance."""
_VARIANCE_SAVED = 0.8
"""By one more rung, as a rule."""
_ROWS_OF_A_DRAW = 2
"""To draw and weigh one random effect takes as long as so many rows."""
_FINEST_SAMPLE = 0.002
"""Sampling stops here, so that time grows only as the study does."""
_VALUES_AT_ONCE = 500_000
"""Points times random effects. Larger arrays leave the cache, and cost fresh pages."""
TASK = "Integrating over the random effects"


class Target(NamedTuple):
    looseness: float
    total_alone: bool = False

    @property
    def of_a_sample(self) -> float:
        """The tolerance of a sampled subject."""
        share = _SHARE_OF_A_LONE_TOTAL if self.total_alone else 1
        return self.looseness * SUBJECT_TOLERANCE * share

    def of_the_solver(self, subjects: int) -> float:
        """For each subject. A solver's errors may have one sign, and so add up."""
        return min(self.of_a_sample / 20, self.looseness * TOTAL_TOLERANCE / 2 / subjects)


def _less(tolerance: Floats | float, drift: Floats | float) -> Floats:
    """What the solver leaves of a tolerance. Past half, a finer integral would gain little."""
    return np.asarray(np.maximum(tolerance - np.abs(drift), tolerance / 2))


class Ladder:
    """Each unit climbs from coarse quadrature to finer, and from there to ever larger samples."""

    def __init__(
        self, integrand: Integrand, peaks: Peaks, seed: int, samples: tuple[int, ...], drift: Floats
    ) -> None:
        """`drift` is each unit's error by the solver, which no rung lessens."""
        self._integrand, self._peaks, self._samples, self._drift = integrand, peaks, samples, drift
        self._nodes = _NODES.get(integrand.size, ())
        self._points = [x**integrand.size for x in self._nodes] + [REPLICATES * x for x in samples]
        self._costs = integrand.costs + _ROWS_OF_A_DRAW * integrand.size
        self._sampler = Sampler(integrand, self._peaks, seed)
        self._rung = np.where(self._peaks.has_second, len(self._nodes), 0)
        self.values, self.void = np.zeros((2, integrand.units))
        self.errors = np.full(integrand.units, np.inf)
        self._change, self._expected, self._doubt = np.zeros((3, integrand.units))
        self._bias = np.zeros(integrand.units)
        """The part of a quadrature's error that may have the same sign in all units."""

    def subject_errors(self) -> Floats:
        return np.asarray(self.errors + np.abs(self._drift))

    def total_error(self) -> float:
        return float(abs(self._bias.sum()) + abs(self._drift.sum()) + np.linalg.norm(self.errors))

    def too_rough(self, target: Target) -> Bools:
        """The units that miss their tolerance, and then those that weigh most on the total's."""
        looseness = target.looseness
        can_climb = self._rung < len(self._nodes) + len(self._samples)
        of_a_rule = min(looseness, LOOSEST_QUADRATURE) * SUBJECT_TOLERANCE
        own = np.where(self._rung > len(self._nodes), target.of_a_sample, of_a_rule)
        rough = can_climb & (self.errors > _less(own, self._drift))
        room = _less(looseness * TOTAL_TOLERANCE, self._drift.sum()) - abs(self._bias.sum())
        if rough.any() or not np.linalg.norm(self.errors) > room:
            return rough
        worth_it = (self._rung < len(self._nodes)) | (self.errors > looseness * _FINEST_SAMPLE)
        if not (open_ := can_climb & worth_it).any() or np.isinf(self.errors).any():
            return rough
        # As many as should do, from those whose next rung gains most for its work.
        variances = np.where(open_, self.errors**2, 0)
        work = np.array([*self._points, 1])[self._rung] * self._costs
        gains = np.where(open_, self._expected**2, 0) / work
        order = np.argsort(-gains)
        excess = self.errors @ self.errors - np.maximum(room, 0) ** 2
        enough = np.searchsorted(np.cumsum(_VARIANCE_SAVED * variances[order]), excess)
        least = max(gains[order[min(enough, len(order) - 1)]], np.median(gains[open_]))
        return np.asarray(open_ & (gains >= least))

    def refine(self, chosen: Bools) -> None:
        """Move the lowest of the chosen units up one rung."""
        rung = int(self._rung[chosen].min())
        units = np.flatnonzero(chosen & (self._rung == rung))
        sampled = rung >= len(self._nodes)
        count = self._samples[rung - len(self._nodes)] if sampled else self._nodes[rung]
        values = len(units) * self._points[rung] * self._integrand.size
        for part in np.array_split(units, min(len(units), 1 + values // _VALUES_AT_ONCE)):
            if sampled:
                self._take_sample(part, self._sampler.sample(part, count), rung)
            else:
                peak = self._peaks.first.take(part)
                self._take_quadrature(part, quadrature(self._integrand, part, peak, count), rung)
            self._rung[part] += 1
            progress.advance(
                TASK, 0.99 * self._rung.max() / (len(self._nodes) + len(self._samples))
            )

    def _take_quadrature(self, units: Ints, estimate: Estimate, rung: int) -> None:
        with np.errstate(invalid="ignore"):  # The values may be infinite.
            change = np.nan_to_num(
                estimate.minus2ll - self.values[units], nan=1, posinf=1, neginf=1
            )
        # Two rules may agree by chance, or both miss a tail.
        error = 2 * np.abs(change) + 0.2 * np.abs(self._change[units]) + 0.1 * estimate.doubt
        shrinks = np.abs(change) / (np.abs(self._change[units]) + 1e-300)
        self._bias[units] = change * np.clip(3 * shrinks, 0.2, 1)
        self.errors[units] = np.where((rung >= 2) & np.isfinite(error), error, np.inf)
        self._expected[units] = self.errors[units]
        self.values[units], self.void[units], self._change[units] = (
            estimate.minus2ll,
            estimate.void,
            change,
        )

    def _take_sample(self, units: Ints, estimate: Estimate, rung: int) -> None:
        believed = (rung > len(self._nodes)) & np.isfinite(estimate.doubt)
        self.errors[units] = np.where(believed, estimate.doubt, np.inf)
        # Choosing by a sample's own error would drop just those that found a heavy tail, and so
        # bias the total. The sample before it is independent.
        self._expected[units] = self._doubt[units] * np.sqrt(1 - _VARIANCE_SAVED)
        self._doubt[units] = np.nan_to_num(estimate.doubt, nan=np.inf, posinf=np.inf)
        self.values[units] = np.where(estimate.void > 0.5, np.nan, estimate.minus2ll)
        self.void[units], self._bias[units] = estimate.void, 0
        hopeless = units[~np.isfinite(estimate.minus2ll)]
        self._rung[hopeless] = len(self._nodes) + len(self._samples) - 1
