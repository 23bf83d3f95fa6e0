"""The mistakes that a program can make in one record's contribution, as candidates to test."""

import math
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import combinations, product

import numpy as np

from assay_audit.analysis.data.substitution import SUBSTITUTES
from assay_audit.analysis.mistakes.limit_mistakes import LimitMistake, LimitMistakes
from assay_audit.analysis.records import inversion
from assay_audit.analysis.records.comparison import Trial
from assay_audit.analysis.records.recognition import Recognised
from assay_audit.core.arrays import Bools, Floats, Ints
from assay_audit.likelihood import Kind

COMBINED_TIER, FREE_TIER = 3, 4
_POWERS = (*range(3, 17), 20, 25, 30, 40, 50, 99, 100, 200, 300, 307, 308)
_MACHINE_LIMITS = (sys.float_info.epsilon, sys.float_info.min, 5e-324, 2.0**-126)
_LOG_FLOORS = [math.log(each) for each in (*(10.0**-k for k in _POWERS), *_MACHINE_LIMITS)]
_ROUND_FLOORS = (-50, -100, -500, -700, -708, -745, -1000, -1e4, -1e6, -1e10)


@dataclass(frozen=True)
class Draft:
    """A scoring of the records `at`, as the slips have changed it so far."""

    at: Ints
    kind: Ints
    bound: Floats
    sd: Callable[[Floats], Floats] | None = None
    adjust: Callable[[Floats], Floats] | None = None


@dataclass(frozen=True, eq=False)
class Slip:
    rule: str
    """Empty for the use of the right limit where the data state a wrong one."""
    wording: str | LimitMistake
    """It follows 'These records are scored'."""
    change: Callable[[Draft], Draft] = lambda draft: draft
    shows: Callable[[Ints], Bools] | None = None
    """For a slip that is seen in the printed number, and needs no computing."""
    tier: int = 0
    closed: bool = True
    on: tuple[Kind, ...] = (Kind.BELOW, Kind.ABOVE)


Slips = tuple[Slip, ...]


def trial_of(found: Recognised, slips: Slips, at: Ints) -> Trial:
    draft = Draft(at, found.as_data.kind[at], found.as_data.bound[at])
    for slip in slips:
        draft = slip.change(draft)
    scoring = found.form.score(draft.kind, draft.bound, found.comparison.lognormal, at)
    return Trial(scoring, draft.sd, draft.adjust)


def fits(found: Recognised, slips: Slips, at: Ints) -> Bools:
    """Whether these slips together give what was printed."""
    result = np.ones(len(at), bool)
    for slip in slips:
        result &= np.isin(found.as_data.kind[at], slip.on)
    if len(at := at[result]):
        shows = slips[0].shows if slips else None
        result[result] = (
            shows(at) if shows else found.comparison.test(at, trial_of(found, slips, at))[0]
        )
    return result


def candidates(
    found: Recognised, deviates: Bools, reference: Floats
) -> Iterator[tuple[Slips, int]]:
    """Each with its tier, in the order of preference among those that fit alike."""
    densities, others = list(_densities(found)), list(_other_slips(found))
    limits = list(_limits(found, deviates))
    dropped = _dropped(found)
    bql = np.flatnonzero(found.comparable & (found.as_data.kind == Kind.BELOW))
    assert dropped.shows
    everywhere = bool(dropped.shows(bql).all())
    singles = [
        _underflow(found, deviates, reference, improbable=True),
        *densities,
        *([dropped] if everywhere else []),
        *limits,
        *([] if everywhere else [dropped]),
        *others,
        *_wrong_status(found),
        *_offsets(),
        *_free_sds(found, deviates),
        _underflow(found, deviates, reference, improbable=False),
    ]
    yield from (((slip,), slip.tier) for slip in singles)
    intended = Slip("", "", lambda draft: replace(draft, bound=found.right.bound[draft.at]))
    closed = [intended, *(slip for slip in limits if slip.closed)]
    usual = others[:3]
    for pair in (*combinations(usual, 2), *product(closed, (*usual, *densities[:2]))):
        yield pair, COMBINED_TIER


