"""`audit` against `check` of the same data, for each NONMEM run of the corpus.

python benchmarks/nonmem.py [CASE...]
"""

import csv
import sys

from timing import ASSAY_AUDIT, SHARED, side_by_side

from assay_audit.core.files import read_text
from assay_audit.fits.nonmem.control.advans import read_structure
from assay_audit.fits.nonmem.control.stream import read_control
from assay_audit.fits.nonmem.control.text import Source
from assay_audit.fits.nonmem.data.dataset import find_data, read_dataset

CORPUS = SHARED / "corpus" / "nonmem"
MOST = {"closed form": 5, "ODE": 20}


def commands(path):
    """The kind of model, and the two commands. `check` is told which column $INPUT calls DV."""
    control = read_control(Source(path, read_text(path)))
    dataset, structure = read_dataset(control, find_data(control)), read_structure(control)
    kind = "ODE" if structure and structure.has_equations else "closed form"
    value = dataset.header[dataset.positions["DV"]]
    check = [*ASSAY_AUDIT, "check", dataset.path, "--map", f"value={value}"]
    return kind, check, [*ASSAY_AUDIT, "audit", path]


def main(wanted):
    print("| Run | Model | check, s | audit, s | Ratio | At most |\n|---|---|---|---|---|---|")
    with (CORPUS / "CASES.tsv").open(encoding="utf-8") as file:
        # A run that only simulates has no results in its data for `check` to read.
        cases = [case for case in csv.DictReader(file, delimiter="\t") if case["ofv_printed"]]
    missed = False
    for case in cases:
        if not wanted or case["case"].startswith(tuple(wanted)):
            kind, *pair = commands(CORPUS / case["control_stream"])
            check, audit = (cost.seconds for cost in side_by_side(*pair, repeats=2))
            missed |= audit / check > MOST[kind]
            times = f"{check:.2f} | {audit:.2f} | {audit / check:.1f}"
            print(f"| {case['case']} | {kind} | {times} | {MOST[kind]} |", flush=True)
    return missed


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
