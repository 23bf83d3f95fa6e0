"""Rules on how a fit scores its records."""

from collections.abc import Callable

import numpy as np

from assay_audit.analysis.cause import Diagnosis
from assay_audit.analysis.evidence import Evidence, NotApplicable, available
from assay_audit.core.arrays import Bools
from assay_audit.core.findings import Severity
from assay_audit.rules.rule import Outcomes, diagnosed, rule

_OF_CENSORED_RECORDS = ("wrong-sd", "wrong-tail", "jacobian-on-bql", "probability-offset")


def fit_analyses(evidence: Evidence) -> tuple[Callable[[Evidence], Diagnosis], ...]:
    """Each way of seeing how a fit scores its records."""
    if evidence.audited is None:
        return ()
    from assay_audit.analysis.code.declared import declared_causes
    from assay_audit.analysis.records.causes import pointwise_causes
    from assay_audit.analysis.subjects.reproduction import subject_diagnosis
    from assay_audit.edits.quotes import quoted_code_causes

    return pointwise_causes, quoted_code_causes, declared_causes, subject_diagnosis


def lognormal_records(evidence: Evidence) -> Bools:
    fit = evidence.audited
    if fit and fit.pointwise:
        from assay_audit.analysis.records.recognition import recognised

        return recognised(evidence).comparison.lognormal
    if fit and fit.scoring:
        return fit.scoring.lognormal
    return np.zeros(len(evidence.records), bool)


def _unexamined(evidence: Evidence) -> Outcomes:
    from assay_audit.analysis.methods.used import used

    if (found := available(used, evidence)) and not (found.scoring.censored | found.unknown).any():
        yield NotApplicable("The fit scores no record as censored.")


def _fit_rule(
    name: str, *, severity: Severity = Severity.ERROR, finds: str, why: str, remedy: str
) -> None:
    @rule(name, source="fit", severity=severity, finds=finds, why=why, remedy=remedy)
    def check(evidence: Evidence) -> Outcomes:
        outcomes = list(diagnosed(name, evidence, *fit_analyses(evidence)))
        return outcomes or (_unexamined(evidence) if name in _OF_CENSORED_RECORDS else ())


_fit_rule(
    "substituted-density",
    finds="A BQL record scored as a measurement, at the limit or at a substitute.",
    why="A density claims that the concentration was measured. The estimates are then pulled"
    " towards a number that the assay never gave.",
    remedy="Score BQL records with the probability under their own limit (M3).",
)
_fit_rule(
    "wrong-status",
    finds="A quantified record scored as censored.",
    why="It throws a measurement away. It happens when the model tests the value against one"
    " limit for all assays, or with <= where a value may equal the limit.",
    remedy="Choose the censored branch by the record's own flag.",
)
_fit_rule(
    "bql-dropped",
    finds="BQL records that contribute nothing. A warning where the model leaves them out openly,"
    " and has no censored branch or is planned as M1.",
    why="BQL results are not missing at random. Without them the low concentrations that remain"
    " are too high, and clearance comes out too low.",
    remedy="Keep BQL records in the fit, with the probability under their own limit (M3).",
)
_fit_rule(
    "wrong-sd",
    finds="Another SD in the censored branch than in the quantified one: the variance, or zero.",
    why="Both branches describe one residual distribution. Another SD changes the probability of"
    " every BQL record whose prediction is near its limit.",
    remedy="Divide by the same standard deviation that the quantified records have.",
)
_fit_rule(
    "wrong-tail",
    finds="The probability above the limit, for a result below it, or the reverse.",
    why="It rewards the model for predicting the opposite of what was observed.",
    remedy="Use Phi((limit - prediction) / SD) for a BQL record, and check the sign of its code.",
)
_fit_rule(
    "jacobian-on-bql",
    finds="A BQL probability divided by the limit. A note where that is the software's convention.",
    why="The factor 1/y belongs to a lognormal density alone. On a probability it makes the"
    " likelihood depend on the unit, and spoils comparisons between models.",
    remedy="Apply the Jacobian to quantified records only.",
)
_fit_rule(
    "underflow",
    finds="An infinite or floored contribution where the true one is finite.",
    why="Such a record no longer pulls on the estimates, or stops the optimiser, exactly where"
    " the model is furthest from the data.",
    remedy="Compute the logarithm of the CDF directly, and look at why the model is so far off.",
)
_fit_rule(
    "probability-offset",
    severity=Severity.NOTE,
    finds="A constant that is added to a BQL probability, scales it or floors it. It is an error"
    " if it moves the probability by more than 0.001.",
    why="It guards against log(0), and is part of the printed objective. It limits how much an"
    " improbable BQL record can count.",
    remedy="Keep the constant so small that its cost is negligible, such as 1e-30.",
)
_fit_rule(
    "unexplained-mismatch",
    finds="A record whose contribution differs from the reference, where no finding and no"
    " declared convention accounts for it.",
    why="The software's likelihood is not that of these data under the stated model.",
    remedy="Redo a worked record of the report by hand. Check that prediction, SD and likelihood"
    " belong to the same record and the same estimates.",
)
