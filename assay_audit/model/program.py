"""A translated model, cut down to what some outputs need, with its system classified."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any, cast

from assay_audit.model.errors import ModelError
from assay_audit.model.graph import ORDERINGS
from assay_audit.model.model import Input, Model
from assay_audit.model.parameters import BlockMatrix
from assay_audit.model.symbols import Symbol
from assay_audit.model.syntax import Function as Fn
from assay_audit.model.translation import Source, Translation

_STRAIGHT = 1e-9
"""An SD that bends by less than this share of its additive part is linear in the prediction."""


@dataclass(frozen=True)
class Route:
    """An input with its nodes. `state` is its compartment's place among the solved ones."""

    input: Input
    state: int
    bioavailability: int
    lag: int
    rate: int | None
    duration: int | None


def _at_zero_residuals(code: Translation, node: int, sigma: BlockMatrix) -> int:
    zeros = {code.leaf(Source.GIVEN, name): code.graph.zero for name in sigma.names}
    return code.graph.substitute(node, zeros)


def residual_slopes(code: Translation, response: int, sigma: BlockMatrix) -> list[int]:
    """The nodes of the response's derivative in each residual variable."""
    leaves = (code.leaf(Source.GIVEN, name) for name in sigma.names)
    return [_at_zero_residuals(code, code.graph.derivative(response, x), sigma) for x in leaves]


def mean_and_sd(code: Translation, response: int, sigma: BlockMatrix) -> tuple[int, int]:
    """The nodes of the response at zero residuals, and of its SD to first order in them."""
    graph, terms = code.graph, []
    apply = graph.apply
    slopes = dict(zip(sigma.names, residual_slopes(code, response, sigma), strict=True))
    for block in sigma.blocks:
        for first in block.names:
            for second in block.names:
                product = apply(Fn.MULTIPLY, slopes[first], slopes[second])
                if product != graph.zero:
                    terms.append((first, product, code.leaf(Source.COVARIANCE, (first, second))))
    if len(terms) == 1:  # The square of a tiny prediction would underflow.
        sd = apply(Fn.MULTIPLY, apply(Fn.ABS, slopes[terms[0][0]]), apply(Fn.SQRT, terms[0][2]))
    else:
        parts = (apply(Fn.MULTIPLY, product, covariance) for _, product, covariance in terms)
        sd = apply(Fn.SQRT, reduce(lambda a, b: apply(Fn.ADD, a, b), parts, graph.zero))
    return _at_zero_residuals(code, response, sigma), sd


def with_additive_rise(code: Translation, mean: int, sd: int, column: str) -> int:
    """The SD with its value at a prediction of 0 raised. Its parts add as SDs or as variances."""
    graph, predictions, pending = code.graph, set(), [mean]
    while pending:
        predictions.add(node := pending.pop())
        operation, arguments, _ = graph.nodes[node]
        pending += set(arguments[1:] * (operation is Fn.WHERE)) - predictions
    keys = ((node, graph.nodes[node].key) for node in graph.leaves([sd]))
    predictions |= {n for n, key in keys if isinstance(key, tuple) and key[0] is Source.AMOUNT}

    def at(factor: float) -> Symbol:
        nodes = predictions - graph.constants.keys()
        scaled = {node: (Symbol(graph, node) * factor).node for node in nodes}
        return Symbol(graph, graph.substitute(sd, scaled))

    additive, whole, rise = at(0), at(1), Symbol(graph, code.leaf(Source.GIVEN, column))
    bend = graph.apply(Fn.ABS, (at(2) - whole * 2 + additive).node)
    as_sds = graph.apply(Fn.LESS, bend, (additive * _STRAIGHT).node)
    as_variances = graph.apply(Fn.SQRT, (whole * whole + (additive * 2 + rise) * rise).node)
    raised = graph.apply(Fn.WHERE, as_sds, (whole + rise).node, as_variances)
    return graph.apply(Fn.WHERE, rise.node, raised, sd)


