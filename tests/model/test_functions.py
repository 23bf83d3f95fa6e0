import mpmath as mp
import numpy as np
import pytest

from assay_audit.model.model import Model
from assay_audit.model.syntax import Function, Name, call
from tests.model.builders import one_subject, response_jet


def abramowitz_stegun(x):
    t = 1 / (1 + mp.mpf("0.2316419") * abs(x))
    b = ("0.319381530", "-0.356563782", "1.781477937", "-1.821255978", "1.330274429")
    tail = mp.npdf(x) * sum(mp.mpf(each) * t ** (i + 1) for i, each in enumerate(b))
    return tail if x < 0 else 1 - tail


X = Name("eta0")
SAME_NAME = "exp log log10 sqrt sin cos tan asin acos atan sinh cosh tanh"
CASES = [
    *((call(Function(name), X), getattr(mp, name), 0.37) for name in SAME_NAME.split()),
    *((call(Function.EXP, X), mp.exp, x) for x in (-700, -1e-9, 41.5, 709)),
    *((call(Function.LOG, X), mp.log, x) for x in (1e-100, 0.7072, 1 + 1e-9, 1.4143, 1e100)),
    (call(Function.ABS, X), abs, -0.4),
    *((call(Function.LOG_GAMMA, X), mp.loggamma, x) for x in (0.01, 3.3, 250)),
    (call(Function.NORMAL_CDF, X), mp.ncdf, -1.2),
    *((call(Function.NORMAL_CDF_AS, X), abramowitz_stegun, x) for x in (-7, 0.8)),
    *(
        (call(Function.NORMAL_QUANTILE, X), lambda p: mp.sqrt(2) * mp.erfinv(2 * p - 1), p)
        for p in (1e-12, 0.2, 0.99)
    ),
    (X**X, lambda x: x**x, 1.7),
    (X**3, lambda x: x**3, -1.7),
    (call(Function.POWER, 2, X), lambda x: 2**x, -1.7),
    ((1 - X) / (X * X), lambda x: (1 - x) / x**2, 0.6),
    (call(Function.MAX, X * X, X), lambda x: x, 0.6),
    (call(Function.REMAINDER, -7, X), lambda x: -7 + 3 * x, 2.1),
]


def evaluated(expression, at):
    return response_jet(Model(expression), one_subject([0]), [at]).data[:, 0]


@pytest.mark.parametrize(("expression", "exact", "at"), CASES)
def test_value_and_derivatives_agree_with_mpmath(expression, exact, at):
    with mp.workdps(250):
        expected = [float(mp.diff(exact, mp.mpf(at), order)) for order in range(3)]
    np.testing.assert_allclose(evaluated(expression, at), expected, rtol=1e-9, atol=1e-305)


@pytest.mark.parametrize(
    ("function", "at", "value"),
    [("exp", 800, np.inf), ("exp", -800, 0), ("log", 0, -np.inf), ("log", -1, np.nan)],
)
def test_the_ends_of_a_functions_range(function, at, value):
    np.testing.assert_equal(evaluated(call(Function(function), X), at)[0], value)


@pytest.mark.parametrize("exponent", [0.5, 1.5, X])
def test_a_power_of_an_amount_that_is_zero_has_no_slope(exponent):
    nothing = call(Function.WHERE, call(Function.LESS, X, 0), X, 0)
    assert not evaluated(nothing**exponent, 1.5).any()
