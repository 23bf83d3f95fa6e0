"""Where each BQL record stands in its profile: one subject, analyte and period."""

from typing import get_args

import numpy as np
import pandas as pd

from assay_audit.analysis.evidence import Evidence, analysis
from assay_audit.analysis.summary.data import marked_bql
from assay_audit.core.arrays import Bools, Floats, Ints
from assay_audit.core.summary import Position
from assay_audit.data.column import Column, group_by
from assay_audit.data.fates import item
from assay_audit.data.records import Records
from assay_audit.data.table import Table
from assay_audit.data.times import times

POSITIONS: tuple[Position, ...] = get_args(Position)
_PROFILE = ("study", "subject", "analyte", "matrix", "period")
_RESET_AND_DOSE = 4


@analysis
def positions(evidence: Evidence) -> pd.Categorical[str]:
    """A record that is not BQL has none."""
    records = evidence.records
    bql, time = marked_bql(records), _times(records, records.table)
    profiles = group_by(filter(None, map(records.column, _PROFILE)), len(records))
    rank = np.empty(len(records))
    rank[np.argsort(time, kind="stable")] = np.arange(len(records))
    measured = np.flatnonzero((records.quantified | records.above) & ~bql)
    first, last = (
        x(rank[measured], measured)[profiles.codes] for x in (profiles.lowest, profiles.highest)
    )
    tests = {
        "pre-dose": _before_dose(records, time),
        "all": ~np.isin(profiles.codes, profiles.codes[measured]),
        "leading": rank < first,
        "trailing": rank > last,
    }
    places = [POSITIONS.index(name) for name in tests]
    codes = np.select(list(tests.values()), places, POSITIONS.index("embedded"))
    return pd.Categorical.from_codes(np.where(bql, codes, -1), pd.Index(POSITIONS))


def _times(records: Records, rows: Table) -> Floats:
    """The rows' own order, where the times are no numbers or start again."""
    time = records.column("time")
    restarts = (item(records.doses, "EVID") == _RESET_AND_DOSE).any()
    if time is None or restarts or time.name not in rows.columns or np.isnan(times(time)).all():
        return rows.rows.astype(float)
    return times(rows[time.name])


def _before_dose(records: Records, time: Floats) -> Bools:
    """Where a file has no doses, the first is taken to follow a sample at time 0."""
    if not len(doses := records.doses):
        column = records.column("time")
        return times(column) <= 0 if column else np.zeros(len(records), bool)
    dosed = _times(records, doses)
    first = first_doses(records, "period")
    at, row = np.append(dosed, -np.inf)[first], np.append(doses.rows, 0)[first]
    return np.asarray((time < at) | ((time == at) & (records.table.rows < row)))


def first_doses(records: Records, *within: str) -> Ints:
    """For each record, its subject's first among `records.doses`, or -1.

    That is the first with the same labels `within`, where there is one.
    """
    doses, first = records.doses, np.full(len(records), -1)
    order = np.argsort(_times(records, doses), kind="stable")
    for roles in dict.fromkeys([("study", "subject"), ("study", "subject", *within)]):
        names = [name for name in map(records.roles.get, roles) if name and name in doses.columns]
        ours, theirs = (_labels([rows[x] for x in names], rows) for rows in (records.table, doses))
        firsts = order[~theirs[order].duplicated()]
        found = theirs[firsts].get_indexer(ours)
        first = np.where(found >= 0, np.append(firsts, -1)[found], first)
    return first


def _labels(columns: list[Column], rows: Table) -> pd.MultiIndex:
    constant = np.zeros(len(rows), np.int8)
    return pd.MultiIndex.from_arrays([constant, *(each.categorical() for each in columns)])
