"""What a reader hands over for a fit that has a model."""

from dataclasses import dataclass, replace

import numpy as np

from assay_audit.core.arrays import Bools, Floats, Ints
from assay_audit.estimation.problem import AT_ZERO, Method, Problem
from assay_audit.likelihood import Kind
from assay_audit.likelihood.normal import LOG_2PI


@dataclass(frozen=True)
class Conventions:
    """How a tool's objective differs from -2 log L with all constants.

    The defaults describe a tool that keeps them all.
    """

    method: Method | None
    """The tool's own. None where the engine does not have it."""
    two_pi_on_quantified: float = 1
    """How many times log(2 pi) each density holds: 0 where the tool leaves it out."""
    two_pi_on_censored: float = 0
    """How many times log(2 pi) is added for each censored record."""
    two_pi_on_truncated: float = 0
    """How many more times it is added for each quantified record with a truncation."""
    jacobian_on_quantified: bool = True
    """A lognormal density holds its 2 log y."""
    jacobian_on_censored: bool = False
    """2 log(limit) is added for each censored lognormal record."""
    two_pi_in_total: float = 0
    """How many more times per scored record the tool adds log(2 pi) to its objective, to print
    what it calls -2 log L. It is a term of the bridge alone."""
    infinite_stand_in: float | None = None
    """What the total takes in the place of a subject whose value is infinite."""
    underflow_z: float | None = None
    """The z under which the tool's normal CDF gives 0."""

    @property
    def approximates(self) -> bool:
        """Whether the objective is one round the modes, and so depends on where they are."""
        return self.method not in (None, Method.EXACT)

    @property
    def modes_by(self) -> Method:
        """The method by which each subject's own predictions are found."""
        return Method.EXACT if self.method in (None, *AT_ZERO) else self.method

    def terms(self, problem: Problem) -> dict[str, Floats]:
        """What the tool adds to each subject's -2 log L, by name."""
        scoring = problem.scoring
        quantified, censored = scoring.kind == Kind.DENSITY, scoring.censored
        limit = scoring.bound
        logged = scoring.lognormal & scoring.scored & (limit > 0)
        jacobian = 2 * np.log(limit, where=logged, out=np.zeros(len(scoring)))
        by_row = {
            "2 pi on quantified records": (self.two_pi_on_quantified - 1) * LOG_2PI * quantified
            + self.two_pi_on_truncated * LOG_2PI * (quantified & scoring.truncated),
            "2 pi on censored records": self.two_pi_on_censored * LOG_2PI * censored,
            "Jacobian on quantified records": (self.jacobian_on_quantified - 1)
            * (jacobian * quantified),
            "Jacobian on censored records": self.jacobian_on_censored * jacobian * censored,
        }
        subject = problem.events.subject
        return {
            n: np.bincount(subject, t, problem.subjects).astype(float) for n, t in by_row.items()
        }

    def offsets(self, problem: Problem) -> Floats:
        """Add this to each subject's -2 log L to put it on the tool's scale."""
        return np.asarray(np.sum(list(self.terms(problem).values()), axis=0))


@dataclass(frozen=True, eq=False)
class Allowance:
    """How far the tool's value of a subject may be from the true one, through no user's fault."""

    amount: Floats | float
    reason: str
    """It follows 'allowing for'."""
    in_total: float = 0
    doubted: Floats | float = 0
    """How much further it may be. Such a gap is undetermined."""


@dataclass(frozen=True)
class Proviso:
    """The tool's objective is not known for certain, so it is compared only if it agrees."""

    reason: str
    share: float = 1
    """Of the subjects, which have to agree."""


@dataclass(frozen=True, eq=False)
class Defect:
    """A fault of the tool, which is the likely cause if only these subjects differ."""

    subjects: Bools
    description: str


@dataclass(frozen=True)
class SolverError:
    """How far the tool's amounts may be from the solution of the equations."""

    relative: float
    absolute: float
    setting: str
    """As the user wrote it, such as 'TOL=3'."""


@dataclass(frozen=True, eq=False)
class Predictions:
    """A variable of the model as a table prints it, for each row of the coded events."""

    label: str
    variable: str
    values: Floats
    rounding: Floats
    etas: Floats | None = None
    """Those that the table was made with, and None for a population prediction."""


@dataclass(frozen=True, eq=False)
class Reported:
    """What the tool printed, on the scale of its objective (-2 log L or the like).

    Arrays have one row for each of `Run.subjects`, with NaN where nothing was printed.
    """

    total: float | None = None
    subjects: Floats | None = None
    allowances: tuple[Allowance, ...] = ()
    monte_carlo_error: float | None = None
    """The standard error of a sampled total, and None for a total that is not sampled."""
    modes: Floats | None = None
    """Etas, one column for each of `omega.names`. The search for the modes starts there."""
    mode_rounding: Floats | float = 0.0
    modes_are_evidence: bool = False
    """They are converged conditional modes, to be checked as the likelihood is. Leave it false
    for conditional means and for a tool's loosely converged values."""
    parameter_digits: int = 15
    """The significant digits to which the estimates are known."""
    incomparable: str = ""
    """A sentence on why the objective cannot be compared with anything, if it cannot."""
    proviso: Proviso | None = None
    defect: Defect | None = None
    solver: SolverError | None = None
    predictions: tuple[Predictions, ...] | None = None
    """What is compared in the place of an objective that cannot be, and None if nothing is."""

    def allowing(self, *allowances: Allowance) -> Reported:
        return replace(self, allowances=(*self.allowances, *allowances))


def rounded(subjects: Floats | float = 0, total: float = 0) -> Allowance:
    """Half a unit of the last digit printed."""
    return Allowance(np.nan_to_num(subjects), "the printed digits", total)


@dataclass(frozen=True, eq=False)
class Run:
    """A model with its data and results.

    The model and events of `template` send every concentration record down the quantified branch,
    BQL and dropped ones too, so that each has a mean and an SD.
    `analysis.subjects.problems` makes the right likelihood of it.

    Both problems share parameters and subjects. They may be the same object, and where only
    their scoring differs they should share `model` and `events`, which saves work.
    """

    coded: Problem
    template: Problem
    coded_rows: Ints
    """For each record of `Fit.records` its row in `coded.events`, or -1 where it has none."""
    template_rows: Ints
    """The same in `template.events`."""
    subjects: tuple[str, ...]
    """The identifier of each subject, as users know it."""
    conventions: Conventions
    reported: Reported | None
    """None where there are no results, and the parameters are initial values."""
    other_conventions: tuple[Conventions, ...] = ()
    """Where the tool is not known: what else it may have used. The best fit is taken."""
