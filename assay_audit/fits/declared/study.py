"""An event file as a tool reads it, and the engine's rows that follow from it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from functools import cached_property

import numpy as np
import pandas as pd

from assay_audit.core.arrays import Bools, Floats, Ints
from assay_audit.core.wording import quoted
from assay_audit.data.numbers import read_numbers
from assay_audit.data.options import DataOptions
from assay_audit.data.table import Table
from assay_audit.fits.declared.tree import Unsupported
from assay_audit.model.events import Doses, Events, Semantics

MAX_EXPANDED_DOSES = 2_000_000
ENDPOINT, VALUE = "<end point>", "<value>"
"""Columns of the events: which end point a row observes, and its number."""


@dataclass(frozen=True)
class Sheet:
    """A table whose columns are known by what the tool uses them for."""

    table: Table
    uses: Mapping[str, str]
    options: DataOptions

    def numbers(self, use: str, default: float = np.nan) -> Floats:
        """`default` stands in empty cells, and in all cells where no column has this use."""
        if use not in self.uses:
            return np.full(len(self.table), default)
        return np.nan_to_num(self.column_numbers(self.uses[use]), nan=default)

    def column_numbers(self, name: str, needed: Bools | None = None) -> Floats:
        column = self.table[name]
        values = read_numbers(self.table, column, self.options.decimal).values
        wrong = np.isnan(values) & ~column.blank & ~column.is_in(["INF", "-INF"]) & ~self.filler
        if needed is not None:
            wrong = np.isnan(values) & needed
        if wrong.any():
            row = int(wrong.argmax())
            cause = f"{quoted(column[row])} is not a number."
            raise self.table.error(row, name, cause, "Give the data file that the fit used.")
        return values

    def lenient_numbers(self, use: str) -> Floats:
        """NaN where a cell holds no number."""
        return read_numbers(self.table, self.table[self.uses[use]], self.options.decimal).values

    @cached_property
    def filler(self) -> Bools:
        """Rows without a time, a result or a dose, such as empty ones or one of units."""
        uses = [use for use in ("time", "value", "amount") if use in self.uses]
        unread = np.all([np.isnan(self.lenient_numbers(use)) for use in uses], axis=0)
        return np.asarray(unread & ("time" in uses))

    def subjects(self) -> tuple[tuple[str, ...], Ints]:
        """The identifiers in the order of their first rows, and each row's index into them."""
        if "subject" not in self.uses:
            return ("1",), np.zeros(len(self.table), np.int64)
        column = self.table[self.uses["subject"]]
        used, index = ~self.filler, np.zeros(len(column), np.int64)
        index[used] = pd.factorize(column.codes[used])[0]
        return tuple(column.distinct(used)) or ("1",), index

    def unsupported(self, rows: Bools, feature: str) -> None:
        """Raise `Unsupported` if any row uses the feature."""
        if rows.any():
            raise Unsupported(f"{feature} is not supported ({self.place(rows)}).")

    def place(self, rows: Bools) -> str:
        table = self.table
        name = table.path.name if table.path else table.label
        return f"{name}, {table.row_word} {table.rows[rows.argmax()]}"


@dataclass(frozen=True, kw_only=True)
class Observations:
    """One entry per row of the table."""

    sheet: Sheet
    subjects: tuple[str, ...]
    subject: Ints
    time: Floats
    endpoint: Ints
    """The index of the end point that a row observes, in the fit or not; else -1."""
    fitted: Bools
    value: Floats
    censored: Floats
    """1 where the result is under `value`, -1 where it is above, else 0."""
    far_end: Floats
    """The other bound that the data give (LIMIT), or NaN."""


@dataclass(frozen=True, kw_only=True)
class Dosing:
    """One entry per row of the table, and how the tool puts the rows in order."""

    doses: Doses
    time: Floats
    kept: Bools
    """The rows that the tool reads."""
    reset: Bools
    period: Ints
    """Rows are in the order of time within a period. A later period starts with a reset."""
    precedence: Ints
    """Among rows at one time the lower goes first, and among equals the earlier line."""
    emptied: Ints
    start: float | None = None
    """When the system starts, where that is not at a subject's first row."""
    semantics: Semantics = field(default_factory=Semantics)


