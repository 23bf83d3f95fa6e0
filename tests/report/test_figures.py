"""The figures of the example reports, worked again from their JSON."""

import json
import math
import re
from pathlib import Path

import pytest
from bs4 import BeautifulSoup
from scipy.stats import norm

REPORTS = Path(__file__).parents[2] / "reports"


@pytest.fixture(params=["demo", "nlmixr2-half-lloq"])
def example(request):
    html, result = (
        Path(REPORTS, f"{request.param}.{x}").read_text("utf-8") for x in ("html", "json")
    )
    return BeautifulSoup(html, "html.parser"), json.loads(result)


def table(page, label):
    box = page.select_one(f'[data-label="{label}"]')
    titles = [each.text for each in box.select("th")]
    return [
        dict(zip(titles, (c.text for c in r.select("td")), strict=True))
        for r in box.select("tbody tr")
    ]


def percent(part, whole):
    return f"{100 * part / whole:.1f}%"


def test_the_first_screen(example):
    page, result = example
    text, counts = " ".join(page.select_one("#verdict").text.split()), result["counts"]
    share = percent(counts["bql"], counts["observations"])
    assert "{subjects} subjects, {observations} observations, {bql} BQL".format(**counts) in text
    assert re.findall(r"[\d.]+%(?=\))", text)[0] == share
    errors = [each for each in result["findings"] if each["severity"] == "error"]
    assert f"{len(errors)} error" in text
    cost = sum(each["cost"] or 0 for each in errors)
    assert f"changes {result['likelihood']['scale']} by {-cost:+.2f}" in text
    statuses = [each["status"] for each in result["checks"]]
    assert f"{statuses.count('not-applicable')} not applicable" in text
    tally = re.findall(r"(\d+) [a-z]", page.select_one('a[href="#rules"]').text)
    assert sum(map(int, tally)) == len(statuses)


def test_the_assays(example):
    page, result = example
    for row, group in zip(table(page, "Assays and limits"), result["assays"], strict=True):
        bql, records = group["bql_in_data"], group["observations_in_data"]
        assert (row["Records"], row["BQL"]) == (str(records), str(bql))
        assert row["Share"] == percent(bql, records)
        assert (row.get("Agrees") == "no") == group["disagrees"]
    assert sum(group["bql"] for group in result["assays"]) == result["counts"]["bql"]
    details = [each.text for each in page.select("#plots figure")[0].select(".panel span")]
    plotted = [
        sum(map(int, each))
        for each in zip(*(re.findall(r"\d+", d)[:2] for d in details), strict=True)
    ]
    assert plotted == [result["counts"][name] for name in ("observations_in_data", "bql_in_data")]


def test_the_findings_and_their_costs(example):
    page, result = example
    for place, finding in enumerate(result["findings"], 1):
        if finding["rows"]:
            rows = table(page, f"Records of finding {place}")
            assert [int(row["Row"]) for row in rows] == finding["rows"]
            marked = [int(row["Row"]) for row in rows if row.get("Effect") == "negligible"]
            assert marked == finding["negligible_rows"]
            where = f"{len(rows)} rows? of {len(finding['subjects'])} subject"
            assert re.search(where, page.select_one(f"#finding-{place}").text)
    found = result["likelihood"]
    *costs, total = (float(each.text) for each in page.select("#gaps .n"))
    assert costs == pytest.approx([each["cost"] for each in found["gaps"]], abs=5e-4)
    assert total == pytest.approx(found["reproduced"] - found["reference"], abs=5e-4)
    reproduced = sum(each["status"] == "reproduced" for each in found["subjects"])
    assert f"Subjects: {reproduced} reproduced" in page.text


def test_the_impact():
    page = BeautifulSoup((REPORTS / "nlmixr2-half-lloq.html").read_text("utf-8"), "html.parser")
    impact = json.loads((REPORTS / "nlmixr2-half-lloq.json").read_text("utf-8"))["impact"]
    for row, each in zip(table(page, "Estimates"), impact, strict=True):
        change = each["corrected"] - each["reported"]
        is_log = each["logarithm"]
        assert not (is_log and "variance" in each["parameter"])
        expected = 100 * (math.expm1(change) if is_log else change / abs(each["reported"]))
        assert float(row["Change, %"]) == pytest.approx(expected, abs=0.05)
        assert float(row["Change in SEs"]) == pytest.approx(
            change / each["standard_error"], abs=0.005
        )


def test_each_worked_step_can_be_retyped(example):
    functions = {"ln": math.log, "log10": math.log10, "exp": math.exp, "P": norm.cdf, "p": norm.pdf}
    retyped = 0
    for row in example[0].select("#worked tr"):
        working, result = (each.text for each in row.select("td"))
        formula = working.partition(":")[0].translate(str.maketrans("−×Φφ", "-*Pp"))
        if re.search(r"\d", formula) and not re.search(r"[a-z]{4}", formula):
            digits = 5e-3 if row.th.text == "Difference" else 5e-7
            assert eval(formula, functions) == pytest.approx(float(result), rel=digits, abs=0)
            retyped += 1
    assert retyped > 30
