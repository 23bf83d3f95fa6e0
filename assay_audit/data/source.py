"""Joining the laboratory's own results to the data."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import pyarrow as pa

from assay_audit.core.arrays import Bools, Ints
from assay_audit.core.wording import listing
from assay_audit.data.column import Column, combined_key
from assay_audit.data.intended import key_column
from assay_audit.data.labels import in_their_words
from assay_audit.data.table import Table

if TYPE_CHECKING:
    from assay_audit.data.records import Records

_SUPPLIED = ("study", "analyte", "matrix", "assay", "lab", "period", "date", "run", "dilution")
SCOPE_ROLES = ("study", "analyte", "matrix")
"""Data may hold some of a source's studies, analytes and matrices, and not the others."""


@dataclass(frozen=True)
class Source:
    records: Records
    keys: Sequence[str]
    """Each is a role, a name that both files have, or DATA_NAME=SOURCE_NAME."""


@dataclass(frozen=True)
class SourceMatch:
    records: Records
    keys: Sequence[str]
    index: Ints
    """For each record of the data, the source's record, or -1."""
    set_aside: Ints
    """The source's records that the data hold on rows that are no observations."""
    labels: Mapping[str, Column]
    """By role, the labels that the data have of their own, in the source's words."""

    @property
    def found(self) -> Bools:
        return self.index >= 0


def shared_keys(pairs: Sequence[tuple[Column, Column]]) -> tuple[Ints, Ints]:
    """An integer per row of two tables, equal where each pair of their columns is."""
    codes = []
    for one, other in ((one.keyed, other.keyed) for one, other in pairs):
        both = np.concatenate([one.codes, other.codes + np.int32(len(one.texts))])
        codes.append(Column.merged("", both, pa.concat_arrays([one.texts, other.texts])).codes)
    key = combined_key(codes, len(codes[0]))
    return key[: len(pairs[0][0])], key[len(pairs[0][0]) :]


def join(
    table: Table, roles: Mapping[str, str], source: Source, observed: Bools, aside: Bools
) -> SourceMatch:
    """Find the source's record for each row of the table that holds a result."""
    theirs, held = source.records, observed | aside
    table, observed = table.take(held), observed[held]

    def translated(ours: str, their_name: str) -> Column:
        # A compartment's number says nothing about the number in an analyte's name.
        by_number = ours != roles.get("analyte")
        their_labels = theirs.table[their_name].keyed.labels
        return in_their_words(table[ours], their_labels, by_number=by_number)

    shared = [r for r in (*SCOPE_ROLES, "assay", "period") if r in roles and r in theirs.roles]
    labels = {role: translated(roles[role], theirs.roles[role]) for role in shared}
    pairs = [(translated(a, b), theirs.table[b]) for a, b in _key_names(table, roles, source)]
    for role in (each for each in SCOPE_ROLES if each in shared):
        column = theirs.table[theirs.roles[role]]
        ours, their_labels = ({*c.keyed.labels} for c in (labels[role], column))
        if ours & their_labels and "" not in ours | their_labels:
            pairs.append((labels[role], column))
    our_keys, their_keys = shared_keys(pairs)
    index = _look_up(source, our_keys, their_keys, observed)
    own = {role: column.take(observed) for role, column in labels.items()}
    set_aside = np.flatnonzero(np.isin(their_keys, our_keys[~observed]))
    return SourceMatch(theirs, source.keys, index[observed], set_aside, own)


def _key_names(table: Table, roles: Mapping[str, str], source: Source) -> Iterator[tuple[str, str]]:
    def name(of: Table, its_roles: Mapping[str, str], key: str) -> str:
        return key_column(of, its_roles, key) or of.require(key, "to join by")

    for ours, _, theirs in (key.partition("=") for key in source.keys):
        other = source.records
        yield name(table, roles, ours), name(other.table, other.roles, theirs or ours)


def _look_up(source: Source, our_keys: Ints, their_keys: Ints, observed: Bools) -> Ints:
    """Of two results with one key, one that the source itself excludes gives way."""
    used, other = source.records.in_fit, source.records.table
    order = np.argsort(~used, kind="stable")
    repeats = pd.Index(their_keys[order]).duplicated()
    rivals = order[repeats & used[order]]
    for second in rivals[np.isin(their_keys[rivals], our_keys[observed])][:1]:
        first = ((their_keys == their_keys[second]) & used).argmax()
        raise other.error(
            second,
            source.keys[0],
            f"this result has the same {listing(source.keys)}"
            f" as {other.row_word} {other.rows[first]}.",
            "Add a --key that tells them apart, or remove the repeated result. For another analyte"
            " or study, declare the data's codes in the config.",
        )
    distinct = order[~repeats]
    found = pd.Index(their_keys[distinct]).get_indexer(pd.Index(our_keys))
    return np.where(found < 0, -1, distinct[found])


def supply_columns(
    table: Table, roles: Mapping[str, str], matches: Sequence[SourceMatch], wanted: Sequence[str]
) -> tuple[Table, dict[str, str]]:
    """Add the sources' labels, and their `wanted` columns, where the data lack them."""
    added, supplied = [], dict(roles)

    def supply(names: Sequence[str | None]) -> str:
        columns = [
            match.records.table[name].aligned(match.index)
            for match, name in zip(matches, names, strict=True)
            if name
        ]
        column = columns[0]
        for other in columns[1:]:
            column = column.otherwise(other)
        own_name = f"{column.name} (source)" if column.name in table.columns else column.name
        added.append(replace(column, name=own_name))
        return own_name

    for role in (each for each in _SUPPLIED if each not in roles):
        if any(names := [match.records.roles.get(role) for match in matches]):
            supplied[role] = supply(names)
    for name in (each for each in wanted if not key_column(table, supplied, each)):
        if any(names := [match.records.table.find(name) for match in matches]):
            supply(names)
    return table.with_columns(added), supplied
