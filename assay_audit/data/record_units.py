"""The unit of each record, and conversion into it."""

import re
from collections.abc import Mapping, Sequence

import numpy as np

from assay_audit.core.arrays import Bools, Floats
from assay_audit.core.errors import InputError
from assay_audit.core.wording import listing, quoted
from assay_audit.data.column import Column, Groups, combined_key, group_by, key_of, text_array
from assay_audit.data.column_names import plain_name
from assay_audit.data.intended import CONFLICT, Match
from assay_audit.data.limits import Limits
from assay_audit.data.options import DataOptions
from assay_audit.data.settings import Analyte, Scale, Settings
from assay_audit.data.table import Table
from assay_audit.data.units import (
    conversion,
    is_concentration_unit,
    linear_unit,
    parse_unit,
    unit_in_name,
)

_SCALES_IN_NAMES: dict[Scale | None, re.Pattern[str]] = {
    "log10": re.compile(r"(?i)lo?g[ _]?10"),
    "log": re.compile(r"(?i)^(ldv|dvl|log_?dv)$|(?<![a-z])ln(?![a-z])|^ln(dv|conc|cp?$|y$|vl)"),
    None: re.compile(r"(?i)(?<![a-z])log(?![a-z])|^log(conc|cp?$|y$|vl|rna|viral)"),
}
"""Of a bare 'log', nobody knows the base."""


def analyte_options(analyte: Column | None, record: int, options: Settings) -> Analyte:
    """What the config says of a record's analyte. A file without analytes has a single one."""
    if analyte is None:
        only = list(options.analytes.values())
        return only[0] if len(only) == 1 else Analyte()
    wanted = key_of(analyte[record])
    return next((a for name, a in options.analytes.items() if key_of(name) == wanted), Analyte())


def factors(source: Column, target: Column, analyte: Column | None, options: Settings) -> Floats:
    """Per record, the factor between two units: 1 if either is blank, NaN if there is none.

    It is a single 1 where nothing converts.
    """
    if source.is_empty or target.is_empty or source is target:
        return np.ones(1)
    groups = group_by(filter(None, (source, target, analyte)), len(source))
    by_group = [
        conversion(source[i], target[i], analyte_options(analyte, i, options).molar_mass)
        if key_of(source[i]) and key_of(target[i])
        else 1.0
        for i in groups.first.tolist()
    ]
    return np.array(by_group, float)[groups.codes]


def unit_beside(table: Table, name: str) -> Column | None:
    """The unit column that SDTM gives to a result or limit column."""
    plain = plain_name(name)
    suffixes = {"ORRES": "ORRESU", "STRESC": "STRESU", "LLOQ": "STRESU", "ULOQ": "STRESU"}
    found = table.find(plain[:2] + suffixes[plain[2:]]) if plain[2:] in suffixes else None
    return table[found] if found else None


def labelled_units(table: Table, roles: Mapping[str, str]) -> Column | None:
    """The units in labels such as 'Drug (ng/mL)', under the name of their column."""
    for name in filter(None, (table.find("PARAM"), roles.get("analyte"), table.find("DVID"))):
        units = [unit_in_name(label) for label in table[name].labels]
        if any(map(parse_unit, units)):
            return table[name].with_texts(text_array(units))
    return None


def _implied_units(table: Table, roles: Mapping[str, str]) -> tuple[Column, str] | None:
    """The unit that the file gives only to its limit or in its title, and which it is."""
    if "limit_unit" in roles and not table[roles["limit_unit"]].blank.any():
        return table[roles["limit_unit"]], "their limit column"
    if unit := table.unit_of(roles.get("limit", "")):
        return Column.constant("unit", unit, len(table)), "their limit column"
    title = " ".join(cell for line in table.preamble for cell in line)
    in_title = set(filter(is_concentration_unit, re.findall(r"[\w%]+/\w+|\b[pnuµμ]M\b", title)))
    if len(in_title) == 1:
        return Column.constant("unit", in_title.pop(), len(table)), "the title"
    return None


