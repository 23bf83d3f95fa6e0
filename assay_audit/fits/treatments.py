"""What a model's own code does with each record, found by evaluating it."""

from dataclasses import dataclass, fields
from enum import IntEnum
from typing import Self

import numpy as np

from assay_audit.core.arrays import Bools, Floats, Ints, gather
from assay_audit.likelihood import Kind, Scoring

SAME_LIMIT = 1e-3
"""Relative. A limit or a logarithm that is typed with four digits is this near the true one."""
SAME_SD = 1e-3
"""Relative. So small a change of the SD moves no probability by more than 0.0003."""


def same_limit(first: Floats, second: Floats | float) -> Bools:
    return np.isclose(first, second, rtol=SAME_LIMIT, atol=0)


class Way(IntEnum):
    LEFT_OUT = 0
    MEASURED = 1
    BELOW = 2
    ABOVE = 3
    CONSTANT = 4
    """A likelihood that depends on nothing."""
    WITHOUT_ERROR = 5
    """A measurement without residual error, as where no branch of the code applies."""
    MISMATCH = 6
    """Meant as censoring, but no probability of the quantified records' distribution."""
    UNREAD = 7
    """A likelihood of a form that is not recognised."""
    OTHER_END_POINT = 8
    LOG_OF_NEGATIVE = 9
    """Meant as censoring, at the logarithm of a negative limit."""
    PREDICTION_AS_LIKELIHOOD = 10
    """A prediction with its residual error, which the software is told is a likelihood."""


@dataclass(frozen=True, eq=False)
class Treatments:
    """One entry per record. Numbers are on the scale of the value column, and NaN where absent."""

    way: Ints
    substitute: Floats
    """The number that a density is taken at, where that is not the record's own."""
    limit: Floats
    """Of a measured record too, if the code would censor it for a value under this."""
    far_end: Floats
    lowest: Floats
    highest: Floats
    """The bounds at which the distribution is truncated."""
    by_value: Bools
    """The code censors exactly the values beyond `limit`."""
    sd_ratio: Floats
    """The SD in the probability over that of the quantified branch, where they differ."""
    sd_ratio_at_records: Floats
    """The same at the record's own prediction, and not at the points that are probed."""
    uses_variance: Bools
    other_scale: Bools
    """The probability takes the prediction on another scale than the quantified branch does."""
    factor: Floats
    offset: Floats
    least: Floats
    """The likelihood is `factor` times the probability plus `offset`, and not under `least`."""
    mean: Floats
    sd: Floats
    """Of the quantified branch, at the software's etas or else at 0."""
    unguarded: Floats
    """The mean without the code's guard against the logarithm of 0."""
    mean_floor: Floats
    """A mean that no parameter moves, and under which the code lets no prediction fall."""
    own_moments: Bools
    """Mean or SD change with the record's own flag or value."""
    sd_from_value: Bools
    """Even among quantified values, the SD changes with the value."""
    sd_raised: Floats
    """By how much the record's flag or value raises the additive part of its SD, and no more."""
    uses_cdf: Bools
    ignores_value: Bools
    """No number in the value column changes the likelihood."""

    @classmethod
    def left_out(cls, length: int) -> Self:
        def blank(kind: object) -> Bools | Floats | Ints:
            if kind is Floats:
                return np.full(length, np.nan)
            return np.zeros(length, bool if kind is Bools else np.int8)

        return cls(*(blank(each.type) for each in fields(cls)))  # type: ignore[arg-type]

    def take(self, index: Ints) -> Self:
        """An index of -1 gives a record that is left out."""
        absent = self.left_out(1)
        return type(self)(
            **{n: gather(x, index, vars(absent)[n][0]) for n, x in vars(self).items()}
        )

    @property
    def censored(self) -> Bools:
        return np.isin(self.way, (Way.BELOW, Way.ABOVE))

    @property
    def kind(self) -> Ints:
        """How the code scores each record, if it takes it for normally distributed."""
        ways = (self.way == Way.BELOW, self.way == Way.ABOVE)
        return np.select(ways, [Kind.BELOW, Kind.ABOVE], Kind.DENSITY)

    def scoring(self, kind: Ints, at: Floats, truncated: Bools) -> Scoring:
        """With the code's intervals, and its truncation on the chosen records."""
        floor = np.where(truncated, np.fmax(self.lowest, -np.inf), -np.inf)
        ceiling = np.where(truncated, np.fmin(self.highest, np.inf), np.inf)
        return Scoring.of(kind, at, far_end=self.far_end, floor=floor, ceiling=ceiling)


@dataclass(frozen=True)
class Misplaced:
    """A flag that the model takes from another column than the file's header says."""

    name: str
    read_from: str
    """The header's name of that column."""
    lines: list[int]
    """Of the data, where the two columns differ."""


@dataclass(frozen=True, eq=False)
class ProbedCode:
    treatments: Treatments
    dropped_as_bql: Bools
    """Records left out for being BQL, and not with their subject or study."""
    unchecked: str
    """Why the treatment of some records, or of all, could not be told."""
    idle_branch: bool = False
    """The code has a censored branch, which scores no record."""
    combines_probabilities: bool = False
    """A record's likelihood is made of more than one probability, as under M4."""
    lacks_laplace: bool = False
    """It gives records a likelihood of their own, and the estimation method allows none."""
    misplaced: tuple[Misplaced, ...] = ()
    subpopulations: tuple[ProbedCode, ...] = ()
    """Of a mixture, the code of the second and later ones."""
