"""A project as a `Fit`."""

import math
from dataclasses import replace
from pathlib import Path

import numpy as np

from assay_audit.core.errors import InputError
from assay_audit.core.wording import count, quoted
from assay_audit.estimation.problem import Method
from assay_audit.fits.declared.assembly import (
    Assembled,
    assemble,
    declared_scoring,
    describe_treatment,
    study_records,
)
from assay_audit.fits.declared.system import System, require_defined
from assay_audit.fits.declared.tree import Unsupported
from assay_audit.fits.fit import Fit, FitOptions
from assay_audit.fits.monolix.dataset import Dataset
from assay_audit.fits.monolix.document import Document, keyword, options
from assay_audit.fits.monolix.equations import expression
from assay_audit.fits.monolix.library import library_model
from assay_audit.fits.monolix.output import METHODS, Results
from assay_audit.fits.monolix.population import Population
from assay_audit.fits.monolix.project import Project
from assay_audit.fits.monolix.solver import LARGEST_ERROR, allow_for_solver
from assay_audit.fits.monolix.structure import Structure
from assay_audit.fits.monolix.terms import require_known
from assay_audit.fits.run import Conventions, Reported
from assay_audit.likelihood import Scoring
from assay_audit.model.flow import constant
from assay_audit.model.parameters import Parameter

_CLOSED_FORM_ERROR = 1e-3
_UNDOCUMENTED = (
    "How Monolix's linearization treats censored records is not documented, so its likelihood was"
    " not compared. Run the log-likelihood task by importance sampling."
)
_METHOD_NAMES = {
    "importanceSampling": "SAEM, likelihood by importance sampling",
    "linearization": "SAEM, likelihood by linearization",
    None: "SAEM",
}


def read(path: Path, options: FitOptions) -> Fit:
    """`path` is the project, or a folder that holds one."""
    path = _only_project(path) if path.is_dir() else path
    project = Project(Document.read(path))
    data_path = options.data or _data_path(project)
    dataset = Dataset(project, data_path, options.data_options)
    data, outputs = dataset.observations, project.outputs
    if not any(each.continuous for each in outputs):
        raise InputError(
            path, "", "the project fits no continuous observations.", "Audit a concentration model."
        )
    lognormal = [each.lognormal for each in outputs]
    records = study_records(data, "linear" if any(lognormal) else None)
    scoring = declared_scoring(data, lognormal, truncates=False)
    results = Results(project.results, [path, data_path])
    fit = Fit(
        path=path,
        tool="Monolix",
        inputs=(),
        records=records,
        scoring=scoring.take(records.position),
        treatment=describe_treatment(scoring),
    )
    compared = False
    try:
        require_known(project)
        dataset.require_supported()
        compared = not options.before_run and results.read_predictions(data, outputs)
        fit = _with_run(fit, project, dataset, scoring, results, options)
    except Unsupported as reason:
        fit = replace(fit, unsupported=(str(reason),))
    residuals = {n: x[records.position] for n, x in results.by_row.items() if "Res" in n}
    return replace(
        fit,
        inputs=tuple(results.inputs),
        residuals=residuals,
        termination=results.termination(),
        stale=tuple(results.stale) if compared or results.stale else None,
    )


def _only_project(folder: Path) -> Path:
    found = sorted(folder.glob("*.mlxtran")) or sorted(folder.glob(".Internals/*.mlxtran"))
    if len(found) != 1:
        cause = f"the folder holds {count(len(found), 'Monolix project')}."
        raise InputError(folder, "", cause, "Give the path of one .mlxtran file.")
    return found[0]


def _data_path(project: Project) -> Path:
    name = project.file_name("DATAFILE", "FILEINFO")
    if not (path := project.locate(name)).is_file():
        line = project.required("file", "DATAFILE", "FILEINFO")
        raise line.error(f"the data set {quoted(name, 200)} is not there.", "Name it with --data.")
    return path


