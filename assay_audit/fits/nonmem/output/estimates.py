"""The final estimates and objective values in a run's results."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from assay_audit.data.numbers import half_unit
from assay_audit.estimation.problem import AT_ZERO, Method
from assay_audit.fits.nonmem.control.estimation import Estimation
from assay_audit.fits.nonmem.output.files import Results
from assay_audit.fits.run import Reported, rounded
from assay_audit.model.parameters import BlockMatrix, Parameters

ETA_LABEL = re.compile(r"ETA?\(?(\d+)\)?")
_OBJECTIVE_DIGITS, _LISTED_ROUNDING = 12, 5e-4
_USUAL_SAMPLING_ERROR = 0.03
"""Of one subject's objective, where the iterations are too few to show it."""


@dataclass(frozen=True)
class Estimates:
    values: Mapping[str, float]
    """By the labels of an .ext file."""
    digits: int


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
    if results.ext:
        final = results.ext.final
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
    modes, rounding = None, 0 if ext else _LISTED_ROUNDING
    if phi and estimation.method not in AT_ZERO:
        columns = [phi.cells[name].values for name in phi.cells if ETA_LABEL.fullmatch(name)]
        modes = (
            np.nan_to_num(np.column_stack(columns)) if columns and len(columns) == etas else None
        )
    return Reported(
        total=results.total,
        subjects=phi.objective if phi else None,
        allowances=(rounded(half_unit(phi.objective, _OBJECTIVE_DIGITS) if phi else 0, rounding),),
        monte_carlo_error=error if estimation.method is Method.EXACT else None,
        modes=modes,
        parameter_digits=estimates.digits,
        incomparable=estimation.incomparable,
    )
