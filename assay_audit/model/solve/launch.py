"""Hands a tape and its data to the compiled loop, on every core."""

import os
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from numpy.typing import NDArray

from assay_audit.model.solve.assembly import Assembled
from assay_audit.model.solve.layout import MACHINE, Status
from assay_audit.model.solve.tape import LANES

_FIRST_CAPACITY = 16
_WORTH_A_THREAD = 2e6
"""Words of the tape times rows times blocks: about a millisecond in closed form."""
_STEPS_OF_A_ROW = 20


def launch(
    tape: Assembled, settings: Mapping[str, float], arrays: Mapping[str, NDArray[Any]], rows: int
) -> tuple[Status, int]:
    """Gives the status, and the line that it is about. `rows` counts those of all lanes."""
    from assay_audit.model.solve.loop.parts import addresses, walker

    starts, blocks = tape.starts, -(-int(settings["lane_count"]) // LANES)
    work = len(tape.tape) * rows / LANES * (1 if settings["is_linear"] else _STEPS_OF_A_ROW)
    workers = max(1, min(os.cpu_count() or 1, blocks, int(work / _WORTH_A_THREAD)))
    fields = {
        **tape.fields,
        **settings,
        **addresses(),
        **{name: each.ctypes.data for name, each in {**arrays, "tape": tape.tape}.items()},
        "workers": workers,
        "entry_size": starts.amounts - starts.time,
    }
    walk = walker()

    def work_on(first_block: int) -> tuple[int, int]:
        capacity, status = _FIRST_CAPACITY // 4, Status.QUEUE_FULL
        while status == Status.QUEUE_FULL:
            capacity *= 4
            registers = _aligned(starts.queue + capacity * (starts.amounts - starts.time))
            registers[: len(tape.constants)] = tape.constants[:, None]
            own = {**fields, "capacity": capacity, "r": registers.ctypes.data}
            machine = np.array([tuple(own.get(name, 0) for name in MACHINE.names or ())], MACHINE)
            walk(machine.ctypes.data, first_block)
            status = Status(machine["status"][0])
        return status, int(machine["line"][0])

    if workers == 1:
        status, line = work_on(0)
    else:
        with ThreadPoolExecutor(workers) as pool:
            status, line = max(pool.map(work_on, range(workers)))
    return Status(status), line


def _aligned(registers: int) -> NDArray[np.float64]:
    """No vector then lies across two lines of the cache."""
    memory = np.zeros((registers + 1) * LANES)
    start = -memory.ctypes.data % (8 * LANES) // 8
    return memory[start : start + registers * LANES].reshape(registers, LANES)
