"""$INPUT: the data items, by position."""

import re
from dataclasses import dataclass

from assay_audit.core.wording import quoted
from assay_audit.fits.nonmem.control.stream import Control
from assay_audit.fits.nonmem.control.terms import ITEMS
from assay_audit.fits.nonmem.control.text import upper

DATES = ("DATE", "DAT1", "DAT2", "DAT3")
RESERVED = (*ITEMS.accepted, *ITEMS.refused)
_DROPPED = ("DROP", "SKIP")


@dataclass(frozen=True)
class Item:
    labels: tuple[str, ...]
    """The reserved one first. A bare DROP has none."""
    dropped: bool
    place: int

    @property
    def name(self) -> str:
        return self.labels[0] if self.labels else ""


def read_items(control: Control) -> list[Item]:
    control.require("INPUT")
    items = []
    for option in control.options("INPUT"):
        words = [upper(word) for word in (option.key, option.value) if word]
        if not words or not all(re.fullmatch(r"[A-Z]\w*", word) for word in words):
            cause = f"{quoted('='.join(words) or option.index)} is not the name of a data item."
            raise control.source.error(option.place, cause, "Use letters, digits and '_'.")
        labels = sorted((w for w in words if w not in _DROPPED), key=lambda w: w not in RESERVED)
        items.append(Item(tuple(labels), len(labels) < len(words), option.place))
    if not any(item.name == "DV" and not item.dropped for item in items):
        place, cause = control.require("INPUT").start, "$INPUT has no DV."
        raise control.source.error(place, cause, "Name the column of the observations DV.")
    return items
