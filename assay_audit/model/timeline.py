"""What happens between rows: pending doses, running infusions and model event times."""

from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from typing import Any, Protocol, Self, TypeVar

import numpy as np

from assay_audit.core.arrays import Bools, Floats, Ints
from assay_audit.model.eigen import Vector
from assay_audit.model.errors import ModelError
from assay_audit.model.events import MODELLED
from assay_audit.model.jets import Value, add, plain, select
from assay_audit.model.machine import Machine
from assay_audit.model.program import Program, Route

MAX_STOPS = 10_000
"""Of doses and ends of infusions between two rows."""
_SAME_TIME = 1e-12
"""Times this close, relative to their size, differ by rounding alone."""


class Solver(Protocol):
    def advance(
        self, amounts: Vector, inflow: Vector, start: Value, length: Value
    ) -> list[Value]: ...

    def periodic(
        self, cycle: Callable[[Vector], Vector], guess: Vector, period: Floats, chosen: Bools
    ) -> list[Value]: ...


@dataclass(frozen=True)
class Series:
    """Equal doses by one route. `time` is that of the next, and infinite on lanes without one.

    The last `held_back` doses wait for a row that has their time. Unless `modified`, amount,
    rate and duration are still the data's.
    """

    route: Route
    modified: bool
    time: Value
    remaining: Any
    held_back: Any
    interval: Any
    amount: Value
    rate: Value
    duration: Value

    def with_modifiers(self, machine: Machine) -> Self:
        """Apply the model's bioavailability, rate and duration. A bolus has duration 0."""
        if self.modified:
            return self
        route, pending = self.route, np.isfinite(plain(self.time))
        amount = self.amount * machine.get(route.bioavailability)[0]
        rate, duration = self.rate, self.duration
        if route.input.always_infused:
            rate, duration = (0.0, MODELLED) if route.duration is not None else (MODELLED, 0.0)
        by_rate = np.not_equal(plain(rate), 0)
        rate = _modelled(machine, rate, route.rate, pending, "rate")
        duration = _modelled(machine, duration, route.duration, pending, "duration")
        duration = select(by_rate, amount / rate, duration)
        valid = np.isfinite(plain(duration)) & (plain(duration) >= 0)
        amount, duration = select(valid, amount, np.nan), select(valid, duration, 0.0)
        return replace(self, modified=True, amount=amount, rate=0.0, duration=duration)


def _modelled(machine: Machine, given: Value, node: int | None, pending: Bools, what: str) -> Value:
    asked = pending & (plain(given) == MODELLED)
    if not asked.any():
        return given
    if node is None:
        raise ModelError(f"A dose asks the model for its {what}, and the model has none.")
    return select(asked, machine.get(node)[0], given)


@dataclass(frozen=True)
class Infusion:
    """`time` is its end, and is infinite on lanes where it does not run."""

    route: Route
    time: Value
    rate: Value


Pending = TypeVar("Pending", Series, Infusion)


def _enqueue(queue: list[Pending], new: Pending) -> None:
    """Share an entry with other lanes where possible, so that the queue stays short."""
    used = np.isfinite(plain(new.time))
    for index, old in enumerate(queue):
        if old.route is new.route and not (used & np.isfinite(plain(old.time))).any():
            names = [each.name for each in fields(new) if each.name not in ("route", "modified")]
            merged: Any = {n: select(used, getattr(new, n), getattr(old, n)) for n in names}
            queue[index] = replace(old, **merged)
            return
    queue.append(new)


def _alive(queue: list[Pending]) -> list[Pending]:
    return [each for each in queue if np.isfinite(plain(each.time)).any()]


