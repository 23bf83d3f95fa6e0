"""A penalty on the population parameters, which an objective adds to the sum of its subjects."""

from dataclasses import dataclass

import numpy as np

from assay_audit.core.arrays import Floats
from assay_audit.model.parameters import BlockMatrix, Parameters


@dataclass(frozen=True, eq=False)
class Wishart:
    """An inverse Wishart prior on the covariance of some variables."""

    names: tuple[str, ...]
    mode: Floats
    freedom: float

    def penalty(self, matrix: BlockMatrix) -> float:
        at = [matrix.names.index(name) for name in self.names]
        covariance = matrix.matrix[np.ix_(at, at)]
        sign, log_determinant = np.linalg.slogdet(covariance)
        if sign <= 0:
            return np.inf
        trace = np.trace(np.linalg.solve(covariance, self.mode))
        return float(self.freedom * (trace + log_determinant))


@dataclass(frozen=True, eq=False)
class Prior:
    """Normal for the thetas in `names`, and inverse Wishart for blocks of omega and sigma."""

    names: tuple[str, ...]
    mean: Floats
    covariance: Floats
    omega: tuple[Wishart, ...] = ()
    sigma: tuple[Wishart, ...] = ()

    def penalty(self, parameters: Parameters) -> float:
        """-2 log of the density, without the terms that no parameter moves."""
        values = {each.name: each.value for each in parameters.theta}
        gap = np.array([values[name] for name in self.names]) - self.mean
        return (
            float(gap @ np.linalg.solve(self.covariance, gap))
            + sum(each.penalty(parameters.omega) for each in self.omega)
            + sum(each.penalty(parameters.sigma) for each in self.sigma)
        )
