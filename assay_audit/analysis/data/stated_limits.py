"""The limits that the data state, against the intended ones and against each other."""

from dataclasses import replace

import numpy as np

from assay_audit.analysis import phrases
from assay_audit.analysis.cause import Cause, Diagnosis
from assay_audit.analysis.data.substitution import (
    flagged_numbers,
    limits_on_scale,
    substitute_limits,
)
from assay_audit.analysis.evidence import Evidence, NotApplicable, analysis
from assay_audit.analysis.mistakes.mistake import LIMIT_RULES
from assay_audit.analysis.mistakes.stated import NamedLimit, limit_cause, name_limits
from assay_audit.core.arrays import Bools, Floats
from assay_audit.core.findings import Severity
from assay_audit.core.wording import listing
from assay_audit.data.intended import Coverage
from assay_audit.data.numbers import plain_numbers
from assay_audit.data.records import Records
from assay_audit.data.stated import Stated


@analysis
def limit_coverage(evidence: Evidence) -> Diagnosis:
    """Whether there is a confirmed intended limit to compare each record's limit with."""
    reason = _why_uncovered(evidence.records)
    unchecked = dict.fromkeys(LIMIT_RULES, reason) if reason else {}
    return Diagnosis(unchecked=unchecked, sources=("data", "fit"))


def _why_uncovered(records: Records) -> str:
    limits = records.limits
    if limits is None:
        return (
            "No intended limits were given. Give --limits FILE (init drafts one), or --lloq with"
            " the assay's limit, or --lloq none."
        )
    in_use = [
        records.intended.by_group[g] for g in np.flatnonzero(records.groups.count(records.in_fit))
    ]
    if not in_use:
        return "The file excludes every record."
    if lines := sorted({each.row.line for each in in_use if each.row and not each.row.confirmed}):
        return (
            f"The limits on line {listing(lines)} of {limits.label} are UNCONFIRMED. Compare them"
            " with the laboratory's report, and name that report under 'source'."
        )
    if any(each.coverage > Coverage.NO_LIMIT for each in in_use):
        return "Some records have no intended limit in their unit: mend the findings on them."
    return ""


@analysis
def stated_limit_causes(evidence: Evidence) -> Diagnosis:
    records = evidence.records
    diagnosis = Diagnosis(sources=("data",))
    used = records.stated_limit
    if flagged_numbers(evidence).as_limit.any():
        used = used.otherwise(records.number.only(~np.isnan(limits_on_scale(evidence))))
    _censoring_again(records, diagnosis)
    _without_a_limit(evidence, diagnosis)
    _upper_limits(records, diagnosis)
    if not (used.given.any() or records.own_limit.given.any() or diagnosis.causes):
        raise NotApplicable("The data state no limits.")
    unexplained = _name_wrong_limits(records, used, _conflicts(records), diagnosis)
    _report_conflicts(records, unexplained, diagnosis)
    _contradictions(records, diagnosis)
    return diagnosis


def _name_wrong_limits(
    records: Records, used: Stated, conflicting: Bools, diagnosis: Diagnosis
) -> Bools:
    """Add each cause, and return the conflicts that none of them explains."""
    expected = records.to_scale(records.intended.lloq)
    # Where no limit is intended, a CENS value can still be half of the limit column's.
    if (by_column := conflicting & np.isnan(expected)).any():
        expected = np.where(by_column, records.column_limit.values, expected)
    if (nominal := _nominal_is_right(records)).any():
        used = used.only(~nominal)
    further = []
    if records.layout.value_is_limit:
        further = substitute_limits(records, expected, ~records.text_limit.given)
    unexplained = conflicting.copy()
    for named in name_limits(records, used, expected, further=further):
        if named.rule == "bql-substituted":
            cause = _substitute_as_limit(records, named, expected)
        else:  # Where the record's two limits differ, a limit with no cause is their conflict.
            is_conflict = conflicting if named.rule == "wrong-limit" else by_column
            index = named.index[~is_conflict[named.index]]
            if not len(index):
                continue
            verb = phrases.agree(index, "carries", "carry")
            cause = limit_cause(records, replace(named, index=index), used, expected, verb)
        diagnosis.add(named.rule, cause)
        unexplained[cause.index] = False
    return unexplained


