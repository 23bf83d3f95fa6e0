"""The findings on a model's code, each with its line and that line put right."""

from dataclasses import replace

from assay_audit.analysis.cause import Cause, Diagnosis
from assay_audit.analysis.code.findings import code_causes
from assay_audit.analysis.code.limits import code_limits
from assay_audit.analysis.evidence import Evidence, analysis
from assay_audit.core.findings import CodeQuote
from assay_audit.core.wording import listing
from assay_audit.edits.edit import Correction, applied
from assay_audit.edits.nonmem.corrections import Corrections
from assay_audit.fits.nonmem.control.text import Source
from assay_audit.fits.nonmem.probing.recording import ProbedStream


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


def _quoted(evidence: Evidence) -> Diagnosis:
    diagnosis, code = code_causes(evidence), evidence.fit.code
    if not isinstance(code, ProbedStream):
        return diagnosis
    corrections = Corrections(code, code_limits(evidence).right)

    def quoted(cause: Cause) -> Cause:
        correction = corrections.of(cause.part, cause.index) if cause.part else None
        return replace(cause, code=_quote(corrections.source, correction) if correction else None)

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
