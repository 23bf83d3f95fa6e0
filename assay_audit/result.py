"""The result as users get it: an assessment that can show and save itself."""

import datetime
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property
from itertools import combinations
from pathlib import Path

import pandas as pd

from assay_audit.analysis.cause import Affected
from assay_audit.analysis.evidence import Evidence
from assay_audit.analysis.summary.frame import key_columns, records_frame, time_label
from assay_audit.config import Config
from assay_audit.core.errors import InputError
from assay_audit.core.files import write_together
from assay_audit.core.results import Assessment
from assay_audit.inputs import Data
from assay_audit.report.json import to_json

Destination = str | os.PathLike[str] | None


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Result(Assessment):
    """What a check or an audit found. Its attributes have the names of the JSON's keys."""

    _evidences: Sequence[Evidence] = field(compare=False)
    _affected: Sequence[Affected] = field(compare=False)
    _config: Config = field(compare=False)
    _inputs: Sequence[Data] = field(compare=False)

    @cached_property
    def records(self) -> pd.DataFrame:
        """One row per observation: its status, limits, findings and, in an audit, likelihood."""
        return records_frame(self._evidences, self._affected)

    def to_json(self, path: Destination = None) -> str:
        """Return the JSON, and write it if a path is given."""
        return self._saved(path, self._json())

    def to_html(self, path: Destination = None, *, date: datetime.date | None = None) -> str:
        """Return the report, dated today unless told otherwise, and write it if a path is given."""
        return self._saved(path, self._html(date))

    def write(
        self, *, report: Destination = None, json: Destination = None, records: Destination = None
    ) -> None:
        """Write the outputs that are named: all of them or, if one fails, none."""
        wanted = ((report, self._html), (json, self._json), (records, self._csv))
        _require_free([Path(path) for path, _ in wanted if path], self._inputs)
        write_together({Path(path): render() for path, render in wanted if path})

    def write_as(self, config: Config) -> None:
        self.write(report=config.report, json=config.json_file, records=config.records)

    @property
    def evidence(self) -> Evidence:
        return self._evidences[0]

    @property
    def affected(self) -> Sequence[Affected]:
        return self._affected

    @property
    def inputs(self) -> Sequence[Data]:
        return self._inputs

    def _saved(self, path: Destination, content: bytes) -> str:
        if path:
            _require_free([Path(path)], self._inputs)
            write_together({Path(path): content})
        return content.decode()

    @property
    def _assessment(self) -> Assessment:
        return Assessment(**{each.name: getattr(self, each.name) for each in fields(Assessment)})

    def _json(self) -> bytes:
        return to_json(self._assessment)

    def _csv(self) -> bytes:
        from assay_audit.report.csv import to_csv

        return to_csv(self.records)

    def _html(self, date: datetime.date | None = None) -> bytes:
        from assay_audit.analysis.summary.fit import record_scale
        from assay_audit.analysis.summary.worked import self_tests, worked_records
        from assay_audit.report.document import Document
        from assay_audit.report.html import to_html

        first = self._evidences[0]
        document = Document(
            assessment=self._assessment,
            records=self.records,
            key_columns=key_columns(self._evidences),
            worked=worked_records(first),
            self_tests=self_tests(),
            time_label=time_label(first.records),
            record_scale=record_scale(first),
            title=self._config.title,
            preparer=self._config.preparer,
            reviewer=self._config.reviewer,
        )
        return to_html(document, date).encode()

    def _repr_html_(self) -> str:
        from assay_audit.report.html import to_notebook

        return to_notebook(self._assessment)

    def __repr__(self) -> str:
        rules = ", ".join(dict.fromkeys(each.rule for each in self.findings)) or "no findings"
        return f"<Result {self.verdict}: {self.counts.observations:,} observations; {rules}>"


def refuse_to_overwrite(config: Config, inputs: Iterable[Data]) -> None:
    outputs = [path for path in (config.report, config.json_file, config.records) if path]
    _require_free(outputs, [*inputs, *filter(None, (config.data, config.model))])


def _require_free(outputs: list[Path], inputs: Iterable[Data]) -> None:
    def same(one: Path, other: Path) -> bool:
        if one.exists() and other.exists():
            return one.samefile(other)
        return one.resolve() == other.resolve()

    files = [each for each in inputs if isinstance(each, Path)]
    for output in outputs:
        if any(same(output, each) for each in files):
            cause = "this is an input, and inputs are never overwritten."
            raise InputError(output, "", cause, "Give the output another name.")
        if not output.parent.is_dir():
            raise InputError(output, "", "its folder does not exist.", "Create the folder first.")
    for one, other in combinations(outputs, 2):
        if same(one, other):
            raise InputError(one, "", "two outputs have this name.", "Give each its own.")
