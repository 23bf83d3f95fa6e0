import io
import subprocess
import sys
from dataclasses import replace

import pytest
from rich.console import Console

from assay_audit.core.findings import CheckStatus, Severity, Verdict
from assay_audit.report.terminal import print_summary
from tests.report.studies import audited, changed, checked


def printed(document, **options):
    console = Console(file=io.StringIO(), **{"width": 80, "force_terminal": False} | options)
    print_summary(document.assessment, console)
    return console.file.getvalue()


def flowing(document):
    return " ".join(printed(document).split())


def test_a_failed_audit_gives_cause_rows_code_and_remedy():
    document = audited()
    finding, text = document.assessment.findings[0], flowing(document)
    assert text.startswith("FAIL 1 error was found. Data: incomplete. Fit: fail.")
    for expected in [
        finding.message,
        finding.remedy,
        f"data.csv, rows {finding.rows[0]}, {finding.rows[1]}",
        f"and {len(finding.rows) - 7} more",
        "run1.mod, line 31 - LOQ = 0.25 + LOQ = LLOQ",
        "subject=ID, value=DV",
        "reference -551.200",
        "tv 4 3.7 -7.5 -1.50",
        "Convergence and model adequacy were not assessed.",
        "MINIMIZATION SUCCESSFUL",
    ]:
        assert expected in text


def test_rules_that_did_not_run_share_their_reason():
    text = flowing(audited())
    assert "source-mismatch, bql-dropped" in text
    assert text.count("The laboratory's results were not given.") == 1


def test_a_pass_says_what_it_leaves_open():
    text = flowing(checked())
    assert text.startswith("PASS No error was found, and every rule that applies ran.")
    assert "No fit was audited." in text


def test_a_pass_by_waiver_does_not_claim_a_clean_result():
    full = audited().assessment
    waived = replace(full.findings[0], waived="Agreed.")
    checks = [replace(check, waived="Agreed.") for check in full.checks]
    text = flowing(changed(checked(), verdict=Verdict.PASS, findings=[waived], checks=checks))
    assert "every rule that applies ran" not in text
    assert "waived" in text.split(".")[0]
    assert "failed" not in text


@pytest.mark.parametrize("status", [CheckStatus.PASSED, CheckStatus.FAILED])
def test_a_rule_that_warned_neither_passed_nor_failed(status):
    full = audited().assessment
    warning = replace(full.findings[0], severity=Severity.WARNING)
    checks = [replace(full.checks[0], status=status)]
    assert "Rules 1 warned Scope" in flowing(changed(checked(), findings=[warning], checks=checks))


@pytest.mark.parametrize("width", [80, 200])
def test_lines_fit_and_carry_no_padding(width):
    for line in printed(audited(), width=width).splitlines():
        assert len(line) <= min(width, 100)
        assert line == line.rstrip()


def test_a_long_path_is_not_broken():
    folder = "a-long-folder/" * 8
    assert f"{folder}data.csv" in printed(audited(name=folder))


def test_users_text_is_neither_markup_nor_an_escape():
    text = printed(audited(name="[/red]:x:\x1b]0;\x07"), force_terminal=True)
    assert r"[/red]:x:\x1b]0;\x07data.csv" in text
    assert "\x1b]" not in text
    assert "\x07" not in text


def test_a_terminal_without_unicode_can_print_it():
    stream = io.TextIOWrapper(io.BytesIO(), encoding="ascii")
    print_summary(audited(name="µ").assessment, Console(file=stream, width=80))
    assert rb"\xb5data.csv" in stream.buffer.getvalue()


def test_findings_that_are_left_out_are_counted():
    findings = audited().assessment.findings[:1] * 20
    assert "8 more findings (common-limit)" in flowing(changed(audited(), findings=findings))


def test_it_loads_no_heavy_library():
    code = "import sys, assay_audit.report.terminal; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"pandas", "matplotlib", "numpy"} & set(loaded)
