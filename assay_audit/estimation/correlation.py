"""Densities whose residuals are correlated, and so are one multivariate normal: a *cluster*."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from assay_audit.core.arrays import Floats, Ints
from assay_audit.estimation.problem import Correlation, Problem
from assay_audit.likelihood import Kind
from assay_audit.likelihood.normal import LOG_2PI
from assay_audit.model.errors import ModelError
from assay_audit.model.jets import Jet
from assay_audit.model.parameters import Parameters
from assay_audit.model.simulator import Outputs
from assay_audit.model.trace import trace


@dataclass(frozen=True, eq=False)
class Clusters:
    """Some clusters of one size."""

    records: Ints
    """Clusters by members: places among the records of a batch."""
    values: Floats
    links: Floats
    """The correlation of each residual variable: clusters, member, member, variable."""
    sigma: Floats
    """Clusters, variable, variable."""

    def covariance(self, slopes: Floats) -> Floats:
        spread = np.einsum("cef,fcjp->ecjp", self.sigma, slopes)
        return np.asarray(np.einsum("ecip,cije,ecjp->cpij", slopes, self.links, spread))

    def logliks(self, mean: Floats, slopes: Floats) -> Floats:
        """Of each member given the earlier ones: clusters by members by points."""
        covariance = self.covariance(slopes[:, self.records])
        left = (self.values[..., None] - mean[self.records]).swapaxes(1, 2)
        terms = np.empty_like(left)
        with np.errstate(all="ignore"):  # A covariance that is not positive gives NaN.
            for at in range(left.shape[2]):
                variance, residual = covariance[..., at, at], left[..., at]
                terms[..., at] = -(LOG_2PI + np.log(variance) + residual**2 / variance) / 2
                share = covariance[..., at] / variance[..., None]
                left = left - share * residual[..., None]
                covariance = covariance - share[..., None] * covariance[..., at, None, :]
        return terms.swapaxes(1, 2)

    def derivatives(self, mean: Jet, slopes: Sequence[Jet]) -> tuple[Floats, ...]:
        """Of -log density: gradient, Hessian, its expectation, and the gradient by the mean."""
        at, kernel = self.records, self.links[..., None] * self.sigma[:, None, None]
        h = np.array([each.data[0, at] for each in slopes])
        dh = np.array([each.gradient[:, at] for each in slopes])
        ddh = np.array([each.hessian[:, :, at] for each in slopes])
        dm, ddm = mean.gradient[:, at], mean.hessian[:, :, at]
        covariance = self.covariance(h[..., None])[:, 0]
        valid = np.linalg.slogdet(np.nan_to_num(covariance, posinf=0, neginf=0)).sign > 0
        inverse = np.linalg.inv(np.where(valid[:, None, None], covariance, np.eye(at.shape[1])))
        pull = np.einsum("cij,cj->ci", inverse, self.values - mean.data[0, at])
        weight = inverse - pull[:, :, None] * pull[:, None]
        partner = np.einsum("cijef,fcj->cije", kernel, h)
        half = np.einsum("eaci,cije->acij", dh, partner)
        change = half + half.swapaxes(2, 3)
        relative = inverse @ change
        spread = np.einsum("acij,bcji->abc", relative, relative) / 2
        held = -np.einsum("aci,ci->ac", dm, pull)
        moved = dm + np.einsum("acij,cj->aci", change, pull)
        hessian = (
            np.einsum("eabci,cij,cije->abc", ddh, weight, partner, optimize=True)
            + np.einsum("eaci,cij,cijef,fbcj->abc", dh, weight, kernel, dh, optimize=True)
            - np.einsum("abci,ci->abc", ddm, pull)
            + np.einsum("aci,cij,bcj->abc", moved, inverse, moved, optimize=True)
            - spread
        )
        expected = np.einsum("aci,cij,bcj->abc", dm, inverse, dm, optimize=True) + spread
        return held + np.einsum("acij,cij->ac", half, weight), hessian, expected, held


class Clustering:
    """A problem's clusters, under each of several sets of parameters."""

    def __init__(
        self, problem: Problem, correlation: Correlation, variants: Sequence[Parameters]
    ) -> None:
        events, scoring = problem.events, problem.scoring
        self._values = scoring.bound
        self._group = events.columns[correlation.group].astype(np.int64)
        key = events.subject if correlation.serial else self._group
        dense = scoring.kind == Kind.DENSITY
        is_shared = dense & (np.bincount(key[dense], minlength=key.max() + 1)[key] > 1)
        if (is_shared & (scoring.truncated | scoring.lognormal)).any():
            raise ModelError("Truncation of correlated residuals is not supported.")
        self._cluster = np.where(is_shared, key, -1)
        self._sigmas = np.array([each.sigma.matrix for each in variants])
        blocks = problem.parameters.sigma.blocks
        self._block = np.repeat(np.arange(len(blocks)), [len(each.names) for each in blocks])
        # A group is numbered, and read, by its first observation.
        observed = np.flatnonzero(scoring.kind != Kind.DROPPED)
        _, firsts, number = np.unique(self._group[observed], True, True)
        self._first, self._place = np.zeros((2, len(events)), np.int64)
        owner = events.subject[observed[firsts]]
        self._first[observed] = observed[firsts][number]
        self._place[observed] = number - np.searchsorted(owner, owner)[number]
        self._serial = {
            block: np.array([_traced(problem, each, names) for each in variants])
            for block, names in correlation.serial.items()
        }

    def of(self, outputs: Outputs, variant: Ints) -> Iterator[Clusters]:
        """`variant` has an entry for each unit of the batch."""
        unit = np.repeat(np.arange(len(variant)), outputs.counts)
        places = np.flatnonzero(self._cluster[outputs.rows] >= 0)
        keys = unit[places] * (self._cluster.max() + 1) + self._cluster[outputs.rows[places]]
        _, starts, sizes = np.unique(keys, return_index=True, return_counts=True)
        for size in np.unique(sizes):
            records = places[starts[sizes == size, None] + np.arange(size)]
            rows, chosen = outputs.rows[records], variant[unit[records[:, 0]]]
            yield Clusters(
                records, self._values[rows], self._links(rows, chosen), self._sigmas[chosen]
            )

    def _links(self, rows: Ints, variant: Ints) -> Floats:
        together = self._group[rows][:, :, None] == self._group[rows][:, None]
        by_block = np.repeat(1.0 * together[..., None], self._block.max() + 1, axis=3)
        for block, table in self._serial.items():
            first, place = self._first[rows][:, :, None], self._place[rows][:, None]
            earlier = np.tril(table[variant[:, None, None], place, first], -1)
            by_block[..., block] = np.where(together, 1, earlier + earlier.swapaxes(1, 2))
        return by_block[..., self._block]


def _traced(problem: Problem, parameters: Parameters, names: Sequence[str]) -> Floats:
    values = trace(problem.model, parameters, problem.events, None, names).values
    return np.array([values[name] for name in names])
