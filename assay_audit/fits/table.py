"""A table with a prediction and a log-likelihood per record, from any software."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from assay_audit.core.arrays import Floats
from assay_audit.core.errors import InputError
from assay_audit.core.wording import listing, quoted
from assay_audit.data.column import BLANKS
from assay_audit.data.column_names import plain_name
from assay_audit.data.formats import read_table
from assay_audit.data.names import RECORD_KEYS, ROLE_OF_NAME
from assay_audit.data.numbers import Printed, plain_numbers, read_numbers
from assay_audit.data.reading import read_records
from assay_audit.data.records import Records
from assay_audit.data.source import shared_keys
from assay_audit.data.table import Table
from assay_audit.fits.fit import Fit, FitOptions, Pointwise
from assay_audit.fits.residual_model import with_residual_model

_INFINITIES = {
    "INF": np.inf,
    "+INF": np.inf,
    "INFINITY": np.inf,
    "-INF": -np.inf,
    "-INFINITY": -np.inf,
}
_RESIDUALS = ("IWRES", "CWRES", "WRES", "INDWRES")


def read(given: Path | pd.DataFrame, options: FitOptions) -> Fit:
    table = read_table(given, options.data_options)
    inputs = tuple(filter(None, (table.path, options.data)))
    label = table.label
    if options.data:
        table = _joined(read_table(options.data, options.data_options), table)
    usual = {ROLE_OF_NAME.get(plain_name(name)) for name in table.columns}
    if "loglik" in usual and "value" not in {*usual, *options.data_options.roles}:
        remedy = "Give the data with --data. A table of subjects also needs --model."
        raise InputError(label, "header", "it has log-likelihoods, but no results.", remedy)
    records = read_records(table, options.data_options, fit=True)
    _require_roles(records, options)
    mapped = options.data_options.roles
    logged = "log_prediction" in records.roles and (
        "prediction" not in records.roles or "prediction" not in mapped
    )
    with ThreadPoolExecutor(1) as pool:
        predicting = pool.submit(_printed, records, "log_prediction" if logged else "prediction")
        loglik = _printed(records, "loglik")
    blank = records.table[records.roles["loglik"]].is_in(set(BLANKS) - {"NAN"})
    if blank.all():
        cause = f"the column {quoted(records.roles['loglik'])} is empty."
        raise InputError(label, "", cause, "Export each record's log-likelihood into it.")
    # A record with a likelihood is in the fit, whatever its marks say.
    has_term = ~blank & ~np.isin(loglik.values[0], (0, 1))
    records = replace(records, in_fit=records.in_fit | has_term)
    sd = _sd(records) if "sd" in records.roles else None
    far_end = records.table.find("LIMIT") if records.layout.value_is_limit else None
    pointwise = Pointwise(
        prediction=predicting.result(),
        sd=sd or Printed.exact(np.full((1, len(records)), np.nan)),
        loglik=loglik,
        blank=blank,
        log_prediction=logged,
        far_end=plain_numbers(records.table[far_end]) if far_end else None,
    )
    return Fit(
        path=Path(label),
        tool="table",
        inputs=inputs,
        records=records,
        pointwise=with_residual_model(pointwise, records, options),
        residuals={
            name: plain_numbers(records.table[name])
            for name in map(records.table.find, _RESIDUALS)
            if name
        },
    )


def _joined(data: Table, table: Table) -> Table:
    """The data, with the table's other columns: by a record key, else by subject and time."""
    shared = [name for name in table.columns if data.find(name)]
    keys = [name for name in shared if name.upper() in RECORD_KEYS] or [
        name for name in shared if name.upper() in ("ID", "TIME", "CMT", "DVID", "EVID")
    ]
    index = np.arange(len(data))
    if keys:
        ours, theirs = shared_keys([(data[data.find(name) or ""], table[name]) for name in keys])
        is_unique = pd.Index(theirs).is_unique
        index = pd.Index(theirs).get_indexer(pd.Index(ours)) if is_unique else index
        matches = (is_unique and np.isin(theirs, ours).all()) or np.array_equal(ours, theirs)
    if not (matches if keys else len(table) == len(data)):
        raise InputError(
            table.label,
            "",
            f"its {len(table):,} rows do not pair with the {len(data):,} of {data.label}"
            + (f" by {listing(keys)}." if keys else "."),
            "Give both files a column REC that numbers the records.",
        )
    return data.with_columns(
        table[name].aligned(index) for name in table.columns if name not in shared
    )


def _require_roles(records: Records, options: FitOptions) -> None:
    needs = {
        "prediction": (
            {"prediction", "log_prediction"},
            "Name it IPRED, or use --map prediction=NAME or --map log_prediction=NAME."
            " A table of subjects needs --model.",
        ),
        "log-likelihood": (
            {"loglik"},
            "Name it LOGLIK, or use --map loglik=NAME. For the data alone, use check.",
        ),
        "residual SD": ({"sd"}, "Name it SD, use --map sd=NAME, or give one for all with --sd."),
    }
    if options.sd or options.assays:
        del needs["residual SD"]
    for what, (roles, remedy) in needs.items():
        if not roles & set(records.roles):
            raise InputError(records.table.label, "header", f"no column holds the {what}.", remedy)


def _printed(records: Records, role: str) -> Printed:
    column = records.table[records.roles[role]]
    numbers = read_numbers(records.table, column, records.options.decimal)
    values: Floats = numbers.distinct.copy()
    for code in np.flatnonzero(np.isnan(values)):
        text = str(column.texts[int(code)].as_py())
        if text.upper() not in BLANKS and text.upper() not in _INFINITIES:
            raise records.table.error(
                (column.codes == code).argmax(),
                column.name,
                f"{quoted(text)} is not a number.",
                "Export the column again, with all its digits.",
            )
        values[code] = _INFINITIES.get(text.upper(), np.nan)
    printed = numbers.printed()
    return replace(
        printed, values=values[None, column.codes], absolute=np.nan_to_num(printed.absolute)
    )


def _sd(records: Records) -> Printed:
    sd = _printed(records, "sd")
    # On a censored record a proportional SD is rightly zero where the prediction is.
    wrong = (sd.values[0] < 0) | np.isinf(sd.values[0]) | ((sd.values[0] == 0) & records.quantified)
    for index in np.flatnonzero(wrong & records.in_fit)[:1]:
        name = records.roles["sd"]
        cause = f"the SD {records.table[name][index]} is not a positive number."
        raise records.table.error(index, name, cause, "Give the residual standard deviation.")
    return sd
