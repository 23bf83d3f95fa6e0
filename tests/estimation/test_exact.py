"""The marginal likelihood against closed forms and dense grids."""

import numpy as np
import pytest
from scipy import integrate, stats
from scipy.special import log_ndtr, logsumexp

from assay_audit.core.errors import InputError
from assay_audit.estimation.exact import exact
from assay_audit.estimation.marginal import marginal
from assay_audit.estimation.problem import Problem
from assay_audit.likelihood import Kind, Scoring
from assay_audit.model.events import Doses, Events
from assay_audit.model.model import Input
from assay_audit.model.syntax import Name, Number
from tests.model.builders import (
    EPS,
    amount,
    log,
    oral_study,
    parameters,
    system,
    varied,
)

TIMES = np.array([0, 1, 2, 4, 8, 16])
AWKWARD = {
    "two peaks": {"rates": (0.5, 0.35), "variance": 0.5, "limit": 0.05, "sd": 0.03},
    "mostly censored": {"rates": (1.0, 0.6), "variance": 1.0, "limit": 0.4, "sd": 0.03},
    "kinks": {"rates": (1.0, 0.2), "variance": 0.4, "limit": 0.1, "sd": 0.05, "lag": 0.9},
}


def awkward_study(seed, subjects, rates, variance, limit, sd, lag=0):
    """A problem with two random effects, and each subject's -2 log L from a dense grid."""

    def predict(first, second):
        ka, k = rates[0] * np.exp(first * (not lag)), rates[1] * np.exp(second)
        since = np.maximum(TIMES[1:] - lag * np.exp(first), 0)
        return ka / (ka - k) * (np.exp(-k * since) - np.exp(-ka * since)) * (k / ka) ** 0.5 * 2

    generator = np.random.default_rng(seed)
    etas = generator.normal(size=(2, subjects, 1)) * np.sqrt(variance)
    values = predict(*etas) + sd * generator.normal(size=(subjects, len(TIMES) - 1))
    axis = np.linspace(-6, 6, 700)
    first, second = np.meshgrid(axis, axis)
    means = predict(*(np.sqrt(variance) * each.reshape(-1, 1) for each in (first, second)))
    prior = (stats.norm.logpdf(first) + stats.norm.logpdf(second)).ravel()
    prior += 2 * np.log(axis[1] - axis[0])
    below = log_ndtr((limit - means) / sd)
    constant = np.log(sd * np.sqrt(2 * np.pi))
    truth = [
        logsumexp(
            prior + np.where(y < limit, below, -0.5 * ((y - means) / sd) ** 2 - constant).sum(1)
        )
        for y in values
    ]
    ka, k = Number(rates[0]) if lag else varied(rates[0], 0), varied(rates[1], 1)
    response = amount(1) * (k / ka) ** 0.5 + sd * EPS
    inputs = (Input(1, 0, lag=varied(lag, 0)),)
    time, observed = np.tile(TIMES, subjects), np.c_[np.ones(subjects), values].ravel()
    kind = np.select([time == 0, observed < limit], [Kind.DROPPED, Kind.BELOW], Kind.DENSITY)
    problem = Problem(
        system(2, [(0, 1, ka), (1, None, k)], response, inputs=inputs),
        parameters([variance] * 2),
        Events(np.arange(subjects).repeat(len(TIMES)), time, doses=Doses.of(2.0 * (time == 0))),
        Scoring.of(kind, np.maximum(observed, limit)),
        subjects,
    )
    return problem, -2 * np.array(truth)


@pytest.mark.parametrize("name", AWKWARD)
def test_the_error_estimate_covers_the_error_of_awkward_subjects(name):
    problem, truth = awkward_study(1, 25, **AWKWARD[name])
    found = exact(problem)
    # The grid itself is good to about 5e-4 at the kinks.
    assert (np.abs(found.subjects - truth) <= found.subject_errors + 5e-4).all()
    assert found.subject_errors.max() <= 0.01
    assert abs(found.minus2ll - truth.sum()) <= found.error <= 0.1


@pytest.mark.parametrize("size", [1, 2, 3, 4, 6, 10])
def test_a_censored_record_has_a_closed_form(size):
    generator = np.random.default_rng(size)
    slopes, root = generator.normal(size=size), generator.normal(size=(size, size)) / size**0.5
    omega = root @ root.T
    found = marginal(lambda eta: log_ndtr((-1 - eta @ slopes) / 0.4), omega, vectorized=True)
    truth = -2 * log_ndtr(-1 / np.sqrt(0.16 + slopes @ omega @ slopes))
    assert abs(found.minus2ll - truth) <= found.error <= 0.01


