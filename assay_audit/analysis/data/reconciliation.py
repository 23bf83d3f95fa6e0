"""The data against the laboratory's own results."""

from collections.abc import Iterator

import numpy as np

from assay_audit.analysis import phrases
from assay_audit.analysis.cause import Cause
from assay_audit.analysis.data.substitution import unflagged_substitutes
from assay_audit.analysis.evidence import Evidence, Gap, NotApplicable, NotChecked
from assay_audit.core.arrays import Ints
from assay_audit.core.findings import Severity
from assay_audit.core.wording import count, listing, quoted
from assay_audit.data.column import key_of
from assay_audit.data.records import Records, Status
from assay_audit.data.source import SourceMatch


def reconcile(evidence: Evidence) -> Iterator[Cause | Gap]:
    records, source = evidence.records, evidence.records.source
    if source is None:
        raise NotApplicable("No --source was given.")
    theirs = source.records
    readable = (records.status != Status.UNREADABLE) & source.found
    readable &= theirs.status[source.index] != Status.UNREADABLE
    same_status = records.status == theirs.status[source.index]
    status_differs = (
        readable & ~same_status & ~records.censored_by_value & ~_censored_again(records)
    )
    status_differs[unflagged_substitutes(evidence)] = False
    yield from _differences(records, source, np.flatnonzero(status_differs), "status", "value")
    comparable = readable & same_status & records.quantified
    number = records.from_source(theirs.number)
    differs = comparable & number.differs_from(records.number.values)
    differs &= records.number.differs_from(number.values)  # Either may be the other, rounded.
    yield from _differences(records, source, np.flatnonzero(differs), "value", "value")
    # The data's limit may be higher on purpose, but never lower than the laboratory's.
    theirs_limit = records.from_source(theirs.stated_limit)
    raised = records.intended.raised
    differs = records.bql & records.source_bql & theirs_limit.differs_from(records.known_limit)
    if len(
        index := np.flatnonzero(differs & ~(raised & (theirs_limit.values < records.known_limit)))
    ):
        yield Cause(
            f"The limit of {phrases.some_records(records, index)} is"
            f" {phrases.limits(records, index, records.known_limit[index])}, but"
            f" {phrases.limits(records, index, theirs_limit.values[index])} at the source.",
            index,
            remedy="Correct the limit, or add the run or the dilution that raised it.",
        )
    for role in source.shared_roles:
        ours, their = (
            each.table[each.roles[role]].map(key_of, object) for each in (records, theirs)
        )
        differs = source.found & (ours != their[source.index]) & (ours != "")
        yield from _differences(records, source, np.flatnonzero(differs), role, role)
    yield from _lacking(evidence, source)
    uncompared = records.in_fit & (~readable | (comparable & ~number.given))
    if uncompared.any():
        yield NotChecked(
            f"{count(int(uncompared.sum()), 'record')} ({records.table.row_word}"
            f" {listing(records.table.rows[uncompared])}) could not be compared:"
            f" {theirs.table.label} has no readable result in a like unit under their key."
        )


def _censored_again(records: Records) -> np.ndarray:
    """BQL in the data, and quantified at the source but under the declared `analysis_lloq`."""
    assert records.source
    at_source = records.from_source(records.source.records.number).values
    return np.asarray(records.bql & records.intended.raised & (at_source < records.known_limit))


def _differences(
    records: Records, source: SourceMatch, index: Ints, what: str, role: str
) -> Iterator[Cause]:
    if len(index):
        theirs, first = source.records, int(index[0])
        other = int(source.index[first])
        yield Cause(
            f"On {phrases.some_records(records, index)} the {what} differs from"
            f" {theirs.table.label}: {records.table.row_word} {records.table.rows[first]} has"
            f" {_shown(records, first, role)}, and {theirs.table.row_word}"
            f" {theirs.table.rows[other]} of the source {_shown(theirs, other, role)}.",
            index,
        )


def _shown(records: Records, record: int, role: str) -> str:
    if role == "value" and not records.quantified[record]:
        return "a BQL result" if records.bql[record] else "a result above the limit"
    cell = quoted(records.table[records.roles[role]][record])
    return f"{cell} {records.unit[record]}".rstrip() if role == "value" else cell


def _lacking(evidence: Evidence, source: SourceMatch) -> Iterator[Cause]:
    """BQL results that no file has. It is said once, with the first file that uses the source."""
    theirs = source.records
    users = [
        each
        for each in evidence.pooled or (evidence.records,)
        if each.source and each.source.records is theirs
    ]
    lacking = theirs.bql & theirs.in_fit
    for each in users:
        assert each.source
        lacking[each.source.index[each.source.found]] = False
    if users[0] is evidence.records and len(index := np.flatnonzero(lacking)):
        yield Cause(
            f"The data lack the source's {phrases.some_records(theirs, index, 'BQL result')}.",
            index,
            Severity.WARNING,
            remedy="Keep BQL results in the data, flagged: they are not missing at random.",
            records=theirs,
        )
