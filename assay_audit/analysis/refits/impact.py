"""How the estimates would change under the right likelihood."""

from dataclasses import dataclass

from assay_audit.analysis.evidence import Evidence, NotApplicable, analysis, available
from assay_audit.analysis.refits.exposure import typical_subject
from assay_audit.analysis.refits.shifts import Quantity, refits
from assay_audit.analysis.subjects.problems import reference_problem
from assay_audit.core.estimates import Exposure, Impact


@dataclass(frozen=True)
class Impacts:
    rows: list[Impact]
    exposure: Exposure | None
    notes: list[str]


@analysis
def impact(evidence: Evidence) -> Impacts:
    if not evidence.request.impact:
        raise NotApplicable("Give --impact to estimate the parameters under the right likelihood.")
    right, fits = reference_problem(evidence), refits(evidence)
    before = fits.under(fits.coded, "the likelihood as coded")
    after = fits.under(right, "the right likelihood")
    notes = [
        f"Both likelihoods were maximised by {fits.by} from the reported estimates, and the "
        "shift between them is added to the reported values. Standard errors are the refits' own."
    ]
    if not (any(before.errors) and any(after.errors)):
        notes.append("A refit's Hessian is not positive definite, so it has no standard errors.")
    subject = available(typical_subject, evidence)
    exposure = subject.ratios(*map(fits.parameters, (before, after))) if subject else None
    rows = list(map(_row, fits.quantities, after.values, before.errors, after.errors, strict=True))
    return Impacts(rows, exposure, [*notes, *fits.notes(), *([subject.note] if subject else [])])


def _row(
    quantity: Quantity, corrected: float, error: float | None, corrected_error: float | None
) -> Impact:
    reported = float(quantity.reported.value)
    return Impact(
        parameter=quantity.name,
        label=quantity.label,
        reported=reported,
        corrected=corrected,
        reported_back_transformed=quantity.back_transformed(reported),
        corrected_back_transformed=quantity.back_transformed(corrected),
        change_percent=quantity.percent(reported, corrected),
        change_in_standard_errors=(corrected - reported) / error if error else None,
        standard_error=error,
        corrected_standard_error=corrected_error,
        fixed=quantity.reported.fixed,
        logarithm=quantity.is_log,
    )
