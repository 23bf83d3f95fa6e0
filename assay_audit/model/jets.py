"""Values with their exact derivatives in the random effects, as the engine gives them."""

from dataclasses import dataclass

import numpy as np

from assay_audit.core.arrays import Floats


@dataclass(frozen=True)
class Space:
    """How far one evaluation goes."""

    order: int
    """Of the derivatives: 0, 1 or 2."""
    tolerance: float = 1e-6
    """The relative error of a step, where equations are integrated."""

    def components(self, size: int) -> int:
        return (1, 1 + size, 1 + size + size * (size + 1) // 2)[self.order]


@dataclass(frozen=True, eq=False)
class Jet:
    """The first axis of `data` holds the value, the gradient, and the Hessian's lower triangle."""

    data: Floats
    size: int

    @property
    def gradient(self) -> Floats:
        return self.data[1 : self.size + 1]

    @property
    def hessian(self) -> Floats:
        """0 in a jet of first order."""
        if not len(triangle := self.data[self.size + 1 :]):
            return np.zeros((self.size, *self.gradient.shape))
        return symmetric(triangle, self.size)


def symmetric(triangle: Floats, size: int) -> Floats:
    """Unpack a lower triangle, which lies row by row along the first axis."""
    index = np.arange(size)
    row, column = np.maximum.outer(index, index), np.minimum.outer(index, index)
    return np.asarray(triangle[row * (row + 1) // 2 + column])
