"""Serving benchmarks' results as timings. The fixtures are invented, in each program's layout."""

import json
from pathlib import Path

import pytest

import factdb
from factdb.calibration.timings import Timings
from factdb.models.model_file import model_text

SERVER = {"tp": 1, "dtype": "bf16"}
VLLM = {
    "backend": "vllm",
    "model_id": "meta-llama/Meta-Llama-3.1-8B-Instruct",
    "num_prompts": 80,
    "request_rate": "inf",
    "max_concurrency": 8,
    "duration": 21.0,
    "completed": 80,
    "total_input_tokens": 80 * 1000,
    "total_output_tokens": 80 * 201,
    "mean_ttft_ms": 100.0,
    "mean_tpot_ms": 10.0,
}
PRINTED = """\
Namespace(backend='vllm', model='meta-llama/Llama-3.1-8B', served_model_name=None)
Traffic request rate: inf
Maximum request concurrency: 8
============ Serving Benchmark Result ============
Successful requests:                     80
Benchmark duration (s):                  21.00
Total input tokens:                      80000
Total generated tokens:                  16080
Peak concurrent requests:                16.00
---------------Time to First Token----------------
Mean TTFT (ms):                          100.00
Median TTFT (ms):                        70.00
-----Time per Output Token (excl. 1st token)------
Mean TPOT (ms):                          10.00
==================================================
"""
METRICS = {
    "request_count": {"unit": "requests", "avg": 80.0},
    "input_sequence_length": {"unit": "tokens", "avg": 1000.2},
    "output_sequence_length": {"unit": "tokens", "avg": 200.9},
    "request_latency": {"unit": "ms", "avg": 2100.0},
    "inter_token_latency": {"unit": "us", "avg": 10000.0},
}
FIRST = {"unit": "ms", "avg": 100.0}
CONFIG = {"endpoint": {"model_names": ["x/Llama-3.1-8B"]}, "loadgen": {"concurrency": 8}}
PHASES = {
    "models": {"items": [{"name": "x/Llama-3.1-8B"}]},
    "phases": [
        {"name": "warmup", "type": "concurrency", "concurrency": 2},
        {"name": "profiling", "type": "concurrency", "concurrency": 8},
    ],
}
AIPERF_CSV = """\
Metric,avg,min,max
Input Sequence Length (tokens),1000.20,990.00,1010.00
Inter Token Latency (ms),10.00,9.00,11.00
Output Sequence Length (tokens),200.90,200.00,201.00
Request Latency (ms),2100.00,2000.00,2200.00
Time to First Token (ms),100.00,50.00,150.00

Metric,Value
Benchmark Duration (sec),21.00
Request Count,80.00

Endpoint,GPU_Index,Metric,avg
localhost:9400,0,GPU Power Usage (W),300.00
"""
PARAMETERS = 6_738_415_616
LLAMA = {
    "gpu_info": "Some GPU",
    "backends": "CUDA",
    "model_filename": "models/ggml-model-q4_0.gguf",
    "model_type": "llama 7B Q4_0",
    "model_size": PARAMETERS * 9 // 16,
    "model_n_params": PARAMETERS,
    "type_k": "f16",
    "type_v": "f16",
    "n_gpu_layers": 99,
    "split_mode": "layer",
    "tensor_split": "0.00",
    "no_kv_offload": False,
    "n_prompt": 0,
    "n_gen": 128,
    "n_depth": 0,
    "avg_ns": 1_280_000_000,
}
TESTS = [
    LLAMA | {"n_prompt": 512, "n_gen": 0},
    LLAMA | {"n_depth": 1024},
    LLAMA | {"n_prompt": 512},
]
MARKDOWN = """\
ggml_cuda_init: found 1 CUDA devices:
| model         |     size | params | backend | ngl |          test |           t/s |
| ------------- | -------: | -----: | ------- | --: | ------------: | ------------: |
| llama 7B Q4_0 | 3.53 GiB | 6.74 B | CUDA    |  99 |         pp512 | 400.00 ± 1.00 |
| llama 7B Q4_0 | 3.53 GiB | 6.74 B | CUDA    |  99 | tg128 @ d1024 | 100.00 ± 1.00 |
| llama 7B Q4_0 | 3.53 GiB | 6.74 B | CUDA    |  99 |   pp512+tg128 | 500.00 ± 1.00 |

build: 0000000 (1)
"""


