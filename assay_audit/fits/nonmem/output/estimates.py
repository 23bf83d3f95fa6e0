"""The results that lie beside a control stream, and the estimates in them."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from assay_audit.core.arrays import Floats
from assay_audit.data.numbers import half_unit
from assay_audit.estimation.problem import Method
from assay_audit.fits.nonmem.control.estimation import Estimation
from assay_audit.fits.nonmem.control.stream import Control
from assay_audit.fits.nonmem.locating import locate, run_folders
from assay_audit.fits.nonmem.output.listing import SUFFIXES, Listing
from assay_audit.fits.nonmem.output.tables import Output, read_output, read_table
from assay_audit.fits.run import Reported, rounded
from assay_audit.model.parameters import BlockMatrix, Parameters

_OBJECTIVE_DIGITS = 12
_USUAL_SAMPLING_ERROR = 0.03
"""Of one subject's objective, where the iterations are too few to show it."""


@dataclass(frozen=True)
class Results:
    listing: Listing | None
    ext: Output | None
    phi: Output | None
    tables: Mapping[Path, Mapping[str, Floats]]

    @property
    def paths(self) -> list[Path]:
        return [each.path for each in (self.listing, self.ext, self.phi) if each] + [*self.tables]

    @property
    def title(self) -> str:
        return self.ext.title if self.ext else self.listing.title if self.listing else ""


@dataclass(frozen=True)
class Estimates:
    values: Mapping[str, float]
    """By the labels of an .ext file."""
    digits: int


def find_results(control: Control, rows: int, *, is_listing: bool) -> Results:
    if control.first("SIMULATION"):  # They are then those of other data than the file's.
        return Results(None, None, None, {})
    path = control.source.path
    folders, stem = run_folders(path), path.stem
    # The DDMoRe repository's names.
    stems = [stem, re.sub(r"(?i)^Executable_", "Output_simulated_", stem)]
    found = (locate(name + suffix, folders) for name in stems for suffix in SUFFIXES)
    listing = (
        path
        if is_listing
        else next((p for p in found if p and p != path and p.stat().st_size), None)
    )
    named = [record.value("FILE") for record in control.all("ESTIMATION")]
    names = [*filter(None, reversed(named)), f"{stem}.ext"]
    ext, phi = (
        next(filter(None, (locate(name, folders) for name in each)), None)
        for each in (names, [f"{stem}.phi"])
    )
    return Results(
        Listing(listing, control.number) if listing else None,
        read_output(ext, control.number) if ext else None,
        read_output(phi, control.number) if phi else None,
        dict(_tables(control, rows)) if listing or ext else {},
    )


def _tables(control: Control, rows: int) -> Iterator[tuple[Path, dict[str, Floats]]]:
    for record in control.all("TABLE"):
        path = locate(record.value("FILE") or "", run_folders(control.source.path))
        if path and not record.find("BY") and (columns := read_table(path, record, rows)):
            yield path, columns


def labelled(parameters: Parameters) -> dict[str, tuple[float, bool]]:
    """Each element's value and whether it is estimated, in the order of a listing's pages."""
    elements = {
        f"THETA{at}": (each.value, not each.fixed) for at, each in enumerate(parameters.theta, 1)
    }
    for name, matrix in (("OMEGA", parameters.omega), ("SIGMA", parameters.sigma)):
        blocks = [block for block in matrix.blocks for _ in block.names]
        for row, column in zip(*np.tril_indices(len(blocks)), strict=True):
            value = float(matrix.matrix[row, column])
            elements[f"{name}({row + 1},{column + 1})"] = (
                value,
                blocks[row] is blocks[column] and not blocks[row].fixed,
            )
    return elements


