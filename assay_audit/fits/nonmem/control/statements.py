"""A block of abbreviated code ($PRED, $PK, $DES, $ERROR...) as statements."""

import math
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from assay_audit.core.wording import quoted
from assay_audit.fits.nonmem.control.expressions import MAX_DEPTH, Translator, subtrees
from assay_audit.fits.nonmem.control.stream import Record
from assay_audit.fits.nonmem.control.text import Node, upper
from assay_audit.model.flow import constant
from assay_audit.model.syntax import Assign, Expression, Function, If, Name, Statement, While, call

SIDE_EFFECT = "side effect"
"""Assigned an unknown where a statement may change anything."""

_STATEMENT = re.compile(r'"[^\n]*|\S(?:[^\n&]|&\s*)*')
_PHRASE = re.compile(r"\s*\(([A-Za-z\s.,]+)\)")
_IN_BRACKETS = re.compile(r"\((\s*\w+\s*=\s*-?\d+)\s*\)?\s*")
_PHRASES = {"ONCE": 1, "IND": 1, "NEW": 0, "OBS": 0, "NON": -2, "ADD": -2, "LAG": -2}
_OUTPUT_ONLY = re.compile(r"EXIT|WRITE|PRINT|OPEN|CLOSE|REWIND|INCLUDE\W+\S*RESERVED|CALL +SUPP")
_VERBATIM_ACTION = re.compile(r"\b(CALL|GO ?TO|RETURN|READ|STOP|EQUIVALENCE)\b")
_VERBATIM_TARGET = re.compile(r"(?:^|\))\s*(?:\d+\s+)?([A-Z]\w*)\s*(\([^=]*\))?\s*=(?!=)")
_VERBATIM_QUIET = re.compile(r"\s*(!|\*|C\s+[A-Z]|USE\b|\d+\s+FORMAT)")
_INTERFACE = ("F", "G", "GG", "H", "HH", "DA", "DP", "DT", "A", "P", "THETA", "ETA", "EVTREC")


@dataclass
class _Open:
    """A block whose end has not been read yet."""

    kind: str
    place: int
    clauses: list[tuple[Expression | None, int, list[Statement]]]
    """The condition, line and statements of IF, each ELSE IF, and ELSE."""


@dataclass
class Code:
    statements: list[Statement] = field(default_factory=list)
    calls: int = -1
    """CALLFL: on which records NONMEM runs the block."""


def written_statements(record: Record) -> Iterator[tuple[int, str]]:
    """Each with its place."""
    phrase = _PHRASE.match(record.body)
    for line in _STATEMENT.finditer(record.body, phrase.end() if phrase else 0):
        pseudo = _IN_BRACKETS.fullmatch(line[0])
        yield record.start + line.start() + bool(pseudo), pseudo[1] if pseudo else line[0]


def read_code(records: Iterable[Record], translator: Translator) -> Code:
    reader = _Reader(translator)
    for record in records:
        if phrase := _PHRASE.match(record.body):
            found = (flag for word, flag in _PHRASES.items() if word in upper(phrase[1]))
            reader.code.calls = next(found, -1)
        for place, text in written_statements(record):
            if text.startswith('"'):
                reader.verbatim(upper(text[1:]), place)
            else:
                reader.read(translator.parse(text, place, record.name), place)
    for block in reader.blocks[1:]:
        cause = f"this {block.kind} has no END{block.kind}."
        raise translator.source.error(block.place, cause, "Close the block.")
    return reader.code


