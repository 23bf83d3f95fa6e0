"""A run as one `Fit`: its files are read, and then its code is probed for the records."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from assay_audit.core.arrays import gather
from assay_audit.data.options import DataOptions
from assay_audit.fits.fit import Fit, FitOptions
from assay_audit.fits.nonmem.data.naming import named_table
from assay_audit.fits.nonmem.files import Files, read_files, read_source
from assay_audit.fits.nonmem.probing import transformed
from assay_audit.fits.nonmem.probing.description import describe
from assay_audit.fits.nonmem.probing.probe import Flags, Probed, probe
from assay_audit.fits.nonmem.probing.problems import run_of
from assay_audit.fits.nonmem.probing.recording import ProbedStream, probed_code, record
from assay_audit.fits.nonmem.probing.statuses import flag_columns, marked
from assay_audit.model.errors import ModelError


def read(path: Path, options: FitOptions) -> Fit:
    files = read_files(path, options.data, before_run=options.before_run)
    return _fit(path, files, options.data_options)


def reread(code: ProbedStream, text: str) -> Fit:
    """The run before it is run, as it would be with another control stream."""
    dataset = code.study.dataset
    source = replace(dataset.control.source, text=text)
    return _fit(source.path, read_source(source, dataset.path, True), code.recorded.options)


def _fit(path: Path, files: Files, data_options: DataOptions) -> Fit:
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
    if probed and (mixture := files.coded.mixture):
        others = (_probed(files, flags, at + 1) for at in range(1, len(mixture.shares)))
        code = replace(code, subpopulations=tuple(probed_code(files, recorded, *x) for x in others))
    if (code.treatments.lowest > code.treatments.highest).any():
        place = files.coded.translator.first_use.get("YLO", 0)
        unread = study.dataset.control.source.unsupported(place, "A YLO over YUP")
        probed, code = None, probed_code(files, recorded, None, unread)
    rows = np.where(recorded.records.in_fit, recorded.event_rows, -1)
    residuals = results.residuals if files.reported else {}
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
        residuals={name: gather(each, rows) for name, each in residuals.items()},
        treatment=describe(recorded.records, code) if probed else None,
        termination=results.listing.termination if results.listing and not files.stale else None,
        stale=files.stale,
        unsupported=tuple(dict.fromkeys(filter(None, [*unsupported, unread]))),
        assumptions=(*recorded.notes, *files.notes, *[later_problem] * (number > 1)),
    )


def _probed(files: Files, flags: Flags, subpopulation: int = 1) -> tuple[Probed | None, str]:
    """What the code does, or why that cannot be told."""
    if files.coded.opaque:
        return None, files.coded.opaque
    try:
        return probe(files, flags, subpopulation), ""
    except ModelError as error:
        return None, str(error)
