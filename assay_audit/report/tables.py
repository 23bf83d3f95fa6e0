"""The report's tables, as text in columns. Each is cut to a size that a browser opens at once."""

import heapq
import math

import pandas as pd

from assay_audit.core.findings import Finding
from assay_audit.core.results import AssayGroup, Diagnostics, SubjectLikelihood
from assay_audit.report.columns import Column, Table, filled_table, numbers, words
from assay_audit.report.document import Document
from assay_audit.report.phrases import decimals, share, significant

MOST_ROWS = 500
MOST_SEARCHED = 10_000
"""Rows of the findings together, and of each other table. Those not shown stay as data."""
_MOST_LIMITS = 16
_GROUP_ROLES = ("study", "analyte", "matrix", "lab", "assay", "period")
_AS_WRITTEN = {"value_cell": "value", "status_cell": "status", "limit_cell": "limit"}
_AS_READ = {
    "status": "Status",
    "limit": "Stated limit",
    "intended_limit": "Intended limit",
    "limit_used": "Limit used",
    "unit": "Unit",
}
_CONTRIBUTIONS = {
    "reported": "Reported",
    "reproduced": "Reproduced",
    "reference": "Reference",
    "difference": "Difference",
}


def assay_table(assays: list[AssayGroup]) -> Table:
    shown = assays[:MOST_SEARCHED]
    roles = dict.fromkeys(role for group in shown for role in group.keys)
    in_data = [(x.observations_in_data or x.observations, x.bql_in_data or x.bql) for x in shown]
    several_files = len({group.file for group in assays}) > 1
    columns = [
        words("File", (group.file if several_files else None for group in shown)),
        *(words(role.capitalize(), (group.keys.get(role) for group in shown)) for role in roles),
        words("Intended limit", (group.intended or "not given" for group in shown)),
        words("Source", (group.source for group in shown)),
        words("Conversion", (group.conversion for group in shown)),
        words(
            "Limits found",
            (_limits(group.limits_found, group.unit) or "none stated" for group in shown),
        ),
        words("Limits used", (_limits(group.limits_used, group.unit) for group in shown)),
        words("Agrees", ("no" if group.disagrees else None for group in shown)),
        numbers("Records", (f"{records:,}" for records, _ in in_data)),
        numbers("BQL", (f"{bql:,}" for _, bql in in_data)),
        numbers("Share", (share(bql, records) for records, bql in in_data)),
    ]
    if in_data != [(group.observations, group.bql) for group in shown]:
        columns += [
            numbers("Records in fit", (f"{group.observations:,}" for group in shown)),
            numbers("BQL in fit", (f"{group.bql:,}" for group in shown)),
        ]
    return filled_table(columns, len(assays), [group.disagrees for group in shown])


def _limits(limits: list[float], unit: str) -> str:
    shown = "; ".join(significant(limit) for limit in limits[:_MOST_LIMITS])
    more = (
        f", and {len(limits) - _MOST_LIMITS:,} more up to {significant(limits[-1])}"
        if limits[_MOST_LIMITS:]
        else ""
    )
    return f"{shown} {unit}".rstrip() + more if limits else ""


def finding_tables(document: Document, findings: list[Finding]) -> list[Table]:
    """The first records of each finding."""
    each = MOST_SEARCHED // max(len(findings), 1)
    wanted = {row for finding in findings for row in finding.rows[:each]}
    candidates = document.records[document.records["row"].isin(wanted)]
    tables = []
    for finding in findings:
        own = (candidates["file"] == finding.file) & candidates["row"].isin(finding.rows[:each])
        own &= candidates["findings"].str.contains(finding.rule, regex=False)  # A row may be wide.
        records = candidates[own].head(each)
        tables.append(filled_table(_record_columns(document, finding, records), len(finding.rows)))
    return tables