def lines(*records):
    return "".join(f"{json.dumps(record)}\n" for record in records)


def as_csv(records, separator=","):
    rows = [records[0], *(record.values() for record in records)]
    return "".join(separator.join(f'"{cell}"' for cell in row) + "\n" for row in rows)


@pytest.fixture
def read(catalogue):
    def read(content, machine="h100-sxm", **options):
        file = content if isinstance(content, Path) else Path("results")
        if file is not content:
            file.write_text(content if isinstance(content, str) else lines(content), "utf-8")
        return Timings([file], catalogue.machine, machine, **options).files[0]

    return read


def sizes(row, *keys):
    return tuple(row.options.get(key) for key in keys)


@pytest.mark.parametrize(
    ("content", "options"),
    [
        (VLLM, {}),
        (json.dumps(VLLM, indent=2), {}),
        (PRINTED, {}),
        (PRINTED.replace("\n", "\r\n[pod-1] \x1b[0m"), {}),
        (METRICS | {"time_to_first_token": FIRST, "input_config": CONFIG}, {}),
        (METRICS | {"time_to_first_token": FIRST, "input_config": PHASES}, {}),
        ({"records": METRICS | {"ttft": FIRST}, "input_config": CONFIG}, {}),
        (AIPERF_CSV, {"model": "llama-3.1-8b", "batch": 8}),
        (
            AIPERF_CSV.replace(",", ";").replace(".", ","),
            {"model": "llama-3.1-8b", "batch": "mean"},
        ),
        (AIPERF_CSV.replace("1000.20", '"1,000.20"'), {"model": "llama-3.1-8b", "batch": 8}),
    ],
    ids=lambda value: type(value).__name__,
)
def test_a_load_generators_run_is_the_row_of_the_equivalent_table(read, content, options):
    (row,) = read(content, **SERVER, **options).rows
    (same,) = read(
        "workload,model,batch,prompt,output,tp,dtype,seconds,ttft_seconds\n"
        "serve,llama-3.1-8b,8,1000,201,1,bf16,0.01,0.1\n"
    ).rows
    assert (row.workload, row.options) == (same.workload, same.options)
    assert (row.seconds, row.first_token_s) == pytest.approx((0.01, 0.1))


def test_a_table_has_the_time_to_a_first_token_in_any_unit(read):
    head = "workload,model,prompt,output,seconds,TTFT seconds (ms)\n"
    cells = ("250", "2 s", "", "soon")
    found = read(head + "".join(f"serve,gpt2,8,8,0.01,{cell}\n" for cell in cells), tp=2)
    assert [row.first_token_s for row in found.rows] == [0.25, 2, None, None]
    assert found.rows[3].error.startswith("ttft_seconds: ")
    assert found.warnings == ("results: a table has its own columns, so it ignores --tp.",)


def test_all_that_is_missing_is_asked_for_at_once(run):
    Path("r").write_text(lines(VLLM | {"model_id": "/home/ann/ours", "max_concurrency": None}))
    error = run.refused("validate", "r")
    for asked in ("--on MACHINE", "--model MODEL", "'ours'", "--tp N", "--dtype TYPE", "--batch N"):
        assert asked in error
    assert "own mean: 8)" in error  # 80 requests of 2.1 s each, in 21 s
    assert "ann" not in error
    given = ("--on", "h100-sxm", "--model", "qwen3-8b", "--tp", 2, "--dtype", "fp8", "--batch", 8)
    (row,) = run.json("validate", "r", *given, "--kv-dtype", "bf16")["rows"]
    priced = run.json(
        *("price", "serve", "qwen3-8b", "--prompt", 1000, "--output", 201, "--kv-dtype", "bf16"),
        *given[:2],
        *given[4:],
    )
    assert row["floor_s"] == pytest.approx(priced["floor_s"])


@pytest.mark.parametrize("option", ["--tp", "--batch", "--kv-dtype", "--model"])
def test_a_bad_option_is_named(run, option):
    Path("r").write_text(lines(VLLM))
    assert f"{option}: " in run.refused("validate", "r", "--on", "h100-sxm", option, "many")


