"""What a model's own code does with each record, found by evaluating it."""

from dataclasses import dataclass, fields
from enum import IntEnum
from typing import Protocol, Self

import numpy as np

from assay_audit.core.arrays import Bools, Floats, Ints
from assay_audit.core.findings import CodeQuote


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
        names = (each.name for each in fields(self))
        return type(self)(*(np.append(getattr(self, n), getattr(absent, n))[index] for n in names))

    @property
    def censored(self) -> Bools:
        return np.isin(self.way, (Way.BELOW, Way.ABOVE))


class Quotes(Protocol):
    """The line to blame for some records, with its correction in the tool's language.

    `right` has every record's right limit, on the scale of the value column.
    """

    def limit(self, index: Ints, right: Floats, *, rescale: bool) -> CodeQuote | None: ...
    def branch(self, index: Ints, right: Floats) -> CodeQuote | None: ...
    def probability(self, index: Ints, right: Floats) -> CodeQuote | None: ...
    def threshold(self, index: Ints, right: Floats) -> CodeQuote | None: ...
    def second_logarithm(self, index: Ints) -> CodeQuote | None: ...
    def truncation(self, *, upper: bool) -> CodeQuote | None: ...
    def sd(self, index: Ints) -> CodeQuote | None: ...
    def tail(self, index: Ints) -> CodeQuote | None: ...
    def constant(self, index: Ints) -> CodeQuote | None: ...
    def guard(self, index: Ints) -> CodeQuote | None: ...
    def exclusion(self, index: Ints) -> CodeQuote | None: ...


@dataclass(frozen=True, eq=False)
class ProbedCode:
    treatments: Treatments
    dropped_as_bql: Bools
    """Records left out for being BQL, and not with their subject or study."""
    quotes: Quotes | None
    unchecked: str = ""
    """Why the treatment of some records, or of all, could not be told."""