class Timeline:
    """The amounts of every lane at its own time `now`, and what is yet to happen to them."""

    def __init__(
        self, program: Program, machine: Machine, solver: Solver, now: Floats, amounts: Vector
    ) -> None:
        self.program, self.machine, self.solver = program, machine, solver
        self.now: Value = now
        self.amounts = list(amounts)
        self.series: list[Series] = []
        self.infusions: list[Infusion] = []
        self.switches = program.switches

    def branch(self, now: Floats, amounts: Vector) -> "Timeline":
        """A timeline with the same pending events."""
        other = Timeline(self.program, self.machine, self.solver, now, amounts)
        other.series, other.infusions = list(self.series), list(self.infusions)
        other.switches = self.switches
        return other

    def schedule(self, *events: Series | Infusion) -> None:
        for each in events:
            if isinstance(each, Series):
                _enqueue(self.series, each)
            else:
                _enqueue(self.infusions, each)

    def cancel(self, lanes: Bools, compartment: Ints | None = None) -> None:
        """End what is pending on these lanes: all of it, or that for each lane's compartment."""

        def ended(each: Pending) -> Pending:
            hit = compartment is None or compartment == each.route.input.compartment
            return replace(each, time=select(lanes & hit, np.inf, each.time))

        self.series = _alive([ended(each) for each in self.series])
        self.infusions = _alive([ended(each) for each in self.infusions])

    def set_switches(self, passed_until: Floats) -> None:
        for leaf, node in self.switches.items():
            self.machine.update(leaf, 1.0 * (plain(self.machine.get(node)[0]) <= passed_until))

    def advance(self, target: Floats, *, solve: bool = True) -> None:
        """Go on to `target`, and take all that is due by then. Without `solve` amounts are void."""
        slack = rounding(target)
        self._refuse_too_many(target)
        while True:
            self.set_switches(plain(self.now) + slack)
            stop: Value = target
            for time in self._upcoming(slack):
                stop = select(plain(time) < np.minimum(plain(stop), target - slack), time, stop)
            if solve:
                self._solve(stop)
            self.now = stop
            if not self._take_due(target, slack) and stop is target:
                return

    def _refuse_too_many(self, target: Floats) -> None:
        for series in self.series:
            in_reach = (target - plain(series.time)) / series.interval
            if np.any(np.minimum(series.remaining, in_reach) > MAX_STOPS):
                raise ModelError(f"Over {MAX_STOPS:,} doses fall between two rows of the data.")

    def _upcoming(self, slack: Floats) -> list[Value]:
        times = [each.time for each in self.series] + [each.time for each in self.infusions]
        for time in self.machine.get(*self.switches.values()):
            times.append(select(plain(time) > plain(self.now) + slack, time, np.inf))
        return times

    def _solve(self, stop: Value) -> None:
        length = stop - self.now
        if not (moving := plain(length) > 0).any():
            return
        inflow: list[Value] = [0.0] * len(self.amounts)
        for each in self.infusions:
            rate = select(np.isfinite(plain(each.time)), each.rate, 0.0)
            inflow[each.route.state] = add(inflow[each.route.state], rate)
        moved = self.solver.advance(self.amounts, inflow, self.now, select(moving, length, 0.0))
        self.amounts = [select(moving, a, b) for a, b in zip(moved, self.amounts, strict=True)]

    def _take_due(self, target: Floats, slack: Floats) -> bool:
        """End the infusions and give the doses that are due now. Says whether there were any."""
        now, happened = plain(self.now) + slack, False
        for index, infusion in enumerate(self.infusions):
            if (due := plain(infusion.time) <= now).any():
                self.infusions[index] = replace(infusion, time=select(due, np.inf, infusion.time))
                happened = True
        for index, series in enumerate(self.series):
            time = plain(series.time)
            waits = (series.remaining <= series.held_back) & (time >= target - slack)
            if (due := (time <= now) & ~waits).any():
                self._give(series.with_modifiers(self.machine), due)
                remaining = series.remaining - due
                following = select(remaining > 0, series.time + series.interval, np.inf)
                time = select(due, following, series.time)
                self.series[index] = replace(series, time=time, remaining=remaining)
                happened = True
        if happened:
            self.series, self.infusions = _alive(self.series), _alive(self.infusions)
        return happened

    def _give(self, dose: Series, due: Bools) -> None:
        state = dose.route.state
        # An infusion that would end within the rounding of the clock is a bolus.
        infused = due & (plain(dose.duration) > 1e3 * rounding(plain(self.now)))
        self.amounts[state] = add(self.amounts[state], select(due & ~infused, dose.amount, 0.0))
        if infused.any():
            end = select(infused, dose.time + dose.duration, np.inf)
            self.schedule(Infusion(dose.route, end, dose.amount / dose.duration))


def rounding(time: Floats) -> Floats:
    return np.asarray(_SAME_TIME * (np.abs(time) + 1))
