"""The software's values against ours, record by record and subject by subject."""

import numpy as np
from matplotlib.axes import Axes

from assay_audit.core.arrays import Bools, Floats
from assay_audit.core.results import SubjectLikelihood
from assay_audit.core.wording import count
from assay_audit.report.document import Document
from assay_audit.report.phrases import significant
from assay_audit.report.plots import canvas
from assay_audit.report.plots.canvas import GREY, INK, RED, Panel, Plot
from assay_audit.report.plots.records import in_error, is_bql, numbers


def agreement_plot(document: Document) -> Plot:
    records, likelihood = document.records, document.assessment.likelihood
    panels = []
    if own := next((name for name in ("reported", "reproduced") if name in records), None):
        reference, reported = numbers(records, "reference"), numbers(records, own)
        erring, bql = in_error(document), is_bql(records)
        for title, kind in [
            ("BQL records", bql),
            ("Other records" if bql.any() else "Records", ~bql),
        ]:
            values = {"Reference": reference[kind], own.capitalize(): reported[kind]}
            panels += _scatter(title, "record", values, erring[kind], document.record_scale)
    if likelihood:
        panels += _subject_panels(document, likelihood.subjects, likelihood.scale)
    notes = dict.fromkeys(note for _, own in panels for note in own)
    return Plot([panel for panel, _ in panels], list(notes))


def _subject_panels(
    document: Document, subjects: list[SubjectLikelihood], scale: str | None
) -> list[tuple[Panel, list[str]]]:
    if not subjects:
        return []
    reported, reproduced, reference = np.array(
        [(each.reported, each.reproduced, each.reference) for each in subjects], dtype=np.float64
    ).T
    differs = np.array([each.status == "differs" for each in subjects])
    named = set(document.records["subject"][in_error(document)].unique())
    erring = differs | np.array([each.id in named for each in subjects])
    coded = {"Reported": reported} if np.isfinite(reported).any() else {"Reproduced": reproduced}
    as_coded = {"Reproduced": reproduced, "Reported": reported}
    return [
        *_scatter(
            "Subjects, right likelihood",
            "subject",
            {"Reference": reference, **coded},
            erring,
            scale,
        ),
        *_scatter("Subjects, model as coded", "subject", as_coded, differs, scale),
    ]


def _scatter(
    title: str, noun: str, values: dict[str, Floats], erring: Bools, scale: str | None
) -> list[tuple[Panel, list[str]]]:
    """A panel of the second values against the first, with its notes; none without a pair."""
    x, y = values.values()
    placed = canvas.drawable(x) & canvas.drawable(y)
    if not placed.any():
        return []
    detail, notes = count(len(x), noun), []
    if not placed.all():
        detail += f", {np.count_nonzero(~placed):,} not drawn"
        notes.append("A value that is missing or infinite is not drawn.")
    x, y, erring = x[placed], y[placed], erring[placed]
    axes = canvas.new_axes(*(f"{name}, {scale}" if scale else name for name in values), height=270)
    limits = canvas.padded(x, y)
    if limits[1] - limits[0] > 30 * max(float(np.abs(x[:: len(x) // 999 + 1]).mean()), 1):
        x, y = np.arcsinh(x), np.arcsinh(y)
        limits = canvas.padded(x, y)
        _tick_decades(axes, limits)
        notes.append("Where a few values lie far out, the axes are logarithmic away from zero.")
    axes.set(xlim=limits, ylim=limits)
    axes.plot(limits, limits, color=INK, linewidth=0.8)
    kept = canvas.thinned(axes, x, y, erring)
    for chosen, color in [(kept[~erring[kept]], GREY), (kept[erring[kept]], RED)]:
        canvas.dots(axes, x[chosen], y[chosen], color, 4.6, alpha=0.85)
    if len(kept) < len(x):
        notes.append(canvas.THINNED)
    return [(canvas.finished(axes, title, detail), notes)]


def _tick_decades(axes: Axes, limits: tuple[float, float]) -> None:
    step = int((limits[1] - limits[0]) / np.log(10) / 5) + 1
    decades = 10.0 ** np.arange(step, 300, step)
    ticks = np.concatenate([-decades, [0], decades])
    ticks = ticks[(limits[0] < np.arcsinh(ticks)) & (np.arcsinh(ticks) < limits[1])]
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_ticks(np.arcsinh(ticks), [significant(tick, 4) for tick in ticks])
