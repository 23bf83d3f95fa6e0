"""Beal's methods and M7+, each as a test of every record."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, get_args

import numpy as np
import pandas as pd

from assay_audit.analysis.data.substitution import holds, substitute
from assay_audit.analysis.evidence import Evidence, analysis
from assay_audit.analysis.methods.used import Used, before_first_dose, used
from assay_audit.analysis.reference import truly_bql
from assay_audit.core.arrays import Bools, Floats
from assay_audit.core.findings import BqlMethod
from assay_audit.data.column import group_by
from assay_audit.data.records import Records
from assay_audit.likelihood import Kind

Found = BqlMethod | Literal["interval", "other"]

DEFINITIONS: dict[Found, str] = {
    "M1": "BQL records are left out",
    "M2": "BQL records are left out, and the densities are truncated at the limit",
    "M3": "the probability of a value under the limit",
    "M4": "the probability of a value under the limit, given that it is positive",
    "M5": "a density at half the limit",
    "M6": "a density at half the limit for one BQL record of each series, and none for the rest",
    "M7": "a density at 0",
    "M7+": "a density at 0, with the additive part of the SD raised by the limit",
    "interval": "the probability of an interval that ends at the limit",
    "other": "none of the named methods",
}
LINEAR_ONLY = ("M4", "M7", "M7+")
SUBSTITUTING = ("M5", "M6", "M7", "M7+")
_SAME_LIMIT = 1e-3
"""Relative: a constant of four digits."""
_AS_GOOD_AS_ZERO = 1e-7
"""As a share of the limit. A lower end this small only keeps a logarithm finite."""
_OPEN_END = -90
"""A negative lower end beyond this is a filler, and stands for none."""


@dataclass(frozen=True, eq=False)
class Methods:
    records: Records
    used: Used
    bql: Bools
    """The BQL records that a method has a say on."""

    def departures(self, method: Found) -> Bools:
        """The records that are not treated as the method says."""
        kind, floor = self.used.scoring.kind, self._floor
        dropped, whole = kind == Kind.DROPPED, np.isnan(floor)
        usual_sd = ~self.used.own_moments
        tests: dict[str, Callable[[], Bools]] = {
            "M1": lambda: dropped,
            "M2": lambda: dropped,
            "M3": lambda: self._below & whole & np.isnan(self._far_end),
            "M4": lambda: self._below & (floor == 0) & ~(self._far_end > 0),
            "M5": lambda: self._at_half & usual_sd,
            "M6": lambda: np.where(self._kept_by_m6, self._at_half & usual_sd, dropped),
            "M7": lambda: self._at_zero & usual_sd,
            "M7+": lambda: self._at_zero & self.used.inflated,
            "interval": lambda: self._below & whole,
        }
        fitting_bql = tests[method]()
        if method in LINEAR_ONLY:
            fitting_bql = fitting_bql & ~self.logged
        limit = self.records.to_concentration(self.records.known_limit)
        # Whether a limit is the right one is for the rules on limits to say.
        as_m2 = (floor > 0) | self.records.has_no_limit
        fitting = as_m2 if method == "M2" else ~np.isclose(floor, limit, _SAME_LIMIT, 0)
        if method == "M1":
            fitting = ~(floor > 0)
        quantified = ~self.bql & (kind == Kind.DENSITY)
        return np.asarray((self.bql & ~fitting_bql & ~self.used.unknown) | (quantified & ~fitting))

    def found(self, planned: BqlMethod | None) -> Found | None:
        """Where two methods coincide, as M5 and M6 may, it is the planned one."""
        if not self.bql.any() or self.used.unknown[self.bql].any():
            return None
        names: tuple[Found, ...] = (*filter(None, [planned]), *get_args(BqlMethod), "interval")
        return next((each for each in names if not self.departures(each).any()), "other")

    @cached_property
    def logged(self) -> Bools:
        return self.used.scoring.lognormal | (self.records.scale != "linear")

    def _lower_end(self, on_scale: Floats) -> Floats:
        """As a concentration, and NaN where it cuts nothing off."""
        end = self.records.to_concentration(on_scale)
        limit = self.records.to_concentration(np.fmax(self.records.known_limit, self.used.limit))
        end = np.where(np.abs(end) <= _AS_GOOD_AS_ZERO * limit, 0, end)
        return np.where(end > np.where(self.logged, 0, _OPEN_END), end, np.nan)

    @cached_property
    def _floor(self) -> Floats:
        return self._lower_end(self.used.scoring.floor)

    @cached_property
    def _far_end(self) -> Floats:
        return self._lower_end(self.used.scoring.lower)

    @cached_property
    def _below(self) -> Bools:
        return np.isin(self.used.scoring.kind, (Kind.BELOW, Kind.INTERVAL))

    @cached_property
    def _at_zero(self) -> Bools:
        scoring = self.used.scoring
        return np.asarray((scoring.kind == Kind.DENSITY) & (np.nan_to_num(scoring.upper) == 0))

    @cached_property
    def _at_half(self) -> Bools:
        records, scoring = self.records, self.used.scoring
        at, half = (
            records.to_concentration(each)
            for each in (scoring.upper, substitute(records, records.known_limit, "half-limit"))
        )
        as_written = (scoring.upper == records.number.values) & holds(
            records, np.arange(len(records)), "half-limit"
        )
        near = np.isclose(at, half, _SAME_LIMIT, 0)
        return np.asarray((scoring.kind == Kind.DENSITY) & (near | as_written))

    @cached_property
    def _kept_by_m6(self) -> Bools:
        """A series may end with a period, or run through it: the reading that fits is taken."""
        scored = self.used.scoring.kind != Kind.DROPPED
        readings = (
            one_of_each_series(self.records, self.bql, scored, by_period=x) for x in (False, True)
        )
        return min(readings, key=lambda kept: int((kept != scored)[self.bql].sum()))


def one_of_each_series(records: Records, is_bql: Bools, scored: Bools, *, by_period: bool) -> Bools:
    """The BQL records that M6 keeps."""
    roles = ("study", "subject", "analyte", "matrix", *["period"] * by_period)
    course = group_by(filter(None, map(records.column, roles)), len(records)).codes
    index = np.flatnonzero(is_bql | scored)
    index = index[np.argsort(course[index], kind="stable")]
    bql, opens = is_bql[index], np.diff(course[index], prepend=-1) != 0
    closes = np.append(opens[1:], True)
    first, last = bql & (opens | ~np.roll(bql, 1)), bql & (closes | ~np.roll(bql, -1))
    series = pd.DataFrame({"opens": opens, "closes": closes, "scored": scored[index]})[bql]
    by_series = series.groupby(np.cumsum(first)[bql])
    leading, trailing = (by_series[n].transform("any").to_numpy() for n in ("opens", "closes"))
    # Without any quantified result, the method does not say which record stays.
    own_choice = scored[index][bql] & (by_series["scored"].cumsum().to_numpy() == 1)
    kept = np.zeros(len(records), bool)
    kept[index[bql]] = np.select([leading & trailing, leading], [own_choice, last[bql]], first[bql])
    return kept


@analysis
def methods(evidence: Evidence) -> Methods:
    records, scored = evidence.records, used(evidence)
    left_out = scored.left_out & ~before_first_dose(evidence)
    in_fit = scored.scoring.kind != Kind.DROPPED
    return Methods(records, scored, truly_bql(evidence) & (in_fit | left_out))


@analysis
def attempted(evidence: Evidence) -> Found | None:
    """The method that a model's code is after, be it written wrongly."""
    code, found = evidence.fit.code, methods(evidence).found(None)
    if code is None or not truly_bql(evidence).any():
        return found
    each = code.treatments
    if found in ("M1", None) and not each.uses_cdf.any():
        return "M3" if code.idle_branch else found
    if found not in (None, "other", "interval"):
        return found
    at_zero = (np.array([each.far_end, each.lowest]) == 0).any(axis=0) & each.uses_cdf
    is_truncated = at_zero.any() or code.combines_probabilities
    if is_truncated and evidence.records.scale == "linear" and found != "interval":
        return "M4"
    return found if found == "interval" else "M3"
