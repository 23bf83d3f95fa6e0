"""A control stream as its records and their options."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from lark import Token

from assay_audit.core.errors import InputError
from assay_audit.core.wording import quoted, suggestion
from assay_audit.fits.nonmem.control import terms
from assay_audit.fits.nonmem.control.text import Node, Source, upper

MAX_CONTROL_CHARACTERS = 1_000_000

# An abbreviation stands for the first record that it begins.
_RECORDS = (*terms.RECORDS.accepted, *terms.RECORDS.refused)
_ALIASES = {
    "INFILE": "DATA",
    "INPT": "INPUT",
    "SUBS": "SUBROUTINES",
    "THTA": "THETA",
    "ESTM": "ESTIMATION",
    "ESTIMATE": "ESTIMATION",
    "COVR": "COVARIANCE",
    "THI": "THETAI",
    "SIML": "SIMULATION",
    "SIMULATE": "SIMULATION",
    "THR": "THETAR",
    "AES0": "AESINITIAL",
    "THETAS": "THETA",
    "OMEGAS": "OMEGA",
    "SIGMAS": "SIGMA",
    "TABLES": "TABLE",
    "MIXTURE": "MIX",
    "INDEXES": "INDEX",
    "INDXS": "INDEX",
    "SCATTERS": "SCATTERPLOTS",
}
_RECORD_START = re.compile(r"^[^\S\n]*\$((?i:AES0)|[A-Za-z]*)", re.MULTILINE)
_COMMENT = re.compile(r"""('[^'\n]*'|"[^"\n]*")|;.*|\x1a""")


def abbreviates(word: str, *names: str) -> bool:
    """NM-TRAN takes the first three or more letters of a name for the name."""
    word = upper(word)
    return any(word == name or (len(word) >= 3 and name.startswith(word)) for name in names)


@dataclass(frozen=True)
class Option:
    """`KEY(index)=value(items)`; any part may be empty. Quotes and brackets are left out."""

    key: str
    index: str
    value: str
    items: str
    place: int

    def is_(self, *names: str) -> bool:
        return abbreviates(self.key, *names)


@dataclass(frozen=True)
class Record:
    source: Source
    name: str
    start: int
    """Where the text after the record's name begins."""
    end: int

    @cached_property
    def body(self) -> str:
        """The text, with blanks in the place of comments."""
        text = self.source.text[self.start : self.end]
        return _COMMENT.sub(lambda found: found[1] or " " * len(found[0]), text)

    @cached_property
    def options(self) -> list[Option]:
        tree = self.source.parse("options", self.body, self.start, self.name)
        return [self._option(node) for node in tree.children if not isinstance(node, Token)]

    def _option(self, node: Node) -> Option:
        left = [each for each in node.children if isinstance(each, Token)]
        right = list(node.scan_values(lambda _: True))[len(left) :]
        parts = []
        for tokens in (left, right):
            bare = {
                each.type: each if each.type in ("WORD", "VALUE") else each[1:-1] for each in tokens
            }
            items = bare.pop("LIST", "")
            parts += [str(next(iter(bare.values()), "")), str(items)]
        key, index, value, items = parts
        return Option(key, index, value, items, self.start + node.meta.start_pos)

    def find(self, *names: str) -> Option | None:
        return next((option for option in self.options if option.is_(*names)), None)

    def value(self, *names: str) -> str | None:
        """An option's value, which may follow it without an equals sign."""
        keys = [*(option.key for option in self.options[1:]), ""]
        for option, following in zip(self.options, keys, strict=False):
            if option.is_(*names):
                return option.value or following
        return None

    def unsupported(self, feature: str = "") -> str:
        return self.source.unsupported(self.start, feature or f"${self.name}")


@dataclass(frozen=True)
class Control:
    """The problem that is audited: the first that estimates, else the first."""

    source: Source
    records: tuple[Record, ...]
    number: int
    other_estimations: tuple[Record, ...]
    """The first $ESTIMATION of each later problem that has one."""

    def all(self, *names: str) -> list[Record]:
        return [record for record in self.records if record.name in names]

    def first(self, name: str) -> Record | None:
        return next(iter(self.all(name)), None)

    def options(self, name: str) -> list[Option]:
        return [option for record in self.all(name) for option in record.options]

    def require(self, name: str) -> Record:
        if record := self.first(name):
            return record
        cause = f"the control stream has no ${name} record."
        raise InputError(self.source.path, "", cause, "Check that the file is whole.")


def read_control(source: Source) -> Control:
    if len(source.text) > MAX_CONTROL_CHARACTERS:
        cause = f"the control stream has over {MAX_CONTROL_CHARACTERS:,} characters, the limit."
        raise InputError(source.path, "", cause, "Check that this is the right file.")
    problems: list[list[Record]] = [[]]
    for record in _records(source):
        if record.name == "PROBLEM" and any(each.name == "PROBLEM" for each in problems[-1]):
            problems.append([])
        problems[-1].append(record)
    estimations = [[r for r in problem if r.name == "ESTIMATION"] for problem in problems]
    chosen = next((index for index, found in enumerate(estimations) if found), 0)
    # The code stands in the first problem, and a later one need not repeat the rest.
    own = {record.name for record in problems[chosen]} | {"SIMULATION", "TABLE"}
    inherited = [record for record in problems[0] if chosen and record.name not in own]
    later = tuple(found[0] for found in estimations[chosen + 1 :] if found)
    return Control(source, (*inherited, *problems[chosen]), chosen + 1, later)


def _records(source: Source) -> Iterator[Record]:
    starts = list(_RECORD_START.finditer(source.text))
    ends = [*(found.start() for found in starts[1:]), len(source.text)]
    for found, end in zip(starts, ends, strict=False):
        word = upper(found[1])
        begun = (name for name in _RECORDS if abbreviates(word, name))
        name = word if word in _RECORDS else _ALIASES.get(word) or next(begun, None)
        if name is None:
            raise source.error(
                found.end() - len(word) - 1,
                f"{quoted('$' + word)} is not a record of NM-TRAN.",
                f"{suggestion(word, _RECORDS)}Correct its name, or begin the line with ';'.",
            )
        yield Record(source, name, found.end(), end)
