"""Each record's mean and SD at weighted points of its subject's random effects."""

from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc, ndtri, softmax

from assay_audit.analysis.evidence import Evidence, NotApplicable, NotChecked, analysis
from assay_audit.analysis.records.recognition import recognised
from assay_audit.analysis.subjects.problems import (
    evaluating,
    evaluations,
    reference_problem,
    run_of,
)
from assay_audit.core.arrays import Floats, Ints
from assay_audit.estimation.by_row import at_points
from assay_audit.estimation.conditional import Conditional
from assay_audit.estimation.objective import Objective
from assay_audit.estimation.problem import Method, Problem
from assay_audit.likelihood import Scoring

_FEWEST_PAIRS, _MOST_PAIRS = 8, 256
_ROWS_EVALUATED = 500_000
_COST_OF_A_SOLVER = 5
_SOLVER_TOLERANCE = 1e-3
_WIDENING = 1.1
"""Of the normal distribution round the mode, so that it covers a skewed one."""
_VALID_SHARE = 0.9


@dataclass(frozen=True, eq=False)
class Draws:
    """Mean and SD are records by points, on the normal scale, and NaN where a record has none.

    Weights are subjects by points. Printed predictions are one point.
    """

    scoring: Scoring
    subject: Ints
    mean: Floats
    sd: Floats
    prior: Floats
    """Weights that integrate over the population's random effects."""
    posterior: Floats
    """Weights that integrate over the random effects given the subject's records."""
    plausibility: Floats
    """For each subject, the chance of random effects as far out as its own."""
    basis: str
    integrated: bool


@analysis
def draws(evidence: Evidence) -> Draws:
    fit = evidence.fit
    if fit.stale:
        raise NotChecked("The files do not belong together.")
    has_model = fit.run is not None and not fit.unsupported
    return _printed(evidence) if fit.pointwise and not has_model else _simulated(evidence)


def _printed(evidence: Evidence) -> Draws:
    found, everything = recognised(evidence), slice(None)
    if not found.established:
        raise NotChecked("The residual model was not recognised, so it predicts nothing.")
    comparison, records = found.comparison, evidence.records
    pointwise, index = comparison.pointwise, np.arange(len(records))
    column = records.column("subject")
    subject = column.codes if column else index
    weights = np.ones((int(subject.max()) + 1, 1))
    source = "first posterior draw" if comparison.draws > 1 else "printed predictions"
    return Draws(
        found.form.score(found.right.kind, found.right.bound, comparison.lognormal, everything),
        subject,
        comparison.to_normal_scale(pointwise.prediction.values[:1], index).T,
        pointwise.sd.values[:1].T,
        weights,
        weights,
        weights[:, 0],
        f"Predictions are conditional on the {source}: the fit holds no model whose random "
        "effects could be integrated out. Individual predictions follow their own data, so "
        "agreement shows less than it would with a model.",
        integrated=False,
    )


def _simulated(evidence: Evidence) -> Draws:
    run = run_of(evidence)
    if run.reported is None:
        raise NotApplicable("The run has no final estimates to predict with.")
    problem = reference_problem(evidence)
    at_modes = evaluations(evidence).objective(problem, run.conventions.modes_by)
    with evaluating():
        conditional = Conditional(problem, Method.EXACT)
        points, log_prior = _points(at_modes, _pairs(conditional), evidence.request.seed)
        mean, sd, loglik = _evaluated(problem, conditional, points, run.template_rows)
    prior, posterior = _normalised(log_prior), _normalised(log_prior + loglik)
    subject = problem.events.subject[run.template_rows]
    _spare_invalid_points(mean, sd, prior, subject)
    return Draws(
        problem.scoring.gather(run.template_rows),
        subject,
        mean,
        sd,
        prior,
        posterior,
        chdtrc(max(conditional.size, 1), (posterior * (points**2).sum(axis=2)).sum(axis=1)),
        "Predictions are integrated over the random effects at the reported estimates, with "
        f"{points.shape[1]} seeded points a subject. The intervals allow for the dependence of a "
        "subject's records.",
        integrated=True,
    )


