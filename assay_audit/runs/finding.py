"""The runs among some paths. What a run manager copied is counted once."""

import hashlib
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from assay_audit.core.errors import InputError
from assay_audit.core.files import read_text
from assay_audit.fits.dispatch import LISTINGS, STREAMS
from assay_audit.fits.nonmem.control.stream import read_control
from assay_audit.fits.nonmem.control.text import Source
from assay_audit.fits.nonmem.data.dataset import data_option, find_data
from assay_audit.fits.nonmem.output.files import find_listing
from assay_audit.fits.nonmem.output.listing import is_listing

MAX_RUNS = 5000
_PSN_WORK = re.compile(r"NM_run\d+")


@dataclass(eq=False)
class Found:
    path: Path
    copies: list[Path] = field(default_factory=list)

    @cached_property
    def folder(self) -> Path:
        return self.path.resolve().parent

    @cached_property
    def listing(self) -> Path | None:
        suffix = self.path.suffix.lower()
        if suffix in STREAMS:
            return find_listing(self.path)
        return self.path if suffix in LISTINGS else None

    @cached_property
    def results(self) -> str:
        return _digest(self.listing)

    @cached_property
    def content(self) -> tuple[str, ...] | None:
        """Its code and data, wherever they lie."""
        if self.path.suffix.lower() not in STREAMS:
            return None
        try:
            control = read_control(Source(self.path, read_text(self.path)))
            text = control.source.text.replace(data_option(control).key, "")
            code = hashlib.sha256(" ".join(text.split()).encode()).hexdigest()
            return code, _digest(find_data(control))
        except InputError:
            return None

    @property
    def is_psn_work(self) -> bool:
        return any(map(_PSN_WORK.fullmatch, self.folder.parts))

    def is_copy_of(self, other: Found) -> bool:
        if self.results != other.results:
            return False
        if self.results and other.folder in self.folder.parents:
            return True
        return (
            self.path.name == other.path.name
            and bool(self.content)
            and self.content == other.content
        )


def _digest(path: Path | None) -> str:
    if path is None or not os.access(path, os.R_OK):
        return ""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def find_runs(paths: Sequence[Path]) -> list[Found]:
    """A file is a run. So is a folder in which none is found, as that of a sampler's draws."""
    given: dict[Path, Found] = {}
    for path in paths:
        for each in (path.is_dir() and sorted(_in_folder(path), key=_in_order)) or [path]:
            given.setdefault(each.resolve(), Found(each))
    if len(given) > MAX_RUNS:
        cause = f"it holds {len(given):,} models; the limit is {MAX_RUNS:,}."
        raise InputError(paths[0], "", cause, "Give the folders or the runs that matter.")
    listed = {x.listing.resolve() for x in given.values() if x.listing and x.listing != x.path}
    runs: list[Found] = []
    for found in sorted(given.values(), key=lambda x: (x.is_psn_work, len(x.folder.parts))):
        if found.path.resolve() in listed:
            continue
        original = next((x for x in runs if found.is_copy_of(x)), None) or _worked_for(found, runs)
        if original:
            original.copies.append(found.path)
        else:
            runs.append(found)
    kept = set(runs)
    return [each for each in given.values() if each in kept]


def is_one_fit(folder: Path, runs: list[Found]) -> bool:
    """The folder is itself an export or a set of draws, or that of one Monolix project."""
    first = runs[0].path
    return len(runs) == 1 and folder in (first, first.suffix == ".mlxtran" and first.parent)


def _worked_for(found: Found, runs: list[Found]) -> Found | None:
    """PsN's retries, and its copy of a model that has no results, are no runs of their own."""
    if not found.is_psn_work or (found.path.name == "psn.mod" and found.results):
        return None
    beside = (
        x for x in runs if found.folder in (x.folder, *(copy.resolve().parent for copy in x.copies))
    )
    above = (x for x in runs if x.folder in found.folder.parents)
    return next(beside, None) or next(above, None)


def _in_order(path: Path) -> list[tuple[str, int]]:
    """run2 comes before run10, and psn.mod before its retries."""
    pairs = re.findall(r"(\D*)(\d{0,18})", str(path.with_suffix("")))
    return [(text, int(digits or -1)) for text, digits in pairs] + [(path.suffix, 0)]


def _in_folder(root: Path) -> Iterator[Path]:
    def refuse(error: OSError) -> None:
        cause = f"the folder cannot be read ({error.strerror})."
        raise InputError(error.filename, "", cause, "Check its permissions.") from error

    for folder, inner, names in root.walk(on_error=refuse):
        files = [folder / name for name in names if not name.startswith(".")]
        projects = [each for each in files if each.suffix.lower() == ".mlxtran"]
        yield from projects
        is_unfitted = {"model.txt", "data.csv"} <= {*names} and not projects
        yield from [folder] * ("iniDf.csv" in names or is_unfitted)
        yield from (
            each for each in files if each.suffix.lower() in STREAMS and not _is_module(each)
        )
        yield from (
            each for each in files if each.suffix.lower() in LISTINGS and _lists_a_run(each)
        )
        inner[:] = [name for name in inner if not name.startswith(".")]


def _is_module(path: Path) -> bool:
    """NONMEM's compiler leaves Fortran modules, which end in .mod too."""
    if not (path.is_file() and os.access(path, os.R_OK)):
        return False
    with path.open("rb") as file:
        return file.read(8).startswith((b"\x1f\x8b", b"GFORTRAN", b"\r\0\0\0"))


def _lists_a_run(path: Path) -> bool:
    try:
        return is_listing(read_text(path))
    except InputError:
        return False
