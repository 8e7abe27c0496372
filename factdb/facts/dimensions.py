"""The units of products and ratios, such as operations a second for each watt."""

import re
from collections.abc import Iterable
from typing import NamedTuple, Self

from factdb.facts.errors import InputError, quoted
from factdb.facts.units import format_quantity, parse_quantity, shown_unit

# Each base unit as powers of these. An hourly price is a unit of its own, as no other has money.
_PARTS = ("B", "op", "W", "USD/h", "s")
_POWERS: dict[str, dict[str, int]] = {
    **{unit: {} for unit in ("", "count", "ratio")},
    **{unit: {unit: 1} for unit in _PARTS},
    **{f"{unit}/s": {unit: 1, "s": -1} for unit in ("B", "op")},
    "Hz": {"s": -1},
}
_PIECE = r"(?:USD|\$)/h(?:r|our)?|[^\s*/()]+"


class Dimension(NamedTuple):
    powers: tuple[int, ...]

    @classmethod
    def of(cls, factors: Iterable[tuple[str, int]]) -> Self:
        """The product of some base units, each to the power of 1 or -1."""
        listed = [(_POWERS[unit], power) for unit, power in factors]
        return cls(tuple(sum(of.get(part, 0) * n for of, n in listed) for part in _PARTS))

    @property
    def base_unit(self) -> str | None:
        """That of a single term, where one has this dimension."""
        return next((unit for unit in _POWERS if Dimension.of([(unit, 1)]) == self), None)

    def __str__(self) -> str:
        if self.base_unit is not None:
            return self.base_unit
        powers = dict(zip(_PARTS, self.powers, strict=True))
        above = [part for part in _PARTS for _ in range(powers[part])]
        below = [part for part in ("s", *_PARTS[:-1]) for _ in range(-powers[part])]
        return "/".join(("*".join(above) or "1", *below)).replace("/USD/h", "/(USD/h)")

    def text(self, value: float, of: str) -> str:
        """A value `of` some terms. A prefix goes on the first unit, as in 1.4 TFLOP/s/W."""
        if self.base_unit is not None:
            return format_quantity(value, shown_unit(self.base_unit, of))
        first, slash, rest = str(self).partition("/")
        if first in ("B", "op"):
            rate = format_quantity(value, shown_unit(f"{first}/s", of))
            return rate.removesuffix("/s") + slash + rest
        return format_quantity(value, str(self))


def parse_compound(text: str) -> tuple[float, Dimension]:
    """A number whose unit may be a product or a ratio of units: `1.5 TFLOP/s/W`, `300 op/B`."""
    try:
        quantities = [(parse_quantity(text), 1)]
    except InputError:
        first = re.match(rf"\s*[-+0-9.,]+(?:[eE][-+]?[0-9]+)?\s*(?:{_PIECE})?", text)
        rest = re.sub(r"\bper\b", "/", text[first.end() :]) if first else ""
        step = rf"\s*([*/])\s*\(?({_PIECE})\)?\s*"
        if not first or not re.fullmatch(f"(?:{step})+", rest):
            raise
        quantities = [(parse_quantity(first[0]), 1)]
        for sign, unit in re.findall(step, rest):
            quantities.append((parse_quantity(f"1 {unit}"), 1 if sign == "*" else -1))
    value = 1.0
    for (number, unit), power in quantities:
        if unit not in _POWERS:
            raise InputError(f"{quoted(text)} is for a cycle: give the rate for a second")
        value = value * number if power > 0 else value / number
    return value, Dimension.of((quantity.unit, power) for quantity, power in quantities)
