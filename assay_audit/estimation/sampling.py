"""Single estimates of the integral over the random effects, by importance sampling."""

from functools import cache

import numpy as np
from scipy.special import ndtri

from assay_audit.core.arrays import Floats, Ints
from assay_audit.estimation.cubature import Estimate, scaled
from assay_audit.estimation.peaks import Integrand, Normal, Peaks, squared_length

REPLICATES = 8
_COVERAGE = 5.4
"""Standard errors in a stated error: 99.9% of Student's t with 7 degrees of freedom."""
_BITS = 30
_NARROW, _WIDE = (1.25, 1.03), (4.0, 1.2)
_PINNED = 0.01
"""Along an axis with a smaller SD, as a covariate's in FREM, a peak is normal and has no tail."""
_SIXTEENTHS = {False: np.array([7, 6, 2, 1]), True: np.array([3, 4, 2, 4, 3])}
"""The shares of the mixture's parts, by whether there is a second peak."""


@cache
def _sobol(count: int, size: int) -> Ints:
    """Each sixteenth of them is balanced too."""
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

    def _mixture(self, units: Ints) -> list[Normal]:
        peaks, learnt = self._peaks, self._learnt.take(units)
        population = Normal(0 * learnt.centre, 0 * learnt.root + np.eye(self._integrand.size))
        widened = (_widened(learnt, *each) for each in (_NARROW, _WIDE))
        return [*widened, population, peaks.first.take(units), peaks.second.take(units)]

    def sample(self, units: Ints, count: int) -> Estimate:
        """From `REPLICATES` independent shifts of `count` points, a multiple of 16."""
        found, has_second = np.zeros((len(Estimate._fields), len(units))), self._peaks.has_second
        for two_peaks, shares in _SIXTEENTHS.items():
            if (alike := has_second[units] == two_peaks).any():
                found[:, alike] = self._sample(units[alike], count, shares)
        return Estimate(*found)

    def _sample(self, units: Ints, count: int, sixteenths: Ints) -> Estimate:
        parts = self._mixture(units)[: len(sixteenths)]
        points = self._draw(parts, sixteenths * count // 16)
        loglik = self._integrand.loglik(units, points)
        with np.errstate(all="ignore"):  # The likelihood may be 0 everywhere.
            densities = np.array([each.log_density(points) for each in parts])
            top = densities.max(axis=0)
            densities = np.exp(densities - top)
            proposal = np.einsum("c,cup->up", sixteenths / 16, densities)
            weights, largest = scaled(loglik - squared_length(points) / 2 - top - np.log(proposal))
            means = weights.reshape(len(units), count, REPLICATES).mean(axis=1)
            mean = means.mean(axis=1)
            error = 2 * _COVERAGE * means.std(axis=1, ddof=1) / np.sqrt(REPLICATES) / mean
            weights /= weights.sum(axis=1, keepdims=True)
            # Replicates may agree by chance; no sample resolves less than its heaviest point.
            error = np.hypot(error, 2 * weights.max(axis=1))
            self._learn(units, points, weights)
            void = (np.isnan(loglik) * densities[0] / proposal).mean(axis=1)
            return Estimate(-2 * (np.log(mean) + largest), error, void)

    def _draw(self, parts: list[Normal], counts: Ints) -> Floats:
        """So many points of each part, in every replicate."""
        units, size = parts[0].centre.shape
        shifts = self._generator.integers(
            2**_BITS, size=(units, 1, REPLICATES, size), dtype=np.int32
        )
        uniform = ((_sobol(counts.sum(), size)[:, None] ^ shifts) + 0.5) / 2**_BITS
        z = ndtri(uniform, out=uniform).reshape(units, -1, size)
        runs = np.split(z, REPLICATES * counts.cumsum()[:-1], axis=1)
        return np.concatenate([part.place(run) for part, run in zip(parts, runs, strict=True)], 1)

    def _learn(self, units: Ints, points: Floats, weights: Floats) -> None:
        """Move towards the sample's moments, as far as its effective size supports them."""
        sound = np.isfinite(weights).all(axis=1)
        units, points, weights = units[sound], points[sound], weights[sound]
        old = self._learnt.take(units)
        size, noise = self._integrand.size, squared_length(weights)[:, None]
        # A centre has a number to estimate for each random effect, and a covariance for each pair.
        trust, shape_trust = (1 / (1 + size * each * noise) for each in (3, 4 * size))
        centre = (weights[:, None] @ points)[:, 0]
        offsets = points - centre[:, None]
        covariance = (offsets * weights[..., None]).swapaxes(1, 2) @ offsets
        earlier = old.root @ old.root.swapaxes(1, 2)
        values, vectors = np.linalg.eigh(earlier + shape_trust[..., None] * (covariance - earlier))
        # The widest axes are the least normal, and get Sobol's first and best coordinates.
        root = (vectors * np.sqrt(np.maximum(values, 1e-24))[:, None])[..., ::-1]
        self._learnt.put(units, Normal(old.centre + trust * (centre - old.centre), root))
