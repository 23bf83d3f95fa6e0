"""Formats whose columns have types: Parquet and the DataFrame."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from assay_audit.core.errors import InputError
from assay_audit.core.wording import listing, quoted
from assay_audit.data.formats.header import MAX_CELLS, Header
from assay_audit.data.table import Table


@contextmanager
def readable_as(path: Path, format_name: str, *errors: type[BaseException]) -> Iterator[None]:
    """Word a library's refusal of a damaged or misnamed file."""
    try:
        yield
    except InputError:
        raise
    except errors as error:
        raise InputError(
            path,
            "",
            f"the file cannot be read as {format_name} ({' '.join(str(error).split())[:200]}).",
            "Check that it is whole and that its extension fits its format, or export it again.",
        ) from error


def refuse_past_cell_limit(path: Path, cells: int, limit: int = MAX_CELLS) -> None:
    if cells > limit:
        cause = f"the table spans {cells:,} cells; the limit is {limit:,}."
        raise InputError(path, "", cause, "Delete the rows and columns that are not needed.")


def from_frame(frame: pd.DataFrame, path: Path | None = None) -> Table:
    if any(name is not None and name not in frame for name in frame.index.names):
        frame = frame.reset_index(allow_duplicates=True)
    columns = (_arrow(cells) for _, cells in frame.items())
    rows = np.arange(1, len(frame) + 1)
    return Table.of(path, map(str, frame.columns), columns, rows, "observation")


def _arrow(cells: pd.Series[str]) -> pa.Array:
    if cells.dtype == object or isinstance(cells.dtype, pd.CategoricalDtype):
        cells = cells.astype("str")  # Numbers and text may be mixed.
    return pa.array(cells, from_pandas=True)


def read_parquet(path: Path, _: Header) -> Table:
    import pyarrow.parquet

    with readable_as(path, "Parquet", pa.ArrowException, OSError), path.open("rb") as content:
        file = pyarrow.parquet.ParquetFile(content)
        refuse_past_cell_limit(path, file.metadata.num_rows * file.metadata.num_columns)
        flat = [field.name for field in file.schema_arrow if not pa.types.is_nested(field.type)]
        table = file.read(flat)
    rows = np.arange(1, len(table) + 1)
    # A stored dictionary may have entries that no row uses.
    columns = (
        c.cast(c.type.value_type) if pa.types.is_dictionary(c.type) else c for c in table.columns
    )
    nested = [quoted(name) for name in file.schema_arrow.names if name not in flat]
    notes = [f"The nested column {listing(nested)} was not read."] if nested else []
    return replace(Table.of(path, flat, columns, rows, "observation"), notes=tuple(notes))
