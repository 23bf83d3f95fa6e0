"""What the audit of several runs found. Its fields are the JSON."""

from dataclasses import dataclass, field
from typing import Literal

from assay_audit.core.baseline import Baseline
from assay_audit.core.findings import Finding, Severity, Verdict
from assay_audit.core.results import SCHEMA_VERSION, Assessment, Counts, Provenance


@dataclass(frozen=True, kw_only=True)
class RunEntry:
    file: str
    verdict: Verdict | Literal["unreadable"]
    method: str | None = None
    """The BQL method."""
    parent: str | None = None
    """The `file` of the run that it is based on; as written, if that run was not audited."""
    counts: Counts | None = None
    objective: float | None = None
    """As reported."""
    exact_difference: float | None = None
    """With --exact: its exact -2 log L less its parent's, where their data are the same."""
    data_sha256: str | None = None
    copies: list[str] = field(default_factory=list)
    """Files that are the same run, and were not audited again."""
    page: str | None = None
    """Its report, from the index."""
    error: str | None = None
    """Why it is unreadable."""
    result: Assessment | None = None


@dataclass(frozen=True, kw_only=True)
class SharedFinding:
    """One finding, with every run that has it."""

    rule: str
    severity: Severity
    message: str
    remedy: str
    waived: str | None
    runs: list[str]


@dataclass(frozen=True, kw_only=True)
class Overview:
    schema_version: int = SCHEMA_VERSION
    verdict: Verdict
    """An unreadable run counts as incomplete."""
    runs: list[RunEntry]
    findings: list[Finding]
    """Those between runs. A run's own are in its `result`."""
    shared_findings: list[SharedFinding]
    baseline: Baseline | None = None
    provenance: Provenance
