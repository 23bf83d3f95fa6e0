"""Numbers that stand for a BQL result."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from assay_audit.analysis import phrases
from assay_audit.analysis.cause import Cause
from assay_audit.analysis.data.validation import failing
from assay_audit.analysis.data.value_units import off_unit_values
from assay_audit.analysis.evidence import Evidence, analysis
from assay_audit.analysis.mistakes.mistake import Mistake, share_of
from assay_audit.core.arrays import Bools, Floats, Ints
from assay_audit.core.findings import Severity
from assay_audit.core.wording import listing
from assay_audit.data.layout import Family
from assay_audit.data.records import Records
from assay_audit.data.settings import Substitution
from assay_audit.data.statuses import declared_substitution

SUBSTITUTES: dict[Substitution, tuple[float, str]] = {
    "zero": (0.0, "zero"),
    "half-limit": (0.5, "half the limit"),
    "limit-over-sqrt2": (2**-0.5, "the limit over the square root of 2"),
    "limit": (1.0, "the limit"),
}
_UNDER_THE_LIMIT: tuple[Substitution, ...] = ("zero", "half-limit", "limit-over-sqrt2")
_MANY_READINGS = 20
_SHARED_BY = 5


def substitute(records: Records, limit: Floats, rule: Substitution) -> Floats:
    """What a rule writes for a limit, both on the value's scale."""
    return share_of(records, limit, SUBSTITUTES[rule][0])


def holds(records: Records, index: Ints, rule: Substitution) -> Bools:
    """Whether each record's number is that substitute for its intended or its stated limit."""
    number = records.number[index]
    if rule == "zero":
        return np.asarray((number.values == 0) & (records.scale == "linear"))
    rounding = number.rounding
    if (
        records.scale == "linear" and rule != "limit"
    ):  # A column of two decimals has 0.03 for 0.025.
        rounding = np.maximum(rounding, records.value.printed(index).rounding * (1 + 1e-9))
    found = np.zeros(len(index), bool)
    for limit in (records.known_limit[index], records.stated_limit.values[index]):
        near = np.abs(number.values - substitute(records, limit, rule)) <= rounding
        found |= (
            near
            if rule == "limit"
            else near & (number.values < limit) & ~holds(records, index, "zero")
        )
    return found


def breakdown(records: Records, index: Ints) -> str:
    """'zero (168) or half the limit (500)'."""
    rest, parts = index, []
    for rule, (_, name) in SUBSTITUTES.items():
        matching = holds(records, rest, rule)
        parts += [(name, int(matching.sum()))] if matching.any() else []
        rest = rest[~matching]
    if len(rest):
        parts.append(
            (phrases.amounts(records, rest, records.number.values[rest], logged=True), len(rest))
        )
    return listing((name if len(parts) == 1 else f"{name} ({n:,})" for name, n in parts), last="or")


def substitute_limits(records: Records, expected: Floats, eligible: Bools) -> list[Mistake]:
    """Substitutes as mistakes in a limit, which is what they become on a CENS record."""
    in_value = eligible & records.bql & records.number.given

    def mistake(rule: Substitution) -> Mistake:
        def limit(index: Ints) -> Floats:
            return np.where(in_value[index], substitute(records, expected[index], rule), np.nan)

        return Mistake("bql-substituted", SUBSTITUTES[rule][1], limit)

    return [mistake(rule) for rule in _UNDER_THE_LIMIT]


@dataclass(frozen=True)
class FlaggedNumbers:
    """The numbers on flagged records of the fit, sorted by what they are."""

    at_limit: Ints
    markers: Ints
    declared: Ints
    fabricated: Ints
    above_limit: Ints
    as_limit: Bools
    """Per record: the file keeps limits in its value column, and this is a wrong one."""


@analysis
def flagged_numbers(evidence: Evidence) -> FlaggedNumbers:
    records = evidence.records
    family, in_cens = records.layout.family, records.layout.value_is_limit
    flagged = records.bql & records.number.given & records.in_fit & ~records.censored_by_value
    if in_cens:  # There the limit rules judge all but a zero without a limit.
        has_limit = records.to_concentration(records.known_limit) > 0
        flagged &= (records.number.values == 0) & ~has_limit
    rest = np.flatnonzero(flagged & ~records.has_no_limit)

    def take(chosen: Bools) -> Ints:
        nonlocal rest
        taken, rest = rest[chosen], rest[~chosen]
        return taken

    # Where no limit is known, any concentration may be it.
    unknown = np.isnan(records.known_limit[rest])
    is_limit = np.where(unknown, ~_is_marker(records, rest), holds(records, rest, "limit"))
    at_limit = take(is_limit & (family != Family.SDTM) & (not in_cens))
    declared = take(_follows_declared_rule(records, rest))
    markers = take(_is_marker(records, rest) & (family == Family.EVENTS))
    highest_limit = np.fmax(records.known_limit[rest], records.stated_limit.values[rest])
    above = take(records.number.values[rest] - records.number.rounding[rest] > highest_limit)
    as_limit = np.zeros(len(records), bool)
    if family != Family.SDTM and _one_number_per_group(records, above):
        as_limit[above] = ~records.stated_limit.given[above]
    return FlaggedNumbers(at_limit, markers, declared, rest, above[~as_limit[above]], as_limit)


