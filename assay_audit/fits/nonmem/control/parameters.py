"""$THETA, $OMEGA and $SIGMA."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace

import numpy as np
from lark import Token

from assay_audit.core.arrays import Floats
from assay_audit.core.errors import InputError
from assay_audit.core.wording import count, quoted
from assay_audit.fits.nonmem.control.stream import Control, Record, abbreviates
from assay_audit.fits.nonmem.control.terms import VALUES
from assay_audit.fits.nonmem.control.text import fortran_number, upper
from assay_audit.model.parameters import Block, BlockMatrix, Parameter, Parameters

MAX_PARAMETERS = 1000
"""The most thetas, etas or residual variables."""
_UNBOUNDED = 1e6
_UNSTATED_VARIANCE = 0.1
_NUMBERING = re.compile(
    r"(?i)^[\s-]*(?:(?:TH(?:ETA)?|OM(?:EGA)?|ETA|SIG(?:MA)?|EPS) ?\(?)?\d+(?:,\d+)?\b[).:]?"
)
_WITH_ARGUMENTS = ("BLOCK", "DIAGONAL", "SAME", "VALUES", "NAMES")
_MARKS = ("FIXED", "UNINT", "SD", "STANDARD", "VARIANCE", "CORRELATION", "COVARIANCE", "CHOLESKY")
_SEARCH_OPTIONS = tuple(word for word in VALUES.harmless.split() if word not in _MARKS)


@dataclass
class _Entry:
    """A number, or several in brackets, with the words that go with it. A gap is NaN."""

    numbers: list[float]
    marks: set[str]
    label: str
    place: int


@dataclass
class _Values:
    """One record, as its entries and the options that stand apart from them."""

    record: Record
    entries: list[_Entry] = field(default_factory=list)
    leading: set[str] = field(default_factory=set)
    arguments: dict[str, list[str]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        record = self.record
        tree = record.source.parse("values", upper(record.body), record.start, record.name)
        label = option = ""
        for item in tree.children:
            tokens = [item] if isinstance(item, Token) else list(item.scan_values(bool))
            kind = item.type if isinstance(item, Token) else item.data
            start = item.start_pos if isinstance(item, Token) else item.meta.start_pos
            place = record.start + (start or 0)
            if kind == "label":
                label = str(tokens[0])
            elif kind == "WORD":
                option = self._word(tokens[0], place)
                continue
            elif kind == "REPEAT":
                times = self.size(tokens[0][1:], place, len(self.entries) - 1)
                self.entries += [replace(e) for e in self.entries[-1:] for _ in range(times - 1)]
            elif kind == "group" and option:
                self.arguments[option] = [str(each) for each in tokens if each != ","]
            else:
                if not abbreviates(label, *_SEARCH_OPTIONS):
                    self.entries.append(self._entry(tokens, label, place))
                label = ""
            option = ""
        for entry, name in zip(self.entries, self.arguments.get("NAMES", []), strict=False):
            entry.label = name if "BLOCK" not in self.arguments else ""

    def _word(self, word: str, place: int) -> str:
        """Take an option in, and return its name if arguments may follow."""
        if option := next((name for name in _WITH_ARGUMENTS if abbreviates(word, name)), ""):
            self.arguments[option] = []
        elif not abbreviates(word, *_SEARCH_OPTIONS):
            (self.entries[-1].marks if self.entries else self.leading).add(self._mark(word, place))
        return option

    def _mark(self, word: str, place: int) -> str:
        for name in _MARKS:
            if abbreviates(word, name):
                return "SD" if name == "STANDARD" else name
        raise self.error(place, f"{quoted(str(word))} is no option of ${self.record.name}.")

    def _entry(self, tokens: list[Token], label: str, place: int) -> _Entry:
        numbers = []
        for before, token in zip([",", *tokens], tokens, strict=False):
            if token.type == "NUMBER" or token == before == ",":
                numbers.append(math.nan if token == "," else fortran_number(token))
        marks = {self._mark(token, place) for token in tokens if token.type == "WORD"}
        return _Entry(numbers, marks, label, place)

    def comments(self) -> list[str]:
        """For each entry, less any numbering. In a block, a line's is on its last entry."""
        source = self.record.source
        lines = [source.line(each.place) for each in self.entries]
        sharing, found = Counter(lines), []
        for entry, line in zip(self.entries, lines, strict=True):
            rest = source.text[entry.place : source.whole_lines(entry.place, entry.place)[1]]
            parts = (_NUMBERING.sub("", x).strip(" \t\n-") for x in rest.split(";")[1:])
            is_own = sharing[line] == 1 or "BLOCK" in self.arguments
            found.append(" ".join(next(filter(None, parts), "").split())[:60] * is_own)
        return found

    def size(self, text: str, place: int, so_far: int = 0) -> int:
        digits = text.strip()
        if not (
            digits.isdecimal() and len(digits) < 9 and 0 < int(digits) <= MAX_PARAMETERS - so_far
        ):
            raise self.error(place, f"a size must be a whole number from 1 to {MAX_PARAMETERS:,}.")
        return int(digits)

    def argument_size(self, option: str, default: int) -> int:
        given = self.arguments.get(option)
        return self.size(given[0], self.record.start) if given else default

    def error(self, place: int, cause: str) -> InputError:
        remedy = f"Correct ${self.record.name}; a comment needs a ';' before it."
        return self.record.source.error(place, cause, remedy)


