"""Each row's mean, SD and log contribution, at given random effects."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from assay_audit.core.arrays import Bools, Floats
from assay_audit.estimation.conditional import Conditional
from assay_audit.estimation.problem import Method, Problem
from assay_audit.likelihood import Kind, Scoring
from assay_audit.model.jets import Space


class ByRow(NamedTuple):
    """A dropped row has no mean or SD, and contributes 0."""

    mean: Floats
    sd: Floats
    loglik: Floats


def at_points(
    conditional: Conditional, points: Floats, tolerance: float = Space.tolerance
) -> ByRow:
    """Rows by points. `points` is subjects by points by standardised random effects."""
    problem, space = conditional.problem, Space(0, tolerance)
    mean, sd = np.full((2, len(problem.events), points.shape[1]), np.nan)
    loglik = np.zeros_like(mean)
    for _, outputs in conditional.batches(np.arange(problem.subjects), points, space):
        mean[outputs.rows], sd[outputs.rows] = outputs.data[:2, 0]
        scoring = problem.scoring.take(outputs.rows)
        loglik[outputs.rows] = conditional.record_logliks(outputs, scoring)
    return ByRow(mean, sd, loglik)


def at_etas(problem: Problem, etas: Floats) -> ByRow:
    conditional = Conditional(problem, Method.EXACT)
    return ByRow(
        *(x[:, 0] for x in at_points(conditional, conditional.standardised(etas)[:, None]))
    )


def correlated_rows(problem: Problem, etas: Floats) -> Bools:
    """The scored rows whose residual is correlated with another's, were they all measured."""
    kind = np.where(problem.scoring.scored, Kind.DENSITY, Kind.DROPPED)
    measured = replace(problem, scoring=Scoring.of(kind, np.zeros(len(kind))))
    conditional, linked = Conditional(measured, Method.EXACT), np.zeros(len(kind), bool)
    points = conditional.standardised(etas)[:, None]
    for _, batch in conditional.batches(np.arange(problem.subjects), points, Space(0)):
        for each in batch.clusters:
            covariance = each.covariance(batch.data[2:, 0, each.records])[:, 0]
            linked[batch.rows[each.records]] = np.count_nonzero(covariance, axis=2) > 1
    return linked
