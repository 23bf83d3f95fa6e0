"""Subjects with a flat peak, whose objective depends on where exactly a search stops."""

from dataclasses import replace

import numpy as np

from assay_audit.analysis.subjects.problems import Computed
from assay_audit.analysis.subjects.yardstick import Yardstick
from assay_audit.core.arrays import Bools, Floats
from assay_audit.estimation.stopping import curvature, stopping_range
from assay_audit.fits.run import Conventions

WIDEST_RANGE = 10
"""A wider one would let any value pass."""
_FLAT = 0.25
"""A subject whose curvature is under this has a range, if its printed value is missed."""
_ANOTHER_MODE = 0.5
"""A value that was taken this far from that at the best mode spans a range with it."""


def is_narrow(ranges: Floats) -> Bools:
    return np.asarray(ranges[1] - ranges[0] <= WIDEST_RANGE)


def within_ranges(
    yardstick: Yardstick, conventions: Conventions, computed: Computed, missed: Bools
) -> tuple[Computed, Floats]:
    """Each flat subject at the value of its range that is nearest to what was printed."""
    problem, found, method = yardstick.run.coded, computed.at_modes, conventions.method
    assert method
    chosen = found.near_singular | (missed & ((curvature(found) < _FLAT) | found.unsettled))
    ranges = stopping_range(problem, method, found, chosen) + conventions.offsets(problem)
    narrow, values = is_narrow(ranges), computed.values.copy()
    values[narrow & np.isnan(values)] = ranges.mean(axis=0)[narrow & np.isnan(values)]
    ranges[:, narrow] = np.fmin(ranges[0], values)[narrow], np.fmax(ranges[1], values)[narrow]
    wanted = np.where(np.isfinite(yardstick.values), yardstick.values, values)
    if yardstick.has_total_alone and narrow.any():
        gap = yardstick.subjects_total - values.sum()
        room = np.where(narrow, ranges[int(gap > 0)] - values, 0)
        wanted = values + room * (gap / room.sum() if room.any() and np.isfinite(gap) else 0)
    values = np.where(narrow, wanted.clip(*ranges), values)
    own = found.minus2ll + conventions.offsets(problem)
    elsewhere = np.isnan(ranges[0]) & ~np.isclose(values, own, 0, _ANOTHER_MODE, equal_nan=True)
    ranges[:, elsewhere] = np.sort([values, own], axis=0)[:, elsewhere]
    return replace(computed, values=values), ranges
