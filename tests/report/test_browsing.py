"""The site and the pages as a reader uses them, at a desk and on a phone."""

import base64
import re
import shlex
from pathlib import Path

import pytest
from conftest import Command
from sharing import OPEN, skip_drawing, small_store
from support import datasheet

from factdb.datasheets.catalogue import bundled_sheets

run = Command()
PHONE = {"width": 360, "height": 700}
LONG = "a-machine-with-a-very-long-name-" + "x" * 28
DECODE = "decode llama-3.1-70b --context 4096"
PRICED = "--assume 'price.hourly=2 USD/h'"
FASTER = '"dram.bandwidth" = { value = "2 TB/s", source = "v2", at = "line 2" }'


def visit(page, file):
    page.goto(Path(file).resolve().as_uri())


def names(page):
    return page.locator("tbody tr:visible th").all_inner_texts()


def is_in_view(locator):
    box = locator.bounding_box()
    return box["x"] >= 0 and box["x"] + box["width"] <= PHONE["width"]


@pytest.fixture
def site(monkeypatch, page):
    """`chip`; a `card` that only holds it; `chip2`, with faster memory; and one of another make."""
    skip_drawing(monkeypatch)
    store = small_store(monkeypatch)
    store.load(
        datasheet("card", '"power" = { value = "300 W", source = "s" }', 'extends = "chip"'),
        datasheet("chip2", FASTER, 'extends = "chip"'),
        datasheet(LONG, f'{OPEN}"power" = {{ unknown = "the vendor will not say" }}'),
    )
    run("report", "--to", "site")
    visit(page, "site/index.html")
    return store


def test_back_keeps_the_sort_the_filter_and_the_columns(site, page):
    page.get_by_role("button", name="DRAM rate").click()
    page.fill("#search", "c")
    page.get_by_text("Choose columns").click()
    page.get_by_label("roof.matrix.fp8").uncheck()
    page.get_by_label("link.latency").check()
    before = page.inner_text("table")
    assert names(page)[0] == "chip2"
    assert "link.latency" in before
    assert "fp8" not in before
    page.get_by_role("link", name="chip2", exact=True).click()
    page.wait_for_url("**/chip2.html")
    page.go_back()
    assert page.inner_text("table") == before
    page.reload()
    assert page.inner_text("table") == before
    assert page.input_value("#search") == "c"


def test_distinct_chips_are_those_whose_arithmetic_or_memory_is_their_own(site, page):
    page.select_option("#only", label="distinct chips")
    assert names(page) == [LONG, "chip", "chip2"]


def test_the_h200_is_a_distinct_chip_and_a_server_of_h100s_is_not(monkeypatch, page):
    wanted = "h100-sxm", "h200-sxm", "dgx-h100"
    sheets = [sheet for sheet in bundled_sheets() if sheet.machine in wanted]
    monkeypatch.setattr("factdb.curation.opening.bundled_sheets", lambda: sheets)
    skip_drawing(monkeypatch)
    run("report", "--to", "site")
    visit(page, "site/index.html")
    page.select_option("#only", label="distinct chips")
    assert names(page) == ["h100-sxm", "h200-sxm"]


def test_coverage_is_filtered_and_sorted_by_a_term_and_gives_reasons(site, page):
    page.get_by_role("link", name="Coverage").click()
    cell = page.locator(f'a[href="machines/{LONG}.html#power"]')
    assert cell.get_attribute("title") == "power is unknown: the vendor will not say"
    page.get_by_role("button", name="power").click()
    assert names(page) == ["chip", "chip2", LONG, "card"]
    page.get_by_role("button", name="power").click()
    assert names(page)[0] == "card"
    page.select_option("#term", "power")
    page.select_option("#state", label="unknown")
    assert names(page) == [LONG]
    assert page.locator("thead th:visible").count() == 2
    assert "will not say" in cell.evaluate("a => getComputedStyle(a, '::after').content")
    page.select_option("#state", label="a gap")
    assert sorted(names(page)) == [LONG, "chip", "chip2"]


def test_ticked_machines_are_put_side_by_side(site, page):
    page.get_by_label("Put chip2 side by side").check()
    page.get_by_label("Put chip side by side").check()
    page.get_by_role("link", name="See the 2 ticked").click()
    page.wait_for_url("**/side-by-side.html#*")
    row = page.locator("tr", has_text="dram.bandwidth").locator("td")
    assert row.all_inner_texts() == ["2 TB/s", "1 TB/s"]
    page.get_by_label("Only what differs").check()
    assert names(page) == ["dram.bandwidth"]
    page.locator("#machine").press_sequentially("card")
    page.keyboard.press("Enter")
    page.get_by_label("Remove chip2").click()
    assert page.locator("thead a").all_inner_texts() == ["chip", "card"]
    assert names(page) == ["power"]
    page.get_by_role("link", name="Catalogue", exact=True).click()
    page.wait_for_url("**/index.html#*")
    assert page.get_by_label("Put card side by side").is_checked()


def test_back_returns_to_the_same_place_in_a_long_table(site, page):
    page.set_viewport_size({"width": 360, "height": 150})
    page.get_by_role("link", name="chip2", exact=True).click()
    page.wait_for_url("**/chip2.html")
    page.go_back()
    assert page.locator(".tall").evaluate("box => box.scrollTop") > 0


