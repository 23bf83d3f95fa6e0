"""The exported folder as a `Fit`."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from assay_audit.core.arrays import Floats
from assay_audit.core.wording import count
from assay_audit.data.formats import read_table
from assay_audit.estimation.problem import Method
from assay_audit.fits.declared.assembly import (
    Assembled,
    declared_scoring,
    describe_treatment,
    study_records,
)
from assay_audit.fits.declared.study import Observations
from assay_audit.fits.declared.tree import Unsupported
from assay_audit.fits.fit import Fit, FitOptions
from assay_audit.fits.nlmixr2.export import Export
from assay_audit.fits.nlmixr2.objective import (
    CONVENTIONS,
    allow_for_traces,
    read_objective,
)
from assay_audit.fits.nlmixr2.records import FitTable, read_pointwise, standardised
from assay_audit.fits.rxode2.build import build
from assay_audit.fits.rxode2.errors import SMALLEST, Dialect
from assay_audit.fits.rxode2.events import event_sheet, read_observations
from assay_audit.fits.rxode2.ini import read_ini
from assay_audit.fits.rxode2.source import ModelFile
from assay_audit.likelihood import Scoring

_SOLVER_ERROR = 2e-3
_SAME_RESIDUAL = 1e-3
"""In SDs: over the solver's error, and far under the change that another error model makes."""


def read(path: Path, options: FitOptions) -> Fit:
    """`path` is the folder, or any file in it."""
    export = Export(path if path.is_dir() else path.parent)
    source = ModelFile.read(export.required("model.txt", options.model, "--model"))
    table = read_table(export.required("data.csv", options.data, "--data"), options.data_options)
    data = read_observations(event_sheet(table, options.data_options), source)
    records = study_records(data, source.scale)
    scoring = _scoring(data, source)
    listed = None if options.before_run else FitTable.read(export, data)
    residuals = listed.residuals() if listed else {}
    fit = Fit(
        path=path,
        tool="nlmixr2",
        method=export.method,
        inputs=(),
        records=records,
        scoring=scoring.take(records.position),
        # Those of censored records are drawn from the interval: they use no substitute.
        residuals={
            name: np.where(data.censored == 0, values, np.nan)[records.position]
            for name, values in residuals.items()
        },
        treatment=describe_treatment(scoring),
        termination=export.termination,
    )
    try:
        fit = _with_run(fit, export, source, data, scoring, listed, before_run=options.before_run)
    except Unsupported as reason:
        fit = replace(fit, unsupported=(str(reason),))
    stale = tuple(export.stale) if listed or export.stale else None
    return replace(fit, inputs=tuple(export.inputs), stale=stale)


def _scoring(data: Observations, source: ModelFile) -> Scoring:
    lognormal = [each.lognormal for each in source.observed]
    # nlmixr2 logs a LIMIT of 0 as a small number, and so still counts the record as truncated.
    at_zero = np.array([*lognormal, False])[data.endpoint] & (data.far_end <= 0)
    data = replace(data, far_end=np.where(at_zero, SMALLEST, data.far_end))
    return declared_scoring(data, lognormal, truncates=True)


def _with_run(
    fit: Fit,
    export: Export,
    source: ModelFile,
    data: Observations,
    scoring: Scoring,
    listed: FitTable | None,
    *,
    before_run: bool,
) -> Fit:
    declared = read_ini(source)
    final = None if before_run else export.estimates(declared)
    assembled = build(source, final or declared, data, scoring, Dialect(guards=True))
    if final is None:
        return replace(fit, run=assembled.run(fit.records, CONVENTIONS, None))
    assumptions: list[str] = []
    if listed and any(len(each.terms) > 1 for each in source.observed):
        other = build(source, final, data, scoring, Dialect(guards=True, sds_add=True))
        if _fits_residuals(other, listed) and not _fits_residuals(assembled, listed):
            assembled = other
            assumptions.append(
                "Additive and proportional SDs add (addProp = 'combined1'), as IWRES shows."
            )
    typical = "PRED" if final.random.effects else "IPRED"
    if not export.stale:
        predictions = listed.column(typical) if listed else None
        assembled.compare_predictions(predictions, Path("fit.csv"), _SOLVER_ERROR, export.stale)
    conventions, reported = read_objective(export, assembled, assumptions)
    pointwise = None
    has_etas = reported.modes is not None or not final.random.effects
    if conventions.method is Method.FOCEI_AS_MEASURED and has_etas and not export.stale:
        prediction, sd = assembled.predict(reported.modes)
        _require_one_side(data, scoring, prediction)
        if source.scale is not None and source.has_equations:
            reported = allow_for_traces(assembled, prediction, source.scale, reported, assumptions)
        assumptions += _guards_in_effect(data, sd)
        pointwise = read_pointwise(export, assembled, fit.records, prediction, sd, assumptions)
    run = assembled.run(fit.records, conventions, reported)
    return replace(fit, run=run, pointwise=pointwise, assumptions=tuple(assumptions))


def _fits_residuals(assembled: Assembled, listed: FitTable) -> bool:
    """Whether the model gives IWRES, which tells how it combines error terms."""
    data, residual = assembled.data, listed.column("IWRES")
    etas = np.zeros((len(data.subjects), len(assembled.problem.parameters.omega.names)))
    for place, name in enumerate(assembled.problem.parameters.omega.names):
        if (column := listed.column(name)) is not None:
            etas[data.subject[listed.rows >= 0], place] = column[listed.rows >= 0]
    gaps = np.abs(standardised(assembled, etas) - (np.nan if residual is None else residual))
    return bool(np.isfinite(gaps).any() and np.nanmedian(gaps) < _SAME_RESIDUAL)


def _require_one_side(data: Observations, scoring: Scoring, prediction: Floats) -> None:
    beyond = (prediction < scoring.floor) | (prediction > scoring.ceiling)
    flipped = beyond & data.fitted & (data.censored == 0) & (prediction > SMALLEST)
    if flipped.any():
        raise Unsupported(
            f"On {count(int(flipped.sum()), 'quantified record')} (the first is"
            f" {data.sheet.place(flipped)}) the prediction lies past LIMIT. There nlmixr2 truncates"
            " the distribution on the wrong side, so its objective is no likelihood of these data"
            " and is not reproduced. Fit without LIMIT on quantified records."
        )


def _guards_in_effect(data: Observations, sd: Floats) -> list[str]:
    replaced = data.fitted & (sd == 1)
    if not replaced.any() or (replaced == data.fitted).all():
        return []
    return [
        f"The residual SD is 1 on {count(int(replaced.sum()), 'record')} (the first is"
        f" {data.sheet.place(replaced)}): nlmixr2 puts 1 for a variance that vanishes, as a"
        " proportional error does before the first dose. The reference keeps that SD."
    ]
