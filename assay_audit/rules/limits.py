"""Rules on the limit that is used, in the data or in the fit, and on the limits table."""

import numpy as np

from assay_audit.analysis import phrases
from assay_audit.analysis.cause import Cause
from assay_audit.analysis.data.pooling import pooling_causes
from assay_audit.analysis.data.stated_limits import limit_coverage, stated_limit_causes
from assay_audit.analysis.data.validation import failing
from assay_audit.analysis.data.value_units import value_unit_causes
from assay_audit.analysis.evidence import Evidence, NotApplicable
from assay_audit.core.findings import Severity
from assay_audit.core.wording import count, listing, quoted
from assay_audit.data.intended import Coverage
from assay_audit.data.limits import Limits
from assay_audit.data.records import Records
from assay_audit.rules.causes import fit_analyses
from assay_audit.rules.rule import Outcomes, diagnosed, rule


def _used_limit(name: str, evidence: Evidence) -> Outcomes:
    yield from diagnosed(name, evidence, limit_coverage)
    analyses = (stated_limit_causes, value_unit_causes, pooling_causes, *fit_analyses(evidence))
    if evidence.audited and name == "wrong-unit":
        from assay_audit.analysis.code.units import mixed_unit_causes

        analyses += (mixed_unit_causes,)
    if evidence.audited and name == "wrong-scale":
        from assay_audit.analysis.code.scale import unlogged_value_causes

        analyses += (unlogged_value_causes,)
    yield from diagnosed(name, evidence, *analyses)


@rule(
    "common-limit",
    source="data",
    finds="One limit, such as the largest, for all BQL records of an analyte that has several.",
    why="A BQL result says that the concentration is under its own assay's limit. A higher limit"
    " describes another event: it inflates the probability and makes the fit look better. It is"
    " sound only if the data were censored again at that limit, quantified values included.",
    remedy="Give each record the limit of its own assay and period. If the data were censored"
    " again on purpose, declare it under analysis_lloq in the limits table.",
)
def common_limit(evidence: Evidence) -> Outcomes:
    return _used_limit("common-limit", evidence)


@rule(
    "wrong-scale",
    source="data",
    finds="A limit on another scale than the values: not logged, log10 for log, or logged twice.",
    why="The limit is compared with the prediction on the model's scale. Left unlogged, it"
    " usually gives every BQL record a probability near 1, as if they were dropped.",
    remedy="Transform the limit exactly as the observations are transformed.",
)
def wrong_scale(evidence: Evidence) -> Outcomes:
    return _used_limit("wrong-scale", evidence)


@rule(
    "wrong-unit",
    source="data",
    finds="A limit, or an assay's values, off by a unit conversion.",
    why="Value, limit and prediction must be in one unit. A limit 1,000 times too high makes a"
    " BQL result say nothing, and one too low makes it nearly impossible.",
    remedy="Convert the limit to the unit of the values.",
)
def wrong_unit(evidence: Evidence) -> Outcomes:
    return _used_limit("wrong-unit", evidence)


@rule(
    "wrong-limit",
    source="data",
    finds="Any other limit than the intended one, such as another period's.",
    why="The probability of a BQL result depends on the limit that held for that sample.",
    remedy="Give each record the limit of its assay, period, run and dilution. If the data are"
    " right, correct the limits table.",
)
def wrong_limit(evidence: Evidence) -> Outcomes:
    return _used_limit("wrong-limit", evidence)


def _table(records: Records) -> Limits:
    limits = records.limits
    if limits is None or limits.table is None:
        raise NotApplicable("No limits table was given.")
    return limits


@rule(
    "limit-unmapped",
    source="data",
    finds="An assay and period that the limits table does not cover.",
    why="Without an intended limit, nothing about these records can be confirmed.",
    remedy="Add a row to the limits table, with none for an end point that has no limit, or mend"
    " the spelling of a key.",
)
def limit_unmapped(evidence: Evidence) -> Outcomes:
    records = evidence.records
    limits, match = _table(records), records.intended.match
    assert match
    if len(index := np.flatnonzero(records.intended.coverage == Coverage.UNMAPPED.value)):
        columns = list(match.keys.values())
        if any(row.dated for row in limits.rows) and (date := records.column("date")):
            columns.append(date)
        first = records.groups.first[np.flatnonzero(records.groups.count(index))]
        keys = (", ".join(f"{c.name} {quoted(c[record])}" for c in columns) for record in first)
        named = f": {listing(dict.fromkeys(keys), 4)}" if columns else ""
        yield Cause(f"No row of {limits.label} covers {count(len(index), 'record')}{named}.", index)


