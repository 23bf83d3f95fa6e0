"""The log contribution of each record, given its mean and SD."""

from typing import Literal

import numpy as np
import scipy
from numpy.typing import ArrayLike

from assay_audit.core.arrays import Floats
from assay_audit.core.errors import InputError
from assay_audit.likelihood.normal import log_between, log_density
from assay_audit.likelihood.scoring import Kind, Scoring


def log_contributions(scoring: Scoring, mean: Floats, sd: Floats) -> Floats:
    """Return log densities and log probabilities, with all constants.

    `mean` and `sd` are on the normal scale: of log Y for a lognormal record, whose density is
    that of Y itself. They broadcast, with records on the last axis. Dropped and coded records
    give 0.
    """
    mean, sd, _ = np.broadcast_arrays(mean, scoring.sd_used(sd), scoring.kind)
    result = np.zeros(mean.shape)
    truncated = scoring.truncated
    parts = (
        (scoring.kind == Kind.DENSITY, _density),
        ((scoring.kind == Kind.BELOW) & ~truncated, _below),
        ((scoring.kind == Kind.ABOVE) & ~truncated, _above),
        ((scoring.kind == Kind.INTERVAL) & ~truncated, _interval),
        ((scoring.kind == Kind.DENSITY) & truncated, _truncation),
        (scoring.censored & truncated, _truncated_event),
    )
    # A zero prediction or SD gives an infinite z, and the right probability, 0 or 1.
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        for chosen, score in parts:
            if len(index := np.flatnonzero(chosen)):
                result[..., index] += score(scoring.take(index), mean[..., index], sd[..., index])
    return scoring.adjusted(result)


def _density(scoring: Scoring, mean: Floats, sd: Floats) -> Floats:
    value = scoring.to_normal_scale(scoring.upper)
    # The Jacobian, -log y, belongs to the density alone.
    return log_density((value - mean) / sd) - np.log(sd) - np.where(scoring.lognormal, value, 0)


def _below(scoring: Scoring, mean: Floats, sd: Floats) -> Floats:
    return scipy.special.log_ndtr((scoring.to_normal_scale(scoring.upper) - mean) / sd)


def _above(scoring: Scoring, mean: Floats, sd: Floats) -> Floats:
    return scipy.special.log_ndtr((mean - scoring.to_normal_scale(scoring.lower)) / sd)


def _interval(scoring: Scoring, mean: Floats, sd: Floats) -> Floats:
    return _log_mass(scoring, scoring.lower, scoring.upper, mean, sd)


def _truncation(scoring: Scoring, mean: Floats, sd: Floats) -> Floats:
    outside = (scoring.upper < scoring.floor) | (scoring.upper > scoring.ceiling)
    return np.where(outside, -np.inf, -_log_mass(scoring, scoring.floor, scoring.ceiling, mean, sd))


def _truncated_event(scoring: Scoring, mean: Floats, sd: Floats) -> Floats:
    lower, upper = np.clip([scoring.lower, scoring.upper], scoring.floor, scoring.ceiling)
    allowed = _log_mass(scoring, scoring.floor, scoring.ceiling, mean, sd)
    inside = _log_mass(scoring, lower, upper, mean, sd) - allowed
    outside = np.exp(_log_mass(scoring, scoring.floor, lower, mean, sd) - allowed)
    outside += np.exp(_log_mass(scoring, upper, scoring.ceiling, mean, sd) - allowed)
    # A probability near 1 keeps its digits only as one minus its complement.
    return np.where(outside < 0.5, np.log1p(-outside), inside)


def _log_mass(scoring: Scoring, lower: Floats, upper: Floats, mean: Floats, sd: Floats) -> Floats:
    """log P(lower < Y < upper), before any truncation."""
    low, high = scoring.to_normal_scale(lower), scoring.to_normal_scale(upper)
    width = np.where(scoring.lognormal & (lower > 0), np.log1p((upper - lower) / lower), high - low)
    width = np.where(low == high, 0, width)
    z_low, z_high = (np.where(np.isinf(end), end, (end - mean) / sd) for end in (low, high))
    return log_between(z_low, z_high, width / sd)


