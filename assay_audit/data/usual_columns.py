"""The column that plays a role by its name, and the question where two could."""

from collections.abc import Collection, Sequence

import numpy as np

from assay_audit.core.arrays import Bools
from assay_audit.core.errors import InputError
from assay_audit.core.wording import quoted
from assay_audit.data.column import key_of
from assay_audit.data.column_names import as_written, plain_name
from assay_audit.data.names import ADAM_FLAGS, FIT_ROLES, USUAL_NAMES
from assay_audit.data.result_text import Status, read_flags
from assay_audit.data.survey import Kind, Survey
from assay_audit.data.units import conversion

_NUMERIC_ROLES = ("value", "limit", "upper_limit", "dilution", *FIT_ROLES)
_COPY_ROUNDING = 5e-3


def usual_column(survey: Survey, role: str, among: Collection[str]) -> str | None:
    table, empty = survey.table, None
    for tier in USUAL_NAMES[role]:
        if tier in (["NAME"], ["CMT"]) and not table.has_events:
            continue
        found = [name for usual in tier for name in table.named(usual) if name in among]
        filled = [name for name in found if not table[name].is_empty]
        if role == "status":  # Where flags agree, CENS also says that the value is the limit.
            filled.sort(key=lambda name: "CENS" not in plain_name(name))
        if filled:
            return first_of_agreeing(survey, role, filled)
        empty = empty or next(iter(found), None)
    # An empty limit or unit column is a fault to report; an empty label column is no label.
    return empty if role in ("value", "status", "limit", "unit", "loglik") else None


def first_of_agreeing(survey: Survey, role: str, names: Sequence[str]) -> str:
    table, (one, *others) = survey.table, names
    for other in others:
        for index in np.flatnonzero(_differs(survey, role, one, other))[:1]:
            remedy = f"Choose with --map {role}={one} or --map {role}={other}"
            if role == "value":
                remedy += ", or give both to check both"
            elif as_written(one) == as_written(other):
                remedy = f"Put blocks that stand side by side under each other. {remedy}"
            raise InputError(
                table.label,
                f"{table.row_word} {table.rows[index]}",
                f"both {quoted(one)} and {quoted(other)} could be the {role}, and they disagree:"
                f" {quoted(table[one][index])} against {quoted(table[other][index])}.",
                f"{remedy}.",
            )
    return one


def _differs(survey: Survey, role: str, one: str, other: str) -> Bools:
    table = survey.table
    if role == "status":
        if {plain_name(one), plain_name(other)} == set(ADAM_FLAGS):
            return np.zeros(1, bool)  # They must agree, so a difference is a fault in the data.
        first, second = (read_flags(table[name], survey.declared) for name in (one, other))
        settled = np.isin(first, (Status.QUANTIFIED, Status.BQL))
        settled &= np.isin(second, (Status.QUANTIFIED, Status.BQL))
        return np.asarray(settled & (first != second))
    if role in _NUMERIC_ROLES and as_written(one) != as_written(other):
        a, b = survey[one].numbers, survey[other].numbers
        b = b * (conversion(table.unit_of(other), table.unit_of(one)) or 1)
        # Zero is a filler, and a copy may be rounded.
        differs = (a != 0) & (b != 0) & (np.abs(a - b) > _COPY_ROUNDING * np.abs(a))
        if role == "value" and plain_name(one) == plain_name(other):
            differs |= (b != 0) & np.isfinite(b) & ~survey[one].rows(Kind.NUMBER)
        return np.asarray(differs)
    first, second = table[one].map(key_of, object), table[other].map(key_of, object)
    return np.asarray((first != second) & (second != "") & ((first != "") | (role == "value")))
