"""Everything that a check or an audit found, ready to be shown. Its fields are the JSON."""

from dataclasses import dataclass, field
from typing import Literal

from assay_audit.core.accounts import LedgerEntry, SourceAccount
from assay_audit.core.baseline import Baseline
from assay_audit.core.estimates import Exposure, Impact, Sensitivity
from assay_audit.core.findings import AppliedWaiver, BqlMethod, Check, Finding, Source, Verdict
from assay_audit.core.summary import Summary

SCHEMA_VERSION = 1


@dataclass(frozen=True, kw_only=True)
class Counts:
    """A record is BQL if the data, or the source, mark it so. An audit counts what the fit uses."""

    subjects: int
    observations: int
    bql: int
    observations_in_data: int | None = None
    """With the records that the fit leaves out. So too `bql_in_data`."""
    bql_in_data: int | None = None


@dataclass(frozen=True, kw_only=True)
class Reading:
    """How one data file was understood."""

    file: str
    layout: str
    scale: str
    roles: dict[str, str]
    counts: Counts


@dataclass(frozen=True, kw_only=True)
class AssayGroup:
    """The records of one assay and period that share an intended limit and a unit."""

    file: str
    keys: dict[str, str]
    """Role to value, of study, analyte, matrix, lab, assay and period, where the data have it."""
    intended: str | None
    """The limit as the limits table has it, such as '50 ng/mL' or 'none'."""
    source: str | None
    unit: str
    conversion: str | None
    """The intended limit in the data's unit, where that differs: '50 ng/mL = 0.05 mg/L'."""
    limits_found: list[float]
    """The distinct limits that the data state, in `unit`, not logged."""
    observations: int
    bql: int
    observations_in_data: int | None = None
    bql_in_data: int | None = None
    limits_used: list[float] = field(default_factory=list)
    """The distinct limits at which the fit scores censored records, likewise."""
    disagrees: bool = False
    """An error about limits names some of these records."""


@dataclass(frozen=True, kw_only=True)
class FitSummary:
    file: str
    tool: str
    method: str | None
    treatment: str | None
    """How the model treats BQL records, in words."""
    convention: str | None
    """The scale of the reported, reproduced and reference values, in words."""
    termination: str | None
    """The software's own message."""
    bql_method: BqlMethod | Literal["interval", "other"] | None = None
    """The method found. It is null where no record is BQL, or their treatment is not known."""
    planned_method: BqlMethod | None = None
    before_run: bool = False
    """Data and code were audited alone, at the initial estimates."""


@dataclass(kw_only=True, slots=True)  # Not frozen: there may be a million.
class SubjectLikelihood:
    id: str
    reported: float | None
    reproduced: float | None
    reference: float | None
    status: Literal["reproduced", "differs", "undetermined", "not-compared"]
    """`not-compared`: nothing comparable was printed for it, and the total does not confirm it."""
    exact: float | None = None
    range: list[float] | None = None
    """Of a subject with a flat peak: the lowest and highest value at which a search may stop."""


@dataclass(frozen=True, kw_only=True)
class Exact:
    """-2 log L with all constants, as a density of the value column."""

    minus2ll: float
    error: float


@dataclass(frozen=True, kw_only=True)
class BridgeTerm:
    term: str
    value: float


@dataclass(frozen=True, kw_only=True)
class AllowanceUsed:
    """What some subjects needed, past the usual tolerance, to count as reproduced."""

    reason: str
    largest: float
    """The most that it allows one of them, in -2 log L."""
    subjects: list[str]


@dataclass(frozen=True, kw_only=True)
class GapShare:
    """One owner's part of reproduced less reference."""

    owner: str
    """A finding's rule, or a convention in words."""
    finding: int | None
    """The finding's place in `findings`, from 0; null for a convention."""
    records: int
    cost: float


@dataclass(frozen=True, kw_only=True)
class Likelihood:
    """The first three are on the software's own scale. One that is not finite is null in JSON."""

    reported: float | None
    reproduced: float | None
    reference: float | None
    subjects: list[SubjectLikelihood] = field(default_factory=list)
    allowances: list[AllowanceUsed] = field(default_factory=list)
    exact: Exact | None = None
    bridge: list[BridgeTerm] = field(default_factory=list)
    """Terms that, added to `exact.minus2ll`, give the software's number."""
    notes: list[str] = field(default_factory=list)
    """Why a value is absent, or how far it can be compared."""
    at_initial_estimates: bool = False
    """There are no results, and nothing is reported."""
    scale: str | None = None
    """Of the first three: 'log L', '-log L' or '-2 log L', with the software's constants."""
    gaps: list[GapShare] = field(default_factory=list)
    """Their costs add up to reproduced less reference."""


@dataclass(frozen=True, kw_only=True)
class FrequencyGroup:
    """BQL counts in one group: observed, and predicted with a 95% interval."""

    label: str
    position: float | None
    """Where the group stands on a numeric axis, such as time."""
    records: int
    observed: int
    predicted: float
    low: float
    high: float
    flagged: bool


@dataclass(frozen=True, kw_only=True)
class FrequencyPanel:
    title: str
    by: str
    groups: list[FrequencyGroup]


@dataclass(frozen=True, kw_only=True)
class Diagnostics:
    basis: str
    """In words, whether the predictions are integrated over random effects or conditional."""
    frequency: list[FrequencyPanel]


@dataclass(frozen=True, kw_only=True)
class Step:
    """One line of a calculation, such as 'z', '(-1.204 - -0.9163) / 0.5', '-0.5754'."""

    name: str
    working: str
    result: str


@dataclass(frozen=True, kw_only=True)
class WorkedRecord:
    file: str
    row: int
    title: str
    why: str
    """Why the sample holds this record."""
    steps: list[Step]
    agrees: bool | None
    """Whether the software's value agrees; None where it printed none."""
    limit_used: float | None = None


@dataclass(frozen=True, kw_only=True)
class SelfTest:
    """The calculator's own run of a value known from 50-digit arithmetic."""

    case: str
    expected: float
    computed: float
    agrees: bool


@dataclass(frozen=True, kw_only=True)
class InputFile:
    file: str
    sha256: str


@dataclass(frozen=True, kw_only=True)
class Provenance:
    inputs: list[InputFile]
    versions: dict[str, str]
    command: str


@dataclass(frozen=True, kw_only=True)
class Assessment:
    schema_version: int = SCHEMA_VERSION
    verdict: Verdict
    verdicts: dict[Source, Verdict]
    counts: Counts
    findings: list[Finding]
    """Errors first, then warnings and notes; waived findings last."""
    checks: list[Check]
    readings: list[Reading]
    assays: list[AssayGroup]
    assumptions: list[str]
    waivers: list[AppliedWaiver]
    ledger: list[LedgerEntry] = field(default_factory=list)
    """What became of each line of each data file and source."""
    sources: list[SourceAccount] = field(default_factory=list)
    """What became of each source's results."""
    fit: FitSummary | None = None
    likelihood: Likelihood | None = None
    impact: list[Impact] | None = None
    impact_exposure: Exposure | None = None
    """Under the reported estimates, as ratios to that under the corrected ones."""
    sensitivity: list[Sensitivity] | None = None
    diagnostics: Diagnostics | None = None
    summary: Summary | None = None
    """With --summary."""
    baseline: Baseline | None = None
    provenance: Provenance
