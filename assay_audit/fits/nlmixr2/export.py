"""The files of the exported folder."""

import math
import re
from functools import cached_property
from pathlib import Path

import numpy as np

from assay_audit.core.arrays import Floats
from assay_audit.core.errors import InputError
from assay_audit.core.wording import listing
from assay_audit.fits.declared.listings import Folder, Listing
from assay_audit.fits.declared.random_effects import Effect
from assay_audit.fits.rxode2.ini import Estimates
from assay_audit.model.parameters import Parameter

REMEDY = "Export the fit again, as docs/nlmixr2.md shows."
_MAX_COVARIANCES = 20_000


class Export(Folder):
    def required(self, name: str, given: Path | None, option: str) -> Path:
        path = given or self.folder / name
        if not given and not path.exists():
            remedy = f"Export the fit as docs/nlmixr2.md shows, or name the file with {option}."
            raise InputError(self.folder, "", f"the folder has no {name}.", remedy)
        self.inputs.append(path)
        return path

    @cached_property
    def printout(self) -> str:
        return re.sub(r"\x1b\[[0-9;]*m", "", self.text("print.txt"))

    @cached_property
    def method(self) -> str | None:
        """The estimation method, which only the printed fit names."""
        title = re.search(r"^\W*nlmixr(?:\W|2|²|<[^>\n]*>)* ([A-Za-z][^\n─]*)", self.printout, re.M)
        if title is None:
            return None
        if nodes := re.search(r"nAGQ=(\d+)", title[1]):
            return f"adaptive Gaussian quadrature with {nodes[1]} nodes"
        if "Laplace" in title[1]:
            return "Laplace"
        return re.split(r" \(| OBJF| --", title[1])[0].strip()

    @property
    def version(self) -> str | None:
        found = re.search(r"^nlmixr2est (\d[\d.]*)", self.printout, re.M)
        return found[1] if found else None

    @property
    def censors_by_laplace(self) -> bool:
        """From version 7, censOption = "laplace" gives censored records their true curvature."""
        return bool(re.search(r"^.*Censoring.*\(laplace\)", self.printout, re.M))

    @property
    def termination(self) -> str | None:
        found = re.search(r"Minimization message[^\n]*\n([^\n]*)", self.printout)
        return found[1].strip() or None if found else None

    def estimates(self, declared: Estimates) -> Estimates | None:
        """The final estimates, held against the names in the model and the other tables."""
        table = self.listing("iniDf.csv", "name", "est", "neta1", "neta2")
        if table is None:
            return None
        self._compare_fixed_effects(table)
        final = _read_estimates(table)
        ours, theirs = ({*each.theta, *each.random.effects} for each in (declared, final))
        if ours and ours != theirs:
            names = listing(sorted(ours ^ theirs))
            self.stale.append(f"The model and iniDf.csv differ in their parameters: {names}.")
            final.theta = declared.theta | final.theta
            final.random.effects = final.random.effects | {
                name: each for name, each in declared.random.effects.items() if name not in theirs
            }
        if final.random.effects and not final.random.levels:
            self._compare_variances(final)
        return final

    def _compare_fixed_effects(self, estimates: Listing) -> None:
        table = self.listing("parFixedDf.csv", "Estimate", "Back-transformed")
        if table is None:
            return
        names = table.texts(next(iter(table.table.columns)))
        self._compare(table, names, table.numbers("Estimate"), _by_name(estimates))

    def _compare_variances(self, final: Estimates) -> None:
        if (table := self.listing("omega.csv")) is None:
            return
        names = list(table.table.columns)[-len(table.table) :]
        variances = np.array([table.numbers(name)[row] for row, name in enumerate(names)])
        known = {name: each.variance for name, each in final.random.effects.items()}
        self._compare(table, names, variances, known)

    def _compare(
        self, table: Listing, names: list[str], values: Floats, known: dict[str, float]
    ) -> None:
        expected = np.array([known.get(name, np.nan) for name in names])
        differs = np.abs(values - expected) > 1e-4 * np.abs(expected) + 1e-9
        if differs.any():
            which = listing(np.array(names)[differs])
            self.stale.append(f"{table.path.name} and iniDf.csv give other estimates of {which}.")


def _by_name(table: Listing) -> dict[str, float]:
    return dict(zip(table.texts("name"), table.numbers("est").tolist(), strict=True))


def _read_estimates(table: Listing) -> Estimates:
    names, values = table.texts("name"), table.numbers("est")
    if (wrong := ~np.isfinite(values)).any():
        raise table.table.error(int(wrong.argmax()), "est", "the estimate is missing.", REMEDY)
    if len(names) > _MAX_COVARIANCES:
        raise InputError(table.path, "", f"there are over {_MAX_COVARIANCES:,} estimates.", REMEDY)
    first, second, lower, upper = map(table.numbers, ("neta1", "neta2", "lower", "upper"))
    fixed, levels = [text == "TRUE" for text in table.texts("fix")], table.texts("condition")
    estimates = Estimates()
    etas = {first[row]: name for row, name in enumerate(names) if first[row] == second[row]}
    for row, (name, value) in enumerate(zip(names, values.tolist(), strict=True)):
        if math.isnan(first[row]):
            low, high = float(np.fmax(lower[row], -np.inf)), float(np.fmin(upper[row], np.inf))
            estimates.theta[name] = Parameter(name, value, low, high, fixed[row])
        elif first[row] == second[row]:
            level = "" if levels[row].lower() in ("id", "na", "") else levels[row]
            estimates.random.add(Effect(name, value, level, fixed[row]))
        elif first[row] in etas and second[row] in etas:
            estimates.random.covariances[etas[first[row]], etas[second[row]]] = value
        else:
            raise table.table.error(row, "neta1", "this covariance has no variances.", REMEDY)
    return estimates
