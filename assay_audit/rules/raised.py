"""A finding, with the records that it is about."""

from dataclasses import dataclass

from assay_audit.analysis.cause import Cause
from assay_audit.core.findings import Finding, Severity
from assay_audit.data.records import Records


@dataclass(frozen=True, eq=False)
class Raised:
    finding: Finding
    cause: Cause
    records: Records
    """Those that `cause.index` refers to."""

    @property
    def decides(self) -> bool:
        return self.finding.severity == Severity.ERROR and not self.finding.waived
