"""The findings on a model's code, each with its line and that line put right."""

from dataclasses import replace
from functools import cache, partial

from assay_audit.analysis.cause import Cause, Diagnosis
from assay_audit.analysis.code.findings import code_causes
from assay_audit.analysis.code.limits import code_limits
from assay_audit.analysis.evidence import Evidence, analysis, available
from assay_audit.analysis.methods.named import attempted
from assay_audit.core.arrays import Bools
from assay_audit.core.errors import InputError
from assay_audit.core.findings import CodeQuote, Severity
from assay_audit.core.wording import listing
from assay_audit.edits.edit import Correction, applied
from assay_audit.edits.nonmem.corrections import Corrections
from assay_audit.fits.nonmem.control.text import Source
from assay_audit.fits.nonmem.probing.recording import ProbedStream
from assay_audit.fits.nonmem.reader import reread

_USUAL = {"probability-offset": Severity.NOTE, "prediction-guard": Severity.WARNING}


@analysis
def quoted_code_causes(evidence: Evidence) -> Diagnosis:
    """With what only a later subpopulation of a mixture shows."""
    found, fit = _quoted(evidence), evidence.fit
    for number, code in enumerate(fit.code.subpopulations if fit.code else (), 2):
        other = _quoted(replace(evidence, audited=replace(fit, code=code, run=None), computed={}))
        found.unchecked.update(other.unchecked)
        for rule, causes in other.causes.items():
            known = {(x.severity, x.index.tobytes()) for x in found.causes.get(rule, ())}
            for cause in (x for x in causes if (x.severity, x.index.tobytes()) not in known):
                message = f"{cause.message} That is so in subpopulation {number}."
                found.add(rule, replace(cause, message=message))
    return found


@analysis
def _corrections(evidence: Evidence) -> dict[int, Correction]:
    """By the identity of the cause. Edits stay only if they clear it, and raise nothing else."""
    code, found = evidence.fit.code, {}
    if not isinstance(code, ProbedStream):
        return {}
    corrections = Corrections(code, code_limits(evidence).right)
    outcome = cache(partial(_outcome, evidence, code))
    for rule, causes in code_causes(evidence).causes.items():
        for cause in causes:
            if cause.part and (each := corrections.of(cause.part, cause.index)):
                after = (
                    outcome(applied(corrections.source.text, each.edits)) if each.edits else None
                )
                holds = after is not None and _clears(evidence, after, rule, cause)
                found[id(cause)] = each if holds else Correction(each.span)
    return found


def _outcome(evidence: Evidence, code: ProbedStream, text: str) -> Evidence | None:
    try:
        fit = reread(code, text)
    except InputError:
        return None
    return Evidence(fit.records, replace(fit, run=None), evidence.request)


def _faults(evidence: Evidence) -> set[tuple[str, Severity | None, int]]:
    """By rule, severity and row. Where a rule cannot be checked, that counts as one."""
    found, rows = code_causes(evidence), evidence.records.table.rows
    return {(rule, None, -1) for rule in found.unchecked} | {
        (rule, severity, row)
        for rule, causes in found.causes.items()
        for cause in causes
        if (severity := cause.severity or _USUAL.get(rule, Severity.ERROR)) != Severity.NOTE
        for row in rows[cause.index].tolist()
    }


def _clears(before: Evidence, after: Evidence, rule: str, cause: Cause) -> bool:
    old, new = _faults(before), _faults(after)
    rows = set(before.records.table.rows[cause.index].tolist())
    if not new <= old or any(name == rule and row in rows for name, _, row in new):
        return False
    was, now = available(attempted, before), available(attempted, after)
    is_same_method = was == now or was not in ("M4", "interval")
    return is_same_method and int(after.records.bql.sum()) >= int(_meant_as_bql(before).sum())


def _meant_as_bql(evidence: Evidence) -> Bools:
    return evidence.records.bql & ~evidence.records.censored_by_value


def mended_text(evidence: Evidence) -> str | None:
    """The control stream with the first correction that holds."""
    code = evidence.fit.code
    edits = next((each.edits for each in _corrections(evidence).values() if each.edits), ())
    if not (edits and isinstance(code, ProbedStream)):
        return None
    return applied(code.study.dataset.control.source.text, edits)


def _quoted(evidence: Evidence) -> Diagnosis:
    diagnosis, code = code_causes(evidence), evidence.fit.code
    if not isinstance(code, ProbedStream):
        return diagnosis

    def quoted(cause: Cause) -> Cause:
        found = _corrections(evidence).get(id(cause))
        source = code.study.dataset.control.source
        return replace(cause, code=_quote(source, found) if found else None)

    return replace(diagnosis, causes={r: list(map(quoted, c)) for r, c in diagnosis.causes.items()})


def _quote(source: Source, correction: Correction) -> CodeQuote:
    first, last = source.whole_lines(*correction.span)
    here = [edit for edit in correction.edits if first <= edit.span[0] <= last]
    others = [source.line(edit.span[0]) for edit in correction.edits if edit not in here]
    written, corrected = (applied(source.text[:last], each)[first:].strip() for each in ((), here))
    likewise = f" ; likewise on line{'s' * (len(others) > 1)} {listing(others)}" if others else ""
    return CodeQuote(
        file=str(source.path),
        line=source.line(correction.span[0]),
        text=written,
        corrected=corrected + likewise if corrected != written else None,
    )