def limits_on_scale(evidence: Evidence) -> Floats:
    """Each record's stated limit, counting a value that stands for it on a flagged record."""
    records, flagged = evidence.records, flagged_numbers(evidence)
    stated = records.stated_limit.values
    if len(flagged.at_limit) or flagged.as_limit.any():
        held = flagged.as_limit.copy()
        held[flagged.at_limit] = True
        stated = np.where(held & np.isnan(stated), records.number.values, stated)
    return stated


def _is_marker(records: Records, index: Ints) -> Bools:
    """A number that is no concentration: 0, -99, or a whole number in a column of logarithms."""
    number = records.number.values[index]
    if records.scale == "linear":
        return number <= 0
    is_substitute = holds(records, index, "half-limit") | holds(records, index, "limit-over-sqrt2")
    return np.asarray((number == np.round(number)) & ~is_substitute)


def _one_number_per_group(records: Records, index: Ints) -> bool:
    pairs = np.unique([records.groups.codes[index], records.value.codes[index]], axis=1)
    return pairs.shape[1] == len(np.unique(pairs[0])) < len(index)


def _follows_declared_rule(records: Records, index: Ints) -> Bools:
    follows = np.zeros(len(index), bool)
    name = records.table.find("DTYPE")
    by_record = records.table[name].map(declared_substitution, object)[index] if name else None
    for rule in SUBSTITUTES:
        declared = (rule in records.options.substitutions) | np.asarray(by_record == rule)
        if declared.any():
            follows |= declared & holds(records, index, rule)
    return follows


@analysis
def unflagged_substitutes(evidence: Evidence) -> Ints:
    """Quantified records that hold 0, L/2 or L/sqrt(2), or that the source proves to be BQL."""
    records = evidence.records
    under = np.setdiff1d(
        failing(evidence, "quantified-below-limit"), off_unit_values(evidence).index, True
    )
    is_zero = holds(records, under, "zero")
    is_share = holds(records, under, "half-limit") | holds(records, under, "limit-over-sqrt2")
    # Among many other readings under the limit, the odd one is half of it by chance.
    others, shares = (records.groups.count(under[x]) for x in (~is_zero & ~is_share, is_share))
    by_chance = (others >= _MANY_READINGS) & (shares <= np.maximum(2, others / 50))
    found = under[is_zero | (is_share & ~by_chance[records.groups.codes[under]])]
    proved = np.flatnonzero(records.source_bql & records.quantified)
    at_source = records.source_limit[proved]
    fabricated = np.zeros(len(proved), bool)
    for rule in SUBSTITUTES:
        fabricated |= holds(records, proved, rule)
        fabricated |= records.number[proved].equals(substitute(records, at_source, rule))
    return np.union1d(found, proved[fabricated]) if len(proved) else found


def suspicious_values(records: Records) -> Iterator[Cause]:
    """Where no limit is known: zeros, and a lowest value that many records share."""
    unknown = records.quantified & np.isnan(records.known_limit) & ~records.has_no_limit
    index = np.flatnonzero(unknown & records.in_fit & ~records.source_bql)
    is_zero = holds(records, index, "zero")
    shared = index[~is_zero][_lowest_and_shared(records, index[~is_zero])]
    for chosen, what in ((index[is_zero], "zero"), (shared, "")):
        if len(chosen):
            values = phrases.amounts(records, chosen, records.number.values[chosen], logged=True)
            message = (
                f"{phrases.some_records(records, chosen)} {phrases.agree(chosen, 'holds', 'hold')}"
                f" {what or f'the same lowest value, {values}'}, which may stand for a BQL result."
                " No limit is known to settle it."
            )
            remedy = "Give the limits, or the laboratory's results with --source."
            yield Cause(message, chosen, Severity.WARNING, remedy=remedy)


def _lowest_and_shared(records: Records, index: Ints) -> Bools:
    values, group = records.number.values[index], records.groups.codes[index]

    def at_lowest(among: Floats) -> Bools:
        return np.asarray(among == records.groups.lowest(among, index)[group])

    lowest = at_lowest(values)
    next_lowest = at_lowest(np.where(lowest, np.nan, values))
    many, few = (records.groups.count(index[each]) for each in (lowest, next_lowest))
    stands_out = (many >= _SHARED_BY) & (many >= _SHARED_BY * few) & (few > 0)
    return lowest & stands_out[group]
