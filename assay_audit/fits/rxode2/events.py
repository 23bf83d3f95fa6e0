"""An event file with the columns that rxode2 knows: ID, TIME, DV, EVID, AMT, CMT and so on."""

from dataclasses import replace

import numpy as np
import pandas as pd

from assay_audit.core.arrays import Floats, Ints
from assay_audit.core.wording import listing
from assay_audit.data.options import DataOptions
from assay_audit.data.table import Table
from assay_audit.fits.declared.study import Dosing, Observations, Sheet
from assay_audit.fits.rxode2.model_block import Code
from assay_audit.fits.rxode2.source import ModelFile
from assay_audit.model.events import MODELLED, Doses
from assay_audit.model.model import ZERO

NAMES = {
    "subject": "ID",
    "time": "TIME",
    "value": "DV Y",
    "censored": "CENS",
    "far end": "LIMIT",
    "event": "EVID",
    "missing": "MDV",
    "end point": "DVID",
    "compartment": "CMT YTYPE STATE",
    "amount": "AMT",
    "rate": "RATE",
    "duration": "DUR",
    "interval": "II",
    "additional": "ADDL",
    "steady state": "SS",
}
_DOSE, _OTHER, _RESET, _RESET_AND_DOSE, _PHANTOM = 1, 2, 3, 4, 7
_RATE_MODELLED, _DURATION_MODELLED = -1, -2


def column_named(table: Table, name: str) -> str | None:
    """The column with this name, in any case."""
    same = [each for each in table.columns if each.lower() == name.lower()]
    return name if name in same else next(iter(same), None)


def event_sheet(table: Table, options: DataOptions) -> Sheet:
    uses = {}
    for use, names in NAMES.items():
        if found := [column for name in names.split() if (column := column_named(table, name))]:
            uses[use] = found[0]
    return Sheet(table, uses, options)


def _event_kinds(sheet: Sheet) -> Floats:
    if "event" in sheet.uses:
        kinds = sheet.numbers("event", 0)
        # An older code for a bolus is 100 x compartment + 1.
        return np.where((kinds % 100 == _DOSE) & (kinds < 10_000), _DOSE, kinds)
    return np.where(sheet.numbers("amount", 0) != 0, float(_DOSE), 0)


def _numbers_or_names(sheet: Sheet, use: str, names: list[str]) -> Floats:
    """A column of numbers, in which a name stands for its place in `names`, from 1."""
    if use not in sheet.uses:
        return np.full(len(sheet.table), np.nan)
    places = {name: place for place, name in enumerate(names, 1)} | {"(default)": 1}
    named = sheet.table[sheet.uses[use]].map(lambda text: places.get(text, np.nan), float)
    return np.where(np.isnan(named), sheet.lenient_numbers(use), named)


def _endpoints(sheet: Sheet, source: ModelFile) -> tuple[Ints, str | None]:
    """Each row's end point or -1, and the column that tells."""
    names = [each.name for each in source.observed]
    if len(names) == 1:
        return np.zeros(len(sheet.table), np.int64), None
    numbered = source.compartments
    compartment = _numbers_or_names(sheet, "compartment", numbered)
    by_id = _numbers_or_names(sheet, "end point", names)
    index = np.select(
        [by_id == place for place in range(1, len(names) + 1)]
        + [compartment == numbered.index(name) + 1 for name in names],
        [*range(len(names))] * 2,
        -1,
    )
    return index, sheet.uses.get("end point") or sheet.uses.get("compartment")


