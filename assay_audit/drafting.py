"""`init`: a config and a limits table drafted from data files or runs, for a person to confirm."""

import os
import shlex
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import tomli_w

from assay_audit.analysis.data.substitution import limits_on_scale
from assay_audit.analysis.evidence import Evidence
from assay_audit.analysis.summary.data import limits_used
from assay_audit.config import load_config
from assay_audit.core.errors import InputError
from assay_audit.core.files import write_together
from assay_audit.core.wording import listing, writable
from assay_audit.data.limits import UNCONFIRMED
from assay_audit.data.names import OWN_ROLES, STACKED
from assay_audit.data.records import GROUP_ROLES, Records
from assay_audit.fits.dispatch import LISTINGS, STREAMS, read_fit
from assay_audit.inputs import Inputs

CONFIG_NAME, LIMITS_NAME = "assay-audit.toml", "limits.csv"
_HEAD = """\
# Drafted from the data. Confirm each row of limits.csv against the laboratory's report, and put
# that report's name in the place of UNCONFIRMED. Then run:
#
#     assay-audit {} --config assay-audit.toml

"""
_TAIL = """
# A known deviation is accepted like this:
#
# [[waivers]]
# rule = "quantified-below-limit"
# reason = "Reported under the limit on purpose; see the analysis plan, section 4."
# count = 2
"""


def draft(data: Sequence[Path], folder: Path, **options: Any) -> tuple[Path, Path, int, str]:
    """Write both files.

    Return their paths, the number of limits that the data do not show, and the next command.
    """
    config_path, limits_path = folder / CONFIG_NAME, folder / LIMITS_NAME
    for path in (config_path, limits_path):
        if path.exists():
            cause = "this file exists, and is not overwritten."
            raise InputError(path, "", cause, "Move it away, or name another folder with --into.")
    for path in data:
        if writable(name := os.path.relpath(path, folder)) != name:
            cause = "its name is not UTF-8, so a config cannot hold it."
            raise InputError(path, "", cause, "Rename the file.")
    inputs, runs = Inputs(*load_config(None, options)), list(filter(_is_run, data))
    if runs and len(runs) < len(data):
        raise InputError(runs[0], "", "this is a run, among data files.", "Give either kind.")
    if runs:
        fits = (read_fit(x, replace(inputs.fit_options(x), before_run=True)) for x in runs)
        read = [Evidence(each.records, each) for each in fits]
        command = shlex.join(["audit", *map(str, runs)])
    else:
        read = list(map(Evidence, inputs.records(list(data))))
        command = "check"
    # Files without a study of their own may still have limits of their own.
    studies = [
        path.stem if not runs and len(data) > 1 and "study" not in each.records.roles else ""
        for path, each in zip(data, read, strict=True)
    ]
    files = [
        {
            "path": Path(os.path.relpath(path, folder)).as_posix(),
            **options,
            **({"constants": {"study": study}} if study else {}),
            "map": _roles_to_confirm(each.records) | options.get("map", {}),
        }
        for path, each, study in zip(data, read, studies, strict=True)
    ]
    top = {
        "version": 1,
        "limits": LIMITS_NAME,
        "report": "report.html",
        "title": f"BQL {command.split()[0]} of {listing(each.name for each in data)}",
        "preparer": "",
        "reviewer": "",
    }
    head = _HEAD.format("audit RUN" if runs else "check")
    text = head + tomli_w.dumps(top | (options if runs else {"files": files})) + _TAIL
    limits = _limits(list(map(_stated, read, studies, strict=True)))
    folder.mkdir(parents=True, exist_ok=True)
    table = limits.to_csv(index=False, float_format="%.6g", lineterminator="\n")
    write_together({config_path: text.encode(), limits_path: table.encode()})
    return config_path, limits_path, int(limits["lloq"].isna().sum()), command


def _is_run(path: Path) -> bool:
    return path.is_dir() or path.suffix.lower() in (*STREAMS, *LISTINGS, ".mlxtran")


def _roles_to_confirm(records: Records) -> dict[str, str]:
    """To name the value's own columns would settle, unasked, any doubt about their rivals."""
    roles = records.roles.items()
    return {role: name for role, name in roles if role not in OWN_ROLES and name != STACKED}


def _stated(evidence: Evidence, study: str) -> pd.DataFrame:
    """Each record's labels, and the limit that the data state or else the model uses."""
    records = evidence.records
    dilution = records.intended.dilution
    stated = records.to_concentration(limits_on_scale(evidence)) / dilution
    stated = np.where(np.isnan(stated), limits_used(evidence), stated)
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
    frame["used"] = records.in_fit | records.bql & ~np.isnan(stated) | (not records.in_fit.any())
    return frame.assign(study=study) if study else frame


def _limits(files: list[pd.DataFrame]) -> pd.DataFrame:
    """The usual limit, by the fewest labels that tell the limits and units apart."""
    frame = pd.concat(files, ignore_index=True)
    roles = [role for role in (*GROUP_ROLES, "run") if role in frame]
    partial = [role for role in roles if not all(role in each for each in files)]
    frame[partial] = frame[partial].astype(object).fillna("")
    used = frame[frame["used"]]
    keys = [role for role in roles if used[role].nunique() > 1]
    # A label that one file lacks is blank in its rows, which the study then tells from the others.
    for role in ("run", "period", *["study"] * (not partial), "lab"):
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
