"""Accepting a known deviation, or a check that cannot run."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from assay_audit.analysis.cause import Cause
from assay_audit.core.arrays import Bools
from assay_audit.core.errors import InputError
from assay_audit.core.findings import AppliedWaiver
from assay_audit.core.wording import count, listing, quoted
from assay_audit.data.records import Records
from assay_audit.data.table import Table


@dataclass(frozen=True, kw_only=True, eq=False)
class Waiver:
    rule: str
    reason: str
    labels: Collection[str] | None = None
    """The tables of the one file that it names."""
    rows: Sequence[int] | None = None
    subjects: Sequence[str] | None = None
    count: int | None = None
    author: str | None = None
    date: str | None = None

    @property
    def names_records(self) -> bool:
        return any(each is not None for each in (self.labels, self.rows, self.subjects, self.count))

    def covers(self, records: Records, cause: Cause) -> Bools:
        """Which of a cause's records it names. A cause without records counts as one."""
        records = cause.records or records
        file, lines = cause.place or (records.table.label, [])
        if self.labels is not None and file not in self.labels:
            return np.zeros(max(len(cause.index), 1), bool)
        if not len(cause.index):
            by_rows = self.rows is None or bool(lines and set(lines) <= set(self.rows))
            return np.array([by_rows and self.subjects is None])
        covered = np.ones(len(cause.index), bool)
        if self.rows is not None:
            covered &= np.isin(records.table.rows[cause.index], self.rows)
        if self.subjects is not None:
            subject = records.column("subject")
            covered &= subject.has_key(*self.subjects)[cause.index] if subject else False
        return covered


class Waivers:
    """The config's waivers, and what became of each."""

    def __init__(self, waivers: Sequence[Waiver]) -> None:
        self._outcomes = dict.fromkeys(waivers, "It matched nothing.")

    def apply(
        self, rule: str, causes: list[tuple[Records, Cause]]
    ) -> list[tuple[Records, Cause, str | None]]:
        """Each cause with the reason that waives it, split where only a part of it is waived."""
        waived: list[tuple[Records, Cause, str | None]] = []
        for waiver in (each for each in self._outcomes if each.rule == rule):
            covered = [waiver.covers(records, cause) for records, cause in causes]
            total = sum(int(each.sum()) for each in covered)
            if waiver.count not in (None, total):
                self._outcomes[waiver] = (
                    f"Not applied: it expects {count(waiver.count or 0, 'record')}, and there"
                    f" {'is' if total == 1 else 'are'} {total:,}."
                )
                continue
            if total:
                self._outcomes[waiver] = f"It accepted {count(total, 'record')}."
            pairs = list(zip(causes, covered, strict=True))
            waived += [(r, _part(c, part), waiver.reason) for (r, c), part in pairs if part.any()]
            causes = [(r, _part(c, ~part)) for (r, c), part in pairs if not part.all()]
        return [*((records, cause, None) for records, cause in causes), *waived]

    def of_check(self, rule: str) -> str | None:
        """The reason for accepting that a rule could not run."""
        for waiver in self._outcomes:
            if waiver.rule == rule and not waiver.names_records:
                earlier = self._outcomes[waiver].removeprefix("It matched nothing.")
                self._outcomes[waiver] = (
                    f"{earlier} It accepted that the check could not run.".strip()
                )
                return waiver.reason
        return None

    def applied(self) -> list[AppliedWaiver]:
        return [
            AppliedWaiver(rule=w.rule, reason=w.reason, author=w.author, date=w.date, outcome=text)
            for w, text in self._outcomes.items()
        ]


def _part(cause: Cause, chosen: Bools) -> Cause:
    if chosen.all():
        return cause
    message = f"{cause.message} A waiver covers only some, so this finding lists {chosen.sum():,}."
    return replace(cause, message=message, index=cause.index[chosen])


def labels_of_file(written: str, folder: Path, tables: Sequence[Table]) -> set[str]:
    """The file at this path from the config's folder; failing that, the only one that ends so."""
    places = {each.label: each.path.resolve() for each in tables if each.path}
    paths = {each.label: each.path or Path(each.label) for each in tables}
    if (exact := Path(folder, written)).is_file():
        return {label for label, path in places.items() if path.samefile(exact)}
    ending = Path(written).parts
    found = {
        label
        for label, path in paths.items()
        if ending in (path.parts[-len(ending) :], Path(label).parts[-len(ending) :])
    }
    if len({places.get(label, label) for label in found}) > 1:
        cause = f"the file {quoted(written)} may be {listing(sorted(found), last='or')}."
        raise InputError("waivers", "", cause, "Write its path from the config's folder.")
    return found
