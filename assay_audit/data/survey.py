"""What each column holds, judged by its cells."""

import re
from collections.abc import Collection, Mapping
from enum import IntEnum
from functools import cached_property

import numpy as np
import pyarrow.compute as pc

from assay_audit.core.arrays import Bools, Floats, Ints
from assay_audit.core.wording import listing, quoted
from assay_audit.data.column import BLANKS, Column, group_by, key_of, text_array
from assay_audit.data.column_names import bracketed, plain_name
from assay_audit.data.names import COVARIATE, NAME_PARTS, NOT_DETECTED_CODES, ROLE_OF_NAME
from assay_audit.data.numbers import matches, plain_numbers
from assay_audit.data.result_text import (
    CENSORED_HINT,
    MEANINGS,
    MISSING_WORDS,
    NOT_DETECTED,
    Status,
    parse_result,
)
from assay_audit.data.settings import Meaning
from assay_audit.data.table import Table
from assay_audit.data.units import is_concentration_unit

_ANY_NUMBER = "^[-+−]?(\\d[\\d ,'\xa0\u202f]*\\.?\\d*|\\d[\\d.]*,\\d+|[.,]\\d+)([eEdD][-+]?\\d+)?$"
_OTHER_MEASURE = re.compile(r"(?i)h|hrs?|hours?|min|d|days?|weeks?|y|yrs?|years?|kg|cm|m[gl]|l")
_MOSTLY = 0.75
"""The share of a column's filled cells that decides its kind. The rest may be slips."""
_MOST_UNITS = 100
_MOST_REMARKS = 20
_SIGN_AND_NUMBER = re.compile(r"(?i)(<=?|≤|less than) ?[\d.,]")
_REMARK_NAME = re.compile(r"REMARK|RMK|QUAL|FLAG|CODE|SIGN|^Q$|^R[A-Z]")


class Kind(IntEnum):
    BLANK = 0
    NUMBER = 1
    BQL = 2
    ABOVE = 3
    ND = 4
    """Not detected, or not done."""
    WORD = 5


_KIND_OF_STATUS = {Status.BQL: Kind.BQL, Status.ABOVE_LIMIT: Kind.ABOVE, Status.MISSING: Kind.BLANK}


class Cells:
    """One column. Only texts that may say censored are parsed, each once."""

    def __init__(self, column: Column, declared: Mapping[str, Meaning] | None = None) -> None:
        self.column = column
        self._declared = {
            key_of(code): _KIND_OF_STATUS.get(MEANINGS[meaning], Kind.WORD)
            for code, meaning in (declared or {}).items()
        }

    @classmethod
    def of(cls, texts: list[str]) -> Cells:
        return cls(Column.of("", text_array(texts)))

    @cached_property
    def has_words(self) -> bool:
        """False for most numeric columns, at almost no cost."""
        content = self.column.texts.buffers()[2]
        return bool(content and np.frombuffer(content, np.uint8).max() > ord("9"))

    @cached_property
    def of_texts(self) -> Ints:
        texts = self.column.texts
        kinds = np.where(matches(texts, _ANY_NUMBER), Kind.NUMBER, Kind.WORD).astype(np.int8)
        places = np.flatnonzero(kinds == Kind.WORD)
        words = texts.take(places)
        blank = pc.is_in(pc.utf8_upper(words), text_array(BLANKS)).to_numpy(zero_copy_only=False)
        kinds[places[blank | matches(words, f"(?i)^({MISSING_WORDS})$")]] = Kind.BLANK
        kinds[places[matches(words, f"(?i)^{NOT_DETECTED}$")]] = Kind.ND
        declared = pc.is_in(pc.utf8_lower(words), text_array(self._declared))
        hinted = matches(words, CENSORED_HINT) | declared.to_numpy(zero_copy_only=False)
        for place, text in zip(places[hinted], words.filter(hinted).to_pylist(), strict=True):
            if text != self.column.name:
                parsed = _KIND_OF_STATUS.get(parse_result(text).status, kinds[place])
                kinds[place] = self._declared.get(key_of(text), parsed)
        return kinds

    def rows(self, *kinds: Kind, among: Ints | slice = slice(None)) -> Bools:
        found: Bools = np.isin(self.of_texts, kinds)[self.column.codes[among]]
        return found

    def has(self, *kinds: Kind) -> bool:
        cheaply_absent = min(kinds) >= Kind.BQL and max(kinds) <= Kind.ND and not self.has_words
        return not cheaply_absent and bool(np.isin(self.of_texts, kinds).any())

    def texts(self, *kinds: Kind) -> list[str]:
        return list(self.column.texts.filter(np.isin(self.of_texts, kinds)).to_pylist())

    @cached_property
    def counts(self) -> Ints:
        """The rows of each kind."""
        return np.bincount(self.of_texts[self.column.codes], minlength=len(Kind))

    def mostly(self, *kinds: Kind) -> bool:
        """Of the filled cells, of which one may be a unit, a repeated name or a slip."""
        wanted, filled = self.counts[list(kinds)].sum(), self.counts[Kind.NUMBER :].sum()
        return bool(wanted > 0 and (wanted >= _MOSTLY * filled or wanted == filled - 1))

    @cached_property
    def is_numeric(self) -> bool:
        return self.has(Kind.NUMBER) and self.mostly(Kind.NUMBER, Kind.BQL, Kind.ABOVE, Kind.ND)

    @property
    def is_mixed(self) -> bool:
        """Numbers and BQL words, as only results are."""
        return self.has(Kind.BQL) and self.is_numeric

    @cached_property
    def has_bql_words(self) -> bool:
        """More than a sign with a number, which a class of a covariate has too."""
        return self.has(Kind.BQL) and not all(map(_SIGN_AND_NUMBER.match, self.texts(Kind.BQL)))

    @property
    def is_full(self) -> bool:
        return bool(self.counts[Kind.BLANK] <= (1 - _MOSTLY) * len(self.column))

    @cached_property
    def numbers(self) -> Floats:
        return plain_numbers(self.column)

    @cached_property
    def units(self) -> list[str]:
        """The concentration units, if the column holds short texts and some are such."""
        if not self.has_words or len(self.column.texts) > _MOST_UNITS:
            return []
        found = [text for text in self.column.labels if is_concentration_unit(text)]
        return found if found and not self.is_numeric else []

    def sample(self) -> str:
        """The name with a few cells, BQL words first."""
        kinds = self.of_texts
        places = [*np.flatnonzero(kinds == Kind.BQL)[:1], *np.flatnonzero(kinds != Kind.BLANK)[:3]]
        cells = self.column.texts.take(np.array(list(dict.fromkeys(places))[:3], int)).to_pylist()
        return f"{quoted(self.column.name)} ({', '.join(cell[:20] for cell in cells)})"


