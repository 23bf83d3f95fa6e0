"""The routines for linear systems with constant coefficients, which need no steps."""

import math
from functools import reduce

import numpy as np

from assay_audit.model.functions import Aid
from assay_audit.model.solve.algebra import Matrix, Row, Vector, dot, reaches, transposed
from assay_audit.model.solve.assembly import Listing
from assay_audit.model.solve.eigen import modes
from assay_audit.model.solve.layout import Stage
from assay_audit.model.symbols import Symbol
from assay_audit.model.syntax import Function as Fn


class LinearRoutines:
    """A sum over modes; where rates coincide, so that modes do not exist, the exponential."""

    def __init__(
        self, listing: Listing, amounts: Vector, changes: Vector, length: Symbol, chosen: Symbol
    ) -> None:
        self._listing, self._amounts, self._length, self._chosen = listing, amounts, length, chosen
        graph = listing.graph
        roots, leaves = ([each.node for each in vector] for vector in (changes, amounts))
        self._matrix: Matrix = [
            {index: listing.symbol(node) for index, node in row.items()}
            for row in graph.jacobian(roots, leaves)
        ]
        empty = dict.fromkeys(leaves, graph.zero)
        self._inflow = list(map(listing.symbol, graph.substitute_all(roots, empty)))

    def by_modes(self, order: int) -> None:
        listing, length = self._listing, self._length
        found, sound = modes(self._matrix, listing.variable("slowest", Stage.SUBJECT), order)
        result = [length.of(0 if found else math.nan) for _ in self._amounts]
        for mode in found:
            exponent = mode.rate * length
            share = dot(mode.left, self._amounts).times(exponent.apply(Fn.EXP))
            share += dot(mode.left, self._inflow).times(length * exponent.apply(Aid.MOMENT, 0))
            for index, each in mode.right.items():
                result[index] += each.times(share)
        self._change("propagate", self._amounts, result)
        sums = (sum(map(abs, column.values()), length.of(0)) for column in transposed(self._matrix))
        norm = reduce(lambda a, b: a.apply(Fn.MAX, b), sums).apply(Aid.HELD)
        listing.assign("system", map(listing.variable, ("sound", "norm")), [sound, norm])

    def by_exponential(self) -> None:
        """Scaling and squaring. The rows end in the inflow, which a last amount of 1 supplies."""
        listing, size = self._listing, len(self._amounts)
        rows = [
            row if end.is_zero else row | {size: end}
            for row, end in zip(self._matrix, self._inflow, strict=True)
        ]
        power = [
            {column: listing.variable("power") for column in np.flatnonzero(row).tolist()}
            for row in reaches([*rows, {}])[:size]
        ]
        one, scale = self._length.of(1), listing.variable("fraction") * self._length
        for index, (row, own) in enumerate(zip(rows, power, strict=True)):
            terms = _product(
                {j: each.times(scale) for j, each in row.items()}, [*power, {size: one}]
            )
            listing.assign(
                "series", own.values(), (terms.get(j, 0) + one * (j == index) for j in own)
            )
            squared = _product(own, [*power, {size: one}])
            self._change("square", list(own.values()), [squared[j] for j in own])
        self._change(
            "exponential", self._amounts, [dot(row, [*self._amounts, one]) for row in power]
        )

    def _change(self, routine: str, variables: Vector, values: Vector) -> None:
        self._listing.assign(
            routine, variables, map(self._chosen.choose, values, variables, strict=False)
        )


def _product(row: Row, matrix: Matrix) -> Row:
    found: Row = {}
    for index, factor in row.items():
        for column, each in matrix[index].items():
            found[column] = found.get(column, 0) + factor.times(each)
    return found
