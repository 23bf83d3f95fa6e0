"""What nlmixr2 lists for each record: predictions, residuals and `llikObs`."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from assay_audit.core.arrays import Floats, Ints, gather
from assay_audit.core.wording import count
from assay_audit.data.numbers import Printed
from assay_audit.data.records import Records
from assay_audit.fits.declared.assembly import Assembled
from assay_audit.fits.declared.listings import Listing, match_rows
from assay_audit.fits.declared.study import Observations
from assay_audit.fits.fit import Pointwise
from assay_audit.fits.nlmixr2.export import Export
from assay_audit.fits.rxode2.errors import SMALLEST
from assay_audit.likelihood import Kind, log_contributions
from assay_audit.likelihood.normal import LOG_2PI

_DIGITS = 6
"""A table that was saved again may have lost the rest."""
_RESIDUALS = ("IWRES", "CWRES", "WRES", "NPDE")
_SOLVER_NOISE = 5e-4


@dataclass(frozen=True)
class FitTable:
    """`fit.csv`. On censored rows its DV and residuals are random draws, and the limit is apart."""

    listing: Listing
    rows: Ints
    """For each row of the data its row here, or -1."""

    @classmethod
    def read(cls, export: Export, data: Observations) -> Self | None:
        table = export.listing("fit.csv", "ID", "TIME", "DV")
        if table is None:
            return None
        value, censored = table.numbers("DV"), np.zeros(len(table.table))
        if table.has("CENS"):
            censored = np.nan_to_num(table.numbers("CENS"))
            for side, name in ((censored > 0, "upperLim"), (censored < 0, "lowerLim")):
                value = np.where(side, table.numbers(name) if table.has(name) else np.nan, value)
        listed = table.numbers("EVID") == 0 if table.has("EVID") else np.ones(len(value), bool)
        before = len(export.stale)
        rows = match_rows(data, data.fitted, table, listed, value, _DIGITS, export.stale)
        differs = (rows >= 0) & (gather(censored, rows) != data.censored)
        if differs.any() and len(export.stale) == before:
            export.stale.append(
                f"CENS is not what the fit used on {count(int(differs.sum()), 'record')}, as"
                f" fit.csv shows: the first is {data.sheet.place(differs)}."
            )
        return cls(table, rows)

    def column(self, name: str) -> Floats | None:
        if name not in self.listing.table.columns:
            return None
        return gather(self.listing.numbers(name), self.rows)

    def residuals(self) -> dict[str, Floats]:
        columns = {name: self.column(name) for name in _RESIDUALS}
        return {name: values for name, values in columns.items() if values is not None}


def standardised(assembled: Assembled, etas: Floats | None) -> Floats:
    """The z of each row of the table that is scored as a measurement; else NaN."""
    scoring = assembled.problem.scoring.take(assembled.rows)
    prediction, sd = assembled.predict(etas)
    with np.errstate(all="ignore"):  # A prediction or an SD of 0 gives no number.
        gap = scoring.to_normal_scale(assembled.data.value) - scoring.to_normal_scale(prediction)
        measured = (scoring.kind == Kind.DENSITY) & assembled.data.fitted
        return np.where(measured, gap / sd, np.nan)


def read_pointwise(
    export: Export,
    assembled: Assembled,
    records: Records,
    prediction: Floats,
    sd: Floats,
    assumptions: list[str],
) -> Pointwise | None:
    """`llikObs` beside the model's own prediction and SD at the printed etas.

    Transformed end points, and truncation other than under a BQL record, are left to the
    comparison of subjects.
    """
    scoring, at = assembled.problem.scoring.take(assembled.rows), records.position
    special = scoring.truncated & ((scoring.kind == Kind.DENSITY) | np.isfinite(scoring.ceiling))
    if special.any() or any(each.transform.slope for each in assembled.endpoints):
        return None
    prediction = np.where(scoring.lognormal, np.maximum(prediction, SMALLEST), prediction)
    with np.errstate(all="ignore"):  # Other rows than observations have no numbers.
        density = log_contributions(scoring, scoring.to_normal_scale(prediction), sd)
        expected = density + LOG_2PI / 2 + np.where(scoring.lognormal, np.log(scoring.lower), 0)
    expected[~assembled.data.fitted | (scoring.kind != Kind.DENSITY)] = np.nan
    if (loglik := _aligned(export, assembled, expected, assumptions)) is None:
        return None
    solved = prediction[None, at]
    return Pointwise(
        prediction=Printed(solved, 1e-6 * np.nanmax(np.abs(solved), axis=1), _SOLVER_NOISE),
        sd=Printed(sd[None, at], np.zeros(1), _SOLVER_NOISE),
        loglik=loglik[None, at],
        blank=np.isnan(loglik.values[at]),
        residual="lognormal" if scoring.lognormal[at].all() else "normal",
        residual_of_assays=((scoring.lognormal[at], "lognormal"),),
        far_end=np.where(scoring.truncated, scoring.floor, np.nan)[at],
    )


def _aligned(
    export: Export, assembled: Assembled, expected: Floats, assumptions: list[str]
) -> Printed | None:
    """`llikObs` on each row of the data, in the order in which most values are as expected."""
    table = export.listing("llikObs.csv", "ID", "nlmixrLlikObs")
    if table is None:
        return None
    data, listed = assembled.data, table.numbers("nlmixrLlikObs")
    if table.has("TIME") and not np.any(assembled.problem.events.reset):
        # The merge that makes this table may shuffle its rows.
        listed = listed[
            np.lexsort((table.numbers("TIME"), table.subject_of_rows("ID", data.subjects)))
        ]
    listed = listed[~np.isnan(listed)]
    rows = np.flatnonzero(data.fitted)
    rows = rows[np.argsort(assembled.rows[rows])]
    # A row that is left out has a value, and can make up for one that was overwritten.
    share = 1 if ((data.endpoint >= 0) & ~data.fitted).any() else 0.9
    reversed_rows = rows[np.argsort(-data.subject[rows], kind="stable")]
    for order in (rows, reversed_rows) if len(listed) == len(rows) else ():
        values = np.full(len(expected), np.nan)
        values[order] = listed
        gaps = np.abs(values - expected)[np.isfinite(expected)]
        if gaps.size and (noise := np.quantile(gaps, share, method="lower")) < _SOLVER_NOISE:
            if order is reversed_rows:
                assumptions.append(
                    "llikObs was reordered: nlmixr2 lists its subjects in reverse order, against"
                    " the rows of the data. This is a defect of the listing, not of the fit."
                )
            return Printed(values, np.array([max(20 * noise, _SOLVER_NOISE)]))
    assumptions.append(
        "llikObs could not be matched to the records, so only subjects and total were compared."
        " nlmixr2 shifts it where there are infusions, lags, resets or unused rows, and leaves it"
        " at other parameter values after the covariance step."
    )
    return None
