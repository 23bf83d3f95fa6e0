"""Which column plays which role, and what kind of file this is."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum

from assay_audit.core.errors import InputError
from assay_audit.core.wording import listing, quoted
from assay_audit.data.column import key_of
from assay_audit.data.column_names import plain_name, without_unit
from assay_audit.data.companions import is_of_another_column, share_out, speaks_of, use_of
from assay_audit.data.limits import Limits
from assay_audit.data.names import (
    ADAM_FLAGS,
    FIT_ROLES,
    NOT_DETECTED_CODES,
    OWN_ROLES,
    STACKED,
    USUAL_NAMES,
)
from assay_audit.data.result_columns import (
    Found,
    find_results,
    other_results,
    require_a_header,
    scale_by_twin,
)
from assay_audit.data.settings import Known, Meaning, Scale, Settings
from assay_audit.data.survey import Kind, Survey
from assay_audit.data.table import Table
from assay_audit.data.units import conversion
from assay_audit.data.usual_columns import first_of_agreeing, usual_column
from assay_audit.data.wide import role_of_names, stack

_SDTM_RESULT = re.compile(r"..(STRESN|STRESC|ORRES)")
_TEXTS = ("--STRESC", "--ORRES")
_ADAM_TEXTS = ("AVALC", "AVALCAT1")
_PLAIN_TEXTS = ("CONC", "CONCENTRATION", "RESULT", "STATUS", "COMMENT", "COMMENTS", "NOTE", "NOTES")


class Family(StrEnum):
    SDTM = "SDTM/SEND"
    ADAM = "ADaM"
    EVENTS = "event file"
    CENS = "CENS"
    REMARK = "remark codes"
    PLAIN = "plain table"


@dataclass(frozen=True, kw_only=True)
class Layout:
    family: Family
    roles: Mapping[str, str]
    flags: tuple[str, ...]
    """The flag columns: the `status` role, and its twin in ADaM."""
    flag_codes: Mapping[str, Meaning]
    above_flags: tuple[str, ...]
    texts: tuple[str, ...]
    """Other columns that may hold the result as text."""
    results: tuple[str, ...]
    """The file's result columns that are read. Where there are several, the table is stacked."""
    scale: Scale | None
    """Where another column shows that the value is a logarithm."""
    unread: tuple[str, ...]
    """The columns that have no use in the reading, and belong to no other result column."""
    elsewhere: frozenset[str]
    """The other result columns, with all that belongs to them."""
    added: frozenset[str]
    """The columns that say something on every row, but not on every line of the file."""
    doubts: tuple[str, ...]
    notes: tuple[str, ...]

    @property
    def value_is_limit(self) -> bool:
        return self.family in (Family.CENS, Family.REMARK)


def read_layout(
    table: Table, options: Settings, known: Known, limits: Limits | None, *, fit: bool
) -> tuple[Table, Layout]:
    """The layout, and the table with one result on each row."""
    given = {**known.roles, **options.roles}
    wanted = [role for role in USUAL_NAMES if fit or role not in FIT_ROLES]
    roles = {r: table.require(given[r], f"for the role {r}") for r in wanted if given.get(r)}
    by_cells = known.observation is None  # Else a model says what its columns are.
    survey = Survey(table, options.status_codes)
    free = dict.fromkeys(name for name in table.columns if name not in roles.values())
    for role in wanted:
        if role not in (*given, *OWN_ROLES) and (name := usual_column(survey, role, free)):
            roles[role] = name
            del free[name]
    survey.subject = roles.get("subject")
    named = [table.require(name, "for the role value") for name in options.results]
    named = named or [name for name in [roles.get("value") or _usual_value(survey, free)] if name]
    texts = _usual_texts(table, named, free, mapped="value" in given) if len(named) == 1 else []
    analytes = {key_of(x) for row in limits.rows for x in row.keys.values()} if limits else set()
    found = Found(named)
    if by_cells or not named:
        found = find_results(survey, named, [n for n in free if n not in texts], analytes)
        require_a_header(survey, found.results, roles)
    read, doubts, notes = _chosen(survey, found, named, "value" in given, fit or known.one_result)
    spoken_for = {*found.results, *found.twins, *texts}
    uses = {n: use_of(survey, n, by_cells=by_cells) for n in free if n not in spoken_for}
    companions = share_out(survey, found.results, {n: use for n, use in uses.items() if use})
    parts, flags, above = [], list[str](), list[str]()
    for value in read:
        own = {name: uses[name] for name in companions[value]}
        parts.append({"value": value, **_own_roles(survey, value, own, given, roles)})
        twins = [n for n, of in found.twins.items() if of == value and survey[n].has(Kind.BQL)]
        worded = [n for n, use in own.items() if use == "text" and speaks_of(survey, n, value)]
        if given.get("status") != "":
            texts = [*texts, *twins, *worded] if len(read) == 1 else []
            if len(read) > 1 and (twins or worded):
                parts[-1]["text"] = [*twins, *worded][0]
            above = [name for name, use in own.items() if use == "above"]
    others = {n for x in found.results if x not in read for n in (x, *companions[x])}
    others |= {name for name, of in found.twins.items() if name not in texts}
    others |= {n for n, use in uses.items() if use and is_of_another_column(survey, n, read)}
    used = {*spoken_for, *others, *texts, *above, *(n for each in parts for n in each.values())}
    scale = scale_by_twin(survey, read[0], [*free]) if by_cells and len(read) == 1 else None
    if len(read) > 1:
        table, part = stack(table, parts, used)
        texts, above = [part.pop("text")] if "text" in part else [], []
        roles |= {role: STACKED for role in [_role_of_names(read, roles, limits)] if role}
    else:
        part = parts[0]
    roles |= part
    if "status" in roles:
        is_adam = plain_name(roles["status"]) in ADAM_FLAGS and "status" not in given
        flags = [n for each in ADAM_FLAGS for n in table.named(each)] if is_adam else []
        flags = flags or [roles["status"]]
    family = _family(table, roles, known)
    return table, Layout(
        family=family,
        roles={role: roles[role] for role in USUAL_NAMES if role in roles},
        flags=tuple(flags),
        flag_codes=_flag_codes(table, family),
        above_flags=tuple(above),
        texts=tuple(texts),
        results=tuple(read),
        scale=scale,
        unread=tuple(n for n in free if by_cells and n not in used and n not in flags),
        elsewhere=frozenset(others - {*roles.values()}),
        added=frozenset({*options.constants, *table.added}),
        doubts=tuple(doubts),
        notes=tuple(notes),
    )