@pytest.mark.parametrize(
    ("printed", "state", "checked"),
    [
        (None, "not verified", "not checked"),
        ("Memory\nBandwidth: 2 TB/s\n", "verified", "confirmed"),
        ("Bandwidth: 2 TB/s\nMemory\n", "not as cited", "not at its place"),
        ("Memory\nBandwidth: 3 TB/s\n", "not as cited", "NOT FOUND"),
    ],
)
def test_a_source_shows_what_rests_on_it_and_whether_it_was_verified(
    site, page, printed, state, checked
):
    if printed:
        Path("cited").mkdir()
        Path("cited/Vendor manual").write_text(printed)
        run("report", "--to", "site", "--documents", "cited")
    page.goto(Path("site/machines/chip2.html").resolve().as_uri() + "#dram.bandwidth")
    assert checked in page.inner_text("details[open]")
    page.get_by_role("link", name="All that rests on it").first.click()
    page.wait_for_url("**/sources.html#*")
    opened = page.locator("details[open]")
    assert opened.locator(".verdict").inner_text() == state
    cells = ["chip2", "dram.bandwidth", "2 TB/s", "line 2", "chosen", checked]
    assert opened.locator("td").all_inner_texts() == cells
    page.select_option("#kind", "secondary")
    assert page.locator("summary b:visible").all_inner_texts() == ["A blog"]


@pytest.mark.parametrize("name", ["index", "coverage"])
def test_a_long_name_leaves_room_for_figures_on_a_phone(site, page, name):
    page.set_viewport_size(PHONE)
    visit(page, f"site/{name}.html")
    row = page.locator("tbody tr", has_text=LONG)
    assert row.locator("th").bounding_box()["width"] < PHONE["width"] / 2
    assert is_in_view(row.locator("td:visible").first)


def test_no_page_of_the_site_is_wider_than_a_phone(site, page):
    page.set_viewport_size(PHONE)
    for file in Path("site").rglob("*.html"):
        page.goto(file.resolve().as_uri() + f"#machines={LONG}+chip")
        page.evaluate("document.querySelectorAll('details').forEach((each) => (each.open = true))")
        assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"], file


def opened(page, command):
    run(*shlex.split(command), "--html", "a.html")
    visit(page, "a.html")
    return page.inner_text("main")


@pytest.mark.usefixtures("db")
class TestResultPages:
    def test_a_sweep_tells_of_all_its_machines_its_limit_and_its_bounds(self, page):
        command = f"sweep {DECODE} --batch 1..64 --tp 8 --max-latency 9ms --by floor --top 3"
        text = opened(page, f"{command} --on h100-sxm,b200-sxm")
        lead = page.inner_text(".lead")
        assert "on h100-sxm and b200-sxm" in lead
        assert "a latency limit of 9 ms" in lead
        assert "These are bounds, not estimates" in lead
        assert (
            page.locator("table").first.locator("td:first-child").all_inner_texts()
            == ["b200-sxm"] * 3
        )
        assert "All have" not in text

    def test_a_pareto_table_is_whole_or_says_how_much_it_shows(self, page, monkeypatch):
        monkeypatch.setattr("factdb.report.pages.panels", lambda result: [])
        # At the floor, each larger batch takes longer and gives more tokens a second.
        command = "sweep decode gpt2 --context 8 --cold --by floor --on l4 --batch 1.."
        front = page.locator("section", has_text="The Pareto front").last
        opened(page, f"{command}100")
        assert front.locator("tbody tr").count() == 100
        monkeypatch.setattr("factdb.report.results._MOST_ON_A_PAGE", 60)
        opened(page, f"{command}100")
        assert "60 of 100 rows are shown" in front.inner_text()

    def test_a_comparison_has_dollars_and_a_price_has_memory(self, page):
        assert "dollars a million tokens" in opened(
            page, f"compare {DECODE} --tp 8 --on h100-sxm,mi300x {PRICED}"
        )
        assert "weights 16.43 GiB" in opened(page, f"price {DECODE} --tp 8 --on h100-sxm")

    @pytest.mark.parametrize(
        "work",
        [
            f"{DECODE} --tp 8 --batch 1..64",
            "matmul --m 1..4096*2 --n 8192 --k 8192",
            "collective --kind all_reduce --bytes 1MiB,1GiB --ranks 8",
        ],
    )
    def test_the_ticks_of_a_cost_are_round(self, page, work):
        opened(page, f"sweep {work} --rank cost --on h100-sxm {PRICED}")
        svg = base64.b64decode(page.get_attribute("img", "src").partition(",")[2]).decode()
        ticks = re.findall(r">([\d.,]+)(?:e[-+]\d+)?</text>", svg)
        assert len(ticks) >= 3
        assert {re.sub("[0.,]", "", tick) for tick in ticks} <= {"1", "2", "5"}

    def test_a_phone_shows_every_cell_of_a_sweep_with_its_label(self, page, store):
        store.load(datasheet(LONG, "", 'extends = "h100-sxm"'))
        page.set_viewport_size(PHONE)
        opened(page, f"sweep {DECODE} --batch 1..4 --tp 4,8 --on {LONG},h200-sxm {PRICED}")
        labels = []
        for cell in page.locator("tbody tr", has_text=LONG).first.locator("td:visible").all():
            assert is_in_view(cell)
            labels.append(cell.evaluate("td => getComputedStyle(td, '::before').content"))
        assert {'"machine"', '"batch"', '"floor"', '"expected"', '"$/M"'} <= {*labels}
        assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
