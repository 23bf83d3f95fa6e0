"""What refits gave, as tables and sentences."""

from dataclasses import astuple

from assay_audit.core.estimates import Estimate, Exposure, Impact, Sensitivity
from assay_audit.core.results import Assessment
from assay_audit.core.wording import listing
from assay_audit.report.columns import Table, filled_table, numbers, words
from assay_audit.report.phrases import ABSENT, cost_of_errors, decimals, significant

_MEASURES = ("AUC", "peak", "last concentration")


def stakes(assessment: Assessment) -> str:
    """How much the errors and the method matter, where that is known."""
    sentences = (
        cost_of_errors(assessment),
        largest_impact(assessment.impact or []),
        largest_shift(assessment.sensitivity or []),
    )
    return " ".join(filter(None, sentences))


def title(each: Impact | Estimate, *, exp: bool = False) -> str:
    name = f"exp({each.parameter})" if exp else each.parameter
    return name if each.label in ("", each.parameter) else f"{each.label} [{name}]"


def impact_table(impact: list[Impact]) -> Table:
    names = (title(p) + " (fixed)" * p.fixed + " (logarithm)" * p.logarithm for p in impact)
    columns = [
        words("Parameter", names),
        numbers("Reported", (significant(p.reported, 4) for p in impact)),
        numbers("Corrected", (significant(p.corrected, 4) for p in impact)),
        numbers("exp(reported)", (significant(p.reported_back_transformed, 4) for p in impact)),
        numbers("exp(corrected)", (significant(p.corrected_back_transformed, 4) for p in impact)),
        numbers("Change, %", (decimals(p.change_percent, 1, "+") for p in impact)),
        numbers("Change in SEs", (decimals(p.change_in_standard_errors, 2, "+") for p in impact)),
        numbers("SE as coded", (significant(p.standard_error, 3) for p in impact)),
        numbers("SE corrected", (significant(p.corrected_standard_error, 3) for p in impact)),
    ]
    return filled_table(columns, len(impact))


def exposure_as_reported(exposure: Exposure | None) -> str:
    if exposure is None:
        return ""
    ratios = (f"{x} {decimals(y, 3)}" for x, y in zip(_MEASURES, astuple(exposure), strict=True))
    return f"The typical subject, as reported over corrected: {listing(ratios)}."


def sensitivity_table(sensitivity: list[Sensitivity], *, errors: bool = True) -> Table:
    """A logarithm is transformed back, and its standard error is then a percentage."""
    free = [x for x in max((each.parameters for each in sensitivity), key=len) if not x.fixed]
    names = [title(each, exp=each.back_transformed is not None) for each in free]
    names += [f"{each}, ratio to M3" for each in _MEASURES]

    def cells(each: Sensitivity) -> list[str]:
        if not each.converged:
            return ["not converged", *[ABSENT] * (len(names) - 1)]
        ratios = astuple(each.exposure or Exposure(None, None, None))
        estimates = (_cell(x, errors) for x in each.parameters if not x.fixed)
        return [*estimates, *(decimals(x, 3) for x in ratios)]

    columns = [numbers(each.method, cells(each)) for each in sensitivity]
    return Table([words("Estimate (SE)" if errors else "Estimate", names), *columns], len(names))


def _cell(each: Estimate, with_error: bool) -> str:
    is_log, error = each.back_transformed is not None, each.standard_error
    value = significant(each.back_transformed if is_log else each.estimate, 3)
    if error is None or not with_error:
        return value
    return f"{value} ({significant(100 * error, 2) + '%' if is_log else significant(error, 2)})"


def largest_shift(sensitivity: list[Sensitivity]) -> str:
    moved = [(x, each.method) for each in sensitivity for x in each.parameters if x.change_percent]
    sentences = []
    if moved:
        most, method = max(moved, key=lambda pair: size_of(pair[0]))
        sentences.append(
            f"The largest shift from M3 is that of {most.label} under {method}: {shift_of(most)}."
        )
    if failed := [each.method for each in sensitivity if not each.converged]:
        sentences.append(f"{listing(failed)} did not converge.")
    return " ".join(sentences)


def largest_impact(impact: list[Impact]) -> str:
    if not (moved := [each for each in impact if each.change_percent and not each.fixed]):
        return ""
    most = max(moved, key=size_of)
    return f"The estimate that moves most is {most.label or most.parameter}, by {shift_of(most)}."


def size_of(each: Impact | Estimate) -> tuple[float, float]:
    return abs(each.change_in_standard_errors or 0), abs(each.change_percent or 0)


def shift_of(each: Impact | Estimate) -> str:
    in_errors = each.change_in_standard_errors
    size = f" ({decimals(in_errors, 1, '+')} standard errors)" if in_errors else ""
    return f"{decimals(each.change_percent, 1, '+')}%{size}"
