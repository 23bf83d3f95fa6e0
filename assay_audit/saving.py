"""Writing a result's outputs: all of them or none, and never over an input."""

import datetime
import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from itertools import combinations
from pathlib import Path

from assay_audit.config import Config
from assay_audit.core.errors import InputError
from assay_audit.core.files import write_together
from assay_audit.core.findings import Finding, Severity, Verdict
from assay_audit.inputs import Data

Destination = str | os.PathLike[str] | None
_EXIT_STATUS = {Verdict.PASS: 0, Verdict.FAIL: 1, Verdict.INCOMPLETE: 3}


class Savable(ABC):
    verdict: Verdict
    _config: Config
    _inputs: Sequence[Data]

    @property
    def exit_status(self) -> int:
        """The verdict as the command line gives it, with `fail_on`."""
        warned = (x.severity is Severity.WARNING and not x.waived for x in self._all_findings())
        fails = self._config.fail_on == "warning" and any(warned)
        return _EXIT_STATUS[Verdict.FAIL if fails else self.verdict]

    def to_json(self, path: Destination = None) -> str:
        """Return the JSON, and write it if a path is given."""
        return self._saved(path, self._json())

    def to_html(self, path: Destination = None, *, date: datetime.date | None = None) -> str:
        """Return the report, dated today unless told otherwise, and write it if a path is given."""
        return self._saved(path, self._html(date))

    def write(
        self,
        *,
        report: Destination = None,
        json: Destination = None,
        records: Destination = None,
        summary: Destination = None,
        junit: Destination = None,
    ) -> None:
        """Write the outputs that are named: all of them or, if one fails, none."""
        wanted: tuple[tuple[Destination, Callable[[], bytes]], ...] = (
            (report, self._html),
            (json, self._json),
            (records, self._csv),
            (summary, lambda: self._summary(as_word=_is_word(Path(summary or "")))),
            (junit, self._junit),
        )
        require_free([Path(path) for path, _ in wanted if path], self._inputs)
        write_together({Path(path): render() for path, render in wanted if path})

    def _saved(self, path: Destination, content: bytes) -> str:
        if path:
            require_free([Path(path)], self._inputs)
            write_together({Path(path): content})
        return content.decode()

    @abstractmethod
    def _all_findings(self) -> Iterable[Finding]: ...
    @abstractmethod
    def _html(self, date: datetime.date | None = None) -> bytes: ...
    @abstractmethod
    def _json(self) -> bytes: ...
    @abstractmethod
    def _csv(self) -> bytes: ...
    @abstractmethod
    def _summary(self, *, as_word: bool) -> bytes: ...
    @abstractmethod
    def _junit(self) -> bytes: ...


def _is_word(path: Path) -> bool:
    if path.suffix.lower() not in (".docx", ".csv"):
        cause = "a summary is a Word file, or CSV."
        raise InputError(path, "", cause, "End its name with .docx or .csv.")
    return path.suffix.lower() == ".docx"


def refuse_to_overwrite(config: Config, inputs: Iterable[Data]) -> None:
    if config.summary:
        _is_word(config.summary)
    named = filter(None, (config.data, config.model, config.baseline))
    require_free([*filter(None, config.outputs.values())], [*inputs, *named])


def require_free(outputs: list[Path], inputs: Iterable[Data]) -> None:
    def same(one: Path, other: Path) -> bool:
        if one.exists() and other.exists():
            return one.samefile(other)
        return one.resolve() == other.resolve()

    files = [each for each in inputs if isinstance(each, Path)]
    for output in outputs:
        if any(same(output, each) for each in files):
            cause = "this is an input, and inputs are never overwritten."
            raise InputError(output, "", cause, "Give the output another name.")
        if not output.parent.is_dir():
            raise InputError(output, "", "its folder does not exist.", "Create the folder first.")
    for one, other in combinations(outputs, 2):
        if same(one, other):
            raise InputError(one, "", "two outputs have this name.", "Give each its own.")
