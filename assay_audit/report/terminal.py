"""The summary on the terminal. All text goes through `_Page`, which keeps it from being markup."""

import textwrap
from collections.abc import Sequence

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from assay_audit.core.baseline import Baseline
from assay_audit.core.estimates import Impact
from assay_audit.core.findings import CheckStatus, Finding, Severity
from assay_audit.core.results import Assessment, Likelihood
from assay_audit.core.runs import Overview, SharedFinding
from assay_audit.core.wording import count, listing
from assay_audit.report import accounts, estimates, phrases, runs
from assay_audit.report.phrases import decimals, significant

MOST_FINDINGS = 12
MOST_FILES = 6
_SHOWN_COST = 5e-4
_WIDEST = 100
_LABEL_WIDTH = 10
_STYLES = {
    "pass": "bold green",
    "fail": "bold red",
    "incomplete": "bold yellow",
    "error": "bold red",
    "warning": "bold yellow",
    "note": "bold blue",
    "waived": "bold",
}


class _Page:
    def __init__(self, console: Console) -> None:
        self.console = console

    def text(self, words: str, style: str = "") -> Text:
        encoding = self.console.encoding
        return Text(
            phrases.visible(words).encode(encoding, "backslashreplace").decode(encoding), style
        )

    def entry(self, label: str, words: str, style: str = "") -> None:
        """A label, and words that wrap beside it. A long path stays whole, to be copied."""
        indent = max(_LABEL_WIDTH, len(label) + 2)
        width = max(min(self.console.width, _WIDEST) - indent, 20)
        plain = self.text(words).plain
        for line in textwrap.wrap(plain, width, break_long_words=False, break_on_hyphens=False):
            margin = (label.ljust(indent), _STYLES.get(label.lower(), "dim"))
            self.console.print(Text.assemble(margin, (line, style)), soft_wrap=True)
            label = ""

    def heading(self, title: str) -> None:
        self.console.print()
        self.console.print(self.text(title, "bold"))

    def table(self, rows: Sequence[Sequence[str]], align: str) -> None:
        """Rows in columns, each aligned left (<) or right (>)."""
        cells = [[self.text(cell) for cell in row] for row in rows]
        widths = [
            max(cell_len(cell.plain) for cell in column) for column in zip(*cells, strict=True)
        ]
        for row in cells:
            for cell, width, side in zip(row, widths, align, strict=True):
                cell.align("left" if side == "<" else "right", width)
            line = Text("  ").join([Text(), *row])
            line.rstrip()
            self.console.print(line, soft_wrap=True)


def print_summary(assessment: Assessment, console: Console) -> None:
    page = _Page(console)
    _print_verdict(page, assessment)
    _print_inputs(page, assessment)
    for finding in assessment.findings[:MOST_FINDINGS]:
        console.print()
        _print_finding(page, finding)
    if rest := assessment.findings[MOST_FINDINGS:]:
        console.print()
        rules = listing(dict.fromkeys(finding.rule for finding in rest))
        page.entry("", f"{count(len(rest), 'more finding')} ({rules}): see --report or --json.")
    _print_gaps(page, assessment)
    if assessment.likelihood:
        _print_likelihood(page, assessment.likelihood, assessment)
    if assessment.impact:
        _print_impact(page, assessment.impact)
        page.entry("  exposure  ", estimates.exposure_as_reported(assessment.impact_exposure))
    if assessment.sensitivity:
        page.heading("Estimates under each BQL method")
        table = estimates.sensitivity_table(assessment.sensitivity, errors=False)
        titles = tuple(each.title for each in table.columns)
        page.table([titles, *table.rows], "<".ljust(len(titles), ">"))
    _print_baseline(page, assessment.baseline)
    _print_closing(page, assessment)


def print_overview(overview: Overview, console: Console) -> None:
    page, names = _Page(console), runs.short_names(overview)
    page.entry(overview.verdict.upper(), runs.headline(overview), "bold")
    console.print()
    table = runs.run_table(overview)
    shown = [each for each in table.columns if each.title not in ("Subjects", "Data")]
    rows = zip(*([each.title, *each.cells] for each in shown), strict=True)
    page.table(list(rows), "".join("<>"[each.numeric] for each in shown))
    findings: list[SharedFinding | Finding] = [*overview.shared_findings, *overview.findings]
    findings.sort(key=lambda each: (bool(each.waived), list(Severity).index(each.severity)))
    for each in findings[:MOST_FINDINGS]:
        console.print()
        page.entry("WAIVED" if each.waived else each.severity.upper(), each.rule, "bold")
        page.entry("", each.message)
        if isinstance(each, SharedFinding):
            page.entry("  Runs", listing(map(names.__getitem__, each.runs), MOST_FILES))
    if rest := findings[MOST_FINDINGS:]:
        console.print()
        page.entry("", f"{count(len(rest), 'more finding')}: see --report or --json.")
    for (kind, reason), files in list(runs.gaps(overview).items())[:MOST_FINDINGS]:
        page.heading(kind.replace("-", " ").capitalize())
        page.entry("  Runs", listing(files, MOST_FILES))
        page.entry("  Why", reason)
    _print_baseline(page, overview.baseline)


