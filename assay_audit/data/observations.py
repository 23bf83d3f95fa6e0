"""The rows of a table that are observations, and the account of all the others."""

from dataclasses import dataclass

import numpy as np

from assay_audit.core.accounts import Fate
from assay_audit.core.arrays import Bools, Ints
from assay_audit.core.errors import InputError
from assay_audit.core.wording import listing, quoted
from assay_audit.data.fates import CODE, item, preamble_fates, resultless_fates, stated_fates
from assay_audit.data.header_rows import set_headers_aside
from assay_audit.data.layout import Layout, read_layout
from assay_audit.data.ledger import Ledger
from assay_audit.data.options import DataOptions
from assay_audit.data.result_text import Results, Status, read_results
from assay_audit.data.rows import episodes, selected_rows
from assay_audit.data.settings import Known
from assay_audit.data.statuses import Statuses, read_statuses
from assay_audit.data.survey import Kind, Survey
from assay_audit.data.table import Table


@dataclass(frozen=True)
class Observations:
    whole: Table
    """Every row but the headers; of a wide sheet, once for each result column."""
    layout: Layout
    ledger: Ledger
    observed: Bools
    aside: Bools
    """Rows of `whole` that hold a result, and that --where or EVID sets aside."""
    table: Table
    """The observations' rows. So are the entries of all that follows."""
    position: Ints
    value: Results
    texts: tuple[Results, ...]
    statuses: Statuses
    doses: Table


def read_observations(
    read: Table, options: DataOptions, known: Known, *, fit: bool
) -> Observations:
    if known.observation is None:  # Then each column will be judged by its cells.
        read.prepare(read.columns)
    read, is_header = set_headers_aside(read)
    whole, layout = read_layout(read.take(~is_header), options, known, options.limits, fit=fit)
    whole = whole.with_columns(episodes(whole))
    lines = np.flatnonzero(~is_header).astype(np.int32)
    position = np.repeat(lines, len(layout.results))
    survey = Survey(whole, options.status_codes)
    fates = stated_fates(survey, layout)
    doses = whole.take(np.flatnonzero(fates == CODE[Fate.DOSE]))
    is_result = fates == CODE[Fate.OBSERVATION]
    is_sample = np.broadcast_to(item(whole, "EVID") == 2, len(whole))
    if known.observation is not None:
        fates[is_result] = CODE[Fate.OTHER_EVENT]
        is_result, is_sample = known.observation[position], np.zeros(len(whole), bool)
    selected = selected_rows(whole, layout, options)
    chosen = (is_result | is_sample) & selected
    table = whole.take(chosen)
    results = [read_results(table, n, options) for n in (layout.roles["value"], *layout.texts)]
    statuses = read_statuses(table, layout, options, results[0], results[1:])
    for status, marked in ((Status.BQL, known.bql), (Status.ABOVE_LIMIT, known.above)):
        if marked is not None:
            statuses.status[marked[position[chosen]]] = status
            statuses.unknown_code[marked[position[chosen]]] = False
    present = statuses.status != Status.MISSING.value
    if is_sample.any():  # A BQL flag shows that such a row is a sample.
        present &= ~is_sample[chosen] | (statuses.status == Status.BQL.value)
    _require_results(table, layout, present)
    observed = chosen.copy()
    observed[chosen] = present
    _settle(fates, survey, layout, observed, is_result, selected)
    by_line = np.full(len(read), CODE[Fate.HEADER])
    by_line[lines] = fates.reshape(len(lines), -1).min(axis=1)
    aside = is_result & ~selected
    if options.sources and is_sample.any():
        aside |= is_sample & ~observed & (np.abs(survey[layout.roles["value"]].numbers) > 0)
    if not present.all():
        table, statuses = table.take(present), statuses.take(present)
        results = [each.take(present) for each in results]
    return Observations(
        whole,
        layout,
        Ledger(by_line, read.rows, preamble_fates(read, layout.results), read.outside),
        observed,
        aside,
        table,
        position[observed],
        results[0],
        tuple(results[1:]),
        statuses,
        doses,
    )


def _settle(
    fates: Ints, survey: Survey, layout: Layout, observed: Bools, is_result: Bools, selected: Bools
) -> None:
    """Give its fate to each row that could have been an observation."""
    fates[observed] = CODE[Fate.EXCLUDED]
    lacking = is_result & selected & ~observed
    if not selected.all():
        fates[~selected] = CODE[Fate.LEFT_OUT]
        lacking |= is_result & ~selected & survey[layout.roles["value"]].rows(Kind.BLANK)
    if len(rows := np.flatnonzero(lacking)):
        found = resultless_fates(survey, layout, rows, observed)
        is_record = found <= CODE[Fate.NO_RESULT]
        fates[rows] = np.where(is_record & ~selected[rows], CODE[Fate.LEFT_OUT], found)


def _require_results(table: Table, layout: Layout, present: Bools) -> None:
    if not present.any():
        cause = f"no row has a result in the column {listing(map(quoted, layout.results))}."
        raise InputError(table.label, "", cause, "Check --map value=NAME and any --where.")
