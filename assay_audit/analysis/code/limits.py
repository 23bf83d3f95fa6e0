"""The limits that a model's code uses, against the right ones."""

from dataclasses import dataclass, replace

import numpy as np

from assay_audit.analysis.evidence import Evidence, NotApplicable, analysis
from assay_audit.analysis.mistakes.stated import NamedLimit, name_limits
from assay_audit.core.arrays import Bools, Floats
from assay_audit.data.column import text_array
from assay_audit.data.numbers import Numbers
from assay_audit.data.options import Scale
from assay_audit.data.records import Records
from assay_audit.data.scales import to_concentration
from assay_audit.data.stated import Stated
from assay_audit.fits.treatments import ProbedCode, Treatments, Way

_NO_TRUNCATION = 1e-7
"""A truncation at this share of the limit, or under it, only keeps concentrations positive."""
_FILLER = 90
"""A negative truncation beyond this is no logged limit, and stands for none."""


def probed_code(evidence: Evidence) -> ProbedCode:
    if code := evidence.fit.code:
        return code
    raise NotApplicable("The fit has no code of its own for censored records.")


@dataclass(frozen=True, eq=False)
class CodeLimits:
    """Limits are on the scale of the value column, one per record."""

    used: Stated
    right: Floats
    wrong: list[NamedLimit]
    censored_again: Bools
    """The code censors by value at a higher limit, so that no quantified value is left under it."""


@analysis
def code_limits(evidence: Evidence) -> CodeLimits:
    records, found = evidence.records, probed_code(evidence).treatments
    stated = _stated(records)
    intended = records.to_scale(
        np.where(records.above, records.intended.uloq, records.intended.lloq)
    )
    right = np.where(
        records.has_no_limit, np.nan, np.where(np.isnan(intended), stated.values, intended)
    )
    used = _as_written(_limits_in_use(records, found, right), records.scale)
    used = replace(used, rounding=used.rounding + np.where(np.isnan(intended), stated.rounding, 0))
    # A wrong limit that the code takes from the data is the data's fault.
    faithful = used.differs_from(right) & stated.equals(used.values)
    faithful |= lacks_its_limit(records) & (used.values == 0)
    again, wrong = np.zeros(len(records), bool), []
    for named in name_limits(records, used.only(~faithful), right):
        is_slip = named.rule == "wrong-scale" or (
            named.rule == "wrong-unit" and named.mistake and not named.mistake.tier
        )
        index = named.index
        sound = (
            found.by_value[index]
            & (used.values[index] > right[index])
            & (found.way[index] == Way.BELOW)
            & (not is_slip)
        )
        again[index[sound]] = True
        wrong += [replace(named, index=index[~sound])] * (not sound.all())
    return CodeLimits(used, right, wrong, again)


def lacks_its_limit(records: Records) -> Bools:
    """BQL records with an empty limit cell, which code reads as 0. The data rules report them."""
    return records.bql & ~records.stated_limit.given & ("limit" in records.roles)


def _stated(records: Records) -> Stated:
    upper = records.own_limit.otherwise(records.upper_limit)
    return upper.only(records.above).otherwise(records.stated_limit.only(~records.above))


def _limits_in_use(records: Records, found: Treatments, right: Floats) -> Floats:
    """Of censored records, of those that a threshold too low lets through, and M2's truncation."""
    is_censored = records.bql | records.above
    limit = np.where(
        records.above & (found.way == Way.BELOW), np.fmin(found.far_end, found.limit), found.limit
    )
    measured = found.way == Way.MEASURED
    let_through = measured & found.by_value & (records.bql | (records.number.values < right))
    used = np.where(
        (found.censored & is_censored & ~found.other_scale) | let_through, limit, np.nan
    )
    if (found.way == Way.BELOW).any():
        return used
    share = records.to_concentration(found.lowest) / records.to_concentration(right)
    is_a_limit = (np.abs(share) > _NO_TRUNCATION) & (
        records.to_concentration(found.lowest) > -_FILLER
    )
    return np.where(measured & is_a_limit, found.lowest, used)


def _as_written(limits: Floats, scale: Scale) -> Stated:
    """With the rounding of a constant of so many digits, be it logged in the code or before."""
    distinct, codes = np.unique(limits, return_inverse=True)

    def stated(values: Floats, on: Scale) -> Stated:
        tokens = text_array(f"{each:.7g}" if np.isfinite(each) else "nan" for each in values)
        return Stated.of(Numbers(codes, tokens), on)

    direct = stated(distinct, scale)
    unlogged = stated(to_concentration(distinct, scale), "linear").logged(scale)
    # 0 is the logarithm of 1, and no rounded number.
    return Stated(limits, np.fmax(np.where(limits == 0, 0, direct.rounding), unlogged.rounding))
