"""Reads the console output of nccl-tests and rccl-tests, in whatever layout and noise it comes.

Launchers and loggers put all sorts of text before a line, so each pattern is searched for, and
none is tied to the line's start. The out-of-place time is the one that is taken.
"""

import re
from collections.abc import Iterator

from factdb.calibration.nccl.options import options_in
from factdb.calibration.nccl.run import WIDTHS, NcclRun, Rank, Row

_TYPES = "|".join(WIDTHS)
# What mpirun, srun, mpiexec and pdsh put before each process's lines.
_LABEL = re.compile(r"\[[^\s\]]{1,80}\]<std|\s*[0-9]+:(?=\s|#)|\[[0-9]+\]|[a-z][\w.-]{0,80}:(?=\s)")
_SIZES = r"(?<![\w.,-])(?P<size>[0-9]{1,18})\s++(?P<count>[0-9]{1,18})\s++"
_BANDWIDTH = r"[0-9]{1,9}\.[0-9]+|[0-9]{4,9}"
# A time is printed whole only from 10,000 us up, so a shorter whole number there is a root.
_ROW = re.compile(
    rf"{_SIZES}(?P<type>[a-z]\w*+)\s++(?:(?P<operation>[a-z]\w*+)\s++)?"
    r"(?:(?P<root>-1|[0-9]{1,4}|[0-9]{5,7}(?=(?:\s+[0-9]+\.[0-9]+){3}\s))\s++)?"
    r"(?P<time>[0-9]{1,20}(?:\.[0-9]{1,20})?(?:e[+-]?[0-9]{1,2})?)\s++"
    rf"(?P<algorithm>{_BANDWIDTH})\s++(?P<bus>{_BANDWIDTH})(?!\S)"
)
_ROW_START = re.compile(rf"{_SIZES}(?:{_TYPES})\b")
_CUT_ROW = re.compile(r"\s*+[0-9]+(?:\s++[0-9]+(?:\s.*)?)?\s*")
_HEADER = re.compile(r"#\s*+(size\s++count\s.*)")
_RANK = re.compile(
    r"#\s*+Rank\s++([0-9]{1,9})\s++(?:Group\s++(-?[0-9]{1,10})\s++)?(?:Pid\s++\S++\s++)?on\s++(\S+)"
)
_NAMED = re.compile(r"Collective test (starting|concluded):\s*+(\S+)")
_COMMAND = re.compile(r"\b\w{1,60}_perf\w{0,20}")
_FOOTER = re.compile(r"Out of bounds values|Avg bus bandwidth")
_SHOWN_OPTIONS = {"m": r"agg iters:\s*+([0-9]{1,9})", "G": r"graph:\s*+([0-9]{1,9})"}
# The parts of a run's output, in their order.
_NAME, _SETTINGS, _DEVICES, _COLUMNS, _ROWS, _END = range(6)


def is_nccl_log(text: str) -> bool:
    # The search only spares a long table the matching of each line.
    if not re.search(rf"busbw|nThread|\s(?:{_TYPES})\s", text):
        return False
    return any(
        (found := _ROW.search(line) or _HEADER.search(line) or re.search("# nThread ", line))
        and not _in_a_cell(line[: found.start()])
        for line in text.split("\n")
    )


def _in_a_cell(before: str) -> bool:
    """A table of timings may quote a log, after the cell that names its workload."""
    return bool(re.search(r'(?i)collective"?\s*[,;\t|]', before))


def read_nccl_log(text: str) -> list[NcclRun]:
    runs: list[NcclRun] = []
    for stream in _streams(list(enumerate(text.split("\n"), 1))):
        reader = _Reader()
        for number, line in stream:
            reader.read(number, line)
        runs += reader.runs
    return sorted(runs, key=lambda run: run.line)


def _streams(lines: list[tuple[int, str]]) -> Iterator[list[tuple[int, str]]]:
    """Processes that each print a table are told apart by their labels, and share other lines."""
    by_label: dict[str, list[tuple[int, str]]] = {}
    for number, line in lines:
        label = _LABEL.match(line)
        by_label.setdefault(label[0].strip() if label else "", []).append((number, line))
    tables = {
        label: own
        for label, own in by_label.items()
        if label and any(_HEADER.search(line) for _, line in own)
    }
    if len(tables) < 2:
        yield lines
        return
    # Only what may name the program is shared, so that no row is read twice.
    others = sorted(each for label, own in by_label.items() if label not in tables for each in own)
    commands = [each for each in others if _COMMAND.search(each[1]) and "#" not in each[1]]
    for own in tables.values():
        yield sorted([*own, *commands])
    yield others


