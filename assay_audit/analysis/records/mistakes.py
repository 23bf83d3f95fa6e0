"""Testing mistakes on printed records, and the mistakes that only such records can show."""

import math
import sys
from collections.abc import Callable, Iterator
from functools import partial
from itertools import combinations, product

import numpy as np

from assay_audit.analysis.mistakes import catalogue
from assay_audit.analysis.mistakes.limits import LimitMistakes
from assay_audit.analysis.mistakes.mistake import (
    CENSORED,
    HIGHEST_FLOOR,
    LIMIT_RULES,
    Mistake,
    scored_with,
)
from assay_audit.analysis.mistakes.search import Tier
from assay_audit.analysis.records import inversion
from assay_audit.analysis.records.comparison import ARITHMETIC
from assay_audit.analysis.records.recognition import Recognised
from assay_audit.core.arrays import Bools, Floats, Ints
from assay_audit.likelihood import Kind, Scoring

_POWERS = (*range(3, 17), 20, 25, 30, 40, 50, 99, 100, 200, 300, 307, 308)
_MACHINE_LIMITS = (sys.float_info.epsilon, sys.float_info.min, 5e-324, 2.0**-126)
_LOG_FLOORS = [math.log(each) for each in (*(10.0**-k for k in _POWERS), *_MACHINE_LIMITS)]
_ROUND_FLOORS = (-50, -100, -500, -700, -708, -745, -1000, -1e4, -1e6, -1e10)
_IMPROBABLE = -7
"""A log contribution under the highest usual floor, 0.001. An infinity there is underflow first."""
_APART = 0.1
"""Records whose log contributions are this far apart are not printed alike by rounding."""
_EARLY_UNDERFLOW, _LATE_UNDERFLOW = (
    Mistake(
        "underflow",
        "as infinite, or at a floor, where the true contribution is finite",
        kinds={kind: kind for kind in (*CENSORED, Kind.DENSITY)},
        tier=tier,
    )
    for tier in (Tier.USUAL, Tier.PLAUSIBLE)
)

Mistakes = tuple[Mistake, ...]


class RecordTest:
    """`reference` is each record's right contribution."""

    def __init__(self, found: Recognised, deviates: Bools, reference: Floats) -> None:
        self._found, self._comparison = found, found.comparison
        self._records, self._bql = found.comparison.records, found.as_data.kind == Kind.BELOW
        self._deviating_bql = np.flatnonzero(deviates & self._bql)
        shared = self._shared_floor(np.flatnonzero(deviates), reference)
        self._floors = np.array([*_LOG_FLOORS, *_ROUND_FLOORS, *shared])
        self._seen_in_print: dict[Mistake, Callable[[Ints], Bools]] = {
            catalogue.DROPPED: self._comparison.adds_nothing,
            _EARLY_UNDERFLOW: partial(self._underflows, _IMPROBABLE),
            _LATE_UNDERFLOW: partial(self._underflows, np.inf),
        }

    def scoring(self, mistakes: Mistakes, at: Ints) -> Scoring:
        found, made = self._found, ((each, np.ones(len(at), bool)) for each in mistakes)
        score = partial(found.form.score, lognormal=self._comparison.lognormal, at=at)
        right = found.as_data.kind[at], found.as_data.bound[at]
        return scored_with(made, self._records, at, right, score)

    def fits(self, mistakes: Mistakes, at: Ints) -> Bools:
        """Whether these mistakes together give what was printed."""
        result: Bools = np.all([m.strikes(self._found.as_data.kind[at]) for m in mistakes], axis=0)
        if len(at := at[result]):
            seen = self._seen_in_print.get(mistakes[0])
            result[result] = (
                seen(at) if seen else self._comparison.test(at, self.scoring(mistakes, at))[0]
            )
        return result

    def candidates(self) -> Iterator[Mistakes]:
        """In the order of preference among those that fit alike."""
        found, records = self._found, self._records
        expected = np.where(self._bql, found.right.bound, records.known_limit)
        seen = inversion.limits(found, self._deviating_bql)
        limits = list(LimitMistakes(records, expected, *seen, self._comparison.lognormal.any()))
        none_adds = self._comparison.adds_nothing(
            np.flatnonzero(found.comparable & self._bql)
        ).all()
        known = catalogue.catalogue(records, limits, LIMIT_RULES if none_adds else ())
        yield from zip((_EARLY_UNDERFLOW, *known, *self._free_sds(), _LATE_UNDERFLOW))
        # No mistake, and so no rule: the right limit is used where the data state a wrong one.
        closed = [Mistake("", "", found.right.bound.take), *(m for m in limits if m.closed)]
        usual = (catalogue.VARIANCE, catalogue.OTHER_TAIL, catalogue.JACOBIAN)
        yield from combinations(usual, 2)
        yield from product(closed, (*usual, catalogue.AT_LIMIT, catalogue.AT_HALF))

    def _free_sds(self) -> Iterator[Mistake]:
        for power, how in enumerate(
            ("with an SD of about {:.3g}", "with about {:.3g} times the SD")
        ):
            by_group = inversion.sds(self._found, self._deviating_bql, relative=bool(power))
            if len(seen := by_group[np.isfinite(by_group)]):
                free = partial(Mistake, "wrong-sd", tier=Tier.FREE, closed=False, sd_power=power)
                factor = by_group[self._records.groups.codes]
                yield free(how.format(np.median(seen)), sd_factor=factor)

    def _underflows(self, infinite_under: float, at: Ints) -> Bools:
        """Whether records are floored, or are infinite where the right value is under a bound."""
        comparison, scoring, result = self._comparison, self.scoring((), at), np.ones(len(at), bool)
        offset = comparison.offset(scoring)
        for draws in comparison.batches(len(at)):
            reported = comparison.reported(at, draws)
            mean, sd = comparison.mean(at, draws).value, comparison.sd(at, draws).value
            right = comparison.computed(scoring, mean, sd)
            at_floor = np.isinf(reported.value) & np.isfinite(right) & (right < infinite_under)
            for floor in self._floors[self._floors >= np.fmin.reduce(right, axis=None)]:
                slack = ARITHMETIC * abs(floor)
                for level in (floor, floor + offset):
                    within = (reported.low - slack <= level) & (level <= reported.high + slack)
                    at_floor |= within & (right < level)
            result &= (at_floor | comparison.agreeing(scoring, at, draws)).all(axis=0)
        return result

    def _shared_floor(self, at: Ints, reference: Floats) -> list[float]:
        """A low value that several records share, whose right values differ and are lower."""
        printed = self._comparison.reported(at, slice(1)).value[0]
        lifted = (printed > reference[at]) & (printed < HIGHEST_FLOOR)
        values, counts = np.unique(printed[lifted], return_counts=True)
        commonest = values[np.argsort(-counts, kind="stable")[:1]]
        return [each for each in commonest if np.ptp(reference[at][printed == each]) > _APART]