def read_units(
    table: Table, roles: Mapping[str, str], options: DataOptions, match: Match | None
) -> tuple[Column, bool, list[str]]:
    """Each record's unit, whether the file or the user stated it, and what was assumed."""
    header_unit, notes = table.unit_of(roles["value"]), []
    if header_unit and options.unit and conversion(header_unit, options.unit) not in (1, None):
        raise InputError(
            table.label,
            "header",
            f"the file is in {quoted(header_unit)}, but --unit says {quoted(options.unit)}.",
            "Leave --unit out: it is for a file that has no unit.",
        )
    analyte = table[roles["analyte"]] if "analyte" in roles else None
    nothing = Column.constant("unit", "", len(table))
    written = table[roles["unit"]] if "unit" in roles else labelled_units(table, roles) or nothing
    has_none = written is nothing and not (header_unit or options.unit)
    is_declared = any(each.unit for each in options.analytes.values())
    if has_none and not is_declared and (implied := _implied_units(table, roles)):
        written, place = implied
        notes.append(f"The values were read in the unit of {place}: {listing(written.labels)}.")
    groups = group_by(filter(None, (written, analyte)), len(table))
    units = [
        written[first]
        if key_of(written[first])
        else analyte_options(analyte, first, options).unit or options.unit or header_unit
        for first in groups.first.tolist()
    ]
    stated = "unit" in roles or any(units)
    if options.unit and not written.blank.any():
        notes.append("The file has units of its own, so --unit was not used.")
    if "unit" not in roles and not all(units) and options.limits and match:
        for group, adopted in _units_of_limits(table, groups, units, options.limits, match).items():
            units[group], stated = adopted, False
            notes.append(f"The data have no unit, and were read in that of the limits: {adopted}.")
    return Column.merged(written.name, groups.codes, text_array(units)), stated, notes


def _units_of_limits(
    table: Table, analytes: Groups, units: list[str], limits: Limits, match: Match
) -> dict[int, str]:
    """For each analyte that has no unit, the one in which its limits are."""
    adopted: dict[int, str] = {}
    for first in Groups.of(combined_key([analytes.codes, match.row - CONFLICT], len(table))).first:
        analyte = int(analytes.codes[first])
        row = limits.rows[match.row[first]] if match.row[first] >= 0 else None
        if row and row.unit and not np.isnan(row.lloq) and not units[analyte]:
            unit = adopted.setdefault(analyte, row.unit)
            if conversion(row.unit, unit) != 1:
                raise InputError(
                    table.label,
                    "",
                    f"the data have no unit, and their limits are in {listing((unit, row.unit))}.",
                    "Say which unit the data are in with --unit, or per analyte in the config.",
                )
    return adopted


def in_log10(unit: Column) -> Bools:
    """The records whose unit is such as 'log10 copies/mL'."""
    return unit.map(lambda text: bool((parsed := parse_unit(text)) and parsed.log10), bool)


def without_log10(unit: Column) -> tuple[Column, bool]:
    """'log10 copies/mL' as 'copies/mL', and whether every known unit is such a one."""
    logged = {parsed.log10 for label in unit.labels if (parsed := parse_unit(label))}
    return unit.with_texts(text_array(map(linear_unit, unit.labels))), logged == {True}


def scale_in_names(table: Table, results: Sequence[str]) -> Scale:
    scales: set[Scale | None] = {
        next((s for s, marks in _SCALES_IN_NAMES.items() if marks.search(name)), "linear")
        for name in results
    }
    scale = scales.pop()
    if scale is None or scales:
        raise InputError(
            table.label,
            "header",
            f"the names leave the scale of the values open: {listing(map(quoted, results))}.",
            "Say which it is with --scale log, log10 or linear, for one column at a time.",
        )
    return scale
