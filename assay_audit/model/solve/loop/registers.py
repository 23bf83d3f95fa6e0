"""What the loop does to runs of registers."""

from assay_audit.model.solve.layout import Field
from assay_audit.model.solve.loop.lanes import (
    Lanes,
    Machine,
    compiled,
    jump,
    load,
    number_at,
    set_number,
    store,
    where,
)
from assay_audit.model.solve.tape import LANES


@compiled
def run(m: Machine, routine: int) -> None:
    jump(m.interpreter, m, routine)


@compiled
def run_on(m: Machine, routine: int, chosen: Lanes) -> None:
    store(m.r, m.chosen, chosen)
    jump(m.interpreter, m, routine)


@compiled
def copy(m: Machine, target: int, source: int, size: int) -> None:
    r = m.r
    for at in range(size):
        store(r, target + at, load(r, source + at))


@compiled
def copy_where(m: Machine, chosen: Lanes, target: int, source: int, size: int) -> None:
    r = m.r
    for at in range(size):
        store(r, target + at, where(chosen, load(r, source + at), load(r, target + at)))


@compiled
def clear(m: Machine, target: int, size: int) -> None:
    r = m.r
    for at in range(size):
        store(r, target + at, 0.0)


@compiled
def set_time(m: Machine, target: int, value: Lanes) -> None:
    """A time that no random effect moves."""
    clear(m, target, m.size_now)
    store(m.r, target, value)


@compiled
def fetch(m: Machine, target: int, field: int, size: int) -> None:
    """Fields of each lane's row."""
    r, table, rows = m.r, m.table, m.rows * LANES
    for lane in range(LANES):
        start = int(number_at(r, rows + lane)) + field
        for at in range(size):
            set_number(r, (target + at) * LANES + lane, number_at(table, start + at))


@compiled
def of_row(m: Machine, field: Field) -> Lanes:
    fetch(m, m.scratch, field.value, 1)
    return load(m.r, m.scratch)
