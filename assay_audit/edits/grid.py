"""A data file whose cells are changed in place, so that all else stays as it was written."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from assay_audit.core.arrays import Ints
from assay_audit.core.files import Written

_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n|\Z)")


class Change(NamedTuple):
    row: int
    column: str
    old: str
    new: str
    rule: str


@dataclass(frozen=True)
class Style:
    separator: str
    """The pattern of what stands between two cells."""
    quotes: bool
    header: int | None
    """Its line."""


class Grid:
    """Rows have the numbers that findings give them."""

    def __init__(
        self, name: str, file: Written, style: Style, lines: Mapping[int, int], width: int
    ) -> None:
        """`lines` has the line of each row of data."""
        self.name, self._file, self._style, self._line_of = name, file, style, lines
        self._order = list(range(width))
        """The columns as they stand. A new one has the next number, wherever it is put."""
        self._lines = _LINE.findall(file.text)
        self._parsed: dict[int, list[str]] = {}
        self._changes: dict[tuple[int, int], Change] = {}
        quoted = r'[ ]*"(?:[^"]|"")*"[ ]*|' * style.quotes
        self._cell = re.compile(rf"({quoted}[^\r\n]*?)({style.separator}|[ \r\n\x1a]*\Z)")

    @classmethod
    def of_text(cls, path: Path, style: Style, rows: Ints, width: int) -> Self:
        return cls(path.name, Written.read(path), style, {x: x for x in rows.tolist()}, width)

    def _parts(self, line: int) -> list[str]:
        """Leading blanks, and then each cell with what follows it."""
        if line not in self._parsed:
            text, last = self._lines[line - 1], line
            while self._style.quotes and _is_open(text) and last < len(self._lines):
                text, self._lines[last], last = text + self._lines[last], "", last + 1
            at = len(text) - len(text.lstrip(" "))
            parts = [text[:at]]
            while found := self._cell.match(text, at):
                parts += found.groups()
                at = found.end()
                if not re.fullmatch(self._style.separator, found[2]) or not found[2]:
                    break
            self._parsed[line] = parts
        return self._parsed[line]

    def cell(self, row: int, position: int) -> str:
        parts, at = self._parts(self._line_of[row]), 2 * self._order.index(position) + 1
        return parts[at].strip().strip('"') if at < len(parts) else ""

    def _insert(self, line: int, place: int, text: str) -> None:
        parts = self._parts(line)
        if 2 * place + 1 < len(parts):
            parts[2 * place + 1 : 2 * place + 1] = ["", parts[2]]
        self._put(line, place, text)

    def _put(self, line: int, position: int, text: str) -> None:
        parts = self._parts(line)
        between = parts[2] if len(parts) > 3 else ","
        while len(parts) <= 2 * position + 1:
            parts[-1:-1] = [between, "" if between.strip(" ") else "."]
        old = parts[2 * position + 1]
        was_quoted = self._style.quotes and old.strip().startswith('"')
        if was_quoted or re.search(self._style.separator, text):
            text = f'"{text}"'
        lead, trail = len(old) - len(old.lstrip(" ")), len(old) - len(old.rstrip(" "))
        parts[2 * position + 1] = " " * lead + text + " " * trail * bool(old.strip())

    def set(
        self, rows: Ints, position: int, name: str, texts: Iterable[str] | str, rule: str
    ) -> None:
        each = [texts] * len(rows) if isinstance(texts, str) else texts
        for row, text in zip(rows.tolist(), each, strict=True):
            earlier = self._changes.get((row, position))
            if (old := self.cell(row, position)) != text:
                self._put(self._line_of[row], self._order.index(position), text)
                self._changes[row, position] = Change(
                    row, name, earlier.old if earlier else old, text, rule
                )

    def add(self, name: str, filler: str, place: int | None = None) -> int:
        """Gives the new column's position. Its filler is no change to any record."""
        position = len(self._order)
        self._order.insert(place := position if place is None else place, position)
        if (header := self._style.header) is not None:
            parts = self._parts(header)
            lacks_first = len(parts) // 2 == position - 1 and parts[1].startswith('"')
            title = f'"{name}"' if parts[-2].endswith('"') else name
            self._insert(header, place - lacks_first, title)
        for line in self._line_of.values():
            if len(self._parts(line)) > 3 and any(cell.strip() for cell in self._parts(line)[1::2]):
                self._insert(line, place, filler)
        self._changes[0, position] = Change(header or 0, name, "", name, "new column")
        return position

    @property
    def rows(self) -> Ints:
        return np.fromiter(self._line_of, np.int64)

    @property
    def changes(self) -> list[Change]:
        return [each for _, each in sorted(self._changes.items()) if each.old != each.new]

    def content(self) -> bytes:
        lines = list(self._lines)
        for line, parts in self._parsed.items():
            lines[line - 1] = "".join(parts)
        return self._file.encoded("".join(lines))


def _is_open(text: str) -> bool:
    """A quotation mark counts only at the start of a cell."""
    return text.count('"') % 2 == 1 and bool(re.search(r'(?:^|[,;\t| ])"(?:[^"]|"")*\Z', text))
