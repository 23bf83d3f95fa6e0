"""The likelihood of each subject's records given its random effects.

Random effects are standardised: eta = root @ u, with u standard normal. A *unit* is a subject
under one of several sets of parameters; unit i is subject i % n under set i // n.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, replace

import numpy as np

from assay_audit.core.arrays import Floats, Ints
from assay_audit.estimation.correlation import Clustering, Clusters
from assay_audit.estimation.problem import AT_ZERO, Method, Problem
from assay_audit.likelihood import Kind, Scoring, log_contributions
from assay_audit.likelihood.derivatives import log_contribution_derivatives
from assay_audit.model.errors import ModelError
from assay_audit.model.jets import Jet, Space
from assay_audit.model.model import Form
from assay_audit.model.parameters import Parameters
from assay_audit.model.program import mean_and_sd, residual_slopes, with_additive_rise
from assay_audit.model.simulator import Outputs, Simulator
from assay_audit.model.syntax import Function as Fn
from assay_audit.model.translation import Translation

_WITHOUT_INTERACTION = (*AT_ZERO, Method.FOCE, Method.LAPLACE)
MAX_ETAS = 150
"""With a variance. Each record has a Hessian, whose size grows with their square."""
_ROUGH_TOLERANCE = 1e-4
_PRECISELY = Space(2)
_FEW_ETAS = 3
_ROUNDED = 1e-3
"""How far three printed digits can push an eigenvalue of a correlation matrix under 0."""
_TRUE_HESSIAN = (Method.LAPLACE, Method.LAPLACE_INTERACTION, Method.EXACT)


@dataclass(frozen=True, eq=False)
class Local:
    """q = -2 log p(records | u) + u'u at one point a unit. Derivatives are those of q / 2."""

    value: Floats
    gradient: Floats
    hessian: Floats
    information: Floats
    """What the method takes for the Hessian."""
    held_gradient: Floats
    """The gradient if the SDs of densities did not move."""

    def take(self, index: Ints) -> Local:
        return Local(*(getattr(self, each.name)[index] for each in fields(self)))

    def put(self, index: Ints, other: Local) -> None:
        for each in fields(self):
            getattr(self, each.name)[index] = getattr(other, each.name)


@dataclass(frozen=True, eq=False)
class Batch(Outputs):
    clusters: list[Clusters]


def covariance_root(omega: Floats) -> Floats:
    """A matrix with root @ root.T = omega, and a column for each eta that has a variance."""
    variances = np.diag(omega)
    active = np.flatnonzero(variances > 0)
    sd = np.sqrt(variances[active])
    correlation = omega[np.ix_(active, active)] / np.outer(sd, sd)
    if not np.isfinite(omega).all() or (variances < 0).any():
        raise ModelError("A variance of the random effects is negative or not a number.")
    values, vectors = np.linalg.eigh(correlation)
    if (values < -_ROUNDED).any():
        raise ModelError("The covariance matrix of the random effects is not positive definite.")
    root = np.zeros((len(omega), len(active)))
    root[active] = sd[:, None] * (vectors * np.sqrt(np.maximum(values, 0))) @ vectors.T
    return root


