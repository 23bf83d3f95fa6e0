"""What the HTML report is made from."""

from dataclasses import dataclass

import pandas as pd

from assay_audit.core.results import Assessment, SelfTest, WorkedRecord
from assay_audit.core.summary import Summary


@dataclass(frozen=True, kw_only=True)
class Document:
    """An assessment, and what the report shows beside it.

    `records` has one row per observation. A finding's records are those with its `file` and a
    `row` among its `rows`. Text columns are categorical.

    Always there: `file`, `row`, `subject`, `status` (quantified, bql, above-limit, unreadable),
    `result` (the cell as written), `value` (quantified records only), `unit`, `limit` (as the
    data state it), `intended_limit`, `bql` (by the data or the source), `position`,
    `in_fit` and `findings`
    (rule names, joined by blanks).
    Values and limits are never logged here, and are in `unit`.

    Where the data have them: `time`, `study`, `analyte`, `matrix`, `lab`, `assay`, `period`, and
    the columns of `key_columns`; `value_cell`, `status_cell` and `limit_cell`, the cells of those
    roles as written.

    In an audit, where known: `prediction` (on the model's normal scale), `sd`, `z`, `limit_used`,
    `reported` (`reproduced` before a run) and `reference`
    (the record's contribution, on the software's scale), `difference`,
    `p_bql`, `quantile_residual` and `residual_drawn`.
    """

    assessment: Assessment
    records: pd.DataFrame
    key_columns: tuple[str, ...]
    """The data's own keys, such as USUBJID and PCSEQ, under their own names."""
    worked: list[WorkedRecord]
    self_tests: list[SelfTest]
    summary: Summary | None = None
    time_label: str = "Time"
    record_scale: str | None = None
    """Of a record's contribution, such as 'log L'."""
    title: str | None
    preparer: str | None
    reviewer: str | None
