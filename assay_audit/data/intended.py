"""Each record's intended limit: the row of the limits table that applies, in the record's unit."""

import math
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from assay_audit.core.arrays import Bools, Floats, Ints
from assay_audit.core.errors import InputError
from assay_audit.core.wording import listing, quoted
from assay_audit.data.column import Column, Groups, combined_key, key_of, text_array
from assay_audit.data.column_names import plain_name
from assay_audit.data.dates import read_days
from assay_audit.data.labels import codes_of, in_their_words
from assay_audit.data.names import ROLE_OF_NAME, ROLES
from assay_audit.data.settings import Settings
from assay_audit.data.table import Table

if TYPE_CHECKING:
    from assay_audit.data.limits import LimitRow, Limits

UNMAPPED, CONFLICT = -1, -2
_Index = dict[tuple[str, ...], dict[tuple[str, ...], list[int]]]
"""The rows of a limits table, by the names of their keys and then by the values."""


class Coverage(IntEnum):
    KNOWN = 0
    NO_LIMIT = 1
    """The table says that this end point has none."""
    NOT_GIVEN = 2
    UNMAPPED = 3
    CONFLICT = 4
    UNCONVERTIBLE = 5


@dataclass(frozen=True)
class Match:
    """The row of the limits table for each record: its index, UNMAPPED or CONFLICT."""

    row: Ints
    keys: Mapping[str, Column]
    """The data's column for each key of the table that the data have."""
    rivals: Mapping[int, tuple[int, ...]]
    """The rows in conflict, by the first record that meets them."""
    matched: frozenset[int]
    """Every row that matches a record, whether or not it wins."""
    notes: tuple[str, ...]


@dataclass(frozen=True)
class GroupLimit:
    """The limits of a group of records, in their unit and not logged. NaN where there is none."""

    coverage: Coverage
    row: LimitRow | None = None
    factor: float = math.nan
    """From the table's unit to the records'."""
    dilution: float = 1.0

    @property
    def nominal(self) -> float:
        return self.row.lloq * self.factor if self.row else math.nan

    @property
    def lloq(self) -> float:
        again = self.row.analysis_lloq * self.factor if self.row else math.nan
        return float(np.fmax(self.nominal * self.dilution, again))

    @property
    def uloq(self) -> float:
        return self.row.uloq * self.factor * self.dilution if self.row else math.nan


@dataclass(frozen=True)
class Intended:
    groups: Groups
    by_group: list[GroupLimit]
    match: Match | None

    def per_group(self, field: str) -> Floats:
        return np.array([getattr(limit, field) for limit in self.by_group], float)

    @cached_property
    def lloq(self) -> Floats:
        """Per record, with any dilution and `analysis_lloq`; NaN where unknown or none."""
        return self.per_group("lloq")[self.groups.codes]

    @cached_property
    def uloq(self) -> Floats:
        return self.per_group("uloq")[self.groups.codes]

    @property
    def dilution(self) -> Floats:
        return self.per_group("dilution")[self.groups.codes]

    @property
    def raised(self) -> Bools:
        """Per record: dilution or `analysis_lloq` lifts its limit over the assay's own."""
        return (self.per_group("lloq") > self.per_group("nominal"))[self.groups.codes]

    @cached_property
    def coverage(self) -> Ints:
        return self.per_group("coverage").astype(np.int8)[self.groups.codes]


def key_column(table: Table, roles: Mapping[str, str], name: str) -> str | None:
    """The data's column for a key that is named after a role or after a column."""
    role = ROLE_OF_NAME.get(plain_name(name), "")
    if name in ROLES and name in roles:
        return roles[name]
    return table.find(name) or roles.get(role)


class _Calendar:
    """Some rows of the limits by their first day, so that a day is not held against each."""

    def __init__(self, rows: Ints, periods: Floats) -> None:
        dated = np.isfinite(periods[:, rows]).any(axis=0)
        self.is_dated, self._always = bool(dated.any()), rows[~dated].tolist()
        self._rows = rows[dated][np.argsort(periods[0, rows[dated]], kind="stable")]
        self._first, self._last = periods[:, self._rows]
        self._reach = np.maximum.accumulate(self._last)

    def rows_on(self, day: float) -> list[int]:
        near = slice(self._reach.searchsorted(day), self._first.searchsorted(day, "right"))
        return [*self._always, *self._rows[near][self._last[near] >= day].tolist()]


