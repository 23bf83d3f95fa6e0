"""Rules that need a model's own code, or the files of its run."""

import numpy as np

from assay_audit.analysis.cause import Cause
from assay_audit.analysis.evidence import Evidence, NotApplicable
from assay_audit.core.findings import Severity
from assay_audit.rules.rule import Outcomes, diagnosed, rule


@rule(
    "stale-files",
    source="fit",
    finds="A model, data and results that do not belong together.",
    why="The printed estimates and objective then describe another model or other data, and"
    " nothing that is checked in these files holds for them.",
    remedy="Run the model again, or restore the model and the data that gave these results.",
)
def stale_files(evidence: Evidence) -> Outcomes:
    fit = evidence.fit
    if fit.stale is None:
        raise NotApplicable("There are no separate results to compare the model and the data with.")
    if fit.stale:
        yield Cause(" ".join(fit.stale), np.array([], dtype=int), place=(str(fit.path), []))


@rule(
    "prediction-guard",
    source="fit",
    severity=Severity.WARNING,
    finds="A guard against the logarithm of 0 that changes the probability of a BQL record.",
    why="Before the first dose a BQL result is certain, and should add nothing. A guard that leaves"
    " the logged prediction at 0 stands for a concentration of 1, and pulls on the residual error.",
    remedy="Guard with a concentration far under the lowest limit, as in LOG(F + 1E-12).",
)
def prediction_guard(evidence: Evidence) -> Outcomes:
    from assay_audit.edits.quotes import quoted_code_causes

    return diagnosed("prediction-guard", evidence, quoted_code_causes)
