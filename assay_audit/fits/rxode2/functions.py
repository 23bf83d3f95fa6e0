"""The functions of the language."""

import math
import sys
from functools import partial

from assay_audit.fits.declared.expressions import (
    ARITHMETIC,
    Functions,
    exp,
    expit,
    inverse_probit,
    log,
    logit,
    probit,
    where,
)
from assay_audit.model.syntax import Expression, Function, Number, call

CONSTANTS = {
    "pi": math.pi,
    "M_PI": math.pi,
    "M_E": math.e,
    "M_SQRT2": math.sqrt(2),
    "M_LN2": math.log(2),
    "M_LN10": math.log(10),
    "M_2PI": 2 * math.pi,
    "TRUE": 1.0,
    "FALSE": 0.0,
    "Inf": math.inf,
    "NA": math.nan,
}
TRACE = 1e-60
"""Stands for an empty compartment, so that log(central / v) keeps its derivative in v."""
_cdf = partial(call, Function.NORMAL_CDF)
_power = partial(call, Function.POWER)
_log_gamma = partial(call, Function.LOG_GAMMA)

FUNCTIONS: Functions = {
    **ARITHMETIC,
    **{
        (name, arguments): function
        for name, function in {
            "logit": logit,
            "expit": expit,
            "probit": probit,
            "probitInv": inverse_probit,
        }.items()
        for arguments in (1, 2, 3)
    },
    **dict.fromkeys([("**", 2), ("pow", 2), ("R_pow", 2), ("Rx_pow", 2)], _power),
    **dict.fromkeys([("lgamma", 1), ("lgammafn", 1), ("loggamma", 1)], _log_gamma),
    **dict.fromkeys([("gamma", 1), ("gammafn", 1)], lambda x: exp(_log_gamma(x))),
    **dict.fromkeys([("lfactorial", 1), ("lgamma1p", 1)], lambda x: _log_gamma(x + 1)),
    **dict.fromkeys([("phi", 1), ("pnorm", 1)], _cdf),
    ("pnorm", 3): lambda x, mean, sd: _cdf((x - mean) / sd),
    ("qnorm", 1): probit,
    ("erf", 1): lambda x: 2 * _cdf(math.sqrt(2) * x) - 1,
    ("erfc", 1): lambda x: 2 * _cdf(-math.sqrt(2) * x),
    ("%%", 2): partial(call, Function.REMAINDER),
    ("ifelse", 3): where,
    ("fabs", 1): partial(call, Function.ABS),
    ("ceiling", 1): partial(call, Function.CEIL),
    ("trunc", 1): partial(call, Function.TRUNCATE),
    ("round", 1): lambda x: call(Function.FLOOR, x + 0.5),
    ("sign", 1): lambda x: call(Function.GREATER, x, 0) - call(Function.LESS, x, 0),
    ("log1p", 1): lambda x: log(1 + x),
    ("log2", 1): lambda x: log(x) / math.log(2),
    ("expm1", 1): lambda x: exp(x) - 1,
}


def guarded_log(
    x: Expression, under: float = math.sqrt(TRACE), floor: float = sys.float_info.epsilon
) -> Expression:
    """The logarithm as rxode2 compiles it: that of `floor` where x is `under` a bound.

    Its derivatives are symbolic and know no floor, so the correction is made a step function.
    """
    if isinstance(x, Number):
        return log(x)
    plain = log(where(call(Function.LESS_EQUAL, x, 0), floor, x))
    correction = call(Function.FLOOR, (math.log(floor) - plain) * 1e9) / 1e9
    return plain + where(call(Function.LESS, x, under), correction, 0)
