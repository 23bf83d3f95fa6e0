"""Model text as a tree in which every operator, list and statement is a call."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from assay_audit.core.errors import InputError
from assay_audit.core.files import MEGABYTE
from assay_audit.core.wording import quoted

MAX_MODEL_BYTES = 1 * MEGABYTE
MAX_DEPTH = 150
NAME, NUMBER, STRING = "<name>", "<number>", "<string>"


class Unsupported(Exception):
    """A sentence on why the likelihood of a readable fit cannot be reproduced."""


@dataclass(frozen=True)
class Node:
    """`head` is a function, an operator, or one of the three kinds of leaf, which have `text`."""

    head: str
    file: Path
    line: int
    arguments: tuple[Node, ...] = ()
    text: str = ""
    depth: int = 1

    @property
    def name(self) -> str:
        """The identifier that this is, or nothing."""
        return self.text if self.head == NAME else ""

    @property
    def place(self) -> str:
        return f"{self.file.name}, line {self.line}"

    def walk(self) -> Iterator[Node]:
        """This node and all under it, in the order of the text."""
        pending = [self]
        while pending:
            node = pending.pop()
            yield node
            pending.extend(reversed(node.arguments))

    def operands(self, operator: str) -> list[Node]:
        """The terms of `a + b + c`, or of another chain."""
        if self.head != operator or len(self.arguments) != 2:
            return [self]
        return [each for side in self.arguments for each in side.operands(operator)]

    def unsupported(self, feature: str) -> Unsupported:
        return Unsupported(f"{feature} is not supported ({self.place}).")

    def error(self, cause: str, remedy: str) -> InputError:
        return InputError(self.file, f"line {self.line}", cause, remedy)

    def expect(self, amount: int) -> tuple[Node, ...]:
        """The arguments, which must be so many."""
        if len(self.arguments) != amount:
            given = len(self.arguments)
            raise self.unsupported(f"{quoted(self.head)} with {given} arguments, not {amount},")
        return self.arguments


def branch(head: str, file: Path, line: int, arguments: tuple[Node, ...]) -> Node:
    depth = 1 + max((each.depth for each in arguments), default=0)
    node = Node(head, file, line, arguments, depth=depth)
    if depth > MAX_DEPTH:
        raise node.error(
            f"the code nests more than {MAX_DEPTH} operations or blocks, which is the limit.",
            "Split the statement into several.",
        )
    return node
