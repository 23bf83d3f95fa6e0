"""The table of intended limits."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from assay_audit.core.arrays import Bools, Floats
from assay_audit.core.errors import InputError
from assay_audit.core.wording import listing, number, quantity, quoted
from assay_audit.data.column import key_of
from assay_audit.data.column_names import bracketed, plain_name
from assay_audit.data.dates import read_days
from assay_audit.data.formats import read_table
from assay_audit.data.names import ROLE_OF_NAME
from assay_audit.data.numbers import read_numbers
from assay_audit.data.schemas import failures, limits_schema
from assay_audit.data.settings import Settings
from assay_audit.data.table import Table
from assay_audit.data.units import conversion, known_unit, linear_unit, parse_unit, split_quantity

UNCONFIRMED = "UNCONFIRMED"
_FIELD_OF_ROLE = {"limit": "lloq", "upper_limit": "uloq", "unit": "unit", "limit_unit": "unit"}
_FIELDS = {
    **{name: _FIELD_OF_ROLE[role] for name, role in ROLE_OF_NAME.items() if role in _FIELD_OF_ROLE},
    **dict.fromkeys(("FROM", "VALIDFROM"), "from"),
    **dict.fromkeys(("TO", "VALIDTO"), "to"),
    "ANALYSISLLOQ": "analysis_lloq",
    "SOURCE": "source",
}
_ANNOTATIONS = ("NOTE", "NOTES", "COMMENT", "COMMENTS", "REMARK", "REMARKS", "DESCRIPTION")
_NUMBER_REMEDY = "Write a number such as 0.05, with its unit under 'unit', or write none."


@dataclass(frozen=True, kw_only=True)
class LimitRow:
    """NaN stands for a limit that the row does not have."""

    line: int
    keys: Mapping[str, str]
    """The keys that are not empty, as written."""
    lloq: float
    unit: str
    uloq: float = math.nan
    analysis_lloq: float = math.nan
    first_day: float = -math.inf
    last_day: float = math.inf
    source: str = ""

    @property
    def dated(self) -> bool:
        return math.isfinite(self.first_day) or math.isfinite(self.last_day)

    @property
    def confirmed(self) -> bool:
        return not self.source.upper().startswith(UNCONFIRMED)

    def agrees_with(self, other: LimitRow) -> bool:
        factor = conversion(other.unit, self.unit) or math.nan
        ours = (self.lloq, self.uloq, self.analysis_lloq)
        theirs = np.array((other.lloq, other.uloq, other.analysis_lloq)) * factor
        return bool(np.allclose(ours, theirs, rtol=1e-9, atol=0, equal_nan=True))

    def __str__(self) -> str:
        return "none" if math.isnan(self.lloq) else quantity(self.lloq, self.unit)


@dataclass(frozen=True)
class Limits:
    label: str
    rows: tuple[LimitRow, ...]
    table: Table | None = None
    """None where one limit was given for all records."""

    @property
    def key_names(self) -> list[str]:
        return list(dict.fromkeys(name for row in self.rows for name in row.keys))


def single_limit(text: str) -> Limits:
    """One limit for all records: '0.05 ng/mL', a number in the data's unit, or 'none'."""
    written, unit = split_quantity(text)
    lloq = math.nan
    if written.lower() != "none":
        lloq = float(pd.to_numeric(written, errors="coerce"))
        if not 0 < lloq < math.inf:
            cause = f"{quoted(text)} is not a positive number."
            raise InputError("--lloq", "", cause, 'Write it like "0.05 ng/mL", or write none.')
    if linear_unit(known_unit(unit, "--lloq")) != unit:
        lloq = 10 ** min(lloq, 300)
    return Limits("--lloq", (LimitRow(line=1, keys={}, lloq=lloq, unit=linear_unit(unit)),))


def read_limits(data: Path | pd.DataFrame, options: Settings) -> Limits:
    table = read_table(data, replace(options, roles={}), essential_role="limit")
    table = replace(table, name="" if table.path else "limits")
    filled = np.array([~table[name].blank for name in table.columns])
    fields, keys = _sort_columns(table)
    table = table.take(filled.any(axis=0) & ~_is_comment(table, fields["lloq"]))
    header_unit = bracketed(fields["lloq"])
    if len(table) and parse_unit(table[fields["lloq"]][0]):
        header_unit = table[fields["lloq"]][0].strip("[]()")
        table = table.take(np.arange(1, len(table)))
    table = _without_footnotes(table, fields["lloq"])
    if not len(table):
        raise InputError(table.label, "", "the table holds no limit.", "Add a row for each assay.")
    frame = _typed_columns(table, fields, header_unit if parse_unit(header_unit) else "", options)
    _validate(table, fields, frame)
    rows = (
        LimitRow(
            line=int(table.rows[index]),
            keys={name: table[name][index] for name in keys if key_of(table[name][index])},
            **{str(field): value for field, value in cells.items()},
        )
        for index, cells in enumerate(frame.to_dict("records"))
    )
    return Limits(table.label, tuple(rows), table)


