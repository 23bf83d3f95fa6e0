"""A table to records."""

from dataclasses import replace

import numpy as np

from assay_audit.core.arrays import Bools
from assay_audit.data import rows
from assay_audit.data.column import Column
from assay_audit.data.group_limits import intended_limits
from assay_audit.data.intended import Intended, match_limits
from assay_audit.data.labels import decoded
from assay_audit.data.layout import Family, Layout
from assay_audit.data.limit_columns import LimitReader
from assay_audit.data.observations import Observations, read_observations
from assay_audit.data.options import DataOptions
from assay_audit.data.record_units import (
    in_log10,
    read_units,
    scale_in_names,
    unit_beside,
    without_log10,
)
from assay_audit.data.records import Records
from assay_audit.data.result_text import Results, Status
from assay_audit.data.scales import to_concentration
from assay_audit.data.schemas import FLOAT_NOISE
from assay_audit.data.settings import Known, Scale, Settings
from assay_audit.data.source import SourceMatch, join, supply_columns
from assay_audit.data.stated import Stated
from assay_audit.data.table import Table


def read_records(
    table: Table, options: DataOptions, known: Known | None = None, *, fit: bool = False
) -> Records:
    """The observations of a table. With `fit`, the roles of a fit's columns are settled too."""
    known = known or Known()
    constants = (Column.constant(n, text, len(table)) for n, text in options.constants.items())
    found = read_observations(table.with_columns(constants), options, known, fit=fit)
    position, status = found.position, found.statuses.status
    marks = rows.exclusions(found.table, found.layout) if known.in_fit is None else {}
    in_fit = np.ones(len(position), bool) if known.in_fit is None else known.in_fit[position]
    for excluded in marks.values():
        in_fit &= ~excluded
    table, layout, sources = _with_sources(found, options)
    match = match_limits(table, layout.roles, options.limits, options) if options.limits else None
    written_unit, unit_is_stated, unit_notes = read_units(table, layout.roles, options, match)
    unit, all_log10 = without_log10(written_unit)
    is_logged = in_log10(written_unit) | all_log10
    value = found.value.on_one_scale(is_logged, log10=all_log10)
    texts = [_like_the_value(table, each, is_logged, log10=all_log10) for each in found.texts]
    scale = options.scale or known.scale or ("log10" if all_log10 else None)
    scale = scale or layout.scale or scale_in_names(table, layout.results)
    intended = intended_limits(table, layout.roles, unit, unit_is_stated, options, match)
    limits = LimitReader(table, layout, options, unit, scale, is_logged, value, status)
    column_limit, incompatible, limit_notes = limits.column("limit", intended.lloq)
    by_value = np.zeros(len(table), bool)
    if known.censored_by_value is not None:
        by_value = known.censored_by_value[position]
    elif known.observation is None:
        by_value = _under_the_limit(
            replace(found, value=value), options, column_limit, intended, scale
        )
        status[by_value] = Status.BQL
    return Records(
        table=table,
        doses=decoded(found.doses, found.layout.roles, options.codes),
        position=position,
        ledger=found.ledger,
        layout=layout,
        scale=scale,
        options=options,
        limits=options.limits,
        status=status,
        conflicting=found.statuses.conflicting,
        unknown_code=found.statuses.unknown_code,
        in_fit=in_fit,
        censored_by_value=by_value,
        value=value.value,
        texts=tuple(texts),
        unit=unit,
        unit_is_stated=unit_is_stated,
        column_limit=column_limit,
        text_limits=limits.in_texts([value, *texts]),
        upper_limit=limits.column("upper_limit", intended.uloq)[0],
        incompatible_limit_unit=incompatible,
        intended=intended,
        sources=sources,
        assumptions=(
            *table.notes,
            *layout.notes,
            *(match.notes if match else ()),
            *dict.fromkeys(unit_notes),
            *limit_notes,
            *rows.describe_exclusions(marks),
        ),
    )


def _like_the_value(table: Table, text: Results, is_logged: Bools, *, log10: bool) -> Results:
    """An original result may be in copies/mL where the standard one is in log10 copies/mL."""
    own = unit_beside(table, text.column.name)
    return text.on_one_scale(in_log10(own) if own and not own.is_empty else is_logged, log10=log10)


def _under_the_limit(
    found: Observations, options: Settings, column: Stated, intended: Intended, scale: Scale
) -> Bools:
    """The BQL results of an event file with a limit and no flag, whose model compares the two."""
    layout, status = found.layout, found.statuses.status
    by_layout = layout.family == Family.EVENTS and not layout.flags and "limit" in layout.roles
    by_layout = by_layout and not (status == Status.BQL).any()
    if not (by_layout if options.bql_by_value is None else options.bql_by_value):
        return np.zeros(len(status), bool)
    limit = np.where(column.given, to_concentration(column.values, scale), intended.lloq)
    share = to_concentration(found.value.value.values, scale) / np.where(limit > 0, limit, np.nan)
    under = (status == Status.QUANTIFIED) & (share < 1 - FLOAT_NOISE)
    if options.bql_by_value is None:  # Only the user can say that a substitute is never read.
        under &= ~np.isclose(share[:, None], (0, 0.5, 0.5**0.5), rtol=0.01).any(axis=1)
    return np.asarray(under)


def _with_sources(
    found: Observations, options: DataOptions
) -> tuple[Table, Layout, tuple[SourceMatch, ...]]:
    """The records with their codes spelt out, and with the labels that only a source has."""
    roles = found.layout.roles
    table = decoded(found.table, roles, options.codes)
    if not options.sources:
        return table, found.layout, ()
    whole = decoded(found.whole, roles, options.codes)
    matches = tuple(join(whole, roles, x, found.observed, found.aside) for x in options.sources)
    wanted = options.limits.key_names if options.limits else []
    table, roles = supply_columns(table, roles, matches, wanted)
    return table, replace(found.layout, roles=roles), matches
