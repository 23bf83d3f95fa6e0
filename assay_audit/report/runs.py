"""Several runs, as a table and a sentence."""

from collections import Counter

from assay_audit.core.baseline import Baseline
from assay_audit.core.findings import CheckStatus
from assay_audit.core.runs import Overview
from assay_audit.core.wording import count, listing, without_shared_folder
from assay_audit.report.columns import Table, filled_table, numbers, words
from assay_audit.report.phrases import ABSENT, decimals, not_run

_OUTCOMES = {
    "fail": "failed",
    "unreadable": "unreadable",
    "incomplete": "incomplete",
    "pass": "passed",
}


def headline(overview: Overview) -> str:
    tally = Counter(str(each.verdict) for each in overview.runs)
    outcomes = listing(f"{tally[x]:,} {word}" for x, word in _OUTCOMES.items() if tally[x])
    return f"{count(len(overview.runs), 'run')}: {outcomes}."


def short_names(overview: Overview) -> dict[str, str]:
    return without_shared_folder([each.file for each in overview.runs])


def run_table(overview: Overview) -> Table:
    runs, names = overview.runs, short_names(overview)
    counts = [each.counts for each in runs]
    columns = [
        words("Run", (names[each.file] for each in runs)),
        words("Verdict", (each.verdict for each in runs)),
        words("BQL method", (each.method for each in runs)),
        words("Based on", (names.get(each.parent or "", each.parent) for each in runs)),
        numbers("Subjects", (f"{x.subjects:,}" if x else ABSENT for x in counts)),
        numbers("Observations", (f"{x.observations:,}" if x else ABSENT for x in counts)),
        numbers("BQL", (f"{x.bql:,}" if x else ABSENT for x in counts)),
        numbers("Objective", (decimals(each.objective) for each in runs)),
        numbers("Exact change", (decimals(each.exact_difference, 2, "+") for each in runs)),
        words("Data", (each.data_sha256 and each.data_sha256[:8] for each in runs)),
    ]
    return filled_table(columns, len(runs))


def baseline_table(baseline: Baseline) -> Table:
    rows = [(x, state) for state in ("new", "gone", "unchanged") for x in getattr(baseline, state)]
    columns = [
        words("Since then", (state for _, state in rows)),
        words("Run", (each.run for each, _ in rows)),
        words("Rule", (each.rule for each, _ in rows)),
        words("Finding", (each.message for each, _ in rows)),
    ]
    return filled_table(columns, len(rows), [state == "new" for _, state in rows])


def since(baseline: Baseline) -> str:
    new, gone, same = map(len, (baseline.new, baseline.gone, baseline.unchanged))
    return f"Findings against {baseline.file}: {new:,} new, {gone:,} gone and {same:,} unchanged."


def gaps(overview: Overview) -> dict[tuple[str, str], list[str]]:
    """The runs that were not read, or not checked in full, by that word and the reason."""
    found: dict[tuple[str, str], list[str]] = {}
    names = short_names(overview)
    for run in overview.runs:
        groups = not_run(run.result, CheckStatus.NOT_CHECKED) if run.result else []
        reasons = [("waived" if x.waived else "not-checked", x.reason) for x in groups]
        for each in [("unreadable", run.error)] if run.error else reasons:
            found.setdefault(each, []).append(names[run.file])
    return found
