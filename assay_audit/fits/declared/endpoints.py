"""Observation models: u(y) = u(prediction) + SD x epsilon, for each end point."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from assay_audit.fits.declared.expressions import equals, exp, log, logit, probit, where
from assay_audit.fits.declared.study import ENDPOINT, VALUE
from assay_audit.model.parameters import Block, BlockMatrix
from assay_audit.model.syntax import Assign, Expression, Function, Name, call

PREDICTION, _EPSILON = "<prediction>", "<epsilon>"
SIGMA = BlockMatrix((Block.single(_EPSILON, 1, fixed=True),))


@dataclass(frozen=True)
class Transform:
    """A scale on which results are normal. The engine knows the first two by itself."""

    name: str
    apply: Callable[[Expression], Expression]
    slope: Callable[[Expression], Expression] | None = None


IDENTITY = Transform("normal", lambda x: x)
LOG = Transform("lognormal", log)


def logit_scale(low: Expression, high: Expression) -> Transform:
    def slope(x: Expression) -> Expression:
        return (high - low) / ((x - low) * (high - x))

    return Transform("logit-normal", partial(logit, low=low, high=high), slope)


def probit_scale(low: Expression, high: Expression) -> Transform:
    def slope(x: Expression) -> Expression:
        return math.sqrt(2 * math.pi) * exp(probit(x, low, high) ** 2 / 2) / (high - low)

    return Transform("probit-normal", partial(probit, low=low, high=high), slope)


def box_cox(power: Expression) -> Transform:
    def apply(x: Expression) -> Expression:
        return where(equals(power, 0), log(x), (x**power - 1) / power)

    return Transform("Box-Cox", apply, lambda x: x ** (power - 1))


def yeo_johnson(power: Expression) -> Transform:
    up, down = box_cox(power), box_cox(2 - power)

    def apply(x: Expression) -> Expression:
        return where(call(Function.LESS, x, 0), -down.apply(1 - x), up.apply(1 + x))

    def slope(x: Expression) -> Expression:
        return where(call(Function.LESS, x, 0), (1 - x) ** (1 - power), (1 + x) ** (power - 1))

    return Transform("Yeo-Johnson", apply, slope)


@dataclass(frozen=True)
class Endpoint:
    prediction: Expression
    sd: Expression
    """On the transformed scale."""
    transform: Transform = IDENTITY

    @property
    def response(self) -> Expression:
        transformed = self.transform.apply(self.prediction) + self.sd * Name(_EPSILON)
        if self.transform.slope is None:
            return transformed
        # On the transform's tangent at the measured value, a normal density has the right z
        # and the right Jacobian. Probabilities would be wrong, so no such row may be censored.
        value = Name(VALUE)
        return value + (transformed - self.transform.apply(value)) / self.transform.slope(value)


def _by_endpoint(choices: Sequence[Expression]) -> Expression:
    chosen = choices[0]
    for index, choice in enumerate(choices[1:], 1):
        chosen = where(equals(Name(ENDPOINT), index), choice, chosen)
    return chosen


def response(endpoints: Sequence[Endpoint]) -> Expression:
    return _by_endpoint([each.response for each in endpoints])


def prediction(endpoints: Sequence[Endpoint]) -> Assign:
    """The statement that leaves each row's prediction under `PREDICTION`."""
    return Assign(PREDICTION, _by_endpoint([each.prediction for each in endpoints]))
