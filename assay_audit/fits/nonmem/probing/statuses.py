"""What the code and the data together say about the status of each row."""

from collections.abc import Collection
from dataclasses import dataclass, field
from functools import reduce

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from assay_audit.core.arrays import Bools, Floats
from assay_audit.core.wording import listing, number
from assay_audit.data.column import key_of
from assay_audit.data.options import DataOptions
from assay_audit.data.result_text import Status, read_flags
from assay_audit.data.table import Table
from assay_audit.fits.nonmem.data.events import Study
from assay_audit.fits.nonmem.data.naming import role_of
from assay_audit.fits.treatments import SAME_LIMIT, Treatments, Way, same_limit

_FEW = 3
_LOW_SHARE = 0.25
"""Most BQL results lie under this quantile of the measurements, whatever their limits."""
_MEANT_AS_CENSORED = (Way.BELOW, Way.ABOVE, Way.MISMATCH, Way.CONSTANT, Way.LOG_OF_NEGATIVE)


def flag_columns(table: Table, options: DataOptions) -> list[str]:
    """The columns that the user, or their name, declares to be a status."""
    if "status" in options.roles:
        return [name for name in [table.find(options.roles["status"])] if name]
    return [name for name in table.columns if role_of(name) == "status"]


def marked(table: Table, options: DataOptions, status: Status = Status.BQL) -> Bools:
    flags = (read_flags(table[name], options.status_codes) for name in flag_columns(table, options))
    return reduce(np.logical_or, (each == status for each in flags), np.zeros(len(table), bool))


