"""How much of a gap Monolix's own ODE solver can explain.

At its default tolerance it misses predictions by a percent or so, and linearization then takes
finite differences of those errors.
"""

from dataclasses import replace

import numpy as np

from assay_audit.core.arrays import Floats
from assay_audit.estimation.problem import Method
from assay_audit.fits.declared.assembly import Assembled
from assay_audit.fits.run import Allowance, Conventions, Proviso, Reported

LARGEST_ERROR = 0.05
"""Relative. A prediction that is further off comes from another model."""
_PRINT_ERROR = 1e-5
_TRACE = 1e-3
"""Of the observed value. The relative error of so small a prediction does not matter."""
_MOST_ALLOWED = 0.5
"""In a subject's -2 log L. A wider allowance could hide a fault."""
_HARMLESS = 0.02
_LINEARIZED = (
    "and its linearization rests on differences between such predictions",
    "Run the log-likelihood task by importance sampling.",
)
_SAMPLED = (
    "which is enough to hide a fault",
    "Set odeType = stiff in the model, whose tolerance is tighter, and run it again.",
)


def allow_for_solver(
    assembled: Assembled, typical: Floats | None, conventions: Conventions, reported: Reported
) -> Reported:
    """`typical` holds the printed population predictions, which show the solver's error."""
    data = assembled.data
    error, allowance = np.zeros(1), 0.0
    if typical is not None:
        prediction, sd = assembled.predict()
        scoring = assembled.problem.scoring.take(assembled.rows)
        with np.errstate(all="ignore"):  # A prediction or an SD may be 0.
            sizeable = data.fitted & (np.abs(typical) > _TRACE * np.abs(data.value))
            error = np.nan_to_num(np.abs(prediction / typical - 1) * sizeable, posinf=0)
            moved = scoring.to_normal_scale(prediction) - scoring.to_normal_scale(typical)
            in_sds = np.nan_to_num(np.abs(moved / sd) * (error > _PRINT_ERROR), posinf=0)
        allowance = 2 * float(np.bincount(data.subject, in_sds).max())
    if allowance > _HARMLESS:
        reported = replace(reported, modes_are_evidence=False)
    if reported.total is None or reported.incomparable or not allowance:
        return reported
    linearized = conventions.method is Method.LINEARIZATION
    if linearized or allowance > _MOST_ALLOWED:
        cause, remedy = _LINEARIZED if linearized else _SAMPLED
        reason = (
            f"Monolix's ODE solver misses its own predictions by up to {error.max():.2%}, {cause},"
            f" so the printed likelihood cannot be reproduced. {remedy}"
        )
        reported = replace(reported, proviso=Proviso(reason))
    allowance = min(allowance, _MOST_ALLOWED)
    in_total = allowance * np.sqrt(len(data.subjects))
    return reported.allowing(Allowance(allowance, "the error of Monolix's ODE solver", in_total))
