"""The usual ways to write a mammillary model, as its rate constants."""

from collections.abc import Iterable, Sequence
from functools import reduce
from operator import mul
from typing import NamedTuple

from assay_audit.model.syntax import Expression

Pair = tuple[Expression, Expression]


class Disposition(NamedTuple):
    elimination: Expression
    exchanges: list[Pair]
    """The rate constants into each peripheral compartment and out of it."""


def exchange(volume: Expression, clearance: Expression, peripheral_volume: Expression) -> Pair:
    return clearance / volume, clearance / peripheral_volume


def from_clearances(
    clearance: Expression, volume: Expression, peripherals: Iterable[Pair]
) -> Disposition:
    """Each peripheral compartment is given by its clearance and its volume."""
    return Disposition(clearance / volume, [exchange(volume, *each) for each in peripherals])


def from_exponents(exponents: Sequence[Expression], returns: Sequence[Expression]) -> Disposition:
    """`returns` are the rate constants out of the peripheral compartments: one fewer."""

    def into(own: Expression) -> Expression:
        # The characteristic polynomial at -own leaves only this compartment's term.
        others = (each - own for each in returns if each is not own)
        return -reduce(mul, (each - own for each in exponents)) / reduce(mul, others, own)

    elimination = reduce(mul, exponents) / reduce(mul, returns) if returns else exponents[0]
    return Disposition(elimination, [(into(each), each) for each in returns])


def return_rate(alpha: Expression, beta: Expression, ratio: Expression) -> Expression:
    """K21 of the curve A exp(-alpha t) + B exp(-beta t), from the ratio A / B."""
    return (ratio * beta + alpha) / (ratio + 1)
