"""Quantities as datasheets print them.

A table and not a units library: those read `Gb` as gilberts and `cycle` as 2 pi radians.
"""

import re
from functools import lru_cache
from typing import NamedTuple

from factdb.facts.errors import InputError, quoted

# Far beyond any hardware, and narrow enough that no formula can overflow a float.
LARGEST = 1e30
SMALLEST = 1e-15


class Quantity(NamedTuple):
    """A number in a base unit: B, op, Hz, s, W, USD/h, or B or op per second or per cycle."""

    value: float
    unit: str


class _Scale(NamedTuple):
    unit: str
    power: int = 0  # of ten
    factor: float = 1  # always a power of two, so that scaling is exact


_LETTERS = {"": 0, "k": 3, "M": 6, "G": 9, "T": 12, "P": 15, "E": 18}
_WORDS = {"kilo": 3, "mega": 6, "giga": 9, "tera": 12, "peta": 15, "exa": 18}
_ANY_CASE = {letter.lower(): power for letter, power in _LETTERS.items()} | _WORDS
_BINARY = {"Ki": 2**10, "Mi": 2**20, "Gi": 2**30, "Ti": 2**40, "Pi": 2**50}
_MICRO = "\N{MICRO SIGN}", "\N{GREEK SMALL LETTER MU}", "u"
_SECONDS = {"": 0, "m": -3, "n": -9, "p": -12} | dict.fromkeys(_MICRO, -6)
_PLAIN = {
    "": _Scale(""),
    "W": _Scale("W"),
    "mW": _Scale("W", -3),
    "kW": _Scale("W", 3),
    "MW": _Scale("W", 6),
    **dict.fromkeys(("watt", "watts", "Watt", "Watts"), _Scale("W")),
    **{f"{p}Hz": _Scale("Hz", power) for p, power in (_LETTERS | {"K": 3}).items()},
    **{f"{p}{s}": _Scale("s", power) for p, power in _SECONDS.items() for s in ("s", "sec")},
    **{f"{d}/{h}": _Scale("USD/h") for d in ("USD", "$") for h in ("h", "hr", "hour")},
}

_NUMBER = (
    r"([+-]?(?:[1-9][0-9]{0,2}(?:,[0-9]{3})+(?![0-9])|[0-9]+|(?=\.[0-9]))(?:\.[0-9]+)?)"
    r"(?:[eE]([+-]?[0-9]{1,4}))? ?(.*)"
)
_PER = r"(.+?)(?: ?/ ?| per )(?:(s|sec|second)|cycle|clock|clk)"
_DATA = r"([A-Za-z]*?)([Bb]ytes?|[Bb]its?|B|b)(ps)?"
_OPS = r"([a-z]*?) ?(flop|op|mac|fma)(s?)"

_MEASURES = {
    "": "a plain number",
    "ratio": "a plain number",
    "B": "a size",
    "B/s": "a bandwidth",
    "B/cycle": "a bandwidth a cycle",
    "op": "a count of operations",
    "op/s": "a rate of operations",
    "op/cycle": "a rate of operations a cycle",
    "Hz": "a frequency",
    "s": "a time",
    "W": "a power",
    "USD/h": "an hourly price",
}


def measure_of(unit: str) -> str:
    """What a base unit measures, in words."""
    return _MEASURES[unit]


def parse_quantity(text: str) -> Quantity:
    """Read a number and its unit. What could be read in two ways is refused, naming both."""
    tidy = " ".join(text.split())
    if "$" in tidy and (dollars := re.fullmatch(r"\$ ?([0-9.,]+) ?(?:/ ?|per )(\w+)", tidy)):
        tidy = f"{dollars[1]} USD/{dollars[2]}"
    match = re.fullmatch(_NUMBER, tidy) if len(tidy) <= 200 else None
    if match is None:
        raise InputError(_not_a_number(tidy))
    digits, exponent, unit = match.groups()
    if unit and unit[0] in "0123456789,.-~+":
        raise InputError(_split_number(tidy))
    scale = _scale(unit)
    # Scaling in the text rounds once: 0.27 * 1e12 is not 270e9.
    value = float(f"{digits.replace(',', '')}e{int(exponent or 0) + scale.power}") * scale.factor
    if not SMALLEST <= abs(value) <= LARGEST and re.search("[1-9]", digits):
        raise InputError(f"{quoted(text)} is out of range ({SMALLEST:g} to {LARGEST:g})")
    return Quantity(value + 0.0, scale.unit)


