"""Numbers that the data state, brought to the record's unit and to the value's scale."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from assay_audit.core.arrays import Bools, Floats, Ints
from assay_audit.data.numbers import Numbers, half_unit
from assay_audit.data.scales import LOG_OF_BASE, to_concentration, to_scale
from assay_audit.data.settings import Scale

_NOISE = 1e-9
_COARSEST_LOG_ROUNDING = 0.05


@dataclass(frozen=True)
class Stated:
    """NaN where a record states none."""

    values: Floats
    rounding: Floats

    @classmethod
    def absent(cls, length: int) -> Self:
        nothing = np.broadcast_to(np.nan, length)
        return cls(nothing, nothing)

    @classmethod
    def of(cls, numbers: Numbers, scale: Scale) -> Self:
        """Numbers at the precision written, within reason: 0.1 is not a rounded 0.14."""
        written, last_place = numbers.distinct, numbers.last_place
        if np.isnan(written).all():
            return cls.absent(len(numbers.codes))
        if scale == "linear":
            one_digit = last_place > 1.01 * half_unit(written, 2)
            rounding = np.where(one_digit, half_unit(written, 3), last_place)
        else:
            rounding = np.minimum(last_place, _COARSEST_LOG_ROUNDING)
        return cls(numbers.values, (rounding + _NOISE * np.abs(written))[numbers.codes])

    def times(self, factor: Floats, scale: Scale) -> Self:
        if (factor == 1).all():
            return self
        if scale == "linear":
            return type(self)(self.values * factor, self.rounding * factor)
        return type(self)(self.values + to_scale(factor, scale), self.rounding)

    def logged(self, scale: Scale) -> Self:
        """Concentrations on another scale."""
        if scale == "linear":
            return self
        relative = self.rounding / np.where(self.values > 0, self.values, np.nan)
        return type(self)(to_scale(self.values, scale), relative / LOG_OF_BASE[scale])

    def unlogged(self, scale: Scale) -> Self:
        if scale == "linear":
            return self
        values = to_concentration(self.values, scale)
        return type(self)(values, values * self.rounding * LOG_OF_BASE[scale])

    def only(self, chosen: Bools) -> Self:
        return type(self)(np.where(chosen, self.values, np.nan), self.rounding)

    def otherwise(self, other: Stated) -> Stated:
        """These numbers, and the other's where there is none."""
        lacking = np.isnan(self.values)
        if lacking.all() or not lacking.any():
            return other if lacking.all() else self
        return Stated(
            np.where(lacking, other.values, self.values),
            np.where(lacking, other.rounding, self.rounding),
        )

    def __getitem__(self, index: Ints | Bools) -> Self:
        return type(self)(self.values[index], self.rounding[index])

    @property
    def given(self) -> Bools:
        return ~np.isnan(self.values)

    def equals(self, expected: Floats, slack: Floats | float = 0) -> Bools:
        return np.abs(self.values - expected) <= self.rounding + slack

    def differs_from(self, expected: Floats, slack: Floats | float = 0) -> Bools:
        """False where either number is absent."""
        return np.abs(self.values - expected) > self.rounding + slack