def _densities(found: Recognised) -> Iterator[Slip]:
    records = found.comparison.records

    def measured(where: str, value: Callable[[Draft], Floats]) -> Slip:
        def change(draft: Draft) -> Draft:
            return replace(draft, kind=np.full_like(draft.kind, Kind.DENSITY), bound=value(draft))

        return Slip("substituted-density", f"as measured at {where}", change)

    def at_share(share: float) -> Callable[[Draft], Floats]:
        return lambda draft: records.to_scale(records.to_concentration(draft.bound) * share)

    for rule in ("limit", "half-limit", "limit-over-sqrt2"):
        yield measured(SUBSTITUTES[rule][1], at_share(SUBSTITUTES[rule][0]))
    yield measured("zero", lambda draft: np.zeros(len(draft.at)))
    yield measured("the number in the value column", lambda draft: records.number.values[draft.at])
    for divisor in (3, 4, 10):
        yield measured(f"the limit over {divisor}", at_share(1 / divisor))


def _limits(found: Recognised, deviates: Bools) -> Iterator[Slip]:
    comparison = found.comparison
    is_bql = found.as_data.kind == Kind.BELOW
    low, high = inversion.limits(found, np.flatnonzero(deviates & is_bql))
    expected = np.where(is_bql, found.right.bound, comparison.records.known_limit)
    for mistake in LimitMistakes(
        comparison.records, expected, low, high, bool(comparison.lognormal.any())
    ):

        def change(draft: Draft, mistake: LimitMistake = mistake) -> Draft:
            return replace(draft, bound=mistake.limit(draft.at))

        yield Slip(mistake.rule, mistake, change, None, mistake.tier, mistake.closed, (Kind.BELOW,))


def _other_slips(found: Recognised) -> Iterator[Slip]:
    records = found.comparison.records

    def other_tail(draft: Draft) -> Draft:
        return replace(draft, kind=np.where(draft.kind == Kind.BELOW, Kind.ABOVE, Kind.BELOW))

    def jacobian(draft: Draft) -> Draft:
        limit = records.to_concentration(draft.bound)
        return replace(draft, adjust=lambda log: log - np.log(limit))

    def with_sd(wording: str, sd: Callable[[Floats], Floats], tier: int = 0) -> Slip:
        return Slip("wrong-sd", wording, lambda draft: replace(draft, sd=sd), tier=tier)

    yield with_sd("with the variance in the place of the SD", np.square)
    yield Slip("wrong-tail", "as the probability on the other side of the limit", other_tail)
    yield Slip("jacobian-on-bql", "as a probability divided by the limit", jacobian)
    yield with_sd("with the square root of the SD", np.sqrt)
    yield with_sd("with an SD of 1", np.ones_like)
    yield with_sd("with an SD of zero", np.zeros_like)


def _free_sds(found: Recognised, deviates: Bools) -> Iterator[Slip]:
    codes = found.comparison.records.groups.codes
    at = np.flatnonzero(deviates & (found.as_data.kind == Kind.BELOW))
    for relative in (False, True):
        by_group = inversion.sds(found, at, relative=relative)

        def change(draft: Draft, by_group: Floats = by_group, relative: bool = relative) -> Draft:
            own = by_group[codes[draft.at]]
            return replace(draft, sd=lambda sd: own * (sd if relative else np.ones_like(sd)))

        if len(seen := by_group[np.isfinite(by_group)]):
            about = f"about {np.median(seen):.3g}"
            wording = f"with {about} times the SD" if relative else f"with an SD of {about}"
            yield Slip("wrong-sd", wording, change, tier=FREE_TIER, closed=False)


