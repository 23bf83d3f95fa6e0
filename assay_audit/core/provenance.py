"""What was read, by which versions, on which command."""

import hashlib
import platform
import sys
from collections.abc import Iterable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import ContextVar
from dataclasses import fields, is_dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd

from assay_audit.core.files import MAX_DRAWS_BYTES, reading
from assay_audit.core.results import Assessment, InputFile, Provenance
from assay_audit.core.version import __version__
from assay_audit.core.wording import writable

command_line: ContextVar[str | None] = ContextVar("command_line", default=None)
"""Set by the command line, so that its words stand in the result and not the library call."""

_LIBRARIES = ("numpy", "scipy", "pandas", "pyarrow", "pandera", "pint")


class Fingerprints:
    """The hashes of the inputs, computed beside the other work as each input becomes known."""

    def __init__(self) -> None:
        self._pool = ThreadPoolExecutor(1)
        self._hashes: dict[object, Future[InputFile]] = {}
        self.inputs: list[Path | pd.DataFrame] = []

    def add(self, *inputs: Path | pd.DataFrame) -> None:
        for each in inputs:
            key = each.resolve() if isinstance(each, Path) else id(each)
            if key not in self._hashes:
                self._hashes[key] = self._pool.submit(_fingerprint, each)
                self.inputs.append(each)

    def provenance(self, call: str) -> Provenance:
        versions = {"assay-audit": __version__, "python": platform.python_version()}
        versions |= {n: sys.modules[n].__version__ for n in _LIBRARIES if n in sys.modules}
        files = [each.result() for each in self._hashes.values()]
        self._pool.shutdown()
        return Provenance(inputs=files, versions=versions, command=command_line.get() or call)


def _fingerprint(data: Path | pd.DataFrame) -> InputFile:
    if isinstance(data, pd.DataFrame):
        digest = hashlib.sha256(repr(list(data.columns)).encode())
        digest.update(pd.util.hash_pandas_object(data, index=False).to_numpy().tobytes())
        return InputFile(file="DataFrame", sha256=digest.hexdigest())
    with reading(data, MAX_DRAWS_BYTES), data.open("rb") as file:
        return InputFile(file=str(data), sha256=hashlib.file_digest(file, "sha256").hexdigest())


def with_writable_names[A: Assessment](assessment: A) -> A:
    """Every text of a result may quote a file's name, so all are mended at once."""
    provenance = assessment.provenance
    names = " ".join([provenance.command, *(each.file for each in provenance.inputs)])
    return assessment if writable(names) == names else _mended(assessment)


def _mended(value: Any) -> Any:
    if is_dataclass(value) and not isinstance(value, type):
        public = (each.name for each in fields(value) if not each.name.startswith("_"))
        return replace(value, **{name: _mended(getattr(value, name)) for name in public})
    if isinstance(value, list):
        return [_mended(each) for each in value]
    return writable(value) if type(value) is str else value


def describe_call(function: str, arguments: Iterable[object], options: Mapping[str, object]) -> str:
    def shown(value: object) -> str:
        if isinstance(value, pd.DataFrame):
            return "DataFrame"
        return repr(str(value) if isinstance(value, Path) else value)

    words = [*map(shown, arguments)]
    words += [f"{name}={shown(value)}" for name, value in options.items() if value is not None]
    return f"assay_audit.{function}({', '.join(words)})"
