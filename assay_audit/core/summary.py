"""What a submission says of its BQL records. The fields are the JSON."""

from dataclasses import dataclass
from typing import Literal

Position = Literal["pre-dose", "leading", "embedded", "trailing", "all"]


@dataclass(frozen=True, kw_only=True)
class Tally:
    """One group's records. Without a fit, `in_fit` counts those that the data do not exclude."""

    by: str
    """One of total, study, analyte, dose and nominal time."""
    group: str
    observations: int
    bql: int
    bql_percent: float
    excluded: int
    bql_excluded: int
    in_fit: int
    bql_in_fit: int
    bql_in_fit_percent: float | None


@dataclass(frozen=True, kw_only=True)
class PositionTally:
    position: Position
    bql: int
    bql_in_fit: int


@dataclass(frozen=True, kw_only=True)
class Summary:
    counts: list[Tally]
    positions: list[PositionTally]
    methods: str = ""
    """A paragraph for a report. It states only what was checked."""
