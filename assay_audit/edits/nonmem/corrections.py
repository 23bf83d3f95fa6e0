"""The line of code behind a finding, and that line put right."""

import re
from collections.abc import Callable
from functools import partial

import numpy as np

from assay_audit.analysis.cause import Part
from assay_audit.core.arrays import Bools, Ints
from assay_audit.data.scales import to_concentration
from assay_audit.edits.edit import Correction
from assay_audit.edits.nonmem.lines import Lines, bracketed
from assay_audit.edits.nonmem.phrasing import logged
from assay_audit.fits.nonmem.control.estimation import read_estimation
from assay_audit.fits.nonmem.probing.bench import same
from assay_audit.fits.nonmem.probing.sites import LOGS, Role, Site
from assay_audit.fits.treatments import SAME_LIMIT, SAME_SD, Way
from assay_audit.model import flow
from assay_audit.model.model import Form
from assay_audit.model.syntax import Function, Number

_TINY, _HARMLESS_OFFSET = "1E-12", "1E-30"


class Corrections(Lines):
    def of(self, part: Part, index: Ints) -> Correction | None:
        """For the records `index`."""
        if part is Part.EXCLUSION:
            return self._exclusion(index)
        corrections: dict[Part, Callable[[Bools], Correction | None]] = {
            Part.LIMIT: self._limit,
            Part.SCALE: partial(self._limit, rescale=True),
            Part.SECOND_LOGARITHM: self._second_logarithm,
            Part.BRANCH: self._branch,
            Part.THRESHOLD: self._threshold,
            Part.PROBABILITY: self._probability,
            Part.SD: self._sd,
            Part.TAIL: self._tail,
            Part.CONSTANT: self._constant,
            Part.FLOOR: lambda _: self._without("YLO"),
            Part.CEILING: lambda _: self._without("YUP"),
            Part.GUARD: self._guard,
            Part.MEAN_FLOOR: self._mean_floor,
            Part.SD_FROM_VALUE: self._reader_of_value,
            Part.FORM: lambda _: self._mend(next(reversed(self._assigning("F_FLAG")), None)),
        }
        with np.errstate(all="ignore"):  # Values that are not finite simply match nothing.
            return corrections[part](np.isin(self._record, index))

    def _limit(self, rows: Bools, *, rescale: bool = False) -> Correction | None:
        if np.isnan(self._found.limit[rows]).all():
            return self._truncation()
        used, feeding = self._found.limit, self._feeding(rows)
        holders = self._equal(feeding, used, rows)
        if not holders:
            sites = self._sites.values()
            passed = (s for s in sites if self._equal([s], used, rows & self._seen.feeds(s.name)))
            return self._mend(self._commonest(rows, passed) or self._cdf(rows))
        if rescale:
            return self._logarithm_on_several_lines(rows) or self._rescaled(holders, rows)
        unlogged = self._equal(feeding, to_concentration(used, self._scale), rows)
        site = (unlogged or holders)[0]
        return self._with_limit(site, self._seen.feeds(site.name), as_concentration=bool(unlogged))

    def _with_limit(
        self, site: Site, rows: Bools, as_concentration: bool = False
    ) -> Correction | None:
        """Give a site the right limit on all the rows that pass it."""
        rows = rows & ~np.isnan(self._wanted)
        if not rows.any():
            return self._mend(site)
        if text := self._phrasing.limit(self._wanted, rows, as_concentration=as_concentration):
            return self._mend(site, text)
        cases = self._phrasing.limit_cases(
            self._wanted, rows, "QLIMIT", as_concentration=as_concentration
        )
        return self._mend(site, "QLIMIT" if cases else None, cases)

    def _rescaled(self, holders: list[Site], rows: Bools) -> Correction | None:
        logs = [site for site in holders if site.function in LOGS]
        whole = [site for site in holders if site.role is Role.WHOLE]
        site = (logs or whole or holders)[-1]
        within = [self._sites[name] for name in site.parts if name in self._sites and logs] + [site]
        for each in within:
            value = self._seen.value(each.name)
            if same(value, self._wanted, SAME_LIMIT)[rows].all():
                return self._mend(site, self._text(each))
            if same(value, to_concentration(self._wanted, self._scale), SAME_LIMIT)[rows].all():
                return self._mend(site, logged(self._text(each), self._scale))
        return self._with_limit(site, self._seen.feeds(site.name))

    def _logarithm_on_several_lines(self, rows: Bools) -> Correction | None:
        """Where each assay has a line of its own."""
        logs = {
            s: rows & self._seen.feeds(s.name) for s in self._sites.values() if s.function in LOGS
        }
        sites = [
            s for s, own in logs.items() if own.any() and self._equal([s], self._found.limit, own)
        ]
        found = [each for s in sites if (each := self._rescaled([s], logs[s]))]
        if len(found) < 2:
            return None
        return Correction(found[0].span, tuple(edit for each in found for edit in each.edits))

    def _second_logarithm(self, rows: Bools) -> Correction | None:
        for site in (s for s in self._sites.values() if s.function in LOGS):
            for part in self._parts(site):
                if (self._seen.value(part.name)[0, rows] < 0).any():
                    return self._mend(site, self._text(part))
        return None

    def _mean_floor(self, rows: Bools) -> Correction | None:
        late = (s for s in self._probed.bench.sites.late if s.span)
        floors = (s for s in late if s.function is Function.MAX or s.role is Role.TEST)
        predicted = (s for s in floors if not s.reads <= self._study.dataset.positions.keys())
        if (site := next(predicted, None)) is None:
            return self._mend(self._cdf(rows))
        if site.function is not Function.MAX:
            is_one_line = not re.search(r"(?i)\bTHEN\b", self._written(site))
            return (
                self._restate(site, f"; {self._written(site)}") if is_one_line else self._mend(site)
            )
        parts = (
            x for x in self._parts(site) if not x.reads <= self._study.dataset.positions.keys()
        )
        return self._mend(site, next(map(self._text, parts), None))

    def _reader_of_value(self, rows: Bools) -> Correction | None:
        readers = (s for s in self._feeding(rows) if "DV" in s.reads and s.role is Role.WHOLE)
        return self._mend(next(readers, None) or self._cdf(rows))

    def _threshold(self, rows: Bools) -> Correction | None:
        """The comparison of DV that chooses the branch."""
        deciding = self._probed.bench.deciding
        tests = (s for s in self._sites.values() if s.role is Role.TEST and s.name in deciding)
        if (site := next((s for s in tests if "DV" in s.reads), None)) is None:
            return self._mend(self._response(rows))
        limit = self._phrasing.limit(self._wanted, self._found.censored & ~np.isnan(self._wanted))
        test = re.match(r"(?i)DV\s*(\.[LG][TE]\.|[<>]=?)\s*", self._text(site))
        return self._mend(site, test[0] + limit if test and limit else None)

    def _without(self, bound: str) -> Correction | None:
        sites = self._assigning(bound)
        return self._restate(sites[0], f"; {self._written(sites[0])}") if sites else None

    def _truncation(self) -> Correction | None:
        sites = self._assigning("YLO")
        if len(sites) != 1:
            return self._mend(sites[-1] if sites else None)
        return self._with_limit(sites[0], self._found.way == Way.MEASURED)

    def _sd(self, rows: Bools) -> Correction | None:
        normal = self._probed.branch.normal
        feeding = self._feeding(rows)
        late = {site.name for site in self._probed.bench.sites.late}
        own = [s for s in feeding if s.name in late and not normal.seen.feeds(s.name)[rows].any()]
        used = normal.moments(normal.seen)[1][0] * self._found.sd_ratio
        holders = [
            s
            for s in feeding
            if np.allclose(
                np.abs(self._seen.value(s.name)[0, rows]), used[rows], rtol=2 * SAME_SD, atol=0
            )
        ]
        divisors = [s for s in holders if s.role is Role.DIVISOR and (s in own or normal.densities)]
        if not divisors:
            return self._mend(self._cdf(rows) or self._response(rows))
        site = divisors[-1]
        passing = self._seen.feeds(site.name) & self._found.censored
        text = self._phrasing.sd(passing, self._line(site), {})
        definitions = [s for s in holders if s in own and s.role is Role.WHOLE]
        if definitions and not (text and text.isidentifier()):
            site = definitions[0]
            passing = self._seen.feeds(site.name) & self._found.censored
            if self._found.uses_variance[passing].all():
                return self._mend(site, f"SQRT({self._text(site)})")
            text = self._phrasing.sd(passing, self._line(site), {})
        return self._mend(site, text)

    def _tail(self, rows: Bools) -> Correction | None:
        subtractions = (s for s in self._feeding(rows) if s.function is Function.SUBTRACT)
        differences = [(s, *parts) for s in subtractions if len(parts := self._parts(s)) == 2]
        for site, left, right in differences:
            if left.written == Number(1) and right.name in self._probabilities:
                return self._mend(site, self._text(right))
        cdf = self._cdf(rows)
        for site, left, right in differences:
            if self._equal([right], self._found.limit, rows):
                return self._mend(site, f"{self._text(right)} - {bracketed(self._text(left))}")
        if cdf is None or not (argument := self._parts(cdf)):
            return self._mend(cdf)
        text = self._text(argument[0])
        is_negated = argument[0].function is Function.NEGATE
        return self._mend(argument[0], text[1:] if is_negated else f"-{bracketed(text)}")

    def _adjusted(self, site: Site) -> str | None:
        """The text of the one operand that is a probability."""
        kept = [
            text
            for text, operand in self._operands(site).items()
            if "PHI(" in text.upper() or flow.names_in(operand) & self._probabilities
        ]
        is_logged = any("LOG" in text.upper().partition("PHI(")[0] for text in kept)
        return kept[0] if len(kept) == 1 and not is_logged else None

    def _constant(self, rows: Bools) -> Correction | None:
        """The line that adds to, scales or floors a probability."""
        offset = np.fmax.reduce(self._found.offset[rows])
        functions = [Function.ADD] if offset > 0 else [Function.MAX]
        if not np.isnan(self._found.factor[rows]).all():
            functions = [Function.MULTIPLY, Function.DIVIDE]
        for site in self._feeding(rows):
            if site.function in functions and (probability := self._adjusted(site)):
                if site.function is not Function.ADD:
                    return self._mend(site, probability)
                is_harmless = offset <= float(_HARMLESS_OFFSET)
                return self._mend(
                    site, None if is_harmless else f"{probability} + {_HARMLESS_OFFSET}"
                )
        floors = (
            s
            for s in self._sites.values()
            if s.target in self._probabilities and not s.reads and s.role is Role.WHOLE
        )
        floor = next(floors, None)
        return self._mend(floor, "1E-300") if floor else self._mend(self._response(rows))

    def _guard(self, rows: Bools) -> Correction | None:
        normal = self._probed.branch.normal
        logs = (
            s for s in self._probed.bench.sites.late if s.span and s.function in LOGS and s.reads
        )
        log = self._commonest(rows, logs, normal.seen)
        if log is None or not (parts := self._parts(log)):
            return self._mend(log)
        assert log.function
        terms = (
            self._operands(parts[0]) if parts[0].function in (Function.ADD, Function.MAX) else {}
        )
        if prediction := next((text for text, each in terms.items() if flow.names_in(each)), ""):
            return self._mend(parts[0], f"{prediction} + {_TINY}")
        if log.role is Role.WHOLE and re.match(r"(?i)IF\s*\(", self._written(log)):
            right = f"{log.function.name}({self._text(parts[0])} + {_TINY})"
            return self._restate(log, f"{log.target} = {right}")
        others = (s for s in self._sites.values() if s.role is Role.WHOLE and not s.reads)
        for site in others:
            if site.target == log.target or site.target in log.reads:
                is_logged = site.target == log.target
                return self._mend(site, f"{log.function.name}({_TINY})" if is_logged else _TINY)
        return self._mend(log)

    def _likelihood(self, rows: Bools, line: int) -> tuple[str | None, list[str]]:
        """The right expression for Y on censored rows, and the statements that it needs."""
        normal, changes = self._probed.branch.normal, self._probed.branch.changes
        rows = rows & ~np.isnan(self._wanted)
        if not rows.any():
            return None, []
        mean = self._phrasing.variable(normal.moments(normal.seen)[0], rows, line, changes)
        sd = self._phrasing.sd(rows, line, changes)
        limit = self._phrasing.limit(self._wanted, rows) or self._phrasing.variable(
            self._wanted, rows, line, {}
        )
        cases = [] if limit else self._phrasing.limit_cases(self._wanted, rows, "QLIMIT")
        if not (mean and sd and (limit or cases)):
            return None, []
        text = f"PHI(({limit or 'QLIMIT'} - {mean})/{bracketed(sd)})"
        is_logged = (
            self._probed.branch.coded.seen.traces[0].form[rows] == Form.MINUS_2_LOG_LIKELIHOOD
        ).all()
        return f"-2*LOG({text})" if is_logged else text, cases

    def _probability(self, rows: Bools) -> Correction | None:
        if (site := self._response(rows)) is None:
            return None
        passing = self._probed.branch.coded.seen.feeds(site.name) & (
            self._found.way != Way.LEFT_OUT
        )
        if (passing & ~rows & (self._found.way == Way.MEASURED)).any():
            return self._mend(site)
        return self._mend(site, *self._likelihood(passing, self._line(site)))

    def _branch(self, rows: Bools) -> Correction | None:
        """The test that sends records the wrong way or, where there is none, the line of Y."""
        bench, records = self._probed.bench, self._recorded.records
        deciders = {*self._probed.branch.decider, records.roles.get("status", "DV")} - {""}
        if not self._found.censored.any():
            deciders |= {"DV"}
        if not np.isnan(self._found.substitute[rows]).any():
            return self._probability(rows)
        tests = [
            s
            for s in self._sites.values()
            if s.role is Role.TEST and s.name in bench.deciding and s.reads & deciders
        ]
        values = bench.run_once({}, [site.name for site in tests]).traces[0].values
        in_fit = self._rows(records.in_fit)
        bql = (
            self._rows(
                ~records.quantified if records.above[self._record[rows]].all() else records.bql
            )
            & in_fit
        )
        quantified = self._rows(records.quantified) & in_fit & ~bql
        for site in tests:
            holds = values[site.name] != 0
            censored, measured = (
                holds[each] for each in (self._found.censored, self._found.way == Way.MEASURED)
            )
            # Whether the test, where it holds, leads to the censored branch.
            picks_bql = (censored.mean() if len(censored) else 0.5) > (
                measured.mean() if len(measured) else 0.5
            )
            chosen, others = (bql, quantified) if picks_bql else (quantified, bql)
            if (holds != chosen)[rows].any():
                return self._mend(
                    site,
                    self._phrasing.test(chosen, others, deciders) or self._inclusive(site, rows),
                )
        return self._censoring_block(rows, bql, quantified)

    def _inclusive(self, site: Site, rows: Bools) -> str | None:
        """The comparison with its other treatment of a value that equals the limit."""
        if not same(self._probed.bench.events.columns["DV"], self._found.limit, 1e-6)[rows].all():
            return None
        other = {".LT.": ".LE.", ".GE.": ".GT.", "<": "<=", ">=": ">"}
        other |= {new: old for old, new in other.items()}
        return re.sub(
            r"(?i)\.[LG][TE]\.|[<>]=?", lambda found: other[found[0].upper()], self._text(site)
        )

    def _censoring_block(self, rows: Bools, bql: Bools, quantified: Bools) -> Correction | None:
        if (site := self._response(rows)) is None:
            return None
        written = self._written(site)
        if read_estimation(self._study.dataset.control).form:
            return self._mend(site)
        if (self._found.way[rows] == Way.WITHOUT_ERROR).all():
            return self._restate(site, "F_FLAG = 1", written)
        passing = bql & self._probed.branch.coded.seen.feeds(site.name)
        likelihood, cases = self._likelihood(passing, self._line(site))
        test = self._phrasing.test(bql, quantified, set())
        if not (likelihood and test and re.match(r"(?i)Y\s*=", written)):
            return self._mend(site)
        censored = [f"IF ({test}) THEN", "  F_FLAG = 1", f"  Y = {likelihood}"]
        return self._restate(
            site, *cases, *censored, "ELSE", "  F_FLAG = 0", f"  {written}", "ENDIF"
        )

    def _exclusion(self, index: Ints) -> Correction | None:
        rows, filters = self._recorded.records.position[index], self._study.dataset.exclusions
        places = (each.place for each in filters if each.column and each.rows[rows].any())
        return next((Correction((at, at)) for at in places if at is not None), None)
