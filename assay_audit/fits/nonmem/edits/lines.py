"""Finding the parts of a control stream by the values that they compute, and quoting them."""

import re
from collections.abc import Iterable
from functools import cached_property

import numpy as np

from assay_audit.core.arrays import Bools, Floats, Ints
from assay_audit.core.findings import CodeQuote
from assay_audit.fits.nonmem.control import flow
from assay_audit.fits.nonmem.data.events import Study
from assay_audit.fits.nonmem.edits.phrasing import Phrasing
from assay_audit.fits.nonmem.probing.bench import Seen, same
from assay_audit.fits.nonmem.probing.probe import Probed
from assay_audit.fits.nonmem.probing.recording import Recorded
from assay_audit.fits.nonmem.probing.sites import CDFS, Role, Site
from assay_audit.model.syntax import Call, Expression


def bracketed(text: str) -> str:
    is_single = re.fullmatch(r"[\w.]*(\([^()]*(\([^()]*\))?\))?", text)
    return text if is_single else f"({text})"


class Lines:
    """A row is one that NONMEM gets, and an index is into the records."""

    def __init__(self, study: Study, probed: Probed, recorded: Recorded) -> None:
        self._study, self._probed, self._recorded = study, probed, recorded
        self._source, self._scale = study.dataset.control.source, recorded.records.scale
        self._sites = {name: s for name, s in probed.bench.sites.by_name.items() if s.span}
        self._seen, self._found = probed.censored_view, probed.treatments
        self._phrasing = Phrasing(study, probed, self._scale)

    def _rows(self, index: Ints | Bools) -> Bools:
        rows = np.zeros(len(self._found.way) + 1, bool)
        rows[self._recorded.event_rows[index]] = True
        return rows[:-1]

    def _by_row(self, values: Floats) -> Floats:
        rows = np.full(len(self._found.way) + 1, np.nan)
        rows[self._recorded.event_rows] = values
        return rows[:-1]

    def _feeding(self, rows: Bools, seen: Seen | None = None) -> list[Site]:
        """The sites that all these rows pass, in the order of the code."""
        return [s for s in self._sites.values() if (seen or self._seen).feeds(s.name)[rows].all()]

    def _equal(self, sites: Iterable[Site], value: Floats, rows: Bools) -> list[Site]:
        return [s for s in sites if same(self._seen.value(s.name), value, 1e-6)[rows].all()]

    def _text(self, site: Site) -> str:
        assert site.span
        return self._source.text[slice(*site.span)]

    def _line(self, site: Site) -> int:
        assert site.span
        return self._source.line(site.span[0])

    def _quote(
        self, site: Site | None, replacement: str | None = None, before: Iterable[str] = ()
    ) -> CodeQuote | None:
        if site is None or site.span is None:
            return None
        text, (start, end) = self._source.text, site.span
        first, last = self._source.whole_lines(start, end)
        isbracketed = text[:start].rstrip().endswith("(") and text[end:].lstrip().startswith(")")
        if replacement and site.role in (Role.PART, Role.DIVISOR) and not isbracketed:
            replacement = bracketed(replacement)
        corrected = replacement and "\n".join(
            [*before, (text[first:start] + replacement + text[end:last]).strip()]
        )
        written = text[first:last].strip()
        return CodeQuote(
            file=str(self._source.path),
            line=self._source.line(start),
            text=written,
            corrected=corrected if corrected and corrected != written else None,
        )

    def _commonest(
        self, rows: Bools, sites: Iterable[Site], seen: Seen | None = None
    ) -> Site | None:
        """The last of the sites that most of these rows pass."""

        def passing(site: Site) -> int:
            return int((seen or self._seen).feeds(site.name)[rows].sum())

        return max(filter(passing, reversed(list(sites))), key=passing, default=None)

    def _response(self, rows: Bools) -> Site | None:
        sites = [s for s in self._sites.values() if s.target == "Y" and s.role is Role.WHOLE]
        return self._commonest(rows, sites, self._probed.branch.coded.seen)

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
        return {self._source.text[slice(*span)]: each for span, each in spans if span}
