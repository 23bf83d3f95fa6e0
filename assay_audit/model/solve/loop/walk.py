"""The walk over the rows of some lanes. A lane past its last row idles there."""

import math

from assay_audit.model.solve.layout import Field, Status, Unit
from assay_audit.model.solve.loop.lanes import (
    Lanes,
    Machine,
    compiled,
    integer_at,
    jump,
    lanes,
    larger,
    load,
    number_at,
    set_number,
    some,
    store,
    where,
)
from assay_audit.model.solve.loop.registers import clear, copy, fetch, of_row, run, run_on, set_time
from assay_audit.model.solve.loop.timeline import cancel, go_to, rounding, set_switches
from assay_audit.model.solve.tape import LANES

_UNIT_SIZE = len(Unit)


def walk(m: Machine, first_block: int) -> None:
    """The longest blocks come first, so the workers take their turns forth and back."""
    block, gap = first_block, 2 * (m.workers - first_block) - 1
    while block * LANES < m.lane_count and not m.status:
        _start(m, block)
        _sweep(m)
        block, gap = block + gap, 2 * m.workers - gap


@compiled
def _start(m: Machine, block: int) -> None:
    r = m.r
    for lane in range(LANES):
        number = min(block * LANES + lane, m.lane_count - 1)
        unit = number // m.points * _UNIT_SIZE
        first = integer_at(m.units, unit + Unit.FIRST_ROW.value) * m.row_size
        last = first + (integer_at(m.units, unit + Unit.ROWS.value) - 1) * m.row_size
        slot = integer_at(m.units, unit + Unit.FIRST_RECORD.value) * m.points + number % m.points
        given = integer_at(m.units, unit + Unit.VARIANT.value) * m.size_given
        span = number_at(m.table, last) - number_at(m.table, first)
        set_number(r, m.rows * LANES + lane, first)
        set_number(r, m.last_rows * LANES + lane, last)
        set_number(r, m.slots * LANES + lane, slot)
        for at in range(m.size_slowest):
            set_number(r, (m.slowest + at) * LANES + lane, 1 / max(span, 1.0))
        for at in range(m.size_given):
            set_number(r, (m.given + at) * LANES + lane, number_at(m.variants, given + at))
        for at in range(m.size_etas):
            eta = number_at(m.random_effects, number * m.size_etas + at)
            set_number(r, (m.etas + at) * LANES + lane, eta)
    fetch(m, m.fixed_columns, Field.COLUMNS.value, m.size_fixed_columns)
    run(m, m.do_subject)
    clear(m, m.next_carried, m.size_next_carried)
    clear(m, m.switches, m.size_switches)
    clear(m, m.amounts, m.size_amounts)
    clear(m, m.evidence, m.size_evidence + m.size_peaks)
    if m.size_step:
        store(r, m.step, math.inf)
    set_time(m, m.origin, lanes(0.0))
    m.base = m.top = m.first_switch = m.has_system = 0


@compiled
def _sweep(m: Machine) -> None:
    r, active, is_first = m.r, lanes(1.0), True
    while some(active) and not m.status:
        time, acts = of_row(m, Field.TIME), active & of_row(m, Field.ACTS)
        reset = lanes(is_first)
        if some(acts):
            reset |= acts & of_row(m, Field.RESET)
        target, moves = where(reset, load(r, m.now), time), m.states > 0 and not is_first
        if m.size_earlier_amounts:
            run_on(m, m.do_remember, lanes(1.0))
        if moves and not m.next_row_governs:
            go_to(m, target, 1)
        copy(m, m.carried, m.next_carried, m.size_carried)
        fetch(m, m.columns, Field.COLUMNS.value + m.size_fixed_columns, m.size_columns)
        store(r, m.row_time, time)
        if moves and m.next_row_governs:
            go_to(m, target, 1)
        _take_row(m, time, acts, reset)
        _observe(m, active)
        rows = load(r, m.rows)
        active, is_first = rows < load(r, m.last_rows), False
        store(r, m.rows, rows + active * m.row_size)


@compiled
def _take_row(m: Machine, time: Lanes, acts: Lanes, reset: Lanes) -> None:
    set_time(m, m.now, time)
    set_switches(m, time - rounding(time))
    if some(reset):
        run_on(m, m.do_reset, reset)
        cancel(m, reset, lanes(-1.0))
    if not some(acts):
        return
    emptied = where(acts, of_row(m, Field.EMPTIED), -1.0)
    if some(emptied >= 0.0):
        run_on(m, m.do_empty, emptied)
        cancel(m, (emptied >= 0.0) & lanes(m.emptying_cancels_doses), emptied)
    dosed = acts & of_row(m, Field.DOSED)
    if m.size_inputs and some(dosed):
        store(m.r, m.chosen, dosed)
        jump(m.dosing, m, 0)
        set_switches(m, time - rounding(time))


@compiled
def _observe(m: Machine, active: Lanes) -> None:
    r = m.r
    wanted = active & of_row(m, Field.WANTED)
    if not (some(wanted) or m.observes_every_row):
        return
    run(m, m.do_observe)
    unfinished = larger(lanes(0.0), active * load(r, m.unfinished_loop))
    store(r, m.scratch, unfinished)
    for lane in range(LANES if some(unfinished) else 0):
        m.status = Status.UNFINISHED_LOOP.value
        m.line = max(m.line, int(number_at(r, m.scratch * LANES + lane)))
    store(r, m.scratch, wanted)
    results, offsets, outputs = m.results, m.offsets, m.outputs
    for lane in range(LANES):
        if number_at(r, m.scratch * LANES + lane):
            slot = int(number_at(r, m.slots * LANES + lane))
            for at in range(m.size_outputs):
                value = number_at(r, (outputs + at) * LANES + lane)
                set_number(results, integer_at(offsets, at) + slot, value)
    store(r, m.slots, load(r, m.slots) + wanted * m.points)
