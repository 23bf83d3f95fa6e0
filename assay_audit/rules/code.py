"""Rules that need a model's own code, or the files of its run."""

import numpy as np

from assay_audit.analysis.cause import Cause
from assay_audit.analysis.evidence import Evidence, NotApplicable
from assay_audit.core.findings import Severity
from assay_audit.core.wording import count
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
    "prediction-floor",
    source="fit",
    finds="A prediction that the code keeps from falling under the limit.",
    why="No BQL result can then be more likely than not, however low the true concentration, and"
    " such records no longer tell how fast it falls. An estimated baseline is no such floor.",
    remedy="Let the prediction fall freely. Guard a logarithm far under the limit, at 1E-12.",
)
def prediction_floor(evidence: Evidence) -> Outcomes:
    from assay_audit.edits.quotes import quoted_code_causes

    return diagnosed("prediction-floor", evidence, quoted_code_causes)


@rule(
    "estimation-method",
    source="fit",
    finds="A likelihood of the code's own, by F_FLAG, under a first-order estimation method.",
    why="First-order methods need a mean and a variance for each record. NONMEM refuses the run.",
    remedy="Write METHOD=1 LAPLACE INTERACTION in $ESTIMATION.",
)
def estimation_method(evidence: Evidence) -> Outcomes:
    from assay_audit.analysis.code.limits import probed_code

    if probed_code(evidence).lacks_laplace:
        fit = evidence.fit
        message = f"The code sets F_FLAG on population data, but the method is {fit.method}."
        yield Cause(message, np.array([], dtype=int), place=(str(fit.path), []))


@rule(
    "flag-misplaced",
    source="fit",
    finds="A BQL flag that $INPUT takes from another column than the data's header gives it.",
    why="NONMEM reads columns by position and ignores the header. The model then censors, or"
    " leaves out, other records than the data say.",
    remedy="List the items in $INPUT in the order of the file's columns.",
)
def flag_misplaced(evidence: Evidence) -> Outcomes:
    from assay_audit.analysis.code.limits import probed_code

    for each in probed_code(evidence).misplaced:
        yield Cause(
            f"$INPUT reads {each.name} from the column that the header calls {each.read_from}."
            f" The two differ on {count(len(each.lines), 'line')}.",
            np.array([], dtype=int),
            place=(evidence.records.table.label, each.lines),
        )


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
