"""Running every rule, and drawing the verdict."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from assay_audit.analysis.cause import Affected, Cause
from assay_audit.analysis.evidence import Evidence, Gap, NotApplicable, NotChecked
from assay_audit.analysis.mistakes.mistake import LIMIT_RULES
from assay_audit.analysis.summary.positions import positions
from assay_audit.core.arrays import Bools, Ints
from assay_audit.core.findings import Check, CheckStatus, Finding, Severity, Source, Verdict
from assay_audit.core.results import GapShare
from assay_audit.data.records import Records
from assay_audit.rules import RULES
from assay_audit.rules.leniency import spared
from assay_audit.rules.raised import Raised
from assay_audit.rules.rule import Rule
from assay_audit.rules.waivers import Waivers

_REMAINDER = "unexplained-mismatch"
_ABOUT_LIMITS = (*LIMIT_RULES, "limit-conflict", "limit-missing", "limit-unmapped")


@dataclass
class Judgement:
    raised: list[Raised] = field(default_factory=list)
    checks: list[Check] = field(default_factory=list)
    verdicts: dict[Source, Verdict] = field(default_factory=dict)
    gaps: list[GapShare] = field(default_factory=list)
    unmended: list[Finding] = field(default_factory=list)
    """The faults of a fit that its reference has too."""

    @property
    def findings(self) -> list[Finding]:
        return [each.finding for each in self.raised]

    @property
    def affected(self) -> list[Affected]:
        return [Affected(x.finding.rule, x.records, x.cause.index) for x in self.raised]

    @property
    def verdict(self) -> Verdict:
        return next(
            (v for v in (Verdict.FAIL, Verdict.INCOMPLETE) if v in self.verdicts.values()),
            Verdict.PASS,
        )

    def at_wrong_limits(self, records: Records) -> Bools:
        """The records that an error about limits names."""
        named = np.zeros(len(records), bool)
        for each in self.raised:
            is_error = each.finding.severity == Severity.ERROR
            if is_error and each.finding.rule in _ABOUT_LIMITS and each.records is records:
                named[each.cause.index] = True
        return named


def judge(evidences: Sequence[Evidence], waivers: Waivers) -> Judgement:
    judgement, order = Judgement(verdicts={"data": Verdict.PASS}), list(RULES)
    if evidences[0].audited:
        judgement.verdicts["fit"] = Verdict.PASS
    # What no finding explains is known only when the other rules have run.
    for name in sorted(RULES, key=_REMAINDER.__eq__):
        _apply(RULES[name], evidences, waivers, judgement)
    judgement.checks.sort(key=lambda check: order.index(check.rule))
    judgement.raised.sort(
        key=lambda each: (
            bool(each.finding.waived),
            list(Severity).index(each.finding.severity),
            order.index(each.finding.rule),
        )
    )
    for each in judgement.raised:
        if each.decides:
            judgement.verdicts[each.finding.source] = Verdict.FAIL
    if evidences[0].audited:
        _account(evidences[0], judgement)
    return judgement


def _account(evidence: Evidence, judgement: Judgement) -> None:
    from assay_audit.rules import accounting

    raised = judgement.raised
    if any(each.decides and accounting.entered_the_fit(evidence, each) for each in raised):
        judgement.verdicts["fit"] = Verdict.FAIL
    judgement.gaps = accounting.shares(evidence, raised)
    judgement.unmended = [each.finding for each in accounting.unmended(evidence, raised)]
    costs = {share.finding: share.cost for share in judgement.gaps}
    judgement.raised = [
        accounting.annotated(evidence, each, costs.get(place)) for place, each in enumerate(raised)
    ]


def _apply(
    rule: Rule, evidences: Sequence[Evidence], waivers: Waivers, judgement: Judgement
) -> None:
    causes: list[tuple[Records, Cause]] = []
    gaps: list[Gap] = []
    ran_somewhere = False
    for evidence in evidences:
        outcomes, records = list(_outcomes(rule, evidence)), evidence.records
        own_gaps = [each for each in outcomes if isinstance(each, Gap)]
        gaps += own_gaps
        ran_somewhere |= not own_gaps
        for cause in (each for each in outcomes if isinstance(each, Cause)):
            causes += [(records, _told(rule, evidence, x)) for x in spared(rule, evidence, cause)]
        if rule.name == _REMAINDER and evidence.audited:
            from assay_audit.rules.accounting import remainder

            known = [*judgement.raised, *(_raised(rule, *each, None) for each in causes)]
            causes += [(records, each) for each in [remainder(evidence, known)] if each]
    raised = [_raised(rule, *each) for each in waivers.apply(rule.name, causes)]
    unchecked = [gap for gap in gaps if isinstance(gap, NotChecked)]
    waived = waivers.of_check(rule.name) if unchecked else None
    judgement.raised += raised
    findings = [each.finding for each in raised]
    judgement.checks.append(
        _check(rule, findings, unchecked if ran_somewhere else unchecked or gaps, waived)
    )
    if rule.severity == Severity.ERROR and not waived:
        sources = {source for gap in unchecked for source in gap.sources or (rule.source,)}
        for source in sources & set(judgement.verdicts):
            judgement.verdicts[source] = Verdict.INCOMPLETE


def _told(rule: Rule, evidence: Evidence, cause: Cause) -> Cause:
    """To leave out a record before the first dose does no harm, so those are counted apart."""
    if rule.name != "bql-dropped" or cause.records:
        return cause
    if not (early := int((positions(evidence)[cause.index] == "pre-dose").sum())):
        return cause
    later = len(cause.index) - early
    message = f"{cause.message} Pre-dose: {early:,}; after a dose: {later:,}."
    remedy = cause.remedy if later else "None, unless the model predicts a level before the dose."
    return replace(cause, message=message, remedy=remedy)


def _outcomes(rule: Rule, evidence: Evidence) -> Iterator[Cause | Gap]:
    try:
        if rule.source == "fit" and evidence.audited is None:
            raise NotApplicable("No fit was given.")
        yield from rule.check(evidence)
    except Gap as gap:
        yield gap


def _raised(rule: Rule, records: Records, cause: Cause, waived: str | None) -> Raised:
    records = cause.records or records
    file, rows = cause.place or (records.table.label, records.rows_of(cause.index))
    finding = Finding(
        rule=rule.name,
        severity=cause.severity or rule.severity,
        source=cause.source or rule.source,
        message=cause.described,
        remedy=cause.remedy or rule.remedy,
        file=file,
        rows=rows,
        subjects=_subjects(records, cause.index),
        also_fits=list(cause.also_fits),
        uninformative=cause.uninformative,
        code=cause.code,
        waived=waived,
    )
    return Raised(finding, cause, records)


def _subjects(records: Records, index: Ints) -> list[str]:
    subject = records.column("subject")
    return subject.distinct(np.asarray(index)) if subject and len(index) else []


def _check(rule: Rule, findings: list[Finding], gaps: Sequence[Gap], waived: str | None) -> Check:
    if any(finding.severity in (rule.severity, Severity.ERROR) for finding in findings):
        status = CheckStatus.FAILED
    elif gaps and isinstance(gaps[0], NotChecked):
        status = CheckStatus.NOT_CHECKED
    else:
        status = CheckStatus.NOT_APPLICABLE if gaps and not findings else CheckStatus.PASSED
    is_gap = status == CheckStatus.NOT_APPLICABLE or any(isinstance(g, NotChecked) for g in gaps)
    reason = " ".join(dict.fromkeys(map(str, gaps))) if is_gap else None
    return Check(
        rule=rule.name, severity=rule.severity, status=status, reason=reason, waived=waived
    )
