"""The result as users get it: an assessment that can show and save itself."""

import datetime
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property

import pandas as pd

from assay_audit.analysis.cause import Affected
from assay_audit.analysis.evidence import Evidence
from assay_audit.analysis.summary.frame import key_columns, records_frame, time_label
from assay_audit.config import Config
from assay_audit.core.findings import Finding
from assay_audit.core.results import Assessment
from assay_audit.core.summary import Summary
from assay_audit.inputs import Data
from assay_audit.report.json import to_json
from assay_audit.saving import Savable


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Result(Assessment, Savable):
    """What a check or an audit found. Its attributes have the names of the JSON's keys."""

    _evidences: Sequence[Evidence] = field(compare=False)
    _affected: Sequence[Affected] = field(compare=False)
    _config: Config = field(compare=False)
    _inputs: Sequence[Data] = field(compare=False)

    @cached_property
    def records(self) -> pd.DataFrame:
        """One row per observation: its status, limits, findings and, in an audit, likelihood."""
        return records_frame(self._evidences, self._affected)

    @property
    def evidence(self) -> Evidence:
        return self._evidences[0]

    @property
    def affected(self) -> Sequence[Affected]:
        return self._affected

    @property
    def inputs(self) -> Sequence[Data]:
        return self._inputs

    @property
    def assessment(self) -> Assessment:
        return Assessment(**{each.name: getattr(self, each.name) for each in fields(Assessment)})

    def _json(self) -> bytes:
        return to_json(self.assessment)

    def _all_findings(self) -> Iterable[Finding]:
        return self.findings

    def summarised(self) -> Summary:
        """The BQL tables and the methods paragraph."""
        from assay_audit.analysis.summary.tallies import position_tallies, tallies
        from assay_audit.report.methods import with_methods

        if self.summary:
            return self.summary
        counts, places = tallies(self._evidences), position_tallies(self._evidences)
        return with_methods(self, Summary(counts=counts, positions=places))

    def _summary(self, *, as_word: bool) -> bytes:
        from assay_audit.report.submission import as_csv, as_docx

        whole = [replace(self.assessment, summary=self.summarised())]
        return as_docx(whole, self._config.title) if as_word else as_csv(whole, by_run=False)

    def _junit(self) -> bytes:
        from assay_audit.report.junit import suite_of, to_junit

        return to_junit([suite_of(self, strict=self._config.fail_on == "warning")])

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
            assessment=self.assessment,
            records=self.records,
            summary=self.summarised(),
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

        return to_notebook(self.assessment)

    def __repr__(self) -> str:
        rules = ", ".join(dict.fromkeys(each.rule for each in self.findings)) or "no findings"
        return f"<Result {self.verdict}: {self.counts.observations:,} observations; {rules}>"
