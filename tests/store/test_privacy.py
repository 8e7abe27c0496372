"""What stays private, how long, and what it takes to make it public."""

import shutil
from pathlib import Path

import pytest
from conftest import Command
from sharing import OPEN, everything_in, exported, shared, skip_drawing, small_store, timings
from support import datasheet

import factdb
from factdb import Source
from factdb.store.privacy.mentions import Phrases

run = Command()
MATMUL = "matmul", "--m", 4096, "--n", 4096, "--k", 4096
NDA = "NDA sheet Zèbre"
SECRETS = "Zèbre", "123.456", "123456"


@pytest.fixture
def small(monkeypatch):
    skip_drawing(monkeypatch)
    return small_store(monkeypatch)


def lab(marked, peak="123.456", head="", more=""):
    Path("lab.toml").write_text(
        f'machine = "lab-gpu"\n{head}\nsources.pub = {{ title = "Public brief", kind = "vendor" }}\n'
        f'sources.nda = {{ title = "{NDA}", kind = "vendor", private = {str(marked).lower()} }}\n'
        f'facts."roof.matrix.bf16" = {{ value = "{peak} TFLOP/s", source = "nda" }}\n'
        'facts."dram.bandwidth" = { value = "1 TB/s", source = "pub" }\n'
        f'facts."cache.capacity" = {{ value = "4 MB", source = "pub" }}\n{more}',
        encoding="utf-8",
    )
    return "lab.toml"


def table(text, file="nda.csv"):
    Path(file).write_text(text)
    return file


def leaks(store, *secrets):
    """Those of the secrets that show at any revision."""
    text = "".join(shared(store.at(each)) for each in range(1, store.revision + 1)).lower()
    return [secret for secret in secrets if secret.lower() in text]


@pytest.mark.parametrize("again", [NDA, "nda  SHEET zèbre", "ＮDA\u00a0sheet Ze\u0300\u200bbre"])  # noqa: RUF001
@pytest.mark.parametrize("reverted", [False, True])
@pytest.mark.parametrize(
    "write",
    [("import", "nda.csv"), ("set", "chip", "power", "9191 W", "--at", "p. 2")],
    ids=["import", "set"],
)
def test_a_source_stays_private_until_it_is_made_public(small, write, again, reverted):
    table("machine,power\nchip,9191 W\n")
    run(*write[:4], "--source", NDA, "--private")
    if reverted:
        run("revert", 3)
    assert "until --public" in run(*write, "--source", again).stderr
    assert small.machine("chip").fact("power").source.private
    assert "9191" not in shared(small)

    assert "No longer private" in run(*write, "--source", again, "--public").stderr
    assert "9191" in exported(small)
    assert not small.machine("chip").fact("power").source.private
    small.revert(small.revision)
    assert "9191" not in exported(small)


def test_a_mark_after_a_lifting_holds_and_both_at_once_are_refused(small):
    for keys in ({"private": True}, {"public": True}, {"private": True}):
        last = small.set("chip", "power", "9191 W", source=NDA, **keys)
    assert "until --public" in small.revert(last.revision).warnings[0]
    assert leaks(small, "9191") == []
    both = "--source", NDA, "--private", "--public"
    assert "not both" in run.refused("set", "chip", "power", "1 W", *both)
    assert "not both" in run.refused("import", table("machine,power\nchip,1 W\n"), *both)


def test_a_datasheet_that_drops_its_mark_lifts_it_with_a_warning(small):
    small.load(lab(True, head="private = true"))
    change = small.load(lab(False))
    assert all(each in change.warnings[0] for each in ("No longer private", NDA, "lab-gpu"))
    assert "123.456" in exported(small)
    assert not small.load("lab.toml").changed


def test_a_datasheet_lifts_no_mark_but_its_own(small):
    small.load(lab(True))
    small.set("chip", "power", "9191 W", source=Source(NDA, private=True))
    assert "until --public" in small.load(lab(False)).warnings[0]
    assert leaks(small, *SECRETS, "9191") == []
    run("load", "lab.toml", "--public")
    assert "9191" in exported(small)


def test_what_is_marked_later_is_hidden_in_the_past(small):
    tradeoff = '[[tradeoffs]]\nsetting = "Overdrive"\nwins = "a"\nloses = "b"\nsource = "nda"'
    small.load(lab(False, more=tradeoff), datasheet("nightjar", OPEN))
    small.load(lab(True, more=tradeoff), datasheet("nightjar", OPEN, "private = true"))
    small.revert(small.revision)
    assert leaks(small, *SECRETS, "Overdrive", "nightjar") == []
    assert "Public brief" in run("export", "lab-gpu", "--as-of", 3).stdout
    assert "--include-private" in run.refused("export", "nightjar", "--as-of", 3)


