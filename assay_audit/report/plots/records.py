"""The records' columns as the plots need them."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from assay_audit.core.arrays import Bools, Floats, Ints
from assay_audit.core.findings import Severity
from assay_audit.report.document import Document


def numbers(records: pd.DataFrame, name: str) -> Floats:
    return records[name].to_numpy(dtype=np.float64, na_value=np.nan)


def is_bql(records: pd.DataFrame) -> Bools:
    return records["bql"].to_numpy(dtype=np.bool_)


def in_error(document: Document) -> Bools:
    """The records that an error names."""
    rules = {f.rule for f in document.assessment.findings if f.severity is Severity.ERROR}
    named = document.records["findings"].astype("category")
    erring = [names for names in named.cat.categories if rules.intersection(names.split())]
    return named.isin(erring).to_numpy()


def groups(records: pd.DataFrame, roles: Sequence[str]) -> list[tuple[dict[str, str], Ints]]:
    """The keys and the record positions of each combination of those roles that the data have."""
    present = [role for role in roles if role in records]
    combination = np.zeros(len(records), dtype=np.int64)
    for role in present:
        column = records[role].astype("category").cat
        combination = combination * (len(column.categories) + 1) + column.codes.to_numpy() + 1
    # The narrowest type lets numpy sort in linear time.
    order = np.argsort(combination.astype(np.min_scalar_type(combination.max())), kind="stable")
    members = np.split(order, np.flatnonzero(np.diff(combination[order])) + 1)
    firsts = records.iloc[[positions[0] for positions in members]]
    labels = {role: firsts[role].astype("string").fillna("").tolist() for role in present}
    return [
        ({role: labels[role][index] for role in present if labels[role][index]}, positions)
        for index, positions in enumerate(members)
    ]
