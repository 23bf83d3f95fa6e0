"""Mlxtran's expressions, assignments and conditions."""

import math
from collections.abc import Callable, Iterable
from functools import partial

from assay_audit.core.wording import quoted
from assay_audit.fits.declared.expressions import (
    ARITHMETIC,
    Functions,
    expit,
    probit,
    translate,
    where,
)
from assay_audit.fits.declared.system import TIME, System
from assay_audit.fits.declared.tree import Node
from assay_audit.model.flow import assignments
from assay_audit.model.model import ZERO
from assay_audit.model.syntax import Assign, Expression, Function, If, Statement, call

DOSE_FACTS = {"tDose": "time", "amtDose": "amount", "inftDose": "duration"}


def _atan2(y: Expression, x: Expression) -> Expression:
    half_turn = where(call(Function.LESS, y, 0), -math.pi, math.pi)
    return call(Function.ATAN, y / x) + where(call(Function.LESS, x, 0), half_turn, 0)


def _weighted(*parts: Expression) -> Expression:
    """A mixture within subjects: predictions and their weights in turn."""
    return sum((f * p for f, p in zip(parts[::2], parts[1::2], strict=True)), ZERO)


FUNCTIONS: Functions = {
    **ARITHMETIC,
    **{("wsmm", arguments): _weighted for arguments in (4, 6, 8)},
    ("~", 1): partial(call, Function.NOT),
    ("~=", 2): partial(call, Function.NOT_EQUAL),
    ("rem", 2): partial(call, Function.REMAINDER),
    ("invlogit", 1): expit,
    ("norminv", 1): probit,
    ("qnorm", 1): probit,
    ("normcdf", 1): partial(call, Function.NORMAL_CDF),
    ("pnorm", 1): partial(call, Function.NORMAL_CDF),
    ("gammaln", 1): partial(call, Function.LOG_GAMMA),
    ("lgamma", 1): partial(call, Function.LOG_GAMMA),
    ("factln", 1): lambda x: call(Function.LOG_GAMMA, x + 1),
    ("atan2", 2): _atan2,
}


def expression(node: Node, system: System) -> Expression:
    def special(part: Node) -> Expression | None:
        if part.name in DOSE_FACTS:
            system.doubt(part.name, part)
            return system.last_dose(DOSE_FACTS[part.name])
        return TIME if part.name == "t" else None

    return translate(node, FUNCTIONS, special)


def add_statement(node: Node, system: System, assigned: set[str]) -> None:
    """Add an assignment or a condition. What only some branches set is 0 in the others."""
    statement = _statement(node, partial(expression, system=system))
    names = list(dict.fromkeys(each.name for each, _ in assignments([statement])))
    if isinstance(statement, If):
        system.code += [Assign(name, ZERO) for name in names if name not in assigned]
    system.code.append(statement)
    assigned.update(names)


def _statement(node: Node, value: Callable[[Node], Expression]) -> Statement:
    def block(nodes: Iterable[Node]) -> tuple[Statement, ...]:
        parts = (each.arguments if each.head == "{" else (each,) for each in nodes)
        return tuple(_statement(each, value) for part in parts for each in part)

    if node.head in ("if", "elseif"):
        condition, then, *otherwise = node.arguments
        return If(value(condition), block([then]), block(otherwise), node.line)
    if node.head == "=" and node.arguments[0].name:
        return Assign(node.arguments[0].name, value(node.arguments[1]), node.line)
    raise node.unsupported(f"The statement {quoted(node.head)} in this place")
