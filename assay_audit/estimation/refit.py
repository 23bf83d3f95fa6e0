"""Estimation of the population parameters by Laplace's method, or by FOCEi.

All the parameter sets of a gradient, a line search or a Hessian are evaluated in one batch.
SciPy's L-BFGS-B and SLSQP stop 2 to 4 short of the minimum where subjects have flat peaks.
"""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy.optimize import lsq_linear

from assay_audit.core import progress
from assay_audit.core.arrays import Bools, Floats, Ints
from assay_audit.estimation.conditional import Conditional
from assay_audit.estimation.coordinates import Coordinates, quantities
from assay_audit.estimation.objective import approximate
from assay_audit.estimation.problem import Method, Problem
from assay_audit.model.errors import ModelError

MAX_ITERATIONS = 100
_CONVERGED = 2e-4
"""Of the fall in -2 log L that a Newton step promises: 0.014 standard errors."""
_NEARLY_CONVERGED = 0.02
"""Enough where noise in the objective lets no step succeed."""
_STEP_LENGTHS = (np.array([1, 0.5, 2]), 0.25 ** np.arange(1, 6))
_FLAT = 0.25
_MAX_SADDLES = 6
_NO_CURVATURE = 1e-5
"""In units of the Hessian's steps, where a parameter of its own has about 0.01."""
_FIRST_STEP = 1e-3
"""Of a parameter's size, before its scale is known: well over the noise of a mode's search."""
_RIDGE = 1e-3
"""It keeps correlations under 0.999, so that fewer subjects than parameters still give a step."""
_UNDETERMINED = 1e-3
"""A quantity with more than this share of its slope along flat directions has no standard error."""
_UNITS_AT_ONCE = 30_000


@dataclass(frozen=True, eq=False)
class Refit:
    """One entry for each of `coordinates.quantities`. A standard error may be NaN."""

    values: Floats
    standard_errors: Floats
    minus2ll: float


def refit(
    problem: Problem,
    etas: Floats | None = None,
    task: str = "Refitting",
    method: Method = Method.LAPLACE_INTERACTION,
) -> Refit:
    """Start at the problem's parameters. Raises `ModelError` if the search does not converge."""
    surface = _Surface(problem, etas, method)
    start = surface.coordinates.start
    for _ in range(_MAX_SADDLES):
        optimum, value, scale = _minimise(surface, start, task)
        shifts = _shifts(surface.coordinates, optimum, scale)
        hessian = _hessian(surface, optimum, shifts)
        # A variance of 0 is always a stationary point, so the search can end on a saddle.
        if (lower := _leave_saddle(surface, optimum, value, shifts, hessian)) is None:
            progress.advance(task, 1)
            errors = _standard_errors(surface, optimum, shifts, hessian)
            return Refit(surface.quantities(optimum), errors, value)
        start = lower
    raise ModelError("The search found no minimum.")


