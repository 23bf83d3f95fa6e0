"""From a study and a model to records, a scoring and a run."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from assay_audit.core.arrays import Bools, Floats, Ints, gather, inverted
from assay_audit.core.wording import count, listing, number
from assay_audit.data.column_names import plain_name
from assay_audit.data.names import ROLE_OF_NAME
from assay_audit.data.options import Known, Scale
from assay_audit.data.reading import read_records
from assay_audit.data.records import Records
from assay_audit.estimation.problem import Problem
from assay_audit.fits.declared.endpoints import PREDICTION, Endpoint
from assay_audit.fits.declared.study import Dosing, Observations, build_events
from assay_audit.fits.declared.system import System
from assay_audit.fits.declared.tree import Unsupported
from assay_audit.fits.run import Conventions, Reported, Run
from assay_audit.likelihood import Kind, Scoring
from assay_audit.model.errors import ModelError
from assay_audit.model.parameters import Parameters
from assay_audit.model.syntax import Statement
from assay_audit.model.trace import trace

_OF_LARGEST = 1e-4
"""A solver's absolute error, as a share of an end point's largest prediction."""


def study_records(data: Observations, scale: Scale | None) -> Records:
    uses = data.sheet.uses
    roles = {role: uses[role] for role in ("subject", "time", "value", "analyte") if role in uses}
    declared = "censored" in uses
    # A flag with a usual name is left to be found, so that it is held against any other flag.
    if declared and ROLE_OF_NAME.get(plain_name(uses["censored"])) != "status":
        roles["status"] = uses["censored"]
    known = Known(
        roles=roles,
        scale=scale,
        value_is_limit=True if declared else None,
        observation=data.endpoint >= 0,
        in_fit=data.fitted,
    )
    return read_records(data.sheet.table, data.sheet.options, known)


def declared_scoring(data: Observations, lognormal: Sequence[bool], *, truncates: bool) -> Scoring:
    """How each row of the table is scored.

    The far end closes a censored record's interval. Where it `truncates`, the distribution ends
    there too, on quantified records as well.
    """
    below, above = data.censored > 0, data.censored < 0
    kind = np.select([~data.fitted, below, above], [Kind.DROPPED, Kind.BELOW, Kind.ABOVE], 1)
    ends = truncates & np.isfinite(data.far_end)
    is_ceiling = above | (~below & (data.far_end > data.value))
    return Scoring.of(
        kind,
        data.value,
        far_end=data.far_end,
        floor=np.where(ends & ~is_ceiling, data.far_end, -np.inf),
        ceiling=np.where(ends & is_ceiling, data.far_end, np.inf),
        lognormal=np.array([*lognormal, False])[data.endpoint],
    )


def describe_treatment(scoring: Scoring) -> str:
    interval, quantified = scoring.kind == Kind.INTERVAL, scoring.kind == Kind.DENSITY
    ways = {
        "as the probability of lying under the limit (M3)": scoring.kind == Kind.BELOW,
        "as the probability of lying above the limit": scoring.kind == Kind.ABOVE,
        "as the probability of the interval from LIMIT to the limit, which is not divided by the"
        " probability of lying past LIMIT, and so is not M4": interval & ~scoring.truncated,
        "as the probability of the interval from LIMIT to the limit, given that the result lies"
        " past LIMIT (M4)": interval & scoring.truncated,
        "as a measurement from a distribution that ends at LIMIT (M2)": quantified
        & scoring.truncated,
    }
    used = [f"{count(int(rows.sum()), 'record')} {way}" for way, rows in ways.items() if rows.any()]
    return f"The fit scores {'; '.join(used)}." if used else "No record is scored as censored."


@dataclass(frozen=True)
class Assembled:
    data: Observations
    problem: Problem
    rows: Ints
    """For each row of the table its row of the events, or -1."""
    endpoints: Sequence[Endpoint]
    doubts: tuple[str, ...]

    def run(self, records: Records, conventions: Conventions, reported: Reported | None) -> Run:
        rows = self.rows[records.position]
        problem = self.problem
        return Run(problem, problem, rows, rows, self.data.subjects, conventions, reported)

    def predict(self, etas: Floats | None = None) -> tuple[Floats, Floats]:
        """The prediction and the SD on each row of the table."""
        problem = self.problem
        etas = None if etas is None else np.nan_to_num(etas)
        try:
            traced = trace(problem.model, problem.parameters, problem.events, etas, [PREDICTION])
        except ModelError as error:
            raise Unsupported(str(error)) from error
        return gather(traced.values[PREDICTION], self.rows), gather(traced.sd, self.rows)

    def compare_predictions(
        self, printed: Floats | None, file: Path, relative: float, stale: list[str]
    ) -> None:
        """Hold the model against the tool's predictions for etas of 0, on each row of the table.

        A difference past the solver's `relative` error is stale files, unless the model has a
        feature that could explain it.
        """
        if printed is None or np.isnan(printed).all():
            if self.doubts:
                raise Unsupported(
                    f"Without the population predictions of {file.name}, it cannot be confirmed"
                    f" that this is read as the software reads it: {listing(self.doubts)}."
                )
            return
        ours, size = self.predict()[0], np.abs(printed)
        largest = np.zeros(self.data.endpoint.max() + 2)
        np.fmax.at(largest, self.data.endpoint, size)
        relative = min(relative, 1e-2) if self.doubts else relative
        tolerance = relative * size + _OF_LARGEST * largest[self.data.endpoint]
        with np.errstate(invalid="ignore"):  # Both may be infinite.
            differs = np.isfinite(printed) & ~(np.abs(ours - printed) <= tolerance)
        if not differs.any():
            return
        first = differs.argmax()
        found = (
            f"The model, at the estimates, does not give the population predictions of"
            f" {file.name} for {count(int(differs.sum()), 'record')}: the first"
            f" ({self.data.sheet.place(differs)}) is {number(ours[first])}, not"
            f" {number(printed[first])}."
        )
        if self.doubts:
            raise Unsupported(
                f"{found} Either the files do not belong together, or the software reads this"
                f" otherwise: {listing(self.doubts)}."
            )
        stale.append(f"{found} The model, a dose or a covariate has changed since the fit.")


def assemble(
    data: Observations,
    dosing: Dosing,
    scoring: Scoring,
    system: System,
    endpoints: Sequence[Endpoint],
    parameters: Parameters,
    columns: Mapping[str, Floats],
    first: Sequence[Statement] = (),
) -> Assembled:
    """`first` are statements that go before the system's code."""
    bounded: Bools = scoring.censored | scoring.truncated
    for index, endpoint in enumerate(endpoints):
        if endpoint.transform.slope is not None:
            feature = f"Censoring or truncation of a {endpoint.transform.name} end point"
            data.sheet.unsupported(bounded & (data.endpoint == index), feature)
    events, source = build_events(data, dosing, columns, system.last_doses)
    model = system.model(endpoints, first)
    problem = Problem(model, parameters, events, scoring.gather(source), len(data.subjects))
    rows = inverted(source, len(data.time))
    return Assembled(data, problem, rows, endpoints, tuple(dict.fromkeys(system.doubts)))
