"""Naming the cause where the data or the code show the limit that is used."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from assay_audit.analysis import phrases
from assay_audit.analysis.cause import Cause
from assay_audit.analysis.mistakes.limits import LimitMistakes
from assay_audit.analysis.mistakes.mistake import Mistake, other_rules, wrong_limit
from assay_audit.analysis.mistakes.search import Candidate, explain
from assay_audit.core.arrays import Floats, Ints
from assay_audit.data.column import Groups, combined_key
from assay_audit.data.records import Records
from assay_audit.data.stated import Stated


@dataclass(frozen=True)
class NamedLimit:
    """Records whose limit is wrong in one way. `mistake` is None if it has no pattern."""

    rule: str
    index: Ints
    mistake: Mistake | None
    also_fits: tuple[str, ...] = ()


def name_limits(
    records: Records, used: Stated, expected: Floats, further: Sequence[Mistake] = ()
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

    def candidate(mistake: Mistake) -> Candidate[Mistake]:
        bound = mistake.bound or expected.take
        return Candidate(
            mistake,
            lambda at: used[index[at]].equals(bound(index[at])),
            mistake.tier,
            mistake.is_common and partial(mistake.is_common, index[groups.first]),
            mistake.closed,
        )

    candidates = list(map(candidate, [*further, *LimitMistakes(records, expected, low, high)]))
    explanations, rest = explain(groups.codes, deviates[index], candidates)
    named = []
    for mistake in dict.fromkeys(each.what for each in explanations):
        parts = [each for each in explanations if each.what is mistake]
        shown = np.sort(np.concatenate([each.shown for each in parts]))
        rivals = other_rules(mistake.rule, (rival.rule for each in parts for rival in each.rivals))
        named.append(NamedLimit(mistake.rule, index[shown], mistake, rivals))
    return [*named, NamedLimit("wrong-limit", index[rest], None)] if len(rest) else named


def limit_cause(
    records: Records, named: NamedLimit, used: Stated, expected: Floats, verb: str
) -> Cause:
    """`verb` stands between the records and 'the limit', as 'carry' and 'are scored at' do."""
    index = named.index
    detail = wrong_limit(records, index, named.mistake, used.values[index], expected[index])
    message = f"{phrases.some_records(records, index)} {verb} the limit {detail}."
    return Cause(message, index, also_fits=named.also_fits)
