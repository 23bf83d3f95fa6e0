"""The result for several runs, as users get it."""

import datetime
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, fields, replace
from pathlib import Path

from assay_audit.config import Config
from assay_audit.core.errors import InputError
from assay_audit.core.findings import Check, CheckStatus, Finding, Severity, Verdict
from assay_audit.core.runs import Overview, RunEntry, SharedFinding
from assay_audit.core.wording import listing, writable
from assay_audit.inputs import Data, Inputs
from assay_audit.report import junit, submission
from assay_audit.report.html import to_index
from assay_audit.report.json import to_json
from assay_audit.report.runs import run_table
from assay_audit.rules import RULES
from assay_audit.runs.lineage import Footing
from assay_audit.saving import Savable

_RULE = RULES["not-comparable"]


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Runs(Overview, Savable):
    """What the audit of several runs found. Its attributes have the names of the JSON's keys."""

    _config: Config = field(compare=False)
    _inputs: Sequence[Data] = field(compare=False)

    def _all_findings(self) -> Iterable[Finding]:
        return [
            *self.findings,
            *(x for run in self.runs if run.result for x in run.result.findings),
        ]

    def _json(self) -> bytes:
        return to_json(Overview(**{x.name: getattr(self, x.name) for x in fields(Overview)}))

    def _html(self, date: datetime.date | None = None) -> bytes:
        return to_index(self, self._config.title, date).encode()

    def _csv(self) -> bytes:
        raise no_records()

    def _summary(self, *, as_word: bool) -> bytes:
        results = [each.result for each in self.runs if each.result]
        if not all(each.summary for each in results):
            cause = "the runs were audited without their summaries."
            raise InputError("summary", "", cause, "Give summary= to audit itself.")
        if as_word:
            return submission.as_docx(results, self._config.title, run_table(self))
        return submission.as_csv(results, by_run=True)

    def _junit(self) -> bytes:
        strict = self._config.fail_on == "warning"
        suites = [
            junit.suite_of(x.result, strict=strict)
            if x.result
            else junit.unreadable(x.file, x.error or "")
            for x in self.runs
        ]
        between = Check(rule=_RULE.name, severity=_RULE.severity, status=CheckStatus.FAILED)
        compared = [junit.suite("between runs", [between], self.findings, strict=strict)]
        return junit.to_junit(suites + compared * bool(self.findings))

    def __repr__(self) -> str:
        return f"<Runs {self.verdict}: {len(self.runs):,} runs>"


def no_records() -> InputError:
    return InputError("--records", "", "it writes the records of one run.", "Audit that run alone.")


def overview(entries: list[RunEntry], findings: list[Finding], inputs: Inputs, call: str) -> Runs:
    verdicts = {each.verdict for each in entries}
    passed = Verdict.PASS if verdicts == {Verdict.PASS} else Verdict.INCOMPLETE
    read = (Path(x.file) for run in entries if run.result for x in run.result.provenance.inputs)
    provenance = inputs.read.provenance(call)
    return Runs(
        verdict=Verdict.FAIL if Verdict.FAIL in verdicts else passed,
        runs=entries,
        findings=findings,
        shared_findings=list(_shared(entries)),
        provenance=replace(provenance, command=writable(provenance.command)),
        _config=inputs.config,
        _inputs=[*inputs.read.inputs, *dict.fromkeys(read)],
    )


def _shared(entries: list[RunEntry]) -> Iterator[SharedFinding]:
    groups: dict[object, tuple[Finding, list[str]]] = {}
    for run in entries:
        for each in run.result.findings if run.result else ():
            key = each.rule, each.severity, each.message, each.waived, hash(tuple(each.rows))
            groups.setdefault(key, (each, []))[1].append(run.file)

    def weight(group: tuple[Finding, list[str]]) -> tuple[bool, int, int]:
        return bool(group[0].waived), list(Severity).index(group[0].severity), -len(group[1])

    for x, runs in sorted(groups.values(), key=weight):
        yield SharedFinding(
            rule=x.rule,
            severity=x.severity,
            message=x.message,
            remedy=x.remedy,
            waived=x.waived,
            runs=runs,
        )


def comparison(
    child: RunEntry, ours: Footing | None, parent: RunEntry, theirs: Footing | None, config: Config
) -> tuple[RunEntry, list[Finding]]:
    child = replace(child, parent=parent.file)
    if not (ours and theirs):
        return child, []
    own, other = (
        x.result and x.result.likelihood and x.result.likelihood.exact for x in (child, parent)
    )
    exactly = ""
    if config.exact and own and other and ours.exact_data == theirs.exact_data:
        child = replace(child, exact_difference=own.minus2ll - other.minus2ll)
        exactly = (
            " With every BQL record scored at its limit, the exact -2 log L differs by"
            f" {child.exact_difference:+.2f}."
        )
    if not (differences := list(ours.differences(theirs))):
        return child, []
    waivers = (
        each.reason
        for each in config.waivers
        if each.rule == _RULE.name and Path(each.file or child.file).name == Path(child.file).name
    )
    finding = Finding(
        rule=_RULE.name,
        severity=_RULE.severity,
        source=_RULE.source,
        message=f"{Path(child.file).name} and its parent {Path(parent.file).name} differ in"
        f" {listing(differences)}. The difference of their objectives is no likelihood"
        f" ratio.{exactly}",
        remedy=_RULE.remedy,
        file=child.file,
        rows=[],
        subjects=[],
        waived=next(waivers, None),
    )
    return child, [finding]
