"""Where a fit's likelihood is as it was meant, and weak all the same."""

from collections.abc import Iterator

import numpy as np

from assay_audit.analysis import phrases
from assay_audit.analysis.cause import Cause
from assay_audit.analysis.evidence import Evidence, NotApplicable
from assay_audit.analysis.subjects.agreement import agreement
from assay_audit.analysis.subjects.problems import evaluating, evaluations, run_of
from assay_audit.analysis.subjects.reproduction import named, records_of
from assay_audit.core.arrays import gather
from assay_audit.core.wording import number
from assay_audit.estimation.by_row import correlated_rows
from assay_audit.estimation.exact import exact

_UNSTABLE = 0.5
"""The width of a range, in -2 log L, from which it can sway a comparison of models."""
_ROUGHLY = 5
"""Times the usual error of an integral: two digits of the distance are shown."""


def unstable_subjects(evidence: Evidence) -> Iterator[Cause]:
    run, found = run_of(evidence), agreement(evidence)
    if not (run.reported and found.conventions.approximates):
        raise NotApplicable("There is no objective that rests on the conditional modes.")
    low, high = found.ranges
    if not (unstable := high - low > _UNSTABLE).any():
        return
    with evaluating():
        start, seed = found.computed.at_modes.modes, evidence.request.seed
        integral = exact(run.coded.only(unstable), start, seed=seed, looseness=_ROUGHLY)
    distance = found.computed.values - found.conventions.offsets(run.coded) - integral.subjects
    each = [
        f" Subject {run.subjects[at]} has {number(low[at], 4)} to {number(high[at], 4)}, and the"
        f" value taken is {distance[at]:+.2f} from the exact integral."
        for at in np.argsort(np.where(unstable, low - high, 0))[: min(unstable.sum(), 3)]
    ]
    message = f"The objective of {named(run, unstable)} depends on where the search stops."
    place = evidence.records.table.label, list[int]()  # It is about subjects, not their rows.
    yield Cause(message + "".join(each), records_of(run, unstable), place=place)


def censored_with_partners(evidence: Evidence) -> Iterator[Cause]:
    run = run_of(evidence)
    if run.coded.correlation is None:
        raise NotApplicable("The model has no correlated residuals.")
    if not run.template.scoring.censored.any():
        return
    found = evaluations(evidence).objective(run.coded, run.conventions.modes_by)
    with evaluating():
        linked = correlated_rows(run.template.within(found.subpopulation), found.modes)
    rows = gather(linked & run.template.scoring.censored, run.template_rows, False)
    if len(index := np.flatnonzero(rows & evidence.records.in_fit)):
        who = phrases.records_are(evidence.records, index)
        yield Cause(f"{who} scored as independent of records that share their residual.", index)
