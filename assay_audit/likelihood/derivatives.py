"""Derivatives of the log contributions in the mean and the SD."""

import numpy as np

from assay_audit.core.arrays import Floats
from assay_audit.likelihood.calculator import log_contributions
from assay_audit.likelihood.normal import log_between, log_density
from assay_audit.likelihood.scoring import Distorted, Kind, Scoring


def log_contribution_derivatives(scoring: Scoring, mean: Floats, sd: Floats) -> Floats:
    """Rows: in mean; in SD; twice in mean; in mean and SD; twice in SD. One column a record.

    Dropped and coded records give 0, as does a probability of 1 at an infinite mean.
    """
    if isinstance(scoring, Distorted):
        return _of_distorted(scoring, mean, sd)
    result = np.zeros((5, len(scoring)))
    lower, upper = np.clip([scoring.lower, scoring.upper], scoring.floor, scoring.ceiling)
    # Open ends, a zero prediction and a zero SD give an infinite z.
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        chosen = scoring.kind == Kind.DENSITY
        z = (scoring.to_normal_scale(scoring.upper)[chosen] - mean[chosen]) / sd[chosen]
        result[:, chosen] = z, z * z - 1, -np.ones_like(z), -2 * z, 1 - 3 * z * z
        for sign, chosen, *ends in (
            (1, scoring.censored, lower, upper),
            (-1, scoring.truncated, scoring.floor, scoring.ceiling),
        ):
            if chosen.any():
                low, high = (scoring.to_normal_scale(end)[chosen] for end in ends)
                result[:, chosen] += sign * _of_mass(low, high, mean[chosen], sd[chosen])
        result[:2] /= sd
        result[2:] /= sd * sd
    result[:, ~scoring.scored | (scoring.censored & (sd == 0))] = 0
    return result


def _of_distorted(scoring: Distorted, mean: Floats, sd: Floats) -> Floats:
    """The chain rule, through the SD that is used and then through the added constant."""
    plain, used = scoring.plain, scoring.sd_used(sd)
    m, s, mm, ms, ss = log_contribution_derivatives(plain, mean, used)
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):  # An SD or P may be 0.
        slope = np.nan_to_num(scoring.sd_power * used / sd)
        curve = np.nan_to_num((scoring.sd_power - 1) * slope / sd)
        ss, ms, s = ss * slope**2 + s * curve, ms * slope, s * slope
        own = 1 / (1 + np.exp(scoring.log_added - log_contributions(plain, mean, used)))
        second = np.array([mm, ms, ss]) + (1 - own) * np.array([m * m, m * s, s * s])
        return np.where(scoring.scored & (own > 0), own * np.array([m, s, *second]), 0)


def _of_mass(low: Floats, high: Floats, mean: Floats, sd: Floats) -> Floats:
    """The derivatives of log P(low < Y < high), in units of the SD."""
    ends = np.array([np.where(np.isinf(end), end, (end - mean) / sd) for end in (low, high)])
    log_mass = log_between(ends[0], ends[1], (high - low) / sd)
    weights = np.exp(log_density(ends) - log_mass) * [[-1], [1]]
    z = np.where(weights == 0, 0, ends)
    m0, m1, m2, m3 = ((weights * z**power).sum(axis=0) for power in range(4))
    return np.array([-m0, -m1, -m1 - m0 * m0, m0 - m2 - m0 * m1, 2 * m1 - m3 - m1 * m1])
