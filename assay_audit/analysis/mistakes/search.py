"""Choosing among candidate causes, by testing each forwards.

A candidate explains a group of records if it fits all of them, the deviating ones and the rest.
Failing that, it may explain most of a group that holds a second mistake, and then single records.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import cache
from itertools import groupby

import numpy as np
import pandas as pd

from assay_audit.core.arrays import Bools, Ints

_SCREENED = {False: 8, True: 3}
"""How many deviating records of each group a candidate must fit before it meets them all."""
_MOST = 0.5
"""The share of a group's deviating records that a candidate must fit, where none fits all."""
_SCREENED_SHARE = _MOST / 2
"""The same among the screened records, which are few and may be the other mistake's."""
_MOST_PROBED = 2000
"""Single records are screened on so many, for speed."""


class Tier(IntEnum):
    USUAL = 0
    PLAUSIBLE = 1
    """Up to here, a candidate is named as a rival, and may explain a single record."""
    RARE = 2
    PAIR = 3
    FREE = 4


@dataclass(frozen=True, eq=False)
class Candidate[T]:
    what: T
    fits: Callable[[Ints], Bools]
    """Whether it predicts what the records at these positions show."""
    tier: int = 0
    """A lower tier wins; then the widest coverage; then the earlier candidate."""
    accepts: Callable[[Bools], bool] | None = None
    """A condition on the set of all groups that it fits."""
    closed: bool = True
    """False if it has a number that was taken from the deviating records themselves."""


@dataclass(frozen=True)
class Explanation[T]:
    what: T
    shown: Ints
    """The positions of the deviating records that it explains."""
    hidden: Ints
    """The other positions in the groups that it explains."""
    rivals: list[T]


def explain[T](
    groups: Ints,
    deviates: Bools,
    candidates: Sequence[Candidate[T]],
    *,
    by_chance: bool = False,
    costly: bool = False,
) -> tuple[list[Explanation[T]], Ints]:
    """The explanations, and the deviating positions that have none.

    `by_chance` says that a single record may fit a candidate by chance, and `costly` that each
    position takes long to test.
    """
    search = _Search(groups, deviates, candidates, _SCREENED[costly])
    explanations = search.merged([*search.by_group(share=1), *search.by_group(share=_MOST)])
    if len({id(each.what) for each in explanations}) > 2 and (whole := search.all_at_once()):
        return [whole], np.empty(0, np.intp)
    rest = np.flatnonzero(search.open)
    singly = list(_record_by_record(rest, [each for each in search.usual if not each.accepts]))
    if by_chance and sum(len(each.shown) for each in singly) < len(rest):
        singly = [each for each in singly if len(each.shown) > 1]
    for each in singly:
        search.open[each.shown] = False
    return explanations + singly, np.flatnonzero(search.open)


