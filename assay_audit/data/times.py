"""A column of times as numbers."""

import re

import numpy as np

from assay_audit.core.arrays import Floats
from assay_audit.data.column import Column
from assay_audit.data.numbers import plain_numbers


def times(column: Column) -> Floats:
    """Times as numbers. An ISO 8601 duration, as in SDTM, is in hours."""
    numbers = plain_numbers(column)
    if np.isnan(numbers).all():
        return column.map(_hours, float)
    return numbers


def _hours(duration: str) -> float:
    part = r"(?:(\d+(?:\.\d+)?){})?"
    pattern = "(-?)P" + part.format("D") + "T?" + "".join(map(part.format, "HMS"))
    found = re.fullmatch(pattern, duration.upper())
    if not found:
        return np.nan
    hours = np.dot([float(each or 0) for each in found.groups()[1:]], (24, 1, 1 / 60, 1 / 3600))
    return float(-hours if found[1] else hours)