def read_parameters(control: Control) -> Parameters:
    """The initial values. A label is the name that a record gives, as in `$THETA CL=(0,1)`.

    Those past the sizes in $PRIOR belong to the prior.
    """

    def matrix(record: str, variable: str, option: str) -> BlockMatrix:
        blocks = read_matrix(control, record, variable).blocks
        ends = np.cumsum([len(block.names) for block in blocks])
        size = prior_size(control, option) or MAX_PARAMETERS
        return BlockMatrix(blocks[: np.count_nonzero(ends <= size)])

    theta = read_thetas(control, "THETA")[: prior_size(control, "NTHETA") or None]
    return Parameters(theta, matrix("OMEGA", "ETA", "NETA"), matrix("SIGMA", "EPS", "NEPS"))


def prior_size(control: Control, option: str) -> int:
    """An argument of $PRIOR, which is 0 unless given."""
    given = re.search(
        rf"\b{option}\s*=?\s*(\d{{1,4}})\b", "".join(upper(r.body) for r in control.all("PRIOR"))
    )
    return int(given[1]) if given else 0


def read_thetas(control: Control, record_name: str) -> tuple[Parameter, ...]:
    theta: list[Parameter] = []
    for record in control.all(record_name):
        values = _Values(record)
        for entry, comment in zip(values.entries, values.comments(), strict=True):
            theta.append(
                replace(_theta(values, entry, f"THETA({len(theta) + 1})"), meaning=comment)
            )
        values.size(str(len(theta) or 1), record.start)
    return tuple(theta)


def _theta(values: _Values, entry: _Entry, name: str) -> Parameter:
    numbers = entry.numbers if len(entry.numbers) > 1 else [math.nan, *entry.numbers]
    if len(numbers) not in (2, 3) or math.isinf(numbers[1]):
        raise values.error(entry.place, "a theta is a value, or (lower, value, upper).")
    low, value, high = (*numbers, math.nan)[:3]
    lower = low if low > -_UNBOUNDED else -math.inf
    upper_bound = high if high < _UNBOUNDED else math.inf
    if math.isnan(value):  # NONMEM searches between the bounds for a start.
        value = (max(lower, -_UNBOUNDED) + min(upper_bound, _UNBOUNDED)) / 2
    fixed = "FIXED" in entry.marks | values.leading or lower == upper_bound
    return Parameter(name, value, lower, upper_bound, fixed, entry.label)


def read_matrix(control: Control, record_name: str, variable: str) -> BlockMatrix:
    blocks: list[Block] = []
    size = 0
    for record in control.all(record_name):
        values = _Values(record)
        if "SAME" in values.arguments:
            added = _repeated(values, blocks)
        else:
            added = _block(values) if "BLOCK" in values.arguments else _diagonal(values)
        for block in added:
            width = values.size(str(len(block.covariance)), record.start, size)
            names = tuple(f"{variable}({size + each + 1})" for each in range(width))
            blocks.append(replace(block, names=names))
            size += width
    return BlockMatrix(tuple(blocks))


def _repeated(values: _Values, blocks: list[Block]) -> Iterator[Block]:
    if not blocks:
        raise values.error(values.record.start, "SAME has no block before it.")
    last = blocks[-1]
    origin = len(blocks) - 1 if last.same_as is None else last.same_as
    for _ in range(values.argument_size("SAME", 1)):
        yield replace(last, same_as=origin, labels=tuple(values.arguments.get("NAMES", ())))


