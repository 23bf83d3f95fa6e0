"""The program as a process: its pipes, its console, its signals and the files that it writes."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

DATA = "ID,Assay,Conc (µg/L)\n1,A,5\n2,A,BLQ\n"
PROGRAM = [sys.executable, "-m", "assay_audit"]
posix = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's file names and signals")


def process(*arguments, **options):
    return subprocess.run([*PROGRAM, *arguments], **{"capture_output": True, **options})


@pytest.mark.parametrize("arguments", [["check", "data.csv", "--lloq", "1"], ["--help"]])
def test_a_closed_pipe_is_no_verdict(write, arguments):
    write("data.csv", DATA)
    reader, writer = os.pipe()
    os.close(reader)
    outcome = process(*arguments, capture_output=False, stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (outcome.returncode, b"Traceback" in outcome.stderr) == (2, False)


def test_a_console_that_lacks_a_character(write):
    write("data.csv", DATA.replace(",A,", ",β≤,").replace("5", "0.3"))
    environment = {**os.environ, "PYTHONIOENCODING": "cp1252"}
    outcome = process("check", "data.csv", "--lloq", "1", "--where", "Assay=β≤", env=environment)
    assert (outcome.returncode, outcome.stderr) == (1, b"")


@posix
@pytest.mark.parametrize("suffix", ["csv", "xlsx", "parquet", "xpt"])
def test_a_file_name_that_is_not_utf8(write, run, suffix):
    frame = pd.DataFrame({"ID": ["1", "2"], "DV": ["0.3", "BLQ"]})
    if suffix == "xpt":
        pytest.importorskip("pyreadstat").write_xport(frame, "data.xpt")
    else:
        getattr(frame, f"to_{suffix.replace('xlsx', 'excel')}")(f"data.{suffix}", index=False)
    name = Path(f"data.{suffix}").rename(os.fsdecode(b"caf\xe9." + suffix.encode()))
    outcome = run(f"check {name} --lloq 1 --json r.json --report r.html --records r.csv")
    assert outcome.exit_code == 1
    assert json.loads(Path("r.json").read_bytes())["findings"][0]["file"] == f"caf\\xe9.{suffix}"


@posix
def test_sigterm_leaves_nothing_behind(write, tmp_path):
    write("data.csv", DATA)
    script = (
        "import os, pathlib, signal; from assay_audit.cli import run\n"
        "pathlib.Path.replace = lambda *_: os.kill(os.getpid(), signal.SIGTERM) or signal.pause()\n"
        "run()"
    )
    command = [sys.executable, "-c", script, "check", "data.csv", "--report", "r.html"]
    assert subprocess.run(command, capture_output=True).returncode == 128 + signal.SIGTERM
    assert [path.name for path in tmp_path.iterdir()] == ["data.csv"]


@pytest.mark.parametrize("twice", ["--lloq 1 --lloq 2", "--map time=ID --map time=Assay"])
def test_no_option_given_twice_is_dropped(write, run, twice):
    write("data.csv", DATA)
    assert run(f"check data.csv {twice}").exit_code == 2


def test_init_writes_cells_as_text(write, run):
    rows = "1,=1+1,<1,=2+2\n2,-1+1,<2,ng/mL\n3,\x1b[31mB,<4,ng/mL\n4,#5,<8,ng/mL\n"
    write("da\x1bta.csv", f"ID,Assay,DV,Unit\n{rows}")
    outcome = run("init da\x1bta.csv --into ne\x1bw")
    assert (outcome.exit_code, "\x1b" in outcome.output) == (0, False)
    limits = pd.read_csv("ne\x1bw/limits.csv")
    assert sorted(limits["assay"]) == sorted(["'=1+1", "'-1+1", " [31mB", "'#5"])
    assert "'=2+2" in limits["unit"].tolist()
