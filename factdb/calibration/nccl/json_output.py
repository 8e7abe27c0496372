"""Reads the JSON that nccl-tests writes with -J."""

import re
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from factdb.calibration.nccl.options import options_in
from factdb.calibration.nccl.run import NcclRun, Rank, Row
from factdb.files.documents import parse_document
from factdb.files.reading import File, refusal

_OTHER_JSON = "is JSON, but not as nccl-tests writes it with -J"


class _Part(BaseModel):
    """Only the keys that factdb uses. The file also has the run's whole environment."""

    model_config = ConfigDict(allow_inf_nan=False, frozen=True)


class _Device(_Part):
    rank: int = Field(ge=0)
    group: int = 0
    hostname: str


class _Config(_Part):
    nthreads: int = Field(default=1, ge=1, le=64)
    ngpus: int = Field(default=1, ge=1, le=128)
    aggregated_iterations: int | None = None
    graph: int | None = None
    blocking_collectives: bool | None = None
    devices: list[_Device] = []


class _File(_Part):
    args: list[str] = []
    config: _Config = _Config()
    results: list[Any]


class _Timing(_Part):
    """`nwrong` is null where the results were not checked."""

    time: float | None = Field(default=None, ge=0)
    cpu_time: float | None = Field(default=None, ge=0)
    alg_bw: float
    bus_bw: float
    nwrong: float | None = None

    @property
    def microseconds(self) -> float | None:
        return self.cpu_time if self.time is None else self.time


class _Result(_Part):
    size: int = Field(ge=0, lt=10**18)
    count: int = Field(ge=0, lt=10**18)
    type: str
    redop: str | None = None
    root: int | None = None
    out_of_place: _Timing | None = None
    in_place: _Timing | None = None


def read_nccl_json(text: str, file: File) -> NcclRun:
    output = _output(text, file)
    program, *arguments = output.args or [""]
    name = re.split(r"[/\\]", program)[-1] or None
    options = options_in(arguments) | _options(output.config)
    columns = ("size", "count", "type", "redop", "root")
    run = NcclRun(1, name, options, _devices(output.config), columns)
    for line, entry in zip(_result_lines(text, len(output.results)), output.results, strict=True):
        try:
            result = _Result.model_validate(entry)
        except ValidationError:
            run.broken.append(line)
            continue
        timed = result.out_of_place or result.in_place
        if timed is None or timed.microseconds is None:
            run.broken.append(line)
            continue
        run.options |= {"C": "1"} if timed.time is None else {}
        run.options |= {"O": "0"} if result.out_of_place is None else {}
        run.rows.append(_row(line, result, timed, timed.microseconds))
    return run


def _output(text: str, file: File) -> _File:
    if text.lstrip().startswith("["):
        raise refusal(file, f"{_OTHER_JSON}: it is a list")
    document = parse_document(text, file)
    try:
        return _File.model_validate(document)
    except ValidationError as error:
        first = error.errors()[0]
        key = ".".join(map(str, first["loc"]))
        raise refusal(file, f"{_OTHER_JSON}: {first['msg'].lower()}", key or None) from None


def _options(config: _Config) -> dict[str, str]:
    shown = {"m": config.aggregated_iterations, "G": config.graph, "z": config.blocking_collectives}
    return {letter: str(int(value)) for letter, value in shown.items() if value is not None}


def _devices(config: _Config) -> dict[int, Rank]:
    """The file lists only the first device of each process."""
    each = config.nthreads * config.ngpus
    return {
        device.rank - device.rank % each + offset: Rank(device.group, device.hostname)
        for device in config.devices
        for offset in range(each)
    }


def _result_lines(text: str, results: int) -> list[int]:
    """The line of each result's size. As nccl-tests writes the file, it is all one line."""
    lines = enumerate(text.split("\n"), 1)
    found = [number for number, line in lines for _ in re.finditer(r'"size"\s*:', line)]
    return found if len(found) == results else [1] * results


def _row(line: int, result: _Result, timed: _Timing, microseconds: float) -> Row:
    both = (each for each in (result.out_of_place, result.in_place) if each)
    return Row(
        line,
        result.size,
        result.count,
        result.type,
        result.redop or None,
        result.root,
        microseconds * 1e-6,
        timed.alg_bw,
        timed.bus_bw,
        tuple(each.nwrong is not None for each in both),
        bool(timed.nwrong),
    )
