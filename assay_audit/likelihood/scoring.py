"""How each record enters a likelihood."""

from dataclasses import dataclass, fields
from enum import IntEnum
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from assay_audit.core.arrays import Bools, Floats, Ints


class Kind(IntEnum):
    DROPPED = 0
    DENSITY = 1
    BELOW = 2
    ABOVE = 3
    INTERVAL = 4
    CODED = 5
    """The model's code computes this record's likelihood itself."""


@dataclass(frozen=True)
class Scoring:
    """One entry per record, with every bound on the scale of the value column.

    The result lies between `lower` and `upper`: both are the value for a density, and an open
    end is infinite. The distribution is truncated to lie between `floor` and `ceiling`.
    """

    kind: Ints
    lower: Floats
    upper: Floats
    floor: Floats
    ceiling: Floats
    lognormal: Bools

    @classmethod
    def of(
        cls,
        kind: ArrayLike,
        at: ArrayLike,
        *,
        far_end: ArrayLike = np.nan,
        floor: ArrayLike = -np.inf,
        ceiling: ArrayLike = np.inf,
        lognormal: ArrayLike = False,
    ) -> Self:
        """Score records `at` their value or limit. The arguments broadcast.

        A finite `far_end` closes the open end of a censored record, which makes it an interval.
        """
        numbers = (np.asarray(each, dtype=float) for each in (at, far_end, floor, ceiling))
        kinds, logged, point, far, low, high = np.broadcast_arrays(
            np.atleast_1d(kind), np.asarray(lognormal, dtype=bool), *numbers
        )
        below, above, closed = kinds == Kind.BELOW, kinds == Kind.ABOVE, np.isfinite(far)
        return cls(
            kind=np.where((below | above) & closed, Kind.INTERVAL, kinds).astype(np.int8),
            lower=np.where(below, np.where(closed, far, -np.inf), point),
            upper=np.where(above, np.where(closed, far, np.inf), point),
            floor=low,
            ceiling=high,
            lognormal=logged,
        )

    def __len__(self) -> int:
        return len(self.kind)

    def take(self, index: Ints | Bools | slice) -> Self:
        return type(self)(*(getattr(self, each.name)[index] for each in fields(self)))

    def gather(self, index: Ints) -> Scoring:
        """As `take`, where -1 gives a dropped record."""
        return self.take(index).where(index >= 0, Scoring.of(Kind.DROPPED, np.nan))

    def where(self, chosen: Bools, other: Scoring) -> Self:
        """This scoring on the chosen records, and `other` on the rest."""
        names = (each.name for each in fields(self))
        return type(self)(*(np.where(chosen, getattr(self, n), getattr(other, n)) for n in names))

    def to_normal_scale(self, bound: Floats) -> Floats:
        """Log the bounds of lognormal records. Zero and less become minus infinity."""
        with np.errstate(divide="ignore"):
            return np.log(np.maximum(bound, 0), where=self.lognormal, out=bound.astype(float))

    @property
    def bound(self) -> Floats:
        """Each record's value, or the limit that it is known to lie past."""
        return np.where(self.kind == Kind.ABOVE, self.lower, self.upper)

    @property
    def normal_bound(self) -> Floats:
        return self.to_normal_scale(self.bound)

    @cached_property
    def truncated(self) -> Bools:
        has_floor = self.floor > np.where(self.lognormal, 0, -np.inf)
        return (has_floor | (self.ceiling < np.inf)) & self.scored

    @cached_property
    def censored(self) -> Bools:
        return (self.kind >= Kind.BELOW) & (self.kind <= Kind.INTERVAL)

    @cached_property
    def scored(self) -> Bools:
        """The records whose contribution follows from a mean and an SD."""
        return (self.kind >= Kind.DENSITY) & (self.kind <= Kind.INTERVAL)

    @property
    def plain(self) -> Scoring:
        """Without what `Distorted` adds."""
        return Scoring(*(getattr(self, each.name) for each in fields(Scoring)))

    def sd_used(self, sd: Floats) -> Floats:
        return sd

    def adjusted(self, log: Floats) -> Floats:
        return log


@dataclass(frozen=True)
class Distorted(Scoring):
    """With the mistakes that no bound describes: another SD, and a changed probability."""

    sd_power: Floats
    sd_factor: Floats
    log_added: Floats
    log_factor: Floats

    @classmethod
    def over(cls, scoring: Scoring, *distortion: Floats) -> Self:
        return cls(*(getattr(scoring, each.name) for each in fields(Scoring)), *distortion)

    def sd_used(self, sd: Floats) -> Floats:
        with np.errstate(invalid="ignore"):  # An SD that is no number gives none.
            return self.sd_factor * sd**self.sd_power

    def adjusted(self, log: Floats) -> Floats:
        with np.errstate(invalid="ignore"):  # As above.
            return np.where(self.scored, np.logaddexp(log, self.log_added) + self.log_factor, log)
