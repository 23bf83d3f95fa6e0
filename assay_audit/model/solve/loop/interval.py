"""The amounts from one event to the next: in closed form, or by adaptive steps."""

import math

from assay_audit.model.solve.layout import MISSING, STAGES, Status
from assay_audit.model.solve.loop import steppers
from assay_audit.model.solve.loop.elementary import exp, log
from assay_audit.model.solve.loop.lanes import (
    Lanes,
    Machine,
    absolute,
    ceil,
    compiled,
    count,
    finite,
    lanes,
    larger,
    load,
    number_at,
    smaller,
    some,
    store,
    where,
)
from assay_audit.model.solve.loop.registers import clear, copy, copy_where, run, run_on

MAX_STEPS = 5_000
"""Between two events. A lane that needs more gives NaN."""
NEGLIGIBLE = 1e-8
"""Smaller amounts are only as accurate as this one."""
_SMALLEST_STEP, _FIRST_STEP = 1e-15, 1e-4
"""Of the interval."""
_GROWTH, _CAUTIOUS_GROWTH = 8.0, 3.0
_STABLE = 3.3
"""The largest product of step size and rate at which the explicit method is stable."""
_STEPS_WORTH_A_SWITCH, _ENOUGH_EVIDENCE = 40.0, 4.0
_STIFF_MARGIN = 4.0
"""Stiffness lowers the true order of a step, so that its error estimate is too small."""
_TERMS, _MOST_SQUARINGS = 14, 200.0
"""So many terms give the exponential of a matrix whose norm is under a half."""


def cross(m: Machine, _: int) -> None:
    """Over `length`, on the lanes where that is positive."""
    r = m.r
    length, changed = load(r, m.length), lanes(0.0)
    run(m, m.do_coefficients)
    for at in range(m.size_coefficients):
        old, new = load(r, m.coefficients + at), load(r, m.next_coefficients + at)
        changed |= (old != new) & ((old == old) | (new == new))
    copy(m, m.coefficients, m.next_coefficients, m.size_coefficients)
    if m.is_linear:
        if some(changed) or not m.has_system:
            run(m, m.do_system)
            m.has_system = 1
        _in_closed_form(m, length)
        return
    for at in range(m.size_now):
        store(r, m.stretch + at, where(length > 0.0, load(r, m.length + at) / length, at == 0))
    for at in range(m.size_state - m.size_amounts):
        store(r, m.clock + at, load(r, m.now + at) - load(r, m.origin + at))
    run(m, m.do_system)
    if m.depends_on_time:  # New equations may hold a pulse, which a long step would pass over.
        step = load(r, m.step)
        fresh = (changed | ~finite(step)) & (length > 0.0)
        store(r, m.step, where(fresh, _FIRST_STEP * length, where(changed, math.inf, step)))
    _integrate(m, length)


@compiled
def _in_closed_form(m: Machine, length: Lanes) -> None:
    reach = load(m.r, m.norm) * length
    close = (length > 0.0) & ~load(m.r, m.sound) & finite(reach)
    run_on(m, m.do_propagate, (length > 0.0) & ~close)
    if not some(close):
        return
    if m.do_series == MISSING:
        m.status = Status.UNPREPARED.value
        return
    squarings = close * ceil(
        smaller(larger(lanes(0.0), log(2.0 * reach) / math.log(2)), _MOST_SQUARINGS)
    )
    share = exp(-math.log(2) * squarings)
    clear(m, m.power, m.size_power)
    for term in range(_TERMS + 1, 0, -1):
        store(m.r, m.fraction, share * (1 / term if term <= _TERMS else 0.0))
        run(m, m.do_series)
    while some(squarings > 0.0):
        run_on(m, m.do_square, squarings > 0.0)
        squarings -= 1.0
    run_on(m, m.do_exponential, close)


@compiled
def _error(m: Machine, running: Lanes) -> Lanes:
    """In tolerances. The peaks of the amounts take in the start of the step."""
    r, errors = m.r, m.stages + (STAGES - 1) * m.size_state
    worst, invalid, at, place = lanes(0.0), lanes(0.0), 0, 0
    for amount in range(m.states):
        start, end, error = lanes(0.0), lanes(0.0), lanes(0.0)
        size, tail = int(number_at(m.norms, place)), number_at(m.norms, place + 1)
        for component in range(size):
            weighted = absolute(load(r, errors + at)) * number_at(m.norms, place + 2 + component)
            start = larger(start, absolute(load(r, m.state + at)))
            end = larger(end, absolute(load(r, m.amounts + at)))
            error, invalid, at = larger(error, weighted), invalid + 0.0 * weighted, at + 1
        peak = larger(load(r, m.peaks + amount), running * start)
        store(r, m.peaks + amount, peak)
        worst = larger(worst, error / (larger(start, end) + tail * peak + NEGLIGIBLE))
        place += size + 2
    return worst + invalid


@compiled
def _integrate(m: Machine, length: Lanes) -> None:
    """Explicit steps, and implicit ones once stability, not accuracy, limits their size."""
    r, size = m.r, m.size_state
    left, wanted = length, smaller(load(r, m.step), 2.0 * length)
    rate, growth = load(r, m.evidence), _CAUTIOUS_GROWTH if m.depends_on_time else _GROWTH
    evidence = where(rate * length > 4 * _STABLE * _STEPS_WORTH_A_SWITCH, _ENOUGH_EVIDENCE, 0.0)
    run(m, m.do_slope)
    copy(m, m.state, m.amounts, size)
    copy(m, m.stages, m.slope, size)
    failed, is_stiff = lanes(0.0), False
    for at in range(size):
        failed |= ~finite(load(r, m.slope + at) + load(r, m.state + at))
    for _ in range(MAX_STEPS):
        failed |= wanted < _SMALLEST_STEP * length
        running = (left > 0.0) & ~failed
        if not some(running):
            break
        is_stiff = is_stiff or 2 * count(running & (evidence >= _ENOUGH_EVIDENCE)) >= count(running)
        if is_stiff and m.do_solve == MISSING:
            m.status = Status.UNPREPARED.value
            break
        step = where(running, smaller(wanted, left), 1e-100)
        fastest = steppers.implicit(m, step) if is_stiff else steppers.explicit(m, step)
        error = _error(m, running) * (_STIFF_MARGIN if is_stiff else 1.0)
        good = running & (error <= 1.0)
        copy_where(m, good, m.state, m.amounts, size)
        copy_where(m, good, m.stages, m.slope, size)
        proposal = step * smaller(larger(lanes(0.1), 0.85 * exp(-0.2 * log(error))), growth)
        wanted = where(
            good & (step < wanted), larger(wanted, proposal), where(running, proposal, wanted)
        )
        left = where(good, left - step, left)
        limited = good & (fastest * step > 0.7 * _STABLE)
        evidence += limited & (left > _STEPS_WORTH_A_SWITCH * step)
        rate = where(limited, fastest, rate)
    for at in range(size):
        store(r, m.amounts + at, where(left > 0.0, math.nan, load(r, m.state + at)))
    store(r, m.step, where(length > 0.0, wanted, load(r, m.step)))
    store(r, m.evidence, rate)
