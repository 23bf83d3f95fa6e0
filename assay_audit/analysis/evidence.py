"""The inputs of the rules, and the analyses made of them: each once, and on demand."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import wraps
from typing import cast

from assay_audit.core.findings import BqlMethod, Source
from assay_audit.data.records import Records
from assay_audit.fits.fit import Fit


class Gap(Exception):
    """The reason, in a sentence, why an analysis has no value or a rule did not run."""


class NotApplicable(Gap):
    """This kind of input cannot show it, or its option was not given."""


class NotChecked(Gap):
    """It applies, but could not be checked. The reason says what would allow it."""

    def __init__(self, reason: str, sources: tuple[Source, ...] = ()) -> None:
        super().__init__(reason)
        self.sources = sources
        """The verdicts that it leaves incomplete, where not that of the rule's own source."""


@dataclass(frozen=True, kw_only=True)
class Request:
    """What the user asked for beyond the rules."""

    sample: int = 12
    seed: int = 0
    by: tuple[str, ...] = ()
    exact: bool = False
    impact: bool = False
    sensitivity: bool = False
    method: BqlMethod | None = None
    """The planned treatment of BQL records."""
    before_run: bool = False
    evaluates: bool = True
    """False where only the findings on data and code are wanted, and no objective."""


@dataclass(frozen=True, eq=False)
class Evidence:
    records: Records
    audited: Fit | None = None
    request: Request = field(default_factory=Request)
    pooled: tuple[Records, ...] = ()
    """The records of every file in the result, these included."""
    computed: dict[object, object] = field(default_factory=dict, repr=False)

    @property
    def fit(self) -> Fit:
        if self.audited is None:
            raise NotApplicable("No fit was given.")
        return self.audited


def analysis[T](compute: Callable[[Evidence], T]) -> Callable[[Evidence], T]:
    """Compute once per evidence. A `Gap` that it raises is kept, and raised again."""

    @wraps(compute)
    def cached(evidence: Evidence) -> T:
        if compute not in evidence.computed:
            try:
                evidence.computed[compute] = compute(evidence)
            except Gap as gap:
                evidence.computed[compute] = gap
        outcome = evidence.computed[compute]
        if isinstance(outcome, Gap):
            raise outcome
        return cast(T, outcome)

    return cached


def available[T](compute: Callable[[Evidence], T], evidence: Evidence) -> T | None:
    """An analysis, or None where it has no value."""
    try:
        return compute(evidence)
    except Gap:
        return None
