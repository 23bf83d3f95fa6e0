"""The events as the compiled loop reads them, and what it cannot take."""

from collections.abc import Sequence

import numpy as np

from assay_audit.core.arrays import Bools, Floats
from assay_audit.model.errors import ModelError
from assay_audit.model.events import MODELLED, Doses, Events
from assay_audit.model.program import Program, Route
from assay_audit.model.solve.layout import Field


def _is_dose(doses: Doses) -> Bools:
    return np.asarray((doses.amount != 0) | ((doses.steady_state != 0) & (doses.interval == 0)))


def is_fixed(events: Events, column: str) -> bool:
    values = events.columns[column]
    return bool(((values[1:] == values[:-1]) | (np.diff(events.subject) != 0)).all())


def has_steady_state(events: Events) -> bool:
    return bool(events.doses and events.doses.steady_state.any())


def has_infusions(routes: Sequence[Route], events: Events) -> bool:
    stated = events.doses and (events.doses.rate.any() or events.doses.duration.any())
    return bool(stated) or any(each.input.always_infused for each in routes)


def table(events: Events, wanted: Bools, columns: Sequence[str]) -> Floats:
    """A row holds the `Field`s, and then the columns."""
    found = np.zeros((len(events), Field.COLUMNS + len(columns)))
    fields = found.T
    fields[Field.TIME], fields[Field.WANTED] = events.time, wanted
    fields[Field.RESET] = 0 if events.reset is None else events.reset
    fields[Field.EMPTIED] = -1 if events.emptied is None else events.emptied
    if doses := events.doses:
        fields[Field.DOSED] = _is_dose(doses)
        for name, values in vars(doses).items():
            fields[Field[name.upper()]] = values
    fields[Field.ACTS] = fields[Field.RESET] + fields[Field.DOSED] + (fields[Field.EMPTIED] >= 0)
    for at, name in enumerate(columns, Field.COLUMNS):
        fields[at] = events.columns[name]
    return found


def check(program: Program, events: Events) -> None:
    if not program.compartments:
        return
    if not np.isfinite(events.time).all():
        raise ModelError("A row of the data has no time.")
    falls = (np.diff(events.time) < 0) & (np.diff(events.subject) == 0)
    if (falls := falls if events.reset is None else falls & ~events.reset[1:]).any():
        time = events.time[falls.argmax() :][:2]
        raise ModelError(f"A subject's time falls from {time[0]:g} to {time[1]:g}.")
    if not (doses := events.doses):
        return
    repeated = (doses.amount != 0) & ((doses.steady_state != 0) | (doses.additional > 0))
    if (repeated & ~(doses.interval > 0)).any():
        raise ModelError("A repeated or steady-state dose has no dosing interval.")
    semantics = events.semantics
    is_undefined = semantics.steady_state_doses is None and not semantics.steady_state_from_zero
    if program.depends_on_time and is_undefined and has_steady_state(events):
        raise ModelError("Steady state is not defined for equations that depend on the time.")
    for route in program.routes:
        own = _is_dose(doses) & (doses.route == route.input.route)
        for what, node, stated in (
            ("rate", route.rate, doses.rate),
            ("duration", route.duration, doses.duration),
        ):
            if node is None and not route.input.always_infused and (stated[own] == MODELLED).any():
                raise ModelError(f"A dose asks the model for its {what}, and the model has none.")
