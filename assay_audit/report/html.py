"""The HTML report, and its short form for a notebook. The markup is in templates/."""

import datetime
import hashlib
from base64 import b64encode
from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined

from assay_audit.core import wording
from assay_audit.core.findings import CheckStatus
from assay_audit.core.results import Assessment
from assay_audit.core.runs import Overview
from assay_audit.core.version import __version__
from assay_audit.report import accounts, estimates, phrases, runs, submission, tables
from assay_audit.report.document import Document
from assay_audit.rules import RULES

MOST_FINDINGS = 100
MOST_WORKED = 400
_LONGEST_TITLE = 110
_MANY_RECORDS = 1000


def to_html(document: Document, date: datetime.date | None = None) -> str:
    """One page that needs no other file. It is dated today, unless a date is given."""
    from assay_audit.report.plots import draw_plots  # matplotlib is slow to load.

    assessment = document.assessment
    findings = assessment.findings[:MOST_FINDINGS]
    usual = "Audit of limits and likelihood" if assessment.fit else "Check of concentration data"
    return _page(
        "report.html",
        document.title or usual,
        date,
        document=document,
        assessment=assessment,
        findings=findings,
        finding_tables=tables.finding_tables(document, findings),
        worked=document.worked[:MOST_WORKED],
        plots=draw_plots(document),
        is_large=len(document.records) > _MANY_RECORDS,
    )


def to_index(overview: Overview, title: str | None, date: datetime.date | None = None) -> str:
    return _page(
        "index.html", title or "Audit of the runs", date, assessment=overview, is_large=False
    )


def _page(template: str, title: str, date: datetime.date | None, **content: object) -> str:
    environment = _environment()
    # As escapes, no character of a title can end the string, or the style, that holds it.
    escaped = "".join(f"\\{ord(each):06x}" for each in phrases.shortened(title, _LONGEST_TITLE))
    style = environment.get_template("report.css").render(title=escaped)
    script = environment.get_template("tables.js").render()
    return environment.get_template(template).render(
        title=title,
        date=date or datetime.date.today(),
        style=style,
        script=script,
        policy=(
            f"default-src 'none'; img-src data:; style-src '{_digest(style)}'; "
            f"script-src '{_digest(script)}'; base-uri 'none'; form-action 'none'"
        ),
        **content,
    )


def to_notebook(assessment: Assessment) -> str:
    """A fragment without scripts or plots, in the notebook's own font and colours."""
    return _environment().get_template("notebook.html").render(assessment=assessment)


def _digest(text: str) -> str:
    return "sha256-" + b64encode(hashlib.sha256(text.encode()).digest()).decode()


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("assay_audit.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(
        accounts=accounts,
        estimates=estimates,
        phrases=phrases,
        runs=runs,
        submission=submission,
        tables=tables,
        count=wording.count,
        rules=RULES,
        CheckStatus=CheckStatus,
        version=__version__,
    )
    return environment
