"""The records of a result as one DataFrame."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from pandas.api.types import union_categoricals

from assay_audit.analysis.cause import Affected
from assay_audit.analysis.data.substitution import limits_on_scale
from assay_audit.analysis.evidence import Evidence
from assay_audit.analysis.summary.data import limits_used, marked_bql
from assay_audit.analysis.summary.positions import positions
from assay_audit.data.column import Column, Groups
from assay_audit.data.column_names import bracketed
from assay_audit.data.names import RECORD_KEYS
from assay_audit.data.records import GROUP_ROLES, Records
from assay_audit.data.schemas import STATUS_NAMES
from assay_audit.data.times import times


def key_columns(evidences: Sequence[Evidence]) -> tuple[str, ...]:
    """The data's own identifiers, but for the subject's, which has a column of its own."""
    names = (
        name
        for each in evidences
        for name in map(each.records.table.find, RECORD_KEYS)
        if name and name != each.records.roles.get("subject") and name != "row"
    )
    return tuple(dict.fromkeys(names))


def records_frame(evidences: Sequence[Evidence], findings: Sequence[Affected]) -> pd.DataFrame:
    frames = [_frame(each, findings, key_columns([each])) for each in evidences]
    if len(frames) == 1:
        return frames[0]
    joined = pd.concat(frames, ignore_index=True)
    for name in joined:
        if any(
            isinstance(each.get(name, pd.Series()).dtype, pd.CategoricalDtype) for each in frames
        ):
            parts = [
                each.get(name, Column.constant("", "", len(each)).categorical()) for each in frames
            ]
            joined[name] = union_categoricals(parts)
    return joined


def _frame(evidence: Evidence, findings: Sequence[Affected], keys: Sequence[str]) -> pd.DataFrame:
    records = evidence.records
    subject = records.column("subject") or Column.constant("", "", len(records))
    time = records.column("time")
    labels = {role: records.column(role) for role in GROUP_ROLES}
    columns = {
        "file": Column.constant("", records.table.label, len(records)).categorical(),
        "row": records.table.rows,
        "subject": subject.categorical(),
        **{name: records.table[name].categorical() for name in keys},
        **({"time": times(time)} if time else {}),
        **{role: column.categorical() for role, column in labels.items() if column},
        "status": pd.Categorical.from_codes(records.status, pd.Index(STATUS_NAMES)),
        "result": records.result.categorical(),
        "value": np.where(
            records.quantified, records.to_concentration(records.number.values), np.nan
        ),
        **{
            f"{role}_cell": column.categorical()
            for role in ("value", "status", "limit")
            if (column := records.column(role))
        },
        "unit": records.unit.categorical(),
        "limit": records.to_concentration(limits_on_scale(evidence)),
        "intended_limit": records.intended.lloq,
        "bql": marked_bql(records),
        "position": positions(evidence),
        "in_fit": records.in_fit,
        "findings": _rule_names(records, findings),
    }
    if evidence.audited:
        from assay_audit.analysis.summary.fit import fit_columns

        columns |= {"limit_used": limits_used(evidence), **fit_columns(evidence)}
    return pd.DataFrame(columns, copy=False)


def time_label(records: Records) -> str:
    """With the unit that the file gives the time; else with the name of its column."""
    if (time := records.column("time")) is None:
        return "Time"
    units = filter(
        None, map(records.table.find, (f"{time.name} unit", f"{time.name}U", "FRLTU", "RRLTU"))
    )
    stated = next((records.table[name][0] for name in units), bracketed(time.name))
    unit = "h" if time[0].upper().startswith(("P", "-P")) else stated
    return f"Time ({unit})" if unit else f"{time.name} (unit not given)"


def _rule_names(records: Records, findings: Sequence[Affected]) -> pd.Categorical:
    """Per record, the rules with a finding on it."""
    ours = [each for each in findings if each.records is records]
    rules = list(dict.fromkeys(each.rule for each in ours))
    bits = np.zeros(len(records), np.int64)
    for finding in ours:
        bits[finding.index] |= 1 << rules.index(finding.rule)
    groups = Groups.of(bits)
    names = [
        " ".join(r for place, r in enumerate(rules) if each >> place & 1)
        for each in bits[groups.first]
    ]
    return pd.Categorical.from_codes(groups.codes, pd.Index(names, dtype="str"))
