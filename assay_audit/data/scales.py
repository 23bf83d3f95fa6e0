"""Concentrations on the scale of a value column, and back."""

import math

import numpy as np

from assay_audit.core.arrays import Floats
from assay_audit.data.settings import Scale

LOG_OF_BASE = {"log": 1.0, "log10": math.log(10)}


def to_scale(concentration: Floats, scale: Scale) -> Floats:
    if scale == "linear":
        return concentration
    with np.errstate(divide="ignore", invalid="ignore"):  # Rules report what has no logarithm.
        return np.log(concentration) / LOG_OF_BASE[scale]


def to_concentration(value: Floats, scale: Scale) -> Floats:
    if scale == "linear":
        return value
    with np.errstate(over="ignore"):  # A limit that was never logged may be in the thousands.
        return np.exp(value * LOG_OF_BASE[scale])
