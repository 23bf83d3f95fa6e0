"""The tables' predictions, where the objective cannot be compared. They can only refute a run."""

from dataclasses import dataclass

import numpy as np

from assay_audit.analysis.evidence import Evidence, NotApplicable, analysis
from assay_audit.analysis.subjects.problems import evaluating, run_of
from assay_audit.core.arrays import Bools
from assay_audit.core.wording import number
from assay_audit.likelihood import Kind
from assay_audit.model.trace import trace

_OF_THE_VALUE, _OF_THE_SD = 0.03, 0.2
"""Beyond both, a gap is neither a loose solver's nor that of the digits of etas and estimates."""
_FEWEST_DIGITS = 5


@dataclass(frozen=True, eq=False)
class Compared:
    labels: list[str]
    differs: Bools
    """The subjects most of whose predictions are not the printed ones."""
    worst: str


@analysis
def compared_predictions(evidence: Evidence) -> Compared:
    run = run_of(evidence)
    reported, problem = run.reported, run.coded
    if not (reported and reported.predictions) or reported.parameter_digits < _FEWEST_DIGITS:
        raise NotApplicable("No table holds predictions that can be compared.")
    differs, worst = np.zeros(problem.subjects, bool), ""
    subject, measured = problem.events.subject, problem.scoring.kind == Kind.DENSITY
    for each in reported.predictions:
        with evaluating():
            found = trace(
                problem.model, problem.parameters, problem.events, each.etas, [each.variable]
            )
        ours = found.values[each.variable]
        slack = each.rounding + np.fmax(_OF_THE_VALUE * np.abs(ours), _OF_THE_SD * found.sd)
        gaps = np.where(measured, np.nan_to_num(np.abs(ours - each.values) - slack), 0)
        missed, scored = (np.bincount(subject, x, problem.subjects) for x in (gaps > 0, measured))
        if (here := 2 * missed > scored).any():
            at = (gaps * here[subject]).argmax()
            worst = (
                f"Subject {run.subjects[subject[at]]} has {each.label} {number(each.values[at])}"
                f" in the table, and {number(ours[at])} by the model."
            )
        differs |= here
    return Compared([each.label for each in reported.predictions], differs, worst)
