"""Whether the printed subject values, modes and total are those of the model as coded."""

from dataclasses import dataclass, replace

import numpy as np

from assay_audit.analysis.evidence import Evidence, analysis
from assay_audit.analysis.subjects.problems import Computed, evaluating, evaluations, run_of
from assay_audit.core.arrays import Bools, Floats
from assay_audit.estimation.objective import Objective, objective, objective_at, other_modes
from assay_audit.estimation.problem import Method, Problem
from assay_audit.fits.run import Conventions, Reported, Run
from assay_audit.likelihood import Kind
from assay_audit.model.parameters import BlockMatrix, Parameters

SUBJECT_TOLERANCE = 0.01
TOTAL_TOLERANCE = 0.05
_DOUBT = 5
"""Up to this many tolerances, a gap may be the tool's own solver or differences: undetermined."""
_MODE_TOLERANCE = (2e-3, 0.1)
"""The least and the most, in posterior SDs."""
_PLAUSIBLE_MODE = 10
"""A search may end at another mode whose objective is within this of the best."""


@dataclass(frozen=True)
class Yardstick:
    """What the tool printed for the subjects, and how closely it has to be met."""

    run: Run
    reported: Reported
    allowance: Floats | float = 0.0
    """For the rounding of the estimates."""
    mode_tolerance: float = _MODE_TOLERANCE[0]

    @property
    def values(self) -> Floats:
        if self.reported.subjects is None or self.reported.incomparable:
            return np.full(len(self.run.subjects), np.nan)
        return self.reported.subjects

    def tolerance(self, computed: Computed) -> Floats:
        base, error = SUBJECT_TOLERANCE, self.reported.monte_carlo_error
        if error is not None:  # Subjects share a sample's error unevenly.
            base = max(0.25, 8 * error / np.sqrt(len(self.run.subjects)))
        return np.asarray(base + self.reported.subject_rounding + self.allowance + computed.errors)

    def total_tolerance(self, computed: Computed) -> float:
        sampling = 5 * (self.reported.monte_carlo_error or 0)
        growth = max(1, len(self.run.subjects) / 200)
        rounding = self.reported.total_rounding + float(np.sum(self.allowance))
        return TOTAL_TOLERANCE * growth + sampling + rounding + computed.total_error

    def value_gaps(self, computed: Computed) -> Floats:
        """In tolerances. NaN where either side has no number."""
        with np.errstate(invalid="ignore"):  # Both may be infinite.
            gaps = np.abs(computed.values - self.values) / self.tolerance(computed)
        return np.where(computed.values == self.values, 0, gaps)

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

    def gaps(self, computed: Computed) -> Floats:
        """Of the value or the mode, whichever is further off, in tolerances."""
        modes = self.mode_distances(computed.at_modes) / self.mode_tolerance
        return np.asarray(np.fmax(self.value_gaps(computed), modes))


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


@analysis
def agreement(evidence: Evidence) -> Agreement:
    run = run_of(evidence)
    yardstick = Yardstick(run, run.reported or Reported())
    conventions = plausible_conventions(evidence)[0]
    computed = evaluations(evidence).computed(run.coded, conventions)
    with evaluating():
        if conventions.method not in (None, Method.EXACT) and not evidence.fit.stale:
            yardstick, computed = _second_chances(yardstick, conventions, computed)
        yardstick = replace(yardstick, mode_tolerance=_mode_tolerance(yardstick, computed))
        return _judge(yardstick, conventions, computed)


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
    method, offsets = conventions.method or Method.EXACT, conventions.offsets(problem)

    def missed() -> Bools:
        return np.isfinite(yardstick.values) & ~(yardstick.value_gaps(computed) <= 1)

    def with_matches(other: Objective) -> Computed:
        tried = replace(computed, values=other.minus2ll + offsets)
        taken = missed() & (yardstick.value_gaps(tried) <= 1)
        return replace(computed, values=np.where(taken, tried.values, computed.values))

    if missed().any() and reported.modes is not None and method is not Method.FO:
        computed = with_matches(objective_at(problem, method, reported.modes))
    if 0 < missed().sum() <= 1 + problem.subjects // 4:
        for other in other_modes(problem.only(missed()), method, computed.at_modes):
            computed = with_matches(other)
    if reported.parameter_digits < 8 and (missed().any() or _total_is_missed(yardstick, computed)):
        yardstick = replace(yardstick, allowance=_rounding_effect(yardstick, method, computed))
    return yardstick, computed


