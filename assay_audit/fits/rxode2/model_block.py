"""The `model` block, translated into a system and its end points."""

from collections.abc import Iterable

from assay_audit.core.wording import quoted
from assay_audit.fits.declared.expressions import transit_rate, translate
from assay_audit.fits.declared.system import TIME, System
from assay_audit.fits.declared.tree import NUMBER, STRING, Node
from assay_audit.fits.rxode2.errors import Dialect, read_endpoint
from assay_audit.fits.rxode2.functions import CONSTANTS, FUNCTIONS, TRACE, guarded_log
from assay_audit.fits.rxode2.linear import add_linear_system
from assay_audit.fits.rxode2.source import ARROWS, ModelFile, as_observed
from assay_audit.model.flow import dependents
from assay_audit.model.model import ONE, ZERO, Input
from assay_audit.model.syntax import Assign, Expression, If, Name, Number, Statement, While

MODIFIERS = {"f": "f", "F": "f", "alag": "alag", "lag": "alag", "rate": "rate", "dur": "dur"}
_COMPARISONS = ("<", "<=", ">", ">=", "==", "!=")
_DECLARATIONS = ("cmt", "param", "params", "locf", "printf", "print")
DOSE_FACTS = {
    **dict.fromkeys(("tad", "tad0", "tlast", "tlast0"), "time"),
    **dict.fromkeys(("tafd", "tafd0", "tfirst", "tfirst0"), "first time"),
    **dict.fromkeys(("podo", "podo0", "dose", "dose0"), "amount"),
}


def _derivative_of(node: Node) -> str:
    """The x of d/dt(x), or nothing."""
    if node.head == "/" and node.arguments[0].name == "d" and node.arguments[1].head == "dt":
        return node.arguments[1].expect(1)[0].name
    return ""


