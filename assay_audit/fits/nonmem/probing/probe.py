"""What the code does with each observation."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np
from numpy.typing import NDArray

from assay_audit.core.arrays import Bools, Floats
from assay_audit.fits.nonmem.assembly import BOUNDS, Coded
from assay_audit.fits.nonmem.files import Files
from assay_audit.fits.nonmem.probing.bench import NUDGED, Bench, Changes, Seen, Setting, same
from assay_audit.fits.nonmem.probing.censoring import Censoring, cdfs_used
from assay_audit.fits.nonmem.probing.distribution import as_quantified, ignores_value, mean_floor
from assay_audit.fits.nonmem.probing.quantified import (
    OVER_ANY_LIMIT,
    Branch,
    quantified_branch,
    read_normal,
)
from assay_audit.fits.nonmem.probing.sites import LOGS
from assay_audit.fits.treatments import Treatments, Way, same_limit
from assay_audit.likelihood import Kind, log_contributions
from assay_audit.model.errors import ModelError
from assay_audit.model.events import Events
from assay_audit.model.parameters import Parameters
from assay_audit.model.trace import trace

_FAR_UNDER_ANY_LIMIT = -1e6
_MAGNIFIED = 1e30
_SAME_PROBABILITY = 0.01
"""Wider than any approximation of the CDF errs."""
_STEP, _LEAST_STEP = 1e-6, 1e-9
"""Relative and absolute: just past the 8 digits to which a limit is recovered, be it 0."""


@dataclass(frozen=True, eq=False)
class Flags:
    """What the data say of themselves, where that helps to tell censoring from other end points."""

    names: Collection[str]
    """The items that are named as a status is."""
    marked: Bools


@dataclass(frozen=True, eq=False)
class Probed:
    """Arrays have one entry per row of the events."""

    events: Events
    bench: Bench
    branch: Branch
    censored_view: Seen
    """The code's values, with measured rows censored too where a lower value would do that."""
    treatments: Treatments
    scale: NDArray[np.str_]
    """Of the mean: 'log', 'log10', 'linear', or empty where the row cannot show it."""
    low_values: Bools
    """The rows that are censored for a value under a threshold."""
    high_values: Bools
    """The same, over one. A row that DV decides, and that is in neither, holds a marker."""
    reads_value: Bools
    """The likelihood changes with DV."""
    doubtful: Bools
    """Rows that may be censored or another end point."""
    zero_prediction: Bools
    unsolved: str
    """Why the real amounts are not known. The rest does not need them."""


def probe(files: Files, flags: Flags, subpopulation: int = 1) -> Probed:
    study, coded, parameters = files.study, files.coded, files.parameters
    events, rows = coded.events(study, study.rows), study.counted[study.rows]
    events = events.with_columns({"MIXNUM": np.full(len(rows), float(subpopulation))})
    etas = files.reported.modes if files.reported else None
    amounts, unsolved = _amounts(coded, parameters, events, etas)
    with np.errstate(all="ignore"):  # Code is tried on purpose where it has no finite value.
        bench = Bench(coded, parameters, events, _typical(coded, events, amounts, rows))
        first = bench.settings[0]
        actual = Setting(
            parameters, first.etas * 0 if etas is None else etas, {**first.amounts, **amounts}
        )
        return _Probe(bench, rows, flags).read(events, actual, bool(amounts), unsolved)


def _amounts(
    coded: Coded, parameters: Parameters, events: Events, etas: Floats | None
) -> tuple[Changes, str]:
    """The real amounts, or why the model cannot be solved."""
    names = [each.amount for each in coded.model.compartments]
    try:
        amounts = trace(coded.model, parameters, events, etas, names).values if names else {}
    except ModelError as error:
        return {}, str(error)
    lost = np.unique(events.subject[~np.isfinite([events.time, *amounts.values()]).all(axis=0)])
    if len(lost) == len(np.unique(events.subject)):
        return {}, "The solver gave up, or found no finite amounts, for every subject."
    return amounts, ""


def _typical(coded: Coded, events: Events, amounts: Changes, rows: Bools) -> Mapping[str, float]:
    def usual(values: Floats, otherwise: float) -> float:
        filled = values[np.isfinite(values) & (values != 0)]
        return float(np.quantile(filled, 0.75)) if len(filled) else otherwise

    from_doses = usual(events.doses.amount, 10) / 10 if events.doses else 1
    names = (each.amount for each in coded.model.compartments)
    return {
        name: usual(amounts[name][rows], from_doses) if amounts else from_doses for name in names
    }


