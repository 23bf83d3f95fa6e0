"""The data file as NM-TRAN reads it."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property, partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from assay_audit.core.accounts import Fate
from assay_audit.core.arrays import Bools, Floats, Ints
from assay_audit.core.errors import InputError
from assay_audit.core.files import read_text, shared
from assay_audit.core.wording import quoted
from assay_audit.data.column import Column
from assay_audit.data.column_names import plain_name
from assay_audit.fits.nonmem.control.items import Item, read_items
from assay_audit.fits.nonmem.control.stream import Control, Option
from assay_audit.fits.nonmem.control.text import upper
from assay_audit.fits.nonmem.data.filters import Exclusion, fortran_numbers, list_exclusions
from assay_audit.fits.nonmem.locating import locate, run_folders

_SEPARATOR = r" *[,\t] *| +"
_HEADER_WITHIN = 30
MAX_COLUMNS = 2000
_ONLY_TABLED = 100
"""From this MDV on, the estimation does not see a row."""


@dataclass(eq=False)
class Dataset:
    """Arrays have one entry per row of data, be it ignored or commented out."""

    control: Control
    path: Path
    items: list[Item]
    header: list[str]
    lines: Ints
    cells: Sequence[Callable[[], Column]]
    """By position. Columns past the items of $INPUT are among them."""
    other_lines: Mapping[Fate, int]
    separator: str
    """As a pattern."""
    header_line: int | None
    width: int
    """The most cells that a row has, or $INPUT."""
    exclusions: list[Exclusion] = field(default_factory=list)
    after_estimation: Exclusion | None = None
    """The exclusion whose rows NONMEM gets, and uses only for its tables."""
    _numbers: dict[str, Floats] = field(default_factory=dict)

    @cached_property
    def positions(self) -> dict[str, int]:
        """Of the items that NONMEM gets, by their reserved name if they have one."""
        return {item.name: at for at, item in enumerate(self.items) if not item.dropped}

    @cached_property
    def labels(self) -> dict[str, str]:
        kept = (item for item in self.items if not item.dropped)
        return {label: item.name for item in kept for label in item.labels}

    @cached_property
    def tabled(self) -> Bools:
        """The rows that NONMEM gets."""
        rows = np.ones(len(self.lines), bool)
        for exclusion in self.exclusions:
            if exclusion is not self.after_estimation:
                rows &= ~exclusion.rows
        return rows

    @cached_property
    def retained(self) -> Bools:
        """The rows of the estimation."""
        return self.tabled & ~self.after_estimation.rows if self.after_estimation else self.tabled

    def column(self, name: str) -> Column:
        return self.cells[self.positions[name]]()

    def numbers(self, name: str) -> Floats:
        """An item's values, all 0 if there is no such item. Text on an ignored row reads as 0."""
        if name not in self.positions:
            return np.zeros(len(self.lines))
        if name not in self._numbers:
            null = self.setting("NULL").strip("'\"")
            values = fortran_numbers(self.column(name), float(null) if null.isdecimal() else 0)
            self.require_readable(self.column(name), values, "a number")
            for option in self.control.options("DATA")[1:]:
                if option.is_("MISDAT"):
                    values[values == fortran_numbers(Column.constant("", option.value, 1))] = 0
            self._numbers[name] = np.nan_to_num(values)
        return self._numbers[name]

    def setting(self, *names: str) -> str:
        values = (record.value(*names) for record in self.control.all("DATA"))
        return next((value for value in values if value), "")

    def require_readable(self, column: Column, values: Floats, what: str) -> None:
        for row in np.flatnonzero(np.isnan(values) & self.retained)[:1]:
            raise self.error(
                row,
                column.name,
                f"{quoted(column[row])} is not {what}, so NONMEM cannot read it.",
                "Check that $INPUT lists the file's columns in order, separated by commas or"
                " blanks, and that text is dropped or ignored.",
            )

    def error(self, row: int | np.intp, name: str, cause: str, remedy: str) -> InputError:
        return InputError(self.path, f"line {self.lines[row]}, item {name}", cause, remedy)


def data_option(control: Control) -> Option:
    record = control.require("DATA")
    if not record.options or not record.options[0].key:
        raise control.source.error(record.start, "$DATA names no file.", "Write its name first.")
    return record.options[0]


def find_data(control: Control) -> Path:
    option, path = data_option(control), control.source.path
    found = locate(option.key, [*run_folders(path), path.parent / ".."])
    if found := found or locate(re.split(r"[\\/]", option.key)[-1], [path.parent]):
        return found
    cause = f"the data file {quoted(option.key, 200)} was not found."
    raise control.source.error(option.place, cause, "Say where it is with --data FILE.")


def _lines(path: Path) -> pa.Array:
    return pc.split_pattern(pa.array([read_text(path)], pa.large_string()), "\n").flatten()


