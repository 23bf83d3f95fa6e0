"""What a project says about its files, its columns and the outputs that it fits."""

import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from assay_audit.core.errors import InputError
from assay_audit.core.wording import quoted
from assay_audit.fits.declared.tree import Node
from assay_audit.fits.monolix.document import Document, keyword, options, words

_REMEDY = "Give a project (.mlxtran) as Monolix saves it."


@dataclass(frozen=True)
class Output:
    """An observation model that the fit uses."""

    name: str
    label: str | None
    """Its value in the column of observation types."""
    definition: Node | None
    """None where the structural model holds it, as it does for counts, categories and events."""

    @property
    def continuous(self) -> bool:
        return self.definition is not None and "prediction" in options(self.definition)

    @property
    def lognormal(self) -> bool:
        given = options(self.definition) if self.definition else {}
        error = given.get("errormodel")
        exponential = error is not None and error.head == "exponential"
        return exponential or keyword(given.get("distribution")) == "lognormal"


@dataclass(frozen=True)
class Project:
    document: Document

    @property
    def path(self) -> Path:
        return self.document.path

    def required(self, name: str, section: str, subsection: str = "") -> Node:
        if found := self.document.settings(section, subsection).get(name):
            return found
        heading = f"[{subsection}]" if subsection else f"<{section}>"
        raise InputError(self.path, "", f"there is no {quoted(name)} under {heading}.", _REMEDY)

    def file_name(self, section: str, subsection: str) -> str:
        node = self.required("file", section, subsection)
        return options(node).get("path", node).text

    def locate(self, name: str) -> Path:
        """A file that the project names, or else its namesake beside the project."""
        written = Path(name.replace("\\", "/").replace("\0", ""))
        beside = self.path.parent / written.name
        try:
            found = (self.path.parent / written).exists() or not beside.is_file()
        except OSError:  # The name is none that this system allows.
            found = True
        return self.path.parent / written if found else beside

    @cached_property
    def results(self) -> Path:
        if self.path.resolve().parent.name == ".Internals":
            return self.path.resolve().parents[1]
        settings = "".join(
            part.text for part in self.document.find("MONOLIX", "SETTINGS", "GLOBAL")
        )
        named = re.search(
            r"^[ \t]*exportpath\s*=\s*['\"]([^'\"\n\0]{1,200})", settings, re.M | re.I
        )
        if named is None:
            return self.path.with_suffix("")
        written = Path(named[1].replace("\\", "/"))
        folder = self.path.parent / written
        return folder if folder.is_dir() else self.path.parent / written.name

    @cached_property
    def header(self) -> list[str]:
        return words(self.required("header", "DATAFILE", "FILEINFO"))

    @cached_property
    def content(self) -> dict[str, dict[str, Node]]:
        """The options of each column that is used, in the order of the header."""
        given = self.document.settings("DATAFILE", "CONTENT")
        return {name: options(given[name]) for name in self.header if name in given}

    def columns(self, use: str) -> list[str]:
        return [name for name, given in self.content.items() if keyword(given.get("use")) == use]

    @cached_property
    def outputs(self) -> list[Output]:
        if not self.columns("observation"):
            raise InputError(self.path, "", "no column is used as the observation.", _REMEDY)
        if len(self.columns("observation")) > 1:
            raise InputError(self.path, "", "several columns are used as the observation.", _REMEDY)
        column = self.content[self.columns("observation")[0]]
        labels, names = words(column.get("yname") or column.get("ytype")), words(column.get("name"))
        label_of = dict(zip(names, labels, strict=False))
        model = self.required("model", "FIT")
        fitted = words(self.required("data", "FIT"))
        if not fitted or len(fitted) != len(words(model)):
            raise model.error("'data' and 'model' do not pair up.", _REMEDY)
        defined = self.document.settings("MODEL", "LONGITUDINAL", "DEFINITION")
        typed = bool(self.columns("observationtype"))
        return [
            Output(name, label_of.get(data, data) if typed and labels else None, defined.get(name))
            for data, name in zip(fitted, words(model), strict=True)
        ]
