"""The command: its datasheets, its options, and what it refuses."""

import hashlib
import os
import re
import tomllib
from pathlib import Path

import pdfs
import pytest
from support import datasheet
from vendor_sheets import NOTE, ROWS, extracted, markdown, pdf_page, saved

import factdb

SHEET = markdown(ROWS, NOTE)


def test_the_json_has_each_figure_as_printed_with_its_place(run):
    said = run.json("extract", saved(SHEET))
    assert {
        "heading": "Kestrel K2",
        "machine": "kestrel-k2",
        "term": "roof.matrix.int8",
        "printed": "1,920 TOPS",
        "value": 1.92e15,
        "sparse": True,
        "accumulate": None,
        "at": "line 7, row 'INT8 matrix', column 'Kestrel K2'",
        "is_open": False,
        "store": None,
    } in said["proposals"]
    assert (said["questions"], said["left_out"]) == ([], [])


def test_no_store_is_made_or_changed(run, store, monkeypatch, tmp_path):
    run("extract", saved(SHEET), "--to", "out", "--html", "review.html")
    assert store.revision == 1
    monkeypatch.setenv("FACTDB_DB", str(tmp_path / "none.db"))
    run("extract", "sheet.md", "--to", "out", "--html", "review.html")
    assert not os.path.exists("none.db")


def test_the_datasheets_load_with_their_source_and_price(run, store):
    options = "--source", "Kestrel brief", "--kind", "vendor", "--url", "https://example.com/k"
    run("extract", saved(SHEET), "--to", "out", *options, "--date", "2025-03")
    assert sorted(os.listdir("out")) == ["kestrel-k1.toml", "kestrel-k2.toml"]
    run("load", "out")
    machine = store.machine("kestrel-k1")
    assert factdb.price(factdb.Matmul(10_000, 10_000, 10_000), machine).floor_s == 2e12 / 200e12
    assert machine.fact("roof.matrix.int8").value is None, "a sparse rate prices no dense work"
    source = machine.fact("power").source
    assert (source.title, source.kind, source.date) == ("Kestrel brief", "vendor", "2025-03")
    assert dict(source.details)["sha256"] == hashlib.sha256(SHEET.encode()).hexdigest()


OPEN = [
    ["", "Acme G1"],
    ["NVLink", "600 GB/s"],
    ["L2 cache", "4096 KB"],
    ["TDP", "300-350 W"],
    ["BF16", "90 TFLOPS"],
    ["FP8 matrix", "100 | 200 TFLOPS"],
]


def test_each_answer_is_one_line_to_uncomment(store):
    found = extracted(markdown(OPEN))
    lines = found.datasheets["acme-g1.toml"].split("\n")
    answers = [n for n, line in enumerate(lines) if re.match(r"\s*# .*\{ ?value", line)]
    assert (len(found.questions), len(answers)) == (5, 10)

    def claims(text):
        change = store.load(saved(text, "acme-g1.toml"), dry_run=True)
        return len(change.machines[0].now.lineage[0].claims)

    assert claims("\n".join(lines)) == 1
    for number in answers:
        edited = [*lines[:number], lines[number].replace("# ", "", 1), *lines[number + 1 :]]
        assert claims("\n".join(edited)) == 2


def test_a_curators_answers_are_never_written_over(run):
    run("extract", saved(SHEET), "--to", "out")
    run("extract", "sheet.md", "--to", "out")
    assert "another document" in run.refused("extract", saved(SHEET, "other.md"), "--to", "out")
    edited = Path("out/kestrel-k2.toml").read_text() + "# Checked.\n"
    Path("out/kestrel-k2.toml").write_text(edited)
    Path("out/kestrel-k1.toml").unlink()
    assert "has been edited" in run.refused("extract", "sheet.md", "--to", "out")
    assert Path("out/kestrel-k2.toml").read_text() == edited
    assert os.listdir("out") == ["kestrel-k2.toml"]


def test_proposals_are_set_beside_the_store_and_checked(run, store):
    facts = '"roof.matrix.bf16" = { value = "100 TFLOPS", source = "v" }\n'
    store.load(datasheet("kestrel-k1", facts + 'power = { value = "250 W", source = "v" }'))
    said = run.json("extract", saved(SHEET))
    verdicts = {p["term"]: p["store"]["verdict"] for p in said["proposals"] if p["store"]}
    assert verdicts == {"roof.matrix.bf16": "contradicts", "power": "agrees"}
    assert [each["rule"] for each in said["findings"]] == ["sparse-as-dense"]
    assert "CONTRADICTS 100 TFLOP/s" in run("extract", "sheet.md").stdout


