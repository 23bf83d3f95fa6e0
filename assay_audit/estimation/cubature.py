"""Single estimates of the integral over the random effects: by quadrature and by sampling."""

from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from assay_audit.core.arrays import Floats, Ints
from assay_audit.estimation.peaks import Integrand, Normal, Peaks, squared_length

REPLICATES = 8
_COVERAGE = 5.4
"""Standard errors in a stated error: 99.9% of Student's t with 7 degrees of freedom."""
_BITS = 30
_GLANCE = 8
_NARROW, _WIDE = (1.25, 1.03), (4.0, 1.2)
_PINNED = 0.01
"""Along an axis with a smaller SD, as a covariate's in FREM, a peak is normal and has no tail."""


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


def _scaled(log_terms: Floats) -> tuple[Floats, Floats]:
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
        ratios, largest = _scaled(loglik + (squared_length(z) - squared_length(points)) / 2)
        total = ratios @ weights
        minus2ll = -2 * (np.log(total) + largest + peak.log_volume)
        return Estimate(minus2ll, ratios @ (weights * outer) / total, np.isnan(loglik) @ weights)


@cache
def _sobol(count: int, size: int) -> Ints:
    from scipy.stats import qmc

    sequence = qmc.Sobol(size, bits=_BITS, rng=np.random.default_rng(0))
    return np.asarray(sequence.random(count) * 2**_BITS, dtype=np.int32)


def _widened(normal: Normal, dilution: float, least: float) -> Normal:
    """As if the data said less. No tail is heavier than the random effects' own, so an axis on
    which the data say nothing gains only the least factor."""
    variances = np.minimum((normal.root**2).sum(axis=1, keepdims=True), 1)
    factors = np.maximum(least, (variances + (1 - variances) / dilution) ** -0.5)
    free = variances / (variances + _PINNED**2)
    return Normal(normal.centre, normal.root * (1 + free * (factors - 1)))


class Sampler:
    """Quasi-random importance sampling from a mixture that learns from each sample.

    The mixture holds the peaks, the moments of the last sample at two widths, and the random
    effects' own distribution, which bounds the weights.
    """

    def __init__(self, integrand: Integrand, peaks: Peaks, seed: int) -> None:
        self._integrand, self._peaks = integrand, peaks
        self._learnt = peaks.first.take(np.arange(integrand.units))
        self._generator = np.random.default_rng(seed)

    def _mixture(self, units: Ints) -> tuple[list[Normal], Floats]:
        peaks, learnt = self._peaks, self._learnt.take(units)
        population = Normal(0 * learnt.centre, 0 * learnt.root + np.eye(self._integrand.size))
        parts = [
            _widened(learnt, *_NARROW),
            _widened(learnt, *_WIDE),
            population,
            peaks.first.take(units),
            peaks.second.take(units),
        ]
        two_peaks = peaks.has_second[units, None]
        sixteenths = np.where(two_peaks, [3, 4, 2, 4, 3], [7, 6, 2, 1, 0])
        used = 4 + two_peaks.any()
        return parts[:used], sixteenths[:, :used] / 16

    def sample(self, units: Ints, count: int) -> Estimate:
        """From `REPLICATES` independent shifts of `count` points."""
        parts, shares = self._mixture(units)
        points = self._draw(parts, shares, count)
        loglik = self._integrand.loglik(units, points)
        with np.errstate(all="ignore"):  # The likelihood may be 0 everywhere.
            densities = np.array([each.log_density(points) for each in parts])
            top = densities.max(axis=0)
            densities = np.exp(densities - top)
            proposal = np.einsum("uc,cup->up", shares, densities)
            weights, largest = _scaled(loglik - squared_length(points) / 2 - top - np.log(proposal))
            means = weights.reshape(len(units), REPLICATES, count).mean(axis=2)
            mean = means.mean(axis=1)
            error = 2 * _COVERAGE * means.std(axis=1, ddof=1) / np.sqrt(REPLICATES) / mean
            weights /= weights.sum(axis=1, keepdims=True)
            # Replicates may agree by chance; no sample resolves less than its heaviest point.
            error = np.hypot(error, 2 * weights.max(axis=1))
            self._learn(units, points, weights)
            void = (np.isnan(loglik) * densities[0] / proposal).mean(axis=1)
            return Estimate(-2 * (np.log(mean) + largest), error, void)

    def _draw(self, parts: list[Normal], shares: Floats, count: int) -> Floats:
        size = self._integrand.size + 1
        shifts = self._generator.integers(
            2**_BITS, size=(len(shares), REPLICATES, 1, size), dtype=np.int32
        )
        uniform = ((_sobol(count, size) ^ shifts) + 0.5).reshape(len(shares), -1, size) / 2**_BITS
        z = ndtri(uniform[..., 1:])
        points = parts[0].place(z)
        for part, start in zip(parts[1:], shares.cumsum(axis=1).T, strict=False):
            if (later := uniform[..., :1] > start[:, None, None]).any():
                points = np.where(later, part.place(z), points)
        return points

    def _learn(self, units: Ints, points: Floats, weights: Floats) -> None:
        """Move towards the sample's moments, as far as its effective size supports them."""
        sound = np.isfinite(weights).all(axis=1)
        units, points, weights = units[sound], points[sound], weights[sound]
        old = self._learnt.take(units)
        size, noise = self._integrand.size, squared_length(weights)[:, None]
        # A centre has a number to estimate for each random effect, and a covariance for each pair.
        trust, shape_trust = (1 / (1 + size * each * noise) for each in (3, max(3, 2 * size)))
        centre = (weights[:, None] @ points)[:, 0]
        offsets = points - centre[:, None]
        covariance = (offsets * weights[..., None]).swapaxes(1, 2) @ offsets
        earlier = old.root @ old.root.swapaxes(1, 2)
        values, vectors = np.linalg.eigh(earlier + shape_trust[..., None] * (covariance - earlier))
        self._learnt.centre[units] = old.centre + trust * (centre - old.centre)
        self._learnt.root[units] = vectors * np.sqrt(np.maximum(values, 1e-24))[:, None]
