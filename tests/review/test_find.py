import csv

import pytest
from pytest import approx
from support import datasheet

import factdb

CHIPS = {
    "fast": ("AMD", "4 TB/s", "800 TFLOP/s", "400 W", "1600 TFLOP/s"),
    "frugal": ("Acme", "3 TB/s", "300 TFLOP/s", "100 W", "unsupported"),
    "slow": ("AMD", "500 GB/s", "100 TFLOP/s", "200 W", "unknown"),
    "vague": ("Acme", "5 TB/s", "900 TFLOP/s", "unknown", None),
    "veiled": (None, "unknown", "unsupported", "50 W", "10 TFLOP/s"),
}
TERMS = "dram.bandwidth", "roof.matrix.bf16", "power", "roof.matrix.fp8"
PER_WATT = "roof.matrix.bf16 / power"


def fact(term, said):
    keys = {"unknown": 'unknown = "withheld"', "unsupported": 'unsupported = true, source = "v"'}
    return f'"{term}" = {{ ' + keys.get(said, f'value = "{said}", source = "v"') + " }"


@pytest.fixture
def db(monkeypatch):
    """The default store, with those five machines and no catalogue."""
    monkeypatch.setattr("factdb.curation.opening.bundled_sheets", list)
    sheets = [
        datasheet(
            name,
            "\n".join(fact(*pair) for pair in zip(TERMS, figures, strict=True) if pair[1]),
            f'vendor = "{vendor}"' if vendor else "",
        )
        for name, (vendor, *figures) in CHIPS.items()
    ]
    factdb.open().load(sheets)


def answer(found):
    return [each.machine for each in found.matches], dict(found.undecided)


@pytest.mark.parametrize(
    ("conditions", "matches", "undecided"),
    [
        ([], "fast frugal slow vague veiled", {}),
        (["dram.bandwidth > 3 TB/s"], "fast vague", {"veiled": ("dram.bandwidth",)}),
        (["dram.bandwidth>=3000GB/s"], "fast frugal vague", {"veiled": ("dram.bandwidth",)}),
        (["dram.bandwidth = 24 Tb/s"], "frugal", {"veiled": ("dram.bandwidth",)}),
        (["power != 0.1 kW"], "fast slow veiled", {"vague": ("power",)}),
        (["power <= 100 W"], "frugal veiled", {"vague": ("power",)}),
        (["roof.matrix.bf16"], "fast frugal slow vague", {}),
        (["roof.matrix.bf16 < 200 TFLOP/s"], "slow", {}),
        (["vendor = amd"], "fast slow", {"veiled": ("vendor",)}),
        (["vendor != 'AMD'", "roof.matrix.bf16"], "frugal vague", {}),
        ([f"{PER_WATT} >= 2 TFLOP/s/W"], "fast frugal", {"vague": ("power",)}),
        (["roof.matrix.bf16 / dram.bandwidth > 190 op/B"], "fast slow", {}),
        (["roof.matrix.fp8 / roof.matrix.bf16 = 2", "vendor = AMD", "power > 300 W"], "fast", {}),
        (["roof.matrix.fp8 > roof.matrix.bf16", "power > 300 W", "vendor = AMD"], "fast", {}),
        # One false condition settles it, so `slow` is out although its fp8 rate is unknown.
        (
            ["dram.bandwidth > 3 TB/s", "roof.matrix.fp8"],
            "fast",
            {"vague": ("roof.matrix.fp8",), "veiled": ("dram.bandwidth",)},
        ),
    ],
)
def test_a_machine_matches_or_fails_or_is_undecided(store, conditions, matches, undecided):
    assert answer(store.find(*conditions)) == (matches.split(), undecided)
    assert store.find(conditions) == store.find(*conditions)


