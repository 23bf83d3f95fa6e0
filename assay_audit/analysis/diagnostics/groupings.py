"""The ways in which records are put into groups: by time, dose, assay, period and `--by`."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from assay_audit.analysis.evidence import Evidence, analysis
from assay_audit.core.arrays import Floats, Ints
from assay_audit.core.wording import number
from assay_audit.data.column import Column, Groups, combined_key
from assay_audit.data.numbers import plain_numbers
from assay_audit.data.records import Records
from assay_audit.data.times import times

_MOST_LEVELS = 16
_BINS = 10
_NAMES = ("subject", "study", "analyte", "matrix", "assay", "lab", "period", "run")
"""Roles whose numbers are names, and are never put into bins."""


@dataclass(frozen=True, eq=False)
class Grouping:
    """A code for each record of some selection."""

    name: str
    codes: Ints
    labels: list[str]
    positions: list[float | None] | None = None


@analysis
def requested_columns(evidence: Evidence) -> dict[str, str]:
    """The column of each `--by` name, which may be a role."""
    records = evidence.records
    return {
        name: records.table.find(name)
        or records.roles.get(name.lower())
        or records.table.require(name, "to group by (--by)")
        for name in evidence.request.by
    }


def analytes(records: Records, index: Ints) -> Iterator[tuple[str, Ints]]:
    """Each analyte and matrix, named if there are several, with its places in `index`."""
    columns = [
        (role, column)
        for role in ("analyte", "matrix")
        if (column := records.column(role)) and len(column.texts) > 1
    ]
    if not columns:
        yield "", np.arange(len(index))
        return
    groups = Groups.of(combined_key([column.codes[index] for _, column in columns], len(index)))
    members = np.split(np.argsort(groups.codes, kind="stable"), np.cumsum(groups.count())[:-1])
    for first, places in zip(index[groups.first], members, strict=True):
        name = ", ".join(f"{role} {column[first]}" for role, column in columns)
        yield name if len(groups) > 1 else "", places


def by_time(records: Records, index: Ints) -> Grouping | None:
    column = records.column("time")
    if column is None:
        return None
    column = column.take(index)
    distinct = times(_distinct(column))
    if np.isnan(distinct).all():
        return by_label("time", column) if len(column.texts) <= _MOST_LEVELS else None
    return _by_number("time", distinct, column.codes)


def other_groupings(evidence: Evidence, index: Ints) -> Iterator[Grouping]:
    records = evidence.records
    if "dose" not in records.roles and (doses := _given_doses(evidence)) is not None:
        distinct, codes = np.unique(doses[index], return_inverse=True)
        yield _by_number("dose", distinct, codes)
    names = {records.roles[r]: r for r in ("dose", "assay", "period") if r in records.roles}
    for name, column_name in requested_columns(evidence).items():
        if column_name != records.roles.get("time"):
            names.setdefault(column_name, name)
    for column_name, name in names.items():
        column = records.table[column_name].take(index)
        is_name = column_name in (records.roles.get(role) for role in _NAMES)
        distinct = plain_numbers(_distinct(column))
        many = len(distinct) > _MOST_LEVELS or name == "dose"
        if many and not is_name and (np.isfinite(distinct) | _distinct(column).blank).all():
            yield _by_number(name, distinct, column.codes)
        else:
            yield by_label(name, column)


def _distinct(column: Column) -> Column:
    return Column(column.name, np.arange(len(column.texts)), column.texts)


def _given_doses(evidence: Evidence) -> Floats | None:
    """The amount of each record's latest dose, or of its subject's first."""
    run = evidence.fit.run
    if run is None or (doses := run.template.events.doses) is None:
        return None
    subject, rows = run.template.events.subject, run.template_rows
    if not len(dosed := np.flatnonzero(doses.amount > 0)):
        return None
    following = np.searchsorted(dosed, rows, side="right")
    before, after = (
        dosed[np.maximum(following - 1, 0)],
        dosed[np.minimum(following, len(dosed) - 1)],
    )
    nearest = np.where(subject[before] == subject[rows], before, after)
    return np.where(subject[nearest] == subject[rows], doses.amount[nearest], 0)


def by_label(name: str, column: Column) -> Grouping:
    """Labels that differ only in how they are written are one group."""
    keyed = _distinct(column).keyed
    _, first = np.unique(keyed.codes, return_index=True)
    labels = [column.labels[each] or "(blank)" for each in first]
    order = sorted(range(len(labels)), key=lambda each: (len(labels[each]), labels[each]))
    rank = np.argsort(order).astype(keyed.codes.dtype)
    return Grouping(name, rank[keyed.codes][column.codes], [labels[each] for each in order])


def _by_number(name: str, distinct: Floats, codes: Ints) -> Grouping:
    """A group for each of a few numbers; else bins with about equally many records."""
    known, weight = np.isfinite(distinct), np.bincount(codes, minlength=len(distinct))
    order = np.flatnonzero(known)[np.argsort(distinct[known])]
    ascending, reached = distinct[order], np.cumsum(weight[order])
    edges = np.unique(ascending)
    if len(edges) > _MOST_LEVELS:
        edges = np.unique(
            ascending[np.searchsorted(reached, np.arange(1, _BINS + 1) * reached[-1] // _BINS)]
        )
    group = np.where(known, np.searchsorted(edges, distinct), len(edges))
    lowest = ascending[np.searchsorted(group[order], np.arange(len(edges)))]
    labels = [
        number(high) if low == high else f"{number(low, 4)} to {number(high, 4)}"
        for low, high in zip(lowest.tolist(), edges.tolist(), strict=True)
    ]
    sums = (np.bincount(group[known], each[known]) for each in (weight * distinct, weight))
    positions: list[float | None] = np.divide(*sums).tolist()
    if not known.all():
        labels, positions = [*labels, "(blank)"], [*positions, None]
    return Grouping(name, group.astype(np.int8)[codes], labels, positions)
