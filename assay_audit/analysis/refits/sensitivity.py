"""The estimates under each BQL method."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from assay_audit.analysis.evidence import Evidence, NotChecked, analysis, available
from assay_audit.analysis.methods.named import LINEAR_ONLY, one_of_each_series
from assay_audit.analysis.methods.used import before_first_dose
from assay_audit.analysis.reference import truly_bql
from assay_audit.analysis.refits.exposure import typical_subject
from assay_audit.analysis.refits.shifts import Estimates, Quantity, refits
from assay_audit.analysis.subjects.problems import reference_problem, run_of, same_scoring
from assay_audit.core.arrays import Bools
from assay_audit.core.estimates import Estimate, Sensitivity
from assay_audit.core.findings import BqlMethod
from assay_audit.estimation.problem import Problem
from assay_audit.likelihood import Kind, Scoring

_RISE = "rise of the additive SD"
_INCOMPARABLE = (
    "The objectives of the BQL methods cannot be compared: each scores other data, or the same"
    " data as other events."
)


@dataclass(frozen=True)
class Sensitivities:
    rows: list[Sensitivity]
    notes: list[str]


@analysis
def sensitivity(evidence: Evidence) -> Sensitivities:
    problems, fits = dict(_problems(evidence)), refits(evidence)
    notes = [
        f"Each method was fitted by {fits.by} from the reported estimates, and its shift"
        " from the likelihood as coded is added to the reported values.",
        _INCOMPARABLE,
    ]
    try:
        shifted = bool(fits.under(fits.coded, "the likelihood as coded"))
    except NotChecked as reason:
        shifted, notes[0] = False, f"{reason} The estimates of each method are its refit's own."
    found: dict[BqlMethod, Estimates] = {}
    for method, problem in problems.items():
        try:
            found[method] = fits.under(problem, method, shifted=shifted)
        except NotChecked as reason:
            notes.append(str(reason))
    subject, basis = available(typical_subject, evidence), found.get("M3")

    def row(method: BqlMethod) -> Sensitivity:
        if (own := found.get(method)) is None:
            return Sensitivity(method=method, converged=False)
        parameters = [_estimate(x, at, own, basis) for at, x in enumerate(fits.quantities)]
        exposure = (
            subject.ratios(*map(fits.parameters, (own, basis))) if subject and basis else None
        )
        return Sensitivity(method=method, converged=True, parameters=parameters, exposure=exposure)

    notes += ["M4, M7 and M7+ are not defined on the log scale."] * ("M4" not in problems)
    notes += [*fits.notes(), *([subject.note] if subject else [])]
    return Sensitivities(list(map(row, problems)), notes)


def _estimate(quantity: Quantity, at: int, own: Estimates, basis: Estimates | None) -> Estimate:
    value = own.values[at]
    start, error = (basis.values[at], basis.errors[at]) if basis else (None, None)
    return Estimate(
        parameter=quantity.name,
        label=quantity.label,
        estimate=value,
        standard_error=own.errors[at],
        back_transformed=quantity.back_transformed(value),
        change_percent=None if start is None else quantity.percent(start, value),
        change_in_standard_errors=(value - start) / error if error and start is not None else None,
        fixed=quantity.reported.fixed,
    )


def _problems(evidence: Evidence) -> Iterator[tuple[BqlMethod, Problem]]:
    """Methods that score the records alike share a problem, and so a refit."""
    right = reference_problem(evidence)
    known = [right]
    for method, scoring in _scorings(evidence):
        if method == "M7+":
            raised = (scoring.kind == Kind.DENSITY) & right.scoring.censored
            events = right.events.with_columns({_RISE: np.where(raised, right.scoring.upper, 0)})
            yield method, replace(right, scoring=scoring, events=events, sd_rise=_RISE)
            continue
        known.append(replace(right, scoring=scoring))
        yield method, next(each for each in known if same_scoring(each.scoring, scoring))


def _scorings(evidence: Evidence) -> Iterator[tuple[BqlMethod, Scoring]]:
    records, rows = evidence.records, run_of(evidence).template_rows
    right = reference_problem(evidence).scoring

    def on_rows(chosen: Bools) -> Bools:
        return np.isin(np.arange(len(right)), rows[chosen])

    own = right.gather(rows)
    is_bql = own.censored & (own.kind != Kind.ABOVE) & ~records.above & ~records.has_no_limit
    stays_out = truly_bql(evidence) & ~records.in_fit & before_first_dose(evidence)
    if not (is_bql := is_bql & ~stays_out).any():
        raise NotChecked("No record is BQL, so the methods are all the same.")
    bql, assayed = on_rows(is_bql), on_rows(own.scored & ~records.has_no_limit)
    kept = one_of_each_series(records, is_bql, own.scored & ~stays_out, by_period=False)
    limit, half = right.upper, records.to_scale(records.to_concentration(right.upper) / 2)
    is_logged = records.scale != "linear" or right.lognormal[bql].any()
    methods: dict[BqlMethod, tuple[ArrayLike, ArrayLike]] = {
        "M1": (Kind.DROPPED, limit),
        "M3": (Kind.BELOW, limit),
        "M4": (Kind.BELOW, limit),
        "M5": (Kind.DENSITY, half),
        "M6": (np.where(on_rows(kept), Kind.DENSITY, Kind.DROPPED), half),
        "M7": (Kind.DENSITY, 0),
        "M7+": (Kind.DENSITY, 0),
    }
    for method, (kind, at) in methods.items():
        if is_logged and method in LINEAR_ONLY:
            continue
        floor = np.where(assayed, 0 if method == "M4" else -np.inf, right.floor)
        new = Scoring.of(kind, at, far_end=floor, ceiling=right.ceiling, lognormal=right.lognormal)
        scoring = replace(new.where(bql, right), floor=floor)
        yield (
            method,
            replace(scoring, kind=np.where(on_rows(stays_out), Kind.DROPPED, scoring.kind)),
        )
