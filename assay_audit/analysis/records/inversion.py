"""The limit, or the SD, that printed probabilities imply. Each is an interval, not a point."""

import numpy as np
from scipy.special import ndtri_exp

from assay_audit.analysis.records.comparison import ARITHMETIC, Spread
from assay_audit.analysis.records.recognition import Recognised
from assay_audit.core.arrays import Floats, Ints

_FIRST = slice(1)


def _z(found: Recognised, at: Ints) -> Spread:
    comparison = found.comparison
    reported = comparison.reported(at, _FIRST)
    offset = comparison.offset(found.scoring(found.right, at))
    slack = ARITHMETIC * (1 + np.abs(np.nan_to_num(reported.value))) / 2
    logs = (reported.value, reported.low - slack, reported.high + slack)
    return Spread(*(ndtri_exp(np.minimum(each - offset, 0))[0] for each in logs))


def _by_group(found: Recognised, at: Ints, low: Floats, high: Floats) -> tuple[Floats, Floats]:
    """The part that the intervals of each group's records share, leaving out any stray ones."""
    groups = found.comparison.records.groups
    group = groups.codes[at]
    with np.errstate(invalid="ignore"):  # An interval that is open at both ends has no middle.
        middle = (low + high) / 2
    closed = np.flatnonzero(np.isfinite(middle))
    ordered = closed[np.lexsort((middle[closed], group[closed]))]
    present, starts, sizes = np.unique(group[ordered], return_index=True, return_counts=True)
    typical_low, typical_high = np.full((2, len(groups)), np.nan)
    typical = ordered[starts + sizes // 2]
    typical_low[present], typical_high[present] = low[typical], high[typical]
    kept = ~((low > typical_high[group]) | (high < typical_low[group]))
    low = np.nan_to_num(low[kept], nan=np.inf, posinf=np.inf, neginf=-np.inf)
    return groups.highest(low, at[kept]), groups.lowest(high[kept], at[kept])


def limits(found: Recognised, at: Ints) -> tuple[Floats, Floats]:
    """Per group, bounds on the value's scale; NaN for a group with no record among `at`."""
    comparison = found.comparison
    z, mean, sd = _z(found, at), comparison.mean(at, _FIRST), comparison.sd(at, _FIRST)
    with np.errstate(invalid="ignore", over="ignore"):  # Saturated probabilities bound nothing.
        low = mean.low[0] + np.minimum(z.low * sd.low[0], z.low * sd.high[0])
        high = mean.high[0] + np.maximum(z.high * sd.low[0], z.high * sd.high[0])
        low, high = (np.where(comparison.lognormal[at], np.exp(end), end) for end in (low, high))
    return _by_group(found, at, low, high)


def sds(found: Recognised, at: Ints, *, relative: bool) -> Floats:
    """Per group, the SD or its ratio to the right one; NaN where its records imply none."""
    comparison = found.comparison
    z, mean = _z(found, at), comparison.mean(at, _FIRST)
    limit = found.scoring(found.right, at).normal_bound
    sd = comparison.sd(at, _FIRST)
    with np.errstate(invalid="ignore", divide="ignore"):  # z may be zero or infinite.
        ratios = [(limit - m[0]) / each for m in (mean.low, mean.high) for each in (z.low, z.high)]
        low, high = np.minimum.reduce(ratios), np.maximum.reduce(ratios)
        if relative:
            low, high = low / sd.high[0], high / sd.low[0]
        informative = z.low * z.high > 0
    low, high = _by_group(found, at[informative], low[informative], high[informative])
    # One record alone fits some SD whatever is wrong with it.
    several = comparison.records.groups.count(at[informative]).max(initial=0) > 1
    return np.where(
        (low > 0) & (low <= high) & np.isfinite(high) & several, (low + high) / 2, np.nan
    )
