import gzip
import json
from pathlib import Path

import pytest
from pytest import approx
from support import chip
from traces import NSIGHT, operator, trace, trace_events, tt_results, tt_row, tt_text

import factdb
from factdb.profiles import aten, reading

# Round rates and no cache, so that each floor is a short sum.
CHIP = chip(
    {
        "roof.matrix.bf16": "100 TFLOPS",
        "roof.matrix.tf32": "50 TFLOPS",
        "roof.vector.bf16": "10 TFLOPS",
        "roof.vector.fp32": "5 TFLOPS",
        "dram.bandwidth": "1 TB/s",
        "sites": 64,
        "clock": "1 GHz",
    }
)
MM = operator("aten::mm", [1000, 2000], [2000, 3000], kernels=(150, 50))
QKV = [[2, 8, 1000, 64]] * 3
N = 10**6


def only(file):
    (operation,) = factdb.profile(file, CHIP).operations
    return operation


@pytest.mark.parametrize(
    ("call", "floor_us", "bound"),
    [
        (MM, 2 * 1000 * 2000 * 3000 / 100e6, "matrix"),
        (operator("aten::mm", [1000, 2000], [2000, 3000], dtype="float"), 240, "matrix"),
        (operator("aten::addmm", [4000], [1, 4000], [4000, 4000]), 32.016, "dram"),
        (operator("aten::bmm", [10, 1, 1000], [10, 1000, 1000]), 20.04, "dram"),
        (
            operator("aten::bmm", [10, 1, 1000], [10, 1000, 1000], strides=[[9, 9, 1], [0, 9, 1]]),
            2.04,
            "dram",
        ),
        (
            operator("aten::scaled_dot_product_attention", *QKV, values=[""] * 5 + ["True"]),
            2 * 2 * 8 * (1000 * 1001 / 2) * 128 / 100e6,
            "matrix",
        ),
        (
            operator("aten::scaled_dot_product_attention", *QKV, values=[""] * 5 + ["False"]),
            2 * 2 * 8 * 1000 * 1000 * 128 / 100e6,
            "matrix",
        ),
        (
            operator(
                "aten::convolution",
                *([8, 256, 50, 50], [256, 256, 3, 3]),
                values=["", "", "", "[1, 1]", "[1, 1]", "[1, 1]", "False", "[0, 0]", "1"],
                inside="aten::cudnn_convolution",
            ),
            2 * 8 * 2500 * 256 * 256 * 9 / 100e6,
            "matrix",
        ),
        (operator("aten::mul", [1000, 1000], [1000]), 4.002, "dram"),
        (operator("aten::mul", [N], [N]), 4, "dram"),
        (operator("aten::copy_", [N], [N]), 4, "dram"),
        (operator("aten::fill_", [N], [], dtype="long int"), 8, "dram"),
        (operator("aten::mean", [1000, 1000], [], values=["", "[-1]"]), 2.002, "dram"),
        (operator("aten::_softmax", [1000, 1000], [], values=["", "1"]), 4, "dram"),
        (operator("aten::embedding", [50_000, 1000], [500]), 1, "dram"),
    ],
    ids=lambda value: value[0] if isinstance(value, tuple) else "",
)
def test_the_floor_of_each_of_pytorchs_operators(call, floor_us, bound):
    found = only(trace(call, call))
    assert (found.name, found.count, found.bound) == (call[0], 2, bound)
    assert found.floor_s == approx(2 * floor_us / 1e6)


def test_is_causal_is_where_pytorch_has_it():
    torch = pytest.importorskip("torch", reason="PyTorch is not installed")
    for name, position in aten.CAUSAL_AT.items():
        assert getattr(torch.ops.aten, name).default._schema.arguments[position].name == "is_causal"
    names = [each.name for each in torch.ops.aten.convolution.default._schema.arguments]
    assert names[3:7] + names[8:] == ["stride", "padding", "dilation", "transposed", "groups"]


