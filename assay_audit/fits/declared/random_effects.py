"""Covariance blocks of random effects, between subjects and between occasions."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from assay_audit.core.arrays import Floats, Ints
from assay_audit.core.wording import listing
from assay_audit.fits.declared.expressions import equals, where
from assay_audit.fits.declared.tree import Unsupported
from assay_audit.model.model import ZERO
from assay_audit.model.parameters import Block, BlockMatrix
from assay_audit.model.syntax import Assign, Expression, Name

MAX_RANDOM_EFFECTS = 150


@dataclass(frozen=True)
class Effect:
    name: str
    variance: float
    level: str = ""
    """The column of occasions between which it varies; nothing for subjects."""
    fixed: bool = False
    label: str = ""


@dataclass
class RandomEffects:
    effects: dict[str, Effect] = field(default_factory=dict)
    covariances: dict[tuple[str, str], float] = field(default_factory=dict)
    reported_as_sd: bool = False

    def add(self, effect: Effect) -> None:
        self.effects[effect.name] = effect
        _within_limit(len(self.effects))

    @property
    def levels(self) -> list[str]:
        return list(dict.fromkeys(each.level for each in self.effects.values() if each.level))

    def omega(self, occasions: dict[str, Floats]) -> tuple[BlockMatrix, list[Assign]]:
        """The matrix, and the statements that pick each occasion's own effects.

        `occasions` has, for each level, a column made by `number_occasions`.
        """
        blocks: list[Block] = []
        picks = []
        for block, level in self._blocks():
            if not level:
                blocks.append(block)
                continue
            first, numbers = len(blocks), range(1, int(np.nanmax(occasions[level])) + 1)
            _within_limit(len(BlockMatrix(tuple(blocks)).names) + len(numbers) * len(block.names))
            for number in numbers:
                names = tuple(f"{name} (occasion {number})" for name in block.names)
                blocks.append(replace(block, names=names, same_as=None if number == 1 else first))
            for place, name in enumerate(block.names):
                picked: Expression = ZERO
                for number, copy in zip(numbers, blocks[first:], strict=True):
                    picked = where(equals(Name(level), number), Name(copy.names[place]), picked)
                picks.append(Assign(name, picked))
        return BlockMatrix(tuple(blocks)), picks

    def _blocks(self) -> list[tuple[Block, str]]:
        group = {name: place for place, name in enumerate(self.effects)}
        for (one, other), covariance in self.covariances.items():
            if covariance:
                low, high = sorted((group[one], group[other]))
                group = {name: low if own == high else own for name, own in group.items()}
        members = [
            [each for each in self.effects.values() if group[each.name] == number]
            for number in sorted(set(group.values()))
        ]
        return [(self._block(each), each[0].level) for each in members]

    def _block(self, effects: Sequence[Effect]) -> Block:
        names = tuple(each.name for each in effects)
        lower = np.array([[self.covariances.get((a, b), 0.0) for b in names] for a in names])
        matrix = lower + lower.T + np.diag([each.variance for each in effects])
        if not np.isfinite(matrix).all() or np.linalg.eigvalsh(matrix)[0] < -1e-10:
            raise Unsupported(f"The variances of {listing(names)} are no covariance matrix.")
        return Block(
            names,
            matrix,
            fixed=all(each.fixed for each in effects),
            labels=tuple(each.label or each.name for each in effects),
            reported_as_sd=self.reported_as_sd,
        )


def _within_limit(effects: int) -> None:
    if effects > MAX_RANDOM_EFFECTS:
        raise Unsupported(f"The model has more than {MAX_RANDOM_EFFECTS} random effects a subject.")


def number_occasions(subject: Ints, labels: Ints) -> Floats:
    """Number each subject's occasions from 1, so that no subject needs effects that it lacks."""
    return pd.Series(labels).groupby(subject).rank(method="dense").to_numpy(dtype=float)
