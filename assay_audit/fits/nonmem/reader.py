"""A run as one `Fit`: its files are read, and then its code is probed for the records."""

from pathlib import Path

import numpy as np

from assay_audit.core.arrays import gather
from assay_audit.fits.fit import Fit, FitOptions
from assay_audit.fits.nonmem.data.naming import named_table
from assay_audit.fits.nonmem.files import Files, read_files
from assay_audit.fits.nonmem.probing import transformed
from assay_audit.fits.nonmem.probing.description import describe
from assay_audit.fits.nonmem.probing.probe import Flags, Probed, probe
from assay_audit.fits.nonmem.probing.problems import run_of
from assay_audit.fits.nonmem.probing.recording import ProbedStream, probed_code, record
from assay_audit.fits.nonmem.probing.statuses import flag_columns, marked
from assay_audit.model.errors import ModelError


def read(path: Path, options: FitOptions) -> Fit:
    files = read_files(path, options.data, before_run=options.before_run)
    data_options = options.data_options
    study, results, unsupported = files.study, files.results, files.unsupported
    table = named_table(study.dataset, files.coded.inputs)
    flags = Flags(flag_columns(table, data_options), marked(table, data_options)[study.rows])
    probed, unread = _probed(files, flags)
    if probed and probed.unsolved and not unsupported:
        unsupported = (probed.unsolved,)
    recorded = record(study, table, data_options, probed)
    if recorded.transformed_back:
        probed, unread = None, transformed.UNCHECKED
    code = probed_code(files, recorded, probed, unread)
    rows = np.where(recorded.records.in_fit, recorded.event_rows, -1)
    tables = results.tables.values() if files.reported else ()
    number = study.dataset.control.number
    later_problem = f"Problem {number} was audited: the first that estimates."
    can_run = not unsupported and not files.stale
    return Fit(
        path=path,
        tool="NONMEM",
        method=files.estimation.name,
        inputs=tuple(dict.fromkeys([path, study.dataset.path, *results.paths])),
        records=recorded.records,
        run=run_of(files, code, rows) if isinstance(code, ProbedStream) and can_run else None,
        code=code,
        residuals={n: gather(x, rows) for each in tables for n, x in each.items() if n != "DV"},
        treatment=describe(recorded.records, code) if probed else None,
        termination=results.listing.termination if results.listing and not files.stale else None,
        stale=files.stale,
        unsupported=tuple(dict.fromkeys(filter(None, [*unsupported, unread]))),
        assumptions=(*recorded.notes, *[later_problem] * (number > 1)),
    )


def _probed(files: Files, flags: Flags) -> tuple[Probed | None, str]:
    """What the code does, or why that cannot be told."""
    if files.coded.opaque:
        return None, files.coded.opaque
    try:
        return probe(files, flags), ""
    except ModelError as error:
        return None, str(error)
