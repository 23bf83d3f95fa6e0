"""A likelihood that is the weighted sum of those of several subpopulations."""

import numpy as np
from scipy.special import logsumexp

from assay_audit.core.arrays import Floats, inverted
from assay_audit.estimation.problem import Problem
from assay_audit.likelihood import Kind
from assay_audit.model.errors import ModelError
from assay_audit.model.trace import trace

_SUM_OF_SHARES = 1e-3
"""Shares that are typed, or printed, with few digits miss 1 by this much."""


def subpopulations(problem: Problem) -> list[Problem]:
    assert problem.mixture
    count = len(problem.mixture.shares)
    return [problem.within(np.full(problem.subjects, each)) for each in range(count)]


def weighted(problem: Problem, minus2ll: Floats) -> Floats:
    """Each subpopulation's part of each subject's likelihood, as -2 log L."""
    mixture, events = problem.mixture, problem.events
    assert mixture
    values = trace(mixture.code, problem.parameters, events, None, mixture.shares).values
    scored = np.flatnonzero(problem.scoring.kind != Kind.DROPPED)
    subjects, firsts = np.unique(events.subject[scored], return_index=True)
    rows = scored[firsts][inverted(subjects, problem.subjects)]
    shares = np.array([values[name][rows] for name in mixture.shares])
    if not (shares >= 0).all() or (np.abs(shares.sum(axis=0) - 1) > _SUM_OF_SHARES).any():
        raise ModelError("The shares of the subpopulations do not add up to 1.")
    with np.errstate(divide="ignore", invalid="ignore"):  # A share may be 0.
        return np.where(shares > 0, minus2ll - 2 * np.log(shares), np.inf)


def summed(parts: Floats) -> Floats:
    with np.errstate(all="ignore"):  # Parts may be infinite.
        return np.asarray(-2 * logsumexp(-parts / 2, axis=0))
