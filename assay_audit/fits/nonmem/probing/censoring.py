"""Reading a probability: the limit, the SD and the tail that the code really uses."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from assay_audit.core.arrays import Bools, Floats
from assay_audit.fits.nonmem.probing.bench import GAIN, SHIFT, Bench, Changes, Seen, same
from assay_audit.fits.nonmem.probing.sites import Role
from assay_audit.fits.treatments import SAME_SD, Treatments, Way
from assay_audit.model.syntax import Function

_SATURATED = 40.0
_MODERATE = (0.5, 1.3)
"""The largest |z| in each of two runs. There the CDF is far from 0 and 1."""
_LEAST_CLAMP = 4
_HIGHEST_FLOOR = 0.01


@dataclass(frozen=True, eq=False)
class _Call:
    """One call of the CDF as z = sign * (bound - mean) / sd. The bound is NaN where it is none."""

    used: Bools
    bound: Floats
    sign: Floats
    sd: Floats
    other_scale: Bools


def _with_moderate_z(
    bench: Bench, seen: Seen, changes: Changes, setting: int, used: list[Bools]
) -> Seen:
    arguments = (cdf.argument for cdf in seen.traces[setting].cdfs)
    sizes = [
        np.where(rows & np.isfinite(z), np.abs(z), 0)
        for rows, z in zip(used, arguments, strict=True)
    ]
    largest = np.max(sizes, axis=0)
    gain = _MODERATE[setting] / np.where(largest > 0, largest, 1)
    return bench.run({**changes, GAIN: gain}, [bench.settings[setting]])


def cdfs_used(bench: Bench, seen: Seen, changes: Changes) -> list[Bools]:
    """For each call of the CDF, the rows whose response uses it unless a floor takes its place."""
    cdfs = seen.traces[0].cdfs
    if not cdfs:
        return []
    unfloored = _with_moderate_z(bench, seen, changes, 0, [np.ones_like(seen.predicts)] * len(cdfs))
    return [cdf.feeds & (cdf.slope != 0) for cdf in unfloored.traces[0].cdfs]


class Censoring:
    """The rows of `seen` whose likelihood is a probability of a normal with this mean and SD."""

    def __init__(
        self,
        bench: Bench,
        seen: Seen,
        changes: Changes,
        calls: list[Bools],
        moments: tuple[Floats, Floats],
    ) -> None:
        """`calls` has the rows to read of each call of the CDF."""
        self._bench, self._seen, self._changes = bench, seen, changes
        self._mean, self._sd = moments
        self.moderate = [
            _with_moderate_z(bench, seen, changes, at, calls) for at in range(len(_MODERATE))
        ]
        self._calls = [self._read_call(at, rows) for at, rows in enumerate(calls)]
        used = np.array([each.used for each in self._calls])
        bounds = np.array([each.bound for each in self._calls])
        self.has_limit: Bools = used.any(axis=0) & ~(used & np.isnan(bounds)).any(axis=0)
        """The rows on which every call has a bound that no parameter or eta moves."""
        self._low, self._high = np.fmin.reduce(bounds), np.fmax.reduce(bounds)
        self._has_third = ((bounds > self._low) & (bounds < self._high)).any(axis=0)

    def _argument(self, at: int) -> Floats:
        """Of one call, as it was before any clamp such as IF (Z.LT.-8) Z=-8."""
        z = np.array([each.cdfs[at].argument for each in self._seen.traces])
        clamped = (np.abs(z) >= _LEAST_CLAMP) & (np.round(z, 2) == z)
        for site in self._bench.sites.late if clamped.any() else ():
            if site.function is Function.DIVIDE:
                value = self._seen.value(site.name)
                z = np.where(((value == z) | (clamped & (value / z > 1))).all(axis=0), value, z)
        return z

    def _readings(self) -> Iterator[tuple[Floats, Floats, bool]]:
        """Means and SDs that a call may have used, the right ones first."""
        mean, sd, seen = self._mean, self._sd, self._seen
        sites = (s for s in self._bench.sites.late if s.role is Role.DIVISOR)
        divisors = [np.abs(seen.value(s.name)) for s in sites if s.name in seen.steps[0]]
        sds = [sd, sd * sd, *divisors, np.ones_like(sd)]
        yield from ((mean, each, False) for each in sds)
        for other in (
            np.exp(mean),
            10**mean,
            np.log(mean),
            np.log10(mean),
            mean * np.log(10),
            mean / np.log(10),
        ):
            yield from ((other, each, True) for each in sds)

    def _read_call(self, at: int, rows: Bools) -> _Call:
        z, fitting = self._argument(at), []
        for mean, sd, other_scale in self._readings() if rows.any() else ():
            for sign in (1, -1):
                bound = mean + sign * z * sd
                size = np.abs([mean, bound]).max(axis=(0, 1))
                fits = rows & (np.ptp(bound, axis=0) <= 1e-9 * size)
                if fits.any():
                    exact = np.where(np.abs(bound[0]) < 1e-11 * size, 0, bound[0])
                    fitting.append((fits, _tidied(exact), sign, sd, other_scale))
            if fitting and (fitting[-1][0] == rows).all():
                break
        found = _Call(
            rows,
            np.full(len(rows), np.nan),
            np.ones(len(rows)),
            self._sd.copy(),
            np.zeros_like(rows),
        )
        # A row whose mean never moves fits several readings, and takes that of the most rows.
        for fits, bound, sign, sd, other_scale in sorted(fitting, key=lambda each: -each[0].sum()):
            fits = fits & np.isnan(found.bound)
            found.bound[fits], found.sign[fits], found.other_scale[fits] = (
                bound[fits],
                sign,
                other_scale,
            )
            found.sd[:, fits] = sd[:, fits]
        return found

    def _probability_under(self, bound: Floats) -> Floats:
        result = np.full((len(_MODERATE), len(bound)), np.nan)
        for at, each in enumerate(self._calls):
            value = np.array([seen.traces[0].cdfs[at].value for seen in self.moderate])
            result = np.where(
                each.bound == bound, np.where(each.sign > 0, value, 1 - value), result
            )
        return result

    def sd_in(self, seen: Seen, limit: Floats, mean: Floats) -> Floats:
        """The SD that the call at this limit has in another run."""
        sd = np.full(len(limit), np.nan)
        for call, cdf in zip(self._calls, seen.traces[0].cdfs, strict=True):
            sd = np.where(call.bound == limit, np.abs((limit - mean) / cdf.argument), sd)
        return sd

    def _forced(self, z: Floats) -> Floats:
        seen = self._bench.run_once({**self._changes, GAIN: np.zeros_like(z), SHIFT: z})
        return seen.likelihood.ravel()

    def _smallest(self) -> tuple[Floats, Bools]:
        """The likelihood where the probability is 0, and whether that much is added elsewhere."""
        left, right = (self._forced(np.full_like(self._low, z)) for z in (-_SATURATED, _SATURATED))
        smallest = np.nan_to_num(np.fmin(np.abs(left), np.abs(right)))
        if not (smallest > 0)[self.has_limit].any():
            return smallest, np.zeros(len(smallest), bool)
        z = ndtri(smallest.clip(1e-300, 0.5))
        return smallest, self._forced(np.where(right < left, -z, z)) > 1.5 * smallest

    def describe(self, into: Treatments) -> None:
        """Fill in the rows that have a limit."""
        low, high, none = self._low, self._high, np.full_like(self._low, np.nan)
        under_low, under_high = self._probability_under(low), self._probability_under(high)
        between, single = under_high - under_low, low == high
        shapes = (  # The rows, their probability, and its way, limit, far end and truncation.
            (single, under_high, Way.BELOW, high, none, none, none),
            (single, 1 - under_high, Way.ABOVE, high, none, none, none),
            (~single, between, Way.BELOW, high, low, none, none),
            (~single, between / (1 - under_low), Way.BELOW, high, low, low, none),
            (~single, between / under_high, Way.ABOVE, low, high, none, high),
            (~single, (1 - under_high) / (1 - under_low), Way.ABOVE, high, none, low, none),
        )
        likelihood = np.array([seen.likelihood[0] for seen in self.moderate])
        smallest, added = self._smallest()
        into.way[self.has_limit] = np.where(self._has_third, Way.UNREAD, Way.MISMATCH)[
            self.has_limit
        ]
        for possible, probability, way, *bounds in shapes:
            factor = (likelihood - smallest) / probability
            slack = 1e-6 + 2 * np.minimum(smallest, _HIGHEST_FLOOR) / probability.min(axis=0)
            rows = self.has_limit & possible & (into.way == Way.MISMATCH) & (factor[0] > 0)
            rows &= np.ptp(factor, axis=0) <= slack * factor[0]
            into.way[rows] = way
            for target, bound in zip(
                (into.limit, into.far_end, into.lowest, into.highest), bounds, strict=True
            ):
                target[rows] = bound[rows]
            scaled = rows & (np.abs(factor[0] - 1) > slack)
            into.factor[scaled] = factor[0, scaled]
            offset = added | (
                (smallest > 1e-12) & (likelihood[0] - probability[0] > smallest / 2) & ~scaled
            )
            for target, chosen in ((into.offset, offset), (into.least, ~offset)):
                target[rows & chosen & (smallest > 0)] = _tidied(smallest)[
                    rows & chosen & (smallest > 0)
                ]
        self._describe_spread(into)

    def _describe_spread(self, into: Treatments) -> None:
        for each in self._calls:
            rows = each.used & into.censored
            into.other_scale[rows & each.other_scale] = True
            differs = rows & ~each.other_scale & ~same(each.sd, self._sd, SAME_SD)
            ratio = each.sd / self._sd
            shown = np.where(np.abs(ratio[0] - 1) > SAME_SD, ratio[0], 1)
            into.sd_ratio[differs] = shown[differs]
            into.uses_variance[differs] = same(each.sd, self._sd**2)[differs]


def _tidied(values: Floats) -> Floats:
    """Without the noise of the arithmetic that recovered them."""
    mantissa, exponent = np.frexp(values)
    coarse, inverse = np.unique(np.ldexp(np.round(mantissa, 10), exponent), return_inverse=True)
    return np.array([float(f"{each:.8g}") for each in coarse])[inverse]
