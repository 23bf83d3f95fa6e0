"""Which column plays which role, and what kind of file this is."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from assay_audit.core.arrays import Bools
from assay_audit.core.errors import InputError
from assay_audit.core.wording import listing, quoted
from assay_audit.data.column import key_of
from assay_audit.data.names import FIT_ROLES, NAME_PATTERNS, REMARKS, ROLE_OF_NAME, USUAL_NAMES
from assay_audit.data.numbers import plain_numbers
from assay_audit.data.options import DataOptions, Known, Meaning
from assay_audit.data.result_text import Status, parse_result, read_flags
from assay_audit.data.table import Table, bracketed, plain_name
from assay_audit.data.units import parse_unit

_ADAM_FLAGS = ("BLQFL", "BLQFN")
_NOT_DETECTED = ("U", "UJ")
_MOST_FLAG_CODES = 5
_NUMERIC_ROLES = ("value", "limit", "upper_limit", "dilution", *FIT_ROLES)


class Family(StrEnum):
    SDTM = "SDTM/SEND"
    ADAM = "ADaM"
    EVENTS = "event file"
    CENS = "CENS"
    REMARK = "remark codes"
    PLAIN = "plain table"


@dataclass(frozen=True)
class Layout:
    family: Family
    roles: Mapping[str, str]
    flags: tuple[str, ...]
    """The flag columns: the `status` role, and its twin in ADaM."""
    flag_codes: Mapping[str, Meaning]
    texts: tuple[str, ...]
    """Other columns that may hold the result as text."""

    @property
    def value_is_limit(self) -> bool:
        return self.family in (Family.CENS, Family.REMARK)


def read_layout(table: Table, options: DataOptions, known: Known, *, fit: bool) -> Layout:
    given = {**known.roles, **options.roles}
    table.prepare(name for name in table.columns if plain_name(name) in ROLE_OF_NAME)
    roles = {
        role: table.require(name, f"for the role {role}")
        for role, name in given.items()
        if name and (fit or role not in FIT_ROLES)
    }
    events = any(table.find(name) for name in ("EVID", "AMT", "MDV"))
    for role in USUAL_NAMES:
        wanted = role not in given and (fit or role not in FIT_ROLES)
        if wanted and (name := _usual_column(table, role, set(roles.values()), options, events)):
            roles[role] = name
    for role in NAME_PATTERNS:
        if role not in {**given, **roles} and (
            name := _column_by_pattern(table, role, roles, options)
        ):
            roles[role] = name
    if "status" not in roles and "status" not in given and (name := _remark_column(table)):
        roles["status"] = name
    if "value" not in roles:
        raise InputError(
            table.label,
            "header",
            f"no column holds the results; there are {listing(map(quoted, table.columns), 12)}.",
            "Name it DV, or say which it is with --map value=NAME.",
        )
    family = _family(table, roles, known, events)
    flags = [roles["status"]] if "status" in roles else []
    if flags and plain_name(flags[0]) in _ADAM_FLAGS and "status" not in given:
        flags = [name for each in _ADAM_FLAGS for name in table.named(each)]
    ordered = {role: roles[role] for role in USUAL_NAMES if role in roles}
    texts = _text_columns(table, roles, family, mapped="value" in given)
    return Layout(family, ordered, tuple(flags), _flag_codes(table, family), texts)


def _usual_column(
    table: Table, role: str, taken: set[str], options: DataOptions, events: bool
) -> str | None:
    empty = None
    for tier in USUAL_NAMES[role]:
        if tier in (["NAME"], ["CMT"]) and not events:
            continue
        found = [name for usual in tier for name in table.named(usual) if name not in taken]
        filled = [name for name in found if not table[name].is_empty]
        if role == "status":  # Where flags agree, CENS also says that the value is the limit.
            filled.sort(key=lambda name: "CENS" not in plain_name(name))
        for other in filled[1:]:
            _require_agreement(table, role, filled[0], other, options)
        if filled:
            return filled[0]
        empty = empty or next(iter(found), None)
    # An empty limit or unit column is a fault to report; an empty label column is no label.
    return empty if role in ("value", "status", "limit", "unit", "loglik") else None


def _column_by_pattern(
    table: Table, role: str, roles: Mapping[str, str], options: DataOptions
) -> str | None:
    def suits(name: str) -> bool:
        if role == "status":
            return len(table[name].texts) <= _MOST_FLAG_CODES and bool(
                (read_flags(table[name]) == Status.BQL).any()
            )
        return bool(np.isfinite(plain_numbers(table[name])).any()) and not NAME_PATTERNS[
            "status"
        ].fullmatch(plain_name(name))

    named = (name for name in table.columns if NAME_PATTERNS[role].fullmatch(plain_name(name)))
    found = [name for name in named if name not in roles.values() and suits(name)]
    for other in found[1:]:
        _require_agreement(table, role, found[0], other, options)
    return next(iter(found), None)


def _require_agreement(table: Table, role: str, one: str, other: str, options: DataOptions) -> None:
    differs = _differs(table, role, one, other, options)
    if differs.any():
        index = differs.argmax()
        raise InputError(
            table.label,
            f"{table.row_word} {table.rows[index]}",
            f"both {quoted(one)} and {quoted(other)} could be the {role}, and they disagree:"
            f" {quoted(table[one][index])} against {quoted(table[other][index])}.",
            f"Choose with --map {role}={one} or --map {role}={other}.",
        )


def _differs(table: Table, role: str, one: str, other: str, options: DataOptions) -> Bools:
    if role == "status":
        if {plain_name(one), plain_name(other)} == set(_ADAM_FLAGS):
            return np.zeros(1, bool)  # They must agree, so a difference is a fault in the data.
        first, second = (read_flags(table[name], options.status_codes) for name in (one, other))
        settled = np.isin(first, (Status.QUANTIFIED, Status.BQL))
        settled &= np.isin(second, (Status.QUANTIFIED, Status.BQL))
        return np.asarray(settled & (first != second))
    if role in _NUMERIC_ROLES:
        a, b = plain_numbers(table[one]), plain_numbers(table[other])
        # Zero is a filler, and a copy may be rounded.
        return np.asarray((a != 0) & (b != 0) & (np.abs(a - b) > 5e-3 * np.abs(a)))
    first, second = table[one].map(key_of, object), table[other].map(key_of, object)
    return np.asarray((first != second) & (first != "") & (second != ""))


def _remark_column(table: Table) -> str | None:
    """A column of remarks is a flag if it says somewhere that a result is below a limit."""
    value_names = [name for name in table.columns if table.find(f"r{name}")]
    for usual in (*REMARKS, *(f"r{name}" for name in value_names)):
        for name in table.named(usual):
            labels = table[name].labels
            if len(labels) < 20 and any(
                x in _NOT_DETECTED or parse_result(x).status == Status.BQL for x in labels
            ):
                return name
    return None


def _family(table: Table, roles: Mapping[str, str], known: Known, events: bool) -> Family:
    value, status = plain_name(roles["value"]), plain_name(roles.get("status", ""))
    if known.value_is_limit or (known.value_is_limit is None and "CENS" in status):
        return Family.CENS
    if value[2:] in ("STRESN", "STRESC", "ORRES"):
        return Family.SDTM
    if status and {"<", *_NOT_DETECTED} & set(table[roles["status"]].labels):
        return Family.REMARK
    if events or known.observation is not None:
        return Family.EVENTS
    return Family.ADAM if value == "AVAL" else Family.PLAIN


def _flag_codes(table: Table, family: Family) -> dict[str, Meaning]:
    if family == Family.CENS:
        return {"-1": "above-limit"}
    if family == Family.REMARK:  # E and J mark estimated values, U a result not detected.
        return {"E": "quantified", "J": "quantified", **dict.fromkeys(_NOT_DETECTED, "bql")}
    if table.find("ODV") and table.find("ATFD"):  # apmx writes 1 before the dose and 2 after it.
        return {"2": "bql"}
    return {}


def _text_columns(
    table: Table, roles: Mapping[str, str], family: Family, *, mapped: bool
) -> tuple[str, ...]:
    names = [f"{prefix}{stem}" for stem in ("STRESC", "ORRES") for prefix in ("PC", "IS")]
    if family != Family.SDTM:
        names += ["AVALC", "AVALCAT1"]
        if not mapped:  # Beside a mapped value, such a column may be another analyte's.
            names += [
                "CONC",
                "CONCENTRATION",
                "RESULT",
                "STATUS",
                "COMMENT",
                "COMMENTS",
                "NOTE",
                "NOTES",
            ]
    found = (name for usual in names for name in table.named(usual))
    return tuple(name for name in found if name not in roles.values())


def other_results(table: Table, layout: Layout, options: DataOptions) -> list[str]:
    """A note on columns that have a concentration's unit in their name, and are not read."""
    read = {*layout.roles.values(), *layout.texts}
    others = [name for name in table.columns if name not in read and parse_unit(bracketed(name))]
    if not others or "value" in options.roles:
        return []
    return [f"{listing(map(quoted, others))} may hold results too. --map value=NAME checks one."]
