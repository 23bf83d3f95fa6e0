"""The rows of the data as events: individuals, doses, resets and observations."""

from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from assay_audit.core.arrays import Bools, Floats, Ints
from assay_audit.core.wording import number
from assay_audit.fits.nonmem.control.advans import Structure
from assay_audit.fits.nonmem.control.terms import ITEMS
from assay_audit.fits.nonmem.data.clock import elapsed
from assay_audit.fits.nonmem.data.dataset import Dataset
from assay_audit.fits.nonmem.data.filters import fortran_numbers
from assay_audit.model.events import MODELLED, Doses, Events, Semantics, SteadyState

OBSERVED = "observed compartment"
NEW_TIME = "new time"
GROUP = "L2 group"
SUPPLIED = (
    *("EVID", "MDV", "NEWIND", "NEWL2", "NIREC", "NDREC", "TSTATE", "MIXNUM"),
    *(OBSERVED, NEW_TIME, GROUP),
)
"""What code may read beside the items of $INPUT."""

_SEMANTICS = Semantics(
    next_row_governs=True,
    modifiers_on_arrival=True,
    steady_state_from_zero=True,
    emptying_cancels_doses=True,
)
_OUTPUT_NUMBERS = (100, 1000)


def is_on(compartment: int) -> str:
    """The column that says whether a compartment is on during the time that ends at a row."""
    return f"compartment {compartment} is on"


def _latest(marked: Bools) -> Ints:
    """For each row the last marked row up to it, or -1."""
    return np.maximum.accumulate(np.where(marked, np.arange(len(marked)), -1))


def _changes(values: Floats | Ints) -> Bools:
    return np.concatenate([[True], values[1:] != values[:-1]])


