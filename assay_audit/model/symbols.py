"""Nodes of a graph that can be calculated with, and each function's partial derivatives."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from assay_audit.model.functions import AS_SCALE, AS_TAIL, Aid
from assay_audit.model.syntax import Function as Fn

if TYPE_CHECKING:
    from assay_audit.model.graph import Graph


class Symbol:
    """Operators add nodes to the graph. Comparisons give nodes that are 0 or 1."""

    __slots__ = ("graph", "node")

    def __init__(self, graph: Graph, node: int) -> None:
        self.graph, self.node = graph, node

    def of(self, value: Symbol | float) -> Symbol:
        if isinstance(value, Symbol):
            return value
        return Symbol(self.graph, self.graph.constant(value))

    def apply(self, function: Fn | Aid, *others: Symbol | float) -> Symbol:
        nodes = [self.of(each).node for each in others]
        return Symbol(self.graph, self.graph.apply(function, self.node, *nodes))

    @property
    def is_zero(self) -> bool:
        """Whether the value is known to be 0 without a look at any data."""
        return self.node == self.graph.zero

    def choose(self, if_true: Symbol | float, otherwise: Symbol | float) -> Symbol:
        return self.apply(Fn.WHERE, if_true, otherwise)

    def times(self, other: Symbol | float) -> Symbol:
        return self.apply(Aid.TIMES, other)

    def equals(self, other: Symbol | float) -> Symbol:
        return self.apply(Fn.EQUAL, other)

    def is_finite(self) -> Symbol:
        return abs(self) < math.inf

    def __add__(self, other: Symbol | float) -> Symbol:
        return self.apply(Fn.ADD, other)

    def __radd__(self, other: float) -> Symbol:
        return self.of(other) + self

    def __sub__(self, other: Symbol | float) -> Symbol:
        return self.apply(Fn.SUBTRACT, other)

    def __rsub__(self, other: float) -> Symbol:
        return self.of(other) - self

    def __mul__(self, other: Symbol | float) -> Symbol:
        return self.apply(Fn.MULTIPLY, other)

    def __rmul__(self, other: float) -> Symbol:
        return self.of(other) * self

    def __truediv__(self, other: Symbol | float) -> Symbol:
        return self.apply(Fn.DIVIDE, other)

    def __rtruediv__(self, other: float) -> Symbol:
        return self.of(other) / self

    def __neg__(self) -> Symbol:
        return self.apply(Fn.NEGATE)

    def __abs__(self) -> Symbol:
        return self.apply(Fn.ABS)

    def __lt__(self, other: Symbol | float) -> Symbol:
        return self.apply(Fn.LESS, other)

    def __gt__(self, other: Symbol | float) -> Symbol:
        return self.apply(Fn.GREATER, other)

    def __and__(self, other: Symbol) -> Symbol:
        return self.apply(Fn.AND, other)


def polynomial(coefficients: Iterable[Symbol | float], x: Symbol) -> Symbol:
    """Highest power first."""
    total = x.of(0)
    for each in coefficients:
        total = total * x + each
    return total


def _density(x: Symbol) -> Symbol:
    return (-0.5 * (x * x)).apply(Fn.EXP) / math.sqrt(2 * math.pi)


def _approximate_density(x: Symbol) -> Symbol:
    t = 1 / (1 + AS_SCALE * abs(x))
    falling = AS_SCALE * (t * t) * polynomial(np.polyder(AS_TAIL).tolist(), t)
    return _density(x).times(abs(x) * polynomial(AS_TAIL, t) + falling)


def _of_power(y: Symbol, x: Symbol, n: Symbol) -> list[Symbol]:
    return [n.times(x.apply(Fn.POWER, n - 1)), y.times(x.apply(Fn.LOG))]


PARTIALS: dict[Fn | Aid, Callable[..., Sequence[Symbol | float]]] = {
    Fn.NEGATE: lambda y, x: [-1],
    Fn.EXP: lambda y, x: [y],
    Fn.LOG: lambda y, x: [1 / x],
    Fn.LOG10: lambda y, x: [1 / math.log(10) / x],
    Fn.SQRT: lambda y, x: [0.5 / y],
    Fn.ABS: lambda y, x: [(x < 0).choose(-1, 1)],
    Fn.SIN: lambda y, x: [x.apply(Fn.COS)],
    Fn.COS: lambda y, x: [-x.apply(Fn.SIN)],
    Fn.TAN: lambda y, x: [1 + y * y],
    Fn.ASIN: lambda y, x: [1 / (1 - x * x).apply(Fn.SQRT)],
    Fn.ACOS: lambda y, x: [-1 / (1 - x * x).apply(Fn.SQRT)],
    Fn.ATAN: lambda y, x: [1 / (1 + x * x)],
    Fn.SINH: lambda y, x: [x.apply(Fn.COSH)],
    Fn.COSH: lambda y, x: [x.apply(Fn.SINH)],
    Fn.TANH: lambda y, x: [1 - y * y],
    Fn.LOG_GAMMA: lambda y, x: [x.apply(Aid.POLYGAMMA, 0)],
    Fn.NORMAL_CDF: lambda y, x: [_density(x)],
    Fn.NORMAL_CDF_AS: lambda y, x: [_approximate_density(x)],
    Fn.NORMAL_QUANTILE: lambda y, x: [1 / _density(y)],
    Fn.ADD: lambda y, a, b: [1, 1],
    Fn.SUBTRACT: lambda y, a, b: [1, -1],
    Fn.MULTIPLY: lambda y, a, b: [b, a],
    Fn.POWER: _of_power,
    Fn.MIN: lambda y, a, b: [y.equals(a), 1 - y.equals(a)],
    Fn.MAX: lambda y, a, b: [y.equals(a), 1 - y.equals(a)],
    Fn.REMAINDER: lambda y, a, b: [1, -(a / b).apply(Fn.TRUNCATE)],
    Aid.TIMES: lambda y, a, b: [b, a],
    Aid.MOMENT: lambda y, x, k: [x.apply(Aid.MOMENT, k + 1), 0],
    Aid.POLYGAMMA: lambda y, x, k: [x.apply(Aid.POLYGAMMA, k + 1), 0],
}
"""From a function's value and its arguments. Quotients and selections have rules of their own."""
