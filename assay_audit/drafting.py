"""`init`: a config and a limits table drafted from a data file, for a person to confirm."""

import os
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import tomli_w

from assay_audit.analysis.data.substitution import limits_on_scale
from assay_audit.analysis.evidence import Evidence
from assay_audit.config import load_config
from assay_audit.core.errors import InputError
from assay_audit.core.files import write_together
from assay_audit.core.wording import writable
from assay_audit.data.limits import UNCONFIRMED
from assay_audit.data.names import OWN_ROLES, STACKED
from assay_audit.data.records import GROUP_ROLES, Records
from assay_audit.inputs import Inputs

CONFIG_NAME, LIMITS_NAME = "assay-audit.toml", "limits.csv"
_HEAD = """\
# Drafted from the data. Confirm each row of limits.csv against the laboratory's report, and put
# that report's name in the place of UNCONFIRMED. Then run:
#
#     assay-audit check --config assay-audit.toml

"""
_TAIL = """
# A known deviation is accepted like this:
#
# [[waivers]]
# rule = "quantified-below-limit"
# reason = "Reported under the limit on purpose; see the analysis plan, section 4."
# count = 2
"""


def draft(data: Path, folder: Path, **options: Any) -> tuple[Path, Path, int]:
    """Write both files. Return their paths, and the number of limits that the data do not show."""
    config_path, limits_path = folder / CONFIG_NAME, folder / LIMITS_NAME
    for path in (config_path, limits_path):
        if path.exists():
            cause = "this file exists, and is not overwritten."
            raise InputError(path, "", cause, "Move it away, or name another folder with --into.")
    (records,) = Inputs(*load_config(None, options)).records([data])
    limits = _limits(records)
    file = {
        "path": Path(os.path.relpath(data, folder)).as_posix(),
        **{name: value for name, value in options.items() if name != "map"},
        "map": _roles_to_confirm(records) | options.get("map", {}),
    }
    top = {
        "version": 1,
        "limits": LIMITS_NAME,
        "report": "report.html",
        "title": f"BQL check of {data.name}",
    }
    if writable(file["path"]) != file["path"]:
        cause = "its name is not UTF-8, so a config cannot hold it."
        raise InputError(data, "", cause, "Rename the file.")
    text = _HEAD + tomli_w.dumps({**top, "preparer": "", "reviewer": "", "files": [file]}) + _TAIL
    folder.mkdir(parents=True, exist_ok=True)
    table = limits.to_csv(index=False, float_format="%.6g", lineterminator="\n")
    write_together({config_path: text.encode(), limits_path: table.encode()})
    return config_path, limits_path, int(limits["lloq"].isna().sum())


def _roles_to_confirm(records: Records) -> dict[str, str]:
    """To name the value's own columns would settle, unasked, any doubt about their rivals."""
    roles = records.roles.items()
    return {role: name for role, name in roles if role not in OWN_ROLES and name != STACKED}


def _limits(records: Records) -> pd.DataFrame:
    """The usual stated limit, by the fewest labels that tell the limits and units apart."""
    dilution = records.intended.dilution
    stated = records.to_concentration(limits_on_scale(Evidence(records))) / dilution
    column = records.to_concentration(records.column_limit.values)
    labels = {role: records.column(role) for role in (*GROUP_ROLES, "run")}
    frame = pd.DataFrame(
        {
            **{role: each.categorical() for role, each in labels.items() if each},
            "lloq": np.where(
                np.isnan(column) | (dilution > 1), np.where(records.bql, stated, np.nan), column
            ),
            "unit": records.unit.categorical(),
        }
    )
    frame["unit"] = frame["unit"].where(frame["unit"] != "")
    used = (
        frame[records.in_fit | records.bql & ~np.isnan(stated)] if records.in_fit.any() else frame
    )
    keys = [role for role, each in labels.items() if each and used[role].nunique() > 1]
    for role in ("run", "period", "study", "lab"):
        fewer = [key for key in keys if key != role]
        if _pairs(used, fewer) == 0 or _pairs(used, fewer) == _pairs(used, keys):
            keys = fewer
    groups = frame.assign(all=0).groupby(keys or "all", observed=True)
    limits = groups[["lloq", "unit"]].agg(_most_common)
    limits = limits.reset_index(drop=not keys)
    for name in (*keys, "unit"):
        texts = limits[name].astype("str").str.replace(r"[\x00-\x1f\x7f-\x9f]", " ", regex=True)
        limits[name] = texts.str.replace(r"^\s*([=+@#]|-.*[^\d.])", r"'\1", regex=True)
    return limits.assign(source=UNCONFIRMED)


def _most_common(cells: pd.Series[Any]) -> Any:
    return next(iter(cells.mode()), np.nan)


def _pairs(frame: pd.DataFrame, keys: list[str]) -> int:
    """How many more pairs of limit and unit there are than groups."""
    known = frame.dropna(subset="lloq")[[*keys, "lloq", "unit"]].drop_duplicates()
    return len(known) - (len(known[keys].drop_duplicates()) if keys else min(len(known), 1))
