import csv
import io
import shutil
from pathlib import Path

import pytest
from support import EXAMPLES, datasheet

import factdb
from factdb import Matmul

FORMULAS = [
    '=HYPERLINK("x")',
    "+1",
    "-",
    "@SUM(A1)",
    "'=already quoted",
    "'plain",
    'two\nlines, "quoted"',
]


@pytest.fixture
def curated(demo):
    demo.load(
        datasheet(
            "variant",
            '"link.topology" = [{ value = "line", source = "v" }, { value = "full", source = "v" }]',
            'extends = "demo"\naliases = ["v, one", "v2"]',
        )
    )
    demo.load(datasheet("bare", ""))
    for watts in (3, 1, 2):
        demo.set("demo", "power", f"{watts} W", source="Meter", at="row 1")
    demo.set(
        "variant", "link.latency", "1 us", source=factdb.Source("Lab", "measurement"), basis="limit"
    )
    demo.reject(demo.machine("h100-sxm").fact("dram.bandwidth").id, reason="a test")
    demo.prefer(
        next(fact.id for fact in demo.machine("tpu-v5e").rivals if fact.decided("rejected"))
    )
    for index, text in enumerate(FORMULAS):
        demo.set(
            "demo",
            "price.hourly",
            f"{index} USD/h",
            source=f"{text} title",
            at=text,
            note=text,
            preferred=text,
        )
    return demo


def essence(store):
    def claims(facts):
        return sorted(factdb.to_json(fact.to_dict() | {"lost": None}) for fact in facts)

    def floor(machine):
        try:
            return factdb.price(Matmul(4096, 4096, 4096, dtype="fp16"), machine).floor_s
        except factdb.UnsupportedError:
            return None

    machines = {m.machine: (claims(m.facts), claims(m.rivals), floor(m)) for m in store.machines()}
    return store.listing(), machines


def test_everything_survives_a_round_trip(run, curated, template):
    """One test for all forms, as making the stores takes longer than a trip."""
    empty = shutil.copy(template, "empty.db")
    factdb.open(empty).revert(1)
    expected = essence(curated)
    for form in ("toml", "csv", "json"):
        run("export", "--format", form, "--to", form)
        exported = {file.name: file.read_bytes().decode() for file in Path(form).iterdir()}
        for name, start in (("catalogue", template), ("empty", empty)):
            other = factdb.open(shutil.copy(start, f"{form}-{name}.db"))
            if form == "csv":
                other.import_file("csv/facts.csv")
            else:
                other.load(*Path(form).iterdir())
            assert essence(other) == expected, (form, name)
            assert other.export(format=form).files == exported, (form, name)


def test_formulas_stay_text_in_a_spreadsheet(run, curated):
    cells = [
        cell
        for row in csv.reader(io.StringIO(run("export", "demo", "--csv").stdout))
        for cell in row
    ]
    assert "'@SUM(A1)" in cells
    assert not any(cell.startswith(("=", "+", "-", "@")) for cell in cells)


def test_one_correction_is_a_small_diff(demo):
    before = demo.export("demo").files["demo.toml"].splitlines()
    Path("demo.toml").write_text((EXAMPLES / "demo.toml").read_text().replace('"5 us"', '"6 us"'))
    demo.load("demo.toml")
    after = demo.export("demo").files["demo.toml"].splitlines()
    assert sum(old != new for old, new in zip(before, after, strict=True)) == 1


@pytest.mark.parametrize("form", ["toml", "csv", "json"])
def test_what_is_private_stays_out_with_all_that_rests_on_it(run, demo, form):
    run("set", "demo", "power", "777.25 W", "--source", "Under NDA", "--private")
    run(
        "load",
        datasheet("skunkworks", "", "private = true"),
        datasheet("skunk-child", "", 'extends = "skunkworks"'),
    )
    public, everything = (
        run("export", "--format", form, *more) for more in ((), ("--include-private",))
    )
    for secret in ("777.25", "Under NDA", "skunkworks", "skunk-child"):
        assert secret not in public.output
        assert secret in everything.stdout
    assert "Left out as private: 2 machines and 1 claim." in public.stderr
    assert "--include-private" in run.refused("export", "skunk-child")


