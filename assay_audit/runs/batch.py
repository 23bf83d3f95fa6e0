"""Each run audited as it would be alone, on all cores."""

import os
import re
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from itertools import batched, chain
from pathlib import Path
from urllib.parse import quote

import joblib

from assay_audit.api import run_audit
from assay_audit.baseline import Earlier
from assay_audit.config import Config
from assay_audit.core import progress
from assay_audit.core.errors import InputError
from assay_audit.core.files import sharing_reads
from assay_audit.core.findings import Finding
from assay_audit.core.provenance import Fingerprints, command_line
from assay_audit.core.runs import RunEntry
from assay_audit.core.wording import writable
from assay_audit.inputs import Data, Inputs
from assay_audit.runs.finding import Found
from assay_audit.runs.lineage import Footing, named_parent, parent_among
from assay_audit.runs.overview import Runs, comparison, no_records, overview
from assay_audit.saving import refuse_to_overwrite

_TASK = "Auditing the runs"
_MOST_IN_A_BATCH = 5
"""The runs of a batch share what they read. Small batches keep all cores busy to the end."""


@dataclass(frozen=True)
class _Job:
    """What another process needs."""

    settings: tuple[Config, Config]
    folder: Path
    known_inputs: Sequence[Data]
    call: str
    pages: Path | None
    working_folder: Path = field(default_factory=Path.cwd)
    """A process is used again, also after the caller has moved to another folder."""


def audit_runs(found: list[Found], inputs: Inputs, call: str, earlier: Earlier | None) -> Runs:
    config, paths = inputs.config, [each.path for each in found]
    if config.records:
        raise no_records()
    refuse_to_overwrite(config, [*paths, *inputs.read.inputs])
    own = list(inputs.read.inputs)
    inputs.fit_options(paths[0])  # A fault in the limits table is not one of each run.
    with ExitStack() as stack:
        pages = config.report and config.report.with_name(f"{config.report.stem}-runs")
        staged = pages and Path(stack.enter_context(_beside(pages)))
        job = _Job(
            (inputs.from_file, inputs.given), inputs.folder, own, command_line.get() or call, staged
        )
        entries, footings = zip(*_in_parallel(paths, job), strict=True)
        entries = tuple(
            replace(
                entry,
                copies=[writable(str(each)) for each in run.copies],
                page=quote(f"{writable(pages.name)}/{entry.page}")
                if entry.page and pages
                else None,
            )
            for entry, run in zip(entries, found, strict=True)
        )
        runs = overview(*_with_parents(paths, entries, footings, config), inputs, call)
        runs = replace(runs, baseline=earlier.against(runs)) if earlier else runs
        runs.write(**config.outputs)
        if pages and staged:
            _move(staged, pages)
    return runs


def _beside(pages: Path) -> tempfile.TemporaryDirectory[str]:
    if pages.exists() and not pages.is_dir():
        raise InputError(
            pages, "", "the runs' pages go here, but it is a file.", "Rename the report."
        )
    return tempfile.TemporaryDirectory(dir=pages.parent, prefix=".assay-audit-")


def _move(staged: Path, pages: Path) -> None:
    pages.mkdir(exist_ok=True)
    for page in staged.iterdir():
        page.replace(pages / page.name)


def _in_parallel(paths: list[Path], job: _Job) -> Iterator[tuple[RunEntry, Footing | None]]:
    workers = min(os.process_cpu_count() or 1, len(paths))
    size = max(1, min(_MOST_IN_A_BATCH, len(paths) // (4 * workers)))
    batches = batched(enumerate(paths, 1), size, strict=False)
    progress.advance(_TASK, 0)
    done = joblib.Parallel(workers, return_as="generator", batch_size=1)(
        joblib.delayed(_audit_batch)(each, job) for each in batches
    )
    for count, each in enumerate(chain.from_iterable(done), 1):
        progress.advance(_TASK, count / len(paths))
        yield each


def _audit_batch(
    batch: Sequence[tuple[int, Path]], job: _Job
) -> list[tuple[RunEntry, Footing | None]]:
    os.chdir(job.working_folder)
    shared, found = Inputs(*job.settings, job.folder), list[tuple[RunEntry, Footing | None]]()
    with sharing_reads():
        for number, path in batch:
            inputs = replace(shared, read=Fingerprints())
            inputs.read.add(*job.known_inputs)
            try:
                found.append(_audit_one(number, path, inputs, job))
            except Exception as error:  # One run must not stop the rest.
                own = f"assay-audit failed on this run, through its own fault ({error!r:.300})."
                reason = writable(str(error) if isinstance(error, InputError) else own)
                entry = RunEntry(file=writable(str(path)), verdict="unreadable", error=reason)
                found.append((entry, None))
    return found


def _audit_one(number: int, path: Path, inputs: Inputs, job: _Job) -> tuple[RunEntry, Footing]:
    result, page = run_audit(path, inputs, job.call), None
    if job.pages:
        page = f"{number:03}-{re.sub(r'[^A-Za-z0-9_-]', '_', path.stem)[:60]}.html"
        result.to_html(job.pages / page)
    data = result.evidence.records.table.path
    hashes = (
        x.sha256
        for x in result.provenance.inputs
        if data and Path(x.file).resolve() == data.resolve()
    )
    entry = RunEntry(
        file=writable(str(path)),
        verdict=result.verdict,
        method=result.fit.bql_method if result.fit else None,
        counts=result.counts,
        objective=result.likelihood.reported if result.likelihood else None,
        data_sha256=next(hashes, None),
        page=page,
        result=result.assessment,
    )
    return entry, Footing.of(result)


def _with_parents(
    paths: list[Path],
    entries: Sequence[RunEntry],
    footings: Sequence[Footing | None],
    config: Config,
) -> tuple[list[RunEntry], list[Finding]]:
    linked, findings = [], list[Finding]()
    by_folder: dict[Path, list[Path]] = {}
    for path in paths:
        by_folder.setdefault(path.parent.resolve(), []).append(path)
    for path, entry, footing in zip(paths, entries, footings, strict=True):
        written = named_parent(path)
        if not (written and (parent := parent_among(path, written, by_folder))):
            linked.append(replace(entry, parent=written))
            continue
        at = paths.index(parent)
        child, found = comparison(entry, footing, entries[at], footings[at], config)
        linked.append(child)
        findings += found
    return linked, findings
