"""The folder of results."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from assay_audit.core.arrays import Bools, Floats, gather
from assay_audit.core.errors import InputError
from assay_audit.core.wording import listing
from assay_audit.data.numbers import half_unit
from assay_audit.estimation.problem import Method
from assay_audit.fits.declared.listings import Folder, Listing, match_rows
from assay_audit.fits.declared.study import Observations
from assay_audit.fits.monolix.project import Output
from assay_audit.fits.run import Reported, rounded
from assay_audit.model.parameters import Parameter

_DIGITS = 6
_USUAL_ERROR = 0.04
"""The standard error of a subject's sampled -2 log L, where none is printed."""
_REMEDY = "Copy the folder of results again, or run the project again."
METHODS = {"importanceSampling": Method.EXACT, "linearization": Method.LINEARIZATION}


@dataclass
class Results(Folder):
    by_row: dict[str, Floats] = field(default_factory=dict)
    """Columns of the predictions, on the rows of the data."""

    def estimates(self, initial: dict[str, Parameter]) -> dict[str, Parameter] | None:
        table = self.listing("populationParameters.txt", "parameter", "value")
        if table is None:
            return None
        names, values = table.texts("parameter"), table.numbers("value")
        if (wrong := ~np.isfinite(values)).any():
            raise table.table.error(int(wrong.argmax()), "value", "it is missing.", _REMEDY)
        final = dict(initial)
        for name, value in zip(names, values.tolist(), strict=True):
            known = initial.get(name, Parameter(name, value))
            final[name] = replace(known, value=value)
        differing = [n for n in names if initial and n not in initial]
        differing += [n for n, each in initial.items() if n not in names and not each.fixed]
        if differing:
            self.stale.append(
                f"The project and {table.path.name} differ in their parameters:"
                f" {listing(differing)}."
            )
        return final

    def termination(self) -> str | None:
        """How SAEM's two phases ended, as the summary has it."""
        phases = re.findall(r"^\w+ phase iterations.*", self.text("summary.txt"), re.M)
        return "; ".join(" ".join(each.split()) for each in phases[:2]) or None

    def read_predictions(self, data: Observations, outputs: Sequence[Output]) -> bool:
        """Match the predictions to the data, and say whether there were any."""
        found = False
        for index, output in enumerate(outputs):
            names = [f"predictions_{output.name}.txt", "predictions.txt"]
            if len(outputs) > 1 and sum(each.continuous for each in outputs) > 1:
                names.pop()
            tables = (self.listing(name, "id", "time") for name in names if output.continuous)
            if table := next(filter(None, tables), None):
                self._match(table, data, data.fitted & (data.endpoint == index), output)
                found = True
        return found

    def _match(self, table: Listing, data: Observations, chosen: Bools, output: Output) -> None:
        columns = list(table.table.columns)
        # Where the observations do not bear the output's name, they follow the time.
        after_time = columns.index(table.table.require("time", "of results")) + 1
        name = output.name if output.name in columns else columns[after_time % len(columns)]
        everything = np.ones(len(table.table), bool)
        rows = match_rows(data, chosen, table, everything, table.numbers(name), _DIGITS, self.stale)
        # Before this column was added, popPred did not use each subject's own covariates.
        wanted = ["popPred"] if "popPred_medianCOV" in columns else []
        for name in (each for each in columns if each.startswith("indWRes") or each in wanted):
            known = self.by_row.get(name, np.nan)
            self.by_row[name] = np.where(rows >= 0, gather(table.numbers(name), rows), known)

    def likelihood(self, data: Observations) -> tuple[str | None, Reported]:
        """The method that was run, and its values. Importance sampling goes first."""
        totals = self.listing("LogLikelihood/logLikelihood.txt", "criteria")
        if totals is None:
            return None, Reported()
        criteria = totals.texts("criteria")
        row = next((criteria.index(each) for each in ("OFV", "-2LL") if each in criteria), None)
        run = [m for m in METHODS if totals.has(m) and np.isfinite(totals.numbers(m)[row or 0])]
        if row is None or not any(map(totals.has, METHODS)):
            raise InputError(totals.path, "", "there is no -2 log-likelihood.", _REMEDY)
        if not run:
            return None, Reported()
        printed = totals.printed(run[0])
        errors = printed.values[np.isin(criteria, ("standardError", "stdError"))]
        sampled = METHODS[run[0]] is Method.EXACT
        unstated = _USUAL_ERROR * len(data.subjects) ** 0.5 if sampled else None
        reported = Reported(
            total=float(printed.values[row]),
            allowances=(rounded(total=float(printed.rounding[row])),),
            monte_carlo_error=next((each for each in errors.tolist() if each > 0), unstated),
        )
        subjects = self.listing("LogLikelihood/individualLL.txt", "id")
        if subjects is None or not subjects.has(run[0]) or _repeats_subjects(subjects):
            return run[0], reported
        rows, printed = subjects.row_of_subjects("id", data, self.stale), subjects.printed(run[0])
        return run[0], replace(
            reported.allowing(rounded(gather(printed.rounding, rows))),
            subjects=gather(printed.values, rows),
        )

    def with_modes(self, reported: Reported, data: Observations, etas: Sequence[str]) -> Reported:
        """Add the conditional modes, or else the conditional means as a start for the search."""
        name = "IndividualParameters/estimatedRandomEffects.txt"
        table = self.listing(name, "id") if etas else None
        for kind in ("mode", "mean", "SAEM") if table else ():
            columns = [f"{eta}_{kind}" for eta in etas]
            if table and all(column in table.table.columns for column in columns):
                rows = table.row_of_subjects("id", data, self.stale)
                modes = np.column_stack([gather(table.numbers(each), rows) for each in columns])
                return replace(
                    reported,
                    modes=modes,
                    mode_rounding=half_unit(modes, _DIGITS),
                    modes_are_evidence=kind == "mode",
                )
        return reported


def _repeats_subjects(table: Listing) -> bool:
    return len(set(table.texts("id"))) < len(table.table)
