"""Values in several units, against a model that predicts in one."""

import numpy as np
import pandas as pd

from assay_audit.analysis import phrases
from assay_audit.analysis.cause import Cause, Diagnosis
from assay_audit.analysis.evidence import Evidence, NotApplicable, analysis, available
from assay_audit.analysis.scored import scored
from assay_audit.data.column import group_by
from assay_audit.data.units import conversion

_CLEAR_FACTOR = 9
_FEWEST = 3


@analysis
def mixed_unit_causes(evidence: Evidence) -> Diagnosis:
    records = evidence.records
    each = available(scored, evidence) if len(records.unit.labels) > 1 else None
    if each is None:
        raise NotApplicable("The fit's records are not in several units.")
    predicted = records.to_concentration(
        np.where(each.scoring.lognormal, np.exp(each.mean.clip(max=700)), each.mean)
    )
    value = records.to_concentration(records.number.values)
    usable = records.quantified & records.in_fit & (value > 0) & (predicted > 0)
    analyte = group_by(filter(None, map(records.column, ("analyte", "matrix"))), len(records))
    ratios = pd.Series(np.log(value[usable] / predicted[usable]))
    found = ratios.groupby([analyte.codes[usable], records.unit.codes[usable]]).agg(
        ["median", "size"]
    )
    diagnosis = Diagnosis(sources=("data",))
    for code, units in found[found["size"] >= _FEWEST].groupby(level=0):
        codes, gaps = units.index.get_level_values(1).to_numpy(), units["median"].to_numpy()
        nearest = np.abs(gaps).argmin()
        models = records.unit.labels[codes[nearest]]
        for unit, gap in zip(codes, gaps - gaps[nearest], strict=True):
            shift = np.log(conversion(models, records.unit.labels[unit]) or 1)
            if abs(shift) > np.log(_CLEAR_FACTOR) and abs(gap - shift) < abs(shift) / 2:
                index = np.flatnonzero((analyte.codes == code) & (records.unit.codes == unit))
                message = (
                    f"{phrases.some_records(records, index)} are in {records.unit.labels[unit]},"
                    f" but their predictions are in {models}, as the other records are."
                )
                remedy = "Convert values and limits to one unit, and fit again."
                diagnosis.add("wrong-unit", Cause(message, index, remedy=remedy))
    return diagnosis
