"""Quantified values that are in another unit than the one stated."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from assay_audit.analysis import phrases
from assay_audit.analysis.cause import Cause, Diagnosis
from assay_audit.analysis.data.validation import failing
from assay_audit.analysis.evidence import Evidence, NotApplicable, analysis
from assay_audit.core.arrays import Floats, Ints
from assay_audit.core.findings import Severity
from assay_audit.core.wording import number
from assay_audit.data.column import group_by
from assay_audit.data.layout import Family
from assay_audit.data.numbers import plain_numbers
from assay_audit.data.record_units import factors, unit_beside
from assay_audit.data.records import Records
from assay_audit.data.units import conversion

FACTORS = (1e3, 1e6, 1e9)
_FEWEST_VALUES = 3
_NEARLY_ALL = 0.9
_SPREAD = 5
"""How far the medians of two assays may differ for other reasons than their unit.

It is half as far for an assay without BQL results, whose samples may truly be high.
"""
_REMEDY = "Convert the values to the unit that the file states, or correct the unit."


@dataclass(frozen=True)
class OffUnitValues:
    causes: list[Cause]

    @property
    def index(self) -> Ints:
        return np.concatenate([np.empty(0, np.intp), *(cause.index for cause in self.causes)])


@analysis
def off_unit_values(evidence: Evidence) -> OffUnitValues:
    records = evidence.records
    value = records.to_concentration(records.number.values)
    limit = records.to_concentration(records.known_limit)
    with np.errstate(divide="ignore", invalid="ignore"):  # A limit of zero is reported elsewhere.
        ratio = np.where(records.quantified & (value > 0), value / limit, np.nan)
    lowest = records.groups.lowest(ratio)
    under = records.groups.count(failing(evidence, "quantified-below-limit"))
    return OffUnitValues(
        [*_too_low(records, ratio, lowest, under), *_too_high(records, value, lowest)]
    )


@analysis
def value_unit_causes(evidence: Evidence) -> Diagnosis:
    causes = [*off_unit_values(evidence).causes, *standardisation(evidence).off_unit]
    if not causes:
        raise NotApplicable("The data state no limits.")
    return Diagnosis({"wrong-unit": causes}, sources=("data",))


def _quantified_of(records: Records, groups: Ints) -> Ints:
    return np.flatnonzero(np.isin(records.groups.codes, groups) & records.quantified)


def _too_low(records: Records, ratio: Floats, lowest: Floats, under: Ints) -> Iterator[Cause]:
    if not under.any():
        return
    total = records.groups.count(~np.isnan(ratio))
    suspect = (under >= _FEWEST_VALUES) & (under >= _NEARLY_ALL * total) & (lowest < 0.1)
    for factor in FACTORS:
        groups = np.flatnonzero(suspect & (lowest * factor >= 0.999))
        suspect[groups] = False
        if len(groups):
            index = _quantified_of(records, groups)
            message = (
                f"{phrases.some_records(records, index)} lie far under the limit of"
                f" {phrases.limits(records, index, records.known_limit[index])}, and none would if"
                f" they were {factor:,.0f} times higher: values and limit are in different units."
            )
            yield Cause(message, index, remedy=_REMEDY)


def _too_high(records: Records, value: Floats, lowest: Floats) -> Iterator[Cause]:
    """An assay with no value near its limit, and a unit's factor above the other assays."""
    if not (lowest >= 0.999 * FACTORS[0]).any():
        return
    dose = plain_numbers(column) if (column := records.column("dose")) else np.ones(1)
    per_dose = np.where(records.quantified, value / np.where(dose > 0, dose, 1), np.nan)
    median = pd.Series(per_dose).groupby(records.groups.codes).median().to_numpy()
    time = plain_numbers(column) if (column := records.column("time")) else np.ones(1)
    has_bql = records.groups.count(records.bql & ~(time <= 0)) > 0
    first = records.groups.first
    kind, assay = (
        group_by(filter(None, map(records.column, roles)), len(records)).codes[first]
        for roles in (("analyte", "matrix"), ("assay", "lab", "study"))
    )
    found: dict[float, list[int]] = {}
    enough = records.groups.count(records.quantified) >= _FEWEST_VALUES
    for group in np.flatnonzero(enough & (lowest >= 0.999 * FACTORS[0])):
        to_ours = np.array(
            [conversion(u, records.unit[first[group]]) for u in records.unit.labels], float
        )
        theirs = median * to_ours[records.unit.codes[first]]
        peers = theirs[
            (kind == kind[group]) & (assay != assay[group]) & (lowest < FACTORS[0]) & (theirs > 0)
        ]
        for factor in FACTORS if len(peers) else ():
            gap = median[group] / np.median(peers) / factor
            spread = _SPREAD if has_bql[group] else _SPREAD / 2
            if 1 / spread < gap < spread and lowest[group] >= 0.999 * factor:
                found.setdefault(factor, []).append(int(group))
    for factor, groups in found.items():
        index = _quantified_of(records, np.array(groups))
        message = (
            f"{phrases.some_records(records, index)} are about {factor:,.0f} times the other"
            f" assays' values, and all at least {factor:,.0f} times their limit:"
            " they are in another unit."
        )
        severity = None if len(index) >= 10 else Severity.WARNING
        yield Cause(message, index, severity, remedy=_REMEDY)


