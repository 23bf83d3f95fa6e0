"""The coarsest ODE solver that an integral can afford, found by trial for each subject.

A solver's own error estimate fails where a step passes over a thin layer of the solution.
"""

import numpy as np

from assay_audit.core.arrays import Floats
from assay_audit.estimation.conditional import Conditional
from assay_audit.estimation.cubature import glance
from assay_audit.estimation.peaks import Peaks

COARSEST = 1e-3
_FINER = (1e-4, 1e-5, 1e-6)
_REFERENCE = 1e-7


def choose_tolerances(conditional: Conditional, peaks: Peaks, allowed: float) -> Floats:
    """Set them so that no -2 log L moves by more than is allowed. Gives how far each does move.

    A subject for which none will do gets the reference, and keeps the last move as its error,
    unless the solver gives up at so fine a tolerance.
    """
    units, drift = np.arange(conditional.units), np.zeros(conditional.units)
    conditional.tolerances[:] = _REFERENCE
    reference = glance(conditional, units, peaks)
    for tolerance in (COARSEST, *_FINER):
        conditional.tolerances[units] = tolerance
        found, wanted = glance(conditional, units, peaks), reference[units]
        with np.errstate(invalid="ignore"):  # Both may be infinite.
            drift[units] = np.where(found == wanted, 0, found - wanted)
        units = units[~(np.abs(drift[units]) <= allowed)]
    conditional.tolerances[units[np.isfinite(reference[units])]] = _REFERENCE
    return np.nan_to_num(drift, posinf=0, neginf=0)
