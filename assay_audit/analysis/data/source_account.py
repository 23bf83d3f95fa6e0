"""What became of each of a source's results."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from assay_audit.analysis.evidence import Evidence, analysis
from assay_audit.core.accounts import NotHeld, SourceAccount
from assay_audit.core.arrays import Bools
from assay_audit.data.column import key_of
from assay_audit.data.records import Records
from assay_audit.data.source import SCOPE_ROLES, SourceMatch


@dataclass(frozen=True)
class Whereabouts:
    source: Records
    keys: Sequence[str]
    account: SourceAccount
    lost: Bools


@analysis
def whereabouts(evidence: Evidence) -> list[Whereabouts]:
    """Over all files that share a source. It stands with the first of them."""
    users: dict[int, list[tuple[Records, SourceMatch]]] = {}
    for records in evidence.pooled or (evidence.records,):
        for match in records.sources:
            users.setdefault(id(match.records), []).append((records, match))
    return [_trace(each) for each in users.values() if each[0][0] is evidence.records]


def _trace(users: Sequence[tuple[Records, SourceMatch]]) -> Whereabouts:
    matches = [match for _, match in users]
    theirs = matches[0].records
    used, held = np.zeros((2, len(theirs)), bool)
    for records, match in users:
        used[match.index[match.found & records.in_fit]] = True
        held[match.index[match.found]] = held[match.set_aside] = True
    lost, not_held = theirs.in_fit & ~held, []
    excluded = ~used & ~lost
    for role in SCOPE_ROLES:
        if column := theirs.column(role):
            ours = {x for each in matches if role in each.labels for x in each.labels[role].labels}
            ours |= set(column.keyed.distinct(held))
            absent = lost & column.map(lambda x, ours=ours: key_of(x) not in ours, bool)  # type: ignore[misc]
            absent &= ~column.blank
            counts = np.bincount(column.codes[absent], minlength=len(column.texts))
            pairs = zip(column.labels, counts.tolist(), strict=True)
            not_held += [NotHeld(role=role, label=x, results=n) for x, n in pairs if n]
            lost &= ~absent
    account = SourceAccount(
        file=theirs.table.label,
        results=len(theirs),
        in_data=int(used.sum()),
        excluded=int(excluded.sum()),
        lost=int(lost.sum()),
        not_held=not_held,
    )
    return Whereabouts(theirs, matches[0].keys, account, lost)
