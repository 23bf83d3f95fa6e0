"""Population parameters: their values, and what a refit may change."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from assay_audit.core.arrays import Floats


@dataclass(frozen=True)
class Parameter:
    """A fixed effect or a residual coefficient, which statements read as `name`."""

    name: str
    value: float
    lower: float = -math.inf
    upper: float = math.inf
    fixed: bool = False
    label: str = ""
    """What users call it, where that is not its name."""
    meaning: str = ""
    """What it stands for, as a comment says."""


@dataclass(frozen=True, eq=False)
class Block:
    """Normal variables with mean 0 that may be correlated. Statements read them by `names`.

    A variable with variance 0 is always 0. A covariance of exactly 0 stays 0 in a refit.
    """

    names: tuple[str, ...]
    covariance: Floats
    fixed: bool = False
    same_as: int | None = None
    """The index of an earlier block of the same matrix, whose covariance this one shares."""
    labels: tuple[str, ...] = ()
    """What users call each variable's variance, or its SD."""
    meanings: tuple[str, ...] = ()
    """What each variable stands for, as comments say."""
    reported_as_sd: bool = False
    """The tool reports SDs and correlations, not variances and covariances."""

    @classmethod
    def single(cls, name: str, variance: float, *, fixed: bool = False) -> Self:
        return cls((name,), np.array([[variance]], dtype=float), fixed)


@dataclass(frozen=True, eq=False)
class BlockMatrix:
    """A block-diagonal covariance matrix."""

    blocks: tuple[Block, ...] = ()

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(name for block in self.blocks for name in block.names)

    @cached_property
    def matrix(self) -> Floats:
        matrix, start = np.zeros((len(self.names),) * 2), 0
        for block in self.blocks:
            span = slice(start, start + len(block.names))
            source = block if block.same_as is None else self.blocks[block.same_as]
            matrix[span, span], start = source.covariance, span.stop
        return matrix


@dataclass(frozen=True, eq=False)
class Parameters:
    """Arrays of etas have one column for each of `omega.names`, those without variance too.

    Variability between occasions is one eta per occasion, in blocks that are `same_as` the
    first. A tool whose residual SD is built from parameters has one residual variable, with a
    fixed variance of 1.
    """

    theta: tuple[Parameter, ...] = ()
    omega: BlockMatrix = BlockMatrix()
    sigma: BlockMatrix = BlockMatrix()

    def with_values(self, values: Mapping[str, float]) -> Self:
        """The same parameters with some of `theta` changed."""
        theta = (replace(each, value=values.get(each.name, each.value)) for each in self.theta)
        return replace(self, theta=tuple(theta))
