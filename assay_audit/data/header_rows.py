"""Rows under the header that describe the columns: their units, their limits, the header again."""

from dataclasses import replace

import numpy as np

from assay_audit.core.arrays import Bools, Ints
from assay_audit.core.errors import InputError
from assay_audit.core.wording import listing, quoted
from assay_audit.data.column import Column
from assay_audit.data.column_names import as_written, plain_name, without_unit
from assay_audit.data.names import HEADER_NAMES
from assay_audit.data.survey import Cells, Kind, Survey, part_of_name
from assay_audit.data.table import Table
from assay_audit.data.units import parse_unit, unit_in_name

_LEADING_ROWS = 3
_LEADING_COLUMNS = 4
"""A later header is looked for in these. It has a name in one of them."""


def set_headers_aside(table: Table) -> tuple[Table, Bools]:
    """The table with what such rows say about its columns, and which rows they are."""
    survey = Survey(table)
    is_header = np.zeros(len(table), bool)
    is_header[_later_headers(survey)] = True
    for row in range(min(_LEADING_ROWS, len(table) - 1)):
        cells = {name: table[name][row] for name in table.columns}
        if _holds_units(survey, cells):
            units = {name: cell.strip("[]() ") for name, cell in cells.items() if parse_unit(cell)}
            table = replace(table, units=units)
            is_header |= _rows_like(table, row)
        elif limits := _limit_columns(cells, len(table)):
            table = table.with_columns(limits)
            table = replace(table, added=table.added | {column.name for column in limits})
            is_header[row] = True
        elif any(cells.values()):
            break
    return table, is_header


def _holds_units(survey: Survey, cells: dict[str, str]) -> bool:
    return not Cells.of([*cells.values()]).has(Kind.NUMBER) and any(
        parse_unit(cell) and survey[name].has(Kind.NUMBER, Kind.BQL) for name, cell in cells.items()
    )


def _rows_like(table: Table, row: int) -> Bools:
    alike = np.ones(len(table), bool)
    for name in table.columns:
        alike &= table[name].codes == table[name].codes[row]
    return alike


def _limit_columns(cells: dict[str, str], length: int) -> list[Column]:
    """A row such as 'LLOQ, 0.5, 2' as a limit column for each column that it has a number in."""
    (_, label), *others = cells.items()
    numbers = {name: cell for name, cell in others if cell}
    if part_of_name(label) not in ("limit", "upper_limit") or not numbers:
        return []
    if Cells.of([*numbers.values()]).has(Kind.WORD) or any(c.isdigit() for c in plain_name(label)):
        return []
    return [Column.constant(f"{without_unit(n)} {label}", c, length) for n, c in numbers.items()]


def _later_headers(survey: Survey) -> Ints:
    table = survey.table
    names = {as_written(name).upper() for name in table.columns}
    is_named = np.zeros(len(table), bool)
    for name in list(table.columns)[:_LEADING_COLUMNS]:
        if survey[name].has_words:
            is_named |= table[name].is_in(names | HEADER_NAMES)
    rows = np.flatnonzero(is_named)
    if not len(rows):
        return rows
    known = HEADER_NAMES | set(map(plain_name, table.columns)) - {""}
    same, named, filled, numbers = np.zeros((4, len(rows)), int)
    for name in table.columns:
        cells = table[name].take(rows)
        is_own = cells.map(lambda cell, name=name: _repeats(cell, name), bool)  # type: ignore[misc]
        same += is_own
        named += is_own | cells.map(lambda cell: plain_name(cell) in known, bool)
        filled += cells.map(bool, bool)
        numbers += survey[name].rows(Kind.NUMBER, among=rows) & ~is_own
    is_header = (named >= min(2, len(table.columns))) & (2 * named > filled) & (numbers == 0)
    for row in rows[is_header & (same < filled)][:1]:
        if any(survey[name].rows(Kind.NUMBER, Kind.BQL)[row:].any() for name in table.columns):
            cells_there = filter(None, (table[name][row] for name in table.columns))
            raise InputError(
                table.label,
                f"{table.row_word} {table.rows[row]}",
                f"a second header, unlike the first: {listing(map(quoted, cells_there), 8)}.",
                "Give the rows under it the columns of the first header, or a file of their own.",
            )
    return np.asarray(rows[is_header])


def _repeats(cell: str, name: str) -> bool:
    is_alike = plain_name(cell) == plain_name(name) and unit_in_name(cell) == unit_in_name(name)
    return bool(cell) and is_alike