def test_privacy_survives_a_round_trip(demo, template):
    demo.set("demo", "power", "777.25 W", source=factdb.Source("Under NDA", private=True))
    for form, read in (("toml", "load"), ("csv", "import_file")):
        other = factdb.open(shutil.copy(template, f"{form}.db"))
        getattr(other, read)(*demo.export("demo", format=form, include_private=True).write(form))
        assert other.machine("demo").fact("power").source.private


def reloaded(store, template, form, **keys):
    other = factdb.open(shutil.copy(template, "other.db"))
    read = other.import_file if form == "csv" else other.load
    read(*store.export("x", format=form, **keys).write("out"))
    return other


PARTS = """
"link.count" = { value = 4, source = "v" }
"link.rate" = { value = "25 GB/s", direction = "each", source = "v" }
"cache.l2" = { value = "2 MB", source = "v" }
"cache.l3" = { value = "30 MB", source = "v" }
"sites" = { value = 10, source = "v" }
"clock" = { value = "2 GHz", source = "v" }
"roof.matrix.bf16.site" = { value = "100 FLOP/cycle", source = "v" }
"""


@pytest.mark.parametrize("form", ["toml", "csv", "json"])
def test_derived_facts_are_still_derived_after_a_round_trip(store, template, form):
    store.load(datasheet("x", PARTS))
    # The total gives way to the input that is chosen after it.
    store.set("x", "link.bandwidth", "1 GB/s", direction="each", source="Slides")
    store.set("x", "link.count", 6, source="Erratum")
    other = reloaded(store, template, form)
    derived = {
        "link.bandwidth": 6 * 25e9,
        "cache.capacity": 2e6 + 30e6,
        "roof.matrix.bf16": 10 * 100 * 2e9,
    }
    assert {term: other.machine("x").fact(term).value for term in derived} == derived
    other.set("x", "cache.l2", "3 MB", source="Later")
    assert other.machine("x").fact("cache.capacity").value == 3e6 + 30e6


@pytest.mark.parametrize("form", ["toml", "csv", "json"])
def test_each_accumulator_keeps_its_choice_in_a_round_trip(store, template, form):
    term = "roof.matrix.fp16"
    store.load(datasheet("x", ""))
    # Each choice is the slower of its two, so that it cannot win by being the more generous.
    for rate, accumulate in ((200, "fp32"), (400, "fp16"), (150, "fp32"), (300, "fp16")):
        store.set("x", term, f"{rate} TFLOPS", accumulate=accumulate, source="Slides")
    for each in (store, reloaded(store, template, form)):
        rates = {key: fact.value for key, fact in each.machine("x").variants[term].items()}
        assert rates == {"fp32": 150e12, "fp16": 300e12}


def tradeoff(source):
    said = 'setting = "Fuse"\nwins = "Small \\"tiles\\""\nloses = "Large ones"\nat = "p. 2"'
    return f'[[tradeoffs]]\n{said}\nsource = "{source}"'


@pytest.mark.parametrize("form", ["toml", "json"])
def test_tradeoffs_survive_a_round_trip(store, template, form):
    store.load(datasheet("x", tradeoff("v")))
    source = factdb.Source("Vendor sheet", "vendor")
    assert reloaded(store, template, form).machine("x").lineage[0].tradeoffs == (
        factdb.ConcurrencyTradeoff("Fuse", 'Small "tiles"', "Large ones", source, "p. 2"),
    )
    assert "Trade-offs have no place in CSV" in store.export("x", format="csv").warnings[0]


@pytest.mark.parametrize("form", ["toml", "csv", "json"])
def test_a_private_title_is_private_wherever_it_is_cited(store, form):
    facts = (
        '"power" = { value = "777.25 W", source = "m" }\n"sites" = { value = 4321, source = "v" }\n'
    )
    store.load(datasheet("x", facts + tradeoff("m")))

    def exported(**keys):
        return "".join(store.export("x", format=form, **keys).files.values())

    marked = store.set("l4", "power", "1 W", source=factdb.Source("Lab run", private=True))
    assert "4321" in exported()
    assert [secret for secret in ("777.25", "Lab run", "Fuse") if secret in exported()] == []
    assert "777.25" in exported(include_private=True)
    store.revert(marked.revision)
    assert "777.25" not in exported()
    store.load("x.toml", public=True)
    assert "777.25" in exported()
