"""A model file's two blocks, and what can be said of its end points without running it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

from assay_audit.core.errors import InputError
from assay_audit.core.files import read_text
from assay_audit.data.options import Scale
from assay_audit.fits.declared.parsing import parse
from assay_audit.fits.declared.tree import MAX_MODEL_BYTES, NAME, Node

ARROWS = ("<-", "=")
LOGNORMAL = ("lnorm", "logn", "dlnorm", "dlogn")
_DISTRIBUTIONS = {
    *LOGNORMAL,
    *("add", "norm", "dnorm", "prop", "propT", "propF", "pow", "powT", "powF"),
    *("logitNorm", "probitNorm", "c"),
    *(
        prefix + name
        for prefix in ("", "d")
        for name in [
            "pois",
            "binom",
            "bern",
            "beta",
            "t",
            "chisq",
            "geom",
            "unif",
            "weibull",
            "cauchy",
            "nbinom",
            "nbinomMu",
        ]
    ),
    *("dexp", "df", "dgamma"),
}


@dataclass(frozen=True)
class Observed:
    """A line such as `cp ~ add(a) + prop(b) | central`."""

    variable: Node
    terms: list[Node]
    name: str
    """What the data call it."""

    @property
    def lognormal(self) -> bool:
        return any(term.head in LOGNORMAL for term in self.terms)


def as_observed(statement: Node) -> Observed | None:
    """None for other statements, such as `a ~ b`, which assigns without listing the variable."""
    if statement.head != "~":
        return None
    variable, right = statement.arguments
    distribution, *condition = right.operands("|")
    terms = distribution.operands("+")
    if variable.head != "ll" and not any(term.head in _DISTRIBUTIONS for term in terms):
        return None
    named = (*condition, variable, *(variable.arguments if variable.head == "ll" else ()))
    return Observed(variable, terms, next((n.text for n in named if n.text), "rxLinCmt"))


@dataclass(frozen=True)
class ModelFile:
    path: Path
    ini: tuple[Node, ...]
    statements: tuple[Node, ...]
    observed: tuple[Observed, ...]

    @classmethod
    def read(cls, path: Path) -> Self:
        grammar = Path(__file__).with_name("syntax.lark")
        language = "one model function with ini({...}) and model({...})"
        tree = parse(grammar, read_text(path, MAX_MODEL_BYTES), path, language)
        ini, statements = _block(tree, "ini"), _block(tree, "model")
        found = (as_observed(node) for each in statements for node in each.walk())
        observed = tuple(each for each in found if each)
        if not observed:
            raise InputError(
                path,
                "",
                "there is no model({...}) block with an error model.",
                "End the model block with a line such as: cp ~ add(add.sd) + prop(prop.sd)",
            )
        return cls(path, ini, statements, observed)

    @property
    def compartments(self) -> list[str]:
        """The names that the numbers of a CMT column stand for: amounts, then end points."""
        nodes = [node for each in self.statements for node in each.walk()]
        names = [n.arguments[0].name for n in nodes if n.head in ("dt", "cmt") and n.arguments]
        if any(node.head == "linCmt" for node in nodes):
            variables = {node.name.lower() for each in self.ini for node in each.walk()}
            variables |= {node.name.lower() for node in nodes}
            names = [*(["depot"] if "ka" in variables else []), "central", *names]
        return list(dict.fromkeys([*names, *(each.name for each in self.observed)]))

    @property
    def has_equations(self) -> bool:
        return any(node.head == "dt" for each in self.statements for node in each.walk())

    @property
    def scale(self) -> Scale | None:
        """The scale of the value column, where the model takes a logarithm."""
        if any(each.lognormal for each in self.observed):
            return "linear"
        scales = {self._scale_of(each.variable) for each in self.observed}
        return scales.pop() if len(scales) == 1 else None

    def _scale_of(self, node: Node) -> Scale | None:
        assigned = {
            each.arguments[0].name: each.arguments[1]
            for statement in self.statements
            for each in statement.walk()
            if each.head in ARROWS
        }
        while True:
            if node.head == NAME and node.name in assigned:
                node = assigned.pop(node.name)
            elif node.head in ("+", "-") and len(node.arguments) == 2:
                node = node.arguments[0]
            else:
                scales: dict[str, Scale] = {"log": "log", "log10": "log10"}
                return scales.get(node.head) if len(node.arguments) == 1 else None


def _block(tree: Node, name: str) -> tuple[Node, ...]:
    calls = [node for node in tree.walk() if node.head == name]
    if len(calls) > 1 or any([part.head for part in each.arguments] != ["{"] for each in calls):
        raise calls[-1].error(
            f"{name}() must stand once, with one block in braces.",
            "Write the final model alone: writeLines(deparse(as.function(fit$ui)), 'model.txt').",
        )
    return calls[0].arguments[0].arguments if calls else ()
