"""The report as a reader meets it, in headless Chromium."""

import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from assay_audit.report.html import to_html
from tests.report.studies import audited

HOSTILE = "<script>document.title='run'</script><img src=x.png>"


@pytest.fixture(scope="module")
def browser():
    programs = map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])
    program = next(filter(None, programs), None)
    if program is None:
        give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        give_up("Chromium is not on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    path = tmp_path_factory.mktemp("report") / "report.html"
    path.write_text(to_html(audited(name=HOSTILE)), encoding="utf-8")
    return path.as_uri()


@pytest.fixture
def page(browser, report):
    with browser.new_page() as opened:
        opened.goto(report)
        yield opened


def column(page, title):
    position = page.locator("#finding-1 th").all_text_contents().index(title) + 1
    return page.locator(f"#finding-1 td:nth-child({position}):visible").all_text_contents()


@pytest.mark.parametrize("title", ["Row", "Reference"])
def test_a_column_sorts_by_number_in_both_directions(page, title):
    before = column(page, title)
    heading = page.locator("#finding-1").get_by_role("button", name=title)
    heading.click()
    assert column(page, title) == sorted(before, key=float)
    heading.press("Enter")
    assert column(page, title) == sorted(before, key=float, reverse=True)


def test_a_filter_hides_rows_on_screen_but_not_in_print(page):
    assays = column(page, "Assay")
    matching = assays.count(HOSTILE + "A")
    assert 0 < matching < len(assays)
    page.locator("#finding-1 input").fill("png>a")
    assert column(page, "Assay") == [HOSTILE + "A"] * matching
    assert page.locator("#finding-1 output").inner_text() == f"{matching} of {len(assays)} rows"
    page.emulate_media(media="print")
    assert column(page, "Assay") == assays


def test_it_asks_for_nothing_and_runs_no_users_text(browser, report):
    requests, complaints = [], []
    with browser.new_page() as page:
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", lambda message: complaints.append(message.text))
        page.on("pageerror", complaints.append)
        page.goto(report)
        assert page.title() == HOSTILE + "Study 12: fail"
        widths = page.locator("img").evaluate_all("images => images.map(i => i.naturalWidth)")
    assert widths
    assert all(widths)
    assert (requests, complaints) == ([report], [])


def test_it_can_be_read_without_scripts(browser, report):
    with browser.new_page(java_script_enabled=False) as page:
        page.goto(report)
        assert page.get_by_text("(-1.204 - -0.9163) / 0.5").is_visible()
        assert len(column(page, "Row")) == len(audited().assessment.findings[0].rows)
        assert page.locator("input, [role=button]").count() == 0


@pytest.mark.parametrize("spacing", ["0", "0.25em"], ids=["own font", "very wide font"])
def test_it_fits_a_phone(page, spacing):
    page.evaluate(
        "spacing => document.querySelectorAll('*').forEach(e => e.style.letterSpacing = spacing)",
        spacing,
    )
    page.set_viewport_size({"width": 360, "height": 740})
    assert page.locator("html").evaluate("html => html.scrollWidth") == 360


def test_a_filter_by_column_searches_the_rows_that_are_not_shown(browser, tmp_path):
    document = audited(size=20_000)
    (tmp_path / "large.html").write_text(to_html(document), encoding="utf-8")
    rows = document.assessment.findings[0].rows
    with browser.new_page() as page:
        page.goto((tmp_path / "large.html").as_uri())
        assert str(rows[-1]) not in column(page, "Row")
        page.locator("#finding-1 select").select_option(label="in Row")
        page.locator("#finding-1 input").fill(str(rows[-1]))
        assert column(page, "Row") == [str(rows[-1])]
        assert page.locator("#finding-1 output").inner_text().startswith(f"1 of {len(rows)} rows")


def test_a_table_says_what_is_out_of_view(page):
    page.set_viewport_size({"width": 400, "height": 740})
    expect(page.locator("#finding-1 .beyond")).to_contain_text("columns to the right")


def test_the_title_stands_on_each_printed_page(page):
    rule = page.evaluate("[...document.styleSheets[0].cssRules].find(r => r.type === 6).cssText")
    assert "Study 12" in rule
