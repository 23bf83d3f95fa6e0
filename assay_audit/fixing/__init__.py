"""`fix`: corrected copies of data and code, which are then audited themselves."""

import difflib
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from assay_audit.api import PathLike, baseline_of, delivered, inputs_of
from assay_audit.core.errors import InputError
from assay_audit.core.files import write_together
from assay_audit.core.provenance import describe_call
from assay_audit.core.wording import count, listing
from assay_audit.edits.grid import Change
from assay_audit.fits.dispatch import reader_of
from assay_audit.fixing import nonmem, tables
from assay_audit.fixing.draft import Draft
from assay_audit.report.csv import to_csv
from assay_audit.result import Result
from assay_audit.saving import refuse_to_overwrite

_MENDERS = {
    "nonmem.reader": nonmem.mend,
    "monolix.reader": tables.mend_project,
    "nlmixr2.reader": tables.mend_export,
}


def fix(
    path: PathLike, *, into: PathLike, config: PathLike | None = None, **options: Any
) -> Result:
    """Write corrected copies into a folder, and give the result of their audit before a run.

    `path` is a data file, a NONMEM control stream, a Monolix project or an nlmixr2 export. The
    options are as for `audit`, and `method` is the BQL method that a NONMEM run is to have. No
    input is touched, and no file is overwritten.
    """
    given, folder, inputs = Path(path), Path(into), inputs_of(config, options)
    if folder.exists() and not folder.is_dir():
        raise InputError(folder, "", "this is a file.", "Give --into a new or empty folder.")
    settings = inputs.settings_for(given)
    earlier = baseline_of(settings)
    mend = _MENDERS.get(reader_of(given), tables.mend_data)
    with tempfile.TemporaryDirectory() as scratch:
        draft = Draft(given, settings, inputs.folder, Path(scratch))
        mend(draft)
        files = draft.contents() | _accounts(draft)
    if taken := [name for name in files if (folder / name).exists(follow_symlinks=False)]:
        cause = f"{listing(taken)} would be overwritten."
        raise InputError(folder, "", cause, "Give --into a new or empty folder.")
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        cause = f"the folder cannot be made ({error.strerror})."
        raise InputError(folder, "", cause, "Give --into a folder that is writable.") from error
    refuse_to_overwrite(settings, [*draft.inputs, *(folder / name for name in files)])
    write_together({folder / name: content for name, content in files.items()})
    call = describe_call("fix", [given], {"into": folder, "config": config, **options})
    result = draft.examine(folder, call)
    result = replace(result, assumptions=[*_notes(draft, folder, files), *result.assumptions])
    return delivered(result, settings, earlier)


def _accounts(draft: Draft) -> dict[str, bytes]:
    changes = pd.DataFrame(draft.grid.changes, columns=Change._fields)
    differences = "".join(
        _diff(name, draft.originals[name].unix_text, text) for name, text in draft.texts.items()
    )
    code = {"changes.diff": differences.encode()} if draft.texts else {}
    return {"changes.csv": to_csv(changes)} | code


def _diff(name: str, old: str, new: str) -> str:
    before, after = ([f"{line}\n" for line in each.splitlines()] for each in (old, new))
    return "".join(difflib.unified_diff(before, after, f"a/{name}", f"b/{name}"))


def _notes(draft: Draft, folder: Path, files: dict[str, bytes]) -> list[str]:
    edited = [name for name, text in draft.texts.items() if text != draft.originals[name].unix_text]
    changed = [count(len(draft.grid.changes), "cell"), *edited]
    wrote = f"fix wrote {listing(files, 8)} into {folder}. It changed {listing(changed)}."
    return [wrote, *draft.notes]
