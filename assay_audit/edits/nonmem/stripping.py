"""Taking out what a model does for BQL records, so that it scores each record as measured.

Statements are turned into comments, and none is deleted.
"""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
from lark import Token

from assay_audit.core.arrays import Bools, Floats, gather, inverted
from assay_audit.edits.edit import Edit, Span, applied
from assay_audit.edits.nonmem.statements import Written, statements_of
from assay_audit.fits.nonmem.control.expressions import subtrees
from assay_audit.fits.nonmem.control.stream import read_control
from assay_audit.fits.nonmem.control.text import Node, upper
from assay_audit.fits.nonmem.probing.recording import ProbedStream
from assay_audit.model import flow
from assay_audit.model.syntax import Assign, Call, Expression, Function, If, Number, Statement
from assay_audit.model.trace import trace

_LOGIC = (Function.AND, Function.OR, Function.NOT)
_RESERVED = ("Y", "F_FLAG", "MDVRES", "YLO", "YUP", "DV_LOQ", "CDF_L")


def stripped(code: ProbedStream) -> str:
    control, translator = code.study.dataset.control, code.probed.bench.coded.translator
    statements = statements_of(control, translator)
    resolver = _Resolver(_settled_tests(code))
    for each in statements:
        resolver.take(each)
    text = applied(control.source.text, resolver.edits)
    while edits := _tidied(code, text, resolver.gone):
        text = applied(text, edits)
    return text


def _atoms(condition: Expression) -> Iterator[Expression]:
    if isinstance(condition, Call) and condition.function in _LOGIC:
        yield from (atom for each in condition.arguments for atom in _atoms(each))
    else:
        yield condition


def _as_quantified(code: ProbedStream, rows: Bools) -> dict[str, Floats]:
    """The items as they would be if these rows held measurements."""
    probed, records = code.probed, code.recorded.records
    columns, record = probed.events.columns, inverted(code.recorded.event_rows, len(rows))
    measured, bql = gather(records.quantified, record, False), gather(records.bql, record, False)
    changes = {name: np.where(rows, x, columns[name]) for name, x in probed.branch.changes.items()}
    flag = records.roles.get("status", "")
    if measured.any() and flag in columns and flag not in changes:
        changes[flag] = np.where(bql, pd.Series(columns[flag][measured]).mode()[0], columns[flag])
    if measured.any() and "DV" not in changes:
        changes["DV"] = np.where(bql, columns["DV"][measured].max(), columns["DV"])
    return changes


def _settled_tests(code: ProbedStream) -> dict[Span, bool]:
    """The comparisons of a status that come out the same on every measurement."""
    probed, study, records = code.probed, code.study, code.recorded.records
    coded, counted = probed.bench.coded, study.counted[study.rows]
    above = gather(records.above, inverted(code.recorded.event_rows, len(counted)), False)
    changes = _as_quantified(code, counted & ~above)
    links = flow.sources((*coded.model.setup, *coded.model.observation))
    deciders, spans = {*changes, records.roles.get("status", "")}, dict[str, tuple[Span, bool]]()

    def watched(statements: Iterable[Statement]) -> Iterator[Statement]:
        for each in statements:
            if not isinstance(each, If):
                yield each
                continue
            chooses = not flow.assigned([each]).isdisjoint(_RESERVED)
            for atom in _atoms(each.condition):
                read, span = flow.reachable(links, flow.names_in(atom)), coded.translator.span(atom)
                if (
                    span
                    and read & deciders
                    and read - links.keys() <= probed.events.columns.keys() | coded.inputs
                ):
                    spans[name := f"test {len(spans)}"] = span, chooses
                    yield Assign(name, atom)
            yield replace(each, then=(*watched(each.then),), otherwise=(*watched(each.otherwise),))

    body = (*watched(coded.model.observation),)
    model = replace(coded.model, observation=(*(Assign(x, Number(np.nan)) for x in spans), *body))
    before, after = (
        trace(model, probed.bench.parameters, events, None, spans).values
        for events in (probed.events, probed.events.with_columns(changes))
    )
    settled = {}
    for name, (span, chooses) in spans.items():
        was, now = (
            {*(x[counted & ~np.isnan(x)] != 0).tolist()} for x in (before[name], after[name])
        )
        if len(now) == 1 and (chooses or was != now):
            settled[span] = now.pop()
    return settled