def _record_columns(document: Document, finding: Finding, records: pd.DataFrame) -> list[Column]:
    """Where each record stands, under the data's own names; what it says; how it was read."""
    assessment = document.assessment
    roles = next((each.roles for each in assessment.readings if each.file == finding.file), {})
    varying = [
        role
        for role in _GROUP_ROLES
        if len({group.keys.get(role) for group in assessment.assays}) > 1
    ]
    titles = {
        "row": "Row",
        "subject": roles.get("subject", "Subject"),
        **{key: key for key in document.key_columns},
        "time": "Time",
        **{role: role.capitalize() for role in varying},
        "result": "Result",
        **{name: roles[role] for name, role in _AS_WRITTEN.items() if role in roles},
        **_AS_READ,
    }
    if "value_cell" in records and records["value_cell"].tolist() == records["result"].tolist():
        del titles["result"]
    shown = records.assign(status=records["status"].astype("str").replace("bql", "BQL"))
    columns = [_from(title, shown[name]) for name, title in titles.items() if name in shown]
    if not records["in_fit"].all():
        columns.append(words("In fit", ("yes" if used else "no" for used in records["in_fit"])))
    if finding.source == "fit" or finding.cost is not None:
        columns += [
            numbers(title, (_contribution(value) for value in records[name]))
            for name, title in _CONTRIBUTIONS.items()
            if name in records
        ]
    negligible = records["row"].isin(finding.negligible_rows)
    columns.append(words("Effect", ("negligible" if each else None for each in negligible)))
    return columns


def _contribution(value: float) -> str:
    return significant(value, 3) if 0 < abs(value) < 1e-3 else decimals(value, 4)


def _from(title: str, values: pd.Series[float]) -> Column:
    if pd.api.types.is_float_dtype(values):
        return numbers(title, (significant(value, 7) for value in values.astype(float)))
    cells = [None if pd.isna(value) else str(value) for value in values]
    return Column(title, words(title, cells).cells, pd.api.types.is_integer_dtype(values))


def subject_table(subjects: list[SubjectLikelihood], compared: bool = True) -> Table:
    """Subjects that were not reproduced come first, then those furthest from the reference."""
    shown = heapq.nsmallest(MOST_SEARCHED, subjects, key=_concern)
    columns = [
        words("Subject", (subject.id for subject in shown)),
        words("Status", (subject.status if compared else None for subject in shown)),
        numbers("Reported", (decimals(subject.reported, 4) for subject in shown)),
        numbers("Reproduced", (decimals(subject.reproduced, 4) for subject in shown)),
        numbers("Reference", (decimals(subject.reference, 4) for subject in shown)),
        numbers("Exact −2 log L", (decimals(subject.exact, 4) for subject in shown)),
    ]
    return filled_table(columns, len(subjects), [subject.status == "differs" for subject in shown])


def _concern(subject: SubjectLikelihood) -> tuple[bool, float]:
    coded = subject.reported if subject.reproduced is None else subject.reproduced
    gap = 0.0 if coded is None or subject.reference is None else abs(coded - subject.reference)
    return subject.status == "reproduced", -math.inf if math.isnan(gap) else -round(gap, 4)


def frequency_table(diagnostics: Diagnostics) -> Table:
    """The groups with a warning."""
    groups = [
        (p.title, group) for p in diagnostics.frequency for group in p.groups if group.flagged
    ]
    shown = groups[:MOST_SEARCHED]
    columns = [
        words("Panel", (title for title, _ in shown)),
        words("Group with a warning", (group.label for _, group in shown)),
        numbers("Records", (f"{group.records:,}" for _, group in shown)),
        numbers("Observed BQL", (f"{group.observed:,}" for _, group in shown)),
        numbers("Predicted", (f"{group.predicted:,.1f}" for _, group in shown)),
        numbers("95% interval", (f"{group.low:,.0f} to {group.high:,.0f}" for _, group in shown)),
    ]
    return filled_table(columns, len(groups))
