"""The data set, read by the uses that the project gives its columns."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.typing import SeriesGroupBy

from assay_audit.core.arrays import Bools, Floats, Ints
from assay_audit.core.errors import InputError
from assay_audit.core.wording import listing
from assay_audit.data.column import group_by, key_of
from assay_audit.data.formats import read_table
from assay_audit.data.options import DataOptions
from assay_audit.data.table import Table
from assay_audit.fits.declared.study import Dosing, Observations, Sheet
from assay_audit.fits.declared.tree import Unsupported
from assay_audit.fits.monolix.document import keyword
from assay_audit.fits.monolix.project import Project
from assay_audit.fits.monolix.structure import Structure
from assay_audit.model.events import Doses, Semantics, SteadyState

USES = {
    "identifier": "subject",
    "time": "time",
    "observation": "value",
    "limit": "far end",
    "observationtype": "analyte",
    "censored": "censored",
    "eventidentifier": "event",
    **dict.fromkeys(("missingdependentvariable", "ignoredobservation"), "missing"),
    "amount": "amount",
    "administration": "route",
    "interdoseinterval": "interval",
    **dict.fromkeys(("rate", "infusionrate"), "rate"),
    **dict.fromkeys(("infusiontime", "infusionduration"), "duration"),
    **dict.fromkeys(("additionaldose", "additionaldoses"), "additional"),
    "steadystate": "steady state",
}
OTHER_USES = ("covariate", "regressor", "occasion", "ignoredline", "nominaltime", "ignore", "")
_DOSE, _RESET, _RESET_AND_DOSE = 1, 3, 4
_STEADY_STATE_DOSES = 5


class Dataset:
    def __init__(self, project: Project, path: Path, options: DataOptions) -> None:
        self._project, self._outputs = project, project.outputs
        expected = {name: name for name in project.header} | dict(options.roles)
        table = read_table(path, replace(options, roles=expected))
        self.names = _names_in_file(project, table)
        """The file's name for each column of the project."""
        uses = {ours: self.columns(use)[0] for use, ours in USES.items() if self.columns(use)}
        self.sheet = Sheet(table, uses, options)
        self._kept = ~self.sheet.filler
        for name in self.columns("ignoredline"):
            self._kept &= np.nan_to_num(self.sheet.column_numbers(name)) == 0
        self.observations = self._observations()

    def columns(self, use: str) -> list[str]:
        return [self.names[name] for name in self._project.columns(use)]

    def _of_use(self, ours: str) -> list[str]:
        return [name for use in USES if USES[use] == ours for name in self.columns(use)]

    def _observations(self) -> Observations:
        sheet = self.sheet
        value = sheet.lenient_numbers("value")
        endpoint = np.full(len(value), -1)
        for index, output in enumerate(self._outputs):
            chosen = np.full(len(value), output.continuous)
            if output.label is not None:
                chosen &= sheet.table[sheet.uses["analyte"]].map(key_of, object) == key_of(
                    output.label
                )
            endpoint[chosen] = index
        event = sheet.numbers("event", 0)
        endpoint[(event != 0) & (event != 2)] = -1
        endpoint[(sheet.numbers("amount", 0) != 0) & sheet.table[sheet.uses["value"]].blank] = -1
        endpoint[(event == 2) & (sheet.numbers("censored", 0) == 0)] = -1
        used = self._kept & (event == 0)
        for name in self._of_use("missing"):
            used &= np.nan_to_num(sheet.column_numbers(name)) == 0
        subjects, subject = sheet.subjects()
        return Observations(
            sheet=sheet,
            subjects=subjects,
            subject=subject,
            time=sheet.lenient_numbers("time") if "time" in sheet.uses else np.zeros(len(value)),
            endpoint=endpoint,
            fitted=used & (endpoint >= 0) & ~np.isnan(value),
            value=value,
            censored=sheet.numbers("censored", 0),
            far_end=sheet.numbers("far end"),
        )

    def require_supported(self) -> None:
        project = self._project
        for given in project.content.values():
            if keyword(given.get("use")) not in (*USES, *OTHER_USES):
                raise given["use"].unsupported(f"A column used as {keyword(given['use'])}")
        for part in project.document.parts:
            if part.subsection == "FILTER" and part.section == "DATAFILE" and part.text.strip():
                raise Unsupported(
                    f"A filter on the data set is not supported ({part.place}). Export the"
                    " filtered data set, and run the project on that."
                )
        untimed = self._kept & np.isnan(self.observations.time)
        self.sheet.unsupported(untimed, "A time that is not a number")

    def occasions(self, depth: int) -> Ints:
        """A label for each row's occasion, told by the first `depth` columns and by washouts."""
        table, columns = self.sheet.table, self.columns("occasion")
        labels = group_by([table[name] for name in columns[:depth]], len(table)).codes
        if depth <= len(columns):
            return labels
        washouts = self._by_subject(self.sheet.numbers("event", 0) >= _RESET).cumsum()
        return np.asarray(labels.astype(np.int64) * len(table) + washouts)

    def _by_subject(self, values: Floats | Bools) -> SeriesGroupBy[Any, Any]:
        return pd.Series(values).groupby(self.observations.subject)

    def _periods(self, reset: Bools) -> Ints:
        """Where the times of an occasion overlap those before it, the system starts afresh."""
        data = self.observations
        rows = pd.DataFrame(
            {
                "subject": data.subject,
                "occasion": self.occasions(len(self.columns("occasion"))),
                "restarts": self._by_subject(
                    reset & (self._by_subject(data.time).diff() < 0)
                ).cumsum(),
                "time": np.where(self._kept, data.time, np.nan),
            }
        )
        blocks = rows.groupby(["subject", "occasion", "restarts"], sort=False)
        spans = blocks["time"].agg(["min", "max"])
        overlaps = spans["min"] < spans["max"].groupby(level="subject").shift()
        return np.asarray(overlaps.groupby(level="subject").cumsum())[blocks.ngroup()]

    def dosing(self, structure: Structure) -> Dosing:
        sheet = self.sheet
        event, amount = sheet.numbers("event", 0), sheet.numbers("amount", 0)
        dosed = self._kept & (amount != 0)
        if "event" in sheet.uses:
            dosed &= np.isin(event, (_DOSE, _RESET_AND_DOSE))
        route = sheet.numbers("route", 1)
        reset = np.isin(event, (_RESET, _RESET_AND_DOSE))
        period = self._periods(reset)
        emptied = np.full(len(route), -1)
        for own, compartment in structure.emptying.items():
            acts = dosed & (route == own)
            reset |= acts & (compartment is None)
            emptied[acts] = -1 if compartment is None else compartment
        dosed &= np.isin(route, [each.route for each in structure.system.inputs]) | (
            ~np.isin(route, list(structure.emptying))
        )
        rate, duration, interval, additional, steady = (
            np.where(dosed, sheet.numbers(use, 0), 0).clip(0)
            for use in ("rate", "duration", "interval", "additional", "steady state")
        )
        sheet.unsupported(
            (emptied >= 0) & (sheet.numbers("additional", 0) > 0), "Repeated emptying"
        )
        doses = Doses.of(
            np.where(dosed, amount, 0),
            route=route,
            rate=rate,
            duration=duration,
            interval=interval,
            additional=additional,
            steady_state=steady.clip(0, SteadyState.ADD),
        )
        self._note_doubts(structure, doses, reset, period)
        # A line with only covariates or regressors does not start the system.
        time, first = self.observations.time, self._first_event(dosed, period)
        early = (time < first) & (structure.start is None)
        return Dosing(
            doses=doses,
            time=np.where(early, first, time),
            kept=self._kept,
            reset=reset,
            period=period,
            precedence=np.select([early, dosed | reset | (emptied >= 0)], [-1, 0], 1),
            emptied=emptied,
            start=structure.start,
            semantics=Semantics(steady_state_doses=self._steady_state_doses()),
        )

    def _first_event(self, dosed: Bools, period: Ints) -> Floats:
        """On each row the time of the first dose or sample, at which the system starts."""
        data = self.observations
        counts = dosed | (self._kept & ~np.isnan(data.value))
        times = pd.Series(np.where(counts, data.time, np.nan))
        return times.groupby([data.subject, period]).transform("min").to_numpy()

    def _steady_state_doses(self) -> int:
        columns = self._project.columns("steadystate")
        given = self._project.content[columns[0]].get("nbdoses") if columns else None
        if given and not (given.text.isdecimal() and len(given.text) < 4):
            raise given.unsupported("This number of steady-state doses")
        return int(given.text) if given else _STEADY_STATE_DOSES

    def _note_doubts(self, structure: Structure, doses: Doses, reset: Bools, period: Ints) -> None:
        data, dosed = self.observations, doses.amount != 0
        moments = pd.Series(data.fitted).groupby([data.subject, period, data.time], dropna=False)
        routes = [each.route for each in structure.system.inputs]
        uncertain = {
            "steady state": doses.steady_state > 0,
            "a washout": reset | (period > 0),
            "a sample listed before a dose at its time": dosed & (moments.cumsum() > data.fitted),
            "a dose that no macro takes": dosed & ~np.isin(doses.route, routes),
            "an infusion with p or Tk0": (doses.rate + doses.duration > 0)
            & np.isin(doses.route, structure.modified_routes),
            "rows before t_0": data.time < (structure.start or -np.inf),
        }
        for feature, rows in uncertain.items():
            if np.any(rows):
                structure.system.doubts.append(f"{feature} ({self.sheet.place(np.asarray(rows))})")


def _names_in_file(project: Project, table: Table) -> dict[str, str]:
    """Monolix goes by position. Where every name is there, other columns may have been added."""
    header = project.header
    if all(name in table.columns for name in header):
        return {name: name for name in header}
    if len(header) != len(table.columns):
        raise InputError(
            table.label,
            "header",
            f"the file has {len(table.columns)} columns, and {project.path.name} expects"
            f" {len(header)}: {listing(header, 20)}.",
            "Give the data set that the project used.",
        )
    return dict(zip(header, table.columns, strict=True))