@dataclass
class _Block:
    is_dead: bool = False
    """Its present clause never runs."""
    is_open: bool = False
    """One of its conditions stands."""
    is_decided: bool = False
    """An earlier clause always runs."""


@dataclass
class _Resolver:
    settled: Mapping[Span, bool]
    edits: list[Edit] = field(default_factory=list)
    gone: set[str] = field(default_factory=set)
    """The variables of the statements that were taken out."""
    _blocks: list[_Block] = field(default_factory=list)

    def _simplified(self, each: Written, node: Node) -> bool | str:
        sign = upper(next((x for x in node.children if isinstance(x, Token)), ""))
        if node.data != "group" and sign not in (".AND.", ".OR.", ".NOT."):
            return self.settled.get(each.span_of(node), each.text_of(node))
        parts = [self._simplified(each, x) for x in subtrees(node)]
        if parts == [each.text_of(x) for x in subtrees(node)]:
            return each.text_of(node)
        if len(parts) == 1:
            inner = parts[0]
            if isinstance(inner, bool):
                return inner != (sign == ".NOT.")
            return f"({inner})" if node.data == "group" else f"{sign}{inner}"
        if (sign == ".OR.") in parts:
            return sign == ".OR."
        return sign.join(x for x in parts if isinstance(x, str)) or sign == ".AND."

    def _drop(self, each: Written) -> None:
        self.edits.append(each.commented())
        self.gone.add(each.target)

    def take(self, each: Written) -> None:
        if each.kind in ("if_then", "do_while"):
            self._blocks.append(_Block())
        is_part = each.kind not in ("assignment", "command", "guarded")
        if any(block.is_dead for block in self._blocks[: -1 if is_part else None]):
            self._drop(each)
        elif each.kind in ("if_then", "else_if", "otherwise"):
            self._clause(each, self._blocks[-1])
        elif (each.kind == "end_if" and not self._blocks[-1].is_open) or each.target == "YLO":
            self._drop(each)
        elif each.kind == "guarded":
            self._guarded(each)
        if each.kind in ("end_if", "end_do"):
            self._blocks.pop()

    def _guarded(self, each: Written) -> None:
        condition, body = subtrees(each.tree)
        if (test := self._simplified(each, condition)) is False:
            self._drop(each)
        elif test is True:
            self.edits.append(Edit((each.span[0], each.span_of(body)[0]), ""))
        elif test != each.text_of(condition):
            self.edits.append(Edit(each.span_of(condition), test))

    def _clause(self, each: Written, block: _Block) -> None:
        condition = next(iter(subtrees(each.tree)), None)
        test = not block.is_decided and (condition is None or self._simplified(each, condition))
        block.is_dead, block.is_decided = test is False, block.is_decided or test is True
        if test is False or (test is True and not block.is_open):
            self._drop(each)
        elif test is True:
            self.edits += [Edit(each.span, "ELSE")] * (condition is not None)
        elif condition and (
            test != each.text_of(condition) or block.is_open != (each.kind == "else_if")
        ):
            self.edits.append(Edit(each.span, f"{'ELSE ' * block.is_open}IF ({test}) THEN"))
        block.is_open |= isinstance(test, str)


def _tidied(code: ProbedStream, text: str, gone: set[str]) -> list[Edit]:
    """Take out what served the old branch alone, and define what a table still asks for."""
    old = code.study.dataset.control
    control = read_control(replace(old.source, text=text))
    translator = replace(code.probed.bench.coded.translator, source=control.source)
    statements, upstream = statements_of(control, translator), code.probed.bench.upstream
    others = [upper(x.body) for x in control.records if x.name not in ("ERROR", "PRED", "PROBLEM")]
    reads = [upper(each.text_of(each.tree)).replace(each.target, "", 1) for each in statements]
    mentioned = set(re.findall(r"\w+", " ".join([*others, *reads])))
    unused = [
        each
        for each in statements
        if each.target.isidentifier() and each.target in upstream - mentioned - {*_RESERVED}
    ]
    assigned = {each.target for each in statements} | flow.assigned(
        code.probed.bench.coded.model.setup
    )
    lacking = sorted(gone & mentioned - assigned - {*_RESERVED, *code.study.dataset.labels})
    start = statements[0].span[0]
    defined = [Edit((start, start), "".join(f"{name} = 0\n" for name in lacking))]
    return [each.commented() for each in unused] or defined * bool(lacking)
