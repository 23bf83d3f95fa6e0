"""Fits whose data declare each record's scoring, held against the record's status.

The software follows its own censoring column faithfully, so a BQL record that only another
column flags is reproduced without a gap.
"""

import numpy as np

from assay_audit.analysis import phrases
from assay_audit.analysis.cause import Cause, Diagnosis
from assay_audit.analysis.data.substitution import flagged_numbers
from assay_audit.analysis.evidence import Evidence, NotApplicable, analysis
from assay_audit.analysis.mistakes.catalogue import OTHER_TAIL
from assay_audit.core.arrays import Bools, Floats
from assay_audit.core.findings import Severity
from assay_audit.data.records import Records
from assay_audit.fits.treatments import same_limit
from assay_audit.likelihood import Kind


@analysis
def declared_causes(evidence: Evidence) -> Diagnosis:
    fit, records, diagnosis = evidence.fit, evidence.records, Diagnosis()
    if fit.scoring is None or fit.code or fit.pointwise:
        raise NotApplicable("The fit's scoring is not read from its data alone.")
    kind, bql = fit.scoring.kind, records.bql & ~records.has_no_limit
    measured = (bql | records.above) & (kind == Kind.DENSITY)
    measured[flagged_numbers(evidence).fabricated] = False  # That is a fault of the data.
    censored = records.quantified & ~records.source_bql & fit.scoring.censored
    for rule, chosen, how, severity in (
        ("substituted-density", measured, "scored as measured", None),
        ("wrong-status", censored, "scored as censored", None),
        ("wrong-tail", bql & (kind == Kind.ABOVE), f"scored {OTHER_TAIL.how}", None),
        ("bql-dropped", bql & (kind == Kind.DROPPED), "left out of the fit", Severity.WARNING),
    ):
        if len(index := np.flatnonzero(chosen)):
            who = phrases.records_are(records, index)
            why = "" if severity else ": the software goes by its own censoring column alone"
            diagnosis.add(rule, Cause(f"{who} {how}{why}.", index, severity))
    lowest = np.where(kind == Kind.DENSITY, fit.scoring.floor, np.nan)
    if cause := truncated_beside_censored(records, lowest, kind == Kind.BELOW, records.known_limit):
        diagnosis.add("unexplained-mismatch", cause)
    return diagnosis


def truncated_beside_censored(
    records: Records, lowest: Floats, below: Bools, limit: Floats
) -> Cause | None:
    """M2 on top of M3: measurements are truncated at a limit under which others are censored."""
    at_limit = same_limit(lowest, limit)
    if not len(index := np.flatnonzero(at_limit & np.isin(limit, limit[below]))):
        return None
    message = (
        f"The density of {phrases.some_records(records, index)} is truncated at the limit (M2),"
        " although BQL records are scored too (M3). That allows for censoring twice."
    )
    return Cause(message, index, remedy="Keep the BQL records, and take the truncation out.")
