"""Columns that were not read, and that could change the verdict."""

import re
from collections.abc import Iterator
from functools import partial

import numpy as np

from assay_audit.core.arrays import Bools
from assay_audit.core.wording import count, listing, quoted
from assay_audit.data.column import Column
from assay_audit.data.column_names import plain_name
from assay_audit.data.numbers import matches
from assay_audit.data.record_units import factors, labelled_units
from assay_audit.data.records import Records
from assay_audit.data.result_columns import differences
from assay_audit.data.result_text import Status, read_flags
from assay_audit.data.survey import Kind, Survey, is_covariate_name, part_of_name
from assay_audit.data.units import is_concentration_unit

_MENTION = (
    r"(?i)(^|[^a-z])(blq|bql|bl?loq|(<|below|under) ?(the )?(l?lo[qd]|(lower )?limit|quant|detect)"
    r"|not (detected|quantifiable))"
)
_DENIAL = r"(?i)(^|[^a-z])(no|not|non)[ _-]?(blq|bql|bl?loq|below)"
_MOST_FLAG_CODES = 8
_ROUNDING = 1.01


def column_doubts(records: Records) -> Iterator[str]:
    """A sentence for each column that contradicts the reading, with the way to settle it."""
    survey = Survey(records.table, records.options.status_codes)
    survey.subject = records.roles.get("subject")
    mapped = records.options.roles
    for name in (each for each in records.layout.unread if not is_covariate_name(each)):
        ask = partial(_question, records, name)
        if mapped.get("status") != "":
            yield from ask(_says_bql(survey, records, name), "a BQL word", "status")
        if "status" not in mapped:
            yield from ask(_flags(survey, records, name), "a code that may mean BQL", "status")
        if "unit" not in mapped and survey[name].units and not _is_sdtm_unit(name):
            yield from ask(_other_unit(records, records.table[name]), "another unit", "unit")
        if "limit" not in mapped:
            yield from ask(_other_limit(survey, records, name), "another limit", "limit")
    if "unit" not in mapped and (labelled := labelled_units(records.table, records.roles)):
        differs = _other_unit(records, labelled)
        yield from _question(records, labelled.name, differs, "another unit", "unit")


def _question(records: Records, name: str, rows: Bools, what: str, role: str) -> Iterator[str]:
    table = records.table
    if rows.any() and len(index := np.flatnonzero(rows & records.in_fit)):
        yield (
            f"The column {quoted(name)} was not read, but has {what} on"
            f" {count(len(index), 'record')} ({table.row_word}"
            f" {listing(np.unique(table.rows[index]))}): {quoted(table[name][index[0]])}."
            f" Correct it, or say which column is the {role} with --map {role}=NAME."
        )


def _nothing() -> Bools:
    return np.zeros(1, bool)


def _says_bql(survey: Survey, records: Records, name: str) -> Bools:
    cells = survey[name]
    if not cells.has_words or part_of_name(name).endswith("limit"):
        return _nothing()
    texts = cells.column.texts
    mentions = matches(texts, _MENTION) & ~matches(texts, _DENIAL)
    if len(texts) == 1 and not cells.has(Kind.BQL):
        return _nothing()  # The same sentence on every row states a rule.
    rows = (mentions | (cells.of_texts == Kind.BQL))[cells.column.codes] & records.quantified
    is_class = rows.any() and (survey.is_category(name) or survey.is_covariate(name))
    return _nothing() if is_class else rows


def _flags(survey: Survey, records: Records, name: str) -> Bools:
    if part_of_name(name) not in ("status", "above") or survey[name].has(Kind.BQL):
        return _nothing()
    if len(records.table[name].texts) > _MOST_FLAG_CODES:
        return _nothing()
    flags = read_flags(records.table[name], records.options.status_codes)
    return np.isin(flags, (Status.BQL, Status.ABOVE_LIMIT, Status.UNREADABLE)) & records.quantified


def _is_sdtm_unit(name: str) -> bool:
    """It is the unit of its own result column, and is read with that one."""
    return plain_name(name)[2:] in ("ORRESU", "STRESU")


def _other_unit(records: Records, units: Column) -> Bools:
    factor = factors(units, records.unit, records.column("analyte"), records.options)
    return np.asarray(units.map(is_concentration_unit, bool) & (factor != 1))


def _other_limit(survey: Survey, records: Records, name: str) -> Bools:
    part = part_of_name(name)
    if part not in ("limit", "detection_limit") or re.search("HALF|2$", plain_name(name)):
        return _nothing()
    is_interval = plain_name(name) == "LIMIT" and records.layout.value_is_limit
    numbers, limit = survey[name].numbers, records.to_concentration(records.known_limit)
    if is_interval or not (numbers > 0).any() or (np.isnan(limit) & ~records.has_no_limit).all():
        return _nothing()
    if part == "detection_limit":  # It may lie anywhere under the limit of quantification.
        return np.asarray((numbers > _ROUNDING * limit) | (records.has_no_limit & (numbers > 0)))
    differs = differences(limit, numbers, scaled=True)
    return np.asarray(numbers > 0) if differs is None else differs
