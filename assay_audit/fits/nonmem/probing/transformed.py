"""Both sides transformed by a root, a power or a shifted logarithm, which no scale describes."""

from dataclasses import dataclass

import numpy as np

from assay_audit.core.arrays import Floats
from assay_audit.data.column import Column, text_array
from assay_audit.data.table import Table
from assay_audit.fits.nonmem.probing.bench import Seen, same
from assay_audit.fits.nonmem.probing.probe import Probed
from assay_audit.fits.nonmem.probing.sites import LOGS
from assay_audit.model.syntax import Call, Expression, Function, Number

_NEGLIGIBLE_SHIFT = 1e-3
"""As a share of the limit. So small a constant only guards the logarithm."""
UNCHECKED = (
    "The code takes a root, a power or a shifted logarithm of both prediction and limit, so its"
    " likelihood was not checked. DV was transformed back, to 3 digits, for the data's checks."
)


@dataclass(frozen=True)
class Transformation:
    function: Function
    constant: float
    """The exponent, or what is added under the logarithm."""

    def undone(self, values: Floats) -> Floats:
        with np.errstate(all="ignore"):  # A marker in DV may have no inverse.
            if self.function is Function.POWER:
                return np.asarray(np.sign(values) * np.abs(values) ** (1 / self.constant))
            return np.asarray(
                (np.e if self.function is Function.LOG else 10.0) ** values - self.constant
            )

    def with_concentrations(self, table: Table, values: Floats) -> Table:
        """`values` is DV as numbers."""
        distinct, codes = np.unique(values, return_inverse=True)
        labels = text_array(["", *(f"{each:.3g}" for each in self.undone(distinct))])
        codes = np.where(table["DV"].blank, 0, codes + 1)
        return table.with_columns([Column.merged("DV", codes, labels)])


def _read(written: Expression) -> Transformation | None:
    match written:
        case Call(Function.SQRT, _):
            return Transformation(Function.POWER, 0.5)
        case Call(Function.POWER, (_, Number(exponent))) if exponent not in (0, 1):
            return Transformation(Function.POWER, exponent)
        case Call(log, (Call(Function.ADD, (_, Number(shift)) | (Number(shift), _)),)) if (
            log in LOGS
        ):
            return Transformation(log, shift)
    return None


def transformation(probed: Probed) -> Transformation | None:
    """The one that gives both the mean and the limit of the censored records."""
    found, normal = probed.treatments, probed.branch.normal
    if not (rows := found.censored).any():
        return None

    def giving(seen: Seen, values: Floats) -> set[Transformation]:
        sites = probed.bench.sites.by_name.values()
        read = ((each, site.name) for site in sites if (each := _read(site.written)))
        return {each for each, name in read if same(seen.value(name), values)[rows].any()}

    of_mean = giving(normal.seen, normal.moments(normal.seen)[0])
    for each in of_mean & giving(probed.censored_view, found.limit):
        lowest = each.undone(found.limit[rows]).min()
        if each.function is Function.POWER or each.constant > _NEGLIGIBLE_SHIFT * lowest:
            return each
    return None
