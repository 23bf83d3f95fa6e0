"""The mistakes in a model's own code for censored records."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import log_ndtr

from assay_audit.analysis import phrases
from assay_audit.analysis.cause import Cause, Diagnosis, Part
from assay_audit.analysis.code.declared import truncated_beside_censored
from assay_audit.analysis.code.limits import code_limits, lacks_its_limit, probed_code
from assay_audit.analysis.evidence import Evidence, analysis, available
from assay_audit.analysis.methods.used import before_first_dose
from assay_audit.analysis.mistakes.catalogue import JACOBIAN, OTHER_TAIL, VARIANCE
from assay_audit.analysis.mistakes.mistake import HIGHEST_FLOOR, NEGLIGIBLE, SCORING_RULES
from assay_audit.analysis.mistakes.stated import limit_cause
from assay_audit.analysis.subjects.problems import individual
from assay_audit.core.arrays import Bools, Floats, Ints
from assay_audit.core.findings import Severity
from assay_audit.core.wording import count, listing, number
from assay_audit.fits.treatments import Way, same_limit

_RULES = (
    *SCORING_RULES,
    "probability-offset",
    "prediction-guard",
    "prediction-floor",
    "unexplained-mismatch",
)
_NOTICEABLE = 1e-3
"""In -2 log L: the last digit of the objective in a listing."""
_FAR_FROM_TRUE = 0.5
"""In a log probability: more than a tool's approximation of the CDF can explain."""


@analysis
def code_causes(evidence: Evidence) -> Diagnosis:
    code, records = probed_code(evidence), evidence.records
    way = code.treatments.way
    # Without any normal record, nothing shows that a likelihood is not meant as censoring.
    alone = np.isin(way, (Way.UNREAD, Way.OTHER_END_POINT)) & ~(way == Way.MEASURED).any()
    unread = np.flatnonzero(
        ((way == Way.UNREAD) & ~records.quantified) | (alone & code.treatments.uses_cdf)
    )
    reason = code.unchecked
    if len(unread) and not reason:
        reason = (
            f"The code's likelihood of {phrases.some_records(records, unread)} is not built from"
            " the normal CDF and the mean and SD of a normal quantified branch."
        )
    # What the code leaves out is known without evaluating it.
    unchecked = {rule: reason for rule in _RULES if reason and rule != "bql-dropped"}
    diagnosis = Diagnosis(unchecked=unchecked)
    _left_out(evidence, diagnosis)
    _Audit(evidence, diagnosis).run()
    return diagnosis


def _left_out(evidence: Evidence, diagnosis: Diagnosis) -> None:
    code, records = probed_code(evidence), evidence.records
    dropped = code.dropped_as_bql & ~records.has_no_limit
    unmeant = code.idle_branch and evidence.request.method not in ("M1", "M6")
    unmeant = unmeant and bool((dropped & ~before_first_dose(evidence)).any())
    for index in _some(dropped):
        message = f"The model leaves out {phrases.some_records(records, index)}."
        cause = Cause(message, index, Severity.WARNING, part=Part.EXCLUSION)
        if unmeant:
            message += " Its code has a censored branch, which no record reaches."
            remedy = "Let them into the fit: check MDV, EVID and IGNORE. For M1, give --method M1."
            cause = replace(cause, message=message, severity=None, remedy=remedy)
        diagnosis.add("bql-dropped", cause)


def _some(*rows: Bools) -> Iterator[Ints]:
    """The index of each set of records that is not empty."""
    return (np.flatnonzero(each) for each in rows if each.any())


