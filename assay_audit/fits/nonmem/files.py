"""A control stream, its data and its results, as they are written. Nothing is evaluated."""

from dataclasses import dataclass
from pathlib import Path

from assay_audit.core.errors import InputError
from assay_audit.core.files import read_text
from assay_audit.fits.nonmem import stale
from assay_audit.fits.nonmem.assembly import Coded, assemble
from assay_audit.fits.nonmem.control.advans import read_structure
from assay_audit.fits.nonmem.control.estimation import Estimation, read_estimation
from assay_audit.fits.nonmem.control.parameters import completed, read_parameters
from assay_audit.fits.nonmem.control.stream import read_control
from assay_audit.fits.nonmem.control.text import Source
from assay_audit.fits.nonmem.data.dataset import find_data, read_dataset
from assay_audit.fits.nonmem.data.events import Study
from assay_audit.fits.nonmem.output import estimates as output
from assay_audit.fits.nonmem.output.listing import echo_in, is_listing
from assay_audit.fits.run import Reported
from assay_audit.model.parameters import Parameters


@dataclass(frozen=True)
class Files:
    study: Study
    coded: Coded
    estimation: Estimation
    results: output.Results
    parameters: Parameters
    reported: Reported | None
    """None where the results are absent or stale. The parameters are then the initial ones."""
    stale: tuple[str, ...] | None
    unsupported: tuple[str, ...]


def read_files(path: Path, data: Path | None, *, before_run: bool = False) -> Files:
    """`path` is a control stream, or a listing that begins with one."""
    text = read_text(path)
    source = echo_in(path, text) if is_listing(text) else Source(path, text)
    if source is None:
        cause = "this listing holds no control stream."
        raise InputError(path, "", cause, "Give the control stream.")
    control = read_control(source)
    initial = read_parameters(control)
    study = Study(read_dataset(control, data or find_data(control)), read_structure(control))
    results = output.Results(None, None, None, {})
    if not before_run:
        results = output.find_results(control, len(study.rows), is_listing=is_listing(text))
    estimation = read_estimation(control, results.title)
    coded = assemble(control, study, initial, estimation.form)
    unsupported, specification = coded.unsupported + estimation.unsupported, control.first("MSFI")

    estimates = output.read_estimates(results, initial, estimation) if estimation.name else None
    differences = [*stale.data_differences(study, results), *stale.result_differences(results)]
    if results.listing:
        differences[:0] = stale.control_differences(control, study, initial, results.listing)
    if estimates and not (differences or specification or coded.unsupported):
        moved = not estimation.evaluates_only
        differences += stale.estimate_differences(initial, estimates, moved=moved)
    estimates, reported = None if differences else estimates, None

    used = [*coded.translator.first_use, *coded.inputs]
    parameters = completed(initial, used, estimates.values if estimates else {})
    if estimates:
        sizes = len(parameters.omega.names), len(study.ids)
        reported = output.reported(results, estimates, estimation, *sizes)
        parameters = output.with_estimates(parameters, estimates)
    elif specification:
        unsupported += (specification.unsupported("$MSFI without an .ext file"),)
    compared = tuple(differences) if results.paths else None
    return Files(study, coded, estimation, results, parameters, reported, compared, unsupported)
