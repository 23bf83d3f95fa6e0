"""How closely a printed value has to be met. Every tolerance on subjects is made here."""

from dataclasses import dataclass, replace

import numpy as np

from assay_audit.analysis.subjects.problems import SAMPLING_ERRORS, Computed
from assay_audit.core.arrays import Bools, Floats
from assay_audit.estimation.objective import Objective
from assay_audit.estimation.stopping import LEAST_CURVATURE
from assay_audit.fits.run import Allowance, Reported, Run

SUBJECT_TOLERANCE, TOTAL_TOLERANCE = 0.01, 0.05
"""In -2 log L: far under any likelihood ratio test, and over what a tool's search leaves."""
_SUBJECTS_IN_A_TOTAL = 200
"""Past so many, the tolerance of a total grows with their number."""
_SUBJECT_SAMPLING_ERRORS, _LEAST_SAMPLED = 8, 0.25
"""Standard errors of a subject's mean share in a sampled total, which it may exceed."""
_DOUBT, TOTAL_DOUBT, _SAMPLED_DOUBT = 5, 3, 2
"""Up to so many tolerances, a gap may be the tool's own solver or differences: undetermined."""
_ONE_SUBJECTS_SHARE = 4
"""Of a total's standard error: one badly sampled subject may cause it all."""
_STRAY_SHARE, _STRAY = 0.05, 1.5
"""So many subjects may be so much further off, where the sampled total agrees."""
_MODE_TOLERANCE = (2e-3, 0.1)
"""The least and the most, in posterior SDs."""
_FEWEST_WITNESSES = 5
_SLOWEST_OF_USUAL = {0.8: 10, 0.5: 30}
"""The worst search's error over this quantile of all: errors of convergence have long tails."""


