"""What defines a likelihood, and the ways to approximate its integral."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from enum import Enum
from typing import Self

import numpy as np

from assay_audit.core.arrays import Bools, Ints
from assay_audit.estimation.prior import Prior
from assay_audit.likelihood import Kind, Scoring
from assay_audit.model.events import Events
from assay_audit.model.model import Model
from assay_audit.model.parameters import Parameters


class Method(Enum):
    """How the random effects are integrated out. The values are for users.

    "Without interaction" takes the residual SD at eta = 0. The first-order methods build the
    Hessian from first derivatives. Where such a method meets a censored or coded record, which
    the tools do not define, that record adds its true curvature.
    """

    FO = "FO"
    FO_INTERACTION = "FO with interaction"
    """The products of etas and residual variables add their variance."""
    FOCE = "FOCE"
    FOCEI = "FOCE with interaction"
    LAPLACE = "Laplace without interaction"
    LAPLACE_INTERACTION = "Laplace"
    FOCEI_AS_MEASURED = "FOCE with interaction, whose Hessian counts censored records as measured"
    LINEARIZATION = "linearization at the conditional modes"
    """The modes are those with interaction, and the SD is held at its value there."""
    EXACT = "integration"
    """Importance sampling or a converged quadrature."""


AT_ZERO = (Method.FO, Method.FO_INTERACTION)
"""The methods that expand round eta = 0, and search no mode."""


@dataclass(frozen=True, eq=False)
class Correlation:
    """Rows with one number in the column `group` have the same residual variables."""

    group: str
    serial: Mapping[int, tuple[str, ...]] = field(default_factory=dict)
    """For blocks of sigma: the variables that hold a group's correlation with each earlier one."""


@dataclass(frozen=True, eq=False)
class Mixture:
    """The model reads the number of a subject's subpopulation, from 1, in the column `selector`."""

    selector: str
    code: Model
    shares: tuple[str, ...]
    """The variables of `code` that hold the probabilities, on a subject's first observation."""


@dataclass(frozen=True, eq=False)
class Problem:
    """A model at given parameters, its data, and how each row of `events` is scored.

    Doses and other rows that are no observations are `Kind.DROPPED`.
    """

    model: Model
    parameters: Parameters
    events: Events
    scoring: Scoring
    subjects: int
    """How many subjects the study has. One without scored rows has a likelihood of 1."""
    correlation: Correlation | None = None
    mixture: Mixture | None = None
    prior: Prior | None = None
    sd_rise: str = ""
    """A column that says by how much the additive part of each row's SD is raised."""

    @property
    def penalty(self) -> float:
        """What the objective holds beside the sum of its subjects."""
        return self.prior.penalty(self.parameters) if self.prior else 0.0

    def within(self, subpopulation: Ints) -> Self:
        """With each subject in one subpopulation, counted from 0."""
        if self.mixture is None:
            return self
        chosen = {self.mixture.selector: (subpopulation[self.events.subject] + 1).astype(float)}
        return replace(self, events=self.events.with_columns(chosen), mixture=None)

    def only(self, subjects: Bools) -> Self:
        """The problem without the records of the other subjects."""
        kind = np.where(subjects[self.events.subject], self.scoring.kind, Kind.DROPPED)
        return replace(self, scoring=replace(self.scoring, kind=kind))

    def subjects_of(self, rows: Bools) -> Bools:
        """The subjects that have any of these rows."""
        return np.bincount(self.events.subject[rows], minlength=self.subjects) > 0
