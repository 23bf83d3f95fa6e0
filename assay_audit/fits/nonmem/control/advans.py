"""PREDPP's library: the compartments of each ADVAN, and its rate constants under each TRANS."""

import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass

from assay_audit.fits.nonmem.control.stream import Control, abbreviates
from assay_audit.fits.nonmem.control.text import upper
from assay_audit.model.compartments import Disposition, from_clearances, from_exponents, return_rate
from assay_audit.model.model import Flow, net_flows
from assay_audit.model.syntax import Expression, Name

MAX_COMPARTMENTS = 999
# Whether there is a depot, and how many peripheral compartments.
_CLASSIC = {1: (0, 0), 2: (1, 0), 3: (0, 1), 4: (1, 1), 10: (0, 0), 11: (0, 2), 12: (1, 2)}
_GENERAL_LINEAR = (5, 7)
_TRANS = {0: (1, 2), 1: (1, 3, 4, 5, 6), 2: (1, 4, 6)}
_RATE_CONSTANT = re.compile(r"K(\d+)T(\d+)|K(\d{2,6})")


@dataclass(frozen=True)
class Structure:
    """Compartments are numbered from 1, and the output compartment comes after them."""

    advan: int
    trans: int
    names: tuple[str, ...]
    dosed: int
    observed: int
    initially_off: frozenset[int] = frozenset()

    @property
    def output(self) -> int:
        return len(self.names) + 1

    @property
    def has_equations(self) -> bool:
        return self.advan not in (*_CLASSIC, *_GENERAL_LINEAR)


def read_structure(control: Control) -> Structure | None:
    """None for a model without PREDPP."""
    chosen: dict[str, int] = {}
    for record in control.all("SUBROUTINES"):
        for kind, number in re.findall(r"\b(ADVAN|TRANS)\s*=?\s*(\d{1,2})\b", upper(record.body)):
            chosen[kind] = int(number)
    if control.first("PRED") or not (chosen or control.first("PK")):
        return None
    advan, trans = chosen.get("ADVAN", 1), chosen.get("TRANS", 1)
    if advan not in _CLASSIC:
        return _general(control, advan)
    depot, peripherals = _CLASSIC[advan]
    if trans not in _TRANS[peripherals]:
        place, cause = control.require("SUBROUTINES").start, f"ADVAN{advan} has no TRANS{trans}."
        raise control.source.error(place, cause, "Choose one of its own, such as TRANS1.")
    names = ("DEPOT",) * depot + ("CENTRAL",) + ("PERIPH",) * peripherals
    return Structure(advan, trans, names, dosed=1, observed=1 + depot)


def _general(control: Control, advan: int) -> Structure:
    listed: list[list[str]] = []
    stated = 0
    for record in control.all("MODEL"):
        given = record.value("NCOMPARTMENTS", "NCM", "NCOMPS") or ""
        stated = int(given) if re.fullmatch(r"\d{1,3}", given) else stated
        for option in record.options:
            if option.is_("COMPARTMENT"):
                text = upper(f"{option.index} {option.value} {option.items}")
                listed.append(re.findall(r"\"[^\"]*\"|'[^']*'|[^\s,]+", text) or [""])
    size = max(stated, len(listed))
    if not 0 < size <= MAX_COMPARTMENTS:
        cause = f"ADVAN{advan} needs from 1 to {MAX_COMPARTMENTS} compartments in $MODEL."
        raise control.source.error(control.require("MODEL").start, cause, "List each with COMP.")
    listed += [[""]] * (size - len(listed))
    names = tuple(words[0].strip("'\"") for words in listed)

    def having(attribute: str) -> list[int]:
        found = (any(abbreviates(w, attribute) for w in words if len(w) > 3) for words in listed)
        return [number for number, has in enumerate(found, 1) if has]

    def default(attribute: str, name: str, *others: int) -> int:
        named = [number for number, each in enumerate(names, 1) if each == name]
        return [*having(attribute), *named, *others, 1][0]

    dosable = sorted(set(range(1, size + 1)) - set(having("NODOSE")))
    dosed, observed = default("DEFDOSE", "DEPOT", *dosable), default("DEFOBSERVATION", "CENTRAL")
    return Structure(advan, 1, names, dosed, observed, frozenset(having("INITIALOFF")))


def changes(structure: Structure, defined: Collection[str]) -> list[Expression]:
    """The derivative of each compartment's amount. `defined` are the names that $PK has."""
    numbers = range(1, structure.output)
    amounts: list[Expression] = [Name(f"A({number})") for number in numbers]
    if structure.has_equations:
        return [Name(f"DADT({number})") for number in numbers]
    if structure.advan == 10:
        return [-Name("VM") * amounts[0] / (Name("KM") + amounts[0])]
    if structure.advan in _GENERAL_LINEAR:
        return net_flows(amounts, _named_flows(defined, len(amounts)))
    depot, peripherals = _CLASSIC[structure.advan]

    def parameter(name: str) -> Expression:
        central = ("V", f"V{depot + 1}")  # NM-TRAN takes either name for the central volume.
        return Name(
            next((n for n in central if n in defined), name)
            if name in central and name not in defined
            else name
        )

    elimination, exchanges = _disposition(parameter, structure.trans, depot + 1, peripherals)
    flows = [Flow(0, 1, Name("KA"))] * depot + [Flow(depot, None, elimination)]
    for peripheral, (into, back) in enumerate(exchanges, depot + 1):
        flows += [Flow(depot, peripheral, into), Flow(peripheral, depot, back)]
    return net_flows(amounts, flows)


def _named_flows(defined: Collection[str], size: int) -> Iterator[Flow]:
    for name in sorted(defined):
        if not (found := _RATE_CONSTANT.fullmatch(name)):
            continue
        digits = found[3] or ""
        splits = [(digits[:at], digits[at:]) for at in range(1, len(digits))] or [
            (found[1], found[2])
        ]
        pairs = ((int(a), int(b)) for a, b in splits if b == "0" or not b.startswith("0"))
        for source, target in pairs:
            if 0 < source <= size and target <= size + 1 and source != target:
                yield Flow(source - 1, target - 1 if 0 < target <= size else None, Name(name))
                break


def _disposition(
    p: Callable[[str], Expression], trans: int, central: int, peripherals: int
) -> Disposition:
    others = range(central + 1, central + 1 + peripherals)
    if trans == 1:
        return Disposition(p("K"), [(p(f"K{central}{n}"), p(f"K{n}{central}")) for n in others])
    if trans in (2, 3):
        return from_clearances(p("CL"), p("V"), [(p("Q"), p("VSS") - p("V"))] * peripherals)
    if trans == 4:
        outer = [(p("Q" if peripherals == 1 else f"Q{n}"), p(f"V{n}")) for n in others]
        return from_clearances(p("CL"), p(f"V{central}"), outer)
    exponents = [p(name) for name in ("ALPHA", "BETA", "GAMMA")[: peripherals + 1]]
    if trans == 5:
        return from_exponents(exponents, [return_rate(p("ALPHA"), p("BETA"), p("AOB"))])
    return from_exponents(exponents, [p(f"K{n}{central}") for n in others])
