"""Dates and clock times, which NM-TRAN turns into elapsed hours."""

import math
import re
from datetime import date

import numpy as np

from assay_audit.core.arrays import Floats, Ints
from assay_audit.data.column import Column
from assay_audit.fits.nonmem.control.text import upper
from assay_audit.fits.nonmem.data.dataset import Dataset
from assay_audit.fits.nonmem.data.filters import fortran_numbers

_ORDER = {"DATE": "mdy", "DAT1": "dmy", "DAT2": "ymd", "DAT3": "ydm"}
_DECIMALS = 2
_TRANSLATION = re.compile(r"(\w+)\s*/\s*(\d*\.?(\d*))(?:\s*/\s*(\d{1,2}))?")


def elapsed(dataset: Dataset, name: str, rows: Ints, origins: Ints | None = None) -> Floats:
    """TIME or II on these rows. Clock times count from each row's row in `origins`."""
    if name not in dataset.positions:
        return np.zeros(len(rows))
    column = dataset.column(name)
    days = _days(dataset) if name == "TIME" else None
    if days is None and not any(":" in text for text in column.take(dataset.retained).labels):
        return _translated(dataset, name, dataset.numbers(name)[rows])
    hours = _hours(column)
    dataset.require_readable(column, hours, "a time")
    hours = hours if days is None else hours + 24 * (days - np.nanmin(days))
    since = hours[rows] - (0 if origins is None else hours[origins])
    return _translated(dataset, name, np.round(since, _DECIMALS))


def _hours(column: Column) -> Floats:
    def hours(text: str) -> float:
        if not (found := re.fullmatch(r"(\d{0,6}):(\d{0,4})(?::(\d{1,2}))?", text)):
            return math.nan
        return float(sum(int(part or 0) / 60**at for at, part in enumerate(found.groups())))

    plain = fortran_numbers(column)
    return np.where(np.isnan(plain), column.map(hours, float), plain)


def _days(dataset: Dataset) -> Floats | None:
    """A date counts even where $INPUT drops it."""
    setting = dataset.setting("LAST20")
    last_of_2000s = int(setting) if re.fullmatch(r"-?\d{1,2}", setting) else 50
    for at, item in enumerate(dataset.items):
        if order := _ORDER.get(item.name):
            column = dataset.cells[at]()
            days = column.map(lambda text: _day(text, order, last_of_2000s), float)
            dataset.require_readable(column, days, "a date")
            return days
    return None


def _day(text: str, order: str, last_of_2000s: int) -> float:
    if re.fullmatch(r"-?\d{1,9}(\.0*)?|\.?", text):
        return float(text.rstrip(".") or 0)
    numbers = [int(each) for each in re.findall(r"\d{1,4}", text)]
    try:
        fields = dict(
            zip(order if len(numbers) == 3 else order.replace("y", ""), numbers, strict=True)
        )
        year = fields.get("y", 1)
        year += 0 if year > 99 else 2000 if year <= last_of_2000s else 1900
        return date(year, fields["m"], fields["d"]).toordinal()
    except ValueError:
        return math.nan


def _translated(dataset: Dataset, name: str, values: Floats) -> Floats:
    """TRANSLATE=(TIME/24/4) divides, and rounds to the digits given or to those of the divisor."""
    for option in dataset.control.options("DATA")[1:]:
        text = upper(option.index or option.items) if option.is_("TRANSLATE") else ""
        for label, divisor, fraction, digits in _TRANSLATION.findall(text):
            if dataset.labels.get(label) == name and divisor.strip("0."):
                decimals = int(digits or len(fraction)) or _DECIMALS
                values = np.round(values / float(divisor), min(decimals, 12))
    return values
