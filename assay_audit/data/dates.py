"""Calendar days from the ways in which dates are written."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import date, datetime

import pyarrow.compute as pc
from dateutil import parser

from assay_audit.core.arrays import Floats
from assay_audit.core.wording import quoted
from assay_audit.data.settings import DateOrder
from assay_audit.data.table import Table

_CLOCK = r"(?i)[T ,:]+\d{1,2}:\d\d(:\d\d([.,]\d+)?)?\s*([ap]m)?\s*(z|utc|[-+]\d\d:?\d*)?$"
_YEAR_LAST = re.compile(r"(\d{1,2})([/-])(\d{1,2})\2(\d\d|\d{4})")
_ISO = re.compile(r"\d{4}-\d\d-\d\d")
_DAY_NUMBER = re.compile(r"[1-5]\d{4}(\.\d+)?")
_SPREADSHEET_EPOCH, _SAS_EPOCH = date(1899, 12, 30).toordinal(), date(1960, 1, 1).toordinal()
_LAST_SAS_DAY = 32_000
"""It is 2047 in SAS and 1987 in a spreadsheet, so the two counts do not meet in real dates."""


def read_days(table: Table, names: Sequence[str], order: DateOrder | None) -> list[Floats]:
    """Each column's dates as day numbers; NaN where a cell holds no whole date."""
    columns = [
        table[name].with_texts(pc.replace_substring_regex(table[name].texts, _CLOCK, ""))
        for name in names
    ]
    found = [
        (column, match, int(match[1]), int(match[3]))
        for column in columns
        for match in map(_YEAR_LAST.fullmatch, column.labels)
        if match
    ]
    day_first = any(first > 12 for _, _, first, _ in found)
    month_first = any(second > 12 for _, _, _, second in found)
    for column, match, first, second in found:
        if order is None and day_first == month_first and first != second:
            raise table.error(
                (column.codes == column.labels.index(match.string)).argmax(),
                column.name,
                f"the date {quoted(match.string)} is ambiguous: day or month may come first.",
                "Say which with --date-order dmy or mdy, or write dates as 2025-04-03.",
            )
    day_first = order == "dmy" if order else day_first
    return [column.map(lambda text: _day(text, day_first), float) for column in columns]


def _day(text: str, day_first: bool) -> float:
    if _DAY_NUMBER.fullmatch(text):
        days = int(float(text))
        return days + (_SAS_EPOCH if days <= _LAST_SAS_DAY else _SPREADSHEET_EPOCH)
    with suppress(ValueError):
        if _ISO.fullmatch(text):
            return date.fromisoformat(text).toordinal()
    if not _YEAR_LAST.fullmatch(text):
        day_first = not re.match(r"\d{4}", text)
    try:
        # A part that the text lacks is taken from the default, so two defaults expose it.
        one, other = (
            parser.parse(
                text[:60], default=datetime(year, part, part), dayfirst=day_first, ignoretz=True
            )
            for year, part in ((2000, 1), (2004, 3))
        )
    except ValueError, OverflowError:
        return float("nan")
    return one.toordinal() if one == other else float("nan")
