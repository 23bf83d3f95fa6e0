"""A column as its distinct texts and a code per row, so that each text is parsed once."""

import decimal
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import DTypeLike, NDArray

from assay_audit.core.arrays import Bools, Floats, Ints

BLANKS = ("", ".", "-", "NA", "N/A", "#N/A", "<NA>", "NAN", "NULL")
_EXPONENTIAL = re.compile(r"-?\d\.\d+[eE][-+]\d\d")
_MAX_KEY = 2**62


def key_of(text: str) -> str:
    """The form in which labels are compared: 'a' is 'A', '1.0' is '1' and 'NA' is empty."""
    text = text.removeprefix("'")  # It keeps a spreadsheet from taking the text for a formula.
    if text.upper() in BLANKS:
        return ""
    if _EXPONENTIAL.fullmatch(text):  # As NONMEM's tables write a code: 1.0000E+00.
        text = f"{decimal.Decimal(text):f}"
    whole, _, fraction = text.replace(",", ".").partition(".")
    if whole.removeprefix("-").isdecimal() and (fraction.isdecimal() or not fraction):
        return f"{whole.lstrip('0') or 0}.{fraction.rstrip('0')}".rstrip(".")
    return " ".join(text.casefold().split())


def text_array(texts: Iterable[str]) -> pa.Array:
    return pa.array(list(texts), pa.string())


def _narrow(codes: Ints, size: int) -> Ints:
    return codes.astype(np.min_scalar_type(-size - 1), copy=False)


@dataclass(frozen=True)
class Column:
    name: str
    codes: Ints
    texts: pa.Array
    """The distinct cells, without the blanks round them. A cell without a value is ''."""

    @classmethod
    def of(cls, name: str, cells: pa.Array | pa.ChunkedArray) -> Self:
        if not pa.types.is_dictionary(cells.type):
            cells = pc.dictionary_encode(cells, "encode")
        encoded = pa.chunked_array(cells).unify_dictionaries()
        written = (encoded.chunk(0).dictionary if len(cells) else pa.nulls(0)).cast(pa.string())
        parts = [_narrow(each.indices.to_numpy(), len(written)) for each in encoded.chunks]
        column = cls(name, np.concatenate([np.empty(0, np.int8), *parts]), written.fill_null(""))
        written = column.texts
        return column.with_texts(pc.utf8_trim(written, ' \t\n\r\xa0\u202f\ufeff\x1a"'))

    @classmethod
    def constant(cls, name: str, text: str, length: int) -> Self:
        return cls(name, np.zeros(length, np.int8), pa.array([text], pa.string()))

    @classmethod
    def merged(cls, name: str, codes: Ints, texts: pa.Array) -> Self:
        """A column from texts that may repeat."""
        distinct = pc.dictionary_encode(texts)
        if len(distinct.dictionary) == 1:
            return cls(name, np.zeros(len(codes), np.int8), distinct.dictionary)
        return cls(
            name, _narrow(distinct.indices.to_numpy(), len(texts))[codes], distinct.dictionary
        )

    def __len__(self) -> int:
        return len(self.codes)

    def __bool__(self) -> bool:
        return True

    def __getitem__(self, index: int | np.integer[Any]) -> str:
        return str(self.texts[int(self.codes[index])].as_py())

    def with_texts(self, texts: pa.Array) -> Self:
        """Put another text in the place of each distinct one, and merge those that are equal."""
        return self if texts.equals(self.texts) else self.merged(self.name, self.codes, texts)

    def replaced(self, pattern: str, replacement: str) -> pa.Array:
        return pc.replace_substring_regex(self.texts, pattern, replacement)

    def take(self, index: Ints | Bools) -> Self:
        codes = self.codes[index]
        used = np.zeros(len(self.texts), bool)
        used[codes] = True
        recode = _narrow(np.cumsum(used) - 1, len(used))
        return replace(self, codes=recode[codes], texts=self.texts.filter(used))

    def aligned(self, index: Ints) -> Self:
        """The cells of these rows, and an empty one for each -1."""
        codes = np.where(index < 0, len(self.texts), self.codes[index].astype(np.int32))
        return self.merged(self.name, codes, pa.concat_arrays([self.texts, text_array([""])]))

    def where(self, chosen: Bools, other: Column) -> Self:
        """The other's cells on the chosen rows, and its own on the rest."""
        codes = np.where(chosen, other.codes + np.int32(len(self.texts)), self.codes)
        return self.merged(self.name, codes, pa.concat_arrays([self.texts, other.texts]))

    def otherwise(self, other: Column) -> Self:
        return self.where(self.blank, other)

    @cached_property
    def labels(self) -> list[str]:
        return list(self.texts.to_pylist())

    @cached_property
    def keyed(self) -> Self:
        """The column with each text in the form of `key_of`."""
        return self.with_texts(text_array(map(key_of, self.labels)))

    def map(self, function: Callable[[str], object], dtype: DTypeLike) -> NDArray[Any]:
        """Apply a function to each distinct text, and return its value for each row."""
        return np.array([function(label) for label in self.labels], dtype)[self.codes]

    def is_in(self, upper_case_texts: Iterable[str]) -> Bools:
        return self._rows_where(self._among(upper_case_texts))

    def has_key(self, *labels: str) -> Bools:
        """The rows with one of these labels, compared as by `key_of`."""
        return self.keyed.is_in(key_of(label).upper() for label in labels)

    def starts_with(self, text: str) -> Bools:
        return self._rows_where(pc.starts_with(self.texts, text))

    def _among(self, upper_case_texts: Iterable[str]) -> pa.Array:
        return pc.is_in(self._upper, text_array(upper_case_texts))

    @cached_property
    def _upper(self) -> pa.Array:
        is_ascii = pc.string_is_ascii(self.texts).false_count == 0
        return (pc.ascii_upper if is_ascii else pc.utf8_upper)(self.texts)

    def _rows_where(self, of_texts: pa.Array) -> Bools:
        found: Bools = of_texts.to_numpy(zero_copy_only=False)
        return found[self.codes] if found.any() else np.zeros(len(self), bool)

    @cached_property
    def is_empty(self) -> bool:
        return len(self.texts) < 100 and bool(self._among(BLANKS).false_count == 0)

    @property
    def blank(self) -> Bools:
        return self.is_in(BLANKS)

    def distinct(self, index: Ints | Bools) -> list[str]:
        """The texts of these rows, in the order in which they first occur."""
        return list(self.texts.take(pd.unique(self.codes[index])).to_pylist())

    def categorical(self) -> pd.Categorical:
        categories = pd.Index(self.texts.to_pandas())
        return pd.Categorical.from_codes(self.codes, categories, validate=False)