def test_a_tradeoff_alone_can_mark_a_source(small):
    said = 'tradeoffs = [{ setting = "Overdrive", wins = "a", loses = "b", source = "t" }]\n'
    for mark in ("false", "true"):
        source = f'sources.t = {{ title = "Hush memo", kind = "vendor", private = {mark} }}'
        Path("t.toml").write_text(f'machine = "chip"\norigin = "t"\n{said}{source}')
        small.load("t.toml")
    assert leaks(small, "Overdrive", "Hush") == []


def test_a_fit_to_a_peak_that_is_marked_and_then_corrected_is_hidden(small):
    small.load(lab(False))
    small.calibrate(timings("lab-gpu"))
    small.calibrate(timings("chip", "open.csv"))
    small.set("chip", "dram.bandwidth", "7.777 TB/s", source=Source("Hush", private=True))
    assert "123456" in exported(small)
    small.load(lab(True))
    small.load(lab(True, "130.987"))
    assert leaks(small, *SECRETS, "130.987", "timings.csv") == []
    assert "open.csv" in exported(small)


def test_private_timings_stay_private_when_they_are_fitted_again(small):
    small.calibrate(timings("chip"), private=True)
    small.set("chip", "roof.matrix.bf16", "110 TFLOP/s", source="Erratum")
    assert "are private" in small.calibrate("timings.csv").warnings[0]
    assert leaks(small, "timings.csv") == []
    small.calibrate("timings.csv", public=True)
    assert "timings.csv" in exported(small)


def test_private_fits_are_written_to_files_only_on_request_and_with_their_mark(small):
    small.revert(small.load(lab(False)).revision)
    small.revert(small.set("chip", "power", "1 W", source=Source(NDA, private=True)).revision)
    small.load("lab.toml")
    assert "--private" in run.refused("calibrate", timings("lab-gpu"), "--to", "out")
    assert not Path("out").exists()
    run("calibrate", "timings.csv", "--to", "out", "--private")
    assert "private = true" in everything_in("out")
    run("calibrate", timings("chip"), "--to", "open")
    assert "private" not in everything_in("open")


QUOKKA = "machine,name,vendor,power\nquokka-2,Quokka Two,QuokkaCorp,9191 W\nquokka-3,,,n/a\n"


def test_a_machine_known_only_from_private_sources_is_private(small):
    run("import", table(QUOKKA), "--source", "X", "--private")
    small.load(datasheet("card", OPEN, 'extends = "quokka-2"'))
    assert "quokka-2" in small.set("quokka-2", "sites", 8, source="A guess").warnings[0]
    small.set("chip", "sites", 64, source="Open sheet", note="an 8x8 grid")
    assert leaks(small, "quokka", "9191", "card") == []
    assert "an 8x8 grid" in exported(small)
    run("import", "nda.csv", "--source", "X", "--public")
    assert all(each in exported(small) for each in ("QuokkaCorp", "quokka-3", "9191", "card"))


@pytest.mark.parametrize("withdrawn", [False, True])
@pytest.mark.parametrize(
    "write",
    [("import", "open.csv"), ("set", "quokka-2", "sites", 8)],
    ids=["import", "set"],
)
def test_a_machine_whose_source_was_marked_later_stays_private(small, write, withdrawn):
    table("machine,sites\nquokka-2,8\n", "open.csv")
    run("import", table(QUOKKA), "--source", "X")
    if withdrawn:
        small.revert(small.set("quokka-2", "clock", "1 GHz", source="A rumour").revision)
    marking = small.set("chip", "power", "1 W", source="X", private=True)
    assert all(each in marking.warnings[0] for each in ("quokka-2", "until --public"))

    assert "until --public" in run(*write, "--source", "A guess").stderr
    assert leaks(small, "quokka-2", "QuokkaCorp") == []
    assert "No longer private" in run(*write, "--source", "A guess", "--public").stderr
    assert "quokka-2" in exported(small)
    assert "9191" not in exported(small)
    small.revert(small.revision)
    assert "quokka-2" not in exported(small)


def test_a_private_table_does_not_describe_a_public_machine(small):
    rows = "machine,name,aliases,power\nchip,Project Wombat,wombat,9191 W\n"
    small.import_file(table(rows), source="Hush memo", private=True)
    small.set("chip", "sites", 8, source="Open sheet", reason="as on wombat")
    assert leaks(small, "wombat") == []
    assert "Open sheet" in exported(small)


