"""A table with a marginal log-likelihood for each subject, from any software."""

from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from assay_audit.core.arrays import Floats, gather
from assay_audit.core.errors import InputError
from assay_audit.core.wording import listing, quoted
from assay_audit.data.column_names import plain_name
from assay_audit.data.formats import read_table
from assay_audit.data.names import USUAL_NAMES
from assay_audit.data.numbers import Printed
from assay_audit.data.options import DataOptions, Known
from assay_audit.data.reading import read_records
from assay_audit.data.records import Records
from assay_audit.data.table import Table
from assay_audit.estimation.objective import objective
from assay_audit.estimation.problem import Method, Problem
from assay_audit.fits.declared.assembly import declared_scoring, describe_treatment
from assay_audit.fits.declared.listings import Listing
from assay_audit.fits.declared.study import Observations
from assay_audit.fits.declared.tree import Unsupported
from assay_audit.fits.fit import Fit, FitOptions
from assay_audit.fits.run import Allowance, Conventions, Reported, rounded
from assay_audit.fits.rxode2.build import build
from assay_audit.fits.rxode2.errors import Dialect
from assay_audit.fits.rxode2.events import event_sheet, read_observations
from assay_audit.fits.rxode2.ini import read_ini
from assay_audit.fits.rxode2.source import ModelFile
from assay_audit.model.errors import ModelError

_MEANING_OF_NAME = {
    **dict.fromkeys((name for tier in USUAL_NAMES["loglik"] for name in tier), "log L"),
    **dict.fromkeys(("OBJI", "OBJ", "IOFV", "OFV", "DEVIANCE"), "-2 log L"),
    **dict.fromkeys(("2LL", "M2LL", "MINUS2LL", "NEG2LL"), "-2 log L"),
    "NLL": "-log L",
    "NEGLL": "-log L",
    "LIKELIHOOD": "L",
    "L": "L",
}
_NAMES = {
    "subject": [name for tier in USUAL_NAMES["subject"] for name in tier],
    "loglik": list(_MEANING_OF_NAME),
}
_NEAR = 0.25
"""Within this, in -2 log L, the values outweigh what their column's name says of them."""
_METHODS = (Method.EXACT, Method.LAPLACE_INTERACTION, Method.FOCEI)
_TOLERANCE = 0.005
"""Of a subject's -2 log L, for the software's own quadrature and search of the modes."""


def read(path: Path, options: FitOptions) -> Fit:
    if options.data is None or options.model is None:
        raise InputError(
            path,
            "",
            "a table of subjects' log-likelihoods needs the data and the model.",
            "Give both: --data FILE --model FILE, with the final estimates in the model's ini.",
        )
    source = ModelFile.read(options.model)
    records, data = _read_data(options.data, source, options.data_options)
    scoring = declared_scoring(data, [each.lognormal for each in source.observed], truncates=True)
    stale: list[str] = []
    column, printed = _read_values(path, data, options.data_options, stale)
    fit = Fit(
        path=path,
        tool="a table of subjects",
        inputs=(path, options.data, options.model),
        records=records,
        scoring=scoring.take(records.position),
        treatment=describe_treatment(scoring),
        stale=tuple(stale),
    )
    try:
        unknown = data.fitted & np.isnan(data.value)
        data.sheet.unsupported(unknown, "A record with neither a value nor a limit")
        assembled = build(source, read_ini(source), data, scoring, Dialect())
        first, *others = _conventions(assembled.problem)
        reported, meaning = _on_common_scale(column, printed, assembled.problem)
    except (Unsupported, ModelError) as reason:
        return replace(fit, unsupported=(str(reason),))
    run = replace(assembled.run(records, first, reported), other_conventions=tuple(others))
    return replace(fit, run=run, assumptions=(f"The table's values were read as {meaning}.",))


