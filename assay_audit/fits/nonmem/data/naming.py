"""The data set as a table, with the names of $INPUT and those of the file's header."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from functools import cache, partial

import numpy as np

from assay_audit.data.column import Column
from assay_audit.data.column_names import plain_name
from assay_audit.data.names import ROLE_OF_NAME
from assay_audit.data.table import Table
from assay_audit.fits.nonmem.control.items import RESERVED
from assay_audit.fits.nonmem.data.dataset import Dataset
from assay_audit.fits.nonmem.data.filters import fortran_numbers
from assay_audit.fits.treatments import Misplaced


def role_of(name: str) -> str:
    return ROLE_OF_NAME.get(plain_name(name), "")


def _renamed(cells: Callable[[], Column], name: str) -> Column:
    return replace(cells(), name=name)


def named_table(dataset: Dataset, read: Collection[str]) -> Table:
    positions, notes = column_positions(dataset, read)
    columns = {x: cache(partial(_renamed, dataset.cells[at], x)) for x, at in positions.items()}
    return Table(
        dataset.path, columns, dataset.lines, notes=tuple(notes), outside=dataset.other_lines
    )


def column_positions(dataset: Dataset, read: Collection[str]) -> tuple[dict[str, int], list[str]]:
    """`read` are the items that the model reads. They keep their name whatever the header says."""
    header = dataset.header[: len(dataset.cells)]
    in_header = {plain_name(name): at for at, name in reversed(list(enumerate(header)))}
    filtered = {each.column.name for each in dataset.exclusions if each.column}
    positions: dict[str, int] = {}
    notes = []
    for at, item in enumerate(dataset.items[: len(dataset.cells)]):
        needed = item.name in filtered or (not item.dropped and item.name in {*RESERVED, *read})
        theirs = in_header.get(plain_name(item.name), at)
        if theirs != at and role_of(item.name):
            chosen = "which the model reads" if needed else "which the model does not read"
            taken = at if needed else theirs
            notes.append(
                f"$INPUT has {item.name} in column {at + 1}, {chosen}, and the header in column"
                f" {theirs + 1}. Column {taken + 1} was taken."
            )
        if (
            item.name
            and (needed or theirs == at)
            and not _is_ignored_event_item(item.name, item.dropped)
        ):
            positions.setdefault(item.name, at)
    taken_names = {plain_name(name) for name in positions}
    for at, name in enumerate(header):
        if (
            name
            and plain_name(name) not in taken_names
            and not _is_ignored_event_item(plain_name(name), True)
        ):
            positions.setdefault(name, at)
    return dict(sorted(positions.items(), key=lambda each: each[1])), notes


def _is_ignored_event_item(name: str, unread: bool) -> bool:
    """An MDV or EVID that NONMEM does not get must not decide what counts."""
    return unread and name in ("MDV", "EVID")


def misplaced_flags(dataset: Dataset, read: Collection[str]) -> Iterator[Misplaced]:
    """Each flag that the model reads from another column, or that $INPUT swaps with another."""
    header = [plain_name(name) for name in dataset.header[: len(dataset.cells)]]
    for name, at in dataset.positions.items():
        if role_of(name) != "status" or plain_name(name) not in header or at >= len(header):
            continue
        theirs = header.index(plain_name(name))
        if header[at] != header[theirs] and (
            name in read or dataset.positions.get(header[at]) == theirs
        ):
            ours, named = (np.nan_to_num(fortran_numbers(dataset.cells[x]())) for x in (at, theirs))
            if (differs := (ours != named) & dataset.retained).any():
                yield Misplaced(name, dataset.header[at], dataset.lines[differs].tolist())
