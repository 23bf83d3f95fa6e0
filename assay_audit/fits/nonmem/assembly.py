"""The code blocks and the ADVAN of a control stream, put together as one model."""

import re
from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np

from assay_audit.core.arrays import Ints
from assay_audit.estimation.problem import Correlation, Mixture
from assay_audit.fits.nonmem.control.advans import Structure, changes
from assay_audit.fits.nonmem.control.expressions import Translator
from assay_audit.fits.nonmem.control.functions import combined, selected
from assay_audit.fits.nonmem.control.mixture import read_mixture
from assay_audit.fits.nonmem.control.refusals import refusals, user_subroutines
from assay_audit.fits.nonmem.control.statements import SIDE_EFFECT, Code, read_code
from assay_audit.fits.nonmem.control.stream import Control
from assay_audit.fits.nonmem.control.vocabulary import Vocabulary
from assay_audit.fits.nonmem.data.events import GROUP, NEW_TIME, OBSERVED, SUPPLIED, Study, is_on
from assay_audit.fits.nonmem.doubts import doubts, modifiers_read_the_dose
from assay_audit.model import flow
from assay_audit.model.events import Events
from assay_audit.model.model import ONE, ZERO, Compartment, Form, Input, Model, Switch
from assay_audit.model.parameters import Parameters
from assay_audit.model.syntax import Assign, Expression, Function, If, Name, Number, Statement, call

BOUNDS = ("YLO", "YUP")
_TIME = "solver time"
_SERIAL = re.compile(r"CORRL2\(\d+,(\d+)\)")
_PARAMETER = re.compile(r"(THETA|ETA|EPS)\(\d+\)")


@dataclass(frozen=True, eq=False)
class Coded:
    model: Model
    translator: Translator
    inputs: set[str]
    """The names that the likelihood depends on and that no statement sets."""
    unknowns: tuple[str, ...]
    """Names whose values cannot be computed."""
    unsupported: tuple[str, ...]
    opaque: str
    """Why not even the treatment of a single record can be told from the code."""
    is_likelihood: bool
    """Y is a likelihood on some records at least."""
    mixture: Mixture | None = None
    correlation: Correlation | None = None
    doubts: tuple[str, ...] = ()
    """Why an objective that is not reproduced would prove nothing."""
    modifiers_of_own_row: bool = False

    def events(self, study: Study, rows: Ints) -> Events:
        events = study.events(rows, self.inputs)
        if not self.modifiers_of_own_row:
            return events
        return replace(events, semantics=replace(events.semantics, modifiers_on_arrival=False))


def assemble(control: Control, study: Study, parameters: Parameters, form: Form) -> Coded:
    """`form` is what $ESTIMATION declares Y to be."""
    structure = study.structure
    labels = study.dataset.labels
    most = int(
        np.bincount(study.individual[study.samples & (study.individual >= 0)]).max(initial=1)
    )
    names = structure.names if structure else ()
    vocabulary = Vocabulary.of(control, labels, parameters, names, most)
    translator = Translator(control.source, vocabulary)
    own = user_subroutines(control)
    if not own:
        control.require("ERROR" if structure else "PRED")
    pk, des, error = (
        read_code(control.all(*names), translator) for names in (["PK"], ["DES"], ["ERROR", "PRED"])
    )
    everything = [*pk.statements, *des.statements, *error.statements]
    random = _random(everything, ["F"] if structure else [])
    defined = flow.assigned(pk.statements) | set(labels.values())
    observation = _on_each_row(error, random - defined)
    if error.calls == 0 and _carried(error.statements):
        observation = (If(call(Function.EQUAL, Name("EVID"), 0), observation),)
    flags = (
        Assign(name, Number(value))
        for name, value in (("F_FLAG", 0), ("YLO", -np.inf), ("YUP", np.inf))
        if name not in defined
    )
    model = Model(
        response=Name("Y"),
        observation=(*flags, *observation),
        form=Number(form) if form else Name("F_FLAG"),
        time=_TIME,
    )
    if structure:
        setup = _when_called(pk, _on_each_row(pk, _random(pk.statements, [])))
        equations = _on_each_row(des, random - defined)
        model = _with_system(replace(model, setup=setup), study, equations, defined)
    coded = _with_mixture(_checked(model, control, study, translator, own), control, study)
    blocks = (*model.setup, *model.dynamics, *model.observation)
    live = flow.reachable(flow.sources(blocks), _roots(model))
    return replace(
        coded,
        correlation=_correlation(model, study),
        doubts=tuple(doubts(model, pk, des, study, live)),
        modifiers_of_own_row=modifiers_read_the_dose(model, pk, study),
    )


