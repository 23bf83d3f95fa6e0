"""The status of each record, from its value, its flags and its texts."""

from dataclasses import dataclass

import numpy as np

from assay_audit.core.arrays import Bools, Ints
from assay_audit.data.column_names import plain_name
from assay_audit.data.fates import item
from assay_audit.data.layout import Family, Layout
from assay_audit.data.result_text import Results, Status, read_flags
from assay_audit.data.settings import Settings, Substitution
from assay_audit.data.table import Table

_UPPER_LIMITS = ("ULOQ", "ULOD")


def declared_substitution(derivation_type: str) -> Substitution | None:
    """The rule that an ADaM DTYPE names."""
    name = plain_name(derivation_type).replace("COPY", "")
    if "ZERO" in name:
        return "zero"
    if not any(word in name for word in ("LOQ", "BLQ", "LOD")) or _names_upper_limit(name):
        return None
    if "SQRT" in name:
        return "limit-over-sqrt2"
    return "half-limit" if "HALF" in name or "2" in name else "limit"


def _names_upper_limit(derivation_type: str) -> bool:
    return any(word in derivation_type.upper() for word in _UPPER_LIMITS)


@dataclass(frozen=True)
class Statuses:
    status: Ints
    conflicting: Bools
    """Flag and text disagree."""
    unknown_code: Bools

    def take(self, index: Bools) -> Statuses:
        return Statuses(self.status[index], self.conflicting[index], self.unknown_code[index])


def read_statuses(
    table: Table, layout: Layout, options: Settings, value: Results, texts: list[Results]
) -> Statuses:
    flags = [
        read_flags(table[name], layout.flag_codes, options.status_codes) for name in layout.flags
    ]

    def any_is(sources: list[Ints], status: Status) -> Bools:
        found = np.zeros(len(table), bool)
        for source in sources:
            found |= source == status.value
        return found

    written = [value.status, *(text.status for text in texts)]
    below, above = (any_is(written + flags, s) for s in (Status.BQL, Status.ABOVE_LIMIT))
    if derivation := table.find("DTYPE"):
        below |= table[derivation].map(lambda text: bool(declared_substitution(text)), bool)
        above |= table[derivation].map(_names_upper_limit, bool)
    # These say yes or no as a BQL flag does, but of the upper limit.
    high = [read_flags(table[name]) for name in layout.above_flags]
    above |= any_is(high, Status.BQL) | any_is(high, Status.ABOVE_LIMIT)
    conflicting = below & (above | any_is(flags, Status.QUANTIFIED))
    conflicting |= above & any_is(flags if layout.value_is_limit else high, Status.QUANTIFIED)
    unknown_code = any_is(flags + high, Status.UNREADABLE)
    status = value.status.copy()
    if layout.family == Family.SDTM:
        lost = (status == Status.MISSING) & any_is(written[1:2], Status.QUANTIFIED)
        conflicting |= lost
        status[lost] = Status.QUANTIFIED
        # The original result may be a titre such as 1:40, if the standard one is a number.
        unreadable = any_is(written, Status.UNREADABLE) & (status == Status.MISSING)
        status[unreadable | any_is(written[:2], Status.UNREADABLE)] = Status.UNREADABLE
    status[unknown_code & (status == Status.MISSING)] = Status.UNREADABLE
    garbled = value.status == Status.UNREADABLE
    if garbled.any():
        garbled &= ~value.column.is_in(["ND"])  # A flag says which of its meanings holds.
    status[above & ~garbled] = Status.ABOVE_LIMIT
    status[below & ~garbled] = Status.BQL
    absent = any_is(flags, Status.MISSING)
    for name in table.named("--STAT"):
        not_done = table[name].is_in(["NOT DONE"])
        absent |= not_done & (status == Status.UNREADABLE)
        conflicting |= not_done
    if table.find("MDV"):  # A zero or a marker under MDV=1 only fills the cell.
        filler = np.isin(value.value.distinct, (0, -99, -999))[value.value.codes]
        absent |= filler & (status == Status.QUANTIFIED) & (item(table, "MDV") > 0)
    status[absent] = Status.MISSING
    return Statuses(status, conflicting, unknown_code)