@pytest.mark.parametrize(
    ("name", "model", "weights"),
    [
        ("RedHatAI/Llama-3.3-70B-Instruct-FP8-dynamic", "llama-3.3-70b", "fp8"),
        ("/hub/models--Qwen--Qwen3-8B/snapshots/abc", "qwen3-8b", None),
        ("mistralai/Mixtral-8x7B-Instruct-v0.1", "mixtral-8x7b", None),
        ("nvidia/DeepSeek-R1-0528-NVFP4", "deepseek-r1", "nvfp4"),
        ("deepseek-ai/DeepSeek-V3-FP8", "deepseek-v3", None),
        ("sgl-project/DeepSeek-V4-Flash-FP8", "deepseek-v4-flash-fp8", None),
        ("x/Llama-2-7B-Chat-GPTQ", "llama-2-7b", "int4"),
        ("x/Qwen2.5-7B-Instruct-GPTQ-Int8", "qwen2.5-7b", "int8"),
        ("x/Meta-Llama-3.1-8B-Instruct-quantized.w4a16", "llama-3.1-8b", "int4"),
        ("x/Qwen3-8B-bnb-4bit", "qwen3-8b", "int4"),
        ("x/Qwen3-8B-W8A8-FP8", "qwen3-8b", "fp8"),
        ("x/Qwen3-8B-NVFP4-FP8", "qwen3-8b", "nvfp4"),
    ],
)
def test_a_checkpoints_name_gives_the_model_and_its_weights(read, name, model, weights):
    (row,) = read(VLLM | {"model_id": name}, **SERVER).rows
    assert sizes(row, "model", "weight_dtype") == (model, weights)


@pytest.mark.parametrize("name", ["DeepSeek-R1-Distill-Llama-8B", "Phi-4-mini", "gpt2-xl"])
def test_a_similar_name_is_not_taken_for_a_bundled_model(read, name):
    with pytest.raises(factdb.InputError, match=f"--model MODEL .*{name}"):
        read(VLLM | {"model_id": name}, **SERVER)


def test_options_cover_what_a_sweep_lacks_and_leave_the_rest(read):
    other = VLLM | {"model_id": "ours", "max_concurrency": None}
    found = read(lines(VLLM, other), model="qwen3-8b", batch=5, **SERVER)
    assert [sizes(row, "model", "batch") for row in found.rows] == [
        ("llama-3.1-8b", "8"),
        ("qwen3-8b", "5"),
    ]
    alone = read(VLLM, model="qwen3-8b", **SERVER)
    assert alone.rows[0].options["model"] == "qwen3-8b"
    assert "--model is used, though the file points to llama-3.1-8b" in alone.warnings[0]


@pytest.mark.parametrize(
    ("change", "batch"),
    [({"max_concurrency": 256}, "80"), ({"max_concurrency": 64, "request_rate": 4.0}, "8")],
)
def test_a_limit_that_was_never_reached_is_not_the_batch(read, change, batch):
    assert read(VLLM | change, **SERVER).rows[0].options["batch"] == batch


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"completed": 0}, "no request succeeded"),
        ({"completed": 10}, "most of the requests failed"),
        ({"mean_tpot_ms": 0.0}, "must be streamed"),
        ({"total_output_tokens": 80}, "second token"),
        ({"mean_tpot_ms": float("nan")}, "mean_tpot_ms is nan"),
        ({"completed": [1]}, "completed is [1]"),
        ({"spec_decode_acceptance_length": 2.4}, "speculative"),
        ({"server_info": {"speculative_algorithm": "EAGLE"}}, "speculative"),
        ({"server_info": {"prefill": [{"tp_size": 8}], "decode": [{"tp_size": 8}]}}, "separate"),
        ({"server_info": {"tp_size": 8, "disaggregation_mode": "decode"}}, "separate"),
    ],
)
def test_runs_without_a_timing_are_counted_and_left_out(read, change, cause):
    found = read(lines(VLLM | change, VLLM, VLLM | change), **SERVER)
    assert [row.line for row in found.rows] == [2]
    assert found.warnings[0].startswith("results: lines 1, 3: 2 runs are left out: ")
    assert cause in found.warnings[0]
    with pytest.raises(factdb.InputError, match="line 1: 1 run is left out"):
        read(VLLM | change, **SERVER)