def read_observations(sheet: Sheet, source: ModelFile) -> Observations:
    timed = len(source.compartments) > len(source.observed) or any(
        node.name.lower() in ("t", "time") for each in source.statements for node in each.walk()
    )
    for use in ("time", "value") if timed else ("value",):
        if use not in sheet.uses:
            name = sheet.table.require(NAMES[use].split()[0], "for the model to read")
            sheet = replace(sheet, uses={**sheet.uses, use: name})
    endpoint, column = _endpoints(sheet, source)
    if column:
        sheet = replace(sheet, uses={**sheet.uses, "analyte": column})
    kinds, value = _event_kinds(sheet), sheet.lenient_numbers("value")
    fitted = (kinds == 0) & (sheet.numbers("missing", 0) == 0) & ~np.isnan(value)
    if (unknown := fitted & (endpoint < 0)).any():
        raise sheet.table.error(
            int(unknown.argmax()),
            column or sheet.uses["value"],
            "this observation belongs to none of the model's end points.",
            f"Name its end point in a column DVID: {listing(e.name for e in source.observed)}.",
        )
    subjects, subject = sheet.subjects()
    # A sample that is left out as "another event" still has its result.
    sampled = (kinds == 0) | ((kinds == _OTHER) & (sheet.numbers("censored", 0) != 0))
    return Observations(
        sheet=sheet,
        subjects=subjects,
        subject=subject,
        time=sheet.column_numbers(sheet.uses["time"], needed=fitted | (kinds != 0))
        if "time" in sheet.uses
        else np.zeros(len(kinds)),
        endpoint=np.where(sampled, endpoint, -1),
        fitted=fitted,
        value=value,
        censored=sheet.numbers("censored", 0),
        far_end=sheet.numbers("far end"),
    )


def read_dosing(data: Observations, source: ModelFile, code: Code) -> Dosing:
    sheet, system = data.sheet, code.system
    kinds, route = _event_kinds(sheet), _routes(sheet, source)
    known = [0, _DOSE, _OTHER, _RESET, _RESET_AND_DOSE, _PHANTOM]
    sheet.unsupported(~np.isin(kinds, known), "An EVID other than 0 to 4 or 7")
    sheet.unsupported(route < 0, "Turning a compartment off")
    dosed = np.isin(kinds, [_DOSE, _RESET_AND_DOSE, _PHANTOM])
    if system.changes:
        fed = np.isin(route, [each.route for each in system.inputs])
        sheet.unsupported(dosed & ~fed, "A dose into a compartment that the model lacks")
    _feed_transit_alone(code, route[dosed], kinds[dosed], sheet)
    rate, duration, amount, interval, additional, steady = (
        np.where(dosed, sheet.numbers(use, 0), 0)
        for use in ("rate", "duration", "amount", "interval", "additional", "steady state")
    )
    sheet.unsupported(~np.isin(steady, [0, 1, 2]), "An SS other than 0, 1 or 2")
    if steady.any() and (system.initial or any(each.lag != ZERO for each in system.inputs)):
        system.doubts.append(
            f"steady state with a lag or initial value ({sheet.place(steady > 0)})"
        )
    modelled = np.minimum(rate, duration)
    reset = np.isin(kinds, [_RESET, _RESET_AND_DOSE])
    by_subject = pd.Series(data.time).groupby(data.subject)
    restarts = reset & (by_subject.diff() < 0)
    return Dosing(
        doses=Doses.of(
            amount,
            route=route,
            rate=np.where(modelled == _RATE_MODELLED, MODELLED, rate.clip(0)),
            duration=np.where(modelled == _DURATION_MODELLED, MODELLED, duration.clip(0)),
            interval=interval,
            additional=additional,
            steady_state=steady,
        ),
        time=data.time,
        kept=~np.isnan(data.time),
        reset=reset,
        period=pd.Series(restarts).groupby(data.subject).cumsum().to_numpy(),
        precedence=np.where(dosed | reset, 0, 1),
        emptied=np.full(len(kinds), -1),
        start=0 if system.changes else None,
    )


def _routes(sheet: Sheet, source: ModelFile) -> Floats:
    route = _numbers_or_names(sheet, "compartment", source.compartments)
    if "compartment" in sheet.uses:
        unknown = np.isnan(route) & ~sheet.table[sheet.uses["compartment"]].blank
        route[unknown] = len(source.compartments) + 1
    code = sheet.numbers("event", 0)
    return np.where(code > 100, code // 100, np.where(np.nan_to_num(route) == 0, 1, route))


def _feed_transit_alone(code: Code, routes: Floats, kinds: Floats, sheet: Sheet) -> None:
    """A phantom dose (EVID 7) is seen by transit() and podo(), and enters no compartment."""
    phantom = set(routes[kinds == _PHANTOM])
    if phantom & set(routes[kinds != _PHANTOM]):
        sheet.unsupported(_event_kinds(sheet) == _PHANTOM, "EVID 7 beside other doses of its route")
    code.system.inputs = [
        replace(each, bioavailability=0 * each.bioavailability) if each.route in phantom else each
        for each in code.system.inputs
    ]
