"""What a model's code shows of its parameters: what they define, and which are logarithms."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import repeat

from assay_audit.model.flow import assignments, dependents, names_in
from assay_audit.model.model import Model
from assay_audit.model.parameters import BlockMatrix, Parameters
from assay_audit.model.syntax import Assign, Call, Expression, Function, Name, Statement


def exponentiated(statements: Iterable[Statement]) -> set[str]:
    """The names that are a term of a sum inside exp(), as `tv` is in `exp(tv + eta.v)`."""
    terms_of: dict[str, set[str]] = {}
    found: set[str] = set()

    def terms(expression: Expression) -> set[str]:
        if isinstance(expression, Name):
            return terms_of.get(expression.name, {expression.name})
        if not isinstance(expression, Call):
            return set()
        of_arguments = set().union(*map(terms, expression.arguments))
        if expression.function is Function.EXP:
            found.update(of_arguments)
        return of_arguments if expression.function is Function.ADD else set()

    for assignment, _ in assignments(statements):
        terms_of[assignment.name] = terms(assignment.expression)
    return found


def described(model: Model, parameters: Parameters) -> Parameters:
    """A parameter without a meaning gets that of the first variable that it goes into."""
    statements = (*model.setup, *model.dynamics, *model.observation)
    written = [each for each, _ in assignments(statements) if each.name.isidentifier()]
    estimated = dependents(statements, (each.name for each in parameters.theta))

    def reader(name: str) -> Assign | None:
        return next((each for each in written if name in names_in(each.expression)), None)

    def variable(each: Assign) -> str:
        later = reader(each.name) if re.fullmatch(r"MU_\d+", each.name) else None
        return (later or each).name

    def of_theta(name: str) -> str:
        if (each := reader(name)) is None:
            return ""
        leading = next((x for x in _factors(each.expression) if x in estimated), "")
        return variable(each) if leading == name else f"{name} in {variable(each)}"

    def of_eta(name: str) -> str:
        return f"eta on {variable(each)}" if (each := reader(name)) else ""

    blocks = tuple(
        replace(
            block,
            meanings=tuple(
                said or of_eta(name)
                for name, said in zip(block.names, block.meanings or repeat(""), strict=False)
            ),
        )
        for block in parameters.omega.blocks
    )
    theta = (replace(x, meaning=x.meaning or x.label or of_theta(x.name)) for x in parameters.theta)
    return replace(parameters, theta=tuple(theta), omega=BlockMatrix(blocks))


def _factors(expression: Expression) -> Iterator[str]:
    """The names that are terms or factors of an expression, be it through exp(), in order."""
    match expression:
        case Name(name):
            yield name
        case Call(Function.ADD | Function.MULTIPLY | Function.EXP | Function.LOG, arguments):
            yield from (name for each in arguments for name in _factors(each))
        case Call(Function.DIVIDE, (numerator, _)):
            yield from _factors(numerator)
