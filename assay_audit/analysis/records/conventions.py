"""The closed list of scales on which software prints a record's likelihood."""

import math
from dataclasses import dataclass
from itertools import product

import numpy as np

from assay_audit.core.arrays import Floats
from assay_audit.data.options import Scale
from assay_audit.data.scales import LOG_OF_BASE
from assay_audit.likelihood import Kind, Scoring
from assay_audit.likelihood.normal import LOG_2PI

_NAMES = {1: "log L", -2: "-2 log L", -1: "-log L", None: "L"}


@dataclass(frozen=True)
class Convention:
    multiplier: int | None = 1
    """Of log L; None where L itself is printed."""
    two_pi: bool = True
    jacobian: bool = True
    """Densities are of the concentration, and not of its logarithm."""
    two_pi_on_censored: bool = False
    """nlmixr2 takes log(2 pi) / 2 off each censored or truncated record."""

    def terms(self, scoring: Scoring, scale: Scale) -> dict[str, Floats]:
        """What it adds to each log contribution of the calculator, by name."""
        density, terms = scoring.kind == Kind.DENSITY, {}
        if not self.two_pi:
            terms["2 pi left out"] = density * (LOG_2PI / 2)
        if self.two_pi_on_censored:
            terms["2 pi on a censored record"] = (scoring.censored | scoring.truncated) * (
                -LOG_2PI / 2
            )
        if scale == "linear" and not self.jacobian:
            logged = scoring.to_normal_scale(scoring.upper)
            terms["Jacobian left out"] = np.where(density & scoring.lognormal, logged, 0)
        elif scale != "linear" and self.jacobian:
            slope = scoring.upper * LOG_OF_BASE[scale] + math.log(LOG_OF_BASE[scale])
            terms["Jacobian added"] = np.where(density, -slope, 0)
        return terms

    def to_log(self, printed: Floats) -> Floats:
        if self.multiplier:
            return printed / self.multiplier
        with np.errstate(divide="ignore", invalid="ignore"):  # L = 0 is a floor; less is nothing.
            return np.log(printed)

    def from_log(self, log: Floats) -> Floats:
        """On the software's scale, but for L, which cannot be added up and stays log L."""
        return log * (self.multiplier or 1)

    def describe(self, *, logged: bool) -> str:
        words = [_NAMES[self.multiplier], f"{'with' if self.two_pi else 'without'} 2 pi"]
        if logged:
            words.append(f"{'with' if self.jacobian else 'without'} the Jacobian")
        if self.two_pi_on_censored:
            words.append("less log(2 pi) / 2 on censored records")
        return ", ".join(words) + ("" if self.multiplier else " (shown as log L)")


def conventions(scale: Scale) -> list[Convention]:
    """The plainest first, since the first of two that fit alike is taken."""
    jacobians = (True, False) if scale == "linear" else (False, True)
    return [Convention(*each) for each in product(_NAMES, (True, False), jacobians)]