@dataclass(frozen=True)
class LastDose:
    """The names under which a model reads facts of the latest dose, of one route or of any.

    They are 0 before the first dose.
    """

    route: int | None = None

    def name(self, fact: str) -> str:
        return f"<{fact} of the last dose by route {self.route}>"

    def columns(self, rows: pd.DataFrame) -> dict[str, pd.Series]:
        given = (rows["amount"] != 0) & (self.route is None or rows["route"] == self.route)
        duration = (rows["amount"] / rows["rate"]).where(rows["rate"] > 0, rows["duration"])
        facts = {"time": rows["time"], "amount": rows["amount"], "duration": duration}
        facts["first time"] = rows["time"].where(given).groupby(rows["subject"]).cummin()
        by_period = [rows["subject"], rows["period"]]
        return {
            self.name(fact): values.where(given).groupby(by_period).ffill().fillna(0)
            for fact, values in facts.items()
        }


def build_events(
    observations: Observations,
    dosing: Dosing,
    columns: Mapping[str, Floats],
    last_doses: set[LastDose],
) -> tuple[Events, Ints]:
    """The events, and for each of them its row of the table, or -1 where it was added.

    An empty cell of `columns` takes the subject's previous value, or else the next.
    """
    rows = pd.DataFrame(
        {
            "source": np.arange(len(dosing.kept)),
            "subject": observations.subject,
            **{name: getattr(dosing, name) for name in ("period", "time", "precedence")},
            **{name: getattr(dosing, name) for name in ("reset", "emptied")},
            **{each.name: getattr(dosing.doses, each.name) for each in fields(Doses)},
        }
    )[dosing.kept]
    parts = [rows]
    if last_doses:
        parts = [rows.assign(additional=0), _additional_doses(rows)]
    if dosing.start is not None:
        parts.append(_starts(rows, dosing.start))
    rows = pd.concat(parts, ignore_index=True)
    rows = rows.sort_values(["subject", "period", "time", "precedence"], ignore_index=True)
    source, subject = rows["source"].to_numpy(), rows["subject"].to_numpy()

    def spread(values: Floats | Ints) -> Floats:
        return np.where(source >= 0, values[source], np.nan)

    given = pd.DataFrame({name: spread(values) for name, values in columns.items()}, rows.index)
    given = given.groupby(subject).ffill().groupby(subject).bfill() if columns else given
    for name in given.columns[given.isna().any()]:
        who = quoted(observations.subjects[subject[given[name].isna().argmax()]])
        raise Unsupported(
            f"Subject {who} has no value of {name.strip('<>')}, which the model reads."
        )
    known = {name: given[name] for name in columns}
    for each in last_doses:
        known |= each.columns(rows)
    new_period = (rows["period"].diff() != 0) & (rows["subject"].diff() == 0)
    events = Events(
        subject=subject,
        time=rows["time"].to_numpy(),
        columns={
            **{name: values.to_numpy(dtype=float) for name, values in known.items()},
            ENDPOINT: np.nan_to_num(spread(observations.endpoint), nan=-1),
            VALUE: spread(observations.value),
        },
        doses=Doses(*(rows[each.name].to_numpy() for each in fields(Doses))),
        reset=(rows["reset"] | new_period).to_numpy(),
        emptied=rows["emptied"].to_numpy(),
        semantics=dosing.semantics,
    )
    return events, source


def _additional_doses(rows: pd.DataFrame) -> pd.DataFrame:
    repeats = rows["additional"].clip(lower=0)
    if repeats.sum() > MAX_EXPANDED_DOSES:
        raise Unsupported(f"The data hold more than {MAX_EXPANDED_DOSES:,} additional doses.")
    added = rows.loc[rows.index.repeat(repeats)]
    time = added["time"] + added["interval"] * (added.groupby(level=0).cumcount() + 1)
    return added.assign(time=time, source=-1, additional=0, steady_state=0, reset=False)


def _starts(rows: pd.DataFrame, start: float) -> pd.DataFrame:
    first = rows.sort_values(["subject", "period", "time"]).drop_duplicates("subject")
    no_dose = dict.fromkeys(("amount", "rate", "duration", "additional", "steady_state"), 0)
    late = first[first["time"] > start]
    return late.assign(time=start, source=-1, reset=False, emptied=-1, **no_dose)
