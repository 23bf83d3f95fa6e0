"""A control stream's text: places in it, and the parsing of its parts."""

import re
import string
from bisect import bisect_right
from dataclasses import dataclass
from functools import cache, cached_property
from importlib.resources import files
from pathlib import Path

from lark import Lark, Token, Tree, UnexpectedInput

from assay_audit.core.errors import InputError
from assay_audit.core.wording import quoted

Node = Tree[Token]

_UPPER = str.maketrans(string.ascii_lowercase, string.ascii_uppercase)


def upper(text: str) -> str:
    """Upper case that keeps every character in its place."""
    return text.translate(_UPPER)


def fortran_number(text: str) -> float:
    return float(upper(text).replace("D", "E"))


@cache
def _parser(grammar: str) -> Lark:
    text = files(__package__).joinpath("grammars", f"{grammar}.lark").read_text(encoding="utf-8")
    return Lark(text, parser="lalr", propagate_positions=True)


@dataclass(frozen=True)
class Source:
    """A place is an offset into `text`."""

    path: Path
    text: str

    @cached_property
    def _line_starts(self) -> list[int]:
        return [0, *(found.end() for found in re.finditer("\n", self.text))]

    def line(self, place: int) -> int:
        return bisect_right(self._line_starts, place)

    def whole_lines(self, start: int, end: int) -> tuple[int, int]:
        """The places at which the lines of a stretch of text begin and end."""
        last = self.text.find("\n", end)
        return self._line_starts[self.line(start) - 1], last if last >= 0 else len(self.text)

    def error(self, place: int, cause: str, remedy: str) -> InputError:
        line = self.line(place)
        column = place - self._line_starts[line - 1] + 1
        return InputError(self.path, f"line {line}, column {column}", cause, remedy)

    def unsupported(self, place: int, feature: str) -> str:
        return f"{feature} is not supported ({self.path.name}, line {self.line(place)})."

    def parse(self, grammar: str, text: str, start: int, record: str) -> Node:
        """Parse `text`, which stands at `start`. The tree's positions count from there."""
        try:
            return _parser(grammar).parse(text)
        except UnexpectedInput as error:
            token = getattr(error, "token", None)
            if token is not None and token.type == "$END":
                place, cause = start + len(text.rstrip()), "something is missing at the end of"
            else:
                place = start + (error.pos_in_stream or 0)
                cause = f"{quoted(self.text[place : place + len(token or ' ')])} cannot stand in"
            line = self.text[slice(*self.whole_lines(place, place))].strip()
            remedy = f"Correct this line of ${record}; look for a missing bracket or operator."
            raise self.error(place, f"{cause} {quoted(line)}.", remedy) from None
