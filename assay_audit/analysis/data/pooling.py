"""One assay's limit and unit, compared across the files of a pooled analysis."""

from dataclasses import dataclass

import numpy as np

from assay_audit.analysis import phrases
from assay_audit.analysis.cause import Cause, Diagnosis
from assay_audit.analysis.evidence import Evidence, NotApplicable, analysis
from assay_audit.core.findings import Severity
from assay_audit.core.wording import quantity
from assay_audit.data.column import key_of
from assay_audit.data.record_units import analyte_options
from assay_audit.data.records import Records
from assay_audit.data.units import conversion, parse_unit

_IDENTITY = ("analyte", "matrix", "assay")

_ROUNDED = 1e-3
"""In powers of 1,000: a converted limit may be rounded to three digits."""


@dataclass(frozen=True)
class _Assay:
    records: Records
    group: int
    identity: tuple[str, ...]
    unit: str
    limit: float
    """The lowest that the data state; NaN where they state none or an intended one is known."""


def _assays(records: Records) -> list[_Assay]:
    lowest = records.groups.lowest(records.to_concentration(records.stated_limit.values))
    return [
        _Assay(
            records,
            group,
            tuple(key_of(records.group_keys(first).get(role, "")) for role in _IDENTITY),
            records.unit[first],
            lowest[group],
        )
        for group, first in enumerate(records.groups.first.tolist())
    ]


@analysis
def pooling_causes(evidence: Evidence) -> Diagnosis:
    """Each file against those before it."""
    records = evidence.records
    earlier = evidence.pooled[
        : [each is records for each in (*evidence.pooled, records)].index(True)
    ]
    if not earlier:
        raise NotApplicable("There is no other file to compare with.")
    known: dict[tuple[str, ...], list[_Assay]] = {}
    for assay in (assay for each in earlier for assay in _assays(each)):
        known.setdefault(assay.identity, []).append(assay)
    found: dict[tuple[str, Severity | None, str], list[int]] = {}
    for ours in _assays(records):
        faults = [_compare(ours, theirs) for theirs in known.get(ours.identity, [])]
        if faults and all(faults) and faults[0]:
            found.setdefault(faults[0], []).append(ours.group)
    diagnosis = Diagnosis(sources=("data",))
    for (rule, severity, detail), groups in found.items():
        index = np.flatnonzero(np.isin(records.groups.codes, groups))
        message = f"On {phrases.some_records(records, index)} {detail}"
        remedy = "Bring the files to one unit, and give each study's limits in the limits table."
        diagnosis.add(rule, Cause(message, index, severity, remedy=remedy))
    return diagnosis


def _compare(ours: _Assay, theirs: _Assay) -> tuple[str, Severity | None, str] | None:
    records, other = ours.records, theirs.records.table.label
    first = int(records.groups.first[ours.group])
    molar_mass = analyte_options(records.column("analyte"), first, records.options).molar_mass
    both_known = parse_unit(ours.unit) and parse_unit(theirs.unit)
    factor = conversion(theirs.unit, ours.unit, molar_mass) if both_known else 1.0
    units = f"the unit is {ours.unit}, and in {other} the same assay's is {theirs.unit}"
    if factor is None:
        return "unit-incompatible", None, f"{units}. They do not convert."
    # An intended limit settles the matter, and the limit rules have compared with it.
    settled = np.isfinite(records.intended.by_group[ours.group].lloq)
    if not settled and abs(np.log(ours.limit / (theirs.limit * factor))) > 0.005:
        limits = (
            f"the limit is {quantity(ours.limit, ours.unit)}, and in {other} the same assay's is"
            f" {quantity(theirs.limit, theirs.unit)}"
        )
        thousands = np.log10(ours.limit / (theirs.limit * factor)) / 3
        if abs(thousands - round(thousands)) < _ROUNDED and round(thousands):
            return "wrong-unit", None, f"{limits}: they differ by a unit conversion."
        return "limit-conflict", Severity.WARNING, f"{limits}."
    if factor != 1:
        return "wrong-unit", Severity.NOTE, f"{units}. Convert one of them before they are pooled."
    return None
