"""Why no usual convention gives the printed likelihood of the quantified records."""

from itertools import product

import numpy as np

from assay_audit.analysis.records.conventions import conventions
from assay_audit.analysis.records.recognition import Recognised
from assay_audit.likelihood import Kind, Scoring, log_contributions

_ROWS_TRIED, _MOST_VALUES = 40, 2000
_NEAR, _ELSEWHERE = 1e-4, 0.01
"""In log L: a match, and a shift that shows how often one comes about by chance."""


def why_unrecognised(found: Recognised) -> str:
    if _belongs_to_other_rows(found):
        return (
            "The printed likelihoods are those of other rows' values: the rows of the fit are in"
            " another order than those of the data. Give both files a column REC that numbers the"
            " records, or sort them alike."
        )
    return (
        "No usual convention gives the printed likelihood of the quantified records from their"
        " prediction and SD. The residuals may not be normal, a constant may be added, or the rows"
        " may be in another order. Check --scale and --residual, that the SD is no variance, and"
        " that the prediction is the individual one. A logged one needs --map log_prediction=NAME."
    )


def _belongs_to_other_rows(found: Recognised) -> bool:
    comparison, records = found.comparison, found.comparison.records
    values = records.number.values[records.quantified][:_MOST_VALUES]
    at = np.flatnonzero(np.isfinite(comparison.pointwise.prediction.values[0]))[:_ROWS_TRIED]
    prediction, sd, printed = (
        each.values[0, at, None]
        for each in (
            comparison.pointwise.prediction,
            comparison.pointwise.sd,
            comparison.pointwise.loglik,
        )
    )
    is_logged = comparison.pointwise.log_prediction is not False
    models = (is_logged, not is_logged) if records.scale == "linear" else (False,)
    for lognormal, convention in product(models, conventions(records.scale)):
        scoring = Scoring.of(Kind.DENSITY, values, lognormal=lognormal)
        with np.errstate(all="ignore"):  # Most models are wrong, and may give no number.
            mean = np.log(prediction) if lognormal and not is_logged else prediction
            logs = log_contributions(scoring, mean, sd) + sum(
                convention.terms(scoring, records.scale).values()
            )
            gaps = logs - convention.to_log(printed)
        matched, by_chance = (
            (np.abs(gaps + x) < _NEAR).any(axis=1).mean() for x in (0, _ELSEWHERE)
        )
        if len(values) and matched > max(0.4, 2 * by_chance):
            return True
    return False