def _diagonal(values: _Values) -> Iterator[Block]:
    if not values.entries:
        for _ in range(values.argument_size("DIAGONAL", 0)):
            yield Block.single("", _UNSTATED_VARIANCE)
    for entry, comment in zip(values.entries, values.comments(), strict=True):
        marks = entry.marks | values.leading
        for number in entry.numbers:
            variance = number * number if marks & {"SD", "CHOLESKY"} else number
            if not 0 <= variance < math.inf:
                raise values.error(entry.place, "a variance must be a number of 0 or more.")
            block = Block.single("", variance, fixed="FIXED" in marks)
            yield replace(block, labels=(entry.label,) * bool(entry.label), meanings=(comment,))


def _block(values: _Values) -> Iterator[Block]:
    size, start = values.argument_size("BLOCK", 1), values.record.start
    marks = values.leading.union(*(entry.marks for entry in values.entries))
    triangle = _triangle(values, size)
    with np.errstate(all="ignore"):  # What is not finite is refused below.
        covariance = _covariance(triangle, marks)
    if not np.isfinite(covariance).all() or (np.diag(covariance) < 0).any():
        raise values.error(start, "a variance must be a number of 0 or more.")
    labels = values.arguments.get("NAMES") or [e.label for e in values.entries if e.label]
    said = [x for x, e in zip(values.comments(), values.entries, strict=True) for _ in e.numbers]
    meanings = tuple(said[at * (at + 3) // 2] for at in range(size)) if said else ()
    named = tuple(labels) * (len(labels) == size)
    yield Block((), covariance, "FIXED" in marks, labels=named, meanings=meanings)


def _triangle(values: _Values, size: int) -> Floats:
    numbers = [number for entry in values.entries for number in entry.numbers]
    if not numbers:
        given = values.arguments.get("VALUES", [str(_UNSTATED_VARIANCE), "0"])
        if len(given) != 2 or any(each[0].isalpha() for each in given):
            raise values.error(values.record.start, "VALUES takes a variance and a covariance.")
        diagonal, other = map(fortran_number, given)
        return np.tril(np.where(np.eye(size, dtype=bool), diagonal, other))
    needed = size * (size + 1) // 2
    if len(numbers) != needed:
        cause = f"BLOCK({size}) needs {count(needed, 'value')}, but has {len(numbers)}."
        raise values.error(values.record.start, cause)
    triangle = np.zeros((size, size))
    triangle[np.tril_indices(size)] = numbers
    return triangle


def _covariance(triangle: Floats, marks: set[str]) -> Floats:
    if "CHOLESKY" in marks:
        return triangle @ triangle.T
    variances = np.diag(triangle) ** (2 if "SD" in marks else 1)
    below = np.tril(triangle, -1)
    if "CORRELATION" in marks:
        below = below * np.sqrt(np.outer(variances, variances))
    return np.asarray(below + below.T + np.diag(variances))


def completed(
    stated: Parameters, used: Iterable[str], estimates: Mapping[str, float]
) -> Parameters:
    """With arbitrary values for a kind of parameter that no record states, as under $MSFI.

    `used` are the names in the code, and `estimates` have the labels of an .ext file.
    """
    names = " ".join([*used, *(label for label, value in estimates.items() if value)])

    def size(pattern: str) -> int:
        return min(
            max(
                map(int, re.findall(rf"\b(?:{pattern})\(?(\d{{1,4}})[,)\s]", names + " ")),
                default=0,
            ),
            MAX_PARAMETERS,
        )

    def matrix(variable: str, record: str) -> BlockMatrix:
        width = size(rf"{variable}(?=\()|{record}(?=\()")
        variables = tuple(f"{variable}({each + 1})" for each in range(width))
        return BlockMatrix((Block(variables, _UNSTATED_VARIANCE * np.eye(width)),) if width else ())

    return Parameters(
        stated.theta or tuple(Parameter(f"THETA({at + 1})", 0.5) for at in range(size("THETA"))),
        stated.omega if stated.omega.blocks else matrix("ETA", "OMEGA"),
        stated.sigma if stated.sigma.blocks else matrix("EPS", "SIGMA"),
    )
