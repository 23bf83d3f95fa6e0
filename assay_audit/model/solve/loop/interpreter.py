"""Runs one routine of a tape."""

from assay_audit.model.solve.loop import elementary
from assay_audit.model.solve.loop.lanes import (
    Lanes,
    Machine,
    absolute,
    ceil,
    compiled,
    floor,
    load,
    number_at,
    set_number,
    sqrt,
    store,
    trunc,
    where,
    word_at,
)
from assay_audit.model.solve.tape import INSTRUCTION, LANES, Op


@compiled
def _times(a: Lanes, b: Lanes) -> Lanes:
    return where((a == 0.0) | (b == 0.0), 0.0, a * b)


def interpret(m: Machine, at: int) -> None:
    r, tape = m.r, m.tape
    while word_at(tape, at) != Op.END:
        op = word_at(tape, at)
        target, a, b = word_at(tape, at + 1), word_at(tape, at + 2), word_at(tape, at + 3)
        at += INSTRUCTION
        if op == Op.PLUS_TIMES:
            store(r, target, load(r, word_at(tape, at - 1)) + _times(load(r, a), load(r, b)))
        elif op == Op.TIMES:
            store(r, target, _times(load(r, a), load(r, b)))
        elif op == Op.MINUS_TIMES:
            store(r, target, load(r, word_at(tape, at - 1)) - _times(load(r, a), load(r, b)))
        elif op == Op.COPY:
            store(r, target, load(r, a))
        elif op == Op.ADD:
            store(r, target, load(r, a) + load(r, b))
        elif op == Op.SUBTRACT:
            store(r, target, load(r, a) - load(r, b))
        elif op == Op.MULTIPLY:
            store(r, target, load(r, a) * load(r, b))
        elif op == Op.DIVIDE:
            store(r, target, load(r, a) / load(r, b))
        elif op == Op.NEGATE:
            store(r, target, -load(r, a))
        elif op == Op.WHERE:
            store(r, target, where(load(r, a), load(r, b), load(r, word_at(tape, at - 1))))
        elif op == Op.MOMENT:
            store(r, target, elementary.moment(load(r, a), int(number_at(r, b * LANES))))
        elif op < Op.EXP:
            _of_all_lanes(r, op, target, a, b)
        else:
            for lane in range(LANES):
                x, y = number_at(r, a * LANES + lane), number_at(r, b * LANES + lane)
                set_number(r, target * LANES + lane, elementary.of_one_lane(op, x, y))


@compiled
def _of_all_lanes(r: int, op: int, target: int, first: int, second: int) -> None:
    a, b = load(r, first), load(r, second)
    if op == Op.QUICK_EXP:
        a = elementary.exp(a)
    elif op == Op.QUICK_LOG:
        a = elementary.log(a)
    elif op == Op.QUICK_POWER:
        a = elementary.power(a, b)
    elif op == Op.NORMAL_CDF_AS:
        a = elementary.approximate_cdf(a)
    elif op == Op.ABS:
        a = absolute(a)
    elif op == Op.SQRT:
        a = sqrt(a)
    elif op == Op.MIN:
        a = where((a < b) | (a != a), a, b)
    elif op == Op.MAX:
        a = where((a > b) | (a != a), a, b)
    elif op == Op.REMAINDER:
        a = a - b * trunc(a / b)
    elif op == Op.FLOOR:
        a = floor(a)
    elif op == Op.CEIL:
        a = ceil(a)
    elif op == Op.TRUNCATE:
        a = trunc(a)
    elif op == Op.LESS:
        a = a < b
    elif op == Op.LESS_EQUAL:
        a = a <= b
    elif op == Op.GREATER:
        a = a > b
    elif op == Op.GREATER_EQUAL:
        a = a >= b
    elif op == Op.EQUAL:
        a = a == b
    elif op == Op.NOT_EQUAL:
        a = a != b
    elif op == Op.AND:
        a = a & b
    elif op == Op.OR:
        a = a | b
    else:
        a = ~a
    store(r, target, a)
