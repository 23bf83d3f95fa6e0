"""Whether the printed subject values, modes and total are those of the model as coded."""

from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import combinations

import numpy as np

from assay_audit.analysis.evidence import Evidence, analysis
from assay_audit.analysis.subjects.allowances import for_digits, for_solver, for_stopping_short
from assay_audit.analysis.subjects.flat import is_narrow, within_ranges
from assay_audit.analysis.subjects.problems import Computed, evaluating, evaluations, run_of
from assay_audit.analysis.subjects.yardstick import SUBJECT_TOLERANCE, TOTAL_DOUBT, Yardstick
from assay_audit.core.arrays import Bools, Floats
from assay_audit.core.findings import Verdict
from assay_audit.estimation.objective import Objective, objective_at, other_modes
from assay_audit.estimation.problem import AT_ZERO, Method, Problem
from assay_audit.fits.run import Allowance, Conventions, Reported
from assay_audit.likelihood import Kind

_PLAUSIBLE_MODE = 10
"""A search may end at another mode whose objective is within this of the best."""
_MOST_CHOICES = 10
"""Among more choices of modes, one would meet a wrong total by chance too often."""
_SOME = 0.25
"""A tool's search for the modes fails on at most this share of the subjects."""
_ALL_DIGITS = 8


@dataclass(frozen=True, eq=False)
class Agreement:
    """Masks have one entry a subject. One without anything printed may be in none."""

    conventions: Conventions
    computed: Computed
    yardstick: Yardstick
    agrees: Bools
    differs: Bools
    undetermined: Bools
    infinite: Bools
    """The tool's value is infinite, and the true one is not."""
    ranges: Floats
    """The lowest and highest value at which a search may stop; NaN but for flat subjects."""

    @property
    def total(self) -> float:
        """As the tool would add up the reproduced values."""
        stand_in = self.conventions.infinite_stand_in
        values = self.computed.values
        counted = values if stand_in is None else np.where(self.infinite, stand_in, values)
        return float(counted.sum()) + self.yardstick.run.coded.penalty

    @property
    def total_verdict(self) -> Verdict | None:
        """None where there is no total to compare, or the subjects already decide."""
        yardstick, reported = self.yardstick, self.yardstick.reported
        is_lost = self.infinite.any() and self.conventions.infinite_stand_in is None
        decided = (self.differs | self.undetermined).any()
        if reported.total is None or reported.incomparable or is_lost or decided:
            return None
        known = np.isfinite(yardstick.values) & (reported.monte_carlo_error is None)
        # Small gaps of the subjects are not judged twice. Those that needed an allowance are.
        declared = (yardstick.run.reported or reported).allowances
        rounding = np.broadcast_to(sum(each.amount for each in declared), known.shape)[known]
        gaps, slack = (yardstick.values - self.computed.values)[known], SUBJECT_TOLERANCE + rounding
        ours = self.total - yardstick.run.coded.penalty + float(gaps.clip(-slack, slack).sum())
        # A flat subject may have another value in the total than it has on its own.
        room = np.where(is_narrow(self.ranges), self.ranges - self.computed.values, 0).sum(axis=1)
        ours += np.clip(yardstick.subjects_total - ours, *room)
        gap = yardstick.allowing(Allowance(0, "", float(rounding.sum()))).total_gap(
            self.computed, ours
        )
        return (
            Verdict.PASS if gap <= 1 else Verdict.INCOMPLETE if gap <= TOTAL_DOUBT else Verdict.FAIL
        )


@analysis
def agreement(evidence: Evidence) -> Agreement:
    run = run_of(evidence)
    yardstick = Yardstick(run, run.reported or Reported())
    conventions = plausible_conventions(evidence)[0]
    computed = evaluations(evidence).computed(run.coded, conventions)
    with evaluating():
        if conventions.method and not evidence.fit.stale:
            yardstick, computed = _second_chances(yardstick, conventions, computed)
        ranges = np.full((2, len(run.subjects)), np.nan)
        if conventions.approximates and conventions.method not in AT_ZERO and run.reported:
            missed = yardstick.missed(computed) | yardstick.misses_total(computed)
            computed, ranges = within_ranges(yardstick, conventions, computed, missed)
        yardstick = _within_proviso(yardstick, computed)
        yardstick = yardstick.with_mode_tolerance(computed.at_modes, _all_measured(run.coded))
        yardstick = yardstick.with_stray_samples(computed)
        return _doubting_total(_judge(yardstick, conventions, computed, ranges))


