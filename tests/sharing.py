"""What the tests of shared files have in common: a small store, and ways to read all that left it."""

import base64
import re
import sqlite3
from contextlib import closing
from functools import cache
from pathlib import Path

from support import datasheet

import factdb
from factdb.datasheets.catalogue import bundled_sheets

OPEN = """
"dram.bandwidth" = { value = "1 TB/s", source = "v" }
"roof.matrix.bf16" = { value = "100 TFLOP/s", source = "v" }
"""


@cache
def _two_sheets():
    return [sheet for sheet in bundled_sheets() if sheet.machine in ("l4", "t4")]


def short_catalogue(monkeypatch):
    """New stores get two machines, since every write and export reads all of a store."""
    monkeypatch.setattr("factdb.curation.opening.bundled_sheets", _two_sheets)
    return _two_sheets()


def small_store(monkeypatch):
    """A store with one machine and no catalogue, whose site is quick to build."""
    monkeypatch.setattr("factdb.curation.opening.bundled_sheets", list)
    store = factdb.open()
    store.load(datasheet("chip", OPEN))
    return store


def everything_in(folder):
    """The names and the text of a site's files, with their pictures decoded."""
    files = [path for path in Path(folder).rglob("*") if path.is_file()]
    text = "\n".join(f"{path}\n{path.read_text(encoding='utf-8')}" for path in files)
    return re.sub(r"base64,([^\"]+)", lambda found: base64.b64decode(found[1]).decode(), text)


def skip_drawing(monkeypatch):
    """Drawing is most of a site's time. In place of each roofline, the page gets all its data."""
    from factdb.report.pages import Picture

    monkeypatch.setattr("factdb.report.site._drawn", lambda data: Picture("", repr(data), ""))


def exported(store, **keys):
    exports = (store.export(format=form, **keys) for form in ("toml", "csv", "json"))
    texts = [f"{name}\n{text}" for each in exports for name, text in each.files.items()]
    with closing(sqlite3.connect(":memory:")) as database:
        database.deserialize(*store.export(format="sqlite", **keys).files.values())
        return "\n".join((*texts, *database.iterdump()))


def shared(store, **keys):
    """The exports in every format, and the site."""
    from factdb.report.site import write_site

    write_site(store, "site", **keys)
    return exported(store, **keys) + everything_in("site")


def timings(machine, file="timings.csv", slower=1.0):
    """Invented matmul timings that beat no floor of 1 TB/s and 100 TFLOP/s."""
    rows = ["machine,workload,m,n,k,profile,seconds"]
    for m in (1, 64, 1024, 8192):
        for n, k in ((1024, 1024), (4096, 1024), (2048, 8192), (8192, 8192)):
            least = max(2 * m * n * k / 100e12, 2 * (m * k + k * n + m * n) / 1e12)
            rows.append(f"{machine},matmul,{m},{n},{k},blas,{(5e-6 + 1.5 * least) * slower:.3g}")
    Path(file).write_text("\n".join(rows) + "\n")
    return file
