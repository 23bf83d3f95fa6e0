"""Whether control stream, data and results belong together."""

import re
from collections.abc import Iterator

import numpy as np

from assay_audit.core.errors import InputError
from assay_audit.core.wording import count, listing, number
from assay_audit.fits.nonmem.assembly import assemble, essence
from assay_audit.fits.nonmem.control.advans import read_structure
from assay_audit.fits.nonmem.control.estimation import Estimation, read_estimation
from assay_audit.fits.nonmem.control.items import RESERVED, read_items
from assay_audit.fits.nonmem.control.parameters import read_parameters
from assay_audit.fits.nonmem.control.stream import Control, read_control
from assay_audit.fits.nonmem.control.text import upper
from assay_audit.fits.nonmem.data.dataset import data_option
from assay_audit.fits.nonmem.data.events import Study
from assay_audit.fits.nonmem.output.estimates import Estimates, labelled
from assay_audit.fits.nonmem.output.files import Results
from assay_audit.fits.nonmem.output.listing import Listing, echo_in
from assay_audit.model.parameters import Parameters

_MODEL_RECORDS = ("SUBROUTINES", "MODEL", "ABBREVIATED", "PRED", "PK", "DES", "ERROR")

_TABLE_SHARE, _TABLE_DECIMALS = 1e-3, 1e-4
"""A table may print as few as four digits, or four decimals."""
_LISTED_DECIMALS, _SINGLE_PRECISION = 1e-3, 1e-5
"""The listing prints three decimals of the objective, and old versions keep six digits."""


def control_differences(
    control: Control, study: Study, initial: Parameters, run: Listing
) -> Iterator[str]:
    """Against the listing's echo. Comments, tables and starting values may differ."""
    if (source := echo_in(run.path, run.text)) is None:
        return
    try:
        changed = list(_changed_records(control, read_control(source), study, initial))
    except InputError:
        changed = ["its text"]
    if changed:
        yield (
            f"{control.source.path.name} is not the control stream that {run.path.name} shows was"
            f" run: they differ in {listing(changed)}."
        )


def _changed_records(
    control: Control, echo: Control, study: Study, initial: Parameters
) -> Iterator[str]:
    def words(each: Control, name: str) -> str:
        return re.sub(r"[\s,&]+", "", upper("".join(record.body for record in each.all(name))))

    def filters(each: Control) -> list[str]:
        lists = (o for o in each.options("DATA")[1:] if o.is_("IGNORE", "ACCEPT"))
        parts = (
            (o.key[:3], part) for o in lists for part in (o.index or o.items).split(",") if part
        )
        return sorted(re.sub(r"\s", "", upper(key + part)) for key, part in parts)

    ours, theirs = read_estimation(control), read_estimation(echo)
    coded = assemble(control, study, initial, ours.form)
    differing = [f"${name}" for name in _MODEL_RECORDS if words(control, name) != words(echo, name)]
    if differing:
        same_data = Study(study.dataset, read_structure(echo))
        run = assemble(echo, same_data, read_parameters(echo), ours.form)
        yield from differing if essence(coded.model) != essence(run.model) else ()
    used = {*RESERVED, *coded.inputs}
    items = [
        {
            item.name: at
            for at, item in enumerate(read_items(each))
            if item.name in used and not item.dropped
        }
        for each in (control, echo)
    ]
    files = {re.split(r"[\\/]", data_option(each).key.lower())[-1] for each in (control, echo)}
    # Another file may hold the same data in other columns.
    if items[0].keys() != items[1].keys() or (len(files) == 1 and items[0] != items[1]):
        yield "$INPUT"
    if filters(control) != filters(echo):
        yield "the filters of $DATA"
    if (ours.name, ours.form, ours.two_pi) != (theirs.name, theirs.form, theirs.two_pi):
        yield "the method of $ESTIMATION"


def estimate_differences(
    initial: Parameters, estimates: Estimates, estimation: Estimation
) -> Iterator[str]:
    elements, values = labelled(initial), estimates.values
    for name in ("THETA", "OMEGA", "SIGMA"):
        ours = sum(label.startswith(name) for label in elements)
        # NONMEM prints a variance of 0 for a model that has none.
        theirs = sum(label.startswith(name) and (ours > 0 or v != 0) for label, v in values.items())
        if ours != theirs:
            sizes = [n if name == "THETA" else int(np.sqrt(2 * n)) for n in (ours, theirs)]
            yield f"${name} has the size {sizes[0]}, but {sizes[1]} in the results."
            return
    tolerance = max(10.0 ** (1 - estimates.digits), 1e-4)
    for label, (value, estimated) in elements.items():
        free = estimated and not estimation.evaluates_only
        free |= estimation.has_em_step and not label.startswith("THETA")
        if not free and abs(values.get(label, value) - value) > tolerance * abs(value):
            printed = number(values[label])
            yield f"{label} is held at {number(value)}, but is {printed} in the results."
            return


def data_differences(study: Study, results: Results, *, has_likelihood: bool) -> Iterator[str]:
    data = study.dataset.path.name
    ours = {"data records": int(study.dataset.tabled.sum())}
    ours["observations"] = int(study.counted.sum())
    ours["individuals"] = len(study.ids)
    # In one subject's data, each observation is an individual.
    is_population = study.has(study.id_name) and bool(study.dataset.control.all("SIGMA", "MSFI"))
    if run := results.listing:
        # A count is left out where NONMEM may count otherwise.
        skipped = (
            {"observations", "individuals"} if ours["data records"] > len(study.rows) else set()
        )
        if not is_population:
            skipped.add("individuals")
        counts = [(what, n) for what, n in run.counts() if n != ours[what] and what not in skipped]
        if counts:
            here = listing(f"{ours[what]:,} {what}" for what, _ in counts)
            there = listing(f"{n:,}" for _, n in counts)
            yield f"{data} gives {here}, but {run.path.name} counts {there}."
            return
    if (phi := results.phi) and (is_population or has_likelihood):
        ids = phi.cells["ID"].values if "ID" in phi.cells else phi.objective * np.nan
        if len(ids) != len(study.ids):
            here = count(len(study.ids), "individual")
            yield f"{data} has {here}, but {phi.path.name} has {len(ids):,}."
        elif (np.abs(ids - study.ids) > 0.75 + 1e-5 * np.abs(ids)).any():  # It prints them rounded.
            yield f"{data} and {phi.path.name} have different IDs."
    values = study.dataset.numbers("DV")[study.rows]
    for path, columns in results.tables.items():
        if "DV" not in columns:
            continue
        printed, rounding = columns["DV"].values, columns["DV"].rounding
        slack = np.maximum(1.01 * rounding, _TABLE_SHARE * np.abs(values) + _TABLE_DECIMALS)
        differs = study.counted[study.rows] & (np.abs(printed - values) > slack)
        if differs.any():
            at = differs.argmax()
            yield (
                f"DV differs between {data} and {path.name} on"
                f" {count(int(differs.sum()), 'record')}: line"
                f" {study.dataset.lines[study.rows[at]]} has {number(values[at])}, and the table"
                f" {number(printed[at])}."
            )
            return


def result_differences(results: Results) -> Iterator[str]:
    ext, run, total = results.ext, results.listing, results.total
    if not (ext and total is not None and run and run.objective):
        return
    if abs(total - float(run.objective)) > _LISTED_DECIMALS + _SINGLE_PRECISION * abs(total):
        yield (
            f"The objective is {total:.3f} in {ext.path.name}, but {run.objective} in"
            f" {run.path.name}."
        )
