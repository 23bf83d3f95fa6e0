"""SAS transport files, with each of their members, and sas7bdat."""

import io
import re
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyreadstat  # pandas.read_sas would turn an XPT zero into 5.4e-79.

from assay_audit.core.errors import InputError
from assay_audit.core.files import decode
from assay_audit.data.formats.header import Header
from assay_audit.data.formats.parts import choose_table
from assay_audit.data.formats.typed import from_frame, readable_as, refuse_past_cell_limit
from assay_audit.data.table import Table

_ERRORS = (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, ValueError, OverflowError)
_CARD = 80
_MEMBER = re.compile(rb"HEADER RECORD\*{7}MEMB(ER|V8)  HEADER RECORD!{7}")
_OBSERVATIONS = re.compile(rb"HEADER RECORD\*{7}OBS(  |V8)   HEADER RECORD!{7}")
_SPECIAL_MISSING = np.frombuffer(b"ABCDEFGHIJKLMNOPQRSTUVWXYZ_", np.uint8)
# XPT does not name its encoding. Latin-1 keeps each byte, for `decode` to settle.
_BYTES = "latin1"


def read_sas7bdat(path: Path, _: Header) -> Table:
    with readable_as(path, "SAS", *_ERRORS):
        _, about = pyreadstat.read_sas7bdat(path, metadataonly=True, encoding=_BYTES)
        refuse_past_cell_limit(path, (about.number_rows or 0) * about.number_columns)
        frame, about = pyreadstat.read_sas7bdat(path, encoding=_BYTES, user_missing=True)
    for name, codes in about.missing_user_values.items():
        frame[name] = frame[name].replace({code: f".{code}" for code in codes})
    return _table(frame, path)


def read_xpt(path: Path, header: Header) -> Table:
    content = path.read_bytes()
    starts = [each.start() for each in _MEMBER.finditer(content) if each.start() % _CARD == 0]
    library = content[: starts[0]] if starts else b""
    members: dict[str, bytes] = {}
    with readable_as(path, "SAS", *_ERRORS):
        for start, end in zip(starts or [0], [*starts[1:], len(content)], strict=True):
            member = library + content[start:end]
            about = pyreadstat.read_xport(io.BytesIO(member), metadataonly=True, encoding=_BYTES)[1]
            name = about.table_name or "member"
            members[f"{name} {len(members) + 1}" if name in members else name] = member
        # A sheet's name in the config may be meant for other files.
        header = header if len(members) > 1 else Header.expecting("value", {}, None)
        return choose_table(path, "member", [*members], lambda n: _member(path, members[n]), header)


def _member(path: Path, content: bytes) -> Table:
    frame, about = pyreadstat.read_xport(io.BytesIO(content), encoding=_BYTES)
    refuse_past_cell_limit(path, frame.size)
    widths = [about.variable_storage_width[name] for name in about.column_names]
    found = _OBSERVATIONS.search(content)
    cells = np.frombuffer(content, np.uint8)[found.start() + _CARD if found else 0 :]
    size = len(frame) * sum(widths)
    if (cells[size:] != ord(" ")).any() and cells[size:].any():
        cause = f"the file ends within observation {len(frame) + 1:,}: it seems cut off."
        raise InputError(path, "", cause, "Copy or export the file again.")
    first_bytes = cells[:size].reshape(len(frame), sum(widths))[:, np.cumsum([0, *widths[:-1]])]
    for name, first in zip(about.column_names, first_bytes.T, strict=True):
        # The reader gives the codes .A to .Z as plain blanks.
        special = frame[name].isna().to_numpy() & np.isin(first, _SPECIAL_MISSING)
        if special.any():
            frame[name] = frame[name].astype(object)
            frame.loc[special, name] = [f".{chr(code)}" for code in first[special]]
    return _table(frame, path)


def _table(frame: pd.DataFrame, path: Path) -> Table:
    for name in frame.select_dtypes(include=["object", "str"]):
        frame[name] = frame[name].astype("category").map(_decoded, na_action="ignore")
    return from_frame(frame, path)


def _decoded(cell: Any) -> object:
    if isinstance(cell, str) and not cell.isascii():
        return decode(cell.encode("latin-1"))
    return cell