class _Reader:
    """A new run starts wherever a part comes again or out of order, as any part may be trimmed."""

    def __init__(self) -> None:
        self.runs: list[NcclRun] = []
        # How far the last of them has been read.
        self._part = _END
        # From a command line that no run has followed yet.
        self._program: str | None = None
        self._options: dict[str, str] = {}

    def read(self, number: int, line: str) -> None:
        row = _ROW.search(line)
        if row and self._is_whole(row):
            self._at(number, _ROWS).rows.append(_row(number, row))
        elif row or _ROW_START.search(line) or (self._in_table() and _CUT_ROW.fullmatch(line)):
            self._at(number, _ROWS).broken.append(number)
        elif header := _HEADER.search(line):
            run = self._at(number, _COLUMNS)
            run.columns = tuple(header[1].split())
            run.options |= _options_of_columns(run.columns)
        elif rank := _RANK.search(line):
            self._at(number, _DEVICES).devices[int(rank[1])] = Rank(int(rank[2] or 0), rank[3])
        else:
            self._read_remark(number, line)

    def _is_whole(self, row: re.Match[str]) -> bool:
        """Not commented out, not run into another row, and with the root that its header has."""
        line = row.string
        has_root = self._in_table() and "root" in self.runs[-1].columns
        return not (
            line[: row.start()].rstrip().endswith("#")
            or len(_ROW_START.findall(line)) > 1
            or (has_root and not row["root"])
        )

    def _in_table(self) -> bool:
        return self._part in (_COLUMNS, _ROWS)

    def _read_remark(self, number: int, line: str) -> None:
        named = _NAMED.search(line)
        if named and named[1] == "starting":
            self._at(number, _NAME).program = named[2]
        elif named or _FOOTER.search(line):
            self._end(named[2] if named else None)
        elif "nThread " in line:
            shown = {key: re.search(each, line) for key, each in _SHOWN_OPTIONS.items()}
            self._at(number, _SETTINGS).options |= {key: it[1] for key, it in shown.items() if it}
        elif "Blocking Enabled" in line and self._part == _SETTINGS:
            self.runs[-1].options["z"] = "1"
        elif not re.search("NCCL (INFO|WARN)", line) and (command := _COMMAND.search(line)):
            self._program, self._options = command[0], options_in(line[command.end() :].split())
            if self._part == _ROWS and not self._is_running(command[0]):
                self._end(None)

    def _is_running(self, program: str) -> bool:
        """A message amid a whole run's rows may name its program. Between trimmed runs, a command
        line may be all that there is."""
        run = self.runs[-1]
        return bool(run.devices) and run.program in (None, program)

    def _end(self, program: str | None) -> None:
        if self.runs:
            run = self.runs[-1]
            self._part, run.program = _END, run.program or program

    def _at(self, number: int, part: int) -> NcclRun:
        """The run that this part belongs to."""
        if part < self._part or (part == self._part and part not in (_DEVICES, _ROWS)):
            self.runs.append(NcclRun(number))
        run = self.runs[-1]
        if self._program and not run.rows:
            run.program = run.program or self._program
            run.options = self._options | run.options
        self._part, self._program = part, None
        return run


def _options_of_columns(columns: tuple[str, ...]) -> dict[str, str]:
    # With one set of columns, rccl-tests has left out the out-of-place ones.
    in_place = {"O": "0"} if columns.count("busbw") == 1 else {}
    return in_place | {"C": "1" if "cputime" in columns else "0"}


def _row(line: int, found: re.Match[str]) -> Row:
    rest = found.string[found.end() :].split()
    # The in-place check is four columns on, or eight where each iteration was timed as well.
    step = 8 if len(rest) >= 13 else 4
    checks = rest[: step + 1 : step]
    return Row(
        line,
        int(found["size"]),
        int(found["count"]),
        found["type"],
        found["operation"],
        int(found["root"]) if found["root"] else None,
        float(found["time"]) * 1e-6,
        float(found["algorithm"]),
        float(found["bus"]),
        tuple(check != "N/A" for check in checks),
        # Old versions print the largest error, as in 2e-07, where new ones count wrong elements.
        bool(checks and re.fullmatch(r"[1-9][0-9.]*(e\+[0-9]+)?|\S+\*", checks[0])),
    )
