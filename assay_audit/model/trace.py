"""The model's variables on every row, and the statements that its response comes from."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from assay_audit.core.arrays import Bools, Floats, Ints
from assay_audit.model.errors import ModelError
from assay_audit.model.events import Events
from assay_audit.model.jets import Space
from assay_audit.model.model import Model
from assay_audit.model.parameters import Parameters
from assay_audit.model.program import mean_and_sd
from assay_audit.model.simulator import Simulator
from assay_audit.model.syntax import Assign, Function, Name
from assay_audit.model.translation import Source, Translation


@dataclass(frozen=True, eq=False)
class Step:
    """An assignment that the response can depend on."""

    statement: Assign
    value: Floats
    feeds: Bools
    """The rows whose response uses this value, be it carried over from an earlier row.
    Conditions and amounts are not followed."""


@dataclass(frozen=True, eq=False)
class Cdf:
    """A call of the normal CDF that the response can depend on."""

    statement: Assign
    argument: Floats
    value: Floats
    slope: Floats
    """The derivative of the response in this call's value: 1 for PHI(z), -1 for 1 - PHI(z)."""
    feeds: Bools


@dataclass(frozen=True, eq=False)
class Trace:
    """Arrays have one entry per row of the events. Residual variables are 0."""

    response: Floats
    sd: Floats
    form: Ints
    values: Mapping[str, Floats]
    """The variables that were asked for, as they stand at the end of each row."""
    steps: tuple[Step, ...]
    """In the order of the code. Of those that feed a row, the last assigned its response."""
    cdfs: tuple[Cdf, ...]


def trace(
    model: Model,
    parameters: Parameters,
    events: Events,
    etas: Floats | None = None,
    names: Iterable[str] = (),
) -> Trace:
    """Evaluate the model on every row, at `etas` (subjects by etas; zeros by default)."""
    subjects = int(events.subject.max(initial=-1)) + 1
    probe = _Probe(model, parameters, tuple(names))
    everywhere = np.ones(len(events), dtype=bool)
    simulator = Simulator(
        model,
        parameters,
        events,
        everywhere,
        probe,
        subjects=subjects,
        etas=parameters.omega.names,
        marked=True,
    )
    at = np.zeros((subjects, len(parameters.omega.names))) if etas is None else etas
    order = np.argsort(-simulator.lengths, kind="stable")[: np.count_nonzero(simulator.lengths)]
    found = simulator.run(order, at[order, None], Space(0))
    table = np.empty((len(simulator.program.outputs), len(events)))
    table[:, found.rows] = found.data[:, 0, :, 0]
    return probe.read(dict(zip(simulator.program.outputs, table, strict=True)), events)


class _Probe:
    """Picks the nodes that a trace needs, and reads their values."""

    def __init__(self, model: Model, parameters: Parameters, names: tuple[str, ...]) -> None:
        self._model, self._sigma, self._names = model, parameters.sigma, names

    def __call__(self, code: Translation) -> list[int]:
        self._code, graph = code, code.graph
        self._response = code.node(self._model.response)
        self._sd = mean_and_sd(code, self._response, self._sigma)[1]
        self._form = code.node(self._model.form)
        self._named = {name: code.node(Name(name)) for name in self._names}
        self._upstream = self._with_carried(self._response)
        self._slopes = {
            index: self._slope(index)
            for index in self._upstream
            if graph.nodes[index].operation in (Function.NORMAL_CDF, Function.NORMAL_CDF_AS)
        }
        outputs = {self._response, self._sd, self._form, *self._named.values()}
        outputs.update(self._slopes, self._slopes.values())
        for index in self._upstream:
            operation, arguments, _ = graph.nodes[index]
            if operation is Function.WHERE or index in self._slopes:
                outputs.add(arguments[0])
        return sorted(outputs | (code.assignments.keys() & self._upstream))

    def _slope(self, cdf: int) -> int:
        try:
            return self._code.graph.derivative(self._response, cdf)
        except ModelError:
            return self._code.graph.constant(np.nan)

    def _carried_from(self, index: int) -> int | None:
        match self._code.graph.nodes[index].key:
            case (Source.CARRIED, str(name)):
                return self._code.variables.get(name)
        return None

    def _with_carried(self, root: int) -> list[int]:
        found: list[int] = []
        roots = {root}
        while not roots.issubset(found):
            found = self._code.graph.ancestors(roots)
            roots.update(n for n in map(self._carried_from, found) if n is not None)
        return found

    def _follow(self, root: int, values: Mapping[int, Floats], rows: int) -> dict[int, Bools]:
        """For each node under the root, the rows on which the root is computed from it."""
        graph = self._code.graph
        used = {index: np.zeros(rows, dtype=bool) for index in graph.ancestors([root])}
        used[root][:] = True
        for index in reversed(used):
            operation, arguments, _ = graph.nodes[index]
            if operation is Function.WHERE:
                true = values[arguments[0]] != 0
                used[arguments[1]] |= used[index] & true
                used[arguments[2]] |= used[index] & ~true
            else:
                for argument in arguments:
                    used[argument] |= used[index]
        return used

    def _feeds(self, values: Mapping[int, Floats], events: Events) -> dict[int, tuple[Bools, Ints]]:
        """For each node, the rows that it feeds, and the row on which it was computed for each.

        A carried variable is followed back to the row that last assigned it, and no further.
        """
        rows = np.arange(len(events))
        own = self._follow(self._response, values, len(rows))
        feeds = {n: (own.get(n, rows < 0), rows) for n in self._upstream}
        for leaf, reads in own.items():
            if (end := self._carried_from(leaf)) is None:
                continue
            used = self._follow(end, values, len(rows))
            assigned = np.where(used.get(leaf, rows < 0), -1, rows)
            origin = np.maximum.accumulate(np.r_[-1, assigned[:-1]])
            carried = reads & (origin >= 0) & (events.subject[origin] == events.subject)
            for node, there in used.items():
                known, computed_on = feeds[node]
                fresh = carried & there[origin] & ~known
                feeds[node] = known | fresh, np.where(fresh, origin, computed_on)
        return feeds

    def read(self, values: Mapping[int, Floats], events: Events) -> Trace:
        graph, assignments = self._code.graph, self._code.assignments
        feeds = self._feeds(values, events)
        steps = [
            Step(assignments[node], values[node][rows], fed)
            for node, (fed, rows) in feeds.items()
            if node in assignments
        ]
        cdfs = []
        for node, slope in self._slopes.items():
            fed, rows = feeds[node]
            argument, value = values[graph.nodes[node].arguments[0]][rows], values[node][rows]
            cdfs.append(Cdf(self._statement(node), argument, value, values[slope], fed))
        return Trace(
            response=values[self._response],
            sd=values[self._sd],
            form=np.nan_to_num(values[self._form]).astype(np.int64),
            values={name: values[node] for name, node in self._named.items()},
            steps=tuple(steps),
            cdfs=tuple(cdfs),
        )

    def _statement(self, node: int) -> Assign:
        """The first assignment after a node is the one whose expression made it."""
        later = (each for mark, each in self._code.assignments.items() if mark > node)
        return next(later, Assign("", self._model.response))