def _total_is_missed(yardstick: Yardstick, computed: Computed) -> bool:
    total = yardstick.reported.total
    if total is None or yardstick.reported.incomparable or not np.isnan(yardstick.values).all():
        return False
    return not abs(total - computed.values.sum()) <= yardstick.total_tolerance(computed)


def _rounding_effect(yardstick: Yardstick, method: Method, computed: Computed) -> Floats:
    """How far each subject moves when the estimates move within their last digit."""
    problem, found = yardstick.run.coded, computed.at_modes
    generator, moves = np.random.default_rng(0), []
    for _ in range(3):
        nudged = _nudged(problem.parameters, yardstick.reported.parameter_digits, generator)
        moves.append(objective(replace(problem, parameters=nudged), method, found.modes).minus2ll)
    with np.errstate(invalid="ignore"):  # Values may be infinite.
        effect = 2 * np.abs(np.array(moves) - found.minus2ll).max(axis=0)
    return np.where(np.isfinite(effect) & ~found.undetermined, effect, 0)


def _nudged(parameters: Parameters, digits: int, generator: np.random.Generator) -> Parameters:
    def nudge(values: Floats) -> Floats:
        unit = 10 ** (np.floor(np.log10(np.abs(values) + 1e-300)) + 1 - digits)
        return np.where(values == 0, 0, values + unit / 2 * generator.choice([-1, 1], values.shape))

    def blocks(matrix: BlockMatrix) -> BlockMatrix:
        pairs = ((block, nudge(block.covariance)) for block in matrix.blocks)
        return BlockMatrix(
            tuple(b if b.fixed else replace(b, covariance=(c + c.T) / 2) for b, c in pairs)
        )

    free = {p.name: float(nudge(np.array(p.value))) for p in parameters.theta if not p.fixed}
    moved = parameters.with_values(free)
    return replace(moved, omega=blocks(moved.omega), sigma=blocks(moved.sigma))


def _mode_tolerance(yardstick: Yardstick, computed: Computed) -> float:
    """The subjects without censored records show how well the tool's own search converged."""
    distances = yardstick.mode_distances(computed.at_modes)
    known = np.isfinite(distances)
    measured = known & _all_measured(yardstick.run.coded)
    if measured.sum() >= 5:
        noise = 10 * np.quantile(distances[measured], 0.8)
    else:
        noise = 30 * np.median(distances[known]) if known.any() else np.float64(0)
    return float(np.clip(noise, *_MODE_TOLERANCE))


def _judge(yardstick: Yardstick, conventions: Conventions, computed: Computed) -> Agreement:
    found = computed.at_modes
    gaps, printed = yardstick.value_gaps(computed), ~np.isnan(yardstick.values)
    infinite = (yardstick.values == np.inf) & np.isfinite(computed.values)
    doubt = _DOUBT * (1 + yardstick.reported.subject_doubt / yardstick.tolerance(computed))
    undetermined = ~np.isfinite(computed.values + computed.errors) & (
        conventions.method is not None
    )
    if conventions.method not in (None, Method.EXACT):
        undetermined |= found.near_singular | (found.unsettled & ~(gaps <= 1))
        doubt = np.fmax(doubt, np.maximum(found.flattest, 1e-3) ** -2)
    if yardstick.reported.monte_carlo_error is not None:
        doubt = np.fmax(2, 4 * yardstick.reported.monte_carlo_error / yardstick.tolerance(computed))
    if _total_is_missed(yardstick, computed) and conventions.method not in (None, Method.EXACT):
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
    others = other_modes(yardstick.run.coded, conventions.method or Method.EXACT, found)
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
    fallible = 0 < (missed & measured).sum() <= measured.sum() / 4
    unclear = missed & fallible
    if yardstick.reported.modes_are_evidence:
        unclear |= found.unsettled
    return distances <= 1, missed & (not fallible), unclear & ~value_agrees
