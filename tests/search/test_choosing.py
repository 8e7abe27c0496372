"""Comparing machines, and pricing both sides of a trade-off."""

from pytest import approx
from support import chip, datasheet, sheet

import factdb
from factdb import Compute, Program, Stage
from factdb.machine.assembly import assemble
from factdb.machine.assumption import assume
from factdb.ops.forms import FORMS
from factdb.pricing.stored_fits import fit_term
from factdb.report.choosing import comparison_document

# 1e12 operations, in ten launches.
WORK = Program((Stage("work", launches=10, compute=(Compute("bf16", 1e12),)),))


def machine(name, tflops, launch=None, **more):
    facts = {"roof.matrix.bf16": f"{tflops} TFLOP/s", "dram.bandwidth": "1 TB/s"}
    facts |= {"overhead.launch": launch} if launch else {}
    facts |= {term.replace("_", "."): value for term, value in more.items()}
    return assemble([sheet(facts, name)])


def test_a_winner_has_a_full_cost_below_every_other_floor():
    result = factdb.compare(WORK, [machine("slow", 1), machine("fast", 2, "1 ms")])
    assert (result.winner_at_peak, result.depends_on) == ("fast", ())


def test_a_lower_floor_alone_wins_nothing_and_names_where_it_flips():
    result = factdb.compare(WORK, [machine("slow", 1, "1 ms"), machine("fast", 2)])
    (hinge,) = result.depends_on
    assert result.winner_at_peak is None
    assert hinge == ("fast", "overhead.launch", approx((1 - 0.5) / 10), "slow")


def test_fixed_costs_can_spoil_a_lead():
    result = factdb.compare(WORK, [machine("slow", 1), machine("fast", 2, "60 ms")])
    assert result.winner_at_peak is None
    assert [each[:2] for each in result.depends_on] == [("slow", "overhead.launch")]


def test_a_machine_that_is_too_small_does_not_win():
    work = factdb.workload("decode", model="llama-3.1-8b", context=8)
    quick = {"launch": "1 ns", "dram_bandwidth": "9 TB/s"}
    small = machine("small", 900, dram_capacity="8 GB", **quick)
    large = machine("large", 100, "1 ns", dram_capacity="80 GB")
    assert factdb.compare(work, [small, large]).winner_at_peak == "large"


def test_cost_and_energy_need_a_price_and_a_power():
    known = machine("known", 1, power="300 W", price_hourly="7.2 USD/h")
    first, second = factdb.compare(WORK, [known, machine("bare", 1)]).to_dict()["prices"]
    assert (first["dollars"]["floor"], first["joules"]["floor"]) == approx((0.002, 300))
    assert (second["dollars"]["floor"], second["joules"]["floor"]) == (None, None)


def test_higher_peaks_may_be_expected_to_be_slower():
    def sustaining(name, peak, share):
        fit = {p.name: "0 s" if p.unit == "s" else p.start for p in FORMS["matmul"].parameters}
        fit |= {"matrix_efficiency": share}
        facts = {
            fit_term("lab", "matmul.16-bit", key): {"value": value, "kind": "measurement"}
            for key, value in fit.items()
        }
        peaks = {"roof.matrix.bf16": f"{peak} TFLOP/s", "dram.bandwidth": "1 TB/s"}
        return assemble([sheet(facts | peaks | {"overhead.launch": "1 us"}, name)])

    work = factdb.Matmul(8192, 8192, 8192)
    result = factdb.compare(work, [sustaining("peaky", 200, 0.25), sustaining("steady", 100, 0.9)])
    assert (result.winner_at_peak, result.ranking_expected) == ("peaky", ["steady", "peaky"])
    assert result.disagrees


def test_a_machine_that_cannot_run_the_work_is_a_row(run):
    command = [
        "compare",
        "matmul",
        "--m",
        "64",
        "--k",
        "64",
        "--n",
        "64",
        "--dtype",
        "fp8",
        "--on",
        "h100-sxm,a100-sxm-80gb",
    ]
    result = run.json(*command)
    assert [each["machine"] for each in result["prices"]] == ["h100-sxm"]
    assert [each["machine"] for each in result["refused"]] == ["a100-sxm-80gb"]
    assert "a100-sxm-80gb" in run(*command).stdout


