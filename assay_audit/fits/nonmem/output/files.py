"""The results that lie beside a control stream."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from assay_audit.core.arrays import Floats
from assay_audit.fits.nonmem.control.estimation import steps_of
from assay_audit.fits.nonmem.control.stream import Control
from assay_audit.fits.nonmem.data.events import Study
from assay_audit.fits.nonmem.locating import locate, run_folders
from assay_audit.fits.nonmem.output.listing import SUFFIXES, Listing
from assay_audit.fits.nonmem.output.tables import Cells, Output, read_output, read_table

_RESIDUAL = re.compile(r"(C?I?|E?C?|N)WRES?I?|NPDE?")
_SAME_TOTAL = 0.01
"""The subjects of a whole .phi add up to the total but for rounding."""


@dataclass(frozen=True)
class Results:
    listing: Listing | None = None
    ext: Output | None = None
    phi: Output | None = None
    tables: Mapping[Path, Cells] = field(default_factory=dict)
    """With a row for each row of the estimation."""
    subject_tables: Mapping[Path, Cells] = field(default_factory=dict)
    half_written: tuple[Path, ...] = ()
    """Files that end too soon, and were left aside."""

    @property
    def paths(self) -> list[Path]:
        outputs = [each.path for each in (self.listing, self.ext, self.phi) if each]
        return [*outputs, *self.tables, *self.subject_tables]

    @property
    def title(self) -> str:
        return self.ext.title if self.ext else self.listing.title if self.listing else ""

    @property
    def total(self) -> float | None:
        if self.ext:
            return [*self.ext.final.values()][-1]
        return float(self.listing.objective) if self.listing and self.listing.objective else None

    @property
    def residuals(self) -> dict[str, Floats]:
        tables = self.tables.values()
        return {n: each[n].values for each in tables for n in each if _RESIDUAL.fullmatch(n)}

    @property
    def notes(self) -> list[str]:
        return [
            f"{path.name} ends before the final results, and was left aside: the run was stopped"
            " or is still going, or the file was not copied whole."
            for path in self.half_written
        ]


def find_listing(path: Path) -> Path | None:
    # The DDMoRe repository's names.
    stems = [path.stem, re.sub(r"(?i)^Executable_", "Output_simulated_", path.stem)]
    found = (locate(name + suffix, run_folders(path)) for name in stems for suffix in SUFFIXES)
    return next((each for each in found if each and each != path and each.stat().st_size), None)


def find_results(study: Study, *, is_listing: bool) -> Results:
    control = study.dataset.control
    if control.first("SIMULATION"):  # They are then those of other data than the file's.
        return Results()
    path = control.source.path
    listing = path if is_listing else find_listing(path)
    named = [record.value("FILE") for record in control.all("ESTIMATION")]
    ext, phi = (
        next(filter(None, (locate(name, run_folders(path)) for name in names if name)), None)
        for names in ([*reversed(named), f"{path.stem}.ext"], [f"{path.stem}.phi"])
    )
    results = Results(Listing(listing, control.number) if listing else None)
    if ext:
        results = _with_ext(results, ext, control)
    if phi and results.total is not None:
        results = _with_phi(results, phi, study)
    if results.total is None:
        return results
    tables, tabled = dict(_tables(control)), study.dataset.tabled
    rows = np.flatnonzero(study.dataset.retained[tabled])
    by_row = {p: each.take(rows) for p, each in tables.items() if len(each.starts) == tabled.sum()}
    by_subject = {p: each for p, each in tables.items() if len(each.starts) == len(study.ids)}
    return replace(results, tables=by_row, subject_tables=by_subject)


def _with_ext(results: Results, path: Path, control: Control) -> Results:
    table = read_output(path, control.number)
    # A last step that only evaluates the one before it would add nothing.
    moving = [x.find("METHOD") or x.value("MAXEVALS") != "0" for x in steps_of(control)]
    steps = max((at for at, moves in enumerate(moving, 1) if moves), default=1)
    if table and table.final and (table.number or steps) >= steps:
        return replace(results, ext=table)
    # NOLABEL makes a whole file unreadable.
    if any(record.value("NOLABEL") == "1" for record in steps_of(control)):
        return results
    return replace(results, half_written=(path,))


def _with_phi(results: Results, path: Path, study: Study) -> Results:
    """Too few subjects are the file's fault unless they add up to the total."""
    table = read_output(path, study.dataset.control.number)
    if table is None and not path.stat().st_size:
        return results
    if table is not None:
        earlier = results.ext and (table.number or 0) < (results.ext.number or 0) and table.number
        gap = abs(table.objective.sum() - (results.total or 0))
        if not earlier and (len(table.objective) >= len(study.ids) or gap < _SAME_TOTAL):
            return replace(results, phi=table)
    return replace(results, half_written=(*results.half_written, path))


def _tables(control: Control) -> Iterator[tuple[Path, Cells]]:
    for record in control.all("TABLE"):
        path = locate(record.value("FILE") or "", run_folders(control.source.path))
        if path and not record.find("BY") and (cells := read_table(path, record)):
            yield path, cells
