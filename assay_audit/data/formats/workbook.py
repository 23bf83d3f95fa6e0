"""Spreadsheets."""

import zipfile
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import cast
from xml.etree.ElementTree import ParseError

import numpy as np
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook

from assay_audit.core.accounts import Fate
from assay_audit.data.formats import xlsx
from assay_audit.data.formats.header import SEARCHED_ROWS, Header, completed
from assay_audit.data.formats.parts import choose_table
from assay_audit.data.formats.typed import readable_as
from assay_audit.data.table import Table


def read_workbook(path: Path, header: Header) -> Table:
    with readable_as(path, "a workbook", CalamineError, zipfile.BadZipFile, ParseError, KeyError):
        if zipfile.is_zipfile(path):
            xlsx.refuse_if_it_unpacks_too_far(path)
        workbook = CalamineWorkbook.from_path(path)
        read = partial(_read_sheet, path, workbook, header)
        return choose_table(path, "sheet", workbook.sheet_names, read, header)


def _read_sheet(path: Path, workbook: CalamineWorkbook, header: Header, name: str) -> Table:
    formulas = xlsx.inspect_sheet(path, name) if zipfile.is_zipfile(path) else {}
    merges = path.suffix.lower() != ".ods"  # The reader does not know that format's.
    sheet = workbook.get_sheet_by_name(name, load_merged_cells=merges)
    width = max([sheet.end[1] + 1 if sheet.end else 0, *(column + 1 for _, column in formulas)])
    rows = _filled_rows(sheet, width)
    for (row, column), formula in formulas.items():
        rows.setdefault(row, [""] * width)[column] = formula
    order = sorted(rows)
    at = order[header.find([rows[row] for row in order[:SEARCHED_ROWS]])[0]] if rows else 0
    # A label that is merged downwards stands for each of its rows.
    for (top, left), (bottom, _) in sheet.merged_cell_ranges if merges else ():
        for row in range(top + 1, bottom + 1) if top > at and top in rows and left < width else ():
            if row in rows:
                rows[row][left] = rows[top][left]
    preamble = [rows.get(row, []) for row in range(at)]
    names = completed(rows.get(at, []), preamble)
    body = [row for row in order if row > at]
    cells = zip(*map(rows.get, body), strict=True) if body else [()] * len(names)
    table = Table.of(path, names, cells, np.array(body, np.intp) + 1, "row")
    empty = max(body, default=at) - at - len(body)
    return replace(table, preamble=preamble, outside={Fate.HEADER: 1, Fate.EMPTY: empty})


def _filled_rows(sheet: CalamineSheet, width: int) -> dict[int, list[str]]:
    """The cells as text, from the first column on, by the row's index."""
    if not sheet.start or not sheet.end:
        return {}
    left, right = [""] * sheet.start[1], [""] * (width - sheet.end[1] - 1)
    rows = cast(Iterable[list[object]], sheet.iter_rows(preserve_errors=True))
    # Spreadsheets keep 15 digits, and show a whole number without a point.
    return {
        index: [*left, *(f"{c:.15g}" if isinstance(c, float) else str(c) for c in row), *right]
        for index, row in enumerate(rows)
        if row.count("") < len(row)
    }