def test_old_names_stay_secret(small):
    head = 'aliases = ["goatsucker"]\nprivate = true'
    small.load(datasheet("nightjar", OPEN, head))
    small.set("chip", "sites", 8, source="Open sheet", reason="half of NightJar's")
    small.set("chip", "power", "1 W", source="Open sheet", reason="see goatsucker")
    small.rename("nightjar", "acme-x1")
    assert leaks(small, "nightjar", "goatsucker", "acme-x1") == []
    small.load(datasheet("acme-x1", OPEN))
    small.import_file(table("machine,power\nnightjar,2 W\n"), source=Source("Hush", private=True))
    assert leaks(small, "nightjar", "goatsucker") == []
    assert "acme-x1" in exported(small)


def test_an_old_file_does_not_publish_the_name_of_a_renamed_machine(small):
    small.load(datasheet("nightjar", OPEN, "private = true"))
    small.rename("nightjar", "n1")
    assert "nightjar" in small.load(datasheet("nightjar", OPEN)).warnings[0]
    assert leaks(small, "nightjar") == []


@pytest.mark.parametrize("words", ["see the hush-memo", "Nightjar has more", "it is 9191"])
def test_a_decision_shows_and_its_telling_reason_does_not(small, words):
    small.load(datasheet("nightjar", OPEN, "private = true"))
    small.set("chip", "power", "9191 W", source=Source("Hush memo", private=True))
    facts = small.machine("chip").chosen
    small.reject(facts["dram.bandwidth"].id, reason=words)
    small.prefer(facts["roof.matrix.bf16"].id, reason=words)
    small.set("chip", "clock", unknown=words)
    small.set("chip", "sites", 8, source="Open sheet", at=words, note=words, preferred="counted")
    assert leaks(small, "hush", "nightjar", "9191") == []
    copy = factdb.open("copy.db")
    copy.load(small.export().write("out"))
    chip = copy.machine("chip")
    assert chip.fact("dram.bandwidth").is_gap
    assert chip.fact("roof.matrix.bf16").decided("preferred")
    assert (chip.fact("sites").value, chip.fact("sites").decision.reason) == (8, "counted")


def test_a_source_or_a_profile_that_names_a_private_machine_is_hidden(small):
    small.load(datasheet("nightjar", OPEN, "private = true"))
    small.set("chip", "power", "1 W", source="Chip against Nightjar")
    small.set("chip", "sites", 8, source="Notes", url="https://example.com/nightjar/notes")
    small.set("chip", "sustained.dram.bandwidth", "1 GB/s", source="Run", profile="nightjar-sdk")
    factdb.open(author="nightjar team").set("chip", "clock", "1 GHz", source="Open sheet")
    assert leaks(small, "nightjar") == []


@pytest.mark.parametrize("form", ["toml", "csv", "json"])
def test_an_export_of_everything_carries_the_marks_of_history(small, form):
    copy = factdb.open(shutil.copy("facts.db", "copy.db"))
    small.load(lab(False), datasheet("nightjar", OPEN))
    unmarked = exported(small, include_private=True)
    small.revert(small.load(lab(True), datasheet("nightjar", OPEN, "private = true")).revision)
    files = small.export(format=form, include_private=True).write("out")
    copy.import_file(*files) if form == "csv" else copy.load(files)
    assert leaks(copy, *SECRETS, "nightjar") == []
    assert exported(small.at(3), include_private=True) == unmarked


def test_private_figures_beside_the_catalogues_hide_none_of_it(store):
    before = store.export().files
    for machine in ("h100-sxm", "gb200", "wormhole-n150", "dgx-a100"):
        store.set(machine, "clock", "9.191 GHz", source="X", private=True)
    assert store.export().files == before


def test_plots_and_pages_of_private_results_are_marked(small):
    small.load(lab(True))
    files = "--plot", "out/a.svg", "--html", "out/a.html", "--include-private"
    assert "private" not in run("price", *MATMUL, "--on", "chip", *files).stderr
    assert "PRIVATE" not in everything_in("out")
    run("price", *MATMUL, "--on", "lab-gpu", *files)
    assert all("PRIVATE" in Path("out", name).read_text() for name in ("a.svg", "a.html"))
    drawn = run("price", *MATMUL, "--on", "lab-gpu", "--plot", "b.png")
    assert "warning: b.png is marked as private" in drawn.stderr
    assert b"PRIVATE" in Path("b.png").read_bytes()


@pytest.mark.parametrize(
    ("phrase", "text", "found"),
    [
        ("NDA", "under nda.", True),
        ("NDA", "a standard", False),
        ("X", "8x8", False),
        ("quokka-2", "Quokka2's rate", True),
        ("quokka-2", "quokka-20", False),
        ("nightjar", "two NIGHTJARS", True),
        ("Zèbre sheet", "zebre_sheet.pdf", True),
        ("実験", "この実験では", True),
    ],
)
def test_a_mention_is_found_however_it_is_written(phrase, text, found):
    assert Phrases([phrase]).occur_in(text) is found
