"""Reads a result of `vllm bench serve`, or of sglang's `bench_serving`, which shares its keys."""

import re
from collections.abc import Iterator
from typing import Any

from factdb.calibration.serving.load import Load, refuse_failed, serve_run
from factdb.calibration.serving.run import Fields, Record, Run, figure, needed, part, word
from factdb.calibration.serving.sglang_server import refuse_split, with_server
from factdb.facts.errors import InputError

HEADING = "Serving Benchmark Result"

_PROFILES = {"vllm": "vllm", "sglang": "sglang", "lmdeploy": "lmdeploy", "trt": "trtllm"}
_LABELS = {
    "backend": "backend",
    "traffic request rate": "request_rate",
    "request rate configured (rps)": "request_rate",
    "maximum request concurrency": "max_concurrency",
    "max request concurrency": "max_concurrency",
    "max reqeuest concurrency": "max_concurrency",  # As older releases of sglang spell it.
    "successful requests": "completed",
    "failed requests": "failed",
    "benchmark duration (s)": "duration",
    "total input tokens": "total_input_tokens",
    "total generated tokens": "total_output_tokens",
    "mean ttft (ms)": "mean_ttft_ms",
    "median ttft (ms)": "median_ttft_ms",
    "mean tpot (ms)": "mean_tpot_ms",
    "mean itl (ms)": "mean_itl_ms",
    "mean e2el (ms)": "mean_e2el_ms",
    "mean e2e latency (ms)": "mean_e2el_ms",
    "accept length": "accept_length",
    "acceptance length": "accept_length",
}
_LABELLED = re.compile(rf"(?i)\b({'|'.join(map(re.escape, _LABELS))}):\s*(not set|[^\s|]+)")
_MODEL = re.compile(r"[( ]model='([^']+)'")


def is_bench_serve(fields: Fields) -> bool:
    return "completed" in fields and "total_input_tokens" in fields


def printed_results(lines: list[str]) -> Iterator[Record]:
    """Each printed block, under the keys of the JSON. Some settings are printed before it."""
    fields: dict[str, Any] = {}
    start = None
    for number, line in enumerate((*lines, "=" * 50), 1):
        if start and (HEADING in line or "=" * 20 in line or "Namespace(" in line):
            yield Record(start, fields, bench_serve_run)
            fields, start = {}, None
        if HEADING in line:
            start = number
        elif "Namespace(" in line and (named := _MODEL.search(line)):
            fields["model_id"] = named[1]
        elif (found := _LABELLED.search(line)) and found[2] not in ("None", "not set"):
            fields[_LABELS[found[1].lower()]] = found[2]


def bench_serve_run(fields: Fields) -> Run:
    completed = needed(fields, "completed")
    failed = figure(fields, "failed") or max(0, (figure(fields, "num_prompts") or 0) - completed)
    refuse_failed(completed, failed)
    server = part(fields, "server_info", "server_args") or part(fields, "server_info")
    refuse_split(server)
    accepted = figure(fields, "spec_decode_acceptance_length") or figure(fields, "accept_length")
    if (accepted or 0) > 1 or word(server, "speculative_algorithm"):
        raise InputError("speculative decoding gives several tokens a step, which is not priced")
    output = needed(fields, "total_output_tokens") / completed
    request_s = _seconds(fields, "mean_e2el_ms") or _seconds(fields, "mean_e2e_latency_ms")
    token_s, how = _per_token(fields, request_s, output)
    load = Load(
        completed,
        failed,
        needed(fields, "total_input_tokens") / completed,
        output,
        token_s,
        _seconds(fields, "mean_ttft_ms"),
        request_s,
        figure(fields, "duration"),
        figure(fields, "max_concurrency"),
        not str(fields.get("request_rate") or "inf").lower().startswith("inf"),
    )
    run = serve_run(load)
    run = run._replace(
        model=word(fields, "model_id"),
        profile=_PROFILES.get(word(fields, "backend").lower().partition("-")[0]),
        remarks=(*run.remarks, *how),
    )
    return with_server(run, server)


def _seconds(fields: Fields, key: str) -> float | None:
    milliseconds = figure(fields, key)
    return milliseconds / 1000 if milliseconds else None


def _per_token(fields: Fields, request_s: float | None, output: float) -> tuple[float, list[str]]:
    """The mean time per output token, and how it was found where the file lacks it."""
    if fields.get("mean_tpot_ms") is not None:
        return _seconds(fields, "mean_tpot_ms") or 0, []
    lacks = "the file has no mean time per output token, so it is"
    for kind in ("mean", "median"):
        if request_s and output > 1 and (first_s := _seconds(fields, f"{kind}_ttft_ms")):
            how = f"{lacks} worked out from the mean latency, less the {kind} time to a first token"
            return (request_s - first_s) / (output - 1), [how]
    if between_s := _seconds(fields, "mean_itl_ms"):
        return between_s, [f"{lacks} taken as the mean inter-token latency"]
    raise InputError("mean_tpot_ms is missing")
