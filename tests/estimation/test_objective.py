"""Each method against its textbook formula, written out with SciPy."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import optimize, stats

from assay_audit.estimation.objective import objective
from assay_audit.estimation.problem import Method, Problem
from assay_audit.likelihood import Kind, Scoring
from assay_audit.model.events import Events
from assay_audit.model.model import Form, Model
from assay_audit.model.parameters import Block, BlockMatrix
from assay_audit.model.syntax import Function, Name, Number, call
from tests.model.builders import EPS, exp, oral_study, parameters, varied

TIME, VALUES = np.array([0.5, 2, 5, 9]), np.array([11.0, 6.1, 3.9, 1.5])
OMEGA = np.array([[0.2, 0.05], [0.05, 0.1]])
PREDICTION = varied(10, 0) * exp(-varied(0.3, 1) * Name("time"))
SD = 0.2 + 0.15 * PREDICTION
LAST = TIME == 9


def decay(kind=Kind.DENSITY, model=None):
    known = replace(parameters(), omega=BlockMatrix((Block(("eta0", "eta1"), OMEGA),)))
    events = Events(np.zeros(4, dtype=int), TIME, {"time": TIME, "last": 1.0 * LAST})
    return Problem(
        model or Model(PREDICTION + SD * EPS), known, events, Scoring.of(kind, VALUES), 1
    )


def mean(eta):
    return 10 * np.exp(eta[0] - 0.3 * np.exp(eta[1]) * TIME)


def slopes(function, at, step=1e-4):
    return np.transpose([function(at + e) - function(at - e) for e in step * np.eye(2)]) / (
        2 * step
    )


def textbook(method, censored):
    interaction = method not in (Method.FO, Method.FOCE, Method.LAPLACE)

    def sd(eta):
        return 0.2 + 0.15 * mean(eta * interaction)

    def minus_log_joint(eta):
        normal = stats.norm(mean(eta), sd(eta))
        records = np.where(censored, normal.logcdf(VALUES), normal.logpdf(VALUES))
        return -records.sum() - stats.multivariate_normal.logpdf(eta, cov=OMEGA)

    eta = optimize.root(lambda at: slopes(minus_log_joint, at), np.zeros(2)).x * (
        method != Method.FO
    )
    g, s = (slopes(each, eta) / sd(eta)[:, None] for each in (mean, sd))
    if method in (Method.FO, Method.LINEARIZATION):
        g = slopes(mean, eta)
        covariance = g @ OMEGA @ g.T + np.diag(sd(eta) ** 2)
        return -2 * stats.multivariate_normal.logpdf(VALUES, mean(eta) - g @ eta, covariance)
    hessian = np.linalg.inv(OMEGA) + g.T @ g + 2 * s.T @ s
    if method in (Method.LAPLACE, Method.LAPLACE_INTERACTION):
        hessian = slopes(lambda at: slopes(minus_log_joint, at), eta)
    return 2 * minus_log_joint(eta) + np.log(np.linalg.det(hessian / (2 * np.pi)))


@pytest.mark.parametrize(
    "method", [each for each in Method if each not in (Method.EXACT, Method.FO_INTERACTION)]
)
def test_methods_on_measured_records(method):
    assert objective(decay(), method).minus2ll[0] == pytest.approx(
        textbook(method, False), abs=1e-5
    )


@pytest.mark.parametrize("method", [Method.LAPLACE_INTERACTION, Method.FOCEI_AS_MEASURED])
def test_methods_with_a_censored_record(method):
    found = objective(decay(np.where(LAST, Kind.BELOW, Kind.DENSITY)), method)
    assert found.minus2ll[0] == pytest.approx(textbook(method, LAST), abs=1e-5)


@pytest.mark.parametrize("form", [Form.LIKELIHOOD, Form.MINUS_2_LOG_LIKELIHOOD])
def test_a_likelihood_that_the_code_computes(form):
    coded = call(Function.NORMAL_CDF, (1.5 - PREDICTION) / SD)
    if form is Form.MINUS_2_LOG_LIKELIHOOD:
        coded = -2 * call(Function.LOG, coded)
    response = call(Function.WHERE, Name("last"), coded, PREDICTION + SD * EPS)
    problem = decay(
        np.where(LAST, Kind.CODED, Kind.DENSITY), Model(response, form=form * Name("last"))
    )
    found = objective(problem, Method.LAPLACE_INTERACTION).minus2ll[0]
    assert found == pytest.approx(textbook(Method.LAPLACE_INTERACTION, LAST), abs=1e-5)


def test_without_random_effects_or_records():
    problem = replace(decay(), parameters=parameters([0, 0]), subjects=2)
    expected = -2 * stats.norm.logpdf(VALUES, mean([0, 0]), 0.2 + 0.15 * mean([0, 0])).sum()
    np.testing.assert_allclose(objective(problem, Method.FOCEI).minus2ll, [expected, 0])


def test_a_flat_peak_is_undetermined():
    # q = (y - eta**2)**2 + eta**2 has the curvature 2 (1 - 2 y) at 0.
    model = Model(Name("eta0") ** 2 + EPS)
    events = Events(np.arange(2), np.zeros(2))
    problem = Problem(model, parameters([1]), events, Scoring.of(Kind.DENSITY, [0.499, 0.1]), 2)
    assert objective(problem, Method.LAPLACE).undetermined.tolist() == [True, False]


def test_a_model_without_a_value_is_undetermined():
    found = objective(decay(model=Model(call(Function.LOG, Number(-1)) + EPS)), Method.FOCEI)
    assert np.isnan(found.minus2ll[0])
    assert found.undetermined[0]


def test_a_censored_record_before_the_dose_takes_effect_adds_nothing():
    problem = oral_study(5)
    early = Scoring.of(Kind.BELOW, 0.1, lognormal=True).where(
        problem.events.time == 0, problem.scoring
    )
    for method in (Method.LAPLACE_INTERACTION, Method.FOCEI_AS_MEASURED):
        with_early = objective(replace(problem, scoring=early), method)
        np.testing.assert_allclose(with_early.minus2ll, objective(problem, method).minus2ll)
