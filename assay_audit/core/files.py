"""Reading inputs, and writing outputs whole or not at all."""

import os
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path
from typing import Self, cast

from bs4.dammit import UnicodeDammit

from assay_audit.core.errors import InputError

MEGABYTE = 10**6
MAX_FILE_BYTES = 4_000 * MEGABYTE
MAX_DRAWS_BYTES = 20_000 * MEGABYTE
MAX_TEXT_BYTES = 200 * MEGABYTE

_on_read: ContextVar[Callable[[Path], None] | None] = ContextVar("on_read", default=None)
_shared: ContextVar[dict[object, object] | None] = ContextVar("shared", default=None)


@contextmanager
def noting_reads(note: Callable[[Path], None]) -> Iterator[None]:
    """Tell of every file that is read, so that no reader can forget to list one."""
    token = _on_read.set(note)
    try:
        yield
    finally:
        _on_read.reset(token)


@contextmanager
def sharing_reads() -> Iterator[None]:
    """For work during which no input changes: `shared` then reads each file once."""
    token = _shared.set({})
    try:
        yield
    finally:
        _shared.reset(token)


def shared[T](read: Callable[[Path], T], path: Path) -> T:
    if (done := _shared.get()) is None:
        return read(path)
    if (key := (read, path.resolve())) not in done:
        done[key] = read(path)
    return cast(T, done[key])


@contextmanager
def reading(path: Path, max_bytes: int = MAX_FILE_BYTES) -> Iterator[None]:
    """Refuse a file that is absent, empty or too large, and word any failure to read it."""
    try:
        size = path.stat().st_size
        if not path.is_file():
            raise InputError(path, "", "this is not a file.", "Give the path of a file.")
        if size == 0:
            raise InputError(path, "", "the file is empty.", "Save or copy it again.")
        if size > max_bytes:
            raise InputError(
                path,
                "",
                f"the file has {size // MEGABYTE:,} MB; the limit is {max_bytes // MEGABYTE:,} MB.",
                "Check that this is the right file, or split it.",
            )
        yield
        if note := _on_read.get():
            note(path)
    except OSError as error:
        cause = f"the file cannot be read ({error.strerror or error})."
        raise InputError(path, "", cause, "Check the path and its permissions.") from error


def _decoded(content: bytes) -> UnicodeDammit:
    return UnicodeDammit(content, user_encodings=["utf-8", "cp1252", "latin-1"])


def decode(content: bytes) -> str:
    """The text of bytes saved as Unicode or in Windows' Western encoding."""
    return _decoded(content).unicode_markup or ""


@dataclass(frozen=True)
class Written:
    """A file's text, with what it takes to write it back in the same way."""

    text: str
    encoding: str = "utf-8"
    mark: bytes = b""

    @classmethod
    def read(cls, path: Path) -> Self:
        with reading(path):
            content = path.read_bytes()
        found = _decoded(content)
        mark = content[: len(content) - len(found.detector.markup)]
        return cls(found.unicode_markup or "", found.original_encoding or "utf-8", mark)

    @property
    def unix_text(self) -> str:
        return self.text.replace("\r\n", "\n").replace("\r", "\n")

    def encoded(self, text: str) -> bytes:
        return self.mark + text.encode(self.encoding)

    def with_lines(self, text: str) -> bytes:
        """From a text whose lines end in a line feed."""
        return self.encoded(text.replace("\n", "\r\n") if "\r\n" in self.text else text)


def read_text(path: Path, max_bytes: int = MAX_TEXT_BYTES) -> str:
    """Return a file's text, with every line ended by a line feed."""
    with reading(path, max_bytes):
        text = decode(path.read_bytes())
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def write_together(contents: Mapping[Path, bytes]) -> None:
    """Write every file or, if one cannot be written, none."""
    with ExitStack() as cleanup:
        staged = {}
        try:
            for path, content in contents.items():
                target = path.resolve()
                if target.exists() and not target.is_file():
                    raise OSError(0, "it is not a regular file")
                folder = tempfile.TemporaryDirectory(dir=target.parent, prefix=".assay-audit-")
                staged[path] = Path(cleanup.enter_context(folder), target.name)
                staged[path].write_bytes(content)
            for path, draft in staged.items():
                draft.replace(os.path.realpath(path))
        except OSError as error:
            raise InputError(
                path,
                "",
                f"the file cannot be written ({error.strerror}).",
                "Name a file in a folder that exists, is writable and has room.",
            ) from error