class Survey:
    """The cells of a table's columns, each judged when it is first asked about."""

    def __init__(self, table: Table, declared: Mapping[str, Meaning] | None = None) -> None:
        self.table, self.declared = table, declared or {}
        self.places = {name: place for place, name in enumerate(table.columns)}
        self.subject: str | None = None
        self._names = list(table.columns)
        self._cells: dict[str, Cells] = {}

    def __getitem__(self, name: str) -> Cells:
        if name not in self._cells:
            self._cells[name] = Cells(self.table[name], self.declared)
        return self._cells[name]

    def is_covariate(self, name: str) -> bool:
        """By its name, or because each subject has one value of it on several rows."""
        if is_covariate_name(name):
            return True
        if self.subject is None or not self[name].has(Kind.NUMBER, Kind.ABOVE, Kind.WORD):
            return False
        subject, filled = self.table[self.subject], ~self[name].rows(Kind.BLANK)
        if len(group_by((subject, self.table[name]), len(subject))) > len(subject.texts):
            return False
        return bool(2 * len(np.unique(subject.codes[filled])) <= filled.sum())

    def is_category(self, name: str) -> bool:
        """Classes such as <65 and 65-80."""
        cells = self[name]
        if cells.has_bql_words or cells.has(Kind.NUMBER):
            return False
        return self.is_covariate(name) or (cells.has(Kind.ABOVE, Kind.WORD) and cells.is_full)

    def is_remark(self, name: str) -> bool:
        """A column of short codes, one of which is < or U."""
        cells = self[name]
        if not cells.has_words or len(cells.column.texts) > _MOST_REMARKS:
            return False
        labels = set(cells.column.labels)
        is_named = bool(_REMARK_NAME.search(plain_name(name)))
        return not cells.is_numeric and (
            "<" in labels or (is_named and bool(labels & {*NOT_DETECTED_CODES}))
        )

    @cached_property
    def _remarks(self) -> list[str]:
        return [name for name in self._names if self.is_remark(name)]

    @property
    def is_wide(self) -> bool:
        return len(self._remarks) > 1

    def has_own_remark(self, name: str) -> bool:
        """Its neighbour is a remark, on the side on which the first remark has its numbers."""
        step = self._remark_step
        return step != 0 and self._neighbour(name, -step) in self._remarks

    @cached_property
    def _remark_step(self) -> int:
        def fit(step: int) -> int:
            beside = (self._neighbour(name, step) for name in self._remarks)
            return sum(
                bool(name) and ROLE_OF_NAME.get(plain_name(name), "value") == "value"
                and self[name].is_numeric and not is_covariate_name(name)
                for name in beside
            )  # fmt: skip

        return max((0, 1, -1), key=lambda step: fit(step) if step else 0)

    def _neighbour(self, name: str, step: int) -> str:
        place = self.places[name] + step
        return self._names[place] if 0 <= place < len(self._names) else ""

    def counts_rows(self, name: str) -> bool:
        numbers = self[name].numbers
        return len(numbers) > 2 and bool((np.diff(numbers) == 1).all())

    def samples(self, names: list[str], most: int = 6) -> str:
        shown = [self[name].sample() for name in names[:most]]
        return listing([*shown, *names[most:]], most)

    def holds_results(self, known: Collection[str] = ()) -> list[str]:
        """The columns that look like results by their cells, their unit or their name."""

        def is_named(name: str) -> bool:
            is_usual = ROLE_OF_NAME.get(plain_name(name)) == "value"
            return is_usual or plain_name(name) in known or self._has_unit(name)

        return [
            name
            for name in self.table.columns
            if not is_covariate_name(name) and part_of_name(name) in ("", "unit")
            if self[name].is_mixed
            or (is_named(name) and (self[name].has(Kind.BQL) or self[name].is_numeric))
        ]

    def _has_unit(self, name: str) -> bool:
        return is_concentration_unit(self.table.unit_of(name))


def is_covariate_name(name: str) -> bool:
    """A column's name, or its unit, says that it holds no results."""
    plain = plain_name(name)
    if ROLE_OF_NAME.get(plain) == "value":
        return False
    return bool(COVARIATE.fullmatch(plain) or _OTHER_MEASURE.fullmatch(bracketed(name)))


def part_of_name(name: str) -> str:
    """The key of `NAME_PARTS` that marks this name, or nothing."""
    plain = plain_name(name)
    return next((part for part, marks in NAME_PARTS.items() if re.search(marks, plain)), "")
