"""The parts of a result that describe the data."""

from collections.abc import Iterator, Sequence

import numpy as np

from assay_audit.analysis import phrases
from assay_audit.analysis.data.source_account import whereabouts
from assay_audit.analysis.data.substitution import flagged_numbers, limits_on_scale
from assay_audit.analysis.evidence import Evidence, analysis, available
from assay_audit.core.accounts import LedgerEntry, SourceAccount
from assay_audit.core.arrays import Bools, Floats, Ints
from assay_audit.core.results import AssayGroup, Counts, Reading
from assay_audit.core.wording import count, quantity
from assay_audit.data.column import Column, Groups, combined_key
from assay_audit.data.records import Records


def _counted(evidence: Evidence) -> Bools:
    """In an audit, the records that the fit uses."""
    records = evidence.records
    return records.in_fit if evidence.audited else np.ones(len(records), bool)


def marked_bql(records: Records) -> Bools:
    """What every count and plot calls BQL."""
    return records.bql | records.source_bql


def _bql(evidence: Evidence) -> Bools:
    return marked_bql(evidence.records) & _counted(evidence)


def limits_used(evidence: Evidence) -> Floats:
    """The limit at which a fit scores each record, not logged; else NaN."""
    if evidence.audited:
        from assay_audit.analysis.methods.used import used

        if found := available(used, evidence):
            return evidence.records.to_concentration(found.limit)
    return np.broadcast_to(np.nan, len(evidence.records))


@analysis
def _subjects(evidence: Evidence) -> Ints:
    """One record of each subject. Two studies may number their subjects alike."""
    records, counted = evidence.records, _counted(evidence)
    if "subject" not in records.roles:
        return np.empty(0, np.intp)
    columns = filter(None, map(records.column, ("subject", "study")))
    key = combined_key([*(column.codes for column in columns), counted.view(np.int8)], len(records))
    starts = np.flatnonzero(np.diff(key, prepend=key.dtype.type(-1)))  # Most repeat the row before.
    starts = starts[counted[starts]]
    return starts[Groups.of(key[starts]).first]


def _subject_names(evidence: Evidence) -> Iterator[tuple[str, str]]:
    records, first = evidence.records, _subjects(evidence)
    study = records.column("study") or Column.constant("", records.table.label, len(records))
    if subject := records.column("subject"):
        yield from zip(
            *(each.take(first).map(str, object) for each in (study, subject)), strict=True
        )


def counts(evidences: Sequence[Evidence]) -> Counts:
    fit = evidences[0].audited
    if fit and fit.run and not fit.records.options.where:
        subjects = len(fit.run.subjects)
    elif len(evidences) > 1:
        subjects = len({name for each in evidences for name in _subject_names(each)})
    else:
        subjects = len(_subjects(evidences[0]))
    return Counts(
        subjects=subjects,
        observations=sum(int(np.count_nonzero(_counted(each))) for each in evidences),
        bql=sum(int(np.count_nonzero(_bql(each))) for each in evidences),
        observations_in_data=sum(len(each.records) for each in evidences),
        bql_in_data=sum(int(np.count_nonzero(marked_bql(each.records))) for each in evidences),
    )


def reading(evidence: Evidence) -> Reading:
    records = evidence.records
    return Reading(
        file=records.table.label,
        layout=records.layout.family,
        scale=records.scale,
        roles=dict(records.roles),
        counts=counts([evidence]),
    )


def assay_groups(evidence: Evidence, at_wrong_limits: Bools) -> Iterator[AssayGroup]:
    records = evidence.records
    observations, bql = (records.groups.count(each(evidence)) for each in (_counted, _bql))
    in_data, bql_in_data = records.groups.count(), records.groups.count(marked_bql(records))
    disagreeing = records.groups.count(at_wrong_limits)
    found = _by_group(records, records.to_concentration(limits_on_scale(evidence)))
    used = _by_group(records, limits_used(evidence)) if evidence.audited else {}
    for group, first in enumerate(records.groups.first.tolist()):
        limit, unit = records.intended.by_group[group], records.unit[first]
        conversion = None
        if limit.row and np.isfinite(limit.lloq) and (limit.lloq != limit.row.lloq):
            steps = f"{limit.row} = {quantity(limit.nominal, unit)}" if limit.factor != 1 else ""
            if limit.lloq != limit.nominal:
                diluted = limit.lloq == limit.nominal * limit.dilution
                reason = f"diluted {limit.dilution:g}-fold" if diluted else "censored again"
                steps = f"{steps}; {reason}: {quantity(limit.lloq, unit)}".removeprefix("; ")
            conversion = steps
        if in_data[group]:
            yield AssayGroup(
                file=records.table.label,
                keys=records.group_keys(first),
                intended=str(limit.row) if limit.row else None,
                source=(limit.row and limit.row.source) or None,
                unit=unit,
                conversion=conversion,
                limits_found=found.get(group, []),
                observations=int(observations[group]),
                bql=int(bql[group]),
                observations_in_data=int(in_data[group]),
                bql_in_data=int(bql_in_data[group]),
                limits_used=used.get(group, []),
                disagrees=bool(disagreeing[group]),
            )


def _by_group(records: Records, limits: Floats) -> dict[int, list[float]]:
    pairs = Groups.of(combined_key([records.groups.codes, Groups.of(limits).codes], len(records)))
    found: dict[int, list[float]] = {}
    for first in pairs.first[np.argsort(limits[pairs.first])]:
        if np.isfinite(limits[first]):
            shown = float(f"{limits[first]:.6g}")
            found.setdefault(int(records.groups.codes[first]), []).append(shown)
    return {group: list(dict.fromkeys(each)) for group, each in found.items()}


def assumptions(evidences: Sequence[Evidence]) -> list[str]:
    notes = [
        f"{each.records.table.label}: {note}" if len(evidences) > 1 else note
        for each in evidences
        for note in (*each.records.assumptions, *_conventions(each))
    ]
    return list(dict.fromkeys(notes))


def _conventions(evidence: Evidence) -> Iterator[str]:
    records = evidence.records
    if len(index := flagged_numbers(evidence).at_limit):
        known = not np.isnan(records.known_limit[index]).any()
        yield (
            f"On {count(len(index), 'flagged record')} the value"
            f" {'is' if known else 'was taken to be'} the limit"
            f" ({phrases.limits(records, index, records.number.values[index])}): a convention,"
            " not a substitution."
        )
    negative = records.quantified & ~records.has_no_limit & (records.number.values < 0)
    if records.scale == "linear" and negative.sum() > len(records) / 10:
        yield "Many values are negative. If they are logarithms, say so with --scale."


def ledger(evidences: Sequence[Evidence]) -> list[LedgerEntry]:
    files = [each.records for each in evidences]
    files += {id(s.records): s.records for each in files for s in each.sources}.values()
    return [
        LedgerEntry(file=each.table.label, fate=fate, count=lines)
        for each in files
        for fate, lines in each.ledger.counts(each.position, each.in_fit).items()
    ]


def sources(evidences: Sequence[Evidence]) -> list[SourceAccount]:
    return [traced.account for each in evidences for traced in whereabouts(each)]