class Program:
    """The nodes that a sweep over the rows evaluates.

    The system `is_linear` where it is so with coefficients that are constant between events.
    """

    def __init__(self, model: Model, code: Translation, outputs: Sequence[int]) -> None:
        self.model, self.code, self.graph, self.outputs = model, code, code.graph, tuple(outputs)
        self.time, self.row_time = code.leaf(Source.TIME), code.leaf(Source.ROW_TIME)
        self._switch_times = list(code.switch_times)
        self._changes = [self._with_switches(change) for change in code.changes]
        self._needed = self._needed_leaves(model)
        used = {*self.leaves(Source.AMOUNT), *self.leaves(Source.EARLIER_AMOUNT)}
        self.compartments: list[int] = sorted(used)
        self.amounts = [code.leaf(Source.AMOUNT, index) for index in self.compartments]
        read = self.graph.leaves(self.outputs)
        self.observed = [leaf in read for leaf in self.amounts]
        self.changes = tuple(self._changes[index] for index in self.compartments)
        self.initial = tuple(code.initial[index] for index in self.compartments)
        self.carried = {leaf: code.variables[n] for n, leaf in self.leaves(Source.CARRIED).items()}
        switches = sorted(self.leaves(Source.SWITCH).items())
        self.switches = {leaf: self._switch_times[index] for index, leaf in switches}
        """The time of each switch by its leaf. Those that the model declares come first."""
        self.declared_switches = sum(index < len(model.switches) for index, _ in switches)
        self.routes = [
            Route(each, self.compartments.index(each.compartment), *cast(Any, modifiers))
            for each, modifiers in zip(model.inputs, code.modifiers, strict=True)
            if each.compartment in used
        ]
        timers, read = (
            list(self.switches)[self.declared_switches :],
            self.graph.leaves(self.changes),
        )
        self.reads_time = self.time in read
        self.depends_on_time = self.reads_time or not read.isdisjoint(timers)
        self.coefficients = self.graph.coefficients(self.changes, [*self.amounts, self.time])
        self.is_linear = not self.reads_time and all(
            self.graph.degree(change, self.amounts) <= 1 for change in self.changes
        )
        self._identity = (model, tuple(self.graph.nodes), self.outputs)

    def __hash__(self) -> int:
        return hash((self.model, self.outputs))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Program) and self._identity == other._identity

    def leaves(self, source: Source) -> dict[Any, int]:
        """The needed leaves of one source, by name or index."""
        return {which: leaf for leaf, (kind, which) in self._needed.items() if kind is source}

    def _needed_leaves(self, model: Model) -> dict[int, tuple[Source, Any]]:
        needed: dict[int, tuple[Source, Any]] = {}
        roots = [*self.outputs, self.code.unfinished_loop]
        while fresh := sorted(self.graph.leaves(roots) - needed.keys()):
            roots = []
            for leaf in fresh:
                needed[leaf] = cast(tuple[Source, Any], self.graph.nodes[leaf].key)
                roots += self._behind(model, *needed[leaf])
        return needed

    def _behind(self, model: Model, source: Source, which: Any) -> list[int]:
        """The nodes from which a leaf's value comes."""
        code = self.code
        if source is Source.CARRIED:
            if which not in code.variables:
                raise ModelError(f"The model reads {which}, which nothing defines.")
            return [code.variables[which]]
        if source is Source.SWITCH:
            return [self._switch_times[which]]
        if source not in (Source.AMOUNT, Source.EARLIER_AMOUNT):
            return []
        inputs = zip(model.inputs, code.modifiers, strict=True)
        modifiers = [n for each, nodes in inputs if each.compartment == which for n in nodes]
        return [self._changes[which], code.initial[which], *(n for n in modifiers if n is not None)]

    def _with_switches(self, change: int) -> int:
        """Turn comparisons of the time into events, so that no step crosses their jump."""
        graph, replacements = self.graph, {}
        amounts = {self.code.leaf(Source.AMOUNT, i) for i in range(len(self.code.changes))}
        for index in graph.ancestors([change]):
            operation, arguments, _ = graph.nodes[index]
            if operation not in ORDERINGS:
                continue
            gap = graph.apply(Fn.SUBTRACT, *arguments)
            if graph.degree(gap, [self.time]) != 1 or amounts & graph.leaves([gap]):
                continue
            if slope := graph.constants.get(graph.derivative(gap, self.time)):
                at_zero = graph.substitute(gap, {self.time: graph.zero})
                passed = self._switch(graph.apply(Fn.DIVIDE, at_zero, graph.constant(-slope)))
                true_after = (slope > 0) == (operation in (Fn.GREATER, Fn.GREATER_EQUAL))
                replacements[index] = passed if true_after else graph.apply(Fn.NOT, passed)
        return graph.substitute(change, replacements)

    def _switch(self, time: int) -> int:
        if time not in self._switch_times:
            self._switch_times.append(time)
        return self.code.leaf(Source.SWITCH, self._switch_times.index(time))
