"""Comparing every record, and naming the cause of each mismatch."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from assay_audit.analysis import phrases
from assay_audit.analysis.cause import Cause, Diagnosis
from assay_audit.analysis.data.substitution import limits_on_scale
from assay_audit.analysis.evidence import Evidence, analysis
from assay_audit.analysis.mistakes.mistake import (
    LIMIT_RULES,
    NEGLIGIBLE,
    SCORING_RULES,
    Mistake,
    other_rules,
    wording,
)
from assay_audit.analysis.mistakes.search import Candidate, Explanation, Tier, explain
from assay_audit.analysis.records.mistakes import Mistakes, RecordTest
from assay_audit.analysis.records.recognition import Plain, Recognised, recognised
from assay_audit.analysis.records.unrecognised import why_unrecognised
from assay_audit.core.arrays import Bools, Floats, Ints
from assay_audit.core.findings import Severity
from assay_audit.core.wording import count, listing, number
from assay_audit.data.column import Groups
from assay_audit.likelihood import Kind

_NOTICEABLE = 1.25
"""A record is informative if a limit this many times higher would show in its digits."""


@dataclass(frozen=True)
class Compared:
    """Per record. Contributions are log L with the software's constants, averaged over draws."""

    deviates: Bools
    reference: Floats
    reproduced: Floats
    """Under the scoring that explains the record, where one does."""
    unexplained: Bools
    diagnosis: Diagnosis


def pointwise_causes(evidence: Evidence) -> Diagnosis:
    return compared(evidence).diagnosis


@analysis
def compared(evidence: Evidence) -> Compared:
    found, records = recognised(evidence), evidence.records
    comparison = found.comparison
    at = np.flatnonzero((found.right.kind != Kind.DROPPED) & ~np.isnan(found.right.bound))
    agrees, reference = np.zeros(len(records), bool), np.full(len(records), np.nan)
    agrees[at], reference[at] = comparison.test(at, found.scoring(found.right, at))
    reproduced = np.where(found.comparable, reference, np.nan)
    otherwise = (found.as_data.kind != found.right.kind) | (
        found.as_data.bound != found.right.bound
    )
    if len(at := np.flatnonzero(found.comparable & ~agrees & otherwise)):
        agrees[at], reproduced[at] = comparison.test(at, found.scoring(found.as_data, at))
    # A value that has no logarithm is the data's fault, whatever was printed for it.
    agrees |= comparison.lognormal & (found.as_data.bound <= 0)
    deviates = found.comparable & ~agrees
    result = Compared(deviates, reference, reproduced, deviates.copy(), Diagnosis())
    if deviates.any() and found.established:
        _name_causes(found, result)
    if len(index := np.flatnonzero(result.unexplained)) and found.established:
        result.diagnosis.add("unexplained-mismatch", _unexplained(found, index, reproduced))
    _left_out(found, result.diagnosis)
    _note_unchecked(evidence, found, result)
    return result


def _name_causes(found: Recognised, result: Compared) -> None:
    records = found.comparison.records
    index = np.flatnonzero(found.comparable)
    groups = Groups.of(records.groups.codes[index].astype(np.int32) * 8 + found.as_data.kind[index])
    test = RecordTest(found, result.deviates, result.reference)

    def candidate(mistakes: Mistakes) -> Candidate[Mistakes]:
        first, tier = mistakes[0], Tier.PAIR if mistakes[1:] else mistakes[0].tier
        accepts = first.is_common and partial(first.is_common, index[groups.first])
        return Candidate(
            mistakes, lambda at: test.fits(mistakes, index[at]), tier, accepts, first.closed
        )

    options = list(map(candidate, test.candidates()))
    explanations, _ = explain(groups.codes, result.deviates[index], options, by_chance=True)
    shares: dict[Mistake, list[Explanation[Mistakes]]] = {}
    for each in explanations:
        each = replace(each, shown=(at := index[each.shown]), hidden=index[each.hidden])
        result.unexplained[at] = False
        result.reproduced[at] = (
            reported_logs(found, at)
            if each.what[0].rule == "underflow"
            else found.comparison.test(at, test.scoring(each.what, at))[1]
        )
        for mistake in (mistake for mistake in each.what if mistake.rule):
            if len((share := _share(found, test, mistake, each)).shown):
                shares.setdefault(mistake, []).append(share)
    for mistake, parts in shares.items():
        result.diagnosis.add(mistake.rule, _cause(found, test, mistake, parts, result))


def reported_logs(found: Recognised, at: Ints | slice) -> Floats:
    comparison = found.comparison
    loglik, total = comparison.pointwise.loglik.values, np.zeros(1)
    with np.errstate(invalid="ignore"):  # Infinities of both signs have no mean.
        for draws in comparison.batches(loglik.shape[1]):
            total = total + comparison.convention.to_log(loglik[draws, at]).sum(axis=0)
    return np.where(comparison.pointwise.blank[at], 0, total / comparison.draws)


def _share(
    found: Recognised, test: RecordTest, mistake: Mistake, each: Explanation[Mistakes]
) -> Explanation[Mistakes]:
    """The records that need this one of their mistakes, and those that it affects unseen."""
    others = tuple(other for other in each.what if other is not mistake)
    needed = ~test.fits(others, each.shown) if others else np.ones(len(each.shown), bool)
    unseen = np.concatenate([each.hidden, each.shown[~needed]])
    if mistake.bound and mistake.rule in LIMIT_RULES:
        unseen = unseen[~np.isclose(mistake.bound(unseen), found.right.bound[unseen], 1e-9, 0)]
    elif mistake.rule in ("underflow", "probability-offset"):
        unseen = unseen[:0]
    return replace(each, shown=each.shown[needed], hidden=unseen)


