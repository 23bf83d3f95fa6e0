"""How a model treats BQL records, in words and by the names of Beal's methods."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from assay_audit.core.arrays import Bools, Floats
from assay_audit.core.wording import count, listing, number
from assay_audit.data.records import Records
from assay_audit.fits.treatments import ProbedCode, Treatments, Way

_SCALES = {"linear": "", "log": " DV is the natural logarithm.", "log10": " DV is log10."}


def describe(records: Records, code: ProbedCode) -> str:
    sentences = list(_sentences(records, code)) or [
        "No record in the fit is marked or treated as BQL."
    ]
    return " ".join(sentences) + _SCALES[records.scale]


def _values(records: Records, on_scale: Floats) -> str:
    distinct = np.unique(records.to_concentration(on_scale[~np.isnan(on_scale)]))
    return listing(dict.fromkeys(number(each, 4) for each in distinct[:100]), 4, last="or")


def _some(rows: Bools, noun: str = "record") -> str:
    return count(int(rows.sum()), noun)


def _censoring(records: Records, found: Treatments) -> Iterator[str]:
    if (below := found.way == Way.BELOW).any():
        is_m4 = not np.isnan(found.lowest[below]).all()
        chosen = ", chosen by their value" if records.censored_by_value[below].all() else ""
        what = f"a value under {_values(records, found.limit[below])}"
        if far_ends := _values(records, found.far_end[below]):
            what += f", given one over {far_ends}," if is_m4 else f" and over {far_ends}"
        yield f"{'M4' if is_m4 else 'M3'}: the probability of {what} for {_some(below)}{chosen}."
        if is_m4 and np.isnan(found.lowest[found.way == Way.MEASURED]).all():
            yield "The density of quantified records is not truncated to match."
    if (above := found.way == Way.ABOVE).any():
        limits = _values(records, found.limit[above])
        yield f"The probability of a value over {limits} for {_some(above)}."


def _sentences(records: Records, code: ProbedCode) -> Iterator[str]:
    found, dropped = code.treatments, code.dropped_as_bql
    measured = found.way == Way.MEASURED
    yield from _censoring(records, found)
    if dropped.any():
        is_m2 = not np.isnan(found.lowest[measured]).all() and not found.censored.any()
        yield f"{'M2' if is_m2 else 'M1'}: the fit leaves out {_some(dropped, 'BQL record')}."
    for name, bound in (("YLO", found.lowest), ("YUP", found.highest)):
        if bounds := _values(records, bound[measured]):
            yield f"Quantified records are truncated at {bounds} ({name})."
    if (substituted := measured & records.bql).any():
        method = _substitution(records, found, substituted, bool(dropped.any()))
        yield f"{method}{_some(substituted, 'BQL record')} scored as measured."
    if (odd := found.way > Way.ABOVE).any():
        yield f"A likelihood that is no normal density or probability for {_some(odd)}."


def _substitution(records: Records, found: Treatments, rows: Bools, others_dropped: bool) -> str:
    written = replace(
        records.number,
        values=np.where(np.isnan(found.substitute), records.number.values, found.substitute),
    )
    if records.scale == "linear" and (written.values[rows] == 0).all():
        return "M7: "
    half = records.to_scale(records.to_concentration(records.known_limit) / 2)
    if written.equals(half)[rows].all():
        return "M6: " if others_dropped else "M5: "
    return ""
