"""Choosing among a file's tables: the sheets of a workbook, or the members of an XPT."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from assay_audit.core.errors import InputError
from assay_audit.core.wording import listing, quoted, suggestion
from assay_audit.data.column_names import plain_name
from assay_audit.data.formats.header import Header
from assay_audit.data.survey import Cells, Kind, Survey
from assay_audit.data.table import Table

_DOMAIN_TABLES = ("PC", "ADPC", "ADNCA", "ADPPK")
_OTHER_DOMAIN = re.compile(
    r"(?!PC|PK|PD)([A-Z]{2}|SUPP[A-Z]{2,4})|SUPPPC|AD[A-Z]{2,6}|RELREC|POOLDEF"
)


def choose_table(
    path: Path, noun: str, names: Sequence[str], read: Callable[[str], Table], header: Header
) -> Table:
    """The named part, or the one with the wanted table. Others with results become doubts."""
    if header.sheet:
        return _noted(read(name := _named(path, noun, names, header.sheet)), noun, name, names)
    if len(names) == 1:
        return read(names[0])
    preferred = [name for name in names if name.strip().upper() in _DOMAIN_TABLES]
    # Beside the concentrations, the other domains of a submission are only listed.
    others = [
        name
        for name in names
        if not preferred or name in preferred or not _OTHER_DOMAIN.fullmatch(name.strip().upper())
    ]
    tables = {name: read(name) for name in others}
    complete = [n for n in preferred or others if _is_complete(tables[n], header)]
    holding = [n for n in others if header.of_results and Survey(tables[n]).holds_results()]
    rivals = complete or preferred or holding
    if len(rivals) > 1:  # To read only one of them would pass the others unseen.
        raise InputError(
            path,
            "",
            f"several {noun}s hold such a table: {listing(map(quoted, rivals))}.",
            "Name one with --sheet (--limits-sheet for limits), or list each in the config.",
        )
    name = rivals[0] if rivals else max(others, key=lambda n: header.known([*tables[n].columns]))
    table = _noted(tables[name], noun, name, names)
    unread = [
        other for other in others if other != name and _continues(table, tables[other], header)
    ]
    if not unread:
        return table
    doubt = (
        f"In {path.name}, {noun} {listing(map(quoted, unread))} may hold results too. Name the"
        f" {noun} to check with --sheet, or list each in the config."
    )
    return replace(table, doubts=(*table.doubts, doubt))


def _named(path: Path, noun: str, names: Sequence[str], wanted: str) -> str:
    for name in names:
        if name.strip().upper() == wanted.strip().upper():
            return name
    remedy = f"{suggestion(wanted, names)}The {noun}s are {listing(names, 30)}."
    raise InputError(path, "", f"there is no {noun} {quoted(wanted)}.", remedy)


def _is_complete(table: Table, header: Header) -> bool:
    return len(table) > 0 and header.is_complete([*table.columns])


def _continues(table: Table, other: Table, header: Header) -> bool:
    """The other has one of this table's result columns, or a record in the place of its header."""
    if not header.of_results:
        return False
    if Survey(other).holds_results({*map(plain_name, Survey(table).holds_results())}):
        return True
    if len(other.columns) != len(table.columns):
        return False
    names = Cells.of([*other.columns])
    same = len(other) > 0 and [*other.columns] == [*table.columns]
    return same or names.has(Kind.NUMBER) or names.mostly(Kind.BQL)


def _noted(table: Table, noun: str, name: str, names: Sequence[str]) -> Table:
    if len(names) == 1 or table.path is None:
        return table
    rest = listing((quoted(each) for each in names if each != name), 40)
    note = f"Of {table.path.name}, {noun} {quoted(name)} was read, and not {rest}."
    return replace(table, notes=(*table.notes, note))