def _substitute_as_limit(records: Records, named: NamedLimit, expected: Floats) -> Cause:
    assert named.mistake
    index = named.index
    return Cause(
        f"{phrases.some_records(records, index)} {phrases.agree(index, 'holds', 'hold')}"
        f" {named.mistake.how}. The software takes that number for the limit, which is"
        f" {phrases.limits(records, index, expected[index])}.",
        index,
        remedy="Put the record's own limit in the value column of each censored record.",
    )


def _nominal(records: Records) -> Floats:
    return records.to_scale(records.intended.per_group("nominal"))[records.groups.codes]


def _nominal_is_right(records: Records) -> Bools:
    """Quantified records may keep the assay's limit where dilution or censoring again raise it."""
    intended = records.intended
    if not intended.raised.any():
        return np.zeros(1, bool)
    diluted = records.to_scale(intended.per_group("nominal") * intended.per_group("dilution"))
    column = records.column_limit
    return ~records.bql & (
        column.equals(_nominal(records)) | column.equals(diluted[records.groups.codes])
    )


def _conflicts(records: Records) -> Bools:
    own, column = records.own_limit, records.column_limit
    if not own.given.any():
        return np.zeros(len(records), bool)
    differs = records.bql & own.differs_from(column.values, column.rounding)
    differs |= records.above & own.differs_from(
        records.upper_limit.values, records.upper_limit.rounding
    )
    if differs.any():
        dilution = records.intended.dilution
        stated = np.where(records.above, records.upper_limit.values, column.values)
        differs &= ~own.equals(records.to_scale(records.to_concentration(stated) * dilution))
        raised = records.to_scale(records.intended.lloq)
        differs &= ~(column.equals(_nominal(records)) & own.equals(raised))
    return differs & ~records.has_no_limit


def _report_conflicts(records: Records, conflicting: Bools, diagnosis: Diagnosis) -> None:
    if len(index := np.flatnonzero(conflicting)):
        column = Stated.otherwise(records.column_limit.only(records.bql), records.upper_limit)
        where = "text" if records.text_limit.given[index].all() else "value"
        message = (
            f"On {phrases.some_records(records, index)} the result's {where} gives the limit as"
            f" {phrases.limits(records, index, records.own_limit.values[index])}, and the limit"
            f" column as {phrases.limits(records, index, column.values[index])}."
        )
        diagnosis.add("limit-conflict", Cause(message, index))


def _contradictions(records: Records, diagnosis: Diagnosis) -> None:
    """Two texts with two limits, and an interval that ends on the wrong side of its limit."""
    first = records.text_limit
    for other in list(records.text_limits.values())[1:]:
        if len(index := np.flatnonzero(first.differs_from(other.values, other.rounding))):
            limits = (phrases.limits(records, index, each.values[index]) for each in (first, other))
            message = "The result texts of {} give the limit as {}, and as {}."
            cause = Cause(message.format(phrases.some_records(records, index), *limits), index)
            diagnosis.add("limit-conflict", cause)
    name = records.table.find("LIMIT")
    if name and records.layout.value_is_limit and name not in records.roles.values():
        beyond = plain_numbers(records.table[name]) - records.number.values
        empty = (records.bql & (beyond >= 0) & (records.number.values != 0)) | (
            records.above & (beyond <= 0)
        )
        if len(index := np.flatnonzero(empty)):
            message = f"On {phrases.some_records(records, index)}, {name} leaves an empty interval."
            remedy = f"Put the limit in the value column, and the interval's far end in {name}."
            diagnosis.add("limit-conflict", Cause(message, index, remedy=remedy))


