"""One run of nccl-tests, as its console output and its JSON both describe it, and what its
figures show.

Older versions name neither the collective nor, once trimmed, its ranks. Both then follow from the
figures: the bus bandwidth over the algorithm's is 2(n-1)/n for an all-reduce and (n-1)/n for the
others, whose size is also n times their count.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

# The bytes in an element, by the names that nccl-tests and rccl-tests print.
WIDTHS = {
    **dict.fromkeys(("char", "int8", "uint8", "f8e4m3", "f8e5m2", "fp8_e4m3", "fp8_e5m2"), 1),
    **dict.fromkeys(("half", "bfloat16"), 2),
    **dict.fromkeys(("float", "int", "int32", "uint32"), 4),
    **dict.fromkeys(("double", "int64", "uint64"), 8),
}


class Row(NamedTuple):
    """One size. `operation` and `root` are `None` where the layout has no such column.

    The bandwidths are in GB/s. `checked` says, out of place and then in place, whether the run
    checked its results.
    """

    line: int
    size: int
    elements: int
    type: str
    operation: str | None
    root: int | None
    seconds: float
    algorithm: float
    bus: float
    checked: tuple[bool, ...]
    wrong: bool

    @property
    def shares(self) -> float | None:
        """The size over the count's bytes: the ranks, where each has its share of the buffer."""
        width = WIDTHS.get(self.type)
        return self.size / (self.elements * width) if self.elements and width else None


class Rank(NamedTuple):
    """Each group is a communicator of its own."""

    group: int
    host: str


@dataclass
class NcclRun:
    """`devices` are by rank, and `broken` are the lines of rows that could not be read.

    `columns` are the names in its header, if it has one. `options` are its program's, by letter,
    as far as the output shows them.
    """

    line: int
    program: str | None = None
    options: dict[str, str] = field(default_factory=dict)
    devices: dict[int, Rank] = field(default_factory=dict)
    columns: tuple[str, ...] = ()
    rows: list[Row] = field(default_factory=list)
    broken: list[int] = field(default_factory=list)


def inferred_kind(run: NcclRun) -> str | None:
    row = _fastest(run)
    if row.shares is None:
        return None
    if row.operation not in (None, "none"):
        if row.shares > 1:
            return "reduce_scatter"
        # A send and receive also prints a reduction, and like two ranks it has equal bandwidths.
        return "all_reduce" if row.bus > row.algorithm or any(row.checked[1:]) else None
    # Of the tests that share out their buffer, only the hypercube has equal bandwidths.
    if row.shares == 1 or (row.root is not None and row.bus == row.algorithm > 1):
        return None
    # An all-to-all is never checked in place, and old versions gave it a blank redop column.
    if row.root is None:
        return "all_to_all" if "redop" in run.columns else "all_gather"
    if len(row.checked) != 2 or not row.checked[0]:
        return None
    return "all_gather" if row.checked[1] else "all_to_all"


def inferred_ranks(run: NcclRun, kind: str) -> int | None:
    if kind != "all_reduce":
        shares = _fastest(run).shares
        return int(shares) if shares and shares > 1 and shares.is_integer() else None
    # The bandwidths are rounded, so many rows together narrow the ranks down.
    low, high = 1.0, float("inf")
    for row in (row for row in run.rows if row.algorithm > 0.01):
        least = (row.bus - _rounding(row.bus)) / (row.algorithm + _rounding(row.algorithm))
        most = (row.bus + _rounding(row.bus)) / (row.algorithm - _rounding(row.algorithm))
        low = max(low, 2 / (2 - least) if least < 2 else high)
        high = min(high, 2 / (2 - most) if most < 2 else high)
    return int(high) if high < 1e9 and low <= int(high) < low + 1 else None


def times_fit_bandwidths(run: NcclRun) -> bool:
    """The bandwidths come from the collective's time, whatever the time column holds."""
    row = _fastest(run)
    if not row.seconds:
        return True
    rate = row.size / row.seconds / 1e9
    # Some tests leave a rank's own share out of the bytes, which is at most half of them.
    least = rate / 2 if row.bus == row.algorithm and row.shares != 1 else rate
    return 0.9 * least - 0.01 <= row.algorithm <= 1.1 * rate + 0.01


def _rounding(bandwidth: float) -> float:
    """A bandwidth has two decimals, or as many as fit in six characters."""
    return 0.005 if bandwidth < 1000 else 0.05 if bandwidth < 10_000 else 0.5


def _fastest(run: NcclRun) -> Row:
    return max(run.rows, key=lambda row: row.algorithm)