def read_dataset(control: Control, path: Path) -> Dataset:
    items = read_items(control)
    lines = shared(_lines, path)
    comment = _holds(lines, _comment_pattern(control))
    trimmed = pc.utf8_trim(lines, " \x1a")
    separator = _separator(trimmed, ~comment, len(items))
    rows = (pc.split_pattern if separator == "," else pc.split_pattern_regex)(trimmed, separator)
    header_at, header = _header(rows, items)
    # A row that is commented out still is a row of data if it begins like one.
    is_filled = _holds(lines, r"[^\s,\x1a]")
    is_data = is_filled & (~comment | _holds(lines, r"^\s*\S?[\s,]*\.?[\s,]*\d"))
    is_data[: header_at + 1] = False
    if not (is_data & ~comment).any():
        raise InputError(path, "", "the file has no rows of data.", "Check IGNORE in $DATA.")
    rows = rows.filter(is_data)
    width = min(max(len(items), len(header)), MAX_COLUMNS)
    names = [item.name for item in items] + [""] * width
    cells = [cache(partial(_cells, rows, at, names[at])) for at in range(width)]
    headers = int(header_at >= 0)
    other_lines = {
        Fate.HEADER: headers,
        Fate.NOTE: int((is_filled & ~is_data).sum()) - headers,
        Fate.EMPTY: int((~is_filled).sum()) - (lines[-1].as_py() == ""),
    }
    widest = max(len(items), len(header), pc.max(pc.list_value_length(rows)).as_py())
    style = separator, header_at + 1 or None, widest
    numbers = np.flatnonzero(is_data) + 1
    dataset = Dataset(control, path, items, header, numbers, cells, other_lines, *style)
    dataset.exclusions += _exclusions(dataset, comment[is_data])
    if "MDV" in dataset.positions:
        flag, place = dataset.column("MDV"), items[dataset.positions["MDV"]].place
        dataset.after_estimation = Exclusion(fortran_numbers(flag) >= _ONLY_TABLED, flag, place)
        dataset.exclusions.append(dataset.after_estimation)
    if not dataset.retained.any():
        place, cause = control.require("DATA").start, f"no row of {path.name} is left in the fit."
        raise control.source.error(place, cause, "Check IGNORE and ACCEPT; .EQ. compares text.")
    return dataset


def _holds(texts: pa.Array, pattern: str) -> Bools:
    return np.array(pc.match_substring_regex(texts, pattern).to_numpy(zero_copy_only=False))


def _comment_pattern(control: Control) -> str:
    options = control.options("DATA")[1:]
    marks = {"#"}
    for option, following in zip(options, [*options[1:], None], strict=False):
        if option.is_("IGNORE") and not option.index:
            marks.add(option.value or (following.key if following and not option.items else ""))
    patterns = [
        r"^\s*[A-Za-z@#]" if mark == "@" else rf"^\x{{{ord(mark):x}}}"
        for mark in marks
        if len(mark) == 1
    ]
    return "|".join(patterns)


def _separator(lines: pa.Array, counted: Bools, width: int) -> str:
    """Blanks separate items as commas do, except in the columns that NONMEM does not reach."""
    blank_inside = rf"^([^,]*,){{0,{min(width, 1000) - 1}}} *([^,\s]+ +[^,\s]|[^,]*\t)"
    return _SEPARATOR if _holds(lines, blank_inside)[counted].any() else ","


def _header(rows: pa.Array, items: list[Item]) -> tuple[int, list[str]]:
    """The line of names above the data, if there is one."""
    labels = {label for item in items for label in item.labels}
    best: tuple[int, int, list[str]] = (0, -1, [])
    for at, row in enumerate(rows[:_HEADER_WITHIN].to_pylist()):
        cells = [cell.strip(' "#@') for cell in row[:MAX_COLUMNS]]
        cells = cells[1:] if row[0] in ("#", "@") and len(cells) > len(items) else cells
        words = sum(cell[:1].isalpha() for cell in cells[: len(items)])
        known = len(labels & {plain_name(cell) for cell in cells})
        if any(re.fullmatch(r"[-+.]?\d[\d.]*", cell) for cell in cells) and words * 2 < len(items):
            break
        if known > best[0] and not any(cell[:1].isdecimal() for cell in cells[: len(items)]):
            best = (known, at, cells)
    return best[1:]


def _cells(rows: pa.Array, position: int, name: str) -> Column:
    offsets = rows.offsets.to_numpy()
    at = offsets[:-1] + position
    return Column.of(name, rows.values.take(pa.array(at, mask=at >= offsets[1:])))


def _exclusions(dataset: Dataset, comment: Bools) -> Iterator[Exclusion]:
    control = dataset.control
    place = control.require("DATA").start
    yield Exclusion(comment, None, place)
    by_label = {
        label: dataset.cells[at] for at, item in enumerate(dataset.items) for label in item.labels
    }
    yield from list_exclusions(control, by_label)
    wanted = upper(dataset.setting("RECORDS", "NRECORDS", "RECS", "NRECS"))
    if re.fullmatch(r"\d{1,12}", wanted):
        yield Exclusion(np.cumsum(~comment) > int(wanted), None, place)
    elif wanted and (column := by_label.get(wanted, by_label.get("ID"))):
        codes = column().codes
        other = (codes != codes[comment.argmin()]) & ~comment
        yield Exclusion(np.cumsum(other) > 0, None, place)