def _not_a_number(text: str) -> str:
    if re.match(r"(?i)[+-]?(nan|inf)", text):
        return f"{quoted(text)} is not a finite number"
    if re.match(r"(?i)[~<>≈≤≥]|up to|about|approx", text):
        return f"{quoted(text)} is not one figure: give the number, and put the rest in a note"
    return f"{quoted(text)} does not start with a number"


def _split_number(text: str) -> str:
    if parts := re.fullmatch(r"([0-9]+),([0-9]+)( ?[^0-9,.].*|)", text):
        whole, rest, unit = parts.groups()
        readings = f"{whole}.{rest}{unit} or {int(whole + rest)}{unit}"
    elif parts := re.fullmatch(r"([0-9]+) ([0-9][0-9 .]*?)( ?[^0-9,. ].*|)", text):
        first, rest, unit = parts.groups()
        readings = f"{first}{rest.replace(' ', '')}{unit}, or two numbers, {first} and {rest}{unit}"
    else:
        return f"{quoted(text)} is not one number: write it as 1979.5 or 1,979.5, with no range"
    return f"{quoted(text)} is ambiguous: it could be {readings}; write the one that you mean"


@lru_cache(maxsize=512)
def _scale(unit: str) -> _Scale:
    if unit in _PLAIN:
        return _PLAIN[unit]
    stem, per = unit, ""
    if match := re.fullmatch(_PER, unit):
        stem, per = match[1], "/s" if match[2] else "/cycle"
    scale = _operations(stem, per) or _data(stem, per, unit)
    if scale is None:
        raise InputError(_unknown_unit(unit))
    return scale


def _operations(stem: str, per: str) -> _Scale | None:
    match = re.fullmatch(_OPS, stem.lower())
    if match is None or match[1] not in _ANY_CASE:
        return None
    prefix, noun, plural = match.groups()
    rate = per or ("/s" if plural else "")
    return _Scale(f"op{rate}", _ANY_CASE[prefix], 2 if noun in ("mac", "fma") else 1)


def _data(stem: str, per: str, unit: str) -> _Scale | None:
    match = re.fullmatch(_DATA, stem)
    if match is None or (match[3] and per):
        return None
    prefix, noun, ps = match.groups()
    base = f"B{'/s' if ps else per}"
    factor = 1 if noun == "B" or noun.lower().startswith("byte") else 1 / 8
    if prefix == "K":
        rest = unit[1:]
        raise InputError(
            f"{quoted(unit)} is ambiguous: it could be k{rest} (1000) or Ki{rest} (1024); "
            "write the one that you mean"
        )
    if prefix in _BINARY:
        return _Scale(base, 0, factor * _BINARY[prefix])
    power = _LETTERS.get(prefix, _WORDS.get(prefix.lower()))
    return None if power is None else _Scale(base, power, factor)


def _unknown_unit(unit: str) -> str:
    if match := re.fullmatch(r"([kmgtp]i?)b(/s|ps|/sec|)", unit.lower()):
        prefix, per = "k" if match[1] == "k" else match[1].capitalize(), match[2] and "/s"
        return (
            f"{quoted(unit)} is ambiguous: it could be {prefix}B{per} (bytes) or {prefix}b{per} "
            "(bits); write the one that you mean"
        )
    if match := re.fullmatch(r"([KMGT])", unit):
        decimal = "k" if unit == "K" else unit
        return f"{quoted(unit)} is ambiguous: for a size it could be {decimal}B or {unit}iB"
    if re.fullmatch(r"[MG]T/s", unit):
        return f"{quoted(unit)} counts transfers, not bytes: give the bandwidth in B/s"
    return (
        f"unknown unit {quoted(unit)}; units look like GB, GiB, TB/s, Gb/s, B/cycle, TFLOP/s, "
        "TOPS, FLOP/cycle, GHz, us, W and USD/h"
    )


def parse_amount(value: object, unit: str) -> float:
    """A quantity of zero or more, given as a bare number of `unit` or as text with a unit."""
    if isinstance(value, str):
        number, found = parse_quantity(value)
        if found not in ("", unit):
            raise InputError(f"{quoted(value)} is {measure_of(found)}, not {measure_of(unit)}")
    else:
        number = _plain(value)
    if number < 0:
        raise InputError(f"{quoted(value)} is negative")
    return number


def parse_count(value: object, least: int = 1) -> int:
    """A whole number, given as a number or as text."""
    if type(value) is int and least <= value <= 10**15:
        return value
    digits = isinstance(value, str) and value.isascii() and value.isdigit() and len(value) < 16
    number = int(str(value)) if digits else parse_amount(value, "")
    if number != int(number) or not least <= number <= 10**15:
        raise InputError(f"{quoted(value)} is not a whole number from {least} to 1e15")
    return int(number)


