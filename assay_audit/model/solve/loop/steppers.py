"""Single steps of differential equations. Each lane has a step size of its own.

A step goes from `state`, whose slope is the first of the `stages`. It leaves its end in `amounts`,
the slope there in `slope`, and an error of fifth order in the last of the `stages`.
"""

import numpy as np

from assay_audit.core.arrays import Floats
from assay_audit.model.solve.layout import STAGES
from assay_audit.model.solve.loop.lanes import (
    Lanes,
    Machine,
    absolute,
    compiled,
    lanes,
    larger,
    load,
    store,
)
from assay_audit.model.solve.loop.registers import copy, run


def _table(*rows: list[float]) -> Floats:
    return np.array([row + [0.0] * (STAGES - len(row)) for row in rows])


_DORMAND_PRINCE = _table(
    [1 / 5],
    [3 / 40, 9 / 40],
    [44 / 45, -56 / 15, 32 / 9],
    [19372 / 6561, -25360 / 2187, 64448 / 6561, -212 / 729],
    [9017 / 3168, -355 / 33, 46732 / 5247, 49 / 176, -5103 / 18656],
    [35 / 384, 0, 500 / 1113, 125 / 192, -2187 / 6784, 11 / 84],
    [71 / 57600, 0, -71 / 16695, 71 / 1920, -17253 / 339200, 22 / 525, -1 / 40],
)

# Di Marzo's RODAS5, in the form of Hairer and Wanner.
_DIAGONAL = 0.19
# fmt: off
_LAST = [-14.09640773051259, 6.925207756232704, -41.47510893210728, 2.343771018586405,
         24.13215229196062]
_POINTS = _table(
    [2.0],
    [3.040894194418781, 1.041747909077569],
    [2.576417536461461, 1.622083060776640, -0.9089668560264532],
    [2.760842080225597, 1.446624659844071, -0.3036980084553738, 0.2877498600325443],
    _LAST, [*_LAST, 1], [*_LAST, 1, 1], [*_LAST, 1, 1, 1],
)
_COUPLING = _table(
    [],
    [-10.31323885133993],
    [-21.04823117650003, -7.234992135176716],
    [32.22751541853323, -4.943732386540191, 19.44922031041879],
    [-20.69865579590063, -8.816374604402768, 1.260436877740897, -0.7495647613787146],
    [-46.22004352711257, -17.49534862857472, -289.6389582892057, 93.60855400400906,
     318.3822534212147],
    [34.20013733472935, -14.15535402717690, 57.82335640988400, 25.83362985412365,
     1.408950972071624, -6.551835421242162],
    [42.57076742291101, -13.80770672017997, 93.98938432427124, 18.77919633714503,
     -31.58359187223370, -6.685968952921985, -5.810979938412932],
)
# fmt: on


@compiled
def _combine(
    m: Machine, target: int, base: int, factor: Lanes, weights: Floats, first: int, terms: int
) -> None:
    """The base, if any, plus a multiple of a weighted sum of stages."""
    r, size = m.r, m.size_state
    stages = m.stages + first * size
    for at in range(size):
        total = lanes(0.0)
        for stage in range(terms):
            total += weights[stage] * load(r, stages + stage * size + at)
        store(r, target + at, factor * total + load(r, base + at if base else 0))


@compiled
def explicit(m: Machine, step: Lanes) -> Lanes:
    """Gives an estimate of each lane's fastest rate."""
    r, size = m.r, m.size_state
    last = m.stages + (STAGES - 1) * size
    for stage in range(1, 7):
        if stage == 6:
            copy(m, last, m.amounts, size)
        _combine(m, m.amounts, m.state, step, _DORMAND_PRINCE[stage - 1], 0, stage)
        run(m, m.do_slope)
        copy(m, m.stages + stage * size, m.slope, size)
    moved, turned = lanes(1e-300), lanes(0.0)
    for at in range(m.size_amounts):
        moved = larger(moved, absolute(load(r, m.amounts + at) - load(r, last + at)))
        turned = larger(turned, absolute(load(r, m.slope + at) - load(r, m.stages + 5 * size + at)))
    _combine(m, last, 0, step, _DORMAND_PRINCE[6], 0, 7)
    return turned / moved


@compiled
def implicit(m: Machine, step: Lanes) -> Lanes:
    size, inverse = m.size_state, 1.0 / step
    store(m.r, m.shift, inverse / _DIAGONAL)
    run(m, m.do_step)
    copy(m, m.slope, m.stages, size)
    for stage in range(1, STAGES):
        _combine(m, m.slope, m.slope, inverse, _COUPLING[stage - 1], 1, stage - 1)
        run(m, m.do_solve)
        copy(m, m.stages + stage * size, m.solved, size)
        _combine(m, m.amounts, m.state, lanes(1.0), _POINTS[stage - 1], 1, stage)
        run(m, m.do_slope)
    run(m, m.do_fastest)
    return load(m.r, m.fastest)
