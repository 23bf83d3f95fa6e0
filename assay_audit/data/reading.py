"""A table to records."""

from dataclasses import replace

import numpy as np

from assay_audit.core.arrays import Bools
from assay_audit.core.errors import InputError
from assay_audit.core.wording import count, listing, quoted
from assay_audit.data import rows
from assay_audit.data.column import Column
from assay_audit.data.group_limits import intended_limits
from assay_audit.data.intended import (
    Intended,
    match_limits,
)
from assay_audit.data.layout import Family, Layout, other_results, read_layout
from assay_audit.data.limit_columns import LimitReader
from assay_audit.data.names import LOGGED_VALUES
from assay_audit.data.options import DataOptions, Known, Scale
from assay_audit.data.record_units import read_units, unit_in_name, without_log10
from assay_audit.data.records import Records
from assay_audit.data.result_text import Results, Status, read_results
from assay_audit.data.scales import to_concentration
from assay_audit.data.schemas import FLOAT_NOISE
from assay_audit.data.source import SourceMatch, join, supply_columns
from assay_audit.data.stated import Stated
from assay_audit.data.table import Table, plain_name


def read_records(
    table: Table, options: DataOptions, known: Known | None = None, *, fit: bool = False
) -> Records:
    """The observations of a table. With `fit`, the roles of a fit's columns are settled too."""
    known = known or Known()
    whole = table = table.with_columns(
        Column.constant(name, text, len(table)) for name, text in options.constants.items()
    )
    layout = read_layout(table, options, known, fit=fit)
    second_row_unit = rows.units_row(table, layout)
    chosen = (
        rows.concentration_rows(table, layout) if known.observation is None else known.observation
    )
    chosen = chosen & rows.selected_rows(table, layout, options)
    chosen[0] &= not second_row_unit
    table = table.with_columns(rows.episodes(table)).take(chosen)
    value, *texts = (
        read_results(table, n, options) for n in (layout.roles["value"], *layout.texts)
    )
    statuses = rows.read_statuses(table, layout, options, value, texts)
    for status, marked in ((Status.BQL, known.bql), (Status.ABOVE_LIMIT, known.above)):
        if marked is not None:
            statuses.status[marked[chosen]] = status
            statuses.unknown_code[marked[chosen]] = False
    present = statuses.status != Status.MISSING.value
    if not present.any():
        cause = f"no row has a result in the column {quoted(layout.roles['value'])}."
        raise InputError(table.label, "", cause, "Check --map value=NAME and any --where.")
    position = np.arange(len(chosen), dtype=np.int32)[chosen]
    if not present.all():
        table, position = table.take(present), position[present]
        value, *texts = (results.take(present) for results in (value, *texts))
    table, layout, source = _with_source(table, layout, options)
    match = match_limits(table, layout.roles, options.limits, options) if options.limits else None
    header_unit = second_row_unit or unit_in_name(layout.roles["value"])
    unit, unit_is_stated, unit_notes = read_units(table, layout.roles, header_unit, options, match)
    unit, in_log10 = without_log10(table, unit)
    by_name: Scale = "log" if plain_name(layout.roles["value"]) in LOGGED_VALUES else "linear"
    scale = options.scale or known.scale or ("log10" if in_log10 else by_name)
    intended = intended_limits(table, layout.roles, unit, unit_is_stated, options, match)
    limits = LimitReader(
        table, layout, options, unit, scale, in_log10, whole if second_row_unit else None
    )
    column_limit, incompatible, limit_notes = limits.column("limit", intended.lloq)
    marks = rows.exclusions(table, layout) if known.in_fit is None else {}
    in_fit = np.ones(len(table), bool) if known.in_fit is None else known.in_fit[position]
    for excluded in marks.values():
        in_fit &= ~excluded
    status, by_value = statuses.status[present], np.zeros(len(table), bool)
    if known.censored_by_value is not None:
        by_value = known.censored_by_value[position]
    elif known.observation is None:
        by_value = _under_the_limit(layout, options, value, column_limit, intended, scale)
        status[by_value] = Status.BQL
    return Records(
        table=table,
        position=position,
        layout=layout,
        scale=scale,
        options=options,
        status=status,
        conflicting=statuses.conflicting[present],
        unknown_code=statuses.unknown_code[present],
        in_fit=in_fit,
        censored_by_value=by_value,
        value=value.value,
        texts=tuple(texts),
        unit=unit,
        unit_is_stated=unit_is_stated,
        column_limit=column_limit,
        text_limits=limits.in_texts([value, *texts]),
        upper_limit=limits.column("upper_limit", intended.uloq)[0]
        if "upper_limit" in layout.roles
        else limits.absent,
        incompatible_limit_unit=incompatible,
        intended=intended,
        source=source,
        assumptions=(
            *table.notes,
            *(match.notes if match else ()),
            *dict.fromkeys(unit_notes),
            *limit_notes,
            *rows.describe_exclusions(marks),
            *_count_missing(present),
            *other_results(table, layout, options),
        ),
    )


def _under_the_limit(
    layout: Layout,
    options: DataOptions,
    value: Results,
    column: Stated,
    intended: Intended,
    scale: Scale,
) -> Bools:
    """The BQL results of an event file with a limit and no flag, whose model compares the two."""
    by_layout = layout.family == Family.EVENTS and not layout.flags and "limit" in layout.roles
    if not (by_layout if options.bql_by_value is None else options.bql_by_value):
        return np.zeros(len(value.status), bool)
    limit = np.where(column.given, to_concentration(column.values, scale), intended.lloq)
    share = to_concentration(value.value.values, scale) / limit
    under = (value.status == Status.QUANTIFIED) & (share < 1 - FLOAT_NOISE)
    if options.bql_by_value is None:  # Only the user can say that a substitute is never read.
        under &= ~np.isclose(share[:, None], (0, 0.5, 0.5**0.5), rtol=0.01).any(axis=1)
    return np.asarray(under)


def _count_missing(present: Bools) -> list[str]:
    missing = len(present) - int(present.sum())
    return [f"{count(missing, 'row')} without a result did not count."] if missing else []


def _with_source(
    table: Table, layout: Layout, options: DataOptions
) -> tuple[Table, Layout, SourceMatch | None]:
    if options.source is None:
        return table, layout, None
    index = join(table, layout.roles, options.source)
    if (index < 0).all():
        raise InputError(
            options.source.records.table.label,
            "",
            f"no result has the same {listing(options.source.keys)} as a record of {table.label}.",
            "Give --key columns whose values the two files share.",
        )
    wanted = options.limits.key_names if options.limits else []
    table, roles = supply_columns(table, layout.roles, options.source, index, wanted)
    theirs = options.source.records
    shared = tuple(r for r in ("assay", "period") if r in layout.roles and r in theirs.roles)
    return table, replace(layout, roles=roles), SourceMatch(theirs, index, shared)