def _correlation(model: Model, study: Study) -> Correlation | None:
    serial: dict[int, list[str]] = {}
    for name in dict.fromkeys(each.name for each, _ in flow.assignments(model.observation)):
        if found := _SERIAL.fullmatch(name):
            serial.setdefault(int(found[1]) - 1, []).append(name)
    if not (serial or study.has_groups):
        return None
    return Correlation(GROUP, {block: tuple(names) for block, names in serial.items()})


def _with_mixture(coded: Coded, control: Control, study: Study) -> Coded:
    if not (record := control.first("MIX")):
        return coded
    mixture, read = read_mixture(control, coded.translator)
    unknown = [x for x in sorted(read) if not study.has(x) and not _PARAMETER.fullmatch(x)]
    if mixture is None or unknown:
        feature = f"{unknown[0]} in $MIX" if unknown else "An NSPOP that is no constant"
        return replace(coded, unsupported=(*coded.unsupported, record.unsupported(feature)))
    return replace(coded, mixture=mixture, inputs=coded.inputs | read)


def _random(statements: list[Statement], roots: list[str]) -> set[str]:
    """The variables that these statements compute from random effects, amounts or the roots."""
    links = flow.reversed_links(flow.sources(statements, through_conditions=False))
    return flow.reachable(
        links, [*roots, *(x for x in links if x.startswith(("ETA(", "EPS(", "A(")))]
    )


def _carried(statements: list[Statement]) -> set[str]:
    """The variables that a block reads before it assigns them."""
    return flow.read_first(statements).keys() & flow.assigned(statements)


def _on_each_row(code: Code, random: set[str]) -> tuple[Statement, ...]:
    """A random variable is 0 where no condition sets it, unless the code refers back to it."""
    # A constant that starts a recursion, as in IF (NEWIND.NE.2) SUM=0, does not define it.
    defining: list[Statement] = [
        Assign(each.name, combined(Function.ADD, [each.expression, *conditions]))
        for each, conditions in flow.assignments(code.statements)
        if each.name not in random or flow.names_in(each.expression) & random
    ]
    kept = {e.name for e, _ in flow.assignments(code.statements) if e.expression == Name(e.name)}
    sometimes = flow.assigned(code.statements) - flow.always_assigned(code.statements)
    zeroed = (sometimes & (random | {"Y"})) - _carried(defining) - kept
    names = sorted(name for name in zeroed if not name.startswith("A_0("))
    return (*(Assign(name, ZERO) for name in names), *code.statements)


def _when_called(pk: Code, statements: tuple[Statement, ...]) -> tuple[Statement, ...]:
    if pk.calls == 1:
        return (If(call(Function.LESS, Name("NEWIND"), 2), statements),)
    return (If(Name(NEW_TIME), statements),) if pk.calls == 0 else statements


def _first_defined(defined: Collection[str], *names: str) -> Expression | None:
    return next((Name(name) for name in names if name in defined), None)


def _with_system(
    model: Model, study: Study, des: tuple[Statement, ...], defined: set[str]
) -> Model:
    structure = study.structure
    assert structure
    rates = changes(structure, defined)
    dynamics: list[Statement] = []
    if structure.has_equations:
        dynamics = [Assign(f"DADT({n})", ZERO) for n in range(1, structure.output)]
        if "T" not in defined | flow.assigned(des):
            dynamics.append(Assign("T", Name(_TIME)))
        dynamics += des
    read = set().union(*flow.sources([*model.setup, *model.observation]).values())
    uses_output = (study.compartment[study.rows] == structure.output).any()
    if uses_output or f"A({structure.output})" in read:
        fraction = _first_defined(defined, "F0", "FO", f"F{structure.output}") or ONE
        rates.append(-fraction * combined(Function.ADD, rates))
    compartments = tuple(
        Compartment(
            f"A({n})",
            rate * Name(is_on(n)) if n in study.switched else rate,
            _first_defined(defined, f"A_0({n})") or ZERO,
        )
        for n, rate in enumerate(rates, 1)
    )
    times = sorted(name for name in defined if name.startswith("MTIME("))
    return replace(
        model,
        dynamics=tuple(dynamics),
        observation=(Assign("F", _scaled_amount(study, structure, defined)), *model.observation),
        compartments=compartments,
        inputs=tuple(_input(route, defined) for route in study.routes),
        switches=tuple(Switch(name.replace("MTIME", "MPAST"), Name(name)) for name in times),
    )


