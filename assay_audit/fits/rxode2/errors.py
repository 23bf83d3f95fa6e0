"""Error models: the right side of `cp ~ add(a) + prop(b)`."""

import math
import sys
from collections.abc import Callable
from dataclasses import dataclass

from assay_audit.fits.declared import endpoints
from assay_audit.fits.declared.endpoints import IDENTITY, LOG, Endpoint, Transform
from assay_audit.fits.declared.expressions import where
from assay_audit.fits.declared.tree import Node
from assay_audit.fits.rxode2.functions import guarded_log
from assay_audit.fits.rxode2.source import LOGNORMAL, Observed
from assay_audit.model.model import ONE, ZERO
from assay_audit.model.syntax import Expression, Function, call

SMALLEST = math.sqrt(sys.float_info.epsilon)
_GUARDED_LOG = Transform(LOG.name, lambda x: guarded_log(x, SMALLEST, SMALLEST))
_BOUNDED = {"logitNorm": endpoints.logit_scale, "probitNorm": endpoints.probit_scale}
_POWERS = {
    **dict.fromkeys(("boxCox", "tbs"), endpoints.box_cox),
    **dict.fromkeys(("yeoJohnson", "tbsYj"), endpoints.yeo_johnson),
}
_PROPORTIONAL = {"prop": 1, "propT": 1, "propF": 2, "pow": 2, "powT": 2, "powF": 3}
_SWITCHES = ("combined1", "comb1", "combined2", "comb2", "var")
_ADDITIVE = ("add", "norm", "dnorm", *LOGNORMAL, *_BOUNDED)
TERMS = (*_ADDITIVE, *_PROPORTIONAL, *_POWERS, *_SWITCHES)


@dataclass(frozen=True)
class Dialect:
    """What a fit's settings add to the text of its model."""

    guards: bool = False
    """Logarithms are kept finite, and a vanishing variance becomes 1, as rxode2 has it."""
    sds_add: bool = False
    """Where the model does not say, additive and proportional SDs add, not their variances."""


def read_endpoint(
    observed: Observed, expression: Callable[[Node], Expression], dialect: Dialect
) -> Endpoint:
    if observed.variable.head == "ll":
        raise observed.variable.unsupported("A likelihood that is written out with ll()")
    prediction = expression(observed.variable)
    heads = {term.head for term in observed.terms}
    transform = _transform(observed, expression, dialect)

    def as_sd(node: Node) -> Expression:
        return call(Function.SQRT, expression(node)) if "var" in heads else expression(node)

    parts = []
    for term in observed.terms:
        if term.head in _ADDITIVE and term.arguments:
            parts += [] if term.arguments[0].name == "NA" else [as_sd(term.arguments[0])]
        elif term.head in _PROPORTIONAL:
            factor, *rest = term.expect(_PROPORTIONAL[term.head])
            base = transform.apply(prediction) if term.head.endswith("T") else prediction
            base = expression(rest.pop()) if term.head.endswith("F") else base
            parts.append(as_sd(factor) * (base ** expression(rest[0]) if rest else base))
        elif term.head not in (*_POWERS, *_SWITCHES):
            raise term.unsupported(f"The error model {term.name or term.head}()")
    if not 1 <= len(parts) <= 2:
        raise observed.variable.unsupported("This combination of error terms")
    sd = parts[0]
    if len(parts) == 2:
        add = heads & {"combined1", "comb1"} or dialect.sds_add
        add = add and not heads & {"combined2", "comb2"}
        sd = sd + parts[1] if add else call(Function.SQRT, sd * sd + parts[1] * parts[1])
    if dialect.guards:
        sd = where(call(Function.LESS_EQUAL, sd * sd, SMALLEST), 1, sd)
    return Endpoint(prediction, sd, transform)


def _transform(
    observed: Observed, expression: Callable[[Node], Expression], dialect: Dialect
) -> Transform:
    found = []
    for term in observed.terms:
        if term.head in LOGNORMAL:
            found.append(_GUARDED_LOG if dialect.guards else LOG)
        elif term.head in _BOUNDED:
            given = [expression(each) for each in term.arguments[1:3]]
            found.append(_BOUNDED[term.head](*given, *(ZERO, ONE)[len(given) :]))
        elif term.head in _POWERS:
            found.append(_POWERS[term.head](expression(*term.expect(1))))
    if len(found) > 1:
        raise observed.variable.unsupported("More than one transformation of an end point")
    return found[0] if found else IDENTITY
