"""NONMEM's tabular outputs: the .ext and .phi files, and those of $TABLE."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from assay_audit.core.arrays import Floats, Ints
from assay_audit.core.files import read_text
from assay_audit.data.column import Column
from assay_audit.data.numbers import Numbers, Printed, is_number
from assay_audit.fits.nonmem.control.stream import Record, abbreviates
from assay_audit.fits.nonmem.control.text import upper

NO_ESTIMATION = re.compile(r"Nonparametric|Variance-Covariance|Chain Method", re.IGNORECASE)
"""In the titles of the tables that other steps add, such as SIR."""

_LABEL = re.compile(r"[A-Za-z][\w.]*(?:\([\d, ]+\))?")
_TITLE = re.compile(r"^TABLE NO\..*\n", re.MULTILINE)
_FINAL = -1_000_000_000
_APPENDED = ("DV", "PRED", "RES", "WRES")
_RAGGED_END = 4
"""By so many characters whole rows may differ in length, since the objective has no fixed width."""
_FLAGS = (
    *("NOPRINT", "PRINT", "NOHEADER", "ONEHEADER", "NOLABEL", "NOTITLE", "NOAPPEND", "APPEND"),
    *("FIRSTONLY", "FORWARD", "NOFORWARD", "CONDITIONAL", "UNCONDITIONAL"),
)


@dataclass(frozen=True, eq=False)
class Cells(Mapping[str, Printed]):
    """Rows of numbers under their labels. A column is parsed when it is asked for."""

    labels: Sequence[str]
    tokens: pa.Array
    starts: Ints
    """Where each row begins among the tokens."""

    @classmethod
    def of(cls, labels: Sequence[str], text: str) -> Self | None:
        """None unless every row has a cell for each label."""
        lines = pc.utf8_trim(pa.array(text.splitlines(), pa.string()), " ,\t\x1a")
        rows = pc.split_pattern_regex(lines.filter(pc.not_equal(lines, "")), r"[\s,]+")
        if not len(rows) or (pc.list_value_length(rows).to_numpy() != len(labels)).any():
            return None
        return cls(labels, rows.flatten(), np.arange(len(rows)) * len(labels))

    def __getitem__(self, label: str) -> Printed:
        if label not in self.labels:
            raise KeyError(label)
        column = Column.of(label, self.tokens.take(self.starts + self.labels.index(label)))
        # Fortran leaves the E out of an exponent of three digits.
        texts = pc.replace_substring_regex(column.texts, r"(\d)[dD]?([-+]\d+)$", r"\1E\2")
        numbers = Numbers(column.codes, pc.if_else(is_number(texts), texts, None))
        rounding = np.nan_to_num(numbers.last_place)[column.codes]
        return Printed(numbers.values, np.where(numbers.values == 0, rounding.min(), rounding))

    def __iter__(self) -> Iterator[str]:
        return iter(dict.fromkeys(self.labels))

    def __len__(self) -> int:
        return len(set(self.labels))

    def __contains__(self, label: object) -> bool:
        return label in self.labels

    def take(self, rows: Ints) -> Self:
        return replace(self, starts=self.starts[rows])


@dataclass(frozen=True, eq=False)
class Output:
    """One table of an .ext or .phi file."""

    path: Path
    title: str
    cells: Cells

    @property
    def number(self) -> int | None:
        found = re.match(r"TABLE NO\.\s*(\d+)", self.title)
        return int(found[1]) if found else None

    @property
    def objective(self) -> Floats:
        return self.cells[self.cells.labels[-1]].values

    @property
    def _iterations(self) -> Floats:
        return self.cells[self.cells.labels[0]].values

    @property
    def _final_row(self) -> list[str]:
        starts = self.cells.starts[self._iterations == _FINAL]
        row = self.cells.tokens[starts[-1] :][: len(self.cells.labels)] if len(starts) else ()
        return [upper(str(each)) for each in row]

    @property
    def digits(self) -> int:
        """The significant digits of the estimates."""
        mantissas = [re.sub(r"\D", "", cell.partition("E")[0]) for cell in self._final_row[1:-1]]
        return max((len(each.lstrip("0")) for each in mantissas), default=0) or 6

    @property
    def final(self) -> dict[str, float]:
        """Empty if the estimation did not end. Matrices are named by their lower triangle."""
        row = Cells.of(["final"], "\n".join(self._final_row))
        values = row["final"].values.tolist() if row else []
        return dict(zip(map(_lower, self.cells.labels), values, strict=False))

    @property
    def sampling_error(self) -> float | None:
        """The scatter of the objective over the last iterations."""
        last = self.objective[self._iterations > 0][-10:]
        return float(np.std(last, ddof=1)) if len(last) >= 5 else None

    @property
    def last_change(self) -> float:
        """Of the objective, between the last two iterations that were printed."""
        return float(np.abs(np.diff(self.objective[self._iterations >= 0][-2:])).sum())


def _lower(label: str) -> str:
    def ordered(found: re.Match[str]) -> str:
        return f"({max(int(found[1]), int(found[2]))},{min(int(found[1]), int(found[2]))})"

    return re.sub(r"\((\d+), *(\d+)\)", ordered, label)


def _text(path: Path) -> str:
    """Without a last line that was cut off."""
    text = read_text(path) if path.stat().st_size else ""
    whole, _, last = text.rpartition("\n")
    before = whole.rpartition("\n")[2].rstrip()
    return whole + "\n" if len(last.rstrip()) < len(before) - _RAGGED_END else text


def read_output(path: Path, problem: int) -> Output | None:
    """The table of a problem's last estimation; None if it has no whole row."""
    text = _text(path)
    titles, bodies = _TITLE.findall(text), _TITLE.split(text)
    tables = list(zip(titles, bodies[1:], strict=True)) or [("", text)]
    for title, body in reversed(tables):
        number = re.search(r"Problem=(\d+)", title)
        if (number and int(number[1]) != problem) or NO_ESTIMATION.search(title):
            continue
        head, _, rest = body.strip().partition("\n")
        labels = _LABEL.findall(head)
        cells = Cells.of(labels, rest) if len(labels) > 1 else None
        return Output(path, title.strip(), cells) if cells else None
    return None


def _requested(record: Record) -> list[str]:
    """The columns of a table that has no labels, if they are plain names."""
    names = [
        upper(o.key) for o in record.options if not o.value and not abbreviates(o.key, *_FLAGS)
    ]
    if record.find("NOAPPEND"):
        return names
    return [name for name in names if name not in _APPENDED[1:]] + list(_APPENDED)


def read_table(path: Path, record: Record) -> Cells | None:
    text = _TITLE.sub("", _text(path))
    header = re.compile(r"^[ ,\t]*(?!NaN|Inf)[A-Za-z].*\n", re.MULTILINE)
    found = header.match(text)
    labels = _LABEL.findall(upper(found[0])) if found else _requested(record)
    return Cells.of(labels, header.sub("", text))
