"""Trees to the engine's expressions."""

from collections.abc import Callable, Mapping
from functools import partial, reduce

from assay_audit.core.wording import quoted
from assay_audit.fits.declared.tree import NAME, NUMBER, STRING, Node
from assay_audit.model.model import ONE, ZERO
from assay_audit.model.syntax import Call, Expression, Function, Name, Number, call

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


_NAMED = "exp log log10 sqrt abs floor ceil sin cos tan asin acos atan sinh cosh tanh"
_UNARY = {"-": Function.NEGATE, "!": Function.NOT} | {n: Function(n) for n in _NAMED.split()}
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
