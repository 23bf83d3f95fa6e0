"""Numbers as people and programs write them, with the rounding that their digits imply."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from assay_audit.core.arrays import Bools, Floats, Ints
from assay_audit.core.wording import quoted
from assay_audit.data.column import Column
from assay_audit.data.settings import Decimal
from assay_audit.data.table import Table

_EXPONENT = r"([eEdD][-+]?\d{1,3})?"
_NUMBER = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,3})?$"
_GROUPED = r"^[-+]?[1-9]\d{{0,2}}([{0}]\d{{3}})+([{1}]\d*)?$"
_EITHER = r"^[-+]?[1-9]\d{{0,2}}[{0}]\d{{3}}$"
_DECIMAL = r"^[-+]?\d*[{0}]\d+" + _EXPONENT.replace("{1,3}", "+") + "$"
_MOST_RESTORED_DIGITS = 4
_OTHER_MARK = {".": ",", ",": "."}


@dataclass(frozen=True)
class Printed:
    """Numbers, and how far rounding may have moved each: `absolute` plus a `relative` share."""

    values: Floats
    absolute: Floats
    """It broadcasts against `values`."""
    relative: float = 0.0
    digits: int = _MOST_RESTORED_DIGITS
    """Of its longest number, counted up to four."""

    @property
    def short(self) -> bool:
        """Whether the numbers have so few digits that they may well be exact."""
        return self.digits <= 2

    @classmethod
    def exact(cls, values: Floats) -> Self:
        return cls(values, np.zeros(1))

    @classmethod
    def to_digits(cls, values: Floats, digits: int) -> Self:
        """Numbers that were all printed with so many significant digits."""
        return cls(values, np.zeros(1), 5 * 10.0**-digits)

    def __getitem__(self, index: Any) -> Self:
        absolute = np.broadcast_to(self.absolute, self.values.shape)
        return replace(self, values=self.values[index], absolute=absolute[index])

    def repeated(self, draws: int) -> Self:
        """The same numbers for each draw, where they stand once."""
        return replace(self, values=np.broadcast_to(self.values, (draws, self.values.shape[-1])))

    @property
    def rounding(self) -> Floats:
        finite = np.where(np.isfinite(self.values), np.abs(self.values), 0) if self.relative else 0
        return self.absolute + self.relative * finite


def half_unit(values: Floats, digits: int) -> Floats:
    """Half a unit in a significant digit; 0 for zero and for what is not finite."""
    with np.errstate(divide="ignore"):
        magnitude = np.floor(np.log10(np.abs(values)))
    half: Floats = np.exp(magnitude * np.log(10)) * (5 * 10.0**-digits)
    return np.nan_to_num(half, posinf=0)


@dataclass(frozen=True)
class Numbers:
    """The numbers of a column. A cell that holds none is NaN."""

    codes: Ints
    tokens: pa.Array
    """Each distinct number with a decimal point and no grouping; null where there is none."""

    @classmethod
    def absent(cls, length: int) -> Self:
        return cls(np.zeros(length, np.int8), pa.nulls(1, pa.string()))

    @classmethod
    def last_place_of(cls, token: str) -> float:
        return float(cls(np.zeros(1, np.int8), pa.array([token])).last_place[0])

    def take(self, index: Ints | Bools) -> Self:
        return type(self)(self.codes[index], self.tokens)

    def on_other_scale(self, rows: Bools, *, to_log10: bool) -> Self:
        """The numbers of these rows with or without log10, in as many digits as they are worth."""
        decimals = np.nan_to_num(-np.log10(2 * self.last_place)).round()
        with np.errstate(all="ignore"):  # What has no logarithm becomes no number.
            new = np.log10(self.distinct) if to_log10 else 10**self.distinct
            digits = np.nan_to_num(decimals + np.log10(np.abs(self.distinct)) + 1, neginf=0)
        worth = (digits if to_log10 else decimals).clip(2, 15).astype(int)
        texts = [
            f"{value:.{places}{'f' if to_log10 else 'g'}}" if np.isfinite(value) else None
            for value, places in zip(new, worth, strict=True)
        ]
        codes = np.where(rows, self.codes + np.int32(len(texts)), self.codes)
        return type(self)(codes, pa.concat_arrays([self.tokens, pa.array(texts, pa.string())]))

    @cached_property
    def distinct(self) -> Floats:
        values: Floats = self.tokens.cast(pa.float64()).to_numpy(zero_copy_only=False)
        return np.where(np.isfinite(values), values, np.nan)

    @cached_property
    def values(self) -> Floats:
        return self.distinct[self.codes]

    @cached_property
    def last_place(self) -> Floats:
        """Half a unit of each distinct number's last digit."""
        tokens = pc.ascii_lower(self.tokens.fill_null("0"))
        parts = pc.split_pattern(tokens, "e")
        mantissa = pc.list_element(parts, 0)
        exponent = np.zeros(len(tokens))
        has_exponent = pc.list_value_length(parts).to_numpy() > 1
        exponent[has_exponent] = pc.list_element(parts.filter(has_exponent), 1).cast(pa.float64())
        point = pc.find_substring(mantissa, ".").to_numpy()
        # A whole number's final zeros may only be holding places.
        length = pc.binary_length(mantissa).to_numpy()
        zeros = length - np.maximum(pc.binary_length(pc.ascii_rtrim(mantissa, "0")).to_numpy(), 1)
        place: Floats = exponent + np.where(point < 0, zeros, point + 1 - length)
        return np.where(np.isnan(self.distinct), np.nan, 0.5 * 10.0 ** place.clip(-320, 300))

    def printed(self, index: Ints | Bools | slice = slice(None)) -> Printed:
        """Each number with its own token's rounding, less what lost final zeros would add.

        Beside 0.4213, the token 0.5 stands for 0.5000.
        """
        last_place = self.last_place
        finest = np.fmin.reduce(last_place, initial=np.inf)
        if (last_place == finest).sum() < (np.abs(self.distinct) > 0).sum() / 3:
            finest = 0  # Printed to significant digits, not to decimals: a zero is exact.
        ratio = np.fmax.reduce(np.abs(self.distinct) / (2 * last_place), initial=1)
        digits = min(int(np.log10(ratio) + 1e-9) + 1, _MOST_RESTORED_DIGITS)
        rounding = np.fmin(last_place, np.maximum(half_unit(self.distinct, digits), finest))
        codes = self.codes[index]
        return Printed(self.distinct[codes], rounding[codes], digits=digits)


