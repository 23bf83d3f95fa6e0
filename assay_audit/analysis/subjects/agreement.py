"""Whether the printed subject values, modes and total are those of the model as coded."""

from dataclasses import dataclass, replace

import numpy as np

from assay_audit.analysis.evidence import Evidence, analysis
from assay_audit.analysis.subjects.problems import Computed, evaluating, evaluations, run_of
from assay_audit.analysis.subjects.yardstick import SUBJECT_TOLERANCE, TOTAL_DOUBT, Yardstick
from assay_audit.core.arrays import Bools, Floats
from assay_audit.core.findings import Verdict
from assay_audit.data.numbers import half_unit
from assay_audit.estimation.objective import Objective, objective, objective_at, other_modes
from assay_audit.estimation.problem import Method, Problem
from assay_audit.fits.run import Allowance, Conventions, Reported
from assay_audit.likelihood import Kind
from assay_audit.model.parameters import BlockMatrix, Parameters

_PLAUSIBLE_MODE = 10
"""A search may end at another mode whose objective is within this of the best."""
_SOME = 0.25
"""A tool's search for the modes fails on at most this share of the subjects."""
_ALL_DIGITS = 8
_NUDGES, _WORST_OF_NUDGES = 3, 2
"""Random roundings of the estimates, and the worst rounding's effect over the largest of theirs."""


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

    @property
    def total(self) -> float:
        """As the tool would add up the reproduced values."""
        stand_in = self.conventions.infinite_stand_in
        values = self.computed.values
        return float(
            (values if stand_in is None else np.where(self.infinite, stand_in, values)).sum()
        )

    @property
    def total_verdict(self) -> Verdict | None:
        """None where there is no total to compare, or the subjects already decide."""
        yardstick, reported = self.yardstick, self.yardstick.reported
        is_lost = self.infinite.any() and self.conventions.infinite_stand_in is None
        decided = (self.differs | self.undetermined).any()
        if reported.total is None or reported.incomparable or is_lost or decided:
            return None
        known = np.isfinite(yardstick.values) & (reported.monte_carlo_error is None)
        # A subject that agrees counts as printed, so that small gaps are not judged twice.
        ours = self.total + float((yardstick.values[known] - self.computed.values[known]).sum())
        rounding = float(sum((each.amount * known).sum() for each in reported.allowances))
        gap = _total_gap(yardstick.allowing(Allowance(0, "", rounding)), self.computed, ours)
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
        yardstick = _within_proviso(yardstick, computed)
        if conventions.approximates and not evidence.fit.stale:
            yardstick, computed = _second_chances(yardstick, conventions, computed)
        yardstick = yardstick.with_mode_tolerance(computed.at_modes, _all_measured(run.coded))
        return _judge(yardstick, conventions, computed)


def _within_proviso(yardstick: Yardstick, computed: Computed) -> Yardstick:
    """Where the reader is unsure of the tool's objective, a gap cannot be blamed on the run."""
    reported, proviso = yardstick.reported, yardstick.reported.proviso
    if proviso is None or reported.incomparable:
        return yardstick
    gaps = yardstick.value_gaps(computed)
    if reported.subjects is None:
        gaps = np.array([_total_gap(yardstick, computed, computed.values.sum())])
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
    """The tool may have stopped short of a mode or at another one, or printed few digits."""
    problem, reported = yardstick.run.coded, yardstick.reported
    method, offsets = conventions.method, conventions.offsets(problem)
    assert method

    def missed() -> Bools:
        return np.isfinite(yardstick.values) & ~(yardstick.value_gaps(computed) <= 1)

    def with_matches(other: Objective) -> Computed:
        tried = replace(computed, values=other.minus2ll + offsets)
        taken = missed() & (yardstick.value_gaps(tried) <= 1)
        return replace(computed, values=np.where(taken, tried.values, computed.values))

    if missed().any() and reported.modes is not None and method is not Method.FO:
        computed = with_matches(objective_at(problem, method, reported.modes))
    if 0 < missed().sum() <= 1 + problem.subjects * _SOME:
        for other in other_modes(problem.only(missed()), method, computed.at_modes):
            computed = with_matches(other)
    if reported.parameter_digits < _ALL_DIGITS and (
        missed().any() or _total_is_missed(yardstick, computed)
    ):
        effect = _rounding_effect(yardstick, method, computed)
        reason = f"the estimates' {reported.parameter_digits} printed digits"
        yardstick = yardstick.allowing(Allowance(effect, reason, float(effect.sum())))
    return yardstick, computed


