"""The columns that belong to a result column: its flag, its text, its unit and its limits."""

import re
from bisect import bisect
from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from assay_audit.data.column_names import as_written, plain_name
from assay_audit.data.names import NAME_PARTS, OWN_ROLES, REMARKS, ROLE_OF_NAME
from assay_audit.data.result_text import Status, read_flags
from assay_audit.data.survey import Kind, Survey, is_covariate_name, part_of_name

_MOST_FLAG_CODES = 5
_SIDES = {"LEFT", "RIGHT", "NONE", "INTERVAL", ""}


def use_of(survey: Survey, name: str, *, by_cells: bool) -> str:
    """One of `OWN_ROLES`, "above" for a flag of high results, "text" for BQL words, or nothing."""
    if plain_name(name) == "LIMIT" and (not by_cells or _has_cens(survey)):
        return ""  # There it is the far end of an interval.
    usual, part = ROLE_OF_NAME.get(plain_name(name)), part_of_name(name)
    if usual in OWN_ROLES:
        return "limit" if usual == "status" and _holds_a_limit(survey, name) else usual
    if is_covariate_name(name):
        return ""
    cells = survey[name]
    if part in ("status", "above") and _is_flag(survey, name):
        return part
    if part in ("limit", "upper_limit") and cells.has(Kind.NUMBER):
        is_yes_or_no = set(cells.column.keyed.labels) - {""} == {"0", "1"}
        return "" if is_yes_or_no else part
    if part == "limit" and _is_flag(survey, name):
        return "status"
    if survey.is_remark(name):
        return "status"
    if not by_cells or not cells.has_words:
        return ""
    if cells.units:
        return "limit_unit" if part.endswith("limit") else "unit"
    if len(cells.column.texts) <= len(_SIDES):
        sides = {label.upper() for label in cells.column.labels}
        if {"LEFT", "NONE"} <= sides <= _SIDES and not survey.is_covariate(name):
            return "status"
    if not cells.has(Kind.BQL):
        return ""
    return "status" if plain_name(name) in REMARKS and len(cells.column.texts) < 20 else "text"


def _has_cens(survey: Survey) -> bool:
    return any("CENS" in plain_name(name) for name in survey.table.columns)


def _is_flag(survey: Survey, name: str) -> bool:
    column = survey.table[name]
    if len(column.texts) > _MOST_FLAG_CODES:
        return False
    return bool((read_flags(column, survey.declared) == Status.BQL).any())


def _holds_a_limit(survey: Survey, name: str) -> bool:
    """A column called BLQ whose numbers are all positive, and not all whole."""
    if survey[name].has_words or set(survey.table[name].keyed.labels) & {*survey.declared, "0"}:
        return False
    numbers = survey[name].numbers
    return bool((numbers % 1 > 0).any() and not (numbers <= 0).any())


def speaks_of(survey: Survey, text: str, value: str) -> bool:
    """Whether a column's BQL words stand beside the blank or low cells of this result column."""
    marked, numbers = survey[text].rows(Kind.BQL), survey[value].numbers
    low, others = (numbers[rows & np.isfinite(numbers)] for rows in (marked, ~marked))
    if not len(low):
        return not survey.is_category(text)
    if survey.is_category(text) or (survey.is_covariate(text) and len(np.unique(low)) > 1):
        return False
    return bool(len(others) and np.median(low) < np.median(others))


def share_out(
    survey: Survey, results: Sequence[str], uses: Mapping[str, str]
) -> dict[str, list[str]]:
    """The companions of each result column: by their names, else by where they stand."""
    own: dict[str, list[str]] = {name: [] for name in results}
    by_name: dict[str, list[str]] = defaultdict(list)
    for name in results:
        by_name[plain_name(name)].append(name)
    unnamed: dict[str, list[str]] = defaultdict(list)
    for name, use in uses.items():
        owners = _named_in(name, by_name)
        if len(owners) == 1:
            own[owners[0]].append(name)
        elif not is_of_another_column(survey, name, results):
            unnamed[use].append(name)
    places = [survey.places[name] for name in results]
    for use, names in unnamed.items():
        leads = survey.places[names[0]] < places[0]
        for name in names:
            after = bisect(places, survey.places[name])
            is_shared = len(names) == 1 and after in (0, len(places)) and use in OWN_ROLES[2:]
            nearest = results[min(after, len(places) - 1) if leads else max(after - 1, 0)]
            for result in results if is_shared else [nearest]:
                own[result].append(name)
    return own


def _named_in(name: str, results: Mapping[str, list[str]]) -> list[str]:
    """The results with the longest name that starts or ends this one."""
    plain = plain_name(name)
    for length in range(len(plain) - 1, 0, -1):
        for stem, rest in ((plain[:length], plain[length:]), (plain[-length:], plain[:-length])):
            if stem in results and (length > 2 or part_of_name(rest) or rest in (*REMARKS, "R")):
                return results[stem]
    return []


def is_of_another_column(survey: Survey, name: str, results: Sequence[str]) -> bool:
    """As CREAT_UNIT is of CREAT, and PCORRESU of PCORRES."""
    if ROLE_OF_NAME.get(plain_name(name)) in OWN_ROLES:
        return False
    stem = re.sub(NAME_PARTS.get(part_of_name(name), "^$"), "", plain_name(as_written(name)))
    others = [each for each in survey.table.named(stem) if each != name] if stem else []
    return any(each not in results and survey[each].is_numeric for each in others)
