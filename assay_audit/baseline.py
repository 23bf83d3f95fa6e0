"""`--baseline`: the findings of a result, against those of an earlier one."""

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path, PureWindowsPath
from typing import Self

from pydantic import TypeAdapter, ValidationError

from assay_audit.core.baseline import Baseline, Compared
from assay_audit.core.errors import InputError
from assay_audit.core.files import MAX_FILE_BYTES, read_text
from assay_audit.core.findings import Finding
from assay_audit.core.results import Assessment
from assay_audit.core.runs import Overview
from assay_audit.core.wording import without_shared_folder


@dataclass(frozen=True)
class _Run:
    file: str
    result: _Stored | None


@dataclass(frozen=True)
class _Stored:
    """What every version of a result has."""

    schema_version: int
    findings: list[Finding]
    runs: list[_Run] = field(default_factory=list)


@dataclass(frozen=True)
class Earlier:
    path: Path
    stored: _Stored

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            return cls(path, TypeAdapter(_Stored).validate_json(read_text(path, MAX_FILE_BYTES)))
        except ValidationError as error:
            cause = "this is no result of assay-audit."
            raise InputError(
                path, "", cause, "Give --baseline a file that --json wrote."
            ) from error

    def against(self, now: Assessment | Overview) -> Baseline:
        old, new = list(_keyed(self.stored)), list(_keyed(now))
        gone, _ = _split(old, Counter(key for key, _ in new))
        added, unchanged = _split(new, Counter(key for key, _ in old))
        return Baseline(file=str(self.path), new=added, gone=gone, unchanged=unchanged)


def _keyed(result: _Stored | Assessment | Overview) -> Iterator[tuple[Hashable, Compared]]:
    runs = [] if isinstance(result, Assessment) else result.runs
    owners = [(None, result.findings), *((x.file, x.result.findings) for x in runs if x.result)]
    # The folder of the runs may have moved.
    names = without_shared_folder([each.file for each in runs])
    for run, findings in owners:
        for x in findings:
            place = (
                PureWindowsPath(names[run]) if run else None,
                PureWindowsPath(x.file).name,
                tuple(x.rows),
            )
            found = Compared(
                run=run, rule=x.rule, severity=x.severity, file=x.file, message=x.message
            )
            yield (x.rule, x.severity, bool(x.waived), place), found


def _split(
    findings: Iterable[tuple[Hashable, Compared]], others: Counter[Hashable]
) -> tuple[list[Compared], list[Compared]]:
    """Those without a match among the others, and those with one."""
    parts: tuple[list[Compared], list[Compared]] = [], []
    for key, each in findings:
        parts[others[key] > 0].append(each)
        others[key] -= 1
    return parts