WINDOW = (
    "{'groups': '1'; 'input_tensor_shape': '{1; 100; 100; 64}'; 'output_channels': '128'; "
    "'sliding_window_config': 'Config(input_hw=(100;100); window_hw=(3;3); stride_hw=(2;2); "
    "padding=((1; 1); (1; 1)); output_padding = (0; 0); dilation_hw=(1;1))'}"
)
A, B, C = (19, 1000), (1000, 2000), (19, 2000)


@pytest.mark.parametrize(
    ("row", "floor_us"),
    [
        (tt_row("Matmul", 9e6, [A, B], C), 2 * (19_000 + 2e6 + 38_000) / 1e6),
        (tt_row("Matmul", 9e6, [A, B], C, "L1"), 2 * 19 * 2e6 / 100e6),
        (
            tt_row("Conv2dDeviceOperation", 9e6, [A, B], C, "L1", ATTRIBUTES=WINDOW),
            2 * 50 * 50 * 128 * 64 * 9 / 100e6,
        ),
        (tt_row("SliceDeviceOperation", 9e6, [B], C), 2 * 2 * 38_000 / 1e6),
        (tt_row("EmbeddingsDeviceOperation", 9e6, [A, B], C), 2 * 38_000 / 1e6),
        (tt_row("UnaryDeviceOperation", 9e6, [B], B, "L1"), 2e6 / 10e6),
        (tt_row("MoveDeviceOperation", 9e6, [B], B, "L1"), None),
        (tt_row("Novel", 9e6, [B], B), None),
    ],
    ids=lambda value: value["OP CODE"] if isinstance(value, dict) else "",
)
def test_the_floor_of_each_of_ttnns_operations(row, floor_us):
    found = only(tt_results(row))
    assert (found.measured_s, found.floor_s) == (0.009, floor_us and approx(floor_us / 1e6))
    assert bool(found.reason) == (floor_us is None)


def test_the_most_time_to_win_is_first_and_an_unknown_never_is():
    slow = operator("aten::mul", [N], [], kernels=(104,))
    found = factdb.profile(
        trace(MM, slow, operator("my::op", [9], kernels=(5000,))), CHIP
    ).to_dict()
    listed = [(each["name"], each["to_win_s"]) for each in found["operations"]]
    assert listed == [("aten::mul", approx(100e-6)), ("aten::mm", approx(80e-6)), ("my::op", None)]
    assert (found["measured_s"], found["unpriced_s"]) == approx((5304e-6, 5000e-6))


def test_a_call_that_beats_its_floor_is_a_violation_though_its_group_does_not(run):
    big = [8192, 8192]
    calls = [operator("aten::mm", big, big, kernels=(us,)) for us in (500, 5000)]
    said = run.json("profile", trace(*calls), "--on", "h100-sxm", status=1)
    assert said["violations"] == 1 and said["operations"][0]["count"] == 2
    assert run.json("validate", "trace.json", "--on", "h100-sxm", status=1)["violations"] == 1
    assert "give --on" in run.refused("validate", "trace.json")


def test_kernels_of_an_earlier_step_take_shapes_only_from_an_equal_run():
    calls = [operator("aten::mul", [n * N], [], kernels=(100,)) for n in range(1, 13)]
    events = trace_events(calls)
    kernels = [each for each in events if each["cat"] == "kernel"][2:]
    early = [each | {"ts": each["ts"] - 9000, "args": {}} for each in kernels]
    found = factdb.profile(trace(events=early + events), CHIP)
    inferred = [each for each in found.operations if each.is_inferred]
    assert sum(each.floor_s for each in inferred) == approx(4e-6 * sum(range(4, 13)))
    for change in ({"name": "another"}, {"dur": 900}):
        others = factdb.profile(trace(events=[early[0] | change, *early[1:], *events]), CHIP)
        assert not any(each.is_inferred for each in others.operations)