def test_machine_picks_one_chip_or_names_the_only_one(run):
    picked = extracted(SHEET, machine="Kestrel K2")
    assert {each.heading for each in picked.proposals} == {"Kestrel K2"}
    assert "one of kestrel-k1, kestrel-k2" in run.refused("extract", "sheet.md", "--machine", "k9")
    nameless = run("extract", "-", stdin="Memory size: 8 GB\nTDP: 70 W\n").stdout
    assert "give --machine" in nameless
    run("extract", "-", "--machine", "mine", "--to", "out", stdin="Memory size: 8 GB\nTDP: 70 W\n")
    assert tomllib.loads(Path("out/mine.toml").read_text())["facts"]["power"]["value"] == "70 W"


@pytest.mark.parametrize(
    "heading", ["../../up X1", 'X1" }, evil = { "', "X1 \x1b[2J", "=cmd X1", "X1 \u202egnp", "CON"]
)
def test_a_documents_text_stays_text_in_datasheets_and_file_names(run, store, heading):
    label = "NVLink\n[facts.power]\x1b]0;x\x07 '''"
    text = f'Item,"{heading.replace(chr(34), chr(34) * 2)}"\n"{label}",600 GB/s\nMemory,8 GB\n'
    shown = run("extract", saved(text, "sheet.csv"), "--to", "deep/out").output
    (file,) = Path().rglob("*.toml")
    assert file.parent == Path("deep/out") and re.fullmatch(r"\w[\w.-]*", file.name)
    facts = tomllib.loads(file.read_text())["facts"]
    assert [term for term, claims in facts.items() if claims] == ["dram.capacity"]
    assert not re.search("[\x1b\x07\u202e]", shown + file.read_text())
    store.load(file)


WHOLE = pdfs.pdf_bytes([pdf_page(ROWS)])


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.pdf", pdfs.pdf_bytes([pdfs.PICTURE]), "scanned PDF"),
        ("a.pdf", pdfs.pdf_bytes([pdf_page(ROWS)], pdfs.PASSWORD), "encrypted PDF"),
        ("a.pdf", WHOLE[:200], "damaged PDF"),
        ("a.pdf", b"<html>Sign in</html>", "damaged PDF, or none"),
        ("a.pdf", pdfs.pdf_bytes([""] * 1001), "limit of 1,000 pages"),
        ("a.md", b"", "is empty"),
        ("a.md", b"x " * 2**20 + b"x", "limit of 2 MiB"),
        ("a.html", b"<table>" + b"<tr><td colspan=1000>x" * 300, "limit of 200,000 cells"),
        ("a.txt", b"TDP: 5 W\n" * 50_001, "limit of 50,000 lines"),
        ("a.csv", b"X1,1,2,3,4\n" * 8_000, "limit of 30,000 figures"),
        ("a.html", b"<div>" * 5000, "nested too deeply"),
        ("a.xlsx", b"PK\x03\x04 cut short", "workbook"),
        ("a.xls", b"\xd0\xcf\x11\xe0", "Office file"),
        ("a.png", b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "not a text file"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_document_that_cannot_be_read_is_refused_with_the_cause(run, name, content, cause):
    said = run.refused("extract", saved(content, name), "--to", "out")
    assert name in said and cause in said and not os.path.exists("out")


def test_one_scanned_page_among_others_is_named():
    found = factdb.extract(pdfs.pdf(pdf_page(ROWS, NOTE), pdfs.PICTURE))
    assert len(found.proposals) == 16 and found.warnings[0].endswith("not read: 2.")


@pytest.mark.parametrize(
    ("pages", "cause"),
    [("3", "its last is 1"), ("0", "from 1"), ("5-2", "from 1"), ("x", "from 1")],
)
def test_pages_that_are_not_there(run, pages, cause):
    assert cause in run.refused("extract", saved(WHOLE, "a.pdf"), "--pages", pages)
    assert "not a PDF" in run.refused("extract", saved(SHEET), "--pages", "1")


def test_a_long_pdf_reports_each_page():
    steps = []
    factdb.extract(pdfs.pdf(*[pdfs.text(40, 60, "Words")] * 3), progress=lambda *n: steps.append(n))
    assert steps == [(1, 3), (2, 3), (3, 3)]