class _Search[T]:
    def __init__(
        self, groups: Ints, deviates: Bools, candidates: Sequence[Candidate[T]], screened: int
    ) -> None:
        self._screened = screened
        self._groups, self._deviates, self._candidates = groups, deviates, candidates
        self._size = int(groups.max(initial=-1)) + 1
        self._deviating, self._agreeing = self._count(deviates), self._count(~deviates)
        self.open = deviates.copy()
        self.usual = [each for each in candidates if each.tier <= Tier.PLAUSIBLE and each.closed]

    def _count(self, chosen: Bools | Ints) -> Ints:
        return np.bincount(self._groups[chosen], minlength=self._size)

    def by_group(self, share: float) -> Iterator[Explanation[T]]:
        """Candidates that contradict no agreeing record of a group, and fit a share of the rest."""
        sample = self._sample(np.flatnonzero(self.open))

        @cache
        def explained(candidate: Candidate[T]) -> Ints:
            return self._explained(candidate, sample[self.open[sample]], share)

        for _, tier in groupby(sorted(self._candidates, key=lambda c: c.tier), lambda c: c.tier):
            contenders = list(tier)
            while self.open.any():
                best = max(contenders, key=lambda c: self.open[explained(c)].sum())
                shown = explained(best)[self.open[explained(best)]]
                if not len(shown):
                    break
                won = self._count(shown) > 0
                rivals = [
                    each.what
                    for each in self.usual
                    if each is not best and won[self._groups[explained(each)]].any()
                ]
                hidden = np.flatnonzero(won[self._groups] & ~self._deviates)
                self.open[shown] = False
                yield Explanation(best.what, shown, hidden, rivals)

    def all_at_once(self) -> Explanation[T] | None:
        """A later candidate, such as a pair of mistakes, that explains every deviating record."""
        deviating = np.flatnonzero(self._deviates)
        sample = self._sample(deviating)
        for each in (
            each for each in self._candidates if each.closed and each.tier > Tier.PLAUSIBLE
        ):
            if each.fits(sample).all() and len(self._explained(each, sample, 1)) == len(deviating):
                affected = (self._deviating > 0)[self._groups]
                return Explanation(
                    each.what, deviating, np.flatnonzero(affected & ~self._deviates), []
                )
        return None

    def _sample(self, deviating: Ints) -> Ints:
        ranks = pd.Series(deviating).groupby(self._groups[deviating]).cumcount()
        return deviating[ranks.to_numpy() < self._screened]

    def merged(self, explanations: list[Explanation[T]]) -> list[Explanation[T]]:
        """Give a cause's records to a wider one that fits them too, as the fewer causes."""
        # One with a number for each group would fit whatever has a cause of its own.
        fits = {
            id(each.what): each.fits
            for each in self._candidates
            if each.closed and each.tier != Tier.PLAUSIBLE
        }
        kept: list[Explanation[T]] = []
        for each in sorted(explanations, key=lambda each: -len(each.shown)):
            able = (other for other in kept if id(other.what) in fits)
            wider = next((other for other in able if fits[id(other.what)](each.shown).all()), None)
            if wider:
                rivals = [each.what] if each.what is not wider.what else []
                each = Explanation(wider.what, each.shown, each.hidden, each.rivals + rivals)
            kept.append(each)
        return kept

    def _explained(self, candidate: Candidate[T], sample: Ints, share: float) -> Ints:
        """The deviating positions that it fits, in the groups that it explains."""
        tried = self._count(sample)
        passed = self._count(sample[candidate.fits(sample)]) if len(sample) else tried
        standing = (passed > 0) & (passed >= (tried if share == 1 else tried * _SCREENED_SHARE))
        if not standing.any():
            return sample[:0]
        members = np.flatnonzero((standing | bool(candidate.accepts))[self._groups])
        fitting = candidate.fits(members)
        deviates = self._deviates[members]
        found, total = members[fitting & deviates], self._deviating
        shown, agreeing = self._count(found), self._count(members[fitting & ~deviates])
        fits = (shown >= share * total) & (agreeing == self._agreeing)
        fits &= (shown == total) | (shown > 1)
        if candidate.accepts and not candidate.accepts(fits):
            return sample[:0]
        return np.asarray(found[(standing & fits)[self._groups[found]]])


def _record_by_record[T](rest: Ints, candidates: list[Candidate[T]]) -> Iterator[Explanation[T]]:
    """For a mistake in only a part of a group, or two mistakes in one."""
    if not len(rest):
        return
    probe = rest[:: len(rest) // _MOST_PROBED + 1]
    fitting = {each: each.fits(rest) for each in candidates if each.fits(probe).any()}
    left = np.ones(len(rest), bool)
    while fitting:
        best = max(fitting, key=lambda each: (fitting[each] & left).sum())
        won = fitting.pop(best) & left
        if not won.any():
            return
        left &= ~won
        rivals = [each.what for each, fit in fitting.items() if fit[won].all()]
        yield Explanation(best.what, rest[won], rest[:0], rivals)