@dataclass(frozen=True)
class Standardisation:
    """SDTM records whose numeric result is not the number in their text."""

    off_unit: list[Cause]
    differing: list[Cause]


@analysis
def standardisation(evidence: Evidence) -> Standardisation:
    records = evidence.records
    result = Standardisation([], [])
    pending = records.quantified.copy()
    for text in records.texts if records.layout.family in (Family.SDTM, Family.ADAM) else ():
        # ADaM's AVAL may be derived in other ways, so there only a unit's factor is a fault.
        is_sdtm = records.layout.family == Family.SDTM
        unit = unit_beside(records.table, text.column.name)
        if unit is None and not is_sdtm:
            continue
        unit = unit or records.unit
        factor = factors(unit, records.unit, records.column("analyte"), records.options)
        written = text.value.values * factor
        slack = text.value.last_place[text.value.codes] * factor
        slack = slack + records.value.last_place[records.value.codes] + 1e-6 * np.abs(written)
        index = np.flatnonzero(pending & (np.abs(written - records.value.values) > slack))
        pending[index] = False
        # A raw reading may stand beside BLQ, but only one under the limit.
        over = records.bql & (written > records.to_concentration(records.known_limit) * 1.001)
        if len(measured := np.flatnonzero(over & ~records.number.given)):
            message = (
                f"{text.column.name} holds a value over the limit on"
                f" {phrases.some_records(records, measured)}:"
                f" {phrases.cells(text.column, measured)}."
            )
            result.differing.append(Cause(message, measured))
        with np.errstate(divide="ignore", invalid="ignore"):  # A zero is simply no power of ten.
            power = np.log10(records.value.values[index] / written[index])
            power /= 1 if unit.distinct(index) != records.unit.distinct(index) else 3
            by_unit = (np.abs(power - np.round(power)) < 0.005) & (np.abs(power) > 0.5)
        for chosen, causes in (
            (index[by_unit], result.off_unit),
            (index[~by_unit & is_sdtm], result.differing),
        ):
            if len(chosen):
                first = chosen[0]
                message = (
                    f"On {phrases.some_records(records, chosen)}, {records.roles['value']} is not"
                    f" {text.column.name} in the standard unit:"
                    f" {number(records.value.values[first])} {records.unit[first]}"
                    f" against {text.column[first]} {unit[first]}, for one."
                )
                causes.append(Cause(message, chosen, remedy="Derive the standard result again."))
    return result
