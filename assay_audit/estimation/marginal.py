"""The marginal likelihood of a model that is given as a Python function."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from assay_audit.core.arrays import Floats, Ints
from assay_audit.core.errors import InputError
from assay_audit.estimation.conditional import Local, covariance_root
from assay_audit.estimation.exact import Marginal, integrate
from assay_audit.estimation.ladder import SUBJECT_TOLERANCE, Target
from assay_audit.estimation.peaks import squared_length
from assay_audit.model.errors import ModelError

LogLikelihood = Callable[[Floats], ArrayLike]

_STEP = 1e-3
"""Differences only place the nodes; the result does not rest on their accuracy."""


def marginal(
    loglik: LogLikelihood | Sequence[LogLikelihood],
    omega: ArrayLike,
    *,
    vectorized: bool = False,
    tolerance: float = SUBJECT_TOLERANCE,
    seed: int = 0,
) -> Marginal:
    """Multiply a subject's contributions, then integrate over eta ~ N(0, omega).

    `loglik` takes a vector of etas, and returns the subject's log-likelihood or that of each of
    its records. Give a list of such functions for several subjects. If `vectorized`, it takes
    points by etas, and returns a value or a row of values for each point. `omega` is a variance,
    a list of variances or a covariance matrix. `tolerance` is on each subject's -2 log L; the
    total's is ten times that.

    >>> from assay_audit import contributions
    >>> def subject(eta):
    ...     return contributions(prediction=0.4 * np.exp(eta[0]), sd=0.3, limit=0.3, bql=True,
    ...                          residual="lognormal")
    >>> round(float(np.exp(marginal(subject, 0.16).loglik)), 4)
    0.2825
    """
    functions = [loglik] if callable(loglik) else list(loglik)
    if not functions or not all(map(callable, functions)):
        raise InputError("loglik", "", "it is no function of eta.", "Give one for each subject.")
    if not tolerance > 0:
        raise InputError("tolerance", "", "it is not positive.", "Give a number such as 0.01.")
    integrand = _Functions(functions, _root(omega), vectorized)
    return integrate(integrand, None, seed, Target(tolerance / SUBJECT_TOLERANCE))


def _root(omega: ArrayLike) -> Floats:
    given = np.asarray(omega, dtype=float)
    matrix = given if given.ndim > 1 else np.diag(np.atleast_1d(given))
    remedy = "Give a variance, a list of variances or a covariance matrix."
    if matrix.shape != (len(matrix),) * 2 or not np.allclose(matrix, matrix.T, equal_nan=True):
        raise InputError("omega", "", "it is not square and symmetric.", remedy)
    try:
        return covariance_root(matrix)
    except ModelError as error:
        raise InputError("omega", "", str(error), remedy) from None


class _Functions:
    def __init__(self, functions: list[LogLikelihood], root: Floats, vectorized: bool) -> None:
        self._functions, self._root, self._vectorized = functions, root, vectorized
        self.units, self.size = len(functions), int(root.shape[1])
        self.costs = np.ones(self.units, np.int64)

    def loglik(self, units: Ints, points: Floats) -> Floats:
        result = np.empty(points.shape[:2])
        for row, unit, etas in zip(result, units, points @ self._root.T, strict=True):
            function = self._functions[unit]
            values = np.asarray(function(etas) if self._vectorized else list(map(function, etas)))
            if values.shape[:1] != row.shape:
                cause = f"it gave the shape {values.shape} for {len(row)} points."
                raise InputError("loglik", "", cause, "Return one value or row for each point.")
            row[:] = values.reshape(len(row), -1).sum(axis=1)
        return result

    def rough_local(self, units: Ints, points: Floats) -> Local:
        size = self.size
        steps = _STEP * np.eye(size)
        sums, differences = steps[:, None] + steps, steps[:, None] - steps
        stencil = np.array([sums, -sums, differences, -differences]).reshape(-1, size)
        shifted = points[:, None] + stencil
        half = squared_length(shifted) / 2 - self.loglik(units, shifted)
        up, down, left, right = np.moveaxis(half.reshape(-1, 4, size, size), 1, 0)
        with np.errstate(invalid="ignore"):  # The likelihood may be 0 here.
            gradient = np.einsum("uii->ui", up - down) / (4 * _STEP)
            hessian = (up + down - left - right) / (4 * _STEP**2)
        return Local(2 * left[:, 0, 0], gradient, hessian, hessian, gradient)

    approaching = rough_local
