"""A model in which one block of code defines parameters, derivatives and predictions."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from assay_audit.core.wording import quoted
from assay_audit.fits.declared import endpoints as observed
from assay_audit.fits.declared.endpoints import Endpoint
from assay_audit.fits.declared.study import LastDose
from assay_audit.fits.declared.tree import Node, Unsupported
from assay_audit.model.flow import assigned, dependents, names_in, read_first
from assay_audit.model.model import ZERO, Compartment, Input, Model
from assay_audit.model.syntax import Expression, Name, Statement

MAX_COMPARTMENTS = 200
TIME = Name("<time>")


@dataclass
class System:
    """What a reader gathers from a model's text."""

    code: list[Statement] = field(default_factory=list)
    changes: dict[str, Expression] = field(default_factory=dict)
    """Each compartment's derivative, by the name of its amount."""
    initial: dict[str, Expression] = field(default_factory=dict)
    inputs: list[Input] = field(default_factory=list)
    before_observing: list[Statement] = field(default_factory=list)
    """Changes to the amounts that the predictions see, and the dynamics do not."""
    last_doses: set[LastDose] = field(default_factory=set)
    doubts: list[str] = field(default_factory=list)
    """Features whose handling by the tool is not certain, each with its place. They count as
    supported only where the tool's own predictions are reproduced."""

    def compartment(self, amount: str) -> int:
        """The index of a compartment, which is added if it is new."""
        self.changes.setdefault(amount, ZERO)
        if len(self.changes) > MAX_COMPARTMENTS:
            raise Unsupported(f"The model has more than {MAX_COMPARTMENTS} compartments.")
        return list(self.changes).index(amount)

    def flow(self, source: str | None, target: str | None, rate: Expression) -> None:
        """Move an amount per time. None is the outside."""
        if source is not None:
            self.changes[source] -= rate
        if target is not None:
            self.changes[target] += rate

    def exchange(self, centre: str, outer: str, outward: Expression, back: Expression) -> None:
        self.compartment(outer)
        self.flow(centre, outer, outward * Name(centre))
        self.flow(outer, centre, back * Name(outer))

    def last_dose(self, fact: str, route: int | None = None) -> Name:
        self.last_doses.add(LastDose(route))
        return Name(LastDose(route).name(fact))

    def doubt(self, feature: str, node: Node) -> None:
        self.doubts.append(f"{feature} ({node.place})")

    def free_names(self, endpoints: Sequence[Endpoint] = ()) -> dict[str, int]:
        """The names that are read before anything sets them, each with a line that reads it."""
        free = {name: at for name, at in read_first(self.code).items() if name not in self.changes}
        defined = assigned(self.code) | self.changes.keys()
        last = [*self.changes.values(), *self._modifiers(), *(e.response for e in endpoints)]
        return {**dict.fromkeys(sorted(names_in(*last) - defined), 0), **free}

    def _modifiers(self) -> Iterable[Expression]:
        yield from self.initial.values()
        for each in self.inputs:
            parts = (each.bioavailability, each.lag, each.rate, each.duration)
            yield from (part for part in parts if part is not None)

    def model(self, endpoints: Sequence[Endpoint], first: Sequence[Statement] = ()) -> Model:
        """The code runs before a dose, for its modifiers, and again with the new amounts."""
        if names_in(*self._modifiers()) & dependents(self.code, self.changes):
            raise Unsupported(
                "A bioavailability, lag, rate, duration or initial value that depends on an"
                " amount in the system is not supported."
            )
        code = (*first, *self.code)
        again = (*self.before_observing, *code) if self.before_observing else ()
        return Model(
            response=observed.response(endpoints),
            setup=code,
            dynamics=code,
            observation=(*again, observed.prediction(endpoints)),
            compartments=tuple(
                Compartment(amount, change, self.initial.get(amount, ZERO))
                for amount, change in self.changes.items()
            ),
            inputs=tuple(self.inputs),
            time=TIME.name,
        )


def require_defined(free: Mapping[str, int], given: Collection[str], file: Path) -> None:
    """Names in angle brackets are the readers' own, and no model's text can hold one."""
    for name in (each for each in free if each not in given and not each.startswith("<")):
        place = f"{file.name}, line {free[name]}" if free[name] else file.name
        raise Unsupported(
            f"The model reads {quoted(name)} ({place}), which is no parameter, no column that it"
            " is given, and not computed before."
        )
