"""What a dose row does to the system, and steady states."""

import math

from assay_audit.model.events import SteadyState
from assay_audit.model.solve.layout import Field, Status
from assay_audit.model.solve.loop.interval import NEGLIGIBLE
from assay_audit.model.solve.loop.lanes import (
    Lanes,
    Machine,
    absolute,
    ceil,
    compiled,
    finite,
    lanes,
    larger,
    load,
    number_at,
    some,
    store,
    where,
)
from assay_audit.model.solve.loop.registers import copy, fetch, of_row, run, run_on, set_time
from assay_audit.model.solve.loop.timeline import cancel, enqueue, entry, go_to

_MAX_OVERLAP = 200.0
"""How many dosing intervals a lag and an infusion may span at steady state."""
_CONSTANT_PERIOD = 100.0
"""A constant infusion is periodic with any period."""
_MAX_CYCLES = 30
_MAX_ACCUMULATION = 1e5
_REPLACE = float(SteadyState.REPLACE)


def give(m: Machine, _: int) -> None:
    """Give each of the chosen lanes the dose of its row."""
    dosed, time = load(m.r, m.chosen), load(m.r, m.row_time)
    steady = dosed & of_row(m, Field.STEADY_STATE)
    if some(steady):
        _steady_state(m, steady, time)
    _schedule(m, dosed & ~steady, lanes(0.0), lanes(0.0))
    go_to(m, time, 1)


@compiled
def _take_dose(m: Machine, index: int) -> Lanes:
    """Make an entry of the row's dose by one input. Gives the lanes whose route that is."""
    store(m.r, m.input, index)
    fetch(m, m.stated, Field.AMOUNT.value, 3)
    fetch(m, m.interval, Field.INTERVAL.value, 1)
    run(m, m.do_schedule)
    run(m, m.do_modify)
    return of_row(m, Field.ROUTE) == load(m.r, m.inputs + index)


@compiled
def _schedule(m: Machine, chosen: Lanes, earlier: Lanes, period: Lanes) -> None:
    """With so many earlier doses. One without an amount is an infusion that ends at its row."""
    r = m.r
    for index in range(m.size_inputs if some(chosen) else 0):
        own = chosen & _take_dose(m, index)
        if some(own):
            repeats = of_row(m, Field.AMOUNT) != 0.0
            store(r, m.remaining, repeats * (of_row(m, Field.ADDITIONAL) + 1.0 + earlier))
            store(
                r, m.time, where(repeats, load(r, m.time) - earlier * period, load(r, m.row_time))
            )
            for at in range(1, m.size_now):
                store(r, m.time + at, where(repeats, load(r, m.time + at), 0.0))
            enqueue(m, own)


@compiled
def _intervals_back(m: Machine, chosen: Lanes, time: Lanes, period: Lanes) -> Lanes:
    """How many earlier doses it takes for the last interval to look like every other."""
    earlier = lanes(1.0)
    for index in range(m.size_inputs):
        own = chosen & _take_dose(m, index)
        end = load(m.r, m.time) + load(m.r, m.duration)
        earlier = larger(earlier, where(own & finite(end), ceil((end - time) / period) + 1.0, 1.0))
    return earlier


@compiled
def _steady_state(m: Machine, chosen: Lanes, time: Lanes) -> None:
    """Run the doses from some intervals back on a queue of their own, then take it over."""
    r, outer = m.r, m.top
    repeats = of_row(m, Field.AMOUNT) != 0.0
    period = where(chosen, where(repeats, of_row(m, Field.INTERVAL), _CONSTANT_PERIOD), 0.0)
    is_limit, earlier = m.steady_state_doses < 0, lanes(m.steady_state_doses)
    if is_limit:
        earlier = _intervals_back(m, chosen & repeats, time, period)
    endless = (earlier > _MAX_OVERLAP) & lanes(is_limit)
    earlier = where(endless, 1.0, earlier)
    copy(m, m.held, m.amounts, m.size_amounts)
    run_on(m, m.do_reset, lanes(1.0))
    m.base = outer
    _schedule(m, chosen, earlier, period)
    set_time(m, m.now, time - earlier * period)
    if is_limit:
        m.first_switch = m.declared_switches
        copy(m, m.guess, m.amounts, m.size_amounts)
        go_to(m, time - period, 0)
        set_time(m, m.origin, time - period)
        _find_periodic(m, chosen, time)
        _cycle(m, time, False)
    else:
        go_to(m, time, 1)
    set_time(m, m.origin, lanes(0.0))
    replaced = chosen & (of_row(m, Field.STEADY_STATE) == _REPLACE)
    for at in range(m.size_amounts):
        new = where(chosen, where(endless, math.nan, load(r, m.amounts + at)), 0.0)
        store(r, m.amounts + at, where(replaced, 0.0, load(r, m.held + at)) + new)
    last, m.base, m.top, m.first_switch = m.top, 0, outer, 0
    cancel(m, replaced, lanes(-1.0))
    for index in range(outer, last):
        copy(m, m.time, entry(m, index), m.entry_size)
        enqueue(m, finite(load(r, m.time)))


