"""The mistakes in a model's own code for censored records, each with its line."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy.special import log_ndtr

from assay_audit.analysis import phrases
from assay_audit.analysis.cause import Cause, Diagnosis
from assay_audit.analysis.code.declared import truncated_beside_censored
from assay_audit.analysis.code.limits import code_limits, lacks_its_limit, probed_code
from assay_audit.analysis.evidence import Evidence, analysis, available
from assay_audit.analysis.mistakes.limit_causes import limit_cause
from assay_audit.analysis.mistakes.limit_mistakes import LIMIT_RULES
from assay_audit.analysis.subjects.problems import individual
from assay_audit.core.arrays import Bools, Floats, Ints
from assay_audit.core.findings import Severity
from assay_audit.core.wording import count, listing, number
from assay_audit.fits.treatments import Quotes, Way

_RULES = (
    *LIMIT_RULES,
    *("substituted-density", "wrong-status", "wrong-sd", "wrong-tail", "jacobian-on-bql"),
    *("underflow", "probability-offset", "prediction-guard", "unexplained-mismatch"),
)
_NOTICEABLE = 1e-3
"""In a record's -2 log L."""
_FAR_FROM_TRUE = 0.5
"""In a log probability: more than a tool's approximation of the CDF can explain."""

Named = Iterator[tuple[str, Cause]]


@analysis
def code_causes(evidence: Evidence) -> Diagnosis:
    code, records = probed_code(evidence), evidence.records
    unread = np.flatnonzero((code.treatments.way == Way.UNREAD) & ~records.quantified)
    reason = code.unchecked
    if len(unread) and not reason:
        reason = (
            f"The code's likelihood of {phrases.some_records(records, unread)} is not built from"
            " the normal CDF and the mean and SD of a normal quantified branch."
        )
    diagnosis = Diagnosis(unchecked=dict.fromkeys(_RULES, reason) if reason else {})
    for rule, cause in (
        *_left_out(evidence),
        *(_Audit(evidence, code.quotes).causes() if code.quotes else ()),
    ):
        diagnosis.add(rule, cause)
    return diagnosis


def _left_out(evidence: Evidence) -> Named:
    code, records = probed_code(evidence), evidence.records
    if len(index := np.flatnonzero(code.dropped_as_bql & ~records.has_no_limit)):
        message = f"The model leaves out {phrases.some_records(records, index)}."
        quote = code.quotes.exclusion(index) if code.quotes else None
        yield "bql-dropped", Cause(message, index, Severity.WARNING, code=quote)


def _some(*rows: Bools) -> Iterator[Ints]:
    """The index of each set of records that is not empty."""
    return (np.flatnonzero(each) for each in rows if each.any())


