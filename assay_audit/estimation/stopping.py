"""The objective over the points at which a search for a mode may stop."""

import numpy as np

from assay_audit.core.arrays import Bools, Floats
from assay_audit.estimation.conditional import Conditional
from assay_audit.estimation.modes import usable
from assay_audit.estimation.objective import Objective
from assay_audit.estimation.problem import Method, Problem

RISE = 0.01
"""A search may stop wherever q is within this of its minimum."""
LEAST_CURVATURE = 1e-3
"""A smaller eigenvalue of a standardised Hessian is rounding error. It keeps the range finite."""
_STEPS = np.array([0.03, 0.07, 0.15, 0.25, 0.35, 0.5, 0.7, 0.95, 1.4, 2, 3, 5])
"""Times the step that would use up the rise if q were quadratic."""
_CORRECTIONS = 2


def curvature(found: Objective) -> Floats:
    """The smallest eigenvalue of the true Hessian, or of the method's if that is smaller."""
    hessian = np.nan_to_num(found.local.hessian, posinf=0, neginf=0)
    return np.asarray(np.fmin(np.linalg.eigvalsh(hessian).min(axis=1, initial=1), found.flattest))


def stopping_range(problem: Problem, method: Method, found: Objective, chosen: Bools) -> Floats:
    """The lowest and the highest -2 log L of each chosen subject, and NaN for the others.

    It walks along each axis of the Hessian, and keeps to the valley's floor in the others.
    """
    ends = np.full((2, problem.subjects), np.nan)
    subjects = np.flatnonzero(chosen & usable(found.local))
    if not len(subjects) or not (size := found.points.shape[1]):
        return ends
    conditional = Conditional(problem.within(found.subpopulation), method)
    values, vectors = np.linalg.eigh(found.local.hessian[subjects])
    lengths = np.sqrt(RISE / np.maximum(values, RISE))[..., None] * np.r_[0, _STEPS, -_STEPS]
    axes = vectors.swapaxes(1, 2).repeat(lengths.shape[2], axis=1).reshape(-1, size)
    units = subjects.repeat(lengths[0].size)
    points = found.points[units] + lengths.reshape(-1, 1) * axes
    along = axes[:, :, None] * axes[:, None]
    across, local = np.eye(size) - along, conditional.local(units, points)
    for _ in range(_CORRECTIONS if size > 1 else 0):
        hessian = across @ np.nan_to_num(local.hessian, posinf=0, neginf=0) @ across + along
        step = np.linalg.pinv(hessian) @ across @ np.nan_to_num(local.gradient)[..., None]
        points = points - step[..., 0].clip(-1, 1)
        local = conditional.local(units, points)
    information = np.nan_to_num(local.information, posinf=0, neginf=0)
    eigenvalues = np.maximum(np.linalg.eigvalsh(information), LEAST_CURVATURE)
    near = usable(local) & (local.value <= found.local.value[units] + RISE)
    objective = np.where(near, local.value + np.log(eigenvalues).sum(axis=1), np.nan)
    by_subject = objective.reshape(len(subjects), -1)
    ends[:, subjects] = np.fmin.reduce(by_subject, axis=1), np.fmax.reduce(by_subject, axis=1)
    if problem.mixture:  # The other subpopulations and the shares add a constant, nearly.
        ends[:, subjects] += found.minus2ll[subjects] - by_subject[:, 0]
    return ends
