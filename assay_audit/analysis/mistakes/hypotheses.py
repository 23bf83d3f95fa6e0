"""Mistakes that would give the printed subject values, where the model as coded does not."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from assay_audit.analysis.cause import Cause, Diagnosis
from assay_audit.analysis.data.substitution import SUBSTITUTES, substitute
from assay_audit.analysis.evidence import Evidence, available
from assay_audit.analysis.mistakes.limit_mistakes import LimitMistake, LimitMistakes, describe
from assay_audit.analysis.phrases import some_records
from assay_audit.analysis.subjects.agreement import Agreement, plausible_conventions
from assay_audit.analysis.subjects.problems import evaluating, evaluations, reference_problem
from assay_audit.core.arrays import Bools, Floats, Ints
from assay_audit.core.wording import count
from assay_audit.estimation.exact import exact
from assay_audit.estimation.problem import Problem
from assay_audit.likelihood import Kind, Scoring

_SCREENED = 3
"""A mistake is tried on all subjects only if it explains this many."""
_SHARE = 0.95
"""Of the subjects that a mistake touches, which it has to explain."""
_MAX_GROUPS = 12


@dataclass(frozen=True, eq=False)
class _Mistake:
    """A way to score BQL records. `at` is each record's limit or value, on the value's scale."""

    rule: str
    wording: str | LimitMistake
    at: Floats
    kind: Kind = Kind.BELOW
    jacobian: bool = False

    def scoring(self, right: Scoring, record: Ints) -> Scoring:
        at = self.at[record]
        return Scoring.of(
            self.kind,
            at,
            far_end=np.where((self.kind == Kind.BELOW) & (right.lower < at), right.lower, np.nan),
            floor=right.floor,
            ceiling=right.ceiling,
            lognormal=right.lognormal,
        )


@dataclass(frozen=True, eq=False)
class _Fitting:
    mistake: _Mistake
    rows: Bools
    explained: Bools
    misfit: float
    """The mean gap that is left, in tolerances."""


def _mistakes(limits: LimitMistakes, of_all: bool) -> Iterator[_Mistake]:
    """In the order of preference among those that fit alike."""
    records, limit = limits.records, limits.expected
    for rule, (_, name) in SUBSTITUTES.items():
        value = substitute(records, limit, rule)
        yield _Mistake("substituted-density", f"as measured at {name}", value, Kind.DENSITY)
    wrong = [
        _Mistake(each.rule, each, each.limit(np.arange(len(records))))
        for each in sorted(limits, key=lambda each: each.tier)
        if of_all or each.rule != "common-limit"
    ]
    # A limit that is far too high gives a probability of 1, just as leaving the record out does.
    first = [each for each in wrong if not (of_all and each.rule in ("wrong-unit", "wrong-limit"))]
    yield from first
    yield _Mistake("bql-dropped", "as if they were not there", limit, Kind.DROPPED)
    yield from (each for each in wrong if each not in first)
    yield _Mistake("wrong-tail", "as the probability above the limit", limit, Kind.ABOVE)
    yield _Mistake("jacobian-on-bql", "as a probability divided by the limit", limit, jacobian=True)


class Search:
    """Tests each mistake forwards, on all BQL records and on those of each assay and period."""

    def __init__(self, evidence: Evidence, found: Agreement) -> None:
        self._evidence, self._found = evidence, found
        run, reference = found.yardstick.run, available(reference_problem, evidence)
        self._problem = reference or run.coded
        rows = run.reference_rows if reference else run.coded_rows
        self._record = np.full(len(self._problem.events), -1)
        self._record[rows[rows >= 0]] = np.flatnonzero(rows >= 0)
        below = np.isin(self._problem.scoring.kind, (Kind.BELOW, Kind.INTERVAL))
        self._bql = below & (self._record >= 0) & ~evidence.records.above[self._record]
        self._suspects = found.differs | found.undetermined
        self._limit = np.full(len(evidence.records), np.nan)
        self._limit[self._record[self._bql]] = self._problem.scoring.upper[self._bql]

    def explain(self, diagnosis: Diagnosis) -> Bools:
        """Add the causes that fit, and return the subjects that they explain."""
        candidates = list(self._fitting())

        def rank(each: _Fitting) -> tuple[bool, int, bool]:
            best = min(f.misfit for f in candidates if (f.explained == each.explained).all())
            clearly_worse = each.misfit > 3 * best + 0.02
            return each.mistake.kind != Kind.DENSITY, -int(each.explained.sum()), clearly_worse

        fitting = sorted(candidates, key=rank)
        explained = np.zeros_like(self._suspects)
        chosen: dict[tuple[str, str], list[_Fitting]] = defaultdict(list)
        for each in fitting:
            if not (each.explained & explained).any():
                wording = each.mistake.wording
                chosen[
                    each.mistake.rule, wording if isinstance(wording, str) else wording.how
                ].append(each)
                explained |= each.explained
        for (rule, _), parts in chosen.items():
            alike = (f for f in fitting if any((f.explained == p.explained).all() for p in parts))
            others = tuple(dict.fromkeys(f.mistake.rule for f in alike if f.mistake.rule != rule))
            diagnosis.add(rule, replace(self._cause(parts), also_fits=others))
        return explained

    def _cause(self, parts: list[_Fitting]) -> Cause:
        records, mistake = self._evidence.records, parts[0].mistake
        index = np.sort(self._record[np.any([each.rows for each in parts], axis=0)])
        subjects = int(sum(each.explained.sum() for each in parts))
        how = mistake.wording
        if isinstance(how, LimitMistake):
            how = f"at {describe(records, index, mistake.at[index], self._limit[index], how)}"
        message = (
            f"The results of {count(subjects, 'subject')} are those of a likelihood that scores "
            f"{some_records(records, index, 'BQL record')} {how}."
        )
        return Cause(message, index, source="fit")

    def _fitting(self) -> Iterator[_Fitting]:
        records = self._evidence.records
        group = records.groups.codes[self._record]
        suspect = np.unique(group[self._bql & self._suspects[self._problem.events.subject]])
        scopes = [self._bql] if len(suspect) else []
        if len(np.unique(group[self._bql])) > 1:
            scopes += [self._bql & (group == each) for each in suspect[:_MAX_GROUPS]]
        # Subjects' values do not show a limit, so any limit may be the one that was used.
        anywhere = np.where(np.isin(np.arange(len(records.groups)), suspect), np.inf, np.nan)
        lognormal = bool(self._problem.scoring.lognormal[self._bql].any())
        known = np.where(np.isnan(self._limit), records.known_limit, self._limit)
        tiny = records.to_scale(np.minimum(anywhere, np.finfo(float).tiny))
        limits = LimitMistakes(records, known, tiny, anywhere, lognormal)
        for scope in scopes:
            for mistake in _mistakes(limits, of_all=scope is self._bql):
                if fitting := self._test(mistake, scope):
                    yield fitting

    def _test(self, mistake: _Mistake, scope: Bools) -> _Fitting | None:
        right = self._problem.scoring
        wrong = mistake.scoring(right, self._record)
        moved = (wrong.kind != right.kind) | ~np.isclose(wrong.upper, right.upper, 1e-9, 0)
        rows = scope & (moved | mistake.jacobian)
        touched = self._problem.subjects_of(rows)
        suspects = touched & self._suspects
        at = wrong.normal_bound
        if not suspects.any() or not np.isfinite(at[rows]).all():
            return None
        problem = replace(self._problem, scoring=wrong.where(rows, right))
        screened = suspects & (np.cumsum(suspects) <= _SCREENED)
        few, all_touched = problem.only(screened), problem.only(touched)
        evaluated, yardstick = evaluations(self._evidence), self._found.yardstick
        for conventions in plausible_conventions(self._evidence):
            if mistake.jacobian:
                conventions = replace(conventions, jacobian_on_censored=True)
            if np.mean(yardstick.gaps(evaluated.roughly(few, conventions))[screened] <= 1) < 0.6:
                continue
            if not np.any(yardstick.gaps(evaluated.computed(few, conventions))[screened] <= 1):
                continue
            gaps = yardstick.gaps(evaluated.computed(all_touched, conventions))
            met = touched & (gaps <= 1)
            if met.sum() >= _SHARE * touched.sum():
                return _Fitting(mistake, rows, met & suspects, float(gaps[met].mean()))
        return None


def integrated_one_by_one(evidence: Evidence, found: Agreement) -> Bools:
    """The subjects whose printed value is the product of separately integrated records."""
    yardstick, nobody = found.yardstick, np.zeros_like(found.differs)
    problem = available(reference_problem, evidence) or yardstick.run.coded
    printed = np.isfinite(yardstick.values)
    if not printed.any() or found.differs.sum() < printed.sum() / 2:
        return nobody
    screened = found.differs & printed & (np.cumsum(found.differs & printed) <= _SCREENED)
    offered = (found.conventions, *yardstick.run.other_conventions)
    offsets = [each.offsets(problem) for each in offered]
    for chosen in (screened, found.differs & printed):
        values, errors = _separately(problem.only(chosen), evidence.request.seed)
        # Whoever integrates records singly may do it coarsely, and the gap to explain is wide.
        slack = errors + 0.05 * np.abs(np.nan_to_num(found.computed.values - yardstick.values))
        tried = (replace(found.computed, values=values + each, errors=slack) for each in offsets)
        met = max(
            (chosen & (yardstick.value_gaps(each) <= 1) for each in tried), key=np.count_nonzero
        )
        if met.sum() < 0.6 * chosen.sum() or not met.any():
            return nobody
    return chosen if met.sum() >= 0.8 * chosen.sum() else met


def _separately(problem: Problem, seed: int) -> tuple[Floats, Floats]:
    """Make a subject of each record, with the rows that lead up to it; then add them up."""
    events, scored = problem.events, np.flatnonzero(problem.scoring.kind != Kind.DROPPED)
    owner = events.subject[scored]
    first = np.searchsorted(events.subject, owner)
    lengths = scored + 1 - first
    subject: Ints = np.arange(len(scored)).repeat(lengths)
    rows = np.arange(lengths.sum()) + (first - np.cumsum(lengths) + lengths)[subject]
    scoring = problem.scoring.take(rows)
    scoring = replace(scoring, kind=np.where(rows == scored[subject], scoring.kind, Kind.DROPPED))
    single = replace(
        problem, events=events.take(rows, subject), scoring=scoring, subjects=len(scored)
    )
    with evaluating():
        integral = exact(single, seed=seed, looseness=10)
    values, errors = (
        np.bincount(owner, each, problem.subjects)
        for each in (integral.subjects, integral.subject_errors)
    )
    return values.astype(float), errors.astype(float)
