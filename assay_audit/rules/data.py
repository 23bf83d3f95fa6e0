"""Rules on the results and units in the data."""

import numpy as np

from assay_audit.analysis import phrases
from assay_audit.analysis.cause import Cause
from assay_audit.analysis.data.duplicates import duplicates
from assay_audit.analysis.data.pooling import pooling_causes
from assay_audit.analysis.data.reconciliation import reconcile
from assay_audit.analysis.data.stated_limits import stated_limit_causes
from assay_audit.analysis.data.substitution import (
    breakdown,
    flagged_numbers,
    suspicious_values,
    unflagged_substitutes,
)
from assay_audit.analysis.data.validation import failing
from assay_audit.analysis.data.value_units import FACTORS, off_unit_values, standardisation
from assay_audit.analysis.evidence import Evidence, NotApplicable, available
from assay_audit.core.arrays import Ints
from assay_audit.core.findings import Severity
from assay_audit.core.wording import count, listing
from assay_audit.data.intended import Coverage
from assay_audit.data.records import Records, Status
from assay_audit.data.stated import Stated
from assay_audit.rules.causes import lognormal_records
from assay_audit.rules.rule import Outcomes, rule


@rule(
    "unit-unknown",
    source="data",
    finds="A unit that is not recognised, or is blank in a unit column.",
    why="A value cannot be compared with its limit unless both units are known. Units are never"
    " guessed: a general library would read ng/ML as per megalitre.",
    remedy="Write the unit in a usual way, such as ng/mL, nmol/L or IU/mL.",
)
def unit_unknown(evidence: Evidence) -> Outcomes:
    records = evidence.records
    if not records.unit_is_stated:
        raise NotApplicable("The data have no unit.")
    index = failing(evidence, "unit-unknown")
    index = index[~records.has_no_limit[index] & (records.status[index] != Status.UNREADABLE)]
    blank = records.unit.blank[index]
    if len(chosen := index[blank]):
        message = f"The unit is blank on {phrases.some_records(records, chosen)}."
        yield Cause(message, chosen, remedy="Fill in the unit: a limit needs one too.")
    if len(chosen := index[~blank]):
        yield Cause(
            f"The unit of {phrases.some_records(records, chosen)} is not recognised:"
            f" {phrases.cells(records.unit, chosen)}.",
            chosen,
        )


@rule(
    "unit-incompatible",
    source="data",
    finds="A value and a limit whose units do not convert.",
    why="Mass converts to moles only by a molar mass. Activity, copies, equivalents and amounts"
    " per gram convert to nothing else.",
    remedy="Correct the unit, or give the analyte's molar_mass in the config.",
)
def unit_incompatible(evidence: Evidence) -> Outcomes:
    records = evidence.records
    if not records.unit_is_stated:
        raise NotApplicable("The data have no unit.")
    known = np.ones(len(records), bool)
    known[failing(evidence, "unit-unknown")] = False
    unconvertible = known & (records.intended.coverage == Coverage.UNCONVERTIBLE.value)
    if len(index := np.flatnonzero(unconvertible)):
        groups = (records.intended.by_group[g] for g in np.flatnonzero(records.groups.count(index)))
        yield Cause(
            f"The values of {phrases.some_records(records, index)} are in"
            f" {listing(records.unit.distinct(index))}, and the intended limit in"
            f" {listing(dict.fromkeys(each.row.unit for each in groups if each.row))}.",
            index,
        )
    if len(index := np.flatnonzero(known & ~unconvertible & records.incompatible_limit_unit)):
        yield Cause(
            f"On {phrases.some_records(records, index)} the unit of the stated limit does not"
            f" convert to that of the value, {listing(records.unit.distinct(index))}.",
            index,
        )
    if pooled := available(pooling_causes, evidence):
        yield from pooled.causes.get("unit-incompatible", [])


