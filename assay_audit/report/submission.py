"""The summary's tables, for the report, for Word and as CSV."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict

import pandas as pd

from assay_audit.core.results import Assessment
from assay_audit.core.summary import Summary
from assay_audit.report import estimates, tables
from assay_audit.report.columns import Table, numbers, words
from assay_audit.report.csv import to_csv
from assay_audit.report.phrases import decimals, visible

_POSITIONS = {
    "pre-dose": "before the first dose",
    "leading": "before the first quantified result",
    "embedded": "between quantified results",
    "trailing": "after the last quantified result",
    "all": "in a profile with no quantified result",
}


def summary_tables(summary: Summary, *, audited: bool) -> Iterator[tuple[str, Table]]:
    kept = "In the fit" if audited else "Included"
    for by in dict.fromkeys(each.by for each in summary.counts):
        rows = [each for each in summary.counts if each.by == by]
        columns = [
            words("Records" if by == "total" else by.capitalize(), (x.group for x in rows)),
            numbers("Observations", (f"{x.observations:,}" for x in rows)),
            numbers("BQL", (f"{x.bql:,}" for x in rows)),
            numbers("BQL, %", (decimals(x.bql_percent, 1) for x in rows)),
            numbers("Excluded", (f"{x.excluded:,}" for x in rows)),
            numbers("Excluded, BQL", (f"{x.bql_excluded:,}" for x in rows)),
            numbers(kept, (f"{x.in_fit:,}" for x in rows)),
            numbers(f"{kept}, BQL", (f"{x.bql_in_fit:,}" for x in rows)),
            numbers(f"{kept}, % BQL", (decimals(x.bql_in_fit_percent, 1) for x in rows)),
        ]
        yield "In total" if by == "total" else f"By {by}", Table(columns, len(rows))
    places = summary.positions
    columns = [
        words("Position", (x.position for x in places)),
        words("Meaning", (_POSITIONS[x.position] for x in places)),
        numbers("BQL", (f"{x.bql:,}" for x in places)),
        numbers(f"{kept}, BQL", (f"{x.bql_in_fit:,}" for x in places)),
    ]
    yield "BQL records by position in the profile", Table(columns, len(places))


def as_csv(assessments: Sequence[Assessment], *, by_run: bool) -> bytes:
    """One row a group. A position's row has no observations of its own."""
    rows = []
    for each in assessments:
        assert each.summary
        run = {"run": each.fit.file} if each.fit and by_run else {}
        rows += [run | asdict(tally) for tally in each.summary.counts]
        rows += [
            run | {"by": "position", "group": x.position, "bql": x.bql, "bql_in_fit": x.bql_in_fit}
            for x in each.summary.positions
        ]
    frame = pd.DataFrame(rows).convert_dtypes()
    for name in frame.filter(like="percent"):
        frame[name] = frame[name].astype(float).map("{:.1f}".format, na_action="ignore")
    return to_csv(frame)


def as_docx(
    assessments: Sequence[Assessment], title: str | None, overview: Table | None = None
) -> bytes:
    from assay_audit.report.word import WordFile

    file = WordFile(visible(title or "Results below the limit of quantification"))
    if overview:
        file.table("Runs", overview)
    for each in assessments:
        assert each.summary
        file.heading(visible(each.fit.file) if overview and each.fit else "Methods")
        file.paragraph(visible(each.summary.methods))
        file.table("Assays and limits", tables.assay_table(each.assays))
        for caption, table in summary_tables(each.summary, audited=each.fit is not None):
            file.table(caption, table)
        if each.sensitivity:
            file.table("Estimates by BQL method", estimates.sensitivity_table(each.sensitivity))
    return file.content()
