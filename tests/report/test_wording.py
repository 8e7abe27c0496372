"""What a reader is told first: units, summaries, and the caveats that change an answer."""

import shlex
from pathlib import Path

import pytest
from sharing import OPEN
from support import EXAMPLES, datasheet

from factdb.report.estimates import range_text

DECODE = "decode llama-3.1-70b --context 4096"


def said(run, command):
    return " ".join(run(*shlex.split(command)).stdout.split())


def opening(run, command):
    return " ".join(run(*shlex.split(command)).stdout.split("\n\n")[0].split())


def test_floating_point_rates_are_flop_and_integer_rates_are_op(run):
    integers = '"roof.matrix.int8" = { value = "200 TOPS", source = "v" }'
    run("load", datasheet("chip", OPEN + integers))
    for command in ("show chip", "find 'machine = chip' --show roof.matrix.bf16,roof.matrix.int8"):
        assert all(rate in said(run, command) for rate in ("100 TFLOP/s", "200 TOP/s"))
    working = "price matmul --m 1000 --n 1000 --k 1000 --on chip --explain --dtype"
    assert "2 GFLOP / 1 / 100 TFLOP/s" in said(run, f"{working} bf16")
    assert "2 GOP / 1 / 200 TOP/s" in said(run, f"{working} int8")


def test_show_leads_with_the_facts_and_counts_the_rivals_that_agree(run):
    claims = [("1 TB/s", "v"), ("1000 GB/s", "v2"), ("2 TB/s", "s")]
    listed = ", ".join(f'{{ value = "{value}", source = "{key}" }}' for value, key in claims)
    run("load", datasheet("chip", f'"dram.bandwidth" = [{listed}]'))
    facts, rivals = said(run, "show chip").split("other claims")
    assert "dram.bandwidth 1 TB/s" in facts
    assert "2 TB/s" in rivals
    assert "1 TB/s" not in rivals
    assert "Not listed: 1 claim with the chosen figure" in rivals


def test_a_write_of_many_claims_is_summed_up_and_its_dry_run_lists_them(run):
    rows = "".join(f"chip{n},{100 + n} W,{n + 1} TB/s\n" for n in range(12))
    Path("specs.csv").write_text(f"machine,power,dram.bandwidth\n{rows}")
    command, totals = "import specs.csv --source Team", "24 claims added, on 12 machines (12 new)."
    assert "power = 111 W" in said(run, f"{command} --dry-run")
    written = said(run, command)
    assert written.startswith(f"Wrote revision 2. In all: {totals}")
    assert "111 W" not in written
    assert "24 claims retracted, on 12 machines (12 removed)" in opening(run, "revert 2")


@pytest.mark.parametrize(
    ("work", "words"),
    [
        (f"{DECODE} --tp 8 --batch 32", "the next token from llama-3.1-70b for 32 requests at"),
        ("prefill gpt2 --prompt 1000", "reading a prompt of 1,000 tokens with gpt2"),
        ("generate gpt2 --prompt 8 --output 9", "answering one request (8 tokens in, 9 out)"),
        ("train gpt2 --context 500 --batch 4", "one training step of gpt2 on 2,000 tokens"),
        ("collective --kind all_reduce --bytes 1GiB --ranks 8", "all-reduce of 1 GiB across 8"),
        ("transfer --bytes 1GB --path host", "moving 1 GB between the host and the chip"),
        (f"{DECODE}", "does not fit in memory"),
    ],
)
def test_the_first_sentence_names_the_work_in_plain_words(run, work, words):
    assert words in opening(run, f"price {work} --on h100-sxm")


def test_a_models_opening_gives_its_tokens_days_and_dollars(run):
    run(
        "load", datasheet("chip", f'{OPEN}"price.hourly" = {{ value = "3.6 USD/h", source = "v" }}')
    )
    decode = "price decode gpt2 --context 8 --on chip"
    rate = 1 / run.json(*decode.split())["floor_s"]
    # A second costs a thousandth of a dollar.
    assert opening(run, decode).endswith(
        f"at most {rate:,.0f} tokens a second in all, for at least {1e3 / rate:.3g} dollars a million."
    )
    train = "price train gpt2 --context 1000 --tokens 1e10 --on chip"
    seconds = run.json(*train.split())["floor_s"] * 1e7
    assert opening(run, train).endswith(
        f"at least {seconds / 86400:.3g} days and costs at least {seconds / 1e3:.3g} dollars."
    )


def test_the_first_sentence_keeps_the_caveats_that_change_its_meaning(run):
    small = "price reduce --rows 4096 --length 4096 --on h100-sxm"
    assert "with its data already in cache" in opening(run, small)
    assert "in cache" not in opening(run, f"{small} --cold")
    assert "in cache" not in opening(run, "price matmul --m 2048 --n 2048 --k 2048 --on h100-sxm")
    assert "as well as l40s" in opening(run, "price decode gpt2 --context 8 --on l4 --like l40s")
    kernels = opening(run, f"price {DECODE} --tp 4 --on mi300x")
    assert "in its kernels, and more around them" in kernels
    assert "That is at most" in kernels