@rule(
    "limit-conflict",
    source="data",
    finds="Two limits for one record: in the limits table, or in the result text or a CENS value"
    " against the limit column.",
    why="A program reads one of them and a reviewer the other. A higher limit in the text often"
    " means a diluted sample, which is only known to be under that higher limit.",
    remedy="Settle the limit from the laboratory's report, and write that one everywhere. Give"
    " dilutions in a dilution column.",
)
def limit_conflict(evidence: Evidence) -> Outcomes:
    records = evidence.records
    match, limits = records.intended.match, records.limits
    index = np.flatnonzero(records.intended.coverage == Coverage.CONFLICT.value)
    if match and limits and len(index):
        rivals = [
            listing(f"{limits.rows[place].line} ({limits.rows[place]})" for place in places)
            for places in dict.fromkeys(match.rivals.values())
        ]
        yield Cause(
            f"Rows of {limits.label} that are equally specific give"
            f" {phrases.some_records(records, index)} different limits: lines"
            f" {'; '.join(rivals[:3])}.",
            index,
            remedy="Delete one of the rows, or add a key or dates that tell them apart.",
        )
    for outcome in diagnosed("limit-conflict", evidence, stated_limit_causes, pooling_causes):
        if not (match and isinstance(outcome, NotApplicable)):
            yield outcome


@rule(
    "limit-missing",
    source="data",
    finds="A BQL record whose limit column is empty.",
    why="A BQL result says only that the concentration is under a limit. Without that limit, its"
    " probability cannot be computed.",
    remedy="Fill in the LLOQ of the record's assay and period from the laboratory's report.",
)
def limit_missing(evidence: Evidence) -> Outcomes:
    records = evidence.records
    if "limit" not in records.roles and not records.layout.value_is_limit:
        raise NotApplicable("The data have no limit column.")
    name = records.roles.get("limit", records.roles["value"])
    lacking = np.zeros(len(records), bool)
    lacking[failing(evidence, "limit-missing")] = True
    lacking &= ~records.incompatible_limit_unit
    if records.layout.value_is_limit:
        lacking |= records.bql & ~records.own_limit.given
    if len(index := np.flatnonzero(lacking & ~records.has_no_limit)):
        name = name if not records.column_limit.given[index].all() else records.roles["value"]
        yield Cause(f"{name} holds no limit on {phrases.some_records(records, index)}.", index)
    elif "limit" in records.roles and np.isnan(records.known_limit).all():
        index = np.flatnonzero(~records.has_no_limit & ~records.incompatible_limit_unit)
        if len(index):
            message = f"{name} is empty on all {count(len(index), 'record')}. None of them is BQL."
            yield Cause(message, index, Severity.WARNING)


@rule(
    "limit-unused",
    source="data",
    severity=Severity.WARNING,
    finds="A row of the limits table that matches no record.",
    why="It is often a typing slip, and then its records get a more general row's limit.",
    remedy="Mend the row's keys, or delete it if these data do not need it.",
)
def limit_unused(evidence: Evidence) -> Outcomes:
    limits = _table(evidence.records)
    users = [each for each in evidence.pooled if each.limits is limits] or [evidence.records]
    matched = {
        place for each in users if each.intended.match for place in each.intended.match.matched
    }
    unused = [row for place, row in enumerate(limits.rows) if place not in matched]
    if unused and users[0] is evidence.records:
        keys = (
            ", ".join(f"{k} {quoted(v)}" for k, v in row.keys.items()) or "its dates"
            for row in unused
        )
        selected = any(each.options.where for each in users)
        yield Cause(
            f"No record matches {count(len(unused), 'row')} of the limits: {listing(keys, 4)}.",
            np.empty(0, np.intp),
            Severity.NOTE if selected else None,
            place=(limits.label, [row.line for row in unused]),
        )
