"""The structural model: PK macros, `pkmodel` and differential equations."""

import math
import re
from dataclasses import dataclass, field

from assay_audit.core.wording import quoted
from assay_audit.fits.declared.expressions import transit_rate, where
from assay_audit.fits.declared.system import TIME, System
from assay_audit.fits.declared.tree import Node
from assay_audit.fits.monolix.document import Document, assigned, items, keyword, options, words
from assay_audit.fits.monolix.equations import add_statement, expression
from assay_audit.model.compartments import exchange
from assay_audit.model.flow import constant
from assay_audit.model.model import ONE, ZERO, Input
from assay_audit.model.syntax import Assign, Expression, Function, Name, call

_DOSING = ("adm", "type", "Tlag", "p", "ka", "Tk0", "Ktr", "Mtt")
_ELIMINATION = ("V", "k", "Cl", "Vm", "Km")
MACROS = {
    "compartment": ("cmt", "amount", "volume", "concentration"),
    "peripheral": ("amount", "volume", "concentration"),
    "effect": ("cmt", "ke0", "concentration"),
    "transfer": ("from", "to", "kt"),
    "elimination": ("cmt", *_ELIMINATION),
    "depot": ("target", *_DOSING),
    **dict.fromkeys(("iv", "oral", "absorption"), ("cmt", *_DOSING)),
    **dict.fromkeys(("empty", "reset"), ("adm", "type", "target")),
    "pkmodel": (*_DOSING, *_ELIMINATION, "k12", "k21", "k13", "k31", "Q2", "V2", "Q3", "V3", "ke0"),
}
_RATE = re.compile(r"k(?:(\d)(\d)|_?(\d{1,3})_(\d{1,3}))")
SOLVER_SETTINGS = ("odeType", "odeRelTol", "odeAbsTol")


@dataclass(frozen=True)
class Macro:
    """A call whose arguments go by name: `ka` is short for `ka = ka`."""

    node: Node
    system: System
    given: dict[str, Node]

    @classmethod
    def of(cls, node: Node, system: System) -> Macro:
        given = {each.name: each for each in node.arguments if each.name} | assigned(node.arguments)
        for name in given:
            rate = node.head == "peripheral" and _RATE.fullmatch(name)
            if name not in MACROS[node.head] and not rate:
                raise node.unsupported(f"The argument {quoted(name)} of {node.head}()")
        if len(given) != len(node.arguments):
            raise node.unsupported(f"An argument of {node.head}() without a name")
        return cls(node, system, given)

    def __contains__(self, name: str) -> bool:
        return name in self.given

    def value(self, name: str, default: Expression | None = None) -> Expression:
        if name in self.given:
            return expression(self.given[name], self.system)
        if default is None:
            raise self.node.unsupported(f"{self.node.head}() without {name}")
        return default

    def number(self, *names: str) -> int:
        """A label, which is 1 unless one of the names gives it."""
        value = next((constant(self.value(name)) for name in names if name in self), 1.0)
        if not (value.is_integer() and abs(value) < 10**6):
            raise self.node.unsupported(f"A {names[0]} that is not a whole number")
        return int(value)

    def name(self, argument: str) -> str:
        return self.given[argument].name if argument in self else ""


