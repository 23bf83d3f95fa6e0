"""Grouping the records, and bringing each group's intended limit into its unit."""

from collections.abc import Mapping, Sequence

import numpy as np

from assay_audit.core.arrays import Floats, Ints
from assay_audit.core.errors import InputError
from assay_audit.core.wording import listing, quoted
from assay_audit.data.column import Column, Groups, combined_key, key_of
from assay_audit.data.intended import CONFLICT, Coverage, GroupLimit, Intended, Match
from assay_audit.data.numbers import read_numbers
from assay_audit.data.options import DataOptions
from assay_audit.data.record_units import analyte_options
from assay_audit.data.records import GROUP_ROLES, Records
from assay_audit.data.settings import Settings
from assay_audit.data.table import Table
from assay_audit.data.units import conversion, parse_unit


def intended_limits(
    table: Table,
    roles: Mapping[str, str],
    unit: Column,
    unit_is_stated: bool,
    options: DataOptions,
    match: Match | None,
) -> Intended:
    labels = [table[roles[role]].keyed for role in GROUP_ROLES if role in roles]
    dilution = _dilution(table, roles, options)
    codes: list[Ints] = [column.codes for column in (*labels, unit)]
    codes += [Groups.of(dilution).codes, *([match.row - CONFLICT] if match else [])]
    groups = Groups.of(combined_key(codes, len(table)))
    analyte = table[roles["analyte"]] if "analyte" in roles else None

    def limit_of(first: int) -> GroupLimit:
        diluted = float(dilution[first % len(dilution)])
        if options.limits is None or match is None:
            return GroupLimit(Coverage.NOT_GIVEN, dilution=diluted)
        if match.row[first] < 0:
            conflict = match.row[first] == CONFLICT
            return GroupLimit(
                Coverage.CONFLICT if conflict else Coverage.UNMAPPED, dilution=diluted
            )
        row = options.limits.rows[match.row[first]]
        if not row.unit and unit_is_stated and options.limits.table and not np.isnan(row.lloq):
            place, cause = f"line {row.line}", "the limit has no unit, but the data have one."
            raise InputError(options.limits.label, place, cause, "Write it in a column 'unit'.")
        molar_mass = analyte_options(analyte, first, options).molar_mass
        factor = conversion(row.unit, unit[first], molar_mass) if row.unit else 1.0
        unknown = row.unit and not parse_unit(row.unit) and not (factor and unit_is_stated)
        if unknown and not np.isnan(row.lloq):
            place, cause = (
                f"line {row.line}, column 'unit'",
                f"{quoted(row.unit)} is not a recognised unit.",
            )
            raise InputError(options.limits.label, place, cause, "Write it like ng/mL or nmol/L.")
        if np.isnan(row.lloq):
            return GroupLimit(Coverage.NO_LIMIT, row, factor or np.nan, diluted)
        coverage = Coverage.UNCONVERTIBLE if factor is None else Coverage.KNOWN
        return GroupLimit(coverage, row, factor or np.nan, diluted)

    return Intended(groups, [limit_of(first) for first in groups.first.tolist()], match)


def _dilution(table: Table, roles: Mapping[str, str], options: Settings) -> Floats:
    """Each record's factor, written as 10, 10x or 1:10; a single 1 where there is no column."""
    if "dilution" not in roles:
        return np.ones(1)
    column = table[roles["dilution"]]
    bare = column.replaced(r"(?i)^(1\s*[:/]|[x×])\s*|\s*([x×]|-?fold)$", "")
    factor = read_numbers(table, column, options.decimal, bare).values
    factor = np.where(column.blank | column.is_in(["NEAT", "NONE", "UNDILUTED"]), 1, factor)
    for index in np.flatnonzero(~(factor >= 1))[:1]:
        cause = f"{quoted(column[index])} is not a dilution factor."
        raise table.error(index, column.name, cause, "Write 10 for a tenfold dilution, 1 for none.")
    return factor


def require_one_end_point(files: Sequence[Records]) -> None:
    """Refuse one limit for all records where it cannot be meant for all."""
    for limits in {id(f.limits): f.limits for f in files}.values():
        if limits is None or limits.table or np.isnan(limits.rows[0].lloq):
            continue
        users = [each for each in files if each.limits is limits]
        analytes = {
            key_of(label): label
            for each in users
            if (column := each.column("analyte"))
            for label in column.distinct(each.in_fit)
        }
        if len(analytes) > 1:
            raise InputError(
                "--lloq",
                "",
                "it is one limit, but the data hold several analytes or end points:"
                f" {listing(map(quoted, analytes.values()))}.",
                "Give a limits table with --limits, or choose one with --where analyte=VALUE.",
            )
        units = [u for each in users for u in each.unit.distinct(each.in_fit) if parse_unit(u)]
        if not limits.rows[0].unit and any(conversion(units[0], each) != 1 for each in units):
            cause = f"it has no unit, but the data are in {listing(dict.fromkeys(units))}."
            raise InputError("--lloq", "", cause, 'Write it like "0.05 ng/mL".')
