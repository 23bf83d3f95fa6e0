"""All that the loop has calculated for a program: on a row, for a dose, and within a step."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from itertools import product

from assay_audit.model.events import MODELLED
from assay_audit.model.functions import Aid
from assay_audit.model.program import Program, Route
from assay_audit.model.solve.algebra import Vector, reaches, shifted, solve
from assay_audit.model.solve.assembly import Assembled, Listing, assemble
from assay_audit.model.solve.layout import STAGES, Stage
from assay_audit.model.solve.linear import LinearRoutines
from assay_audit.model.symbols import Symbol
from assay_audit.model.syntax import Function as Fn
from assay_audit.model.translation import Source

_MAX_ACCUMULATION = (1e5, 1e15)
"""Over one dose, in an integrated system and in a linear one. An idle compartment is no 0 / 0."""


@dataclass(frozen=True)
class Usage:
    """What the data and the caller ask of a program. Leaves are in the order of their values."""

    given: tuple[int, ...]
    etas: tuple[int, ...]
    fixed_columns: tuple[int, ...]
    columns: tuple[int, ...]
    routes: tuple[Route, ...]
    infusions: bool
    steady_state: bool
    demanding: bool = False
    """The system has shown coinciding rates, or stiffness."""


@lru_cache(maxsize=32)
def tape_of(program: Program, usage: Usage, order: int) -> Assembled:
    return assemble(_Writer(program, usage, order).listing, order)


class _Writer:
    def __init__(self, program: Program, usage: Usage, order: int) -> None:
        self._program, self._usage = program, usage
        self.listing = listing = Listing(program.graph.copy())
        self._zero = listing.symbol(program.graph.zero)
        self._chosen = listing.variable("chosen")
        self._amounts = listing.declare("amounts", program.amounts)
        self._clock = listing.declare("clock", [program.time])[0]
        self._now = listing.variable("now")
        self._times = {name: self._time(name) for name in ("origin", "length", "target", "stop")}
        listing.moving = [*program.amounts, self._times["length"].node]
        self._inputs()
        self._rows()
        self._switches()
        inflow = self._doses()
        if program.amounts:
            self._system(inflow, order)
        if usage.steady_state and program.amounts:
            self._steady_state()

    def _time(self, block: str) -> Symbol:
        return self.listing.twins(block, [self._now])[0]

    def _symbols(self, nodes: Iterable[int]) -> list[Symbol]:
        return list(map(self.listing.symbol, nodes))

    def _change(self, routine: str, variables: Vector, values: Iterable[Symbol]) -> None:
        self.listing.assign(
            routine, variables, map(self._chosen.choose, values, variables, strict=False)
        )

    def _inputs(self) -> None:
        listing, usage, program = self.listing, self._usage, self._program
        listing.declare("given", usage.given, Stage.SUBJECT)
        listing.declare("etas", usage.etas, Stage.SUBJECT)
        listing.etas = [(eta, listing.variable("given", Stage.SUBJECT).node) for eta in usage.etas]
        listing.declare("fixed_columns", usage.fixed_columns, Stage.SUBJECT)
        listing.declare("columns", usage.columns)
        listing.declare("row_time", [program.row_time])
        for block in ("rows", "last_rows", "slots", "scratch"):
            listing.variable(block)

    def _rows(self) -> None:
        listing, program = self.listing, self._program
        carried = listing.declare("carried", program.carried)
        results = [*program.outputs, *program.carried.values(), program.code.unfinished_loop]
        on_row = listing.graph.substitute_all(results, {program.time: program.row_time})
        variables = [listing.variable("outputs") for _ in program.outputs]
        variables += [*listing.twins("next_carried", carried), listing.variable("unfinished_loop")]
        listing.assign("observe", variables, self._symbols(on_row))
        amounts = dict(zip(program.compartments, self._amounts, strict=True))
        earlier = program.leaves(Source.EARLIER_AMOUNT)
        remembered = listing.declare("earlier_amounts", earlier.values())
        self._change("remember", remembered, (amounts[index] for index in earlier))
        self._change("reset", self._amounts, self._symbols(program.initial))
        emptied = (self._chosen.equals(index).choose(0, each) for index, each in amounts.items())
        listing.assign("empty", self._amounts, emptied)

    def _switches(self) -> None:
        """A comparison with the time goes by the equations' clock."""
        listing, program = self.listing, self._program
        listing.declare("switches", program.switches)
        times = self._symbols(program.switches.values())
        for index in range(program.declared_switches, len(times)):
            times[index] += self._times["origin"]
        listing.assign("switch_times", [self._time("switch_times") for _ in times], times)

    def _doses(self) -> list[Symbol]:
        """The routines work on one entry of the queue. Gives each compartment's inflow."""
        listing, routes = self.listing, self._usage.routes
        time, duration = self._time("time"), self._time("duration")
        names = ("input", "compartment", "amount", "rate", "remaining", "interval")
        chosen_input, compartment, amount, rate, *_ = map(listing.variable, names)
        stated = [listing.variable("stated") for _ in range(3)]
        numbers = [self._zero.of(route.input.route) for route in routes]
        listing.assign("subject", [listing.variable("inputs") for _ in routes], numbers)
        lag = place = self._zero
        modified = [self._zero] * 3
        bolus, fed = list(self._amounts), [self._zero] * len(self._amounts)
        for index, route in enumerate(routes):
            own = chosen_input.equals(index) if len(routes) > 1 else self._zero + 1
            lag = own.choose(listing.symbol(route.lag), lag)
            place = own.choose(route.input.compartment, place)
            modified = list(map(own.choose, self._modified(route, *stated), modified, strict=False))
            bolus[route.state] += (self._chosen & own).choose(amount, 0)
            if self._usage.infusions:
                fed[route.state] += (self._chosen & own).choose(rate, 0)
        listing.assign(
            "schedule",
            [time, compartment, stated[0]],
            [
                listing.symbol(self._program.row_time)
                + (lag.is_finite() & (lag > 0)).choose(lag, 0),
                place,
                lag.is_finite().choose(stated[0], math.nan),
            ],
        )
        listing.assign("modify", [amount, duration, rate], modified)
        listing.assign("bolus", self._amounts, bolus)
        inflow = [
            each if each.is_zero else listing.variable("inflow", self._between) for each in fed
        ]
        sums = [(total, total + more) for total, more in zip(inflow, fed, strict=True)]
        for total, more in sums:
            if not total.is_zero:
                listing.assign("inflow", [total], [more])
        return inflow

    @property
    def _between(self) -> Stage:
        """The stage of what holds from one event to the next."""
        return Stage.CALL if self._program.is_linear else Stage.SYSTEM

    def _modified(self, route: Route, amount: Symbol, rate: Symbol, duration: Symbol) -> Vector:
        """A dose's amount, duration and rate under the model. A bolus has duration 0."""

        def modelled(stated: Symbol, node: int | None) -> Symbol:
            if node is None:
                return stated
            return stated.equals(MODELLED).choose(self.listing.symbol(node), stated)

        scaled = amount * self.listing.symbol(route.bioavailability)
        if not self._usage.infusions:
            return [scaled, self._zero, self._zero]
        constant_rate = modelled(rate, route.rate)
        if route.input.always_infused:
            asked = (0, MODELLED) if route.duration is not None else (MODELLED, 0)
            rate, duration = map(amount.of, asked)
        duration = rate.choose(
            scaled / modelled(rate, route.rate), modelled(duration, route.duration)
        )
        valid = duration.is_finite() & duration.apply(Fn.GREATER_EQUAL, 0)
        return [
            valid.choose(scaled, math.nan),
            valid.choose(duration, 0),
            amount.choose(scaled / duration, constant_rate),
        ]

    def _system(self, inflow: Vector, order: int) -> None:
        """Coefficients are variables of their own, so that the loop sees when they change."""
        listing, program, graph = self.listing, self._program, self.listing.graph
        lasting = {leaf for leaf, stage in listing.stages.items() if stage is Stage.SUBJECT}
        nodes = [node for node in program.coefficients if not graph.leaves([node]) <= lasting]
        variables = [listing.variable("coefficients", Stage.SYSTEM) for _ in nodes]
        following = listing.twins("next_coefficients", variables)
        listing.assign("coefficients", following, self._symbols(nodes))
        replacements = {node: each.node for node, each in zip(nodes, variables, strict=True)}
        changes = self._symbols(graph.substitute_all(program.changes, replacements))
        changes = [change + more for change, more in zip(changes, inflow, strict=True)]
        if not program.is_linear:
            self._equations(changes)
            return
        linear = LinearRoutines(
            listing, self._amounts, changes, self._times["length"], self._chosen
        )
        linear.by_modes(order)
        if self._usage.demanding:
            linear.by_exponential()

    def _equations(self, changes: list[Symbol]) -> None:
        """Time runs by the value of an interval's length, and `stretch` carries its derivatives."""
        listing, program = self.listing, self._program
        states = list(self._amounts)
        if program.reads_time:
            states, changes = [*states, self._clock], [*changes, self._zero + 1]
            listing.moving.append(self._clock.node)
            listing.flows += [
                (self._clock.node, self._now.node),
                (self._now.node, self._clock.node),
            ]
        stretch = listing.twins("stretch", [self._now], Stage.SYSTEM)[0]
        if listing.has_derivatives(self._now):
            changes = [stretch * each for each in changes]
        slope = listing.twins("slope", states)
        listing.assign("slope", slope, changes)
        start = listing.twins("state", states, Stage.STEP)
        for _ in range(STAGES):
            listing.twins("stages", states)
        for block in ("step", "fastest", "evidence", *["peaks"] * len(self._amounts)):
            listing.variable(block)
        if self._usage.demanding:
            self._implicit(states, start, changes, slope)

    def _implicit(self, states: Vector, start: Vector, changes: Vector, slope: Vector) -> None:
        """The Jacobian has derivatives too: without them, those of the state would be stiff."""
        listing, graph = self.listing, self.listing.graph
        moved = {each.node: other.node for each, other in zip(states, start, strict=True)}
        at_start = graph.substitute_all([each.node for each in changes], moved)
        jacobian = [
            {
                j: each.is_finite().choose(each, 0)
                for j, each in zip(row, self._symbols(row.values()), strict=True)
            }
            for row in graph.jacobian(at_start, list(moved.values()))
        ]
        rows = shifted(listing.variable("shift", Stage.STEP), jacobian, range(len(states)))
        solved = solve(rows, dict(enumerate(slope)))
        listing.assign("solve", listing.twins("solved", states), (solved[i] for i in rows))
        trace = sum((abs(row[i]) for i, row in enumerate(jacobian) if i in row), self._zero)
        listing.assign("fastest", self._symbols(listing.blocks["fastest"]), [trace.apply(Aid.HELD)])

    def _steady_state(self) -> None:
        """Newton's step towards the amounts that a cycle leaves as they are."""
        listing, program, graph = self.listing, self._program, self.listing.graph
        _, guess, image, correction = (
            listing.twins(block, self._amounts)
            for block in ("held", "guess", "image", "correction")
        )
        for _ in guess:
            listing.variable("sizes")
        states = range(len(guess))
        read = [graph.leaves([change]) for change in program.changes]
        feeds = reaches([[j for j in states if program.amounts[j] in each] for each in read])
        variables = {pair: listing.variable("kept") for pair in product(states, states)}
        kept = [{j: variables[i, j] for j in states if feeds[i, j]} for i in states]
        one = self._zero + (1 + 1 / _MAX_ACCUMULATION[program.is_linear])
        step = solve(shifted(one, kept, states), {i: image[i] - guess[i] for i in states})
        listing.assign("correct", correction, (step[i] for i in states))
