"""Recognising the residual model, the form of censoring and the convention, from closed lists."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from assay_audit.analysis.data.substitution import limits_on_scale
from assay_audit.analysis.evidence import Evidence, NotApplicable, analysis
from assay_audit.analysis.records import short_sd
from assay_audit.analysis.records.comparison import Comparison
from assay_audit.analysis.records.conventions import conventions
from assay_audit.analysis.reference import reference_scoring
from assay_audit.core.arrays import Bools, Floats, Ints
from assay_audit.data.numbers import half_unit
from assay_audit.data.records import Records
from assay_audit.fits.fit import Pointwise
from assay_audit.likelihood import Kind, Scoring

_SAMPLE = 300
_MOST = 0.8
_ESTABLISHED = 0.25
"""The share of quantified records that a convention must explain. Chance explains none."""


@dataclass(frozen=True, eq=False)
class Form:
    """What a model does beyond plain censoring."""

    name: str = ""
    """Empty for plain censoring, and for what the fit itself states."""
    far_end: Floats | float = np.nan
    floor: Floats | float = -np.inf
    ceiling: Floats | float = np.inf
    truncates_at_limit: bool = False

    def score(self, kind: Ints, bound: Floats, lognormal: Bools, at: Ints | slice) -> Scoring:
        far_end, floor, ceiling = (
            x[at] if isinstance(x, np.ndarray) else x
            for x in (self.far_end, self.floor, self.ceiling)
        )
        return Scoring.of(
            kind, bound, far_end=far_end, floor=floor, ceiling=ceiling, lognormal=lognormal[at]
        )


@dataclass(frozen=True)
class Plain:
    """Each record's kind, and its value or limit, before any form is laid over them."""

    kind: Ints
    bound: Floats


@dataclass(frozen=True)
class Recognised:
    comparison: Comparison
    form: Form
    right: Plain
    as_data: Plain
    """As a program would score the records that takes the data at their word."""
    comparable: Bools
    established: bool = True
    restored_sd: bool = False

    def scoring(self, plain: Plain, at: Ints | slice) -> Scoring:
        return self.form.score(plain.kind[at], plain.bound[at], self.comparison.lognormal, at)

    def agrees(self, at: Ints) -> Bools:
        agrees = self.comparison.test(at, self.scoring(self.right, at))[0]
        if len(rest := at[~agrees]):
            agrees[~agrees] = self.comparison.test(rest, self.scoring(self.as_data, rest))[0]
        return agrees


def pointwise_of(evidence: Evidence) -> Pointwise:
    if evidence.fit.pointwise is None:
        raise NotApplicable("The fit has no likelihood per record.")
    return evidence.fit.pointwise


@analysis
def recognised(evidence: Evidence) -> Recognised:
    pointwise, records = pointwise_of(evidence), evidence.records
    right, as_data = _plain_scorings(evidence)
    comparable = records.in_fit & (right.kind != Kind.DROPPED) & ~np.isnan(right.bound)
    comparable &= np.isfinite(pointwise.prediction.values[0] + pointwise.sd.values[0])
    density = as_data.kind == Kind.DENSITY
    jury = _Jury(_sample(comparable & density), _sample(comparable & ~density))
    forms = list(_forms(evidence, right))

    def candidates(short_is_exact: bool) -> Iterator[Recognised]:
        rounding = _bound_rounding(records, right, as_data, short_is_exact)
        models = [
            (lognormal, rounding / np.where(lognormal & (as_data.bound > 0), as_data.bound, 1))
            for lognormal in _residual_models(evidence)
        ]
        for form, model, convention in product(forms, models, conventions(records.scale)):
            comparison = Comparison(
                records, pointwise.first_draw(), *model, convention, short_is_exact
            )
            yield Recognised(comparison, form, right, as_data, comparable)

    best, agreeing = jury.choose(candidates(short_is_exact=True), first=True)
    one_short_sd = pointwise.sd.short and short_sd.is_constant_by_assay(best.comparison)
    # Such an SD may be rounded by so little that only a few records show it.
    if agreeing < (1 if one_short_sd else _MOST):
        loose, loosely_agreeing = jury.choose(candidates(short_is_exact=False), first=True)
        if one_short_sd:
            best, _ = jury.choose(filter(None, (best, _with_sd_restored(loose, jury))), first=True)
        elif _MOST * loosely_agreeing > agreeing:
            best = loose
    best, agreeing = jury.choose(_variants(best, forms))
    sd = best.comparison.pointwise.sd if best.restored_sd else pointwise.sd
    comparison = replace(
        best.comparison, pointwise=replace(pointwise, sd=sd.repeated(len(pointwise.loglik.values)))
    )
    return replace(best, comparison=comparison, established=agreeing >= _ESTABLISHED)


