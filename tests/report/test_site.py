"""The site, in its files and in a browser, and what it and --html keep private."""

import re
from pathlib import Path

import pytest
from conftest import Command
from sharing import OPEN, everything_in, small_store
from support import EXAMPLES, datasheet

import factdb
from factdb.verification.outcomes import catalogue_record

SCRIPT = "<script>alert(1)</script>"
MATMUL = "matmul", "--m", 4096, "--n", 4096, "--k", 4096
run = Command()


@pytest.fixture
def small(monkeypatch):
    return small_store(monkeypatch)


def shown_machines(page):
    return page.locator("tbody tr:visible th").all_inner_texts()


def test_the_whole_catalogue_builds_and_can_be_browsed(db, page):
    built = run("report", "--to", "site")
    assert re.search(r"Drawing machines: (\d+) of \1\n", built.stderr)

    page.goto(Path("site/index.html").resolve().as_uri())
    assert "revision 1" in page.inner_text("header")
    page.get_by_role("button", name="power").click()
    for _ in range(2):
        powers = page.locator("tbody td:visible").all_inner_texts()[7::9]
        assert powers[0].endswith(" W")
        assert powers[-1] in ("unknown", "missing")
        page.get_by_role("button", name="power").click()
    page.select_option("#vendor", "AMD")
    assert "mi300x" in shown_machines(page)
    assert "l4" not in shown_machines(page)
    page.select_option("#vendor", "")
    page.fill("#search", "NVIDIA h100-")
    page.get_by_role("button", name="DRAM rate").click()
    falling = [name for name in shown_machines(page) if name.startswith("h100")]
    assert falling == ["h100-nvl", "h100-sxm", "h100-pcie"]
    page.get_by_role("button", name="DRAM rate").click()
    assert shown_machines(page)[0] == "h100-pcie"

    page.get_by_role("link", name="h100-sxm", exact=True).click()
    page.wait_for_function("() => document.images[0]?.naturalWidth > 0")
    machine = factdb.open(db).machine("h100-sxm")
    fact, source = page.locator('[id="dram.bandwidth"]'), machine.fact("dram.bandwidth").source
    link = fact.get_by_role("link", name=source.title).first
    assert not link.is_visible()
    fact.locator("summary").click()
    assert link.is_visible()
    assert link.get_attribute("href") == source.url
    assert all(part in fact.inner_text() for part in ("Other claims", "Revision 1"))
    assert page.locator("details").count() < len(machine.facts) / 3

    page.get_by_role("link", name="Coverage").click()
    marks = page.locator(".key .mark")
    marks.last.wait_for()
    assert len(set(marks.all_inner_texts())) == 5
    page.click('a[href="machines/l4.html#link.latency"]')
    assert "unknown" in page.inner_text("details[open]")
    page.get_by_role("link", name="Sources").click()
    assert f"{len(catalogue_record()[1]):,} have been found" in page.inner_text(".lead")
    page.set_viewport_size({"width": 360, "height": 700})
    for name in ("index", "coverage", "sources", "side-by-side", "machines/h100-sxm"):
        page.goto(Path(f"site/{name}.html").resolve().as_uri())
        assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_markup_shows_as_text_and_only_web_addresses_are_links(small, page):
    small.load(datasheet("chip", OPEN, f"name = '{SCRIPT}'\nvendor = '\"><b id=x>'"))
    urls = {"dram.bandwidth": "javascript:alert(1)", "sustained.dram.bandwidth": " JavaScript:x"}
    for term, url in urls.items():
        small.set("chip", term, "2 TB/s", source=factdb.Source(SCRIPT, url=url), reason=SCRIPT)
    run("report", "--to", "site")
    run("price", *MATMUL, "--on", "chip", "--html", "site/price.html")
    for name in ("index.html", "sources.html", "price.html", "machines/chip.html"):
        page.goto(Path("site", name).resolve().as_uri() + "#dram.bandwidth")
        assert SCRIPT in page.inner_text("main")
        assert page.locator("script").count() == 1
        assert page.locator("a[href*=script i], #x").count() == 0
    assert "javascript:alert(1)" in page.inner_text("details[open]")
    for name in ("coverage.html", "side-by-side.html"):
        page.goto(Path("site", name).resolve().as_uri() + f"#machines=chip+{SCRIPT}&sort={SCRIPT}")
        assert SCRIPT in page.get_attribute('a[href$="#dram.bandwidth"]', "title")
        assert page.locator("script").count() == 1


SECRETS = "Hush memo", "7.777", "nightjar", "Nightjar", "4321 W", "3.131", "Leaked deck", "6.161"


