"""The numerical meaning of each function, for folding constants.

Invalid arguments give NaN or an infinity, as both branches of a condition are evaluated.
Callers silence NumPy's warnings.
"""

import math
from collections.abc import Callable
from enum import Enum, auto
from typing import Any

import numpy as np
from scipy import special

from assay_audit.core.arrays import Floats
from assay_audit.model.syntax import Function as Fn

AS_SCALE = 0.2316419
AS_TAIL = (1.330274429, -1.821255978, 1.781477937, -0.356563782, 0.319381530, 0.0)
"""Formula 26.2.17 of Abramowitz and Stegun, highest power first."""


class Aid(Enum):
    """Functions that no model's text holds, and that derivatives and solvers need."""

    TIMES = auto()
    """A product that is 0 where a factor is, even if the other is infinite or no number."""
    MOMENT = auto()
    """Of x and k: the integral of s**k exp(x s) from 0 to 1."""
    POLYGAMMA = auto()
    """Of x and k."""
    HELD = auto()
    """The value of its argument, without derivatives."""


def approximate_cdf(x: Floats) -> Floats:
    density = np.exp(-0.5 * x * x) / math.sqrt(2 * math.pi)
    tail = density * np.polyval(AS_TAIL, 1 / (1 + AS_SCALE * np.abs(x)))
    return np.where(x < 0, tail, 1 - tail)[()]


def _as_number(truth: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *arguments: truth(*arguments) * np.float64(1)


NUMERIC: dict[Fn | Aid, Callable[..., Any]] = {
    Fn.NEGATE: np.negative,
    Fn.EXP: np.exp,
    Fn.LOG: np.log,
    Fn.LOG10: np.log10,
    Fn.SQRT: np.sqrt,
    Fn.ABS: np.abs,
    Fn.SIN: np.sin,
    Fn.COS: np.cos,
    Fn.TAN: np.tan,
    Fn.ASIN: np.arcsin,
    Fn.ACOS: np.arccos,
    Fn.ATAN: np.arctan,
    Fn.SINH: np.sinh,
    Fn.COSH: np.cosh,
    Fn.TANH: np.tanh,
    Fn.FLOOR: np.floor,
    Fn.CEIL: np.ceil,
    Fn.TRUNCATE: np.trunc,
    Fn.LOG_GAMMA: special.gammaln,
    Fn.NORMAL_CDF: special.ndtr,
    Fn.NORMAL_CDF_AS: approximate_cdf,
    Fn.NORMAL_QUANTILE: special.ndtri,
    Fn.NOT: _as_number(np.logical_not),
    Fn.ADD: np.add,
    Fn.SUBTRACT: np.subtract,
    Fn.MULTIPLY: np.multiply,
    Fn.DIVIDE: np.divide,
    Fn.POWER: np.power,
    Fn.MIN: np.minimum,
    Fn.MAX: np.maximum,
    Fn.REMAINDER: lambda a, b: a - b * np.trunc(np.divide(a, b)),
    Fn.LESS: _as_number(np.less),
    Fn.LESS_EQUAL: _as_number(np.less_equal),
    Fn.GREATER: _as_number(np.greater),
    Fn.GREATER_EQUAL: _as_number(np.greater_equal),
    Fn.EQUAL: _as_number(np.equal),
    Fn.NOT_EQUAL: _as_number(np.not_equal),
    Fn.AND: _as_number(np.logical_and),
    Fn.OR: _as_number(np.logical_or),
    Fn.WHERE: lambda condition, a, b: a if condition else b,
    Aid.TIMES: lambda a, b: a * b if a and b else 0.0,
    Aid.MOMENT: lambda x, k: special.hyp1f1(k + 1, k + 2, x) / (k + 1),
    Aid.POLYGAMMA: lambda x, k: special.polygamma(int(k), x),
    Aid.HELD: np.positive,
}
