import datetime
import re
from dataclasses import replace

import pytest
from bs4 import BeautifulSoup

from assay_audit import check
from assay_audit.core.results import Likelihood
from assay_audit.report.html import to_html, to_notebook
from assay_audit.rules import RULES
from tests.report.studies import audited, changed, checked

HOSTILE = '<script>"$\\frac{$&'


def parsed(document):
    return BeautifulSoup(to_html(document), "html.parser")


def words(element):
    return " ".join(element.get_text(" ").split())


def sections(page):
    return [section["id"] for section in page.select("section")]


@pytest.fixture(scope="module")
def page():
    return parsed(audited())


def test_an_audit_has_every_section_and_its_links_lead_somewhere(page):
    expected = "verdict assays findings likelihood impact worked plots basis signatures"
    assert sections(page) == expected.split()
    assert all(page.select_one(link["href"]) for link in page.select("a"))


def test_a_check_has_no_empty_section():
    assert sections(parsed(checked())) == ["verdict", "assays", "plots", "basis", "signatures"]


def test_the_verdict_says_what_was_found_and_what_was_not_checked(page):
    text = words(page.select_one("#verdict"))
    assert "Fail 1 error was found. The estimate that moves most is tv" in text
    assert "Data incomplete Fit fail" in text
    assert "What to do. Score each BQL record" in text
    assert "The laboratory's results were not given. source-mismatch , bql-dropped" in text
    assert "Convergence and model adequacy were not assessed." in text


def test_a_finding_shows_its_records_keys_code_and_rule(page):
    finding = page.select_one("#finding-1")
    rows = [int(row.td.text) for row in finding.select("tbody tr")]
    assert rows == audited().assessment.findings[0].rows
    assert [heading.text for heading in finding.select("th")][:3] == ["Row", "ID", "SEQ"]
    assert [line.text for line in finding.select("pre")] == ["LOQ = 0.25", "LOQ = LLOQ"]
    assert RULES["common-limit"].why in words(finding)


def test_cells_as_written_stand_under_the_datas_own_name():
    document = audited()
    records = document.records.assign(value_cell="0.125")
    shown = parsed(replace(document, records=records)).select_one("#finding-1")
    first = dict(zip((th.text for th in shown.select("th")), shown.select("td"), strict=False))
    assert (first["Result"].text, first["DV"].text) == ("BQL", "0.125")


def test_rows_of_another_file_are_not_taken_for_records():
    finding = replace(audited().assessment.findings[0], file="source.csv", rows=[2, 3])
    shown = parsed(changed(checked(), findings=[finding])).select_one("#finding-1")
    assert not shown.select("table")
    assert "source.csv, rows 2 and 3" in words(shown)


def test_the_bridge_adds_up_to_the_reported_value(page):
    assert words(page.select_one(".bridge .total")) == "Sum -495.940"


def test_a_fit_without_values_says_so():
    likelihood = Likelihood(reported=None, reproduced=None, reference=1.0, notes=["No results."])
    text = words(parsed(changed(checked(), likelihood=likelihood)).select_one("#likelihood"))
    assert "Reported not available" in text
    assert "No results." in text


def test_a_pooled_check_shows_each_files_own_records(tmp_path):
    header = "ID,TIME,DV,BLQ,LLOQ,UNIT\n"
    files = [tmp_path / "one.csv", tmp_path / "two.csv"]
    files[0].write_text(header + "1,1,2.5,0,0.1,mg/L\n1,2,1.5,0,0.1,mg/L\n")
    files[1].write_text(header + "7,1,2.5,0,0.1,mg/L\n7,2,0.07,0,0.1,mg/L\n")
    shown = BeautifulSoup(check(files, lloq="0.1 mg/L").to_html(), "html.parser")
    (row,) = shown.select("#finding-1 tbody tr")
    assert [cell.text for cell in row.select("td")][:4] == ["3", "7", "2", "0.07"]
    assert len(shown.select("#assays tbody tr")) == 2


def test_users_text_stays_text():
    document = audited(name=HOSTILE)
    hostile = parsed(document)
    assert len(hostile.select("script")) == 1
    assert hostile.h1.text == HOSTILE + "Study 12"
    assert HOSTILE + "BQL" in [cell.text for cell in hostile.select("#finding-1 td")]
    fragment = BeautifulSoup(to_notebook(document.assessment), "html.parser")
    assert not fragment.select("script")
    assert document.assessment.findings[0].message in fragment.text


def test_only_the_date_differs_between_runs():
    first, second = (to_html(audited(), datetime.date(2026, 1, day)) for day in (1, 2))
    assert first.replace("2026-01-01", "2026-01-02") == second


def test_a_large_study_gives_a_small_page_that_says_what_it_leaves_out():
    document = audited(100_000, 14)
    finding = document.assessment.findings[0]
    html = to_html(changed(document, findings=[finding] * 120))
    assert len(html.encode()) < 5e6
    assert "only the first 100 of 120 findings" in html
    assert re.search(rf"only the first \d+ of {len(finding.rows):,} rows", html)
    assert "only the first 500 of 10,000 rows" in html
    assert "Only 12 of 14 panels" in html
    assert "one mark stands for those next to it" in html


def test_the_notebook_view_of_a_pass_states_its_scope():
    text = words(BeautifulSoup(to_notebook(checked().assessment), "html.parser"))
    assert text.startswith("PASS")
    assert text.endswith("No fit was audited.")
