"""The quantified branch: its mean and SD, also for the records that the code sends elsewhere."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from assay_audit.core.arrays import Bools, Floats, Ints
from assay_audit.fits.nonmem.data.events import SUPPLIED
from assay_audit.fits.nonmem.probing.bench import GAIN, NUDGED, SHIFT, Bench, Changes, Seen, same
from assay_audit.fits.nonmem.probing.sites import Role
from assay_audit.likelihood.normal import LOG_2PI
from assay_audit.model import flow
from assay_audit.model.syntax import Function

_UNDERFLOW = 1400
"""The -2 log L at which a likelihood loses its digits."""
_MOST_CODES, _FEW_ROWS = 5, 200
_SAME_CONSTANT = 2e-3
"""Code may have pi to three digits."""
OVER_ANY_LIMIT = 1e12


@dataclass(frozen=True)
class Density:
    """A normal density that the code writes out: the SD is (scale * divisor) ** power."""

    value: str
    mean: str
    divisor: str
    scale: float
    power: float


@dataclass(frozen=True, eq=False)
class Normal:
    """The rows that the code scores as normally distributed."""

    seen: Seen
    valid: Bools
    densities: list[Density]
    choice: Ints
    """Each row's index into `densities`, or -1 where NONMEM forms the density."""
    two_pi: float
    """How many times log(2 pi) the written-out densities hold."""

    def moments(self, seen: Seen) -> tuple[Floats, Floats]:
        """Mean and SD in a run that takes the same branches."""
        mean, sd = seen.response, seen.sd
        for at, each in enumerate(self.densities):
            mean = np.where(self.choice == at, seen.value(each.mean), mean)
            sd = np.where(self.choice == at, _sd(each, seen), sd)
        return mean, sd


def _sd(density: Density, seen: Seen) -> Floats:
    return np.asarray(np.abs(density.scale * seen.value(density.divisor)) ** density.power)


def _written_out(bench: Bench) -> Iterator[Density]:
    """Every pairing of a difference between data and a prediction with a divisor."""

    def is_predicted(site: str) -> bool:
        upstream = flow.reachable(bench.values_from, [site])
        return any(name.startswith(("THETA(", "ETA(", "A(")) for name in upstream)

    differences = (site.parts for site in bench.sites.late if site.function is Function.SUBTRACT)
    pairs = [
        pair
        for parts in differences
        for pair in (parts, parts[::-1])
        if is_predicted(pair[1]) > is_predicted(pair[0])
    ]
    divisors = [site.name for site in bench.sites.late if site.role is Role.DIVISOR]
    for pair, divisor, form in product(pairs, divisors, ((1, 1), (1, 0.5), (0.5, 0.5))):
        yield Density(pair[0], pair[1], divisor, *form)


