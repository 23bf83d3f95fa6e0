"""The concentration records of one file."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np

from assay_audit.core.arrays import Bools, Floats, Ints
from assay_audit.data.column import Column, Groups
from assay_audit.data.intended import Coverage, Intended
from assay_audit.data.layout import Layout
from assay_audit.data.ledger import Ledger
from assay_audit.data.limits import Limits
from assay_audit.data.numbers import Numbers
from assay_audit.data.record_units import factors
from assay_audit.data.result_text import Results, Status
from assay_audit.data.scales import to_concentration, to_scale
from assay_audit.data.settings import Scale, Settings
from assay_audit.data.source import SourceMatch
from assay_audit.data.stated import Stated
from assay_audit.data.table import Table

__all__ = ["GROUP_ROLES", "Records", "Status"]

GROUP_ROLES = ("study", "analyte", "matrix", "lab", "assay", "period")


@dataclass(frozen=True, kw_only=True)
class Records:
    """Every array has one entry per observation: a concentration record with a result."""

    table: Table
    """The observations' own rows, with every column of the file."""
    doses: Table
    """The file's dose rows."""
    position: Ints
    """Each record's index in the table that was read. A wide sheet has several on a row."""
    ledger: Ledger
    layout: Layout
    scale: Scale
    options: Settings
    limits: Limits | None
    status: Ints
    conflicting: Bools
    """Flag and text disagree about the status."""
    unknown_code: Bools
    in_fit: Bools
    censored_by_value: Bools
    value: Numbers
    """The number in the value column, on `scale`, also where the record is censored."""
    texts: tuple[Results, ...]
    unit: Column
    """As the file, the options or the limits give it; empty where none does."""
    unit_is_stated: bool
    column_limit: Stated
    """The limit column. This and the next two are in the record's unit, on `scale`."""
    text_limits: Mapping[str, Stated]
    upper_limit: Stated
    incompatible_limit_unit: Bools
    intended: Intended
    sources: tuple[SourceMatch, ...]
    assumptions: tuple[str, ...]

    def __len__(self) -> int:
        return len(self.status)

    def __bool__(self) -> bool:
        return True

    @property
    def roles(self) -> Mapping[str, str]:
        return self.layout.roles

    def column(self, role: str) -> Column | None:
        return self.table[self.roles[role]] if role in self.roles else None

    @property
    def groups(self) -> Groups:
        """Records that share their assay, period and other labels, their unit and their limit."""
        return self.intended.groups

    def rows_of(self, index: Ints) -> list[int]:
        """Each row once, though a wide sheet has several records on it."""
        rows = self.table.rows[index]
        return list((np.unique(rows) if len(self.layout.results) > 1 else rows).tolist())

    def group_keys(self, record: int) -> dict[str, str]:
        cells = {role: self.column(role) for role in GROUP_ROLES}
        return {role: column[record] for role, column in cells.items() if column is not None}

    def to_scale(self, concentration: Floats) -> Floats:
        return to_scale(concentration, self.scale)

    def to_concentration(self, value: Floats) -> Floats:
        return to_concentration(value, self.scale)

    @cached_property
    def quantified(self) -> Bools:
        return np.asarray(self.status == Status.QUANTIFIED.value)

    @cached_property
    def bql(self) -> Bools:
        return np.asarray(self.status == Status.BQL.value)

    @cached_property
    def above(self) -> Bools:
        return np.asarray(self.status == Status.ABOVE_LIMIT.value)

    @cached_property
    def has_no_limit(self) -> Bools:
        """The records of end points that the limits table declares to have none."""
        return np.asarray(self.intended.coverage == Coverage.NO_LIMIT.value)

    @cached_property
    def result(self) -> Column:
        """Each result as written: its text where there is one, else the value."""
        column = self.table[self.roles["value"]]
        for text in reversed(self.texts):
            column = column.where((text.status == self.status) & ~self.quantified, text.column)
        return column

    @cached_property
    def source_bql(self) -> Bools:
        """The records that are BQL in the laboratory's own results."""
        found = np.zeros(len(self), bool)
        for source in self.sources:
            found |= source.found & source.records.bql[source.index]
        return found

    @cached_property
    def source_limit(self) -> Floats:
        limits = (self.from_source(each, each.records.stated_limit) for each in self.sources)
        return reduce(Stated.otherwise, limits, Stated.absent(len(self))).values

    def from_source(self, source: SourceMatch, numbers: Stated) -> Stated:
        """Numbers of a source's records, for these records, in their unit and on their scale."""
        theirs, index = source.records, source.index
        their_unit = theirs.unit.take(index)
        factor = factors(their_unit, self.unit, self.column("analyte"), self.options)
        linear = numbers[index].only(source.found).unlogged(theirs.scale)
        return linear.times(factor, "linear").logged(self.scale)

    @cached_property
    def number(self) -> Stated:
        """The value column at the precision written."""
        return Stated.of(self.value, self.scale)

    @cached_property
    def text_limit(self) -> Stated:
        return reduce(Stated.otherwise, self.text_limits.values(), Stated.absent(len(self)))

    @cached_property
    def own_limit(self) -> Stated:
        """The limit that a censored result itself gives: in its text, or as a CENS value."""
        if not self.layout.value_is_limit:
            return self.text_limit
        return self.text_limit.otherwise(self.number.only(self.bql | self.above))

    @cached_property
    def stated_limit(self) -> Stated:
        """The lower limit as the data state it: the result's own, else the column's."""
        if not self.own_limit.given.any():
            return self.column_limit
        return self.own_limit.only(self.bql).otherwise(self.column_limit)

    @cached_property
    def known_limit(self) -> Floats:
        """The intended limit, else the stated one, on `scale`."""
        intended = self.to_scale(self.intended.lloq)
        lacking = np.isnan(intended) & ~self.has_no_limit
        return np.where(lacking, self.stated_limit.values, intended) if lacking.any() else intended
