"""Testing mistakes on the printed subject values, where the model as coded does not give them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from assay_audit.analysis.cause import Cause, Diagnosis
from assay_audit.analysis.evidence import Evidence, available
from assay_audit.analysis.mistakes.catalogue import catalogue
from assay_audit.analysis.mistakes.limits import LimitMistakes
from assay_audit.analysis.mistakes.mistake import (
    NEGLIGIBLE,
    Mistake,
    other_rules,
    scored_with,
    wording,
)
from assay_audit.analysis.mistakes.search import Candidate, Explanation, explain
from assay_audit.analysis.phrases import some_records
from assay_audit.analysis.subjects.agreement import Agreement, plausible_conventions
from assay_audit.analysis.subjects.problems import evaluations, reference_problem
from assay_audit.core.arrays import Bools, Floats, Ints, inverted
from assay_audit.core.findings import Severity
from assay_audit.core.wording import count
from assay_audit.data.column import Groups
from assay_audit.estimation.problem import Problem
from assay_audit.fits.run import Conventions
from assay_audit.likelihood import Kind, Scoring

_MOST_GROUPS = 12
_CONTRADICTS = 2
"""In tolerances. A subject that agreed with the model as coded may have used up one of them."""
_MOST = 0.6
"""Of the subjects tried. A mistake that fits fewer is not tried further."""
_CLEARLY_WORSE, _NOISE = 3, 0.02
"""Of the mean gap that a mistake leaves, in tolerances: times the least, plus this."""


@dataclass(frozen=True, eq=False)
class _Made:
    """A mistake on the rows of one assay and period, or on all."""

    mistake: Mistake
    rows: Bools
    problem: Problem
    conventions: list[Conventions]
    """Those that the subjects tried so far leave possible."""

    @cached_property
    def gaps(self) -> Floats:
        """Each subject's, filled in as it is tried."""
        return np.full(self.problem.subjects, np.nan)


