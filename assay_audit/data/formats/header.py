"""Finding the row of column names under titles and empty rows."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

from assay_audit.data.column_names import plain_name
from assay_audit.data.names import ALSO_CELLS, ROLE_OF_NAME

SEARCHED_ROWS = 100
MAX_CELLS = 300_000_000
MAX_COLUMNS = 20_000
_RESULT = re.compile(r"\s*[<>]?\s*[-+]?[.,]?\d[\d.,]*([eE][-+]?\d+)?\s*")
_SPAN, _SPAN_WORTH = 0.6, 1.5
"""A row that fills this share of the table's width outweighs a title with one usual name."""


@dataclass(frozen=True)
class Header:
    names: frozenset[str]
    essential: frozenset[str]
    """The names of which the table must have one."""
    sheet: str | None
    of_results: bool

    @classmethod
    def expecting(cls, role: str, mapped: Mapping[str, str], sheet: str | None) -> Self:
        usual = [name for name, its_role in ROLE_OF_NAME.items() if its_role == role]
        essential = [plain_name(mapped[role])] if mapped.get(role) else usual
        names = {*ROLE_OF_NAME, "EVID", "AMT", *map(plain_name, mapped.values())} - {""}
        return cls(frozenset(names), frozenset(essential), sheet, role == "value")

    def is_complete(self, row: Sequence[str]) -> bool:
        names = set(map(plain_name, row))
        if "VALUE" in names and len(names & self.names) < 2:  # A cover sheet's "Item, Value".
            return False
        return bool(names & self.essential)

    def known(self, row: Sequence[str]) -> int:
        """How many usual names a row has."""
        names = self.names & {plain_name(cell[:200]) for cell in row[:MAX_COLUMNS] if cell}
        is_record = names & ALSO_CELLS and any(map(_RESULT.fullmatch, row[:MAX_COLUMNS]))
        return len(names - ALSO_CELLS if is_record else names)

    def find(self, rows: Sequence[Sequence[str]]) -> tuple[int, tuple[int, int]]:
        """The header's index, and a score by which to choose among sheets or separators."""
        scores = [(self.known(row), sum(1 for cell in row if cell.strip())) for row in rows]
        widths = sorted(filled for _, filled in scores if filled)
        if not widths:
            return 0, (0, 0)
        spanning = max(2, _SPAN * widths[len(widths) * 3 // 4])

        def worth(at: int) -> tuple[float, int]:
            known, filled = scores[at]
            return known + _SPAN_WORTH * (filled >= spanning), min(filled, 2)

        at = max(range(len(rows)), key=worth)
        # Of two headers with records between them the first counts, and the second is reported.
        for earlier in range(at):
            if scores[earlier][0] > 1 and _heads_records(rows[earlier:at]):
                return earlier, scores[earlier]
        return at, scores[at]


def _heads_records(rows: Sequence[Sequence[str]]) -> bool:
    numbers = [sum(1 for cell in row if _RESULT.fullmatch(cell)) for row in rows]
    return numbers[0] == 0 and sum(each > 1 for each in numbers[1:]) > 1


def completed(names: Sequence[str], above: Sequence[Sequence[str]]) -> list[str]:
    """The header, with each empty name taken from the nearest row above that has several."""
    empty = [at for at, name in enumerate(names) if not name.strip()]
    for row in reversed(above):
        if sum(at < len(row) and bool(row[at].strip()) for at in empty) > 1:
            return [n if n.strip() or at >= len(row) else row[at] for at, n in enumerate(names)]
    return list(names)
