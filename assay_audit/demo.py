"""`demo`: a small simulated study with planted faults."""

from pathlib import Path
from typing import cast

import numpy as np
import pandas as pd

from assay_audit.auditing import audit
from assay_audit.core.errors import InputError
from assay_audit.core.files import write_together
from assay_audit.likelihood import contributions
from assay_audit.result import Result

TITLE = "Demonstration: a simulated study with three assays"
PLANTED = (
    "The fit scores every BQL record at the largest of the study's four limits.",
    "Five BQL results of assay C were replaced by half the limit, and lost their flag.",
)
_LIMITS = """\
assay,period,lloq,unit,source
A,,100,ng/mL,Simulated validation report A
B,1,140,ng/mL,Simulated validation report B
B,2,180,ng/mL,"Simulated validation report B, amendment 1"
C,,250,ng/mL,Simulated validation report C
"""
_SUBJECTS, _SD, _DOSE = 36, 0.25, 100
_TIMES = np.array([0.5, 1, 2, 4, 8, 12, 18, 24, 32])


def write_study(folder: Path) -> tuple[Path, Path]:
    """Write the fit and its limits, and return their paths."""
    table = _study().to_csv(index=False, float_format="%.6g", lineterminator="\n")
    files = {folder / "fit.csv": table.encode(), folder / "limits.csv": _LIMITS.encode()}
    is_ours = all(path.is_file() and path.read_bytes() == text for path, text in files.items())
    for path in (
        *files,
        *(folder / name for name in ("report.html", "result.json", "records.csv")),
    ):
        if path.exists() and not is_ours:
            cause = "this file is not the demo's, and is not overwritten."
            raise InputError(path, "", cause, "Give the demo a folder of its own.")
    folder.mkdir(parents=True, exist_ok=True)
    write_together(files)
    return folder / "fit.csv", folder / "limits.csv"


def _study() -> pd.DataFrame:
    """One oral dose into one compartment, with a lognormal error."""
    rng = np.random.RandomState(11)  # Its stream is the same in every NumPy.
    subject, time = np.repeat(np.arange(_SUBJECTS), len(_TIMES)), np.tile(_TIMES, _SUBJECTS)
    ka, cl, v = (
        typical * rng.lognormal(0, sd, _SUBJECTS)[subject]
        for typical, sd in ((1, 0.3), (4, 0.3), (40, 0.2))
    )
    prediction = _DOSE * ka / (v * ka - cl) * (np.exp(-cl / v * time) - np.exp(-ka * time))
    measured = (prediction * rng.lognormal(0, _SD, len(time))).round(4)
    assay, period = subject % 3, subject // 3 % 2
    limit = np.array([[0.1, 0.1], [0.14, 0.18], [0.25, 0.25]])[assay, period]
    bql = measured < limit
    replaced = bql & (assay == 2) & (np.cumsum(bql & (assay == 2)) <= 5)
    measured[replaced], bql[replaced] = limit[replaced] / 2, False
    loglik = contributions(
        prediction=prediction,
        sd=_SD,
        value=measured,
        limit=limit.max(),
        bql=bql,
        residual="lognormal",
    )
    columns = {
        "ID": subject + 1,
        "TIME": time,
        "DV": np.where(bql, np.nan, measured),
        "BLQ": bql.astype(int),
        "LLOQ": limit,
        "UNIT": "mg/L",
        "ASSAY": np.array(list("ABC"))[assay],
        "PERIOD": period + 1,
        "IPRED": prediction,
        "SD": _SD,
        "LOGLIK": loglik,
    }
    return pd.DataFrame(columns)


def audited(folder: Path, **outputs: Path) -> Result:
    fit, limits = write_study(folder)
    return cast(Result, audit(fit, limits=limits, title=TITLE, **outputs))
