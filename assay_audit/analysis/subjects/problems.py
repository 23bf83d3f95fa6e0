"""The likelihoods of a fit that has a model: as coded and as it should be, each evaluated once."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, fields, replace

import numpy as np

from assay_audit.analysis.code.limits import code_limits
from assay_audit.analysis.evidence import Evidence, NotApplicable, NotChecked, analysis, available
from assay_audit.analysis.reference import reference_scoring
from assay_audit.core.arrays import Bools, Floats, gather, inverted
from assay_audit.core.wording import count
from assay_audit.estimation.by_row import at_etas
from assay_audit.estimation.exact import Marginal, exact
from assay_audit.estimation.ladder import TOTAL_TOLERANCE
from assay_audit.estimation.objective import Objective, objective
from assay_audit.estimation.problem import Method, Problem
from assay_audit.fits.run import Conventions, Run
from assay_audit.likelihood import Kind, Scoring, log_contributions
from assay_audit.likelihood.normal import LOG_2PI
from assay_audit.model.errors import ModelError
from assay_audit.model.trace import trace

_LOOSE_AGAINST_A_SAMPLE = 6
"""Times the usual error of an integral, at least. It need not be finer than the tool's own."""
_LOOSE_AT_THE_START = 200.0
"""The same at initial estimates, where there is no printed value to compare with."""
SAMPLING_ERRORS = 5
"""So many standard errors of a sampled total are allowed."""
_LAPLACE_ERROR = 2.0
"""The most by which Laplace's method misses a subject's integral, in -2 log L."""


def run_of(evidence: Evidence) -> Run:
    fit = evidence.fit
    if fit.unsupported:
        raise NotChecked(" ".join(fit.unsupported))
    if fit.run is None and fit.stale:
        raise NotChecked("The files do not belong together.")
    if fit.run is None:
        raise NotApplicable("The fit has no model to evaluate.")
    return fit.run


@contextmanager
def evaluating() -> Iterator[None]:
    """What the engine cannot evaluate is not checked."""
    try:
        yield
    except ModelError as error:
        raise NotChecked(str(error)) from error


@analysis
def reference_problem(evidence: Evidence) -> Problem:
    """Each record at its true status and limit. It is `run.coded` itself where that is right."""
    run, right = run_of(evidence), reference_scoring(evidence)
    present = np.flatnonzero(run.template_rows >= 0)
    rows, template = run.template_rows[present], run.template.scoring
    right = _by_value(evidence, right)
    laid = _laid_over(template.take(rows), right.take(present), evidence.records.above[present])
    if unknown := int((laid.scored & np.isnan([laid.lower, laid.upper]).any(axis=0)).sum()):
        raise NotChecked(f"The limit or value of {count(unknown, 'record')} is not known.")
    source = inverted(rows, len(template))
    scoring = laid.take(source).where(source >= 0, template) if len(rows) else template
    coded, shared = run.coded, run.template
    if (
        shared.model is coded.model
        and shared.events is coded.events
        and same_scoring(scoring, coded.scoring)
    ):
        return coded
    return replace(shared, scoring=scoring)


def _by_value(evidence: Evidence, right: Scoring) -> Scoring:
    """Code that censors by value keeps its higher limit where that is sound.

    Where it is not, the values that it censors over the right limit are measurements.
    """
    if (limits := available(code_limits, evidence)) is None:
        return right
    number = evidence.records.number.values
    by_value = evidence.records.censored_by_value & ~limits.censored_again
    measured = by_value & (right.kind == Kind.BELOW) & (number > right.upper)
    again = Scoring.of(Kind.BELOW, limits.used.values).where(limits.censored_again, right)
    # A value that the code censors for being high is a measurement, and states no upper limit.
    too_high = by_value & (right.kind == Kind.ABOVE) & (right.lower == number)
    again = Scoring.of(Kind.ABOVE, limits.used.values).where(too_high, again)
    return Scoring.of(Kind.DENSITY, number).where(measured, again)


def _laid_over(template: Scoring, right: Scoring, above: Bools) -> Scoring:
    """The right status and limit, with the model's scale, truncation and intervals."""
    above = above & right.censored
    kind = np.select([above, right.censored], [Kind.ABOVE, Kind.BELOW], right.kind)
    limit = np.where(above, right.lower, right.upper)
    far_end = np.where(above, template.upper, template.lower)
    closes = (template.kind == Kind.INTERVAL) & np.where(above, far_end > limit, far_end < limit)
    laid = Scoring.of(
        kind,
        limit,
        far_end=np.where(closes, far_end, np.nan),
        floor=template.floor,
        ceiling=template.ceiling,
        lognormal=template.lognormal,
    )
    return template.where(np.isnan(limit) & right.censored & template.censored, laid)


def same_scoring(first: Scoring, second: Scoring) -> bool:
    scored = first.scored
    return np.array_equal(first.kind, second.kind) and all(
        np.allclose(getattr(first, f.name)[scored], getattr(second, f.name)[scored], 1e-12, 0)
        for f in fields(Scoring)
    )


