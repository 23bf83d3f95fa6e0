"""What a control stream asks for beyond the tables of `terms`, each with its line."""

import re
from collections.abc import Iterable, Iterator, Mapping

from assay_audit.core.wording import quoted
from assay_audit.fits.coverage import Terms
from assay_audit.fits.nonmem.control import terms
from assay_audit.fits.nonmem.control.stream import Control, Option, Record, abbreviates
from assay_audit.fits.nonmem.control.text import upper

# The words after these are the user's own names.
_OPEN_ENDED = ("REPLACE", "DECLARE", "FUNCTION", "VECTOR", "LINK")
_DATA_PASS = re.compile(r"DO\s*WHILE\s*\(\s*DATA\s*\)(.*?)(?:END\s*DO|\Z)", re.DOTALL)
_TARGET = re.compile(r"(?:^|\))[^\S\n]*(\w+)\s*=(?!=)", re.MULTILINE)


def spelled_out(written: str, table: Terms) -> str:
    """The table's word, with its `=`, that an option stands for; empty if there is none."""
    words = (*table.accepted, *table.refused)
    for word in (upper(written), re.sub(r"\d+$", "", upper(written))):  # ADVAN13 holds its value.
        exact = (each for each in words if each.rstrip("=") == word)
        begun = (each for each in words if abbreviates(word, each.rstrip("=")))
        if found := next(exact, "") or next(begun, ""):
            return found
    return ""


def named_options(record: Record) -> Iterator[tuple[str, Option]]:
    """Each option under the table's word for it, without the values that follow one apart."""
    table, awaited = terms.OPTIONS[record.name], False
    for option in record.options[record.name == "DATA" :]:
        if awaited or not re.match(r"[A-Za-z]|-2[Ll]", option.key):
            awaited = False
            continue
        word = spelled_out(option.key, table)
        yield word, option
        if word in _OPEN_ENDED:
            return
        glued = option.key[-1].isdigit() and not word.startswith(upper(option.key))
        awaited = word.endswith("=") and not (option.value or option.index or option.items or glued)


def refused_options(record: Record) -> Iterator[str]:
    for word, option in named_options(record):
        if not word:
            feature = f"The unknown option {quoted(option.key)} of ${record.name}"
            yield record.source.unsupported(option.place, feature)
        # Those of $ESTIMATION may be turned off again, and a subroutine has its own wording.
        elif word in terms.OPTIONS[record.name].refused and record.name not in (
            "ESTIMATION",
            "SUBROUTINES",
        ):
            yield record.source.unsupported(option.place, f"{word.rstrip('=')} in ${record.name}")


def user_subroutines(control: Control) -> list[str]:
    return [
        control.source.unsupported(option.place, f"The user's subroutine {option.value or word}")
        for record in control.all("SUBROUTINES")
        for word, option in named_options(record)
        if word in terms.OPTIONS["SUBROUTINES"].refused
    ]


def refusals(control: Control, assigned: Mapping[str, int], items: Iterable[str]) -> Iterator[str]:
    """`assigned` has the place of each name that code assigns. `$PRIOR` speaks for itself."""
    yield from (record.unsupported() for record in control.all(*terms.RECORDS.refused))
    for record in control.all(*terms.OPTIONS.keys() - {"PRIOR"}):
        yield from refused_options(record)
    for name, place in assigned.items():
        if (variable := name.partition("(")[0]) in terms.ASSIGNED.refused:
            yield control.source.unsupported(place, variable)
    yield from _changes_of_data(control, set(items))


def _changes_of_data(control: Control, items: set[str]) -> Iterator[str]:
    """A pass through the data, before the estimation, may rewrite them."""
    for record in control.all("INFN", "PK", "PRED", "ERROR"):
        text = upper(record.body)
        whole = record.name == "INFN" or "CALL PASS" in text
        spans = (
            [(0, len(text))] if whole else [found.span(1) for found in _DATA_PASS.finditer(text)]
        )
        for span in spans:
            for found in _TARGET.finditer(text, *span):
                if found[1] in items:
                    feature = f"Code that changes {found[1]} in the data"
                    yield record.source.unsupported(record.start + found.start(1), feature)