class Code:
    """A dose's route is the number of its compartment."""

    def __init__(self, source: ModelFile, parameters: Iterable[str], dialect: Dialect) -> None:
        self.system = System()
        self.text_tests: dict[str, tuple[str, str]] = {}
        """Columns for tests such as SEX == "F": the data's column and the text, by name."""
        self._numbered = source.compartments
        self._functions = {**FUNCTIONS, **({("log", 1): guarded_log} if dialect.guards else {})}
        self._variables = dict.fromkeys(parameters)
        self._properties: dict[tuple[str, str], Node] = {}
        self._concentration: Expression | None = None
        self._target = ""
        top = [each for each in source.statements if not as_observed(each)]
        code = self._statements(top)
        self.endpoints = [
            read_endpoint(each, self._expression, dialect) for each in source.observed
        ]
        self._finish(code)
        if dialect.guards and source.scale is not None:
            self._keep_amounts_positive(top)

    def _keep_amounts_positive(self, statements: list[Node]) -> None:
        """Unless the code itself tests for an empty compartment."""
        amounts = [amount for kind, amount in self._properties if kind == "d/dt"]
        computed = dependents(self.system.code, amounts)
        tests = (n for each in statements for n in each.walk() if n.head in _COMPARISONS)
        if not any(node.name in computed for test in tests for node in test.walk()):
            self.system.before_observing = [Assign(name, Name(name) + TRACE) for name in amounts]

    def _finish(self, code: list[Statement]) -> None:
        system = self.system
        for (kind, amount), node in self._properties.items():
            if amount not in system.changes:
                raise node.unsupported(f"{quoted(amount)}, which has no d/dt(), as a compartment")
            system.code.append(Assign(f"<{kind}({amount})>", ONE if kind == "f" else ZERO))
        system.code += code
        mentioned = list(dict.fromkeys(amount for _, amount in self._properties))
        declared = [name for name in self._numbered if name in mentioned]
        if self._properties and (mentioned != declared or self._concentration is not None):
            system.doubt("the numbering of the compartments", next(iter(self._properties.values())))
        for index, amount in enumerate(system.changes):
            if initial := self._property("initial", amount):
                system.initial[amount] = initial
            if amount in self._numbered:
                f, lag, rate, dur = (
                    self._property(k, amount) for k in ("f", "alag", "rate", "dur")
                )
                route = self._numbered.index(amount) + 1
                system.inputs.append(Input(route, index, f or ONE, lag or ZERO, rate, dur))

    def _property(self, kind: str, amount: str) -> Name | None:
        return Name(f"<{kind}({amount})>") if (kind, amount) in self._properties else None

    def _statements(self, nodes: Iterable[Node]) -> list[Statement]:
        return [statement for node in nodes for statement in self._statement(node)]

    def _statement(self, node: Node) -> list[Statement]:
        if node.head == "{":
            return self._statements(node.arguments)
        if node.head in ("if", "while"):
            condition = self._expression(node.arguments[0])
            then, otherwise = (tuple(self._statements(node.arguments[n : n + 1])) for n in (1, 2))
            if node.head == "while":
                return [While(condition, then, node.line)]
            return [If(condition, then, otherwise, node.line)]
        if as_observed(node):
            raise node.unsupported("An error model inside a condition")
        if node.head in (*ARROWS, "~"):
            target, right = node.arguments
            self._target = _derivative_of(target)
            expression = self._expression(right)
            return [Assign(self._assigned(target), expression, node.line)]
        if node.head in _DECLARATIONS:
            return []
        raise node.unsupported(f"The statement {quoted(node.text or node.head)}")

    def _assigned(self, target: Node) -> str:
        """The variable that the left side of an assignment stands for."""
        if target.head == "mtime":
            (target,) = target.expect(1)
        if target.name:
            self._variables[target.name] = None
            return target.name
        if amount := _derivative_of(target):
            kind = "d/dt"
            if (kind, amount) not in self._properties:
                self.system.compartment(amount)
                self.system.changes[amount] += Name(f"<{kind}({amount})>")
        elif [(each.head, each.text) for each in target.arguments] == [(NUMBER, "0")]:
            kind, amount = "initial", target.head
        elif target.head in MODIFIERS:
            kind, amount = MODIFIERS[target.head], target.expect(1)[0].name
        else:
            raise target.unsupported("This left side of an assignment")
        self._properties.setdefault((kind, amount), target)
        return f"<{kind}({amount})>"

    def _expression(self, node: Node) -> Expression:
        return translate(node, self._functions, self._special)

    def _special(self, node: Node) -> Expression | None:
        if node.name in ("t", "time", "TIME", "Time") and node.name not in self._variables:
            return TIME
        if node.name in CONSTANTS:
            return Number(CONSTANTS[node.name])
        if amount := _derivative_of(node):
            return Name(f"<d/dt({amount})>")
        if node.head in ("==", "!=") and any(each.head == STRING for each in node.arguments):
            return self._text_test(node)
        if node.head in DOSE_FACTS:
            return self._dose_fact(node)
        if node.head == "transit":
            return self._transit(node)
        if node.head == "linCmt":
            if self._concentration is None:
                variables = [each.name for each in node.arguments] or self._variables
                self._concentration = add_linear_system(self.system, variables, node)
            return self._concentration
        return None

    def _text_test(self, node: Node) -> Expression:
        column, text = sorted(node.arguments, key=lambda each: each.head == STRING)
        if not column.name or column.name in self._variables:
            raise node.unsupported("A comparison of text with anything but a data column")
        name = f"<{column.name} == {text.text!r}>"
        self.system.doubt("a comparison with text, which nlmixr2 5 can get wrong", node)
        self.text_tests[name] = column.name, text.text
        return Name(name) if node.head == "==" else 1 - Name(name)

    def _route(self, amount: str, node: Node) -> int:
        if amount not in self._numbered:
            raise node.unsupported(f"{node.head}() for something that is no compartment")
        return self._numbered.index(amount) + 1

    def _dose_fact(self, node: Node) -> Expression:
        route = self._route(node.arguments[0].name, node) if node.arguments else None
        self.system.doubt(f"{node.head}()", node)
        fact = self.system.last_dose(DOSE_FACTS[node.head], route)
        return TIME - fact if node.head.startswith("ta") else fact

    def _transit(self, node: Node) -> Expression:
        given = node.arguments if len(node.arguments) == 2 else node.expect(3)
        steps, mean_time, fraction, *_ = *map(self._expression, given), ONE
        route = self._route(self._target, node)
        self.system.doubt("transit()", node)
        amount, given_at = (self.system.last_dose(fact, route) for fact in ("amount", "time"))
        return transit_rate(fraction * amount, TIME - given_at, steps, (steps + 1) / mean_time)
