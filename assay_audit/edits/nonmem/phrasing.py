"""NM-TRAN text that gives wanted values on the rows of a run."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np

from assay_audit.core.arrays import Bools, Floats
from assay_audit.core.wording import number
from assay_audit.data.options import Scale
from assay_audit.data.scales import to_concentration
from assay_audit.fits.nonmem.data.events import Study
from assay_audit.fits.nonmem.data.filters import fortran_numbers
from assay_audit.fits.nonmem.data.naming import role_of
from assay_audit.fits.nonmem.probing.bench import Changes, same
from assay_audit.fits.nonmem.probing.probe import Probed
from assay_audit.fits.treatments import same_limit
from assay_audit.model import flow

_MOST_CASES = 8
_LOG = {"linear": "{}", "log": "LOG({})", "log10": "LOG10({})"}


def logged(text: str, scale: Scale) -> str:
    return _LOG[scale].format(text)


@dataclass(frozen=True, eq=False)
class Phrasing:
    """Arrays have one entry per row that NONMEM gets."""

    study: Study
    probed: Probed
    scale: Scale

    @cached_property
    def _items(self) -> dict[str, Floats]:
        """The numeric items by the name that code uses, those that name an assay first."""
        dataset, found = self.study.dataset, {}
        order = ("limit", "status", "assay", "analyte", "lab", "period", "study", "matrix")
        for name in sorted(dataset.positions, key=lambda n: (*order, role_of(n)).index(role_of(n))):
            values = fortran_numbers(dataset.column(name))[self.study.rows]
            if name not in ("ID", "TIME", "DV", "AMT") and not np.isnan(values).any():
                found[name] = values
        return found

    def limit(self, right: Floats, rows: Bools, *, as_concentration: bool = False) -> str | None:
        """One expression for the limit of these rows."""
        scale = "linear" if as_concentration else self.scale
        amounts = to_concentration(right[rows], self.scale)
        for name, values in self._items.items():
            if len(set(amounts)) > 1 or role_of(name) == "limit":
                if same_limit(values[rows], amounts).all():
                    return logged(name, scale)
                if not as_concentration and same_limit(values[rows], right[rows]).all():
                    return name
        return (
            logged(number(amounts[0]), scale) if np.allclose(amounts, amounts[0], atol=0) else None
        )

    def limit_cases(
        self, right: Floats, rows: Bools, target: str, *, as_concentration: bool = False
    ) -> list[str]:
        """Statements that give `target` the limit, if one or two items tell the limits apart."""
        amounts = to_concentration(right[rows], self.scale)
        for names in self._keys():
            cases = np.unique(
                np.column_stack([*(self._items[n][rows] for n in names), amounts]), axis=0
            )
            if (
                len(cases) <= _MOST_CASES
                and len(np.unique(cases[:, :-1], axis=0)) == len(cases)
                and not np.isnan(cases).any()
            ):
                tests = (
                    ".AND.".join(f"{n}.EQ.{number(v)}" for n, v in zip(names, case, strict=False))
                    for case in cases
                )
                values = (
                    logged(number(case[-1]), "linear" if as_concentration else self.scale)
                    for case in cases
                )
                return [
                    f"IF ({test}) {target} = {value}"
                    for test, value in zip(tests, values, strict=True)
                ]
        return []

    def _keys(self) -> Iterator[tuple[str, ...]]:
        names = [
            name
            for name, values in self._items.items()
            if 1 < len(np.unique(values)) <= _MOST_CASES and role_of(name) != "status"
        ]
        yield from ((name,) for name in names)
        yield from combinations(names[:_MOST_CASES], 2)

    def test(self, wanted: Bools, others: Bools, preferred: set[str]) -> str | None:
        """A condition that holds on the wanted rows and on none of the others."""
        for name in sorted(self._items, key=lambda each: each not in preferred):
            ours, theirs = (np.unique(self._items[name][rows]) for rows in (wanted, others))
            if not 0 < len(ours) <= 3 or np.isin(ours, theirs).any():
                continue
            if len(ours) == 1:
                return f"{name}.EQ.{number(ours[0])}"
            return f"({'.OR.'.join(f'{name}.EQ.{number(each)}' for each in ours)})"
        return None

    def variable(self, wanted: Floats, rows: Bools, before: int, changes: Changes) -> str | None:
        """A variable that has these values at every setting, and is set before that line."""
        bench = self.probed.bench
        last = {
            each.name: each.line
            for each, _ in flow.assignments(
                (*bench.coded.model.setup, *bench.coded.model.observation)
            )
        }
        names = [
            name
            for name, line in last.items()
            if line < before and name != "Y" and bench.can_show(name)
        ][::-1][:100]
        traces = bench.run(changes, names=names).traces
        for name in names:
            if same(np.array([each.values[name] for each in traces]), wanted)[rows].all():
                return name
        return None

    def sd(self, rows: Bools, before: int, changes: Changes) -> str | None:
        """An expression for the SD of the quantified branch."""
        normal, bench = self.probed.branch.normal, self.probed.bench
        sd = normal.moments(normal.seen)[1]
        if name := self.variable(sd, rows, before, changes):
            return name
        if name := self.variable(sd * sd, rows, before, changes):
            return f"SQRT({name})"
        for at in range(len(bench.parameters.sigma.names)):
            spread = np.sqrt([[each.parameters.sigma.matrix[at, at]] for each in bench.settings])
            root = f"SQRT(SIGMA({at + 1},{at + 1}))"
            if same(sd, spread)[rows].all():
                return root
            if name := self.variable(sd / spread, rows, before, changes):
                return f"{name}*{root}"
        return None
