"""Dosing against sums of single-dose closed forms, in closed form and by the integrator."""

from dataclasses import replace

import numpy as np
import pytest

from assay_audit.model.errors import ModelError
from assay_audit.model.events import MODELLED, Doses, Events, Semantics, SteadyState
from assay_audit.model.model import Compartment, Input, Model, Switch
from assay_audit.model.syntax import Name, Number
from assay_audit.model.trace import trace
from tests.model.builders import amount, one_subject, parameters, response_jet, system, varied

K = 0.11
TIMES = np.array([0, 0.7, 3.1, 9.9, 13.3, 29.5, 61.2])
both_solvers = pytest.mark.parametrize("nonlinear", [False, True])


def left_of(doses, time, k=K):
    """The amount in one compartment after doses of (time, amount, duration)."""
    total = np.zeros(len(time))
    for start, size, duration in doses:
        since = np.maximum(time - start, 0)
        if duration:
            infused = np.minimum(since, duration)
            total += size / duration / k * -np.expm1(-k * infused) * np.exp(-k * (since - infused))
        else:
            total += (time >= start) * size * np.exp(-k * since)
    return total


def model_of(nonlinear=False, k=None, **modifiers):
    flows = [(0, None, k or Number(K))]
    return system(1, flows, amount(0), nonlinear=nonlinear, inputs=(Input(1, 0, **modifiers),))


def amounts(model, events):
    return trace(model, parameters(), events).response


def first_row(semantics=None, **dose):
    return one_subject(TIMES, semantics=semantics, **{n: v * (TIMES == 0) for n, v in dose.items()})


@both_solvers
@pytest.mark.parametrize("steady", [False, True])
@pytest.mark.parametrize("lag", [0, 2.5, 15])
@pytest.mark.parametrize(
    ("dose", "duration"),
    [
        ({}, 0),
        ({"rate": 20}, 4),
        ({"rate": 2.5}, 32),
        ({"duration": 12}, 12),
        ({"rate": MODELLED}, 8),
        ({"duration": MODELLED}, 17),
    ],
)
def test_repeated_doses(nonlinear, steady, lag, dose, duration):
    model = model_of(
        nonlinear,
        lag=Number(lag),
        bioavailability=Number(0.8),
        rate=Number(10),
        duration=Number(17),
    )
    events = first_row(amount=100, interval=12, additional=2, steady_state=steady, **dose)
    given = [(12 * n + lag, 80, duration) for n in range(-40 if steady else 0, 3)]
    tolerance = 3e-5 if nonlinear else 1e-10
    np.testing.assert_allclose(amounts(model, events), left_of(given, TIMES), rtol=tolerance)


@both_solvers
def test_constant_infusion_ends_on_its_row(nonlinear):
    found = amounts(model_of(nonlinear), first_row(amount=0, rate=5, steady_state=1))
    np.testing.assert_allclose(found, 5 / K * np.exp(-K * TIMES), rtol=3e-5)


def test_steady_state_as_a_number_of_doses():
    events = first_row(Semantics(steady_state_doses=2), amount=100, interval=4, steady_state=1)
    expected = left_of([(-8, 100, 0), (-4, 100, 0), (0, 100, 0)], TIMES)
    np.testing.assert_allclose(amounts(model_of(), events), expected)


@pytest.mark.parametrize("kind", [SteadyState.REPLACE, SteadyState.ADD])
def test_steady_state_replaces_or_adds(kind):
    events = one_subject(
        [0, 5, 30],
        [70, 100, 0],
        interval=[8, 12, 0],
        additional=[1, 0, 0],
        steady_state=[0, kind, 0],
    )
    given = [(5 - 12 * n, 100, 0) for n in range(40)]
    given += [(0, 70, 0), (8, 70, 0)] * (kind == SteadyState.ADD)
    np.testing.assert_allclose(amounts(model_of(), events)[2], left_of(given, np.array([30])))


def test_saturable_elimination_reaches_the_steady_state_of_many_doses():
    change = -(varied(10, 0) * amount(0) / (150 + amount(0)))
    model = Model(amount(0), compartments=(Compartment("A0", change),), inputs=(Input(1, 0),))
    steady = one_subject([0, 5], [80, 0], interval=12, steady_state=[1, 0])
    long = one_subject([0, 2405], [80, 0], interval=12, additional=[200, 0])
    found, expected = (response_jet(model, each, [0.0]).data[:, 1] for each in (steady, long))
    np.testing.assert_allclose(found, expected, rtol=1e-4)