@dataclass(frozen=True)
class _Jury:
    """A sample of the records. The quantified ones decide, and the censored ones break a tie."""

    quantified: Ints
    censored: Ints

    def choose(
        self, candidates: Iterable[Recognised], *, first: bool = False
    ) -> tuple[Recognised, float]:
        """The best candidate, and the share of the quantified records that agree with it.

        With `first`, it is the first with which they all agree, whatever the censored ones say.
        """
        best, most, most_censored = None, -1, 0
        for candidate in candidates:
            agreeing = int(candidate.agrees(self.quantified).sum())
            if agreeing < most:
                continue
            censored = int(candidate.agrees(self.censored).sum())
            # Where BQL records are scored wrongly, another form may fit a few more by chance.
            if (
                agreeing > most
                or censored - most_censored > (len(self.censored) - most_censored) / 3
            ):
                best, most, most_censored = candidate, agreeing, censored
            settled = (first and most > 0) or most_censored == len(self.censored)
            if settled and most == len(self.quantified):
                break
        assert best
        return best, most / len(self.quantified) if len(self.quantified) else 1.0


def _variants(found: Recognised, forms: list[Form]) -> Iterator[Recognised]:
    """What the quantified records may leave open."""
    comparison, convention = found.comparison, found.comparison.convention
    options = [comparison, replace(comparison, approximate_cdf=True)]
    if convention.multiplier == 1 and not convention.two_pi:
        options.append(replace(comparison, convention=replace(convention, two_pi_on_censored=True)))
    for option, form in product(options, dict.fromkeys((found.form, *forms))):
        yield replace(found, form=form, comparison=option)


def _with_sd_restored(loose: Recognised, jury: _Jury) -> Recognised | None:
    """With the one SD, within its two digits, that most records agree with; else None."""
    comparison = loose.comparison
    sd = short_sd.restored(
        comparison, loose.scoring(loose.as_data, jury.quantified), jury.quantified
    )
    comparison = replace(comparison, pointwise=replace(comparison.pointwise, sd=sd))
    coarse = comparison.pointwise.prediction.short or loose.comparison.records.value.printed().short
    best, agreeing = jury.choose(
        replace(loose, comparison=replace(comparison, short_is_exact=exact), restored_sd=True)
        for exact in ((True, False) if coarse else (True,))
    )
    return best if agreeing >= _MOST else None


def _sample(chosen: Bools) -> Ints:
    index = np.flatnonzero(chosen)
    return index[np.linspace(0, len(index) - 1, min(len(index), _SAMPLE), dtype=np.intp)]


def _plain_scorings(evidence: Evidence) -> tuple[Plain, Plain]:
    records, reference = evidence.records, reference_scoring(evidence)
    right = Plain(reference.kind, reference.bound)
    own = np.where(records.above, records.own_limit.values, limits_on_scale(evidence))
    bound = np.where(
        records.quantified, records.number.values, np.where(np.isnan(own), right.bound, own)
    )
    return right, Plain(np.where(records.quantified, np.int8(Kind.DENSITY), right.kind), bound)


def _bound_rounding(records: Records, right: Plain, as_data: Plain, short_is_exact: bool) -> Floats:
    """An intended limit is exact, but the software may have had it as the data round it."""
    printed, stated = records.value.printed(), records.stated_limit
    of_limit = np.where(stated.equals(right.bound), np.abs(stated.values - right.bound), 0)
    if (is_own := np.isnan(records.intended.lloq) | stated.differs_from(right.bound)).any():
        four_digits = np.minimum(stated.rounding, half_unit(stated.values, 4))
        of_limit = np.where(is_own, four_digits, of_limit)
    of_value = (
        half_unit(printed.values, 4) if printed.short and short_is_exact else printed.rounding
    )
    return np.nan_to_num(np.where(as_data.kind == Kind.DENSITY, of_value, of_limit))


def _residual_models(evidence: Evidence) -> list[Bools]:
    pointwise, size = pointwise_of(evidence), len(evidence.records)
    options = [pointwise.log_prediction is not False, pointwise.log_prediction is False]
    if evidence.records.scale != "linear" or pointwise.residual:
        options = [evidence.records.scale == "linear" and pointwise.residual == "lognormal"]
    models = [np.full(size, each) for each in options]
    for assay, residual in pointwise.residual_of_assays:
        for model in models:
            model[assay] = residual == "lognormal" and evidence.records.scale == "linear"
    return models


def _forms(evidence: Evidence, right: Plain) -> Iterator[Form]:
    records, far_end = evidence.records, pointwise_of(evidence).far_end
    if known := evidence.fit.scoring:
        far = np.where(right.kind == Kind.ABOVE, known.upper, known.lower)
        yield Form(
            "", np.where(known.kind == Kind.INTERVAL, far, np.nan), known.floor, known.ceiling
        )
        return
    yield Form()
    floor: Floats | float = 0.0 if records.scale == "linear" else -np.inf
    if far_end is not None:
        yield Form("intervals that end at LIMIT", far_end)
        floor = np.where(np.isnan(far_end) | records.above, -np.inf, far_end)
    yield Form("M4: truncated below", floor=floor)
    yield Form("M4 on BQL records only", floor=np.where(right.kind == Kind.BELOW, floor, -np.inf))
    limit = np.nan_to_num(records.known_limit, nan=-np.inf)
    floor = np.where(right.kind == Kind.DENSITY, limit, -np.inf)
    yield Form("M2: densities are truncated at the limit", floor=floor, truncates_at_limit=True)
