"""Result text, such as 'BQL<(0.249)', and the codes of a flag column."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from enum import IntEnum

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from assay_audit.core.arrays import Bools, Ints
from assay_audit.data.column import Column, key_of, text_array
from assay_audit.data.column_names import plain_name
from assay_audit.data.numbers import Numbers, is_number, matches, read_numbers
from assay_audit.data.settings import Meaning, Settings
from assay_audit.data.table import Table
from assay_audit.data.units import parse_unit


class Status(IntEnum):
    QUANTIFIED = 0
    BQL = 1
    ABOVE_LIMIT = 2
    UNREADABLE = 3
    MISSING = 4
    """No result. Such a row is no record."""


MEANINGS: dict[Meaning, Status] = {
    "quantified": Status.QUANTIFIED,
    "bql": Status.BQL,
    "above-limit": Status.ABOVE_LIMIT,
    "missing": Status.MISSING,
}
MAX_TEXT = 200

MISSING_WORDS = (
    r"--+|[–—]|nr|ns|qns|none|missing|no (sample|result)|insufficient sample"
    r"|not (done|tested|reported|reportable|collected|analy[sz]ed|available|applicable)"
)
_MISSING = re.compile(f"|{MISSING_WORDS}")
_LIMIT_NAME = r"(the )?({0} )?(limit of quanti(fic|t)ation|quanti(fication|tation|fiable) limit)"
BELOW_WORDS = (
    r"blq|bql|bl?loq|bllq|blod|bdl|ltr|brl|nq|not quantifiable|not detect(ed|able)"
    r"|undetect(ed|able)|non-? ?detect(ed)?"
    r"|(present )?below (the )?(l?loq|l?lod|(detection|reporting) limit|limit of detection|"
    + _LIMIT_NAME.format("lower")
    + ")"
)
_ABOVE_WORDS = r"alq|aql|au?loq|above (u?loq|" + _LIMIT_NAME.format("upper") + ")"
CENSORED_HINT = (
    rf"(?i)[<>≤≥]|^\W*({BELOW_WORDS}|{_ABOVE_WORDS}|less than|greater than|[lu]?lo[qd]|n\.?d\b)"
)
"""Every text that says censored matches this, and few others do."""
_NUMBER = r"[-+]?[.,]?\d[\d.,]*(?: \d{3})*(?:e[-+]?\d+)?"
_GAP = r"[\s:,;=/()\[\]]*+"
NOT_DETECTED = r"n\.?d\.?"


class _Grammar:
    """Signs, words and the limit's name in any nesting, and perhaps the limit with its unit."""

    def __init__(self, status: Status, says: str, names: str, bare: str) -> None:
        self.status = status
        self.says = re.compile(rf"{says}|^(?:{bare})$", re.I)
        token = f"(?:{says}|{names})"
        self.whole = re.compile(
            rf"{_GAP}(?:{token}{_GAP}){{1,6}}"
            rf"(?:(?P<number>{_NUMBER})[\s)\]]*(?P<unit>[^()\[\]]*?)[\s)\]]*"
            rf"(?:[(\[]{_GAP}(?:{token}{_GAP}){{1,3}})?)?",
            re.I,
        )


_GRAMMARS = (
    _Grammar(
        Status.BQL,
        rf"[<≤]|less than|{BELOW_WORDS}|{NOT_DETECTED}(?= ?[(\[] ?[\d.])",
        rf"(pc|is|a)?l?loq|llq|l?lod|m?dl|ql|rl|{NOT_DETECTED}|" + _LIMIT_NAME.format("lower"),
        bare="l?loq|l?lod",
    ),
    _Grammar(
        Status.ABOVE_LIMIT,
        rf"[>≥]|greater than|{_ABOVE_WORDS}",
        r"(pc|is|a)?u?lo[qd]|ulq",
        bare="uloq",
    ),
)


@dataclass(frozen=True)
class Text:
    """What a cell says. `limit` and `unit` are as written, or empty."""

    status: Status
    limit: str = ""
    unit: str = ""


def parse_result(text: str) -> Text:
    """Understand a cell that is not a number. What is not understood is unreadable."""
    if len(text) > MAX_TEXT:
        return Text(Status.UNREADABLE)
    text = " ".join(text.split())
    if _MISSING.fullmatch(key_of(text)):
        return Text(Status.MISSING)
    for grammar in _GRAMMARS:
        if grammar.says.search(text) and (found := grammar.whole.fullmatch(text)):
            unit = found["unit"] or ""
            if not unit or parse_unit(unit) or grammar.says.fullmatch(unit):
                return Text(grammar.status, found["number"] or "", unit if parse_unit(unit) else "")
    return Text(Status.UNREADABLE)


