"""From a graph to scalar operations, with each derivative that is not 0 as one of them."""

from collections.abc import Iterable, Mapping

from assay_audit.model.errors import ModelError
from assay_audit.model.functions import Aid
from assay_audit.model.graph import STEPWISE, Graph, Special
from assay_audit.model.solve.layout import Stage
from assay_audit.model.solve.tape import Op
from assay_audit.model.syntax import Function as Fn

MAX_OPERATIONS = 2_000_000
_QUICK: dict[object, Op] = {Fn.EXP: Op.QUICK_EXP, Fn.LOG: Op.QUICK_LOG, Fn.POWER: Op.QUICK_POWER}
_STEPWISE = frozenset(STEPWISE)
_SAME_VALUE = (Special.MARK, Aid.HELD)

Slopes = dict[int, int]
"""The scalar of each first derivative, by its random effect."""
Curvatures = dict[tuple[int, int], int]
"""The scalar of each second derivative, by its random effects, the later one first."""


class Scalars:
    """Operations on earlier scalars, which are known by their index. 0 and 1 are those numbers."""

    def __init__(self) -> None:
        self.operations: list[tuple[int, int, int, int] | None] = []
        """None for what the loop puts into a register."""
        self.stages: list[int] = []
        self.constants: dict[float, int] = {}
        self.constant(0), self.constant(1)
        self._minus_one = self.constant(-1)

    def given(self, stage: Stage) -> int:
        self.operations.append(None)
        self.stages.append(stage)
        return len(self.stages) - 1

    def constant(self, value: float) -> int:
        if value not in self.constants:
            self.constants[value] = self.given(Stage.SUBJECT)
        return self.constants[value]

    def apply(self, operation: int, a: int, b: int = 0, c: int = 0) -> int:
        stages = self.stages
        self.operations.append((operation, a, b, c))
        stages.append(max(stages[a], stages[b], stages[c]))
        return len(stages) - 1

    def plus_times(self, total: int, factor: int, other: int) -> int:
        if factor == 1:
            return self.apply(Op.ADD, total, other) if total else other
        if factor == self._minus_one:
            return self.apply(Op.SUBTRACT, total, other)
        return self.apply(Op.PLUS_TIMES if total else Op.TIMES, factor, other, total)

    def check_size(self, more: int = 0) -> None:
        if len(self.stages) + more > MAX_OPERATIONS:
            raise ModelError(
                f"The model and its derivatives expand to over {MAX_OPERATIONS:,} operations."
            )


def passed_on(graph: Graph, index: int) -> tuple[int, ...]:
    """The arguments from which a node's derivatives come."""
    operation, arguments, _ = graph.nodes[index]
    if operation in _STEPWISE:
        return ()
    return arguments[1:] if operation is Fn.WHERE else arguments


def spread(graph: Graph, marks: Mapping[int, int], flows: Iterable[tuple[int, int]]) -> list[int]:
    """For each node, the bits of all marked leaves that reach it, through the `flows` too."""
    onward: list[list[int]] = [[] for _ in graph.nodes]
    for index in range(len(graph.nodes)):
        for argument in passed_on(graph, index):
            onward[argument].append(index)
    for source, leaf in flows:
        onward[source].append(leaf)
    bits = [marks.get(index, 0) for index in range(len(graph.nodes))]
    changed = set(marks)
    while changed:
        for source in range(min(changed), len(bits)):
            if source in changed:
                changed.remove(source)
                for index in onward[source]:
                    if bits[source] & ~bits[index]:
                        bits[index] |= bits[source]
                        changed.add(index)
    return bits