class Conditional:
    """Evaluates a problem, under its own parameters or under each of `variants`."""

    def __init__(self, problem: Problem, method: Method) -> None:
        if problem.mixture:
            raise ModelError("This is not supported for a mixture of subpopulations.")
        self.problem, self.method = problem, method
        self.tolerances = np.full(problem.subjects, Space.tolerance)
        """The solver's in `loglik`, for each subject."""
        self._has_coded = bool((problem.scoring.kind == Kind.CODED).any())
        self._active = np.flatnonzero(np.diag(problem.parameters.omega.matrix) > 0)
        if len(self._active) > MAX_ETAS:
            raise ModelError(f"The model has over {MAX_ETAS} random effects, which is the limit.")
        self._slopes_from = 2 + self._has_coded
        self.simulator = Simulator(
            problem.model,
            problem.parameters,
            problem.events,
            problem.scoring.kind != Kind.DROPPED,
            self._outputs,
            subjects=problem.subjects,
            etas=[problem.parameters.omega.names[each] for each in self._active],
        )
        self.vary([problem.parameters])

    def vary(self, variants: Sequence[Parameters]) -> None:
        """Evaluate under these parameters from now on. Their zero variances must agree."""
        self.roots = np.array([covariance_root(each.omega.matrix) for each in variants])
        self.size: int = self.roots.shape[2]
        self.units = len(variants) * self.problem.subjects
        self.costs = np.tile(self.simulator.lengths, len(variants))
        self.simulator.vary(variants)
        sds = np.sqrt([np.diag(each.omega.matrix)[self._active] for each in variants])
        self._mixing = self.roots[:, self._active] / sds[..., None]
        """From standardised random effects to etas over their SDs, in which jets are."""
        self._sigmas = np.array([each.sigma.matrix for each in variants])
        correlation = self.problem.correlation
        self._clustering = correlation and Clustering(self.problem, correlation, variants)

    @property
    def is_integrated(self) -> bool:
        """Whether values carry the error of an ODE solver."""
        return not self.simulator.program.is_linear

    def etas(self, points: Floats) -> Floats:
        """From a point for every unit."""
        by_variant = points.reshape(len(self.roots), self.problem.subjects, self.size)
        return (by_variant @ self.roots.swapaxes(1, 2)).reshape(self.units, self.roots.shape[1])

    def standardised(self, etas: Floats) -> Floats:
        """From the etas of every subject, for every unit. NaN reads as 0."""
        points = np.nan_to_num(etas) @ np.linalg.pinv(self.roots).swapaxes(1, 2)
        return np.asarray(points.reshape(self.units, self.size))

    def _outputs(self, code: Translation) -> list[int]:
        model, graph, sigma = self.problem.model, code.graph, self.problem.parameters.sigma
        mean, sd = mean_and_sd(code, code.node(model.response), sigma)
        if self.problem.sd_rise:
            sd = with_additive_rise(code, mean, sd, self.problem.sd_rise)
        slopes = []
        if self.problem.correlation or self.method is Method.FO_INTERACTION:
            slopes = residual_slopes(code, code.node(model.response), sigma)
        if not self._has_coded:
            return [mean, sd, *slopes]
        is_likelihood = graph.apply(
            Fn.EQUAL, code.node(model.form), graph.constant(Form.LIKELIHOOD)
        )
        halved = graph.apply(Fn.MULTIPLY, mean, graph.constant(-0.5))
        coded = graph.apply(Fn.WHERE, is_likelihood, graph.apply(Fn.LOG, mean), halved)
        return [
            mean,
            sd,
            graph.apply(Fn.WHERE, code.node(model.form), coded, graph.constant(np.nan)),
            *slopes,
        ]

    def _run(self, units: Ints, points: Floats, space: Space) -> Outputs:
        """`points` is units by points by random effects."""
        variant, subjects = np.divmod(units, self.problem.subjects)
        etas = points @ self.roots[variant][:, self._active].swapaxes(1, 2)
        return self.simulator.run(subjects, etas, space, variant)

    def batches(self, units: Ints, points: Floats, space: Space) -> Iterator[tuple[Ints, Batch]]:
        """The model's mean, SD and coded log-likelihood, for some positions in `units` a time."""
        subjects, components = units % self.problem.subjects, space.components(self.size)
        for part in self.simulator.batches(subjects, points.shape[1], components):
            outputs = self._run(units[part], points[part], space)
            variant = units[part] // self.problem.subjects
            if self.method in _WITHOUT_INTERACTION:
                typical = self._run(units[part], np.zeros((len(part), 1, self.size)), Space(0))
                densities = self.problem.scoring.kind[outputs.rows] == Kind.DENSITY
                if self.method is Method.FO_INTERACTION:
                    typical.data[1] = np.hypot(typical.data[1], self._interaction(outputs, variant))
                for at in (1, *range(self._slopes_from, len(outputs.data))):
                    outputs.data[at][:, densities] = 0
                    outputs.data[at][0, densities] = typical.data[at][0, densities]
            clusters = list(self._clustering.of(outputs, variant)) if self._clustering else []
            yield part, Batch(outputs.data, outputs.rows, outputs.counts, clusters)

    def _interaction(self, outputs: Outputs, variant: Ints) -> Floats:
        """The SD of the terms in the product of an eta and a residual variable."""
        mixed = outputs.data[self._slopes_from :, 1 : self.size + 1]
        variant = variant.repeat(outputs.counts)
        mixed, sigma = (
            np.einsum("earp,rab->ebrp", mixed, self._mixing[variant]),
            self._sigmas[variant],
        )
        return np.asarray(np.sqrt(np.einsum("earp,ref,farp->rp", mixed, sigma, mixed)))

    def record_logliks(self, outputs: Batch, scoring: Scoring) -> Floats:
        """Records by points. A correlated record's is that given the earlier ones."""
        mean, sd, *coded = outputs.data[: self._slopes_from, 0]
        logliks = log_contributions(scoring, mean.T, sd.T).T
        if coded:
            logliks = np.where((scoring.kind == Kind.CODED)[:, None], coded[0], logliks)
        for each in outputs.clusters:
            logliks[each.records] = each.logliks(mean, outputs.data[self._slopes_from :, 0])
        return logliks

    def loglik(self, units: Ints, points: Floats) -> Floats:
        """log p(records | u): units by points."""
        result = np.zeros(points.shape[:2])
        tolerances = self.tolerances[units % self.problem.subjects]
        for tolerance in np.unique(tolerances):
            at = np.flatnonzero(tolerances == tolerance)
            for part, outputs in self.batches(units[at], points[at], Space(0, tolerance)):
                logliks = self.record_logliks(outputs, self.problem.scoring.take(outputs.rows))
                with np.errstate(invalid="ignore", over="ignore"):  # Infinite terms are passed on.
                    result[at[part]] = np.add.reduceat(logliks, _starts(outputs), axis=0)
        return result

    def rough_local(self, units: Ints, points: Floats) -> Local:
        """Good enough to come near a mode, and quicker where equations are integrated."""
        return self.local(units, points, Space(2, _ROUGH_TOLERANCE))

    def approaching(self, units: Ints, points: Floats) -> Local:
        """For steps from afar: without second derivatives, where those are most of the work."""
        saves = self.is_integrated and self.size > _FEW_ETAS
        return self.local(units, points, Space(1 if saves else 2, _ROUGH_TOLERANCE))

    def local(self, units: Ints, points: Floats, space: Space = _PRECISELY) -> Local:
        """To first order, the Hessian is its expectation."""
        vector, matrix = points.shape, (*points.shape, self.size)
        total = Local(*(np.zeros(each) for each in (vector[:1], vector, matrix, matrix, vector)))
        if not self.size:
            return replace(total, value=-2 * self.loglik(units, points[:, None])[:, 0])
        for part, outputs in self.batches(units, points[:, None], space):
            with np.errstate(all="ignore"):  # A point may be invalid; its value is then NaN.
                for name, terms in zip(fields(total), self._terms(outputs, space), strict=True):
                    sums = np.add.reduceat(terms, _starts(outputs), axis=-1)
                    getattr(total, name.name)[part] = np.moveaxis(sums, -1, 0)
        mixing = self._mixing[units // self.problem.subjects]
        with np.errstate(all="ignore"):
            gradient, held = (
                points + (each[:, None] @ mixing)[:, 0]
                for each in (total.gradient, total.held_gradient)
            )
            hessian, information = (
                np.eye(self.size) + mixing.swapaxes(1, 2) @ each @ mixing
                for each in (total.hessian, total.information)
            )
        return Local(total.value + (points**2).sum(axis=1), gradient, hessian, information, held)

    def _terms(self, outputs: Batch, space: Space) -> tuple[Floats, ...]:
        """Each record's share of the fields of `Local`, with records last."""
        scoring = self.problem.scoring.take(outputs.rows)
        jets = [Jet(each[..., 0], self.size) for each in outputs.data]
        mean, sd, *coded = jets[: self._slopes_from]
        joint = [each.derivatives(mean, jets[self._slopes_from :]) for each in outputs.clusters]
        slopes = -log_contribution_derivatives(scoring, mean.data[0], sd.data[0])
        # Where a record is certain or coded, the model's own derivatives may be void.
        idle = np.flatnonzero(~slopes.any(axis=0))
        idle = idle[
            ~np.isfinite(outputs.data[:2, :, idle]).all(axis=(0, 1, 3)) | (sd.data[0, idle] == 0)
        ]
        value = -2 * self.record_logliks(outputs, scoring)[:, 0]
        mean.data[:, idle] = sd.data[:, idle] = 0
        sd.data[0, idle] = 1
        by_mean, by_sd, twice_mean, mixed, twice_sd = slopes
        first_order = Jet(by_mean * mean.data + by_sd * sd.data, self.size)
        if coded:
            rows = scoring.kind == Kind.CODED
            first_order.data[:, rows] = -coded[0].data[:, rows]
        g, s = mean.gradient, sd.gradient
        hessian = first_order.hessian + (twice_mean * g + mixed * s)[:, None] * g
        hessian += (mixed * g + twice_sd * s)[:, None] * s
        information, densities = hessian, scoring.kind == Kind.DENSITY
        is_true = self.method in _TRUE_HESSIAN and space.order == 2
        if not is_true:
            g, s = g / sd.data[0], s / sd.data[0]
            expected = g[:, None] * g
            if self.method is not Method.LINEARIZATION:
                expected += 2 * s[:, None] * s
            measured = scoring.scored if self.method is Method.FOCEI_AS_MEASURED else densities
            information = np.where(measured, expected, hessian)
        held = np.where(densities, by_mean * mean.gradient, first_order.gradient)
        terms = first_order.gradient, hessian, information, held
        for each, (slope, true, expected, by_mean) in zip(outputs.clusters, joint, strict=True):
            own = slope, true, true if is_true else expected, by_mean
            for term, whole in zip(terms, own, strict=True):
                term[..., each.records] = 0
                term[..., each.records[:, 0]] = whole
        if space.order == 2:
            return value, *terms
        scores = np.where(scoring.kind == Kind.CODED, first_order.gradient, 0)
        information += scores[:, None] * scores
        return value, first_order.gradient, information, information, held


def _starts(outputs: Outputs) -> Ints:
    return np.cumsum(outputs.counts) - outputs.counts