@rule(
    "bql-substituted",
    source="data",
    finds="A fabricated concentration, such as 0 or half the limit, in the place of a BQL result.",
    why="No number stands for a BQL result. A substitute claims a precision that the assay never"
    " gave, and changes estimates, residuals and uncertainty.",
    remedy="Leave the value empty and flag the record as BQL, so that a fit can censor it. For"
    " NCA data, declare the rule in DTYPE or under substitution in the config.",
)
def bql_substituted(evidence: Evidence) -> Outcomes:
    records, flagged = evidence.records, flagged_numbers(evidence)

    def holding(index: Ints, noun: str = "") -> str:
        verb = phrases.agree(index, "holds", "hold")
        return f"{phrases.some_records(records, index, noun)} {verb} {breakdown(records, index)}"

    if len(index := unflagged_substitutes(evidence)):
        proof = ", where the source has a BQL result" if records.source_bql[index].all() else ""
        yield Cause(f"{holding(index, 'unflagged record')} as if measured{proof}.", index)
    if len(index := flagged.fabricated):
        yield Cause(f"{holding(index)} as a value.", index)
    if stated := available(stated_limit_causes, evidence):
        yield from stated.causes.get("bql-substituted", [])
    # Where the model's code is known, the fit rules say whether it reads the marker.
    code = evidence.audited and evidence.audited.code
    if len(index := flagged.markers) and not (code and not code.unchecked):
        message = f"{holding(index)} and may enter the fit. It is harmless only if never read."
        remedy = "Make sure that the model censors or drops these records by their flag."
        yield Cause(message, index, Severity.WARNING, remedy=remedy)
    if len(index := flagged.declared):
        remedy = "Nothing to mend for NCA. Do not pass these numbers to a censored fit."
        yield Cause(f"{holding(index)}, as declared.", index, Severity.NOTE, remedy=remedy)
    yield from suspicious_values(records)


@rule(
    "quantified-below-limit",
    source="data",
    finds="A quantified value under its limit that is no usual substitute.",
    why="An assay does not quantify under its limit, so the value, the flag, the limit or a unit"
    " is wrong. Censoring again at a higher limit must take such values with it.",
    remedy="Flag the record as BQL, or correct its limit.",
)
def quantified_below_limit(evidence: Evidence) -> Outcomes:
    records = evidence.records
    if np.isnan(records.known_limit).all():
        raise NotApplicable("No limit is known.")
    under = np.zeros(len(records), bool)
    under[failing(evidence, "quantified-below-limit")] = True
    under[unflagged_substitutes(evidence)] = under[off_unit_values(evidence).index] = False
    assumed = records.censored_by_value & (records.options.bql_by_value is None)
    if len(index := np.flatnonzero(assumed)) and not (evidence.audited and evidence.audited.code):
        message = (
            f"The file has no flag, and {count(len(index), 'value')} under the limit column"
            f" {phrases.agree(index, 'was', 'were')} taken as BQL. That is right only if the model"
            " tests the value against the limit."
        )
        remedy = "Audit the model, or set bql_by_value in the config to true or false."
        yield Cause(message, index, Severity.WARNING, remedy=remedy)
    if len(index := np.flatnonzero(under & ~records.source_bql)):
        yield Cause(
            f"{phrases.some_records(records, index)} {phrases.agree(index, 'lies', 'lie')} under"
            f" the limit of {phrases.limits(records, index, records.known_limit[index])}:"
            f" {phrases.limits(records, index, records.number.values[index])}."
            + _likely_cause(records, index),
            index,
        )


def _likely_cause(records: Records, index: Ints) -> str:
    value = records.to_concentration(records.number.values[index])
    limit = records.to_concentration(records.known_limit[index])
    if (value < 0).sum() > max(2, len(index) / 4):
        return " If the values are logarithms, say so with --scale."
    if len(index) >= 10 and (value * FACTORS[0] >= limit).all() and (value * 100 < limit).any():
        return " None would with a limit 1,000 times lower: check its unit."
    return ""


@rule(
    "quantified-above-limit",
    source="data",
    severity=Severity.WARNING,
    finds="A quantified value over its upper limit, with no dilution to explain it.",
    why="A result over the calibration range is an extrapolation unless the sample was diluted.",
    remedy="Give the dilution factor in a dilution column, or mark the result as above the limit.",
)
def quantified_above_limit(evidence: Evidence) -> Outcomes:
    records = evidence.records
    if "upper_limit" not in records.roles and np.isnan(records.intended.per_group("uloq")).all():
        raise NotApplicable("No upper limit is known.")
    if len(index := failing(evidence, "quantified-above-limit")):
        yield Cause(
            f"{phrases.some_records(records, index)} {phrases.agree(index, 'lies', 'lie')} over"
            f" the upper limit: {phrases.limits(records, index, records.number.values[index])}.",
            index,
        )


