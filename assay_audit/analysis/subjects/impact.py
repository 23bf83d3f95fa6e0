"""How the estimates would change under the right likelihood."""

import math
from dataclasses import dataclass

import numpy as np

from assay_audit.analysis.evidence import Evidence, NotApplicable, NotChecked, analysis
from assay_audit.analysis.subjects.problems import evaluations, reference_problem, run_of
from assay_audit.core.results import Impact
from assay_audit.core.wording import listing
from assay_audit.estimation.coordinates import quantities
from assay_audit.estimation.problem import Problem
from assay_audit.model.errors import ModelError
from assay_audit.model.log_scale import exponentiated
from assay_audit.model.parameters import Parameter


@dataclass(frozen=True)
class Impacts:
    rows: list[Impact]
    notes: list[str]


@analysis
def impact(evidence: Evidence) -> Impacts:
    """Refit as coded and as it should be, and apply the shift to the reported values."""
    if not evidence.request.impact:
        raise NotApplicable("Give --impact to estimate the parameters under the right likelihood.")
    from assay_audit.estimation.refit import Refit, refit

    run, right = run_of(evidence), reference_problem(evidence)
    if run.reported is None or evidence.fit.stale:
        raise NotChecked("The impact needs the estimates of this model and these data.")
    etas = evaluations(evidence).modes()
    refits: dict[Problem, Refit] = {}
    for problem, name in ((run.coded, "likelihood as coded"), (right, "right likelihood")):
        try:
            refits[problem] = refits.get(problem) or refit(problem, etas, f"Refitting the {name}")
        except ModelError as error:
            reason = f"The refit under the {name} did not converge, so no impact is shown. {error}"
            raise NotChecked(reason) from error
    before, after = refits[run.coded], refits[right]
    reported = quantities(run.coded.parameters, run.coded.parameters)
    shifts = (after.values - before.values).tolist()
    errors = before.standard_errors.tolist(), after.standard_errors.tolist()
    notes = [
        "Both likelihoods were maximised by Laplace's method from the reported estimates, and the "
        "shift between them is added to the reported values. Standard errors are the refits' own."
    ]
    if np.isnan(errors).all(axis=1).any():
        notes.append("A refit's Hessian is not positive definite, so it has no standard errors.")
    # A variance goes by its eta's name, and that eta stands inside exp() too.
    logged = exponentiated(run.coded.model.setup) & {p.name for p in run.coded.parameters.theta}
    if names := [each.label or each.name for each in reported if each.name in logged]:
        notes.append(f"For the logarithms {listing(names, 12)}, the percentage is that of exp().")
    is_log = (each.name in logged for each in reported)
    return Impacts(list(map(_row, reported, is_log, shifts, *errors, strict=False)), notes)


def _row(
    reported: Parameter, is_log: bool, shift: float, error: float, corrected_error: float
) -> Impact:
    corrected = (
        min(max(reported.value + shift, reported.lower), reported.upper)
        if shift
        else reported.value
    )
    change = corrected - reported.value
    relative = 100 * change / abs(reported.value) if reported.value else None
    return Impact(
        parameter=reported.label or reported.name,
        reported=float(reported.value),
        corrected=float(corrected),
        change_percent=100 * math.expm1(min(change, 700)) if is_log else relative,
        change_in_standard_errors=change / error if error > 0 else None,
        standard_error=None if math.isnan(error) else error,
        corrected_standard_error=None if math.isnan(corrected_error) else corrected_error,
        fixed=reported.fixed,
        logarithm=is_log,
    )
