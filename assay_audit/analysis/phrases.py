"""Records and their numbers as they stand in a finding."""

import numpy as np
import pandas as pd

from assay_audit.core.arrays import Floats, Ints
from assay_audit.core.wording import count, listing, number, quantity, quoted
from assay_audit.data.column import Column
from assay_audit.data.records import Records

_PLURALS = {"study": "studies", "matrix": "matrices"}
_MOST_VALUES = 100


def some_records(records: Records, index: Ints, noun: str = "") -> str:
    """'33 BQL records of assays A and B'."""
    if not noun:
        bql, quantified = records.bql[index].all(), records.quantified[index].all()
        noun = "BQL record" if bql else "quantified record" if quantified else "record"
    return f"{count(len(index), noun)}{whose(records, index)}"


def records_are(records: Records, index: Ints) -> str:
    return f"{some_records(records, index)} {agree(index, 'is', 'are')}"


def whose(records: Records, index: Ints) -> str:
    """' of assay A in period 2': the labels that set these records apart from the others."""
    first = records.groups.first[np.flatnonzero(records.groups.count(index))]
    parts = []
    for role in ("analyte", "matrix", "assay", "lab", "study", "period"):
        column = records.column(role)
        if column and 0 < len(labels := column.distinct(first)) < len(column.texts):
            noun = role if len(labels) == 1 else _PLURALS.get(role, f"{role}s")
            parts.append(f"{noun} {listing(sorted(each[:40] or '(blank)' for each in labels), 4)}")
    return f" of {', '.join(parts[:3])}" if parts else ""


def amounts(records: Records, index: Ints, values: Floats, *, logged: bool = False) -> str:
    """'0.05 or 0.1 mg/L': the distinct numbers, one for each record of `index`."""
    units = records.unit.codes[index]
    parts = []
    for code in pd.unique(units):
        distinct = np.sort(pd.unique(values[units == code]))
        shown = list(dict.fromkeys(number(each, 4) for each in distinct[:_MOST_VALUES]))
        span = (
            listing(shown, last="or")
            if len(shown) <= 4
            else f"{shown[0]} to {number(distinct[-1], 4)}"
        )
        parts.append(span if logged else f"{span} {records.unit.labels[code]}".rstrip())
    return listing(parts)


def limits(records: Records, index: Ints, on_scale: Floats) -> str:
    """As `amounts`, for limits on the scale of the value column."""
    return amounts(records, index, records.to_concentration(on_scale))


def amount(records: Records, record: int, on_scale: Floats) -> str:
    return quantity(float(records.to_concentration(on_scale[record])), records.unit[record])


def cells(column: Column, index: Ints) -> str:
    return listing(map(quoted, column.distinct(index)), 5)


def agree(index: Ints, singular: str, plural: str) -> str:
    return singular if len(index) == 1 else plural
