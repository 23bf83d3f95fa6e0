"""The fit against the planned method."""

from collections.abc import Iterator

import numpy as np

from assay_audit.analysis import phrases
from assay_audit.analysis.cause import Cause
from assay_audit.analysis.evidence import Evidence, Gap, NotApplicable, NotChecked
from assay_audit.analysis.methods.named import DEFINITIONS, LINEAR_ONLY, Methods, methods
from assay_audit.core.arrays import Ints
from assay_audit.core.wording import count, listing
from assay_audit.likelihood import Kind


def departures_from_plan(evidence: Evidence) -> Iterator[Cause | Gap]:
    planned, records = evidence.request.method, evidence.records
    if planned is None:
        raise NotApplicable("No method was planned: give --method.")
    named = methods(evidence)
    if not named.bql.any():
        raise NotApplicable("The fit has no BQL record for the planned method to act on.")
    unknown = named.bql & named.used.unknown
    if planned in ("M5", "M6"):
        measured = named.bql & (named.used.scoring.kind == Kind.DENSITY)
        unknown |= measured & np.isnan(records.known_limit)
    if unknown.any():
        yield NotChecked(
            f"The limit or the likelihood of {count(int(unknown.sum()), 'BQL record')} is not"
            " known, so the method is not."
        )
    if not len(index := np.flatnonzero(named.departures(planned) & ~unknown)):
        return
    found = named.found(planned)
    message = f"The plan is {planned}: {DEFINITIONS[planned]}."
    if found and found != "other":
        name = "an interval" if found == "interval" else found
        message += f" The fit uses {name}: {DEFINITIONS[found]}."
    verb = phrases.agree(index, "departs", "depart")
    message += f" {phrases.some_records(records, index)} {verb} from the plan"
    message += f" ({_treated(named, index)})." if found in (None, "other") else "."
    if planned in LINEAR_ONLY and named.logged[index].any():
        message += f" {planned} is not defined on the log scale."
    yield Cause(message, index)


def _treated(named: Methods, index: Ints) -> str:
    scoring, own = named.used.scoring.take(index), named.used.own_moments[index]
    ways = {
        "left out": scoring.kind == Kind.DROPPED,
        "scored as measured": (scoring.kind == Kind.DENSITY) & ~own,
        "scored as measured, with a mean or SD of their own": (scoring.kind == Kind.DENSITY) & own,
        "censored": scoring.censored,
        "given another likelihood": scoring.kind == Kind.CODED,
    }
    return listing(f"{rows.sum():,} {words}" for words, rows in ways.items() if rows.any())