def read_estimates(
    results: Results, initial: Parameters, estimation: Estimation
) -> Estimates | None:
    if results.ext and (final := results.ext.final):
        values = {
            name: value for name, value in final.items() if name[:5] in ("THETA", "OMEGA", "SIGMA")
        }
        return Estimates(values, results.ext.digits)
    if not results.listing or not results.listing.objective:
        return None
    rough: dict[str, float] = {}
    for name, numbers in results.listing.final_estimates().items():
        rows, columns = np.tril_indices(int(np.sqrt(2 * len(numbers))))
        labels = [
            f"{name}({row + 1},{column + 1})" for row, column in zip(rows, columns, strict=True)
        ]
        labels = [f"THETA{at + 1}" for at in range(len(numbers))] if name == "THETA" else labels
        rough |= dict(zip(labels, numbers.tolist(), strict=False))
    return _refined(rough, results.listing.last_iteration(), initial, estimation) if rough else None


def _refined(
    rough: dict[str, float], iterated: list[float], initial: Parameters, estimation: Estimation
) -> Estimates:
    """More digits: the control stream's for what did not move, else the last iteration's."""
    elements, digits, taken = labelled(initial), 15, list[float]()
    for label, value in rough.items():
        start, estimated = elements.get(label, (np.nan, True))
        stays = estimation.evaluates_only or not estimated or value == start == 0
        # A SAME block repeats values that are already taken.
        candidates = [start] if stays else [*iterated, *taken]
        slack = 1.02 * half_unit(np.array(value), 3)
        found = next((each for each in candidates if abs(each - value) <= slack), None)
        if found is not None and not stays and found in iterated:
            taken.append(iterated.pop(iterated.index(found)))
        rough[label] = value if found is None else found
        digits = min(digits, 3 if found is None else 15 if stays else 5)
    return Estimates(rough, digits)


def with_estimates(initial: Parameters, estimates: Estimates) -> Parameters:
    values = estimates.values

    def closer(written: float, printed: float, fixed: bool) -> float:
        """A fixed value has all its digits in the control stream."""
        return written if fixed and np.isclose(written, printed, rtol=1e-5, atol=0) else printed

    def matrix(name: str, given: BlockMatrix) -> BlockMatrix:
        blocks, start = [], 1
        for block in given.blocks:
            covariance = block.covariance.copy()
            for i, j in zip(*np.tril_indices(len(covariance)), strict=True):
                printed = values.get(f"{name}({start + i},{start + j})", covariance[i, j])
                covariance[i, j] = covariance[j, i] = closer(covariance[i, j], printed, block.fixed)
            blocks.append(replace(block, covariance=covariance))
            start += len(covariance)
        return BlockMatrix(tuple(blocks))

    theta = tuple(
        replace(each, value=closer(each.value, values.get(f"THETA{at}", each.value), each.fixed))
        for at, each in enumerate(initial.theta, 1)
    )
    return Parameters(theta, matrix("OMEGA", initial.omega), matrix("SIGMA", initial.sigma))


def reported(
    results: Results, estimates: Estimates, estimation: Estimation, etas: int, subjects: int
) -> Reported:
    ext, phi = results.ext, results.phi
    error = (ext and ext.sampling_error) or _USUAL_SAMPLING_ERROR * subjects**0.5
    if ext and ext.final:
        total, rounding = [*ext.final.values()][-1], 0.0
    else:
        assert results.listing
        total, rounding = float(results.listing.objective or "nan"), 5e-4
    modes = None
    if phi and estimation.method is not Method.FO:
        columns = [c for name, c in phi.columns.items() if re.fullmatch(r"ETA?\(?\d+\)?", name)]
        modes = (
            np.nan_to_num(np.column_stack(columns)) if columns and len(columns) == etas else None
        )
    return Reported(
        total=total,
        subjects=phi.objective if phi else None,
        allowances=(rounded(half_unit(phi.objective, _OBJECTIVE_DIGITS) if phi else 0, rounding),),
        monte_carlo_error=error if estimation.method is Method.EXACT else None,
        modes=modes,
        parameter_digits=estimates.digits,
        incomparable=estimation.incomparable,
    )
