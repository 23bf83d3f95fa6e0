"""Sparse linear algebra on symbols, so that a tape holds no operation on a structural zero."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from assay_audit.core.arrays import Bools
from assay_audit.model.symbols import Symbol

Vector = Sequence[Symbol]
Row = dict[int, Symbol]
Matrix = Sequence[Row]


def dot(row: Mapping[int, Symbol], vector: Vector) -> Symbol:
    """An entry that is 0 adds nothing, even where the row has no value."""
    return sum((each.times(vector[index]) for index, each in row.items()), vector[0].of(0))


def transposed(matrix: Matrix) -> list[Row]:
    columns: list[Row] = [{} for _ in matrix]
    for index, row in enumerate(matrix):
        for column, each in row.items():
            columns[column][index] = each
    return columns


def shifted(diagonal: Symbol, matrix: Matrix, part: Iterable[int]) -> dict[int, Row]:
    """The diagonal less the matrix, in some of its rows and columns."""
    inside = set(part)
    rows = {i: {j: -each for j, each in matrix[i].items() if j in inside} for i in sorted(inside)}
    for index, row in rows.items():
        row[index] = diagonal - matrix[index].get(index, 0)
    return rows


def solve(rows: Mapping[int, Row], target: Mapping[int, Symbol]) -> Row:
    """Gaussian elimination on the diagonal, where compartments have their largest entries.

    Unknowns with few links go first, which keeps the rest sparse.
    """
    left, ends = {index: dict(row) for index, row in rows.items()}, dict(target)
    links = Counter(column for row in rows.values() for column in row)
    eliminated = []
    for pivot in sorted(rows, key=lambda index: (links[index] - 1) * (len(rows[index]) - 1)):
        row = left.pop(pivot)
        inverse = 1 / row.pop(pivot)
        eliminated.append((pivot, row, inverse))
        for index, other in left.items():
            if pivot in other:
                factor = other.pop(pivot) * inverse
                ends[index] = ends[index] - factor * ends[pivot]
                for column, each in row.items():
                    other[column] = other.get(column, 0) - factor * each
    found: Row = {}
    for pivot, row, inverse in reversed(eliminated):
        found[pivot] = (ends[pivot] - sum(each * found[j] for j, each in row.items())) * inverse
    return found


def reaches(links: Sequence[Iterable[int]]) -> Bools:
    """Whether j feeds i, by any path, where `links[i]` holds those that do so directly."""
    found = np.eye(len(links), dtype=bool)
    for index, row in enumerate(links):
        found[index, list(row)] = True
    for index in range(len(links)):
        found |= found[:, index, None] & found[index]
    return found
