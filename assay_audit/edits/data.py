"""The cells that the limits table or the source determine, put right."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from assay_audit.analysis.cause import Affected
from assay_audit.analysis.evidence import Evidence
from assay_audit.analysis.mistakes.mistake import LIMIT_RULES
from assay_audit.analysis.reference import truly_bql
from assay_audit.core.arrays import Bools, Floats
from assay_audit.core.findings import Finding, Severity
from assay_audit.data.column import Column
from assay_audit.data.layout import Family
from assay_audit.data.records import Records
from assay_audit.edits.grid import Grid
from assay_audit.fits.treatments import Way

_FOR_A_PERSON = ("status-conflict", "value-unreadable")
_ABOUT_LIMITS = (*LIMIT_RULES, "limit-missing", "limit-conflict")
_YES = {"N": "Y", "No": "Yes", "NO": "YES", "no": "yes", "FALSE": "TRUE", "False": "True"}
_YES |= {"false": "true", "none": "left"}
_NUMBER = re.compile(r"\d*[.,]?\d+(?:[eE][-+]?\d+)?")


@dataclass
class Cells:
    """A file's cells, by the records that were read from it."""

    records: Records
    grid: Grid
    positions: dict[str, int]

    def put(self, chosen: Bools, name: str, texts: Sequence[str] | str, rule: str) -> None:
        if name not in self.positions and len(self.records.layout.results) > 1:
            return self._put_wide(chosen, texts, rule)
        return self.grid.set(
            self.records.table.rows[chosen], self.positions[name], name, texts, rule
        )

    def _put_wide(self, chosen: Bools, texts: Sequence[str] | str, rule: str) -> None:
        """Each record of a wide sheet is named after its column."""
        records = self.records
        names = next(c for c in map(records.column, records.roles) if c and c[0] in self.positions)
        for place, at in enumerate(np.flatnonzero(chosen)):
            text = texts if isinstance(texts, str) else texts[place]
            self.grid.set(
                records.table.rows[[at]], self.positions[names[at]], names[at], text, rule
            )

    def add(self, name: str, filler: str, place: int | None = None) -> str:
        self.positions[name] = self.grid.add(name, filler, place)
        return name

    def numbers(self, values: Floats) -> list[str]:
        return [f"{each:.8g}".replace(".", self._mark) for each in values.tolist()]

    @cached_property
    def _mark(self) -> str:
        columns = filter(None, map(self.records.column, ("value", "limit")))
        written = " ".join(label for column in columns for label in column.labels[:1000])
        return "," if re.search(r"\d,\d", written) and not re.search(r"\d\.\d", written) else "."


