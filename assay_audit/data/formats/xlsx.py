"""What only the XML of an xlsx workbook shows: its size, and formulas without a value."""

import re
import zipfile
from functools import reduce
from pathlib import Path, PurePosixPath
from xml.etree import ElementTree

from assay_audit.core.errors import InputError
from assay_audit.core.files import MEGABYTE
from assay_audit.data.formats.typed import refuse_past_cell_limit

MAX_UNPACKED_BYTES = 2_000 * MEGABYTE
MAX_EXPANSION = 200
"""Real workbooks unpack to about 10 times their size."""
MAX_SHEET_CELLS = 60_000_000
MAX_SPARSE_CELLS = 10_000_000
"""The reader holds empty cells too, at 32 bytes each."""
_SPARSE = 100
_DIMENSION = re.compile(rb'dimension ref="\w+:([A-Z]{1,3})(\d{1,8})"')
_FILLED = re.compile(rb'c r="([A-Z]{1,3})(\d{1,8})"[^>/]*>')
# A formula that gave an empty text has the type "str".
_UNCALCULATED = re.compile(
    rb'c r="([A-Z]{1,3})(\d{1,8})"(?![^>]*t="str")[^>/]*>\s*'
    rb"<(?:\w+:)?f\b[^>]*?(?:/>|>([^<]*)</[\w:]+>)"
    rb"\s*(?:<(?:\w+:)?v\s*/>|<(?:\w+:)?v></[\w:]+>)?\s*</(?:\w+:)?c>"
)


def refuse_if_it_unpacks_too_far(path: Path) -> None:
    with zipfile.ZipFile(path) as archive:
        size = sum(member.file_size for member in archive.infolist())
    if size > min(MAX_UNPACKED_BYTES, max(MAX_EXPANSION * path.stat().st_size, 100 * MEGABYTE)):
        raise InputError(
            path,
            "",
            f"the workbook unpacks to {size // MEGABYTE:,} MB; the limit is"
            f" {MAX_UNPACKED_BYTES // MEGABYTE:,} MB, and {MAX_EXPANSION} times its size.",
            "Save the sheet as CSV.",
        )


def inspect_sheet(path: Path, sheet: str) -> dict[tuple[int, int], str]:
    """Refuse a sheet that spans too much. Return its uncalculated formulas, by row and column."""
    with zipfile.ZipFile(path) as archive:
        member = _member(archive, sheet)
        content = archive.read(member) if member else b""
    _refuse_past_span(path, sheet, content)
    if not re.search(rb"[<:]f[ >]", content):
        return {}
    return {
        (int(row) - 1, _number(column) - 1): "=" + formula.decode(errors="replace")[:40]
        for column, row, formula in _UNCALCULATED.findall(content)
    }


def _member(archive: zipfile.ZipFile, sheet: str) -> str | None:
    if "xl/workbook.xml" not in archive.namelist():
        return None
    book, links = (
        ElementTree.fromstring(archive.read(f"xl/{name}"))
        for name in ("workbook.xml", "_rels/workbook.xml.rels")
    )
    targets = {link.get("Id"): link.get("Target", "") for link in links}
    for entry in book.iterfind(".//{*}sheet"):
        if entry.get("name") == sheet:
            link = next(value for key, value in entry.items() if key.endswith("}id"))
            return str(PurePosixPath("xl", targets[link])).lstrip("/")
    return None


def _refuse_past_span(path: Path, sheet: str, content: bytes) -> None:
    if 0 < _span(_DIMENSION.findall(content[:4096])) <= MAX_SPARSE_CELLS:
        return
    filled = _FILLED.findall(content)  # Formatting alone may stretch the stated extent.
    span = _span(filled)
    if span > max(MAX_SPARSE_CELLS, _SPARSE * len(filled)):
        raise InputError(
            path,
            f"sheet {sheet!r}, cell {b''.join(filled[-1]).decode()}",
            f"this lies far from the other cells. The sheet spans {span:,} cells; the limit is"
            f" {MAX_SPARSE_CELLS:,} where nearly all are empty.",
            "Delete the stray cell.",
        )
    refuse_past_cell_limit(path, span, MAX_SHEET_CELLS)


def _number(letters: bytes) -> int:
    return reduce(lambda total, letter: 26 * total + letter - ord("A") + 1, letters, 0)


def _span(corners: list[tuple[bytes, bytes]]) -> int:
    columns = max(map(_number, {column for column, _ in corners}), default=0)
    return columns * max((int(row) for _, row in corners), default=0)