@both_solvers
@pytest.mark.parametrize("steady", [False, True])
def test_derivatives_in_a_random_lag_and_duration(nonlinear, steady):
    model = model_of(nonlinear, varied(K, 0), lag=varied(2, 0), duration=varied(9, 0))
    events = first_row(
        amount=100, interval=12, additional=1, duration=MODELLED, steady_state=steady
    )

    def exact(eta):
        scale = np.exp(eta)
        given = [(12 * n + 2 * scale, 100, 9 * scale) for n in range(-40 if steady else 0, 2)]
        return left_of(given, TIMES, K * scale)

    jet, (low, middle, high) = response_jet(model, events, [0.0]), map(exact, (-1e-4, 0, 1e-4))
    np.testing.assert_allclose(jet.gradient[0], (high - low) / 2e-4, atol=2e-3)
    np.testing.assert_allclose(jet.hessian[0, 0], (high - 2 * middle + low) / 1e-8, atol=2e-3)


def test_a_reset_ends_pending_doses_and_may_turn_the_clock_back():
    events = one_subject(
        [0, 5, 1, 30], [100, 0, 40, 0], rate=[5, 0, 0, 0], interval=9, additional=[3, 0, 0, 0],
        reset=[0, 0, 1, 0],
    )  # fmt: skip
    np.testing.assert_allclose(amounts(model_of(), events)[2:], [40, 40 * np.exp(-29 * K)])


def test_a_compartment_can_be_emptied():
    events = replace(one_subject([0, 1, 2], [100, 0, 0]), emptied=np.array([-1, 0, -1]))
    assert amounts(model_of(), events).tolist() == [100, 0, 0]


@pytest.mark.parametrize(("next_row", "exponent"), [(True, 0.2 + 0.6), (False, 0.1 + 0.4)])
def test_which_row_governs_an_interval(next_row, exponent):
    events = one_subject(
        [0, 1, 3], [1, 0, 0], columns={"k": [0.1, 0.2, 0.3]}, semantics=Semantics(next_row)
    )
    assert amounts(model_of(k=Name("k")), events)[2] == pytest.approx(np.exp(-exponent))


@pytest.mark.parametrize(("on_arrival", "share"), [(True, 0.25), (False, 0.5)])
def test_which_bioavailability_a_lagged_dose_has(on_arrival, share):
    semantics = Semantics(next_row_governs=True, modifiers_on_arrival=on_arrival)
    events = one_subject([0, 1], [1, 0], columns={"F": [0.5, 0.25]}, semantics=semantics)
    assert amounts(model_of(lag=Number(1), bioavailability=Name("F")), events)[1] == share


def test_an_additional_dose_on_the_time_of_a_row():
    time = np.array([0, 0.3, 0.3, 0.35])
    events = one_subject(time, [1, 0, 0, 0], interval=0.1, additional=3)
    expected = left_of([(start, 1, 0) for start in (0, 0.1, 0.2, 0.3)], time)
    np.testing.assert_allclose(amounts(model_of(), events), expected)


def test_a_model_event_time_changes_a_rate_between_rows():
    model = replace(model_of(k=0.1 + Name("late")), switches=(Switch("late", Number(2)),))
    assert amounts(model, one_subject([0, 5], [1, 0]))[1] == pytest.approx(np.exp(-0.5 - 3))


@both_solvers
def test_subjects_with_unlike_rows_do_not_disturb_each_other(nonlinear):
    generator, parts, expected = np.random.default_rng(3), [], []
    for subject in range(30):
        time = np.sort(generator.uniform(0, 60, generator.integers(1, 12)))
        size = 100.0 * (generator.random(len(time)) < 0.4)
        duration, more = (
            generator.choice([0, 3, 20], len(time)),
            generator.integers(0, 3, len(time)),
        )
        rows = zip(time, size, duration, more, strict=True)
        given = [(t + 1.5 + 7 * n, a, d) for t, a, d, m in rows for n in range(m + 1)]
        parts.append([np.full(len(time), subject), time, size, duration, more])
        expected.append(left_of(given, time))
    subject, time, size, duration, more = np.concatenate(parts, axis=1)
    doses = Doses.of(size, duration=duration, additional=more, interval=7)
    found = amounts(
        model_of(nonlinear, lag=Number(1.5)), Events(subject.astype(int), time, {}, doses)
    )
    np.testing.assert_allclose(found, np.concatenate(expected), rtol=3e-5)


@pytest.mark.parametrize(
    ("events", "message"),
    [
        (one_subject([0, 2, 1], 1), "time falls from 2 to 1"),
        (one_subject([0, np.nan], 1), "has no time"),
        (one_subject([0, 2], 1, additional=3), "no dosing interval"),
        (one_subject([0, 2], 1, rate=MODELLED), "asks the model for its rate"),
        (one_subject([0, 2], 1, additional=10**9, interval=1e-7), "doses fall between two rows"),
    ],
)
def test_impossible_dosing_is_refused(events, message):
    with pytest.raises(ModelError, match=message):
        amounts(model_of(), events)