@pytest.fixture
def secretive(small):
    """Secrets that stand, that were withdrawn, and that were marked only later."""
    small.load(datasheet("nightjar", '"power" = { value = "4321 W", source = "v" }'))
    small.set("chip", "dram.capacity", "3.131 GB", source="Hush memo")
    hush = factdb.Source("Hush memo", "vendor", private=True)
    small.set("chip", "dram.bandwidth", "7.777 TB/s", source=hush, reason="it is 7.777")
    leak = factdb.Source("Leaked deck", private=True)
    small.revert(small.set("chip", "clock", "6.161 GHz", source=leak).revision)
    head = 'private = true\nname = "Nightjar One"'
    small.load(
        datasheet("nightjar", '"power" = { value = "4321 W", source = "v" }', head),
        datasheet("nightjar-x2", "", 'extends = "nightjar"'),
        datasheet("plain", OPEN),
    )
    small.set("chip", "power", "300 W", source="Open sheet", reason="less than nightjar")
    small.set("chip", "sites", 8, source="Open sheet", reason="counted them")
    return small


def test_nothing_private_is_in_the_site_even_after_a_private_one_was_there(secretive):
    run("report", "--to", "site", "--include-private")
    assert [each for each in SECRETS if each not in everything_in("site")] == []
    Path("site/machines/notes.html").write_text("mine")
    result = run("report", "--to", "site")
    text = everything_in("site")
    assert [each for each in SECRETS if each in text] == []
    assert all(each in text for each in ("1 TB/s", "Open sheet", "counted them", "notes.html"))
    assert "Left out as private: 2 machines and 3 claims" in result.stderr


def test_what_was_marked_private_later_stays_out_of_an_earlier_revision(secretive):
    assert run.json("report", "--to", "site", "--as-of", 4)["revision"] == 4
    text = everything_in("site")
    assert "revision 4" in text
    assert [each for each in (*SECRETS, "Open sheet") if each in text] == []


def test_a_fit_to_a_private_peak_is_private(small):
    secret = factdb.Source("Hush memo", private=True)
    small.set("chip", "link.bandwidth", "800 GB/s", source=secret, direction="both")
    fitted = factdb.Source(
        "Telling fit", "measurement", details=(("rests on link.bandwidth", 4e11),)
    )
    small.set("chip", "sustained.lab.collective.send.2.startup", "5 us", source=fitted)
    run("report", "--to", "site")
    assert "Telling fit" not in everything_in("site")
    assert "Telling fit" not in run("export").stdout


@pytest.mark.parametrize(
    "command",
    [
        ("price", *MATMUL, "--on", "chip"),
        ("price", *MATMUL, "--on", "nightjar-x2"),
        ("compare", *MATMUL, "--on", "plain", "--on", "nightjar"),
        ("sweep", *MATMUL[:2], 1, *MATMUL[3:], "--on", "chip"),
        ("validate", "t.csv"),
    ],
)
def test_html_of_a_private_result_is_refused(secretive, command):
    Path("t.csv").write_text("machine,workload,m,n,k,seconds\nchip,matmul,1,4096,4096,1\n")
    assert "--include-private" in run.refused(
        *command, "--html", "out/a.html", "--plot", "out/a.svg"
    )
    assert not Path("out").exists()


def test_html_is_written_on_request_or_where_the_secret_plays_no_part(secretive):
    run("price", *MATMUL, "--on", "chip", "--html", "own/a.html", "--include-private")
    assert "Hush memo" in everything_in("own")
    send = "collective", "--kind", "send", "--bytes", "1MB", "--ranks", 2
    run("price", *send, "--on", "chip", "--html", "open/a.html")
    assert "link.bandwidth" in everything_in("open")
    assert [each for each in SECRETS if each in everything_in("open")] == []


def test_a_facts_history_has_its_changes_and_those_it_inherits(small):
    small.load(EXAMPLES / "demo.toml", datasheet("card", "", 'extends = "demo"'))
    small.set("demo", "clock", "2 GHz", source="Errata", reason="a faster bin")
    run("report", "--to", "site")
    clock = re.search(r'(?s)id="clock".*?</details>', Path("site/machines/card.html").read_text())[
        0
    ]
    assert re.search(r"(?s)Revision 4.*a faster bin.*1 GHz -&gt; 2 GHz.*inherited from demo", clock)


def test_a_report_never_replaces_what_it_did_not_write(small):
    Path("index.html").write_text("my home page")
    assert "index.html: is not from an earlier report" in run.refused("report", "--to", ".")
    assert Path("index.html").read_text() == "my home page"
    assert not Path("machines").exists()
    assert "cannot be written" in run.refused("report", "--to", "index.html")
