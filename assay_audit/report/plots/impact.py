"""The forest plot of how far each estimate moves under the right likelihood."""

import numpy as np

from assay_audit.core.arrays import Floats
from assay_audit.core.estimates import Impact
from assay_audit.core.wording import listing
from assay_audit.report.plots import canvas
from assay_audit.report.plots.canvas import BLUE, GREY, INK, Panel, Plot


def impact_plot(impact: list[Impact]) -> Plot:
    free = [each for each in impact if not each.fixed]
    if not free:
        return Plot()
    names = np.array([each.label or each.parameter for each in free])
    reported, percent, shift, error, corrected_error = np.array(
        [
            (
                each.reported,
                each.change_percent,
                each.change_in_standard_errors,
                each.standard_error,
                each.corrected_standard_error,
            )
            for each in free
        ],
        dtype=np.float64,
    ).T
    errors = np.stack([error, corrected_error])
    is_log = np.array([each.logarithm for each in free])
    shifts = np.array([[0, each.corrected - each.reported] for each in free]).T
    ends = shifts + canvas.NORMAL_95 * np.array([-errors, errors])
    with np.errstate(all="ignore"):  # What has no standard error, or is 0, is not drawn.
        in_percent = 100 * np.where(
            is_log, np.expm1(ends.clip(max=canvas.WIDEST_LOGARITHM)), ends / abs(reported)
        )
        in_errors = ends / error
    far_from_zero = is_log | ((reported != 0) & ~(error > np.abs(reported)))
    panels, notes = [], []
    for unit, change, interval, usable, lack in [
        ("standard errors", shift, in_errors, error > 0, "no standard error"),
        ("percent", percent, in_percent, far_from_zero, "an estimate too near zero"),
    ]:
        shown = usable & canvas.drawable(change)
        if shown.any():
            panels.append(_forest(unit, names[shown].tolist(), change[shown], interval[..., shown]))
        if not shown.all():
            notes.append(f"Not shown in {unit}, with {lack}: {listing(names[~shown])}.")
    if is_log.any():
        notes.append("For a logarithm, the percentage and its interval are those of exp().")
    return Plot(panels, notes)


def _forest(unit: str, names: list[str], change: Floats, ends: Floats) -> Panel:
    """`ends` is low and high, by reported and corrected, by parameter."""
    axes = canvas.row_axes(f"Change from the reported value, in {unit}", names, width=400, pitch=28)
    axes.axvline(0, color=INK, linewidth=0.8)
    axes.update_datalim([(-2, 0), (2, 0)])
    rows = np.arange(len(names))
    for centre, (low, high), y, color in [
        (np.zeros_like(change), ends[:, 0], rows - 0.16, GREY),
        (change, ends[:, 1], rows + 0.16, BLUE),
    ]:
        canvas.segments(axes, (low, y), (high, y), color=color, linewidth=1.5)
        canvas.dots(axes, centre, y, color, 6.5)
    return canvas.finished(axes, f"In {unit}")
