"""The forest plot of the estimates under each BQL method."""

import numpy as np

from assay_audit.core.estimates import Estimate, Sensitivity
from assay_audit.report.plots import canvas
from assay_audit.report.plots.canvas import BAND, BLUE, GREY, MOST_PANELS, NORMAL_95, Panel, Plot


def sensitivity_plot(sensitivity: list[Sensitivity]) -> Plot:
    fitted = [each for each in sensitivity if each.converged]
    rows = [x for x in zip(*(each.parameters for each in fitted), strict=True) if not x[0].fixed]
    largest = [-max(abs(each.change_in_standard_errors or 0) for each in row) for row in rows]
    shown = sorted(np.argsort(largest, kind="stable")[:MOST_PANELS].tolist())
    panels = [_forest([each.method for each in fitted], rows[at]) for at in shown]
    rest = f"These {MOST_PANELS} parameters move most. The table has all {len(rows)}."
    return Plot(panels, [rest] * (len(rows) > MOST_PANELS))


def _forest(methods: list[str], estimates: tuple[Estimate, ...]) -> Panel:
    first = estimates[0]
    value, error = np.array([(x.estimate, x.standard_error) for x in estimates], float).T
    ends = value + NORMAL_95 * np.array([-error, error])
    if is_log := first.back_transformed is not None:
        value, ends = np.exp(value), np.exp(np.minimum(ends, value + canvas.WIDEST_LOGARITHM))
    axes, y = canvas.row_axes("Estimate", methods, pitch=18), np.arange(len(methods))
    is_basis = np.array(methods) == "M3"
    for low, high in ends.T[is_basis & np.isfinite(error)]:
        axes.axvspan(low, high, color=BAND, linewidth=0)
    for rows, color in ((is_basis, BLUE), (~is_basis, GREY)):
        low, high = ends[:, rows]
        canvas.segments(axes, (low, y[rows]), (high, y[rows]), color=color, linewidth=1.5)
        canvas.dots(axes, value[rows], y[rows], color, 6.5)
    detail = f"exp({first.parameter})" if is_log else first.parameter
    return canvas.finished(axes, first.label, detail * (detail != first.label))
