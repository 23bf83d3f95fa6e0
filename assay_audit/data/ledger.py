"""The fate of every line of a file."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from assay_audit.core.accounts import Fate
from assay_audit.core.arrays import Bools, Ints
from assay_audit.data.fates import CODE


@dataclass(frozen=True)
class Ledger:
    fates: Ints
    """By `CODE`, for each row of the table that was read. Every record stands as excluded."""
    rows: Ints
    """The number by which a person finds each of them."""
    preamble: Sequence[Fate]
    outside: Mapping[Fate, int]

    @property
    def unread(self) -> list[int]:
        above = [line for line, fate in enumerate(self.preamble, 1) if fate == Fate.UNREAD]
        return [*above, *self.rows[self.fates == CODE[Fate.UNREAD]].tolist()]

    def counts(self, position: Ints, in_fit: Bools) -> dict[Fate, int]:
        """A fit may use other records than the file does, so it says which."""
        used = np.zeros(len(self.fates), bool)
        used[position[in_fit]] = True
        fates = np.where(used, np.minimum(self.fates, CODE[Fate.OBSERVATION]), self.fates)
        total = Counter(dict(zip(Fate, np.bincount(fates, minlength=len(Fate)), strict=True)))
        total += Counter(self.preamble) + Counter(self.outside)
        return {fate: int(total[fate]) for fate in Fate if total[fate]}
