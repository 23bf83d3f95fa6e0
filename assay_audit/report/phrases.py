"""The sentences and number formats that the terminal, the report and the notebook share."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass

from assay_audit.core.findings import Check, CheckStatus, Finding, Severity, Verdict
from assay_audit.core.results import Assessment, Counts, FitSummary, GapShare, Likelihood
from assay_audit.core.wording import count, listing

ABSENT = "-"
# Control characters, those that reverse the text around them, and those that XML forbids.
_UNPRINTABLE = re.compile(
    r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)


@dataclass(frozen=True)
class RuleGroup:
    """Rules that did not run for one reason."""

    reason: str
    waived: str | None
    rules: list[str]


def headline(assessment: Assessment) -> str:
    """The verdict's ground, in one sentence."""
    errors = sum(_decides(finding) for finding in assessment.findings)
    if assessment.verdict is Verdict.FAIL:
        return f"{count(errors, 'error')} {'was' if errors == 1 else 'were'} found."
    opening = "No error was found"
    if any(f.severity is Severity.ERROR and f.waived for f in assessment.findings):
        opening += " that is not waived"
    if assessment.verdict is Verdict.INCOMPLETE:
        return f"{opening}, but not everything could be checked."
    if not_run(assessment, CheckStatus.NOT_CHECKED):
        return f"{opening}. The rules that did not run are waived, or could only warn."
    return f"{opening}, and every rule that applies ran."


def _decides(finding: Finding) -> bool:
    return finding.severity is Severity.ERROR and not finding.waived


def tally(assessment: Assessment) -> str:
    """'2 errors, 1 warning and 1 waived finding', or nothing."""
    kinds = ["waived finding" if f.waived else f.severity.value for f in assessment.findings]
    return listing(count(kinds.count(kind), kind) for kind in dict.fromkeys(kinds))


def rules_run(assessment: Assessment) -> str:
    """'14 passed, 1 failed and 9 not applicable'."""
    words = [outcome(assessment, check) for check in assessment.checks]
    order = ["passed", "failed", "warned", "noted", "waived", "not-checked", "not-applicable"]
    return listing(
        (f"{words.count(word)} {word.replace('-', ' ')}" for word in order if word in words),
        len(order),
    )


def outcome(assessment: Assessment, check: Check) -> str:
    """A check's status or, where its findings leave the verdict alone, what they are."""
    own = [finding for finding in assessment.findings if finding.rule == check.rule]
    if check.status is CheckStatus.NOT_CHECKED or not own or any(map(_decides, own)):
        return check.status.value
    severities = {finding.severity for finding in own if not finding.waived}
    return "warned" if Severity.WARNING in severities else "noted" if severities else "waived"


def not_run(assessment: Assessment, status: CheckStatus) -> list[RuleGroup]:
    rules: dict[tuple[str, str | None], list[str]] = {}
    for check in assessment.checks:
        if check.status is status:
            rules.setdefault((check.reason or "", check.waived), []).append(check.rule)
    return [RuleGroup(reason, waived, names) for (reason, waived), names in rules.items()]


def scope(assessment: Assessment) -> str:
    """What the verdict does not speak of."""
    if assessment.fit is None:
        return "This verdict is about the data's limits, units and BQL records. No fit was audited."
    if assessment.fit.before_run:
        return "Data and code were audited alone, before a run. No results were read or reproduced."
    return (
        "This verdict is about limits and likelihood. "
        "Convergence and model adequacy were not assessed."
    )


def counted(counts: Counts) -> str:
    """Where a fit leaves records out, the data's counts stand beside its own."""
    in_fit = _observations(counts.observations, counts.bql)
    words = f"{count(counts.subjects, 'subject')}, {in_fit}"
    if counts.observations_in_data in (None, counts.observations):
        return words
    in_data = _observations(counts.observations_in_data or 0, counts.bql_in_data or 0)
    return f"{words} in the fit; {in_data} in the data"


def _observations(observations: int, bql: int) -> str:
    return f"{count(observations, 'observation')}, {bql:,} BQL ({share(bql, observations)})"


