"""The sweep over the rows, for many subjects and points of the random effects at once."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from assay_audit.core.arrays import Bools, Floats, Ints
from assay_audit.model import dosing
from assay_audit.model.errors import ModelError
from assay_audit.model.events import Events
from assay_audit.model.jets import Jet, Space, Value, plain, select
from assay_audit.model.linear import LinearSolver
from assay_audit.model.machine import Machine, Plans
from assay_audit.model.model import Model
from assay_audit.model.ode import OdeSolver
from assay_audit.model.parameters import Parameters
from assay_audit.model.program import Program
from assay_audit.model.timeline import Solver, Timeline, rounding
from assay_audit.model.translation import MAX_PASSES, Source, Translation, endless_loop

_BATCH_VALUES = 40_000
_BATCH_RESULTS = 4_000_000
_FREE_VALUES = 4_000
"""Up to this many values, an array operation costs little more than its call."""

Given = Mapping[str | tuple[str, str], Value]
"""Parameters and etas by name, and elements of OMEGA and SIGMA by their pair of names."""


def population_values(parameters: Parameters) -> dict[str | tuple[str, str], float]:
    values: dict[str | tuple[str, str], float] = {p.name: p.value for p in parameters.theta}
    values |= dict.fromkeys(parameters.sigma.names, 0.0)
    for group in (parameters.omega, parameters.sigma):
        for first, row in zip(group.names, group.matrix, strict=True):
            values |= {(first, second): v for second, v in zip(group.names, row, strict=True)}
    return {key: np.float64(value) for key, value in values.items()}


@dataclass(frozen=True, eq=False)
class Outputs:
    """The outputs on the wanted rows, subject by subject in the order asked for."""

    data: Floats
    """Outputs by jet components by records by points."""
    rows: Ints
    counts: Ints
    """The number of records of each subject."""


class _UnfinishedLoop(Exception):
    pass


class Simulator:
    """Evaluates the nodes that `outputs` picks from the model's code, on the `wanted` rows."""

    def __init__(
        self,
        model: Model,
        parameters: Parameters,
        events: Events,
        wanted: Bools,
        outputs: Callable[[Translation], Sequence[int]],
        *,
        subjects: int,
        marked: bool = False,
    ) -> None:
        self._model, self._events, self._wanted = model, events, wanted
        self._outputs, self._marked = outputs, marked
        theta = (each.name for each in parameters.theta)
        self._names = {*theta, *parameters.omega.names, *parameters.sigma.names, *events.columns}
        self._first = np.searchsorted(events.subject, np.arange(subjects))
        self.records = np.bincount(events.subject[wanted], minlength=subjects)
        """For each subject, the number of wanted rows."""
        self.lengths = np.zeros(subjects, dtype=np.int64)
        """For each subject, the number of rows up to the last wanted one."""
        rows = np.flatnonzero(wanted)
        self.lengths[events.subject[rows]] = rows + 1 - self._first[events.subject[rows]]
        nothing = np.zeros(len(events), dtype=bool)
        self._dosed = nothing if events.doses is None else dosing.is_dose(events.doses)
        self._reset = nothing if events.reset is None else events.reset
        self._compile(passes=4)
        if self.program.compartments:
            self._check_events()

    def _compile(self, passes: int) -> None:
        try:
            code = Translation(self._model, self._names, passes, self._marked)
            self.program = Program(self._model, code, self._outputs(code))
        except RecursionError:
            raise ModelError("An expression of the model is nested too deeply.") from None
        doses = self._events.doses
        if self.program.depends_on_time and doses and doses.steady_state.any():
            self.program.matrix = None  # A steady state in closed form needs one matrix throughout.
        self._passes, self._plans = passes, Plans(code.graph)

    def _check_events(self) -> None:
        events = self._events
        if not np.isfinite(events.time).all():
            raise ModelError("A row of the data has no time.")
        falls = (np.diff(events.time) < 0) & (np.diff(events.subject) == 0) & ~self._reset[1:]
        if falls.any():
            time = events.time[falls.argmax() :][:2]
            raise ModelError(f"A subject's time falls from {time[0]:g} to {time[1]:g}.")
        if events.doses is not None:
            dosing.check_doses(events.doses)

    def batches(self, subjects: Ints, width: int) -> Iterator[Ints]:
        """Split the positions in `subjects` into runs that fit the cache and waste few lanes.

        `width` is the number of values a subject: points times jet components. Subjects without
        wanted rows are left out.
        """
        lengths = self.lengths[subjects]
        order = np.argsort(-lengths, kind="stable")[: np.count_nonzero(lengths)]
        while len(order):
            longest = lengths[order[0]]
            room = min(_BATCH_VALUES, _BATCH_RESULTS // longest) // width
            similar = np.count_nonzero(2 * lengths[order[:room]] > longest)
            size = max(1, min(room, max(similar, _FREE_VALUES // width)))
            yield order[:size]
            order = order[size:]

    def run(self, subjects: Ints, given: Given, space: Space, points: int = 1) -> Outputs:
        """Each subject has `points` lanes in a row, and at least one wanted row."""
        while True:
            try:
                # Branches that are not taken are evaluated too, and may be invalid.
                with np.errstate(all="ignore"):
                    return self._collect(subjects, given, space, points)
            except _UnfinishedLoop as loop:
                if self._passes >= MAX_PASSES:
                    raise endless_loop(*loop.args) from None
                self._compile(4 * self._passes)

    def _collect(self, subjects: Ints, given: Given, space: Space, points: int) -> Outputs:
        counts, outputs = self.records[subjects], self.program.outputs
        data = np.zeros((len(outputs), space.components, counts.sum(), points))
        rows = np.empty(counts.sum(), dtype=np.int64)
        slots = np.cumsum(counts) - counts
        for machine, lane_rows, active in self._sweep(subjects.repeat(points), given, space):
            current = lane_rows[::points]
            if not (wanted := self._wanted[current] & active[::points]).any():
                continue
            chosen = slice(None) if wanted.all() else wanted
            rows[place := slots[chosen]] = current[chosen]
            for store, value in zip(data, machine.get(*outputs), strict=True):
                if isinstance(value, Jet):
                    store[:, place] = value.data.reshape(space.components, -1, points)[:, chosen]
                else:
                    lanes = np.broadcast_to(value, len(lane_rows))
                    store[0, place] = lanes.reshape(-1, points)[chosen]
            slots = slots + wanted
        return Outputs(data, rows, counts)

    def _sweep(
        self, subjects: Ints, given: Given, space: Space
    ) -> Iterator[tuple[Machine, Ints, Bools]]:
        """Yield the machine at the end of each row. A lane past its last row idles there."""
        program, events = self.program, self._events
        first, lengths = self._first[subjects], self.lengths[subjects]
        machine, columns = self._start(given)
        line = self._timeline(machine, space, first, first + lengths - 1)
        carried: Sequence[Value] = [0.0] * len(program.carried)
        for position in range(lengths.max()):
            active, rows = position < lengths, first + np.minimum(position, lengths - 1)
            time = events.time[rows]
            reset = (self._reset[rows] & active) | (position == 0)
            target = np.where(reset, plain(line.now), time)
            self._remember_amounts(line)
            if position and not events.semantics.next_row_governs:
                line.advance(target)
            for leaf, value in zip(program.carried, carried, strict=True):
                machine.update(leaf, value)
            for leaf, column in columns.items():
                machine.update(leaf, column[rows])
            machine.set(program.row_time, time)
            if position and events.semantics.next_row_governs:
                line.advance(target)
            self._take_row(line, rows, active, reset)
            if unfinished := np.max(plain(machine.get(program.code.unfinished_loop)[0])):
                raise _UnfinishedLoop(int(unfinished))
            yield machine, rows, active
            carried = machine.get(*program.carried.values())

    def _start(self, given: Given) -> tuple[Machine, dict[int, Floats]]:
        machine, columns = Machine(self._plans), {}
        leaves = self.program.leaves(Source.GIVEN) | self.program.leaves(Source.COVARIANCE)
        for key, leaf in leaves.items():
            if key in given:
                machine.set(leaf, given[key])
            elif key in self._events.columns:
                columns[leaf] = np.asarray(self._events.columns[key], dtype=float)
            else:
                raise ModelError(f"The model reads the covariance of {key}, which is not defined.")
        for leaf in self.program.switches:
            machine.set(leaf, 0.0)
        return machine, columns

    def _timeline(self, machine: Machine, space: Space, first: Ints, last: Ints) -> Timeline:
        program, time = self.program, self._events.time
        solver: Solver
        if program.matrix is None:
            solver = OdeSolver(program, machine, space, len(first))
        else:
            span = max(float(np.max(time[last] - time[first])), 1.0)
            solver = LinearSolver(program, machine, space, len(first), span)
        return Timeline(program, machine, solver, time[first], [0.0] * len(program.amounts))

    def _remember_amounts(self, line: Timeline) -> None:
        for index, leaf in self.program.leaves(Source.EARLIER_AMOUNT).items():
            line.machine.set(leaf, line.amounts[self.program.compartments.index(index)])

    def _take_row(self, line: Timeline, rows: Ints, active: Bools, reset: Bools) -> None:
        program, events = self.program, self._events
        line.now = time = events.time[rows]
        line.set_switches(time - rounding(time))
        if reset.any():
            dosing.reset(line, reset)
        if events.emptied is not None:
            emptied = np.where(active, events.emptied[rows], -1)
            pairs = zip(program.compartments, line.amounts, strict=True)
            line.amounts = [select(emptied == index, 0.0, amount) for index, amount in pairs]
            if events.semantics.emptying_cancels_doses:
                line.cancel(emptied >= 0, emptied)
        if events.doses and program.routes and (dosed := self._dosed[rows] & active).any():
            dosing.give(line, events.doses.take(rows), time, dosed, events.semantics)
            line.set_switches(time - rounding(time))
        for leaf, amount in zip(program.amounts, line.amounts, strict=True):
            line.machine.set(leaf, amount)
        line.machine.set(program.time, time)