class _Surface:
    """Each subject's objective as a function of the free parameters."""

    def __init__(self, problem: Problem, etas: Floats | None, method: Method) -> None:
        self._problem, self.coordinates = problem, Coordinates(problem.parameters)
        self._conditional = conditional = Conditional(problem, method)
        zeros = np.zeros((problem.subjects, conditional.size))
        self.modes = zeros if etas is None else conditional.standardised(etas)

    def quantities(self, vector: Floats) -> Floats:
        found = quantities(self.coordinates.parameters(vector), self._problem.parameters)
        return np.array([each.value for each in found])

    def at(self, vectors: Floats) -> tuple[Floats, Floats]:
        """The objectives and the modes, by vector and subject."""
        subjects, values, modes = self._problem.subjects, [], []
        batches = min(len(vectors), 1 + len(vectors) * subjects // _UNITS_AT_ONCE)
        for part in np.array_split(vectors, batches):
            variants = [self.coordinates.parameters(each) for each in part]
            self._conditional.vary(variants)
            found = approximate(
                self._conditional, np.tile(self.modes, (len(part), 1)), precise=True
            )
            curvature = np.linalg.eigvalsh(
                np.nan_to_num(found.local.information, posinf=0, neginf=0)
            )
            # The logarithm of a vanishing curvature is a pit that would draw the search.
            rounded = np.where(curvature < _FLAT, (_FLAT + curvature**2 / _FLAT) / 2, curvature)
            values.append((found.local.value + np.log(rounded).sum(axis=1)).reshape(len(part), -1))
            if prior := self._problem.prior:
                values[-1] += np.array([[prior.penalty(each) / subjects] for each in variants])
            modes.append(found.points.reshape(len(part), *self.modes.shape))
        return np.concatenate(values), np.concatenate(modes)

    def regular(self, vector: Floats) -> Bools:
        """The subjects whose peak is so curved that their objective is smooth."""
        self._conditional.vary([self.coordinates.parameters(vector)])
        return approximate(self._conditional, self.modes).flattest >= 2 * _FLAT

    def scores(self, vector: Floats, steps: Floats) -> Floats:
        """Parameters by subjects, from differences that stay within the bounds."""
        lower, upper = self.coordinates.lower, self.coordinates.upper
        up, down = (np.clip(vector + sign * np.diag(steps), lower, upper) for sign in (1, -1))
        above, below = np.split(self.at(np.vstack([up, down]))[0], 2)
        if not np.isfinite([above, below]).all():
            raise ModelError("The likelihood has no value next to the estimates.")
        return np.asarray((above - below) / np.diag(up - down)[:, None])


def _minimise(surface: _Surface, vector: Floats, task: str) -> tuple[Floats, float, Floats]:
    """BFGS within bounds, from the outer product of the scores. Gives each one's scale too."""
    (values,), (surface.modes,) = surface.at(vector[None])
    if not np.isfinite(value := float(values.sum())):
        raise ModelError("The likelihood has no value at the reported estimates.")
    size = np.where(surface.coordinates.start == 0, 1, np.abs(surface.coordinates.start))
    if not len(vector):
        return vector, value, size
    scores = surface.scores(vector, _FIRST_STEP * size)
    hessian, fresh = _outer_product(scores, size), True
    for iteration in range(MAX_ITERATIONS):
        progress.advance(task, 0.9 * iteration / (iteration + 8))
        scale, gradient = np.diag(_outer_product(scores, size)) ** -0.5, scores.sum(axis=1)
        step = _newton_step(_room(surface.coordinates, vector), gradient, hessian)
        promise = -(gradient + hessian @ step / 2) @ step
        moved = None if promise < _CONVERGED else _line_search(surface, vector, step, value)
        if moved is None and promise < _NEARLY_CONVERGED:
            return vector, value, scale
        if moved is None and fresh:
            raise ModelError(f"The search is stuck, though -2 log L should fall by {promise:.2g}.")
        if moved is None:
            hessian, fresh = _outer_product(scores, size), True
            continue
        step, (vector, value) = moved[0] - vector, moved
        scores = surface.scores(vector, 0.02 * scale)
        hessian, fresh = _updated(hessian, step, scores.sum(axis=1) - gradient), False
    raise ModelError(f"The search did not end within {MAX_ITERATIONS} iterations.")


def _outer_product(scores: Floats, size: Floats) -> Floats:
    """An estimate of the Hessian, kept invertible where the data say little."""
    centred = scores - scores.mean(axis=1, keepdims=True) * (scores.shape[1] > 1)
    product = centred @ centred.T / 2
    return np.asarray(product + np.diag(_RIDGE * np.diag(product) + 1 / np.maximum(size, 0.1) ** 2))


def _updated(hessian: Floats, step: Floats, change: Floats) -> Floats:
    """Powell's damping keeps the matrix positive definite."""
    expected = hessian @ step
    curvature, seen = step @ expected, step @ change
    if seen < 0.2 * curvature:
        change = expected + 0.8 * curvature / (curvature - seen) * (change - expected)
    gained = np.outer(change, change) / (step @ change)
    return np.asarray(hessian + gained - np.outer(expected, expected) / curvature)


def _room(coordinates: Coordinates, vector: Floats) -> tuple[Floats, Floats]:
    """A step may come close to a bound but not touch it, as models often have no value there."""
    return 0.99 * (coordinates.lower - vector), 0.99 * (coordinates.upper - vector)


def _newton_step(room: tuple[Floats, Floats], gradient: Floats, hessian: Floats) -> Floats:
    """The minimum of the quadratic model within the room."""
    unit = np.diag(hessian) ** -0.5
    factor = np.linalg.cholesky(hessian * np.outer(unit, unit))
    target = -np.linalg.solve(factor, gradient * unit)
    return unit * lsq_linear(factor.T, target, (room[0] / unit, room[1] / unit), "bvls").x


def _line_search(
    surface: _Surface, vector: Floats, step: Floats, value: float
) -> tuple[Floats, float] | None:
    for lengths in _STEP_LENGTHS:
        trials = vector + np.clip(lengths[:, None] * step, *_room(surface.coordinates, vector))
        values, modes = surface.at(trials)
        totals = np.where(np.isfinite(values), values, np.inf).sum(axis=1)
        if totals[best := totals.argmin()] < value - 1e-6:
            surface.modes = modes[best]
            return trials[best], float(totals[best])
    return None


def _shifts(coordinates: Coordinates, optimum: Floats, scale: Floats) -> Floats:
    """The steps of the Hessian's differences, as rows. A parameter at a bound is held there."""
    steps = 0.1 * scale
    inside = (optimum - steps > coordinates.lower) & (optimum + steps < coordinates.upper)
    return np.diag(steps)[inside]


def _leave_saddle(
    surface: _Surface, optimum: Floats, value: float, shifts: Floats, hessian: Floats
) -> Floats | None:
    curvatures, directions = np.linalg.eigh(np.nan_to_num(hessian, posinf=0, neginf=0))
    if not (curvatures < 0).any():
        return None
    for sign in (1, -1):
        moved = _line_search(surface, optimum, 4 * sign * directions[:, 0] @ shifts, value)
        if moved and moved[1] < value - _NEARLY_CONVERGED / 10:
            return moved[0]
    return None


def _standard_errors(surface: _Surface, optimum: Floats, shifts: Floats, hessian: Floats) -> Floats:
    """NaN for what the data do not determine, and for all where the Hessian is indefinite."""
    curvatures, directions = np.linalg.eigh(np.nan_to_num(hessian, posinf=0, neginf=0))
    if not len(shifts) or not np.isfinite(hessian).all() or curvatures[0] < -_NO_CURVATURE:
        return np.full(len(surface.quantities(optimum)), np.nan)
    up, down = (np.array([surface.quantities(optimum + x) for x in d]) for d in (shifts, -shifts))
    slopes, bends = (up - down) / 2, up + down - 2 * surface.quantities(optimum)
    loadings, flat = (directions.T @ slopes) ** 2, curvatures < _NO_CURVATURE
    variances = 2 * (loadings[~flat] / curvatures[~flat, None]).sum(axis=0)
    determined = loadings[flat].sum(axis=0) < _UNDETERMINED * loadings.sum(axis=0)
    # A variance that has gone to 0 has no slope, and would get an error of 0.
    determined &= np.abs(bends).sum(axis=0) < np.abs(slopes).sum(axis=0)
    return np.where(determined, np.sqrt(variances), np.nan)


def _hessian(surface: _Surface, optimum: Floats, shifts: Floats) -> Floats:
    """In units of the shifts. A subject with a flat peak would add only noise, and is left out."""
    if not (count := len(shifts)):
        return np.empty((0, 0))
    pairs: Ints = np.array(list(combinations(range(count), 2)), dtype=int).reshape(-1, 2)
    moves = np.vstack([shifts, shifts[pairs].sum(axis=1)])
    values, _ = surface.at(optimum + np.vstack([0 * optimum, moves, -moves]))
    totals = values[:, surface.regular(optimum)].sum(axis=1)
    up, down = np.split(totals[1:], 2)
    second = up + down - 2 * totals[0]
    hessian = np.diag(second[:count])
    mixed = (second[count:] - second[pairs].sum(axis=1)) / 2
    hessian[pairs[:, 0], pairs[:, 1]] = hessian[pairs[:, 1], pairs[:, 0]] = mixed
    return np.asarray(hessian)