def residual_sd(
    prediction: ArrayLike,
    *,
    additive: ArrayLike = 0.0,
    proportional: ArrayLike = 0.0,
    combine: Literal["variances", "sds"] = "variances",
) -> Floats:
    """The SD of an additive, proportional or combined error model."""
    if combine not in ("variances", "sds"):
        raise InputError("combine", "", f"{combine!r} is unknown.", "Use 'variances' or 'sds'.")
    if np.any(np.less(additive, 0)) or np.any(np.less(proportional, 0)):
        raise InputError("sd", "", "a part of the SD is negative.", "Give positive numbers.")
    scaled = np.multiply(proportional, np.abs(prediction), dtype=float)
    return np.asarray((np.hypot if combine == "variances" else np.add)(additive, scaled))


def contributions(
    *,
    prediction: ArrayLike,
    sd: ArrayLike,
    value: ArrayLike = np.nan,
    limit: ArrayLike = np.nan,
    bql: ArrayLike = False,
    above: ArrayLike = False,
    far_end: ArrayLike = np.nan,
    floor: ArrayLike = -np.inf,
    ceiling: ArrayLike = np.inf,
    residual: Literal["normal", "lognormal"] = "normal",
) -> Floats:
    """Return each record's log-likelihood, with all constants.

    Arrays broadcast, and concentrations share one unit and are not logged. Under a lognormal
    model `prediction` is the median and `sd` is that of log Y.

    A quantified record gives the log density at `value`. A `bql` record gives log P(Y < limit)
    and one that is `above` gives log P(Y > limit); their `value` is ignored, and a finite
    `far_end` makes the event an interval. `floor` and `ceiling` truncate the distribution.

    >>> loglik = contributions(prediction=0.4, sd=0.5, value=0.5, limit=0.3, bql=[False, True],
    ...                        residual="lognormal")
    >>> np.exp(loglik).round(6).tolist()
    [1.444509, 0.282523]
    """
    if residual not in ("normal", "lognormal"):
        raise InputError("residual", "", f"{residual!r} is unknown.", "Use normal or lognormal.")
    lognormal = residual == "lognormal"
    given = (prediction, sd, value, limit, bql, above, far_end, floor, ceiling)
    arrays = np.broadcast_arrays(*(np.asarray(each, dtype=float) for each in given))
    median, spread, measured, bound, under, over, far, low, high = (a.ravel() for a in arrays)
    kind = np.select([under == 1, over == 1], [Kind.BELOW, Kind.ABOVE], Kind.DENSITY)
    at = np.where(kind == Kind.DENSITY, measured, bound)
    requirements = (
        ("bql", (under == 0) | (under == 1), "true or false"),
        ("above", (over == 0) | ((over == 1) & (under == 0)), "true or false, and false if BQL"),
        ("sd", (spread > 0) & np.isfinite(spread), "a positive number"),
        ("prediction", np.isfinite(median), "a number"),
        ("value or limit", np.isfinite(at), "a number"),
        ("far_end", ~((under == 1) & (far >= at) | (over == 1) & (far <= at)), "past the limit"),
        ("floor", low < high, "under the ceiling"),
        ("prediction", (median >= 0) | (not lognormal), "zero or more under a lognormal model"),
        ("value or limit", (at > 0) | (not lognormal), "positive under a lognormal model"),
    )
    for name, met, requirement in requirements:
        if not met.all():
            place = f"record {met.argmin() + 1}"
            raise InputError(name, place, f"it must be {requirement}.", "Correct it.")
    scoring = Scoring.of(kind, at, far_end=far, floor=low, ceiling=high, lognormal=lognormal)
    loglik = log_contributions(scoring, scoring.to_normal_scale(median), spread)
    return loglik.reshape(arrays[0].shape)
