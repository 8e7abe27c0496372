"""Reads a test of llama-bench, from its JSON, its CSV or its Markdown table."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from factdb.calibration.serving.run import Fields, Gguf, Record, Run, figure, needed, whole, word
from factdb.facts.errors import InputError, quoted
from factdb.facts.vocabulary import Precision
from factdb.models.formats import GGUF_FLOATS
from factdb.tables.cells import Line, header_key

NUMBERS = (
    *("model_size", "model_n_params", "n_gpu_layers", "n_cpu_moe"),
    *("n_prompt", "n_gen", "n_depth", "avg_ns"),
)

# A cache in 5 bits is priced in the next type down, which keeps the floor a floor.
_CACHES = {
    **GGUF_FLOATS,
    "Q8_0": Precision.int8,
    **dict.fromkeys(("Q4_0", "Q4_1", "IQ4_NL", "Q5_0", "Q5_1"), Precision.int4),
}
_CPU_BACKENDS = {"cpu", "blas", "openblas", "blis", "zendnn"}
_SHORT_NAMES = {
    "model": "model_type",
    "backend": "backends",
    "ngl": "n_gpu_layers",
    "sm": "split_mode",
    "ts": "tensor_split",
    "dev": "devices",
    "nkvo": "no_kv_offload",
    "embd": "embeddings",
    "ot": "tensor_buft_overrides",
    "ncmoe": "n_cpu_moe",
}
_TEST = re.compile(r"(?:pp ?([0-9]+))?\+?(?:tg ?([0-9]+))?(?: @ d([0-9]+))?")
_SCALES = {"MiB": 2**20, "GiB": 2**30, "M": 1e6, "B": 1e9}


def is_llama_bench(fields: Fields) -> bool:
    return "n_prompt" in fields and "n_gen" in fields


def is_llama_bench_header(cells: Sequence[str]) -> bool:
    keys = set(map(header_key, cells))
    has_tests = {"n_prompt", "n_gen", "avg_ns"} <= keys or {"model", "test", "t/s"} <= keys
    return has_tests and "workload" not in keys


def llama_bench_table(lines: Sequence[Line]) -> Iterator[Record]:
    """Runs that were appended to one file each bring a header, and may have log lines between."""
    header: list[str] = []
    for line, cells in lines:
        if is_llama_bench_header(cells):
            header = list(map(header_key, cells))
            continue
        row = dict(zip(header, cells, strict=False))
        if "t/s" in header and row.get("test", "").strip("-: "):
            yield Record(line, row, _printed_run)
        elif "t/s" not in header and any(row.get(key) for key in ("n_prompt", "n_gen", "avg_ns")):
            yield Record(line, row, llama_bench_run)


def _printed_run(row: Fields) -> Run:
    """The table has a column for a setting only where that is not the default."""
    test = _TEST.fullmatch(row["test"])
    if test is None:
        raise InputError(f"the test {quoted(row['test'])} is not known")
    fields: dict[str, Any] = {"type_k": "f16", "type_v": "f16"}
    fields |= {_SHORT_NAMES.get(key, key): cell for key, cell in row.items()}
    fields |= zip(("n_prompt", "n_gen", "n_depth"), test.groups("0"), strict=True)
    rate = needed({"t/s": next(iter(word(row, "t/s").split()), None)}, "t/s")
    tokens = needed(fields, "n_prompt") + needed(fields, "n_gen")
    fields["avg_ns"] = rate and 1e9 * tokens / rate
    for key, column in (("model_size", "size"), ("model_n_params", "params")):
        if sized := re.fullmatch(r"([0-9]+\.[0-9]+) (MiB|GiB|M|B)", word(row, column)):
            fields[key] = float(sized[1]) * _SCALES[sized[2]]
    return llama_bench_run(fields)


def llama_bench_run(fields: Fields) -> Run:
    on_cpu = set(word(fields, "backends").lower().split(",")) <= _CPU_BACKENDS
    if _is_set(fields, "embeddings"):
        raise InputError("a test of embeddings is not priced")
    if not on_cpu:
        _refuse_work_on_the_host(fields)
    workload, sizes, seconds = _test(fields)
    all_layers = on_cpu or str(fields.get("n_gpu_layers")).startswith("-")
    gguf = Gguf(
        word(fields, "model_type"),
        figure(fields, "model_size"),
        figure(fields, "model_n_params"),
        None if all_layers else figure(fields, "n_gpu_layers"),
    )
    layout = {"tp": "1"} if on_cpu or _on_one_gpu(fields) else {}
    return Run(
        workload,
        {"batch": "1", **sizes, **layout, **_cache(fields)},
        seconds,
        word(fields, "model_filename"),
        "llama.cpp",
        gguf=gguf,
        remarks=("llama-bench ran on the CPU, which must be the machine of --on",) * on_cpu,
    )


def _is_set(fields: Fields, key: str) -> bool:
    return str(fields.get(key)).lower() not in ("none", "", "0", "0.0", "false")


def _refuse_work_on_the_host(fields: Fields) -> None:
    for key in ("n_cpu_moe", "no_kv_offload"):
        if _is_set(fields, key):
            raise InputError(f"part of the work was on the CPU ({key})")
    if "cpu" in word(fields, "tensor_buft_overrides").lower():
        raise InputError("part of the work was on the CPU (tensor_buft_overrides)")


def _test(fields: Fields) -> tuple[str, dict[str, str], float]:
    """llama-bench runs one step for each token that it generates, after any prompt."""
    prompt, steps = needed(fields, "n_prompt"), needed(fields, "n_gen")
    depth, seconds = figure(fields, "n_depth") or 0, needed(fields, "avg_ns") / 1e9
    if not seconds or not prompt + steps:
        raise InputError("nothing was timed")
    if not prompt:
        return "decode", {"context": whole(depth + (steps + 1) // 2)}, seconds / steps
    if depth:
        raise InputError("a prompt that follows cached tokens (-d) is not priced")
    if steps:
        return "generate", {"prompt": whole(prompt), "output": whole(steps + 1)}, seconds
    return "prefill", {"prompt": whole(prompt)}, seconds


def _on_one_gpu(fields: Fields) -> bool:
    """False also where the file does not say. `gpu_info` lists every GPU that was found."""
    if word(fields, "split_mode") == "none":
        return True
    shares = [each for each in word(fields, "tensor_split").split("/") if each.strip("0.,")]
    if shares:
        return len(shares) == 1
    devices = word(fields, "devices")
    if devices in ("", "auto"):
        devices = re.sub(r"\([^()]*\)", "", word(fields, "gpu_info"))
    return bool(devices) and not re.search("[,/]", devices)


def _cache(fields: Fields) -> dict[str, str]:
    """The narrower of the keys' and the values' types."""
    keys, values = (_CACHES.get(word(fields, key).upper()) for key in ("type_k", "type_v"))
    if not (keys and values):
        return {}
    return {"kv_dtype": str(min(keys, values, key=lambda each: each.bytes))}
