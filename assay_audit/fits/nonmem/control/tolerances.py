"""The tolerances of NONMEM's solver of differential equations."""

import re

from assay_audit.fits.nonmem.control.stream import Control
from assay_audit.fits.nonmem.control.text import upper
from assay_audit.fits.run import SolverError

_ABSOLUTE_DIGITS = 12
"""NONMEM's default."""


def solver_error(control: Control) -> SolverError | None:
    """By the loosest settings of the control stream."""
    text = " ".join(upper(each.body) for each in control.all("SUBROUTINES", "TOL", "ESTIMATION"))

    def digits(names: str) -> list[int]:
        return [int(x) for x in re.findall(rf"\b(?:{names})(?:\(\d+\))?[\s=]*(\d\d?)\b", text)]

    if not (relative := digits("TOL|NRD|SSTOL")):
        return None
    absolute = min(filter(None, digits("ATOL|ANRD|SSATOL")), default=_ABSOLUTE_DIGITS)
    return SolverError(10.0 ** -min(relative), 10.0**-absolute, f"TOL={min(relative)}")
