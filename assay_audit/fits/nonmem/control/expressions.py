"""Expressions of abbreviated code, translated with the place of each."""

from dataclasses import dataclass, field

from lark import Token

from assay_audit.core.wording import quoted
from assay_audit.fits.nonmem.control.functions import applied, is_function, operated, selected
from assay_audit.fits.nonmem.control.parameters import MAX_PARAMETERS
from assay_audit.fits.nonmem.control.text import Node, Source, fortran_number, upper
from assay_audit.fits.nonmem.control.vocabulary import Vocabulary
from assay_audit.model.syntax import Covariance, Expression, Function, Name, Number, call

MAX_DEPTH = 150
Span = tuple[int, int]

# What NONMEM's own variables hold while it estimates.
_IN_ESTIMATION = {"ICALL": 2, "COMACT": 0, "NPDE_MODE": 0, "A_0FLG": 1, "IREP": 0, "NREP": 0}
_RANDOM_VECTORS = {"THETA": "THETA", "ETA": "OMEGA", "EPS": "SIGMA"}


def subtrees(node: Node) -> list[Node]:
    return [each for each in node.children if not isinstance(each, Token)]


@dataclass
class Translator:
    source: Source
    vocabulary: Vocabulary
    unknowns: dict[str, str] = field(default_factory=dict)
    """Names that stand for what cannot be computed, each with a sentence on why."""
    first_use: dict[str, int] = field(default_factory=dict)
    _spans: dict[int, tuple[Expression, Span]] = field(default_factory=dict)
    _expanding: list[str] = field(default_factory=list)

    def span(self, expression: Expression) -> Span | None:
        """Where this very expression is written."""
        return self._spans[id(expression)][1] if id(expression) in self._spans else None

    def parse(self, text: str, start: int, record: str) -> Node:
        """One statement. Its tree's positions count from `start`."""
        tree = self.source.parse("code", upper(text), start, record)
        level = [tree]
        for _ in range(MAX_DEPTH):
            if not (level := [child for node in level for child in subtrees(node)]):
                return tree
        cause = f"the statement nests more than {MAX_DEPTH} operations, which is the limit."
        raise self.source.error(start, cause, "Split it into several statements.")

    def unknown(self, place: int, feature: str) -> Name:
        name = f"unknown {len(self.unknowns)}"
        self.unknowns[name] = self.source.unsupported(place, feature)
        return Name(name)

    def expression(self, node: Node, start: int) -> Expression:
        if node.data == "group":
            return self.expression(subtrees(node)[0], start)
        result = self._build(node, start)
        span = (start + node.meta.start_pos, start + node.meta.end_pos)
        if not self._expanding:
            self._spans[id(result)] = (result, span)
        if isinstance(result, Name):
            self.first_use.setdefault(result.name, span[0])
        return result

    def _build(self, node: Node, start: int) -> Expression:
        word = str(next(each for each in node.children if isinstance(each, Token)))
        place = start + node.meta.start_pos
        if node.data == "number":
            return Number(fortran_number(word))
        if node.data == "name":
            return self._name(word, place)
        if node.data == "call" and not is_function(word):
            return self._element(word, subtrees(node), start, place)
        operands = [self.expression(each, start) for each in subtrees(node)]
        protected = self.vocabulary.protected
        if node.data == "binary":
            return operated(word, operands[0], operands[1], protected=protected)
        if node.data == "unary":
            return {"-": -operands[0], "+": operands[0]}.get(word) or call(Function.NOT, *operands)
        if result := applied(word, operands, protected=protected):
            return result
        cause = f"{word} cannot take {len(operands)} arguments."
        raise self.source.error(place, cause, "Check its brackets and commas.")

    def _name(self, name: str, place: int) -> Expression:
        if name in self.vocabulary.replacements and name not in self._expanding:
            return self._replacement(name, place)
        if name in _IN_ESTIMATION:
            return Number(_IN_ESTIMATION[name])
        return Name(self.vocabulary.columns.get(name, name))

    def _replacement(self, name: str, place: int) -> Expression:
        option = self.vocabulary.replacements[name]
        text = option.value + (f"({option.items})" if option.items else "")
        if "," in option.value or len(self._expanding) > 2:
            return self.unknown(place, f"The replacement of {name} by {quoted(text)}")
        self._expanding.append(name)
        statement = self.parse(f"X={text}", option.place, "ABBREVIATED")
        result = self.expression(subtrees(statement)[1], option.place)
        self._expanding.pop()
        return result

    def _element(self, array: str, nodes: list[Node], start: int, place: int) -> Expression:
        array = {"ERR": "EPS", "A_INITIAL": "A_0"}.get(array, array)
        label = str(nodes[0].children[0]) if nodes[0].data == "name" else ""
        if f"{array}({label})" in self.vocabulary.replacements.keys() - set(self._expanding):
            return self._replacement(f"{array}({label})", place)
        if (array, label) in self.vocabulary.selections:
            column, numbers = self.vocabulary.selections[array, label]
            options = {at: self._numbered(array, [n], place) for at, n in enumerate(numbers, 1)}
            return selected(Name(column), options)
        subscripts = [self.subscript(array, node, start) for node in nodes]
        whole = [
            int(each.value) for each in subscripts if isinstance(each, Number) and each.value < 1e9
        ]
        if len(whole) == len(subscripts):
            return self._numbered(array, whole, place)
        if len(subscripts) == 1 and array in self.vocabulary.sizes:
            positions = range(1, self.vocabulary.sizes[array] + 1)
            return selected(subscripts[0], {at: Name(f"{array}({at})") for at in positions})
        return self.unknown(place, f"The function or array {array}")

    def subscript(self, array: str, node: Node, start: int) -> Expression:
        array = {"OMEGA": "ETA", "SIGMA": "EPS"}.get(array, array)
        number = self.vocabulary.subscripts.get((array, str(node.children[0])))
        return Number(number) if number and node.data == "name" else self.expression(node, start)

    def _numbered(self, array: str, numbers: list[int], place: int) -> Expression:
        written = f"{array}({','.join(map(str, numbers))})"
        vector = {"OMEGA": "ETA", "SIGMA": "EPS"}.get(array, array)
        if vector in _RANDOM_VECTORS:
            size = self.vocabulary.sizes.get(vector, MAX_PARAMETERS)
            if not all(0 < each <= size for each in numbers) or len(numbers) > 1 + (
                vector != array
            ):
                record = _RANDOM_VECTORS[vector]
                cause = f"{written} is not among the values of ${record}."
                raise self.source.error(place, cause, f"Correct the number, or add to ${record}.")
        if vector == array:
            return Name(written)
        for number in numbers:
            self.first_use.setdefault(f"{vector}({number})", place)
        return Covariance(f"{vector}({numbers[0]})", f"{vector}({numbers[-1]})")
