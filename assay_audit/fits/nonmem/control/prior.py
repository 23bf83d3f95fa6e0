"""$PRIOR NWPRI, whose values stand in records of their own or after the model's parameters."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from assay_audit.core.arrays import Floats
from assay_audit.estimation.prior import Prior, Wishart
from assay_audit.fits.nonmem.control.parameters import (
    prior_size,
    read_matrix,
    read_parameters,
    read_thetas,
)
from assay_audit.fits.nonmem.control.refusals import refused_options
from assay_audit.fits.nonmem.control.stream import Control, abbreviates
from assay_audit.model.parameters import BlockMatrix


@dataclass
class _Stock:
    """The values that $THETA, $OMEGA and $SIGMA hold beyond the model's, taken in order."""

    control: Control
    thetas: Floats
    matrices: dict[str, Floats]

    def vector(self, record: str, size: int) -> Floats:
        if own := read_thetas(self.control, record):
            return np.array([each.value for each in own])[: size or None]
        taken, self.thetas = self.thetas[:size], self.thetas[size:]
        return taken

    def matrix(self, record: str, otherwise: str, size: int) -> Floats:
        if (own := read_matrix(self.control, record, "")).blocks:
            return own.matrix[: size or None, : size or None]
        rest = self.matrices[otherwise]
        self.matrices[otherwise] = rest[size:, size:]
        return rest[:size, :size]


def read_prior(control: Control) -> tuple[Prior | None, list[str]]:
    """The prior of the estimation, or why it cannot be evaluated."""
    if not (records := control.all("PRIOR")):
        return None, []
    refused = [reason for record in records for reason in refused_options(record)]
    clauses = [each.index for each in control.options("PRIOR") if each.index]
    if clauses and all(abbreviates(each.strip(), "SIMULATION", "SIML") for each in clauses):
        return None, []
    if not all(abbreviates(each.strip(), "ESTIMATION", "ESTM", "ESTIMATE") for each in clauses):
        refused.append(records[0].unsupported("This condition of $PRIOR"))
    if len(records) > 1 or prior_size(control, "NPEXP") > 1:
        refused.append(records[-1].unsupported("A prior from several experiments"))
    if not refused and (prior := _normal_and_wishart(control)):
        return prior, []
    return None, refused or [records[0].unsupported("A $PRIOR whose values do not fit its sizes")]


def _normal_and_wishart(control: Control) -> Prior | None:
    model = read_parameters(control)
    thetas = np.array([each.value for each in read_thetas(control, "THETA")])
    matrices = {
        name: read_matrix(control, name, "").matrix[len(own.names) :, len(own.names) :]
        for name, own in (("OMEGA", model.omega), ("SIGMA", model.sigma))
    }
    stock = _Stock(control, thetas[len(model.theta) :], matrices)
    mean = stock.vector("THETAP", prior_size(control, "NTHP"))
    covariance = stock.matrix("THETAPV", "OMEGA", len(mean))
    if len(covariance) != len(mean) or not prior_size(control, "NTHP") <= len(mean) <= len(
        model.theta
    ):
        return None
    wisharts = []
    for name, size, matrix in (("OMEGA", "NETP", model.omega), ("SIGMA", "NEPP", model.sigma)):
        mode = stock.matrix(f"{name}P", name, prior_size(control, size))
        spans = list(_block_sets(matrix, len(mode)))
        freedom = stock.vector(f"{name}PD", len(spans))
        if len(freedom) < len(spans) or any(span.stop > len(mode) for span, _ in spans):
            return None
        wisharts.append(
            tuple(
                Wishart(matrix.names[span], mode[span, span], float(each))
                for (span, fixed), each in zip(spans, freedom, strict=False)
                if not fixed
            )
        )
    free = [at for at, each in enumerate(model.theta[: len(mean)]) if not each.fixed]
    covariance = covariance[np.ix_(free, free)]
    if (np.linalg.eigvalsh(covariance) <= 0).any():
        return None
    return Prior(tuple(model.theta[at].name for at in free), mean[free], covariance, *wisharts)


def _block_sets(matrix: BlockMatrix, size: int) -> Iterator[tuple[slice, bool]]:
    """Where each block among the first variables lies, and if it is fixed. SAME adds none."""
    start = 0
    for block in matrix.blocks:
        if start < size and block.same_as is None:
            yield slice(start, start + len(block.names)), block.fixed
        start += len(block.names)
