"""The data of a run, with the $INPUT and $DATA that read them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from assay_audit.analysis.evidence import Evidence
from assay_audit.analysis.methods.named import one_of_each_series
from assay_audit.analysis.methods.used import before_first_dose
from assay_audit.core.arrays import Bools, Floats
from assay_audit.core.findings import BqlMethod
from assay_audit.data.records import Records
from assay_audit.edits.data import Cells
from assay_audit.edits.edit import Edit, Span, applied
from assay_audit.edits.grid import Grid
from assay_audit.edits.nonmem.moments import Unconvertible
from assay_audit.edits.nonmem.phrasing import logged
from assay_audit.edits.nonmem.scoring import CENSORING, Items
from assay_audit.fits.nonmem.control.stream import Control
from assay_audit.fits.nonmem.control.text import upper
from assay_audit.fits.nonmem.data.dataset import Dataset, data_option
from assay_audit.fits.nonmem.data.filters import CONDITION, Exclusion, fortran_numbers
from assay_audit.fits.nonmem.data.naming import column_positions, role_of
from assay_audit.fits.nonmem.probing.recording import ProbedStream
from assay_audit.fits.treatments import same_limit

_OPTION = re.compile(r"\w+(\s*=\s*\w+)?")
_LIST = re.compile(r"(\w+\s*=?\s*\()([^)]*)\)")


def with_local_files(control: Control, data: str) -> str:
    """So that a run in its new folder reads its own data, and writes nowhere else."""
    option, text = data_option(control), control.source.text
    is_quoted = text[option.place] in "'\""
    span = option.place, option.place + len(option.key) + 2 * is_quoted
    name = data if re.fullmatch(r"[\w.+-]+", data) else f'"{data}"'
    edits = [Edit(span, name)] * (option.key != data)
    for record in control.all("TABLE", "ESTIMATION"):
        for found in re.finditer(r"(?i)\b(?:FIL|MSF)\w*\s*=\s*['\"]?(\S*[/\\])", record.body):
            edits.append(Edit((record.start + found.start(1), record.start + found.end(1)), ""))
    return applied(text, edits)


def with_flags_in_place(dataset: Dataset, names: list[str]) -> str:
    """Each of these items changes places with the one that $INPUT has at its column."""
    text, header = dataset.control.source.text, [upper(x) for x in dataset.header]
    edits: dict[Span, str] = {}
    for name in names:
        if header.index(name) < len(dataset.items):
            pair = (dataset.items[at] for at in (dataset.positions[name], header.index(name)))
            one, other = (_OPTION.match(text, each.place) for each in pair)
            assert one
            assert other
            edits |= {one.span(): other[0], other.span(): one[0]}
    return applied(text, (Edit(*each) for each in edits.items()))


def cells_of(records: Records, dataset: Dataset, read: set[str], grid: Grid) -> Cells:
    return Cells(records, grid, column_positions(dataset, read)[0])


@dataclass
class Conversion:
    """Changes the grid, and gives the control stream that goes with it."""

    evidence: Evidence
    code: ProbedStream
    grid: Grid
    method: BqlMethod
    _edits: list[Edit] = field(default_factory=list)
    _wanted: dict[int, str] = field(default_factory=dict)
    """The columns of the data that $INPUT has yet to name."""

    def __post_init__(self) -> None:
        self._records, self._dataset = self.evidence.records, self.code.study.dataset
        inputs = self.code.probed.bench.coded.inputs
        self._cells = cells_of(self._records, self._dataset, inputs, self.grid)
        self._rule = f"method {self.method}"
        # NONMEM ends an item at a blank, so that what follows a remark has no fixed place.
        kept = [at for at, each in enumerate(self._dataset.items) if not each.dropped]
        self._last_kept, self._added = kept[-1], list[str]()

    def run(self) -> tuple[str, Items]:
        records, method, run = self._records, self.method, self.evidence.fit.run
        limit = records.to_concentration(records.known_limit)
        bql = records.bql & ~records.has_no_limit & ((method == "M1") | ~np.isnan(limit))
        if not bql.any():
            raise Unconvertible("The limit of its BQL records is not known: give --limits.")
        restored = bql & self.code.dropped_as_bql & ~before_first_dose(self.evidence)
        restored &= (method != "M1") & (run is None or run.template_rows >= 0)
        scored = (bql & records.in_fit | restored) & (method != "M1")
        if method == "M6":
            scored &= one_of_each_series(records, scored, scored | records.in_fit, by_period=False)
            restored &= scored
        freed = self._without_filters(restored)
        self._missing(restored, (bql & records.in_fit | freed) & ~scored)
        shares = {"M5": 0.5, "M6": 0.5, "M7": 0, "M7+": 0}
        values = records.to_scale(shares.get(method, 1) * limit)
        valued = (scored | freed) & ~np.isnan(limit)
        self._cells.put(valued, "DV", self._cells.numbers(values[valued]), self._rule)
        needs_items = method in (*CENSORING, "M7+") or bool(self.code.treatments.censored.any())
        is_bql = self._flag(bql, needed=needs_items)
        items = Items(is_bql, self._limit(limit) if needs_items else "")
        return applied(self._dataset.control.source.text, [*self._edits, *self._input()]), items

    def _new_item(self, filler: str, *names: str) -> str:
        taken = {
            *re.findall(r"\w+", upper(self._dataset.control.source.text)),
            *map(upper, self._cells.positions),
        }
        return self._add(next(x for x in names if x not in taken), filler)

    def _add(self, name: str, filler: str) -> str:
        self._added.append(name)
        return self._cells.add(name, filler, self._last_kept + len(self._added))

    def _readable(self, role: str) -> tuple[str, Floats] | None:
        """A column that code can read, with its numbers on the records."""
        name, dataset = self._records.roles.get(role, ""), self._dataset
        if (at := self._cells.positions.get(name)) is None or not re.fullmatch(
            r"[A-Za-z]\w{0,19}", name
        ):
            return None
        values = fortran_numbers(dataset.cells[at]())
        if (
            np.isnan(values[dataset.retained]).any()
            or np.isnan(values[self._records.position]).any()
        ):
            return None
        is_taken = at < len(dataset.items) and not dataset.items[at].dropped
        passed = (dataset.cells[x]().labels for x in range(len(dataset.items), at))
        is_taken |= any(" " in cell.strip() for cells in passed for cell in cells)
        names = {*self.code.probed.bench.links, *dataset.positions}
        is_free = not is_taken and upper(name) not in names
        return (
            (upper(name), values[self._records.position])
            if dataset.positions.get(name) == at or is_free
            else None
        )

    def _use(self, name: str, role: str) -> str:
        if name not in self._dataset.positions:
            self._wanted[self._cells.positions[self._records.roles[role]]] = name
        return name

    def _flag(self, bql: Bools, *, needed: bool) -> str:
        # Without a censored branch, only its name or --map shows a column to be the flag.
        name = self._records.roles.get("status", "")
        is_known = role_of(name) == "status" or "status" in self._records.options.roles
        if is_known and not needed:
            return ""
        if (is_known or self.method in CENSORING) and (found := self._readable("status")):
            ours, theirs = (
                np.unique(found[1][bql]),
                np.unique(found[1][~bql & self._records.in_fit]),
            )
            if not np.isin(ours, theirs).any():
                name = self._use(found[0], "status")
                return ".OR.".join(f"{name}.EQ.{each:g}" for each in ours)
        name = self._new_item("0", "BLQ", "BQL", "BLOQ", "BLQFL", "BLQFN", "ISBLQ")
        self._cells.put(bql, name, "1", self._rule)
        return f"{name}.EQ.1"

    def _limit(self, limit: Floats) -> str:
        records, known = self._records, ~np.isnan(limit)
        if found := self._readable("limit"):
            if same_limit(found[1], limit)[known].all():
                return logged(self._use(found[0], "limit"), records.scale)
            if same_limit(found[1], records.known_limit)[known].all():
                return self._use(found[0], "limit")
        name = self._new_item("0", "LLOQ", "LOQ", "ALLOQ", "BQL_LLOQ")
        self._cells.put(known, name, self._cells.numbers(limit[known]), self._rule)
        return logged(name, records.scale)

    def _missing(self, restored: Bools, left_out: Bools) -> None:
        cells, dataset, study = self._cells, self._dataset, self.code.study
        if left_out.any() and not study.has("MDV"):
            at = cells.positions[self._add("MDV", "0")]
            self.grid.set(dataset.lines[study.evid != 0], at, "MDV", "1", self._rule)
        for name in ("MDV", "EVID"):
            if study.has(name):
                is_set = dataset.numbers(name)[self._records.position] != 0
                cells.put(restored & is_set, name, "0", self._rule)
        if left_out.any():
            cells.put(left_out, "MDV", "1", self._rule)

    def _without_filters(self, restored: Bools) -> Bools:
        """Gives the BQL records that NONMEM now gets. Other rows stay out, by an item of theirs."""
        dataset, position = self._dataset, self._records.position
        comments, *filters = (x for x in dataset.exclusions if x is not dataset.after_estimation)
        commented = restored & comments.rows[position]
        firsts = [
            self.grid.cell(row, 0)[1:] or "." for row in dataset.lines[position[commented]].tolist()
        ]
        self.grid.set(
            dataset.lines[position[commented]], 0, dataset.items[0].name, firsts, self._rule
        )
        gone = [x for x in filters if x.column and x.rows[position[restored]].any()]
        others = [x.rows for x in (comments, *filters) if x not in gone]
        freed = np.any([x.rows for x in gone], axis=0) & ~np.any(others, axis=0)
        self._edits += _filter_edits(dataset, filters, gone)
        records = commented | (freed[position] & self._records.bql)
        freed[position[records]] = False
        if freed.any():
            name = self._new_item("0", "EXCL", "LEFTOUT", "BQL_EXCL")
            self.grid.set(dataset.lines[freed], self._cells.positions[name], name, "1", self._rule)
            self._edits.append(_appended(dataset.control, "DATA", f" IGNORE=({name}.EQ.1)"))
        return records

    def _input(self) -> Iterator[Edit]:
        items, text = self._dataset.items, self._dataset.control.source.text
        old, new = self._wanted, "".join(f" {name}" for name in self._added)
        if last := _OPTION.match(text, items[self._last_kept].place):
            yield Edit((last.end(), last.end()), new)
        for at, name in old.items():
            if at < len(items) and (found := _OPTION.match(text, items[at].place)):
                yield Edit(found.span(), name)
        beyond = range(len(items), max(old, default=-1) + 1)
        if added := "".join(f" {old.get(at, 'DROP')}" for at in beyond):
            yield _appended(self._dataset.control, "INPUT", added)


def _appended(control: Control, name: str, text: str) -> Edit:
    record = control.all(name)[-1]
    end = record.start + len(record.body.rstrip())
    return Edit((end, end), text)


def _filter_edits(
    dataset: Dataset, filters: list[Exclusion], gone: list[Exclusion]
) -> Iterator[Edit]:
    text, places = dataset.control.source.text, {each.place for each in gone}
    options = dataset.control.options("DATA")[1:]
    accepts = any(each.is_("ACCEPT") and each.place in places for each in options)
    for option in options:
        is_accept = option.is_("ACCEPT")
        if (option.place in places or (accepts and is_accept)) and (
            found := _LIST.match(text, option.place)
        ):
            own = [] if is_accept else [x for x in filters if x.place == option.place]
            written = (
                x[0].strip(" ,&\n") for x in CONDITION.finditer(option.index or option.items)
            )
            kept = [each for each, x in zip(written, own, strict=False) if x not in gone]
            yield Edit(found.span(), f"{found[1]}{', '.join(kept)})" if kept else "")
