"""A control stream, its data and its results, as they are written. Nothing is evaluated."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from assay_audit.core.errors import InputError
from assay_audit.core.files import read_text
from assay_audit.estimation.prior import Prior
from assay_audit.estimation.problem import Method
from assay_audit.fits.nonmem import stale
from assay_audit.fits.nonmem.assembly import Coded, assemble
from assay_audit.fits.nonmem.control.advans import read_structure
from assay_audit.fits.nonmem.control.estimation import Estimation, read_estimation
from assay_audit.fits.nonmem.control.parameters import completed, read_parameters
from assay_audit.fits.nonmem.control.prior import read_prior
from assay_audit.fits.nonmem.control.stream import read_control
from assay_audit.fits.nonmem.control.text import Source
from assay_audit.fits.nonmem.control.tolerances import solver_error
from assay_audit.fits.nonmem.data.dataset import find_data, read_dataset
from assay_audit.fits.nonmem.data.events import Study
from assay_audit.fits.nonmem.output import estimates as output
from assay_audit.fits.nonmem.output.files import Results, find_listing, find_results
from assay_audit.fits.nonmem.output.listing import echo_in, is_listing
from assay_audit.fits.nonmem.output.predictions import read_predictions
from assay_audit.fits.run import Predictions, Proviso, Reported
from assay_audit.model import flow
from assay_audit.model.parameters import Parameters

_UNCONSTRAINED = 1e6
"""NONMEM takes this variance of every eta for separate fits of the individuals."""
_SETTLED = 5
"""Sampling errors: a larger change between iterations shows that the estimates still move."""


@dataclass(frozen=True)
class Files:
    study: Study
    coded: Coded
    estimation: Estimation
    results: Results
    parameters: Parameters
    reported: Reported | None
    """None where the results are absent or stale. The parameters are then the initial ones."""
    stale: tuple[str, ...] | None
    unsupported: tuple[str, ...]
    prior: Prior | None
    notes: tuple[str, ...]


def read_files(path: Path, data: Path | None, *, before_run: bool = False) -> Files:
    """`path` is a control stream, or a listing that begins with one."""
    text = read_text(path)
    source = echo_in(path, text) if is_listing(text) else Source(path, text)
    if source is None:
        cause = "this listing holds no control stream."
        raise InputError(path, "", cause, "Give the control stream.")
    try:
        return read_source(source, data, before_run, is_echo=is_listing(text))
    except InputError as error:
        is_its_text = str(error.file) == str(path) and not (before_run or is_listing(text))
        echo = is_its_text and (run := find_listing(path)) and echo_in(run, read_text(run))
        if not echo:
            raise
        try:
            files = read_source(echo, data, before_run, is_echo=True)
        except InputError:
            raise error from None
        note = (
            f"{path.name} cannot be read ({error.place}: {error.cause.rstrip('.')}). The control"
            f" stream that ran, as {echo.path.name} shows it, was audited in its place."
        )
        return replace(files, notes=(note, *files.notes))


def read_source(
    source: Source, data: Path | None, before_run: bool, *, is_echo: bool = False
) -> Files:
    control = read_control(source)
    initial = read_parameters(control)
    study = Study(read_dataset(control, data or find_data(control)), read_structure(control))
    results = Results() if before_run else find_results(study, is_listing=is_echo)
    estimation = read_estimation(control, results.title)
    coded = assemble(control, study, initial, estimation.form)
    unsupported, specification = coded.unsupported + estimation.unsupported, control.first("MSFI")
    prior, refused = read_prior(control) if estimation.uses_prior else (None, [])
    unsupported += tuple(refused)
    variances = np.diag(initial.omega.matrix)
    if len(variances) and (variances == _UNCONSTRAINED).all():
        unsupported += (
            control.require("OMEGA").unsupported("An analysis with unconstrained etas"),
        )

    estimates = output.read_estimates(results, initial, estimation) if estimation.name else None
    differences = [
        *stale.data_differences(study, results, has_likelihood=coded.is_likelihood),
        *stale.result_differences(results),
    ]
    if results.listing:
        differences[:0] = stale.control_differences(control, study, initial, results.listing)
    if estimates and not (differences or specification or coded.unsupported):
        differences += stale.estimate_differences(initial, estimates, estimation)
    estimates, reported = None if differences else estimates, None

    used = [*coded.translator.first_use, *coded.inputs]
    parameters = completed(initial, used, estimates.values if estimates else {})
    if estimates:
        sizes = len(parameters.omega.names), len(study.ids)
        reported = output.reported(results, estimates, estimation, *sizes)
        reported = _with_doubts(reported, study, coded, estimation, results)
        if estimation.incomparable:
            tabled = _predictions(results, study, coded, sizes[0])
            reported = replace(reported, predictions=tabled)
        parameters = output.with_estimates(parameters, estimates)
    elif specification:
        unsupported += (specification.unsupported("$MSFI without an .ext file"),)
    compared = tuple(differences) if results.paths else None
    read = study, coded, estimation, results, parameters, reported
    return Files(*read, compared, unsupported, prior, tuple(results.notes))


def _with_doubts(
    reported: Reported, study: Study, coded: Coded, estimation: Estimation, results: Results
) -> Reported:
    doubts, structure = list(coded.doubts), study.structure
    if estimation.method is Method.FO_INTERACTION:
        doubts.append("NONMEM does not document how FO takes the interaction.")
    error, change = reported.monte_carlo_error, results.ext.last_change if results.ext else 0
    if error is not None and change > _SETTLED * error:
        doubts.append(
            f"it still moved by {change:.3g} in the last iterations, and is printed before the"
            " last update of the estimates. Add $ESTIMATION METHOD=IMP EONLY=1."
        )
    reason = doubts and f"The objective is not reproduced, but that proves nothing: {doubts[0]}"
    is_solved = structure is not None and structure.has_equations
    return replace(
        reported,
        proviso=Proviso(reason) if reason else None,
        solver=solver_error(study.dataset.control) if is_solved else None,
    )


def _predictions(
    results: Results, study: Study, coded: Coded, etas: int
) -> tuple[Predictions, ...]:
    if coded.mixture or coded.doubts or coded.unsupported:
        return ()
    links = flow.sources([*coded.model.setup, *coded.model.dynamics, *coded.model.observation])
    known = [name for name in links if flow.reachable(links, [name]) - links.keys() <= coded.inputs]
    firsts = np.unique(study.individual[study.rows], return_index=True)[1]
    return tuple(read_predictions(results, known, firsts, etas))
