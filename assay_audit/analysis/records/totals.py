"""The likelihoods of a fit that prints one per record, by subject and in total."""

from collections.abc import Iterator

import numpy as np

from assay_audit.analysis.evidence import Evidence
from assay_audit.analysis.records.causes import compared, reported_logs
from assay_audit.analysis.records.recognition import recognised
from assay_audit.core.results import Likelihood, SubjectLikelihood
from assay_audit.core.wording import listing
from assay_audit.data.column import Groups


def convention_in_words(evidence: Evidence) -> str:
    found = recognised(evidence)
    comparison = found.comparison
    if not found.established:
        return "not recognised"
    logged = bool(comparison.lognormal.any()) or evidence.records.scale != "linear"
    return comparison.convention.describe(logged=logged)


def assumptions(evidence: Evidence) -> Iterator[str]:
    found, pointwise = recognised(evidence), recognised(evidence).comparison.pointwise
    if not found.established:
        return
    if pointwise.residual is None and evidence.records.scale == "linear":
        model = "lognormal" if found.comparison.lognormal.mean() > 0.5 else "normal"
        yield f"The residual model was recognised from the quantified records as {model}."
    if found.form.name:
        yield f"The printed values were recognised as {found.form.name}. The reference keeps that."
    if found.comparison.approximate_cdf:
        yield "The software's normal CDF is the approximation 26.2.17 of Abramowitz and Stegun."
    if found.restored_sd:
        sds = listing(map("{:.4g}".format, np.unique(found.comparison.pointwise.sd.values[0])))
        yield f"The SD has two digits or fewer. Within them, the quantified records give {sds}."


def likelihood(evidence: Evidence) -> Likelihood:
    found, result, records = recognised(evidence), compared(evidence), evidence.records
    reported = np.where(records.in_fit, reported_logs(found, slice(None)), 0)
    reproduced = np.where(found.comparable, result.reproduced, reported)
    reference = np.where(np.isnan(result.reference), reproduced, result.reference)
    columns = [found.comparison.convention.from_log(x) for x in (reported, reproduced, reference)]
    subjects = []
    if subject := records.column("subject"):
        groups = Groups.of(subject.codes)
        sums = (np.bincount(groups.codes, each).tolist() for each in columns)
        unknown = groups.count(records.in_fit & ~found.comparable) > 0
        status = np.select(
            [groups.count(result.unexplained) > 0, unknown],
            ["differs", "undetermined"],
            "reproduced",
        )
        subjects = [
            SubjectLikelihood(id=name, reported=one, reproduced=two, reference=three, status=state)
            for name, one, two, three, state in zip(
                subject.distinct(groups.first), *sums, status.tolist(), strict=True
            )
        ]
    notes = ["These add up the records at the given predictions. They are not integrated."]
    if found.comparison.draws > 1:
        notes.append(f"Each is the mean over {found.comparison.draws:,} draws.")
    with np.errstate(invalid="ignore"):  # Infinities of both signs have no sum.
        totals = [float(each.sum()) for each in columns]
    return Likelihood(
        reported=totals[0],
        reproduced=totals[1],
        reference=totals[2],
        subjects=subjects,
        notes=notes,
    )
