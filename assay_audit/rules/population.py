"""Rules on the likelihood of whole subjects."""

import numpy as np

from assay_audit.analysis.cause import Cause
from assay_audit.analysis.evidence import Evidence, NotApplicable, NotChecked, available
from assay_audit.core.findings import Severity
from assay_audit.core.wording import listing
from assay_audit.rules.rule import Outcomes, diagnosed, rule

FAR_FROM_EXACT = 1.0
"""On a subject's -2 log L: a factor of 1.6 in its likelihood."""


@rule(
    "not-reproduced",
    source="fit",
    finds="A subject or a total whose printed likelihood, or conditional mode, is not what the "
    "model, the data and the estimates give, for no cause that another rule names.",
    why="What is said about the model's treatment of BQL records holds for the printed results "
    "only if they come from this model and these data.",
    remedy="Check that nothing was changed after the fit, and run it again. If the gap stays, "
    "tighten the software's solver tolerances and compare once more.",
)
def not_reproduced(evidence: Evidence) -> Outcomes:
    from assay_audit.analysis.subjects.predictions import compared_predictions
    from assay_audit.analysis.subjects.problems import run_of
    from assay_audit.analysis.subjects.reproduction import (
        named,
        records_of,
        subject_diagnosis,
        why_not_reproduced,
    )

    if evidence.request.before_run:
        raise NotApplicable("Before a run there are no results to reproduce.")
    reason, tabled = why_not_reproduced(evidence), available(compared_predictions, evidence)
    if tabled and tabled.differs.any():
        who = named(run_of(evidence), tabled.differs)
        message = f"The model and the data do not give the predictions of {who}. {tabled.worst}"
        yield Cause(message, records_of(run_of(evidence), tabled.differs))
    elif tabled:
        reason += f" The tables agree with the model in {listing(tabled.labels)}."
    if reason:
        yield NotChecked(reason)
    if diagnosis := available(subject_diagnosis, evidence):
        yield from diagnosis.causes.get("not-reproduced", [])


@rule(
    "integration-order",
    source="fit",
    finds="Records that were integrated over the random effects one by one, and then multiplied.",
    why="A subject's records share their random effects. The product of separate integrals "
    "treats each record as another subject, which is another likelihood.",
    remedy="Multiply the subject's contributions at each value of the random effects, and "
    "integrate that product.",
)
def integration_order(evidence: Evidence) -> Outcomes:
    from assay_audit.analysis.subjects.reproduction import subject_diagnosis

    return diagnosed("integration-order", evidence, subject_diagnosis)


@rule(
    "approximation",
    source="fit",
    severity=Severity.WARNING,
    finds="Subjects whose likelihood by the software's method is more than 1 from the exact "
    "integral, on the scale of -2 log L. It needs --exact.",
    why="Censored records make the distribution of a subject's random effects skewed, which "
    "Laplace's and first-order methods do not follow. The error differs between models, so it "
    "can decide a likelihood ratio test.",
    remedy="Compare models by an integrated likelihood: importance sampling, or the exact value.",
)
def approximation(evidence: Evidence) -> Outcomes:
    from assay_audit.analysis.subjects import likelihoods
    from assay_audit.analysis.subjects.problems import run_of
    from assay_audit.analysis.subjects.reproduction import named, records_of

    found, run = likelihoods.approximation(evidence), run_of(evidence)
    far = np.abs(found.gaps) > FAR_FROM_EXACT + found.errors
    if far.any():
        worst = int(np.where(far, np.abs(found.gaps), 0).argmax())
        yield Cause(
            f"The software's method ({found.method.value}) is more than {FAR_FROM_EXACT:g} from "
            f"the exact -2 log L for {named(run, far)}: by {found.gaps[worst]:+.2f} for subject "
            f"{run.subjects[worst]}, and by {np.nansum(found.gaps):+.2f} over all subjects.",
            records_of(run, far),
            place=(evidence.records.table.label, []),  # It is about subjects, not their rows.
        )


@rule(
    "laplace-unstable",
    source="fit",
    severity=Severity.WARNING,
    finds="Subjects with so flat a peak that their objective depends on where the search for their"
    " random effects stops.",
    why="The objective holds the logarithm of a curvature near 0. It jumps between iterations,"
    " which can end a run with rounding errors, and it rewards estimates that flatten the peak.",
    remedy="Estimate by importance sampling, or compare models by the exact value.",
)
def laplace_unstable(evidence: Evidence) -> Outcomes:
    from assay_audit.analysis.subjects.weaknesses import unstable_subjects

    return unstable_subjects(evidence)


@rule(
    "correlation-ignored",
    source="fit",
    severity=Severity.WARNING,
    finds="BQL records that are scored as independent, in a group whose residuals are correlated.",
    why="A partner's residual says where the BQL result probably lies. The plain probability under"
    " the limit leaves that out, and counts replicates as if they were separate samples.",
    remedy="Give the shared error a random effect of its own, or say in the report that censored"
    " records were taken as independent.",
)
def correlation_ignored(evidence: Evidence) -> Outcomes:
    from assay_audit.analysis.subjects.weaknesses import censored_with_partners

    return censored_with_partners(evidence)
