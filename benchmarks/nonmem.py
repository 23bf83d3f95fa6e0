"""`audit` of each NONMEM and Monolix run of the corpora, against `check` of a small file.

python benchmarks/nonmem.py [CASE...]
"""

import csv
import statistics
import sys
from pathlib import Path

from timing import ASSAY_AUDIT, SHARED, run, side_by_side

EXAMPLE = Path(__file__).parents[1] / "tests" / "fits" / "nonmem" / "example"
MOST, MOST_OF_THE_MEDIAN = 15, 2.5


def runs():
    for name in ("nonmem", "nonmem-more", "monolix"):
        corpus = SHARED / "corpus" / name
        with (corpus / "CASES.tsv").open(encoding="utf-8") as file:
            for case in csv.DictReader(file, delimiter="\t"):
                folder = corpus / case["case"]
                if name == "nonmem":
                    yield case["case"], corpus / case["control_stream"]
                elif name == "nonmem-more":
                    yield case["case"], folder / case["entry"]
                else:  # A project that is only among its results lacks its data.
                    projects = (x for x in folder.rglob("*.mlxtran") if ".Internals" not in x.parts)
                    yield from ((case["case"], each) for each in sorted(projects)[:1])


def main(wanted):
    check = [*ASSAY_AUDIT, "check", EXAMPLE / "data.csv"]
    run([*ASSAY_AUDIT, "audit", EXAMPLE / "run1.mod"])  # It compiles the solver.
    print("| Run | audit, s | MB | check, s | Ratio |\n|---|---|---|---|---|")
    ratios = []
    for name, path in runs():
        if not wanted or name.startswith(tuple(wanted)):
            small, cost = side_by_side(check, [*ASSAY_AUDIT, "audit", path], repeats=2)
            ratios.append(cost.seconds / small.seconds)
            figures = f"{cost.seconds:.2f} | {cost.megabytes:.0f} | {small.seconds:.2f}"
            print(f"| {name} | {figures} | {ratios[-1]:.1f} |", flush=True)
    median = statistics.median(ratios)
    print(f"The median is {median:.1f} (at most {MOST_OF_THE_MEDIAN}).")
    print(f"The worst is {max(ratios):.1f} (at most {MOST}).")
    return max(ratios) > MOST or median > MOST_OF_THE_MEDIAN


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
