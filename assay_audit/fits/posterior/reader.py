"""Draws of a prediction, an SD and a log-likelihood per record, with the data that they are of."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from assay_audit.core.arrays import Floats, Ints
from assay_audit.core.errors import InputError
from assay_audit.core.wording import count, listing, quoted, suggestion
from assay_audit.data.formats import read_table
from assay_audit.data.names import FIT_ROLES
from assay_audit.data.numbers import Printed, plain_numbers
from assay_audit.data.reading import read_records
from assay_audit.data.records import Records
from assay_audit.data.settings import Known
from assay_audit.fits.fit import Fit, FitOptions, Pointwise
from assay_audit.fits.posterior.draws import Draws, has_draws, read_csv_draws
from assay_audit.fits.residual_model import with_residual_model

_USUAL = {"loglik": "log_lik", "prediction": "mu", "sd": "sigma"}
_WRITTEN_APART = (
    "The log-likelihood of each record is written apart from the model that was sampled. The audit"
    " proves what it holds, on which LOO and WAIC rest, and not the sampled model itself."
)


def read(path: Path, options: FitOptions) -> Fit:
    if options.data is None:
        raise InputError(path, "", "draws do not hold their data.", "Give them with --data FILE.")
    mapped = options.data_options.roles
    names = {role: mapped.get(role, usual) for role, usual in _USUAL.items()}
    names["prediction"] = mapped.get("log_prediction", names["prediction"])
    if options.sd and "sd" not in mapped:
        del names["sd"]
    files, draws = _read_draws(path, set(names.values()))
    _require_variables(path, draws, names)
    table = read_table(options.data, options.data_options)
    records = read_records(table, options.data_options, Known(one_result=True))
    everything = (
        read_records(table, replace(options.data_options, where={}), Known(one_result=True))
        if options.data_options.where
        else records
    )
    width = draws.variables[names["loglik"]].shape[1]
    element = _elements(path, width, everything, len(table))[
        np.searchsorted(everything.position, records.position)
    ]
    records = replace(records, in_fit=element >= 0)

    def printed(role: str) -> Printed:
        if role not in names:
            return Printed.exact(np.full((1, len(records)), np.nan))
        values = draws.variables[names[role]]
        if values.shape[1] not in (1, width):
            cause = (
                f"{names[role]} has {values.shape[1]:,} elements, and {names['loglik']} {width:,}."
            )
            raise InputError(
                path, "", cause, "Save it once for each record, or name another with --map."
            )
        return Printed.to_digits(_per_record(values, element), draws.digits)

    pointwise = Pointwise(
        prediction=printed("prediction"),
        sd=printed("sd"),
        loglik=printed("loglik"),
        blank=element < 0,
        log_prediction=True
        if "log_prediction" in mapped
        else False
        if "prediction" in mapped
        else None,
    )
    if "sd" in names and (draws.variables[names["sd"]] <= 0).any():
        cause = f"{names['sd']} is not positive in every draw."
        raise InputError(path, "", cause, "Name the residual SD with --map sd=NAME.")
    return Fit(
        path=path,
        tool=draws.tool,
        method=count(len(pointwise.loglik.values), "draw"),
        inputs=(*files, options.data),
        records=records,
        pointwise=with_residual_model(pointwise, records, options),
        stale=_stale(draws.observed, records, element),
        assumptions=(_WRITTEN_APART,),
    )


def _read_draws(path: Path, wanted: set[str]) -> tuple[list[Path], Draws]:
    files = [path]
    if path.is_dir():
        files = sorted(path.glob("*.nc")) or list(filter(has_draws, sorted(path.glob("*.csv"))))
        if not files or (len(files) > 1 and files[0].suffix == ".nc"):
            cause = "the folder holds neither chains as CSV nor a single netCDF file."
            raise InputError(path, "", cause, "Give the file of the fit itself.")
    if files[0].suffix.lower() == ".nc":
        from assay_audit.fits.posterior.netcdf import read_netcdf

        return files, read_netcdf(files[0], wanted)
    return files, read_csv_draws(files, wanted)


def _require_variables(path: Path, draws: Draws, names: Mapping[str, str]) -> None:
    for role in (role for role in FIT_ROLES if role in names):
        if names[role] not in draws.variables:
            known = [name for name in draws.names if not name.endswith("__")]
            raise InputError(
                path,
                "",
                f"there is no variable {quoted(names[role])}, only {listing(known, 12)}.",
                f"{suggestion(names[role], known)}Save it with the draws, or name it with"
                f" --map {role}=NAME.",
            )
        if not len(draws.variables[names[role]]):
            raise InputError(path, "", "the file holds no draws.", "Let the sampler finish.")


def _elements(path: Path, width: int, records: Records, rows: int) -> Ints:
    """Each record's place in a variable, or -1. The model may have had fewer, or all rows."""
    everything = np.ones(len(records), bool)
    for given in (everything, records.in_fit, records.in_fit & records.quantified):
        if given.sum() == width:
            return np.where(given, np.cumsum(given) - 1, -1)
    if width == rows:
        return records.position
    raise InputError(
        path,
        "",
        f"the log-likelihood has {width:,} elements, but {records.table.label} has"
        f" {count(len(records), 'observation')}.",
        "Give the data that were fitted, with the records in the same order.",
    )


def _per_record(values: Floats, element: Ints) -> Floats:
    if values.shape[1] == 1:
        return np.broadcast_to(values, (len(values), len(element)))
    if np.array_equal(element, np.arange(values.shape[1])):
        return values
    return np.where(element >= 0, values[:, element], np.nan)


def _stale(observed: Floats | None, records: Records, element: Ints) -> tuple[str, ...] | None:
    if observed is None or len(observed) <= element.max():
        return None
    given, value = observed[element], plain_numbers(records.table[records.roles["value"]])
    with np.errstate(divide="ignore", invalid="ignore"):  # The model may have logged the column.
        gaps = [~np.isclose(given, each, rtol=1e-4, atol=1e-7) for each in (value, np.log(value))]
    differs = min(
        (each & records.quantified & records.in_fit for each in gaps), key=np.count_nonzero
    )
    if not differs.any():
        return ()
    return (
        f"The fit's observed data differ from {records.table.label} on"
        f" {count(int(differs.sum()), 'record')},"
        f" first on line {records.table.rows[differs.argmax()]}.",
    )
