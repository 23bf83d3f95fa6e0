"""The free parameters of a model as one vector, and the quantities that users know them by."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from assay_audit.core.arrays import Floats
from assay_audit.model.parameters import Block, BlockMatrix, Parameter, Parameters


class _FreeBlock(NamedTuple):
    block: Block
    factor: Floats


class Coordinates:
    """Free thetas as they are, then the entries of each free block's Cholesky factor.

    Every vector thus gives valid covariances, and a variance can vanish smoothly.
    """

    def __init__(self, parameters: Parameters) -> None:
        self._parameters = parameters
        self._theta = [p for p in parameters.theta if not p.fixed and p.lower < p.upper]
        blocks = (*parameters.omega.blocks, *parameters.sigma.blocks)
        self._blocks = [_FreeBlock(b, _factor(b.covariance)) for b in blocks if _is_free(b)]
        entries = [value for _, factor in self._blocks for value in factor[factor != 0]]
        self.start: Floats = np.array([p.value for p in self._theta] + entries, dtype=float)
        self.lower = np.array([p.lower for p in self._theta] + [-np.inf] * len(entries))
        self.upper = np.array([p.upper for p in self._theta] + [np.inf] * len(entries))

    def parameters(self, vector: Floats) -> Parameters:
        numbers = iter(vector.tolist())
        changed = self._parameters.with_values({p.name: next(numbers) for p in self._theta})
        moved = {}
        for block, pattern in self._blocks:
            factor = np.zeros_like(pattern)
            factor[pattern != 0] = [next(numbers) for _ in range(np.count_nonzero(pattern))]
            moved[block] = replace(block, covariance=factor @ factor.T)
        omega, sigma = (
            BlockMatrix(tuple(moved.get(block, block) for block in matrix.blocks))
            for matrix in (changed.omega, changed.sigma)
        )
        return replace(changed, omega=omega, sigma=sigma)


def _is_free(block: Block) -> bool:
    return not block.fixed and block.same_as is None


def _factor(covariance: Floats) -> Floats:
    """Rounded estimates may be slightly indefinite; such a pivot is kept just above 0."""
    factor = np.zeros_like(covariance, dtype=float)
    for j in np.flatnonzero(np.diag(covariance) > 0):
        rest = covariance[j:, j] - factor[j:, :j] @ factor[j, :j]
        rest[0] = max(rest[0], 1e-6 * covariance[j, j])
        factor[j:, j] = rest / np.sqrt(rest[0])
    return factor


def quantities(parameters: Parameters, like: Parameters) -> list[Parameter]:
    """The thetas, and the estimated variances and covariances that are not 0 in `like`."""
    found = list(parameters.theta)
    for matrix, pattern in ((parameters.omega, like.omega), (parameters.sigma, like.sigma)):
        for block, original in zip(matrix.blocks, pattern.blocks, strict=True):
            if _is_free(block):
                found += _of_block(block, original.covariance)
    return found


def _of_block(block: Block, pattern: Floats) -> Iterator[Parameter]:
    sd, as_sd = np.sqrt(np.diag(block.covariance)), block.reported_as_sd
    said = block.meanings or ("",) * len(sd)
    for i, j in zip(*np.nonzero(np.tril(pattern)), strict=True):
        value, both = float(block.covariance[i, j]), dict.fromkeys((j, i))
        kind = (("covariance", "variance"), ("correlation", "SD"))[as_sd][int(i == j)]
        name = f"{kind} of {', '.join(block.names[at] for at in both)}"
        meaning = f"{kind} of {', '.join(said[at] for at in both)}" * bool(said[i] and said[j])
        if i == j:
            name = (block.labels[i] if block.labels else "") or name
            yield Parameter(name, float(sd[i]) if as_sd else value, lower=0, meaning=said[i])
        elif as_sd:
            yield Parameter(name, value / float(sd[i] * sd[j]), -1, 1, meaning=meaning)
        else:
            yield Parameter(name, value, meaning=meaning)