class _Reader:
    def __init__(self, translator: Translator) -> None:
        self.translator, self.source, self.code = translator, translator.source, Code()
        self.blocks = [_Open("", 0, [(None, 0, self.code.statements)])]

    def _add(self, statements: Iterable[Statement]) -> None:
        self.blocks[-1].clauses[-1][2].extend(statements)

    def read(self, node: Node, start: int) -> None:
        kind, line = str(node.data), self.source.line(start)
        if kind in ("assignment", "command"):
            return self._add(self._simple(node, start))
        parts = subtrees(node)
        condition = self.translator.expression(parts[0], start) if parts else None
        if kind == "guarded":
            self._add(_chain([(condition, line, self._simple(parts[1], start))]))
        elif kind in ("if_then", "do_while"):
            self.blocks.append(_Open(kind[:2].upper(), start, [(condition, line, [])]))
        elif kind in ("else_if", "otherwise"):
            self._innermost("IF", start, goes_on=True).clauses.append((condition, line, []))
        else:
            self._close(self._innermost(kind[-2:].upper(), start, goes_on=False))
        if sum(len(block.clauses) for block in self.blocks) > MAX_DEPTH:
            cause = f"the code nests more than {MAX_DEPTH} blocks, which is the limit."
            raise self.source.error(start, cause, "Write the conditions one after another.")
        return None

    def _innermost(self, kind: str, place: int, *, goes_on: bool) -> _Open:
        block = self.blocks[-1]
        if block.kind != kind or (goes_on and block.clauses[-1][0] is None):
            cause = f"this statement belongs to no open {kind} block."
            raise self.source.error(place, cause, "Match each IF ... THEN with one ENDIF.")
        return block

    def _close(self, block: _Open) -> None:
        self.blocks.pop()
        condition, line, body = block.clauses[0]
        if block.kind == "DO" and condition is not None:
            self._add([While(condition, tuple(body), line)])
        else:
            self._add(_chain(block.clauses))

    def _simple(self, node: Node, start: int) -> list[Statement]:
        line = self.source.line(start)
        if node.data == "command":
            text = str(node.children[0]).strip()
            if _OUTPUT_ONLY.match(text):
                return []
            return [Assign(SIDE_EFFECT, self.translator.unknown(start, quoted(text)), line)]
        left, right = subtrees(node)
        array, value = str(left.children[0]), self.translator.expression(right, start)
        if array == "CALLFL":
            written = "".join(right.scan_values(bool))
            self.code.calls = {"1": 1, "0": 0, "-2": -2}.get(written, -1)
            return []
        if array in self.translator.vocabulary.integers:
            value = call(Function.TRUNCATE, value)
        target = self.translator.expression(left, start)
        if isinstance(target, Name) and target.name not in self.translator.unknowns:
            return [Assign(target.name, value, line)]
        sizes = self.translator.vocabulary.sizes
        index, *rest = [self.translator.subscript(array, x, start) for x in subtrees(left)] or [
            value
        ]
        fixed = [constant(each) for each in rest]
        if left.data == "call" and array in sizes and all(each.is_integer() for each in fixed):
            column = "".join(f",{each:.0f}" for each in fixed)
            elements = {
                at: Assign(f"{array}({at}{column})", value, line)
                for at in range(1, sizes[array] + 1)
            }
            return [
                If(call(Function.EQUAL, index, at), (e,), (), line) for at, e in elements.items()
            ]
        unknown = self.translator.unknown(start, f"This assignment to {array}")
        return [Assign(SIDE_EFFECT, unknown, line)]

    def verbatim(self, text: str, place: int) -> None:
        """Verbatim code is not followed: what it assigns becomes unknown."""
        if _VERBATIM_QUIET.match(text):
            return
        target = _VERBATIM_TARGET.search(text[:500])
        if _VERBATIM_ACTION.search(text) or (target and target[1] in _INTERFACE):
            name = SIDE_EFFECT
        elif target:
            name = target[1] + (target[2] or "").replace(" ", "")
        else:
            return
        unknown = self.translator.unknown(place, "Verbatim code that changes the model")
        self._add([Assign(name, unknown, self.source.line(place))])


def _chain(clauses: list[tuple[Expression | None, int, list[Statement]]]) -> list[Statement]:
    """IF, ELSE IF and ELSE, without the clauses that never run in estimation."""
    rest: list[Statement] = []
    for condition, line, body in reversed(clauses):
        if condition is None or abs(settled := constant(condition)) > 0:
            rest = body
        elif math.isnan(settled) and (body or rest):
            rest = [If(condition, tuple(body), tuple(rest), line)]
    return rest
