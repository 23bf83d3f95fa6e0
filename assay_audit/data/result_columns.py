"""Which columns hold results, judged by their cells as well as their names."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from assay_audit.core.arrays import Bools, Floats, Ints
from assay_audit.core.errors import InputError
from assay_audit.core.wording import count, listing, quoted
from assay_audit.data.column import key_of
from assay_audit.data.column_names import plain_name, without_unit
from assay_audit.data.names import CONCENTRATION, ROLE_OF_NAME
from assay_audit.data.numbers import plain_numbers
from assay_audit.data.scales import to_scale
from assay_audit.data.settings import Scale
from assay_audit.data.survey import Cells, Kind, Survey, is_covariate_name, part_of_name
from assay_audit.data.units import is_concentration_unit

_COPY_ROUNDING = 0.011
"""A copy may be rounded to three digits, and so may what it is compared with."""
_COPIED_SHARE = 0.7
_SAMPLED_ROWS = 2000


@dataclass
class Found:
    results: list[str]
    """In the file's order."""
    twins: dict[str, str] = field(default_factory=dict)
    """Columns that repeat a result column, with the name of that one."""
    doubts: list[str] = field(default_factory=list)
    """Of results that are in no column of `results`."""


def find_results(
    survey: Survey, named: Sequence[str], free: Sequence[str], analytes: Collection[str]
) -> Found:
    """The `named` columns and those of the `free` ones that hold results too.

    `analytes` are the labels that the limits table has, in the form of `key_of`.
    """
    eligible = [name for name in free if name not in named and _may_hold_results(survey, name)]
    listed = [n for n in eligible if key_of(without_unit(n)) in analytes and _is_filled(survey[n])]
    evident = [name for name in eligible if _is_evident(survey, name, beside_named=bool(named))]
    found = Found([*named])
    for name in sorted({*listed, *evident}, key=lambda n: (not survey[n].is_mixed, free.index(n))):
        twin_of = [] if name in listed else named or found.results[:1]
        if not any(_add_twin(survey, found, each, name, each in named) for each in twin_of):
            found.results.append(name)
    rest = [name for name in eligible if name not in {*found.results, *found.twins}]
    if not found.results:
        found.results = [_likeliest(survey, rest)]
    elif not named:
        _add_neighbours(survey, found, rest)
    found.results.sort(key=survey.places.__getitem__)
    return found


def _may_hold_results(survey: Survey, name: str) -> bool:
    role = ROLE_OF_NAME.get(plain_name(name), "value")
    # A number such as a dose or a time has its name, unless BQL words show that it has another use.
    return (part_of_name(name) in ("", "unit") and role == "value") or (
        role in ("sd", "lab", "run") and survey[name].is_mixed
    )


def _is_filled(cells: Cells) -> bool:
    return cells.is_numeric or (cells.mostly(Kind.BQL, Kind.ND) and "<" not in cells.column.labels)


def _is_evident(survey: Survey, name: str, *, beside_named: bool) -> bool:
    cells = survey[name]
    if not beside_named and cells.has_bql_words and _is_filled(cells):
        return cells.is_mixed or (cells.is_full and not survey.is_remark(name))
    shows = cells.is_mixed or is_concentration_unit(survey.table.unit_of(name))
    if not shows and not (beside_named and not survey.is_wide):
        shows = survey.has_own_remark(name)
    return shows and _is_filled(cells) and not survey.is_covariate(name)


def _add_twin(survey: Survey, found: Found, result: str, name: str, is_named: bool) -> bool:
    if survey[name].is_mixed and not is_named:
        return False  # Each of the two can be checked by itself.
    scaled = bool(survey.table.unit_of(name)) or not survey[name].is_mixed
    differs = differences(survey[result].numbers, survey[name].numbers, scaled=scaled)
    if differs is None:
        return False
    found.twins[name] = result
    if differs.any():
        table = survey.table
        found.doubts.append(
            f"{quoted(name)} repeats {quoted(result)}, but differs from it on"
            f" {count(int(differs.sum()), table.row_word)} ({listing(table.rows[differs])})."
            " Make them agree, or choose with --map value=NAME."
        )
    return True


