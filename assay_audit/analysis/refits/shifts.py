"""Refits as shifts from that of the model as coded, so that the tool's approximation cancels."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from assay_audit.analysis.evidence import Evidence, NotChecked, analysis
from assay_audit.analysis.subjects.problems import evaluations, run_of
from assay_audit.core.arrays import Floats
from assay_audit.core.wording import count, listing
from assay_audit.estimation.coordinates import Coordinates, quantities
from assay_audit.estimation.problem import Method, Problem
from assay_audit.likelihood import Kind
from assay_audit.model.errors import ModelError
from assay_audit.model.meanings import described, exponentiated
from assay_audit.model.parameters import Parameter, Parameters

_LARGEST_LOGARITHM = 700


@dataclass(frozen=True)
class Quantity:
    reported: Parameter
    is_log: bool

    @property
    def name(self) -> str:
        return self.reported.label or self.reported.name

    @property
    def label(self) -> str:
        return self.reported.meaning or self.name

    def back_transformed(self, value: float) -> float | None:
        return math.exp(min(value, _LARGEST_LOGARITHM)) if self.is_log else None

    def percent(self, start: float, end: float) -> float | None:
        if self.is_log:
            return 100 * math.expm1(min(end - start, _LARGEST_LOGARITHM))
        return 100 * (end - start) / abs(start) if start else None


@dataclass(frozen=True, eq=False)
class Estimates:
    """One entry for each quantity."""

    values: list[float]
    errors: list[float | None]


@dataclass(eq=False)
class Refits:
    coded: Problem
    etas: Floats
    method: Method
    _done: dict[Problem, tuple[Floats, Floats] | ModelError] = field(default_factory=dict)

    @cached_property
    def quantities(self) -> list[Quantity]:
        model, start = self.coded.model, self.coded.parameters
        # A variance goes by its eta's name, and that eta stands inside exp() too.
        logged = exponentiated(model.setup or model.observation) & {p.name for p in start.theta}
        return [Quantity(x, x.name in logged) for x in quantities(described(model, start), start)]

    def _refit(self, problem: Problem, name: str) -> tuple[Floats, Floats]:
        from assay_audit.estimation.refit import refit

        if problem not in self._done:
            try:
                found = refit(problem, self.etas, f"Refitting under {name}", self.method)
                self._done[problem] = found.values, found.standard_errors
            except ModelError as error:
                self._done[problem] = error
        if isinstance(done := self._done[problem], ModelError):
            raise NotChecked(f"The refit under {name} did not converge. {done}")
        return done

    def under(self, problem: Problem, name: str, *, shifted: bool = True) -> Estimates:
        values, errors = self._refit(problem, name)
        if shifted:
            shifts = values - self._refit(self.coded, "the likelihood as coded")[0]
            start, lower, upper = np.array(
                [(x.reported.value, x.reported.lower, x.reported.upper) for x in self.quantities]
            ).T
            values = np.where(shifts == 0, start, np.clip(start + shifts, lower, upper))
        return Estimates(values.tolist(), [None if math.isnan(x) else x for x in errors.tolist()])

    def parameters(self, estimates: Estimates) -> Parameters:
        """With these thetas."""
        start = self.coded.parameters
        pairs = zip(start.theta, estimates.values, strict=False)
        return replace(start, theta=tuple(replace(each, value=x) for each, x in pairs))

    @property
    def by(self) -> str:
        return "Laplace's method" if self.method is Method.LAPLACE_INTERACTION else "FOCEi"

    def notes(self) -> list[str]:
        names = [each.name for each in self.quantities if each.is_log]
        return [
            f"For the logarithms {listing(names, 12)}, the percentage is that of exp()."
        ] * bool(names)


@analysis
def refits(evidence: Evidence) -> Refits:
    run = run_of(evidence)
    if run.reported is None or evidence.fit.stale:
        raise NotChecked("It needs the estimates of this model and these data.")
    free, records = (
        len(Coordinates(run.coded.parameters).start),
        run.coded.scoring.kind != Kind.DROPPED,
    )
    if free >= records.sum():
        raise NotChecked(f"{count(free, 'parameter')} cannot be estimated from so few records.")
    # Its error depends on the BQL method, and so would not cancel in a shift by Laplace's method.
    is_own = run.conventions.method is Method.FOCEI_AS_MEASURED
    method = Method.FOCEI_AS_MEASURED if is_own else Method.LAPLACE_INTERACTION
    return Refits(run.coded, evaluations(evidence).modes(), method)