@dataclass
class Structure:
    system: System
    defined: set[str]
    """The names that have a value before the structural model."""
    regressors: list[str] = field(default_factory=list)
    start: float | None = None
    emptying: dict[int, int | None] = field(default_factory=dict)
    """The routes that empty a compartment, by its index, or the whole system."""
    modified_routes: list[int] = field(default_factory=list)
    solved_numerically: bool = False
    """Whether Monolix needs its ODE solver, and has no closed form."""
    _amounts: dict[int, str] = field(default_factory=dict)
    _volumes: dict[str, Expression] = field(default_factory=dict)

    def read(self, document: Document) -> None:
        declared = document.settings("MODEL", "LONGITUDINAL", "", "INPUT")
        self.regressors = [
            name
            for name in words(declared.get("input"))
            if name in declared and keyword(options(declared[name]).get("use")) == "regressor"
        ] + words(declared.get("regressor"))
        self.defined.update(self.regressors)
        nodes = document.statements("MODEL", "LONGITUDINAL", "PK", "EQUATION")
        targets = [each.arguments[0].name for n in nodes for each in n.walk() if each.head == "="]
        for amount in dict.fromkeys(name[4:] for name in targets if name.startswith("ddt_")):
            self.system.compartment(amount)
            self.system.changes[amount] += Name(f"ddt_{amount}")
        used = {each.name or each.head for node in nodes for each in node.walk()}
        special = used & {"Vm", "Ktr", "Mtt", "transfer", "effect", "ke0"}
        self.solved_numerically = bool(self.system.changes or self.regressors or special)
        for node in nodes:
            self._statement(node)
        for amount in self.system.changes:
            if f"{amount}_0" in self.defined:
                self.system.initial[amount] = Name(f"{amount}_0")

    def hold_until_start(self) -> None:
        """Before t_0 the system stays at its initial values."""
        running = call(Function.GREATER_EQUAL, TIME, self.start or 0)
        changes = self.system.changes
        changes |= {amount: where(running, change, 0) for amount, change in changes.items()}

    def _statement(self, node: Node) -> None:
        target, right = node.arguments if node.head == "=" else (node, node)
        if right.head == "pkmodel":
            self._pkmodel(Macro.of(right, self.system), [each.name for each in items(target)])
        elif node.head in MACROS:
            self._macro(Macro.of(node, self.system))
        elif target.name in ("t0", "t_0"):
            self.start = constant(expression(right, self.system))
            if not math.isfinite(self.start):
                raise node.unsupported("A starting time that is not a number")
            self._define(target.name, expression(right, self.system), node)
        elif target.name not in SOLVER_SETTINGS:
            add_statement(node, self.system, self.defined)

    def _define(self, name: str, value: Expression, node: Node) -> None:
        if name:
            self.system.code.append(Assign(name, value, node.line))
            self.defined.add(name)

    def _macro(self, macro: Macro) -> None:
        match macro.node.head:
            case "compartment":
                self._compartment(macro, macro.number("cmt"))
            case "peripheral":
                self._peripheral(macro)
            case "effect":
                self._effect(macro, self._amount(macro, "cmt"), macro.name("concentration"))
            case "transfer":
                source, target = self._amount(macro, "from"), self._amount(macro, "to")
                self.system.flow(source, target, macro.value("kt") * Name(source))
            case "elimination":
                self._eliminate(macro, self._amount(macro, "cmt"))
            case "depot":
                self._dose(macro, self._target(macro))
            case "empty" | "reset":
                self._empty(macro)
            case _:
                self._dose(macro, self._amount(macro, "cmt"))

    def _amount(self, macro: Macro, argument: str) -> str:
        if (number := macro.number(argument)) not in self._amounts:
            raise macro.node.unsupported(f"Compartment {number}, before it is defined,")
        return self._amounts[number]

    def _target(self, macro: Macro) -> str:
        if (name := macro.name("target")) not in self.system.changes:
            raise macro.node.unsupported("A target that is not the amount of a compartment")
        return name

    def _hidden(self, kind: str) -> str:
        """A new compartment that the model does not name."""
        name = f"<{kind} {len(self.system.changes)}>"
        self.system.compartment(name)
        return name

    def _compartment(self, macro: Macro, number: int) -> str:
        amount = macro.name("amount") or self._hidden("compartment")
        self.system.compartment(amount)
        self._amounts[number], self._volumes[amount] = amount, macro.value("volume", ONE)
        self._define(macro.name("concentration"), Name(amount) / self._volumes[amount], macro.node)
        return amount

    def _peripheral(self, macro: Macro) -> None:
        found = {name: _RATE.fullmatch(name) for name in macro.given}
        rates = {tuple(int(n) for n in m.groups() if n): name for name, m in found.items() if m}
        pair = next((p for p in rates if p[0] in self._amounts and p[::-1] in rates), None)
        if pair is None or len(rates) != 2 or pair[1] in self._amounts:
            raise macro.node.unsupported(
                "peripheral() without a pair of rates to a new compartment"
            )
        outward, back = macro.value(rates[pair]), macro.value(rates[pair[::-1]])
        outer = self._compartment(macro, pair[1])
        self.system.exchange(self._amounts[pair[0]], outer, outward, back)

    def _effect(self, macro: Macro, amount: str, name: str) -> None:
        effect = self._hidden("effect")
        gap = Name(amount) / self._volumes[amount] - Name(effect)
        self.system.flow(None, effect, macro.value("ke0") * gap)
        self._define(name, Name(effect), macro.node)

    def _eliminate(self, macro: Macro, amount: str) -> None:
        volume, rate = macro.value("V", self._volumes[amount]), macro.value("k", ZERO)
        if not any(name in macro for name in ("k", "Cl", "Vm")):
            raise macro.node.unsupported(f"{macro.node.head}() without k, Cl or Vm")
        if "Cl" in macro:
            rate += macro.value("Cl") / volume
        if "Vm" in macro:
            self.system.doubt("Michaelis-Menten elimination by a macro", macro.node)
            rate += macro.value("Vm") / (volume * macro.value("Km") + Name(amount))
        self.system.flow(amount, None, rate * Name(amount))

    def _dose(self, macro: Macro, amount: str) -> None:
        system, route = self.system, macro.number("adm", "type")
        share, lag = macro.value("p", ONE), macro.value("Tlag", ZERO)
        if "p" in macro or "Tk0" in macro:
            self.modified_routes.append(route)
        if "ka" in macro:
            depot = self._hidden("depot")
            system.flow(depot, amount, macro.value("ka") * Name(depot))
            amount = depot
        if "Ktr" in macro or "Mtt" in macro:
            system.doubt("transit compartments", macro.node)
            given, at = (system.last_dose(fact, route) for fact in ("amount", "time"))
            rate = macro.value("Ktr")
            steps = rate * macro.value("Mtt") - 1
            system.flow(None, amount, transit_rate(share * given, TIME - at - lag, steps, rate))
            share = ZERO
        duration = macro.value("Tk0") if "Tk0" in macro else None
        index = system.compartment(amount)
        system.inputs.append(Input(route, index, share, lag, None, duration, "Tk0" in macro))

    def _empty(self, macro: Macro) -> None:
        route, whole = macro.number("adm", "type"), macro.name("target") in ("", "all")
        if route in self.emptying or (macro.node.head == "empty" and whole):
            raise macro.node.unsupported("Emptying several compartments by one administration")
        self.system.doubt(f"{macro.node.head}()", macro.node)
        self.emptying[route] = None if whole else self.system.compartment(self._target(macro))

    def _pkmodel(self, macro: Macro, names: list[str]) -> None:
        if not names or not all(names) or len(names) > 1 + ("ke0" in macro):
            raise macro.node.unsupported("This left side of pkmodel()")
        central = self._hidden("central")
        self._volumes[central] = macro.value("V")
        self._define(names[0], Name(central) / macro.value("V"), macro.node)
        self._dose(macro, central)
        self._eliminate(macro, central)
        for number in (2, 3):
            if f"Q{number}" in macro:
                rates = exchange(*map(macro.value, ("V", f"Q{number}", f"V{number}")))
            elif f"k1{number}" in macro:
                rates = macro.value(f"k1{number}"), macro.value(f"k{number}1")
            else:
                continue
            self.system.exchange(central, self._hidden("peripheral"), *rates)
        if len(names) > 1:
            self._effect(macro, central, names[1])
