"""`audit`: of one fit, or of every run among some paths."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from assay_audit.api import Input, PathLike, as_data, baseline_of, delivered, inputs_of, run_audit
from assay_audit.core.errors import InputError
from assay_audit.core.provenance import describe_call
from assay_audit.result import Result

if TYPE_CHECKING:
    from assay_audit.runs.overview import Runs


def audit(
    fit: Input | Sequence[PathLike], *, config: PathLike | None = None, **options: Any
) -> Result | Runs:
    """Check a fit's data, then recompute its likelihood and name the cause of each mismatch.

    `fit` is a table with a prediction and a log-likelihood per record (a path or a DataFrame), a
    NONMEM control stream, a Monolix project, an nlmixr2 export, posterior draws, or a table of
    subject log-likelihoods. The options are as for `check`, and `data`, `residual`, `sd`,
    `model`, `sample`, `seed`, `by`, `before_run`, `exact`, `impact` and `sensitivity`.

    A list of paths, or a folder of runs, gives `Runs`, which has the result of each.
    """
    is_list = isinstance(fit, Sequence) and not isinstance(fit, str)
    named = [as_data(each) for each in (fit if is_list else [fit])]  # type: ignore[arg-type,union-attr]
    paths = [each for each in named if isinstance(each, Path)]
    if is_list and not 0 < len(paths) == len(named):
        raise InputError("FIT", "", "a list of runs needs paths.", "Give one path or more.")
    inputs, call = (
        inputs_of(config, options),
        describe_call("audit", named, {"config": config, **options}),
    )
    earlier = baseline_of(inputs.config)
    if is_list or (paths and paths[0].is_dir()):
        from assay_audit.runs.finding import find_runs, is_one_fit

        found = find_runs(paths)
        if is_list or not is_one_fit(paths[0], found):
            from assay_audit.runs.batch import audit_runs

            return audit_runs(found, inputs, call, earlier)
    return delivered(run_audit(named[0], inputs, call), inputs.config, earlier)
