"""nlmixr2's objective function: what it printed, and by which conventions."""

from dataclasses import replace

import numpy as np

from assay_audit.core.arrays import Floats, gather
from assay_audit.core.wording import count
from assay_audit.data.options import Scale
from assay_audit.data.scales import to_concentration
from assay_audit.estimation.problem import Method, Problem
from assay_audit.fits.declared.assembly import Assembled
from assay_audit.fits.declared.listings import Listing
from assay_audit.fits.declared.study import ENDPOINT, VALUE
from assay_audit.fits.nlmixr2.export import Export
from assay_audit.fits.run import Allowance, Conventions, Defect, Proviso, Reported, rounded
from assay_audit.fits.rxode2.functions import TRACE
from assay_audit.likelihood.normal import LOG_2PI
from assay_audit.model.flow import dependents, names_in

_SEARCH = Allowance(2e-3, "nlmixr2's five digits in its ODEs and its modes")
_ABSOLUTE_ERROR = 2e-7
"""Of the ODE solver, as a share of a subject's peak."""
_MOST_ALLOWED, _MOST_DOUBTED = 0.1, 5.0
"""Of that error in a subject's objective: to count as reproduced, and as undetermined."""
_OVERWRITTEN_ROWS = 30
_MOST_SUBJECTS = 0.9
_RUN, _WITHOUT_UNDERFLOW, _WITH_EXACT_DOSE_SLOPES = 5, 6, 7
"""Major versions of nlmixr2est. Only the first was run; the others follow their source."""
_METHODS = {
    **dict.fromkeys(("FOCEi", "Laplace", "Population Only", None), Method.FOCEI_AS_MEASURED),
    "FOCE": Method.FOCE,
    "FO": Method.FO,
}
CONVENTIONS = Conventions(
    method=Method.FOCEI_AS_MEASURED,
    two_pi_on_quantified=0,
    two_pi_on_censored=1,
    two_pi_on_truncated=1,
    jacobian_on_censored=True,
    two_pi_in_total=1,
    infinite_stand_in=200,
    underflow_z=-8.3,
)


def read_objective(
    export: Export, assembled: Assembled, assumptions: list[str]
) -> tuple[Conventions, Reported]:
    conventions = replace(CONVENTIONS, method=_METHODS.get(export.method))
    if _major(export) >= _WITHOUT_UNDERFLOW:
        conventions = replace(conventions, underflow_z=None)
    if conventions.method is Method.FOCEI_AS_MEASURED and export.censors_by_laplace:
        conventions = replace(conventions, method=Method.FOCEI)
    reported = _with_total(export, _by_subject(export, assembled))
    if conventions.method is Method.FO:  # The subjects' values are those of a FOCE step after it.
        reported = replace(reported, subjects=None, modes=None)
    if reported.total is not None and reported.subjects is not None:
        half = assembled.data.fitted.sum() * LOG_2PI / 2
        if abs(reported.total + half - np.nansum(reported.subjects)) < 1e-6:
            conventions = replace(conventions, two_pi_on_censored=0, two_pi_on_truncated=0)
            reported = replace(reported, total=reported.total + half)
            assumptions.append(
                "The fit was run with adjLik = FALSE, which takes log(2 pi) / 2 a record off OBJF"
                " but not off the subjects' values. The total reported here is their sum."
            )
    if reason := _why_incomparable(export, conventions, reported):
        return replace(conventions, method=None), replace(reported, incomparable=reason)
    proviso = _proviso(export, assembled.problem, conventions)
    defect = _defect(assembled.problem) if _major(export) <= _RUN else None
    return conventions, replace(reported, proviso=proviso, defect=defect)


def _major(export: Export) -> int:
    return int(export.version.partition(".")[0]) if export.version else _RUN


def _by_subject(export: Export, assembled: Assembled) -> Reported:
    names = assembled.problem.parameters.omega.names
    table = export.listing("etaObf.csv", "ID", "OBJI") if names else None
    if table is None:
        return Reported()
    rows = table.row_of_subjects("ID", assembled.data, export.stale)
    printed, modes = table.printed("OBJI"), None
    if all(name in table.table.columns for name in names):
        modes = np.column_stack([gather(table.numbers(name), rows) for name in names])
    return Reported(
        subjects=gather(printed.values, rows),
        allowances=(rounded(gather(printed.rounding, rows)), _SEARCH),
        modes=modes,
    )


