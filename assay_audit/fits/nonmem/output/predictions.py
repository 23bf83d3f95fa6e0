"""The predictions that the tables print."""

from collections.abc import Collection, Iterator

import numpy as np

from assay_audit.core.arrays import Floats, Ints
from assay_audit.fits.nonmem.output.estimates import ETA_LABEL
from assay_audit.fits.nonmem.output.files import Results
from assay_audit.fits.run import Predictions

_INDIVIDUAL = ("IPRED", "IPRE", "IPRD")


def read_predictions(
    results: Results, variables: Collection[str], first_rows: Ints, etas: int
) -> Iterator[Predictions]:
    """`variables` are those of the code that can be evaluated."""
    columns = {label: cells for cells in results.tables.values() for label in cells}
    if "PRED" in columns:
        printed = columns["PRED"]["PRED"]
        yield Predictions("PRED", "Y", printed.values, printed.rounding)
    name = next((each for each in _INDIVIDUAL if each in columns and each in variables), "")
    if name and (tabled := _etas(results, first_rows, etas)) is not None:
        printed = columns[name][name]
        yield Predictions(name, name, printed.values, printed.rounding, tabled)


def _etas(results: Results, first_rows: Ints, count: int) -> Floats | None:
    """The tables' own: after these methods, those of the .phi are means and not modes."""
    found: dict[int, Floats] = {}
    for tables, rows in ((results.tables, first_rows), (results.subject_tables, slice(None))):
        for cells in tables.values():
            labels = filter(None, map(ETA_LABEL.fullmatch, cells))
            found |= {int(each[1]): cells[each[0]].values[rows] for each in labels}
    wanted = range(1, count + 1)
    return (
        np.column_stack([found[n] for n in wanted]) if count and found.keys() >= {*wanted} else None
    )
