"""Writes what is made from the code: `python -m assay_audit.exports` in a checkout.

That is `schemas/`, the references in `docs/`, and the example reports in `reports/`.
"""

import contextlib
import datetime
import json
import shutil
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

import pandera.pandas as pa
from pydantic import BaseModel

from assay_audit import demo
from assay_audit.auditing import audit
from assay_audit.config import (
    AnalyteSection,
    AssaySection,
    Config,
    ReadingSettings,
    SourceSection,
    WaiverSection,
)
from assay_audit.core.runs import Overview
from assay_audit.data.schemas import limits_schema, records_schema
from assay_audit.fits.monolix import terms as monolix
from assay_audit.fits.nonmem.control import terms as nonmem
from assay_audit.fits.rxode2 import terms as rxode2
from assay_audit.report.json import result_schema
from assay_audit.result import Result
from assay_audit.rules import RULES

EXAMPLE_DATE = datetime.date(2027, 1, 4)
_MARKER = "<!-- Everything below is written by `python -m assay_audit.exports`. -->\n"
_EXAMPLE = "nlmixr2-half-lloq"


def schemas() -> dict[str, str]:
    documents = {
        "config.schema.json": Config.model_json_schema(),
        "result.schema.json": result_schema(),
        "runs.schema.json": result_schema(Overview),
        "records.pandera.json": _described(records_schema()),
        "limits.pandera.json": _described(limits_schema()),
    }
    return {
        f"schemas/{name}": json.dumps(each, indent=2) + "\n" for name, each in documents.items()
    }


def _described(schema: pa.DataFrameSchema) -> dict[str, Any]:
    """pandera's own export leaves out the checks that span columns, which are most of them."""
    return {
        "name": schema.name,
        "import": f"assay_audit.{schema.name}_schema",
        "columns": {
            name: {
                "dtype": column.dtype and str(column.dtype),
                "required": column.required,
                "nullable": column.nullable,
                "description": column.description,
                "checks": {check.name: check.statistics for check in column.checks},
            }
            for name, column in schema.columns.items()
        },
        "checks": {check.name: check.description for check in schema.checks},
    }


def _coverage() -> Iterator[str]:
    for tool, words in (("NONMEM", nonmem), ("Monolix", monolix), ("rxode2 and nlmixr2", rxode2)):
        yield from ("", f"## {tool}")
        yield from (line for table in words.ALL for line in table.markdown())


def references(root: Path) -> dict[str, str]:
    """Each page keeps its own text down to the marker."""
    parts = {
        "docs/rules.md": _rule_reference(),
        "docs/config.md": _config_reference(),
        "docs/coverage.md": _coverage(),
    }
    return {
        name: (root / name).read_text("utf-8").partition(_MARKER)[0]
        + _MARKER
        + "\n".join(lines)
        + "\n"
        for name, lines in parts.items()
    }


def _rule_reference() -> Iterator[str]:
    yield from ("", "| Rule | Severity | Finds |", "|---|---|---|")
    yield from (f"| [`{r.name}`](#{r.name}) | {r.severity} | {r.finds} |" for r in RULES.values())
    for rule in RULES.values():
        yield from (
            "",
            f"## {rule.name}",
            "",
            f"{rule.finds} {rule.why}",
            "",
            f"**Remedy.** {rule.remedy}",
        )


def _config_reference() -> Iterator[str]:
    sections: dict[str, type[BaseModel]] = {
        "Keys": Config,
        "`[[source]]`": SourceSection,
        "`[analytes.NAME]`": AnalyteSection,
        "`[assays.NAME]`": AssaySection,
        "`[[waivers]]`": WaiverSection,
    }
    for title, section in sections.items():
        yield from ("", f"## {title}", "", "| Key | Meaning |", "|---|---|")
        for name, key in section.model_json_schema()["properties"].items():
            if section is SourceSection and name in ReadingSettings.model_fields:
                continue
            choices = ", ".join(f"`{each}`" for each in _choices(key))
            yield f"| `{name}` | {key['description']}{f' One of {choices}.' if choices else ''} |"


def _choices(key: dict[str, Any]) -> list[str]:
    inner = (*key.get("anyOf", ()), key.get("items"), key.get("additionalProperties"))
    return [
        *key.get("enum", ()),
        *(c for each in inner if isinstance(each, dict) for c in _choices(each)),
    ]


def reports(root: Path) -> dict[str, str]:
    """The demo, and a real fit whose BQL results were replaced by half their limit."""
    example = (root / "reports" / _EXAMPLE).resolve()
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        shutil.copytree(example, _EXAMPLE)
        results = {
            "demo": demo.audited(Path()),
            _EXAMPLE: cast(Result, audit(_EXAMPLE, config=f"{_EXAMPLE}/assay-audit.toml")),
        }
        return {
            name: text for stem, each in results.items() for name, text in _rendered(stem, each)
        }


def _rendered(stem: str, result: Result) -> Iterator[tuple[str, str]]:
    # Without the libraries' versions, the files change only when the product does.
    versions = {"assay-audit": result.provenance.versions["assay-audit"]}
    result = replace(result, provenance=replace(result.provenance, versions=versions))
    yield f"reports/{stem}.html", result.to_html(date=EXAMPLE_DATE)
    yield f"reports/{stem}.json", result.to_json()


if __name__ == "__main__":
    checkout = Path(sys.argv[1] if len(sys.argv) > 1 else ".")
    for path, text in (schemas() | references(checkout) | reports(checkout)).items():
        (checkout / path).write_text(text, "utf-8", newline="\n")
