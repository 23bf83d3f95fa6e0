"""Results as JUnit XML: a suite for each run, and a case for each rule."""

from collections.abc import Iterable, Sequence
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from assay_audit.core.findings import Check, CheckStatus, Finding, Severity
from assay_audit.core.results import Assessment
from assay_audit.report.phrases import first_rows, visible

_TALLIES = {"failures": "failure", "errors": "error", "skipped": "skipped"}


def suite(
    name: str, checks: Sequence[Check], findings: Sequence[Finding], *, strict: bool
) -> Element:
    """A finding is a failure. A rule that leaves the verdict incomplete is an error."""
    element = Element("testsuite", name=visible(name))
    failing = (Severity.ERROR, *[Severity.WARNING] * strict)
    for check in checks:
        case = SubElement(element, "testcase", classname=visible(name), name=check.rule)
        own = [each for each in findings if each.rule == check.rule]
        told = "\n".join(
            visible(f"{x.severity}: {x.message} ({first_rows(x)}) {x.remedy}") for x in own
        )
        if failed := [each for each in own if each.severity in failing and not each.waived]:
            SubElement(case, "failure", message=visible(failed[0].message)).text = told
        elif check.status in (CheckStatus.NOT_CHECKED, CheckStatus.NOT_APPLICABLE):
            counts = check.status is CheckStatus.NOT_CHECKED and check.severity is Severity.ERROR
            kind = "error" if counts and not check.waived else "skipped"
            SubElement(case, kind, message=visible(check.reason or ""))
        elif own:
            SubElement(case, "system-out").text = told
    return element


def suite_of(result: Assessment, *, strict: bool) -> Element:
    name = result.fit.file if result.fit else ", ".join(each.file for each in result.readings)
    return suite(name, result.checks, result.findings, strict=strict)


def unreadable(name: str, reason: str) -> Element:
    check = Check(
        rule="readable", severity=Severity.ERROR, status=CheckStatus.NOT_CHECKED, reason=reason
    )
    return suite(name, [check], [], strict=False)


def to_junit(suites: Iterable[Element]) -> bytes:
    root = Element("testsuites", name="assay-audit")
    root.extend(list(suites))
    for each in (root, *root):
        for key, tag in {"tests": "testcase", **_TALLIES}.items():
            each.set(key, str(len(each.findall(f".//{tag}"))))
    indent(root)
    return bytes(tostring(root, "utf-8", xml_declaration=True)) + b"\n"
