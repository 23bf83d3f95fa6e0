"""The parts of a column's name: the name itself, and the unit that may follow it."""

import re
from functools import lru_cache

_BRACKETS = re.compile(r"[(\[]([^()\[\]]*)[)\]]\s*$")
_REPEAT = re.compile(r" \(\d+\)$")
_SPELT_UNIT = re.compile(
    r"(?i:[\W_]+((?:[fpnuµμm]|mc)(?:g|mol)|iu|copies)[\W_]*(?:per[\W_]*)?([mdu]?l))[\W_]*$"
    r"|[\W_]+([pnuµμ]M)[\W_]*$"
)
_LONGEST_NAME = 200


def as_written(name: str) -> str:
    """A name without the count that tells it from an earlier column of the same name."""
    return _REPEAT.sub("", name)


def without_unit(name: str) -> str:
    """'Drug A' of 'Drug A (ng/mL)', 'Drug A ng/mL' and 'Drug A_ng_ml'."""
    name = as_written(name[:_LONGEST_NAME])
    if (shorter := _BRACKETS.sub("", name)) == name:
        shorter = re.sub(r" \S+/\S+$", "", _SPELT_UNIT.sub("", name))
    return shorter.rstrip(" ,:_")


@lru_cache(maxsize=2**16)
def plain_name(name: str) -> str:
    """The form in which column names are compared: 'Conc. [ng/mL]' is 'CONC', '#id' is 'ID'."""
    return re.sub(r"[\W_]+", "", _BRACKETS.sub("", without_unit(name))).upper()


def bracketed(name: str) -> str:
    """The text in the brackets that end a name: 'ng/mL' of 'Conc (ng/mL)'."""
    found = _BRACKETS.search(as_written(name[:_LONGEST_NAME]))
    return found[1].strip() if found else ""


def spelt_unit(name: str) -> str:
    """'ng/ml' of a name that may hold no slash, such as 'conc_ng_ml'."""
    found = _SPELT_UNIT.search(as_written(name[:_LONGEST_NAME]))
    return found[3] or f"{found[1]}/{found[2]}" if found else ""
