"""The search for conditional modes: Newton's method in a trust region, all units at once."""

from collections.abc import Callable

import numpy as np

from assay_audit.core import progress
from assay_audit.core.arrays import Bools, Floats, Ints
from assay_audit.estimation.conditional import Local

Evaluate = Callable[[Ints, Floats], Local]

ROUGHLY = 0.01
"""The tolerance of a search that only has to come near a mode."""
_MAX_ITERATIONS = 80
_FIRST_RADIUS = 2.0
_RESCUES = 6
_SOLVER_NOISE = 1e-3
"""A rise in the objective that an ODE solver's error can cause next to a mode."""


def find_modes(
    evaluate: Evaluate, units: Ints, start: Floats, tolerance: float, task: str = ""
) -> tuple[Floats, Local]:
    """Minimise q from `start`, until a step would move no standardised effect by `tolerance`.

    A unit whose value is not finite anywhere near its start stays there.
    """
    points = start.copy()
    best = evaluate(units, points)
    if not points.shape[1]:
        return points, best
    _rescue(evaluate, units, points, best)
    radius = np.full(len(units), _FIRST_RADIUS)
    searching = np.flatnonzero(usable(best))
    for _ in range(_MAX_ITERATIONS):
        here = best.take(searching)
        step = _step(here.gradient, here.hessian, radius[searching])
        length = np.linalg.norm(step, axis=1)
        going = np.flatnonzero(length > tolerance)
        if task:
            progress.advance(task, 1 - len(going) / len(units))
        if not len(going):
            break
        searching, step, length, here = (
            searching[going],
            step[going],
            length[going],
            here.take(going),
        )
        trial = evaluate(units[searching], points[searching] + step)
        better = np.flatnonzero(_improves(here, trial, step))
        radius[searching] = np.where(
            np.isin(np.arange(len(length)), better),
            np.maximum(radius[searching], 2 * length),
            length / 4,
        )
        points[searching[better]] += step[better]
        best.put(searching[better], trial.take(better))
    return points, best


def usable(local: Local) -> Bools:
    finite = np.isfinite(local.gradient).all(axis=1) & np.isfinite(local.hessian).all(axis=(1, 2))
    return np.asarray(finite & np.isfinite(local.value))


def _rescue(evaluate: Evaluate, units: Ints, points: Floats, best: Local) -> None:
    """Look for a finite value at 0 and round it, where the start has none."""
    generator = np.random.default_rng(0)
    for attempt in range(_RESCUES):
        if not len(lost := np.flatnonzero(~usable(best))):
            return
        candidate = 0.4 * attempt * generator.standard_normal(points.shape[1])
        if not attempt and not points[lost].any():
            continue
        trial = evaluate(units[lost], np.tile(candidate, (len(lost), 1)))
        found = np.flatnonzero(usable(trial))
        points[lost[found]] = candidate
        best.put(lost[found], trial.take(found))


def _step(gradient: Floats, hessian: Floats, radius: Floats) -> Floats:
    """Newton's step with negative curvature mirrored, damped to about the radius."""
    values, vectors = np.linalg.eigh(hessian)
    curvature = np.where(values > 0, np.maximum(values, 1e-8), np.maximum(-values, 0.1))
    along = np.einsum("uij,ui->uj", vectors, gradient)
    with np.errstate(all="ignore"):  # The gradient may be 0, or overflow when squared.
        for _ in range(4):
            step = along / curvature
            length = np.linalg.norm(step, axis=1)
            damping = (length / radius - 1) * length**2 / (step**2 / curvature).sum(axis=1)
            curvature = curvature + np.fmax(damping, 0)[:, None]
        step = -np.einsum("uij,uj->ui", vectors, along / curvature)
    return np.where(np.isfinite(step), step, 0.0)


def _improves(here: Local, trial: Local, step: Floats) -> Bools:
    """Near the mode the gain drowns in the noise of the value, and the gradient decides."""
    with np.errstate(all="ignore"):  # The trial may be invalid.
        slope, new_slope = (np.abs((each.gradient * step).sum(axis=1)) for each in (here, trial))
        flatter = (
            (slope < 1e-4) & (new_slope < slope / 2) & (trial.value < here.value + _SOLVER_NOISE)
        )
        return np.asarray(usable(trial) & ((trial.value < here.value) | flatter))
