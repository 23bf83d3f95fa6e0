"""The rule that nothing which could change the verdict goes unread."""

from collections.abc import Iterator

from assay_audit.analysis.evidence import Evidence, NotChecked
from assay_audit.core.wording import count, listing
from assay_audit.data.records import Records
from assay_audit.data.unread import column_doubts
from assay_audit.rules.rule import Outcomes, rule


@rule(
    "input-unread",
    source="data",
    finds="A row, column or sheet that may hold results, a flag, a unit or a limit, and that was"
    " not read. It leaves the verdict incomplete.",
    why="A fault in what was never read would pass unseen.",
    remedy="Put such rows under the header's columns, or say what to read with --map or --sheet.",
)
def input_unread(evidence: Evidence) -> Outcomes:
    records = evidence.records
    for each in (records, *(source.records for source in records.sources)):
        named = each is not records or len(evidence.pooled) > 1
        for doubt in doubts(each):
            yield NotChecked(f"{each.table.label}: {doubt}" if named else doubt)


def doubts(records: Records) -> Iterator[str]:
    if rows := records.ledger.unread:
        word = records.table.row_word
        yield (
            f"{count(len(rows), word)} may hold a result outside its column, or above the header:"
            f" {word} {listing(rows, 12)}. Move each result into its column, or delete the {word}."
        )
    yield from (*records.table.doubts, *records.layout.doubts, *column_doubts(records))
