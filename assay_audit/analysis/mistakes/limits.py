"""The ways in which a wrong limit comes about. They serve the data and the fit alike."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from assay_audit.analysis.mistakes.mistake import Mistake
from assay_audit.analysis.mistakes.search import Tier
from assay_audit.core.arrays import Bools, Floats, Ints
from assay_audit.core.wording import number
from assay_audit.data.column import Groups
from assay_audit.data.records import Records
from assay_audit.data.units import conversion
from assay_audit.likelihood import Kind

_UNIT_FACTORS = (1e3, 1e-3, 1e6, 1e-6, 1e9, 1e-9)
_MOST_COMMON_CANDIDATES = 12
_of_limit = partial(Mistake, kinds={Kind.BELOW: Kind.BELOW})


@dataclass(frozen=True)
class LimitMistakes:
    """The candidates for one file.

    `low` and `high` bound the limit that each group of `records.groups` appears to use, on the
    value's scale. They are NaN for a group that does not deviate.
    """

    records: Records
    expected: Floats
    low: Floats
    high: Floats
    lognormal: bool | np.bool_ = False
    """Whether a model logs the value column, and so should log the limit."""

    def __iter__(self) -> Iterator[Mistake]:
        yield from self._scale()
        yield from self._common()
        if self.records.scale == "linear" and not self.lognormal:
            yield self._derived("wrong-limit", "which is no limit", np.zeros_like)
        yield from self._unit()
        yield from self._other()

    def _derived(self, rule: str, how: str, change: Callable[[Floats], Floats]) -> Mistake:
        def limit(index: Ints) -> Floats:
            # A limit that has no logarithm, or overflows, simply fits no record.
            with np.errstate(all="ignore"):
                return change(self.records.to_concentration(self.expected[index]))

        return _of_limit(rule, how, limit)

    def _scale(self) -> Iterator[Mistake]:
        natural: dict[str, Callable[[Floats], Floats]] = {
            "the limit itself where its logarithm belongs": lambda limit: limit,
            "log10 of the limit where its natural logarithm belongs": np.log10,
            "the limit logged twice": lambda limit: np.log(np.log(limit)),
        }
        changes: dict[str, Callable[[Floats], Floats]] = {
            "the limit's logarithm where the limit belongs": np.log,
            "log10 of the limit where the limit belongs": np.log10,
        }
        if self.records.scale == "log":
            changes = natural
        elif self.records.scale == "log10":
            changes = {
                "the limit itself where its log10 belongs": lambda limit: limit,
                "the limit's natural logarithm where its log10 belongs": np.log,
                "the limit logged twice": lambda limit: np.log10(np.log10(limit)),
            }
        elif self.lognormal:
            changes = {how: _then_exp(change) for how, change in natural.items()}
        for how, change in changes.items():
            yield self._derived("wrong-scale", how, change)

    def _unit(self) -> Iterator[Mistake]:
        records = self.records
        by_table = records.intended.per_group("factor")
        if np.any(np.abs(by_table - 1) > 1e-9):
            factor = np.where(np.abs(by_table - 1) > 1e-9, 1 / by_table, np.nan)
            yield self._times("wrong-unit", "the limits table's number, not converted", factor)
        masses = {each.molar_mass for each in records.options.analytes.values() if each.molar_mass}
        per_mole = [m**sign * 10**k for m in masses for sign in (1, -1) for k in (0, -3, 3)]
        for each in (*_UNIT_FACTORS, *per_mole):
            yield self._times("wrong-unit", _off_by(each), np.full(len(records.groups), each))
        dilution = records.intended.per_group("dilution")
        if (dilution > 1).any():
            yield self._times("wrong-limit", "the limit without its dilution factor", 1 / dilution)
        # Where no unit is per decilitre, such a factor is likelier a slip of the decimal point.
        units = (*records.unit.labels, *self._table)
        by_unit = any(unit.lower().endswith(("dl", "%")) for unit in units)
        for each in (10, 0.1, 100, 0.01, 1e4, 1e-4):
            how = _off_by(each, "in" if by_unit else "by a slip or in")
            factor = np.full(len(records.groups), each)
            yield self._times(
                "wrong-unit" if by_unit else "wrong-limit", how, factor, tier=Tier.RARE
            )

    def _times(self, rule: str, how: str, factor: Floats, tier: int = 0) -> Mistake:
        records = self.records

        def limit(index: Ints) -> Floats:
            concentration = records.to_concentration(self.expected[index])
            return records.to_scale(concentration * factor[records.groups.codes[index]])

        return _of_limit(rule, how, limit, tier=tier)

    @cached_property
    def _analyte(self) -> Ints:
        """Of each group."""
        column, first = self.records.column("analyte"), self.records.groups.first
        return Groups.of(column.keyed.codes[first] if column else np.zeros(len(first))).codes

    @cached_property
    def _own(self) -> Floats:
        """Each group's expected limit, not logged."""
        return self.records.to_concentration(self.records.groups.highest(self.expected))

    def _factors_from(self, group: int) -> Floats:
        """From this group's unit to that of each group of its analyte; NaN for the others."""
        unit, first = self.records.unit, self.records.groups.first
        to_each = [conversion(unit[first[group]], label) for label in unit.labels]
        factor: Floats = np.array(to_each, float)[unit.codes[first]]
        return np.where(self._analyte == self._analyte[group], factor, np.nan)

    @cached_property
    def _seen(self) -> tuple[Floats, Floats]:
        """Per group, another group's limit within its bounds, and the roundest number there."""
        listed, roundest = np.full((2, len(self.low)), np.nan)
        bounds = self.records.to_concentration(np.array([self.low, self.high]))
        for group in np.flatnonzero(self.low <= self.high).tolist():
            low, high = bounds[:, group]
            others = np.append(self._own / self._factors_from(group), self._table_limits(group))
            others = others[(low <= others) & (others <= high)]
            others = others[~np.isclose(others, self._own[group], rtol=1e-9, atol=0)]
            listed[group] = others.max() if len(others) else np.nan
            roundest[group] = _roundest(low, high)
        return listed, roundest

    def _table_limits(self, group: int) -> Floats:
        """Every limit of the table, also for assays that these data lack, in a group's unit."""
        target = self.records.unit[self.records.groups.first[group]]
        parts = [lloq * (conversion(unit, target) or np.nan) for unit, lloq in self._table.items()]
        return np.concatenate([np.empty(0), *parts])

    @cached_property
    def _table(self) -> dict[str, Floats]:
        by_unit: dict[str, list[float]] = {}
        for row in self.records.limits.rows if self.records.limits else ():
            by_unit.setdefault(row.unit, []).append(row.lloq)
        return {unit: np.unique(values) for unit, values in by_unit.items()}

    def _common(self) -> Iterator[Mistake]:
        listed, roundest = self._seen
        apparent = np.where(np.isnan(listed), roundest, listed)
        deviating = np.flatnonzero(~np.isnan(self.low))
        for analyte in np.unique(self._analyte[deviating]):
            groups = deviating[self._analyte[deviating] == analyte]
            factor = self._factors_from(groups[0])
            own = self._own / factor
            if not np.fmin.reduce(own) < np.fmax.reduce(own) * (1 - 1e-9):
                continue
            named = {np.nanmax(own): "the largest limit", np.nanmin(own): "the smallest limit"}
            for group in groups[:_MOST_COMMON_CANDIDATES]:
                named.setdefault(apparent[group] / factor[group], "one limit")
            for value, name in named.items():
                if np.isfinite(value):
                    yield self._one_for_all(f"{name} for all", value * factor, own)
            if np.fmin.reduce(factor) < np.fmax.reduce(factor):
                for value in np.unique(apparent[groups[:_MOST_COMMON_CANDIDATES]]):
                    same = np.where(np.isnan(factor), np.nan, value)
                    yield self._one_for_all("one number for all, whatever the unit", same, own)

    def _one_for_all(self, how: str, by_group: Floats, own: Floats) -> Mistake:
        records = self.records

        def is_common(member: Ints, fits: Bools) -> bool:
            group = records.groups.codes[member]
            ours = ~np.isnan(by_group[group] + own[group])
            contradicts = ours & ~fits & records.bql[member] & np.isnan(self.low[group])
            replaced = own[group[ours & fits]]
            return not contradicts.any() and len(np.unique(replaced.astype(np.float32))) > 1

        return _of_limit("common-limit", how, self._by_group(by_group), is_common=is_common)

    def _other(self) -> Iterator[Mistake]:
        listed, roundest = self._seen
        half = np.full(len(self.records.groups), 0.5)
        yield self._times("wrong-limit", "half the limit", half, tier=Tier.PLAUSIBLE)
        how = "the limit of another assay, period or run"
        yield _of_limit("wrong-limit", how, self._by_group(listed), tier=Tier.PLAUSIBLE)
        yield _of_limit("wrong-limit", "", self._by_group(roundest), tier=Tier.FREE, closed=False)

    def _by_group(self, concentration: Floats) -> Callable[[Ints], Floats]:
        on_scale = self.records.to_scale(concentration)
        return lambda index: on_scale[self.records.groups.codes[index]]


def _then_exp(change: Callable[[Floats], Floats]) -> Callable[[Floats], Floats]:
    return lambda limit: np.exp(change(limit))


def _off_by(factor: float, origin: str = "in") -> str:
    size = max(factor, 1 / factor)
    shown = (
        f"{round(size):,}" if size > 9.99 and abs(size - round(size)) < 1e-6 else number(size, 4)
    )
    return f"{shown} times too {'high' if factor > 1 else 'low'}, as {origin} another unit"


def _roundest(low: float, high: float) -> float:
    """The number with the fewest digits between two bounds, or NaN if one is open."""
    middle = (low + high) / 2
    if not math.isfinite(middle) or middle == 0:
        return math.nan
    rounded = (float(f"{middle:.{digits}g}") for digits in range(1, 17))
    return next((each for each in rounded if low <= each <= high), middle)
