"""CDISC Dataset-JSON, versions 1.0 and 1.1, and the NDJSON form of 1.1."""

import json
from pathlib import Path

import pandas as pd

from assay_audit.core.errors import InputError
from assay_audit.core.files import MEGABYTE, read_text
from assay_audit.data.formats.header import Header
from assay_audit.data.formats.typed import from_frame, readable_as, refuse_past_cell_limit
from assay_audit.data.table import Table

MAX_JSON_BYTES = 2_000 * MEGABYTE


def read_dataset_json(path: Path, _: Header) -> Table:
    text = read_text(path, MAX_JSON_BYTES)
    refuse_past_cell_limit(path, text.count(","))
    with readable_as(path, "JSON", ValueError, RecursionError):
        if path.suffix.lower() == ".json":
            document, lines = json.loads(text), []
        else:
            document, *lines = (json.loads(line) for line in text.split("\n") if line.strip())
    del text
    try:
        if "columns" in document:
            group = document
            columns, rows = group["columns"], [*group.get("rows", []), *lines]
        else:
            groups = (document.get("clinicalData") or document["referenceData"])["itemGroupData"]
            (group,) = groups.values()
            columns, rows = group["items"], group["itemData"]
        if any(len(row) != len(columns) or not isinstance(row, list) for row in rows):
            raise ValueError
        frame = pd.DataFrame(rows, columns=[column["name"] for column in columns])
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise InputError(
            path,
            "",
            "this is not Dataset-JSON with one data set and a value per column in each row.",
            "Export it as Dataset-JSON 1.0 or 1.1, or as CSV.",
        ) from error
    if (stated := group.get("records", len(rows))) != len(rows):
        cause = f"the file states {stated!s:.20} records, and holds {len(rows):,}."
        raise InputError(path, "records", cause, "Copy or export the file again.")
    return from_frame(frame, path)