def _with_run(
    fit: Fit,
    project: Project,
    dataset: Dataset,
    scoring: Scoring,
    results: Results,
    given: FitOptions,
) -> Fit:
    initial, data = _initial_values(project), dataset.observations
    final = None if given.before_run else results.estimates(initial)
    structural = _structural_model(project, given.model, results)
    assembled, solved = _assemble(project, structural, dataset, scoring, final or initial)
    if final is None:
        return replace(fit, run=assembled.run(fit.records, Conventions(Method.EXACT), None))
    typical = results.by_row.get("popPred")
    if not results.stale:
        error = LARGEST_ERROR if solved else _CLOSED_FORM_ERROR
        assembled.compare_predictions(typical, Path("predictions.txt"), error, results.stale)
    method, reported = results.likelihood(data)
    reported = results.with_modes(reported, data, assembled.problem.parameters.omega.names)
    conventions = Conventions(METHODS.get(method or "", Method.EXACT))
    assumptions: tuple[str, ...] = ()
    if method is None:
        assumptions = ("The log-likelihood task was not run, so no likelihood was printed.",)
    elif conventions.method is Method.LINEARIZATION and scoring.censored.any():
        conventions, reported = Conventions(None), replace(reported, incomparable=_UNDOCUMENTED)
    if solved and not results.stale:
        reported = allow_for_solver(assembled, typical, conventions, reported)
    return replace(
        fit,
        method=_METHOD_NAMES[method],
        run=assembled.run(fit.records, conventions, _with_something_to_compare(reported)),
        assumptions=assumptions,
    )


def _with_something_to_compare(reported: Reported) -> Reported:
    if reported.total is not None or reported.modes_are_evidence:
        return reported
    reason = (
        "The results hold no likelihood or conditional modes that can be compared. Run the"
        " log-likelihood task by importance sampling."
    )
    return replace(reported, incomparable=reason)


def _initial_values(project: Project) -> dict[str, Parameter]:
    values = {}
    for name, node in project.document.settings("PARAMETER").items():
        given = options(node)
        value = constant(expression(given.get("value", node), System()))
        if not math.isfinite(value):
            raise node.error(
                f"{quoted(name)} has no value.", "Save the project again from Monolix."
            )
        values[name] = Parameter(name, value, fixed=keyword(given.get("method")) == "fixed")
    return values


def _structural_model(project: Project, given: Path | None, results: Results) -> Document:
    if given is None:
        if "file" not in project.document.settings("MODEL", "LONGITUDINAL"):
            return project.document
        node = project.required("file", "MODEL", "LONGITUDINAL")
        name = project.file_name("MODEL", "LONGITUDINAL")
        given = project.locate(name.removeprefix("lib:"))
        if name.startswith("lib:") and (document := library_model(name.removeprefix("lib:"))):
            return document
        if not given.is_file():
            fault = "is not one of the PK library's" if name.startswith("lib:") else "is not there"
            raise Unsupported(
                f"The structural model {quoted(name, 200)} {fault} ({node.place}). Give its text"
                " with --model."
            )
    results.inputs.append(given)
    return Document.read(given)


def _assemble(
    project: Project,
    structural: Document,
    dataset: Dataset,
    scoring: Scoring,
    values: dict[str, Parameter],
) -> tuple[Assembled, bool]:
    """The problem, and whether Monolix solves it numerically."""
    system, data = System(), dataset.observations
    population = Population(project, dataset, values, system)
    structure = Structure(system, population.defined)
    structure.read(structural)
    if structure.start is not None and np.any(data.time < structure.start):
        structure.hold_until_start()
    endpoints = [population.endpoint(output) for output in project.outputs]
    free = system.free_names(endpoints)
    columns = population.columns(set(free))
    regressors = dataset.columns("regressor")
    if len(structure.regressors) > len(regressors):
        raise Unsupported(
            f"The model has {count(len(structure.regressors), 'regressor')}, and the data"
            f" {len(regressors)}."
        )
    for name, column in zip(structure.regressors, regressors, strict=False):
        columns[name] = data.sheet.column_numbers(column)
        system.doubts.append(f"the regressor {name}, carried forward from the column {column}")
    require_defined(free, {*values, *columns, *population.effects}, structural.path)
    parameters, first = population.parameters(set(free))
    dosing = dataset.dosing(structure)
    assembled = assemble(data, dosing, scoring, system, endpoints, parameters, columns, first)
    return assembled, structure.solved_numerically
