"""What depends on what in a list of statements, and what is settled before any data are seen."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from assay_audit.model.functions import NUMERIC
from assay_audit.model.syntax import (
    Assign,
    Call,
    Expression,
    Function,
    If,
    Name,
    Number,
    Statement,
    While,
)

Links = Mapping[str, set[str]]


def constant(expression: Expression) -> float:
    """The value of an expression that needs no name, such as `2*3` or `0 AND x`; else NaN."""
    if not isinstance(expression, Call):
        return expression.value if isinstance(expression, Number) else math.nan
    values = np.array([constant(each) for each in expression.arguments], float)
    if expression.function is Function.AND and (values == 0).any():
        return 0.0
    if expression.function is Function.OR and (np.abs(values) > 0).any():
        return 1.0
    if np.isnan(values).any():
        return math.nan
    with np.errstate(all="ignore"):  # An invalid argument gives NaN.
        return float(np.asarray(NUMERIC[expression.function](*values)))


def names_in(*expressions: Expression | None) -> set[str]:
    found, seen, pending = set(), set(), list(expressions)
    while pending:
        match expression := pending.pop():
            case Name(name):
                found.add(name)
            case Call(_, arguments) if id(expression) not in seen:
                seen.add(id(expression))
                pending += arguments
    return found


def assignments(
    statements: Iterable[Statement], conditions: tuple[Expression, ...] = ()
) -> Iterator[tuple[Assign, tuple[Expression, ...]]]:
    """Each assignment in the order of the text, with the conditions that it stands under."""
    for statement in statements:
        if isinstance(statement, Assign):
            yield statement, conditions
        else:
            inner = sum(_blocks(statement).values(), ())
            yield from assignments(inner, (*conditions, statement.condition))


def _blocks(statement: If | While) -> dict[str, tuple[Statement, ...]]:
    if isinstance(statement, If):
        return {"then": statement.then, "otherwise": statement.otherwise}
    return {"body": statement.body}


def rewritten(
    statements: Iterable[Statement], change: Callable[[Assign], Assign | None]
) -> tuple[Statement, ...]:
    """With each assignment changed or left out, and without the blocks that this leaves empty."""

    def one(each: Statement) -> Statement | None:
        if isinstance(each, Assign):
            return change(each)
        blocks: dict[str, Any] = {n: rewritten(b, change) for n, b in _blocks(each).items()}
        return replace(each, **blocks) if any(blocks.values()) else None

    return tuple(filter(None, map(one, statements)))


def read_first(statements: Iterable[Statement]) -> dict[str, int]:
    """The names that are read before any assignment to them, each with the line that reads it."""
    first: dict[str, int] = {}
    defined: set[str] = set()
    for each, conditions in assignments(statements):
        for name in sorted(names_in(each.expression, *conditions) - defined):
            first.setdefault(name, each.line)
        defined.add(each.name)
    return first


def dependents(statements: Iterable[Statement], roots: Iterable[str]) -> set[str]:
    """The roots, and the variables that one pass of the statements computes from them."""
    found = set(roots)
    for each, conditions in assignments(statements):
        if names_in(each.expression, *conditions) & found:
            found.add(each.name)
    return found


def assigned(statements: Iterable[Statement]) -> set[str]:
    return {each.name for each, _ in assignments(statements)}


def always_assigned(statements: Iterable[Statement]) -> set[str]:
    names = set()
    for statement in statements:
        if isinstance(statement, Assign):
            names.add(statement.name)
        elif isinstance(statement, If):
            names |= always_assigned(statement.then) & always_assigned(statement.otherwise)
    return names


def sources(statements: Iterable[Statement], *, through_conditions: bool = True) -> Links:
    """For each variable, the names that its assignments read."""
    links: dict[str, set[str]] = defaultdict(set)
    for each, conditions in assignments(statements):
        links[each.name] |= names_in(each.expression, *(conditions if through_conditions else ()))
    return dict(links)


def reversed_links(links: Links) -> Links:
    readers = defaultdict(set)
    for name, read in links.items():
        for source in read:
            readers[source].add(name)
    return dict(readers)


def reachable(links: Links, roots: Iterable[str]) -> set[str]:
    found, pending = set(), list(roots)
    while pending:
        if (name := pending.pop()) not in found:
            found.add(name)
            pending += links.get(name, ())
    return found