def test_broken_json_is_refused_with_its_place_unless_it_was_only_stopped(read):
    whole = lines(VLLM)
    assert "line 2: 1 run is left out" in read(whole + whole[:90], **SERVER).warnings[0]
    with pytest.raises(factdb.InputError, match=r"line 2, column 12: not valid JSON"):
        read(whole + '{"backend" 1}\n' + whole, **SERVER)
    with pytest.raises(factdb.InputError, match="remove the comma"):
        read(whole + whole.replace("}", ",}"), **SERVER)


@pytest.mark.parametrize("text", [AIPERF_CSV, as_csv(TESTS), MARKDOWN.partition("\n")[2]])
def test_a_header_alone_is_refused_as_a_failed_benchmark(read, text):
    with pytest.raises(factdb.InputError, match="no results under it"):
        read(text.splitlines()[0])


def test_sglang_gives_its_servers_layout_and_types(read):
    server = {"model_path": "Qwen/Qwen3-30B-A3B", "dtype": "bfloat16", "kv_cache_dtype": "fp8_e4m3"}
    server |= {"tp_size": 8, "dp_size": 4, "ep_size": 8, "enable_dp_attention": True}
    result = VLLM | {"model_id": None, "backend": "sglang-oai", "request_rate": float("inf")}
    (row,) = read(result | {"server_info": server}).rows
    assert row.profile == "sglang"
    assert sizes(row, "model", "tp", "dp", "ep") == ("qwen3-30b-a3b", "2", "4", "8")
    assert sizes(row, "dtype", "kv_dtype") == ("bf16", "fp8")
    found = read(result | {"backend": "SGLang", "server_info": server | {"ep_size": 1}})
    assert (found.rows[0].profile, found.rows[0].options["ep"]) == ("sglang", "8")
    assert "an ep_size of 1" in found.warnings[0]


@pytest.mark.parametrize(
    ("server", "types"),
    [
        ({"quantization": "awq_marlin"}, ("int4", None)),
        ({"quantization": "w8a8_fp8", "kv_cache_dtype": "fp4_e2m1"}, ("fp8", "fp4")),
        ({"torchao_config": "int4wo-128", "kv_cache_dtype": "bfloat16"}, ("int4", "bf16")),
        ({"quantization": None, "kv_cache_dtype": "auto"}, (None, None)),
    ],
)
def test_sglang_says_how_its_server_quantised(read, server, types):
    (row,) = read(VLLM | {"server_info": server}, **SERVER).rows
    assert sizes(row, "weight_dtype", "kv_dtype") == types


