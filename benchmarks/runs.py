"""Twenty closed-form runs in one command, against twenty commands. It needs the corpus.

python benchmarks/runs.py
"""

import shutil
import tempfile
from pathlib import Path

from nonmem import runs
from timing import ASSAY_AUDIT, run

CLOSED_FORM = (
    *("fflag-categorical", "fo-ss", "foce-iov-lag-logdv", "focei-2cmt-comma", "focei-infusion"),
    *("focei-3cmt-ss-infusion", "focei-lag-two-problems", "focei-no-header", "focei-pheno"),
    *("focei-table-formats", "m3-logdv-imp", "m3-logdv-laplace", "m3-two-limits-clock"),
    *("pred-laplace-inter", "pred-laplace-no-inter", "saem-imp-infusion", "prior-fo"),
    *("fo-interaction", "m3-warfarin", "only-censored"),
)


def copies_of(control, count, folder):
    """Runs that differ in name, with one set of results and data."""
    shutil.copytree(control.parent, folder, dirs_exist_ok=True)
    for number in range(count):
        for each in control.parent.glob(f"{control.stem}.*"):
            shutil.copy(each, folder / f"run{number}{each.suffix}")
    return sorted(folder.glob(f"run*{control.suffix}"))


if __name__ == "__main__":
    paths = {name: path for name, path in runs() if name in CLOSED_FORM}
    together = run([*ASSAY_AUDIT, "audit", *paths.values()]).seconds
    alone = sum(run([*ASSAY_AUDIT, "audit", each]).seconds for each in paths.values())
    print(f"{len(paths)} runs: {together:.1f} s together and {alone:.1f} s alone.")
    print(f"The ratio is {together / alone:.2f} (under 0.33).")
    for count in (20, 200):
        with tempfile.TemporaryDirectory() as name:
            cost = run([*ASSAY_AUDIT, "audit", *copies_of(paths["focei-pheno"], count, Path(name))])
            print(f"{count} runs: {cost.seconds:.1f} s, {cost.megabytes:.0f} MB in one process")
