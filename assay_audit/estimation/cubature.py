"""Single estimates of the integral over the random effects, from fixed points."""

from functools import cache
from typing import NamedTuple

import numpy as np

from assay_audit.core.arrays import Floats, Ints
from assay_audit.estimation.peaks import Integrand, Normal, Peaks, squared_length

_GLANCE = 8


class Estimate(NamedTuple):
    """One entry a unit."""

    minus2ll: Floats
    doubt: Floats
    """Of a sample, its error. Of a quadrature, the share of its outermost nodes."""
    void: Floats
    """The share of the peak on which the integrand has no value, which counts as 0."""


@cache
def _grid(nodes: int, size: int) -> tuple[Floats, Floats]:
    z, weights = np.polynomial.hermite_e.hermegauss(nodes)
    index = np.indices((nodes,) * size).reshape(size, -1).T
    return z[index], (weights / weights.sum())[index].prod(axis=1)


def scaled(log_terms: Floats) -> tuple[Floats, Floats]:
    """The terms as multiples of each unit's largest, and the logarithm of that."""
    known = np.where(np.isnan(log_terms), -np.inf, log_terms)
    largest = known.max(axis=1)
    return np.exp(known - np.where(np.isfinite(largest), largest, 0)[:, None]), largest


def quadrature(integrand: Integrand, units: Ints, peak: Normal, nodes: int) -> Estimate:
    """Gauss-Hermite round the peak."""
    return _rule(integrand, units, peak, *_grid(nodes, integrand.size))


def glance(integrand: Integrand, units: Ints, peaks: Peaks) -> Floats:
    """-2 log L from a few fixed points. It is rough, but shows what moves the integrand."""
    half = np.random.default_rng(0).standard_normal((_GLANCE // 2, integrand.size))
    rule, two = (np.vstack([half, -half]), np.full(_GLANCE, 1 / _GLANCE)), peaks.has_second[units]
    first = _rule(integrand, units, peaks.first.take(units), *rule).minus2ll
    second = _rule(integrand, units[two], peaks.second.take(units[two]), *rule).minus2ll
    with np.errstate(invalid="ignore"):  # There may be no value.
        first[two] = -2 * np.logaddexp(-first[two] / 2, -second / 2)
    return first


def _rule(integrand: Integrand, units: Ints, peak: Normal, z: Floats, weights: Floats) -> Estimate:
    points = peak.place(z)
    loglik = integrand.loglik(units, points)
    outer = (np.abs(z) == z.max()).any(axis=1)
    with np.errstate(all="ignore"):  # The likelihood may be 0 everywhere.
        ratios, largest = scaled(loglik + (squared_length(z) - squared_length(points)) / 2)
        total = ratios @ weights
        minus2ll = -2 * (np.log(total) + largest + peak.log_volume)
        return Estimate(minus2ll, ratios @ (weights * outer) / total, np.isnan(loglik) @ weights)