def _doubting_total(found: Agreement) -> Agreement:
    """The tool may print subjects at other modes than those that its total was summed at."""
    yardstick, method = found.yardstick, found.conventions.method
    searches = found.conventions.approximates and method not in AT_ZERO
    if not searches or yardstick.has_total_alone or found.total_verdict != Verdict.FAIL:
        return found
    moves = _moves(yardstick.run.coded, found.conventions.modes_by, found.computed.at_modes)
    several = np.abs(moves).max(axis=0) > SUBJECT_TOLERANCE
    return replace(found, undetermined=several, agrees=found.agrees & ~several)


def _within_proviso(yardstick: Yardstick, computed: Computed) -> Yardstick:
    """Where the reader is unsure of the tool's objective, a gap cannot be blamed on the run."""
    reported, proviso = yardstick.reported, yardstick.reported.proviso
    if proviso is None or reported.incomparable:
        return yardstick
    gaps = yardstick.value_gaps(computed)
    if reported.subjects is None:
        gaps = np.array([yardstick.total_gap(computed)])
    gaps = gaps[np.isfinite(gaps)]
    if len(gaps) and np.mean(gaps <= 1) >= proviso.share:
        return yardstick
    return replace(yardstick, reported=replace(reported, incomparable=proviso.reason))


def _all_measured(problem: Problem) -> Bools:
    kind = problem.scoring.kind
    return problem.subjects_of(kind == Kind.DENSITY) & ~problem.subjects_of(kind > Kind.DENSITY)


@analysis
def plausible_conventions(evidence: Evidence) -> list[Conventions]:
    """Those that fit the subjects without censored records, which no wrong limit moves.

    The one that fits the other subjects best comes first.
    """
    run = run_of(evidence)
    if not run.other_conventions or run.reported is None:
        return [run.conventions]
    yardstick, measured, misfits = Yardstick(run, run.reported), _all_measured(run.coded), {}
    for conventions in (run.conventions, *run.other_conventions):
        computed = evaluations(evidence).computed(run.coded, conventions)
        gaps = np.nan_to_num(yardstick.value_gaps(computed), nan=1e9, posinf=1e9)
        missed = gaps > 1
        misfits[conventions] = missed[measured].sum(), missed.sum(), np.median(gaps)
    ranked = sorted(misfits, key=misfits.__getitem__)
    return [each for each in ranked if misfits[each][0] == misfits[ranked[0]][0]]


def _second_chances(
    yardstick: Yardstick, conventions: Conventions, computed: Computed
) -> tuple[Yardstick, Computed]:
    """The tool may have stopped short of a mode or at another one, or have errors of its own."""
    problem, reported, method = yardstick.run.coded, yardstick.reported, conventions.method
    assert method

    def is_missed() -> bool:
        return bool(yardstick.missed(computed).any()) or yardstick.misses_total(computed)

    def with_matches(other: Objective) -> Computed:
        tried = replace(computed, values=other.minus2ll + conventions.offsets(problem))
        taken = yardstick.missed(computed) & (yardstick.value_gaps(tried) <= 1)
        return replace(computed, values=np.where(taken, tried.values, computed.values))

    searches = conventions.approximates and method not in AT_ZERO
    if searches and yardstick.missed(computed).any() and reported.modes is not None:
        stopped = objective_at(problem, method, reported.modes)
        computed = with_matches(stopped)
        missed = yardstick.missed(computed)
        yardstick = yardstick.allowing(for_stopping_short(computed.at_modes, stopped, missed))
        computed = with_matches(stopped)
    if is_missed() and reported.solver:
        yardstick = yardstick.allowing(*for_solver(problem, computed, reported.solver))
    if is_missed() and reported.parameter_digits < _ALL_DIGITS:
        allowance = for_digits(problem, method, computed, reported.parameter_digits)
        yardstick = yardstick.allowing(allowance)
    missed = yardstick.missed(computed)
    if searches and 0 < missed.sum() <= 1 + problem.subjects * _SOME:
        for other in other_modes(problem.only(missed), method, computed.at_modes):
            computed = with_matches(other)
    if searches and yardstick.misses_total(computed):
        computed = _at_other_modes(yardstick, method, computed)
    return yardstick, computed