def test_a_row_that_may_have_an_earlier_calls_shapes_has_no_floor():
    rows = [tt_row("BinaryNgDeviceOperation", ns, [B, B], B) for ns in (90_000, 91_000, 2_000)]
    found = factdb.profile(tt_results(*rows), CHIP)
    assert [(each.count, each.floor_s) for each in found.operations] == [
        (2, approx(16e-6)),
        (1, None),
    ]


def test_cards_are_kept_apart(run):
    rows = [tt_row("Matmul", (n + 1) * 1e6, [A, B], C, DEVICE_ID=n) for n in range(2)]
    command = "profile", tt_results(*rows), "--on", "wormhole-n150"
    said = run.json(*command)
    assert (said["devices"], len(said["operations"])) == ({"0": 0.001, "1": 0.002}, 2)
    assert "device 1, the busiest of 2, take 2 ms" in run(*command).stdout
    assert run.json(*command, "--device", 0)["measured_s"] == 0.001
    assert "it has 0, 1" in run.refused(*command, "--device", 7)


def test_remarks_on_fidelity_and_cores(run):
    row = tt_row("Matmul", 9e6, [A, B], C, dtype="BFLOAT8_B", CORE_COUNT=8)
    shown = run("profile", tt_results(row), "--on", "wormhole-n150").stdout
    assert "HiFi4 on bfp8 data" in shown and "8 of 64 cores in use" in shown


def test_a_device_or_a_clock_that_is_not_the_machines(catalogue):
    cycles = {"DEVICE_FW_START_CYCLE": 0, "DEVICE_FW_END_CYCLE": 1350, "DEVICE_ARCH": "blackhole"}
    row = tt_row("Matmul", 9e6, [A, B], C, **cycles) | {"DEVICE FW DURATION [ns]": 1000}
    said = " ".join(factdb.profile(tt_results(row), catalogue.machine("wormhole-n150")).warnings)
    assert "1.35 GHz" in said and "called blackhole" in said
    file = trace(MM, deviceProperties=[{"id": 0, "name": "NVIDIA H100 80GB HBM3", "numSms": 132}])
    assert factdb.profile(file, catalogue.machine("h100-sxm")).warnings == ()
    assert "132 sites" in factdb.profile(file, catalogue.machine("h100-pcie")).warnings[0]
    assert "called NVIDIA H100" in factdb.profile(file, catalogue.machine("h200-sxm")).warnings[0]


def test_a_trace_with_no_shapes_says_how_to_record_them():
    found = factdb.profile(trace(("aten::mm", {}, (5,), None)), CHIP)
    assert found.operations[0].floor_s is None and "record_shapes=True" in found.warnings[0]


def test_nsight_compute_gives_the_floor_of_the_traffic_that_it_saw():
    Path("ncu.csv").write_text(NSIGHT)
    found = factdb.profile("ncu.csv", CHIP)
    assert [(each.measured_s, each.floor_s) for each in found.operations] == [
        approx((2e-3, 1e-3)),
        (approx(3e-7), None),
    ]


def test_a_spreadsheet_may_have_changed_the_header_and_the_separator():
    row = tt_row("Matmul", 9e6, [A, B], C)
    changed = tt_text([{f" {key.lower()}": row[key] for key in reversed(row)}]).replace(",", ";")
    Path("saved.csv").write_text(changed)
    assert only("saved.csv") == only(tt_results(row))


@pytest.mark.parametrize("mark", [".", ",", "\N{NO-BREAK SPACE}", "'"])
def test_a_spreadsheet_may_have_grouped_the_thousands(mark):
    row = tt_row("Matmul", 58_856, [A, B], C)
    grouped = {
        key: f"{int(cell):,}".replace(",", mark) if str(cell).isdigit() else cell
        for key, cell in row.items()
    }
    Path("saved.csv").write_text(tt_text([grouped]), "utf-8")
    assert only("saved.csv").measured_s == approx(58.856e-6)
    assert only("saved.csv") == only(tt_results(row))


