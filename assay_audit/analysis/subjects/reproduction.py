"""Why the printed likelihood of a fit with a model is not the reproduced one."""

import numpy as np

from assay_audit.analysis.cause import Cause, Diagnosis
from assay_audit.analysis.evidence import Evidence, NotApplicable, analysis, available
from assay_audit.analysis.subjects.agreement import Agreement, agreement
from assay_audit.analysis.subjects.flat import WIDEST_RANGE
from assay_audit.analysis.subjects.integration_order import integrated_one_by_one
from assay_audit.analysis.subjects.mistakes import SubjectTest
from assay_audit.analysis.subjects.problems import individual, run_of
from assay_audit.core.arrays import Bools, Ints
from assay_audit.core.findings import Verdict
from assay_audit.core.wording import count, listing, number
from assay_audit.fits.run import Run

_UNDERFLOW_MARGIN = 1.0
"""In z. The tool's search for the mode passes points where a probability is smaller still."""


@analysis
def subject_diagnosis(evidence: Evidence) -> Diagnosis:
    """Causes by rule. A mistake in a model's own code is the code audit's, not this one's."""
    run, diagnosis = run_of(evidence), Diagnosis()
    if reason := _why_not_compared(evidence, run):
        raise NotApplicable(reason)
    found = agreement(evidence)
    explained = np.zeros_like(found.differs)
    if found.infinite.any():
        diagnosis.add("underflow", _underflow(evidence, found))
    if found.differs.any():
        explained = SubjectTest(evidence, found).explain(diagnosis)
    if found.differs.any() and not explained.any():
        explained = integrated_one_by_one(evidence, found)
        if explained.any():
            diagnosis.add("integration-order", _integration_order(run, explained))
            explained |= found.undetermined
    if (left := found.differs & ~explained).any():
        diagnosis.add("not-reproduced", _not_reproduced(found, left))
    _check_total(found, diagnosis)
    if reason := _why_undecided(found, found.undetermined & ~explained):
        diagnosis.unchecked["not-reproduced"] = reason
    return diagnosis


def why_not_reproduced(evidence: Evidence) -> str:
    """What keeps the printed numbers from being confirmed or refuted, if anything."""
    reason = _why_not_compared(evidence, run_of(evidence))
    return reason or subject_diagnosis(evidence).unchecked.get("not-reproduced", "")


def _why_not_compared(evidence: Evidence, run: Run) -> str:
    reported = run.reported
    if evidence.fit.stale:
        return "The model, the data and the results do not belong together."
    if reported is None:
        return "There are no results yet. Audit the fit again when it has run."
    has_modes = reported.modes_are_evidence and reported.modes is not None
    judged = available(agreement, evidence) if reported.proviso else None
    if (
        reason := (judged.yardstick.reported if judged else reported).incomparable
    ) and not has_modes:
        return reason
    if reported.total is None and reported.subjects is None and not has_modes:
        return "The results hold no likelihood."
    return ""


def records_of(run: Run, subjects: Bools) -> Ints:
    rows = run.coded_rows
    return np.flatnonzero((rows >= 0) & subjects[run.coded.events.subject[rows]])


def named(run: Run, subjects: Bools) -> str:
    """'2 subjects (7 and 12)'."""
    names = [run.subjects[each] for each in np.flatnonzero(subjects)]
    return f"{count(len(names), 'subject')} ({listing(names)})"


def _underflow(evidence: Evidence, found: Agreement) -> Cause:
    run, conventions = found.yardstick.run, found.conventions
    index = records_of(run, found.infinite)
    if (at_modes := available(individual, evidence)) and conventions.underflow_z is not None:
        floor = -0.5 * (conventions.underflow_z + _UNDERFLOW_MARGIN) ** 2
        censored = index[at_modes.scoring.censored[index]]
        tiny = censored[at_modes.coded[censored] < floor]
        index = tiny if len(tiny) else censored if len(censored) else index
    true = listing(number(each) for each in found.computed.values[found.infinite])
    subjects = named(run, found.infinite)
    message = f"The software's value is infinite for {subjects}; the true one is {true}."
    if (z := conventions.underflow_z) is not None:
        message += f" This is a defect of the software: its normal CDF is 0 under z = {z:g}."
    if conventions.infinite_stand_in is not None:
        message += f" The total counts {number(conventions.infinite_stand_in)} for such a subject."
    return Cause(message, index, source="fit")


def _integration_order(run: Run, subjects: Bools) -> Cause:
    message = (
        f"The values of {named(run, subjects)} are products of records that were integrated over "
        "the random effects one by one, as if each record came from another subject."
    )
    return Cause(message, records_of(run, subjects))


def _not_reproduced(found: Agreement, subjects: Bools) -> Cause:
    yardstick, computed = found.yardstick, found.computed
    run, gaps = yardstick.run, np.nan_to_num(yardstick.value_gaps(computed)) * subjects
    if gaps.max() > 1:
        worst = int(gaps.argmax())
        what = "likelihood"
        printed, ours = number(yardstick.values[worst]), number(computed.values[worst])
        detail = f"{printed} printed, {ours} reproduced"
    else:
        distances = np.nan_to_num(yardstick.mode_distances(computed.at_modes)) * subjects
        worst, what = int(distances.argmax()), "conditional modes"
        detail = f"{distances[worst]:.2g} posterior SDs from the mode"
    message = (
        f"The model and the data do not give the printed {what} of {named(run, subjects)}. "
        f"The worst is subject {run.subjects[worst]}: {detail}."
    )
    return Cause(message, records_of(run, subjects))


def _check_total(found: Agreement, diagnosis: Diagnosis) -> None:
    totals = number(found.yardstick.reported.total or 0, 8), number(found.total, 8)
    message = f"The printed total is {totals[0]}, and the model and the data give {totals[1]}."
    if found.total_verdict == Verdict.FAIL:
        diagnosis.add("not-reproduced", Cause(message, np.array([], dtype=int)))
    elif found.total_verdict == Verdict.INCOMPLETE:
        diagnosis.unchecked["not-reproduced"] = f"{message} So small a gap may be numerical."


def _why_undecided(found: Agreement, subjects: Bools) -> str:
    run, computed = found.yardstick.run, found.computed
    reasons, left = [found.yardstick.reported.incomparable], subjects
    for among, reason in (
        (
            ~np.isfinite(computed.at_modes.local.value),
            "the model has no finite value, or its solver gave up",
        ),
        (
            found.ranges[1] - found.ranges[0] > WIDEST_RANGE,
            f"it ranges over more than {WIDEST_RANGE} where a search for the mode may stop",
        ),
        (computed.at_modes.near_singular, "the Hessian at the mode is nearly singular"),
        (computed.at_modes.unsettled, "the likelihood has no smooth peak"),
        (subjects, "the gap to the printed value may be numerical, or come from another mode"),
    ):
        if (left & among).any():
            reasons.append(f"The value of {named(run, left & among)} is undetermined: {reason}.")
        left = left & ~among
    return " ".join(filter(None, reasons))
