"""What a reader hands over, whatever the tool."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Literal, Self

from assay_audit.core.arrays import Bools, Floats
from assay_audit.data.numbers import Printed
from assay_audit.data.options import DataOptions
from assay_audit.data.records import Records
from assay_audit.fits.treatments import ProbedCode
from assay_audit.likelihood import Scoring

if TYPE_CHECKING:
    from assay_audit.fits.run import Run

Residual = Literal["normal", "lognormal"]


@dataclass(frozen=True, kw_only=True)
class AssayModel:
    """How one assay differs from the fit's prediction and SD."""

    bias: float = 1.0
    """The factor on the predicted concentration."""
    sd: float | None = None
    proportional_sd: float | None = None
    combine: Literal["variances", "sds"] = "variances"
    residual: Residual | None = None


@dataclass(frozen=True, kw_only=True)
class FitOptions:
    data_options: DataOptions
    data: Path | None = None
    model: Path | None = None
    residual: Residual | None = None
    sd: float | None = None
    assays: Mapping[str, AssayModel] = field(default_factory=dict)
    before_run: bool = False
    """Results are not read, and the parameters are the model's initial values."""


@dataclass(frozen=True, kw_only=True)
class Pointwise:
    """A prediction and a likelihood per record, as printed. Arrays are (draws, records).

    A fit without draws has one. NaN stands for a cell without a number.
    """

    prediction: Printed
    sd: Printed
    loglik: Printed
    """On any of the usual scales: the analysis recognises which."""
    blank: Bools
    """Per record: no likelihood was printed, not even NaN."""
    log_prediction: bool | None = False
    """Whether `prediction` is the natural logarithm of the concentration.

    None says that it is the mean on the normal scale, as the `mu` of a posterior is.
    """
    residual: Residual | None = None
    """The model of the value column; None leaves it to be recognised."""
    residual_of_assays: tuple[tuple[Bools, Residual], ...] = ()
    far_end: Floats | None = None
    """The data's LIMIT column, which the software may have used."""

    def first_draw(self) -> Self:
        return replace(self, prediction=self.prediction[:1], sd=self.sd[:1], loglik=self.loglik[:1])


@dataclass(frozen=True, kw_only=True)
class Fit:
    path: Path
    tool: str
    method: str | None = None
    inputs: tuple[Path, ...]
    """Every file that was read."""
    records: Records
    pointwise: Pointwise | None = None
    run: Run | None = None
    code: ProbedCode | None = None
    """Where the model's own code scores the censored records."""
    scoring: Scoring | None = None
    """Per record, where the tool takes it from the data: interval, truncation and scale.

    The reference keeps these, and moves the limit to the intended one.
    """
    residuals: Mapping[str, Floats] = field(default_factory=dict)
    """The software's weighted residuals per record, by their name; NaN where it has none."""
    treatment: str | None = None
    """How the model treats BQL records, in words."""
    termination: str | None = None
    stale: tuple[str, ...] | None = None
    """Each way in which model, data and results do not belong together; None if not compared."""
    unsupported: tuple[str, ...] = ()
    """Why the likelihood cannot be reproduced, such as a model feature with its line."""
    assumptions: tuple[str, ...] = ()