def test_json_has_each_expression_as_typed_in_base_units(run):
    found = run.json(
        "find", "dram.bandwidth > 3 TB/s", "--show", "roof.matrix.bf16/power", "--show", "power"
    )
    assert [(each["machine"], each["values"]) for each in found["matches"]] == [
        ("fast", {"dram.bandwidth": 4e12, "roof.matrix.bf16/power": 2e12, "power": 400}),
        ("vague", {"dram.bandwidth": 5e12, "roof.matrix.bf16/power": None, "power": None}),
    ]
    assert found["undecided"] == [{"machine": "veiled", "undeclared": ["dram.bandwidth"]}]
    assert found["units"]["roof.matrix.bf16/power"] == "op/s/W"


def test_a_machine_with_no_value_comes_last_in_either_order(store):
    assert answer(store.find(sort=PER_WATT))[0] == ["slow", "fast", "frugal", "vague", "veiled"]
    best = store.find(sort=PER_WATT, descending=True)
    assert answer(best)[0] == ["frugal", "fast", "slow", "vague", "veiled"]


def test_a_machine_that_might_be_in_the_top_is_not_dropped(store, run):
    found = store.find(sort=PER_WATT, descending=True, top=1)
    assert answer(found) == (["frugal"], {"vague": ("power",)})
    text = run("find", "--sort", PER_WATT, "--descending", "--top", 1).stdout
    assert "3 TFLOP/s/W" in text
    assert "1 cannot be decided" in " ".join(text.split())


@pytest.mark.parametrize(
    ("condition", "cause"),
    [
        ("dram.bandwidth > 3 TB", "dram.bandwidth is in B/s, and the other side is in B"),
        ("dram.bandwidth > 3", "a plain number"),
        ("power > dram.bandwidth", "power is in W"),
        (f"{PER_WATT} > 2 TFLOP/s", "is in op/s/W"),
        ("dram.bandwith > 3 TB/s", "did you mean dram.bandwidth"),
        ("vendor > AMD", "compare it with = or !="),
        ("link.topology / power", "is not a number"),
        ("power > 1 W and clock", "each condition by itself"),
        ("power >", "in quotes"),
        ("power * ", "write terms with"),
        ("power " * 200, "500 characters"),
    ],
)
def test_a_faulty_condition_is_refused_with_its_cause(run, condition, cause):
    assert cause in " ".join(run.refused("find", condition).split())


def test_csv_keeps_the_undecided_and_shields_text(run, store):
    store.load(datasheet("odd", fact("power", "1 W"), 'vendor = "=1+1"'))
    text = run("find", "power < 60 W", "--show", "vendor", "--csv").stdout
    rows = [(*row.values(),) for row in csv.DictReader(text.splitlines())]
    assert [(row[0], row[2:5]) for row in rows] == [
        ("odd", ("'=1+1", "yes", "")),
        ("veiled", ("", "yes", "vendor")),
        ("vague", ("", "undecided", "power")),
    ]
    assert [float(row[1]) for row in rows[:2]] == [1, 50]


def test_it_reads_an_earlier_revision(run, store):
    before = store.revision
    store.set("vague", "power", "10 W", source="Lab")
    assert answer(store.find("power < 20 W")) == (["vague"], {})
    assert answer(store.find("power < 20 W", as_of=before)) == ([], {"vague": ("power",)})
    assert run.json("find", "power < 20 W", "--as-of", before)["matches"] == []


def test_a_teams_own_term_has_the_unit_of_its_claims(store, run):
    store.set("fast", "x.rack_power", "2 kW", source="Lab")
    (match,) = store.find("x.rack_power > 1500 W", show="x.rack_power / power").matches
    assert match.values == approx({"x.rack_power": 2000, "x.rack_power / power": 5})
    assert "is in W" in run.refused("find", "x.rack_power > 1 GB")
    store.set("slow", "x.rack_power", "2 GB", source="Lab")
    assert "cannot be compared" in run.refused("find", "x.rack_power")


def test_a_figure_that_is_no_plain_peak_is_marked(store):
    store.set("vague", "power", "300 W", source="A guess", kind="assumption")
    (match,) = store.find("machine = vague", show=PER_WATT).matches
    assert match.caveats == {PER_WATT: ("assumed",)}
