"""A data frame that R saved with saveRDS."""

import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd
import rdata

from assay_audit.core.errors import InputError
from assay_audit.data.formats.header import Header
from assay_audit.data.formats.typed import from_frame, readable_as, refuse_past_cell_limit
from assay_audit.data.table import Table


def _dates(days: Any, _: Mapping[str, Any]) -> Any:
    return pd.to_datetime(pd.Series(days, dtype=float), unit="D").dt.strftime("%Y-%m-%d").array


def _moments(seconds: Any, attributes: Mapping[str, Any]) -> Any:
    zone = str(next(iter(attributes.get("tzone", ())), "")) or "UTC"
    moments = pd.to_datetime(pd.Series(seconds, dtype=float), unit="s", utc=True)
    return moments.dt.tz_convert(zone).dt.strftime("%Y-%m-%dT%H:%M:%S").array


def read_rds(path: Path, _: Header) -> Table:
    classes = {**rdata.conversion.DEFAULT_CLASS_MAP, "Date": _dates, "POSIXct": _moments}
    with readable_as(path, "an .rds file", Exception), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # A class such as tbl_df is read as the one under it.
        frame = rdata.read_rds(path, constructor_dict=classes, default_encoding="utf-8")
    if not isinstance(frame, pd.DataFrame):
        cause = "this R object is no data frame."
        raise InputError(path, "", cause, "Save the data with saveRDS(as.data.frame(x), FILE).")
    refuse_past_cell_limit(path, frame.size)
    return from_frame(frame.reset_index(drop=True), path)
