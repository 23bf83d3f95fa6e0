"""What each row is. A row is set aside only on positive evidence."""

import re
from collections.abc import Sequence

import numpy as np

from assay_audit.core.accounts import Fate
from assay_audit.core.arrays import Bools, Floats, Ints
from assay_audit.data.column import Column
from assay_audit.data.column_names import plain_name
from assay_audit.data.layout import Family, Layout
from assay_audit.data.names import ROLE_OF_NAME, SHORT_SUMMARIES, SUMMARIES
from assay_audit.data.numbers import plain_numbers
from assay_audit.data.survey import Cells, Kind, Survey, is_covariate_name, part_of_name
from assay_audit.data.table import Table

CODE = {fate: np.int8(place) for place, fate in enumerate(Fate)}
"""A fate in an array."""

_OTHER_TESTS = ("DOSE", "VOLUME", "VOL", "URVOL", "PH", "SPGRAV", "WEIGHT", "SPWEIGHT", "MASS")
_OTHER_UNITS = ("ML", "L", "G", "MG", "KG", "UG", "MG/KG/DAY")
_DOSE_EVENTS = (1, 4)
_FILLED_SHARE = 0.6


def item(table: Table, name: str) -> Floats:
    """The numbers of a column with a fixed name; a single NaN where there is none."""
    found = table.find(name)
    return plain_numbers(table[found]) if found else np.full(1, np.nan)


def stated_fates(survey: Survey, layout: Layout) -> Ints:
    """Doses, other events, other tests and summaries. Any other row may be an observation."""
    table, value = survey.table, survey[layout.roles["value"]]
    fates = np.full(len(table), CODE[Fate.OBSERVATION])
    fates[_summaries(survey, layout)] = CODE[Fate.SUMMARY]
    if layout.family in (Family.SDTM, Family.ADAM):
        fates[_other_tests(survey, layout)] = CODE[Fate.OTHER_EVENT]
    if table.find("EVID"):
        event = item(table, "EVID")
        fates[np.abs(event) > 0] = CODE[Fate.OTHER_EVENT]
        fates[(event == _DOSE_EVENTS[0]) | (event == _DOSE_EVENTS[1])] = CODE[Fate.DOSE]
    elif table.find("AMT"):
        dosed, blank = item(table, "AMT") > 0, value.rows(Kind.BLANK)
        zero = value.numbers == 0
        # Where AMT repeats the dose beside the results, a 0 beside it is a result too.
        is_repeated = 2 * (dosed & ~blank & ~zero).sum() > (~blank & ~zero).sum()
        unmeasured = blank | (zero & ((not is_repeated) | (item(table, "MDV") > 0)))
        if is_repeated:
            for name in (*layout.flags, *layout.texts):
                unmeasured &= table[name].blank | table[name].has_key("0")
        fates[dosed & unmeasured] = CODE[Fate.DOSE]
    return fates


def _summaries(survey: Survey, layout: Layout) -> Bools:
    """Rows with a word such as Mean in the place of their subject or their time."""
    table, rows = survey.table, np.zeros(len(survey.table), bool)
    keys = [layout.roles[role] for role in ("subject", "time") if role in layout.roles]
    first = next(iter(table.columns))
    for name in [*keys, *([first] if first not in layout.roles.values() else [])]:
        column = table[name]
        if not survey[name].has_words or not (named := column.is_in(SUMMARIES)).any():
            continue
        for short in SHORT_SUMMARIES:  # A subject with such initials has more rows than Mean.
            named |= (marked := column.is_in([short])) & (marked.sum() <= named.sum())
        if name not in keys:  # Beside a whole key, the word is a label: Total, and Unbound.
            lacking = [table[key].blank for key in keys] or [_is_at_the_end(survey, layout, named)]
            named &= np.any(lacking, axis=0) | ("subject" not in layout.roles and _is_mean(column))
        rows |= named
    has_result = ~survey[layout.roles["value"]].rows(Kind.BLANK) if rows.any() else rows
    return rows if (has_result & ~rows).any() else np.zeros(len(table), bool)


def _is_mean(column: Column) -> Bools:
    return ~column.is_in(["TOTAL"])


def _is_at_the_end(survey: Survey, layout: Layout, named: Bools) -> Bools:
    """Where no key can show it: a single Total after the last record."""
    is_record = ~named & ~survey[layout.roles["value"]].rows(Kind.BLANK)
    last = np.flatnonzero(is_record).max(initial=-1)
    once = len(np.unique(survey.table.rows[named])) == 1
    return np.asarray((np.arange(len(named)) > last) & once)


