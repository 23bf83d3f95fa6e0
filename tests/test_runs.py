"""Several runs in one audit."""

import json
import shutil
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import docx
import pytest
from bs4 import BeautifulSoup

import assay_audit
from assay_audit.runs.finding import find_runs
from tests.fits.nonmem.studies import IDIOMS, flag
from tests.fits.nonmem.test_idioms import PLAIN

M3 = IDIOMS["limit column"]


@pytest.fixture
def place(write):
    def place(name, model=M3, old="", new="", *, results=True):
        """A run with data of its own name, unless they are the usual ones."""
        path = Path(name)
        path.parent.mkdir(parents=True, exist_ok=True)
        data = "data.csv" if model is M3 else f"{path.stem}.csv"
        Path("scratch").mkdir(exist_ok=True)
        model.write(Path("scratch"), model.text.replace(old, new, 1).replace("data.csv", data))
        if results:
            model.write_results(Path("scratch"))
        for each in Path("scratch").glob("run.*"):
            each.rename(path if each.suffix == ".mod" else path.with_suffix(each.suffix))
        Path("scratch/data.csv").replace(path.with_name(data))
        Path("scratch/limits.csv").replace("limits.csv")

    return place


def test_each_run_has_its_own_result_and_none_stops_the_rest(place, run):
    place("all/run1.mod")
    place("all/run2.mod", M3, "(LLOQ -", "(0.5 -", results=False)
    place("all/run10.mod", M3, "(LLOQ -", "(0.5  -", results=False)
    Path("all/<i>&3.mod").write_text("$PROBLEM <script>\n$INPUT ID\n$DATA none.csv\n")
    outputs = "--report index.html --json all.json --junit all.xml --summary all.docx"
    assert run(f"audit all --limits limits.csv {outputs}").exit_code == 1
    found = json.loads(Path("all.json").read_text())
    assert [(Path(x["file"]).name, x["verdict"], x["method"]) for x in found["runs"]] == [
        ("<i>&3.mod", "unreadable", None),
        ("run1.mod", "pass", "M3"),
        ("run2.mod", "fail", "M3"),
        ("run10.mod", "fail", "M3"),
    ]
    for each in found["runs"][1:]:
        done = run(f"audit {each['file']} --limits limits.csv --summary one.csv --json -")
        alone = json.loads(done.stdout)
        for result in (alone, each["result"]):
            del result["provenance"]["command"], result["provenance"]["versions"]
        assert each["result"] == alone
        assert {"file": "all/data.csv", "sha256": each["data_sha256"]} in alone["provenance"][
            "inputs"
        ]
    assert [(x["rule"], len(x["runs"])) for x in found["shared_findings"]] == [("common-limit", 2)]
    index = BeautifulSoup(Path("index.html").read_text("utf-8"), "html.parser")
    pages = [Path(link["href"]).read_text("utf-8") for link in index.select("#runs a")]
    assert ["run1.mod" in each for each in pages] == [True, False, False]
    assert (index.select("main i"), index.select_one("#runs td").text) == ([], "<i>&3.mod")
    assert docx.Document("all.docx").tables[0].cell(1, 0).text == "<i>&3.mod"
    suites = ElementTree.parse("all.xml").getroot()
    assert [(x.get("name"), x.get("failures")) for x in suites][:3] == [
        ("all/<i>&3.mod", "0"),
        ("all/run1.mod", "0"),
        ("all/run2.mod", "1"),
    ]
    assert run("audit all/run1.mod 'all/<i>&3.mod' --limits limits.csv").exit_code == 3