def test_a_model_that_is_stored_at_the_files_size_keeps_its_own_types(read):
    model = json.loads(model_text(factdb.model("llama-2-7b")))
    Path("q3.json").write_text(json.dumps(model | {"quantisation": {"weights": "int4", "bits": 3}}))
    (row,) = read(LLAMA | {"model_size": PARAMETERS * 3 // 8}, model="q3.json").rows
    assert sizes(row, "dtype", "weight_dtype") == ("fp16", None)
    (wider,) = read(LLAMA | {"n_gpu_layers": 33}, model="q3.json").rows
    assert wider.options["weight_dtype"] == "int4"


@pytest.mark.parametrize(
    ("text", "options"),
    [
        (json.dumps(TESTS, indent=2), {}),
        (json.dumps(TESTS, indent=2)[:-1], {}),
        ("ggml_cuda_init: found 1 CUDA devices:\n" + lines(*TESTS), {}),
        (as_csv(TESTS), {}),
        (as_csv(TESTS[:1], ";") + "load_backend: loaded\n" + as_csv(TESTS[1:], ";"), {}),
        (MARKDOWN, {"model": "llama-2-7b", "tp": 1}),
    ],
    ids=["json", "stopped", "jsonl", "csv", "appended", "markdown"],
)
def test_llama_bench_tests_are_a_prefill_a_step_and_a_generation(read, text, options):
    rows = read(text, **options).rows
    assert [(row.workload, *sizes(row, "prompt", "context", "output")) for row in rows] == [
        ("prefill", "512", None, None),
        ("decode", None, "1088", None),
        ("generate", "512", None, "129"),
    ]
    assert [row.seconds for row in rows] == pytest.approx([1.28, 0.01, 1.28])
    for row in rows:
        assert sizes(row, "model", "batch", "tp") == ("llama-2-7b", "1", "1")
        assert sizes(row, "dtype", "weight_dtype", "kv_dtype") == ("fp16", "int4", "fp16")


@pytest.mark.parametrize(
    ("label", "bits", "weights"),
    [
        ("Q5_K - Medium", 5.7, "int4"),
        ("Q6_K", 6.6, "fp6"),
        ("Q8_0", 8.5, "int8"),
        ("BF16", 16, "bf16"),
    ],
)
def test_gguf_weights_are_never_priced_wider_than_they_are(read, label, bits, weights):
    test = LLAMA | {"model_type": f"llama 7B {label}", "model_size": PARAMETERS * bits / 8}
    (row,) = read(test | {"type_k": "q8_0"}).rows
    assert sizes(row, "weight_dtype", "kv_dtype") == (weights, "int8")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"n_gpu_layers": 20}, "on the CPU"),
        ({"n_gpu_layers": 32}, "on the CPU"),  # of 32 layers and a head
        ({"n_cpu_moe": 4}, "on the CPU"),
        ({"no_kv_offload": True}, "on the CPU"),
        ({"n_prompt": 512, "n_depth": 512}, "follows cached tokens"),
        ({"model_size": PARAMETERS * 3 // 8}, "3.0 bits each"),
        ({"gpu_info": "Some GPU, Some GPU"}, "--tp N"),
    ],
)
def test_llama_bench_tests_that_one_chip_does_not_explain(read, change, cause):
    with pytest.raises(factdb.InputError, match=cause):
        read(LLAMA | change)


def test_a_sweep_is_fitted_and_nothing_private_is_stored(store, db):
    private = {"generated_texts": ["SECRET"], "model_id": "/SECRET/Llama-3.1-8B", "url": "SECRET"}
    sweep = [
        VLLM | private | {"max_concurrency": batch, "mean_tpot_ms": 7 + batch / 10}
        for batch in range(2, 80, 4)
    ]
    Path("sweep.json").write_text(lines(*sweep))
    made = store.calibrate("sweep.json", machine="h100-sxm", profile="ours", **SERVER)
    assert made.change.written
    assert "SECRET" not in json.dumps(made.to_dict())
    assert not any(b"SECRET" in file.read_bytes() for file in db.parent.glob("facts.db*"))


SGLANG_STEP = (7840.616212638561 - 85.74514742940664) / (160347 / 300 - 1) / 1000
STAND_IN = {"model": "llama-3.1-70b", "batch": "mean", **SERVER}


@pytest.mark.parametrize(
    ("name", "options", "count", "expected", "times"),
    [
        ("vllm-bench-serve.json", STAND_IN, 1, ("16", "2000", "2000"), (0.01466295, 1.482051)),
        ("profile_export_aiperf.json", SERVER, 1, ("2", "100", "200"), (0.01865275, 0.03645531)),
        (
            "profile_export_aiperf-2025-10.json",
            {"tp": 1},
            1,
            ("100", "550", "243"),
            (0.027763, 2.34322),
        ),
        (
            "profile_export_aiperf-2025-10.csv",
            STAND_IN,
            1,
            ("87", "550", "243"),
            (0.02776, 2.34322),
        ),
        ("sglang-bench-serving-2024.jsonl", STAND_IN, 7, ("8", "509", "534"), (SGLANG_STEP, 0)),
        ("llama-bench.json", {}, 2, ("1", "512", None), (3.028207323, 0)),
        ("llama-bench.jsonl", {}, 6, ("1", "512", None), (0.338223825, 0)),
    ],
)
def test_real_results(read, evidence, name, options, count, expected, times):
    rows = read(evidence / "profiles" / "serving" / name, **options).rows
    assert len(rows) == count
    assert sizes(rows[0], "batch", "prompt", "output") == expected
    assert (rows[0].seconds, rows[0].first_token_s or 0) == pytest.approx(times, rel=1e-5)
