"""The modes of a rate matrix, as symbols: a tape cannot call LAPACK, which has no derivatives."""

from dataclasses import dataclass
from functools import cache, reduce
from itertools import combinations

import numpy as np

from assay_audit.model.functions import Aid
from assay_audit.model.solve.algebra import Matrix, Row, dot, reaches, shifted, solve, transposed
from assay_audit.model.symbols import Symbol, polynomial
from assay_audit.model.syntax import Function as Fn

_MAX_AMPLIFICATION = (1e5, 2e3, 2e3)
"""Close rates amplify rounding by this factor in values, and by its cube in second derivatives."""
_MAX_RESIDUAL = 1e-10
_LARGEST_BLOCK = 6
"""The characteristic polynomial of more compartments is too long and too inexact."""
_ROOT_ITERATIONS = 6


@dataclass(frozen=True)
class Mode:
    """An eigenvalue with its right and left vectors, whose inner product is 1."""

    rate: Symbol
    right: Row
    left: Row


def modes(matrix: Matrix, slowest: Symbol, order: int) -> tuple[list[Mode], Symbol]:
    """The modes, and whether they are sound: real, and not too close to each other.

    Rates under `slowest` cannot be told from 0. There are no modes where none can be sound.
    """
    zero, feeds = slowest.of(0), reaches(matrix)
    blocks, related = _blocks(matrix), feeds | feeds.T
    if any(len(block) > _LARGEST_BLOCK for block in blocks):
        return [], zero
    rates = [(block, rate) for block in blocks for rate in _block_rates(matrix, block, zero)]
    amplification = [zero + 1 for _ in rates]
    for (i, (first, a)), (j, (second, b)) in combinations(enumerate(rates), 2):
        if related[first[0], second[0]]:
            if a.node == b.node:
                return [], zero
            size = abs(a).apply(Fn.MAX, abs(b)).apply(Fn.MAX, slowest)
            factor = (size / abs(a - b)).apply(Fn.MAX, 1)
            amplification[i], amplification[j] = (amplification[k] * factor for k in (i, j))
    tests = [each < _MAX_AMPLIFICATION[order] for each in amplification]
    found = [_mode(matrix, blocks, block, rate) for block, rate in rates]
    for (block, _), mode in zip(rates, found, strict=True):
        if len(block) > 1:
            tests += _satisfies(matrix, block, mode)
    return found, reduce(Symbol.__and__, tests)


def _blocks(matrix: Matrix) -> list[list[int]]:
    """The groups of compartments that exchange with each other, upstream ones first."""
    feeds = reaches(matrix)
    groups = {tuple(np.flatnonzero(row).tolist()) for row in feeds & feeds.T}
    ordered = sorted(groups, key=lambda block: (feeds[block[0]].sum(), block))
    # The hub leads its block: every mode has a share in it.
    return [sorted(block, key=lambda j: -sum(j in matrix[i] for i in block)) for block in ordered]


def _satisfies(matrix: Matrix, block: list[int], mode: Mode) -> list[Symbol]:
    tests = [mode.left[block[0]].is_finite()]
    for row in block:
        terms = [-mode.rate * mode.right[row]]
        terms += [each * mode.right[j] for j, each in matrix[row].items() if j in block]
        size = sum(abs(each) for each in terms)
        tests.append(abs(sum(terms[1:], terms[0])).apply(Fn.LESS_EQUAL, _MAX_RESIDUAL * size))
    return tests


def _block_rates(matrix: Matrix, block: list[int], zero: Symbol) -> list[Symbol]:
    entries = [[matrix[row].get(column, zero) for column in block] for row in block]
    if len(block) == 1:
        return entries[0]
    if len(block) == 2:
        (a, b), (c, d) = entries
        fast = 0.5 * (a + d - ((a - d) * (a - d) + 4 * (b * c)).apply(Fn.SQRT))
        return [fast, (a * d - b * c) / fast]  # The other root's formula would cancel.
    coefficients = _characteristic(entries)
    slopes = _differentiated(coefficients)
    rates = _roots([each.apply(Aid.HELD) for each in coefficients])
    for _ in range(2):  # Each of Newton's steps doubles the exact orders of derivatives.
        rates = [x - polynomial(coefficients, x) / polynomial(slopes, x) for x in rates]
    return rates


def _characteristic(entries: list[list[Symbol]]) -> list[Symbol]:
    """The coefficients of det(x - matrix), highest power first, from the principal minors."""
    size, zero = len(entries), entries[0][0].of(0)

    @cache
    def minor(rows: tuple[int, ...], columns: tuple[int, ...]) -> Symbol:
        total = zero if rows else zero + 1
        for place, column in enumerate(columns):
            if not (entry := entries[rows[0]][column]).is_zero:
                term = entry * minor(rows[1:], columns[:place] + columns[place + 1 :])
                total = total + term if place % 2 else total - term
        return total

    subsets = (combinations(range(size), count) for count in range(size + 1))
    return [sum((minor(each, each) for each in of_count), zero) for of_count in subsets]


def _differentiated(coefficients: list[Symbol]) -> list[Symbol]:
    return [(len(coefficients) - 1 - i) * each for i, each in enumerate(coefficients[:-1])]


def _roots(coefficients: list[Symbol]) -> list[Symbol]:
    """Laguerre's method from 0. Dividing out the smallest root first keeps the others exact."""
    roots = []
    for degree in range(len(coefficients) - 1, 0, -1):
        slopes, x = _differentiated(coefficients), coefficients[0].of(0)
        for _ in range(_ROOT_ITERATIONS if degree > 2 else 1):
            p, dp, ddp = (polynomial(c, x) for c in (coefficients, slopes, _differentiated(slopes)))
            root = ((degree - 1) * ((degree - 1) * (dp * dp) - degree * (p * ddp))).apply(Fn.SQRT)
            x = x - degree * p / (dp + (dp < 0).choose(-root, root))
        roots.append(x)
        coefficients = [polynomial(coefficients[: end + 1], x) for end in range(degree)]
    return roots


def _mode(matrix: Matrix, blocks: list[list[int]], block: list[int], rate: Symbol) -> Mode:
    place = blocks.index(block)
    right = _eigenvector(matrix, blocks[place:], rate)
    left = _eigenvector(transposed(matrix), blocks[place::-1], rate)
    scale = 1 / sum((left[index] * right[index] for index in block), rate.of(0))
    return Mode(
        rate,
        {index: each for index, each in enumerate(right) if not each.is_zero},
        {index: each * scale for index, each in enumerate(left) if not each.is_zero},
    )


def _eigenvector(matrix: Matrix, blocks: list[list[int]], rate: Symbol) -> list[Symbol]:
    """Set the first block's hub to 1, and solve for the rest from block to block."""
    hub, *rest = blocks[0]
    vector = [rate.of(index == hub) for index in range(len(matrix))]
    for block in (rest, *blocks[1:]):
        inflow = {row: dot(matrix[row], vector) for row in block}
        if not all(each.is_zero for each in inflow.values()):
            for row, value in solve(shifted(rate, matrix, block), inflow).items():
                vector[row] = value
    return vector
