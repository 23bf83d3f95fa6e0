"""Finding the parameters that a model estimates as logarithms."""

from collections.abc import Iterable

from assay_audit.model.flow import assignments
from assay_audit.model.syntax import Call, Expression, Function, Name, Statement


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
