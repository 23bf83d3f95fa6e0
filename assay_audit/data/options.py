"""The settings of a data file, with the tables that it is checked against."""

from dataclasses import dataclass

from assay_audit.data.limits import Limits
from assay_audit.data.settings import Known, Scale, Settings
from assay_audit.data.source import Source

__all__ = ["DataOptions", "Known", "Scale"]


@dataclass(frozen=True, kw_only=True)
class DataOptions(Settings):
    limits: Limits | None = None
    sources: tuple[Source, ...] = ()
