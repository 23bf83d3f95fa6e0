"""The ledger of lines, and the account of each source, in words."""

from assay_audit.core.accounts import SourceAccount
from assay_audit.core.results import Assessment
from assay_audit.core.wording import count


def fates_by_file(assessment: Assessment) -> dict[str, dict[str, int]]:
    files: dict[str, dict[str, int]] = {}
    for entry in assessment.ledger:
        files.setdefault(entry.file, {})[entry.fate] = entry.count
    return files


def ledgers(assessment: Assessment) -> list[tuple[str, str]]:
    """Each file with words such as '13 lines: observation 10, dose 2, header 1'."""
    return [
        (file, f"{count(sum(fates.values()), 'line')}: {_counted(fates)}")
        for file, fates in fates_by_file(assessment).items()
    ]


def sources(assessment: Assessment) -> list[tuple[str, str]]:
    return [
        (each.file, f"{count(each.results, 'result')}: {_counted(parts(each))}")
        for each in assessment.sources
    ]


def parts(source: SourceAccount) -> dict[str, int]:
    """The counts that add up to a source's results."""
    return {
        "in the data": source.in_data,
        "excluded": source.excluded,
        "lost": source.lost,
        **{f"not held ({each.role} {each.label})": each.results for each in source.not_held},
    }


def _counted(counts: dict[str, int]) -> str:
    return ", ".join(f"{name} {amount:,}" for name, amount in counts.items())
