"""A mistake in scoring records: what it does to them, and how a finding words it."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field

import numpy as np

from assay_audit.analysis import phrases
from assay_audit.core.arrays import Bools, Floats, Ints
from assay_audit.data.records import Records
from assay_audit.likelihood import Kind, Scoring
from assay_audit.likelihood.scoring import Distorted

LIMIT_RULES = ("wrong-scale", "common-limit", "wrong-unit", "wrong-limit")
SCORING_RULES = (
    *LIMIT_RULES,
    *("substituted-density", "wrong-status", "bql-dropped", "wrong-sd", "wrong-tail"),
    *("jacobian-on-bql", "underflow"),
)
HIGHEST_FLOOR = -5
"""No program holds a log probability at more than this."""
NEGLIGIBLE = 1e-3
"""In a record's -2 log L, and in a probability."""
CENSORED = (Kind.BELOW, Kind.ABOVE)


@dataclass(frozen=True, eq=False)
class Mistake:
    rule: str
    how: str
    """It follows 'These records are scored' or, under `LIMIT_RULES`, the wrong limit."""
    bound: Callable[[Ints], Floats] | None = None
    """The limit or value that it gives these records, on the scale of the value column."""
    kinds: Mapping[Kind, Kind] = field(default_factory=lambda: {k: k for k in CENSORED})
    """The kinds of record that it can strike, and what it makes of each."""
    share: float | None = None
    """It takes this share of the limit in the limit's place."""
    sd_power: float = 1
    sd_factor: Floats | float = 1
    """The SD used is the right one to that power, times this: one number, or one a record."""
    added: float = 0
    """To the probability."""
    per_limit: bool = False
    """The probability is divided by the limit."""
    tier: int = 0
    closed: bool = True
    """These two are as in `search.Candidate`."""
    is_common: Callable[[Ints, Bools], bool] | None = None
    """Given one record of each group and the groups that it fits, whether it is one for all."""

    def strikes(self, kind: Ints) -> Bools:
        return np.isin(kind, list(self.kinds))


def share_of(records: Records, limit: Floats, share: float) -> Floats:
    """Both are on the value's scale. A share of 0 is written as 0 on every scale."""
    if not share:
        return np.zeros_like(limit)
    return records.to_scale(records.to_concentration(limit) * share)


def scored_with(
    mistakes: Iterable[tuple[Mistake, Bools]],
    records: Records,
    at: Ints,
    right: tuple[Ints, Floats],
    score: Callable[[Ints, Floats], Scoring],
) -> Scoring:
    """The records `at`, with each mistake made on those that it comes with.

    `right` is their kind and their value or limit, and `score` makes a scoring of such a pair.
    """
    kind, bound = right
    identity = [[1.0], [1.0], [-np.inf], [0.0]]
    sd_power, sd_factor, log_added, log_factor = distortion = np.repeat(identity, len(at), axis=1)
    for each, struck in mistakes:
        used = each.bound(at) if each.bound else bound
        used = used if each.share is None else share_of(records, used, each.share)
        bound = np.where(struck, used, bound)
        kind = np.where(struck, np.array([each.kinds.get(k, k) for k in Kind])[kind], kind)
        sd_power[struck] *= each.sd_power
        sd_factor[struck] *= np.broadcast_to(each.sd_factor, len(records))[at[struck]]
        with np.errstate(divide="ignore", invalid="ignore"):  # A wrong limit may be 0 or less.
            log_added[struck] = np.logaddexp(log_added[struck], np.log(each.added))
            if each.per_limit:
                log_factor[struck] = -np.log(records.to_concentration(bound[struck]))
    scoring = score(kind, bound)
    return scoring if (distortion == identity).all() else Distorted.over(scoring, *distortion)


def wording(records: Records, index: Ints, mistake: Mistake, used: Floats, right: Floats) -> str:
    """What follows 'These records are scored'. `used` and `right` are their limits or values."""
    if mistake.rule in LIMIT_RULES:
        return f"at {wrong_limit(records, index, mistake, used, right)}"
    if mistake.rule == "substituted-density":
        return f"{mistake.how} ({phrases.limits(records, index, used)})"
    return mistake.how


def wrong_limit(
    records: Records, index: Ints, mistake: Mistake | None, used: Floats, right: Floats
) -> str:
    """'0.25 mg/L, the largest limit for all; the right limit is 0.05 or 0.1 mg/L'."""
    shown, theirs = (phrases.limits(records, index, each) for each in (used, right))
    if mistake and mistake.rule == "wrong-scale":
        shown, logged = (phrases.amounts(records, index, x, logged=True) for x in (used, right))
        if records.scale != "linear":
            theirs = f"{logged} on this scale, for {theirs}"
    how = f", {mistake.how}" if mistake and mistake.how else ""
    return f"{shown}{how}; the right limit is {theirs}"


def other_rules(rule: str, rivals: Iterable[str]) -> tuple[str, ...]:
    # One limit for all is always some other assay's limit too, which says nothing new.
    implied = {rule, "wrong-limit"} if rule == "common-limit" else {rule}
    return tuple(each for each in dict.fromkeys(rivals) if each not in implied)
