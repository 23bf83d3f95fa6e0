"""Faults that are no errors on some records: excluded, planned for, or never read."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from assay_audit.analysis.cause import Cause
from assay_audit.analysis.data.substitution import flagged_numbers, holds
from assay_audit.analysis.evidence import Evidence, available
from assay_audit.analysis.mistakes.mistake import LIMIT_RULES
from assay_audit.core.arrays import Bools
from assay_audit.core.findings import Severity
from assay_audit.data.settings import Substitution
from assay_audit.rules.rule import Rule

_SUBSTITUTIONS: dict[str | None, Substitution] = {
    "M5": "half-limit",
    "M6": "half-limit",
    "M7": "zero",
    "M7+": "zero",
}


def spared(rule: Rule, evidence: Evidence, cause: Cause) -> Iterator[Cause]:
    """The cause as an error on the records where it is one, and as a warning on the others."""
    if (cause.severity or rule.severity) != Severity.ERROR or cause.records or not len(cause.index):
        yield cause
        return
    in_data, plan = (cause.source or rule.source) == "data", evidence.request.method
    excuses = []
    if rule.name in ("bql-substituted", "substituted-density") and plan in _SUBSTITUTIONS:
        remedy = f"Nothing to mend if {plan} is meant. M3 avoids the bias of a substitute."
        excuses.append((_as_planned(evidence, in_data), f"That is the plan, {plan}.", remedy, True))
    if in_data and evidence.audited:
        remedy = "Nothing to mend for this fit. Another model, or a plot, may read these numbers."
        words = "The likelihood never reads these numbers."
        excuses.append((_never_read(rule, evidence), words, remedy, False))
    left = records = np.ones(len(cause.index), bool)
    if in_data:
        left = records = evidence.records.in_fit[cause.index]
    if not left.any():
        message = f"{cause.message} They are excluded from the fit."
        yield replace(cause, message=message, severity=Severity.WARNING)
        return
    message = cause.message
    if not left.all():
        message += f" Of these, {(~left).sum():,} are excluded from the fit, and are not listed."
    for excused, words, remedy, planned in excuses:
        if (part := left & excused[cause.index]).any():
            some = "" if (part == records).all() else f" This finding lists {part.sum():,} of them."
            yield replace(
                cause,
                message=f"{message}{some} {words}",
                index=cause.index[part],
                severity=Severity.WARNING,
                remedy=remedy,
                code=cause.code and replace(cause.code, corrected=None),
                planned=planned,
            )
            left = left & ~part
    if left.any():
        some = "" if (left == records).all() else f" This finding lists {left.sum():,} of them."
        yield replace(cause, message=message + some, index=cause.index[left])


def _as_planned(evidence: Evidence, in_data: bool) -> Bools:
    records, plan = evidence.records, evidence.request.method
    assert plan
    if in_data:
        return holds(records, np.arange(len(records)), _SUBSTITUTIONS[plan])
    from assay_audit.analysis.methods.named import methods

    named = available(methods, evidence)
    return ~named.departures(plan) if named else np.zeros(len(records), bool)


def _never_read(rule: Rule, evidence: Evidence) -> Bools:
    """The stand-ins on flagged records that this rule takes for a fault, and the fit ignores."""
    from assay_audit.analysis.methods.used import used

    records, flagged = evidence.records, flagged_numbers(evidence)
    stand_in = np.zeros(len(records), bool)
    if rule.name == "bql-substituted":
        stand_in = records.bql & ~records.censored_by_value
    elif rule.name in LIMIT_RULES:
        stand_in = flagged.as_limit
    elif rule.name == "status-conflict":
        # Over the limit, only a number that records share is no measurement with a wrong flag.
        over = flagged.above_limit
        _, code, shared = np.unique(records.number.values[over], False, True, True)
        stand_in[over[shared[code] > 1]] = True
        stand_in &= ~records.conflicting & ~records.unknown_code
    found = available(used, evidence) if stand_in.any() else None
    return stand_in & found.ignores_value if found else np.zeros(len(records), bool)
