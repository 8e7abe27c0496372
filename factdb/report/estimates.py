"""An expected cost in words: its range, its evidence, and no more digits than it supports."""

from collections.abc import Callable
from math import ceil, floor

from factdb.facts.units import format_quantity
from factdb.pricing.expected import Expected

# The narrowest ranges are a few per cent wide, so a third digit would be noise.
_DIGITS = 2


def _rounded(value: float, way: Callable[[float], int] = round) -> float:
    digits, _, power = f"{value:.11e}".partition("e")
    if not power:
        return value
    return float(f"{way(float(f'{digits}e{_DIGITS - 1}'))}e{int(power) - _DIGITS + 1}")


def rough_seconds(seconds: float | None) -> str:
    return "unknown" if seconds is None else format_quantity(_rounded(seconds), "s")


def rough_number(value: float) -> str:
    return f"{_rounded(value):,.0f}" if 100 <= value < 1e15 else f"{_rounded(value):g}"


def range_text(low: float | None, high: float | None, floor_s: float = 0) -> str:
    """Rounded outwards, so that it holds all that it should, but never to below the floor."""
    if low is None or high is None:
        return "no range"
    ends = _rounded(low, floor), _rounded(high, ceil)
    first, last = (format_quantity(max(each, floor_s), "s", 3) for each in ends)
    number, _, unit = first.partition(" ")
    return f"{number if last.endswith(f' {unit}') else first} to {last}"


def expected_text(expected: Expected, floor_s: float) -> str:
    """The cost, with its range in brackets."""
    if expected.seconds is None:
        return "unknown"
    span = range_text(expected.low_s, expected.high_s, floor_s)
    return f"{rough_seconds(expected.seconds)} ({span})"


def with_software(expected: Expected) -> str:
    """Sustained rates need not name a profile."""
    if not expected.profile:
        return "at its sustained rates"
    return f"with {expected.profile}" + f", if it runs as well as {expected.like}" * bool(
        expected.like
    )


def evidence_text(expected: Expected) -> str:
    """Whose expected cost it is, and how far the question is from what was measured."""
    software = f"{expected.profile}{f', like {expected.like}' if expected.like else ''}"
    evidence = f"evidence: {expected.evidence}{', other sizes or types' * bool(expected.warnings)}"
    return f"{software}; {evidence}" if expected.profile else evidence
