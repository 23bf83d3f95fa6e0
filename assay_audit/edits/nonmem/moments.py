"""Statements that give a record's mean and SD, from those that give it its Y.

NONMEM linearises Y in the epsilons. Each assignment that holds one gets companions for its value
at 0 and for its slopes, under the same conditions, so that any error model is followed.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import combinations

from assay_audit.edits.edit import Edit
from assay_audit.edits.nonmem.lines import bracketed
from assay_audit.edits.nonmem.statements import Written
from assay_audit.fits.nonmem.probing.recording import ProbedStream
from assay_audit.model import flow
from assay_audit.model.syntax import Assign, Call, Expression, Function, Name

MEAN, SD = "BQL_MEAN", "BQL_SD"


class Unconvertible(Exception):
    """Why the code needs a person, as a sentence."""


def moment_edits(code: ProbedStream, statements: list[Written]) -> list[Edit]:
    def holder(place: int) -> Written:
        for each in statements:
            if each.span[0] <= place < each.span[1]:
                return each
        raise Unconvertible("The residual error is not written in $ERROR or $PRED.")

    bench, text = code.probed.bench, code.study.dataset.control.source.text
    edits = []
    for density in code.probed.branch.normal.densities:
        mean, divisor = (bench.sites.by_name[x].span for x in (density.mean, density.divisor))
        if mean is None or divisor is None:
            raise Unconvertible("The mean of the density that the code writes out has no name.")
        spread = _times("0.5" if density.scale != 1 else "1", text[slice(*divisor)])
        edits.append(holder(mean[0]).beside(f"{MEAN} = {text[slice(*mean)]}"))
        edits.append(
            holder(divisor[0]).beside(f"{SD} = {'ABS' if density.power == 1 else 'SQRT'}({spread})")
        )
    linearised = _Linearised(code)
    for each, _ in flow.assignments(bench.coded.model.observation):
        if each.line and linearised.is_random(each.expression) and each.name in bench.upstream:
            span = bench.coded.translator.span(each.expression)
            edits.append(holder(span[0] if span else -1).beside(*linearised.companions(each)))
    if not edits:
        raise Unconvertible("The code has no normal residual error from which to take an SD.")
    return edits


def _times(a: str, b: str) -> str:
    if "0" in (a, b):
        return "0"
    return b if a == "1" else a if b == "1" else f"{bracketed(a)}*{bracketed(b)}"


def _plus(a: str, b: str) -> str:
    return b if a == "0" else a if b == "0" else f"{a} + {bracketed(b) if b[0] == '-' else b}"


def _minus(a: str, b: str) -> str:
    return a if b == "0" else f"{'' if a == '0' else a + ' '}-{bracketed(b)}"


def _over(a: str, b: str) -> str:
    return a if a == "0" or b == "1" else f"{bracketed(a)}/{bracketed(b)}"


def _applied(function: Function, x: str) -> str:
    return "1" if (function, x) == (Function.EXP, "0") else f"{function.name}({x})"


_LINEAR: dict[Function, Callable[[str, str], str]] = {
    Function.ADD: _plus,
    Function.SUBTRACT: _minus,
    Function.NEGATE: lambda a, _: _minus("0", a),
}
"""These combine slopes as they combine values."""


@dataclass
class _Linearised:
    code: ProbedStream
    _epsilons: dict[str, list[str]] = field(default_factory=dict)
    """Those that each variable holds."""

    def __post_init__(self) -> None:
        bench = self.code.probed.bench
        links = flow.sources(bench.coded.model.observation, through_conditions=False)
        names = bench.parameters.sigma.names
        self._read = set().union(*(links[x] for x in links.keys() & bench.upstream))
        for name in (*names, *links):
            if held := [x for x in names if x in flow.reachable(links, [name])]:
                self._epsilons[name] = held

    def is_random(self, expression: Expression) -> bool:
        return not flow.names_in(expression).isdisjoint(self._epsilons)

    def companions(self, each: Assign) -> Iterator[str]:
        value = self._value(each.expression)
        slopes = {x: self._slope(each.expression, x) for x in self._epsilons[each.name]}
        if each.name == "Y":
            yield from (f"{MEAN} = {value}", f"{SD} = {self._sd(slopes)}")
        if each.name != "Y" or "Y" in self._read:
            yield from (f"{_name(each.name, x)} = {slope}" for x, slope in slopes.items())
            yield f"{_name(each.name)} = {value}"

    def _sd(self, slopes: dict[str, str]) -> str:
        sigma = self.code.probed.bench.parameters.sigma
        place = {name: at for at, name in enumerate(sigma.names)}
        fixed = {name for block in sigma.blocks if block.fixed for name in block.names}

        def covariance(a: str, b: str) -> str:
            value = sigma.matrix[place[a], place[b]]
            if (a in fixed and value in (0, 1)) or (a != b and value == 0):
                return f"{value:.0f}"
            return f"SIGMA({place[b] + 1},{place[a] + 1})"

        used = {name: slope for name, slope in slopes.items() if slope != "0"}
        if len(used) == 1:
            ((name, slope),) = used.items()
            root = covariance(name, name)
            return _times(
                slope if slope == "1" else f"ABS({slope})",
                root if root in "01" else f"SQRT({root})",
            )
        terms = [
            covariance(name, name)
            if slope == "1"
            else f"{bracketed(slope)}**2*{covariance(name, name)}"
            for name, slope in used.items()
        ]
        terms += [
            f"2*{bracketed(used[a])}*{bracketed(used[b])}*{covariance(a, b)}"
            for a, b in combinations(used, 2)
            if covariance(a, b) != "0"
        ]
        return f"SQRT({' + '.join(terms)})"

    def _value(self, expression: Expression) -> str:
        if not self.is_random(expression):
            if (span := self.code.probed.bench.coded.translator.span(expression)) is None:
                raise Unconvertible("The residual error uses a function that cannot be followed.")
            return self.code.study.dataset.control.source.text[slice(*span)]
        if isinstance(expression, Name):
            return "0" if expression.name.startswith("EPS(") else _name(expression.name)
        assert isinstance(expression, Call)
        a, b = (*map(self._value, expression.arguments), "")[:2]
        if linear := _LINEAR.get(expression.function):
            return linear(a, b)
        match expression.function:
            case Function.MULTIPLY:
                return _times(a, b)
            case Function.DIVIDE:
                return _over(a, b)
            case Function.EXP | Function.LOG | Function.LOG10 | Function.SQRT:
                return _applied(expression.function, a)
        raise Unconvertible(f"An epsilon inside {expression.function.name} cannot be followed.")

    def _slope(self, expression: Expression, epsilon: str) -> str:
        if not any(epsilon in self._epsilons.get(x, ()) for x in flow.names_in(expression)):
            return "0"
        if isinstance(expression, Name):
            return "1" if expression.name == epsilon else _name(expression.name, epsilon)
        assert isinstance(expression, Call)
        a, b = (*map(self._value, expression.arguments), "")[:2]
        da, db = (*(self._slope(x, epsilon) for x in expression.arguments), "")[:2]
        if linear := _LINEAR.get(expression.function):
            return linear(da, db)
        match expression.function:
            case Function.MULTIPLY:
                return _plus(_times(da, b), _times(a, db))
            case Function.DIVIDE:
                return _over(_minus(da, _times(_over(a, b), db)), b)
            case Function.EXP:
                return _times(_applied(Function.EXP, a), da)
            case Function.SQRT:
                return _over(da, f"2*SQRT({a})")
        return _over(da, a if expression.function is Function.LOG else f"LOG(10)*{bracketed(a)}")


def _name(variable: str, epsilon: str = "") -> str:
    return f"BQL_{variable[:12]}_{epsilon[4:-1] or 0}"
