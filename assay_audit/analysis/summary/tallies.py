"""The observations and BQL records of a submission's table."""

import re
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa

from assay_audit.analysis.evidence import Evidence
from assay_audit.analysis.summary.data import marked_bql
from assay_audit.analysis.summary.positions import POSITIONS, first_doses, positions
from assay_audit.core.summary import PositionTally, Tally
from assay_audit.data.column import Column
from assay_audit.data.records import Records
from assay_audit.data.times import times

_NOMINAL_TIMES = (
    *("NFRLT", "NOMTIME", "NOMINALTIME", "NTIME", "NTIM", "NOMT", "NT", "NRRLT", "NTAD"),
    *("--ELTM", "--TPT", "TIMEPOINT", "--TPTNUM"),
)
_MOST_PLANNED = 60
"""Times or amounts with more distinct values than this are actual ones, and no plan."""
_NOT_GIVEN = "not given"


def tallies(evidences: Sequence[Evidence]) -> list[Tally]:
    """In total, and by each grouping that some file has."""
    groupings = [dict(_groupings(x.records, pooled=len(evidences) > 1)) for x in evidences]
    found = []
    for by in ("total", "study", "analyte", "dose", "nominal time"):
        if not any(by in each for each in groupings):
            continue
        parts = [
            _counts(x.records, own.get(by)) for x, own in zip(evidences, groupings, strict=True)
        ]
        counts = pd.concat(parts).groupby(level=0, sort=False).sum()
        size = times(Column.of("", pa.array(counts.index)))
        for group, row in counts.iloc[np.argsort(size, kind="stable")].iterrows():
            found.append(_tally(by, str(group), *map(int, row)))
    return found


def _tally(by: str, group: str, total: int, bql: int, in_fit: int, bql_in_fit: int) -> Tally:
    return Tally(
        by=by,
        group=group,
        observations=total,
        bql=bql,
        bql_percent=round(100 * bql / total, 1),
        excluded=total - in_fit,
        bql_excluded=bql - bql_in_fit,
        in_fit=in_fit,
        bql_in_fit=bql_in_fit,
        bql_in_fit_percent=round(100 * bql_in_fit / in_fit, 1) if in_fit else None,
    )


def _counts(records: Records, labels: Column | None) -> pd.DataFrame:
    """Observations, BQL records, and those of each in the fit, by label."""
    labels = labels or Column.constant("", "", len(records))
    bql, size = marked_bql(records), len(labels.labels)
    chosen = (slice(None), bql, records.in_fit, bql & records.in_fit)
    counts = np.array([np.bincount(labels.codes[each], minlength=size) for each in chosen]).T
    # 1 and 1.0 are one time.
    names = [_as_group(each) for each in labels.labels]
    return pd.DataFrame(counts, names)[counts[:, 0] > 0]


def _as_group(label: str) -> str:
    return re.sub(r"(?<=\d)\.0*$|(\.\d*[1-9])0+$", r"\1", label) or _NOT_GIVEN


def _groupings(records: Records, *, pooled: bool) -> Iterator[tuple[str, Column]]:
    table, size = records.table, len(records)
    yield "total", Column.constant("", "all", size)
    if study := records.column("study") or (pooled and Column.constant("", table.label, size)):
        yield "study", study
    if analyte := records.column("analyte"):
        yield "analyte", analyte
    amount = records.doses.find("AMT") if len(records.doses) else None
    amounts = amount and records.doses[amount].aligned(first_doses(records))
    if dose := _planned(records.column("dose")) or _planned(amounts or None):
        yield "dose", dose
    nominal = next(filter(None, map(table.find, _NOMINAL_TIMES)), None)
    if time := table[nominal] if nominal else _planned(records.column("time")):
        yield "nominal time", time


def _planned(column: Column | None) -> Column | None:
    return (
        column if column and np.count_nonzero(np.bincount(column.codes)) <= _MOST_PLANNED else None
    )


def position_tallies(evidences: Sequence[Evidence]) -> list[PositionTally]:
    def count(place: int, *, in_fit: bool) -> int:
        return sum(
            int(((positions(each).codes == place) & (each.records.in_fit | (not in_fit))).sum())
            for each in evidences
        )

    return [
        PositionTally(position=name, bql=count(at, in_fit=False), bql_in_fit=count(at, in_fit=True))
        for at, name in enumerate(POSITIONS)
    ]
