"""Which rows are concentration records, which the file excludes, and the status of each."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from assay_audit.core.arrays import Bools, Floats, Ints
from assay_audit.core.errors import InputError
from assay_audit.core.wording import count, listing, quoted
from assay_audit.data.column import Column, key_of
from assay_audit.data.layout import Family, Layout
from assay_audit.data.names import EPISODE, ROLES, SHORT_SUMMARIES, SUMMARIES
from assay_audit.data.numbers import plain_numbers
from assay_audit.data.options import DataOptions, Substitution
from assay_audit.data.result_text import Results, Status, parse_result, read_flags
from assay_audit.data.table import Table, plain_name
from assay_audit.data.units import parse_unit

_OTHER_TESTS = ("DOSE", "VOLUME", "VOL", "URVOL", "PH", "SPGRAV", "WEIGHT", "SPWEIGHT", "MASS")
_OTHER_UNITS = ("ML", "L", "G", "MG", "KG", "UG", "MG/KG/DAY")


def declared_substitution(derivation_type: str) -> Substitution | None:
    """The rule that an ADaM DTYPE names."""
    name = plain_name(derivation_type).replace("COPY", "")
    if "ZERO" in name:
        return "zero"
    if not any(word in name for word in ("LOQ", "BLQ", "LOD")) or "ULOQ" in name:
        return None
    if "SQRT" in name:
        return "limit-over-sqrt2"
    return "half-limit" if "HALF" in name or "2" in name else "limit"


def _numbers(table: Table, name: str) -> Floats:
    found = table.find(name)
    return plain_numbers(table[found]) if found else np.full(1, np.nan)


def concentration_rows(table: Table, layout: Layout) -> Bools:
    """False for doses, other events, other tests, summaries and repeated header rows."""
    value = table[layout.roles["value"]]
    rows = ~value.is_in([value.name.upper()])
    first = table[next(iter(table.columns))]
    labels = {layout.roles.get("subject"), layout.roles.get("time")}
    labels |= {first.name} - set(layout.roles.values())
    for column in (table[name] for name in labels if name):
        if column.is_in(SUMMARIES).any():
            rows &= ~column.is_in(SUMMARIES + SHORT_SUMMARIES)
    if table.find("EVID"):
        rows &= ~(np.abs(_numbers(table, "EVID")) > 0)
    elif table.find("AMT"):
        rows &= ~((_numbers(table, "AMT") > 0) & ~(np.abs(plain_numbers(value)) > 0))
    if layout.family in (Family.SDTM, Family.ADAM):
        for name in filter(None, map(table.find, ("PARAMCD", "PCTESTCD", "ISTESTCD"))):
            rows &= ~table[name].is_in(_OTHER_TESTS)
        if category := table.find("PCCAT"):
            rows &= ~table[category].is_in(["SPECIMEN PROPERTY"])
        if "analyte" in layout.roles and "unit" in layout.roles:
            rows &= _in_quantitative_test(table, layout, value)
    return rows


def _in_quantitative_test(table: Table, layout: Layout, value: Column) -> Bools:
    """False for a test with only amounts, or with only words such as POSITIVE for results."""
    test, unit = table[layout.roles["analyte"]], table[layout.roles["unit"]]
    amount = unit.is_in(_OTHER_UNITS)
    measured = ~amount & ~(unit.blank & value.blank)
    for name in layout.texts:
        measured |= table[name].map(lambda text: parse_result(text).status == Status.BQL, bool)
    return np.isin(test.codes, np.unique(test.codes[measured]))


def episodes(table: Table) -> list[Column]:
    """A column that counts the resets (EVID 3 and 4), after which time may start again."""
    resets = _numbers(table, "EVID") >= 3
    if not resets.any():
        return []
    return [Column.of(EPISODE, pa.array(np.cumsum(resets)))]


def units_row(table: Table, layout: Layout) -> str:
    """The value's unit, if the first row holds units and not a record."""
    cell = table[layout.roles["value"]][0]
    return cell.strip("[]() ") if parse_unit(cell) else ""


