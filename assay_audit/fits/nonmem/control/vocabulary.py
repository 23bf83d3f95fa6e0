"""What the names of abbreviated code stand for: $INPUT, $ABBREVIATED and labels."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Self

from assay_audit.fits.nonmem.control.parameters import MAX_PARAMETERS
from assay_audit.fits.nonmem.control.stream import Control, Option
from assay_audit.fits.nonmem.control.text import upper
from assay_audit.model.parameters import Parameters

_RANGE = re.compile(r"(\d{1,4})(?:\s*(?:TO|:)\s*(\d{1,4})(?:\s*BY\s*(-?[1-9]\d{0,3}))?)?")
_VECTORS = ("THETA", "ETA", "EPS", "ERR", "A", "DADT", "A_0")


@dataclass
class Vocabulary:
    columns: Mapping[str, str]
    """Each data item, under both its names if it has a synonym, to the name of its column."""
    sizes: dict[str, int] = field(default_factory=dict)
    """The length of each array whose length is known."""
    subscripts: dict[tuple[str, str], int] = field(default_factory=dict)
    """Such as ('THETA', 'CL'): 1."""
    selections: dict[tuple[str, str], tuple[str, list[int]]] = field(default_factory=dict)
    """Such as ('ETA', 'OCC_CL'): the column OCC, whose values 1, 2... choose from these etas."""
    replacements: dict[str, Option] = field(default_factory=dict)
    integers: set[str] = field(default_factory=set)
    protected: bool = False

    @classmethod
    def of(
        cls,
        control: Control,
        columns: Mapping[str, str],
        parameters: Parameters,
        compartments: Sequence[str],
        most_records: int,
    ) -> Self:
        """`most_records` is that of one individual, for arrays that are sized by NO."""
        vocabulary = cls(columns, {"CORRL2": min(most_records, MAX_PARAMETERS)})
        vocabulary._add_labels(parameters, compartments)
        for record in control.all("ABBREVIATED"):
            mode = ""
            for option in record.options:
                if option.is_("REPLACE", "DECLARE", "FUNCTION", "VECTOR"):
                    mode = upper(option.key[:3])
                elif option.is_("PROTECT"):
                    vocabulary.protected = True
                elif mode == "REP":
                    vocabulary._replace(option)
                elif mode in ("DEC", "INT") and upper(option.key) in ("INTEGER", "DOWHILE"):
                    mode = "INT"
                elif mode in ("DEC", "INT"):
                    vocabulary._declare(option, integer=mode == "INT")
        return vocabulary

    def _add_labels(self, parameters: Parameters, compartments: Sequence[str]) -> None:
        labels = {"THETA": [each.label for each in parameters.theta]}
        for array, matrix in (("ETA", parameters.omega), ("EPS", parameters.sigma)):
            padded = (b.labels + ("",) * (len(b.names) - len(b.labels)) for b in matrix.blocks)
            labels[array] = [label for block in padded for label in block]
        labels |= {array: list(compartments) for array in ("A", "DADT", "A_0")}
        for array, names in labels.items():
            if names:
                self.sizes[array] = len(names)
            self.subscripts |= {(array, name): at for at, name in enumerate(names, 1) if name}

    def _declare(self, option: Option, *, integer: bool) -> None:
        name = upper(option.key)
        if re.fullmatch(r"\s*\d{1,4}\s*", option.index):
            self.sizes[name] = min(int(option.index), MAX_PARAMETERS)
        elif upper(option.index).strip() == "NO":
            self.sizes[name] = self.sizes["CORRL2"]
        if integer:
            self.integers.add(name)

    def _replace(self, option: Option) -> None:
        array = upper(option.key)
        if array not in _VECTORS or not option.index:
            self.replacements[array + (f"({upper(option.index)})" if option.index else "")] = option
            return
        array = "EPS" if array == "ERR" else array
        labels, numbers = upper(option.index).replace(",", " ").split(), _numbers(option.items)
        if len(labels) == 1 and len(numbers) > 1:
            words = [labels[0], *labels[0].split("_")]
            if column := next((self.columns[w] for w in words if w in self.columns), None):
                self.selections[array, labels[0]] = (column, numbers)
        else:
            self.subscripts |= {(array, k): n for k, n in zip(labels, numbers, strict=False)}


def _numbers(text: str) -> list[int]:
    """A list such as '4, 7' or '4 TO 10 BY 3'."""
    numbers: list[int] = []
    for first, last, step in _RANGE.findall(upper(text)):
        start, stop = int(first), int(last or first)
        direction = 1 if stop >= start else -1
        numbers += range(start, stop + direction, direction * abs(int(step or 1)))
    return numbers[:MAX_PARAMETERS]
