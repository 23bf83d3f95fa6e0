"""What happens between rows: pending doses, running infusions and model event times.

The queue's entries from `base` to `top` are pending. The routines work on a copy of one.
"""

import math

from assay_audit.model.solve.layout import MAX_STOPS, Status
from assay_audit.model.solve.loop.lanes import (
    Lanes,
    Machine,
    absolute,
    compiled,
    finite,
    jump,
    lanes,
    load,
    smaller,
    some,
    store,
    where,
)
from assay_audit.model.solve.loop.registers import clear, copy, copy_where, run, run_on, set_time

_SAME_TIME = 1e-12
"""Times this close, relative to their size, differ by rounding alone."""


@compiled
def rounding(time: Lanes) -> Lanes:
    return _SAME_TIME * (absolute(time) + 1.0)


@compiled
def entry(m: Machine, index: int) -> int:
    """Add a register's distance from `time` to find it in this entry."""
    return int(m.queue + index * m.entry_size)


@compiled
def enqueue(m: Machine, chosen: Lanes) -> None:
    """Share an entry with other lanes where possible, so that the queue stays short."""
    index = m.base
    while index < m.top and some(chosen & finite(load(m.r, entry(m, index)))):
        index += 1
    if index == m.capacity:
        m.status = Status.QUEUE_FULL.value
        return
    if index == m.top:
        m.top += 1
        clear(m, entry(m, index), m.entry_size)
        store(m.r, entry(m, index), math.inf)
    copy_where(m, chosen, entry(m, index), m.time, m.entry_size)


@compiled
def cancel(m: Machine, chosen: Lanes, compartment: Lanes) -> None:
    """End what is pending for each lane's compartment, or for all where that is negative."""
    for index in range(m.base, m.top):
        at = entry(m, index)
        own = (compartment < 0.0) | (load(m.r, at + m.compartment - m.time) == compartment)
        store(m.r, at, where(chosen & own, math.inf, load(m.r, at)))


@compiled
def set_switches(m: Machine, passed_until: Lanes) -> None:
    for index in range(m.first_switch, m.size_switches):
        if index == m.first_switch or index <= m.declared_switches:
            run(m, m.do_switch_times)  # A time may depend on the switches that a model declares.
        time = load(m.r, m.switch_times + index * m.size_now)
        store(m.r, m.switches + index, time <= passed_until)


def advance(m: Machine, solve: int) -> None:
    """Go on to `target`, and take all that is due by then. Without `solve` amounts are void."""
    r, size = m.r, m.size_now
    target = load(r, m.target)
    slack = rounding(target)
    for index in range(m.base, m.top):
        at = entry(m, index)
        in_reach = (target - load(r, at)) / load(r, at + m.interval - m.time)
        if some((in_reach > MAX_STOPS) & (load(r, at + m.remaining - m.time) > MAX_STOPS)):
            m.status = Status.TOO_MANY_DOSES.value
    going = True
    while going and not m.status:
        now = load(r, m.now)
        set_switches(m, now + slack)
        set_time(m, m.stop, target)
        going = False
        for index in range(m.base, m.top + m.size_switches - m.first_switch):
            at, ahead = entry(m, index), lanes(1.0)
            if index >= m.top:
                at = m.switch_times + (index - m.top + m.first_switch) * size
                ahead = load(r, at) > now + slack
            earlier = ahead & (load(r, at) < smaller(load(r, m.stop), target - slack))
            if some(earlier):
                copy_where(m, earlier, m.stop, at, size)
                going = True
        if solve:
            _solve(m)
        copy(m, m.now, m.stop, size)
        going = _take_due(m, load(r, m.now) + slack) or going


@compiled
def _solve(m: Machine) -> None:
    r = m.r
    moving = load(r, m.stop) > load(r, m.now)
    if not some(moving):
        return
    for at in range(m.size_now):
        store(r, m.length + at, where(moving, load(r, m.stop + at) - load(r, m.now + at), 0.0))
    clear(m, m.inflow, m.size_inflow)
    for index in range(m.base, m.top if m.size_inflow else m.base):
        at = entry(m, index)
        running = finite(load(r, at)) & ~load(r, at + m.remaining - m.time)
        if some(running):
            copy(m, m.time, at, m.entry_size)
            run_on(m, m.do_inflow, running)
    jump(m.crossing, m, 0)


@compiled
def _take_due(m: Machine, now: Lanes) -> bool:
    """End the infusions and give the doses that are due now. Says whether there were any."""
    r, happened = m.r, False
    for index in range(m.base, m.top):
        at = entry(m, index)
        time, remaining = load(r, at), load(r, at + m.remaining - m.time)
        due = time <= now
        if not some(due):
            continue
        happened, dosed = True, due & remaining
        copy(m, m.time, at, m.entry_size)
        following = where(remaining > 1.0, time + load(r, m.interval), math.inf)
        store(r, at, where(due, following, time))
        store(r, at + m.remaining - m.time, remaining - dosed)
        if some(dosed):
            _give(m, dosed)
    while m.top > m.base and not some(finite(load(r, entry(m, m.top - 1)))):
        m.top -= 1
    return happened


@compiled
def _give(m: Machine, dosed: Lanes) -> None:
    r = m.r
    if m.modifiers_on_arrival:
        run(m, m.do_modify)
    # An infusion that would end within the rounding of the clock is a bolus.
    infused = dosed & (load(r, m.duration) > 1e3 * rounding(load(r, m.now)))
    run_on(m, m.do_bolus, dosed & ~infused)
    if some(infused):
        for at in range(m.size_now):
            store(r, m.time + at, load(r, m.time + at) + load(r, m.duration + at))
        store(r, m.remaining, 0.0)
        enqueue(m, infused)


@compiled
def go_to(m: Machine, target: Lanes, solve: int) -> None:
    store(m.r, m.target, target)
    jump(m.advancing, m, solve)
