"""Tells a benchmark's results by their content, and finds the record of each run."""

import json
import re
from collections.abc import Iterator, Sequence

from factdb.calibration.serving import aiperf, bench_serve, llama_bench
from factdb.calibration.serving.run import Fields, Record, Run
from factdb.facts.errors import InputError, Problems
from factdb.files.documents import parse_document
from factdb.files.reading import File, refusal
from factdb.tables.cells import Line, header_key
from factdb.tables.decimals import Decimals
from factdb.tables.reading import read_table, text_rows

_KEYS = re.compile(
    r'"(?:total_input_tokens|n_gen|request_latency|error_request_count|was_cancelled)"\s*:'
)
# A brace before a single quote is Python's, in a line of a log.
_OBJECT = re.compile(r"(?m)^[ \t\[\],]*+\{(?!')")
_NEXT_OBJECT = re.compile(r"[\s\[\],]*+\{(?!')")
_TABLE = re.compile(r"(?i)avg[_ -]ns|request[_ -](?:latency|count)|metric\W{1,4}avg")
_THOUSANDS = re.compile(r"(?<=[0-9]),(?=[0-9]{3}(?![0-9]))")
_MARKDOWN = re.compile(r"\|\s*+test\s*+\|\s*+t/s\s*+\|")
# Enough for the header of a table, under whatever the program logged as it started.
_TABLE_WITHIN = 2**18


def text_records(text: str, file: File, decimal: str | None) -> list[Record]:
    """Nothing, where the text is not of a serving benchmark."""
    if _KEYS.search(text) and _OBJECT.search(text):
        found = list(_json_records(text, file))
        if any(record.fields for record in found):
            return found
    if bench_serve.HEADING in text and "Successful requests:" in text:
        return list(bench_serve.printed_results(text.split("\n")))
    if _MARKDOWN.search(text):
        rows = enumerate(text.split("\n"), 1)
        lines = [(n, [cell.strip() for cell in row.split("|")[1:]]) for n, row in rows]
        return _some(llama_bench.llama_bench_table(lines), file)
    if _TABLE.search(text, 0, _TABLE_WITHIN):
        return _table_records(text_rows(text, file), file, decimal)
    return []


def workbook_records(file: File, decimal: str | None) -> list[Record]:
    """A CSV that a spreadsheet has saved. Nothing, where the workbook holds none."""

    def is_header(cells: Sequence[str]) -> bool:
        return aiperf.is_aiperf_header(cells) or llama_bench.is_llama_bench_header(cells)

    try:
        table = read_table(file, is_header, "a benchmark's columns", None)
    except InputError:
        return []
    return _table_records([(table.header_line, table.header), *table.rows], file, decimal)


def _table_records(lines: list[Line], file: File, decimal: str | None) -> list[Record]:
    for _, cells in lines:
        if {"workload", "seconds"} <= set(map(header_key, cells)):
            break
        if llama_bench.is_llama_bench_header(cells):
            plain = _with_points(lines, llama_bench.NUMBERS, file, decimal)
            return _some(llama_bench.llama_bench_table(plain), file)
        if aiperf.is_aiperf_header(cells):
            plain = _with_points(lines, ("avg", "value"), file, decimal)
            return _some(aiperf.aiperf_table(plain), file)
    return []


def _some(records: Iterator[Record], file: File) -> list[Record]:
    if found := list(records):
        return found
    raise refusal(file, "has a benchmark's header and no results under it, so it may have failed")


def _with_points(
    lines: list[Line], columns: Sequence[str], file: File, decimal: str | None
) -> list[Line]:
    """The lines, with those columns' numbers as the benchmark wrote them."""
    decimals = Decimals((cell for _, cells in lines for cell in cells), None, decimal)
    problems, numeric, plain = Problems(str(file)), set[int](), []
    for line, cells in lines:
        numeric = {i for i, cell in enumerate(cells) if header_key(cell) in columns} or numeric
        with problems.at(f"line {line}"):
            tidy = [
                _THOUSANDS.sub("", decimals.plain(cell)) if i in numeric else cell
                for i, cell in enumerate(cells)
            ]
            plain.append((line, tidy))
    problems.refuse()
    return plain


def _json_records(text: str, file: File) -> Iterator[Record]:
    for line, fields in _objects(text, file):
        if fields is None:
            yield Record(line, {}, _cut_short)
        elif bench_serve.is_bench_serve(fields):
            yield Record(line, fields, bench_serve.bench_serve_run)
        elif llama_bench.is_llama_bench(fields):
            yield Record(line, fields, llama_bench.llama_bench_run)
        elif aiperf.is_aiperf(fields):
            yield Record(line, fields, aiperf.aiperf_run)
        elif "metadata" in fields and "metrics" in fields:
            raise refusal(
                file, "is not aiperf's summary of one run: give profile_export_aiperf.json"
            )
        else:
            yield Record(line, {}, _unknown)


def _cut_short(_: Fields) -> Run:
    raise InputError("the file ends in the middle of it")


def _unknown(_: Fields) -> Run:
    raise InputError("its keys are not those of vllm bench serve, sglang, aiperf or llama-bench")


def _objects(text: str, file: File) -> Iterator[tuple[int, Fields | None]]:
    """Each outermost object with its line: alone, in lists, appended, or among a program's log.

    A last one that was cut short, as when the benchmark is stopped, is None.
    """
    decoder, line, start, end = json.JSONDecoder(), 1, 0, 0
    while found := _NEXT_OBJECT.match(text, end) or _OBJECT.search(text, end):
        opening = text.index("{", found.start())
        line, start = line + text.count("\n", start, opening), opening
        try:
            fields, end = decoder.raw_decode(text, start)
        except (ValueError, RecursionError) as error:
            in_last_line = "\n" not in text[getattr(error, "pos", start) :].rstrip()
            if end and in_last_line and not text.rstrip().endswith(("}", "]")):
                yield line, None
                return
            # The usual reader words the fault, and the padding keeps its place.
            column = start - text.rfind("\n", 0, start) - 1
            parse_document("\n" * (line - 1) + " " * column + text[start:], file)
            raise refusal(file, "not valid JSON", f"line {line}") from None
        yield line, fields
