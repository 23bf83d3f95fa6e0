"""The rows of a study, doses and observations alike, as arrays."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from enum import IntEnum
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from assay_audit.core.arrays import Bools, Floats, Ints

MODELLED = -1.0
"""As a dose's rate or duration: the model's `Input` gives it."""


class SteadyState(IntEnum):
    NO = 0
    REPLACE = 1
    """The system is put at the steady state of this dose, and earlier doses are forgotten."""
    ADD = 2
    """The steady state of this dose is added to what the system holds."""


@dataclass(frozen=True)
class Doses:
    """One entry per row; build it with `Doses.of`.

    A row is a dose if it has an amount, or if it is a constant infusion that ends there: a
    steady state with a rate, no amount and no interval. A dose with neither a `rate` nor a
    `duration` is a bolus. `additional` more doses follow it, each `interval` after the last.
    One that falls exactly on a row's time is seen by that row.
    """

    amount: Floats
    route: Ints
    rate: Floats
    duration: Floats
    interval: Floats
    additional: Ints
    steady_state: Ints

    @classmethod
    def of(
        cls,
        amount: ArrayLike,
        *,
        route: ArrayLike = 1,
        rate: ArrayLike = 0,
        duration: ArrayLike = 0,
        interval: ArrayLike = 0,
        additional: ArrayLike = 0,
        steady_state: ArrayLike = SteadyState.NO,
    ) -> Self:
        """The arguments broadcast to the length of `amount`. NaN reads as 0."""

        def filled(column: ArrayLike) -> Floats:
            numbers = np.broadcast_to(np.asarray(column, float), np.shape(amount))
            return np.where(np.isnan(numbers), 0.0, numbers)

        return cls(
            amount=filled(amount),
            route=filled(route).astype(np.int64),
            rate=filled(rate),
            duration=filled(duration),
            interval=filled(interval),
            additional=filled(additional).astype(np.int64),
            steady_state=filled(steady_state).astype(np.int64),
        )

    def take(self, rows: Ints) -> Self:
        return type(self)(*(getattr(self, each.name)[rows] for each in fields(self)))


@dataclass(frozen=True)
class Semantics:
    """The points on which tools read the same rows differently."""

    next_row_governs: bool = False
    """Between two rows the later one's data and parameters hold, else the earlier one's."""
    modifiers_on_arrival: bool = False
    """A lagged or additional dose takes the bioavailability, rate and duration that hold when
    it enters, else those of its own row. The lag is always that of its own row."""
    steady_state_doses: int | None = None
    """Steady state is this many earlier doses into an empty system, else the true limit."""
    steady_state_from_zero: bool = False
    """Equations that read the time have a steady state: that of a cycle from 0 to the interval."""
    emptying_cancels_doses: bool = False
    """An emptied compartment's pending doses and running infusions end."""


@dataclass(frozen=True, eq=False)
class Events:
    """Rows in the order in which they happen, each subject's together.

    Time may fall only on a reset. A subject starts at its first row's time, so a system that
    starts earlier needs a row there. Whether a row is an observation is a matter of `Scoring`.
    """

    subject: Ints
    """Each row's index into the study's subjects, never falling. A subject may have no rows."""
    time: Floats
    columns: Mapping[str, Floats] = field(default_factory=dict)
    """The data that statements may read, by name."""
    doses: Doses | None = None
    reset: Bools | None = None
    """Rows on which the system returns to its initial amounts, before any dose of that row.
    Pending doses and running infusions end."""
    emptied: Ints | None = None
    """The index of a compartment that is set to 0 on the row, before any dose; else -1."""
    semantics: Semantics = Semantics()

    def __len__(self) -> int:
        return len(self.time)

    def take(self, rows: Ints, subject: Ints) -> Self:
        """These rows, as the rows of other subjects."""
        return replace(
            self,
            subject=subject,
            time=self.time[rows],
            columns={name: values[rows] for name, values in self.columns.items()},
            doses=self.doses and self.doses.take(rows),
            reset=None if self.reset is None else self.reset[rows],
            emptied=None if self.emptied is None else self.emptied[rows],
        )

    def with_columns(self, changed: Mapping[str, Floats]) -> Self:
        return replace(self, columns={**self.columns, **changed})