class Expansion:
    """The scalars of each node. Those of the leaves are to be set before `expand`.

    Products in derivatives are `Op.TIMES`: an amount that is 0 is so at every eta, and an
    infinite slope must not spread from there.
    """

    def __init__(self, graph: Graph, scalars: Scalars, varies: list[bool]) -> None:
        """What `varies` with the random effects or within a step needs no exact last digit."""
        self._graph, self._scalars, self._varies = graph, scalars, varies
        self.values: dict[int, int] = {}
        self.slopes: dict[int, Slopes] = {}
        self.curvatures: dict[int, Curvatures] = {}
        self._partials: dict[int, list[int]] = {}

    def expand(self, roots: list[int], order: int) -> None:
        graph = self._graph
        needed = [graph.ancestors(roots)]
        for _ in range(order):  # A derivative takes the partials to one order less.
            partials = [each for index in needed[-1] for each in self._partials_of(index)]
            needed.append(graph.ancestors([*needed[-1], *partials]))
        for nodes, step in zip(
            reversed(needed), (self._value, self._slope, self._curve), strict=False
        ):
            for index in nodes:
                if graph.nodes[index].operation is not Special.LEAF:
                    step(index)
                    self._scalars.check_size()

    def _is_varying(self, index: int) -> bool:
        varies = self._varies
        while len(varies) <= index:
            varies.append(any(varies[each] for each in passed_on(self._graph, len(varies))))
        return varies[index]

    def _partials_of(self, index: int) -> list[int]:
        """Of a quotient, the reciprocal of its divisor."""
        graph = self._graph
        if index not in self._partials:
            operation, arguments, _ = graph.nodes[index]
            if not self._is_varying(index) or operation in (Special.LEAF, Fn.WHERE):
                found = []
            elif operation is Special.MARK:
                found = [graph.one]
            elif operation is Fn.DIVIDE:
                found = [graph.apply(Fn.DIVIDE, graph.one, arguments[1])]
            else:
                pairs = zip(graph.partials(index), arguments, strict=True)
                found = [p if self._is_varying(each) else graph.zero for p, each in pairs]
            self._partials[index] = found
        return self._partials[index]

    def _value(self, index: int) -> None:
        operation, arguments, _ = self._graph.nodes[index]
        if operation is Special.CONSTANT:
            scalar = self._scalars.constant(self._graph.constants[index])
        elif operation in _SAME_VALUE:
            scalar = self.values[arguments[0]]
        else:
            quick = operation in _QUICK and self._is_varying(index)
            code = _QUICK[operation] if quick else Op[operation.name]
            scalar = self._scalars.apply(code, *[self.values[each] for each in arguments])
        self.values[index] = scalar

    def _slope(self, index: int) -> None:
        self.slopes[index] = self._linear_part(index, self.slopes)
        if self._graph.nodes[index].operation is Fn.DIVIDE:
            self._divide(index, self.slopes[index])

    def _curve(self, index: int) -> None:
        operation, arguments, _ = self._graph.nodes[index]
        self.curvatures[index] = found = self._linear_part(index, self.curvatures)
        apply, slopes = self._scalars.apply, self.slopes
        if operation is Fn.DIVIDE:
            for i, own in slopes[index].items():
                for j, divisor in slopes[arguments[1]].items():
                    pair = (i, j) if i > j else (j, i)
                    for _ in range(1 + (i == j)):
                        found[pair] = apply(Op.MINUS_TIMES, own, divisor, found.get(pair, 0))
            self._divide(index, found)
            return
        for partial, argument in zip(self._partials[index], arguments, strict=False):
            for j, outer in slopes[partial].items():
                for i, inner in slopes[argument].items():
                    if i >= j:
                        found[i, j] = self._scalars.plus_times(found.get((i, j), 0), outer, inner)

    def _linear_part[Key](self, index: int, known: Mapping[int, dict[Key, int]]) -> dict[Key, int]:
        """The terms that hold a derivative of the same order. A quotient's lack its divisor."""
        operation, arguments, _ = self._graph.nodes[index]
        scalars, values = self._scalars, self.values
        if operation is Fn.WHERE:
            condition = values[arguments[0]]
            first, second = known[arguments[1]], known[arguments[2]]
            return {
                key: scalars.apply(Op.WHERE, condition, first.get(key, 0), second.get(key, 0))
                for key in first | second
            }
        found: dict[Key, int] = {}
        if operation is Fn.DIVIDE:
            found.update(known[arguments[0]])
            for key, inner in known[arguments[1]].items():
                found[key] = scalars.apply(Op.MINUS_TIMES, values[index], inner, found.get(key, 0))
            return found
        for partial, argument in zip(self._partials[index], arguments, strict=False):
            if factor := values[partial]:
                for key, inner in known[argument].items():
                    found[key] = scalars.plus_times(found.get(key, 0), factor, inner)
        return found

    def _divide[Key](self, index: int, terms: dict[Key, int]) -> None:
        for key, term in terms.items():
            terms[key] = self._scalars.plus_times(0, self.values[self._partials[index][0]], term)