class _Audit:
    def __init__(self, evidence: Evidence, diagnosis: Diagnosis) -> None:
        self.evidence, self.records, self.diagnosis = evidence, evidence.records, diagnosis
        self.found, self.limits = probed_code(evidence).treatments, code_limits(evidence)
        self.is_censored = (self.records.bql | self.records.above) & ~self.records.has_no_limit
        self.rightly_censored = self.found.censored & self.is_censored
        self.has_wrong_limit = np.zeros(len(self.records), bool)
        for named in self.limits.wrong:
            self.has_wrong_limit[named.index] = True

    def run(self) -> None:
        self._limits()
        self._branches()
        self._censored_measurements()
        self._truncation()
        self._spread()
        self._constants()
        self._guards()
        self._floor()
        self._underflow()

    def _add(self, rule: str, index: Ints, message: str, part: Part, **fields: Any) -> None:
        self.diagnosis.add(rule, Cause(message, index, part=part, **fields))

    def _are(self, rule: str, rows: Bools, what: str, part: Part, **fields: Any) -> None:
        """A cause worded 'These records are <what>.', if there are any."""
        for index in _some(rows):
            message = f"{phrases.records_are(self.records, index)} {what}."
            self._add(rule, index, message, part, **fields)

    def _at(self, rows: Bools, values: Floats) -> str:
        return phrases.limits(self.records, np.flatnonzero(rows), values[rows])

    def _limits(self) -> None:
        found, limits = self.found, self.limits
        for named in limits.wrong:
            verb = "scored at"
            if (found.way[named.index] == Way.MEASURED).all():
                verb = "tested against" if found.by_value[named.index].all() else "truncated at"
            verb = f"{phrases.agree(named.index, 'is', 'are')} {verb}"
            cause = limit_cause(self.records, named, limits.used, limits.right, verb)
            part = Part.SCALE if named.rule == "wrong-scale" else Part.LIMIT
            self.diagnosis.add(named.rule, replace(cause, part=part))
        rows = limits.censored_again
        what = (
            f"censored by value at {self._at(rows, limits.used.values)}, above their own limit of"
            f" {self._at(rows, limits.right)}. No quantified value survives under it, so the"
            " likelihood is sound"
        )
        remedy = "If that is meant, declare it as analysis_lloq; if not, use their own limit."
        self._are("common-limit", rows, what, Part.LIMIT, severity=Severity.NOTE, remedy=remedy)
        what = "scored at the logarithm of a negative number, as when a limit is logged twice"
        self._are("wrong-scale", found.way == Way.LOG_OF_NEGATIVE, what, Part.SECOND_LOGARITHM)
        what = "scored with a prediction on another scale than DV"
        self._are("wrong-scale", self.rightly_censored & found.other_scale, what, Part.PROBABILITY)

    def _branches(self) -> None:
        records, found, way = self.records, self.found, self.found.way
        rows = self.is_censored & (way == Way.MEASURED) & ~(self.has_wrong_limit & found.by_value)
        own = np.nan_to_num(records.number.values)
        value = np.where(np.isnan(found.substitute), own, found.substitute)
        what = f"scored as measured, at {self._at(rows, value)}{self._flagged(rows)}"
        self._are("substituted-density", rows, what, Part.BRANCH)
        rows = self.is_censored & (way == Way.WITHOUT_ERROR)
        what = (
            f"scored as measured, with an SD of 0{self._flagged(rows)}: no branch of the code gives"
            " them a likelihood"
        )
        self._are("substituted-density", rows, what, Part.BRANCH, also_fits=("wrong-sd",))
        one_sided = np.isnan(found.far_end)
        wrong_way = np.where(records.bql, way == Way.ABOVE, (way == Way.BELOW) & one_sided)
        self._are("wrong-tail", self.is_censored & wrong_way, f"scored {OTHER_TAIL.how}", Part.TAIL)
        what = "given a constant likelihood, and so contribute nothing"
        self._are("bql-dropped", way == Way.CONSTANT, what, Part.PROBABILITY)
        rows = (way == Way.MISMATCH) & ~lacks_its_limit(records)
        what = (
            "given a likelihood that is not the probability under any limit, for the mean and SD"
            " that the code gives a quantified record"
        )
        remedy = "Use the same prediction and SD in both branches, and check brackets and F_FLAG."
        self._are("unexplained-mismatch", rows, what, Part.PROBABILITY, remedy=remedy)

    def _flagged(self, rows: Bools) -> str:
        flag = self.records.column("status")
        return f" ({flag.name} is {listing(flag.distinct(rows), last='or')})" if flag else ""

    def _censored_measurements(self) -> None:
        records, limits, censored = self.records, self.limits, self.found.censored
        rows = censored & records.quantified & ~records.source_bql
        self._are("wrong-status", rows, "scored as censored", Part.BRANCH)
        rows = self.found.way == Way.PREDICTION_AS_LIKELIHOOD
        what = "given their prediction as their likelihood, since F_FLAG is not 0 there"
        remedy = "Set F_FLAG = 1 in the censored branch alone, and F_FLAG = 0 for the others."
        self._are("wrong-status", rows, what, Part.FORM, remedy=remedy)
        side = np.where(records.above, -1, 1)
        rows = side * (records.number.values - limits.right) > records.number.rounding
        rows &= censored & records.censored_by_value & ~limits.censored_again
        for index in _some(rows := rows & ~self.has_wrong_limit):
            message = (
                f"The code's test of the value censors {count(len(index), 'measurement')}"
                f" ({self._at(rows, records.number.values)}), yet scores the probability beyond"
                f" {self._at(rows, limits.right)}."
            )
            remedy = "Use the same limit in the test as in the probability."
            self._add("wrong-status", index, message, Part.THRESHOLD, remedy=remedy)

    def _truncation(self) -> None:
        found, right, value = self.found, self.limits.right, self.records.number.values
        lowest, highest = np.where(found.way == Way.MEASURED, [found.lowest, found.highest], np.nan)
        if cause := truncated_beside_censored(self.records, lowest, found.way == Way.BELOW, right):
            self.diagnosis.add("unexplained-mismatch", replace(cause, part=Part.FLOOR))
        for outside, bound, side, part in (
            ((value < lowest) & ~same_limit(lowest, right), lowest, "under", Part.FLOOR),
            (value > highest, highest, "over", Part.CEILING),
        ):
            rows = outside & self.records.quantified & ~self.has_wrong_limit
            what = (
                f"{side} the bound of {self._at(rows, bound)} at which the code truncates their"
                " distribution, and so impossible"
            )
            remedy = "Write the bound on the scale of DV. A logarithm needs no bound at 0."
            self._are("wrong-limit", rows, what, part, remedy=remedy)

    def _spread(self) -> None:
        found = self.found
        rows = self.rightly_censored & found.sd_from_value
        what = "scored with an SD that is built from DV, which on them is no measurement"
        self._are(
            "wrong-sd", rows, what, Part.SD_FROM_VALUE, remedy="Build the SD from the prediction."
        )
        differs = self.rightly_censored & ~np.isnan(found.sd_ratio) & ~rows
        self._are("wrong-sd", differs & found.uses_variance, f"scored {VARIANCE.how}", Part.SD)
        if (rows := differs & ~found.uses_variance).any():
            at_records = found.sd_ratio_at_records[rows]
            known = at_records[np.isfinite(at_records)]
            ends = np.quantile(known if len(known) else found.sd_ratio[rows], (0, 1))
            ratios = " to ".join(dict.fromkeys(number(each, 2) for each in ends))
            what = f"scored with an SD of {ratios} times that of the quantified branch"
            if all(float(number(each, 2)) == 1 for each in ends):
                what = (
                    "scored with an SD that is that of the quantified branch only at the present"
                    " estimates and predictions"
                )
            self._are("wrong-sd", rows, what, Part.SD)
        rows = self.rightly_censored & ~differs & (found.sd == 0)
        what = "scored with an SD of 0, since the prediction is 0 there"
        remedy = "Give the residual error an additive part, or leave out pre-dose samples."
        self._are("wrong-sd", rows, what, Part.SD, remedy=remedy)
        rows = self.records.quantified & (found.way == Way.WITHOUT_ERROR)
        self._are("wrong-sd", rows, "scored with an SD of 0: no branch gives them one", Part.BRANCH)

    def _log_probability(self, mean: Floats, sd: Floats) -> Floats:
        """Of the event that the code scores."""
        with np.errstate(divide="ignore", invalid="ignore"):  # An SD of 0 has a finding of its own.
            z = (self.found.limit - mean) / sd
        return np.asarray(log_ndtr(np.where(self.found.way == Way.ABOVE, -z, z)))

    def _constants(self) -> None:
        found, records = self.found, self.records
        scaled = self.rightly_censored & ~np.isnan(found.factor)
        by_limit = same_limit(found.factor * records.to_concentration(found.limit), 1)
        self._are("jacobian-on-bql", scaled & by_limit, f"scored {JACOBIAN.how}", Part.CONSTANT)
        for index in _some(scaled & ~by_limit):
            cost = -2 * np.log(found.factor[index]).sum()
            message = (
                f"The code multiplies the probability of {phrases.some_records(records, index)} by"
                f" {_distinct(found.factor[index])}, which changes the objective by {cost:+.4g}."
            )
            remedy, severity = "Leave the factor out.", _of_constant(found.factor[index] - 1)
            self._add(
                "probability-offset",
                index,
                message,
                Part.CONSTANT,
                remedy=remedy,
                severity=severity,
            )
        for index in _some(self.rightly_censored & (found.offset > 0)):
            at = available(individual, self.evidence) or found
            logged = np.nan_to_num(self._log_probability(at.mean, at.sd)[index])
            cost = 2 * (np.logaddexp(logged, np.log(found.offset[index])) - logged).sum()
            message = (
                f"The code adds {_distinct(found.offset[index])} to the probability of"
                f" {phrases.some_records(records, index)}, which lowers the objective by"
                f" {f'less than {_NOTICEABLE}' if cost < _NOTICEABLE else number(cost, 3)}."
            )
            severity = _of_constant(found.offset[index])
            self._add("probability-offset", index, message, Part.CONSTANT, severity=severity)
        rows = self.rightly_censored & (found.least > NEGLIGIBLE)
        what = f"never given a probability under {_distinct(found.least[rows])}"
        self._are("probability-offset", rows, what, Part.CONSTANT, severity=Severity.ERROR)

    def _guards(self) -> None:
        found = self.found
        guarded, true = (self._log_probability(x, found.sd) for x in (found.mean, found.unguarded))
        with np.errstate(invalid="ignore"):  # Both may be infinite.
            cost = 2 * (true - guarded)
        for index in _some(rows := self.rightly_censored & (np.abs(cost) > _NOTICEABLE)):
            message = (
                "A guard against the logarithm of 0 puts the prediction of"
                f" {phrases.some_records(self.records, index)} at {self._at(rows, found.mean)},"
                f" where the model gives {self._at(rows, found.unguarded)}. That adds"
                f" {number(cost[index].sum(), 3)} to the objective."
            )
            self._add("prediction-guard", index, message, Part.GUARD)

    def _floor(self) -> None:
        found = self.found
        rows = self.rightly_censored & (found.way == Way.BELOW)
        rows &= ~self.has_wrong_limit & ~lacks_its_limit(self.records)
        rows &= (found.mean_floor > found.limit) | same_limit(found.mean_floor, found.limit)
        # A floor of each subject's own is a baseline from the data.
        if len(np.unique(found.mean_floor[rows])) <= len(np.unique(found.limit[rows])):
            what = (
                "scored with a prediction that cannot fall under"
                f" {self._at(rows, found.mean_floor)}, so that a result"
                " under the limit never has a probability over 0.5"
            )
            self._are("prediction-floor", rows, what, Part.MEAN_FLOOR)

    def _underflow(self) -> None:
        """Only final estimates show it: initial ones may be as far off as they like."""
        run = self.evidence.fit.run
        if not (run and run.reported and self.rightly_censored.any()):
            return
        if (at := available(individual, self.evidence)) is None:
            return
        found, true = self.found, self._log_probability(at.mean, at.sd)
        plain = np.isnan([found.sd_ratio, found.offset, found.factor, found.far_end]).all(axis=0)
        sound = (
            self.rightly_censored
            & plain
            & ~(found.least > NEGLIGIBLE)
            & ~found.other_scale
            & np.isfinite(true)
        )
        with np.errstate(invalid="ignore"):  # Infinite values are settled beside it.
            floored = (at.coded - true > _FAR_FROM_TRUE) & (true < HIGHEST_FLOOR)
        for index in _some(sound & (floored | (at.coded == -np.inf))):
            message = (
                f"The probability of {phrases.some_records(self.records, index)} is held at"
                f" {_distinct(np.exp(at.coded[index]))}; its true logarithm is as low as"
                f" {number(true[index].min(), 4)}."
            )
            self._add("underflow", index, message, Part.CONSTANT)


def _of_constant(moves_by: Floats) -> Severity | None:
    return Severity.ERROR if (np.abs(moves_by) > NEGLIGIBLE * (1 + 1e-6)).any() else None


def _distinct(values: Floats) -> str:
    return listing(dict.fromkeys(number(each, 4) for each in np.unique(values)[:100]), last="or")