@pytest.mark.parametrize("save", [gzip.compress, lambda data: data.decode().encode("utf-16")])
def test_a_file_reads_alike_however_it_was_saved(save):
    for file in (trace(MM), tt_results(tt_row("Matmul", 9e6, [A, B], C))):
        Path("saved").write_bytes(save(Path(file).read_bytes()))
        assert only("saved") == only(file)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"a,b\n1,2\n", "is not tt-metal's"),
        (b'{"traceEvents": [{"ph": "X", "cat": "cpu_op", "ts": 1, "dur": 1}]}', "has no kernels"),
        (b'{"traceEvents": [{"ph": "X", "cat": "kernel", "ts": 1, "dur": -1}]}', "event 1"),
        (b'{"traceEvents": [{"ph"', "cut short"),
        (gzip.compress(b'{"traceEvents": []}')[:-9], "damaged gzip"),
        (gzip.compress(b" " * 2**21), "more than the limit of 1 MiB"),
        (b"OP CODE,DEVICE KERNEL DURATION [ns]\nMatmul,fast\n", "line 2, DEVICE KERNEL"),
        (b"OP CODE,DEVICE KERNEL DURATION [ns]\nMatmul,\n", "no operation with a time"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_cannot_be_read_is_refused_with_the_cause(monkeypatch, data, cause):
    monkeypatch.setattr(reading, "MOST_BYTES", 2**20)
    Path("file").write_bytes(data)
    with pytest.raises(factdb.InputError, match=f"file: .*{cause}"):
        factdb.profile("file", CHIP)


def test_it_is_drawn_and_a_kernels_name_stays_text(run):
    named = operator("<script>\x1b[2J$x^$", [9])
    options = "--on", "h100-sxm", "--plot", "p.svg", "--html", "p.html"
    shown = run("profile", trace(MM, named), *options).stdout
    page = Path("p.html").read_text(encoding="utf-8")
    assert "\x1b" not in shown and "&lt;script&gt;" in page and "image/svg" in page
    assert "1. mm" in Path("p.svg").read_text(encoding="utf-8")


def test_calibrate_fits_a_profiles_matmuls(run):
    sides = [(m, k) for m in (512, 1024, 2048, 4096, 8192) for k in (1024, 2048, 4096, 8192)]
    calls = [
        operator("aten::mm", [m, k], [k, 4096], kernels=(5 + 2 * m * k * 4096 / 500e6,))
        for m, k in sides
    ]
    (fit,) = run.json("calibrate", trace(*calls), "--on", "h100-sxm")["fits"]
    shape = "--m", 6000, "--n", 4096, "--k", 6000, "--profile", "pytorch"
    expected = run.json("price", "matmul", *shape, "--on", "h100-sxm")["expected_s"]
    assert fit["rows"] == 20 and expected == approx(2 * 6000**2 * 4096 / 500e12, rel=0.05)


MOSTLY_PRICED = ("clip", "dlv3", "bert", "qwen")


def test_real_profiles_have_their_totals_and_beat_no_floor(evidence, catalogue):
    truth = json.loads((evidence / "profiles" / "truth.json").read_text())
    others = {"ncu-details-copy.csv": "t4", "kineto-vllm-graph-replay.json.gz": "mi300x"}
    timed = {n: t for n, t in truth.items() if t.get("total_device_ns") or t.get("kernels")}
    assert len(timed) == 13
    for name, told in timed.items():
        machine = catalogue.machine(told.get("machine") or others.get(name, "b200-sxm"))
        found = factdb.profile(evidence / "profiles" / name, machine)
        total = told.get("total_device_ns", 0) / 1e9 or told["total_kernel_us"] / 1e6
        assert (found.measured_s, found.violations) == (approx(total), 0), name
        if any(word in name for word in MOSTLY_PRICED):
            assert found.unpriced_s <= 0.2 * total and "does not seem" not in str(found.warnings)
        if "mm_and_addmm_kernel_us" in told:
            matmuls = (e for e in found.operations if e.name in ("aten::mm", "aten::addmm"))
            seconds = sum(each.measured_s for each in matmuls)
            assert seconds == approx(told["mm_and_addmm_kernel_us"] / 1e6), name
