"""NONMEM's tabular outputs: the .ext and .phi files, and those of $TABLE."""

import io
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from assay_audit.core.arrays import Floats
from assay_audit.core.files import read_text
from assay_audit.fits.nonmem.control.stream import Record, abbreviates
from assay_audit.fits.nonmem.control.text import upper

_LABEL = re.compile(r"[A-Za-z][\w.]*(?:\([\d, ]+\))?")
_TITLE = re.compile(r"^TABLE NO\..*\n", re.MULTILINE)
_FINAL = -1_000_000_000
_APPENDED = ("DV", "PRED", "RES", "WRES")
_RESIDUAL = re.compile(r"(C?I?|E?C?|N)WRES?I?|NPDE?")


@dataclass(frozen=True, eq=False)
class Output:
    """One table of an .ext or .phi file."""

    path: Path
    title: str
    columns: Mapping[str, Floats]
    first_row: list[str]

    @property
    def objective(self) -> Floats:
        return [*self.columns.values()][-1]

    @property
    def digits(self) -> int:
        """The significant digits of the estimates."""
        mantissas = [
            re.sub(r"\D", "", upper(cell).partition("E")[0]) for cell in self.first_row[1:-1]
        ]
        return max((len(each.lstrip("0")) for each in mantissas), default=0) or 6

    @property
    def final(self) -> dict[str, float]:
        """Empty if the estimation did not end."""
        rows = np.flatnonzero(next(iter(self.columns.values())) == _FINAL)[-1:]
        return {name: float(column[row]) for row in rows for name, column in self.columns.items()}

    @property
    def sampling_error(self) -> float | None:
        """The scatter of the objective over the last iterations."""
        last = self.objective[next(iter(self.columns.values())) > 0][-10:]
        return float(np.std(last, ddof=1)) if len(last) >= 5 else None


def read_output(path: Path, problem: int) -> Output | None:
    """The table of a problem's last estimation; None if there is no whole one."""
    text = read_text(path) if path.stat().st_size else ""
    titles, bodies = _TITLE.findall(text), _TITLE.split(text)
    tables = list(zip(titles, bodies[1:], strict=True)) or [("", text)]
    for title, body in reversed(tables):
        number = re.search(r"Problem=(\d+)", title)
        if (number and int(number[1]) != problem) or "Nonparametric" in title.title():
            continue
        head, _, rest = body.strip().partition("\n")
        labels, values = _LABEL.findall(head), _numbers(rest)
        if len(labels) < 2 or values.shape[1] != len(labels):
            return None
        first = rest.partition("\n")[0].replace(",", " ").split()
        return Output(path, title.strip(), dict(zip(labels, values.T, strict=True)), first)
    return None


def _numbers(text: str) -> Floats:
    """Rows of numbers; none if they are ragged."""
    try:
        frame = pd.read_csv(
            io.StringIO(text.replace(",", " ")), sep=r"\s+", header=None, low_memory=False
        )
    except (pd.errors.ParserError, pd.errors.EmptyDataError):
        return np.zeros((0, 0))
    return np.column_stack([pd.to_numeric(frame[each], errors="coerce") for each in frame]).astype(
        float
    )


def _requested(record: Record) -> list[str]:
    """The columns of a table that has no labels, if they are plain names."""
    flags = (
        "NOPRINT",
        "PRINT",
        "NOHEADER",
        "ONEHEADER",
        "NOLABEL",
        "NOTITLE",
        "NOAPPEND",
        "APPEND",
    )
    names = [upper(o.key) for o in record.options if not o.value and not abbreviates(o.key, *flags)]
    if record.find("NOAPPEND"):
        return names
    return [name for name in names if name not in _APPENDED[1:]] + list(_APPENDED)


def read_table(path: Path, record: Record, rows: int) -> dict[str, Floats]:
    """DV and the weighted residuals of a table, if it has one row for each of so many records."""
    text = _TITLE.sub("", read_text(path)) if path.stat().st_size else ""
    header = re.compile(r"^[ ,\t]*(?!NaN|Inf)[A-Za-z].*\n", re.MULTILINE)
    found = header.match(text)
    labels = _LABEL.findall(upper(found[0])) if found else _requested(record)
    wanted = [name for name in labels if name == "DV" or _RESIDUAL.fullmatch(name)]
    values = _numbers(header.sub("", text)) if wanted else np.zeros((0, 0))
    if values.shape != (rows, len(labels)):
        return {}
    return {name: values[:, labels.index(name)] for name in wanted}
