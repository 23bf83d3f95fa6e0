"""A tool's tables of results, matched to the subjects and rows of the data."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import numpy as np

from assay_audit.core.arrays import Bools, Floats, Ints, gather
from assay_audit.core.files import MEGABYTE, read_text
from assay_audit.core.wording import count, listing, number, quoted
from assay_audit.data.formats import read_table
from assay_audit.data.numbers import Printed, half_unit, read_numbers
from assay_audit.data.options import DataOptions
from assay_audit.data.table import Table
from assay_audit.fits.declared.study import Observations

MAX_SUMMARY_BYTES = 10 * MEGABYTE


def _identity(label: str) -> str:
    """R writes the subject 100000 as 1e+05, and others write 7 as 7.0."""
    try:
        return repr(float(label))
    except ValueError:
        return label


@dataclass(frozen=True)
class Listing:
    path: Path
    table: Table

    @classmethod
    def read(cls, path: Path, *required: str) -> Self:
        table = read_table(path, DataOptions(roles={name: name for name in required}))
        for name in required:
            table.require(name, "that this file of results should have")
        return cls.of(path, table)

    @classmethod
    def of(cls, path: Path, table: Table) -> Self:
        """Without the rows that are empty in their first two cells."""
        empty = [table[name].is_in([""]) for name in list(table.columns)[:2]]
        return cls(path, table.take(~np.all(empty, axis=0)))

    def has(self, name: str) -> bool:
        return self.table.find(name) is not None

    def texts(self, name: str) -> list[str]:
        return list(self.table[self.table.require(name, "of results")].map(str, object))

    def printed(self, name: str) -> Printed:
        """NaN where the tool wrote no number; infinite where it wrote so."""
        column = self.table[self.table.require(name, "of results")]
        printed = read_numbers(self.table, column, None).printed()
        signs = column.is_in(["INF", "+INF"]).astype(int) - column.is_in(["-INF"])
        wrong = np.isnan(printed.values) & (signs == 0) & ~column.blank
        wrong &= ~column.is_in(["-NAN", "NAN(IND)", "-NAN(IND)"])
        if wrong.any():
            row = int(wrong.argmax())
            cause = f"{quoted(column[row])} is not a number."
            raise self.table.error(row, column.name, cause, "Write the results again.")
        values = np.where(signs == 0, printed.values, np.copysign(np.inf, signs))
        return Printed(values, np.nan_to_num(printed.rounding))

    def numbers(self, name: str) -> Floats:
        return self.printed(name).values

    def subject_of_rows(self, name: str, subjects: Sequence[str]) -> Ints:
        """Each row's index into `subjects`, or -1."""
        index = {_identity(label): place for place, label in enumerate(subjects)}
        index |= {label: place for place, label in enumerate(subjects)}
        column = self.table[self.table.require(name, "of subjects")]
        return column.map(lambda label: index.get(label, index.get(_identity(label), -1)), np.int64)

    def row_of_subjects(self, name: str, data: Observations, stale: list[str]) -> Ints:
        """Each subject's first row, or -1. Subjects that only one side has are `stale`."""
        subject = self.subject_of_rows(name, data.subjects)
        rows = np.full(len(data.subjects), -1)
        known = np.flatnonzero(subject >= 0)[::-1]
        rows[subject[known]] = known
        if (subject < 0).any():
            extra = listing(dict.fromkeys(np.array(self.texts(name))[subject < 0]))
            stale.append(f"{self.path.name} has subjects that the data lack: {extra}.")
        fitted = np.bincount(data.subject[data.fitted], minlength=len(rows)) > 0
        if (absent := np.flatnonzero(fitted & (rows < 0))).size:
            names = listing(data.subjects[each] for each in absent)
            stale.append(f"{self.path.name} lacks subjects that the data have: {names}.")
        return rows


@dataclass
class Folder:
    """Results that are read as they are needed, and held against each other and the data."""

    folder: Path
    inputs: list[Path] = field(default_factory=list)
    """The files read so far."""
    stale: list[str] = field(default_factory=list)

    def _found(self, name: str) -> Path | None:
        # A name from a project may be one that this system does not allow.
        if not os.path.exists(path := self.folder / name):  # noqa: PTH110
            return None
        self.inputs.append(path)
        return path

    def listing(self, name: str, *columns: str) -> Listing | None:
        return Listing.read(path, *columns) if (path := self._found(name)) else None

    def text(self, name: str) -> str:
        return read_text(path, MAX_SUMMARY_BYTES) if (path := self._found(name)) else ""


def match_rows(
    data: Observations,
    chosen: Bools,
    results: Listing,
    listed: Bools,
    value: Floats,
    digits: int,
    stale: list[str],
) -> Ints:
    """For each row of the data its row among the `listed` results, or -1.

    The results have no row numbers, so both sides are sorted by subject, time and value.
    """
    subject, time = results.subject_of_rows("id", data.subjects), results.numbers("time")
    ours, theirs = np.flatnonzero(chosen), np.flatnonzero(listed & (subject >= 0))
    here, there = (
        np.bincount(each, minlength=len(data.subjects))
        for each in (data.subject[ours], subject[theirs])
    )
    same = here == there
    if not same.all() or len(theirs) != listed.sum():
        differing = listing(data.subjects[each] for each in np.flatnonzero(~same))
        stale.append(
            f"{results.path.name} lists {count(int(listed.sum()), 'observation')}, and the data"
            f" have {len(ours):,}"
            + (f"; they differ for subject {differing}." if differing else ".")
        )
    ours, theirs = ours[same[data.subject[ours]]], theirs[same[subject[theirs]]]
    ours = ours[np.lexsort((data.value[ours], data.time[ours], data.subject[ours]))]
    theirs = theirs[np.lexsort((value[theirs], time[theirs], subject[theirs]))]
    rows = np.full(len(chosen), -1)
    rows[ours] = theirs
    for noun, given, printed in (("time", data.time, time), ("value or limit", data.value, value)):
        gap = np.abs(given - gather(printed, rows))
        differs = gap > 1.01 * gather(half_unit(printed, digits), rows) + 1e-12 * np.abs(given)
        if differs.any():
            first = differs.argmax()
            stale.append(
                f"The {noun} of {count(int(differs.sum()), 'record')} is not the one that the fit"
                f" used: {data.sheet.place(differs)} has {number(given[first])}, where"
                f" {results.path.name} has {number(printed[rows[first]])}."
            )
            break
    return rows