def _read_data(path: Path, source: ModelFile, options: DataOptions) -> tuple[Records, Observations]:
    """The data may have any layout, so status and limits are those that `check` would read."""
    table = read_table(path, options)
    records = read_records(table, options, Known(scale=source.scale, one_result=True))
    sheet = event_sheet(table, options)
    named = {role: name for role, name in records.roles.items() if name in table.columns}
    uses = {role: named[role] for role in ("subject", "time", "value") if role in named}
    flagless = {use: name for use, name in sheet.uses.items() if use != "censored"}
    data = read_observations(replace(sheet, uses=flagless | uses), source)

    def by_row(values: ArrayLike, otherwise: float) -> Floats:
        spread = np.full(len(table), otherwise)
        spread[records.position] = values
        return spread

    stated = records.stated_limit.values
    lower = np.where(np.isnan(stated), records.known_limit, stated)
    upper = records.own_limit.otherwise(records.upper_limit).values
    value = np.select([records.bql, records.above], [lower, upper], records.value.values)
    # Rows that --where leaves out of the audit are still part of their subject's likelihood.
    others = data.fitted & (by_row(np.ones(len(records)), 0) == 0)
    if others.any() and options.where:
        raise InputError(
            "--where",
            "",
            "a subject's likelihood cannot be checked on a part of its records.",
            "Leave --where out, and give each end point its limit, or none, with --limits.",
        )
    return records, replace(
        data,
        fitted=(by_row(records.in_fit, 0) > 0) & (data.endpoint >= 0),
        value=by_row(value, np.nan),
        censored=by_row(records.bql * 1.0 - records.above, 0),
    )


def _read_values(
    path: Path, data: Observations, options: DataOptions, stale: list[str]
) -> tuple[str, Printed]:
    mapped = {role: name for role, name in options.roles.items() if role in _NAMES}
    values = Listing.of(path, read_table(path, DataOptions(roles=mapped), essential_role="loglik"))
    table = values.table
    own = data.sheet.uses.get("subject")
    subject = (own and table.find(own)) or _column(table, "subject", None)
    if (repeated := pd.Series(table[subject].codes).duplicated()).any():
        row = int(repeated.argmax())
        raise table.error(
            row,
            subject,
            f"subject {quoted(table[subject][row])} has several rows.",
            "With --model, give one marginal log-likelihood a subject. Audit a table of records"
            " without --model.",
        )
    rows = values.row_of_subjects(subject, data, stale)
    printed = values.printed(column := _column(table, "loglik", mapped.get("loglik")))
    return column, Printed(
        gather(printed.values, rows), np.nan_to_num(gather(printed.rounding, rows))
    )


def _column(table: Table, role: str, mapped: str | None) -> str:
    if mapped:
        return table.require(mapped, f"for the role {role}")
    if found := next(filter(None, map(table.find, _NAMES[role])), None):
        return found
    raise InputError(
        table.label,
        "header",
        f"no column plays the role {role}; there are {listing(map(quoted, table.columns), 12)}.",
        f"Name it {'ID' if role == 'subject' else 'LOGLIK'}, or say which with --map {role}=NAME.",
    )


def _conventions(problem: Problem) -> list[Conventions]:
    jacobians = (True, False) if problem.scoring.lognormal.any() else (True,)
    return [
        Conventions(method, two_pi_on_quantified=two_pi, jacobian_on_quantified=jacobian)
        for method, two_pi, jacobian in product(_METHODS, (1, 0), jacobians)
    ]


def _on_common_scale(column: str, printed: Printed, problem: Problem) -> tuple[Reported, str]:
    """The values as -2 log L, by the reading that comes nearest to a quick approximation."""
    values, rounding = printed.values, printed.rounding
    readings = {
        "log L": (-2 * values, 2 * rounding),
        "-2 log L": (values, rounding),
        "-log L": (2 * values, 2 * rounding),
    }
    if not (values < 0).any():
        with np.errstate(divide="ignore", invalid="ignore"):  # A likelihood may print as 0.
            readings["L"] = -2 * np.log(values), np.nan_to_num(2 * rounding / values)
    rough = objective(problem, Method.LAPLACE_INTERACTION).minus2ll
    expected = np.array([rough + each.offsets(problem) for each in _conventions(problem)])

    def distance(meaning: str) -> float:
        with np.errstate(invalid="ignore"):  # Both may be infinite.
            gaps = np.nan_to_num(np.abs(expected - readings[meaning][0]), nan=1e9, posinf=1e9)
        return float(np.quantile(gaps, 0.4, axis=1).min())

    meaning, named = min(readings, key=distance), _MEANING_OF_NAME.get(plain_name(column), "")
    if distance(meaning) > _NEAR and named in readings:
        meaning = named
    subjects, rounding = readings[meaning]
    reported = Reported(
        total=float(np.nansum(subjects)),
        subjects=subjects,
        allowances=(
            rounded(rounding, float(rounding.sum())),
            Allowance(_TOLERANCE, "the software's quadrature", _TOLERANCE * len(subjects)),
        ),
    )
    return reported, meaning
