"""What the rules found, and what became of each."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Literal

Source = Literal["data", "fit"]

BqlMethod = Literal["M1", "M2", "M3", "M4", "M5", "M6", "M7", "M7+"]


class Verdict(StrEnum):
    PASS = "pass"
    FAIL = "fail"
    INCOMPLETE = "incomplete"


class Severity(StrEnum):
    ERROR = "error"
    WARNING = "warning"
    NOTE = "note"


class CheckStatus(StrEnum):
    PASSED = "passed"
    FAILED = "failed"
    NOT_CHECKED = "not-checked"
    NOT_APPLICABLE = "not-applicable"


@dataclass(frozen=True, kw_only=True)
class CodeQuote:
    """A line of the user's model, and that line put right where one line can do it."""

    file: str
    line: int
    text: str
    corrected: str | None = None


@dataclass(frozen=True, kw_only=True)
class Finding:
    """One cause, with every record that it affects."""

    rule: str
    severity: Severity
    source: Source
    message: str
    remedy: str
    file: str
    rows: list[int]
    subjects: list[str]
    also_fits: list[str] = field(default_factory=list)
    """Other rules whose mistake would print the same numbers."""
    uninformative: int = 0
    """How many of `rows` would have the same printed digits without the cause."""
    limit_used: list[float | None] = field(default_factory=list)
    """For each of `rows`, the limit at which the fit scores it, in its unit and not logged.
    The list is empty where the fit scores none of them at a limit."""
    negligible_rows: list[int] = field(default_factory=list)
    """Those of `rows` whose own contribution it moves by less than 0.001 in -2 log L."""
    cost: float | None = None
    """Its share of reproduced less reference, where that is known."""
    code: CodeQuote | None = None
    waived: str | None = None
    """The reason of the waiver that accepts this finding."""


@dataclass(frozen=True, kw_only=True)
class Check:
    """Whether one rule ran. `reason` says why not, and what would allow it."""

    rule: str
    severity: Severity
    status: CheckStatus
    reason: str | None = None
    waived: str | None = None


@dataclass(frozen=True, kw_only=True)
class AppliedWaiver:
    rule: str
    reason: str
    author: str | None
    date: str | None
    outcome: str
    """What it accepted, or why it accepted nothing."""
