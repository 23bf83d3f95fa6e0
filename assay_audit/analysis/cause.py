"""One cause, and the records that it affects."""

from dataclasses import dataclass, field

from assay_audit.core.arrays import Ints
from assay_audit.core.findings import CodeQuote, Severity, Source
from assay_audit.data.records import Records


@dataclass(frozen=True)
class Cause:
    message: str
    index: Ints
    """The affected records, as ascending indices into `Records`. It may be empty."""
    severity: Severity | None = None
    """Where it is not the rule's own. So too `source` and `remedy`."""
    source: Source | None = None
    remedy: str | None = None
    also_fits: tuple[str, ...] = ()
    uninformative: int = 0
    code: CodeQuote | None = None
    records: Records | None = None
    """The records that `index` refers to, where they are another file's."""
    place: tuple[str, list[int]] | None = None
    """The file and its rows, where the cause is in no records."""


@dataclass(frozen=True)
class Affected:
    """The records of one finding."""

    rule: str
    records: Records
    index: Ints


@dataclass(frozen=True)
class Diagnosis:
    """The causes that one analysis found, by rule, and the rules that it could not settle."""

    causes: dict[str, list[Cause]] = field(default_factory=dict)
    unchecked: dict[str, str] = field(default_factory=dict)
    sources: tuple[Source, ...] = ("fit",)
    """The verdicts that an unchecked rule leaves incomplete. The first is the causes' source."""

    def add(self, rule: str, cause: Cause) -> None:
        self.causes.setdefault(rule, []).append(cause)
