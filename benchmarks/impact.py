"""The cost of --impact on each M3 run of the corpora, as whole processes.

python benchmarks/impact.py [CASE...]
"""

import json
import subprocess
import sys
import time

from nonmem import runs
from timing import ASSAY_AUDIT, run

if __name__ == "__main__":
    print("| Run | audit, s | with --impact, s | Ratio (at most 10) | |\n|---|---|---|---|---|")
    for name, path in runs():
        if name.startswith(tuple(sys.argv[1:]) or "m3-"):
            audit = [*ASSAY_AUDIT, "audit", path, "--json"]
            plain = run([*audit, "-"]).seconds
            start = time.perf_counter()
            result = json.loads(
                subprocess.run([*audit, "-", "--impact"], capture_output=True).stdout
            )
            seconds, outcome = time.perf_counter() - start, "" if result["impact"] else "no result"
            figures = f"{plain:.1f} | {seconds:.1f} | {seconds / plain:.1f}"
            print(f"| {name} | {figures} | {outcome} |", flush=True)
