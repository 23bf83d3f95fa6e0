"""The parts of a result that describe a fit."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from assay_audit.analysis.diagnostics.forecast import record_columns
from assay_audit.analysis.evidence import Evidence, Gap, NotChecked, available
from assay_audit.analysis.gaps import rescored
from assay_audit.analysis.methods.named import methods
from assay_audit.analysis.records import totals
from assay_audit.analysis.records.conventions import Convention
from assay_audit.analysis.records.recognition import recognised
from assay_audit.analysis.reference import truly_bql
from assay_audit.analysis.scored import scored
from assay_audit.analysis.subjects.agreement import agreement
from assay_audit.analysis.subjects.likelihoods import likelihood as population_likelihood
from assay_audit.core.arrays import Bools, Floats
from assay_audit.core.findings import Finding
from assay_audit.core.results import FitSummary, GapShare, Likelihood
from assay_audit.core.wording import count, listing

_SCALES = {1: "log L", -1: "-log L", -2: "-2 log L"}
_ONLY_SOME = "Under --where, the other records of the fit were not examined."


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
    if evidence.request.exact and evidence.fit.run is None:
        yield "--exact gave no result: it needs a model, and this fit has none that can be run."


def fit_summary(evidence: Evidence) -> FitSummary:
    fit, request, named = evidence.fit, evidence.request, available(methods, evidence)
    return FitSummary(
        file=str(fit.path),
        tool=fit.tool,
        method=fit.method,
        treatment=fit.treatment,
        convention=_scale_in_words(evidence),
        termination=None if request.before_run else fit.termination,
        bql_method=named.found(request.method) if named else None,
        planned_method=request.method,
        before_run=request.before_run,
    )


def _scale_in_words(evidence: Evidence) -> str | None:
    of_records, run = available(totals.convention_in_words, evidence), evidence.fit.run
    if run is None:
        return of_records
    constants = "with" if run.conventions.two_pi_on_quantified else "without"
    of_totals = f"the software's objective: -2 log L, {constants} 2 pi on quantified records"
    return f"{of_totals} (single records: {of_records})" if of_records else of_totals


def likelihood(evidence: Evidence, gaps: list[GapShare]) -> Likelihood | None:
    if found := available(population_likelihood, evidence):
        if evidence.records.options.where:
            found = _without_reference(found)
        return replace(found, scale=_SCALES[-2], gaps=gaps)
    if (found := available(totals.likelihood, evidence)) is None:
        return None
    notes = ["They are those of the records that --where selects."] * bool(
        evidence.records.options.where
    )
    scale = _scale_of(recognised(evidence).comparison.convention)
    return replace(found, scale=scale, gaps=gaps, notes=[*found.notes, *notes])


def _without_reference(found: Likelihood) -> Likelihood:
    return replace(
        found,
        reference=None,
        exact=None,
        bridge=[],
        subjects=[replace(each, reference=None, exact=None) for each in found.subjects],
        notes=[*found.notes, f"There is no reference or exact value. {_ONLY_SOME}"],
    )


def record_scale(evidence: Evidence) -> str | None:
    """Of a single record's contribution."""
    each = available(scored, evidence) if evidence.audited else None
    return _scale_of(each.convention) if each else None


def _scale_of(convention: Convention) -> str:
    return _SCALES[convention.multiplier or 1]


def refitted[T](
    compute: Callable[[Evidence], T], option: str, evidence: Evidence, unmended: list[Finding]
) -> tuple[T | None, list[str]]:
    """Refits, and what is to be said of them. `unmended` are the faults that all of them have."""
    if not getattr(evidence.request, option):
        return None, []
    rules = listing(dict.fromkeys(each.rule for each in unmended))
    try:
        if evidence.records.options.where:
            raise NotChecked(_ONLY_SOME)
        if any(each.file != evidence.records.table.label and each.rows for each in unmended):
            raise NotChecked("BQL results of the source are not in the data: add them, flagged.")
        if unmended and not rescored(evidence).any():
            raise NotChecked(f"The reference cannot mend {rules}: correct the fit, and run it.")
        result = compute(evidence)
    except Gap as gap:
        return None, [f"--{option} gave no result. {gap}"]
    return result, [f"The {option} leaves out {rules}, which the refits all have."] * bool(unmended)


def fit_columns(evidence: Evidence) -> dict[str, Floats | Bools]:
    each = available(scored, evidence)
    if each is None:
        return {}
    has_results = evidence.fit.run is None or evidence.fit.run.reported is not None
    with np.errstate(invalid="ignore"):  # Two infinities have no difference.
        difference = each.reported - each.reference
    return {
        "prediction": each.mean,
        "sd": each.sd,
        "z": each.z,
        "reported" if has_results else "reproduced": each.reported,
        "reference": each.reference,
        "difference": difference,
        **record_columns(evidence),
    }
