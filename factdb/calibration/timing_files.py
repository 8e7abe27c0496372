"""Reads a measurements file: a table of timings, nccl-tests output, or a serving benchmark's."""

import os
import re
from collections.abc import Mapping
from hashlib import sha256

from factdb.calibration.measurement import Measurement, Measurements
from factdb.calibration.nccl.log import is_nccl_log, read_nccl_log
from factdb.calibration.nccl.run import NcclRun
from factdb.calibration.nccl.timings import nccl_timings
from factdb.calibration.serving.records import text_records, workbook_records
from factdb.calibration.serving.stated import Stated, flag
from factdb.calibration.serving.timings import serving_timings
from factdb.calibration.timings_table import read_timings_table
from factdb.facts.errors import InputError, Problem
from factdb.files.reading import (
    OLD_OFFICE_START,
    ZIP_START,
    File,
    Text,
    decode,
    plain_lines,
    read_bytes,
    refusal,
)
from factdb.models.finding import model

_NO_RESULTS = "it has no results of vllm bench serve, sglang, aiperf or llama-bench either"
_NOTHING_STATED = Stated({}, True, model)


def read_measurements(
    file: File,
    decimal: str | None,
    hints: Mapping[str, str],
    profile: str | None,
    encoding: str | None = None,
    stated: Stated = _NOTHING_STATED,
) -> Measurements:
    """`hints` are a collective's options, for a log that does not show them, and `stated` a
    server's, for a benchmark's results. `profile` covers the rows that name none."""
    data = read_bytes(file)
    is_workbook = data.startswith((ZIP_START, OLD_OFFICE_START))
    text, of_text = Text("") if is_workbook else decode(data, file, encoding)
    text = plain_lines(text)
    if records := text_records(text, file, decimal):
        rows, warnings = serving_timings(records, file, stated, profile)
    elif runs := _nccl_runs(text, file):
        profile = profile or ("rccl" if re.search(r"(?i)\brccl\b", text) else "nccl")
        rows, warnings = nccl_timings(runs, file, hints, profile)
    elif os.fspath(file) == "-":
        raise refusal(file, "a table cannot be read from standard input: name its file")
    else:
        rows, warnings = _table(file, decimal, profile, encoding, stated, is_workbook)
    return Measurements(os.fspath(file), sha256(data).hexdigest(), rows, (*of_text, *warnings))


def _table(
    file: File,
    decimal: str | None,
    profile: str | None,
    encoding: str | None,
    stated: Stated,
    is_workbook: bool,
) -> tuple[list[Measurement], tuple[str, ...]]:
    try:
        rows, warnings = read_timings_table(file, decimal, profile, encoding)
    except InputError:
        if is_workbook and (records := workbook_records(file, decimal)):
            return serving_timings(records, file, stated, profile)
        raise
    if flags := ", ".join(map(flag, stated.options)):
        warnings += (f"{os.fspath(file)}: a table has its own columns, so it ignores {flags}.",)
    return rows, warnings


def _nccl_runs(text: str, file: File) -> list[NcclRun]:
    if is_nccl_log(text):
        return read_nccl_log(text)
    named_json = os.fspath(file).lower().endswith(".json") and '"results"' in text
    if named_json or re.match(r"\s*+(\[\s*+)?\{", text):
        # It needs pydantic, which a table or a log should not wait for.
        from factdb.calibration.nccl.json_output import read_nccl_json

        try:
            return [read_nccl_json(text, file)]
        except InputError as error:
            if '"config"' in text:
                raise
            raise InputError(*error.problems, Problem(_NO_RESULTS, os.fspath(file))) from None
    return []
