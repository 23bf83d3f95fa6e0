"""The corrected files while they are being made."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from assay_audit.api import run_audit, run_check
from assay_audit.config import Config
from assay_audit.core.errors import InputError
from assay_audit.core.files import Written
from assay_audit.edits.grid import Grid
from assay_audit.inputs import Data, Inputs
from assay_audit.result import Result

_NO_EXTRAS: dict[str, Any] = {
    "exact": False,
    "impact": False,
    "sensitivity": False,
    "before_run": True,
    "files": [],
}
_NO_EXTRAS |= dict.fromkeys(("report", "json_file", "records", "summary", "junit"))


@dataclass
class Draft:
    given: Path
    settings: Config
    config_folder: Path
    scratch: Path
    grid: Grid = field(init=False)
    originals: dict[str, Written] = field(default_factory=dict)
    texts: dict[str, str] = field(default_factory=dict)
    """The code, by the name of its file."""
    entry: str = ""
    """The file that is examined; none stands for the folder."""
    is_fit: bool = True
    named: dict[str, str] = field(default_factory=dict)
    """The options that name one of the files."""
    overrides: dict[str, Any] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    inputs: list[Data] = field(default_factory=list)

    def original(self) -> Result:
        result = self._run(self.given, {}, "")
        self.inputs += result.inputs
        return result

    def take(self, path: Path, name: str = "") -> str:
        """Copy a file of code, and give its name."""
        if (name := name or path.name) in (*self.texts, self.grid.name):
            raise InputError(path, "", "another file of the fit has this name.", "Rename one.")
        self.originals[name] = Written.read(path)
        self.texts[name] = self.originals[name].unix_text
        return name

    def contents(self) -> dict[str, bytes]:
        code = {name: self.originals[name].with_lines(text) for name, text in self.texts.items()}
        return code | {self.grid.name: self.grid.content()}

    def state(self) -> Result:
        for name, content in self.contents().items():
            (self.scratch / name).write_bytes(content)
        return self.examine(self.scratch, "")

    def examine(self, folder: Path, call: str) -> Result:
        """Only the last audit, which has a `call` to record, evaluates the objective."""
        files = {"data": None, "model": None} | {key: folder / x for key, x in self.named.items()}
        return self._run(folder / self.entry, files | self.overrides, call)

    def _run(self, path: Path, changed: dict[str, Any], call: str) -> Result:
        settings = self.settings.model_copy(update=_NO_EXTRAS | changed)
        inputs = Inputs(settings, Config(), self.config_folder)
        if not self.is_fit:
            return run_check([path], inputs, call)
        return run_audit(path, inputs, call, evaluates=bool(call))
