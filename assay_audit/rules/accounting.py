"""What the findings mean for a fit: their cost, their limits, and whether they entered it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from assay_audit.analysis import gaps
from assay_audit.analysis.cause import Cause
from assay_audit.analysis.evidence import Evidence, Gap, available
from assay_audit.analysis.methods.used import used
from assay_audit.analysis.mistakes.mistake import LIMIT_RULES, NEGLIGIBLE
from assay_audit.core.arrays import Ints
from assay_audit.core.findings import Severity
from assay_audit.core.results import GapShare
from assay_audit.rules.raised import Raised

_SEVERAL_SUBJECTS = ("not-reproduced", "integration-order", "stale-files", "estimation-method")
"""They are about whole subjects or runs, and explain no record's scoring."""
_OWNING_WARNINGS = ("bql-dropped", "prediction-guard")
_OF_THE_LIMITS_TABLE = ("limit-unmapped", "unit-unknown", "unit-incompatible")
"""They leave the fit unchecked, and do not show it to be wrong."""


def _claims(evidence: Evidence, raised: Sequence[Raised]) -> dict[int, Ints]:
    """The records whose gap each finding may own, by its place, in the order of precedence."""
    tolerated, claims = gaps.differences(evidence).tolerated, {}
    for place, each in enumerate(raised):
        rule, index = each.finding.rule, each.cause.index
        if each.cause.records or rule in (*_SEVERAL_SUBJECTS, *_OF_THE_LIMITS_TABLE):
            continue
        if (
            each.finding.severity == Severity.ERROR
            or each.cause.planned
            or rule in _OWNING_WARNINGS
        ):
            claims[place] = index
        elif rule == "probability-offset":
            claims[place] = index[tolerated[index]]

    def precedence(place: int) -> tuple[bool, ...]:
        finding = raised[place].finding
        is_error = finding.severity == Severity.ERROR
        return finding.rule == "method-mismatch", not is_error, finding.source == "data"

    return {place: claims[place] for place in sorted(claims, key=precedence)}


def remainder(evidence: Evidence, raised: Sequence[Raised]) -> Cause | None:
    try:
        return gaps.remainder(evidence, list(_claims(evidence, raised).values()))
    except Gap:
        return None


def shares(evidence: Evidence, raised: Sequence[Raised]) -> list[GapShare]:
    try:
        claims = _claims(evidence, raised)
        found = gaps.shares(evidence, list(claims.values()))
    except Gap:
        return []
    places, result = list(claims), []
    for each in found:
        place = None if isinstance(each.owner, str) else places[each.owner]
        owner = str(each.owner) if place is None else raised[place].finding.rule
        result.append(GapShare(owner=owner, finding=place, records=each.records, cost=each.cost))
    return result


def annotated(evidence: Evidence, raised: Raised, cost: float | None) -> Raised:
    """With its cost, the limit used on each record, and the records where it hardly shows."""
    records, index, finding = evidence.records, raised.cause.index, raised.finding
    if raised.cause.records or raised.cause.place or not (theirs := available(used, evidence)):
        return raised
    limits = records.to_concentration(theirs.limit[index])
    if not np.isnan(limits).all():
        tidy = {each: float(f"{each:.7g}") for each in np.unique(limits[~np.isnan(limits)])}
        finding = replace(finding, limit_used=list(map(tidy.get, limits.tolist())))
    if cost is not None:
        small = np.abs(gaps.differences(evidence).of_records[index]) < NEGLIGIBLE
        small |= np.isin(index, raised.cause.unseen)
        if finding.rule in ("probability-offset", *_OWNING_WARNINGS) or is_mended(evidence, raised):
            rows = records.table.rows[index[small]].tolist()
            finding = replace(finding, cost=cost, negligible_rows=rows)
    return replace(raised, finding=finding)


def entered_the_fit(evidence: Evidence, raised: Raised) -> bool:
    """Whether a fault of the data is in the likelihood too."""
    records, index, rule = evidence.records, raised.cause.index, raised.finding.rule
    if raised.cause.records or rule in _OF_THE_LIMITS_TABLE:
        return False
    entered = records.in_fit[index]
    if rule in (*LIMIT_RULES, "limit-missing", "limit-conflict"):
        # The model may take its limits from elsewhere. Values in a wrong unit always enter.
        stated, changed = records.stated_limit[index], available(gaps.rescored, evidence)
        of_values = (rule == "wrong-unit") & ~stated.differs_from(records.known_limit[index])
        entered = entered & (changed is None or of_values | changed[index])
    return bool(entered.any())


def is_mended(evidence: Evidence, raised: Raised) -> bool:
    """Whether the reference is without this fault."""
    changed = available(gaps.rescored, evidence)
    return (
        not raised.cause.records and changed is not None and bool(changed[raised.cause.index].any())
    )


def unmended(evidence: Evidence, raised: Sequence[Raised]) -> list[Raised]:
    """The faults of the fit that the reference has too, BQL results that the data lack included."""
    return [
        each
        for each in raised
        if (each.finding.rule == "source-mismatch" and each.cause.records)
        or (
            each.finding.severity == Severity.ERROR
            and (each.finding.source == "fit" or entered_the_fit(evidence, each))
            and not is_mended(evidence, each)
        )
    ]