def match_limits(
    table: Table, roles: Mapping[str, str], limits: Limits, options: Settings
) -> Match:
    keys, notes = _key_columns(table, roles, limits, options)
    days = _days(table, roles, limits, options)
    codes = [column.codes for column in keys.values()]
    groups = Groups.of(combined_key([*codes, Groups.of(days).codes], len(table)))
    index: _Index = defaultdict(dict)
    for place, row in enumerate(limits.rows):
        names = tuple(name for name in row.keys if name not in notes)
        if all(name in keys for name in names):
            values = tuple(key_of(row.keys[name]) for name in names)
            index[names].setdefault(values, []).append(place)
    labels = {name: _labels(c, name, roles, limits, options) for name, c in keys.items()}
    periods = np.array([(row.first_day, row.last_day) for row in limits.rows]).T
    by_labels: dict[tuple[str, ...], tuple[_Calendar, list[int]]] = {}
    chosen, rivals, matched = [], {}, set()
    for first in groups.first:
        day, own = days[first % len(days)], {name: each[first] for name, each in labels.items()}
        if (known := tuple(own.values())) not in by_labels:
            keyed, possible = _rows_for(index, own)
            by_labels[known] = _Calendar(keyed, periods), possible
        calendar, possible = by_labels[known]
        found = calendar.rows_on(day)
        matched.update(found)
        best = _most_specific(limits, found)
        if (math.isnan(day) and calendar.is_dated) or _may_give_way(limits, best, possible):
            best = []  # A more specific row might apply, and the record lacks the date or the key.
        if any(not limits.rows[best[0]].agrees_with(limits.rows[other]) for other in best[1:]):
            rivals[int(first)] = tuple(best)
        chosen.append(CONFLICT if first in rivals else best[0] if best else UNMAPPED)
    row_of_group = np.array(chosen, np.min_scalar_type(-len(limits.rows) - 2))
    return Match(row_of_group[groups.codes], keys, rivals, frozenset(matched), (*notes.values(),))


def _labels(
    column: Column, key: str, roles: Mapping[str, str], limits: Limits, options: Settings
) -> Column:
    """The data's labels as the limits table writes them: as a code, a label or a number."""
    theirs = {key_of(row.keys[key]) for row in limits.rows if key in row.keys}
    codes = codes_of(options.codes, roles, column.name)
    code_of = {key_of(label): code for code, label in codes.items() if code in theirs}
    spelt = (x if x in theirs else code_of.get(x, x) for x in column.keyed.labels)
    by_number = column.name != roles.get("analyte")
    return in_their_words(column.keyed.with_texts(text_array(spelt)), theirs, by_number=by_number)


def _rows_for(index: _Index, labels: Mapping[str, str]) -> tuple[Ints, list[int]]:
    """The rows whose keys match, and those that might if the record's blank keys were filled."""
    keyed, possible = list[int](), list[int]()
    for names, rows in index.items():
        own = tuple(labels[name] for name in names)
        keyed += rows.get(own, ())
        for values, places in rows.items() if "" in own else ():
            if all(ours in ("", theirs) for ours, theirs in zip(own, values, strict=True)):
                possible += places
    return np.array(keyed, np.intp), possible


def _may_give_way(limits: Limits, best: list[int], possible: list[int]) -> bool:
    return any(
        _rank(limits.rows[other]) >= _rank(limits.rows[place])
        and not limits.rows[place].agrees_with(limits.rows[other])
        for place in best[:1]
        for other in possible
    )


def _rank(row: LimitRow) -> tuple[bool, int]:
    names_a_run = any(ROLE_OF_NAME.get(plain_name(name)) == "run" for name in row.keys)
    return names_a_run, len(row.keys) + row.dated


def _most_specific(limits: Limits, places: list[int]) -> list[int]:
    highest = max((_rank(limits.rows[place]) for place in places), default=None)
    return sorted(place for place in places if _rank(limits.rows[place]) == highest)


def _key_columns(
    table: Table, roles: Mapping[str, str], limits: Limits, options: Settings
) -> tuple[dict[str, Column], dict[str, str]]:
    """The data's column for each key, and a note on each key that tells no rows apart."""
    keys, notes = {}, {}
    for name in limits.key_names:
        values = {row.keys.get(name, "") for row in limits.rows}
        if found := key_column(table, roles, name):
            keys[name] = table[found]
        elif len(values) == 1:
            notes[name] = (
                f"The data have no {name}. All limits are for {name} {quoted(values.pop())},"
                " and the records were taken to be so too."
            )
        elif not options.pooled:
            raise InputError(
                limits.label,
                f"column {quoted(name)}",
                f"the limits depend on {quoted(name)}, but {table.label} has no such column.",
                "Name the key after a role or a column of the data, use --map, or supply it with"
                " --source. If it is no key, call it 'notes'.",
            )
    return keys, notes


def _days(table: Table, roles: Mapping[str, str], limits: Limits, options: Settings) -> Floats:
    """Each record's day where the limits have dates, else one day for all."""
    dated = [row.line for row in limits.rows if row.dated]
    if not dated:
        return np.zeros(1)
    if "date" in roles:
        return read_days(table, [roles["date"]], options.date_order)[0]
    if options.pooled:
        return np.full(1, np.nan)
    raise InputError(
        limits.label,
        f"line {listing(dated)}",
        f"the limits have dates, but no column of {table.label} is the date.",
        "Say which it is with --map date=NAME.",
    )
