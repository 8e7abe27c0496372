"""Sweeps, held to single prices and to a plain search over them."""

import csv
import io
from itertools import product

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from support import chip

import factdb
from factdb import InputError

sizes = st.lists(st.integers(1, 20_000), min_size=1, max_size=3, unique=True)
LENGTHS = {
    "decode": ["context"],
    "prefill": ["prompt"],
    "generate": ["prompt", "output"],
    "serve": ["prompt", "output"],
    "train": ["context"],
}
MODELS = ["llama-3.1-8b", "gemma-3-27b", "gpt-oss-20b", "deepseek-v3", "qwen3-next-80b-a3b"]


@st.composite
def grids(draw):
    kind = draw(st.sampled_from([*LENGTHS, "matmul", "collective"]))
    if kind == "matmul":
        return kind, {name: draw(sizes) for name in "mkn"}
    if kind == "collective":
        pattern = st.sampled_from(list(map(str, factdb.CollectiveKind)))
        bytes_ = [4096 * size for size in draw(sizes)]
        return kind, {"kind": [draw(pattern)], "bytes": bytes_, "ranks": [2]}
    model = draw(st.sampled_from(MODELS))
    layout = {name: [draw(st.sampled_from([1, 2, 4]))] for name in ("tp", "pp", "dp")}
    batch = [4 * size for size in draw(sizes)]
    lengths = {name: draw(sizes) for name in LENGTHS[kind]}
    return kind, {"model": [model], "dtype": ["bf16"], "batch": batch, **layout, **lengths}


@settings(max_examples=100)
@given(grids(), st.sampled_from(["h100-sxm", "dgx-h200", "wormhole-n300", "tpu-v5p"]))
def test_a_sweep_equals_single_prices(catalogue, grid, name):
    (kind, options), machine = grid, catalogue.machine(name)
    points = [dict(zip(options, each, strict=True)) for each in product(*options.values())]
    try:
        singles = [factdb.price(factdb.workload(kind, **each), machine) for each in points]
    except factdb.FactdbError:
        with pytest.raises(InputError, match="no point"):
            factdb.sweep(kind, machine, **options)
        return
    rows = factdb.sweep(kind, machine, by="floor", **options).rows
    assert len(rows) == len(points)
    varied = [key for key, values in options.items() if len(values) > 1]
    for point, single in zip(points, singles, strict=True):
        (row,) = (row for row in rows if all(row[key] == point[key] for key in varied))
        for number in ("floor_s", "full_s", "expected_s"):
            seconds = getattr(single, number)
            assert row[number] == (seconds and approx(seconds, rel=1e-9)), number
        assert row["bound"] == single.bound
        assert row["fits"] == (single.memory and single.memory.fits)


LLAMA = {"model": "llama-3.1-70b", "context": 4096}


@pytest.fixture(scope="module")
def h100(catalogue):
    return catalogue.machine("h100-sxm")


def test_the_best_under_a_limit_is_the_best_of_a_plain_search(h100):
    found = []
    for tp, batch in product((2, 4, 8), range(1, 257)):
        step = factdb.price(factdb.workload("decode", tp=tp, batch=batch, **LLAMA), h100)
        if step.memory.fits and step.floor_s <= 0.02:
            found.append((batch / step.floor_s / tp, tp, batch))
    grid = {"tp": "2,4,8", "batch": "1..256", "by": "floor"}
    result = factdb.sweep("decode", h100, max_latency="20 ms", **grid, **LLAMA)
    best = result.rows[0]
    assert (best["tokens_per_s_per_chip"], best["tp"], best["batch"]) == approx(max(found))
    assert {(row["tp"], row["batch"]) for row in result.rows} == {each[1:] for each in found}
    assert (result.count, sum(result.excluded.values())) == (768, 768 - len(found))


def test_chips_tries_every_layout_up_to_that_many(h100):
    rows = factdb.sweep("decode", h100, chips=8, batch=840, **LLAMA).rows
    layouts = product((1, 2, 4, 8), range(1, 9), range(1, 9))
    valid = {(tp, pp, dp) for tp, pp, dp in layouts if tp * pp * dp <= 8}
    assert {(row["tp"], row["pp"], row["dp"]) for row in rows} == valid


def test_top_keeps_the_best_rows_across_blocks_and_counts_them_all(h100):
    grid = {"model": "llama-3.1-8b", "batch": "1..400", "context": "1..400", "rank": "throughput"}
    whole, top = (factdb.sweep("decode", h100, top=n, **grid) for n in (None, 7))
    assert (top.count, len(top), len(whole)) == (160_000, 7, 160_000)
    assert list(top.columns["tokens_per_s"]) == sorted(whole.columns["tokens_per_s"])[:-8:-1]
    assert top.pareto == whole.pareto


