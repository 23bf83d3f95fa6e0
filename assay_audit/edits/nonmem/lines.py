"""Finding the parts of a control stream by the values that they compute, and editing them."""

import re
from collections.abc import Iterable
from functools import cached_property

from assay_audit.core.arrays import Bools, Floats, gather, inverted
from assay_audit.edits.edit import Correction, Edit, Span
from assay_audit.edits.nonmem.phrasing import Phrasing
from assay_audit.fits.nonmem.probing.bench import Seen, same
from assay_audit.fits.nonmem.probing.recording import ProbedStream
from assay_audit.fits.nonmem.probing.sites import CDFS, Role, Site
from assay_audit.model import flow
from assay_audit.model.syntax import Call, Expression


def bracketed(text: str) -> str:
    is_single = re.fullmatch(r"[\w.]*(\([^()]*(\([^()]*\))?\))?", text)
    return text if is_single else f"({text})"


class Lines:
    """A row is one that NONMEM gets."""

    def __init__(self, code: ProbedStream, right: Floats) -> None:
        """`right` has every record's right limit, on the scale of the value column."""
        study, probed, recorded = code.study, code.probed, code.recorded
        self._study, self._probed, self._recorded = study, probed, recorded
        self.source, self._scale = study.dataset.control.source, recorded.records.scale
        self._record = inverted(recorded.event_rows, len(probed.events))
        self._wanted = gather(right, self._record)
        self._sites = {name: s for name, s in probed.bench.sites.by_name.items() if s.span}
        self._seen, self._found = probed.censored_view, probed.treatments
        self._phrasing = Phrasing(study, probed, self._scale)

    def _rows(self, records: Bools) -> Bools:
        return gather(records, self._record, False)

    def _feeding(self, rows: Bools, seen: Seen | None = None) -> list[Site]:
        """The sites that all these rows pass, in the order of the code."""
        return [s for s in self._sites.values() if (seen or self._seen).feeds(s.name)[rows].all()]

    def _equal(self, sites: Iterable[Site], value: Floats, rows: Bools) -> list[Site]:
        return [s for s in sites if same(self._seen.value(s.name), value, 1e-6)[rows].all()]

    def _text(self, site: Site) -> str:
        assert site.span
        return self.source.text[slice(*site.span)]

    def _line(self, site: Site) -> int:
        assert site.span
        return self.source.line(site.span[0])

    def _statement(self, site: Site) -> Span:
        """The lines of a site, without the blanks round them."""
        assert site.span
        first, last = self.source.whole_lines(*site.span)
        text = self.source.text[first:last]
        return last - len(text.lstrip()), first + len(text.rstrip())

    def _mend(
        self, site: Site | None, replacement: str | None = None, before: Iterable[str] = ()
    ) -> Correction | None:
        """Blame a site, replace it, and put some statements before its own."""
        if site is None or site.span is None:
            return None
        if not replacement:
            return Correction(site.span)
        text, (start, end) = self.source.text, site.span
        in_brackets = text[:start].rstrip().endswith("(") and text[end:].lstrip().startswith(")")
        if site.role in (Role.PART, Role.DIVISOR) and not in_brackets:
            replacement = bracketed(replacement)
        first, lines = self._statement(site)[0], "".join(f"{each}\n" for each in before)
        inserted = [Edit((first, first), lines)] if lines else []
        return Correction(site.span, (*inserted, Edit(site.span, replacement)))

    def _written(self, site: Site) -> str:
        return self.source.text[slice(*self._statement(site))]

    def _restate(self, site: Site, *lines: str) -> Correction:
        """Replace the whole statement that holds a site."""
        assert site.span
        return Correction(site.span, (Edit(self._statement(site), "\n".join(lines)),))

    def _commonest(
        self, rows: Bools, sites: Iterable[Site], seen: Seen | None = None
    ) -> Site | None:
        """The last of the sites that most of these rows pass."""

        def passing(site: Site) -> int:
            return int((seen or self._seen).feeds(site.name)[rows].sum())

        return max(filter(passing, reversed(list(sites))), key=passing, default=None)

    def _response(self, rows: Bools) -> Site | None:
        return self._commonest(rows, self._assigning("Y"), self._probed.branch.coded.seen)

    def _assigning(self, name: str) -> list[Site]:
        return [s for s in self._sites.values() if s.target == name and s.role is Role.WHOLE]

    def _cdf(self, rows: Bools) -> Site | None:
        return self._commonest(rows, (s for s in self._sites.values() if s.function in CDFS))

    @cached_property
    def _probabilities(self) -> set[str]:
        """The names whose value comes from a call of the CDF."""
        cdfs = (site.name for site in self._sites.values() if site.function in CDFS)
        return flow.reachable(flow.reversed_links(self._probed.bench.links), cdfs)

    def _parts(self, site: Site) -> list[Site]:
        return [self._sites[name] for name in site.parts if name in self._sites]

    def _operands(self, site: Site) -> dict[str, Expression]:
        """By their text, which for these need not be a site's."""
        written = site.written.arguments if isinstance(site.written, Call) else ()
        spans = ((self._probed.bench.coded.translator.span(each), each) for each in written)
        return {self.source.text[slice(*span)]: each for span, each in spans if span}