def _may_be(density: Density, seen: Seen, rows: Ints) -> bool:
    """A look at a few rows rules out nearly all pairings."""
    if len(rows) <= _FEW_ROWS:
        return bool(len(rows))
    few, steps = rows[:: len(rows) // _FEW_ROWS], seen.steps[0]
    if density.value not in steps:
        return False
    value, mean, divisor = (
        steps[x].value[few] for x in (density.value, density.mean, density.divisor)
    )
    sd = np.abs(density.scale * divisor) ** density.power
    constant = seen.minus2ll[0, few] - 2 * np.log(sd) - ((value - mean) / sd) ** 2
    return bool(np.isclose(constant[:, None], (0, LOG_2PI), 0, _SAME_CONSTANT).any())


def read_normal(bench: Bench, seen: Seen, rows: Bools, changes: Changes) -> Normal:
    has_error = np.diag(bench.parameters.sigma.matrix).any()
    valid = rows & seen.predicts & ((seen.sd != 0).any(axis=0) | ~has_error)
    written = changes.get("DV", bench.events.columns["DV"])
    readers = (site.name for site in bench.sites.by_name.values() if "DV" in site.reads)
    reads_value = np.any([~rows, *map(seen.feeds, readers)], axis=0)
    densities, choice, two_pi = list[Density](), np.full(len(rows), -1), 0.0
    for each in () if bench.is_discrete else _written_out(bench):
        open_rows = (
            rows & ~seen.predicts & ~valid & seen.feeds(each.mean) & seen.feeds(each.divisor)
        )
        if not _may_be(each, seen, np.flatnonzero(open_rows)):
            continue
        sd, value = _sd(each, seen), seen.value(each.value)
        open_rows &= (
            same(value, written) | ~reads_value
        )  # The density of a function of DV is not one of DV.
        squared = ((value - seen.value(each.mean)) / sd) ** 2
        expected = 2 * np.log(sd) + squared
        constant = seen.minus2ll - expected
        slack = _SAME_CONSTANT + 1e-12 * np.abs(expected)
        agrees = open_rows & ((np.abs(constant) < slack) | (np.abs(constant - LOG_2PI) < slack))
        fits = open_rows & (agrees | ((expected > _UNDERFLOW) & (seen.minus2ll > _UNDERFLOW))).all(
            axis=0
        )
        if (agrees & fits & (squared > 0.1)).any():
            choice[fits], two_pi = (
                len(densities),
                float(np.median(constant[agrees & fits]) / LOG_2PI),
            )
            densities.append(each)
            valid = valid | fits
    return Normal(seen, valid, densities, choice, round(two_pi, 9))


@dataclass(frozen=True, eq=False)
class Branch:
    """How to send each row down the quantified branch."""

    coded: Normal
    """With the data as they are."""
    changes: Changes
    decider: NDArray[np.object_]
    """The column whose change does it; empty where none is needed, or none does."""
    normal: Normal
    """With the changes."""


def quantified_branch(bench: Bench, rows: Bools) -> Branch:
    coded = read_normal(bench, bench.run({}), rows, {})
    decider = np.full(len(rows), "", object)
    changes: dict[str, Floats] = {}
    for candidates in _candidates(bench, coded.valid, rows & ~coded.valid):
        if not (pending := rows & ~coded.valid & (decider == "")).any():
            break
        best = np.zeros(len(rows), int)
        for values in candidates:
            trial = {
                name: np.where(pending, v, bench.events.columns[name]) for name, v in values.items()
            }
            merit = _merit(bench, coded.seen, trial, pending)
            better, best = merit > best, np.maximum(merit, best)
            decider[better] = next(iter(values))
            for name, value in values.items() if better.any() else ():
                changes[name] = np.where(
                    better, value, changes.get(name, bench.events.columns[name])
                )
            if (best[pending] == 2).all() or ("DV" in values and best[pending].all()):
                break
    normal = read_normal(bench, bench.run(changes), rows, changes) if changes else coded
    return Branch(coded, changes, decider, normal)


def _merit(bench: Bench, coded: Seen, trial: Changes, rows: Bools) -> Ints:
    """1 where the change makes a row normal, and 2 where its own likelihood uses that mean too.

    One code may stand for both the analyte and the status, and then only one other code is right.
    """
    normal = read_normal(bench, bench.run_once(trial), rows, trial)
    mean, sd = (each[0] for each in normal.moments(normal.seen))
    steps = [step for step in coded.traces[0].steps if (step.feeds & normal.valid).any()]
    uses = [
        np.any([s.feeds & np.isclose(s.value, each, atol=0) for s in steps] or [~rows], axis=0)
        for each in (mean, sd)
    ]
    return np.asarray(normal.valid * (1 + (uses[0] & uses[1])))


def _candidates(bench: Bench, regular: Bools, others: Bools) -> Iterator[list[dict[str, float]]]:
    """Values that quantified rows have. DV and flags come first: another analyte proves nothing."""
    if not others.any() or bench.is_discrete:
        return
    columns = bench.events.columns
    data = columns.keys() & bench.upstream - {*SUPPLIED, "DV", GAIN, SHIFT, NUDGED}
    flags, rest = [], []
    for name in sorted(data, key=lambda each: (each not in bench.deciding, each)):
        usual = pd.Series(columns[name][regular]).value_counts().index.to_numpy()
        shared = np.isin(columns[name][others], usual)
        codes = [{name: float(each)} for each in usual[:_MOST_CODES]] or [{name: 0.0}, {name: 1.0}]
        if not shared.all() and len(usual) <= _MOST_CODES:
            flags.append((shared.mean(), codes))
        elif name in bench.deciding:
            rest.append((_overlap(columns[name], regular, others), codes))
    for found in (flags, rest):
        found.sort(key=lambda each: each[0])
    measured = np.quantile(columns["DV"][regular], (0.5, 1, 0)) if regular.any() else ()
    values = [{"DV": float(each)} for each in (*measured, OVER_ANY_LIMIT) if "DV" in bench.deciding]
    yield values
    yield from (codes for share, codes in flags if share == 0)
    together = {
        n: v
        for share, codes in flags
        if share == 0
        for n, v in codes[0].items()
        if n in bench.deciding
    }
    yield [together | value for value in values or [{}] if len(together | value) > 1]
    yield from (codes for share, codes in flags if share > 0)
    yield from (codes for _, codes in rest)


def _overlap(values: Floats, regular: Bools, others: Bools) -> float:
    """How often a regular row and another one share a value: rarely, in a flag."""
    shares = pd.Series(values[regular]).value_counts(normalize=True)
    return float(shares.reindex(values[others], fill_value=0).mean())
