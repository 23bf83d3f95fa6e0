"""Each record's prediction, SD and contribution, whichever kind of fit gives them."""

from dataclasses import dataclass, replace

import numpy as np

from assay_audit.analysis.evidence import Evidence, analysis
from assay_audit.analysis.records.comparison import overlap
from assay_audit.analysis.records.conventions import Convention
from assay_audit.analysis.records.recognition import recognised
from assay_audit.analysis.subjects.problems import individual
from assay_audit.core.arrays import Bools, Floats
from assay_audit.likelihood import Kind, Scoring, log_contributions

_CODED_CDF = 1e-3
"""In a log probability. Code may approximate the CDF, or guard it with a small constant."""


@dataclass(frozen=True)
class Scored:
    """Mean and SD are on the normal scale. NaN stands where the fit gives a record none."""

    scoring: Scoring
    mean: Floats
    sd: Floats
    log: Floats
    """The right log contribution, with all constants."""
    convention: Convention
    reference: Floats
    """The same on the software's scale, as is `reported`."""
    reported: Floats
    agrees: Bools
    reported_by: str

    @property
    def z(self) -> Floats:
        with np.errstate(divide="ignore", invalid="ignore"):  # An SD or a prediction may be zero.
            return (self.scoring.normal_bound - self.mean) / self.sd


@analysis
def scored(evidence: Evidence) -> Scored:
    """From the printed values, in the first draw; else from the model, at the modes."""
    if evidence.fit.pointwise is None:
        return _from_model(evidence)
    found, everything = recognised(evidence), np.arange(len(evidence.records))
    pointwise = found.comparison.pointwise.first_draw()
    comparison, scoring = (
        replace(found.comparison, pointwise=pointwise),
        found.scoring(found.right, everything),
    )
    agrees, reference = comparison.test(everything, scoring)
    convention, dropped = comparison.convention, scoring.kind == Kind.DROPPED
    mean, sd = (
        comparison.to_normal_scale(pointwise.prediction.values, everything)[0],
        pointwise.sd.values[0],
    )
    return Scored(
        scoring,
        mean,
        sd,
        np.where(dropped, np.nan, log_contributions(scoring, mean, sd)),
        convention,
        np.where(dropped, np.nan, convention.from_log(reference)),
        convention.from_log(convention.to_log(pointwise.loglik.values[0])),
        agrees,
        "The software's value" + (", in draw 1" if found.comparison.draws > 1 else ""),
    )


def _from_model(evidence: Evidence) -> Scored:
    each = individual(evidence)
    agrees = overlap(
        each.coded, each.coded, each.reference - _CODED_CDF, each.reference + _CODED_CDF
    )
    return Scored(
        each.scoring,
        each.mean,
        each.sd,
        each.reference,
        Convention(jacobian=evidence.records.scale == "linear"),
        each.reference,
        each.coded,
        agrees,
        "The model as coded",
    )
