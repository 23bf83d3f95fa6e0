"""What a user, or a model, says about a data file."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from assay_audit.core.arrays import Bools

Scale = Literal["linear", "log", "log10"]
Decimal = Literal["point", "comma"]
DateOrder = Literal["dmy", "mdy"]
Meaning = Literal["quantified", "bql", "above-limit", "missing"]
Substitution = Literal["zero", "half-limit", "limit-over-sqrt2", "limit"]


@dataclass(frozen=True, kw_only=True)
class Analyte:
    unit: str | None = None
    molar_mass: float | None = None
    """In g/mol."""


@dataclass(frozen=True, kw_only=True)
class Settings:
    roles: Mapping[str, str] = field(default_factory=dict)
    """Role to column name. An empty name says that no column plays the role."""
    results: tuple[str, ...] = ()
    """The result columns of a wide sheet, where the user names them."""
    codes: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    """By column or role: what its codes stand for in the limits table and in the sources."""
    where: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    constants: Mapping[str, str] = field(default_factory=dict)
    """Columns that the file lacks, each with one value for all records."""
    unit: str | None = None
    scale: Scale | None = None
    sheet: str | None = None
    decimal: Decimal | None = None
    date_order: DateOrder | None = None
    status_codes: Mapping[str, Meaning] = field(default_factory=dict)
    analytes: Mapping[str, Analyte] = field(default_factory=dict)
    substitutions: tuple[Substitution, ...] = ()
    bql_by_value: bool | None = None
    pooled: bool = False
    """Whether the limits also serve other files, and so may have keys that this one lacks."""


@dataclass(frozen=True, kw_only=True)
class Known:
    """What a model says about its data. Each array has one entry per row of the table.

    The user's own options win over `roles` and `scale`.
    """

    roles: Mapping[str, str] = field(default_factory=dict)
    scale: Scale | None = None
    value_is_limit: bool | None = None
    """Whether a censored record's value is its limit, as with CENS."""
    one_result: bool = False
    """Whether a fit needs one record on each row, so that a wide sheet cannot be stacked."""
    observation: Bools | None = None
    """The concentration records, those that the fit leaves out included."""
    in_fit: Bools | None = None
    bql: Bools | None = None
    """Records that are BQL whatever the data's flag says, or where it has none."""
    above: Bools | None = None
    censored_by_value: Bools | None = None
    """Records that the code censors because their value is under a limit: no substitution."""