def parse_length(value: object, least: int = 1) -> int:
    """A number of tokens. As in a model's card, 4k is 4,096 and 1M is 1,048,576."""
    if isinstance(value, str) and (scaled := re.fullmatch(r"\s*([0-9.]+)\s*([kKM])\s*", value)):
        value = parse_amount(scaled[1], "") * (2**20 if scaled[2] == "M" else 2**10)
    try:
        return parse_count(value, least)
    except InputError:
        if isinstance(value, str) and value.strip()[-1:].isalpha():
            raise InputError(
                f"{quoted(value)} is not a number of tokens, such as 4096 or 4k"
            ) from None
        raise


def parse_share(value: object, least: float = 1e-6) -> float:
    text = str(value).strip()
    share = parse_amount(text[:-1], "") / 100 if text.endswith("%") else parse_amount(value, "")
    if not least <= share <= 1:
        start = "above 0 and up to" if least else "from 0 to"
        raise InputError(f"{quoted(value)} is not a share {start} 1, such as 0.4 or 40%")
    return share


def format_sizes(*sizes: float) -> list[str]:
    """Sizes for one line: all in GiB and its like, or in GB and its like, as the last one is."""
    if "i" not in format_quantity(float(sizes[-1]), "B"):
        steps = [(f"{prefix}B", 10.0**power) for prefix, power in reversed(_LETTERS.items())]
    else:
        steps = [*((f"{p}B", float(size)) for p, size in reversed(_BINARY.items())), ("B", 1.0)]
    return [_with_prefix(float(size), tuple(steps), 4) for size in sizes]


def _plain(value: object) -> float:
    if isinstance(value, bool) or not hasattr(value, "__float__"):
        raise InputError(f"{quoted(value)} is not a number")
    if value != value:
        raise InputError("NaN is not a finite number")
    if not -LARGEST <= value <= LARGEST:  # type: ignore[operator]
        raise InputError(f"{quoted(value)} is out of range (at most {LARGEST:g})")
    return float(value)


def parse_flag(value: object) -> bool:
    """True or false, given as such or in the words that people type."""
    word = str(value).strip().lower()
    if word not in ("true", "yes", "1", "false", "no", "0"):
        raise InputError(f"{quoted(value)} is not true or false")
    return word in ("true", "yes", "1")


def checked_text(text: object) -> str:
    """Text that every store can hold: PostgreSQL refuses NUL, and UTF-8 has no lone surrogates."""
    if not isinstance(text, str):
        raise InputError(f"{quoted(text)} is not text")
    if re.search("[\0\ud800-\udfff]", text):
        raise InputError(f"{quoted(text)} holds a NUL, or bytes that are not text")
    return text


def shown_unit(unit: str, of: str) -> str:
    """Floating-point operations are shown as FLOP. `of` is the name of a roof or of a type."""
    is_float = unit.startswith("op") and re.search("fp[0-9]|bf16|tf32", of) and "int" not in of
    return unit.replace("op", "FLOP", 1) if is_float else unit


def format_quantity(value: float, unit: str, digits: int = 4) -> str:
    """A quantity for people, in ASCII, with the prefix that suits its size."""
    if unit == "s":
        return _with_prefix(value, (("s", 1), ("ms", 1e-3), ("us", 1e-6), ("ns", 1e-9)), digits)
    if unit == "B" and value >= 1024 and value % 1024 == 0 and value % 1000 != 0:
        steps = [(f"{prefix}B", float(size)) for prefix, size in reversed(_BINARY.items())]
        return _with_prefix(value, tuple(steps), digits)
    if unit in ("B", "B/s", "op", "op/s", "FLOP", "FLOP/s", "Hz"):
        base = unit.replace("op", "OP")
        steps = [(f"{prefix}{base}", 10.0**power) for prefix, power in reversed(_LETTERS.items())]
        return _with_prefix(value, tuple(steps), digits)
    return f"{format_number(value, digits)} {'' if unit in ('count', 'ratio') else unit}".rstrip()


def _with_prefix(value: float, steps: tuple[tuple[str, float], ...], digits: int) -> str:
    if value == 0:
        return f"0 {min(steps, key=lambda step: len(step[0]))[0]}"
    rounded = float(f"{value:.{digits}g}")
    name, size = next((step for step in steps if abs(rounded) >= step[1]), steps[-1])
    return f"{format_number(value / size, digits)} {name}"


def format_number(value: float, digits: int = 4) -> str:
    """`digits` significant digits, but never an exponent for a number of ordinary size."""
    return f"{value:.0f}" if 10**digits - 1 <= abs(value) < 1e15 else f"{value:.{digits}g}"
