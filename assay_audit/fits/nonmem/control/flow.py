"""What depends on what in a list of statements."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping

from assay_audit.model.syntax import Assign, Call, Expression, If, Name, Statement

Links = Mapping[str, set[str]]


def names_in(*expressions: Expression | None) -> set[str]:
    found, pending = set(), list(expressions)
    while pending:
        match pending.pop():
            case Name(name):
                found.add(name)
            case Call(_, arguments):
                pending += arguments
    return found


def assignments(
    statements: Iterable[Statement], conditions: tuple[Expression, ...] = ()
) -> Iterator[tuple[Assign, tuple[Expression, ...]]]:
    """Each assignment in the order of the text, with the conditions that it stands under."""
    for statement in statements:
        if isinstance(statement, Assign):
            yield statement, conditions
        else:
            inner = (
                statement.then + statement.otherwise
                if isinstance(statement, If)
                else statement.body
            )
            yield from assignments(inner, (*conditions, statement.condition))


def assigned(statements: Iterable[Statement]) -> set[str]:
    return {each.name for each, _ in assignments(statements)}


def always_assigned(statements: Iterable[Statement]) -> set[str]:
    names = set()
    for statement in statements:
        if isinstance(statement, Assign):
            names.add(statement.name)
        elif isinstance(statement, If):
            names |= always_assigned(statement.then) & always_assigned(statement.otherwise)
    return names


def sources(statements: Iterable[Statement], *, through_conditions: bool = True) -> Links:
    """For each variable, the names that its assignments read."""
    links: dict[str, set[str]] = defaultdict(set)
    for each, conditions in assignments(statements):
        links[each.name] |= names_in(each.expression, *(conditions if through_conditions else ()))
    return dict(links)


def reversed_links(links: Links) -> Links:
    readers = defaultdict(set)
    for name, read in links.items():
        for source in read:
            readers[source].add(name)
    return dict(readers)


def reachable(links: Links, roots: Iterable[str]) -> set[str]:
    found, pending = set(), list(roots)
    while pending:
        if (name := pending.pop()) not in found:
            found.add(name)
            pending += links.get(name, ())
    return found
