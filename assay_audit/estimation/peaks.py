"""Where an integrand over standardised random effects has its mass."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from assay_audit.core.arrays import Bools, Floats, Ints
from assay_audit.estimation.conditional import Local
from assay_audit.estimation.modes import ROUGHLY, find_modes, usable

_SCAN_POINTS = 40
"""For each random effect."""
_SCAN_SPREAD = 1.6
_FURTHER_STARTS = 4
_MOST_SCANNED = 16
"""With more random effects, no point of a scan comes near a second peak."""
_NEGLIGIBLE = 1e-4
_FLATTEST = 0.25
"""A peak is taken to be at most twice as wide as the distribution of the random effects."""


class Integrand(Protocol):
    """The likelihood of units, given standardised random effects."""

    size: int
    units: int
    costs: Ints
    """For each unit: the work of evaluating one point, in rows."""

    def loglik(self, units: Ints, points: Floats) -> Floats: ...

    def rough_local(self, units: Ints, points: Floats) -> Local: ...

    def approaching(self, units: Ints, points: Floats) -> Local: ...


@dataclass(frozen=True, eq=False)
class Normal:
    """One distribution a unit: centre + root @ z."""

    centre: Floats
    root: Floats

    def take(self, units: Ints) -> Normal:
        return Normal(self.centre[units], self.root[units])

    def put(self, units: Ints, other: Normal) -> None:
        self.centre[units], self.root[units] = other.centre, other.root

    def place(self, z: Floats) -> Floats:
        """Units by points by random effects."""
        return self.centre[:, None] + z @ self.root.swapaxes(1, 2)

    @property
    def log_volume(self) -> Floats:
        return np.asarray(np.linalg.slogdet(self.root).logabsdet)

    def log_density(self, points: Floats) -> Floats:
        """Without the constant 2 pi."""
        z = (points - self.centre[:, None]) @ np.linalg.inv(self.root).swapaxes(1, 2)
        return -0.5 * squared_length(z) - self.log_volume[:, None]


@dataclass(frozen=True, eq=False)
class Peaks:
    """The two heaviest peaks found. `second` is void where no second one matters."""

    first: Normal
    second: Normal
    has_second: Bools


def squared_length(points: Floats) -> Floats:
    return np.asarray(np.einsum("...i,...i->...", points, points))


def find_peaks(integrand: Integrand, start: Floats | None) -> Peaks:
    """Climb from the start, and then from well-spread points that lie high."""
    units = np.arange(integrand.units)
    origin = np.zeros((len(units), integrand.size)) if start is None else start
    home, home_mass = _climb(integrand, units, origin)
    if integrand.size > _MOST_SCANNED:
        return Peaks(home, home, np.zeros(len(units), bool))
    owners = np.tile(units, 1 + _FURTHER_STARTS)
    found, masses = home.take(owners), home_mass[owners]
    others = further_starts(integrand, units, home.centre).reshape(-1, integrand.size)
    ends, _ = find_modes(integrand.approaching, owners[len(units) :], others, ROUGHLY)
    ends = np.vstack([home.centre, ends])
    away = np.flatnonzero(_is_apart(found, ends[:, None])[:, 0] | np.isinf(masses))
    peaks, masses[away] = _climb(integrand, owners[away], ends[away])
    found.put(away, peaks)
    masses = masses.reshape(-1, len(units))
    first = found.take(masses.argmax(axis=0) * len(units) + units)
    centres = found.centre.reshape(len(masses), len(units), -1).swapaxes(0, 1)
    apart = _is_apart(first, centres).T
    with np.errstate(invalid="ignore"):  # There may be no peak at all.
        relative = np.where(apart, np.exp(masses - masses.max(axis=0)), 0)
    has_second = relative.max(axis=0) > _NEGLIGIBLE
    second = found.take(relative.argmax(axis=0) * len(units) + units)
    return Peaks(first, second, has_second)


def _is_apart(peak: Normal, points: Floats) -> Bools:
    return peak.log_density(points) + peak.log_volume[:, None] < -0.2


def _climb(integrand: Integrand, units: Ints, start: Floats) -> tuple[Normal, Floats]:
    """The peak above each start, and the logarithm of its approximate mass."""
    centre, local = find_modes(integrand.rough_local, units, start, ROUGHLY)
    found = usable(local)
    hessian = np.where(found[:, None, None], local.hessian, np.eye(integrand.size))
    values, vectors = np.linalg.eigh(hessian)
    peak = Normal(centre, vectors / np.sqrt(np.maximum(values, _FLATTEST))[:, None])
    return peak, np.where(found, peak.log_volume - local.value / 2, -np.inf)


def further_starts(integrand: Integrand, units: Ints, peak: Floats) -> Floats:
    """Starts by units by random effects: each the farthest of the high points from the others."""
    shape = (min(_SCAN_POINTS * integrand.size, 256) // 2, integrand.size)
    half = _SCAN_SPREAD * np.random.default_rng(0).standard_normal(shape)
    scan = np.concatenate([half, -half])
    height = integrand.loglik(units, np.tile(scan, (len(units), 1, 1))) - squared_length(scan) / 2
    high = scan[np.argsort(-height, axis=1)[:, : 4 * _FURTHER_STARTS]]
    starts, distance = [peak], np.full(high.shape[:2], np.inf)
    for _ in range(_FURTHER_STARTS):
        distance = np.minimum(distance, squared_length(high - starts[-1][:, None]))
        starts.append(high[np.arange(len(units)), distance.argmax(axis=1)])
    return np.array(starts[1:])
