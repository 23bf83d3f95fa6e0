"""The code and the estimation options that score BQL records by a method."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from assay_audit.core.findings import BqlMethod
from assay_audit.edits.edit import Edit, applied
from assay_audit.edits.nonmem.moments import MEAN, SD, moment_edits
from assay_audit.edits.nonmem.statements import statements_of
from assay_audit.fits.nonmem.control.estimation import read_estimation, steps_of
from assay_audit.fits.nonmem.control.stream import Control, read_control
from assay_audit.fits.nonmem.control.text import Source
from assay_audit.fits.nonmem.probing.recording import ProbedStream
from assay_audit.model import flow
from assay_audit.model.model import Form

CENSORING = ("M3", "M4")


@dataclass(frozen=True)
class Items:
    """How the code reads a record's status and limit."""

    is_bql: str
    limit: str
    """On the scale of DV."""


def with_method(code: ProbedStream, method: BqlMethod, items: Items) -> str:
    """The code scores every record as measured, unless it weighs them by their flags."""
    control, coded = code.study.dataset.control, code.probed.bench.coded
    form = read_estimation(control).form
    if method not in (*CENSORING, "M7+") and not (code.treatments.censored.any() and form):
        return control.source.text
    statements = statements_of(control, coded.translator)
    edits, name = moment_edits(code, statements), ""
    if form:
        body = _written_out(method, items.limit, form, code.probed.branch.normal.two_pi)
    elif method == "M7+":
        name = f"EPS({len(code.probed.bench.parameters.sigma.names) + 1})"
        body = [f"Y = {MEAN} + ({SD} + {items.limit})*{name}"]
    else:
        body = ["F_FLAG = 1", *_probability(method, items.limit, "{}"), "MDVRES = 1"]
        if "F_FLAG" not in flow.always_assigned(coded.model.observation[3:]):
            edits.append(Edit((statements[0].span[0],) * 2, f"F_FLAG = 0\n{statements[0].indent}"))
    block = [f"; BQL records: {method}", f"IF ({items.is_bql}) THEN", *(f"  {x}" for x in body)]
    if method == "M4" and not form:
        block += [f"ELSE IF ({items.limit}.GT.0) THEN", "  YLO = 0"]
    edits.append(statements[-1].followed_by(*block, "ENDIF", indent=""))
    if name:
        edits.append(_after(control, "SIGMA", "\n$SIGMA 1 FIX ; BQL records under M7+"))
    text = applied(control.source.text, edits)
    return with_laplace(Source(control.source.path, text)) if method in CENSORING else text


def _probability(method: BqlMethod, limit: str, shape: str) -> list[str]:
    under = f"PHI(({limit} - {MEAN})/{SD})"
    if method == "M3":
        return [f"Y = {shape.format(under)}"]
    return [
        f"BQL_P0 = PHI(-{MEAN}/{SD})",
        f"Y = {shape.format(f'({under} - BQL_P0)/(1 - BQL_P0)')}",
    ]


def _written_out(method: BqlMethod, limit: str, form: Form, two_pi: float) -> list[str]:
    is_logged = form is Form.MINUS_2_LOG_LIKELIHOOD
    if method in CENSORING:
        return _probability(method, limit, "-2*LOG({})" if is_logged else "{}")
    sd = f"({SD} + {limit})" if method == "M7+" else SD
    constant = "1.8378770664 + " * round(two_pi)
    minus2ll = f"{constant}2*LOG({sd}) + ((DV - {MEAN})/{sd})**2"
    return [f"Y = {minus2ll}" if is_logged else f"Y = EXP(-0.5*({minus2ll}))"]


def _after(control: Control, name: str, text: str) -> Edit:
    """At the end of a record's last line of text."""
    record = control.all(name)[-1]
    end = (control.source.text + "\n").index("\n", record.start + len(record.body.rstrip()))
    return Edit((end, end), text)


def with_laplace(source: Source) -> str:
    """A likelihood of the user's needs Laplace's method, and that needs second derivatives."""
    control = read_control(source)
    return applied(source.text, _laplace(control))


def _laplace(control: Control) -> Iterator[Edit]:
    def found(record_name: str, pattern: str) -> Iterator[tuple[int, int]]:
        for record in control.all(record_name):
            for each in re.finditer(pattern, record.body, re.IGNORECASE):
                yield record.start + each.start(), record.start + each.end()

    for span in found("ESTIMATION", r"\bMET\w*\s*=?\s*(0|ZER\w*)\b"):
        yield Edit(span, "METHOD=1")
    yield from (Edit(span, "") for span in found("ESTIMATION", r"\bNOLAP\w*"))
    for at, record in enumerate(steps_of(control)):
        method = " METHOD=1" * (not at and not record.find("METHOD"))
        laplace = " LAPLACE" * (
            not record.find("LAPLACIAN", "LAPLACE") and (not at or bool(record.find("METHOD")))
        )
        end = record.start + len(record.body.rstrip())
        yield from [Edit((end, end), method + laplace)] * bool(method + laplace)
    for record in control.all("ABBREVIATED"):
        if re.fullmatch(r"(?i)\s*DERIV2\s*=\s*NO\s*", record.body):
            start = control.source.text.rindex("$", 0, record.start)
            yield Edit((start, start), "; ")
        elif option := re.search(r"(?i)\bDERIV2\s*=\s*NO\b", record.body):
            yield Edit((record.start + option.start(), record.start + option.end()), "")
