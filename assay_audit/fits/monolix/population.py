"""The statistical model: covariates, individual parameters and observation models."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from assay_audit.core.arrays import Floats
from assay_audit.core.wording import quoted
from assay_audit.data.column import key_of
from assay_audit.fits.declared import endpoints
from assay_audit.fits.declared.endpoints import IDENTITY, LOG, SIGMA, Endpoint, Transform
from assay_audit.fits.declared.expressions import (
    equals,
    exp,
    expit,
    inverse_probit,
    where,
)
from assay_audit.fits.declared.random_effects import Effect, RandomEffects, number_occasions
from assay_audit.fits.declared.system import System
from assay_audit.fits.declared.tree import Node
from assay_audit.fits.monolix.dataset import Dataset
from assay_audit.fits.monolix.document import assigned, items, keyword, options, words
from assay_audit.fits.monolix.equations import add_statement, expression
from assay_audit.fits.monolix.project import Output, Project
from assay_audit.model.flow import constant
from assay_audit.model.model import ONE, ZERO
from assay_audit.model.parameters import Parameter, Parameters
from assay_audit.model.syntax import Assign, Expression, Function, Name, Statement, call

INDIVIDUAL_OPTIONS = {
    *("distribution", "typical", "reference", "prediction", "mean", "min", "max"),
    *("covariate", "coefficient", "sd", "var", "varlevel"),
}
# Each error model's coefficients: a is additive, b proportional and c the exponent.
ERROR_MODELS = {
    "constant": "a",
    "exponential": "a",
    "proportional": "bc",
    "proportionalc": "bc",
    **dict.fromkeys(("combined1", "combined1c", "combined2", "combined2c"), "abc"),
}


@dataclass(frozen=True)
class Distribution:
    transform: Transform
    inverse: Callable[[Expression], Expression]
    lower: float = -math.inf
    upper: float = math.inf


class Population:
    """Adds to a system the code that goes before the structural model."""

    def __init__(
        self, project: Project, dataset: Dataset, values: Mapping[str, Parameter], system: System
    ) -> None:
        self._document, self._dataset, self._system = project.document, dataset, system
        self._project = project
        self._values = dict(values)
        self._random = RandomEffects(reported_as_sd=True)
        self._occasions: dict[str, Floats] = {}
        self._categories: dict[str, tuple[list[str], Floats]] = {}
        """Each categorical covariate's categories, and on each row the index of its own."""
        self.defined = set(values) | set(project.columns("covariate"))
        self._read_covariates()
        for part in self._document.find("MODEL", "INDIVIDUAL", "EQUATION", "DEFINITION"):
            for node in part.statements:
                if part.label == "EQUATION":
                    add_statement(node, system, self.defined)
                elif node.head == "=" and node.arguments[0].name == "correlation":
                    self._correlate(node.arguments[1])
                elif node.head == "=" and node.arguments[0].name:
                    self._define(node.arguments[0].name, node.arguments[1])
                else:
                    raise node.unsupported("This definition")

    def _expression(self, node: Node) -> Expression:
        return expression(node, self._system)

    def _read_covariates(self) -> None:
        declared = self._document.settings("MODEL", "COVARIATE")
        declared |= self._document.settings("MODEL", "INDIVIDUAL")
        for name, given in self._project.content.items():
            if keyword(given.get("type")) == "categorical" and name in declared:
                categories = words(options(declared[name]).get("categories"))
                index = {key_of(each): place for place, each in enumerate(categories)}
                column = self._dataset.sheet.table[self._dataset.names[name]]
                codes = column.map(partial(_category, index), float)
                self._categories[name] = categories, codes
        for part in self._document.find("MODEL", "COVARIATE", "EQUATION", "DEFINITION"):
            for node in part.statements:
                if part.label == "EQUATION":
                    add_statement(node, self._system, self.defined)
                else:
                    self._regroup(node, declared)

    def _regroup(self, node: Node, declared: Mapping[str, Node]) -> None:
        name, given = "", {}
        if node.head == "=":
            name, given = node.arguments[0].text, options(node.arguments[1])
        source = given.get("transform") or given.get("from")
        if source is None or source.name not in self._categories:
            raise node.unsupported("A latent covariate, or one that regroups no column,")
        groups = assigned(items(given.get("categories")))
        order = words(options(declared[name]).get("categories")) if name in declared else [*groups]
        index = {
            key_of(member): order.index(group)
            for group, members in groups.items()
            for member in words(members)
            if group in order
        }
        categories, codes = self._categories[source.name]
        recoded = np.array([*(index.get(key_of(each), -1) for each in categories), -1], float)
        known = recoded[np.nan_to_num(codes, nan=-1).astype(int)]
        self._categories[name] = order, np.where(np.isnan(codes), np.nan, known)

    def _distribution(self, node: Node) -> Distribution:
        given = options(node)
        low, high = (
            self._expression(given[key]) if key in given else default
            for key, default in (("min", ZERO), ("max", ONE))
        )
        bounds = constant(low), constant(high)
        match keyword(given.get("distribution")):
            case "normal":
                return Distribution(IDENTITY, IDENTITY.apply)
            case "lognormal":
                return Distribution(LOG, exp, 0)
            case "logitnormal":
                inverse = partial(expit, low=low, high=high)
                return Distribution(endpoints.logit_scale(low, high), inverse, *bounds)
            case "probitnormal":
                inverse = partial(inverse_probit, low=low, high=high)
                return Distribution(endpoints.probit_scale(low, high), inverse, *bounds)
            case other:
                raise node.unsupported(f"The distribution {quoted(other)}")

    def _bound(self, node: Node, lower: float, upper: float = math.inf) -> None:
        if node.name in self._values and lower < upper:
            self._values[node.name] = replace(self._values[node.name], lower=lower, upper=upper)

    def _define(self, name: str, node: Node) -> None:
        given, distribution = options(node), self._distribution(node)
        for option in given.keys() - INDIVIDUAL_OPTIONS:
            raise node.unsupported(f"The option {quoted(option)}")
        if typical := given.get("typical") or given.get("reference") or given.get("prediction"):
            self._bound(typical, distribution.lower, distribution.upper)
            value = distribution.transform.apply(self._expression(typical))
        elif "mean" in given:
            value = self._expression(given["mean"])
        else:
            raise node.unsupported("A parameter without a typical value")
        for covariate, coefficients in _pairs(given, node):
            value += self._effect_of(covariate, coefficients)
        spreads = items(given.get("sd") or given.get("var"))
        depths = [len(each.operands("*")) - 1 for each in items(given.get("varlevel"))]
        if depths and len(depths) != len(spreads):
            raise node.unsupported("A varlevel without its own SD")
        for spread, depth in zip(spreads, depths or [0], strict=False):
            value += self._random_effect(name, spread, depth, is_sd="sd" in given)
        self._system.code.append(Assign(name, distribution.inverse(value), node.line))
        self.defined.add(name)

    def _effect_of(self, covariate: Node, coefficients: tuple[Node, ...]) -> Expression:
        if covariate.name not in self._categories and len(coefficients) == 1:
            return self._expression(coefficients[0]) * self._expression(covariate)
        if len(self._categories.get(covariate.name, ([], None))[0]) != len(coefficients):
            raise covariate.unsupported("A covariate without one coefficient for each category")
        effect: Expression = ZERO
        for index, coefficient in enumerate(coefficients):
            is_own = equals(Name(f"<{covariate.name}>"), index)
            effect += where(is_own, self._expression(coefficient), 0)
        return effect

    def _value(self, node: Node) -> Parameter:
        if node.name in self._values:
            return self._values[node.name]
        if math.isnan(value := constant(self._expression(node))):
            raise node.unsupported("A variability that is no population parameter")
        return Parameter("", value, fixed=True)

    def _random_effect(self, name: str, spread: Node, depth: int, *, is_sd: bool) -> Name:
        level, parameter = f"<occasions {depth}>" if depth else "", self._value(spread)
        if level:
            subject = self._dataset.observations.subject
            self._occasions[level] = number_occasions(subject, self._dataset.occasions(depth))
            self._system.doubt("variability between occasions", spread)
        variance = parameter.value * (parameter.value if is_sd else 1)
        self._random.add(
            Effect(_eta(name, depth), variance, level, parameter.fixed, parameter.name)
        )
        return Name(_eta(name, depth))

    def _correlate(self, node: Node) -> None:
        level = options(node).get("level")
        depth = len(level.operands("*")) - 1 if level else 0
        for pair, value in (each.arguments for each in items(node) if each.head == "="):
            if pair.head == "r":
                one, other = (self._random.effects.get(_eta(n.name, depth)) for n in pair.expect(2))
                if one is None or other is None or one is other:
                    raise pair.unsupported("A correlation of parameters without random effects")
                sds = math.sqrt(abs(one.variance * other.variance))
                self._random.covariances[one.name, other.name] = self._value(value).value * sds

    def endpoint(self, output: Output) -> Endpoint:
        if output.definition is None or not output.continuous:
            node = self._project.required("model", "FIT")
            raise node.unsupported(f"The output {quoted(output.name)}, which is not continuous,")
        node, given = output.definition, options(output.definition)
        if "autocorrcoef" in given:
            raise node.unsupported("Correlation between residuals (autoCorrCoef)")
        error = given.get("errormodel", node)
        if not 1 <= len(error.arguments) <= len(ERROR_MODELS.get(error.head, "")):
            raise node.unsupported("This error model")
        named = dict(zip(ERROR_MODELS[error.head], error.arguments, strict=False))
        for name in named.keys() & {"a", "b"}:
            self._bound(named[name], 0)
        transform = LOG if output.lognormal else self._distribution(node).transform
        prediction = self._expression(given["prediction"])
        parts = [self._expression(named["a"])] if "a" in named else []
        if "b" in named:
            size = transform.apply(prediction)
            if transform is not IDENTITY:
                size = call(Function.ABS, size)
            size = size ** self._expression(named["c"]) if "c" in named else size
            parts.append(self._expression(named["b"]) * size)
        if error.head.startswith("combined2"):
            parts = [call(Function.SQRT, sum((part * part for part in parts), ZERO))]
        return Endpoint(prediction, sum(parts, ZERO), transform)

    def parameters(self, read: set[str]) -> tuple[Parameters, list[Statement]]:
        """The parameters among the names that are `read`, and the code that must go first."""
        omega, picks = self._random.omega(self._occasions)
        theta = tuple(each for name, each in self._values.items() if name in read)
        return Parameters(theta, omega, SIGMA), list(picks)

    @property
    def effects(self) -> set[str]:
        return set(self._random.effects)

    def columns(self, read: set[str]) -> dict[str, Floats]:
        """The covariates among the names that are `read`, and the occasions."""
        sheet, columns = self._dataset.sheet, dict(self._occasions)
        for name in self._project.columns("covariate"):
            if name in read:
                columns[name] = sheet.column_numbers(self._dataset.names[name])
        for name, (_, codes) in self._categories.items():
            if f"<{name}>" in read:
                sheet.unsupported(codes < 0, f"A category of {name} that the project does not list")
                columns[f"<{name}>"] = codes
        return columns


def _eta(parameter: str, depth: int) -> str:
    return f"eta_{parameter}" + (f" at level {depth}" if depth else "")


def _category(index: Mapping[str, int], text: str) -> float:
    return index.get(key_of(text), -1 if key_of(text) else math.nan)


def _pairs(given: Mapping[str, Node], node: Node) -> list[tuple[Node, tuple[Node, ...]]]:
    """Each covariate with its coefficients, of which a categorical one has one a category."""
    covariates, coefficients = items(given.get("covariate")), items(given.get("coefficient"))
    if len(covariates) == 1 < len(coefficients):
        return [(covariates[0], coefficients)]
    if len(covariates) != len(coefficients):
        raise node.unsupported("A covariate without its coefficient")
    return list(zip(covariates, map(items, coefficients), strict=True))
