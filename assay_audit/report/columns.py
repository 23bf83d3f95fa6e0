"""A table of finished cells."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from assay_audit.report.phrases import ABSENT, shortened

_LONGEST_CELL = 240


@dataclass(frozen=True)
class Column:
    title: str
    cells: list[str]
    numeric: bool = False


@dataclass(frozen=True)
class Table:
    columns: list[Column]
    total: int
    """How many rows there are, shown or not."""
    marked: Sequence[bool] = ()

    @cached_property
    def rows(self) -> list[tuple[str, ...]]:
        return list(zip(*(column.cells for column in self.columns), strict=True))


def filled_table(columns: Iterable[Column], total: int, marked: Sequence[bool] = ()) -> Table:
    filled = [column for column in columns if any(cell != ABSENT for cell in column.cells)]
    return Table(filled, total, marked)


def words(title: str, cells: Iterable[str | None]) -> Column:
    return Column(title, [shortened(cell, _LONGEST_CELL) if cell else ABSENT for cell in cells])


def numbers(title: str, cells: Iterable[str]) -> Column:
    return Column(title, list(cells), numeric=True)
