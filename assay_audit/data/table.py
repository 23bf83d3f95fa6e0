"""The cells of a file as text, with the place where a person finds each row."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any, Self

import numpy as np
import pyarrow as pa

from assay_audit.core.accounts import Fate
from assay_audit.core.arrays import Bools, Ints
from assay_audit.core.errors import InputError
from assay_audit.core.wording import listing, quoted, suggestion, writable
from assay_audit.data.column import Column
from assay_audit.data.column_names import plain_name
from assay_audit.data.units import unit_in_name

_RESULT_STEMS = ("STRESN", "STRESC", "ORRES")
_CONCENTRATION_DOMAINS = ("PC", "IS")


def _prepared(name: str, cells: list[pa.Array]) -> Column:
    return Column.of(name, cells.pop())  # The cells are let go once they are encoded.


@dataclass(frozen=True)
class Table:
    path: Path | None
    """None for a DataFrame."""
    columns: Mapping[str, Callable[[], Column]]
    """Each column is prepared when it is first used."""
    rows: Ints
    row_word: str = "line"
    notes: tuple[str, ...] = ()
    """What the reader assumed."""
    name: str = ""
    """What tells it from another table of the same file, or from another DataFrame."""
    preamble: Sequence[Sequence[str]] = ()
    """The cells of each line above the header."""
    outside: Mapping[Fate, int] = field(default_factory=dict)
    """The lines that are neither rows nor preamble."""
    doubts: tuple[str, ...] = ()
    """What the file holds beside this table that may be results."""
    units: Mapping[str, str] = field(default_factory=dict)
    """From a row of units under the header."""
    separator: str = ""
    """Of delimited text."""
    added: frozenset[str] = frozenset()
    """The columns whose cells stand on none of the file's rows."""

    @classmethod
    def of(
        cls,
        path: Path | None,
        names: Iterable[str],
        cells: Iterable[pa.Array | pa.ChunkedArray | Sequence[str]],
        rows: Ints,
        row_word: str = "line",
    ) -> Self:
        """A table from its columns. An empty or repeated name is made distinct."""
        seen: Counter[str] = Counter()
        columns = {}
        for place, (written, column) in enumerate(zip(names, cells, strict=True), 1):
            name = " ".join(written.split()).strip('"') or f"column {place}"
            seen[name] += 1
            name = name if seen[name] == 1 else f"{name} ({seen[name]})"
            array = pa.array(column, pa.string()) if isinstance(column, Sequence) else column
            columns[name] = cache(partial(_prepared, name, [array]))
        return cls(path, columns, np.asarray(rows), row_word)

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, name: str) -> Column:
        return self.columns[name]()

    @property
    def label(self) -> str:
        return writable(f"{self.path or 'DataFrame'} ({self.name})".removesuffix(" ()"))

    def prepare(self, names: Iterable[str]) -> None:
        """Prepare these columns side by side, since each will be needed."""
        with ThreadPoolExecutor(pa.cpu_count()) as pool:
            list(pool.map(self.__getitem__, set(names)))

    @cached_property
    def _by_plain_name(self) -> dict[str, list[str]]:
        names: dict[str, list[str]] = {}
        for name in self.columns:
            names.setdefault(plain_name(name), []).append(name)
        return names

    @cached_property
    def domains(self) -> tuple[str, ...]:
        """The prefix of the SDTM or SEND variables that hold the results, such as PC or LB."""
        found = [name[:2] for name in self._by_plain_name if name[2:] in _RESULT_STEMS]
        if not found or set(found) & set(_CONCENTRATION_DOMAINS):
            return _CONCENTRATION_DOMAINS
        return (found[0],)

    @cached_property
    def has_events(self) -> bool:
        return any(map(self.find, ("EVID", "AMT", "MDV")))

    def unit_of(self, name: str) -> str:
        """The unit that the header gives a column."""
        return self.units.get(name) or unit_in_name(name)

    def named(self, name: str) -> list[str]:
        """The columns that answer to a name, whatever its case, blanks and unit.

        "--" stands for the prefix of the table's domain.
        """
        if name.startswith("--"):
            return [each for prefix in self.domains for each in self.named(prefix + name[2:])]
        return list(self._by_plain_name.get(plain_name(name), ()))

    def find(self, name: str) -> str | None:
        """The column with exactly this name, else the first that answers to it."""
        return name if name in self.columns else next(iter(self.named(name)), None)

    def require(self, name: str, purpose: str) -> str:
        if found := self.find(name):
            return found
        raise InputError(
            self.label,
            "header",
            f"there is no column {quoted(name)} {purpose}.",
            f"{suggestion(name, self.columns)}The columns are {listing(self.columns, 30)}.",
        )

    def take(self, index: Ints | Bools) -> Self:
        if index.dtype == bool and index.all():
            return self

        def taken(name: str) -> Column:
            return self[name].take(index)

        columns = {name: cache(partial(taken, name)) for name in self.columns}
        return replace(self, columns=columns, rows=self.rows[index])

    def with_columns(self, added: Iterable[Column]) -> Self:
        ready = {column.name: partial(lambda each: each, column) for column in added}
        return replace(self, columns={**self.columns, **ready})

    def error(self, index: int | np.integer[Any], name: str, cause: str, remedy: str) -> InputError:
        place = f"{self.row_word} {self.rows[index]}, column {quoted(name)}"
        return InputError(self.label, place, cause, remedy)