def test_a_floor_that_lacks_a_rate_gives_no_throughput(run):
    run("load", datasheet("chip", '"dram.bandwidth" = { value = "1 TB/s", source = "v" }'))
    assert "tokens a second" not in said(run, "price prefill gpt2 --prompt 1000 --on chip")


def test_floors_within_rounding_of_each_other_have_no_likely_winner(run):
    run("load", datasheet("a", OPEN), datasheet("b", OPEN.replace("100 T", "99 T")))
    lead = opening(run, "compare matmul --m 8192 --n 8192 --k 8192 --on a,b")
    assert "no winner" in lead
    assert "the floors of a and b are within 2%" in lead


def test_one_products_price_does_not_pass_unseen_to_another(run, store):
    written = run("set", "h100-sxm", "price.hourly", "2.5 USD/h", "--source", "Contract")
    assert "take its price.hourly: dgx-h100." in written.stderr
    assert store.machine("h200-sxm").fact("price.hourly").is_gap
    for command in ("price", "sweep"):
        asked = command, "decode", "gpt2", "--context", 8, "--on"
        assert "the price.hourly of h100-sxm" in run(*asked, "dgx-h100").stderr
        assert "price.hourly of" not in run(*asked, "h100-sxm").stderr


def test_a_sweep_opens_with_the_chips_and_their_cost(run):
    command = f"sweep {DECODE} --tp 4,8 --max-latency 1s --rank time --on h100-sxm"
    lead = opening(run, f"{command} --assume price.hourly=2")
    assert "The best is 8 chips of h100-sxm (tp 8) at batch 1, for 16 dollars an hour." in lead
    assert run.json(*command.split())["limits"] == {"max_latency": 1.0}


def test_a_warning_of_range_gives_the_size_that_is_outside_it(run):
    command = "price decode llama-3.1-8b --context 4096 --batch 4000 --dp 2 --on h100-sxm"
    assert ", not 2,000" in run(*command.split()).stderr


def test_a_stop_names_the_way_on(run):
    assert "factdb show l4,l40s" in run.refused("show", "l4", "l40s")
    assert "see dram.capacity" in run.refused("find", "memory > 40 GB")
    wide = "collective", "--kind", "all_reduce", "--bytes", "1GiB", "--ranks", 16
    assert "with a network: dgx-h100" in run("price", *wide, "--on", "h100-sxm").stderr
    Path("l4.md").write_text("| | NVIDIA L4 GPU |\n|---|---|\n| Memory | 24 GB |\n")
    assert "GB is read as 10^9 bytes" in said(run, "extract l4.md")
    assert "GB is read" not in said(run, f"extract '{EXAMPLES / 'acme-x1.md'}'")


def test_correcting_a_slip_offers_to_withdraw_it(run):
    launch = "set", "l4", "overhead.launch"
    (slip,) = run.json(*launch, "4 ms", "--source", "Lab")["machines"][0]["added"]
    assert f"factdb reject {slip['id']}" in run(*launch, "4 us", "--source", "Lab").stderr
    run("reject", slip["id"], "--reason", "a slip")
    run("check", "l4")


def test_a_citation_marks_an_assumption(run):
    run("set", "l4", "overhead.launch", "4 us", "--source", "A guess", "--kind", "assumption")
    cited = said(run, "price matmul --m 8 --n 8 --k 8 --on l4 --cite")
    assert "An assumption; cited for overhead.launch" in cited


def test_an_undeclared_cache_does_not_lose_a_comparison(run):
    """Of 134 MB of weights, 60 MB may be in cache: 74 us against 122 us with faster memory."""
    launch = '"overhead.launch" = { value = "1 us", source = "v" }\n'
    cache = '"cache.capacity" = { value = "60 MB", source = "v" }'
    faster = OPEN.replace("1 TB/s", "1.1 TB/s")
    run("load", datasheet("cached", OPEN + launch + cache), datasheet("bare", faster + launch))
    command = "compare matmul --m 1 --n 8192 --k 8192 --on cached,bare"
    found = run.json(*command.split())
    assert found["winner_at_peak"] is None
    assert [(d["machine"], d["term"]) for d in found["depends_on"]] == [("bare", "cache.capacity")]
    assert "cached leads only by its cache" in opening(run, command)
    assert run.json(*command.split(), "--cold")["winner_at_peak"] == "bare"


def test_a_row_that_meets_a_limit_only_at_its_floor_is_expected_to_miss_it(run):
    command = f"sweep {DECODE} --tp 8 --by floor --max-latency 6ms --on h100-sxm"
    assert "is expected to miss the latency limit" in opening(run, command)


def test_a_range_is_never_rounded_to_below_the_floor():
    assert range_text(9.654e-3, 21.2e-3) == "9.6 to 22 ms"
    assert range_text(9.654e-3, 21.2e-3, floor_s=9.654e-3) == "9.65 to 22 ms"
