"""Array types. Records lie on the last axis; draws or eta points, if any, come before it."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Bools = NDArray[np.bool_]
Ints = NDArray[np.signedinteger[Any]]


def gather(values: NDArray[Any], index: Ints, absent: object = np.nan) -> NDArray[Any]:
    """The values at `index` of the first axis, and `absent` for -1."""
    padded: NDArray[Any] = np.concatenate([values, np.full((1, *values.shape[1:]), absent)])
    return padded[index]


def inverted(index: Ints, length: int) -> Ints:
    """For each of `length` places, the entry of `index` that points at it, or -1."""
    result = np.full(length, -1)
    result[index[index >= 0]] = np.flatnonzero(index >= 0)
    return result
