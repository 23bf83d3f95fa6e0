"""How the findings differ from those of an earlier result. The fields are the JSON."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Compared:
    run: str | None
    rule: str
    severity: str
    file: str
    message: str


@dataclass(frozen=True, kw_only=True)
class Baseline:
    """A finding is unchanged if its rule, severity, rows, waiver and the name of its file are."""

    file: str
    new: list[Compared]
    gone: list[Compared]
    unchanged: list[Compared]
