"""Whole processes, timed side by side."""

import compileall
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

ASSAY_AUDIT = [str(Path(sys.executable).with_name("assay-audit"))]
SHARED = Path(__file__).resolve().parents[2] / "shared"

# pip compiles what it installs, but for a checkout: that would be compiled anew in every run.
compileall.compile_dir(Path(__file__).resolve().parents[1] / "assay_audit", quiet=1)


@dataclass(frozen=True)
class Cost:
    seconds: float
    megabytes: float


# A child inherits its parent's peak memory, so a small process stands between them.
_MEASURE = """
import resource, subprocess, sys, time
start = time.perf_counter()
status = subprocess.call(sys.argv[1:], stdout=subprocess.DEVNULL)
print(status, time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def run(command, statuses=(0, 1, 3)) -> Cost:
    words = [sys.executable, "-c", _MEASURE, *map(str, command)]
    status, seconds, kilobytes = subprocess.check_output(words).split()
    if int(status) not in statuses:
        raise SystemExit(f"exit status {int(status)} from {command}")
    return Cost(float(seconds), int(kilobytes) / 1000)


def side_by_side(*commands, repeats=3) -> list[Cost]:
    """The fastest run of each command. They take turns, so that all meet the same machine."""
    rounds = [[run(command) for command in commands] for _ in range(repeats)]
    return [min(costs, key=lambda cost: cost.seconds) for costs in zip(*rounds, strict=True)]