def method(fit: FitSummary) -> str:
    """'M3, as planned', or nothing."""
    found = {"interval": "an interval", "other": "no named method"}.get(
        fit.bql_method or "", fit.bql_method
    )
    if fit.planned_method is None:
        return found or ""
    planned = "as planned" if found == fit.planned_method else f"planned: {fit.planned_method}"
    return f"{found}, {planned}" if found else planned


def cost_of_errors(assessment: Assessment) -> str:
    likelihood = assessment.likelihood
    costs = [f.cost for f in assessment.findings if _decides(f) and f.cost is not None]
    if not (likelihood and costs):
        return ""
    initial = " at the initial estimates" * (not has_results(assessment))
    change = decimals(-sum(costs), 2, "+")
    return f"Mending the errors changes {likelihood.scale} by {change}{initial}."


def has_results(assessment: Assessment) -> bool:
    likelihood = assessment.likelihood
    return likelihood is None or not likelihood.at_initial_estimates


def owner(assessment: Assessment, gap: GapShare) -> str:
    return gap.owner if gap.finding is None else f"Finding {gap.finding + 1}: {gap.owner}"


def share(part: float, whole: float) -> str:
    if not whole:
        return ABSENT
    percent = 100 * part / whole
    if 0 < percent < 0.05:
        return "<0.1%"
    return ">99.9%" if 99.95 <= percent < 100 else f"{percent:.1f}%"


def first_rows(finding: Finding, most: int = 8) -> str:
    """'data.csv, rows 10, 11 and 31 more'."""
    if not finding.rows:
        return finding.file
    noun = "row" if len(finding.rows) == 1 else "rows"
    return f"{finding.file}, {noun} {first_of(finding.rows, most)}"


def first_subjects(finding: Finding, most: int = 8) -> str:
    noun = "subject" if len(finding.subjects) == 1 else "subjects"
    return f"{noun} {first_of(finding.subjects, most)}"


def first_of(items: Sequence[object], most: int) -> str:
    """As `listing`, without wording the millions that it leaves out."""
    if len(items) <= most:
        return listing(items, most)
    return listing([*items[: most - 1], f"{len(items) - most + 1:,} more"], most)


def likelihoods(likelihood: Likelihood) -> list[tuple[str, float | None, str]]:
    """Each likelihood's name, value and meaning."""
    values = [
        ("reported", likelihood.reported, "what the software printed"),
        ("reproduced", likelihood.reproduced, "the model as coded, computed again"),
        ("reference", likelihood.reference, "each record scored rightly, at its limit"),
    ]
    values = values[likelihood.at_initial_estimates :]
    if exact := likelihood.exact:
        meaning = f"-2 log L, fully integrated (error {significant(exact.error, 2)})"
        values.append(("exact", exact.minus2ll, meaning))
    return values


def subjects_reproduced(likelihood: Likelihood) -> str:
    """'38 reproduced and 2 differ', or nothing."""
    if likelihood.at_initial_estimates:
        return f"{len(likelihood.subjects):,} evaluated at the initial estimates"
    statuses = [subject.status for subject in likelihood.subjects]
    words = {
        "reproduced": "reproduced",
        "differs": "not reproduced",
        "undetermined": "undetermined",
        "not-compared": "not compared",
    }
    return listing(
        f"{statuses.count(status):,} {word}" for status, word in words.items() if status in statuses
    )


def significant(value: float | None, digits: int = 6, sign: str = "") -> str:
    return _formatted(value, f"{sign}.{digits}g")


def decimals(value: float | None, places: int = 3, sign: str = "") -> str:
    """A fixed number of places, so that a column lines up; an exponent where that is absurd."""
    return _formatted(value, f"{sign}z.{places}{'f' if abs(value or 0) < 1e12 else 'e'}")


def _formatted(value: float | None, spec: str) -> str:
    return ABSENT if value is None or math.isnan(value) else format(value, spec)


def visible(text: str) -> str:
    """Users' text on one line, with anything that a terminal would act on spelled out."""
    spaced = text.replace("\t", " ").replace("\n", " ")
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], spaced)


def shortened(text: str, most: int) -> str:
    """Cut from the middle, since names often differ only at one end."""
    if len(text) > most:
        text = f"{text[: most // 2]}…{text[-((most - 1) // 2) :]}"
    return visible(text)
