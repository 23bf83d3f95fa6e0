"""The marginal likelihood, refined subject by subject until its error estimate is met."""

from dataclasses import dataclass

import numpy as np

from assay_audit.core import progress
from assay_audit.core.arrays import Bools, Floats, Ints
from assay_audit.estimation.conditional import Conditional
from assay_audit.estimation.cubature import REPLICATES, Estimate, Sampler, quadrature
from assay_audit.estimation.mixture import subpopulations, summed, weighted
from assay_audit.estimation.peaks import Integrand, find_peaks
from assay_audit.estimation.problem import Method, Problem

SUBJECT_TOLERANCE = 0.01
TOTAL_TOLERANCE = 0.1

_NODES = {1: (9, 15, 25, 41), 2: (5, 9, 13, 21), 3: (3, 5, 7, 10), 4: (3, 5, 7)}
"""By the number of random effects. Three rules are needed before one is believed."""
_SAMPLES = (64, 256, 1024, 4096, 16384)
"""The first sample only tunes the proposal."""
_LOOSE_SAMPLES = (8, 32, 128, 512, 2048)
_LOOSEST_QUADRATURE = 6
"""A sample knows its error at any size, and a coarse quadrature does not."""
_SOLVER_TOLERANCES = (1e-5, 2e-4)
"""At a looseness of 1, and at most. Either moves a subject far less than its own tolerance."""
_FINEST_SAMPLE = 0.002
"""Sampling stops here, so that time grows only as the study does."""
_POINTS_AT_ONCE = 400_000
_TASK = "Integrating over the random effects"


@dataclass(frozen=True, eq=False)
class Marginal:
    """-2 log L with all constants, and estimated bounds on its error.

    A subject's value is NaN, or its error infinite, where the integral could not be found.
    """

    minus2ll: float
    error: float
    subjects: Floats
    subject_errors: Floats

    @property
    def loglik(self) -> float:
        return -self.minus2ll / 2


def exact(
    problem: Problem, start: Floats | None = None, *, seed: int = 0, looseness: float = 1
) -> Marginal:
    """Integrate a problem. `start` holds etas near the modes; `looseness` scales the tolerances."""
    if problem.mixture:
        found = [exact(x, start, seed=seed, looseness=looseness) for x in subpopulations(problem)]
        parts = weighted(problem, np.array([each.subjects for each in found]))
        values = summed(parts)
        errors = np.exp((values - parts) / 2) * [each.subject_errors for each in found]
        error = sum(each.error for each in found)
        return Marginal(float(values.sum()), error, values, errors.sum(axis=0))
    tolerance = min(looseness * _SOLVER_TOLERANCES[0], _SOLVER_TOLERANCES[1])
    conditional = Conditional(problem, Method.EXACT, tolerance)
    points = None if start is None else conditional.standardised(start)
    samples = _SAMPLES[:-1] if conditional.is_integrated else _SAMPLES
    samples = _LOOSE_SAMPLES if looseness >= _LOOSEST_QUADRATURE else samples
    return integrate(conditional, points, seed, looseness, samples)


def integrate(
    integrand: Integrand,
    start: Floats | None,
    seed: int,
    looseness: float,
    samples: tuple[int, ...] = _SAMPLES,
) -> Marginal:
    if not integrand.size:
        nowhere = np.zeros((integrand.units, 1, 0))
        values = -2 * integrand.loglik(np.arange(integrand.units), nowhere)[:, 0]
        return Marginal(float(values.sum()), 0.0, values, np.zeros(len(values)))
    progress.advance(_TASK, 0)
    ladder = _Ladder(integrand, start, seed, samples)
    while (rough := ladder.too_rough(looseness)).any():
        ladder.refine(rough)
    progress.advance(_TASK, 1)
    errors = ladder.errors + 4 * ladder.void
    total_error = ladder.total_error() + 4 * float(ladder.void.sum())
    with np.errstate(invalid="ignore"):  # Subjects may be infinite.
        return Marginal(float(ladder.values.sum()), total_error, ladder.values, errors)


class _Ladder:
    """Each unit climbs from coarse quadrature to finer, and from there to ever larger samples."""

    def __init__(
        self, integrand: Integrand, start: Floats | None, seed: int, samples: tuple[int, ...]
    ) -> None:
        self._integrand, self._samples = integrand, samples
        self._nodes = _NODES.get(integrand.size, ())
        self._peaks = find_peaks(integrand, start)
        self._sampler = Sampler(integrand, self._peaks, seed)
        self._rung = np.where(self._peaks.has_second, len(self._nodes), 0)
        self.values, self.void = np.zeros((2, integrand.units))
        self.errors = np.full(integrand.units, np.inf)
        self._change = np.zeros(integrand.units)
        self._bias = np.zeros(integrand.units)
        """The part of a quadrature's error that may have the same sign in all units."""

    def total_error(self) -> float:
        return float(abs(self._bias.sum()) + np.linalg.norm(self.errors))

    def too_rough(self, looseness: float) -> Bools:
        """The units that miss their tolerance, and then those that weigh most on the total's."""
        can_climb = self._rung < len(self._nodes) + len(self._samples)
        is_sampled = self._rung > len(self._nodes)
        own = np.where(is_sampled, looseness, min(looseness, _LOOSEST_QUADRATURE))
        rough = can_climb & (self.errors > own * SUBJECT_TOLERANCE)
        if rough.any() or not self.total_error() > looseness * TOTAL_TOLERANCE:
            return rough
        worth_it = (self._rung < len(self._nodes)) | (self.errors > looseness * _FINEST_SAMPLE)
        if not (open_ := can_climb & worth_it).any() or np.isinf(self.errors).any():
            return rough
        return np.asarray(open_ & (self.errors >= 0.99 * self.errors[open_].mean()))

    def refine(self, chosen: Bools) -> None:
        """Move the lowest of the chosen units up one rung."""
        rung = int(self._rung[chosen].min())
        units = np.flatnonzero(chosen & (self._rung == rung))
        sampled = rung >= len(self._nodes)
        count = self._samples[rung - len(self._nodes)] if sampled else self._nodes[rung]
        points = REPLICATES * count if sampled else count**self._integrand.size
        for part in np.array_split(
            units, min(len(units), 1 + len(units) * points // _POINTS_AT_ONCE)
        ):
            if sampled:
                self._take_sample(part, self._sampler.sample(part, count), rung)
            else:
                peak = self._peaks.first.take(part)
                self._take_quadrature(part, quadrature(self._integrand, part, peak, count), rung)
            self._rung[part] += 1
            progress.advance(
                _TASK, 0.99 * self._rung.max() / (len(self._nodes) + len(self._samples))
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
        self.values[units], self.void[units], self._change[units] = (
            estimate.minus2ll,
            estimate.void,
            change,
        )

    def _take_sample(self, units: Ints, estimate: Estimate, rung: int) -> None:
        believed = (rung > len(self._nodes)) & np.isfinite(estimate.doubt)
        self.errors[units] = np.where(believed, estimate.doubt, np.inf)
        self.values[units] = np.where(estimate.void > 0.5, np.nan, estimate.minus2ll)
        self.void[units], self._bias[units] = estimate.void, 0
        hopeless = units[~np.isfinite(estimate.minus2ll)]
        self._rung[hopeless] = len(self._nodes) + len(self._samples) - 1
