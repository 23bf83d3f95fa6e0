"""Small models and studies for the engine's tests."""

import numpy as np

from assay_audit.estimation.problem import Problem
from assay_audit.likelihood import Kind, Scoring
from assay_audit.model.events import Doses, Events, Semantics
from assay_audit.model.jets import Jet, Space
from assay_audit.model.model import Compartment, Flow, Input, Model, net_flows
from assay_audit.model.parameters import Block, BlockMatrix, Parameter, Parameters
from assay_audit.model.simulator import Simulator
from assay_audit.model.syntax import Assign, Function, Name, call

EPS = Name("eps")


def exp(x):
    return call(Function.EXP, x)


def log(x):
    return call(Function.LOG, x)


def varied(value, eta):
    return value * exp(Name(f"eta{eta}"))


def amount(index):
    return Name(f"A{index}")


def parameters(variances=(), **theta):
    omega = tuple(Block.single(f"eta{i}", v) for i, v in enumerate(variances))
    return Parameters(
        tuple(Parameter(name, value, lower=0) for name, value in theta.items()),
        BlockMatrix(omega),
        BlockMatrix((Block.single("eps", 1, fixed=True),)),
    )


def system(size, flows, response, *, nonlinear=False, inputs=None, **more):
    """With `nonlinear`, the same equations in a form that only the integrator takes."""
    amounts = [amount(index) for index in range(size)]
    seen = [call(Function.MIN, each, 1e300) for each in amounts] if nonlinear else amounts
    changes = net_flows(seen, [Flow(*each) for each in flows])
    return Model(
        response,
        compartments=tuple(Compartment(a.name, c) for a, c in zip(amounts, changes, strict=True)),
        inputs=inputs or tuple(Input(index + 1, index) for index in range(size)),
        **more,
    )


def one_subject(time, amount=0, *, semantics=None, reset=None, columns=None, **doses):
    time = np.asarray(time, dtype=float)
    return Events(
        np.zeros(len(time), dtype=int),
        time,
        {name: np.asarray(values, dtype=float) for name, values in (columns or {}).items()},
        Doses.of(np.broadcast_to(amount, len(time)), **doses),
        reset=None if reset is None else np.asarray(reset, dtype=bool),
        semantics=semantics or Semantics(),
    )


def response_jet(model, events, etas):
    """The response on every row of one subject, with its derivatives in the etas."""
    known, space = parameters([1] * len(etas)), Space(2)
    simulator = Simulator(
        model,
        known,
        events,
        np.ones(len(events), dtype=bool),
        lambda code: [code.node(model.response)],
        subjects=1,
        etas=known.omega.names,
    )
    found = simulator.run(np.array([0]), np.array([[etas]], float), space)
    return Jet(found.data[0, :, :, 0], len(etas))


ORAL_TIMES = np.array([0, 0.5, 1, 2, 4, 8, 12, 24, 36, 48])


def oral_prediction(etas, time, ka=1.0, cl=4.0, v=40.0):
    ka, cl, v = (typical * np.exp(etas[..., i]) for i, typical in enumerate((ka, cl, v)))
    return 100 / v * ka / (ka - cl / v) * (np.exp(-cl / v * time) - np.exp(-ka * time))


def oral_study(subjects, seed=0, limit=0.15, nonlinear=False):
    """A lognormal study of one oral dose, censored at `limit`."""
    generator = np.random.default_rng(seed)
    variances = np.array([0.16, 0.09, 0.04])
    etas = generator.normal(size=(subjects, 1, 3)) * np.sqrt(variances)
    noise = np.exp(0.2 * generator.normal(size=(subjects, len(ORAL_TIMES))))
    values = (oral_prediction(etas, ORAL_TIMES) * noise).ravel()
    time = np.tile(ORAL_TIMES, subjects)
    kind = np.select([time == 0, values < limit], [Kind.DROPPED, Kind.BELOW], Kind.DENSITY)
    model = system(
        2,
        [(0, 1, varied(Name("ka"), 0)), (1, None, varied(Name("cl"), 1) / Name("V"))],
        log(amount(1) / Name("V")) + Name("sd") * EPS,
        setup=(Assign("V", varied(Name("v"), 2)),),
        nonlinear=nonlinear,
    )
    subject = np.arange(subjects).repeat(len(ORAL_TIMES))
    return Problem(
        model,
        parameters(variances, ka=1, cl=4, v=40, sd=0.2),
        Events(subject, time, doses=Doses.of(100.0 * (time == 0))),
        Scoring.of(kind, np.maximum(values, limit), lognormal=True),
        subjects,
    )
