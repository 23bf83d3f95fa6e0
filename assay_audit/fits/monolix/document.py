"""An Mlxtran file, cut at its <SECTION>, [SUBSECTION] and LABEL: headings."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

from assay_audit.core.files import read_text
from assay_audit.core.wording import quoted
from assay_audit.fits.declared.parsing import parse
from assay_audit.fits.declared.tree import MAX_MODEL_BYTES, Node

_HEADING = re.compile(r"^[ \t]*(?:<([A-Z_]+)>|\[([A-Z_]+)\]|([A-Z_]+)[ \t]?:)", re.M)
_LABELS = {"DESCRIPTION", "INPUT", "PK", "EQUATION", "DEFINITION", "OUTPUT", "OBSERVATION"}


@dataclass(frozen=True)
class Part:
    """The text under one heading. Only the parts that are used are parsed."""

    path: Path
    section: str
    subsection: str
    label: str
    text: str
    line: int

    @cached_property
    def statements(self) -> tuple[Node, ...]:
        grammar = Path(__file__).with_name("mlxtran.lark")
        return parse(grammar, self.text, self.path, "Mlxtran", self.line - 1).arguments

    @property
    def place(self) -> str:
        return f"{self.path.name}, line {self.line}"


@dataclass(frozen=True)
class Document:
    path: Path
    parts: tuple[Part, ...]

    @classmethod
    def read(cls, path: Path) -> Self:
        return cls.of(read_text(path, MAX_MODEL_BYTES), path)

    @classmethod
    def of(cls, text: str, path: Path) -> Self:
        return cls(path, tuple(_parts(text, path)))

    def find(self, section: str, subsection: str, *labels: str) -> list[Part]:
        """Without labels, the text straight under the subsection's heading."""
        return [
            part
            for part in self.parts
            if (part.section, part.subsection) == (section, subsection)
            and part.label in (labels or ("",))
        ]

    def statements(self, section: str, subsection: str, *labels: str) -> list[Node]:
        return [
            each for part in self.find(section, subsection, *labels) for each in part.statements
        ]

    def settings(self, section: str, subsection: str = "", *labels: str) -> dict[str, Node]:
        return assigned(self.statements(section, subsection, *labels))


def _parts(text: str, path: Path) -> Iterator[Part]:
    # A structural model's file is the inside of <MODEL>, and older ones lack [LONGITUDINAL].
    section, subsection, label, start, line = "MODEL", "LONGITUDINAL", "DESCRIPTION", 0, 1
    for heading in _HEADING.finditer(text):
        if label == "DESCRIPTION" and heading[3] and heading[3] not in _LABELS:
            continue
        yield Part(path, section, subsection, label, text[start : heading.start()], line)
        line, start = line + text.count("\n", start, heading.end()), heading.end()
        if heading[1]:
            section, subsection, label = heading[1], "", ""
        elif heading[2]:
            subsection, label = heading[2], ""
        else:
            label = heading[3]
    yield Part(path, section, subsection, label, text[start:], line)


def items(node: Node | None) -> tuple[Node, ...]:
    """The members of a list; anything else is a list of one."""
    if node is None:
        return ()
    return node.arguments if node.head == "{" else (node,)


def assigned(nodes: list[Node] | tuple[Node, ...]) -> dict[str, Node]:
    """The `name = value` among statements or the members of a list."""
    pairs = (node.arguments for node in nodes if node.head == "=")
    return {target.text: value for target, value in pairs if target.text}


def options(node: Node) -> dict[str, Node]:
    """The options of `{key = value, ...}`, by their keys in lower case."""
    return {key.lower(): value for key, value in assigned(items(node)).items()}


def words(node: Node | None) -> list[str]:
    """The names, numbers or texts of a list, as written."""
    found = []
    for each in items(node):
        negative = each.head == "-" and len(each.arguments) == 1
        if not (text := f"-{each.arguments[0].text}" if negative else each.text):
            cause = f"{quoted(each.head)} stands where a name, number or text belongs."
            raise each.error(cause, "Save the project again from Monolix.")
        found.append(text)
    return found


def keyword(node: Node | None) -> str:
    """A setting such as `logNormal`, whose letter case and hyphens vary."""
    return "".join(each.text for each in node.walk()).lower() if node else ""