def _upper_limits(records: Records, diagnosis: Diagnosis) -> None:
    if not records.above.any():
        return
    used = records.own_limit.otherwise(records.upper_limit).only(records.above)
    intended = records.to_scale(records.intended.uloq)
    # A lower limit there is a flag with the wrong sign, which is reported as such.
    wrong = used.differs_from(intended) & ~(used.values - used.rounding <= records.known_limit)
    if len(index := np.flatnonzero(wrong)):
        message = (
            f"{phrases.some_records(records, index)} {phrases.agree(index, 'is', 'are')} above"
            f" {phrases.limits(records, index, used.values[index])}; the right upper limit is"
            f" {phrases.limits(records, index, intended[index])}."
        )
        diagnosis.add("wrong-limit", Cause(message, index))


def _censoring_again(records: Records, diagnosis: Diagnosis) -> None:
    intended = records.intended
    raised = intended.per_group("lloq") > intended.per_group("nominal") * intended.per_group(
        "dilution"
    )
    if not raised.any():
        return
    affected = raised[records.groups.codes]
    if (
        affected
        & records.quantified
        & records.in_fit
        & (records.number.values < records.known_limit)
    ).any():
        return  # It is not sound, and the survivors are reported as under their limit.
    if len(
        index := np.flatnonzero(
            affected & records.bql & ~records.stated_limit.differs_from(records.known_limit)
        )
    ):
        message = (
            f"{phrases.some_records(records, index)} {phrases.agree(index, 'is', 'are')} censored"
            f" again at {phrases.amounts(records, index, intended.lloq[index])}, as analysis_lloq"
            " declares. No quantified value survives under it."
        )
        remedy = "Nothing to mend. State the higher limit in the analysis report."
        diagnosis.add("common-limit", Cause(message, index, Severity.NOTE, remedy=remedy))


def _without_a_limit(evidence: Evidence, diagnosis: Diagnosis) -> None:
    """`none` is a claim, which a stated limit or the fit's censoring contradicts."""
    records, fit = evidence.records, evidence.audited
    if not records.has_no_limit.any():
        return
    stated = records.text_limit.only(records.bql).otherwise(records.column_limit)
    censored = np.zeros(len(records), bool)
    if fit and (treated := fit.code.treatments if fit.code else fit.scoring):
        censored = records.has_no_limit & records.in_fit & treated.censored & ~stated.given
    remedy = "Give the end point its limit. If it has none, empty its limit cells and its flags."
    if len(index := np.flatnonzero(records.has_no_limit & stated.given)):
        message = (
            f"The intended limits say that {phrases.some_records(records, index)}"
            f" {phrases.agree(index, 'has', 'have')} none, but the data state"
            f" {phrases.limits(records, index, stated.values[index])}."
        )
        diagnosis.add("wrong-limit", Cause(message, index, remedy=remedy))
    if len(index := np.flatnonzero(censored)):
        message = (
            f"The fit censors {phrases.some_records(records, index)}, but the intended limits say"
            " that there is no limit."
        )
        diagnosis.add("wrong-limit", Cause(message, index, remedy=remedy))
    index = np.flatnonzero(records.bql & records.has_no_limit & ~stated.given & ~censored)
    if not len(index):
        return
    message = (
        f"{phrases.some_records(records, index)} {phrases.agree(index, 'is', 'are')} marked as"
        " censored, but the intended limits say that there is none."
    )
    remedy = "Give the end point its limit, or clear the flag if it came from another end point."
    # With a number, the flag may be inherited from the concentrations, or mark a time to event.
    has_numbers = records.number.given[index].all()
    severity = Severity.WARNING if has_numbers else None
    diagnosis.add("wrong-limit", Cause(message, index, severity, remedy=remedy))
    if has_numbers and records.has_no_limit.all():
        diagnosis.unchecked["wrong-limit"] = "Records are censored, but no limit was given."
