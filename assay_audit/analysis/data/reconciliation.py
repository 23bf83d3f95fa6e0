"""The data against the laboratory's own results."""

from collections.abc import Generator, Iterator

import numpy as np

from assay_audit.analysis import phrases
from assay_audit.analysis.cause import Cause
from assay_audit.analysis.data.source_account import Whereabouts, whereabouts
from assay_audit.analysis.data.substitution import unflagged_substitutes
from assay_audit.analysis.evidence import Evidence, Gap, NotApplicable, NotChecked
from assay_audit.core.arrays import Bools, Ints
from assay_audit.core.findings import Severity
from assay_audit.core.wording import count, listing, quoted
from assay_audit.data.records import Records, Status
from assay_audit.data.source import SourceMatch, shared_keys

_KEEP = "Add each result to the data. One that is left out on purpose stays there, as excluded."
_CODES = (
    "Correct the label. If it is a code for the source's, declare it under codes in the config."
)
_KEEP_BQL = "Keep BQL results in the data, flagged: they are not missing at random."


def reconcile(evidence: Evidence) -> Iterator[Cause | Gap]:
    records = evidence.records
    if not records.sources:
        raise NotApplicable("No --source was given.")
    uncompared = records.in_fit.copy()
    for source in records.sources:
        uncompared &= ~(yield from _compare(evidence, source))
    for each in whereabouts(evidence):
        yield from _lacking(each)
    if uncompared.any():
        labels = listing((each.records.table.label for each in records.sources), last="or")
        yield NotChecked(
            f"{count(int(uncompared.sum()), 'record')} ({records.table.row_word}"
            f" {listing(records.table.rows[uncompared])}) could not be compared:"
            f" {labels} has no readable result in a like unit under their key."
        )


def _compare(evidence: Evidence, source: SourceMatch) -> Generator[Cause, None, Bools]:
    """Yield each difference, and return the records that could be compared."""
    records, theirs = evidence.records, source.records
    number = records.from_source(source, theirs.number)
    readable = (records.status != Status.UNREADABLE) & source.found
    readable &= theirs.status[source.index] != Status.UNREADABLE
    same_status = records.status == theirs.status[source.index]
    # Under the declared `analysis_lloq`, a result that the source quantifies is BQL in the data.
    censored_again = records.bql & records.intended.raised & (number.values < records.known_limit)
    status_differs = readable & ~same_status & ~records.censored_by_value & ~censored_again
    status_differs[unflagged_substitutes(evidence)] = False
    yield from _differences(records, source, np.flatnonzero(status_differs), "status", "value")
    comparable = readable & same_status & records.quantified
    differs = comparable & number.differs_from(records.number.values)
    differs &= records.number.differs_from(number.values)  # Either may be the other, rounded.
    yield from _differences(records, source, np.flatnonzero(differs), "value", "value")
    # The data's limit may be higher on purpose, but never lower than the laboratory's.
    theirs_limit = records.from_source(source, theirs.stated_limit)
    raised = records.intended.raised
    differs = records.bql & same_status & theirs_limit.differs_from(records.known_limit)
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
    for role in (each for each in ("assay", "period") if each in source.labels):
        pair = source.labels[role], theirs.table[theirs.roles[role]]
        ours, their = shared_keys([pair])
        differs = source.found & (ours != their[source.index]) & ~pair[0].blank
        yield from _differences(records, source, np.flatnonzero(differs), role, role)
    return np.asarray(readable & ~(comparable & ~number.given))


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
            remedy=None if role == "value" else _CODES,
        )


def _shown(records: Records, record: int, role: str) -> str:
    if role == "value" and not records.quantified[record]:
        return "a BQL result" if records.bql[record] else "a result above the limit"
    cell = quoted(records.table[records.roles[role]][record])
    return f"{cell} {records.unit[record]}".rstrip() if role == "value" else cell


def _lacking(traced: Whereabouts) -> Iterator[Cause | Gap]:
    theirs, account = traced.source, traced.account
    if not account.in_data and account.excluded == int((~theirs.in_fit).sum()):
        yield NotChecked(
            f"No result of {account.file} has the same {listing(traced.keys)} as a record of the"
            " data. Give --key columns whose values the files share, or codes in the config."
        )
        return
    kinds = (
        (theirs.quantified | theirs.above, "quantified result", None, _KEEP),
        (theirs.bql, "BQL result", Severity.WARNING, _KEEP_BQL),
    )
    for rows, noun, severity, remedy in kinds:
        if len(index := np.flatnonzero(traced.lost & rows)):
            message = f"The data lack the source's {phrases.some_records(theirs, index, noun)}."
            yield Cause(message, index, severity, remedy=remedy, records=theirs)
    if len(index := np.flatnonzero(traced.lost & (theirs.status == Status.UNREADABLE))):
        yield NotChecked(
            f"The data lack {count(len(index), 'result')} of {account.file} that cannot be read:"
            f" {phrases.cells(theirs.result, index)}. Declare such words under status_codes."
        )
