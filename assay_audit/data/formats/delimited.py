"""Text with commas, semicolons, tabs, bars or blanks between its cells."""

import csv
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from assay_audit.core.accounts import Fate
from assay_audit.core.arrays import Ints
from assay_audit.core.errors import InputError
from assay_audit.core.files import MAX_FILE_BYTES, read_text
from assay_audit.core.wording import count, listing
from assay_audit.data.formats.header import MAX_COLUMNS, SEARCHED_ROWS, Header, completed
from assay_audit.data.table import Table

_SEPARATORS = ",;\t| "
_SEARCHED_CHARACTERS = 2**20
_BLOCK_BYTES = 2**22
_CELLS = pa.dictionary(pa.int32(), pa.string())
_OPEN_QUOTE = "a quotation mark is not closed, and takes in the lines after it."
_TABLE_FORMATS = "Save the table as CSV, xlsx, SAS, Dataset-JSON or Parquet, with that extension."


def read_delimited(path: Path, header: Header) -> Table:
    text = read_text(path, MAX_FILE_BYTES)
    top = text[:_SEARCHED_CHARACTERS].split("\n")[:SEARCHED_ROWS]
    if "\0" in text[:_SEARCHED_CHARACTERS] or text.startswith(("PK\x03", "%PDF")):
        raise InputError(path, "", "this is not a text file: it holds binary data.", _TABLE_FORMATS)
    separator, names, preamble, header_lines = _find_header(path, top, header)
    start = sum(len(line) + 1 for line in top[:header_lines])
    quoted, ends_whole = '"' in text, text.endswith("\n")
    body = pa.py_buffer(text.encode())[len(text[:start].encode()) :]
    all_lines = text.count("\n") + (not ends_whole)
    del text
    if separator == " ":
        body = _single_blanks(body)
    table, short = _parse(path, body, separator, len(names), quoted, header_lines)
    lines = _line_numbers(path, table, separator, quoted, header_lines)
    if short == [len(table) - 1] and not ends_whole and table[min(1, len(names) - 1)][-1].as_py():
        raise InputError(
            path,
            f"line {lines[-1]}",
            "the last line has fewer cells than the header: the file seems cut off.",
            "Copy or export the file again. If the line is whole, end it with a line break.",
        )
    outside = {
        Fate.HEADER: header_lines - len(preamble),
        Fate.NOTE: all_lines - header_lines - len(table),  # The further lines of a quoted cell.
    }
    result = Table.of(path, completed(names, preamble), table.columns, lines)
    result = replace(result, preamble=preamble, outside=outside, separator=separator)
    short = [index for index in short if table[min(1, len(names) - 1)][index].as_py()]
    if short:
        note = (
            f"{count(len(short), 'line')} of {path.name} ({listing(lines[short])}) had fewer cells"
            " than the header. The cells at their end were taken as empty."
        )
        result = replace(result, notes=(note,))
    return result


def _cells(lines: list[str], separator: str) -> list[str]:
    if separator == " ":
        lines = [" ".join(line.split()) for line in lines]
    try:
        return next(csv.reader(lines, delimiter=separator, skipinitialspace=separator != "\t"), [])
    except csv.Error:  # A cell past the module's limit on length is no name and no number.
        return []


def _find_header(
    path: Path, top: list[str], header: Header
) -> tuple[str, list[str], list[list[str]], int]:
    """The separator, the column names, the lines above them, and the header's last line."""
    # A quoted name may hold a line break.
    spans = [
        [f"{line}\n" for line in top[at : at + (3 if top[at].count('"') % 2 else 1)]]
        for at in range(len(top))
    ]
    found = {
        separator: header.find([_cells(span, separator) for span in spans])
        for separator in _SEPARATORS
    }
    # Blanks also stand inside names, so they separate only where nothing else does.
    separator = max(found, key=lambda s: (min(found[s][1][0], 2), s != " " and found[s][1][1] > 1,
                                          found[s][1]))  # fmt: skip
    at, (_, filled) = found[separator]
    if not filled:
        raise InputError(path, "", "the file holds no table.", _TABLE_FORMATS)
    names = _cells(spans[at], separator)
    if len(names) > MAX_COLUMNS:
        cause = f"there are more than {MAX_COLUMNS:,} columns."
        raise InputError(path, f"line {at + 1}", cause, "Keep one record on each line.")
    end = at + 1 + sum(name.count("\n") for name in names)
    rows = [_cells(span, separator) for span in spans[end:-1]]
    numbered = all(len(row) == len(names) + 1 and row[0].isdigit() for row in rows)
    if numbered and len({row[0] for row in rows}) == len(rows) > 2 and top[at].startswith('"'):
        names = ["", *names]  # R's write.table leaves the column of row names without a name.
    return separator, names, [_cells([line], separator) for line in top[:at]], end


