"""Validating the records with their pandera schema."""

import numpy as np
import pandas as pd

from assay_audit.analysis.evidence import Evidence, analysis
from assay_audit.core.arrays import Ints
from assay_audit.data.scales import LOG_OF_BASE
from assay_audit.data.schemas import STATUS_NAMES, failures, records_schema


def failing(evidence: Evidence, check: str) -> Ints:
    """The records that fail one check of the schema."""
    return _failures(evidence).get(check, np.empty(0, np.intp))


@analysis
def _failures(evidence: Evidence) -> dict[str, Ints]:
    records = evidence.records
    value, rounding = records.to_concentration(records.number.values), records.number.rounding
    if records.scale != "linear":
        stated = np.where(np.isnan(records.intended.lloq), records.stated_limit.rounding, 0)
        rounding = value * np.expm1((rounding + np.nan_to_num(stated)) * LOG_OF_BASE[records.scale])
    columns = {
        "status": pd.Categorical.from_codes(records.status, pd.Index(STATUS_NAMES)),
        "value": value,
        "rounding": rounding,
        "lloq": records.to_concentration(records.known_limit),
    }
    if "limit" in records.roles:
        columns["limit"] = records.column_limit.values
    elif records.layout.value_is_limit:
        columns["limit"] = records.own_limit.values
    if records.unit_is_stated:
        columns["unit"] = records.unit.categorical()
    if "upper_limit" in records.roles or not np.isnan(records.intended.per_group("uloq")).all():
        dilution = records.intended.dilution
        stated = records.to_concentration(records.upper_limit.values) * dilution
        columns["uloq"] = np.where(np.isnan(records.intended.uloq), stated, records.intended.uloq)
    frame = pd.DataFrame(columns, copy=False)
    return {each.name: each.index for each in failures(records_schema(), frame)}