@dataclass(frozen=True, eq=False)
class Computed:
    """Each subject's objective on the tool's scale, with the bound of its integration error."""

    values: Floats
    errors: Floats
    total_error: float
    at_modes: Objective


class Evaluations:
    """Objectives and integrals of a run's problems. They start at the tool's own etas."""

    def __init__(self, run: Run, seed: int, precise: bool) -> None:
        self._run, self._seed = run, seed
        error = None if precise or run.reported is None else run.reported.monte_carlo_error
        self._looseness = 1.0 if precise or run.reported else _LOOSE_AT_THE_START
        if error is not None:
            self._looseness = max(
                _LOOSE_AGAINST_A_SAMPLE, SAMPLING_ERRORS * error / TOTAL_TOLERANCE
            )
        self._total_alone = not precise and bool(run.reported and run.reported.subjects is None)
        self._objectives: dict[tuple[Problem, Method], Objective] = {}
        self._integrals: dict[Problem, Marginal] = {}

    def objective(self, problem: Problem, method: Method) -> Objective:
        if (problem, method) not in self._objectives:
            start = self._run.reported.modes if self._run.reported else None
            if start is None and problem is not self._run.coded:
                start = self.modes()
            with evaluating():
                self._objectives[problem, method] = objective(problem, method, start)
        return self._objectives[problem, method]

    def modes(self) -> Floats:
        """The etas of the model as coded."""
        return self.objective(self._run.coded, self._run.conventions.modes_by).modes

    def integral(self, problem: Problem) -> Marginal:
        if problem not in self._integrals:
            start = self.objective(problem, Method.EXACT).modes
            with evaluating():
                self._integrals[problem] = exact(
                    problem,
                    start,
                    seed=self._seed,
                    looseness=self._looseness,
                    total_alone=self._total_alone,
                )
        return self._integrals[problem]

    def roughly(self, problem: Problem, conventions: Conventions) -> Computed:
        """With Laplace's method, and a wide error, in the place of an integral."""
        if conventions.method is not Method.EXACT:
            return self.computed(problem, conventions)
        at_modes = self.objective(problem, Method.EXACT)
        errors = np.full(problem.subjects, _LAPLACE_ERROR)
        return Computed(at_modes.minus2ll + conventions.offsets(problem), errors, np.inf, at_modes)

    def computed(self, problem: Problem, conventions: Conventions) -> Computed:
        """Without a method there are modes, and no values."""
        at_modes = self.objective(problem, conventions.method or Method.EXACT)
        offsets, no_error = conventions.offsets(problem), np.zeros(problem.subjects)
        if conventions.method is None:
            return Computed(no_error + np.nan, no_error, 0, at_modes)
        if conventions.method is not Method.EXACT:
            return Computed(at_modes.minus2ll + offsets, no_error, 0, at_modes)
        integral = self.integral(problem)
        return Computed(
            integral.subjects + offsets, integral.subject_errors, integral.error, at_modes
        )


@analysis
def evaluations(evidence: Evidence) -> Evaluations:
    if not evidence.request.evaluates:
        raise NotApplicable("The objective was not asked for.")
    return Evaluations(run_of(evidence), evidence.request.seed, evidence.request.exact)


@dataclass(frozen=True, eq=False)
class Individual:
    """One entry a record, at the conditional modes of the model as coded; NaN without a row.

    Mean and SD are on the normal scale, and log contributions have all their constants.
    """

    mean: Floats
    sd: Floats
    scoring: Scoring
    reference: Floats
    coded: Floats


@analysis
def individual(evidence: Evidence) -> Individual:
    run, problem = run_of(evidence), reference_problem(evidence)
    found = evaluations(evidence).objective(run.coded, run.conventions.modes_by)
    etas, rows, problem = found.modes, run.template_rows, problem.within(found.subpopulation)
    with evaluating():
        traced = trace(problem.model, problem.parameters, problem.events, etas)
        alone = replace(run.coded.within(found.subpopulation), correlation=None)
        coded = at_etas(alone, etas).loglik
    mean, sd, scoring = (
        gather(traced.response, rows),
        gather(traced.sd, rows),
        problem.scoring.gather(rows),
    )
    written_out = (gather(run.coded.scoring.kind, run.coded_rows, Kind.DROPPED) == Kind.CODED) & (
        gather(run.template.scoring.kind, rows, Kind.DROPPED) == Kind.DENSITY
    )
    lacking = written_out * (1 - run.conventions.two_pi_on_quantified) * LOG_2PI / 2
    return Individual(
        mean=mean,
        sd=sd,
        scoring=scoring,
        reference=np.where(rows >= 0, log_contributions(scoring, mean, sd), np.nan),
        coded=gather(coded, run.coded_rows, 0) - lacking,
    )
