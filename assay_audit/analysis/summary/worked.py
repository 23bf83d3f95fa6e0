"""A seeded sample of records, worked step by step so that a pocket calculator can redo them."""

import math
from collections.abc import Iterator

import numpy as np
import pandas as pd

from assay_audit.analysis.evidence import Evidence, available
from assay_audit.analysis.scored import Scored, scored
from assay_audit.analysis.summary.data import limits_used
from assay_audit.core.arrays import Floats, Ints
from assay_audit.core.results import SelfTest, Step, WorkedRecord
from assay_audit.core.wording import number
from assay_audit.data.records import Records
from assay_audit.data.scales import to_scale
from assay_audit.data.settings import Scale
from assay_audit.likelihood import Kind, Scoring, contributions, log_contributions

_WORST = 3
_LARGEST_EXPONENT = 700
_MOST_GROUPS = 150
"""Past this, as with a dilution of its own for each sample, the report would be unreadable."""
_REFERENCE_VALUES = (
    (0.4, 0.5, ((0.2, True), (0.3, True)), 0.0234009222),
    (0.2, 0.4, ((0.1, True), (0.25, True)), 0.0295708658),
    (0.4, 0.5, ((0.5, False), (0.3, True)), 0.4081064378),
)


def self_tests() -> list[SelfTest]:
    tests = []
    for median, sd, results, expected in _REFERENCE_VALUES:
        at, bql = zip(*results, strict=True)
        logs = contributions(
            prediction=median, sd=sd, value=at, limit=at, bql=bql, residual="lognormal"
        )
        computed = float(np.exp(logs.sum()))
        words = " and ".join(f"{'BQL' if is_bql else 'quantified'} at {x}" for x, is_bql in results)
        case = f"Lognormal, median {median} mg/L, SD {sd}: {words}"
        tests.append(
            SelfTest(
                case=case,
                expected=expected,
                computed=computed,
                agrees=abs(computed - expected) <= 5e-11,
            )
        )
    return tests


def worked_records(evidence: Evidence) -> list[WorkedRecord]:
    each = available(scored, evidence)
    if each is None:
        return []
    records, used = evidence.records, limits_used(evidence)
    return [
        WorkedRecord(
            file=records.table.label,
            row=int(records.table.rows[record]),
            title=_title(records, record, each),
            why=why,
            limit_used=None if np.isnan(used[record]) else float(used[record]),
            steps=list(_steps(records, record, each)),
            agrees=None if np.isnan(each.reported[record]) else bool(each.agrees[record]),
        )
        for record, why in _sample(evidence, each).items()
    ]


def _sample(evidence: Evidence, each: Scored) -> dict[int, str]:
    records, request = evidence.records, evidence.request
    eligible = np.flatnonzero(each.scoring.scored & ~np.isnan(each.log))
    chosen: dict[int, str] = {}

    def add(index: Ints, why: str) -> None:
        for record in index.tolist():
            chosen.setdefault(record, why)

    def lowest_of_each_group(index: Ints, key: Floats) -> Ints:
        lowest = (
            pd.Series(np.nan_to_num(key, nan=np.inf)).groupby(records.groups.codes[index]).idxmin()
        )
        return index[np.asarray(lowest, np.intp)[:_MOST_GROUPS]]

    differing = eligible[~each.agrees[eligible]]
    with np.errstate(invalid="ignore", divide="ignore"):  # Infinite gaps come first.
        gap = np.nan_to_num(np.abs(each.reported - each.reference)[differing], nan=np.inf)
        over_limit = np.abs(each.scoring.bound - records.known_limit)
    add(differing[np.argsort(-gap, kind="stable")[:_WORST]], "One of the largest mismatches.")
    censored = eligible[each.scoring.censored[eligible]]
    nearest = "of its assay and period that is {}nearest its limit."
    add(
        lowest_of_each_group(censored, np.abs(each.z[censored])),
        "The censored record " + nearest.format("predicted "),
    )
    measured = eligible[~each.scoring.censored[eligible]]
    add(
        lowest_of_each_group(measured, over_limit[measured]),
        "The quantified record " + nearest.format(""),
    )
    drawn = np.random.default_rng(request.seed).choice(
        eligible, min(len(eligible), request.sample), replace=False
    )
    fresh = drawn[~np.isin(drawn, list(chosen))]
    add(
        fresh[: max(request.sample - len(chosen), 0)], f"Drawn at random, with seed {request.seed}."
    )
    return chosen


def _title(records: Records, record: int, each: Scored) -> str:
    labels = {"subject": records.column("subject"), "time": records.column("time")}
    keys = {role: column[record].removesuffix(".0") for role, column in labels.items() if column}
    keys |= {
        k: v for k, v in records.group_keys(record).items() if k in ("analyte", "assay", "period")
    }
    status = (
        "Quantified"
        if each.scoring.kind[record] == Kind.DENSITY
        else "Above the limit"
        if records.above[record]
        else "BQL"
    )
    return f"{status}: {', '.join(f'{k} {v}' for k, v in keys.items())}".removesuffix(": ")


