"""A change to a text, apart from any words about it."""

from collections.abc import Iterable
from dataclasses import dataclass

Span = tuple[int, int]


@dataclass(frozen=True)
class Edit:
    span: Span
    """Offsets into the file's decoded text. An empty span inserts."""
    text: str


@dataclass(frozen=True)
class Correction:
    """The text to blame, and the edits that mend it: none where that needs a person."""

    span: Span
    edits: tuple[Edit, ...] = ()


def applied(text: str, edits: Iterable[Edit]) -> str:
    """The edits must not overlap. Insertions at one place keep their order."""
    for edit in sorted(edits, key=lambda each: each.span)[::-1]:
        text = text[: edit.span[0]] + edit.text + text[edit.span[1] :]
    return text
