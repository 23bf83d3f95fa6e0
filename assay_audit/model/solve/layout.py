"""The names by which the compiled loop finds variables, routines and the data of a row."""

from enum import IntEnum, auto
from typing import NamedTuple

import numpy as np


class Stage(IntEnum):
    """How often a variable changes. What follows from it alone is computed no more often."""

    SUBJECT = 0
    SYSTEM = 1
    STEP = 2
    CALL = 3


class Blocks(NamedTuple):
    """Runs of registers, in the order in which they lie. A variable's derivatives follow it."""

    given: int
    """Parameters, and then the SD of each random effect."""
    etas: int
    """Without derivatives, which are the SDs."""
    fixed_columns: int
    """The data that no subject changes."""
    slowest: int
    """A rate that cannot be told from 0 within the subject's time."""
    columns: int
    row_time: int
    carried: int
    next_carried: int
    earlier_amounts: int
    switches: int
    switch_times: int
    outputs: int
    unfinished_loop: int
    chosen: int
    """The lanes that a routine is to change."""
    rows: int
    """Where each lane's row starts in the table."""
    last_rows: int
    slots: int
    """Where each lane's next record goes among the results."""
    scratch: int

    now: int
    origin: int
    """The time at which the equations' clock reads 0."""
    target: int
    stop: int
    length: int
    inputs: int
    """The route of each of the model's inputs."""

    # An entry of the queue: equal doses by one input, or a running infusion.
    time: int
    """Of the next dose or the infusion's end. It is infinite on lanes without either."""
    remaining: int
    """How many doses are to come: 0 in an infusion."""
    interval: int
    input: int
    compartment: int
    stated: int
    """The data's amount, rate and duration."""
    amount: int
    duration: int
    rate: int

    amounts: int
    clock: int
    """It counts as the last amount where the equations read it."""
    inflow: int
    coefficients: int
    next_coefficients: int

    sound: int
    """Whether a linear system has modes that can be relied on."""
    norm: int
    fraction: int
    power: int
    """The exponential of the matrix."""

    stretch: int
    """The length of an interval over its value: 1, with the derivatives of its ends."""
    state: int
    """The amounts and the clock at the start of a step."""
    slope: int
    solved: int
    shift: int
    """The diagonal of an implicit step's matrix."""
    fastest: int
    step: int
    evidence: int
    """Of stiffness: the fastest rate that has limited a step."""
    peaks: int
    stages: int

    held: int
    """The amounts before a steady-state dose."""
    sizes: int
    guess: int
    image: int
    correction: int
    kept: int
    """The Jacobian of a cycle."""
    queue: int


class Routines(NamedTuple):
    """Where each routine starts on the tape; `MISSING` until a run has needed it."""

    subject: int
    """These three compute what follows from the variables of their `Stage`."""
    system: int
    step: int
    observe: int
    remember: int
    switch_times: int
    reset: int
    empty: int
    schedule: int
    modify: int
    bolus: int
    inflow: int
    coefficients: int
    propagate: int
    series: int
    square: int
    exponential: int
    slope: int
    solve: int
    fastest: int
    correct: int


MISSING = -1
STAGES = 9
"""The slope at the start of a step, and the most stages that one has."""


class Field(IntEnum):
    """The start of a row in the table. Its columns follow."""

    TIME = 0
    WANTED = auto()
    ACTS = auto()
    """Whether the row is a reset, a dose or empties a compartment."""
    RESET = auto()
    EMPTIED = auto()
    DOSED = auto()
    ROUTE = auto()
    AMOUNT = auto()
    RATE = auto()
    DURATION = auto()
    INTERVAL = auto()
    ADDITIONAL = auto()
    STEADY_STATE = auto()
    COLUMNS = auto()


class Unit(IntEnum):
    """What the loop is told of a subject under one set of parameters."""

    FIRST_ROW = 0
    ROWS = auto()
    FIRST_RECORD = auto()
    VARIANT = auto()


class Status(IntEnum):
    DONE = 0
    QUEUE_FULL = auto()
    UNPREPARED = auto()
    """The routines for coinciding rates or for stiffness, which are made late, are needed."""
    UNFINISHED_LOOP = auto()
    TOO_MANY_DOSES = auto()


MAX_STOPS = 10_000
"""Of doses between two rows."""

_ADDRESSES = """r tape table units variants random_effects norms results offsets
    interpreter crossing advancing dosing walking"""
"""Of the registers, of the other arrays, and of the loop's own parts."""
_SETTINGS = """next_row_governs modifiers_on_arrival emptying_cancels_doses steady_state_doses
    declared_switches states is_linear depends_on_time observes_every_row order row_size
    entry_size capacity lane_count points workers"""
_STATE = "base top first_switch has_system status line"
_INTEGERS = (
    *Blocks._fields,
    *(f"size_{name}" for name in Blocks._fields),
    *(f"do_{name}" for name in Routines._fields),
    *f"{_ADDRESSES} {_SETTINGS} {_STATE}".split(),
)
MACHINE = np.dtype([*((name, np.int64) for name in _INTEGERS), ("tolerance", np.float64)], True)
"""All that the loop knows: where each block starts, its size, and where each routine starts."""