def _other_tests(survey: Survey, layout: Layout) -> Bools:
    table = survey.table
    rows = np.zeros(len(table), bool)
    for name in filter(None, map(table.find, ("PARAMCD", "--TESTCD"))):
        rows |= table[name].is_in(_OTHER_TESTS)
    if category := table.find("PCCAT"):
        rows |= table[category].is_in(["SPECIMEN PROPERTY"])
    if "analyte" not in layout.roles or "unit" not in layout.roles:
        return rows
    # A test with only amounts, or with only words such as POSITIVE, measures no concentration.
    test, unit, value = (table[layout.roles[role]] for role in ("analyte", "unit", "value"))
    amount = unit.is_in(_OTHER_UNITS)
    measured = ~amount & ~(unit.blank & value.blank)
    for name in layout.texts:
        measured |= survey[name].rows(Kind.BQL) | (~amount & survey[name].rows(Kind.NUMBER))
    return rows | ~np.isin(test.codes, np.unique(test.codes[measured]))


def resultless_fates(survey: Survey, layout: Layout, rows: Ints, observed: Bools) -> Ints:
    """For rows without a result: empty, a note, no result, or unread if one may stand elsewhere."""
    table = survey.table
    fates = np.full(len(rows), CODE[Fate.NO_RESULT])
    filled, lone = np.zeros(len(rows), int), np.full(len(rows), "", object)
    for name in (each for each in table.columns if each not in layout.added):
        column = table[name]
        is_filled = column.is_in([""])[rows] == 0
        filled += is_filled
        first = np.flatnonzero(is_filled & (filled == 1))
        if survey[name].has_words or len(first) < len(rows) / 2:
            lone[first] = column.take(rows[first]).map(str, object)
        fates[_strays(survey, layout, name, rows, observed)] = CODE[Fate.UNREAD]
    fates[(filled == 0) & (fates != CODE[Fate.UNREAD])] = CODE[Fate.EMPTY]
    for text in set(lone[filled == 1]) - {""}:
        if (is_record := _is_a_record_in_one_cell(text)) or len(text.split()) > 1:
            fates[(filled == 1) & (lone == text)] = CODE[Fate.UNREAD if is_record else Fate.NOTE]
    return fates


def _strays(survey: Survey, layout: Layout, name: str, rows: Ints, observed: Bools) -> Bools:
    """A number or a BQL word in a column in which the records have no such thing."""
    cells = survey[name]
    if name == layout.roles["value"] or name in layout.flags or name in layout.elsewhere:
        return np.zeros(len(rows), bool)
    if name in layout.texts:
        return np.asarray(cells.rows(Kind.NUMBER, among=rows) & (cells.numbers[rows] != 0))
    is_unnamed = name.startswith("column ")
    if not (is_unnamed or cells.has_words):
        return np.zeros(len(rows), bool)
    usual = np.bincount(cells.of_texts[cells.column.codes[observed]], minlength=len(Kind))
    kinds = [] if usual[Kind.BQL] or is_covariate_name(name) else [Kind.BQL]
    if not usual[Kind.NUMBER] and (usual[Kind.WORD] or is_unnamed):
        kinds.append(Kind.NUMBER)
    return cells.rows(*kinds, among=rows)


def _is_a_record_in_one_cell(text: str) -> bool:
    """As a line is that has another separator than the file."""
    parts = re.split(r"[;\t|]" if re.search(r"[;\t|]", text) else ",", text.lstrip("# "))
    if len(parts) > 1:
        return _results_among(parts) >= max(2, len(parts) / 2)
    return _results_among(text.split()) >= max(2, len(text.split()) * 2 / 3)


def _results_among(cells: Sequence[str]) -> int:
    return int(Cells.of([*cells]).rows(Kind.NUMBER, Kind.BQL).sum())


def preamble_fates(table: Table, results: Sequence[str]) -> list[Fate]:
    """The lines above the header: empty, a title, or unread if they have the shape of a record."""
    places = [place for place, name in enumerate(table.columns) if name in results]

    def fate(line: Sequence[str]) -> Fate:
        cells = [cell.strip() for cell in line if cell.strip()]
        if len(cells) < 2:
            is_record = bool(cells) and _is_a_record_in_one_cell(cells[0])
            return Fate.UNREAD if is_record else Fate.NOTE if cells else Fate.EMPTY
        label = cells[0]
        is_labelled = plain_name(label) in ROLE_OF_NAME or part_of_name(label).endswith("limit")
        if is_labelled or label.endswith(":") or is_covariate_name(label):
            return Fate.NOTE
        is_wide = len(cells) >= _FILLED_SHARE * len(table.columns)
        has_result = _results_among([line[place] for place in places if place < len(line)]) > 0
        is_record = _results_among(cells) >= max(2, len(cells) / 2) or (is_wide and has_result)
        return Fate.UNREAD if is_record else Fate.NOTE

    return [fate(line) for line in table.preamble]
