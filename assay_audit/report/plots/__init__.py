"""The report's plots. Each panel is a small SVG image, so that a page can reflow them."""

from assay_audit.report.document import Document
from assay_audit.report.plots.agreement import agreement_plot
from assay_audit.report.plots.canvas import Plot, house_style
from assay_audit.report.plots.concentration import concentration_plot
from assay_audit.report.plots.diagnostics import frequency_plot, residual_plot
from assay_audit.report.plots.impact import impact_plot
from assay_audit.report.plots.sensitivity import sensitivity_plot


def draw_plots(document: Document) -> dict[str, Plot]:
    """Every plot for which the document has the numbers, by name."""
    with house_style():
        plots = {
            "concentration": concentration_plot(document),
            "agreement": agreement_plot(document),
            "frequency": frequency_plot(document.assessment.diagnostics),
            "residuals": residual_plot(document.records),
            "impact": impact_plot(document.assessment.impact or []),
            "sensitivity": sensitivity_plot(document.assessment.sensitivity or []),
        }
    return {name: plot for name, plot in plots.items() if plot.panels or plot.notes}