@dataclass
class Statuses:
    """Arrays have one entry per row of the data set."""

    bql: Bools
    above: Bools
    by_value: Bools
    role: str | None = None
    """The status column; empty if no column may be read in the usual way."""
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True, eq=False)
class StatusReader:
    study: Study
    table: Table
    options: DataOptions
    treatments: Treatments
    decider: NDArray[np.object_]
    low_values: Bools
    high_values: Bools
    tested: Collection[str]
    """The items that choose a branch of the code."""

    @property
    def value(self) -> Floats:
        return self.study.dataset.numbers("DV")

    def read(self) -> Statuses:
        censored = np.isin(self.treatments.way, _MEANT_AS_CENSORED)
        by_value = censored & (self.decider == "DV")
        # A quantified result may equal its limit, and then only its flag can tell.
        at_limit = np.isclose(self.value, self.treatments.limit, rtol=1e-7, atol=0)
        by_value &= ~(at_limit & marked(self.table, self.options, Status.QUANTIFIED))
        markers, above = (
            by_value & ~self.low_values & ~self.high_values,
            by_value & ~self.low_values,
        )
        for marker in np.unique(self.value[markers]):
            rows = markers & (self.value == marker)
            above[rows] = self._is_upper_limit(rows)
        statuses = Statuses(by_value & ~above, above, by_value & ~at_limit & ~markers)
        deciders = pd.Series(self.decider[censored & (self.decider != "DV")]).mode()
        named = flag_columns(self.table, self.options)
        events = named or [name for name in self.table.columns if "CENS" in name.upper()]
        if events and "status" not in self.options.roles and all(map(self._marks_an_event, events)):
            statuses.role = ""
            statuses.notes.append(
                f"{listing(events)} was taken for the indicator of an event, not for a BQL flag."
            )
            return statuses
        if not named:
            self._mark_piled_at_the_limit(statuses)
        flag = next(iter([*deciders, *(name for name in named if name in self.tested)]), "")
        # Where the data have a flag of their own, the code's choice is checked against it.
        if flag and (flag in named or not (named or "status" in self.options.roles)):
            self._read_codes(flag, censored & (self.decider == flag), flag in named, statuses)
        return statuses

    def _marks_an_event(self, flag: str) -> bool:
        """A survival model's CENS stands on measurements of any size, and censors none of them."""
        if "CENS" not in flag.upper() or self.treatments.censored.any():
            return False
        measured = self.treatments.way == Way.MEASURED
        flagged = read_flags(self.table[flag]) == Status.BQL
        rows = measured & flagged
        if not measured.any():
            return flag in self.tested and set(self.value[self.study.counted]) <= {0, 1}
        if not rows.any() or not (measured & ~rows).any():
            is_left_out = flagged.any() and not self.study.counted[flagged].any()
            return flag in self.tested and not is_left_out
        is_high = self.value[rows] > np.quantile(self.value[measured & ~rows], _LOW_SHARE)
        subject = self.study.individual
        of_whole_subjects = not np.isin(subject[rows], subject[measured & ~rows]).any()
        if of_whole_subjects and is_high.any() and np.bincount(subject[rows]).max() > _FEW:
            return True
        return not self._are_stand_ins(rows) and bool(is_high.mean() > 0.5)

    def _mark_piled_at_the_limit(self, statuses: Statuses) -> None:
        """Where no value is under a threshold and several equal it, those stand for BQL results."""
        found = self.treatments
        piled = (found.way == Way.MEASURED) & same_limit(self.value, found.limit)
        limits, counts = np.unique(found.limit[piled], return_counts=True)
        unused = limits[(counts >= _FEW) & ~np.isin(limits, found.limit[found.censored])]
        if (piled := piled & np.isin(found.limit, unused)).any():
            statuses.bql[piled] = True
            statuses.notes.append(
                f"{int(piled.sum()):,} values that equal the code's limit were taken for BQL"
                " results, since none is under it."
            )

    def _read_codes(self, flag: str, censored: Bools, is_named: bool, statuses: Statuses) -> None:
        codes = self.study.dataset.numbers(flag)
        measured = self.treatments.way == Way.MEASURED
        missed = measured | (self.treatments.way == Way.WITHOUT_ERROR)
        zero_is_quantified = (measured & (codes == 0)).any()
        is_inverted = (censored & (codes == 0)).any() and not self._are_stand_ins(
            censored & (codes == 0)
        )
        usual = zero_is_quantified or (is_named and (is_inverted or not measured.any()))
        usual &= is_named or set(codes[censored]) == {1}
        usual |= is_inverted and set(codes[measured]) == {1} and self._are_stand_ins(measured)
        statuses.role = flag if usual else ""
        declared = {key_of(code) for code in self.options.status_codes} | (
            {"0", "1"} if usual else set()
        )
        reference = [*pd.Series(codes[measured]).mode(), np.nan][0] if not zero_is_quantified else 0
        meanings: dict[str, list[str]] = {}
        for code in np.unique(codes[censored | missed]):
            rows = codes == code
            if key_of(number(code)) in declared and statuses.role:
                continue
            if (rows & censored).any():
                is_above = self._is_upper_limit(rows & censored)
            elif code != reference and (rows & missed).any() and self._are_stand_ins(rows & missed):
                is_above = False
            else:
                continue
            is_above = is_above or self._tops_the_measurements(rows)
            (statuses.above if is_above else statuses.bql)[rows] = True
            meanings.setdefault("above the limit" if is_above else "BQL", []).append(number(code))
        statuses.notes += [
            f"{flag}={listing(found, last='or')} was taken to mean {meaning}, from the code and"
            " the values."
            for meaning, found in meanings.items()
        ]

    def _are_stand_ins(self, rows: Bools) -> bool:
        """Values that are not measurements: a few that repeat, or all of them under the limit."""
        values, censored = self.value[rows], self.treatments.censored
        distinct = np.unique(values)
        if len(distinct) <= _FEW and len(values) >= 2 * len(distinct):
            return True
        if (censored & ~rows).any() and np.isin(distinct, self.value[censored & ~rows]).all():
            return True
        limits = self.treatments.limit[self.treatments.way == Way.BELOW]
        return bool(len(limits) and values.max() <= limits.max() + SAME_LIMIT * abs(limits.max()))

    def _tops_the_measurements(self, rows: Bools) -> bool:
        """Beside a code for BQL results, one whose values no measurement exceeds is the other end.

        0 is left out: it is a usual stand-in, and on the log scale may top them all.
        """
        way, values = self.treatments.way, self.value[rows]
        measured, below = (self.value[(way == each) & ~rows] for each in (Way.MEASURED, Way.BELOW))
        if not (len(measured) and len(below) and values.all()):
            return False
        return bool(values.min() >= measured.max() > below.min())

    def _is_upper_limit(self, rows: Bools) -> bool:
        """The upper tail at a limit under most measurements is a mistake, not an upper limit."""
        measured = self.value[self.treatments.way == Way.MEASURED]
        found = self.treatments
        upper = (found.way[rows] == Way.ABOVE) | ~np.isnan(found.far_end[rows])
        start = np.fmin(found.limit[rows], found.far_end[rows])
        return bool(upper.all() and len(measured) and np.median(start) > np.median(measured))
