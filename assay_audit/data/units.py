"""Laboratory units: a closed table of spellings, converted by pint.

pint never sees a user's text. It would read ng/ML as per megalitre, and um as a length.
"""

import re
import unicodedata
from dataclasses import dataclass
from functools import cache, lru_cache

import pint

from assay_audit.core.errors import InputError
from assay_audit.core.wording import quoted
from assay_audit.data.column_names import as_written, bracketed, spelt_unit

_PREFIXES = {
    "a": -18, "f": -15, "p": -12, "n": -9, "u": -6, "mc": -6, "m": -3, "c": -2, "d": -1, "": 0,
    "k": 3, "femto": -15, "pico": -12, "nano": -9, "micro": -6, "milli": -3, "deci": -1, "kilo": 3,
}  # fmt: skip
_SMALL = ("f", "p", "n", "u", "mc", "m", "", "femto", "pico", "nano", "micro", "milli")


def _spellings(unit: str, names: str, prefixes: tuple[str, ...] = ("",)) -> dict[str, str]:
    return {
        prefix + name: f"1e{_PREFIXES[prefix]} * {unit}"
        for prefix in prefixes
        for name in names.split()
    }


_GRAMS = "g gm gram grams"
_MOLES = "mol mole moles mols"
_EQUIVALENT = ("eq", "eqs", "equiv", "equivalent", "equivalents")
# Each kind of amount has a dimension of its own, so that IU never converts to U, nor ng/g to %.
_AMOUNTS = {
    **_spellings("gram", _GRAMS, _SMALL),
    **_spellings("mole", _MOLES, ("a", *_SMALL)),
    **{
        spelling: expression
        for unit, names in (("gram_equivalent", _GRAMS), ("mole_equivalent", _MOLES))
        for name in names.split()
        for spelling, expression in _spellings(
            unit, " ".join(name + word for word in _EQUIVALENT), _SMALL
        ).items()
    },
    **_spellings("charge_equivalent", "eq", ("u", "m", "")),
    **_spellings("international_unit", "iu", ("u", "mc", "m", "", "k")),
    **_spellings("enzyme_unit", "u unit units", ("u", "m", "", "k")),
    **_spellings("copy", "copies copy cp cps c dnacopies rnacopies"),
    **_spellings("genome", "vg gc vectorgenomes genomecopies"),
    **_spellings("colony", "cfu"),
    **_spellings("probable_number", "mpn"),
    **_spellings("curie", "ci", ("p", "n", "u", "m")),
    **_spellings("plaque", "pfu"),
    **_spellings("cell", "cell cells"),
    **_spellings("disintegration", "dpm"),
    **_spellings("becquerel", "bq", ("m", "", "k")),
    **_spellings("elisa_unit", "eu elu elisaunit elisaunits"),
    **_spellings("arbitrary_unit", "au arbitraryu arbitraryunit arbitraryunits"),
    **_spellings("katal", "kat", ("p", "n", "u", "m", "")),
    **_spellings("osmole", "osm osmol", ("m", "")),
    **_spellings("fibrinogen_equivalent", "gfeu", ("n", "u", "m")),
    **_spellings("infectious_dose", "tcid50 ccid50 50%tcid 50%ccid"),
    **_spellings("focus", "ffu"),
    **_spellings("spot", "sfc sfu"),
    **_spellings("count", "cpm"),
    **{
        f"10^{power}{noun}": f"1e{power} * {unit}"
        for noun, unit in (
            ("", "cell"),
            ("cells", "cell"),
            ("copies", "copy"),
            ("cfu", "colony"),
            ("iu", "international_unit"),
            ("pfu", "plaque"),
        )
        for power in (2, 3, 4, 5, 6, 7, 8, 9, 12)
    },
    **{
        name: f"1e{power} * cell"
        for name, power in (("thou", 3), ("mill", 6), ("gi", 9), ("ti", 12))
    },
    "": "1 * cell",
    **_spellings("binding_unit", "bau"),
}
_PER = {
    **_spellings(
        "litre", "l liter litre", ("u", "mc", "m", "c", "d", "", "micro", "milli", "deci")
    ),
    **_spellings("sample_gram", _GRAMS, ("n", "u", "mc", "m", "", "k", "micro", "milli", "kilo")),
    **_spellings("punch", "punch"),
    **_spellings("sample", "sample"),
    **_spellings("million_cells", "10^6cells 106cells 1e6cells millioncells"),
    **_spellings("sample_mole", "mol", ("u", "m", "")),
    "cc": "1e-3 * litre",
    "mm3": "1e-6 * litre",
    "100ml": "1e-1 * litre",
    "100g": "1e2 * sample_gram",
}
_WHOLE = {
    **_spellings("mole / litre", "m molar", tuple(prefix for prefix in _SMALL if prefix)),
    "molar": "1 * mole / litre",
    "mg%": "1e-2 * gram / litre",
    **_spellings("percent", "% percent %ofnormal"),
    **_spellings("percent_of_dose", "%ofdose %dose"),
    **_spellings("titre", "titer titre"),
    **_spellings("elisa_reading", "elisaunit elisaunits"),
    **_spellings("optical_density", "od odunit absorbanceu"),
    **_spellings("fluorescence", "mfi rfu"),
    **_spellings("luminescence", "rlu"),
    "ppm": "1e3 * part_per_billion",
    "ppb": "1 * part_per_billion",
    "ppt": "1 * part_per_t",  # Per thousand or per trillion: it converts to nothing else.
}
_SAMPLE_WORDS = re.compile(
    r"(?<=[lg])(of)?(wet|dry)?(tissue|weight|wt|plasma|serum|blood|dna|rna|as[a-z0-9]{1,4})?$"
)
_MEGA_OR_MILLI = re.compile(r"M(IU|U|Bq|BQ)\b")
MAX_UNIT = 60


