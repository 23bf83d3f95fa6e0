"""Concentration against time, a panel per assay. A BQL record is an interval, never a point."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from assay_audit.core.arrays import Bools, Floats, Ints
from assay_audit.core.wording import count
from assay_audit.report.document import Document
from assay_audit.report.phrases import shortened, significant
from assay_audit.report.plots import canvas
from assay_audit.report.plots.canvas import BLUE, GREY, INK, MOST_PANELS, RED, Panel, Plot
from assay_audit.report.plots.records import groups, in_error, is_bql, numbers

_MOST_LIMITS = 8
_LARGE = {"width": 420, "height": 280}
_MOST_LABELS = 4


@dataclass(frozen=True)
class _Marks:
    """Per record: `height` is its value or, if it is BQL, its limit."""

    x: Floats
    height: Floats
    bql: Bools
    erring: Bools
    in_fit: Bools
    stated: Floats
    intended: Floats


def concentration_plot(document: Document) -> Plot:
    records = document.records
    if records.empty:
        return Plot()
    timed = "time" in records and pd.api.types.is_numeric_dtype(records["time"])
    timed = timed and bool(records["time"].notna().any())
    stated, intended = numbers(records, "limit"), numbers(records, "intended_limit")
    bql = is_bql(records)
    limit = np.where(np.isnan(intended), stated, intended)
    height = np.where(bql, limit, numbers(records, "value"))
    x = numbers(records, "time" if timed else "row")
    in_fit = records["in_fit"].to_numpy(dtype=np.bool_)
    marks = _Marks(x, height, bql, in_error(document), in_fit, stated, intended)

    every = groups(records, ["analyte", "matrix", "assay", "unit"])
    shown = sorted(every, key=lambda group: not marks.erring[group[1]].any())[:MOST_PANELS]
    if len(every) <= MOST_PANELS:
        shown = every
    panels, drawn = [], []
    scales = _shared_scales(marks, shown)
    for keys, members in shown:
        scale = scales[_quantity(keys)]
        placed = members[_placeable(marks, members, scale.log)]
        size = _LARGE if len(shown) < 3 else {}
        axes = canvas.new_axes(
            shortened(document.time_label, 40) if timed else "Row",
            f"Concentration ({shortened(keys.get('unit', 'unit not given'), 16)})",
            **size,
        )
        _draw(axes, marks, placed, scale)
        panels.append(_finished(axes, keys, marks, members, len(members) - len(placed)))
        drawn.append((len(placed), len(members)))
    return Plot(panels, _notes(drawn, len(every)))


@dataclass(frozen=True)
class _Scale:
    log: bool
    x: tuple[float, float]
    y: tuple[float, float]

    def position(self, values: Floats) -> Floats:
        return np.log10(values) if self.log else values


def _quantity(keys: dict[str, str]) -> tuple[str | None, ...]:
    return keys.get("analyte"), keys.get("matrix"), keys.get("unit")


def _shared_scales(
    marks: _Marks, shown: list[tuple[dict[str, str], Ints]]
) -> dict[tuple[str | None, ...], _Scale]:
    """Panels of one analyte in one unit share their axes, so that their limits compare."""
    pooled: dict[tuple[str | None, ...], list[Ints]] = {}
    for keys, members in shown:
        pooled.setdefault(_quantity(keys), []).append(members)
    return {quantity: _scale(marks, np.concatenate(parts)) for quantity, parts in pooled.items()}


def _scale(marks: _Marks, members: Ints) -> _Scale:
    """Logarithmic, unless the values are often negative, as those of an effect may be."""
    heights, x = marks.height[members], marks.x[members]
    heights = heights[canvas.drawable(heights)]
    x_limits = canvas.padded(x[canvas.drawable(x)])
    positive = heights[heights > 0]
    if not positive.size or np.count_nonzero(heights < 0) > 0.1 * len(heights):
        return _Scale(False, x_limits, canvas.padded(heights))
    stated = marks.stated[members]
    stated = stated[(stated > 0) & canvas.drawable(stated)]
    low = np.log10(stated.min(initial=positive.min()))
    high = np.log10(stated.max(initial=positive.max()))
    return _Scale(
        True, x_limits, (min(low - 0.6, np.floor(high) - 1), max(high + 0.2, np.ceil(low)))
    )


def _placeable(marks: _Marks, members: Ints, log: bool) -> Bools:
    heights = marks.height[members]
    placeable = canvas.drawable(heights) & canvas.drawable(marks.x[members])
    return placeable & (heights > 0) if log else placeable


def _draw(axes: Axes, marks: _Marks, placed: Ints, scale: _Scale) -> None:
    axes.set(xlim=scale.x, ylim=scale.y)
    axes.grid(axis="y")
    if scale.log:
        low, high = int(np.ceil(scale.y[0])), int(np.floor(scale.y[1]))
        decades = range(low, high + 1, (high - low) // 7 + 1)
        axes.set_yticks(decades, [significant(float(f"1e{decade}"), 5) for decade in decades])
    for censored in (True, False):
        members = placed[marks.bql[placed] == censored]
        x, y, erring = (
            marks.x[members],
            scale.position(marks.height[members]),
            marks.erring[members],
        )
        kept = canvas.thinned(axes, x, y, erring)
        for chosen, color in [(kept[~erring[kept]], None), (kept[erring[kept]], RED)]:
            if censored:
                ends = (x[chosen], scale.y[0]), (x[chosen], y[chosen])
                canvas.segments(axes, *ends, color=color or BLUE, linewidth=2, alpha=0.7)
            else:
                canvas.dots(
                    axes, x[chosen], y[chosen], color or GREY, 5.5 if color else 3.6, alpha=0.8
                )
    _draw_limits(axes, marks, placed, scale)


def _draw_limits(axes: Axes, marks: _Marks, placed: Ints, scale: _Scale) -> None:
    intended, stated = (_commonest(limits[placed]) for limits in (marks.intended, marks.stated))
    other = stated[~np.isclose(stated[:, None], intended, rtol=1e-3, atol=0).any(axis=1)]
    for limits, dashes in [(intended, "solid"), (other, (0, (4, 3)))]:
        y = scale.position(limits)
        canvas.segments(
            axes, (scale.x[0], y), (scale.x[1], y), color=INK, linewidth=0.9, linestyle=dashes
        )
        for limit, height in list(zip(limits, y, strict=True))[:_MOST_LABELS]:
            side, x = ("right", scale.x[1]) if dashes == "solid" else ("left", scale.x[0])
            label = f" {significant(limit, 4)}"
            axes.text(x, height, label, ha=side, va="bottom", color=INK, size=9, clip_on=True)


def _commonest(limits: Floats) -> Floats:
    counts = pd.Series(limits[(limits > 0) & canvas.drawable(limits)]).value_counts()
    return counts.index[:_MOST_LIMITS].to_numpy(dtype=np.float64)


def _finished(axes: Axes, keys: dict[str, str], marks: _Marks, members: Ints, lost: int) -> Panel:
    names = [keys.get("analyte"), keys.get("matrix"), "assay" in keys and f"Assay {keys['assay']}"]
    detail = f"{count(len(members), 'record')}, {np.count_nonzero(marks.bql[members]):,} BQL"
    if excluded := np.count_nonzero(~marks.in_fit[members]):
        detail += f", {excluded:,} excluded from a fit"
    if lost:
        detail += f", {lost:,} not drawn"
    return canvas.finished(axes, ", ".join(name for name in names if name) or "All records", detail)


def _notes(drawn: list[tuple[int, int]], panels: int) -> list[str]:
    notes = []
    if panels > MOST_PANELS:
        notes.append(f"Only {MOST_PANELS} of {panels:,} panels are shown, those with errors first.")
    if any(placed < members for placed, members in drawn):
        notes.append(
            "A record is not drawn if it has no time, has neither a value nor a lower limit, "
            "or is zero or negative on a logarithmic axis."
        )
    if any(placed > canvas.MOST_MARKS for placed, _ in drawn):
        notes.append(canvas.THINNED)
    return notes
