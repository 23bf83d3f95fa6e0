"""What a row does to the system: resets, doses and steady states."""

from dataclasses import replace

import numpy as np

from assay_audit.core.arrays import Bools, Floats
from assay_audit.model.eigen import Vector
from assay_audit.model.errors import ModelError
from assay_audit.model.events import MODELLED, Doses, Semantics, SteadyState
from assay_audit.model.jets import Value, add, plain, select
from assay_audit.model.program import Route
from assay_audit.model.timeline import Infusion, Series, Timeline

_MAX_OVERLAP = 200
"""How many dosing intervals a lag and an infusion may span at steady state."""
_CONSTANT_PERIOD = 100.0
"""A constant infusion is periodic with any period."""


def is_dose(doses: Doses) -> Bools:
    return np.asarray((doses.amount != 0) | _is_constant(doses))


def _is_constant(doses: Doses) -> Bools:
    return np.asarray((doses.steady_state != 0) & (doses.amount == 0) & (doses.interval == 0))


def check_doses(doses: Doses) -> None:
    repeated = (doses.amount != 0) & ((doses.steady_state != 0) | (doses.additional > 0))
    if (repeated & ~(doses.interval > 0)).any():
        raise ModelError("A repeated or steady-state dose has no dosing interval.")


def reset(line: Timeline, lanes: Bools) -> None:
    initial = line.machine.get(*line.program.initial)
    line.amounts = [select(lanes, a, b) for a, b in zip(initial, line.amounts, strict=True)]
    line.cancel(lanes)


def give(line: Timeline, doses: Doses, time: Floats, lanes: Bools, semantics: Semantics) -> None:
    """Give each of the chosen lanes its dose."""
    steady = lanes & (doses.steady_state != SteadyState.NO)
    if steady.any():
        _steady_state(line, doses, time, steady, semantics)
    line.schedule(*_series(line, doses, time, lanes & ~steady, semantics))
    line.advance(time)


def _series(
    line: Timeline, doses: Doses, time: Floats, lanes: Bools, semantics: Semantics
) -> list[Series]:
    found = []
    for route in line.program.routes:
        if not (chosen := lanes & (doses.route == route.input.route)).any():
            continue
        (lag,) = line.machine.get(route.lag)
        lagged = np.isfinite(plain(lag)) & (plain(lag) > 0)
        series = Series(
            route,
            modified=False,
            time=select(chosen, add(time, select(lagged, lag, 0.0)), np.inf),
            remaining=doses.additional + 1,
            held_back=np.where(lagged | semantics.repeats_precede_rows, 0, doses.additional),
            interval=doses.interval,
            amount=select(np.isfinite(plain(lag)), doses.amount, np.nan),
            rate=doses.rate,
            duration=doses.duration,
        )
        found.append(
            series if semantics.modifiers_on_arrival else series.with_modifiers(line.machine)
        )
    return found


def _steady_state(
    line: Timeline, doses: Doses, time: Floats, lanes: Bools, semantics: Semantics
) -> None:
    """Run the doses from some intervals back on a timeline of their own, then take it over."""
    constant = lanes & _is_constant(doses)
    period = np.where(constant, _CONSTANT_PERIOD, np.where(lanes, doses.interval, 0))
    shift = np.zeros_like(time)
    if line.program.depends_on_time and semantics.steady_state_from_zero:
        shift, time = time - period, period
    elif line.program.depends_on_time and semantics.steady_state_doses is None:
        raise ModelError("Steady state is not defined for equations that depend on the time.")
    series = _series(line, doses, time, lanes & ~constant, semantics)
    earlier: Floats | int | None = semantics.steady_state_doses
    endless = np.zeros_like(lanes)
    if earlier is None:
        earlier = _intervals_back(line, series, time, period)
        endless = earlier > _MAX_OVERLAP
        earlier = np.where(endless, 1, earlier)
    initial = line.machine.get(*line.program.initial)
    past = Timeline(line.program, line.machine, line.solver, time - earlier * period, initial)
    for each in series:
        start = each.time - earlier * period
        past.schedule(replace(each, time=start, remaining=each.remaining + earlier))
    for route in line.program.routes:
        if (chosen := constant & (doses.route == route.input.route)).any():
            end = np.where(chosen, time, np.inf)
            past.schedule(Infusion(route, end, _constant_rate(line, route, doses.rate, chosen)))
    if semantics.steady_state_doses is None:
        past = _at_periodic_amounts(past, time, period, lanes)
    past.advance(time)
    replaced = lanes & (doses.steady_state == SteadyState.REPLACE)
    line.cancel(replaced)
    line.schedule(*(replace(each, time=each.time + shift) for each in past.series))
    line.schedule(*(replace(each, time=each.time + shift) for each in past.infusions))
    line.amounts = [
        add(select(replaced, 0.0, old), select(lanes, select(endless, np.nan, new), 0.0))
        for old, new in zip(line.amounts, past.amounts, strict=True)
    ]


def _constant_rate(line: Timeline, route: Route, rate: Floats, lanes: Bools) -> Value:
    if not (asked := lanes & (rate == MODELLED)).any():
        return rate
    if route.rate is None:
        raise ModelError("A dose asks the model for its rate, and the model has none.")
    return select(asked, line.machine.get(route.rate)[0], rate)


def _intervals_back(line: Timeline, series: list[Series], time: Floats, period: Floats) -> Floats:
    """How many earlier doses it takes for the last interval to look like every other."""
    count = np.ones(len(time))
    for each in series:
        end = plain(each.time) + plain(each.with_modifiers(line.machine).duration)
        count = np.where(
            np.isfinite(end), np.fmax(count, np.ceil((end - time) / period) + 1), count
        )
    return count


def _at_periodic_amounts(past: Timeline, time: Floats, period: Floats, lanes: Bools) -> Timeline:
    """The timeline one period before `time`, with the amounts that every period returns to."""
    guess, start = list(past.amounts), time - period
    if not past.program.depends_on_time:
        past.switches = {}
    past.advance(start, solve=False)

    def cycle(amounts: Vector) -> Vector:
        trial = past.branch(start, amounts)
        trial.advance(time)
        return trial.amounts

    return past.branch(start, past.solver.periodic(cycle, guess, period, lanes))