def _pairs(conditional: Conditional) -> int:
    """How many pairs of opposite points each of the two distributions gets."""
    rows = max(int(conditional.simulator.lengths.sum()), 1)
    cost = 4 * rows * (_COST_OF_A_SOLVER if conditional.is_integrated else 1)
    return int(np.clip(_ROWS_EVALUATED // cost, _FEWEST_PAIRS, _MOST_PAIRS))


def _points(at_modes: Objective, pairs: int, seed: int) -> tuple[Floats, Floats]:
    """Standardised random effects, with their log importance weights.

    Half come from the population and half from round the subject's mode. The second half finds
    the region of a subject who is far out, whose records would otherwise seem impossible.
    """
    subjects, size = at_modes.points.shape
    if not size:
        return np.zeros((subjects, 1, 0)), np.zeros((subjects, 1))
    rng = np.random.default_rng(seed)
    information = at_modes.local.information
    known = np.isfinite(information.sum(axis=(1, 2)) + at_modes.points.sum(axis=1))
    values, vectors = np.linalg.eigh(np.where(known[:, None, None], information, np.eye(size)))
    scale = (_WIDENING / np.sqrt(np.maximum(values, 1)))[:, None]
    mode = np.where(known[:, None], at_modes.points, 0)[:, None]
    wide, near = (_stratified_normal(rng, (subjects, pairs, size)) for _ in range(2))
    points = np.concatenate([wide, mode + (near * scale) @ vectors.swapaxes(1, 2)], axis=1)
    population = -0.5 * (points**2).sum(axis=2)
    local = (-0.5 * ((points - mode) @ vectors / scale) ** 2 - np.log(scale)).sum(axis=2)
    return points, population - np.logaddexp(population, local)


def _stratified_normal(rng: np.random.Generator, shape: tuple[int, int, int]) -> Floats:
    """Along the middle axis, a Latin hypercube and its mirror image."""
    strata = rng.permuted(np.broadcast_to(np.arange(shape[1])[:, None], shape), axis=1)
    half = ndtri((strata + 1 - rng.random(shape)) / (2 * shape[1])) * rng.choice([-1, 1], shape)
    return np.concatenate([half, -half], axis=1)


def _evaluated(
    problem: Problem, conditional: Conditional, points: Floats, rows: Ints
) -> tuple[Floats, Floats, Floats]:
    """The mean and SD of these rows, and each subject's log-likelihood."""
    mean, sd, terms = at_points(conditional, points, _SOLVER_TOLERANCE)
    # A record that is impossible at every point says nothing about the random effects.
    terms[~np.isfinite(terms).any(axis=1)] = 0
    loglik, absent = np.zeros(points.shape[:2]), (rows < 0)[:, None]
    with np.errstate(invalid="ignore", over="ignore"):  # Infinite terms are passed on.
        np.add.at(loglik, problem.events.subject, terms)
    return np.where(absent, np.nan, mean[rows]), np.where(absent, np.nan, sd[rows]), loglik


def _normalised(log_weights: Floats) -> Floats:
    return softmax(np.where(np.isfinite(log_weights), log_weights, -1e300), axis=1)


def _spare_invalid_points(mean: Floats, sd: Floats, prior: Floats, subject: Ints) -> None:
    """Where the model has no value at a few points, the record's likeliest valid one stands in."""
    valid = ~np.isnan(mean) & np.isfinite(sd)
    partly = np.flatnonzero(~valid.all(axis=1))
    weights = np.where(valid[partly], prior[subject[partly]], 0)
    enough = weights.sum(axis=1) >= _VALID_SHARE
    for values in (mean, sd):
        stand_in = values[partly, weights.argmax(axis=1)]
        values[partly] = np.where(valid[partly], values[partly], stand_in[:, None])
        values[partly[~enough]] = np.nan