@compiled
def _cycle(m: Machine, time: Lanes, is_trial: bool) -> None:
    """From `guess` at `origin` to the row. A trial leaves the queue as it was."""
    base, top = m.base, m.top
    if is_trial and 2 * top - base > m.capacity:
        m.status = Status.QUEUE_FULL.value
        return
    if is_trial:
        copy(m, entry(m, top), entry(m, base), (top - base) * m.entry_size)
        m.base, m.top = top, 2 * top - base
    copy(m, m.amounts, m.guess, m.size_amounts)
    copy(m, m.now, m.origin, m.size_now)
    go_to(m, time, 1)
    if is_trial:
        m.base, m.top = base, top


@compiled
def _scales(m: Machine) -> Lanes:
    """Put each amount's size in `sizes`. Gives how far the image is from the guess, by those."""
    r, distance, at, place = m.r, lanes(0.0), 0, 0
    for amount in range(m.states):
        size, image = int(number_at(m.norms, place)), load(r, m.image + at)
        scale = absolute(image) + 1.0
        if not m.is_linear:
            tail = number_at(m.norms, place + 1) * load(r, m.peaks + amount)
            scale = absolute(image) + tail + NEGLIGIBLE
        store(r, m.sizes + amount, scale)
        distance = larger(distance, absolute(image - load(r, m.guess + at)) / scale)
        at, place = at + size, place + size + 2
    return distance


@compiled
def _value_of(m: Machine, amount: int) -> int:
    """Where an amount's value lies among all their registers."""
    at = 0
    for earlier in range(amount):
        at += int(number_at(m.norms, at + 2 * earlier))
    return at


@compiled
def _measure_cycle(m: Machine, time: Lanes) -> None:
    """The cycle's Jacobian, from differences. Those of a linear system are exact at any size."""
    r = m.r
    for column in range(m.states):
        at = m.guess + _value_of(m, column)
        value, nudge = load(r, at), load(r, m.sizes + column) * (1e3 if m.is_linear else 1e-3)
        store(r, at, value + nudge)
        _cycle(m, time, True)
        store(r, at, value)
        for row in range(m.states):
            place = _value_of(m, row)
            slope = (load(r, m.amounts + place) - load(r, m.image + place)) / nudge
            store(r, m.kept + row * m.states + column, where(finite(slope), slope, 0.0))


@compiled
def _find_periodic(m: Machine, chosen: Lanes, time: Lanes) -> None:
    """Make `guess` the amounts that a cycle leaves as they are, by Newton's method; else NaN."""
    r, size = m.r, m.size_amounts
    ceiling, last_distance, restless = lanes(0.0), lanes(0.0), chosen
    if not m.is_linear:
        _cycle(m, time, True)
        copy(m, m.guess, m.amounts, size)
        for amount in range(m.states):
            ceiling = larger(ceiling, absolute(load(r, m.guess + _value_of(m, amount))))
    # In a linear system, each step makes one more order of derivatives exact.
    for done in range(m.order + 2 if m.is_linear else _MAX_CYCLES):
        _cycle(m, time, True)
        copy(m, m.image, m.amounts, size)
        distance = _scales(m)
        is_slow = some(chosen & (distance > larger(0.1 * last_distance, 1e-4)))
        if not done or (is_slow and not m.is_linear):
            _measure_cycle(m, time)
        last_distance = distance
        run(m, m.do_correct)
        if m.is_linear:
            for at in range(size):
                store(r, m.guess + at, load(r, m.guess + at) + load(r, m.correction + at))
            continue
        restless = chosen & _take_step(m, _MAX_ACCUMULATION * ceiling)
        if m.status or not some(restless):
            break
    for at in range(0 if m.is_linear else size):
        store(r, m.guess + at, where(restless, math.nan, load(r, m.guess + at)))


@compiled
def _take_step(m: Machine, ceiling: Lanes) -> Lanes:
    """A short one, which keeps amounts positive. Gives the lanes that have not settled."""
    r, damping, restless = m.r, lanes(1.0), lanes(0.0)
    for amount in range(m.states):
        first, last, scale = (
            _value_of(m, amount),
            _value_of(m, amount + 1),
            load(r, m.sizes + amount),
        )
        damping = larger(damping, absolute(load(r, m.correction + first)) / (3.0 * scale))
        largest, step = lanes(0.0), lanes(0.0)
        for at in range(first, last):
            largest = larger(largest, absolute(load(r, m.image + at)))
            step = larger(step, absolute(load(r, m.correction + at)))
        restless |= step > 10.0 * m.tolerance * (scale + largest)
    negative, lost = lanes(0.0), lanes(0.0)
    for amount in range(m.states):
        at = _value_of(m, amount)
        value = load(r, m.guess + at) + load(r, m.correction + at) / damping
        negative |= (value < 0.0) & (load(r, m.image + at) >= 0.0)
        lost |= absolute(value) > ceiling
    for at in range(m.size_amounts):
        value = load(r, m.guess + at) + load(r, m.correction + at) / damping
        store(r, m.guess + at, where(negative, load(r, m.image + at), where(lost, math.nan, value)))
    return restless