@dataclass(frozen=True)
class Yardstick:
    run: Run
    reported: Reported
    mode_tolerance: float = _MODE_TOLERANCE[0]

    @property
    def values(self) -> Floats:
        if self.reported.subjects is None or self.reported.incomparable:
            return np.full(len(self.run.subjects), np.nan)
        return self.reported.subjects

    @property
    def has_total_alone(self) -> bool:
        is_compared = self.reported.total is not None and not self.reported.incomparable
        return is_compared and bool(np.isnan(self.values).all())

    @property
    def subjects_total(self) -> float:
        """The printed total without a prior's penalty."""
        return (self.reported.total or 0) - self.run.coded.penalty

    def allowing(self, *allowances: Allowance) -> Yardstick:
        return replace(self, reported=self.reported.allowing(*allowances))

    def total_gap(self, computed: Computed, ours: float | None = None) -> float:
        """In tolerances. `ours` takes the place of the sum of the computed values."""
        ours = float(computed.values.sum()) if ours is None else ours
        return abs(self.subjects_total - ours) / self.total_tolerance(computed)

    def misses_total(self, computed: Computed) -> bool:
        return self.has_total_alone and not self.total_gap(computed) <= 1

    def missed(self, computed: Computed) -> Bools:
        return np.isfinite(self.values) & ~(self.value_gaps(computed) <= 1)

    def allowances(self, computed: Computed) -> list[Allowance]:
        """Those that the reader declared, and those of the two integrations."""
        own = [
            Allowance(computed.errors, "the error of this audit's integral", computed.total_error)
        ]
        if (error := self.reported.monte_carlo_error) is not None:
            share = _SUBJECT_SAMPLING_ERRORS * error / np.sqrt(len(self.run.subjects))
            amount = max(_LEAST_SAMPLED, share) - SUBJECT_TOLERANCE
            own.append(Allowance(amount, "the software's sampling error", SAMPLING_ERRORS * error))
        return [*self.reported.allowances, *own]

    def tolerance(self, computed: Computed) -> Floats:
        return np.asarray(SUBJECT_TOLERANCE + sum(x.amount for x in self.allowances(computed)))

    def total_tolerance(self, computed: Computed) -> float:
        growth = max(1, len(self.run.subjects) / _SUBJECTS_IN_A_TOTAL)
        return TOTAL_TOLERANCE * growth + sum(x.in_total for x in self.allowances(computed))

    def doubt(self, computed: Computed, *, approximated: bool) -> Floats:
        """In tolerances: a gap up to this does not refute a subject's value."""
        tolerance = self.tolerance(computed)
        if (error := self.reported.monte_carlo_error) is not None:
            return np.asarray(np.fmax(_SAMPLED_DOUBT, _ONE_SUBJECTS_SHARE * error / tolerance))
        doubt = _DOUBT * (1 + sum(x.doubted for x in self.reported.allowances) / tolerance)
        # The flatter the peak, the more the Hessian's determinant depends on where a search stops.
        by_flatness = np.maximum(computed.at_modes.flattest, LEAST_CURVATURE) ** -2
        return np.asarray(np.fmax(doubt, by_flatness * approximated))

    def with_stray_samples(self, computed: Computed) -> Yardstick:
        """Importance weights have long tails, so a few subjects miss by more than the rest."""
        if self.reported.monte_carlo_error is None or not self.total_gap(computed) <= 1:
            return self
        stray = self.missed(computed)
        if not 0 < stray.sum() <= _STRAY_SHARE * len(stray):
            return self
        return self.allowing(
            Allowance(np.where(stray, _STRAY, 0), "a poor sample of the software's")
        )

    def distances(self, computed: Computed) -> Floats:
        """NaN where either side has no number."""
        with np.errstate(invalid="ignore"):  # Both may be infinite.
            return np.where(computed.values == self.values, 0, abs(computed.values - self.values))

    def value_gaps(self, computed: Computed) -> Floats:
        return self.distances(computed) / self.tolerance(computed)

    def needed(self, computed: Computed) -> list[tuple[Allowance, Bools]]:
        """Each allowance, with the subjects that the larger ones do not bring into agreement."""
        left, agrees = self.distances(computed) - SUBJECT_TOLERANCE, self.value_gaps(computed) <= 1
        found = []
        for each in sorted(self.allowances(computed), key=lambda each: -np.mean(each.amount)):
            found.append((each, agrees & (left > 0) & (each.amount > 0)))
            left = left - each.amount
        return [(each, subjects) for each, subjects in found if subjects.any()]

    def mode_distances(self, found: Objective) -> Floats:
        """In posterior SDs, past what rounding explains. NaN where the modes prove nothing."""
        if not self.reported.modes_are_evidence or self.reported.modes is None:
            return np.full(len(self.run.subjects), np.nan)
        gap = self.reported.modes - found.modes
        inverse = np.linalg.pinv(found.root)
        hessian = inverse.T @ np.nan_to_num(found.local.hessian, posinf=0, neginf=0) @ inverse
        distance = np.sqrt(np.abs(np.einsum("si,sij,sj->s", gap, hessian, gap)))
        rounding = np.sqrt(np.abs(np.einsum("sii->si", hessian))) * self.reported.mode_rounding
        return np.where(found.unsettled, np.nan, np.maximum(distance - rounding.sum(axis=1), 0))

    def with_mode_tolerance(self, found: Objective, witnesses: Bools) -> Yardstick:
        """The `witnesses`, which no mistake moves, show how well the tool's search converged."""
        distances = self.mode_distances(found)
        known = np.isfinite(distances)
        enough = (known & witnesses).sum() >= _FEWEST_WITNESSES
        quantile, sample = (
            (0.8, distances[known & witnesses]) if enough else (0.5, distances[known])
        )
        noise = _SLOWEST_OF_USUAL[quantile] * np.quantile(sample, quantile) if len(sample) else 0
        return replace(self, mode_tolerance=float(np.clip(noise, *_MODE_TOLERANCE)))

    def gaps(self, computed: Computed) -> Floats:
        """Of the value or the mode, whichever is further off, in tolerances."""
        modes = self.mode_distances(computed.at_modes) / self.mode_tolerance
        return np.asarray(np.fmax(self.value_gaps(computed), modes))