def differences(one: Floats, other: Floats, *, scaled: bool) -> Bools | None:
    """Where two columns differ, if one is the other as it is, logged or in another unit."""
    both = np.isfinite(one) & np.isfinite(other) & (one != 0) & (other != 0)
    if not both.any():
        return None
    sample = np.flatnonzero(both)[:_SAMPLED_ROWS]
    # Each form is the base of a logarithm on one side or none, and a factor.
    forms = [(1.0, 1.0, 1.0), (np.e, 1, 1), (1, np.e, 1), (10, 1, 1), (1, 10, 1)]
    forms += [(1, 1, 1e3**power) for power in (-2, -1, 1, 2) if scaled]

    def error(rows: Ints | slice, base: float, other_base: float, factor: float) -> Floats:
        a = one[rows] if base == 1 else base ** one[rows]
        b = other[rows] if other_base == 1 else other_base ** other[rows]
        return np.abs(a / b * factor - 1)

    with np.errstate(all="ignore"):  # Most forms are wrong, and may overflow.
        for form in forms:
            if (error(sample, *form) < _COPY_ROUNDING).mean() >= _COPIED_SHARE:
                return np.asarray(both & ~(error(slice(None), *form) < 5 * _COPY_ROUNDING))
    return None


def _add_neighbours(survey: Survey, found: Found, rest: Sequence[str]) -> None:
    """In a wide sheet, a column may happen to have no BQL result."""
    places = sorted(survey.places[name] for name in found.results)
    patterns = {_pattern(name) for name in found.results}
    last, unsure = places[-1], []
    for name in (each for each in rest if _is_filled(survey[each])):
        place = survey.places[name]
        is_like = _pattern(name) in patterns
        if is_like or (places[0] < place < places[-1] and not survey.is_covariate(name)):
            found.results.append(name)
        elif place == last + 1 and _is_measured(survey, name):
            if not any(_add_twin(survey, found, each, name, False) for each in found.results[:1]):
                unsure.append(name)
        else:
            continue
        last = max(last, place)
    if unsure:
        found.doubts.append(other_results(survey, unsure))


def _pattern(name: str) -> str:
    """What 'Subject 1' and 'Subject 12' share, and '0.5 h' and '24 h'."""
    return re.sub(r"\d+", "0", plain_name(name))


def _is_measured(survey: Survey, name: str) -> bool:
    """Numbers that are no covariate, no code and no count of the rows."""
    if not survey[name].is_numeric or survey.is_covariate(name):
        return False
    numbers = survey[name].numbers
    distinct = np.unique(numbers[np.isfinite(numbers)])
    is_code = (distinct == distinct.round()).all() and np.ptp(distinct, axis=None) <= len(numbers)
    return len(distinct) > 1 and not is_code


def _likeliest(survey: Survey, names: Sequence[str]) -> str:
    """The one column that can be meant, where none has a usual name, a unit or a BQL word."""
    numeric = [name for name in names if survey[name].is_numeric]
    by_name = [name for name in numeric if CONCENTRATION.fullmatch(plain_name(name))]
    measured = [name for name in numeric if _is_measured(survey, name)]
    likely = (
        [name for name in numeric if survey[name].is_mixed]
        or [name for name in by_name if not is_covariate_name(name)]
        or [name for name in measured if len(numeric) == 1 and _is_profile(survey)]
    )
    if len(likely) == 1:
        return likely[0]
    shown = list(dict.fromkeys([*likely, *by_name, *measured, *numeric])) or [*survey.table.columns]
    raise InputError(
        survey.table.label,
        "header",
        f"no column is known to hold the results. The likeliest: {survey.samples(shown)}.",
        "Say which it is with --map value=NAME, once for each column of a wide sheet.",
    )


def _is_profile(survey: Survey) -> bool:
    return any(ROLE_OF_NAME.get(plain_name(name)) == "time" for name in survey.table.columns)


def scale_by_twin(survey: Survey, value: str, others: Sequence[str]) -> Scale | None:
    """The scale of a value that is the logarithm of a column with a concentration's name."""
    top = np.arange(min(len(survey.table), _SAMPLED_ROWS))
    for name in (each for each in others if CONCENTRATION.fullmatch(plain_name(each))):
        logs, linear = (plain_numbers(survey.table[each].take(top)) for each in (value, name))
        both = np.isfinite(logs) & (logs != 0) & (linear > 0)
        for scale in ("log", "log10") if len(np.unique(logs[both])) > 2 else ():
            agrees = np.abs(to_scale(linear[both], scale) - logs[both]) < _COPY_ROUNDING
            if agrees.mean() >= _COPIED_SHARE:
                return scale
    return None


def other_results(survey: Survey, names: Sequence[str]) -> str:
    return (
        f"{survey.samples([*names])} may hold results too."
        " Name each column to check with --map value=NAME."
    )


def require_a_header(survey: Survey, results: Sequence[str], roles: Mapping[str, str]) -> None:
    """Without a row of names the first record would be taken for one, and never checked."""
    if not roles and Cells.of([*map(without_unit, results)]).has(Kind.NUMBER, Kind.BQL):
        raise InputError(
            survey.table.label,
            "header",
            f"its cells look like a record: {listing(map(quoted, survey.table.columns), 8)}.",
            "Add a row of names. If these are names, say which is the time or the subject with"
            " --map time=NAME or --map subject=NAME.",
        )
