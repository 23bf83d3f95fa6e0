"""An expression graph without branches or repeats, and the algebra that the compiler needs."""

import math
from collections.abc import Hashable, Iterable, Mapping, Sequence
from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from assay_audit.model.errors import ModelError
from assay_audit.model.functions import NUMERIC, Aid
from assay_audit.model.symbols import PARTIALS, Symbol
from assay_audit.model.syntax import Function as Fn

MAX_NODES = 100_000
ORDERINGS = (Fn.LESS, Fn.LESS_EQUAL, Fn.GREATER, Fn.GREATER_EQUAL)
STEPWISE = (
    *ORDERINGS,
    Fn.EQUAL,
    Fn.NOT_EQUAL,
    Fn.AND,
    Fn.OR,
    Fn.NOT,
    Fn.FLOOR,
    Fn.CEIL,
    Fn.TRUNCATE,
    Aid.HELD,
)


class Special(Enum):
    CONSTANT = auto()
    LEAF = auto()
    MARK = auto()
    """The value of its argument, kept apart so that its use can be followed."""


class Node(NamedTuple):
    operation: Fn | Aid | Special
    arguments: tuple[int, ...]
    key: Hashable = None


class Graph:
    """Nodes are known by their index, and come after their arguments."""

    def __init__(self) -> None:
        self.nodes: list[Node] = []
        self.constants: dict[int, float] = {}
        self._index: dict[Node, int] = {}
        self.zero, self.one = self.constant(0), self.constant(1)

    def copy(self) -> Graph:
        other = Graph()
        other.nodes, other.constants = list(self.nodes), dict(self.constants)
        other._index = dict(self._index)
        return other

    def _add(self, node: Node) -> int:
        if node not in self._index:
            if len(self.nodes) >= MAX_NODES:
                raise ModelError(f"The model's code expands to over {MAX_NODES:,} operations.")
            self._index[node] = len(self.nodes)
            self.nodes.append(node)
        return self._index[node]

    def constant(self, value: float) -> int:
        node = self._add(Node(Special.CONSTANT, (), float(value)))
        self.constants.setdefault(node, np.float64(value))
        return node

    def leaf(self, key: Hashable) -> int:
        return self._add(Node(Special.LEAF, (), key))

    def mark(self, argument: int) -> int:
        return self._add(Node(Special.MARK, (argument,), len(self.nodes)))

    def apply(self, function: Fn | Aid, *arguments: int) -> int:
        if all(each in self.constants for each in arguments):
            with np.errstate(all="ignore"):  # A branch that is never taken may divide by 0.
                return self.constant(NUMERIC[function](*map(self.constants.get, arguments)))
        simpler = self._simplified(function, arguments)
        return self._add(Node(function, arguments)) if simpler is None else simpler

    def _simplified(self, function: Fn | Aid, arguments: tuple[int, ...]) -> int | None:
        first, last = arguments[0], arguments[-1]
        match function:
            case Fn.ADD | Fn.SUBTRACT if last == self.zero:
                return first
            case Fn.ADD if first == self.zero:
                return last
            case Fn.MULTIPLY | Aid.TIMES | Fn.AND if self.zero in arguments:
                return self.zero
            case Fn.MULTIPLY | Aid.TIMES if first == self.one:
                return last
            case Fn.MULTIPLY | Aid.TIMES | Fn.DIVIDE | Fn.POWER if last == self.one:
                return first
            case Fn.DIVIDE if first == self.zero:
                return first
            case Fn.POWER if self.constants.get(last) == 2:
                return self.apply(Fn.MULTIPLY, first, first)
            case Fn.WHERE if first in self.constants or arguments[1] == last:
                return last if first == self.zero else arguments[1]
        return None

    def ancestors(self, roots: Iterable[int]) -> list[int]:
        """The roots and all that they are computed from, in an order fit for evaluation."""
        found = set(roots)
        pending = list(found)
        while pending:
            fresh = set(self.nodes[pending.pop()].arguments) - found
            found |= fresh
            pending += fresh
        return sorted(found)

    def leaves(self, roots: Iterable[int]) -> set[int]:
        return {n for n in self.ancestors(roots) if self.nodes[n].operation is Special.LEAF}

    def coefficients(self, roots: Iterable[int], variables: Iterable[int]) -> tuple[int, ...]:
        """The largest parts of the roots that do not depend on the variables."""
        varying, found = set(variables), set(roots)
        for index in self.ancestors(found):
            if not varying.isdisjoint(arguments := self.nodes[index].arguments):
                varying.add(index)
                found.update(arguments)
        return tuple(sorted(found - varying))

    def substitute(self, root: int, replacements: Mapping[int, int]) -> int:
        return self.substitute_all([root], replacements)[0]

    def substitute_all(self, roots: Sequence[int], replacements: Mapping[int, int]) -> list[int]:
        new = dict(replacements)
        for index in self.ancestors(roots):
            operation, arguments, _ = self.nodes[index]
            if index not in new and any(each in new for each in arguments):
                changed = [new.get(each, each) for each in arguments]
                new[index] = (
                    changed[0]
                    if isinstance(operation, Special)
                    else self.apply(operation, *changed)
                )
        return [new.get(root, root) for root in roots]

    def degree(self, root: int, variables: Iterable[int]) -> float:
        """The degree of a polynomial in the variables, and infinite for any other function."""
        degrees: dict[int, float] = dict.fromkeys(variables, 1)
        for index in self.ancestors([root]):
            operation, arguments, _ = self.nodes[index]
            of = [degrees.get(each, 0) for each in arguments]
            if not any(of):
                continue
            if operation is Fn.MULTIPLY:
                degrees[index] = sum(of)
            elif (
                operation in (Fn.ADD, Fn.SUBTRACT, Fn.NEGATE, Special.MARK)
                or (operation is Fn.DIVIDE and not of[1])
                or (operation is Fn.WHERE and not of[0])
            ):
                degrees[index] = max(of)
            else:
                degrees[index] = math.inf
        return degrees.get(root, 0)

    def derivative(self, root: int, variable: int) -> int:
        slopes = {variable: self.one}
        for index in self.ancestors([root]):
            inner = [slopes.get(each, self.zero) for each in self.nodes[index].arguments]
            if any(each != self.zero for each in inner):
                slopes[index] = self._chain_rule(index, inner)
        return slopes.get(root, self.zero)

    def jacobian(self, roots: Sequence[int], variables: Sequence[int]) -> list[dict[int, int]]:
        """For each root, its derivatives that are not 0, by the variable's position."""
        position = {variable: index for index, variable in enumerate(variables)}
        rows = []
        for root in roots:
            read = sorted(self.leaves([root]) & position.keys())
            slopes = {position[each]: self.derivative(root, each) for each in read}
            rows.append({index: node for index, node in slopes.items() if node != self.zero})
        return rows

    def _chain_rule(self, index: int, inner: list[int]) -> int:
        operation, arguments, _ = self.nodes[index]
        apply = self.apply
        if isinstance(operation, Special):
            return inner[0]
        if operation in STEPWISE:
            return self.zero
        if operation in (Fn.ADD, Fn.SUBTRACT, Fn.NEGATE):
            return apply(operation, *inner)
        if operation is Fn.WHERE:
            return apply(Fn.WHERE, arguments[0], *inner[1:])
        if operation in (Fn.MIN, Fn.MAX):
            return apply(Fn.WHERE, apply(Fn.EQUAL, index, arguments[0]), *inner)
        if operation is Fn.DIVIDE:
            change = apply(Fn.SUBTRACT, inner[0], apply(Fn.MULTIPLY, index, inner[1]))
            return apply(Fn.DIVIDE, change, arguments[1])
        total = self.zero
        for partial, slope in zip(self.partials(index), inner, strict=True):
            total = apply(Fn.ADD, total, apply(Fn.MULTIPLY, partial, slope))
        return total

    def partials(self, index: int) -> list[int]:
        """The derivatives of a node in each of its arguments."""
        operation, arguments, _ = self.nodes[index]
        assert not isinstance(operation, Special)
        value = Symbol(self, index)
        found = PARTIALS[operation](value, *(Symbol(self, each) for each in arguments))
        return [value.of(each).node for each in found]