class _Audit:
    def __init__(self, evidence: Evidence, quotes: Quotes) -> None:
        self.evidence, self.records, self.quotes = evidence, evidence.records, quotes
        self.found, self.limits = probed_code(evidence).treatments, code_limits(evidence)
        self.is_censored = (self.records.bql | self.records.above) & ~self.records.has_no_limit
        self.rightly_censored = self.found.censored & self.is_censored

    def causes(self) -> Named:
        for part in (
            self._limits,
            self._branches,
            self._truncation,
            self._spread,
            self._constants,
            self._guards,
            self._underflow,
        ):
            yield from part()

    def _subject(self, index: Ints) -> str:
        return f"{phrases.some_records(self.records, index)} {phrases.agree(index, 'is', 'are')}"

    def _limits(self) -> Named:
        records, limits = self.records, self.limits
        for named in limits.wrong:
            cause = limit_cause(records, named, limits.used, limits.right, "fit")
            if (self.found.way[named.index] == Way.MEASURED).all():
                verb = (
                    "tested against" if self.found.by_value[named.index].all() else "truncated at"
                )
                cause = replace(cause, message=cause.message.replace("scored at", verb, 1))
            quote = self.quotes.limit(
                named.index, limits.right, rescale=named.rule == "wrong-scale"
            )
            yield named.rule, replace(cause, code=quote)
        for index in _some(limits.censored_again):
            message = (
                f"{self._subject(index)} censored by value at"
                f" {phrases.limits(records, index, limits.used.values[index])}, above their own"
                f" limit of {phrases.limits(records, index, limits.right[index])}. No quantified"
                " value survives under it, so the likelihood is sound."
            )
            remedy = "If that is meant, declare it as analysis_lloq; if not, use their own limit."
            quote = self.quotes.limit(index, limits.right, rescale=False)
            yield "common-limit", Cause(message, index, Severity.NOTE, remedy=remedy, code=quote)
        for index in _some(self.found.way == Way.LOG_OF_NEGATIVE):
            message = (
                f"{self._subject(index)} scored at the logarithm of a negative number, as when a"
                " limit is logged twice."
            )
            quote = self.quotes.second_logarithm(index)
            yield "wrong-scale", Cause(message, index, code=quote)
        for index in _some(self.rightly_censored & self.found.other_scale):
            message = f"{self._subject(index)} scored with a prediction on another scale than DV."
            yield (
                "wrong-scale",
                Cause(message, index, code=self.quotes.probability(index, limits.right)),
            )

    def _branches(self) -> Named:
        records, way, right = self.records, self.found.way, self.limits.right
        measured = self.is_censored & (way == Way.MEASURED)
        for named in self.limits.wrong:
            measured[named.index] &= ~self.found.by_value[named.index]
        for index in _some(measured):
            given = self.found.substitute[index]
            at = np.where(np.isnan(given), np.nan_to_num(records.number.values[index]), given)
            values = phrases.limits(records, index, at)
            message = (
                f"{self._subject(index)} scored as measured, at {values}{self._flagged(index)}."
            )
            yield (
                "substituted-density",
                Cause(message, index, code=self.quotes.branch(index, right)),
            )
        for index in _some(self.is_censored & (way == Way.WITHOUT_ERROR)):
            message = (
                f"{self._subject(index)} scored as measured, with an SD of 0{self._flagged(index)}:"
                " no branch of the code gives them a likelihood."
            )
            quote = self.quotes.branch(index, right)
            yield "substituted-density", Cause(message, index, also_fits=("wrong-sd",), code=quote)
        yield from self._censored_measurements()
        one_sided = np.isnan(self.found.far_end)
        wrong_way = np.where(records.bql, way == Way.ABOVE, (way == Way.BELOW) & one_sided)
        for index in _some(self.is_censored & wrong_way):
            side = "above" if way[index[0]] == Way.ABOVE else "below"
            message = (
                f"{self._subject(index)} scored by the probability of a value {side} the limit."
            )
            yield "wrong-tail", Cause(message, index, code=self.quotes.tail(index))
        for index in _some(way == Way.CONSTANT):
            message = (
                f"{self._subject(index)} given a constant likelihood, and so contribute nothing."
            )
            yield "bql-dropped", Cause(message, index, code=self.quotes.probability(index, right))
        for index in _some((way == Way.MISMATCH) & ~lacks_its_limit(records)):
            message = (
                f"{self._subject(index)} given a likelihood that is not the probability under any"
                " limit, for the mean and SD that the code gives a quantified record."
            )
            remedy = (
                "Use the same prediction and SD in both branches, and check brackets and F_FLAG."
            )
            quote = self.quotes.probability(index, right)
            yield "unexplained-mismatch", Cause(message, index, remedy=remedy, code=quote)

    def _censored_measurements(self) -> Named:
        records, limits = self.records, self.limits
        for index in _some(self.found.censored & records.quantified & ~records.source_bql):
            message = f"{self._subject(index)} scored as censored."
            quote = self.quotes.branch(index, limits.right)
            yield "wrong-status", Cause(message, index, code=quote)
        side = np.where(records.above, -1, 1)
        within = side * (records.number.values - limits.right) > records.number.rounding
        within &= self.found.censored & records.censored_by_value & ~limits.censored_again
        for named in limits.wrong:
            within[named.index] = False
        for index in _some(within):
            message = (
                f"The code's test of the value censors {count(len(index), 'measurement')}"
                f" ({phrases.limits(records, index, records.number.values[index])}), yet scores"
                f" the probability beyond {phrases.limits(records, index, limits.right[index])}."
            )
            remedy = "Use the same limit in the test as in the probability."
            quote = self.quotes.threshold(index, limits.right)
            yield "wrong-status", Cause(message, index, remedy=remedy, code=quote)

    def _truncation(self) -> Named:
        found, right = self.found, self.limits.right
        lowest = np.where(found.way == Way.MEASURED, found.lowest, np.nan)
        if cause := truncated_beside_censored(self.records, lowest, found.way == Way.BELOW, right):
            yield "unexplained-mismatch", replace(cause, code=self.quotes.truncation(upper=False))
        value, unexplained = self.records.number.values, self.records.quantified.copy()
        for named in self.limits.wrong:
            unexplained[named.index] = False
        under = (value < lowest) & ~np.isclose(lowest, right, rtol=1e-3, atol=0)
        over = (found.way == Way.MEASURED) & (value > found.highest)
        for outside, bound, side in ((under, lowest, "under"), (over, found.highest, "over")):
            for index in _some(outside & unexplained):
                message = (
                    f"{self._subject(index)} {side} the bound of"
                    f" {phrases.limits(self.records, index, bound[index])} at which the code"
                    " truncates their distribution, and so impossible."
                )
                remedy = "Write the bound on the scale of DV. A logarithm needs no bound at 0."
                quote = self.quotes.truncation(upper=outside is over)
                yield "wrong-limit", Cause(message, index, remedy=remedy, code=quote)

    def _flagged(self, index: Ints) -> str:
        flag = self.records.column("status")
        return f" ({flag.name} is {listing(flag.distinct(index), last='or')})" if flag else ""

    def _spread(self) -> Named:
        found = self.found
        differs = self.rightly_censored & ~np.isnan(found.sd_ratio)
        for index in _some(differs & found.uses_variance, differs & ~found.uses_variance):
            ratios = sorted(
                {number(each, 2) for each in np.quantile(found.sd_ratio[index], (0, 1))}, key=float
            )
            what = f"an SD of {' to '.join(ratios)} times that of the quantified branch"
            if found.uses_variance[index].all():
                what = "the residual variance in the place of its square root, the SD"
            elif ratios == ["1"]:
                what = "an SD that is that of the quantified branch only at the present estimates"
            yield (
                "wrong-sd",
                Cause(
                    f"{self._subject(index)} scored with {what}.", index, code=self.quotes.sd(index)
                ),
            )
        for index in _some(self.rightly_censored & ~differs & (found.sd == 0)):
            message = (
                f"{self._subject(index)} scored with an SD of 0, since the prediction is 0 there."
            )
            remedy = "Give the residual error an additive part, or leave out pre-dose samples."
            yield "wrong-sd", Cause(message, index, remedy=remedy, code=self.quotes.sd(index))
        for index in _some(self.records.quantified & (found.way == Way.WITHOUT_ERROR)):
            message = f"{self._subject(index)} scored with an SD of 0: no branch gives them one."
            yield (
                "wrong-sd",
                Cause(message, index, code=self.quotes.branch(index, self.limits.right)),
            )

    def _log_probability(self, mean: Floats, sd: Floats) -> Floats:
        """Of the event that the code scores."""
        with np.errstate(divide="ignore", invalid="ignore"):  # An SD of 0 has a finding of its own.
            z = (self.found.limit - mean) / sd
        return np.asarray(log_ndtr(np.where(self.found.way == Way.ABOVE, -z, z)))

    def _at_modes(self) -> Floats:
        at = available(individual, self.evidence)
        return self._log_probability(
            *((at.mean, at.sd) if at else (self.found.mean, self.found.sd))
        )

    def _constants(self) -> Named:
        found, records = self.found, self.records
        scaled = self.rightly_censored & ~np.isnan(found.factor)
        by_limit = np.isclose(found.factor * records.to_concentration(found.limit), 1, rtol=1e-3)
        for index in _some(scaled & by_limit):
            message = f"{self._subject(index)} scored by their probability divided by the limit."
            yield "jacobian-on-bql", Cause(message, index, code=self.quotes.constant(index))
        for index in _some(scaled & ~by_limit):
            cost = -2 * np.log(found.factor[index]).sum()
            message = (
                f"The code multiplies the probability of {phrases.some_records(records, index)} by"
                f" {_distinct(found.factor[index])}, which changes the objective by {cost:+.4g}."
            )
            remedy = "Leave the factor out, or keep it in every model whose objective is compared."
            yield (
                "probability-offset",
                Cause(message, index, remedy=remedy, code=self.quotes.constant(index)),
            )
        for index in _some(self.rightly_censored & (found.offset > 0)):
            logged = np.nan_to_num(self._at_modes()[index])
            cost = 2 * (np.logaddexp(logged, np.log(found.offset[index])) - logged).sum()
            message = (
                f"The code adds {_distinct(found.offset[index])} to the probability of"
                f" {phrases.some_records(records, index)}, which lowers the objective by"
                f" {'less than 0.001' if cost < 1e-3 else number(cost, 3)}."
            )
            yield "probability-offset", Cause(message, index, code=self.quotes.constant(index))

    def _guards(self) -> Named:
        found = self.found
        guarded, true = (
            self._log_probability(each, found.sd) for each in (found.mean, found.unguarded)
        )
        with np.errstate(invalid="ignore"):  # Both may be infinite.
            cost = 2 * (true - guarded)
        for index in _some(self.rightly_censored & (np.abs(cost) > _NOTICEABLE)):
            message = (
                "A guard against the logarithm of 0 puts the prediction of"
                f" {phrases.some_records(self.records, index)} at"
                f" {phrases.limits(self.records, index, found.mean[index])}, where the model gives"
                f" {phrases.limits(self.records, index, found.unguarded[index])}. That adds"
                f" {number(cost[index].sum(), 3)} to the objective."
            )
            yield "prediction-guard", Cause(message, index, code=self.quotes.guard(index))

    def _underflow(self) -> Named:
        """Only final estimates show it: initial ones may be as far off as they like."""
        run = self.evidence.fit.run
        if not (run and run.reported and self.rightly_censored.any()):
            return
        if (at := available(individual, self.evidence)) is None:
            return
        found, true = self.found, self._log_probability(at.mean, at.sd)
        plain = np.isnan([found.sd_ratio, found.offset, found.factor, found.far_end]).all(axis=0)
        sound = self.rightly_censored & plain & ~found.other_scale & np.isfinite(true)
        with np.errstate(invalid="ignore"):  # Infinite values are settled beside it.
            floored = (at.coded - true > _FAR_FROM_TRUE) & (true < -5)
        for index in _some(sound & (floored | (at.coded == -np.inf))):
            message = (
                f"The probability of {phrases.some_records(self.records, index)} is held at"
                f" {_distinct(np.exp(at.coded[index]))}; its true logarithm is as low as"
                f" {number(true[index].min(), 4)}."
            )
            yield "underflow", Cause(message, index, code=self.quotes.constant(index))


def _distinct(values: Floats) -> str:
    return listing(dict.fromkeys(number(each, 4) for each in np.unique(values)[:100]), last="or")