def _print_baseline(page: _Page, baseline: Baseline | None) -> None:
    if baseline:
        page.heading(runs.since(baseline))
        for state in ("new", "gone"):
            for each in getattr(baseline, state)[:MOST_FINDINGS]:
                page.entry(f"  {state}", f"{each.rule} in {each.run or each.file}: {each.message}")


def _print_verdict(page: _Page, assessment: Assessment) -> None:
    sentence = phrases.headline(assessment)
    if len(assessment.verdicts) > 1:
        sentence += "".join(
            f" {source.capitalize()}: {verdict}." for source, verdict in assessment.verdicts.items()
        )
    page.entry(assessment.verdict.upper(), sentence, "bold")
    page.entry("", estimates.stakes(assessment))
    page.console.print()


def _print_inputs(page: _Page, assessment: Assessment) -> None:
    if fit := assessment.fit:
        page.entry("Fit", f"{fit.file} ({', '.join(filter(None, [fit.tool, fit.method]))})")
        page.entry("Method", phrases.method(fit))
        if fit.treatment:
            page.entry("BQL", fit.treatment)
    for reading in assessment.readings[:MOST_FILES]:
        page.entry("Data", f"{reading.file} (layout: {reading.layout}; scale: {reading.scale})")
        page.entry("Roles", ", ".join(f"{role}={name}" for role, name in reading.roles.items()))
    if rest := assessment.readings[MOST_FILES:]:
        page.entry("Data", f"{count(len(rest), 'more file')}: see --report or --json.")
    page.entry("Records", phrases.counted(assessment.counts))
    for label, lines in (
        ("Ledger", accounts.ledgers(assessment)),
        ("Source", accounts.sources(assessment)),
    ):
        for file, words in lines[:MOST_FILES]:
            page.entry(label, f"{file}: {words}")
        if len(lines) > MOST_FILES:
            more = count(len(lines) - MOST_FILES, "more file")
            page.entry(label, f"{more}: see --report or --json.")


def _print_finding(page: _Page, finding: Finding) -> None:
    label = "WAIVED" if finding.waived else finding.severity.upper()
    page.entry(label, f"{finding.rule} (in the {finding.source})", "bold")
    page.entry("", finding.message)
    if finding.rows:
        page.entry("  Where", phrases.first_rows(finding))
    elif finding.subjects:
        page.entry("  Where", phrases.first_subjects(finding))
    if code := finding.code:
        page.entry("  Code", f"{code.file}, line {code.line}")
        for mark, lines, style in [("-", code.text, "red"), ("+", code.corrected or "", "green")]:
            for line in lines.splitlines():
                page.entry("", f"{mark if code.corrected else '>'} {line.strip()}", style)
    if finding.waived:
        page.entry("  Reason", finding.waived)
    elif finding.remedy:
        page.entry("  Remedy", finding.remedy)


def _print_gaps(page: _Page, assessment: Assessment) -> None:
    gaps = phrases.not_run(assessment, CheckStatus.NOT_CHECKED)
    if gaps:
        page.heading("Not checked")
    for gap in gaps:
        page.entry("  Rules" if len(gap.rules) > 1 else "  Rule", ", ".join(gap.rules))
        page.entry("  Why", gap.reason)
        if gap.waived:
            page.entry("  Waived", gap.waived)


def _print_likelihood(page: _Page, likelihood: Likelihood, assessment: Assessment) -> None:
    fit = assessment.fit
    page.heading("Likelihood")
    values = phrases.likelihoods(likelihood)
    rows = [(name, decimals(value), words) for name, value, words in values if value is not None]
    page.table(rows, "<><")
    if fit and fit.convention:
        page.entry("  scale     ", fit.convention)
    if likelihood.subjects:
        page.entry("  subjects  ", phrases.subjects_reproduced(likelihood))
    for gap in (each for each in likelihood.gaps if abs(each.cost) >= _SHOWN_COST):
        page.entry(
            "  gap       ", f"{decimals(gap.cost, 3, '+')}  {phrases.owner(assessment, gap)}"
        )
    for note in likelihood.notes:
        page.entry("  note      ", note)


def _print_impact(page: _Page, impact: list[Impact]) -> None:
    page.heading("Estimates under the right likelihood")
    rows = [
        (
            estimates.title(each, exp=each.logarithm),
            significant(each.reported_back_transformed or each.reported, 4),
            "fixed"
            if each.fixed
            else significant(each.corrected_back_transformed or each.corrected, 4),
            "" if each.fixed else decimals(each.change_percent, 1, "+"),
            "" if each.fixed else decimals(each.change_in_standard_errors, 2, "+"),
        )
        for each in impact
    ]
    page.table([("parameter", "reported", "corrected", "change, %", "in SEs"), *rows], "<>>>>")


def _print_closing(page: _Page, assessment: Assessment) -> None:
    page.console.print()
    for position, assumption in enumerate(assessment.assumptions):
        page.entry("" if position else "Assumed", assumption)
    for waiver in assessment.waivers:
        page.entry("Waiver", f"{waiver.rule}: {waiver.outcome}")
    page.entry("Rules", phrases.rules_run(assessment))
    page.entry("Scope", phrases.scope(assessment))
    if assessment.fit and assessment.fit.termination:
        page.entry("", f'The software says: "{assessment.fit.termination}"')