class SubjectTest:
    def __init__(self, evidence: Evidence, found: Agreement) -> None:
        self._evidence, self._found = evidence, found
        run, reference = found.yardstick.run, available(reference_problem, evidence)
        self._problem = problem = reference or run.coded
        rows = run.template_rows if reference else run.coded_rows
        self._record = inverted(rows, len(problem.events))
        above = evidence.records.above[self._record]
        kind = np.where(above, Kind.ABOVE, Kind.BELOW)
        self._kind = np.where(problem.scoring.censored, kind, problem.scoring.kind)
        self._bound = np.where(
            self._kind == Kind.ABOVE, problem.scoring.lower, problem.scoring.upper
        )

    def explain(self, diagnosis: Diagnosis) -> Bools:
        """Add the causes that fit, and return the subjects that they explain."""
        found, records = self._found, self._evidence.records
        subjects = np.flatnonzero(found.differs | found.agrees)
        # Subjects whose censored records are of the same assays and periods stand or fall together.
        censored = self._problem.scoring.censored & (self._record >= 0)
        signature = np.zeros(self._problem.subjects, np.int64)
        bits = 1 << (records.groups.codes[self._record[censored]].astype(np.int64) % 62)
        np.bitwise_or.at(signature, self._problem.events.subject[censored], bits)
        groups = Groups.of(signature[subjects])

        def candidate(made: _Made) -> Candidate[_Made]:
            """It has to hold wherever it is made, so that no single subject fits by chance."""
            touched = groups.count(made.problem.subjects_of(made.rows)[subjects]) > 0
            fits = partial(self._fits, made, subjects)
            return Candidate(
                made, fits, made.mistake.tier, lambda holds: bool(holds[touched].all())
            )

        options = list(map(candidate, self._candidates()))
        explanations, _ = explain(groups.codes, found.differs[subjects], options, costly=True)
        explanations = [self._closest(each, subjects) for each in explanations]
        explained, unsure = np.zeros_like(found.differs), np.flatnonzero(found.undetermined)
        for mistake in dict.fromkeys(each.what.mistake for each in explanations):
            parts = [each for each in explanations if each.what.mistake is mistake]
            diagnosis.add(mistake.rule, self._cause(parts, subjects))
            for each in parts:
                explained[subjects[each.shown]] = True
                made = replace(each.what, conventions=[*each.what.conventions])
                explained[unsure] |= self._fits(made, unsure, np.arange(len(unsure)))
        return explained

    def _closest(self, found: Explanation[_Made], subjects: Ints) -> Explanation[_Made]:
        """Of several that fit, the preferred one, unless another leaves far less unexplained."""
        able = [
            x for x in (found.what, *found.rivals) if self._fits(x, subjects, found.shown).all()
        ]
        misfits = np.array([each.gaps[subjects[found.shown]].mean() for each in able])
        best = able[np.argmax(misfits <= _CLEARLY_WORSE * misfits.min() + _NOISE)]
        return replace(found, what=best, rivals=[found.what, *found.rivals])

    def _candidates(self) -> Iterator[_Made]:
        records, problem = self._evidence.records, self._problem
        group, is_record = records.groups.codes[self._record], self._record >= 0
        below = is_record & (self._kind == Kind.BELOW)
        suspect = np.unique(group[below & self._found.differs[problem.events.subject]])
        limit = records.known_limit.copy()
        limit[self._record[below]] = self._bound[below]
        # Subjects' values do not show a limit, so any limit may be the one that was used.
        anywhere = np.where(np.isin(np.arange(len(records.groups)), suspect), np.inf, np.nan)
        tiny = records.to_scale(np.minimum(anywhere, np.finfo(float).tiny))
        limits = LimitMistakes(
            records, limit, tiny, anywhere, problem.scoring.lognormal[below].any()
        )
        scopes = [is_record]
        if len(np.unique(group[below])) > 1:
            scopes += [is_record & (group == each) for each in suspect[:_MOST_GROUPS]]
        for mistake in catalogue(records, list(limits), ("wrong-unit", "wrong-limit")):
            for scope in scopes[: 1 if mistake.is_common else None]:
                yield from self._made(mistake, scope)

    def _made(self, mistake: Mistake, scope: Bools) -> Iterator[_Made]:
        right, rows = self._problem.scoring, scope & mistake.strikes(self._kind)
        if mistake.bound:
            used = mistake.bound(self._record)
            # A test of the value censors only what lies under its limit.
            rows &= (self._kind != Kind.DENSITY) | (self._bound <= used)
            if set(mistake.kinds.values()) == set(mistake.kinds):
                rows &= ~np.isclose(used, self._bound, rtol=1e-9, atol=0)

        def score(kind: Ints, at: Floats) -> Scoring:
            far = np.where(kind == Kind.ABOVE, right.upper, right.lower)
            closes = (kind == self._kind) & np.where(kind == Kind.ABOVE, far > at, far < at)
            far = np.where(closes & right.censored, far, np.nan)
            limits = {"floor": right.floor, "ceiling": right.ceiling, "lognormal": right.lognormal}
            return Scoring.of(kind, at, far_end=far, **limits)

        plain = self._kind, self._bound
        wrong = scored_with([(mistake, rows)], self._evidence.records, self._record, plain, score)
        touches = (self._problem.subjects_of(rows) & self._found.differs).any()
        if touches and np.isfinite(wrong.normal_bound[rows]).all():
            problem = replace(self._problem, scoring=wrong)
            yield _Made(mistake, rows, problem, [*plausible_conventions(self._evidence)])

    def _fits(self, made: _Made, subjects: Ints, at: Ints) -> Bools:
        found, evaluated, asked = self._found, evaluations(self._evidence), subjects[at]
        untried = np.isin(np.arange(made.problem.subjects), asked) & np.isnan(made.gaps)
        made.gaps[untried] = np.where(found.agrees[untried], 0, np.inf)
        untried &= made.problem.subjects_of(made.rows)
        problem, allowed = made.problem.only(untried), np.where(found.agrees, _CONTRADICTS, 1)
        for evaluate in (evaluated.roughly, evaluated.computed) if untried.any() else ():
            gaps = {
                each: np.nan_to_num(found.yardstick.gaps(evaluate(problem, each)), nan=np.inf)
                for each in made.conventions
            }
            shares = {each: np.mean((gaps[each] <= allowed)[untried]) for each in gaps}
            made.conventions[:] = [each for each in gaps if shares[each] >= _MOST]
            best = max(made.conventions, key=shares.__getitem__, default=None)
            made.gaps[untried] = gaps[best][untried] if best else np.inf
        return np.asarray((made.gaps <= allowed)[asked])

    def _cause(self, parts: list[Explanation[_Made]], subjects: Ints) -> Cause:
        records, made, owner = self._evidence.records, parts[0].what, self._problem.events.subject
        touched = np.any([each.what.rows for each in parts], axis=0)
        shown = np.concatenate([each.shown for each in parts])
        unseen = np.concatenate([each.hidden for each in parts])
        own = np.isin(owner, subjects[np.append(shown, unseen)]) | self._found.undetermined[owner]
        chosen = np.flatnonzero(touched & own)
        rows = chosen[np.argsort(self._record[chosen])]
        index, used = self._record[rows], made.problem.scoring.bound[rows]
        how = wording(records, index, made.mistake, used, self._bound[rows])
        message = (
            f"The results of {count(len(shown), 'subject')} are those of a likelihood that scores "
            f"{some_records(records, index)} {how}."
        )
        severity = Severity.ERROR if made.mistake.added > NEGLIGIBLE else None
        rivals = (rival.mistake.rule for each in parts for rival in each.rivals)
        return Cause(
            message, index, severity, "fit", also_fits=other_rules(made.mistake.rule, rivals)
        )
