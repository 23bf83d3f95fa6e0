"""The limits that a file states in its columns and in its result text."""

from dataclasses import dataclass

import numpy as np
import pyarrow.compute as pc

from assay_audit.core.arrays import Bools, Floats, Ints
from assay_audit.core.wording import quoted
from assay_audit.data.column import Column, text_array
from assay_audit.data.layout import Layout
from assay_audit.data.numbers import Numbers, read_numbers
from assay_audit.data.record_units import factors, unit_beside
from assay_audit.data.result_text import Results, Status, parse_result
from assay_audit.data.scales import to_scale
from assay_audit.data.settings import Scale, Settings
from assay_audit.data.stated import Stated
from assay_audit.data.table import Table
from assay_audit.data.units import parse_unit, split_quantity


@dataclass(frozen=True)
class LimitReader:
    table: Table
    layout: Layout
    options: Settings
    unit: Column
    scale: Scale
    is_logged: Bools
    """The record's unit is such as log10 copies/mL, so that the limits in it are logarithms too."""
    value: Results
    status: Ints

    @property
    def in_log10(self) -> bool:
        return bool(self.is_logged.all())

    @property
    def absent(self) -> Stated:
        return Stated.absent(len(self.table))

    def column(self, role: str, intended: Floats) -> tuple[Stated, Bools, list[str]]:
        """A limit column, the records on which its unit does not convert, and any assumption."""
        if role not in self.layout.roles:
            return self.absent, np.zeros(len(self.table), bool), []
        column = self.table[self.layout.roles[role]]
        numbers, own_unit = self._numbers(column)
        if self.is_logged.any() and not self.in_log10:
            numbers = numbers.on_other_scale(self.is_logged, to_log10=False)
        factor = self._factor(own_unit) * self._factor(self._unit_of(column.name), unless=own_unit)
        incompatible = np.isnan(factor) & ~np.isnan(numbers.distinct)[numbers.codes]
        # A limit of 0 is a filler for unknown, unless it is a logarithm.
        positive = Numbers(numbers.codes, pc.if_else(numbers.distinct == 0, None, numbers.tokens))
        as_concentration = Stated.of(positive, "linear").times(factor, "linear").logged(self.scale)
        if self.scale == "linear":
            self._require_positive(column, numbers, intended)
            return as_concentration, incompatible, []
        as_logged = Stated.of(numbers, self.scale).times(factor, self.scale)
        expected = to_scale(intended, self.scale)
        if np.isnan(expected).all():  # Then a censored record's own value may show it.
            censored = (self.status == Status.BQL) | (self.status == Status.ABOVE_LIMIT)
            expected = np.where(censored, self.value.value.values, np.nan)
        logged = (
            self.in_log10
            or (numbers.distinct < 0).any()
            or (as_logged.equals(expected).sum() > as_concentration.equals(expected).sum())
        )
        note = f"The column {column.name} was read as {'logged' if logged else 'not logged'}."
        return (as_logged if logged else as_concentration), incompatible, [note]

    def _require_positive(self, column: Column, numbers: Numbers, intended: Floats) -> None:
        """With an intended limit, the rules name the cause. Without one, only the user can."""
        negative = numbers.distinct[np.isfinite(numbers.distinct)] < 0
        if len(negative) and negative.all() and np.isnan(intended).all():
            index = (numbers.values < 0).argmax()
            raise self.table.error(
                index,
                column.name,
                f"the limit {quoted(column[index])} is negative, as only a logarithm can be, and"
                f" {quoted(self.layout.roles['value'])} was taken to be linear.",
                "Say that the values are logged with --scale log, name the logged column with"
                " --map value=NAME too, or give the intended limit with --lloq.",
            )

    def in_texts(self, results: list[Results]) -> dict[str, Stated]:
        """The limits in each column of result text that has any."""
        limits = {}
        for each in results:
            if each.limit.tokens.null_count < len(each.limit.tokens):
                unit = self._unit_of(each.column.name, is_limit=False)
                factor = self._factor(each.limit_unit) * self._factor(unit, unless=each.limit_unit)
                as_value = self.in_log10 or each.column.name == self.layout.roles["value"]
                scale = self.scale if as_value else "linear"
                limit = Stated.of(each.limit, scale).times(factor, scale)
                limits[each.column.name] = limit.logged(self.scale) if scale == "linear" else limit
        return limits

    def _numbers(self, column: Column) -> tuple[Numbers, Column]:
        """The numbers of cells such as '0.05' and '0.05 ng/mL', and the units in them."""
        split = [split_quantity(label.lstrip("<> ")) for label in column.labels]
        split = [(n, u) if parse_unit(u) else (f"{n} {u}".strip(), "") for n, u in split]
        tokens, units = (text_array(pair[part] for pair in split) for part in (0, 1))
        numbers = read_numbers(self.table, column, self.options.decimal, tokens)
        for code in np.flatnonzero(np.isnan(numbers.distinct)):
            if parse_result(column.labels[code]).status != Status.MISSING:
                raise self.table.error(
                    (column.codes == code).argmax(),
                    column.name,
                    f"{quoted(column.labels[code])} is not a number.",
                    "Write the limit as a number, or leave the cell empty.",
                )
        return numbers, column.with_texts(units)

    def _unit_of(self, name: str, *, is_limit: bool = True) -> Column:
        """The unit that the file gives a column, which is the record's where it gives none."""
        if is_limit and "limit_unit" in self.layout.roles:
            return self.table[self.layout.roles["limit_unit"]]
        if beside := unit_beside(self.table, name):
            return beside
        written = self.table.unit_of(name)
        if written and name != self.layout.roles["value"]:
            return Column.constant(name, written, len(self.table))
        return self.unit

    def _factor(self, unit: Column, unless: Column | None = None) -> Floats:
        role = self.layout.roles.get("analyte")
        factor = factors(unit, self.unit, self.table[role] if role else None, self.options)
        return factor if unless is None or unless.is_empty else np.where(unless.blank, factor, 1)
