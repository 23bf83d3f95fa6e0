"""The statements of $ERROR or $PRED as stretches of text."""

import re
from dataclasses import dataclass

from assay_audit.edits.edit import Edit, Span
from assay_audit.fits.nonmem.control.expressions import Translator
from assay_audit.fits.nonmem.control.statements import written_statements
from assay_audit.fits.nonmem.control.stream import Control
from assay_audit.fits.nonmem.control.text import Node


@dataclass(frozen=True)
class Written:
    span: Span
    """Without the blanks and the comment after it."""
    tree: Node
    text: str
    """The whole control stream."""

    @property
    def kind(self) -> str:
        return str(self.tree.data)

    def span_of(self, node: Node) -> Span:
        return self.span[0] + node.meta.start_pos, self.span[0] + node.meta.end_pos

    def text_of(self, node: Node) -> str:
        return self.text[slice(*self.span_of(node))]

    @property
    def assignment(self) -> Node | None:
        return next(self.tree.find_data("assignment"), None)

    @property
    def target(self) -> str:
        node = self.assignment
        return re.split(r"\s*=", self.text_of(node))[0].upper() if node else ""

    @property
    def indent(self) -> str:
        before = self.text[self.text.rfind("\n", 0, self.span[0]) + 1 : self.span[0]]
        return "" if before.strip() else before

    def commented(self) -> Edit:
        return Edit(self.span, "; " + self.text[slice(*self.span)].replace("\n", "\n; "))

    def followed_by(self, *lines: str, indent: str | None = None) -> Edit:
        end = (self.text + "\n").index("\n", self.span[1])
        lead = self.indent if indent is None else indent
        return Edit((end, end), "".join(f"\n{lead}{each}" for each in lines))

    def beside(self, *assignments: str) -> Edit:
        """Further assignments, under the same condition."""
        node = self.assignment
        guard = self.text[self.span[0] : self.span_of(node)[0]] if node else ""
        return self.followed_by(*(guard + each for each in assignments))


def statements_of(control: Control, translator: Translator) -> list[Written]:
    return [
        Written(
            (at, at + len(text.rstrip())),
            translator.parse(text, at, record.name),
            control.source.text,
        )
        for record in control.all("ERROR", "PRED")
        for at, text in written_statements(record)
        if not text.startswith('"')
    ]