@dataclass(frozen=True)
class Groups:
    """Rows that agree in something. Groups are numbered in the order of their first rows."""

    codes: Ints
    first: Ints

    @classmethod
    def of(cls, key: NDArray[Any]) -> Self:
        encoded = pc.dictionary_encode(pa.array(key))
        codes = _narrow(encoded.indices.to_numpy(), len(encoded.dictionary))
        highest = np.maximum.accumulate(codes)
        return cls(
            codes, np.searchsorted(highest, np.arange(len(encoded.dictionary), dtype=codes.dtype))
        )

    def __len__(self) -> int:
        return len(self.first)

    def count(self, chosen: Ints | Bools | slice = slice(None)) -> Ints:
        return np.bincount(self.codes[chosen], minlength=len(self))

    def lowest(self, values: Floats, chosen: Ints | slice = slice(None)) -> Floats:
        """Per group, of one value for each chosen row; NaN where it has no number."""
        lowest = np.full(len(self), np.nan)
        np.fmin.at(lowest, self.codes[chosen], values)
        return lowest

    def highest(self, values: Floats, chosen: Ints | slice = slice(None)) -> Floats:
        return -self.lowest(-values, chosen)


def combined_key(codes: Sequence[Ints], length: int) -> Ints:
    """One integer per row, equal where all the codes are. Codes are not negative."""
    key, span = np.zeros(length, np.int8), 1
    for each in codes:
        size = int(each.max(initial=0)) + 1
        if span * size > _MAX_KEY:
            key, span = Groups.of(key).codes, length
        if size > 1:
            span *= size
            key = _narrow(key, span)
            key *= size
            key += each.astype(key.dtype, copy=False)
    return key


def group_by(columns: Iterable[Column], length: int) -> Groups:
    return Groups.of(combined_key([column.codes for column in columns], length))
