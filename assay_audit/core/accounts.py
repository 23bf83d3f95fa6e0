"""The counts by which every line of a file, and every result of a source, is accounted for."""

from dataclasses import dataclass
from enum import StrEnum


class Fate(StrEnum):
    """A line of a wide sheet has the first of these that one of its cells has."""

    UNREAD = "unread"
    OBSERVATION = "observation"
    EXCLUDED = "excluded observation"
    DOSE = "dose"
    OTHER_EVENT = "other event"
    NO_RESULT = "no result"
    LEFT_OUT = "left out by --where"
    SUMMARY = "summary"
    HEADER = "header"
    NOTE = "title or note"
    EMPTY = "empty"


@dataclass(frozen=True, kw_only=True)
class LedgerEntry:
    """The counts of one file add up to its lines, or to the rows of its sheet."""

    file: str
    fate: Fate
    count: int


@dataclass(frozen=True, kw_only=True)
class NotHeld:
    """The source's results of an analyte, matrix or study that the data do not hold at all."""

    role: str
    label: str
    results: int


@dataclass(frozen=True, kw_only=True)
class SourceAccount:
    """The other counts, with those of `not_held`, add up to `results`."""

    file: str
    results: int
    in_data: int
    excluded: int
    """The data hold them and exclude them, or `--where` or the source itself does."""
    lost: int
    not_held: list[NotHeld]
