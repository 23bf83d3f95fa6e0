"""One table from a file of any supported format, or from a DataFrame."""

from importlib import import_module
from pathlib import Path

import pandas as pd

from assay_audit.core.errors import InputError
from assay_audit.core.files import reading
from assay_audit.data.formats.header import Header
from assay_audit.data.settings import Settings
from assay_audit.data.table import Table

# A format's library is loaded only for a file of that format. Any other file is delimited text.
_READERS = {
    **dict.fromkeys((".xlsx", ".xlsm", ".xls", ".ods"), ("workbook", "read_workbook")),
    ".rds": ("rds", "read_rds"),
    ".xpt": ("sas", "read_xpt"),
    ".sas7bdat": ("sas", "read_sas7bdat"),
    **dict.fromkeys((".parquet", ".pq"), ("typed", "read_parquet")),
    **dict.fromkeys((".json", ".ndjson", ".jsonl"), ("dataset_json", "read_dataset_json")),
}


def read_table(
    data: Path | pd.DataFrame, options: Settings | None = None, *, essential_role: str = "value"
) -> Table:
    """Read every cell. The header is the row with the most usual or mapped names."""
    options = options or Settings()
    if isinstance(data, pd.DataFrame):
        from assay_audit.data.formats.typed import from_frame

        table = from_frame(data)
    else:
        module, function = _READERS.get(data.suffix.lower(), ("delimited", "read_delimited"))
        with reading(data):
            reader = getattr(import_module(f"{__name__}.{module}"), function)
            table = reader(data, Header.expecting(essential_role, options.roles, options.sheet))
    if not len(table):
        raise InputError(table.label, "", "there is no row under the header.", "Export it again.")
    return table