def _is_comment(table: Table, lloq: str) -> Bools:
    """A line that starts with #, unless that is part of a key, as in the run #2."""
    first = table[next(iter(table.columns))]
    has_limit = table[lloq].map(lambda text: bool(re.match(r"(?i)\.?\d|none", text)), bool)
    is_key = first.map(lambda text: bool(re.match(r"#[^\s#]", text)), bool)
    return np.asarray(first.starts_with("#") & ~(is_key & has_limit))


def _sort_columns(table: Table) -> tuple[dict[str, str], list[str]]:
    """The column of each field, and the key columns."""
    fields: dict[str, str] = {}
    keys = []
    for name in table.columns:
        field = _FIELDS.get(plain_name(name))
        if field in fields:
            cause = f"both {quoted(fields[field])} and {quoted(name)} could hold the {field}."
            raise InputError(table.label, "header", cause, "Delete or rename one of them.")
        if field:
            fields[field] = name
        elif plain_name(name) not in _ANNOTATIONS and not name.startswith("column "):
            keys.append(name)
    if "lloq" not in fields:
        raise InputError(
            table.label,
            "header",
            f"there is no column 'lloq', only {listing(map(quoted, table.columns), 12)}.",
            "A limits table has the columns lloq and unit, and keys such as assay and period.",
        )
    return fields, keys


def _without_footnotes(table: Table, lloq: str) -> Table:
    """Drop the last rows if they hold only a sentence in the first column."""
    first, *others = table.columns
    end = len(table)
    while (
        first != lloq
        and end
        and len(table[first][end - 1].split()) > 2
        and not any(table[name][end - 1] for name in others)
    ):
        end -= 1
    return table.take(np.arange(len(table)) < end)


def _typed_columns(
    table: Table, fields: Mapping[str, str], header_unit: str, options: Settings
) -> pd.DataFrame:
    def texts(field: str) -> list[str]:
        cells = table[fields[field]].map(str, object) if field in fields else [""] * len(table)
        return [cell if key_of(cell) else "" for cell in cells]

    units = [
        unit or split_quantity(lloq)[1] or header_unit
        for unit, lloq in zip(texts("unit"), texts("lloq"), strict=True)
    ]
    frame = pd.DataFrame({"unit": list(map(linear_unit, units)), "source": texts("source")})
    for field in ("lloq", "uloq", "analysis_lloq"):
        frame[field] = _limit(table, fields, field, units, options) if field in fields else np.nan
    dated = [field for field in ("from", "to") if field in fields]
    days = read_days(table, [fields[field] for field in dated], options.date_order)
    for field, day in zip(dated, days, strict=True):
        blank = table[fields[field]].blank
        for index in np.flatnonzero(np.isnan(day) & ~blank):
            cause = f"{quoted(table[fields[field]][index])} is not a date."
            raise table.error(index, fields[field], cause, "Write it like 2025-04-03.")
        name, open_end = ("first_day", -np.inf) if field == "from" else ("last_day", np.inf)
        frame[name] = np.where(blank, open_end, day)
    return frame


def _limit(
    table: Table, fields: Mapping[str, str], field: str, units: list[str], options: Settings
) -> Floats:
    column = table[fields[field]]
    tokens = pa.array([split_quantity(label)[0] for label in column.labels], pa.string())
    values = read_numbers(table, column, options.decimal, tokens).values
    absent = column.is_in(["NONE"]) | (column.blank & (field != "lloq"))
    for index in np.flatnonzero(~absent):
        own_unit = split_quantity(column[index])[1]
        if np.isnan(values[index]) or parse_unit(own_unit or units[index]) != parse_unit(
            units[index]
        ):
            cause = f"{quoted(column[index])} is not a positive number in the row's unit."
            raise table.error(index, column.name, cause, _NUMBER_REMEDY)
    logged = [bool((unit := parse_unit(text)) and unit.log10) for text in units]
    return np.where(logged, 10 ** values.clip(max=300), values)


def _validate(table: Table, fields: Mapping[str, str], frame: pd.DataFrame) -> None:
    # A unit that is not known may still be the data's own. That is seen when they are matched.
    for failure in (each for each in failures(limits_schema(), frame) if each.name != "unit"):
        index = int(failure.index[0])
        name = fields.get(failure.name, fields["lloq"])
        shown = table[name][index] or number(frame["lloq"].iloc[index])
        remedy = _NUMBER_REMEDY if failure.name == "lloq" else "Correct it, or leave it empty."
        raise table.error(index, name, f"{quoted(shown)} is not {failure.requirement}.", remedy)
