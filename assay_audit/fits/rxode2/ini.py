"""The `ini` block: fixed effects with their bounds, and the covariances of random effects."""

import math
from dataclasses import dataclass, field, replace

import numpy as np

from assay_audit.core.wording import count, quoted
from assay_audit.fits.declared.expressions import translate
from assay_audit.fits.declared.random_effects import Effect, RandomEffects
from assay_audit.fits.declared.tree import Node
from assay_audit.fits.rxode2.functions import CONSTANTS, FUNCTIONS
from assay_audit.fits.rxode2.source import ARROWS, ModelFile
from assay_audit.model.flow import constant
from assay_audit.model.parameters import Parameter
from assay_audit.model.syntax import Number

_FIXED = {"fix", "fixed", "FIX", "FIXED"}
_WRAPPERS = {"c", "sd", "var", "cor", "cov", "chol", *_FIXED}
_REMEDY = "Write estimates as: tcl <- 1.39, eta.cl ~ 0.09, or eta.cl + eta.v ~ c(0.09, 0.01, 0.04)."


@dataclass
class Estimates:
    theta: dict[str, Parameter] = field(default_factory=dict)
    random: RandomEffects = field(default_factory=RandomEffects)


def read_ini(source: ModelFile) -> Estimates:
    estimates = Estimates()
    for statement in source.ini:
        if statement.head in ARROWS and statement.arguments[0].name:
            target, right = statement.arguments
            estimates.theta[target.name] = _parameter(target.name, right)
        elif statement.head == "~":
            _add_effects(estimates.random, *statement.arguments)
        elif statement.head not in ("label", "backTransform"):
            raise statement.error("this is not an estimate.", _REMEDY)
    return estimates


def _numbers(node: Node) -> list[float]:
    """The numbers of a vector, such as `log(c(0, 2.7, 100))`."""
    if node.name in _FIXED:
        return []
    if node.head in _WRAPPERS:
        return [value for each in node.arguments for value in _numbers(each)]
    if len(node.arguments) == 1 and node.arguments[0].head in _WRAPPERS:
        return [_number(node, {node.arguments[0]: x}) for x in _numbers(node.arguments[0])]
    return [_number(node, {})]


def _number(node: Node, known: dict[Node, float]) -> float:
    def special(part: Node) -> Number | None:
        value = known.get(part, CONSTANTS.get(part.name)) if known else CONSTANTS.get(part.name)
        return None if value is None else Number(value)

    value = constant(translate(node, FUNCTIONS, special))
    if math.isnan(value):
        raise node.error("this estimate is not a number.", _REMEDY)
    return value


def _marks(node: Node) -> set[str]:
    return {each.name or each.head for each in node.walk()}


def _parameter(name: str, right: Node) -> Parameter:
    numbers = _numbers(right)
    if not 1 <= len(numbers) <= 3:
        raise right.error(f"{quoted(name)} has {count(len(numbers), 'number')}.", _REMEDY)
    lower, value, upper = [*([-math.inf] if len(numbers) == 1 else []), *numbers, math.inf][:3]
    return Parameter(name, value, lower, upper, fixed=bool(_marks(right) & _FIXED))


def _add_effects(random: RandomEffects, left: Node, right: Node) -> None:
    right, *condition = right.operands("|")
    level = condition[0].name if condition and condition[0].name.lower() != "id" else ""
    names, numbers, marks = [e.name for e in left.operands("+")], _numbers(right), _marks(right)
    template = Effect("", 0, level, fixed=bool(marks & _FIXED))
    if len(names) == 1 < len(numbers) <= len(random.effects) + 1 and not marks & {"sd", "cor"}:
        # One more row of the lower triangle of the effects just before.
        earlier = list(random.effects)[1 - len(numbers) :]
        random.covariances |= {(names[0], n): x for n, x in zip(earlier, numbers, strict=False)}
        numbers = numbers[-1:]
    size = len(names)
    if not all(names) or len(numbers) != size * (size + 1) // 2:
        cause = f"{count(size, 'random effect')} cannot have {count(len(numbers), 'covariance')}."
        raise left.error(cause, _REMEDY)
    matrix = np.zeros((size, size))
    matrix[np.tril_indices(size)] = numbers
    if "chol" in marks:
        raise right.unsupported("A covariance matrix given by chol()")
    variances = matrix.diagonal() ** (2 if "sd" in marks else 1)
    if "cor" in marks:
        matrix = matrix * np.sqrt(np.abs(np.outer(variances, variances)))
    for row, name in enumerate(names):
        random.add(replace(template, name=name, variance=float(variances[row])))
        random.covariances |= {(name, names[at]): float(matrix[row, at]) for at in range(row)}
