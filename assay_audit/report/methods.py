"""The methods paragraph. Each sentence stands only if the result shows it to be true."""

from collections.abc import Iterator
from dataclasses import replace

from assay_audit.core.findings import CheckStatus, Finding, Severity
from assay_audit.core.results import AssayGroup, Assessment, Likelihood
from assay_audit.core.summary import Summary
from assay_audit.core.wording import count, listing, quantity
from assay_audit.data.limits import UNCONFIRMED
from assay_audit.report import estimates, phrases

_MOST_LIMITS = 12
_SAME_TOTAL = 0.1


def with_methods(assessment: Assessment, summary: Summary) -> Summary:
    parts = (_limits(assessment), _counts(summary), _method(assessment), _verified(assessment))
    sentences = (*(sentence for each in parts for sentence in each), *_sensitivity(assessment))
    return replace(summary, methods=" ".join(filter(None, sentences)))


def _limits(assessment: Assessment) -> Iterator[str]:
    known = [each for each in assessment.assays if each.intended]
    if known:
        limits = listing(_described(known), _MOST_LIMITS)
        yield f"The intended lower limits of quantification were: {limits}."
    if others := [each for each in assessment.assays if not each.intended]:
        records = count(sum(x.observations_in_data or 0 for x in others), "observation")
        stated = dict.fromkeys(quantity(x, each.unit) for each in others for x in each.limits_found)
        said = f", for which the data state {listing(stated)}" * bool(stated)
        yield f"No intended limit was given for {records}{said}."


def _described(groups: list[AssayGroup]) -> Iterator[str]:
    """Each limit and source once, with the labels that its groups share and the others lack."""
    for limit, source in dict.fromkeys((each.intended, each.source) for each in groups):
        own = [each for each in groups if (each.intended, each.source) == (limit, source)]
        labels = []
        for role in dict.fromkeys(role for each in own for role in each.keys):
            ours, all_ = ({x.keys[role] for x in of if role in x.keys} for of in (own, groups))
            labels += [f"{role} {listing(sorted(ours))}"] * (ours != all_ and "" not in ours)
        basis = "not confirmed" if source == UNCONFIRMED else source or "no source given"
        yield f"{limit}{' for ' * bool(labels)}{', '.join(labels)} ({basis})"


def _counts(summary: Summary) -> Iterator[str]:
    total = summary.counts[0]
    yield (
        f"Of {count(total.observations, 'observation')}, {total.bql:,} ({total.bql_percent:.1f}%)"
        " were recorded as below the limit of quantification (BQL)."
    )
    words = {"all": "in profiles with no quantified result"}
    if total.bql:
        placed = (
            f"{x.bql:,} {words.get(x.position, x.position)}" for x in summary.positions if x.bql
        )
        yield f"By their place in the profile, these were {listing(placed)}."
    if total.excluded:
        yield (
            f"After {total.excluded:,} were excluded ({total.bql_excluded:,} of them BQL),"
            f" {total.in_fit:,} remained, {total.bql_in_fit:,} of them BQL."
        )


def _method(assessment: Assessment) -> Iterator[str]:
    if (fit := assessment.fit) is None:
        return
    if fit.bql_method and fit.bql_method != "other":
        from assay_audit.analysis.methods.named import DEFINITIONS  # `check` loads no engine.

        name = "an interval" if fit.bql_method == "interval" else f"method {fit.bql_method}"
        yield f"The fit treated BQL records by {name} ({DEFINITIONS[fit.bql_method]})."
    elif assessment.counts.bql:
        yield "The fit's treatment of BQL records was not shown to be one of the named methods."
    if fit.planned_method:
        yield f"The planned method was {fit.planned_method}."


def _verified(assessment: Assessment) -> Iterator[str]:
    fit, likelihood = assessment.fit, assessment.likelihood
    what = (
        "data"
        if fit is None
        else "data and the model's code"
        if fit.before_run
        else "data and the fit"
    )
    version = assessment.provenance.versions["assay-audit"]
    yield f"The {what} were checked with assay-audit {version} (verdict: {assessment.verdict})."
    passed = {each.rule for each in assessment.checks if each.status is CheckStatus.PASSED}
    if likelihood and "not-reproduced" in passed and _agrees(likelihood):
        ours, theirs = map(phrases.decimals, (likelihood.reproduced, likelihood.reported))
        yield f"The reported objective ({theirs}) was reproduced independently ({ours})."
    findings = assessment.findings
    yield _named("Errors", [x for x in findings if x.severity is Severity.ERROR and not x.waived])
    yield _named(
        "Warnings", [x for x in findings if x.severity is Severity.WARNING and not x.waived]
    )
    yield _named("Accepted by a waiver", [each for each in findings if each.waived])
    if unchecked := [x.rule for x in assessment.checks if x.status is CheckStatus.NOT_CHECKED]:
        yield f"These rules could not be checked: {listing(unchecked, len(unchecked))}."
    if fit:
        yield "Convergence and model adequacy were not assessed."


def _agrees(likelihood: Likelihood) -> bool:
    if likelihood.reported is None or likelihood.reproduced is None:
        return False
    if likelihood.subjects:
        return all(each.status == "reproduced" for each in likelihood.subjects)
    return abs(likelihood.reported - likelihood.reproduced) < _SAME_TOTAL


def _named(kind: str, findings: list[Finding]) -> str:
    rules = dict.fromkeys(each.rule for each in findings)
    return f"{kind}: {listing(rules, len(rules))}." if rules else ""


def _sensitivity(assessment: Assessment) -> Iterator[str]:
    if found := assessment.sensitivity:
        methods = listing((each.method for each in found), len(found))
        yield f"As a sensitivity analysis, assay-audit estimated the model again under {methods}."
        yield estimates.largest_shift(found)
