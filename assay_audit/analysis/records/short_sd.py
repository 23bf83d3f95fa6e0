"""Restoring the digits of an SD that was given as 0.49.

Allowing each record the whole rounding of so short a number would hide real faults. One SD
within that rounding has to serve all the records that share it.
"""

import numpy as np

from assay_audit.analysis.records.comparison import Comparison
from assay_audit.core.arrays import Ints
from assay_audit.data.column import Groups, combined_key
from assay_audit.data.numbers import Printed
from assay_audit.likelihood import Scoring

_POINTS, _ROUNDS = 21, 4
_RESTORED = 3e-4
"""The relative error that is always allowed to the restored SD."""


def is_constant_by_assay(comparison: Comparison) -> bool:
    groups, sd = comparison.records.groups, comparison.pointwise.sd.values[0]
    known = ~np.isnan(sd)
    pairs = Groups.of(combined_key([groups.codes[known], Groups.of(sd[known]).codes], known.sum()))
    return len(pairs) <= len(groups)


def restored(comparison: Comparison, scoring: Scoring, quantified: Ints) -> Printed:
    """Each distinct SD as the number within its rounding that fits these records best."""
    given = comparison.pointwise.sd
    written, rounding = given.values[0], np.broadcast_to(given.rounding, given.values.shape)[0]
    mean = comparison.mean(quantified, slice(1)).value
    reported = comparison.reported(quantified, slice(1)).value
    values, errors = written.copy(), rounding.copy()
    for short in np.unique(written[quantified]):
        own = written[quantified] == short
        its = scoring.take(own)
        reach = rounding[written == short].max()
        best, step = short, reach
        for _ in range(_ROUNDS):
            tried = np.linspace(best - step, best + step, _POINTS).clip(
                short - reach, short + reach
            )
            gaps = comparison.computed(its, mean[:, own], tried[:, None]) - reported[:, own]
            best = tried[np.fmin(np.abs(gaps), 1).sum(axis=1).argmin()]
            step /= (_POINTS - 1) / 2
        values[written == short] = best
        # The rounding of the other columns leaves it this uncertain.
        scatter = np.median(np.fmin(np.abs(gaps[_POINTS // 2]), 1))
        errors[written == short] = min(best * 5 * scatter / np.sqrt(own.sum()), reach)
    return Printed(values[None], errors, _RESTORED)
