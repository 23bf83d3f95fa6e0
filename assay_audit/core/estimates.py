"""The parts of a result that refits give. Their fields are the JSON."""

from dataclasses import dataclass, field

from assay_audit.core.findings import BqlMethod


@dataclass(frozen=True, kw_only=True)
class Impact:
    """One parameter as reported, and as it would be under the right likelihood."""

    parameter: str
    label: str = ""
    """From the model's comment on it, or from the variable that it defines."""
    reported: float
    corrected: float
    reported_back_transformed: float | None = None
    """The exp() of a logarithm. So too `corrected_back_transformed`."""
    corrected_back_transformed: float | None = None
    change_percent: float | None = None
    change_in_standard_errors: float | None = None
    standard_error: float | None = None
    corrected_standard_error: float | None = None
    fixed: bool = False
    logarithm: bool = False
    """The model takes exp() of it, and `change_percent` is that of the result."""


@dataclass(frozen=True)
class Exposure:
    """Of the typical subject, as ratios."""

    auc: float | None
    peak: float | None
    last: float | None


@dataclass(frozen=True, kw_only=True)
class Estimate:
    """On the model's scale. The changes are from M3, and in its standard errors."""

    parameter: str
    label: str
    estimate: float
    standard_error: float | None
    back_transformed: float | None
    """The exp() of a logarithm, which `change_percent` then refers to."""
    change_percent: float | None
    change_in_standard_errors: float | None
    fixed: bool


@dataclass(frozen=True, kw_only=True)
class Sensitivity:
    """The refit under one BQL method."""

    method: BqlMethod
    converged: bool
    parameters: list[Estimate] = field(default_factory=list)
    exposure: Exposure | None = None
    """As ratios to M3."""