@dataclass(frozen=True)
class Results:
    """A column of results: each cell's status, its number, and the limit in its text."""

    column: Column
    status: Ints
    value: Numbers
    limit: Numbers
    limit_unit: Column

    def on_one_scale(self, is_logged: Bools, *, log10: bool) -> Results:
        """All numbers as logarithms or all as concentrations, whichever their unit makes them."""
        if not (rows := is_logged != log10).any():
            return self
        value, limit = (x.on_other_scale(rows, to_log10=log10) for x in (self.value, self.limit))
        return replace(self, value=value, limit=limit)

    def take(self, index: Bools) -> Results:
        parts = (self.value, self.limit, self.limit_unit)
        return Results(self.column.take(index), self.status[index], *(p.take(index) for p in parts))  # type: ignore[arg-type]


def read_results(table: Table, name: str, options: Settings) -> Results:
    column = table[name]
    declared = _declared(options.status_codes)
    # Texts with a letter or a sign of comparison may be words; the rest can only be numbers.
    wordy = ~is_number(column.texts)
    wordy[wordy] = matches(column.texts.filter(wordy), r"[^\d ,.eE+-]|^\D*$")
    words = column.texts.filter(wordy).to_pylist()
    parsed = [
        Text(declared[key_of(word)]) if key_of(word) in declared else parse_result(word)
        for word in words
    ]
    tokens = text_array(text.limit or word for text, word in zip(parsed, words, strict=True))
    numbers = read_numbers(
        table, column, options.decimal, pc.replace_with_mask(column.texts, wordy, tokens)
    )
    status = np.full(len(wordy), Status.UNREADABLE, np.int8)
    status[wordy] = [text.status for text in parsed]
    has_limit = np.zeros(len(wordy), bool)
    has_limit[wordy] = [bool(text.limit) for text in parsed]
    readable = ~np.isnan(numbers.distinct)
    status[readable & ~has_limit] = Status.QUANTIFIED
    status[~readable & has_limit] = Status.UNREADABLE
    units = text_array(text.unit for text in parsed)
    return Results(
        column,
        status[column.codes],
        value=Numbers(column.codes, pc.if_else(has_limit, None, numbers.tokens)),
        limit=Numbers(column.codes, pc.if_else(has_limit, numbers.tokens, None)),
        limit_unit=column.with_texts(pc.replace_with_mask(pa.repeat("", len(wordy)), wordy, units)),
    )


def _declared(codes: Mapping[str, Meaning]) -> dict[str, Status]:
    return {key_of(code): MEANINGS[meaning] for code, meaning in codes.items()}


_FLAG_CODES = {
    **dict.fromkeys(
        ("0", "n", "no", "f", "false", "none", "=", "quantified", "detected"), Status.QUANTIFIED
    ),
    **dict.fromkeys(("1", "y", "yes", "t", "true", "left"), Status.BQL),
    "right": Status.ABOVE_LIMIT,
}
_YES, _NO = ("1", "y", "yes", "t", "true"), ("0", "n", "no", "f", "false")
_SAYS_DETECTED = re.compile(r"(?<!NON)(?<!NOT)(?<!UN)(?<!BELOW)(DETECT(?!ION)|QUANTIFI(ED|ABLE))")
_WHERE_YES_IS_DETECTED: dict[str, int] = {
    **dict.fromkeys((*_YES, "detected", "detect"), Status.QUANTIFIED),
    **dict.fromkeys(_NO, Status.BQL),
}


def read_flags(column: Column, *codes: Mapping[str, Meaning]) -> Ints:
    """Each row's status by its flag: MISSING if the flag says so, and -1 if it is blank.

    Later `codes` win over earlier ones, and all of them over the usual meanings.
    """
    meanings: dict[str, int] = {"": -1, **_FLAG_CODES}
    if _SAYS_DETECTED.search(plain_name(column.name)):
        meanings |= _WHERE_YES_IS_DETECTED
    for each in codes:
        meanings |= _declared(each)
    return column.map(lambda text: meanings.get(key_of(text), parse_result(text).status), np.int8)
