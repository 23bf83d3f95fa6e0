"""A sheet with several result columns, as a table with one result on each row."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from assay_audit.core.wording import listing
from assay_audit.data.column import Column
from assay_audit.data.column_names import as_written, without_unit
from assay_audit.data.names import STACKED
from assay_audit.data.table import Table

_A_TIME = re.compile(
    r"(?i)(t|day|week)?[ _]?-?\d+([.,]\d+)? ?(h|hrs?|hours?|min|d|days?)?|pre-?dose"
)
_A_SUBJECT = re.compile(r"(?i)(s|id|subj(ect)?|pat(ient)?|animal|rat|dog|mouse|vol)?[ _.#-]*\d+")
_MAY_BE_IN_HEADER = ("unit", "limit_unit", "limit", "upper_limit")


def stack(
    table: Table, parts: Sequence[Mapping[str, str]], consumed: Collection[str]
) -> tuple[Table, dict[str, str]]:
    """Each line once for each result column. `parts` has each one's own columns, by their use."""
    added, names = [], {}
    for use in dict.fromkeys(use for each in parts for use in each):
        present = dict.fromkeys(without_unit(each[use]) for each in parts if use in each)
        names[use] = f"{listing(present, 4)} ({use.replace('_', ' ')}, stacked)"
        columns = [table[each[use]] if use in each else _blank(table) for each in parts]
        added.append(_interleaved(names[use], columns))
    for use, described in (("unit", "value"), ("limit_unit", "limit")):
        units = [table.unit_of(each.get(described, "")) for each in parts]
        if any(units):
            names[use] = f"{use.replace('_', ' ')}s of the columns"
            columns = [
                table[each[use]] if use in each else Column.constant("", unit, len(table))
                for each, unit in zip(parts, units, strict=True)
            ]
            added.append(_interleaved(names[use], columns))
    labels = [without_unit(each["value"]) for each in parts]
    if len(set(labels)) < len(labels):
        labels = [each["value"] for each in parts]
    added.append(_interleaved(STACKED, [Column.constant("", x, len(table)) for x in labels]))
    shared = {name: cells for name, cells in table.columns.items() if name not in consumed}
    stacked = replace(table, columns=shared).take(np.repeat(np.arange(len(table)), len(parts)))
    from_header = {STACKED, *(name for use, name in names.items() if use in _MAY_BE_IN_HEADER)}
    return replace(stacked, added=table.added | from_header).with_columns(added), names


def _blank(table: Table) -> Column:
    return Column.constant("", "", len(table))


def _interleaved(name: str, columns: Sequence[Column]) -> Column:
    starts = np.cumsum([0, *(len(column.texts) for column in columns[:-1])], dtype=np.int32)
    codes = np.stack([column.codes for column in columns], axis=1).astype(np.int32) + starts
    return Column.merged(name, codes.ravel(), pa.concat_arrays([c.texts for c in columns]))


def role_of_names(results: Sequence[str], roles: Collection[str]) -> str:
    """What the names of the result columns stand for; nothing if another column says that."""
    names = [as_written(without_unit(name)) for name in results]
    if "subject" not in roles and "time" in roles and all(map(_A_SUBJECT.fullmatch, names)):
        return "subject"
    if "time" not in roles and all(map(_A_TIME.fullmatch, names)):
        return "time"
    return "" if "analyte" in roles else "analyte"
