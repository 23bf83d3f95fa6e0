"""A NONMEM run: its data first, then single lines, and where those fail its whole BQL code."""

from dataclasses import replace
from typing import cast, get_args

import numpy as np

from assay_audit.analysis.evidence import available
from assay_audit.analysis.methods.named import LINEAR_ONLY, SUBSTITUTING, attempted
from assay_audit.core.errors import InputError
from assay_audit.core.findings import BqlMethod, Severity
from assay_audit.edits.data import Mending, named_records
from assay_audit.edits.grid import Grid, Style
from assay_audit.edits.nonmem.items import (
    Conversion,
    cells_of,
    with_flags_in_place,
    with_local_files,
)
from assay_audit.edits.nonmem.moments import Unconvertible
from assay_audit.edits.nonmem.scoring import with_laplace, with_method
from assay_audit.edits.nonmem.stripping import stripped
from assay_audit.edits.quotes import mended_text
from assay_audit.fits.nonmem.files import read_files
from assay_audit.fits.nonmem.output.listing import is_listing
from assay_audit.fits.nonmem.probing.recording import ProbedStream
from assay_audit.fixing.draft import Draft
from assay_audit.result import Result

_MOST_LINES = 12
_WRITTEN = tuple(each for each in get_args(BqlMethod) if each != "M2")


def mend(draft: Draft) -> None:
    original = draft.original()
    method = _target(draft, original)
    _copy(draft)
    draft.overrides["bql_method"] = method if method in get_args(BqlMethod) else None
    result = _with_right_input(draft)
    files = read_files(draft.scratch / draft.entry, None, before_run=True)
    records = result.evidence.records
    cells = cells_of(records, files.study.dataset, files.coded.inputs, draft.grid)
    named = named_records(records, result.findings, result.affected)
    if method in SUBSTITUTING or records.censored_by_value.any():
        named["bql-substituted"] = named.get("bql-substituted", records.bql) & ~records.bql
    Mending(result.evidence, cells, named, keeps_a_number=True).run()
    result = with_right_data = draft.state()
    text = draft.texts[draft.entry]
    # A corrected line always leads towards censoring.
    censors = method not in (None, "M1", *SUBSTITUTING)
    if censors and available(attempted, original.evidence) == method:
        result = _by_lines(draft, result)
    if method in _WRITTEN and not _is_mended(result):
        mended, draft.texts[draft.entry] = draft.texts[draft.entry], text
        try:
            _convert(draft, with_right_data, cast(BqlMethod, method))
        except Unconvertible as reason:
            draft.texts[draft.entry] = mended
            draft.notes.append(f"The code was not converted to {method}. {reason}")
            return
        if censors:
            _by_lines(draft, draft.state())


def _target(draft: Draft, original: Result) -> str | None:
    method, records = draft.settings.bql_method, original.evidence.records
    found = available(attempted, original.evidence)
    if method == "M2" and found != "M2":
        cause, remedy = "no run is converted to M2.", "Choose M1, M3, M4, M5, M6, M7 or M7+."
        raise InputError("--method", "", cause, remedy)
    if method in LINEAR_ONLY and records.scale != "linear":
        cause = f"{method} is not defined on the log scale, which DV is on."
        raise InputError("--method", "", cause, "Choose M1, M3, M5 or M6.")
    return method or ("M3" if found in SUBSTITUTING else found)


def _copy(draft: Draft) -> None:
    dataset = read_files(draft.given, draft.settings.data, before_run=True).study.dataset
    style = Style(dataset.separator, quotes=False, header=dataset.header_line)
    draft.grid = Grid.of_text(dataset.path, style, dataset.lines, dataset.width)
    name = draft.take(draft.given)
    if is_listing(draft.texts[name]):
        del draft.texts[name], draft.originals[name]
        name = draft.take(draft.given, f"{draft.given.stem}.mod")
        draft.originals[name] = replace(draft.originals[name], text=dataset.control.source.text)
    text = with_local_files(dataset.control, draft.grid.name)
    # A listing has a date above its control stream.
    draft.entry, draft.texts[name] = (
        name,
        text[text.index("$") :] if name != draft.given.name else text,
    )


def _with_right_input(draft: Draft) -> Result:
    result = draft.state()
    code = result.evidence.fit.code
    if not (isinstance(code, ProbedStream) and code.misplaced):
        return result
    names = [each.name for each in code.misplaced]
    draft.texts[draft.entry] = with_flags_in_place(code.study.dataset, names)
    return draft.state()


def _by_lines(draft: Draft, result: Result) -> Result:
    for _ in range(_MOST_LINES):
        code = result.evidence.fit.code
        if not isinstance(code, ProbedStream):
            break
        source = code.study.dataset.control.source
        text = with_laplace(source) if code.lacks_laplace else mended_text(result.evidence)
        if text is None or text == source.text:
            break
        draft.texts[draft.entry] = text
        result = draft.state()
    return result


def _is_mended(result: Result) -> bool:
    """What the data leave open, such as a conflict of flag and value, no code can mend."""
    open_rows = {
        x
        for each in result.findings
        if each.source == "data"
        for x in each.rows
        if each.severity == Severity.ERROR
    }
    errors = (
        each
        for each in result.findings
        if each.source == "fit" and each.severity == Severity.ERROR and not each.waived
    )
    has_bql = np.any(result.evidence.records.bql)
    return not has_bql or all(each.rows and set(each.rows) <= open_rows for each in errors)


def _probed(result: Result) -> ProbedStream:
    code = result.evidence.fit.code
    if not isinstance(code, ProbedStream):
        raise Unconvertible(code.unchecked if code else "")
    return code


def _convert(draft: Draft, result: Result, method: BqlMethod) -> None:
    """`result` is the audit of the draft as it stands."""
    text, items = Conversion(result.evidence, _probed(result), draft.grid, method).run()
    draft.texts[draft.entry] = text
    result = draft.state()
    if _probed(result).treatments.uses_cdf.any() and _is_mended(result):
        return  # The model's own branch only lacked its records.
    draft.texts[draft.entry] = stripped(_probed(result))
    draft.texts[draft.entry] = with_method(_probed(draft.state()), method, items)