def _n(value: float) -> str:
    return number(value, 7)


def _term(value: float) -> str:
    return f"({_n(value)})" if value < 0 else _n(value)


def _shown(value: float) -> float:
    return float(_n(value))


def _steps(records: Records, record: int, each: Scored) -> Iterator[Step]:
    """Each result is worked from the digits that the steps before it show."""
    one = each.scoring.take(slice(record, record + 1))
    is_density, is_logged = (
        one.kind[0] == Kind.DENSITY,
        one.lognormal[0] or records.scale != "linear",
    )
    on_scale = concentration = _shown(records.to_concentration(one.bound)[0])
    name, origin = "Value" if is_density else "Limit", _origin(records, record, is_density)
    yield Step(
        name=name, working=origin, result=f"{_n(concentration)} {records.unit[record]}".strip()
    )
    if is_logged:
        scale: Scale = "log10" if records.scale == "log10" else "log"
        on_scale = _shown(to_scale(np.array(concentration), scale).item())
        working = f"{'log10' if scale == 'log10' else 'ln'}({_n(concentration)})"
        yield Step(name="On the model's scale", working=working, result=_n(on_scale))
    mean, sd, working = _shown(each.mean[record]), _shown(each.sd[record]), "from the fit"
    if one.lognormal[0]:
        median = _shown(math.exp(min(each.mean[record], _LARGEST_EXPONENT)))
        mean, working = _shown(to_scale(np.array(median), "log").item()), f"ln({_n(median)})"
    yield Step(name="Prediction", working=working, result=_n(mean))
    yield Step(name="SD", working="from the fit", result=_n(sd))

    def z_at(end: Floats) -> float:
        at = on_scale if end[0] == one.bound[0] else one.to_normal_scale(end)[0]
        with np.errstate(divide="ignore", invalid="ignore"):  # An SD or a prediction may be zero.
            return _shown(np.divide(at - mean, sd))

    z = z_at(one.bound)
    yield Step(name="z", working=f"({_n(on_scale)} − {_term(mean)}) / {_n(sd)}", result=_n(z))
    ends = [z_at(x) for x in (np.maximum(one.lower, one.floor), np.minimum(one.upper, one.ceiling))]
    allowed = [z_at(one.floor), z_at(one.ceiling)] if one.truncated[0] else [-np.inf, np.inf]
    lower, upper, floor, ceiling = np.array([*ends, *allowed])[:, None]
    standard = Scoring(one.kind, lower, upper, floor, ceiling, np.zeros(1, bool))
    log = float(log_contributions(standard, np.zeros(1), np.ones(1))[0])
    name, formula = "Probability", _mass(*ends)
    if is_density:
        divisor = f"({_n(sd)} × {_n(concentration)})" if one.lognormal[0] else _n(sd)
        name, formula = "Density", f"φ({_n(z)}) / {divisor}"
        log -= math.log(sd * concentration if one.lognormal[0] else sd)
    if one.truncated[0]:
        formula = f"({formula}) / ({_mass(*allowed)})"
    result = f"exp({_n(log)})"
    if abs(log) < _LARGEST_EXPONENT:
        result = _n(math.exp(log))
        log = math.log(float(result))
    yield Step(name=name, working=formula, result=result)
    yield Step(name="Logarithm", working=f"ln({result})", result=_n(log))
    terms = each.convention.terms(one, records.scale)
    added = {name: _shown(term[0]) for name, term in terms.items() if term[0]}
    multiplier = each.convention.multiplier or 1
    if added or multiplier != 1:
        working = " + ".join([_n(log), *map(_term, added.values())])
        working = working if multiplier == 1 else f"{multiplier} × ({working})"
        reasons = f": {', '.join(added)}" if added else ""
        total = multiplier * (_shown(log) + sum(added.values()))
        yield Step(name="On the software's scale", working=working + reasons, result=_n(total))
    if not np.isnan(reported := float(each.reported[record])):
        yield Step(
            name=each.reported_by,
            working="" if each.convention.multiplier else "ln of the printed L",
            result=_n(reported),
        )
        working = f"{_n(reported)} − {_term(each.reference[record])}"
        yield Step(
            name="Difference",
            working=working,
            result=number(_shown(reported) - _shown(each.reference[record]), 3),
        )


def _mass(low: float, high: float) -> str:
    upper = "1" if high == math.inf and low > -math.inf else f"Φ({_n(high)})"
    return f"{upper} − Φ({_n(low)})" if low > -math.inf else upper


def _origin(records: Records, record: int, is_density: bool) -> str:
    limit = records.intended.by_group[records.groups.codes[record]]
    if is_density or records.above[record] or limit.row is None or np.isnan(limit.lloq):
        return "from the data"
    if limit.lloq not in (limit.nominal, limit.nominal * limit.dilution):
        return "analysis_lloq of the limits table"
    factors = [f" × {number(each)}" for each in (limit.factor, limit.dilution) if each != 1]
    return f"intended: {limit.row}{''.join(factors)}"
