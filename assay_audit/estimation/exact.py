"""The marginal likelihood, with an estimate of its error."""

from dataclasses import dataclass

import numpy as np

from assay_audit.core import progress
from assay_audit.core.arrays import Floats
from assay_audit.estimation.conditional import Conditional
from assay_audit.estimation.ladder import (
    LOOSE_SAMPLES,
    LOOSEST_QUADRATURE,
    SAMPLES,
    TASK,
    Ladder,
    Target,
)
from assay_audit.estimation.mixture import subpopulations, summed, weighted
from assay_audit.estimation.peaks import Integrand, find_peaks
from assay_audit.estimation.problem import Method, Problem
from assay_audit.estimation.solver_tolerance import COARSEST, choose_tolerances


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
    problem: Problem,
    start: Floats | None = None,
    *,
    seed: int = 0,
    looseness: float = 1,
    total_alone: bool = False,
) -> Marginal:
    """Integrate a problem. `start` holds etas near the modes; `looseness` scales the tolerances.

    Where the `total_alone` is compared with anything, a subject may take a larger share of them.
    """
    if problem.mixture:
        found = [
            exact(each, start, seed=seed, looseness=looseness, total_alone=total_alone)
            for each in subpopulations(problem)
        ]
        parts = weighted(problem, np.array([each.subjects for each in found]))
        values = summed(parts)
        errors = np.exp((values - parts) / 2) * [each.subject_errors for each in found]
        error = sum(each.error for each in found)
        return Marginal(float(values.sum()), error, values, errors.sum(axis=0))
    conditional = Conditional(problem, Method.EXACT)
    if conditional.size:  # The search for peaks needs no better.
        conditional.tolerances[:] = COARSEST
    points = None if start is None else conditional.standardised(start)
    samples = SAMPLES[:-2] if conditional.is_integrated else SAMPLES
    samples = LOOSE_SAMPLES if looseness >= LOOSEST_QUADRATURE else samples
    return integrate(conditional, points, seed, Target(looseness, total_alone), samples)


def integrate(
    integrand: Integrand,
    start: Floats | None,
    seed: int,
    target: Target,
    samples: tuple[int, ...] = SAMPLES,
) -> Marginal:
    if not integrand.size:
        nowhere = np.zeros((integrand.units, 1, 0))
        values = -2 * integrand.loglik(np.arange(integrand.units), nowhere)[:, 0]
        return Marginal(float(values.sum()), 0.0, values, np.zeros(len(values)))
    progress.advance(TASK, 0)
    peaks, drift = find_peaks(integrand, start), np.zeros(integrand.units)
    if isinstance(integrand, Conditional) and integrand.is_integrated:
        drift = choose_tolerances(integrand, peaks, target.of_the_solver(integrand.units))
    ladder = Ladder(integrand, peaks, seed, samples, drift)
    while (rough := ladder.too_rough(target)).any():
        ladder.refine(rough)
    progress.advance(TASK, 1)
    errors = ladder.subject_errors() + 4 * ladder.void
    total_error = ladder.total_error() + 4 * float(ladder.void.sum())
    with np.errstate(invalid="ignore"):  # Subjects may be infinite.
        return Marginal(float(ladder.values.sum()), total_error, ladder.values, errors)