def matches(texts: pa.Array, pattern: str) -> Bools:
    found: Bools = pc.match_substring_regex(texts, pattern).to_numpy(zero_copy_only=False)
    return found


def is_number(texts: pa.Array) -> Bools:
    """Which texts are numbers as a program writes them."""
    return matches(texts, _NUMBER)


def plain_numbers(column: Column) -> Floats:
    """A column of codes, amounts or times, in which a comma can only be decimal."""
    texts = pc.replace_substring(column.texts, ",", ".")
    return Numbers(column.codes, pc.if_else(is_number(texts), texts, None)).values


def read_numbers(
    table: Table, column: Column, decimal: Decimal | None, texts: pa.Array | None = None
) -> Numbers:
    """Read a column, or `texts` in the place of its distinct cells.

    Numbers such as 1,177 are read as the file's other numbers show, and refused if none does.
    """
    texts = column.texts if texts is None else texts
    plain = is_number(texts)
    odd = _tidy(texts.filter(~plain))
    commas = _shows(odd, ",")
    for mark in ",.":
        candidates = odd if mark == "," else texts
        if decimal is None and (mark == "," or _may_be_grouped(texts)):
            doubtful = candidates.filter(matches(candidates, _EITHER.format(mark)))
            if len(doubtful):
                decimal = _decimal_mark(table, column, texts, doubtful[0].as_py())
    if decimal == "comma":
        plain &= ~matches(texts, _EITHER.format("."))
        odd = _tidy(texts.filter(~plain))
    mended = _with_decimal_point(odd, comma=decimal == "comma" or (decimal is None and commas))
    return Numbers(column.codes, pc.replace_with_mask(texts, ~plain, mended))


def _tidy(texts: pa.Array) -> pa.Array:
    """Mend a typographic minus, a Fortran exponent, and blanks or apostrophes in thousands."""
    texts = pc.replace_substring_regex(texts, "^[−–]", "-")
    texts = pc.replace_substring_regex(texts, r"(\d)[dD]([-+]\d+)$", r"\1e\2")
    gaps = " '\u2019\xa0\u202f\u2009"
    grouped = matches(texts, _GROUPED.format(gaps, ".,"))
    return pc.if_else(grouped, pc.replace_substring_regex(texts, f"[{gaps}]", ""), texts)


def _shows(texts: pa.Array, mark: str) -> bool:
    """Whether any number can only be read with this decimal mark."""
    other = _OTHER_MARK[mark]
    decimal = matches(texts, _DECIMAL.format(mark)) & ~matches(texts, _EITHER.format(mark))
    grouped = matches(texts, _GROUPED.format(other, mark)) & ~matches(texts, _EITHER.format(other))
    return bool((decimal | grouped).any())


def _may_be_grouped(texts: pa.Array) -> bool:
    """Whether every point in the column could separate thousands."""
    return not _shows(texts[:1000], ".") and not _shows(texts, ".")


def _decimal_mark(table: Table, column: Column, texts: pa.Array, doubtful: str) -> Decimal:
    comma, point = _shows(texts, ","), _shows(texts, ".")
    if not comma and not point:
        others = [table[name].texts for name in table.columns]
        comma, point = (any(_shows(each, mark) for each in others) for mark in ",.")
    if not comma and (point or "." in doubtful):
        return "point"
    if comma and not point and "," in doubtful:
        return "comma"
    code = max(pc.index(texts, doubtful).as_py(), 0)
    raise table.error(
        np.argmax(column.codes == code),
        column.name,
        f"{quoted(doubtful)} is ambiguous: its mark may be decimal or separate thousands.",
        "Say which mark is the decimal one with --decimal point or --decimal comma.",
    )


def _with_decimal_point(texts: pa.Array, *, comma: bool) -> pa.Array:
    thousands = matches(texts, _GROUPED.format(",", "."))
    if comma:
        thousands &= ~matches(texts, _EITHER.format(","))
    texts = pc.if_else(thousands, pc.replace_substring(texts, ",", ""), texts)
    texts = pc.if_else(
        matches(texts, _GROUPED.format(".", ",")), pc.replace_substring(texts, ".", ""), texts
    )
    texts = pc.replace_substring(texts, ",", ".")
    return pc.if_else(is_number(texts), texts, None)