def test_the_front_is_the_rows_that_no_other_beats(h100):
    result = factdb.sweep("decode", h100, tp="4,8", batch="1..64", by="floor", **LLAMA)
    points = {(row["floor_s"], row["tokens_per_s_per_chip"]) for row in result.rows}
    front = [
        one
        for one in sorted(points)
        if not any(other != one and other[0] <= one[0] and other[1] >= one[1] for other in points)
    ]
    assert [(row["floor_s"], row["tokens_per_s_per_chip"]) for row in result.pareto] == front


def test_invalid_points_are_counted(catalogue, h100):
    machines = [h100, catalogue.machine("a100-sxm-80gb")]
    result = factdb.sweep("decode", machines, tp="3,8", dtype="fp8", batch="1..5", **LLAMA)
    assert (result.count, result.to_dict()["invalid"]) == (5, 15)


def test_one_number_ranks_every_row(demo):
    h100, other = demo.machine("h100-sxm"), demo.machine("tpu-v5p")
    sizes = {"m": "1024,4096", "k": 4096, "n": 4096}
    assert factdb.sweep("matmul", h100, **sizes).ranked_by == "expected"
    mixed = factdb.sweep("matmul", [h100, other], **sizes)
    assert mixed.ranked_by == "floor"
    assert list(mixed.columns["floor_s"]) == sorted(mixed.columns["floor_s"])


def test_a_grid_past_the_limit_is_refused(h100):
    with pytest.raises(InputError, match="1,000,000,000,000 points"):
        factdb.sweep("decode", h100, model="gpt2", batch="1..1000000", context="1..1000000")


COMMAND = (
    "sweep",
    "decode",
    "llama-3.1-8b",
    "--context",
    "1024",
    "--batch",
    "1,8",
    "--by",
    "floor",
)


def test_cost_ranks_by_the_users_own_prices(run):
    both = (*COMMAND, "--on", "h100-sxm,h200-sxm", "--rank", "cost")
    assert "price.hourly" in run.refused(*both)
    prices = ("h100-sxm:price.hourly=1 USD/h", "h200-sxm:price.hourly=3.6 USD/h")
    rows = run.json(*both, "--assume", prices[0], "--assume", prices[1])["rows"]
    assert [row["machine"] for row in rows if row["batch"] == 8] == ["h100-sxm", "h200-sxm"]
    dear = rows[-1]
    assert dear["dollars_per_million_tokens"] == approx(1e6 * dear["floor_s"] * 0.001)


def test_csv_has_the_rows_of_json(run):
    command = (*COMMAND, "--on", "h100-sxm")
    table = csv.DictReader(io.StringIO(run(*command, "--csv").stdout))
    assert [float(row["floor_s"]) for row in table] == [
        row["floor_s"] for row in run.json(*command)["rows"]
    ]


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_a_data_frame_takes_the_columns_as_they_are(catalogue, h100, library):
    machines = [h100, catalogue.machine("tpu-v5p")]
    result = factdb.sweep("decode", machines, tp="2,4", batch="1..3", **LLAMA)
    frame = pytest.importorskip(library).DataFrame(result.columns)
    assert (len(frame), frame["batch"].sum()) == (12, 24)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--max-latency 20", "20ms or 20s"),
        ("--chips 4 --tp 8", "no layout on up to 4 chips"),
        ("--context 1,024", "write 1024"),
        ("--batch 1-8", "write 1..8"),
        ("--csv --json", "not both"),
    ],
)
def test_slips_are_refused_with_the_cure(run, options, words):
    assert words in run.refused(*COMMAND, "--on", "h100-sxm", *options.split())


def test_an_empty_result_and_a_floor_that_lacks_a_rate_are_explained(run):
    none = run(*COMMAND, "--on", "h100-sxm", "--max-latency", "1us", "--csv")
    assert "over the latency limit" in none.stderr
    bare = chip({"dram.bandwidth": "1 TB/s"})
    assert "roof.matrix.bf16" in factdb.sweep("matmul", bare, m="1,2", n=8, k=8).warnings[0]


def test_a_name_in_place_of_a_machine_is_refused():
    work = factdb.Matmul(8, 8, 8)
    with pytest.raises(InputError, match="from a store"):
        factdb.sweep("matmul", "h100-sxm", m=8, n=8, k=8)
    with pytest.raises(InputError, match="from a store"):
        factdb.compare(work, ["h100-sxm", "l4"])


def test_ranking_by_chips_gives_the_fewest_that_hold_the_work_and_then_the_fastest(catalogue):
    """131 GiB of weights need two chips of 80 GiB."""
    h100 = catalogue.machine("h100-sxm")
    found = factdb.sweep("decode", h100, model="llama-3.1-70b", context=8, chips=8, rank="chips")
    fitting = [(row["chips"], row["expected_s"]) for row in found.rows if row["fits"]]
    assert found.rows[0]["chips"] == 2
    assert fitting == sorted(fitting)
