"""`validate` on an invented GPU: 100 TFLOP/s, 1 TB/s of DRAM and links of 100 GB/s."""

from pathlib import Path

import pytest
from pytest import approx
from support import EXAMPLES
from timings import all_reduce, gpu, matmul, table

# 2 x 10,000^3 operations at 100 TFLOP/s.
CUBE, CUBE_S = (10_000,) * 3, 0.02
# 2 x (10^8 + 2 x 10^4) bytes at 1 TB/s.
VECTOR, VECTOR_S = (1, 10_000, 10_000), 200.04e-6


@pytest.fixture(autouse=True)
def loaded(store):
    store.load(gpu())


def refuted(run, row):
    (checked,) = run.json("validate", table([row]), status=1)["rows"]
    assert not checked["violation"]["overlap_explains"]
    return {each["term"]: each["least_value"] for each in checked["violation"]["refuted"]}


def test_rows_come_in_file_order_with_their_floors_and_tightness(run):
    rows = [matmul(*CUBE, 2 * CUBE_S), all_reduce("1 GB", 0.07), matmul(*VECTOR, 4 * VECTOR_S)]
    found = run.json("validate", table(rows))
    assert found["violations"] == 0
    assert [row["line"] for row in found["rows"]] == [2, 3, 4]
    assert [row["floor_s"] for row in found["rows"]] == approx([CUBE_S, 0.0175, VECTOR_S])
    assert [row["expected_s"] for row in found["rows"]] == [None] * 3
    tightness = {group["workload"]: group["tightness"] for group in found["groups"]}
    assert tightness == approx({"collective": 0.25, "matmul": 0.375})


def test_a_timing_at_the_floor_holds_and_one_just_under_it_does_not(run):
    rows = [matmul(*CUBE, CUBE_S), matmul(*CUBE, CUBE_S * 0.99999)]
    found = run.json("validate", table(rows), status=1)
    assert [row["violation"] is not None for row in found["rows"]] == [False, True]


@pytest.mark.parametrize(
    ("row", "least"),
    [
        (matmul(*CUBE, CUBE_S / 2), {"roof.matrix.bf16": 200e12}),
        (matmul(*VECTOR, VECTOR_S / 4), {"dram.bandwidth": 4e12}),
        (matmul(*CUBE, 1e-4), {"roof.matrix.bf16": 2e16, "dram.bandwidth": 6e12}),
        (all_reduce(10**9, 0.01), {"link.bandwidth": 175e9}),
    ],
)
def test_a_beaten_floor_names_the_fact_and_the_least_value_that_would_do(run, row, least):
    assert refuted(run, row) == approx(least)


def test_a_latency_and_a_network_are_refuted_too(run, store):
    more = """
    "link.latency" = { value = "2 us", source = "v" }
    "network.bandwidth" = { value = "10 GB/s", direction = "each", source = "v" }
    """
    store.load(gpu(more=more))
    assert refuted(run, all_reduce(8, 1e-6)) == approx({"link.latency": 1e-6})
    # Half of 8 GB crosses between two nodes, over 8 NICs, in 40 ms.
    gather = all_reduce(8 * 10**9, 0.04, kind="all_gather", ranks=16)
    # And 15/16 of it reaches each rank, over its links and its NIC together.
    assert refuted(run, gather) == approx({"network.bandwidth": 7.5e9 / 0.04 - 100e9})


def test_an_undeclared_cache_is_named_unless_the_run_was_cold(run):
    def said(**cells):
        file = table([matmul(*VECTOR, VECTOR_S / 4, **cells)])
        return " ".join(run("validate", file, status=1).stdout.split())

    assert "dram.bandwidth would have to be at least 4 TB/s, not 1 TB/s, unless" in said()
    assert "cache.capacity" not in said(cold="true")