@lru_cache(maxsize=1)
def _moves(problem: Problem, method: Method, found: Objective) -> Floats:
    """What other searches add to each subject's value: searches by subjects."""
    others = other_modes(problem, method, found)
    with np.errstate(invalid="ignore"):  # Values may be infinite.
        moves = np.array([each.minus2ll - found.minus2ll for each in (found, *others)])
    return np.where(moves < _PLAUSIBLE_MODE, moves, 0)


def _at_other_modes(yardstick: Yardstick, method: Method, computed: Computed) -> Computed:
    """With one or two subjects at another mode, if that gives the total and is no chance."""
    moves = _moves(yardstick.run.coded, method, computed.at_modes)
    places = np.argwhere(np.abs(moves) > SUBJECT_TOLERANCE)
    singles = {(at, round(moves[search, at], 2)): moves[search, at] for search, at in places}
    choices = [{at: move} for (at, _), move in singles.items()]
    choices += [a | b for a, b in combinations(choices[:_MOST_CHOICES], 2) if a.keys() != b.keys()]
    for choice in choices[: _MOST_CHOICES * (len(singles) <= _MOST_CHOICES)]:
        values = computed.values.copy()
        values[list(choice)] += list(choice.values())
        if not yardstick.misses_total(tried := replace(computed, values=values)):
            return tried
    return computed


def _judge(
    yardstick: Yardstick, conventions: Conventions, computed: Computed, ranges: Floats
) -> Agreement:
    found = computed.at_modes
    gaps, printed = yardstick.value_gaps(computed), ~np.isnan(yardstick.values)
    infinite = (yardstick.values == np.inf) & np.isfinite(computed.values)
    doubt = yardstick.doubt(computed, approximated=conventions.approximates)
    undetermined = ~np.isfinite(computed.values + computed.errors) & bool(conventions.method)
    if conventions.approximates:
        unstable = found.near_singular | ~np.isnan(ranges[0])
        missed = ~(gaps <= 1) & (printed | yardstick.misses_total(computed))
        undetermined |= unstable & ~is_narrow(ranges) & ~(gaps <= 1) | found.undetermined & missed
        if yardstick.misses_total(computed) and conventions.method not in AT_ZERO:
            undetermined |= _could_explain_total(yardstick, conventions, computed)
    modes_agree, modes_differ, modes_unclear = _judge_modes(yardstick, found, gaps <= 1)
    differs = ((printed & (gaps > doubt) & ~undetermined) | modes_differ) & ~infinite
    undetermined = (undetermined | (gaps > 1) | modes_unclear) & ~differs & ~infinite
    agrees = ((gaps <= 1) | modes_agree) & ~differs & ~undetermined & ~infinite
    return Agreement(
        conventions, computed, yardstick, agrees, differs, undetermined, infinite, ranges
    )


def _could_explain_total(
    yardstick: Yardstick, conventions: Conventions, computed: Computed
) -> Bools:
    """The subjects with several modes, if a choice among them can move the total far enough."""
    method, gap = conventions.modes_by, yardstick.subjects_total - float(computed.values.sum())
    moves = (np.sign(gap) * _moves(yardstick.run.coded, method, computed.at_modes)).max(axis=0)
    reach = moves.sum() + yardstick.total_tolerance(computed)
    return np.asarray((moves > SUBJECT_TOLERANCE) & (abs(gap) <= reach))


def _judge_modes(yardstick: Yardstick, found: Objective, value_agrees: Bools) -> tuple[Bools, ...]:
    """The modes that agree, differ and are unclear.

    A few misses among the subjects without censored records show that the tool's search can
    fail. A miss then proves nothing, and an agreeing value outweighs it.
    """
    distances = yardstick.mode_distances(found) / yardstick.mode_tolerance
    missed, measured = distances > 1, _all_measured(yardstick.run.coded)
    fallible = 0 < (missed & measured).sum() <= measured.sum() * _SOME
    unclear = missed & fallible
    if yardstick.reported.modes_are_evidence:
        unclear |= found.unsettled
    return distances <= 1, missed & (not fallible), unclear & ~value_agrees
