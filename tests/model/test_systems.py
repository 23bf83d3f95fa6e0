"""Compartment systems against mpmath's matrix exponential and SciPy's integrator."""

import math

import mpmath as mp
import numpy as np
import pytest
from scipy.integrate import solve_ivp

from assay_audit.model.model import Compartment, Input, Model
from assay_audit.model.syntax import Assign, Function, If, Name, Number, call
from assay_audit.model.trace import trace
from tests.model.builders import (
    amount,
    exp,
    log,
    one_subject,
    parameters,
    response_jet,
    system,
    varied,
)

TIMES = [0, 0.3, 2, 11]
ETAS = [0.2, -0.3]


def random_flows(seed):
    generator = np.random.default_rng(seed)
    size = int(generator.integers(2, 5))
    pairs = [(i, i + 1) for i in range(size - 1)] + [(size - 1, None)]
    pairs += [
        (i, j) for i in range(size) for j in range(size) if i != j and generator.random() < 0.3
    ]
    return size, [(*p, float(generator.lognormal(-0.7)), int(generator.integers(2))) for p in pairs]


SYSTEMS = {
    **{f"random {seed}": random_flows(seed) for seed in range(6)},
    "equal rates": (3, [(0, 1, 0.7, 0), (1, 2, 0.7, 0), (2, None, 0.7, 0)]),
    "rates that cross": (2, [(0, 1, 0.5 * np.exp(-0.2), 0), (1, None, 0.5 * np.exp(0.3), 1)]),
    "no elimination": (2, [(0, 1, 0.7, 0)]),
    "a cycle": (3, [(0, 1, 1, 0), (1, 2, 1.1, 1), (2, 0, 0.9, 0), (2, None, 0.1, 1)]),
    "stiff": (3, [(0, 2, 1.1, 0), (2, 1, 4.5e7, 1), (1, 2, 2e7, 0), (2, None, 0.2, 1)]),
}


def exact_jet(size, flows, time):
    """After a bolus of 10 and an infusion of 3 an hour, both into the first compartment."""

    def last_amount(*etas):
        matrix = mp.zeros(size + 1)
        matrix[0, size] = 3
        for source, target, rate, eta in flows:
            matrix[source, source] -= rate * mp.exp(etas[eta])
            if target is not None:
                matrix[target, source] += rate * mp.exp(etas[eta])
        power = mp.expm(matrix * time)
        return 10 * power[size - 1, 0] + power[size - 1, size]

    with mp.workdps(60):
        h = mp.mpf("1e-15")
        f = {
            (i, j): last_amount(ETAS[0] + i * h, ETAS[1] + j * h)
            for i, j in ((0, 0), (1, 0), (-1, 0), (0, 1), (1, 1))
        }
        return [
            float(f[0, 0]),
            float((f[0, 1] - f[0, 0]) / h),
            float((f[1, 0] - 2 * f[0, 0] + f[-1, 0]) / h**2),
            float((f[1, 1] - f[1, 0] - f[0, 1] + f[0, 0]) / h**2),
        ]


@pytest.mark.parametrize("name", SYSTEMS)
def test_amounts_and_derivatives_agree_with_high_precision(name):
    size, flows = SYSTEMS[name]
    events = one_subject([0, *TIMES], [10, 300, 0, 0, 0], rate=[0, 3, 0, 0, 0])
    expected = np.array([exact_jet(size, flows, time) for time in TIMES[1:]])
    rates = [(source, target, varied(rate, eta)) for source, target, rate, eta in flows]
    for nonlinear, tolerance in ((False, 1e-7 if name == "stiff" else 1e-10), (True, 1e-5)):
        jet = response_jet(system(size, rates, amount(size - 1), nonlinear=nonlinear), events, ETAS)
        found = np.array([jet.data[0], jet.gradient[1], jet.hessian[0, 0], jet.hessian[0, 1]])
        assert np.abs((found.T[2:] - expected) / expected[:, :1]).max() < tolerance


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("binding", [1, 1e5])
def test_target_mediated_disposition_agrees_with_scipy(seed, binding):
    kel, on, off, made, lost = np.random.default_rng(seed).lognormal(-1, 0.7, 5)

    def changes(drug, target, bound, elimination, association):
        net = binding * (association * drug * target - off * bound)
        return [-(elimination * drug) - net, made - lost * target - net, net - 0.1 * bound]

    def scipy_bound(eta):
        arguments = kel * np.exp(eta), on * np.exp(eta)
        return solve_ivp(
            lambda t, y: changes(*y, *arguments),
            (0, 11),
            [10, made / lost, 0],
            method="LSODA",
            t_eval=TIMES[1:],
            rtol=1e-12,
            atol=1e-13,
        ).y[2]

    equations = changes(*map(amount, range(3)), varied(kel, 0), varied(on, 0))
    initial = (Number(0), Number(made / lost), Number(0))
    compartments = tuple(map(Compartment, ("A0", "A1", "A2"), equations, initial, strict=False))
    model = Model(amount(2), compartments=compartments, inputs=(Input(1, 0),))
    jet = response_jet(model, one_subject(TIMES, [10, 0, 0, 0]), [0.0])
    low, middle, high = map(scipy_bound, (-2e-3, 0, 2e-3))
    np.testing.assert_allclose(jet.data[0, 1:], middle, rtol=1e-5)
    assert np.abs(jet.gradient[0, 1:] - (high - low) / 4e-3).max() < 1e-4 * middle.max()
    assert (
        np.abs(jet.hessian[0, 0, 1:] - (high - 2 * middle + low) / 4e-6).max() < 1e-3 * middle.max()
    )


def test_a_jump_at_a_random_time_has_exact_derivatives():
    started = call(Function.GREATER, Name("t"), varied(2, 0))
    model = Model(
        amount(0),
        dynamics=(If(started, (Assign("rate", Number(3)),), (Assign("rate", Number(0)),)),),
        compartments=(Compartment("A0", Name("rate")),),
    )
    jet = response_jet(model, one_subject([0, 1, 5]), [0.0])
    # 3 (t - 2 exp(eta)) from the jump on.
    np.testing.assert_allclose(jet.data[0], [0, 0, 9])
    np.testing.assert_allclose([jet.gradient[0, 2], jet.hessian[0, 0, 2]], -6)


def test_a_short_pulse_in_a_long_interval_is_not_missed():
    time = Name("t") + 1e-300
    pulse = exp(50 * log(100 * time) - 100 * time + np.log(100) - math.lgamma(51))
    model = Model(amount(0), compartments=(Compartment("A0", pulse),))
    assert trace(model, parameters(), one_subject([0, 168])).response[1] == pytest.approx(1, 1e-4)


def test_equations_may_read_the_time():
    model = Model(amount(0), compartments=(Compartment("A0", call(Function.COS, Name("t"))),))
    found = trace(model, parameters(), one_subject(TIMES)).response
    np.testing.assert_allclose(found, np.sin(TIMES), atol=1e-5)


@pytest.mark.parametrize(
    "change", [amount(0) * amount(0) + 1, call(Function.SIN, 1e7 * Name("t")) * 1e7]
)
def test_a_runaway_solution_is_not_a_number(change):
    model = Model(amount(0), compartments=(Compartment("A0", change),))
    assert np.isnan(trace(model, parameters(), one_subject([0, 5, 6])).response[1:]).all()
