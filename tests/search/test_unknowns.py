"""An unknown never wins, and what decides an answer is in its first sentence."""

import csv
import io
import re
from html import unescape
from pathlib import Path

import pytest
from pytest import approx
from support import sheet

import factdb
from factdb.machine.assembly import assemble
from factdb.report.point_plots import pareto_panel

REDUCE = "collective --kind all_reduce --bytes 1GiB --ranks 8 --on h100-nvl,dgx-b200,wormhole-n300"
CUBE = "matmul --m 8192 --n 8192 --k 8192"
SERVE = "serve llama-3.1-70b --dtype fp8 --prompt 1024 --output 1024 --batch 64 --tp 4"
PEAKS = {"roof.matrix.bf16": "100 TFLOP/s", "dram.bandwidth": "1 TB/s", "overhead.launch": "1 us"}
DECODE = {"model": "llama-3.1-8b", "context": 64}
MATMUL = factdb.Matmul(4096, 4096, 4096)


def machine(name, facts):
    return assemble([sheet({term: value for term, value in facts.items() if value}, name)])


def first_sentence(text):
    return re.split(r"\.\s", " ".join(text.split()) + " ")[0]


def opening(run, command):
    return first_sentence(run(*command.split()).stdout)


def test_a_sweep_puts_what_lacks_a_rate_last_and_off_the_front(run):
    found = run.json("sweep", *REDUCE.split())
    assert [(row["machine"], row["lacks"]) for row in found["rows"]] == [
        ("dgx-b200", None),
        ("h100-nvl", "network.bandwidth"),
        ("wormhole-n300", "network.bandwidth"),
    ]
    assert [row["machine"] for row in found["pareto"]] == ["dgx-b200"]
    text = run("sweep", *REDUCE.split()).stdout
    assert "h100-nvl and wormhole-n300 lack network.bandwidth" in first_sentence(text)
    assert " 0 s" not in text
    table = csv.DictReader(io.StringIO(run("sweep", *REDUCE.split(), "--csv").stdout))
    assert [row["lacks"] for row in table] == ["", "network.bandwidth", "network.bandwidth"]


@pytest.mark.parametrize("option", ["--top 1", "--max-latency 1s", "--by floor --max-latency 1s"])
def test_what_lacks_a_rate_is_neither_among_the_best_nor_within_a_limit(run, option):
    found = run.json("sweep", *REDUCE.split(), *option.split())
    assert [row["machine"] for row in found["rows"]] == ["dgx-b200"]
    assert found["lacks"]["h100-nvl"] == ["network.bandwidth"]


def test_a_comparison_gives_what_lacks_a_rate_no_lead_and_no_joules(run):
    found = run.json("compare", *REDUCE.split())
    known, *rest = found["prices"]
    assert (known["machine"], found["winner_at_peak"]) == ("dgx-b200", None)
    assert [(p["joules"]["floor"], p["lacks"]) for p in rest] == [(None, ["network.bandwidth"])] * 2
    said = opening(run, f"compare {REDUCE}")
    assert "dgx-b200 has the lowest floor" in said
    assert "lack network.bandwidth" in said


@pytest.mark.parametrize("command", ["sweep", "compare"])
def test_a_page_and_a_plot_name_the_term(run, command):
    run(command, *REDUCE.split(), "--html", "a.html", "--plot", "a.svg")
    page = Path("a.html").read_text(encoding="utf-8")
    lead = unescape(re.search(r'class="lead">(.*?)</p>', page)[1])
    assert "lack network.bandwidth" in first_sentence(lead)
    assert "<td>0 s</td>" not in page
    assert "network.bandwidth" in Path("a.svg").read_text(encoding="utf-8")


def test_a_partial_floor_gives_no_rate_no_cost_and_no_point_on_a_plot():
    facts = PEAKS | {"dram.capacity": "80 GB", "price.hourly": "2 USD/h"}
    machines = machine("bare", facts | {"dram.bandwidth": None}), machine("known", facts)
    found = factdb.sweep("decode", machines, rank="cost", **DECODE)
    bare = found.rows[-1]
    assert (bare["tokens_per_s"], bare["dollars_per_million_tokens"]) == (None, None)
    assert (bare["machine"], found.ranked_by) == ("bare", "full")
    assert "bare lacks dram.bandwidth" in pareto_panel(found).note


def test_a_partial_floor_that_is_already_too_slow_still_loses():
    slow = machine("slow", {"roof.matrix.bf16": "1 TFLOP/s"})
    assert factdb.compare(MATMUL, [slow, machine("known", PEAKS)]).winner_at_peak == "known"


