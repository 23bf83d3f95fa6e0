"""Finding the files of a run, which are often moved or come from another system."""

import os
from collections.abc import Iterable
from pathlib import Path


def entries(folder: Path) -> list[Path]:
    try:
        return sorted(folder.iterdir())
    except OSError, ValueError:
        return []


def locate(written: str, folders: Iterable[Path]) -> Path | None:
    """The file that a control stream names, whatever its slashes and letter case."""
    for folder in folders:
        wanted = Path(os.path.normpath(folder / written.replace("\\", "/")))
        path = Path(wanted.anchor)
        for part in wanted.parts[bool(wanted.anchor) :]:
            path /= part
            if not os.path.exists(path):  # noqa: PTH110 - Path.exists raises on a name too long.
                alike = (each for each in entries(path.parent) if each.name.lower() == part.lower())
                path = next(alike, path)
        if os.path.isfile(path):  # noqa: PTH113
            return path
    return None


def run_folders(control_path: Path) -> list[Path]:
    """Beside the control stream, and the folder of its name in which some tools run it."""
    return [control_path.parent, control_path.with_suffix("")]