def _wrong_status(found: Recognised) -> Iterator[Slip]:
    records = found.comparison.records

    def censored(where: str, limit: Callable[[Draft], Floats]) -> Slip:
        def change(draft: Draft) -> Draft:
            return replace(draft, kind=np.full_like(draft.kind, Kind.BELOW), bound=limit(draft))

        return Slip("wrong-status", f"as censored at {where}", change, on=(Kind.DENSITY,))

    def constant(limit: float) -> Callable[[Draft], Floats]:
        return lambda draft: np.full(len(draft.at), limit)

    yield censored("their limit", lambda draft: records.known_limit[draft.at])
    yield censored("their value", lambda draft: draft.bound)
    limits = np.unique(records.known_limit[records.groups.first])
    for limit in limits[np.isfinite(limits)][::-1][:8]:
        shown = f"{records.to_concentration(limit):.4g}, another assay's limit"
        yield censored(shown, constant(limit))


def _offsets() -> Iterator[Slip]:
    for power in (*range(3, 17), 20, 30):

        def change(draft: Draft, log_offset: float = -power * math.log(10)) -> Draft:
            return replace(draft, adjust=lambda log: np.logaddexp(log, log_offset))

        yield Slip("probability-offset", f"with 1e-{power} added to the probability", change)


def _dropped(found: Recognised) -> Slip:
    comparison = found.comparison

    def shows(at: Ints) -> Bools:
        printed = comparison.pointwise.loglik.values[:, at]
        nothing = (comparison.convention.to_log(printed) == 0).all(axis=0)
        return np.asarray(nothing | comparison.pointwise.blank[at])

    def change(draft: Draft) -> Draft:
        return replace(draft, kind=np.full_like(draft.kind, Kind.DROPPED))

    return Slip("bql-dropped", "as nothing: they add no term to the likelihood", change, shows)


def _underflow(found: Recognised, deviates: Bools, reference: Floats, *, improbable: bool) -> Slip:
    """Infinite or floored. It comes first where the right value is low, and last elsewhere."""
    comparison = found.comparison
    floors = np.array([*_LOG_FLOORS, *_ROUND_FLOORS, *_shared_floor(found, deviates, reference)])

    def shows(at: Ints) -> Bools:
        trial = trial_of(found, (), at)
        result = np.ones(len(at), bool)
        for draws in comparison.batches(len(at)):
            reported = comparison.reported(at, draws)
            right = comparison.computed(
                trial, comparison.mean(at, draws).value, comparison.sd(at, draws).value
            )
            with np.errstate(invalid="ignore"):  # Two infinities agree.
                at_floor = (
                    np.isinf(reported.value)
                    & np.isfinite(right)
                    & ((right < -7) | (not improbable))
                )
            offset = comparison.convention.offset(trial.scoring, comparison.records.scale)
            for floor in floors[floors >= np.fmin.reduce(right, axis=None)]:
                for level in (floor, floor + offset):
                    slack = 1e-6 * abs(floor)
                    at_floor |= (
                        (reported.low - slack <= level)
                        & (level <= reported.high + slack)
                        & (right < level)
                    )
            result &= (at_floor | comparison.agreeing(trial, at, draws)).all(axis=0)
        return result

    wording = "as infinite, or at a floor, where the true contribution is finite"
    kinds = (Kind.BELOW, Kind.ABOVE, Kind.DENSITY)
    return Slip("underflow", wording, shows=shows, tier=0 if improbable else 1, on=kinds)


def _shared_floor(found: Recognised, deviates: Bools, reference: Floats) -> list[float]:
    """A low value that is printed for several records whose right values differ and are lower."""
    comparison = found.comparison
    at = np.flatnonzero(deviates)
    printed = comparison.reported(at, slice(1)).value[0]
    lifted = (printed > reference[at]) & (printed < -5)
    values, counts = np.unique(printed[lifted], return_counts=True)
    if not len(values):
        return []
    sharing = reference[at][printed == values[counts.argmax()]]
    return [values[counts.argmax()]] if np.ptp(sharing) > 0.1 else []
