"""The instructions of a tape. Each is an operation, its target register and three operands."""

from enum import IntEnum, auto

LANES = 16
"""A register holds this many numbers, each of one subject at one point of its random effects."""
INSTRUCTION = 5


class Op(IntEnum):
    """A function of the graph has the operation of its name."""

    END = 0
    COPY = auto()
    TIMES = auto()
    PLUS_TIMES = auto()
    """The third operand plus `TIMES` of the first two."""
    MINUS_TIMES = auto()
    ADD = auto()
    SUBTRACT = auto()
    MULTIPLY = auto()
    DIVIDE = auto()
    NEGATE = auto()
    WHERE = auto()
    ABS = auto()
    SQRT = auto()
    MIN = auto()
    MAX = auto()
    REMAINDER = auto()
    FLOOR = auto()
    CEIL = auto()
    TRUNCATE = auto()
    LESS = auto()
    LESS_EQUAL = auto()
    GREATER = auto()
    GREATER_EQUAL = auto()
    EQUAL = auto()
    NOT_EQUAL = auto()
    AND = auto()
    OR = auto()
    NOT = auto()
    MOMENT = auto()
    NORMAL_CDF_AS = auto()
    QUICK_EXP = auto()
    """The quick functions take all lanes at once, and may miss in the last digits."""
    QUICK_LOG = auto()
    QUICK_POWER = auto()
    EXP = auto()
    """From here on, functions take one lane at a time."""
    LOG = auto()
    POWER = auto()
    LOG10 = auto()
    SIN = auto()
    COS = auto()
    TAN = auto()
    ASIN = auto()
    ACOS = auto()
    ATAN = auto()
    SINH = auto()
    COSH = auto()
    TANH = auto()
    LOG_GAMMA = auto()
    POLYGAMMA = auto()
    NORMAL_CDF = auto()
    NORMAL_QUANTILE = auto()
