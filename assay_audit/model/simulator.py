"""A model's outputs on the rows of a study, for many subjects and random effects at once."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from assay_audit.core.arrays import Bools, Floats, Ints
from assay_audit.model import rows as checks
from assay_audit.model.errors import ModelError
from assay_audit.model.events import Events
from assay_audit.model.jets import Space
from assay_audit.model.model import Model
from assay_audit.model.parameters import Parameters
from assay_audit.model.program import Program
from assay_audit.model.solve.assembly import Assembled
from assay_audit.model.solve.launch import launch
from assay_audit.model.solve.layout import MAX_STOPS, Status
from assay_audit.model.solve.routines import Usage, tape_of
from assay_audit.model.translation import MAX_PASSES, Source, Translation, endless_loop

_BATCH_VALUES, _BATCH_LANES = 400_000, 256
"""A batch has about so many values of an output, to stay in the cache, but enough lanes too."""
_MOST_VALUES = 20_000_000
_WEIGHTS = (1, 0.3, 0.025)
"""Of the errors of values, first and second derivatives: an objective needs them in this order."""
_TAILS = (1e-2, 1e-6)
"""Relative accuracy is kept down to this share of the peak: elsewhere, and where observed."""
_UNOBSERVED = 0.1
"""The weight of a compartment that counts only through those that are observed."""


@dataclass(frozen=True, eq=False)
class Outputs:
    """The outputs on the wanted rows, subject by subject in the order asked for."""

    data: Floats
    """Outputs by jet components by records by points."""
    rows: Ints
    counts: Ints
    """The number of records of each subject."""


def _population_values(parameters: Parameters) -> dict[str | tuple[str, str], float]:
    """By name, and the elements of OMEGA and SIGMA that are not 0 by their pair of names."""
    values: dict[str | tuple[str, str], float] = {p.name: p.value for p in parameters.theta}
    for group in (parameters.omega, parameters.sigma):
        values |= dict.fromkeys(group.names, 0.0)
        matrix, names = group.matrix, group.names
        values |= {(names[i], names[j]): matrix[i, j] for i, j in np.argwhere(matrix).tolist()}
    return values


class Simulator:
    """Evaluates the nodes that `outputs` picks from the model's code, on the `wanted` rows.

    Derivatives are those in each of the `etas` over its SD. Other random effects are 0.
    """

    def __init__(
        self,
        model: Model,
        parameters: Parameters,
        events: Events,
        wanted: Bools,
        outputs: Callable[[Translation], Sequence[int]],
        *,
        subjects: int,
        etas: Sequence[str],
        marked: bool = False,
    ) -> None:
        self._model, self._events, self._wanted = model, events, wanted
        self._outputs, self._marked, self._etas = outputs, marked, tuple(etas)
        self._random = {*parameters.omega.names, *parameters.sigma.names}
        self._parameters = {*(each.name for each in parameters.theta), *self._random}
        self._first = np.searchsorted(events.subject, np.arange(subjects))
        self._rows = rows = np.flatnonzero(wanted)
        self.records = np.bincount(events.subject[rows], minlength=subjects)
        """For each subject, the number of wanted rows."""
        self.lengths = np.zeros(subjects, dtype=np.int64)
        """For each subject, the number of rows up to the last wanted one."""
        self.lengths[events.subject[rows]] = rows + 1 - self._first[events.subject[rows]]
        self._variants: Sequence[Parameters] = [parameters]
        self._compile(passes=4)
        checks.check(self.program, events)

    def _compile(self, passes: int) -> None:
        events, names = self._events, self._parameters | self._events.columns.keys()
        try:
            code = Translation(self._model, names, passes, self._marked)
            etas = tuple(code.leaf(Source.GIVEN, name) for name in self._etas)
            self.program = program = Program(self._model, code, self._outputs(code))
        except RecursionError:
            raise ModelError("An expression of the model is nested too deeply.") from None
        leaves = program.leaves(Source.GIVEN) | program.leaves(Source.COVARIANCE)
        columns = [key for key in leaves if isinstance(key, str) and key not in self._parameters]
        self._given = [key for key in leaves if key not in (*columns, *self._etas)]
        for key in self._given:
            if isinstance(key, tuple) and not self._random.issuperset(key):
                raise ModelError(f"The model reads the covariance of {key}, which is not defined.")
        # A trace is made for many changes of the data, and then needs one tape for all.
        fixed = [] if self._marked else [x for x in columns if checks.is_fixed(events, x)]
        varying = [name for name in columns if name not in fixed]
        self._table = checks.table(events, self._wanted, [*fixed, *varying])
        given, *data = (tuple(map(leaves.__getitem__, x)) for x in (self._given, fixed, varying))
        routes = tuple(program.routes) if events.doses else ()
        needs = checks.has_infusions(routes, events), checks.has_steady_state(events)
        self._usage, self._passes = Usage(given, etas, data[0], data[1], routes, *needs), passes
        self.vary(self._variants)

    def vary(self, variants: Sequence[Parameters]) -> None:
        """The sets of parameters that `run` chooses from."""
        self._variants, tables = variants, map(_population_values, variants)
        self._values = np.array(
            [
                [
                    *(x.get(key, 0) for key in self._given),
                    *(abs(x.get((n, n), 0)) ** 0.5 for n in self._etas),
                ]
                for x in tables
            ],
            float,
        )

    def batches(self, subjects: Ints, points: int, components: int = 1) -> Iterator[Ints]:
        """Split the positions in `subjects` into runs, those of like length together.

        So are the repeats of one subject, whose events and steps then coincide.
        Subjects without wanted rows are left out.
        """
        lengths = self.lengths[subjects]
        order = np.lexsort((subjects, -lengths))[: np.count_nonzero(lengths)]
        values, start = np.cumsum(np.r_[0, self.records[subjects[order]]]) * points * components, 0
        while start < len(order):
            usual, most = np.searchsorted(values, values[start] + [_BATCH_VALUES, _MOST_VALUES])
            end = max(start + 1, usual - 1, min(start + _BATCH_LANES // points, most - 1))
            yield order[start:end]
            start = end

    def run(self, subjects: Ints, etas: Floats, space: Space, variant: Ints | int = 0) -> Outputs:
        """`etas` is subjects by points by random effects. Each subject has a wanted row."""
        counts, points = self.records[subjects], etas.shape[1]
        firsts, lengths = np.cumsum(counts) - counts, self.lengths[subjects]
        units = np.column_stack(
            np.broadcast_arrays(self._first[subjects], lengths, firsts, variant)
        )
        shape = (len(self.program.outputs), space.components(len(self._etas)), counts.sum(), points)
        data, status = np.zeros(shape), Status.UNPREPARED
        while status is not Status.DONE:
            tape = tape_of(self.program, self._usage, space.order)
            output, component = tape.places["outputs"]
            arrays = {
                "table": self._table,
                "units": np.ascontiguousarray(units, np.int64),
                "variants": self._values,
                "random_effects": np.ascontiguousarray(etas, float),
                "norms": self._norms(tape, space),
                "results": data,
                "offsets": (output * shape[1] + component) * shape[2] * points,
            }
            settings = self._settings(space) | {"lane_count": len(units) * points, "points": points}
            status, line = launch(tape, settings, arrays, int(lengths.sum()) * points)
            self._prepare_for(status, line)
            if len(self.program.outputs) != shape[0]:
                return self.run(subjects, etas, space, variant)
        earlier = (np.cumsum(self.records) - self.records)[subjects] - firsts
        return Outputs(data, self._rows[np.arange(shape[2]) + earlier.repeat(counts)], counts)

    def _prepare_for(self, status: Status, line: int) -> None:
        if status is Status.TOO_MANY_DOSES:
            raise ModelError(f"Over {MAX_STOPS:,} doses fall between two rows of the data.")
        if status is Status.UNPREPARED:
            self._usage = replace(self._usage, demanding=True)
        if status is Status.UNFINISHED_LOOP:
            if self._passes >= MAX_PASSES:
                raise endless_loop(line)
            self._compile(4 * self._passes)

    def _settings(self, space: Space) -> dict[str, float]:
        program, semantics = self.program, self._events.semantics
        doses, loops = semantics.steady_state_doses, program.code.unfinished_loop
        return {
            **vars(semantics),
            "steady_state_doses": -1 if doses is None else doses,
            "declared_switches": program.declared_switches,
            "states": len(program.amounts),
            "is_linear": program.is_linear,
            "depends_on_time": program.depends_on_time,
            "observes_every_row": bool(program.carried) or loops != program.graph.zero,
            "row_size": self._table.shape[1],
            "order": space.order,
            "tolerance": space.tolerance,
        }

    def _norms(self, tape: Assembled, space: Space) -> Floats:
        """For each amount: how many registers it has, its tail, and the weight of each."""
        amounts, components = tape.places["amounts"]
        order = np.sign(components) + (components > len(self._etas))
        weights, norms = np.array(_WEIGHTS)[order] / space.tolerance, []
        for index, is_observed in enumerate(self.program.observed):
            own = weights[amounts == index] * (1 if is_observed else _UNOBSERVED)
            norms += [len(own), _TAILS[is_observed], *own]
        return np.array(norms, float)
