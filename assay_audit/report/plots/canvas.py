"""What the plots share: colours, a panel of fixed layout, and marks that are cheap to draw.

Titles and keys are left to the page. Each kind of mark is one path, however many marks there are.
"""

import io
import re
import warnings
from base64 import b64encode
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from assay_audit.core.arrays import Bools, Floats, Ints
from assay_audit.report.phrases import shortened

INK = "#1c2530"
GREY = "#66707c"
SILVER = "#a3abb5"
PALE = "#e6e9ed"
BLUE = "#2b6ca3"
BAND = "#d3e3f1"
RED = "#c2401f"

NORMAL_95 = 1.959964
WIDEST_LOGARITHM = 3
"""An interval of a logarithm is drawn up to 20 times its estimate."""
MOST_PANELS = 12
MOST_MARKS = 1_500
THINNED = "Where records crowd, one mark stands for those next to it; lone records are all drawn."
_GRID = (96, 56)
_WIDTH = 310
_LONGEST_LABEL = 18
_STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",
    "svg.hashsalt": "assay-audit",
    "text.parse_math": False,
    "path.simplify": False,
    "path.snap": False,
    "font.family": "DejaVu Sans",
    "font.size": 11,
    "axes.edgecolor": GREY,
    "axes.labelcolor": INK,
    "axes.linewidth": 0.8,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    "axes.formatter.limits": (-5, 7),
    "axes.axisbelow": True,
    "grid.color": PALE,
    "xtick.color": GREY,
    "ytick.color": GREY,
    "lines.solid_capstyle": "butt",
}


@dataclass(frozen=True)
class Panel:
    title: str
    detail: str
    image: str
    """A data URL."""


@dataclass(frozen=True)
class Plot:
    panels: list[Panel] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    """What the panels leave out."""


@contextmanager
def house_style() -> Iterator[None]:
    """Draw alike whatever the user's own matplotlib settings are, and leave those as they were."""
    defaults = {key: value for key, value in matplotlib.rcParamsDefault.items() if key != "backend"}
    with matplotlib.rc_context(defaults | _STYLE), warnings.catch_warnings():
        # The browser draws the text, with fonts that matplotlib does not have.
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        yield


def new_axes(
    x_label: str, y_label: str = "", *, width: int = _WIDTH, height: int = 215, left: int = 58
) -> Axes:
    """Axes on a figure of their own. Sizes are in CSS pixels."""
    right, bottom, top = 16, 40, 8
    figure = Figure(figsize=(width / 72, height / 72), frameon=False)
    inner_width, inner_height = (width - left - right) / width, (height - bottom - top) / height
    axes = figure.add_axes((left / width, bottom / height, inner_width, inner_height))
    # Text on the figure, at a fixed place, spares matplotlib from measuring every tick label.
    figure.text(left / width + inner_width / 2, 4 / height, x_label, ha="center", color=INK)
    middle = bottom / height + inner_height / 2
    figure.text(
        10 / width, middle, y_label, ha="center", rotation=90, rotation_mode="anchor", color=INK
    )
    axes.locator_params(nbins=5, steps=[1, 2, 2.5, 5, 10])
    return axes


def row_axes(x_label: str, labels: Sequence[str], *, width: int = _WIDTH, pitch: int = 22) -> Axes:
    """Axes with a labelled row for each item, the first (y = 0) at the top."""
    short = [shortened(label, _LONGEST_LABEL) for label in labels]
    left = 16 + 7 * max(len(label) for label in short)
    axes = new_axes(x_label, width=width, height=56 + pitch * len(short), left=left)
    axes.set_yticks(range(len(short)), short, color=INK)
    axes.set_ylim(len(short) - 0.4, -0.6)
    axes.tick_params(axis="y", length=0, pad=6)
    axes.spines["left"].set_visible(False)
    axes.grid(axis="x")
    return axes


def segments(
    axes: Axes, start: Sequence[ArrayLike], end: Sequence[ArrayLike], **style: Any
) -> None:
    """A straight line from each (x, y) of `start` to that of `end`."""
    x0, y0, x1, y1, gap = np.broadcast_arrays(*start, *end, np.nan)
    x, y = (np.stack([first, last, gap], axis=-1).ravel() for first, last in [(x0, x1), (y0, y1)])
    if x.size:
        axes.plot(x, y, **style)


def dots(
    axes: Axes, x: ArrayLike, y: ArrayLike, color: str, size: float = 3.6, **style: Any
) -> None:
    segments(axes, (x, y), (x, y), color=color, linewidth=size, solid_capstyle="round", **style)


def thinned(axes: Axes, x: Floats, y: Floats, preferred: Bools) -> Ints:
    """Which points to draw: all of a few, else one per cell of a fine grid over the axes."""
    if len(x) <= MOST_MARKS:
        return np.arange(len(x))
    column, row = (
        np.clip((values - low) * (cells / (high - low)), 0, cells - 1).astype(np.intp)
        for values, (low, high), cells in zip(
            (x, y), (axes.get_xlim(), axes.get_ylim()), _GRID, strict=True
        )
    )
    cell = column * _GRID[1] + row
    chosen = np.full(_GRID[0] * _GRID[1], -1)
    chosen[cell] = np.arange(len(x))
    chosen[cell[preferred]] = np.flatnonzero(preferred)
    return chosen[chosen >= 0]


def padded(*values: Floats) -> tuple[float, float]:
    """Axis limits that hold the values, with a margin."""
    low = min((float(each.min()) for each in values if each.size), default=0.0)
    high = max((float(each.max()) for each in values if each.size), default=0.0)
    margin = max(0.04 * (high - low), 1e-9 * abs(high)) if high > low else max(abs(high) / 10, 1)
    return low - margin, high + margin


def drawable(values: Floats) -> Bools:
    """Finite, and small enough that an axis can span it."""
    return np.abs(values) < 1e300


def finished(axes: Axes, title: str, detail: str = "") -> Panel:
    figure = axes.get_figure(root=True)
    assert figure is not None
    text = io.StringIO()
    figure.savefig(text, format="svg", metadata={"Date": None, "Creator": None})
    svg = text.getvalue().replace("'DejaVu Sans'", "'Helvetica Neue', Arial, sans-serif")
    # A tenth of a pixel is precise enough, and halves the size.
    svg = re.sub(r'(?<=<path d=")[^"]+', lambda path: re.sub(r"(?<=\.\d)\d+", "", path[0]), svg)
    image = "data:image/svg+xml;base64," + b64encode(svg.encode()).decode()
    return Panel(shortened(title, 120), detail, image)
