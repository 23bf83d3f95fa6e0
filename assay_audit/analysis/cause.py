"""One cause, and the records that it affects."""

from dataclasses import dataclass, field
from enum import Enum

import numpy as np

from assay_audit.core.arrays import Ints
from assay_audit.core.findings import CodeQuote, Severity, Source
from assay_audit.core.wording import listing
from assay_audit.data.records import Records


class Part(Enum):
    """What is at fault in a model's own code."""

    LIMIT = "the limit"
    SCALE = "the scale of the limit"
    SECOND_LOGARITHM = "a logarithm of a logged limit"
    BRANCH = "the choice between the censored and the quantified branch"
    THRESHOLD = "the test of the value that makes this choice"
    PROBABILITY = "the whole likelihood of a censored record"
    SD = "the SD in it"
    TAIL = "its sign"
    CONSTANT = "a constant that is added to it, scales it or floors it"
    FLOOR = "the lower bound of a truncation"
    CEILING = "the upper bound of a truncation"
    GUARD = "the guard against the logarithm of 0"
    MEAN_FLOOR = "a floor on the prediction"
    SD_FROM_VALUE = "an SD that reads the value"
    FORM = "the statement that calls the response a likelihood"
    EXCLUSION = "the filter that leaves records out"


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
    unseen: Ints = field(default_factory=lambda: np.empty(0, np.intp))
    """Those of `index` whose printed digits would be the same without it."""
    part: Part | None = None
    code: CodeQuote | None = None
    """The line that holds `part`. The `edits` layer finds it."""
    records: Records | None = None
    """The records that `index` refers to, where they are another file's."""
    place: tuple[str, list[int]] | None = None
    """The file and its rows, where the cause is in no records."""
    planned: bool = False
    """It is what the planned method does."""

    @property
    def described(self) -> str:
        rivals = listing(self.also_fits, last="or")
        also = f" On some or all of them, {rivals} would give the same numbers." if rivals else ""
        return self.message + also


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
