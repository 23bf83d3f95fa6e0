"""A data file alone, and the data of a Monolix project or of an nlmixr2 fit."""

import re
from pathlib import Path

import numpy as np
import pandas as pd

from assay_audit.core.errors import InputError
from assay_audit.core.files import Written
from assay_audit.data.formats import read_table
from assay_audit.data.records import Records
from assay_audit.edits.data import Cells, Mending, named_records
from assay_audit.edits.grid import Grid, Style
from assay_audit.fits.monolix.document import Document
from assay_audit.fits.monolix.project import Project
from assay_audit.fits.rxode2.events import column_named
from assay_audit.fixing.draft import Draft
from assay_audit.report.csv import to_csv
from assay_audit.result import Result
from assay_audit.rules.reading import doubts

_CENS = "CENS"


def mend_data(draft: Draft) -> None:
    draft.is_fit = False
    result = draft.original()
    _mend(draft, result, _cells(draft, result.evidence.records), None)
    draft.entry = draft.grid.name


def mend_export(draft: Draft) -> None:
    result = draft.original()
    records = result.evidence.records
    _mend(draft, result, _cells(draft, records), column_named(records.table, _CENS) or _CENS)
    model = draft.take(draft.settings.model or draft.given / "model.txt", "model.txt")
    draft.named = {"data": draft.grid.name, "model": model}


def mend_project(draft: Draft) -> None:
    result = draft.original()
    path = Path(result.evidence.fit.path or "")
    project, cells = Project(Document.read(path)), _cells(draft, result.evidence.records)
    names = dict(zip(project.header, cells.positions, strict=False))
    declared = [x if x in cells.positions else names[x] for x in project.columns("censored")]
    flag = next(iter(declared), next(x for x in (_CENS, "CENSORED") if x not in cells.positions))
    _mend(draft, result, cells, flag)
    draft.entry = draft.take(path)
    text = draft.texts[draft.entry].replace(
        project.file_name("DATAFILE", "FILEINFO"), draft.grid.name, 1
    )
    if not declared and flag in cells.positions:
        text = re.sub(r"(header\s*=\s*\{[^}]*?)\s*\}", rf"\1, {flag}}}", text, count=1)
        text = text.replace("[CONTENT]", f"[CONTENT]\n{flag} = {{use=censored}}", 1)
    if "file" in project.document.settings("MODEL", "LONGITUDINAL"):
        name = project.file_name("MODEL", "LONGITUDINAL")
        if (model := draft.settings.model or project.locate(name)).is_file():
            text = text.replace(name, draft.take(model), 1)
    draft.texts[draft.entry] = re.sub(r"(exportpath\s*=\s*['\"])[^'\"\n]*[/\\]", r"\1", text)


def _mend(draft: Draft, result: Result, cells: Cells, flag: str | None) -> None:
    if (method := draft.settings.bql_method) not in (None, "M3"):
        cause = f"only a NONMEM run is converted to {method}."
        raise InputError("--method", "", cause, "Leave it out: the data are then made fit for M3.")
    records = result.evidence.records
    named = named_records(records, result.findings, result.affected)
    if records.options.substitutions:
        named["bql-substituted"] = named.get("bql-substituted", records.bql) & ~records.bql
    Mending(result.evidence, cells, named, flag).run()
    dropped = named.get("bql-dropped", np.zeros(len(records), bool)) & bool(method)
    for name in filter(None, (column_named(records.table, x) for x in ("MDV", "EVID"))):
        cells.put(dropped, name, "0", "bql-dropped")


def _cells(draft: Draft, records: Records) -> Cells:
    path = records.table.path
    assert path
    table = read_table(path, records.options)
    names = list(table.columns)
    if table.separator:
        pattern = r"[ \t]+" if table.separator == " " else re.escape(table.separator)
        style = Style(pattern, quotes=True, header=len(table.preamble) + 1)
        draft.grid = Grid.of_text(path, style, table.rows, len(names))
    elif unread := next(doubts(records), ""):
        cause = f"a CSV copy would lose what was not read. {unread}"
        raise InputError(path, "", cause, "Settle that, so that `check` reads everything.")
    else:
        frame = pd.DataFrame({name: table[name].map(str, object) for name in names})
        breaks = frame.map(lambda cell: cell.count("\n")).sum(axis=1).to_numpy()
        lines = 2 + np.arange(len(table)) + np.cumsum(breaks) - breaks
        file, style = Written(to_csv(frame).decode("utf-8-sig")), Style(",", quotes=True, header=1)
        by_row = dict(zip(table.rows.tolist(), lines.tolist(), strict=True))
        draft.grid = Grid(f"{path.stem}.csv", file, style, by_row, len(names))
        draft.overrides["sheet"] = None
    return Cells(records, draft.grid, {name: at for at, name in enumerate(names)})