@rule(
    "status-conflict",
    source="data",
    finds="A flag, a result text and a value that disagree, or a status code that is unknown.",
    why="Programs differ in which of them they read. Codes differ too: 2 has meant BQL after the"
    " dose, a missing sample, and a result above the upper limit.",
    remedy="Make flag, text and value agree with the laboratory's report.",
)
def status_conflict(evidence: Evidence) -> Outcomes:
    records = evidence.records
    declare = "Say what each code means under status_codes in the config."
    if len(index := np.flatnonzero(records.unknown_code)):
        flag = records.table[(*records.layout.flags, *records.layout.above_flags)[0]]
        message = f"{flag.name} has an unknown code on {count(len(index), 'record')}: "
        yield Cause(f"{message}{phrases.cells(flag, index)}.", index, remedy=declare)
    if len(index := np.flatnonzero(records.conflicting & ~records.unknown_code)):
        others = filter(None, map(records.table.find, ("--STAT", "DTYPE")))
        layout = records.layout
        names = (layout.roles["value"], *layout.texts, *layout.flags, *layout.above_flags, *others)
        example = listing(
            f"{name} {phrases.cells(records.table[name], index[:1])}" for name in names
        )
        where = f"{records.table.row_word} {records.table.rows[index[0]]}"
        message = f"The status of {count(len(index), 'record')} is given in two ways: {where} has"
        yield Cause(f"{message} {example}.", index)
    if len(index := flagged_numbers(evidence).above_limit):
        yield Cause(
            f"{phrases.some_records(records, index)} {phrases.agree(index, 'holds', 'hold')}"
            " a value over the limit:"
            f" {phrases.limits(records, index, records.number.values[index])}.",
            index,
        )
    bound = records.own_limit.values - records.own_limit.rounding
    if len(index := np.flatnonzero(records.above & (bound <= records.known_limit))):
        yield Cause(
            f"{count(len(index), 'record')} marked as above the upper limit"
            f" {phrases.agree(index, 'holds', 'hold')} the lower limit. In brms, -1 means BQL.",
            index,
            remedy=declare,
        )
    upper = records.upper_limit.otherwise(
        Stated(records.to_scale(records.intended.uloq), np.zeros(1))
    )
    under = records.above & (
        records.number.values + records.number.rounding < upper.values - upper.rounding
    )
    if len(
        index := np.flatnonzero(under & (records.number.values != 0) & ~records.own_limit.given)
    ):
        yield Cause(
            f"{phrases.some_records(records, index, 'record')} marked as above the upper limit"
            f" {phrases.agree(index, 'holds', 'hold')} a value under it:"
            f" {phrases.limits(records, index, records.number.values[index])}.",
            index,
        )
    yield from standardisation(evidence).differing


@rule(
    "value-unreadable",
    source="data",
    finds="A result that is neither a number nor a known word.",
    why="Read as a blank, it would drop a record unseen. ND may mean not detected or not done.",
    remedy="Correct the cell, or say what the word means under status_codes in the config.",
)
def value_unreadable(evidence: Evidence) -> Outcomes:
    records = evidence.records
    index = np.setdiff1d(failing(evidence, "value-unreadable"), _logs_of_zero(records), True)
    if len(index := index[~records.unknown_code[index]]):
        yield Cause(
            f"The result of {count(len(index), 'record')} cannot be read:"
            f" {phrases.cells(records.result, index)}.",
            index,
        )


def _logs_of_zero(records: Records) -> Ints:
    if records.scale == "linear":
        return np.empty(0, np.intp)
    is_infinite = records.result.is_in(["-INF", "-INFINITY"])
    return np.flatnonzero(is_infinite & (records.status == Status.UNREADABLE))


@rule(
    "nonpositive-on-log-scale",
    source="data",
    finds="A quantified value or a limit that a log model cannot take.",
    why="Zero and negative numbers have no logarithm. Programs drop such a record, or replace it.",
    remedy="Flag the record as BQL at a positive limit, or use a model on the linear scale.",
)
def nonpositive_on_log_scale(evidence: Evidence) -> Outcomes:
    records, lognormal = evidence.records, lognormal_records(evidence)
    if records.scale == "linear" and not lognormal.any():
        raise NotApplicable("Nothing is logged.")
    bound = np.where(records.bql, records.known_limit, records.number.values)
    nonpositive = lognormal & (bound <= 0) & ~records.above
    nonpositive[_logs_of_zero(records)] = True
    nonpositive[unflagged_substitutes(evidence)] = False
    if len(index := np.flatnonzero(nonpositive)):
        message = f"The value or limit of {phrases.some_records(records, index)} has no logarithm."
        yield Cause(message, index)


@rule(
    "source-mismatch",
    source="data",
    finds="A record whose value, status, limit, assay or period differs from the source."
    " So is a quantified result there that the data lack; a lost BQL result is a warning.",
    why="Only the source can show that a BQL result was replaced or lost on the way to the"
    " modelling file.",
    remedy="Derive the record again from the laboratory's results.",
)
def source_mismatch(evidence: Evidence) -> Outcomes:
    return reconcile(evidence)


@rule(
    "duplicate-record",
    source="data",
    severity=Severity.WARNING,
    finds="The same sample twice.",
    why="A fit counts it twice, and takes the two for independent measurements.",
    remedy="Remove the repeat, or add the column that tells the samples apart.",
)
def duplicate_record(evidence: Evidence) -> Outcomes:
    return duplicates(evidence)
