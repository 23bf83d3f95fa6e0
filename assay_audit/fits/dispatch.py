"""Choosing the reader for a fit. A tool's package is loaded only for its own files."""

from dataclasses import replace
from importlib import import_module
from pathlib import Path

import pandas as pd

from assay_audit.core.errors import InputError
from assay_audit.core.files import MAX_DRAWS_BYTES, decode, reading
from assay_audit.core.wording import listing
from assay_audit.fits.fit import Fit, FitOptions

STREAMS = (".mod", ".ctl", ".nmctl", ".con")
LISTINGS = (".lst", ".res")
_READER_OF_SUFFIX = {
    **dict.fromkeys((*STREAMS, *LISTINGS), "nonmem.reader"),
    ".mlxtran": "monolix.reader",
    ".nc": "posterior.reader",
}
_READER_OF_FOLDER = {
    "iniDf.csv": "nlmixr2.reader",
    "*.mlxtran": "monolix.reader",
    ".Internals/*.mlxtran": "monolix.reader",
    "model.txt": "nlmixr2.reader",
    "*.csv": "posterior.reader",
    "*.nc": "posterior.reader",
}
_READERS_OF_CODE = ("nonmem.reader", "monolix.reader", "nlmixr2.reader")
_SNIFFED_BYTES = 2**20


def read_fit(fit: Path | pd.DataFrame, options: FitOptions) -> Fit:
    name = reader_of(fit)
    name = "subjects" if name == "table" and options.model and isinstance(fit, Path) else name
    if options.before_run and name not in _READERS_OF_CODE:
        cause = "this fit is a set of results, and holds no code for BQL records."
        remedy = "Give a control stream, a Monolix project or an nlmixr2 folder, or use check."
        raise InputError("--before-run", "", cause, remedy)
    reader = import_module(f"assay_audit.fits.{name}")
    result: Fit = reader.read(fit, options)
    if (options.sd or options.assays or options.residual) and (result.run or result.code):
        note = "The model has its own residual error, so --residual, --sd and assays were not used."
        result = replace(result, assumptions=(*result.assumptions, note))
    return result


def reader_of(fit: Path | pd.DataFrame) -> str:
    if isinstance(fit, pd.DataFrame):
        return "table"
    if fit.is_dir():
        if streams := sorted(each.name for each in fit.glob("*") if each.suffix.lower() in STREAMS):
            remedy = f"Give the control stream itself: {listing(streams, last='or')}."
            raise InputError(fit, "", "this is the folder of a NONMEM run.", remedy)
        for pattern, reader in _READER_OF_FOLDER.items():
            if any(fit.glob(pattern)):
                return reader
        cause = "the folder holds no nlmixr2 export and no posterior draws."
        raise InputError(fit, "", cause, "Give the control stream, project or table itself.")
    if fit.suffix.lower() in (".ext", ".phi"):
        remedy = "Give the control stream. Its results are found beside it."
        raise InputError(fit, "", "this is a result file of a NONMEM run.", remedy)
    if fit.suffix.lower() in _READER_OF_SUFFIX:
        return _READER_OF_SUFFIX[fit.suffix.lower()]
    with reading(fit, MAX_DRAWS_BYTES), fit.open("rb") as file:
        lines = [line.strip().upper() for line in decode(file.read(_SNIFFED_BYTES)).splitlines()]
    if any(line.startswith(("$PROB", "$INPUT")) for line in lines):
        return "nonmem.reader"
    header = next((line for line in lines if line and not line.startswith("#")), "")
    if "LP__" in header or header.count(".2") + header.count("[2]") > 1 or "LOG_LIK[" in header:
        return "posterior.reader"
    return "table"
