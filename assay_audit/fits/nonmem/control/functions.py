"""The operators and functions of abbreviated code."""

import math
from collections.abc import Callable
from functools import partial

from assay_audit.model.syntax import Expression, Function, call

_F = Function
COMPARISONS = {
    **dict.fromkeys((".EQ.", ".EQN.", "=="), _F.EQUAL),
    **dict.fromkeys((".NE.", ".NEN.", "/="), _F.NOT_EQUAL),
    **dict.fromkeys((".LT.", "<"), _F.LESS),
    **dict.fromkeys((".LE.", "<="), _F.LESS_EQUAL),
    **dict.fromkeys((".GT.", ">"), _F.GREATER),
    **dict.fromkeys((".GE.", ">="), _F.GREATER_EQUAL),
}
OPERATORS = COMPARISONS | {
    "+": _F.ADD,
    "-": _F.SUBTRACT,
    "*": _F.MULTIPLY,
    "/": _F.DIVIDE,
    "**": _F.POWER,
    ".AND.": _F.AND,
    ".OR.": _F.OR,
}

# The protected functions stay finite at the edge of their domain.
_SMALLEST = 2.8e-103
_LARGEST_EXPONENT = 100.0


def _positive(x: Expression) -> Expression:
    return call(_F.MAX, x, _SMALLEST)


def _not_zero(x: Expression) -> Expression:
    return call(_F.WHERE, call(_F.LESS, call(_F.ABS, x), _SMALLEST), _SMALLEST, x)


def _nearest(x: Expression) -> Expression:
    return call(_F.TRUNCATE, x + call(_F.WHERE, call(_F.LESS, x, 0), -0.5, 0.5))


_PLAIN = (_F.EXP, _F.LOG, _F.LOG10, _F.SQRT, _F.ABS, _F.SIN, _F.COS, _F.TAN, _F.ASIN, _F.ACOS)
_UNARY: dict[str, Callable[[Expression], Expression]] = {
    **{
        prefix + function.name: partial(call, function)
        for function in (*_PLAIN, _F.ATAN, _F.SINH, _F.COSH, _F.TANH)
        for prefix in ("", "D")
    },
    **dict.fromkeys(("INT", "DINT", "AINT"), partial(call, _F.TRUNCATE)),
    **dict.fromkeys(("GAMLN", "PGAMLN"), partial(call, _F.LOG_GAMMA)),
    **dict.fromkeys(("DBLE", "REAL", "FLOAT"), lambda x: x),
    "ALOG": partial(call, _F.LOG),
    "ALOG10": partial(call, _F.LOG10),
    "FLOOR": partial(call, _F.FLOOR),
    "CEILING": partial(call, _F.CEIL),
    "NINT": _nearest,
    "PHI": partial(call, _F.NORMAL_CDF_AS),
    "ERF": lambda x: 2 * call(_F.NORMAL_CDF, x * math.sqrt(2)) - 1,
    "ERFC": lambda x: 2 * call(_F.NORMAL_CDF, x * -math.sqrt(2)),
    "PLOG": lambda x: call(_F.LOG, _positive(x)),
    "PLOG10": lambda x: call(_F.LOG10, _positive(x)),
    "PSQRT": lambda x: call(_F.SQRT, call(_F.MAX, x, 0)),
    "PEXP": lambda x: call(_F.EXP, call(_F.MIN, x, _LARGEST_EXPONENT)),
    "PDZ": lambda x: 1 / _not_zero(x),
    "PZR": _not_zero,
    "PNP": _positive,
    "PNG": lambda x: call(_F.MAX, x, 0),
    "PHE": lambda x: call(_F.MIN, x, _LARGEST_EXPONENT),
}
_BINARY = {
    **dict.fromkeys(("MIN", "DMIN1", "AMIN1"), _F.MIN),
    **dict.fromkeys(("MAX", "DMAX1", "AMAX1"), _F.MAX),
    **dict.fromkeys(("MOD", "DMOD"), _F.REMAINDER),
}


def is_function(name: str) -> bool:
    return name in _UNARY or name in _BINARY


def applied(name: str, arguments: list[Expression], *, protected: bool) -> Expression | None:
    """The call, or None where the function takes another number of arguments."""
    if name in _UNARY:
        safe = _UNARY.get("P" + name.removeprefix("D")) if protected else None
        return (safe or _UNARY[name])(arguments[0]) if len(arguments) == 1 else None
    return combined(_BINARY[name], arguments) if len(arguments) > 1 else None


def operated(operator: str, left: Expression, right: Expression, *, protected: bool) -> Expression:
    if protected and operator == "/":
        right = _not_zero(right)
    return call(OPERATORS[operator], left, right)


def combined(function: Function, operands: list[Expression]) -> Expression:
    """A function of two arguments over many, in a shallow tree."""
    if len(operands) == 1:
        return operands[0]
    half = len(operands) // 2
    return call(function, combined(function, operands[:half]), combined(function, operands[half:]))


def selected(index: Expression, options: dict[int, Expression]) -> Expression:
    """The option that `index` names, or 0."""
    terms = [call(_F.WHERE, call(_F.EQUAL, index, at), each, 0) for at, each in options.items()]
    return combined(_F.ADD, [*terms] or [index * 0])