@dataclass
class Mending:
    evidence: Evidence
    cells: Cells
    named: Mapping[str, Bools] = field(default_factory=dict)
    """By rule, the records of its findings; of the waived ones under ''."""
    flag: str | None = None
    """The column of 0 and 1 that the tool reads, be it still absent. DV then holds the limit."""
    keeps_a_number: bool = False
    """An empty value would be no observation to the tool."""

    def run(self) -> None:
        records, limit = self._records, self._limit
        free = ~np.isnan(limit) & ~self._of("", *_FOR_A_PERSON) & ~self._in_another_unit()
        if code := self.evidence.audited and self.evidence.audited.code:
            free &= ~np.isin(code.treatments.way, (Way.UNREAD, Way.OTHER_END_POINT))
        is_settled = ~np.isnan(records.intended.lloq) | ~np.isnan(records.source_limit)
        free &= (is_settled | ~self._of("limit-conflict")) & ~self._measured_in_source()
        restored = free & truly_bql(self.evidence) & ~records.bql
        substituted = free & self._of("bql-substituted") & records.bql
        unread = free & self._of("substituted-density") & records.bql & bool(self.flag)
        self._flag(restored & ~self._of("bql-substituted"), "source-mismatch")
        self._flag(restored & self._of("bql-substituted") | substituted, "bql-substituted")
        self._flag(unread & ~substituted, "substituted-density")
        free &= is_settled
        for rule in (*_ABOUT_LIMITS, "intended limit"):
            own = free & self._of(rule) if rule in _ABOUT_LIMITS else free
            self._limits(own, rule)
            free = free & ~own

    @property
    def _records(self) -> Records:
        return self.evidence.records

    def _of(self, *rules: str) -> Bools:
        nothing = np.zeros(len(self._records), bool)
        return np.asarray(np.any([self.named.get(rule, nothing) for rule in rules], axis=0))

    @cached_property
    def _limit(self) -> Floats:
        """On the scale of the value column."""
        records = self._records
        intended = records.to_scale(records.intended.lloq)
        others = np.where(np.isnan(records.source_limit), records.known_limit, records.source_limit)
        return np.where(np.isnan(intended), others, intended)

    def _in_another_unit(self) -> Bools:
        """Where the values go with a limit in a wrong unit, a new limit would only hide that."""
        records, group = self._records, self._records.groups.codes
        stated = np.full(group.max() + 1, np.nan)
        np.fmax.at(
            stated,
            group[self._of("wrong-unit")],
            records.stated_limit.values[self._of("wrong-unit")],
        )
        value, wrong = records.number.values, stated[group]
        between = records.quantified & (value < np.fmax(wrong, self._limit))
        shown = np.bincount(group, between)[group] > 0
        measured = np.bincount(group, records.quantified)[group] > 0
        return np.asarray(~np.isnan(wrong) & measured & (shown != (wrong > self._limit)))

    def _measured_in_source(self) -> Bools:
        """Give a flagged record the laboratory's number back."""
        records, done = self._records, np.zeros(len(self._records), bool)
        flag = records.column("status")
        for source in records.sources if flag and records.quantified.any() else ():
            value = records.from_source(source, source.records.number).values
            rows = source.found & source.records.quantified[source.index] & records.bql
            rows &= (value >= self._limit) & self._of("source-mismatch") & ~self._of("")
            assert flag
            self.cells.put(
                rows, flag.name, _commonest(flag.take(records.quantified)), "source-mismatch"
            )
            for name in (records.roles["value"], *records.layout.texts[:1]):
                self.cells.put(rows, name, self.cells.numbers(value[rows]), "source-mismatch")
            done |= rows
        return done

    def _flag(self, rows: Bools, rule: str) -> None:
        if not rows.any():
            return
        records, cells = self._records, self.cells
        name, value = self.flag or records.roles.get("status"), records.roles["value"]
        if name is None and (records.table.has_events or self.keeps_a_number):
            name = "BLQ"
        if name is None or len(records.layout.results) > 1:
            holder = next(iter(records.layout.texts), value)
            is_standard = records.layout.family in (Family.SDTM, Family.ADAM)
            lacking = rows & ~(records.bql & (is_standard and holder != value))
            limits = cells.numbers(records.to_concentration(self._limit[lacking]))
            cells.put(lacking, holder if is_standard else value, [f"<{x}" for x in limits], rule)
            if not is_standard or holder == value:
                return
        else:
            if name not in cells.positions:
                cells.put(records.bql & ~rows, cells.add(name, "0"), "1", rule)
            cells.put(
                rows & (~records.bql | (name != records.roles.get("status"))),
                name,
                self._code(name),
                rule,
            )
        if self.flag or self.keeps_a_number or records.layout.value_is_limit:
            cells.put(rows, value, cells.numbers(self._limit[rows]), rule)
        else:
            cells.put(rows, value, "." if records.table.has_events else "", rule)

    def _code(self, name: str) -> str:
        records = self._records
        if name not in records.table.columns or self.flag:
            return "1"
        column = records.table[name]
        if (flagged := records.bql & ~column.blank & ~records.censored_by_value).any():
            return _commonest(column.take(flagged))
        usual = _commonest(column)
        blank = (
            "<" if records.layout.family is Family.REMARK else "Y" if name.endswith("FL") else "1"
        )
        return _YES.get(usual, "1" if usual else blank)

    def _limits(self, rows: Bools, rule: str) -> None:
        records, cells, limit = self._records, self.cells, self._limit
        name = records.roles.get("limit")
        wrong = rows & (records.column_limit.differs_from(limit) | ~records.column_limit.given)
        if name in cells.positions and name and wrong.any():
            cells.put(wrong, name, cells.numbers(self._as_in_column(name)[wrong]), rule)
        rows = rows & records.bql & ~records.censored_by_value
        if records.layout.value_is_limit:
            wrong = rows & ~records.text_limit.given & ~records.number.equals(limit)
            cells.put(wrong, records.roles["value"], cells.numbers(limit[wrong]), rule)
        for holder, stated in records.text_limits.items():
            wrong = rows & stated.differs_from(limit)
            old = list(map(records.table[holder].__getitem__, np.flatnonzero(wrong)))
            # The text may have a unit of its own.
            written = np.array([_plain_number(_NUMBER.findall(each)[0]) for each in old])
            right, said = (records.to_concentration(x[wrong]) for x in (limit, stated.values))
            new = cells.numbers(written * right / said)
            mended = [_NUMBER.sub(x, each, count=1) for each, x in zip(old, new, strict=True)]
            cells.put(wrong, holder, mended, rule)

    def _as_in_column(self, name: str) -> Floats:
        """A limit column may be logged, or have a unit of its own."""
        records = self._records
        written = records.table[name].map(_plain_number, float)
        if records.scale != "linear" and records.column_limit.equals(written).any():
            return self._limit
        with np.errstate(all="ignore"):  # A limit may be 0.
            factors = written / records.to_concentration(records.column_limit.values)
        factors = factors[np.isfinite(factors) & (factors > 0)]
        factor = float(f"{np.median(factors):.6g}") if len(factors) else 1
        return records.to_concentration(self._limit) * factor


def named_records(
    records: Records, findings: Sequence[Finding], affected: Sequence[Affected]
) -> dict[str, Bools]:
    found: dict[str, Bools] = {}
    for finding, each in zip(findings, affected, strict=True):
        if each.records is records and finding.severity != Severity.NOTE:
            rule = "" if finding.waived else finding.rule
            found.setdefault(rule, np.zeros(len(records), bool))[each.index] = True
    return found


def _plain_number(text: str) -> float:
    found = re.fullmatch(rf"-?{_NUMBER.pattern}", text)
    return float(text.replace(",", ".")) if found else np.nan


def _commonest(column: Column) -> str:
    return str(column.labels[Counter(column.codes.tolist()).most_common(1)[0][0]])
