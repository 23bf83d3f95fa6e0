"""The terminal, and a progress bar on it."""

import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING

from rich.console import Console

from assay_audit.core.progress import listening

if TYPE_CHECKING:
    from rich.progress import Progress

_QUIET_SECONDS = 1.0


class _Console(Console):
    def on_broken_pipe(self) -> None:
        raise BrokenPipeError  # The library would exit with 1, which here means "fail".


def console() -> Console:
    return _Console(highlight=False)


@contextmanager
def progress_bar() -> Iterator[None]:
    """Show long work on standard error, if that is a terminal."""
    start = time.monotonic()
    bar: Progress | None = None

    def show(task: str, fraction: float) -> None:
        nonlocal bar
        if bar is None and time.monotonic() - start > _QUIET_SECONDS and sys.stderr.isatty():
            from rich.progress import Progress

            bar = stack.enter_context(Progress(console=Console(stderr=True), transient=True))
            bar.add_task(task, total=1)
        if bar is not None:
            bar.update(bar.task_ids[0], description=task, completed=fraction)

    with ExitStack() as stack, listening(show):
        yield