class _Probe:
    def __init__(self, bench: Bench, rows: Bools, flags: Flags) -> None:
        self.bench, self.rows, self.flags = bench, rows, flags
        self.found, branch = Treatments.left_out(len(rows)), quantified_branch(bench, rows)
        stands_in = flags.marked | (bench.events.columns["DV"] == 0)
        suspect = rows & (stands_in | ~branch.coded.valid)
        self.branch = as_quantified(bench, branch, suspect, flags.names, self.found)
        self.normal, self.value = self.branch.normal, bench.events.columns["DV"]
        self.moments = self.normal.moments(self.normal.seen)
        self.irregular = rows & ~self.branch.coded.valid

    def read(self, events: Events, actual: Setting, has_amounts: bool, unsolved: str) -> Probed:
        low_values = self._irregular_at(np.full_like(self.value, _FAR_UNDER_ANY_LIMIT), self.rows)
        high_values = self._irregular_at(np.full_like(self.value, OVER_ANY_LIMIT), self.irregular)
        latent = low_values & ~self.irregular
        lowered = {"DV": np.where(latent, _FAR_UNDER_ANY_LIMIT, self.value)}
        view = self.bench.run(lowered) if latent.any() else self.branch.coded.seen
        self.found.way[self.irregular] = Way.UNREAD
        calls = cdfs_used(self.bench, view, lowered)
        cdf = reduce(np.logical_or, calls, np.zeros_like(latent))
        candidates = (self.irregular | latent) & self.normal.valid & ~view.predicts & cdf
        has_limit = np.zeros_like(latent)
        if candidates.any():
            censoring = Censoring(
                self.bench, view, lowered, [rows & candidates for rows in calls], self.moments
            )
            censoring.describe(self.found)
            has_limit, view = censoring.has_limit, replace(view, paths=censoring.moderate[0])
            self._thresholds(low_values)
            self._at_records(censoring, actual)
        reads_value, doubtful = self._name_the_rest(view, has_limit, cdf)
        self._measured(actual)
        self.found.uses_cdf[:] = cdf & self.irregular
        scale = self._scale()
        zero = self._guards(actual, scale, has_amounts=has_amounts)
        self._confirm(actual, zero)
        return Probed(
            events,
            self.bench,
            self.branch,
            view,
            self.found,
            scale,
            low_values,
            high_values,
            reads_value,
            doubtful,
            zero,
            unsolved,
        )

    def _irregular_at(self, value: Floats, rows: Bools) -> Bools:
        if "DV" not in self.bench.deciding:
            return np.zeros_like(rows)
        changes = {"DV": np.where(rows, value, self.value)}
        return rows & ~read_normal(self.bench, self.bench.run_once(changes), rows, changes).valid

    def _at_records(self, censoring: Censoring, actual: Setting) -> None:
        found, rows = self.found, self.found.censored & self.irregular
        mean, sd = self.normal.moments(self.bench.run(self.branch.changes, [actual]))
        if not np.isnan(found.sd_ratio).all():
            used = censoring.sd_in(self.bench.run({}, [actual]), found.limit, mean[0])
            found.sd_ratio_at_records[rows] = (used / sd[0])[rows]
        found.mean_floor[rows] = mean_floor(self.bench, self.branch)[rows]
        found.ignores_value[:] = ignores_value(self.bench, self.branch, rows, actual)

    def _thresholds(self, low_values: Bools) -> None:
        limit, rows = self.found.limit, self.found.censored
        step = np.where(low_values, 1, -1) * (_STEP * np.abs(limit) + _LEAST_STEP)
        beyond, within = (
            self._irregular_at(limit - step, rows),
            self._irregular_at(limit + step, rows),
        )
        self.found.by_value[beyond & ~within] = True

    def _name_the_rest(self, view: Seen, has_limit: Bools, cdf: Bools) -> tuple[Bools, Bools]:
        """Neither F_FLAG nor PHI proves censoring: binary and survival models use them too."""
        way, seen, decider = self.found.way, self.branch.coded.seen, self.branch.decider
        reads_value = np.zeros_like(has_limit)
        if self.irregular.any():
            readers = (s.name for s in self.bench.sites.by_name.values() if "DV" in s.reads)
            reads_value = reduce(np.logical_or, map(view.feeds, readers), reads_value)
            tested = self.bench.run_once({"DV": np.where(self.value == 0, 1, self.value * 0.999)})
            reads_value |= np.abs(tested.response[0] - seen.response[0]) > 0
        rest = self.irregular & ~has_limit
        by_flag = np.isin(decider, [*self.flags.names, "DV"])
        meant = rest & self.normal.valid & (by_flag | (self.flags.marked & cdf & ~reads_value))
        if not self.bench.coded.unknowns:
            way[meant & cdf & ~np.isnan(seen.response).any(axis=0)] = Way.MISMATCH
        way[meant & same(seen.response, self.moments[0]) & ~cdf] = Way.MISMATCH
        way[meant & self._logs_a_negative_constant(seen)] = Way.LOG_OF_NEGATIVE
        way[meant & same(seen.response, seen.response[0]) & ~cdf] = Way.CONSTANT
        way[self.irregular & seen.predicts] = Way.WITHOUT_ERROR
        with_error = rest & ~meant & ~seen.predicts & (seen.sd > 0).any(axis=0) & ~cdf
        way[with_error] = Way.PREDICTION_AS_LIKELIHOOD
        other_kind = rest & ~meant & ~seen.predicts & ~with_error
        if (self.value[other_kind] % 1 != 0).any():  # Whole numbers are categories or counts.
            other_kind &= self.normal.valid
        way[other_kind] = Way.OTHER_END_POINT
        unmarked = (way == Way.UNREAD) & ~self.flags.marked
        return reads_value, (other_kind | unmarked) & cdf & ~reads_value

    def _logs_a_negative_constant(self, seen: Seen) -> Bools:
        logs = (s for s in self.bench.sites.by_name.values() if s.function in LOGS)
        arguments = (seen.value(part) for site in logs for part in site.parts)
        negative = ((each[0] < 0) & same(each, each[0]) for each in arguments)
        undefined = np.isnan(seen.response).all(axis=0)
        return np.asarray(undefined & reduce(np.logical_or, negative, np.zeros_like(undefined)))

    def _measured(self, actual: Setting) -> None:
        found, rows = self.found, self.branch.coded.valid
        limit = np.where(found.by_value & (found.way == Way.BELOW), found.limit, np.nan)
        for name, blank in vars(Treatments.left_out(1)).items():
            if name not in ("by_value", "own_moments", "sd_raised"):
                getattr(found, name)[rows] = blank[0]
        found.way[rows], found.limit[rows] = Way.MEASURED, limit[rows]
        coded = self.branch.coded
        for at, density in enumerate(coded.densities):
            value = coded.seen.value(density.value)[0]
            substituted = (coded.choice == at) & ~same(value, self.value)
            found.substitute[substituted] = value[substituted]
        seen = self.bench.run(self.branch.changes, [actual], BOUNDS)
        for target, moment in zip((found.mean, found.sd), self.normal.moments(seen), strict=True):
            target[self.normal.valid] = moment[0, self.normal.valid]
        for target, name in zip((found.lowest, found.highest), BOUNDS, strict=True):
            bound = seen.traces[0].values[name]
            truncated = rows & seen.predicts & (np.abs(bound) < 1e30)
            target[truncated] = bound[truncated]

    def _confirm(self, actual: Setting, zero: Bools) -> None:
        """The bench's predictions are typical ones, and code may do otherwise with low ones."""
        found = self.found
        plain = np.isnan([found.sd_ratio, found.factor]).all(axis=0) & ~found.other_scale
        if not (rows := found.censored & plain & (found.sd > 0) & ~zero).any():
            return
        scoring = found.scoring(np.where(rows, found.kind, Kind.DROPPED), found.limit, rows)
        expected = np.exp(log_contributions(scoring, found.mean, found.sd))
        gap = np.abs(self.bench.run({}, [actual]).likelihood[0] - expected)
        slack = _SAME_PROBABILITY + np.nansum([found.offset, found.least], axis=0)
        found.way[rows & (gap > slack)] = Way.MISMATCH

    def _scale(self) -> NDArray[np.str_]:
        """The mean is logged if it moves step for step with one of the code's logarithms."""
        mean = self.moments[0]
        scale = np.where(self.normal.valid & ~same(mean, mean[0]), "linear", "")
        sites = self.bench.sites.by_name
        for at, name in reversed(list(enumerate(self.bench.logs))):
            if (
                not (self.normal.seen.feeds(name) & (scale == "linear")).any()
                or not sites[name].reads
            ):
                continue
            nudged = self.bench.run_once(
                {**self.branch.changes, NUDGED: np.full(len(scale), float(at))}
            )
            step = np.abs(self.normal.moments(nudged)[0][0] - mean[0])
            base = np.log(10) if sites[name].function == "log10" else 1
            for word, size in (("log", base), ("log10", base / np.log(10))):
                scale[(scale == "linear") & same_limit(step, size)] = word
        return scale

    def _guards(self, actual: Setting, scale: NDArray[np.str_], *, has_amounts: bool) -> Bools:
        """Fill in the unguarded means, and return the rows where a guard hides a 0."""
        found, names = self.found, self.bench.typical
        logs = set(scale[found.censored]) - {""} or set(scale) - {""}
        if not found.censored.any() or not logs <= {"log", "log10"} or len(logs) != 1:
            return np.zeros(len(scale), bool)

        def mean_at(factor: float, setting: Setting) -> Floats:
            amounts = {**setting.amounts, **{name: factor * actual.amounts[name] for name in names}}
            seen = self.bench.run(self.branch.changes, [replace(setting, amounts=amounts)])
            return self.normal.moments(seen)[0].ravel()

        # A baseline moves with the parameters, be they fixed. A guard does not.
        values = {each.name: 0.99 * each.value for each in actual.parameters.theta}
        moved = replace(self.bench.settings[-1], parameters=actual.parameters.with_values(values))
        rows = found.censored & same(mean_at(0, actual), mean_at(0, moved))
        zero = rows & (not names or has_amounts)
        if has_amounts:
            shift = np.log(_MAGNIFIED) if "log" in logs else np.log10(_MAGNIFIED)
            large, larger = mean_at(_MAGNIFIED, actual), mean_at(_MAGNIFIED**2, actual)
            proportional = rows & np.isclose(larger - large, shift, rtol=1e-9)
            found.unguarded[proportional] = large[proportional] - shift
            zero &= same(large, found.mean) & same(larger, found.mean)
        found.unguarded[zero] = -np.inf
        return zero
