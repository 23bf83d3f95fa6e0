"""Every timing, one script after another. The diagnostics' error rates are in diagnostics.py."""

import subprocess
import sys
from pathlib import Path

from timing import SHARED

NEED_THE_CORPUS = ("nonmem.py", "impact.py", "runs.py")

for script in ("speed.py", "marginal.py", "sensitivity.py", *NEED_THE_CORPUS):
    print(f"\n## {script}", flush=True)
    if script in NEED_THE_CORPUS and not (SHARED / "corpus").is_dir():
        print("Skipped: the corpus is not beside the checkout.")
    else:
        subprocess.run([sys.executable, Path(__file__).with_name(script)], check=False)