@dataclass(frozen=True, eq=False)
class Study:
    """Arrays have one entry per row of the data set, ignored ones included."""

    dataset: Dataset
    structure: Structure | None

    def has(self, name: str) -> bool:
        return name in self.dataset.positions

    @cached_property
    def rows(self) -> Ints:
        """Those of the estimation."""
        return np.flatnonzero(self.dataset.retained)

    @property
    def id_name(self) -> str:
        return "L1" if self.has("L1") else "ID"

    @cached_property
    def evid(self) -> Floats:
        numbers = self.dataset.numbers
        if self.has("EVID") and self.structure:
            return numbers("EVID")
        dose = (numbers("AMT") != 0) | (numbers("SS") > 0) if self.structure else False
        return np.where(dose, 1.0, 2.0 * (numbers("MDV") % 100 == 1))

    @cached_property
    def counted(self) -> Bools:
        """The observations that enter the objective."""
        return np.asarray(
            self.dataset.retained & (self.evid == 0) & (self.dataset.numbers("MDV") == 0)
        )

    @cached_property
    def samples(self) -> Bools:
        """The rows that hold an observation, whether or not it counts."""
        numbers = self.dataset.numbers
        is_other = numbers("EVID") != 0 if self.has("EVID") else numbers("AMT") != 0
        return np.asarray(self.counted | ~(is_other | np.isin(self.evid, (1, 3, 4))))

    @cached_property
    def individual(self) -> Ints:
        """A run of equal IDs. An ignored row joins a neighbour with its ID, else it has -1."""
        ids = self.dataset.numbers(self.id_name)
        individual = np.full(len(ids), -1)
        individual[self.rows] = np.cumsum(_changes(ids[self.rows])) - 1
        for neighbour in self._neighbours:
            joins = (individual < 0) & (ids[neighbour] == ids)
            individual[joins] = individual[neighbour[joins]]
        return individual

    @cached_property
    def _neighbours(self) -> tuple[Ints, Ints]:
        """The nearest rows that NONMEM gets, before and after each row."""
        after = np.searchsorted(self.rows, np.arange(len(self.evid)))
        return self.rows[np.maximum(after - 1, 0)], self.rows[np.minimum(after, len(self.rows) - 1)]

    @cached_property
    def ids(self) -> Floats:
        first = self.rows[_changes(self.individual[self.rows])]
        return self.dataset.numbers(self.id_name)[first]

    @cached_property
    def names(self) -> tuple[str, ...]:
        """Of the individuals. An ID that returns is another individual: 7, then '7 (2)'."""
        seen, names = Counter[float](), []
        for each in self.ids.tolist():
            seen[each] += 1
            names.append(f"{each:.15g}" + (f" ({seen[each]})" if seen[each] > 1 else ""))
        return tuple(names)

    @cached_property
    def _restarts(self) -> Bools:
        restarts = np.zeros(len(self.evid), bool)
        restarts[self.rows] = _changes(self.individual[self.rows]) | (self.evid[self.rows] >= 3)
        return restarts

    @cached_property
    def time(self) -> Floats:
        first = self.rows[_changes(self.individual[self.rows])][self.individual]
        origins = np.maximum(_latest(self._restarts), first)
        time = elapsed(self.dataset, "TIME", np.arange(len(origins)), origins)
        falls = (np.diff(time[self.rows], prepend=0) < 0) & ~self._restarts[self.rows]
        for row in self.rows[falls][: bool(self.structure)]:
            cause, remedy = "the time falls within an individual.", "Sort the rows by ID and time."
            raise self.dataset.error(row, "TIME", cause, remedy)
        return time

    def with_restored(self, wanted: Bools) -> Ints:
        """NONMEM's rows, and those of the wanted ones that have a place among them."""
        individual, time = self.individual, self.time
        before, after = self._neighbours
        fits = wanted & (individual >= 0) & ~np.isnan(time)
        if self.structure:
            at = np.arange(len(time))
            fits &= ~((before < at) & (individual[before] == individual) & (time < time[before]))
            follows = (after > at) & (individual[after] == individual) & (self.evid[after] < 3)
            fits &= ~(follows & (time > time[after]))
        rows = np.flatnonzero(self.dataset.retained | fits)
        gap = np.cumsum(self.dataset.retained[rows])
        order = np.lexsort((time[rows], individual[rows], ~self.dataset.retained[rows], gap))
        return rows[order]

    @cached_property
    def compartment(self) -> Ints:
        """The one that each row names, without its sign; 0 where it names none."""
        assert self.structure
        written = np.abs(self.dataset.numbers("CMT"))
        output = self.structure.output
        numbers = np.where(np.isin(written, _OUTPUT_NUMBERS) & (written > output), output, written)
        for row in self.rows[numbers[self.rows] > output][:1]:
            cause = f"the model has no compartment {number(written[row])}."
            raise self.dataset.error(row, "CMT", cause, "Correct the item, or drop it in $INPUT.")
        return np.where(numbers > output, 0, numbers).astype(np.int64)

    @cached_property
    def is_dose(self) -> Bools:
        return np.isin(self.evid, (1, 4))

    @cached_property
    def route(self) -> Ints:
        assert self.structure
        return np.where(self.compartment > 0, self.compartment, self.structure.dosed)

    @cached_property
    def observed(self) -> Ints:
        """The compartment that F stands for."""
        assert self.structure
        chosen = np.where(self.samples, self.compartment, self.dataset.numbers("PCMT"))
        known = (chosen > 0) & (chosen <= self.structure.output)
        return np.where(known, chosen, self.structure.observed).astype(np.int64)

    @cached_property
    def _turned_off(self) -> Bools:
        return (self.dataset.numbers("CMT") < 0) & ~self.is_dose

    @cached_property
    def routes(self) -> list[int]:
        return list(map(int, np.unique(self.route[self.is_dose & self.dataset.retained])))

    @cached_property
    def switched(self) -> list[int]:
        """The compartments that are off at times. One with doses counts only if turned off."""
        assert self.structure
        off = self.compartment[self._turned_off & self.dataset.retained].tolist()
        return sorted(
            {*self.structure.initially_off, self.structure.output} - {*self.routes} | {*off}
        )

    def groups(self, rows: Ints) -> Ints:
        """The rising number of each row's L2 group, whose residual variables are the same."""
        if not self.has("L2"):
            return np.arange(len(rows))
        starts = _changes(self.dataset.numbers("L2")[rows]) | _changes(self.individual[rows])
        return np.cumsum(starts) - 1

    @cached_property
    def has_groups(self) -> bool:
        return not _changes(self.groups(self.rows)[self.samples[self.rows]]).all()

    def events(self, rows: Ints, names: Collection[str]) -> Events:
        """These rows, with the items that the code reads. Ignored rows become observations."""
        subject, time = self.individual[rows], self.time[rows]
        first = _changes(subject)
        interval = elapsed(self.dataset, "II", rows)
        read = (name for name in (*names, "DV") if self.has(name) and name not in ("TIME", "II"))
        columns = {name: self.dataset.numbers(name)[rows] for name in read}
        supplied = {
            "TIME": time,
            "II": interval,
            "EVID": self.evid[rows],
            "NIREC": subject + 1.0,
            "MDV": 1.0 * ((self.evid[rows] != 0) | (self.dataset.numbers("MDV")[rows] % 100 == 1)),
            "NEWIND": np.where(first, np.arange(len(rows)) > 0, 2.0),
            "NEWL2": 1.0 * _changes(self.groups(rows)),
            "NDREC": np.arange(len(rows)) - _latest(first) + 1.0,
            "TSTATE": np.where(first, time, np.roll(time, 1)),
            "MIXNUM": np.ones(len(rows)),
            GROUP: 1.0 * self.groups(rows),
            NEW_TIME: 1.0 * (first | _changes(time)),
        }
        columns = supplied | columns
        if self.structure is None:
            return Events(subject, np.zeros(len(rows)), columns)
        reset = self.evid[rows] >= 3
        columns[OBSERVED] = self.observed[rows].astype(float)
        emptied = self._switch(rows, first | reset, columns)
        return Events(
            subject, time, columns, self._doses(rows, interval), reset, emptied, _SEMANTICS
        )

    def _doses(self, rows: Ints, interval: Floats) -> Doses:
        def item(name: str) -> Floats:
            return np.where(self.is_dose[rows], self.dataset.numbers(name)[rows], 0)

        rate, steady = item("RATE"), item("SS")
        return Doses.of(
            item("AMT"),
            route=self.route[rows],
            rate=np.where(rate == -1, MODELLED, np.maximum(rate, 0)),
            duration=np.where(rate == -2, MODELLED, 0),
            interval=interval * self.is_dose[rows],
            additional=item("ADDL").clip(0, 1e9),
            steady_state=np.where(steady == 2, SteadyState.ADD, steady > 0),
        )

    def _switch(self, rows: Ints, restart: Bools, columns: dict[str, Floats]) -> Ints:
        """Add the status of each switched compartment, and return what each row empties."""
        assert self.structure
        compartment, off = self.compartment[rows], self._turned_off[rows]
        other = self.evid[rows] == 2
        emptied = np.where(off & other, compartment - 1, -1)
        for each in self.switched:
            dosed = self.is_dose[rows] & (self.route[rows] == each)
            acts = dosed | (compartment == each) & (off | other)
            initially = each not in {*self.structure.initially_off, self.structure.output}
            latest = _latest(acts | restart)
            after = np.where(acts[latest], ~off[latest], initially)
            before = np.where(restart, initially, np.roll(after, 1))
            columns[is_on(each)] = 1.0 * (before | dosed)
            # An observation that turns a compartment off still sees its amount.
            emptied[after & ~before] = each - 1
        return emptied

    def unsupported(self) -> Iterator[str]:
        dataset, source = self.dataset, self.dataset.control.source
        for item in dataset.items:
            if not item.dropped and (feature := self._feature_of(item.name)):
                yield source.unsupported(item.place, feature)
        for at, option in enumerate(dataset.control.options("DATA")):
            if option.index and not (at and option.key):
                yield source.unsupported(option.place, "A data format")

    def _feature_of(self, name: str) -> str:
        if name not in (*ITEMS.refused, *ITEMS.harmless.split(), "ADDL"):
            return ""
        values = fortran_numbers(self.dataset.column(name))[self.rows]
        if name == "ADDL":
            acts = values < 0
        elif name.startswith("XVID"):  # -1 in the first of them ends the extra calls.
            acts = (values != -1) & (name == "XVID1")
        else:
            acts = (values != (name == "REPL_")) & (name in ITEMS.refused or not self.has("MDV"))
        return f"This use of the item {name}" if acts.any() else ""