def selected_rows(table: Table, layout: Layout, options: DataOptions) -> Bools:
    """The rows that `--where` keeps."""
    rows = np.ones(len(table), bool)
    for name, values in options.where.items():
        by_role = layout.roles.get(name) if name in ROLES else None
        column = table[by_role or table.require(name, "to select by")]
        for value in values:
            if key_of(value) not in column.keyed.labels:
                raise InputError(
                    table.label,
                    f"column {quoted(column.name)}",
                    f"no row has the value {quoted(value)} that --where asks for.",
                    f"The values are {listing(map(quoted, column.labels), 12)}.",
                )
        rows &= column.has_key(*values)
    return rows


def exclusions(table: Table, layout: Layout) -> dict[str, Bools]:
    """The observations that the file itself keeps out of a fit, by the mark that says so."""
    marks = {"MDV=1": _numbers(table, "MDV") == 1}
    first = table[next(iter(table.columns))]
    if plain_name(first.name) == "C":
        marks["a comment mark"] = first.starts_with("C") | first.starts_with("c")
    if layout.family in (Family.EVENTS, Family.CENS):  # Elsewhere "#1" may name a sample.
        marks["a leading #"] = first.starts_with("#")
    for name in ("PCEXCLFL", "ISEXCLFL", "EXCLFL", "EXCLF"):
        if found := table.find(name):
            marks[found] = table[found].is_in(["Y", "1"])
    flag = table.find("FLAG")
    if flag and flag not in layout.roles.values() and layout.family in (Family.EVENTS, Family.CENS):
        code = _numbers(table, flag)
        if (code == 0).any():  # Without zeros it tells end points apart, and excludes nothing.
            marks[f"a non-zero {flag}"] = np.abs(code) > 0
    return {mark: rows for mark, rows in marks.items() if rows.any()}


def describe_exclusions(marks: dict[str, Bools]) -> list[str]:
    return [
        f"The file excludes {count(int(rows.sum()), 'record')} by {mark}. No error is raised there."
        for mark, rows in marks.items()
    ]


@dataclass(frozen=True)
class Statuses:
    status: Ints
    conflicting: Bools
    """Flag and text disagree."""
    unknown_code: Bools


def read_statuses(
    table: Table, layout: Layout, options: DataOptions, value: Results, texts: list[Results]
) -> Statuses:
    flags = [
        read_flags(table[name], layout.flag_codes, options.status_codes) for name in layout.flags
    ]

    def any_is(sources: list[Ints], status: Status) -> Bools:
        found = np.zeros(len(table), bool)
        for source in sources:
            found |= source == status.value
        return found

    written = [value.status, *(text.status for text in texts)]
    below, above = (any_is(written + flags, s) for s in (Status.BQL, Status.ABOVE_LIMIT))
    if derivation := table.find("DTYPE"):
        below |= table[derivation].map(lambda text: bool(declared_substitution(text)), bool)
    conflicting = (below & above) | ((below | above) & any_is(flags, Status.QUANTIFIED))
    unknown_code = any_is(flags, Status.UNREADABLE)
    status = value.status.copy()
    if layout.family == Family.SDTM:
        lost = (status == Status.MISSING) & any_is(written[1:2], Status.QUANTIFIED)
        conflicting |= lost
        status[lost] = Status.QUANTIFIED
        # The original result may be a titre such as 1:40, if the standard one is a number.
        unreadable = any_is(written, Status.UNREADABLE) & (status == Status.MISSING)
        status[unreadable | any_is(written[:2], Status.UNREADABLE)] = Status.UNREADABLE
    status[unknown_code & (status == Status.MISSING)] = Status.UNREADABLE
    garbled = value.status == Status.UNREADABLE
    if garbled.any():
        garbled &= ~value.column.is_in(["ND"])  # A flag says which of its meanings holds.
    status[above & ~garbled] = Status.ABOVE_LIMIT
    status[below & ~garbled] = Status.BQL
    absent = any_is(flags, Status.MISSING)
    for name in filter(None, map(table.find, ("PCSTAT", "ISSTAT"))):
        not_done = table[name].is_in(["NOT DONE"])
        absent |= not_done & (status == Status.UNREADABLE)
        conflicting |= not_done
    if table.find("MDV"):  # A zero or a marker under MDV=1 only fills the cell.
        filler = np.isin(value.value.distinct, (0, -99, -999))[value.value.codes]
        absent |= filler & (status == Status.QUANTIFIED) & (_numbers(table, "MDV") == 1)
    status[absent] = Status.MISSING
    return Statuses(status, conflicting, unknown_code)
