"""NONMEM's listing: the control stream that was run, counts, and the final results."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from assay_audit.core.arrays import Floats
from assay_audit.core.files import read_text
from assay_audit.fits.nonmem.control.text import Source
from assay_audit.fits.nonmem.output.tables import NO_ESTIMATION

SUFFIXES = (".lst", ".res", ".out")
_ECHO_END = re.compile(
    r"^(\s?NM-TRAN MESSAGES|\s+WARNINGS AND ERRORS|\s*AN ERROR WAS FOUND|License |\*{30}"
    r"|.?NONLINEAR MIXED EFFECTS MODEL PROGRAM)",
    re.MULTILINE,
)
_DECIMAL = r"-?\d*\.\d+(?:E[-+]?\d+)?"
_COUNTS = {
    "data records": r"NO\. OF DATA RECS IN DATA SET:\s*(\d+)",
    "observations": r"TOT\. NO\. OF OBS RECS:\s*(\d+)",
    "individuals": r"TOT\. NO\. OF INDIVIDUALS:\s*(\d+)",
}


def echo_in(path: Path, text: str) -> Source | None:
    """The control stream at the top of a listing, on its own lines; None if there is none."""
    start = re.search(r"^[^\S\n]*\$[A-Za-z]", text, re.MULTILINE)
    end = _ECHO_END.search(text, start.start()) if start else None
    return Source(path, text[: end.start()]) if end else None


def is_listing(text: str) -> bool:
    return "NONLINEAR MIXED EFFECTS MODEL PROGRAM" in text or "\nNM-TRAN MESSAGES" in text


@dataclass(frozen=True)
class Listing:
    path: Path
    problem: int

    @cached_property
    def text(self) -> str:
        return read_text(self.path)

    @cached_property
    def _own(self) -> str:
        """The part about the audited problem."""
        parts = re.split(r"\n.? ?PROBLEM NO\.: +(\d+) *\n", self.text)
        numbered = zip(parts[1::2], parts[2::2], strict=True)
        return next((part for number, part in numbered if int(number) == self.problem), "")

    @cached_property
    def _last_step(self) -> str:
        steps = self._own.split("#METH:")
        return next(
            (each for each in steps[:0:-1] if not NO_ESTIMATION.search(each.partition("\n")[0])),
            steps[0],
        )

    @property
    def title(self) -> str:
        return self._last_step.partition("\n")[0].strip() if "#METH:" in self._own else ""

    def counts(self) -> Iterator[tuple[str, int]]:
        for what, pattern in _COUNTS.items():
            if found := re.search(pattern, self._own):
                yield what, int(found[1])

    @property
    def termination(self) -> str | None:
        pattern = r"(?:#TERM:\s*?\n|(?=^0MINIMIZATION))((?:.*\S.*\n)+)"
        found = re.search(pattern, self._last_step, re.MULTILINE)
        lines = (line[1:].strip() for line in found[1].splitlines()) if found else ()
        kept = " ".join(line for line in lines if not line.startswith(("NO. OF", "#")))
        return " ".join(kept.split())[:300] or None

    @cached_property
    def objective(self) -> str | None:
        """As it is printed."""
        pattern = rf"(?:#OBJV:|MINIMUM VALUE OF OBJECTIVE FUNCTION[\s*]*?)\*+ +({_DECIMAL}) +\*"
        found = re.search(pattern, self._last_step)
        return found[1] if found else None

    def final_estimates(self) -> dict[str, Floats]:
        """THETA, and the lower triangles of OMEGA and SIGMA by rows, to three digits."""
        page = self._last_step.partition("FINAL PARAMETER ESTIMATE")[2]
        parts = re.split(r"\n ?(THETA|OMEGA|SIGMA) - (\w+).*", page.partition("STANDARD ERROR")[0])
        found: dict[str, Floats] = {}
        for name, kind, text in zip(parts[1::3], parts[2::3], parts[3::3], strict=True):
            if kind in ("VECTOR", "COV"):
                numbers = re.findall(r"-?\d\.\d\d+E[-+]\d\d", text.partition("*" * 40)[0])
                found.setdefault(name, np.array(numbers, float))
        return found

    def last_iteration(self) -> list[float]:
        """The estimated parameters, to five digits."""
        found = re.findall(rf"NPARAMETR:((?:\s+{_DECIMAL})+)", self._last_step)
        return [float(each) for each in found[-1].split()] if found else []
