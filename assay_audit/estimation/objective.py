"""Each subject's -2 log L by an approximation round one point of its random effects."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from assay_audit.core.arrays import Bools, Floats, Ints
from assay_audit.estimation.conditional import Conditional, Local
from assay_audit.estimation.mixture import subpopulations, summed, weighted
from assay_audit.estimation.modes import ROUGHLY, find_modes, usable
from assay_audit.estimation.peaks import further_starts
from assay_audit.estimation.problem import AT_ZERO, Method, Problem

NEAR_SINGULAR = 0.02
"""Of the smallest eigenvalue of the standardised Hessian, which is 1 without any data."""
_STATIONARY = 1e-3
"""Of the fall in q that one more Newton step promises."""


@dataclass(frozen=True, eq=False)
class Objective:
    """One entry a subject. `minus2ll` has all constants, and is NaN where it has no value."""

    minus2ll: Floats
    modes: Floats
    """Etas, with a column for each of `omega.names`."""
    points: Floats
    """The modes, standardised."""
    root: Floats
    """The matrix that turns `points` into `modes`."""
    local: Local
    flattest: Floats
    """The smallest eigenvalue of the method's standardised Hessian."""
    unsettled: Bools
    """The search ended where the gradient is not 0, as at a kink, or found no finite value."""
    subpopulation: Ints
    """Of a mixture, the likeliest one, to which all but `minus2ll` belong."""

    @property
    def near_singular(self) -> Bools:
        """The logarithm of the Hessian's determinant depends on where exactly a search stops."""
        return self.flattest < NEAR_SINGULAR

    @property
    def undetermined(self) -> Bools:
        return self.near_singular | self.unsettled


def objective(problem: Problem, method: Method, start: Floats | None = None) -> Objective:
    """Search the modes from the etas `start`, or from 0. `Method.EXACT` gives Laplace here."""
    if problem.mixture:
        return _mixed(problem, [objective(each, method, start) for each in subpopulations(problem)])
    conditional = Conditional(problem, method)
    points = None if start is None else conditional.standardised(start)
    return approximate(conditional, points, task="Finding the conditional modes")


def _mixed(problem: Problem, found: list[Objective]) -> Objective:
    parts = weighted(problem, np.array([each.minus2ll for each in found]))
    best, subjects = np.nan_to_num(parts, nan=np.inf).argmin(axis=0), np.arange(problem.subjects)

    def likeliest(owners: Sequence[object], name: str) -> Any:
        return np.array([getattr(each, name) for each in owners])[best, subjects]

    local = Local(*(likeliest([x.local for x in found], each.name) for each in fields(Local)))
    names = ("modes", "points", "flattest", "unsettled")
    return Objective(
        summed(parts),
        root=found[0].root,
        local=local,
        subpopulation=best,
        **{name: likeliest(found, name) for name in names},
    )


def objective_at(problem: Problem, method: Method, etas: Floats) -> Objective:
    """The objective round given etas, which need not be the modes."""
    if problem.mixture:
        return objective(problem, method, etas)
    conditional = Conditional(problem, method)
    points = conditional.standardised(etas)
    return at_points(conditional, points, conditional.local(np.arange(problem.subjects), points))


def other_modes(problem: Problem, method: Method, found: Objective) -> list[Objective]:
    """The objectives where searches from elsewhere end. Most end at the same modes."""
    if problem.mixture:
        return [objective(problem, method)]
    conditional = Conditional(problem, method)
    if method in AT_ZERO or not conditional.size:
        return []
    starts = further_starts(conditional, np.arange(problem.subjects), found.points)
    return [approximate(conditional, start) for start in (0 * found.points, *starts)]


def approximate(
    conditional: Conditional, start: Floats | None, *, precise: bool = False, task: str = ""
) -> Objective:
    """The objective of every unit, from standardised starting points."""
    units = np.arange(conditional.units)
    points = np.zeros((conditional.units, conditional.size))
    if conditional.method in AT_ZERO:
        return at_points(conditional, points, conditional.local(units, points))
    tolerance = (1e-4 if conditional.is_integrated else 2e-6) / (20 if precise else 1)
    if start is None:
        start = points
        if conditional.is_integrated:
            start, _ = find_modes(conditional.approaching, units, start, ROUGHLY, task)
    return at_points(conditional, *find_modes(conditional.local, units, start, tolerance, task))


def at_points(conditional: Conditional, points: Floats, local: Local) -> Objective:
    method = conditional.method
    finite = usable(local) & np.isfinite(local.information).all(axis=(1, 2))
    information = np.where(finite[:, None, None], local.information, np.eye(conditional.size))
    values, vectors = np.linalg.eigh(information)

    def promised_fall(gradient: Floats) -> Floats:
        return np.asarray((np.einsum("uij,ui->uj", vectors, gradient) ** 2 / values).sum(axis=1))

    with np.errstate(all="ignore"):  # Without a positive Hessian the value is NaN.
        minus2ll = local.value + np.log(values).sum(axis=1)
        if method in (*AT_ZERO, Method.LINEARIZATION):
            minus2ll -= promised_fall(local.held_gradient)
        settled = (method in AT_ZERO) | (np.abs(promised_fall(local.gradient)) < _STATIONARY)
    return Objective(
        minus2ll=np.where(np.isinf(local.value), local.value, np.where(finite, minus2ll, np.nan)),
        modes=conditional.etas(points),
        points=points,
        root=conditional.roots[0],
        local=local,
        flattest=values.min(axis=1, initial=1),
        unsettled=~(settled & finite),
        subpopulation=np.zeros(len(points), np.int64),
    )
