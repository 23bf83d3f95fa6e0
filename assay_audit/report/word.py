"""A Word file of paragraphs and tables, in Word's own styles so that it takes on a template's."""

import io

import docx
from docx.enum.text import WD_ALIGN_PARAGRAPH
from docx.oxml import OxmlElement
from docx.shared import Emu, Inches, Pt

from assay_audit.report.columns import Column, Table

_TEXT_WIDTH = Inches(6.7)
_LONGEST_UNBROKEN, _PADDING = 24, 3


class WordFile:
    def __init__(self, title: str) -> None:
        self._file = docx.Document()
        properties = self._file.core_properties
        properties.author, properties.comments, properties.title = "assay-audit", "", title[:255]
        for section in self._file.sections:
            section.left_margin = section.right_margin = Inches(0.9)
        cell = self._file.styles.add_style("Table Text", self._file.styles["Normal"].type)
        cell.font.name, cell.font.size = "Arial", Pt(8)
        self._file.styles["Caption"].paragraph_format.space_before = Pt(14)
        self._file.styles["Caption"].paragraph_format.keep_with_next = True
        self._file.add_heading(title, 0)

    def heading(self, text: str) -> None:
        self._file.add_heading(text, 1)

    def paragraph(self, text: str) -> None:
        self._file.add_paragraph(text)

    def table(self, caption: str, content: Table) -> None:
        self._file.add_paragraph(caption, "Caption")
        table = self._file.add_table(0, len(content.columns), "Table Grid")
        needs = list(map(_characters, content.columns))
        table.autofit = False
        for column, need in zip(table.columns, needs, strict=True):
            column.width = Emu(_TEXT_WIDTH * need // sum(needs))
        style_id = self._file.styles["Table Text"].style_id
        for at, texts in enumerate([[each.title for each in content.columns], *content.rows]):
            row = table.add_row()
            for cell, text, column in zip(row.cells, texts, content.columns, strict=True):
                paragraph = cell.paragraphs[0]
                paragraph._p.style = style_id  # Looking a style up takes longer than all the rest.
                paragraph.add_run(text).bold = not at or None
                paragraph.alignment = WD_ALIGN_PARAGRAPH.RIGHT if column.numeric else None
            if not at:  # The header is repeated on each page.
                row._tr.get_or_add_trPr().append(OxmlElement("w:tblHeader"))

    def content(self) -> bytes:
        self._file.save(buffer := io.BytesIO())
        return buffer.getvalue()


def _characters(column: Column) -> int:
    """The room for a title's longest word, and for a short cell on one line."""
    cells = (min(len(each), _LONGEST_UNBROKEN) for each in column.cells)
    return _PADDING + max([*map(len, column.title.split()), *cells])
