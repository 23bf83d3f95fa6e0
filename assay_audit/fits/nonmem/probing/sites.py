"""Naming the parts of statements, so that their values can be seen and their text quoted."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from enum import Enum, auto

from assay_audit.fits.nonmem.control.expressions import Span
from assay_audit.fits.nonmem.control.functions import COMPARISONS
from assay_audit.model import flow
from assay_audit.model.model import ZERO, Model
from assay_audit.model.syntax import Assign, Call, Expression, Function, If, Name, Statement

LOGS = (Function.LOG, Function.LOG10)
CDFS = (Function.NORMAL_CDF, Function.NORMAL_CDF_AS)
_WITH_NAMED_PARTS = (*LOGS, *CDFS, Function.SUBTRACT, Function.MIN, Function.MAX)


class Role(Enum):
    WHOLE = auto()
    """The right side of an assignment."""
    DIVISOR = auto()
    PART = auto()
    TEST = auto()
    """A comparison in a condition."""


@dataclass(frozen=True)
class Site:
    name: str
    role: Role
    written: Expression
    span: Span | None
    parts: tuple[str, ...]
    """The sites of its arguments, where those have one."""
    target: str
    """The variable that its statement assigns."""

    @property
    def function(self) -> Function | None:
        return self.written.function if isinstance(self.written, Call) else None

    @property
    def reads(self) -> set[str]:
        return flow.names_in(self.written)


class Sites:
    """`model` computes what the given one does, and assigns each site's value on the way."""

    def __init__(self, model: Model, span: Callable[[Expression], Span | None]) -> None:
        self._span = span
        self.by_name: dict[str, Site] = {}
        setup = self._block(model.setup)
        in_setup = len(self.by_name)
        observation = self._block(model.observation)
        self.late = [*self.by_name.values()][in_setup:]
        """Those of the observation block."""
        tests = (
            Assign(site.name, ZERO) for site in self.by_name.values() if site.role is Role.TEST
        )
        self.model = replace(model, setup=(*tests, *setup), observation=observation)

    def _block(self, statements: Iterable[Statement]) -> tuple[Statement, ...]:
        out: list[Statement] = []
        for each in statements:
            if isinstance(each, Assign):
                role = Role.WHOLE if each.line else None
                out.append(
                    replace(each, expression=self._named(each.expression, role, each.name, out))
                )
            elif isinstance(each, If):
                condition = self._named(each.condition, None, "", out)
                out.append(
                    If(condition, self._block(each.then), self._block(each.otherwise), each.line)
                )
            else:
                out.append(replace(each, body=self._block(each.body)))
        return tuple(out)

    def _named(
        self, written: Expression, role: Role | None, target: str, out: list[Statement]
    ) -> Expression:
        result, parts = written, list[str]()
        if isinstance(written, Call):
            function = written.function
            part = Role.PART if function in _WITH_NAMED_PARTS else None
            roles = [part, Role.DIVISOR if function is Function.DIVIDE else part, None]
            arguments = [
                self._named(a, r, target, out)
                for a, r in zip(written.arguments, roles, strict=False)
            ]
            result = Call(function, tuple(arguments))
            parts = [each.name for each in arguments if isinstance(each, Name) and part]
            is_test = not target and function in COMPARISONS.values()
            role = Role.TEST if is_test else role or part
        if role is None:
            return result
        name = f"site {len(self.by_name)}"
        self.by_name[name] = Site(name, role, written, self._span(written), tuple(parts), target)
        out.append(Assign(name, result))
        return Name(name)