def _single_blanks(body: pa.Buffer) -> pa.Buffer:
    lines = pc.split_pattern(pa.array([body.to_pybytes()], pa.large_string()), "\n").values
    tidy = pc.replace_substring_regex(pc.ascii_trim_whitespace(lines), r"[ \t]{2,}|\t", " ")
    return pa.py_buffer("\n".join(tidy.to_pylist()).removesuffix("\n").encode() + b"\n")


def _parse(
    path: Path, body: pa.Buffer, separator: str, width: int, quoted: bool, skipped: int
) -> tuple[pa.Table, list[int]]:
    """Every row, empty ones too, and the indices of those that had too few cells."""
    names = [str(place) for place in range(width)]
    uneven: list[pyarrow.csv.InvalidRow] = []

    def set_aside(row: pyarrow.csv.InvalidRow) -> str:
        uneven.append(row)
        return "skip"

    def parse(*, threads: bool) -> pa.Table:
        uneven.clear()
        return pyarrow.csv.read_csv(
            body if body.size else pa.py_buffer(b"\n"),
            pyarrow.csv.ReadOptions(
                use_threads=threads, block_size=_BLOCK_BYTES, column_names=names
            ),
            pyarrow.csv.ParseOptions(
                delimiter=separator,
                newlines_in_values=quoted,
                ignore_empty_lines=False,
                invalid_row_handler=set_aside,
            ),
            pyarrow.csv.ConvertOptions(check_utf8=False, column_types=dict.fromkeys(names, _CELLS)),
        ).slice(0, None if body.size else 0)

    try:
        table = parse(threads=True)
        if not uneven:
            return table, []
        table = parse(threads=False)  # Only then are rows numbered.
    except pa.ArrowInvalid as error:
        cause = "a line is too long, or a quotation mark is never closed."
        raise InputError(path, "", cause, "Close the quotation, or export it again.") from error
    mended = [_even_out(path, row, separator, skipped) for row in uneven]
    places = np.array([row.number - 1 for row in uneven])
    order = np.concatenate([np.delete(np.arange(len(table) + len(places)), places), places])
    extra = pa.table([pa.array(cells, _CELLS) for cells in zip(*mended, strict=True)], names)
    short = [row.number - 1 for row in uneven if row.actual_columns < width]
    return pa.concat_tables([table, extra]).take(np.argsort(order)), short


def _even_out(path: Path, row: pyarrow.csv.InvalidRow, separator: str, skipped: int) -> list[str]:
    cells, width = _cells([row.text], separator), row.expected_columns
    place = f"line {row.number + skipped}"
    if "\n" in row.text.strip() or not (cells or row.text.isspace()):
        raise InputError(path, place, _OPEN_QUOTE, "Close or remove it.")
    if row.text.lstrip().startswith(("#", "TABLE NO")):  # As one cell, it is judged as a note.
        return ["# " + row.text.lstrip("# \t"), *[""] * (width - 1)]
    if any(cell.strip() for cell in cells[width:]):
        raise InputError(
            path,
            place,
            f"the line has {len(cells)} cells, and the header {width}.",
            f"Put quotes round any cell that holds {separator!r}, or name every column.",
        )
    return (cells + [""] * width)[:width]


def _line_numbers(path: Path, table: pa.Table, separator: str, quoted: bool, skipped: int) -> Ints:
    """The line on which each row starts. A quoted cell may hold line breaks, but no whole rows."""
    lines = np.arange(skipped + 1, skipped + len(table) + 1, dtype=np.int32)
    swallowed = np.zeros(len(table), bool)
    for column in table.columns if quoted else ():
        if any(b"\n" in bytes(chunk.dictionary.buffers()[2] or b"") for chunk in column.chunks):
            column = column.cast(pa.string())
            breaks, separators = (
                pc.count_substring(column, s).to_numpy() for s in ("\n", separator)
            )
            lines[1:] += np.cumsum(breaks[:-1], dtype=np.int32)
            needed = (table.num_columns - 1) * np.maximum(breaks - 1, 1)
            swallowed |= (breaks > 0) & (separators >= needed)
    if swallowed.any():
        place = f"line {lines[swallowed.argmax()]}"
        raise InputError(path, place, _OPEN_QUOTE, "Close or remove it.")
    return lines
