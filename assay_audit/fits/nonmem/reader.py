"""A control stream, its data and its results as one `Fit`."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from assay_audit.core.arrays import Floats
from assay_audit.core.errors import InputError
from assay_audit.core.files import read_text
from assay_audit.estimation.problem import Method
from assay_audit.fits.fit import Fit, FitOptions
from assay_audit.fits.nonmem import stale
from assay_audit.fits.nonmem.control.advans import read_structure
from assay_audit.fits.nonmem.control.assembly import Coded, assemble
from assay_audit.fits.nonmem.control.estimation import Estimation, read_estimation
from assay_audit.fits.nonmem.control.parameters import completed, read_parameters
from assay_audit.fits.nonmem.control.stream import Control, read_control
from assay_audit.fits.nonmem.control.text import Source
from assay_audit.fits.nonmem.data.dataset import find_data, read_dataset
from assay_audit.fits.nonmem.data.events import Study
from assay_audit.fits.nonmem.data.naming import named_table
from assay_audit.fits.nonmem.edits.corrections import Corrections
from assay_audit.fits.nonmem.output.estimates import (
    Results,
    find_results,
    read_estimates,
    reported,
    with_estimates,
)
from assay_audit.fits.nonmem.output.listing import echo_in, is_listing
from assay_audit.fits.nonmem.probing import transformed
from assay_audit.fits.nonmem.probing.description import describe
from assay_audit.fits.nonmem.probing.probe import Flags, Probed, probe
from assay_audit.fits.nonmem.probing.problems import coded_problem, reference_problem
from assay_audit.fits.nonmem.probing.recording import Recorded, dropped_as_bql, record
from assay_audit.fits.nonmem.probing.statuses import flag_columns, marked
from assay_audit.fits.run import Conventions, Reported, Run
from assay_audit.fits.treatments import ProbedCode, Treatments
from assay_audit.likelihood import Kind
from assay_audit.model.errors import ModelError
from assay_audit.model.events import Events
from assay_audit.model.parameters import Parameters


@dataclass(frozen=True)
class _Outcome:
    """What the results give. Stale ones give nothing."""

    parameters: Parameters
    reported: Reported | None = None
    stale: tuple[str, ...] | None = None
    unsupported: tuple[str, ...] = ()


def read(path: Path, options: FitOptions) -> Fit:
    """`path` is a control stream, or a listing that begins with one."""
    text = read_text(path)
    control = read_control(_control_in(path, text))
    initial = read_parameters(control)
    dataset = read_dataset(control, options.data or find_data(control))
    study = Study(dataset, read_structure(control))
    results = find_results(control, len(study.rows), is_listing=is_listing(text))
    estimation = read_estimation(control, results.title)
    coded = assemble(control, study, initial, estimation.form)
    outcome = _outcome(control, study, coded, initial, results, estimation)
    unsupported = [*coded.unsupported, *estimation.unsupported, *outcome.unsupported]

    events = study.events(study.rows, coded.inputs)
    table, data_options = named_table(dataset, coded.inputs), options.data_options
    flags = Flags(flag_columns(table, data_options), marked(table, data_options)[study.rows])
    probed, unread = _probed(study, coded, events, outcome, flags)
    if probed and probed.unsolved and not unsupported:
        unsupported.append(probed.unsolved)
    recorded = record(study, table, data_options, probed)
    if recorded.transformed_back:
        probed, unread = None, transformed.UNCHECKED
    code = _code(study, recorded, probed, unread)
    later_problem = f"Problem {control.number} was audited: the first that estimates."
    can_run = not unsupported and not outcome.stale
    return Fit(
        path=path,
        tool="NONMEM",
        method=estimation.name,
        inputs=tuple(dict.fromkeys([path, dataset.path, *results.paths])),
        records=recorded.records,
        run=_run(study, events, probed, recorded, code, estimation, outcome)
        if probed and can_run
        else None,
        code=code,
        residuals=_residuals(results, recorded) if outcome.reported else {},
        treatment=describe(recorded.records, code) if probed else None,
        termination=results.listing.termination if results.listing and not outcome.stale else None,
        stale=outcome.stale,
        unsupported=tuple(dict.fromkeys(filter(None, [*unsupported, unread]))),
        assumptions=(*recorded.notes, *[later_problem] * (control.number > 1)),
    )


def _control_in(path: Path, text: str) -> Source:
    if source := echo_in(path, text) if is_listing(text) else Source(path, text):
        return source
    raise InputError(path, "", "this listing holds no control stream.", "Give the control stream.")


def _outcome(
    control: Control,
    study: Study,
    coded: Coded,
    initial: Parameters,
    results: Results,
    estimation: Estimation,
) -> _Outcome:
    estimates = read_estimates(results, initial, estimation) if estimation.name else None
    differences = [*stale.data_differences(study, results), *stale.result_differences(results)]
    if results.listing:
        differences[:0] = stale.control_differences(control, study, initial, results.listing)
    specification = control.first("MSFI")
    if estimates and not (differences or specification or coded.unsupported):
        differences += stale.estimate_differences(
            initial, estimates, moved=not estimation.evaluates_only
        )
    usable = estimates and not differences
    parameters = completed(
        initial,
        [*coded.translator.first_use, *coded.inputs],
        estimates.values if estimates and usable else {},
    )
    compared = tuple(differences) if results.paths else None
    if estimates and usable:
        printed = reported(
            results, estimates, estimation, len(parameters.omega.names), len(study.ids)
        )
        return _Outcome(with_estimates(parameters, estimates), printed, compared)
    unknown = (specification.unsupported("$MSFI without an .ext file"),) if specification else ()
    return _Outcome(parameters, None, compared, unknown)


def _probed(
    study: Study, coded: Coded, events: Events, outcome: _Outcome, flags: Flags
) -> tuple[Probed | None, str]:
    if coded.opaque:
        return None, coded.opaque
    etas = outcome.reported.modes if outcome.reported else None
    try:
        return probe(coded, outcome.parameters, events, study.counted[study.rows], etas, flags), ""
    except ModelError as error:
        return None, str(error)


def _code(study: Study, recorded: Recorded, probed: Probed | None, unread: str) -> ProbedCode:
    records = recorded.records
    dropped = dropped_as_bql(study, records)
    if probed is None:
        return ProbedCode(Treatments.left_out(len(records)), dropped, None, unread)
    treatments = probed.treatments.take(recorded.event_rows)
    later = study.dataset.control.other_estimations
    gaps = [
        recorded.unchecked,
        *(each.unsupported("A second problem that estimates") for each in later),
    ]
    quotes = Corrections(study, probed, recorded)
    return ProbedCode(treatments, dropped, quotes, " ".join(filter(None, gaps)))


def _run(
    study: Study,
    events: Events,
    probed: Probed,
    recorded: Recorded,
    code: ProbedCode,
    estimation: Estimation,
    outcome: _Outcome,
) -> Run:
    coded = coded_problem(study, events, probed)
    positions = recorded.records.position
    reference, rows = reference_problem(study, coded, probed, positions, code.dropped_as_bql)
    normal = probed.branch.normal
    two_pi = normal.two_pi if normal.densities else float(estimation.two_pi)
    method = estimation.method
    if method is Method.LAPLACE and not (coded.scoring.kind == Kind.DENSITY).any():
        method = Method.LAPLACE_INTERACTION  # A density that is written out always has it.
    return Run(
        coded=coded,
        reference=reference,
        coded_rows=np.where(recorded.records.in_fit, recorded.event_rows, -1),
        reference_rows=rows,
        subjects=study.names,
        conventions=Conventions(method, two_pi_on_quantified=two_pi),
        reported=outcome.reported,
    )


def _residuals(results: Results, recorded: Recorded) -> dict[str, Floats]:
    rows = np.where(recorded.records.in_fit, recorded.event_rows, -1)
    columns = {name: each for table in results.tables.values() for name, each in table.items()}
    return {name: np.append(each, np.nan)[rows] for name, each in columns.items() if name != "DV"}