def _usual_value(survey: Survey, free: Collection[str]) -> str | None:
    name = usual_column(survey, "value", free)
    if name is None or plain_name(name) not in ("Y", "OBS", "OBSERVATION", "MEASUREMENT"):
        return name
    # These names are also those of a map's axis, of a row's number and of a label.
    is_axis = plain_name(name) == "Y" and survey.table.find("X") and not survey.subject
    return None if is_axis or survey.counts_rows(name) or not survey[name].is_numeric else name


def _usual_texts(
    table: Table, named: Sequence[str], free: Collection[str], *, mapped: bool
) -> list[str]:
    names = list(_TEXTS)
    if not _SDTM_RESULT.fullmatch(plain_name(named[0])):
        # Beside a mapped value, a column with a plain name may be another analyte's.
        names += [*_ADAM_TEXTS, *(() if mapped else _PLAIN_TEXTS)]
    found = [name for usual in names for name in table.named(usual)]
    return [name for name in found if name in free and name not in named]


def _chosen(
    survey: Survey, found: Found, named: Sequence[str], mapped: bool, only_one: bool
) -> tuple[list[str], list[str], list[str]]:
    """The result columns to read, the doubts about the others, and a note on those left aside."""
    table = survey.table
    is_standard = any(_SDTM_RESULT.fullmatch(n) or n == "AVAL" for n in map(plain_name, named))
    if not (mapped or only_one or is_standard or (named and table.has_events)):
        return found.results, found.doubts, []
    if not named and len(found.results) > 1:
        cause = f"several columns hold results: {survey.samples(found.results)}."
        raise InputError(table.label, "header", cause, "Choose one with --map value=NAME.")
    read = [*named] or found.results
    others = [name for name in found.results if name not in read]
    if mapped:
        note = f"The results in {listing(map(quoted, others))} were left aside, as --map asks."
        return read, [], [note] if others else []
    return read, [*found.doubts, *([other_results(survey, others)] if others else [])], []


def _own_roles(
    survey: Survey,
    value: str,
    uses: Mapping[str, str],
    given: Mapping[str, str],
    mapped: Mapping[str, str],
) -> dict[str, str]:
    roles = {role: mapped[role] for role in OWN_ROLES[1:] if role in mapped}
    for role in (each for each in OWN_ROLES[1:] if each not in given):
        suited = [name for name, use in uses.items() if use == role]
        name = usual_column(survey, role, suited)
        if role == "unit" and plain_name(value)[2:] == "ORRES":
            name = survey.table.find("--ORRESU") or name
        filled = [each for each in suited if not survey.table[each].is_empty]
        if filled and (name is None or survey.table[name].is_empty):
            name = first_of_agreeing(survey, role, filled)
        if name:
            roles[role] = name
    if "unit" in roles and "unit" not in given:
        _require_one_unit(survey, value, roles["unit"])
    return roles


def _require_one_unit(survey: Survey, value: str, units: str) -> None:
    table = survey.table
    in_header = table.unit_of(value)
    for unit in survey[units].units if in_header else ():
        if conversion(unit, in_header) != 1:
            raise table.error(
                table[units].is_in([unit.upper()]).argmax(),
                units,
                f"the unit is {quoted(unit)} here, and {quoted(in_header)} in the header.",
                f"Correct one, or choose: --map unit={units} for the column, --map unit= for the"
                " header.",
            )


def _role_of_names(results: Sequence[str], roles: Mapping[str, str], limits: Limits | None) -> str:
    """The key under which the limits name the result columns, or what their names look like."""
    labels = {key_of(without_unit(name)) for name in results}
    for row in limits.rows if limits else ():
        for key, label in row.keys.items():
            role = key.lower()
            if key_of(label) in labels and role in USUAL_NAMES and role not in roles:
                return role
    return role_of_names(results, roles)


def _family(table: Table, roles: Mapping[str, str], known: Known) -> Family:
    value, status = plain_name(roles["value"]), plain_name(roles.get("status", ""))
    if known.value_is_limit or (known.value_is_limit is None and "CENS" in status):
        return Family.CENS
    if _SDTM_RESULT.fullmatch(value):
        return Family.SDTM
    if status and {"<", *NOT_DETECTED_CODES} & set(table[roles["status"]].labels):
        return Family.REMARK
    if table.has_events or known.observation is not None:
        return Family.EVENTS
    return Family.ADAM if value == "AVAL" else Family.PLAIN


def _flag_codes(table: Table, family: Family) -> dict[str, Meaning]:
    if family == Family.CENS:
        return {"-1": "above-limit"}
    if family == Family.REMARK:  # E and J mark estimated values, U a result not detected.
        return {"E": "quantified", "J": "quantified", **dict.fromkeys(NOT_DETECTED_CODES, "bql")}
    if table.find("ODV") and table.find("ATFD"):  # apmx writes 1 before the dose and 2 after it.
        return {"2": "bql"}
    return {}
