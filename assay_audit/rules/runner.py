"""Running every rule, and drawing the verdict."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from assay_audit.analysis.cause import Affected, Cause
from assay_audit.analysis.evidence import Evidence, Gap, NotApplicable, NotChecked
from assay_audit.core.arrays import Ints
from assay_audit.core.findings import Check, CheckStatus, Finding, Severity, Source, Verdict
from assay_audit.data.records import Records
from assay_audit.rules import RULES
from assay_audit.rules.rule import Rule
from assay_audit.rules.waivers import Waivers


@dataclass
class Judgement:
    findings: list[Finding] = field(default_factory=list)
    checks: list[Check] = field(default_factory=list)
    verdicts: dict[Source, Verdict] = field(default_factory=dict)
    affected: list[Affected] = field(default_factory=list)

    @property
    def verdict(self) -> Verdict:
        return next(
            (v for v in (Verdict.FAIL, Verdict.INCOMPLETE) if v in self.verdicts.values()),
            Verdict.PASS,
        )


def judge(evidences: Sequence[Evidence], waivers: Waivers) -> Judgement:
    judgement = Judgement(verdicts={"data": Verdict.PASS})
    if evidences[0].audited:
        judgement.verdicts["fit"] = Verdict.PASS
    for rule in RULES.values():
        _apply(rule, evidences, waivers, judgement)
    for finding in judgement.findings:
        if finding.severity == Severity.ERROR and not finding.waived:
            judgement.verdicts[finding.source] = Verdict.FAIL
    judgement.findings.sort(key=lambda f: (bool(f.waived), list(Severity).index(f.severity)))
    return judgement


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
            causes += [(records, part) for part in _spare_excluded(rule, records, cause)]
    judged = waivers.apply(rule.name, causes)
    findings = [_finding(rule, *each) for each in judged]
    judgement.affected += [Affected(rule.name, c.records or r, c.index) for r, c, _ in judged]
    unchecked = [gap for gap in gaps if isinstance(gap, NotChecked)]
    waived = waivers.of_check(rule.name) if unchecked else None
    judgement.findings += findings
    judgement.checks.append(
        _check(rule, findings, unchecked if ran_somewhere else unchecked or gaps, waived)
    )
    if rule.severity == Severity.ERROR and not waived:
        sources = {source for gap in unchecked for source in gap.sources or (rule.source,)}
        for source in sources & set(judgement.verdicts):
            judgement.verdicts[source] = Verdict.INCOMPLETE


def _outcomes(rule: Rule, evidence: Evidence) -> Iterator[Cause | Gap]:
    try:
        if rule.source == "fit" and evidence.audited is None:
            raise NotApplicable("No fit was given.")
        yield from rule.check(evidence)
    except Gap as gap:
        yield gap


def _spare_excluded(rule: Rule, records: Records, cause: Cause) -> Iterator[Cause]:
    """A fault in the data is no error on records that no fit will see."""
    is_error = (cause.severity or rule.severity) == Severity.ERROR
    if not is_error or (cause.source or rule.source) != "data" or cause.records:
        yield cause
        return
    in_fit = records.in_fit[cause.index]
    if in_fit.all():
        yield cause
    elif in_fit.any():
        note = f" Of these, {(~in_fit).sum():,} are excluded from the fit, and are not listed."
        yield replace(cause, message=cause.message + note, index=cause.index[in_fit])
    else:
        note = " They are excluded from the fit."
        yield replace(cause, message=cause.message + note, severity=Severity.WARNING)


def _finding(rule: Rule, records: Records, cause: Cause, waived: str | None) -> Finding:
    records = cause.records or records
    file, rows = cause.place or (records.table.label, records.rows_of(cause.index))
    return Finding(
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


def _subjects(records: Records, index: Ints) -> list[str]:
    subject = records.column("subject")
    return subject.distinct(np.asarray(index)) if subject and len(index) else []


def _check(rule: Rule, findings: list[Finding], gaps: Sequence[Gap], waived: str | None) -> Check:
    if any(finding.severity == rule.severity for finding in findings):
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
