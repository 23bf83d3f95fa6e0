"""Naming the cause where the data or the code show the limit that is used."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from assay_audit.analysis import phrases
from assay_audit.analysis.cause import Cause
from assay_audit.analysis.mistakes.limit_mistakes import LimitMistake, LimitMistakes, describe
from assay_audit.analysis.mistakes.search import Candidate, explain
from assay_audit.core.arrays import Bools, Floats, Ints
from assay_audit.core.findings import Source
from assay_audit.core.wording import listing
from assay_audit.data.column import Groups, combined_key
from assay_audit.data.records import Records
from assay_audit.data.stated import Stated


@dataclass(frozen=True)
class NamedLimit:
    """Records whose limit is wrong in one way. `mistake` is None if it has no pattern."""

    rule: str
    index: Ints
    mistake: LimitMistake | None
    also_fits: tuple[str, ...] = ()


def name_limits(
    records: Records,
    used: Stated,
    expected: Floats,
    *,
    lognormal: bool = False,
    further: Sequence[LimitMistake] = (),
) -> list[NamedLimit]:
    """Compare limits on the value's scale, one per record. Where either is NaN, nothing is said."""
    deviates = used.differs_from(expected)
    if not deviates.any():
        return []
    wrong, compared = np.flatnonzero(deviates), np.flatnonzero(used.given & ~np.isnan(expected))
    kinds = combined_key([records.groups.codes, records.bql.view(np.int8)], len(records))
    groups = Groups.of(kinds[compared])
    # One record speaks for a group in which all are right.
    needed = (groups.count(deviates[compared]) > 0)[groups.codes]
    needed[groups.first] = True
    index = compared[needed]
    groups = Groups.of(kinds[index])
    low = records.groups.highest(used.values[wrong] - used.rounding[wrong], wrong)
    high = records.groups.lowest(used.values[wrong] + used.rounding[wrong], wrong)

    def fits(mistake: LimitMistake) -> Callable[[Ints], Bools]:
        return lambda at: used[index[at]].equals(mistake.limit(index[at]))

    mistakes = [*further, *LimitMistakes(records, expected, low, high, lognormal)]
    candidates = [
        Candidate(each, fits(each), each.tier, acceptance(each, index[groups.first]), each.closed)
        for each in mistakes
    ]
    explanations, rest = explain(groups.codes, deviates[index], candidates)
    named = []
    for mistake in dict.fromkeys(each.what for each in explanations):
        parts = [each for each in explanations if each.what is mistake]
        shown = np.sort(np.concatenate([each.shown for each in parts]))
        rivals = other_rules(mistake.rule, (rival.rule for each in parts for rival in each.rivals))
        named.append(NamedLimit(mistake.rule, index[shown], mistake, rivals))
    return [*named, NamedLimit("wrong-limit", index[rest], None)] if len(rest) else named


def acceptance(mistake: LimitMistake, members: Ints) -> Callable[[Bools], bool] | None:
    is_common = mistake.is_common
    return (lambda fits: is_common(fits, members)) if is_common else None


def other_rules(rule: str, rivals: Iterable[str]) -> tuple[str, ...]:
    # One limit for all is always some other assay's limit too, which says nothing new.
    implied = {rule, "wrong-limit"} if rule == "common-limit" else {rule}
    return tuple(each for each in dict.fromkeys(rivals) if each not in implied)


def rivals_sentence(also_fits: Sequence[str]) -> str:
    rivals = listing(also_fits, last="or")
    return f" On some or all of them, {rivals} would give the same numbers." if rivals else ""


def limit_cause(
    records: Records, named: NamedLimit, used: Stated, expected: Floats, source: Source
) -> Cause:
    index = named.index
    verb = {
        "data": phrases.agree(index, "carries", "carry") + " the limit",
        "fit": phrases.agree(index, "is", "are") + " scored at the limit",
    }[source]
    detail = describe(records, index, used.values[index], expected[index], named.mistake)
    message = f"{phrases.some_records(records, index)} {verb} {detail}."
    return Cause(
        message + rivals_sentence(named.also_fits), index, source=source, also_fits=named.also_fits
    )