def test_records_are_multiplied_before_the_integral():
    studies = [np.array([0.3, 0.9, 0.7]), np.array([-1.0, 2.0])]
    found = marginal(
        [lambda eta, y=y: stats.norm.logpdf(y, eta[0], 0.5) for y in studies], [0.8, 0]
    )
    truth = [stats.multivariate_normal.logpdf(y, cov=0.8 + 0.25 * np.eye(len(y))) for y in studies]
    np.testing.assert_allclose(found.subjects, -2 * np.array(truth), atol=1e-8)
    assert found.loglik == pytest.approx(sum(truth))


@pytest.mark.parametrize("km", [0.003, 0.01, 0.03, 0.1])
@pytest.mark.parametrize(("looseness", "subjects"), [(1, 1), (6, 1), (1, 2000)])
def test_the_solvers_error_is_within_the_stated_one(km, looseness, subjects):
    """Elimination saturates at once, in a layer that a first step may pass over."""
    time = np.array([0, 0.25, 0.5, 1, 2, 4, 8])

    def change(_, a):
        return [-0.3 * a[0], 0.3 * a[0] - a[1] * (0.05 + 3 / (km + a[1]))]

    solved = integrate.solve_ivp(change, (0, 8), [640, 0], "Radau", time, rtol=1e-11, atol=1e-12)
    logged, misfit = np.log(solved.y[1, 1:]), np.array([2, 1, 0, -1, -1, -1]) * 0.02
    flows = [(0, 1, Number(0.3)), (1, None, 0.05 + 3 / (km + amount(1)))]
    times, values = np.tile(time, subjects), np.tile(np.r_[0, logged + misfit], subjects)
    problem = Problem(
        system(2, flows, log(amount(1)) + Name("eta0") + 0.02 * EPS),
        parameters([0.1]),
        Events(np.arange(subjects).repeat(7), times, doses=Doses.of(640.0 * (times == 0))),
        Scoring.of(np.where(times > 0, Kind.DENSITY, Kind.DROPPED), values),
        subjects,
    )
    truth = -2 * stats.multivariate_normal.logpdf(misfit, cov=0.1 + 0.02**2 * np.eye(6))
    found = exact(problem, looseness=looseness)
    # The reference solver itself is good to 1e-4.
    assert (abs(found.subjects - truth) <= found.subject_errors + 1e-4).all()
    assert found.subject_errors.max() <= 0.01 * looseness
    assert abs(found.minus2ll - subjects * truth) <= 0.1 * looseness >= found.error


def test_the_errors_of_many_skewed_subjects_do_not_add_up():
    slopes, subjects = np.full(6, 0.8), 600
    functions = [lambda eta: log_ndtr((-1 - eta @ slopes) / 0.4)] * subjects
    found = marginal(functions, np.ones(6), vectorized=True, tolerance=0.3)
    truth = -2 * subjects * log_ndtr(-1 / np.sqrt(0.16 + slopes @ slopes))
    assert abs(found.minus2ll - truth) <= found.error / 2 <= 1.5


def test_the_same_seed_gives_the_same_number():
    problem = oral_study(3)
    first, second = (exact(problem, seed=4, looseness=0.02) for _ in range(2))
    assert first.minus2ll == second.minus2ll


def test_a_likelihood_without_a_value_gives_no_number():
    assert np.isnan(marginal(lambda eta: np.nan, 1).minus2ll)
    assert marginal(lambda eta: -np.inf, 1).minus2ll == np.inf


def test_a_region_without_a_value_counts_as_error():
    found = marginal(lambda eta: np.where(eta[:, 0] > 2, np.nan, 0), 1, vectorized=True)
    assert found.error > 2 * stats.norm.sf(2)


@pytest.mark.parametrize("omega", [-1, np.nan, [[1, 2], [2, 1]], [[1, 0.5], [0, 1]], [[1, 2, 3]]])
def test_a_bad_omega_is_refused(omega):
    with pytest.raises(InputError, match="omega"):
        marginal(lambda eta: 0.0, omega)