def _with_total(export: Export, reported: Reported) -> Reported:
    table = export.listing("objDf.csv", "OBJF", "AIC")
    if table is None:
        return reported
    total = table.printed("OBJF")[_row_of_method(table, export.method)]
    if np.isnan(total.values):
        return reported
    return replace(
        reported.allowing(rounded(total=float(total.rounding))), total=float(total.values)
    )


def _row_of_method(table: Listing, method: str | None) -> int:
    labels = table.texts(next(iter(table.table.columns)))
    return next((labels.index(each) for each in (method, "FOCEi") if each in labels), 0)


def _why_incomparable(export: Export, conventions: Conventions, reported: Reported) -> str:
    advice = "Evaluate the estimates with est = 'focei' to have the objective checked."
    if conventions.method is None:
        return f"nlmixr2's objective after {export.method} cannot be reproduced. {advice}"
    if reported.total is None and reported.subjects is None:
        return "The folder has no objective function value. Export objDf.csv and etaObf.csv."
    return ""


def _proviso(export: Export, problem: Problem, conventions: Conventions) -> Proviso | None:
    share = _MOST_SUBJECTS
    if export.method is None:
        doubt = "Without print.txt the method is unknown, as objDf.csv calls several FOCEi"
    elif conventions.method is not Method.FOCEI_AS_MEASURED:
        doubt = f"nlmixr2's {export.method} is not the usual objective for every model"
    elif any(block.same_as is not None for block in problem.parameters.omega.blocks):
        doubt = "nlmixr2's objective with variability between occasions is not known"
    elif _etas_modify_doses(problem):
        share, slopes = 1, "takes coarse finite differences"
        if _major(export) >= _WITH_EXACT_DOSE_SLOPES:
            slopes = "has exact slopes for most regimens only,"
        doubt = f"nlmixr2 {slopes} for etas on f(), alag(), dur() or rate()"
    elif _major(export) != _RUN:
        doubt = f"The objective was confirmed with nlmixr2est {_RUN}, not with {export.version}"
    else:
        return None
    outcome = "The usual objective does not give the printed values, so they were not checked."
    return Proviso(f"{doubt}. {outcome}", share)


def _etas_modify_doses(problem: Problem) -> bool:
    model = problem.model
    parts = ((i.bioavailability, i.lag, i.rate, i.duration) for i in model.inputs)
    read = names_in(*(part for each in parts for part in each if part is not None))
    return bool(read & dependents(model.setup, problem.parameters.omega.names))


def _defect(problem: Problem) -> Defect | None:
    events = problem.events
    same_subject = np.diff(events.subject) == 0
    read = (values for name, values in events.columns.items() if name not in (VALUE, ENDPOINT))
    varies = any((np.diff(values) != 0)[same_subject].any() for values in read)
    exposed = problem.scoring.censored.any() and (varies or events.columns[ENDPOINT].max() > 0)
    description = (
        "Only the first subjects differ, as from a defect of nlmixr2est 5.0.2: with censored"
        " records and either several end points or a covariate that changes, it scores a record"
        " near the tenth row as lying above its value."
    )
    first = problem.subjects_of(np.arange(len(events)) < _OVERWRITTEN_ROWS)
    return Defect(first, description) if exposed else None


def allow_for_traces(
    assembled: Assembled,
    prediction: Floats,
    scale: Scale,
    reported: Reported,
    assumptions: list[str],
) -> Reported:
    """On the log scale, the Hessian rests on the relative error of the smallest prediction."""
    data = assembled.data
    level = to_concentration(prediction, scale)
    solved = data.fitted & (level > TRACE**0.25)
    highest, lowest = np.zeros(len(data.subjects)), np.full(len(data.subjects), np.inf)
    np.maximum.at(highest, data.subject[solved], level[solved])
    np.minimum.at(lowest, data.subject[solved], level[solved])
    doubt = np.minimum(_ABSOLUTE_ERROR * highest / lowest, _MOST_DOUBTED)
    if (wide := doubt > _MOST_ALLOWED).any():
        assumptions.append(
            f"For {count(int(wide.sum()), 'subject')} a prediction falls to the tolerance of"
            f" nlmixr2's ODE solver, whose error then moves OBJI. Up to {_MOST_ALLOWED} was"
            " allowed for it; a larger gap leaves the subject undetermined."
        )
    reason = "predictions at the tolerance of nlmixr2's ODE solver"
    return reported.allowing(Allowance(np.minimum(doubt, _MOST_ALLOWED), reason, doubted=doubt))