@pytest.mark.parametrize(
    ("kind", "options", "term"),
    [
        ("decode", DECODE, "dram.capacity"),
        ("matmul", {"m": 4096, "n": 4096, "k": 4096, "resident": "a"}, "sram.capacity"),
    ],
)
def test_what_may_not_fit_does_not_win(kind, options, term):
    quick = {"roof.matrix.bf16": "900 TFLOP/s", "dram.bandwidth": "9 TB/s"}
    machines = machine("quick", PEAKS | quick), machine("roomy", PEAKS | {term: "80 GB"})
    found = factdb.sweep(kind, machines, max_latency="1 s", **options)
    assert [(row["machine"], row["lacks"]) for row in found.rows] == [
        ("roomy", None),
        ("quick", term),
    ]
    assert [row["machine"] for row in found.pareto] == ["roomy"]
    assert len(factdb.sweep(kind, machines, must_fit=True, **options)) == 1
    comparison = factdb.compare(factdb.workload(kind, **options), machines)
    assert comparison.winner_at_peak is None
    assert ("quick", term) in [each[:2] for each in comparison.depends_on]


def test_a_machine_with_no_price_is_named_and_does_not_drop_the_rest_to_floors(catalogue):
    priced = catalogue.machine("h100-sxm", assume={"price.hourly": "2 USD/h"})
    found = factdb.sweep("decode", [catalogue.machine("mi300x"), priced], rank="cost", **DECODE)
    assert (found.ranked_by, found.lacks, len(found)) == (
        "expected",
        {"mi300x": ["price.hourly"]},
        1,
    )


def test_there_is_no_winner_where_the_fidelity_would_change_it(run):
    command = f"compare {CUBE} --on blackhole-p150,a100-sxm-80gb"
    found = run.json(*command.split())
    (fidelity,) = found["unnamed"]
    # One pass is 663.6 TFLOP/s, so two beat the A100's 312 and three do not.
    winners = [each["winner_at_peak"] for each in fidelity["outcomes"]]
    assert winners == ["blackhole-p150"] * 2 + ["a100-sxm-80gb"] * 2
    assert (found["winner_at_peak"], fidelity["taken"]) == (None, "LoFi")
    assert re.search("no winner.*fidelity.*a100-sxm-80gb at HiFi3", opening(run, command))
    assert run.json(*command.split(), "--fidelity", "HiFi4")["winner_at_peak"] == "a100-sxm-80gb"
    assert "LoFi" in opening(run, command.replace("compare", "sweep"))
    assert "LoFi" in opening(run, f"price {CUBE} --on blackhole-p150")


def test_a_winner_at_every_fidelity_is_a_winner(catalogue):
    machines = map(catalogue.machine, ("wormhole-n150", "blackhole-p150"))
    assert factdb.compare(MATMUL, machines).winner_at_peak == "blackhole-p150"


@pytest.mark.parametrize("work", [CUBE, "prefill llama-3.1-8b --prompt 4096"])
def test_an_unnamed_accumulator_decides_too(run, work):
    # The RTX 4090 does 330 TFLOP/s into fp16 and 165 into fp32, against 312.
    said = opening(run, f"compare {work} --dtype fp16 --on rtx-4090,a100-sxm-80gb")
    assert re.search("no winner.*rtx-4090 at fp16, and to a100-sxm-80gb at fp32", said)


@pytest.mark.parametrize("order", ["h100-sxm,h200-sxm", "h200-sxm,l40s,h100-sxm"])
def test_machines_that_share_a_profile_are_compared_under_it(run, order):
    prices = run.json("compare", *SERVE.split(), "--on", order)["prices"]
    rows = run.json("sweep", *SERVE.split(), "--on", order)["rows"]
    for found in (prices, rows):
        assert len({each.get("expected", each)["profile"] for each in found}) == 1
        times = {each["machine"]: each["expected_s"] for each in found}
        # Measured under vLLM, the H100 takes 1.21 times as long.
        assert times["h100-sxm"] / times["h200-sxm"] == approx(1.21, rel=0.15)


def test_settings_that_cannot_be_held_equal_are_named(run):
    command = f"{CUBE} --fidelity HiFi4 --on blackhole-p150,a100-sxm-80gb"
    assert len({*run.json("compare", *command.split())["differs"]["profile"].values()}) == 2
    assert "profiles that differ" in " ".join(run("compare", *command.split()).stdout.split())
    assert "profiles that differ" in opening(run, f"sweep {command}")
    stored = "compare decode deepseek-v3 --context 64 --tp 8 --pp 2 --on dgx-a100,dgx-h200"
    assert run.json(*stored.split())["differs"]["dtype"] == {"dgx-a100": "bf16", "dgx-h200": "fp8"}