def _cause(
    found: Recognised,
    test: RecordTest,
    mistake: Mistake,
    parts: list[Explanation[Mistakes]],
    result: Compared,
) -> Cause:
    records, severity = found.comparison.records, None
    shown, hidden = np.zeros((2, len(records)), bool)
    for each in parts:
        shown[each.shown] = hidden[each.hidden] = True
    hidden &= ~shown & mistake.strikes(found.as_data.kind)
    index, unseen = np.flatnonzero(shown | hidden), np.flatnonzero(hidden)
    used = test.scoring((mistake,), index).upper
    how = wording(records, index, mistake, used, found.right.bound[index])
    message = f"{phrases.records_are(records, index)} scored {how}."
    if mistake.added:
        cost = 2 * (result.reproduced[index] - result.reference[index]).sum()
        message += f" It takes {number(cost, 3)} off -2 log L."
        severity = Severity.ERROR if mistake.added > NEGLIGIBLE else None
    if mistake.rule == "bql-dropped" and found.form.truncates_at_limit:
        message, severity = f"{message} The densities are truncated for it (M2).", Severity.WARNING
    if len(unseen):
        message += f" {len(unseen):,} of them would print the same value without this mistake."
    also_fits = other_rules(mistake.rule, (r[0].rule for each in parts for r in each.rivals))
    if not mistake.closed:
        also_fits = ("unexplained-mismatch",) if len(index) == 1 else ()
    return Cause(
        message, index, severity, also_fits=also_fits, uninformative=len(unseen), unseen=unseen
    )


def _unexplained(found: Recognised, index: Ints, expected: Floats) -> Cause:
    records, convention = found.comparison.records, found.comparison.convention
    reported = reported_logs(found, index)
    with np.errstate(invalid="ignore"):  # Two infinities have no difference.
        worst = int(np.nan_to_num(np.abs(reported - expected[index]), nan=np.inf).argmax())
    printed, computed = (
        number(float(convention.from_log(x))) for x in (reported[worst], expected[index[worst]])
    )
    shown = "nothing" if found.comparison.pointwise.blank[index[worst]] else printed
    message = (
        f"The likelihood of {phrases.some_records(records, index)} is not what the prediction and"
        f" the SD give: {records.table.row_word} {records.table.rows[index[worst]]} has {shown}"
        f" for {computed}."
    )
    return Cause(message, index)


def _left_out(found: Recognised, diagnosis: Diagnosis) -> None:
    records, pointwise = found.comparison.records, found.comparison.pointwise
    if len(index := np.flatnonzero(records.bql & ~records.in_fit & ~records.has_no_limit)):
        message = f"The table leaves {phrases.some_records(records, index)} out of the fit (M1)."
        diagnosis.add("bql-dropped", Cause(message, index, Severity.WARNING))
    nothing = replace(found.comparison, pointwise=pointwise.first_draw()).adds_nothing(slice(None))
    unpredicted = np.isnan(pointwise.prediction.values[0] + pointwise.sd.values[0])
    if len(index := np.flatnonzero(records.bql & records.in_fit & unpredicted & nothing)):
        verb = phrases.agree(index, "has", "have")
        message = f"{phrases.some_records(records, index)} {verb} no prediction and no likelihood."
        diagnosis.add("bql-dropped", Cause(message, index))


def _note_unchecked(evidence: Evidence, found: Recognised, result: Compared) -> None:
    records, unchecked = evidence.records, result.diagnosis.unchecked
    if not found.established:
        unchecked |= dict.fromkeys(
            (*SCORING_RULES, "unexplained-mismatch"), why_unrecognised(found)
        )
        return
    if not found.comparison.short_is_exact:
        unchecked["unexplained-mismatch"] = (
            "A column is rounded to two digits or fewer, so only large faults can show. Export the"
            " table with more digits."
        )
    lacking = records.in_fit & ~found.comparable
    for cause in result.diagnosis.causes.get("bql-dropped", []):
        lacking[cause.index] = False
    if lacking.any():
        unchecked["unexplained-mismatch"] = (
            f"{count(int(lacking.sum()), 'record')} ({records.table.row_word}"
            f" {listing(records.table.rows[lacking][:7])}) could not be recomputed. Each needs a"
            " result, a prediction, an SD and, if censored, a limit."
        )
    is_bql = found.comparable & (found.as_data.kind == Kind.BELOW)
    settled = records.groups.count(
        is_bql & (result.deviates | ~np.isnan(limits_on_scale(evidence)))
    )
    at = np.flatnonzero(is_bql & (settled == 0)[records.groups.codes])
    higher = records.to_scale(records.to_concentration(found.right.bound) * _NOTICEABLE)
    blind = found.comparison.test(at, found.scoring(Plain(found.right.kind, higher), at))[0]
    if len(at := at[(records.groups.count(at[~blind]) == 0)[records.groups.codes[at]]]):
        reason = (
            f"The log-likelihood of {phrases.some_records(records, at)} would print the same at a"
            " higher limit, and the table states none. Add the model's limit as a column."
        )
        unchecked |= dict.fromkeys(LIMIT_RULES, reason)