def _total_is_missed(yardstick: Yardstick, computed: Computed) -> bool:
    total = yardstick.reported.total
    if total is None or yardstick.reported.incomparable or not np.isnan(yardstick.values).all():
        return False
    return not _total_gap(yardstick, computed, computed.values.sum()) <= 1


def _total_gap(yardstick: Yardstick, computed: Computed, ours: float) -> float:
    return abs((yardstick.reported.total or 0) - ours) / yardstick.total_tolerance(computed)


def _rounding_effect(yardstick: Yardstick, method: Method, computed: Computed) -> Floats:
    """How far each subject moves when the estimates move within their last digit."""
    problem, found = yardstick.run.coded, computed.at_modes
    generator, moves = np.random.default_rng(0), []
    for _ in range(_NUDGES):
        nudged = _nudged(problem.parameters, yardstick.reported.parameter_digits, generator)
        moves.append(objective(replace(problem, parameters=nudged), method, found.modes).minus2ll)
    with np.errstate(invalid="ignore"):  # Values may be infinite.
        effect = _WORST_OF_NUDGES * np.abs(np.array(moves) - found.minus2ll).max(axis=0)
    return np.where(np.isfinite(effect) & ~found.undetermined, effect, 0)


def _nudged(parameters: Parameters, digits: int, generator: np.random.Generator) -> Parameters:
    def nudge(values: Floats) -> Floats:
        return np.asarray(
            values + half_unit(values, digits) * generator.choice([-1, 1], values.shape)
        )

    def blocks(matrix: BlockMatrix) -> BlockMatrix:
        pairs = ((block, nudge(block.covariance)) for block in matrix.blocks)
        return BlockMatrix(
            tuple(b if b.fixed else replace(b, covariance=(c + c.T) / 2) for b, c in pairs)
        )

    free = {p.name: float(nudge(np.array(p.value))) for p in parameters.theta if not p.fixed}
    moved = parameters.with_values(free)
    return replace(moved, omega=blocks(moved.omega), sigma=blocks(moved.sigma))


def _judge(yardstick: Yardstick, conventions: Conventions, computed: Computed) -> Agreement:
    found = computed.at_modes
    gaps, printed = yardstick.value_gaps(computed), ~np.isnan(yardstick.values)
    infinite = (yardstick.values == np.inf) & np.isfinite(computed.values)
    doubt = yardstick.doubt(computed, approximated=conventions.approximates)
    undetermined = ~np.isfinite(computed.values + computed.errors) & bool(conventions.method)
    if conventions.approximates:
        undetermined |= found.near_singular | (found.unsettled & ~(gaps <= 1))
        if _total_is_missed(yardstick, computed):
            undetermined |= _could_explain_total(yardstick, conventions, computed)
    modes_agree, modes_differ, modes_unclear = _judge_modes(yardstick, found, gaps <= 1)
    differs = ((printed & (gaps > doubt) & ~undetermined) | modes_differ) & ~infinite
    undetermined = (undetermined | (gaps > 1) | modes_unclear) & ~differs & ~infinite
    agrees = ((gaps <= 1) | modes_agree) & ~differs & ~undetermined & ~infinite
    return Agreement(conventions, computed, yardstick, agrees, differs, undetermined, infinite)


def _could_explain_total(
    yardstick: Yardstick, conventions: Conventions, computed: Computed
) -> Bools:
    """The subjects with several modes, if a choice among them can move the total far enough."""
    found = computed.at_modes
    others = other_modes(yardstick.run.coded, conventions.method or conventions.modes_by, found)
    with np.errstate(invalid="ignore"):  # Values may be infinite.
        moves = np.array([each.minus2ll - found.minus2ll for each in (found, *others)])
        gap = (yardstick.reported.total or 0) - computed.values.sum()
    moves = np.where(moves < _PLAUSIBLE_MODE, np.sign(gap) * moves, 0).max(axis=0)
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