@dataclass(frozen=True)
class Unit:
    expression: str
    log10: bool
    """Whether numbers in it are logarithms, as in 'log10 copies/mL'."""


@lru_cache(maxsize=4096)
def parse_unit(text: str) -> Unit | None:
    """The unit that a spelling means, or None if it is unknown or ambiguous."""
    text = unicodedata.normalize("NFKC", text).strip("[]() ")
    if len(text) > MAX_UNIT or _MEGA_OR_MILLI.match(text):
        return None
    folded = text.casefold().replace("μ", "u").replace("−", "-")
    folded, log10 = re.subn(r"^log ?10[ (]*", "", folded)
    folded = re.sub(r"^[x×]? ?10(?:\^|\*\*?|e)(\d+)", r"10^\1", folded)
    folded = re.sub(r"\bper\b", "/", folded)
    folded = re.sub(r"[.·* ]+([a-z]+)\^?-1$", r"/\1", folded)
    amount, per, sample = re.sub(r"[\s._()-]", "", folded).partition("/")
    sample = sample if sample in _PER else _SAMPLE_WORDS.sub("", sample)
    if per and amount in _AMOUNTS and sample in _PER:
        return Unit(f"({_AMOUNTS[amount]}) / ({_PER[sample]})", bool(log10))
    whole = _WHOLE.get("molar" if text == "M" else amount)
    return Unit(whole, bool(log10)) if whole and not per else None


def is_concentration_unit(text: str) -> bool:
    """Stricter than `parse_unit`, for a text that may be no unit at all, such as M, PM or mg/kg."""
    text = text.strip("[]() ")
    if "/" not in text:
        return bool(re.fullmatch(r"[pnuµμm]M|pp[mb]", text))
    return bool(parse_unit(text)) and not re.search(r"(?i)/ ?kg", text)


def unit_in_name(name: str) -> str:
    """'ng/mL' of 'Conc (ng/mL)' or 'conc_ng_ml'. Brackets that hold a slash are always a unit."""
    inside, last_word = bracketed(name), as_written(name).rpartition(" ")[2]
    if parse_unit(inside):
        return inside
    if "/" in inside:
        return tail if parse_unit(tail := inside.rpartition(", ")[2]) else inside
    if parse_unit(last_word) and "/" in last_word:
        return last_word
    return spelt_unit(name) or (last_word if "/" in last_word and " " in name else "")


@cache
def _registry() -> pint.UnitRegistry[float]:
    registry: pint.UnitRegistry[float] = pint.UnitRegistry(None)
    expressions = " ".join({**_AMOUNTS, **_WHOLE}.values()) + " ".join(_PER.values())
    for name in sorted(set(re.findall(r"[a-z_]{3,}", expressions))):
        registry.define(f"{name} = [{name}]")
    return registry


@lru_cache(maxsize=4096)
def conversion(source: str, target: str, molar_mass: float | None = None) -> float | None:
    """The factor from one unit to another, or None if there is none.

    Mass and moles convert by `molar_mass`, in g/mol. A unit converts to itself even if unknown.
    """
    if source == target:
        return 1.0
    start, end = parse_unit(source), parse_unit(target)
    if start is None or end is None:
        return None
    registry = _registry()
    ratio = registry.Quantity(start.expression) / registry.Quantity(end.expression)
    candidates = [ratio]
    if molar_mass:
        for unit in ("gram / mole", "gram_equivalent / mole_equivalent"):
            mass = registry.Quantity(molar_mass, unit)
            candidates += [ratio * mass, ratio / mass]
    # Unrounded, 1 ng/mL would be 1.0000000000000002 ug/L, and put a value at its limit under it.
    factors = (float(f"{each.magnitude:.14g}") for each in candidates if each.dimensionless)
    return next(factors, None)


def known_unit(text: str, option: str) -> str:
    if text and not parse_unit(text):
        cause = f"the unit {quoted(text)} is not recognised."
        raise InputError(option, "", cause, "Write it like ng/mL, nmol/L or IU/mL.")
    return text


def linear_unit(text: str) -> str:
    """'copies/mL' of 'log10 copies/mL'. Any other unit is returned as it is."""
    unit = parse_unit(text)
    return (
        text.partition("10" if "10" in text else "₁₀")[2].strip("()[] ")
        if unit and unit.log10
        else text
    )


def split_quantity(text: str) -> tuple[str, str]:
    """'0.05 ng/mL' as its number and its unit, both as written."""
    found = re.fullmatch(r"\s*([-+]?[\d.,]+(?:[eE][-+]?\d+)?)\s*([^\d\s].*?)?\s*", text[:200])
    return (found[1], found[2] or "") if found else (text.strip(), "")