def test_the_bundled_tradeoffs_are_cited(run):
    tradeoffs = run.json("tradeoffs")["tradeoffs"]
    settings = " ".join(tradeoff["setting"] for tradeoff in tradeoffs)
    for word in ("tensor", "pipeline", "data", "expert", "overlap", "ring", "batch", "fidelity"):
        assert word in settings
    assert all(each["wins"] and each["loses"] and each["source"]["url"] for each in tradeoffs)


def test_a_datasheet_adds_a_tradeoff(run):
    tradeoff = (
        '[[tradeoffs]]\nsetting = "prefetch"\nwins = "Long rows."\nloses = "Short."\nsource = "v"'
    )
    run(
        "load",
        datasheet("mine", f'"dram.bandwidth" = {{ value = "1 TB/s", source = "v" }}\n{tradeoff}'),
    )
    assert run.json("tradeoffs", "--on", "mine")["tradeoffs"][-1]["setting"] == "prefetch"


LINKED = {
    "roof.matrix.bf16": "100 TFLOP/s",
    "dram.bandwidth": "1 TB/s",
    "dram.capacity": "800 GB",
    "link.bandwidth": "1 GB/s",
    "link.topology": "switch",
    "link.chips": 8,
    "link.reduces": False,
    "overhead.launch": "1 us",
}
DECODE = {"model": "llama-3.1-8b", "context": 64}


def tensor_tradeoff(on):
    crossovers = factdb.tradeoffs(factdb.workload("decode", tp=8, **DECODE), on).crossovers
    return next(each for setting, each in crossovers.items() if "tensor" in setting)


def test_a_crossover_is_where_single_prices_cross():
    on = chip(LINKED | {"link.latency": "1 us"})
    ((_, last),) = tensor_tradeoff(on).wins

    def gain(batch):
        cut = factdb.workload("decode", tp=8, batch=batch, **DECODE)
        copied = factdb.workload("decode", dp=8, batch=batch, **DECODE)
        return factdb.price(copied, on).full_s - factdb.price(cut, on).full_s

    assert gain(int(last)) > 0 > gain(int(last) + 8)


def test_an_undeclared_term_hides_a_crossover():
    assert tensor_tradeoff(chip(LINKED)).hidden_by == ("link.latency",)


def test_a_tradeoff_says_the_batch_at_which_its_sides_were_priced():
    assert tensor_tradeoff(chip(LINKED)).at == 8


def test_a_comparison_uses_an_assumed_hourly_price_and_power():
    tried = {"price.hourly": "2 USD/h", "power": "300 W", "link.latency": "1 us"}
    result = factdb.compare(WORK, [assume(machine("one", 1), tried), machine("other", 2)])
    assert list(comparison_document(result).warnings) == [
        "one: Nothing in this price on one uses the assumed link.latency."
    ]


def linked_pair():
    facts = {
        "link_bandwidth": "400 GB/s",
        "link_latency": "1 us",
        "link_topology": "full",
        "network_bandwidth": "5 GB/s",
        "network_latency": "2 us",
        "network_reduces": False,
    }
    return machine("withheld", 1, "1 us", **facts), machine(
        "known", 1, "1 us", link_chips=8, **facts
    )


def test_withholding_how_many_chips_are_linked_wins_no_comparison():
    work = factdb.workload("collective", kind="all_reduce", bytes="1GiB", ranks=16)
    result = factdb.compare(work, linked_pair())
    assert result.winner_at_peak is None
    assert result.depends_on == (("withheld", "link.chips", 16, None),)
    assert "is not known to link 16 chips" in comparison_document(result).lead


def test_withholding_how_many_chips_are_linked_comes_last_only_where_a_rival_needs_the_network():
    options = {"kind": "all_reduce", "bytes": "1GiB", "ranks": [8, 16]}
    rows = factdb.sweep("collective", linked_pair(), **options).to_dict()["rows"]
    assert [(row["machine"], row["ranks"]) for row in rows[2:]] == [("known", 16), ("withheld", 16)]
    assert [bool(row["lacks"]) for row in rows] == [False, False, False, True]


def test_withholding_how_many_chips_are_linked_comes_last_by_expected_cost(run):
    work = "collective", "--kind", "all_reduce", "--bytes", "1GiB", "--ranks", "16"
    slow = "--assume", "network.bandwidth=5 GB/s"
    found = run.json("compare", *work, "--on", "gh200,h100-sxm", *slow)
    expected = {each["machine"]: each["expected_s"] for each in found["prices"]}
    assert expected["gh200"] < expected["h100-sxm"]
    assert (found["ranking_expected"], found["disagrees"]) == (["h100-sxm", "gh200"], False)
