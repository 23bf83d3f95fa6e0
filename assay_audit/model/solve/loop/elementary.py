"""The functions that are no single instruction."""

import math

from assay_audit.model.functions import AS_SCALE, AS_TAIL
from assay_audit.model.solve.loop.lanes import (
    Lanes,
    absolute,
    as_exponent,
    compiled,
    exponent_of,
    floor,
    lanes,
    larger,
    mantissa_of,
    smaller,
    some,
    where,
)
from assay_audit.model.solve.tape import Op

_LN2_HIGH, _LN2_LOW = 0.6931471803691238, 1.9082149292705877e-10
_BIAS = 2.0**52 + 1023
_EXP_SERIES = tuple(1 / math.factorial(n) for n in range(13, -1, -1))
_LOG_SERIES = tuple(2 / n for n in range(21, 0, -2))
_ROOT_2, _ROOT_2PI = math.sqrt(2), math.sqrt(2 * math.pi)
_BERNOULLI = (1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66, -691 / 2730, 7 / 6)


@compiled
def exp(x: Lanes) -> Lanes:
    x = smaller(larger(x, -746.0), 710.0)
    twos = floor(x * (1 / _LN2_HIGH) + 0.5)
    rest, total = x - twos * _LN2_HIGH - twos * _LN2_LOW, lanes(0.0)
    for coefficient in _EXP_SERIES:
        total = total * rest + coefficient
    half = floor(0.5 * twos)
    return total * as_exponent(half + _BIAS) * as_exponent(twos - half + _BIAS)


@compiled
def log(x: Lanes) -> Lanes:
    tiny = x < 1e-300
    scaled = where(tiny, x * 2.0**100, x)
    mantissa = mantissa_of(scaled)
    high = mantissa > _ROOT_2
    twos = exponent_of(scaled) - _BIAS + high - 100.0 * tiny
    mantissa = where(high, 0.5 * mantissa, mantissa)
    ratio, total = (mantissa - 1.0) / (mantissa + 1.0), lanes(0.0)
    for coefficient in _LOG_SERIES:
        total = total * (ratio * ratio) + coefficient
    value = twos * _LN2_HIGH + (total * ratio + twos * _LN2_LOW)
    return where(x > 0.0, where(x < math.inf, value, x), where(x == 0.0, -math.inf, math.nan))


@compiled
def power(x: Lanes, n: Lanes) -> Lanes:
    if not some((n != 2.0) & (n != 1.0) & (n != 0.0)):
        return where(n == 2.0, x * x, where(n == 1.0, x, 1.0))
    sign = where(floor(n) == n, where(2.0 * floor(0.5 * n) == n, 1.0, -1.0), math.nan)
    return where(n == 0.0, 1.0, where(x < 0.0, sign, 1.0) * exp(n * log(absolute(x))))


@compiled
def moment(x: Lanes, k: int) -> Lanes:
    """By parts, and near 0, where that would cancel, by its series."""
    is_near, near, far = absolute(x) < 0.5, lanes(0.0), lanes(0.0)
    if some(~is_near):
        end, inverse = exp(x), 1.0 / x
        far = (end - 1.0) * inverse
        for order in range(1, k + 1):
            far = (end - order * far) * inverse
    if some(is_near):
        for term in range(16, -1, -1):
            near = near * (x * (1 / (term + 1))) + 1 / (term + k + 1)
    return where(is_near, near, far)


@compiled
def approximate_cdf(x: Lanes) -> Lanes:
    t, tail = 1.0 / (1.0 + AS_SCALE * absolute(x)), lanes(0.0)
    for coefficient in AS_TAIL:
        tail = tail * t + coefficient
    tail = tail * exp(-0.5 * x * x) / _ROOT_2PI
    return where(x < 0.0, tail, 1.0 - tail)


@compiled
def _quantile(p: float) -> float:
    """Halley's method on the nearer tail."""
    tail = min(p, 1 - p)
    if not tail > 0:
        return math.copysign(math.inf, p - 0.5) if tail == 0 else math.nan
    t = math.sqrt(-2 * math.log(tail))
    x = (2.30753 + 0.27061 * t) / (1 + t * (0.99229 + 0.04481 * t)) - t
    for _ in range(4):
        step = (0.5 * math.erfc(-x / _ROOT_2) - tail) * _ROOT_2PI / math.exp(-0.5 * x * x)
        x -= step / (1 + 0.5 * x * step)
    return math.copysign(x, p - 0.5)


@compiled
def _polygamma(x: float, k: float) -> float:
    """By recurrence up to where the asymptotic series holds."""
    if not x > -1e4:
        return math.nan
    factorial, total = math.gamma(k + 1), 0.0
    while x < 15:
        total, x = total + factorial / x ** (k + 1), x + 1
    total += (factorial / k / x**k if k else -math.log(x)) + factorial / 2 / x ** (k + 1)
    n = 0.0
    for bernoulli in _BERNOULLI:
        n += 2
        total += bernoulli * math.gamma(n + k) / math.gamma(n + 1) / x ** (n + k)
    return float(total if k % 2 else -total)


@compiled
def of_one_lane(op: int, x: float, y: float) -> float:
    if op == Op.EXP:
        return math.exp(x)
    if op == Op.LOG:
        return math.log(x)
    if op == Op.POWER:
        return math.pow(x, y)
    if op == Op.LOG10:
        return math.log10(x)
    if op == Op.SIN:
        return math.sin(x)
    if op == Op.COS:
        return math.cos(x)
    if op == Op.TAN:
        return math.tan(x)
    if op == Op.ASIN:
        return math.asin(x)
    if op == Op.ACOS:
        return math.acos(x)
    if op == Op.ATAN:
        return math.atan(x)
    if op == Op.SINH:
        return math.sinh(x)
    if op == Op.COSH:
        return math.cosh(x)
    if op == Op.TANH:
        return math.tanh(x)
    if op == Op.LOG_GAMMA:
        return math.lgamma(x)
    if op == Op.POLYGAMMA:
        return _polygamma(x, y)
    return 0.5 * math.erfc(-x / _ROOT_2) if op == Op.NORMAL_CDF else _quantile(x)