def test_the_copies_of_run_managers_count_once(place):
    for name in ("psn/run1.mod", "bbr/100.ctl", "pirana/run2.mod"):
        place(name, results=False)
    listing = "Mon\n$PROBLEM {}\nNM-TRAN MESSAGES\n1NONLINEAR MIXED EFFECTS MODEL PROGRAM\n"
    copies = {
        "psn/run1.mod": "psn/modelfit_dir1/NM_run1/psn.mod",
        "bbr/100.ctl": "bbr/100/100.ctl",
        "pirana/run2.mod": "pirana/nmfe_run2_001/run2.mod",
    }
    for name, copy in copies.items():
        Path(copy).parent.mkdir(parents=True)
        Path(copy).write_text(Path(name).read_text().replace("data.csv", "../data.csv"))
        for each in (copy, name)[: 1 if "bbr" in name else 2]:
            Path(each).with_suffix(".lst").write_text(listing.format(name))
    shutil.copy("psn/run1.mod", "psn/modelfit_dir1/NM_run1/psn-1.mod")
    Path("psn/modelfit_dir1/NM_run1/sizes.mod").write_bytes(b"\x1f\x8b\x08")
    Path("psn/old.lst").write_text(listing.format("only a listing"))
    shutil.copy("psn/run1.mod", "psn/run3.mod")
    found = {x.path.as_posix(): len(x.copies) for x in find_runs([Path(), Path("psn/run1.mod")])}
    once = {"psn/old.lst": 0, "psn/run1.mod": 2, "psn/run3.mod": 0}
    assert found == {"bbr/100.ctl": 1, "pirana/run2.mod": 1, **once}


@pytest.mark.parametrize(
    ("model", "old", "new", "difference"),
    [
        (M3, "V = THETA(2)", "V = 1.1*THETA(2)", None),
        (IDIOMS["CENS"], "", "", None),
        (M3, "IGNORE=@", "IGNORE=@ IGNORE=(ID.EQ.2)", "the records"),
        (replace(PLAIN, mdv=flag), "", "", "the BQL method (M1 against M3)"),
        (M3, "(LLOQ -", "(0.5 -", "the limits"),
        (IDIOMS["constants, logged"], "", "", "the scale (log against linear)"),
        (M3, "METHOD=1", "METHOD=IMP", "the estimation method"),
    ],
)
def test_a_run_is_compared_with_its_parent(place, monkeypatch, model, old, new, difference):
    monkeypatch.setattr("os.process_cpu_count", lambda: 1)
    place("run001.mod", results=False)
    place("run002.mod", model, old, new, results=False)
    Path("run002.mod").write_text(";; 1. Based on: 1\n" + Path("run002.mod").read_text())
    found = assay_audit.audit(["run001.mod", "run002.mod"], limits="limits.csv")
    assert [each.parent for each in found.runs] == [None, "run001.mod"]
    told = [(x.rule, x.severity, difference in x.message) for x in found.findings]
    assert told == [("not-comparable", "warning", True)] * bool(difference)


def test_exact_compares_what_the_objectives_cannot(place, run):
    place("100.ctl", results=False)
    place("101.ctl", replace(PLAIN, mdv=flag), results=False)
    Path("101.yaml").write_text("model_type: nonmem\nbased_on:\n- '100'\n")
    done = run(
        "audit 100.ctl 101.ctl --limits limits.csv --before-run --exact --fail-on warning --json -"
    )
    found = json.loads(done.stdout)
    # Both have one model and one set of samples, and the exact value scores every BQL record.
    assert found["runs"][1]["exact_difference"] == pytest.approx(0, abs=1e-3)
    assert (found["verdict"], done.exit_code) == ("pass", 1)


def test_a_fault_in_the_limits_is_one_message(place, run):
    place("all/run1.mod")
    done = run("audit all --limits none.csv --report index.html")
    assert (done.exit_code, list(Path().glob("*index*"))) == (2, [])


def test_init_drafts_the_limits_that_a_run_uses(place, run):
    place("run1.mod", IDIOMS["constants, logged"])
    Path("limits.csv").unlink()
    assert "assay-audit audit run1.mod --config" in run("init run1.mod").output
    text = Path("limits.csv").read_text()
    assert text.splitlines()[1:] == [f"{x},,UNCONFIRMED" for x in ("1,0.05", "2,0.2", "3,0.5")]
    Path("limits.csv").write_text(text.replace("UNCONFIRMED", "report 7"))
    assert run("audit run1.mod --config assay-audit.toml").exit_code == 0
