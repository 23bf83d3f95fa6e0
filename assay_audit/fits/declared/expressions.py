"""Trees to the engine's expressions."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial, reduce

from assay_audit.core.wording import quoted
from assay_audit.fits.declared.tree import NAME, NUMBER, STRING, Node
from assay_audit.model.model import ONE, ZERO
from assay_audit.model.syntax import (
    Assign,
    Call,
    Expression,
    Function,
    If,
    Name,
    Number,
    Statement,
    call,
)

Builder = Callable[..., Expression]
Functions = Mapping[tuple[str, int], Builder]
"""By name and number of arguments."""


def exp(x: Expression) -> Expression:
    return call(Function.EXP, x)


def log(x: Expression) -> Expression:
    return call(Function.LOG, x)


def where(condition: Expression, then: Expression | float, otherwise: Expression | float) -> Call:
    return call(Function.WHERE, condition, then, otherwise)


def equals(x: Expression, value: Expression | float) -> Call:
    return call(Function.EQUAL, x, value)


def logit(x: Expression, low: Expression = ZERO, high: Expression = ONE) -> Expression:
    return log((x - low) / (high - x))


def expit(x: Expression, low: Expression = ZERO, high: Expression = ONE) -> Expression:
    return low + (high - low) / (1 + exp(-x))


def probit(x: Expression, low: Expression = ZERO, high: Expression = ONE) -> Expression:
    return call(Function.NORMAL_QUANTILE, (x - low) / (high - low))


def inverse_probit(x: Expression, low: Expression = ZERO, high: Expression = ONE) -> Expression:
    return low + (high - low) * call(Function.NORMAL_CDF, x)


def transit_rate(
    amount: Expression, elapsed: Expression, steps: Expression, rate: Expression
) -> Expression:
    """How fast a dose leaves a chain of transit compartments: a gamma density in time."""
    started = call(Function.GREATER, elapsed, 0)
    scaled = rate * where(started, elapsed, 1)
    density = rate * exp(steps * log(scaled) - scaled - call(Function.LOG_GAMMA, steps + 1))
    return where(started, amount * density, 0)


_UNARY = {
    **{
        each.value: each
        for each in (
            Function.EXP,
            Function.LOG,
            Function.LOG10,
            Function.SQRT,
            Function.ABS,
            Function.FLOOR,
            Function.CEIL,
        )
    },
    **{
        each.value: each
        for each in (
            Function.SIN,
            Function.COS,
            Function.TAN,
            Function.ASIN,
            Function.ACOS,
            Function.ATAN,
        )
    },
    **{each.value: each for each in (Function.SINH, Function.COSH, Function.TANH)},
    "-": Function.NEGATE,
    "!": Function.NOT,
}
_BINARY = {
    "+": Function.ADD,
    "-": Function.SUBTRACT,
    "*": Function.MULTIPLY,
    "/": Function.DIVIDE,
    "^": Function.POWER,
    "<": Function.LESS,
    "<=": Function.LESS_EQUAL,
    ">": Function.GREATER,
    ">=": Function.GREATER_EQUAL,
    "==": Function.EQUAL,
    "!=": Function.NOT_EQUAL,
    "&": Function.AND,
    "&&": Function.AND,
    "|": Function.OR,
    "||": Function.OR,
}
ARITHMETIC: Functions = {
    **{(name, 1): partial(call, function) for name, function in _UNARY.items()},
    **{(name, 2): partial(call, function) for name, function in _BINARY.items()},
    **{
        (function.value, amount): partial(lambda f, *xs: reduce(partial(call, f), xs), function)
        for function in (Function.MIN, Function.MAX)
        for amount in range(2, 10)
    },
    ("+", 1): lambda x: x,
    ("logit", 1): logit,
    ("probit", 1): probit,
    ("factorial", 1): lambda x: exp(call(Function.LOG_GAMMA, x + 1)),
}


def translate(
    node: Node, functions: Functions, special: Callable[[Node], Expression | None]
) -> Expression:
    """`special` is asked first at each node, and gives None where the usual meaning holds."""
    if (expression := special(node)) is not None:
        return expression
    if node.head == NUMBER:
        return Number(float(node.text.rstrip("L")))
    if node.head == NAME:
        return Name(node.text)
    if node.head == STRING:
        raise node.unsupported(f"The text {quoted(node.text)} as a value")
    build = functions.get((node.head, len(node.arguments)))
    if build is None:
        shown = f"{node.head}()" if node.head[0].isalpha() else node.head
        raise node.unsupported(f"{quoted(shown)} in an expression")
    return build(*[translate(each, functions, special) for each in node.arguments])


_ON_NUMBERS: Mapping[Function, Callable[..., float]] = {
    Function.NEGATE: lambda x: -x,
    Function.ADD: lambda x, y: x + y,
    Function.SUBTRACT: lambda x, y: x - y,
    Function.MULTIPLY: lambda x, y: x * y,
    Function.DIVIDE: lambda x, y: x / y,
    Function.POWER: math.pow,
    Function.EXP: math.exp,
    Function.LOG: lambda x: math.log(x) if x else -math.inf,
    Function.LOG10: math.log10,
    Function.SQRT: math.sqrt,
}


def constant(expression: Expression) -> float:
    """The value of plain arithmetic on numbers, and NaN for anything else."""
    if isinstance(expression, Number):
        return expression.value
    if not isinstance(expression, Call) or expression.function not in _ON_NUMBERS:
        return math.nan
    try:
        return _ON_NUMBERS[expression.function](*map(constant, expression.arguments))
    except (ArithmeticError, ValueError):
        return math.nan


def names_in(*expressions: Expression) -> set[str]:
    found, seen, pending = set(), set(), list(expressions)
    while pending:
        expression = pending.pop()
        if isinstance(expression, Name):
            found.add(expression.name)
        elif isinstance(expression, Call) and id(expression) not in seen:
            seen.add(id(expression))
            pending.extend(expression.arguments)
    return found


def assignments(
    statements: Iterable[Statement], conditions: tuple[Expression, ...] = ()
) -> Iterator[tuple[Assign, set[str]]]:
    """Each assignment, with the names that it and the conditions round it read."""
    for each in statements:
        if isinstance(each, Assign):
            yield each, names_in(each.expression, *conditions)
        else:
            body = each.then + each.otherwise if isinstance(each, If) else each.body
            yield from assignments(body, (*conditions, each.condition))


def dependents(statements: Iterable[Statement], sources: Iterable[str]) -> set[str]:
    """The sources, and the variables that are computed from them."""
    found = set(sources)
    for statement, read in assignments(statements):
        if read & found:
            found.add(statement.name)
    return found