def test_a_lead_that_only_a_fixed_cost_could_undo_opens_the_answer(run):
    # 2 x 16384^3 operations take 135.3 ms at 65 TFLOP/s, and 3.5 ms at 2,500.
    command = "compare matmul --m 16384 --n 16384 --k 16384 --dtype fp16 --on gb300,t4"
    said = opening(run, command)
    assert re.search("gb300 wins .* unless its launch overhead is over 132 ms", said)
    several = opening(run, "compare decode llama-3.1-8b --context 64 --tp 2 --on gb300,t4")
    assert re.search("gb300 wins .* unless its undeclared link latency and launch", several)


def test_a_sweep_of_floors_opens_with_that_its_cause_and_its_cure(run):
    work = "serve deepseek-v3 --prompt 1024 --output 1024 --batch 8..1024*2 --tp 8"
    question = f"sweep {work} --max-latency 30ms --rank cost --on h200-sxm,gaudi-3"
    command = *question.split(), "--assume", "price.hourly=2 USD/h"
    text = run(*command).stdout
    for said in (text, run(*command, "--csv").stderr.splitlines()[-1]):
        assert re.match("These are bounds.*gaudi-3.*--like h200-sxm", first_sentence(said))
    assert re.search(r"\$/M.*\n(.*\n){0,2}.*most +(at )?least", text)
    assert list(run.json(*command)["no_expected_cost"]) == ["gaudi-3"]
    assert run.json(*command, "--like", "h200-sxm")["ranked_by"] == "expected"


def test_kernels_alone_beside_a_runtime_are_said_to_be_low_and_give_way_to_like(run):
    command = "sweep", *SERVE.split(), "--on", "h200-sxm,mi355x"
    said = " ".join(run(*command).stdout.split())
    assert re.search("mi355x count no runtime.*--like h200-sxm", said)
    rows = run.json(*command, "--like", "h200-sxm")["rows"]
    assert {row["evidence"] for row in rows if row["machine"] == "mi355x"} == {"another machine"}


@pytest.mark.parametrize("command", ["price", "audit", "tradeoffs", "sweep", "compare --on l4"])
@pytest.mark.parametrize(
    "work", ["decode llama-3.1-70b --context 4096", "matmul --m 200000 --n 200000 --k 200000"]
)
def test_the_first_sentence_says_that_the_work_does_not_fit(run, command, work):
    name, _, more = command.partition(" ")
    assert "does not fit" in opening(run, f"{name} {work} --on h100-sxm {more}")


def test_operands_that_overflow_the_sram_do_not_win():
    sram = {"sram.capacity": "230 MB", "dram.bandwidth": {"unsupported": True}}
    small = machine("small", PEAKS | sram | {"roof.matrix.bf16": "188 TFLOP/s"})
    machines = small, machine("large", PEAKS | {"sram.capacity": "2 GB"})
    # Three operands of 16384 x 16384 x 2 B are 1.5 GiB, and of 1024 x 1024 x 2 B are 6 MiB.
    for side, winner in ((16384, "large"), (1024, "small")):
        sizes = {"m": side, "n": side, "k": side, "resident": "a,b,c"}
        assert factdb.compare(factdb.Matmul(**sizes), machines).winner_at_peak == winner
        assert factdb.sweep("matmul", machines, **sizes).rows[0]["machine"] == winner


@pytest.mark.parametrize("term", ["roof.matrix.bf16", "dram.bandwidth"])
def test_no_bound_is_named_while_a_rate_is_undeclared(term):
    shown = factdb.price(MATMUL, machine("bare", PEAKS | {term: None}))._repr_html_()
    assert "limited by" not in shown
    assert "the bound" not in shown
    assert f"what limits it is unknown until {term} is declared" in shown
    assert re.findall(r'data-label="bound">(\w+)</td>', shown) == ["unknown"]


def test_a_side_of_a_tradeoff_that_lacks_a_rate_has_no_time(run):
    command = "tradeoffs", *REDUCE.split()[:-1], "h100-nvl"
    (tradeoff,) = (each["priced"] for each in run.json(*command)["tradeoffs"] if each["priced"])
    assert (tradeoff["on"]["seconds"], tradeoff["on"]["lacks"]) == (None, ["network.bandwidth"])
    assert " 0 s" not in run(*command).stdout


@pytest.mark.parametrize(
    "ask",
    [
        lambda on, batch: factdb.sweep("decode", on, batch=[1, batch], tp="1,16", **DECODE),
        lambda on, batch: factdb.compare(factdb.workload("decode", batch=batch, **DECODE), on),
        lambda on, batch: factdb.tradeoffs(factdb.workload("decode", batch=batch, **DECODE), on[0]),
    ],
)
def test_equal_questions_have_equal_answers(store, ask):
    one, same, other = (ask([*map(store.machine, ("h100-sxm", "l4"))], n) for n in (2, 2, 3))
    assert one == same
    assert one != other
