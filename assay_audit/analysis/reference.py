"""The right scoring of each record."""

import numpy as np

from assay_audit.analysis.data.substitution import unflagged_substitutes
from assay_audit.analysis.evidence import Evidence, analysis
from assay_audit.core.arrays import Bools
from assay_audit.data.intended import Coverage
from assay_audit.data.records import Status
from assay_audit.likelihood import Kind, Scoring


@analysis
def truly_bql(evidence: Evidence) -> Bools:
    """Flagged as BQL, or shown to be so by the source or by a substitute for the result."""
    records = evidence.records
    bql = (records.bql & ~records.has_no_limit) | records.source_bql
    bql[unflagged_substitutes(evidence)] = True
    return bql


@analysis
def reference_scoring(evidence: Evidence) -> Scoring:
    """Each record by its true status, at its intended limit or else its stated one.

    A bound is NaN where no limit is known. BQL records that the fit leaves out are scored, and
    other such records are dropped. The fit's own scale, interval and truncation are not in it.
    """
    records = evidence.records
    bql = truly_bql(evidence)
    above = records.above & ~bql
    limit = np.where(np.isnan(records.known_limit), records.source_limit, records.known_limit)
    upper = records.own_limit.only(above).otherwise(records.upper_limit).values
    intended_upper = records.to_scale(records.intended.uloq)
    upper = np.where(np.isnan(intended_upper), upper, intended_upper)
    # A censored record of an end point without a limit, such as a time to event, keeps its own.
    own = records.bql & records.has_no_limit & records.layout.value_is_limit
    # An excluded BQL row that no limit covers, such as one on a dose row, cannot be brought back.
    covered = bql & (records.intended.coverage <= Coverage.NOT_GIVEN.value)
    dropped = (records.status == Status.UNREADABLE) | (~records.in_fit & ~covered)
    kind = np.select(
        [dropped, bql | own, above], [Kind.DROPPED, Kind.BELOW, Kind.ABOVE], Kind.DENSITY
    )
    at = np.select([bql, above & ~np.isnan(upper)], [limit, upper], records.number.values)
    return Scoring.of(kind, at)
