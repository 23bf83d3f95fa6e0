"""The rows that the user selects, and those that the file itself excludes."""

import numpy as np
import pyarrow as pa

from assay_audit.core.arrays import Bools
from assay_audit.core.errors import InputError
from assay_audit.core.wording import count, listing, quoted
from assay_audit.data.column import Column, key_of
from assay_audit.data.column_names import plain_name
from assay_audit.data.fates import item
from assay_audit.data.labels import codes_of
from assay_audit.data.layout import Family, Layout
from assay_audit.data.names import EPISODE, ROLES
from assay_audit.data.settings import Settings
from assay_audit.data.table import Table

_EXCLUSION_FLAGS = ("--EXCLFL", "EXCLFL", "EXCLF", "NCAXFL", "NCAXFN")


def episodes(table: Table) -> list[Column]:
    """A column that counts the resets (EVID 3 and 4), after which time may start again."""
    resets = item(table, "EVID") >= 3
    if not resets.any():
        return []
    return [Column.of(EPISODE, pa.array(np.cumsum(resets)))]


def selected_rows(table: Table, layout: Layout, options: Settings) -> Bools:
    """The rows that `--where` keeps."""
    rows = np.ones(len(table), bool)
    for name, values in options.where.items():
        by_role = layout.roles.get(name) if name in ROLES else None
        column = table[by_role or table.require(name, "to select by")]
        codes = codes_of(options.codes, layout.roles, column.name)
        kept: list[str] = []
        for value in values:
            spellings = [
                value,
                *(c for c, label in codes.items() if key_of(label) == key_of(value)),
            ]
            kept += spellings
            if not any(key_of(each) in column.keyed.labels for each in spellings):
                raise InputError(
                    table.label,
                    f"column {quoted(column.name)}",
                    f"no row has the value {quoted(value)} that --where asks for.",
                    f"The values are {listing(map(quoted, column.labels), 12)}.",
                )
        rows &= column.has_key(*kept)
    return rows


def exclusions(table: Table, layout: Layout) -> dict[str, Bools]:
    """The observations that the file itself keeps out of a fit, by the mark that says so."""
    marks = {"a non-zero MDV": np.abs(item(table, "MDV")) > 0, "EVID=2": item(table, "EVID") == 2}
    first = table[next(iter(table.columns))]
    if plain_name(first.name) == "C":
        marks["a comment mark"] = first.starts_with("C") | first.starts_with("c")
    if layout.family in (Family.EVENTS, Family.CENS):  # Elsewhere "#1" may name a sample.
        marks["a leading #"] = first.starts_with("#")
    for name in _EXCLUSION_FLAGS:
        if found := table.find(name):
            marks[found] = table[found].is_in(["Y", "1"])
    flag = table.find("FLAG")
    if flag and flag not in layout.roles.values() and layout.family in (Family.EVENTS, Family.CENS):
        code = item(table, flag)
        if (code == 0).any():  # Without zeros it tells end points apart, and excludes nothing.
            marks[f"a non-zero {flag}"] = np.abs(code) > 0
    return {mark: rows for mark, rows in marks.items() if rows.any()}


def describe_exclusions(marks: dict[str, Bools]) -> list[str]:
    return [
        f"The file excludes {count(int(rows.sum()), 'record')} by {mark}. No error is raised there."
        for mark, rows in marks.items()
    ]