def _input(route: int, defined: set[str]) -> Input:
    fraction, lag, rate, duration = (
        _first_defined(defined, f"{stem}{route}") for stem in ("F", "ALAG", "R", "D")
    )
    return Input(route, route - 1, fraction or ONE, lag or ZERO, rate, duration)


def _scaled_amount(study: Study, structure: Structure, defined: set[str]) -> Expression:
    options: dict[int, Expression] = {}
    for n in np.unique(study.observed[study.dataset.retained]).tolist():
        is_central = n == structure.observed and structure.names[n - 1] == "CENTRAL"
        scale = _first_defined(
            defined, f"S{n}", *["SC"] * is_central, *["S0"] * (n == structure.output)
        )
        options[n] = Name(f"A({n})") / (scale or ONE)
    return next(iter(options.values())) if len(options) == 1 else selected(Name(OBSERVED), options)


def _roots(model: Model) -> set[str]:
    """What the likelihood reads at the end of the code."""
    parts = [model.response, model.form, *(switch.time for switch in model.switches)]
    parts += [part for each in model.compartments for part in (each.change, each.initial)]
    modifiers = [
        part for i in model.inputs for part in (i.bioavailability, i.lag, i.rate, i.duration)
    ]
    return flow.names_in(*parts, *modifiers) | {*BOUNDS, SIDE_EFFECT}


def essence(model: Model) -> str:
    """A text that is the same for two models that compute the same likelihood in the same way."""
    blocks = (model.setup, model.dynamics, model.observation)
    live = flow.reachable(flow.sources(sum(blocks, ())), _roots(model))
    code = [flow.rewritten(block, lambda a: a if a.name in live else None) for block in blocks]
    return re.sub(r"line=\d+", "", repr((code, model.compartments, model.inputs, model.form)))


def _checked(
    model: Model, control: Control, study: Study, translator: Translator, own: list[str]
) -> Coded:
    links = flow.sources([*model.setup, *model.dynamics, *model.observation])
    serial = set(filter(_SERIAL.fullmatch, links))
    live = flow.reachable(links, _roots(model) | serial)
    given = {*study.dataset.positions, *SUPPLIED, _TIME, SIDE_EFFECT}
    given |= {each.amount for each in model.compartments} | {s.passed for s in model.switches}
    given |= {is_on(n) for n in range(len(model.compartments) + 1)}
    declared = translator.vocabulary.sizes.keys() - {"A", "DADT", "A_0"}
    unknowns = {
        name: translator.unknowns.get(name) or _undefined(name, control, translator)
        for name in sorted(live - given - links.keys())
        if not _PARAMETER.fullmatch(name) and name.partition("(")[0] not in declared
    }
    assigned = {name: translator.first_use.get(name, 0) for name in links}
    features = [*own, *unknowns.values(), *refusals(control, assigned, study.dataset.labels)]
    features += study.unsupported()
    if any(name.startswith("ETA(") for name in flow.reachable(links, serial)):
        place = translator.first_use.get(min(serial), 0)
        features.append(control.source.unsupported(place, "A CORRL2 that depends on an eta"))
    flags = (each for each, _ in flow.assignments(model.observation) if each.name == "F_FLAG")
    is_likelihood = model.form != Name("F_FLAG") or any(each.line for each in flags)
    if not (is_likelihood or control.all("SIGMA", "MSFI")) and (
        step := control.first("ESTIMATION")
    ):
        features.append(step.unsupported("A model without $SIGMA, as for one subject's data,"))
    hidden = flow.sources(model.observation).get(SIDE_EFFECT, set()) & unknowns.keys()
    opaque = [unknowns[name] for name in sorted(hidden)] + own + [unknowns.get("Y", "")]
    inputs = live - links.keys() | (live & given)
    unsupported = tuple(dict.fromkeys(features))
    return Coded(model, translator, inputs, tuple(unknowns), unsupported, opaque[0], is_likelihood)


def _undefined(name: str, control: Control, translator: Translator) -> str:
    file = control.source.path.name
    if name not in translator.first_use:
        return f"The model needs {name}, which {file} does not define."
    line = control.source.line(translator.first_use[name])
    return f"{name} is neither defined nor a supported variable of NONMEM ({file}, line {line})."
