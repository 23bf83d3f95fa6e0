"""How the fit scores each record, from its code, its printed values or its data."""

from dataclasses import dataclass

import numpy as np

from assay_audit.analysis.evidence import Evidence, NotChecked, analysis
from assay_audit.analysis.records.causes import compared
from assay_audit.analysis.records.recognition import recognised
from assay_audit.analysis.reference import truly_bql
from assay_audit.core.arrays import Bools, Floats
from assay_audit.data.records import Records
from assay_audit.data.times import times
from assay_audit.fits.treatments import ProbedCode, Way, same_limit
from assay_audit.likelihood import Kind, Scoring


@dataclass(frozen=True, eq=False)
class Used:
    """One entry per record. A likelihood of any other form is `Kind.CODED`."""

    scoring: Scoring
    unknown: Bools
    """In the fit, in a way that could not be read."""
    left_out: Bools
    """For being BQL, and not with their subject or study."""
    ignores_value: Bools
    """The number in the value column is shown not to enter the likelihood."""
    inflated: Bools
    """The additive part of the SD is raised by the limit, as in M7+."""
    own_moments: Bools
    """Mean or SD are not those that the record would have if it were quantified."""

    @property
    def limit(self) -> Floats:
        """On the scale of the value column; NaN where a record is not scored at a limit."""
        return np.where(self.scoring.censored, self.scoring.bound, np.nan)


@analysis
def used(evidence: Evidence) -> Used:
    fit, records = evidence.fit, evidence.records
    if fit.code:
        return _from_code(records, fit.code)
    nothing = np.zeros(len(records), bool)
    if fit.pointwise:
        found, result = recognised(evidence), compared(evidence)
        plain = found.as_data
        scoring = found.scoring(plain, np.arange(len(records)))
        unknown = records.in_fit & (
            ~found.comparable | result.unexplained | (not found.established)
        )
    elif fit.scoring:
        scoring, unknown = fit.scoring, nothing
    else:
        raise NotChecked("How the fit scores its records is not known.")
    scoring = scoring.where(records.in_fit, Scoring.of(Kind.DROPPED, np.nan))
    scoring = scoring.where(~unknown, Scoring.of(Kind.CODED, np.nan))
    at_another = scoring.censored & ~records.number.equals(scoring.bound)
    return Used(
        scoring,
        unknown,
        left_out=truly_bql(evidence) & (scoring.kind == Kind.DROPPED),
        ignores_value=at_another & (not records.layout.value_is_limit),
        inflated=nothing,
        own_moments=nothing,
    )


def _from_code(records: Records, code: ProbedCode) -> Used:
    found, way = code.treatments, code.treatments.way
    unknown = records.in_fit & np.isin(way, (Way.UNREAD, Way.LEFT_OUT))
    kind = np.select(
        [way == Way.MEASURED, way == Way.BELOW, way == Way.ABOVE, ~records.in_fit],
        [Kind.DENSITY, Kind.BELOW, Kind.ABOVE, Kind.DROPPED],
        Kind.CODED,
    )
    value = np.where(np.isnan(found.substitute), records.number.values, found.substitute)
    scoring = Scoring.of(
        kind,
        np.where(found.censored, found.limit, value),
        far_end=found.far_end,
        floor=np.fmax(found.lowest, -np.inf),
        ceiling=np.fmin(found.highest, np.inf),
    )
    inflated = same_limit(found.sd_raised, records.known_limit)
    return Used(
        scoring, unknown, code.dropped_as_bql, found.ignores_value, inflated, found.own_moments
    )


@analysis
def before_first_dose(evidence: Evidence) -> Bools:
    """Where the doses are not known, the first is taken to be at time 0."""
    records, run = evidence.records, evidence.fit.run
    time = records.column("time")
    early = times(time) <= 0 if time else np.zeros(len(records), bool)
    if run is None or (doses := run.template.events.doses) is None:
        return early
    events, rows = run.template.events, run.template_rows
    first = np.full(run.template.subjects, np.inf)
    np.minimum.at(first, events.subject[doses.amount > 0], events.time[doses.amount > 0])
    return np.where(rows >= 0, (events.time <= first[events.subject])[rows], early)