def test_overlap_explains_a_run_between_the_two_floors(run, demo):
    # The worked example: a floor of 8.3 ms, of which the NoC link is busy for 6.5.
    program = {"machine": "demo", "workload": "program", "program": EXAMPLES / "program.toml"}
    file = table([program | {"seconds": seconds} for seconds in (0.009, 0.007, 0.00325)])
    slow, between, fast = (r["violation"] for r in run.json("validate", file, status=1)["rows"])
    assert slow is None
    assert (between["overlap_explains"], between["refuted"]) == (True, [])
    assert [(e["term"], e["least_value"]) for e in fast["refuted"]] == [("noc.flit", approx(64))]


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        ({"machine": "h100-smx"}, "h100-sxm"),
        ({"workload": "matmull"}, "matmul"),
        ({"m": "many"}, "many"),
        ({"m": -4}, "-4"),
        ({"k": ""}, "k"),
        ({"seconds": 0}, "seconds"),
        ({"seconds": "nan"}, "seconds"),
        ({"seconds": ""}, "seconds"),
        ({"dtype": "bf17"}, "bf16"),
        ({"ranks": 8}, "ranks"),
        ({"machine": "a100-sxm-80gb", "dtype": "fp8"}, "fp8"),
    ],
)
def test_a_row_that_cannot_be_priced_fails_the_check_and_spares_the_others(run, cells, cause):
    good = matmul(*CUBE, 1)
    found = run.json("validate", table([good, good | cells, good]), status=1)
    assert (found["violations"], found["errors"]) == (0, 1)
    assert [row["floor_s"] for row in found["rows"]] == [approx(CUBE_S), None, approx(CUBE_S)]
    assert cause in found["rows"][1]["error"]


@pytest.mark.parametrize(
    "data",
    [
        b"Machine;Workload;M;N;K;Seconds\r\ngpu;matmul;10000;10000;10000;0,04\r\n",
        b"\xef\xbb\xbfLab run,,\n\nmachine,workload,m,n,k,seconds\n\nGPU, Matmul ,1e4,10000,10000,40 ms\n",
        "machine\tworkload\tm\tn\tk\tseconds\ngpu\tmatmul\t10000\t10000\t10000\t4E-2\n".encode(
            "utf-16"
        ),
        b'seconds,k,n,m,workload,machine,dtype\n0.04,"10,000",10000.0,10000,matmul,gpu,\n',
        "machine,workload,m,n,k,seconds\ngpu,\uff4datmul,\uff110000,10000,10000,0.04".encode(),
    ],
    ids=["semicolons", "title", "utf-16", "thousands", "full-width"],
)
def test_tables_are_read_as_people_save_them(run, data):
    Path("saved.csv").write_bytes(data)
    (row,) = run.json("validate", "saved.csv")["rows"]
    assert (row["measured_s"], row["floor_s"]) == approx((0.04, CUBE_S))


def test_a_mistyped_column_is_pointed_out(run):
    result = run("validate", table([matmul(*CUBE, 1, weight_dtyp="fp8")]))
    assert "weight_dtyp" in result.stderr and "weight_dtype" in result.stderr


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("machine,workload,seconds\n", "no timings"),
        ("machine,m,n,k\ngpu,1,1,1\n", "workload and seconds"),
        ("workload,m,n,k,seconds\nmatmul,1,1,1,1\n", "--on MACHINE"),
        ("machine,workload,m,M,seconds\ngpu,matmul,1,1,1\n", "two columns"),
    ],
)
def test_a_file_that_is_not_timings_is_refused(run, text, cause):
    Path("bad.csv").write_text(text, encoding="utf-8")
    assert cause in run.refused("validate", "bad.csv")


@pytest.mark.parametrize(
    ("column", "ending"),
    [
        ("bacth", "; did you mean batch?"),
        ("Batch size", "; did you mean batch?"),
        ("kvdtype", "; did you mean kv_dtype?"),
        *((own, ".") for own in ("repeats", "date", "threads", "rank", "mode", "p99_seconds")),
    ],
)
def test_an_unused_column_gets_a_hint_only_where_it_may_be_a_slip(catalogue, column, ending):
    Path("t.csv").write_text(f"workload,model,context,seconds,{column}\ndecode,gpt2,8,1,1\n")
    found = catalogue.validate("t.csv", machine="h100-sxm")
    assert found.warnings == (f"t.csv: the column {column!r} is not used{ending}",)
