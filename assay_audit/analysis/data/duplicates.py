"""Samples that occur twice, in one file or in two."""

from collections.abc import Iterator

import numpy as np

from assay_audit.analysis.cause import Cause
from assay_audit.analysis.evidence import Evidence, NotApplicable
from assay_audit.core.wording import count
from assay_audit.data.column import combined_key
from assay_audit.data.names import OCCASIONS
from assay_audit.data.records import GROUP_ROLES, Records
from assay_audit.data.source import shared_keys

_SAMPLE_ROLES = ("subject", "time", "date", "dose", *GROUP_ROLES)


def duplicates(evidence: Evidence) -> Iterator[Cause]:
    records = evidence.records
    if not {"subject", "time"} <= set(records.roles):
        raise NotApplicable("The data do not name each record's subject and time.")
    names = [records.roles[role] for role in _SAMPLE_ROLES if role in records.roles]
    names += [name for name in map(records.table.find, OCCASIONS) if name and name not in names]
    # A copy that ADaM declares is the same sample, whatever its relative time.
    derivation = records.table.find("DTYPE")
    copied = records.table[derivation].starts_with("COPY") if derivation else np.zeros(1, bool)
    eligible = records.in_fit & ~copied & ~records.table[records.roles["time"]].blank
    columns = [records.table[name] for name in names]
    columns[1] = columns[1].with_texts(columns[1].replaced(r"\.0*$|(\.\d*[1-9])0+$", r"\1"))
    key = combined_key([column.codes for column in columns], len(records))
    ordered = np.sort(key[eligible])
    repeated = ordered[1:][ordered[1:] == ordered[:-1]]
    if len(repeated):
        index = np.flatnonzero(np.isin(key, repeated) & eligible)
        message = f"{count(len(index), 'record')} have the subject, time and labels of another."
        yield Cause(message, index)
    if len(index := np.flatnonzero(copied & records.in_fit)):
        message = f"{count(len(index), 'record')} with DTYPE=COPY repeat a sample."
        yield Cause(message, index, remedy="Nothing to mend for NCA. Leave them out of a fit.")
    for other in evidence.pooled:
        if other is records:
            break
        yield from _also_in(records, other)


def _also_in(records: Records, other: Records) -> Iterator[Cause]:
    roles = [r for r in (*_SAMPLE_ROLES, "value") if r in records.roles and r in other.roles]
    if {"subject", "time"} <= set(roles):
        pairs = [(records.table[records.roles[r]], other.table[other.roles[r]]) for r in roles]
        repeated = np.isin(*shared_keys(pairs))
        # Two studies may number their subjects alike, and share BQL results by chance.
        if "study" not in roles:
            repeated &= (repeated & records.quantified).sum() > records.quantified.sum() / 10
        if len(index := np.flatnonzero(repeated)):
            yield Cause(f"{other.table.label} also holds {count(len(index), 'record')}.", index)
