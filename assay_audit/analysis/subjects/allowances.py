"""How far the software's own errors can move each subject's objective, by calculation."""

from dataclasses import replace

import numpy as np

from assay_audit.analysis.subjects.problems import Computed
from assay_audit.core.arrays import Bools, Floats
from assay_audit.data.numbers import half_unit
from assay_audit.estimation.by_row import at_etas
from assay_audit.estimation.objective import Objective, objective
from assay_audit.estimation.problem import Method, Problem
from assay_audit.fits.run import Allowance, SolverError
from assay_audit.model.parameters import BlockMatrix, Parameters
from assay_audit.model.syntax import Assign, Name

_NUDGES, _WORST_OF_NUDGES = 4, 2
"""Random roundings of the estimates, and the worst rounding's effect over the largest of theirs."""
_LAST_STEP, _LONGEST_LAST_STEP = 0.1, 0.3
"""Of the way that is left to the mode, and in -2 log L."""
_STEPS_ADD_UP = 10
"""A solver bounds the error of one step. That of an amount is up to this many times as large."""


def for_stopping_short(at_modes: Objective, stopped: Objective, missed: Bools) -> Allowance:
    """The printed etas are no mode, so the search was under way and may have taken a last step."""
    with np.errstate(invalid="ignore"):  # Values may be infinite.
        short = np.nan_to_num(np.abs(stopped.minus2ll - at_modes.minus2ll), posinf=0)
    amount = np.minimum(_LAST_STEP * short, _LONGEST_LAST_STEP) * missed
    return Allowance(
        amount, "a search that stopped short of the mode", float(np.linalg.norm(amount))
    )


def for_digits(problem: Problem, method: Method, computed: Computed, digits: int) -> Allowance:
    """The estimates move within their last digit."""
    found, generator, moves = computed.at_modes, np.random.default_rng(0), []
    for _ in range(_NUDGES):
        nudged = replace(problem, parameters=_nudged(problem.parameters, digits, generator))
        with np.errstate(invalid="ignore"):  # Values may be infinite.
            moves.append(objective(nudged, method, found.modes).minus2ll - found.minus2ll)
    effects = _WORST_OF_NUDGES * np.where(np.isfinite(moves) & ~found.undetermined, moves, 0)
    each = np.abs(effects).max(axis=0)
    in_total = np.abs(effects.sum(axis=1)).max() + np.linalg.norm(each)
    return Allowance(each, f"the estimates' {digits} printed digits", float(in_total))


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


def for_solver(problem: Problem, computed: Computed, error: SolverError) -> list[Allowance]:
    """The amounts that the observations read are off by the solver's tolerances."""
    found = computed.at_modes
    problem = replace(problem.within(found.subpopulation), correlation=None)
    model, true = problem.model, at_etas(problem, found.modes).loglik

    def effect(factor: float, shift: float) -> Floats:
        off = [Assign(x.amount, Name(x.amount) * factor + shift) for x in model.compartments]
        moved = replace(problem, model=replace(model, observation=(*off, *model.observation)))
        with np.errstate(invalid="ignore"):  # Values may be infinite.
            change = np.nan_to_num(at_etas(moved, found.modes).loglik - true, posinf=0, neginf=0)
        return np.asarray(2 * np.bincount(problem.events.subject, abs(change), problem.subjects))

    loose, tiny = effect(1 + _STEPS_ADD_UP * error.relative, 0), effect(1, error.absolute)
    absolute = f"amounts near the solver's absolute tolerance of {error.absolute:g}"
    return [
        Allowance(loose, f"the solver's tolerance, {error.setting}", float(np.linalg.norm(loose))),
        Allowance(tiny, absolute, float(tiny.sum()), doubted=_STEPS_ADD_UP * tiny),
    ]
