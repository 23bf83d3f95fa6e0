"""The parts of a result that describe a fit."""

from collections.abc import Iterator

import numpy as np

from assay_audit.analysis.diagnostics.forecast import record_columns
from assay_audit.analysis.evidence import Evidence, NotApplicable, NotChecked, available
from assay_audit.analysis.records import totals
from assay_audit.analysis.reference import truly_bql
from assay_audit.analysis.scored import scored
from assay_audit.analysis.subjects.agreement import agreement
from assay_audit.analysis.subjects.impact import impact as refitted
from assay_audit.analysis.subjects.likelihoods import likelihood as population_likelihood
from assay_audit.core.arrays import Bools, Floats
from assay_audit.core.results import FitSummary, Impact, Likelihood
from assay_audit.core.wording import count


def assumptions(evidence: Evidence) -> Iterator[str]:
    yield from evidence.fit.assumptions
    defect = evidence.fit.run and evidence.fit.run.reported and evidence.fit.run.reported.defect
    found = available(agreement, evidence) if defect else None
    if defect and found and found.differs.any() and not (found.differs & ~defect.subjects).any():
        yield defect.description
    if evidence.fit.pointwise:
        yield from totals.assumptions(evidence)
    proved = truly_bql(evidence) & ~evidence.records.bql
    if proved.any():
        yield f"The reference scores {count(int(proved.sum()), 'unflagged record')} as BQL."
    try:
        yield from refitted(evidence).notes
    except (NotApplicable, NotChecked) as gap:
        if evidence.request.impact:
            yield f"--impact gave no result. {gap}"
    if evidence.request.exact and evidence.fit.run is None:
        yield "--exact gave no result: it needs a model, and this fit has none that can be run."


def fit_summary(evidence: Evidence) -> FitSummary:
    fit = evidence.fit
    return FitSummary(
        file=str(fit.path),
        tool=fit.tool,
        method=fit.method,
        treatment=fit.treatment,
        convention=_scale_in_words(evidence),
        termination=fit.termination,
    )


def _scale_in_words(evidence: Evidence) -> str | None:
    of_records, run = available(totals.convention_in_words, evidence), evidence.fit.run
    if run is None:
        return of_records
    constants = "with" if run.conventions.two_pi_on_quantified else "without"
    of_totals = f"the software's objective: -2 log L, {constants} 2 pi on quantified records"
    return f"{of_totals} (single records: {of_records})" if of_records else of_totals


def likelihood(evidence: Evidence) -> Likelihood | None:
    return available(population_likelihood, evidence) or available(totals.likelihood, evidence)


def impact(evidence: Evidence) -> list[Impact] | None:
    result = available(refitted, evidence)
    return result.rows if result else None


def fit_columns(evidence: Evidence) -> dict[str, Floats | Bools]:
    each = available(scored, evidence)
    if each is None:
        return {}
    with np.errstate(invalid="ignore"):  # Two infinities have no difference.
        difference = each.reported - each.reference
    return {
        "prediction": each.mean,
        "sd": each.sd,
        "z": each.z,
        "reported": each.reported,
        "reference": each.reference,
        "difference": difference,
        **record_columns(evidence),
    }
