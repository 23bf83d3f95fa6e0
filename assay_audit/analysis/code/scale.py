"""Values that were never logged, in a model that predicts their logarithm."""

import numpy as np

from assay_audit.analysis import phrases
from assay_audit.analysis.cause import Cause, Diagnosis
from assay_audit.analysis.evidence import Evidence, NotApplicable, analysis
from assay_audit.core.arrays import Floats

_FEWEST_VALUES, _LOWEST = 10, 8
_FAR, _NEAR = 12, 6
"""In mean spacings of the lowest values. A gap is exponential, so 12 has odds of 1 in 1,500."""
_ROUNDING = 1e-3


@analysis
def unlogged_value_causes(evidence: Evidence) -> Diagnosis:
    """Beside BQL results the lowest measurements crowd at the limit, on the values' true scale."""
    records = evidence.records
    has_bql = (records.groups.count(records.bql) > 0)[records.groups.codes]
    rows = records.quantified & records.in_fit & has_bql & np.isfinite(records.known_limit)
    if records.scale == "linear" or evidence.fit.run is None or rows.sum() < _FEWEST_VALUES:
        raise NotApplicable("The data state no limits.")
    value, limit, diagnosis = records.number.values[rows], records.known_limit[rows], Diagnosis()
    as_linear = records.to_scale(value) - limit
    if (as_linear > -_ROUNDING).all() and _gap(value - limit) > _FAR and _gap(as_linear) < _NEAR:
        index = np.flatnonzero(records.quantified & records.in_fit)
        message = (
            f"The model predicts logarithms, but {phrases.some_records(records, index)} hold"
            " concentrations: their lowest values start at the limit itself, and far over its"
            " logarithm."
        )
        remedy = "Fit the logarithm of the values, or predict on the linear scale."
        diagnosis.add("wrong-scale", Cause(message, index, remedy=remedy))
    return diagnosis


def _gap(over_limit: Floats) -> float:
    lowest = np.unique(over_limit)[: _LOWEST + 1]
    return float(lowest[0] * (len(lowest) - 1) / np.ptp(lowest)) if len(lowest) > 1 else 0
