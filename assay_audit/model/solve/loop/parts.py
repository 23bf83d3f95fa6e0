"""Compiles the loop once for an installation.

numba keeps the result beside the package or, where that is read-only, in the user's cache.
"""

import ctypes
import zlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numba

from assay_audit.core import progress
from assay_audit.model.solve.layout import MACHINE
from assay_audit.model.solve.loop import dosing, interpreter, interval, timeline, walk
from assay_audit.model.solve.loop.lanes import OPTIONS

_TASK = "Preparing the solver, which is compiled once"
_PARTS = {
    "interpreter": interpreter.interpret,
    "crossing": interval.cross,
    "advancing": timeline.advance,
    "dosing": dosing.give,
    "walking": walk.walk,
}


@cache
def _compiled() -> dict[str, Any]:
    # numba notices changes to a function's own file alone, so the name stands for all of them.
    sources = sorted(Path(__file__).parents[1].rglob("*.py"))
    digest = zlib.crc32(b"".join(each.read_bytes() for each in sources))
    signature, found = numba.void(numba.from_dtype(MACHINE), numba.int64), {}
    for done, (name, function) in enumerate(_PARTS.items()):
        progress.advance(_TASK, done / len(_PARTS))
        function.__qualname__ = f"{function.__name__}_{digest:x}"
        found[name] = numba.cfunc(signature, cache=True, **OPTIONS)(function)
    progress.advance(_TASK, 1)
    return found


def addresses() -> dict[str, int]:
    return {name: each.address for name, each in _compiled().items()}


@cache
def walker() -> Callable[[int, int], None]:
    """Takes the address of a machine and its first block. Other threads run meanwhile."""
    return ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_int64)(addresses()["walking"])
