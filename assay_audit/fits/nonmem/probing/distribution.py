"""What the mean and the SD depend on that they should not: the record's own result, or a floor."""

from collections.abc import Collection, Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from assay_audit.core.arrays import Bools, Floats
from assay_audit.fits.nonmem.probing.bench import Bench, Changes, Setting, same
from assay_audit.fits.nonmem.probing.quantified import Branch, read_normal
from assay_audit.fits.treatments import Treatments

_AMOUNT_SCALES = (0.0, 1e-12, 1e-9, 1e-6, 1e-4, 1e-3, 1e-2, 0.1, 1.0)
_WIDE_ETAS = (-30, -10, 10, 30)
"""Times the bench's own etas, where there are no amounts by which to lower a prediction."""
_HIGH_QUANTILES = (1.0, 0.9)


def as_quantified(
    bench: Bench, branch: Branch, suspect: Bools, flags: Collection[str], into: Treatments
) -> Branch:
    """The branch with mean and SD as they are with a usual flag and a high, measured value.

    Only the `suspect` rows change, so that a residual carried from a measurement stays.
    """
    columns, regular = bench.events.columns, branch.coded.valid & ~suspect
    names = [name for name in ("DV", *flags) if name in bench.upstream and name in columns]
    rows = suspect & branch.normal.valid
    if not (names and rows.any() and regular.any()):
        return branch

    def changed(quantile: float, chosen: Bools) -> dict[str, Floats]:
        usual = {name: pd.Series(columns[name][regular]).mode()[0] for name in names}
        usual |= {"DV": np.quantile(columns["DV"][regular], quantile)} if "DV" in usual else {}
        # A flag that chose the branch has the code that suits the record's analyte already.
        kept = {name: (branch.decider == name) & (name != "DV") for name in usual}
        now = {**columns, **branch.changes}
        return {
            **branch.changes,
            **{n: np.where(chosen & ~kept[n], x, now[n]) for n, x in usual.items()},
        }

    trials = [changed(each, rows) for each in _HIGH_QUANTILES]
    high, lower = (read_normal(bench, bench.run(each), rows, each) for each in trials)
    before, after, other = (each.moments(each.seen) for each in (branch.normal, high, lower))
    differs = rows & high.valid & ~(same(before[0], after[0]) & same(before[1], after[1]))
    into.sd_from_value[high.valid & lower.valid & ~same(after[1], other[1])] = True
    if not differs.any():
        return branch
    into.own_moments[differs] = True
    changes = changed(_HIGH_QUANTILES[0], differs)
    everywhere = branch.normal.valid | branch.coded.valid
    clean = replace(
        branch, changes=changes, normal=read_normal(bench, bench.run(changes), everywhere, changes)
    )
    raised = differs & branch.coded.valid & same(before[0], after[0])
    into.sd_raised[raised] = _additive_rise(bench, clean, before[1], after[1])[raised]
    return clean


def _additive_rise(bench: Bench, branch: Branch, coded: Floats, clean: Floats) -> Floats:
    """The rise at a prediction of 0, where the SDs or the variances differ by that alone."""
    at_zero = [_scaled(bench, each, 0) for each in bench.settings]
    own = branch.coded.moments(bench.run({}, at_zero))[1]
    usual = branch.normal.moments(bench.run(branch.changes, at_zero))[1]
    additive = same(coded - clean, own - usual) | same(coded**2 - clean**2, own**2 - usual**2)
    return np.where(additive & same(own - usual, (own - usual)[0]), (own - usual)[0], np.nan)


def _scaled(bench: Bench, setting: Setting, factor: float) -> Setting:
    scaled = {name: factor * setting.amounts[name] for name in bench.typical}
    return replace(setting, amounts={**setting.amounts, **scaled})


def mean_floor(bench: Bench, branch: Branch) -> Floats:
    """The lowest mean, if it is the same under other parameters. A baseline moves with them."""
    first, last = bench.settings[0], bench.settings[-1]
    values = {each.name: 0.99 * each.value for each in last.parameters.theta}
    moved = replace(last, parameters=last.parameters.with_values(values))
    means = [
        branch.normal.moments(bench.run(branch.changes, _lowered(bench, each)))[0]
        for each in (first, moved)
    ]
    lowest, also = (np.fmin.reduce(each) for each in means)
    varies = np.fmax.reduce(means[0]) > lowest
    return np.where(same(lowest, also) & varies, lowest, np.nan)


def _lowered(bench: Bench, setting: Setting) -> Iterator[Setting]:
    if bench.typical:
        yield from (_scaled(bench, setting, each) for each in _AMOUNT_SCALES)
    else:
        yield from (replace(setting, etas=setting.etas * each) for each in _WIDE_ETAS)


def ignores_value(bench: Bench, branch: Branch, rows: Bools, actual: Setting) -> Bools:
    """The rows of those subjects whose likelihood no stand-in on `rows` changes."""
    if "DV" not in bench.upstream:
        return rows
    value, seen = bench.events.columns["DV"], bench.run({}, [bench.settings[0], actual])
    measured = value[branch.coded.valid] if branch.coded.valid.any() else value
    unchanged = np.ones(len(rows), bool)
    for other in (measured.max(), measured.min(), value / 2, value - 1):
        changes: Changes = {"DV": np.where(rows, other, value)}
        tried = bench.run(changes, [bench.settings[0], actual])
        unchanged &= same(np.nan_to_num(tried.response), np.nan_to_num(seen.response))
    subject = bench.events.subject
    return np.asarray(rows & (np.bincount(subject, ~unchanged) == 0)[subject])
