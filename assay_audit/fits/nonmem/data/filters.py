"""The IGNORE and ACCEPT lists of $DATA."""

import operator
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow.compute as pc

from assay_audit.core.arrays import Bools, Floats
from assay_audit.core.wording import quoted, suggestion
from assay_audit.data.column import Column
from assay_audit.fits.nonmem.control.stream import Control, Option
from assay_audit.fits.nonmem.control.text import fortran_number, upper

_NUMERIC: dict[str, Callable[[Any, float], Any]] = {
    ".EQN.": operator.eq,
    ".NEN.": operator.ne,
    ".LT.": operator.lt,
    "<": operator.lt,
    ".LE.": operator.le,
    "<=": operator.le,
    ".GT.": operator.gt,
    ">": operator.gt,
    ".GE.": operator.ge,
    ">=": operator.ge,
}
CONDITION = re.compile(
    r"""[\s,&]*(\w+)\s*(\.[A-Za-z]{2,3}\.|[=/<>]=|[=<>]|(?<=\s))\s*('[^']*'|"[^"]*"|[^\s,]+)[\s,&]*"""
)
_NUMBER = r"^[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d{1,3})?$"


@dataclass(frozen=True, eq=False)
class Exclusion:
    """One reason for which rows are not in the fit."""

    rows: Bools
    column: Column | None
    """The column that decides."""
    place: int
    """Where the control stream says so."""


def fortran_numbers(column: Column, null: float = 0.0) -> Floats:
    """A column as NM-TRAN reads it, with NaN for a cell that is no number."""
    texts = pc.replace_substring(pc.ascii_lower(column.texts), "d", "e")
    texts = pc.replace_substring_regex(texts, r"([\d.])([-+]\d+)$", r"\1e\2")
    readable = pc.if_else(pc.match_substring_regex(texts, _NUMBER), texts, None)
    values = readable.cast("float64").to_numpy(zero_copy_only=False)[column.codes]
    return np.where(column.blank, null, np.where(np.isfinite(values), values, np.nan))


def list_exclusions(
    control: Control, columns: Mapping[str, Callable[[], Column]]
) -> Iterator[Exclusion]:
    """The conditions of all lists are joined by OR."""
    accepted: list[Exclusion] = []
    for option in control.options("DATA")[1:]:
        if option.is_("IGNORE"):
            yield from _conditions(control, option, columns)
        elif option.is_("ACCEPT"):
            accepted += _conditions(control, option, columns)
    if accepted:
        rejected = ~np.any([each.rows for each in accepted], axis=0)
        yield Exclusion(rejected, accepted[0].column, accepted[0].place)


def _conditions(
    control: Control, option: Option, columns: Mapping[str, Callable[[], Column]]
) -> Iterator[Exclusion]:
    text, at = (option.index or option.items).strip(), 0
    while at < len(text):
        found = CONDITION.match(text, at)
        sign = upper(found[2]) if found else ""
        numeric = found and sign in _NUMERIC and re.match(_NUMBER, found[3].lower())
        if not found or not (numeric or sign in ("", "=", "==", ".EQ.", "/=", ".NE.")):
            cause = f"{quoted(text[at:])} is not a condition."
            raise control.source.error(option.place, cause, "Write it like BLQ.EQ.1 or DV<0.1.")
        name, value, at = upper(found[1]), found[3].strip("'\""), found.end()
        if name not in columns:
            remedy = f"{suggestion(name, columns)}Filter by a name that $INPUT has."
            raise control.source.error(option.place, f"{name} is no data item.", remedy)
        column = columns[name]()
        if numeric:
            holds = _NUMERIC[sign](fortran_numbers(column), fortran_number(value))
        else:  # These compare text: 1 is not 1.0.
            same = [value] if value != "." else [".", ""]
            holds = column.map(same.__contains__, bool) != (sign in ("/=", ".NE."))
        yield Exclusion(holds, column, option.place)
