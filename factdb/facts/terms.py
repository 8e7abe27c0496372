"""The registry of terms. Validation, `factdb terms`, the audit and the docs all read it.

The store keeps a term as text, so adding one here needs no migration.
"""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import Any, Literal, NamedTuple

from factdb.facts.errors import InputError, quoted
from factdb.facts.json_form import json_object
from factdb.facts.vocabulary import Engine, Precision, Scope

DEFAULT_PROFILE = "sustained.default"
_OWN = "x.NAME"
# The everyday words that a newcomer tries first.
_TOPICS = {
    **dict.fromkeys(("memory", "ram", "vram", "hbm"), "dram.capacity and dram.bandwidth"),
    **dict.fromkeys(("flops", "tflops", "compute"), "the roofs, such as roof.matrix.bf16"),
    **dict.fromkeys(("price", "cost"), "price.hourly"),
    "bandwidth": "dram.bandwidth and link.bandwidth",
    "cores": "sites",
    "tdp": "power",
}


class Term(NamedTuple):
    """One thing that can be said of a chip.

    `generous` is the way that lowers a cost. A measured `rate` is never a roof or a bandwidth,
    and a measured `latency` counts as zero in the floor. `additive` figures may be given as a
    total over several chips. A machine that lacks a `core` term has a gap.
    """

    name: str
    unit: str
    meaning: str
    how: str
    example: str
    generous: Literal["high", "low"] | None = "high"
    nature: Literal["rate", "latency", "amount"] = "amount"
    additive: bool = False
    directed: bool = False
    core: bool = True
    may_be_zero: bool = False

    @property
    def units(self) -> tuple[str, ...]:
        """The base units that a claim may be printed in."""
        if self.unit in ("B/s", "op/s"):
            return self.unit, self.unit.replace("/s", "/cycle")
        if self.unit == "ratio":
            return ("",)
        # A link moves one flit a cycle, so its width is often printed as a rate.
        return ("B", "B/cycle") if self.name == "noc.flit" else (self.unit,)

    @property
    def is_roof(self) -> bool:
        return self.name.startswith("roof.")

    @property
    def is_sustained(self) -> bool:
        return self.name.startswith("sustained.")

    @property
    def is_own(self) -> bool:
        """Whether it is a team's own, whose claims each bring their unit."""
        return self.name.startswith("x.")

    def to_dict(self) -> dict[str, Any]:
        keys = "unit", "meaning", "generous", "how", "example", "core"
        return {"term": self.name} | json_object(self, *keys, needs_direction=self.directed)


_NOT_A_PEAK = "A benchmark gives an achieved rate, which is kept but never used as the limit."
_PING_PONG = "Bounce a message of a few bytes between {} many times, and halve the best round trip."

# fmt: off
_TERMS = (
    Term("clock", "Hz", "Clock of the compute cores.",
         "Take the highest boost clock from the datasheet, or the maximum that the driver reports.",
         "1.35 GHz", nature="rate"),
    Term("sites", "count", "The most compute cores (Tensix cores, SMs, CUs) a program can use.",
         "Ask the driver for the number of enabled cores, or read it from the datasheet.",
         "64", additive=True),
    Term("roof.ENGINE.PRECISION", "op/s",
         "Peak dense rate of the whole chip. FLOP and op are one unit; a multiply-add is two.",
         f"Take the dense peak, not the sparse one, from the datasheet. {_NOT_A_PEAK}",
         "200 TFLOP/s", nature="rate", additive=True, core=False),
    Term("roof.ENGINE.PRECISION.site", "op/s", "Peak dense rate of one site.",
         "Take the multiply-adds a cycle from the architecture manual, and double them.",
         "4096 FLOP/cycle", nature="rate", core=False),
    Term("dram.bandwidth", "B/s", "Peak bandwidth of the memory that all sites share.",
         f"Take it from the datasheet, or multiply the pin rate by the bus width. {_NOT_A_PEAK}",
         "1.5 TB/s", nature="rate", additive=True),
    Term("dram.capacity", "B", "Size of that memory.",
         "Take the datasheet's size, and read its GB as GiB. A driver reports a little less, "
         "which could rule out work that fits.", "32 GiB", additive=True),
    Term("dram.latency", "s", "From a site's load to its data, where that misses every cache.",
         "Chase pointers through a buffer that is far larger than the caches.",
         "400 ns", "low", "latency", core=False, may_be_zero=True),
    Term("cache.capacity", "B",
         "Caches that the hardware manages, which can keep operands from one run to the next.",
         "Take it from the architecture manual, or find the buffer size at which repeated reads "
         "slow to DRAM speed.", "48 MiB", additive=True, may_be_zero=True),
    Term("cache.l2", "B", "Second-level cache. With cache.l3 it gives cache.capacity.",
         "Take the total over all dies from the architecture manual.",
         "32 MiB", additive=True, core=False, may_be_zero=True),
    Term("cache.l3", "B", "Third-level cache. With cache.l2 it gives cache.capacity.",
         "Take the total over all dies from the architecture manual.",
         "256 MiB", additive=True, core=False, may_be_zero=True),
    Term("cache.bandwidth", "B/s", "Peak bandwidth of the largest cache that all sites share.",
         f"Take it from the architecture manual. {_NOT_A_PEAK}",
         "5 TB/s", nature="rate", additive=True, core=False),
    Term("sram.capacity", "B",
         "Memory that the program manages, such as Tensix L1, over all of the chip's sites.",
         "Take the total from the datasheet, or add up the sites' scratch memories.",
         "96 MiB", additive=True, may_be_zero=True),
    Term("sram.bandwidth", "B/s", "Peak bandwidth of that memory, over all of the chip's sites.",
         f"Take the total from the datasheet, or add up the sites' ports. {_NOT_A_PEAK}",
         "20 TB/s", nature="rate", additive=True, core=False),
    Term("noc.flit", "B", "What one link of the network on chip moves in a cycle.",
         "Take the link width from the architecture manual.", "32 B"),
    Term("link.bandwidth", "B/s", "All of a chip's links to its neighbours together, one way.",
         f"Take the total from the datasheet, and note its direction. {_NOT_A_PEAK}",
         "400 GB/s", nature="rate", additive=True, directed=True),
    Term("link.count", "count", "Links on one chip. With link.rate it gives link.bandwidth.",
         "Count the links that the driver reports as up, or read the datasheet.",
         "18", additive=True, core=False),
    Term("link.rate", "B/s", "One link, one way. With link.count it gives link.bandwidth.",
         "Take the rate of one link from the datasheet, and note its direction.",
         "25 GB/s", nature="rate", directed=True, core=False),
    Term("link.peer_bandwidth", "B/s", "On a full topology, the rate to one peer, one way.",
         "Add up the links that join one pair of chips.",
         "64 GB/s", nature="rate", directed=True, core=False),
    Term("link.latency", "s", "One hop between chips. A library's start-up time is not this.",
         _PING_PONG.format("kernels already running on two neighbouring chips"),
         "1 us", "low", "latency", may_be_zero=True),
    Term("link.topology", "text",
         "How the links join the chips: switch, full, ring, line, mesh AxB[xC] or torus AxB[xC].",
         "Read the system's manual, or the driver's table of which chip reaches which.",
         "ring", None),
    Term("link.reduces", "flag", "Whether the switch can reduce, which halves an all-reduce.",
         "Read the switch's datasheet, or see whether the collective library offers it.", "false"),
    Term("link.chips", "count", "Chips that the links join. Beyond that, traffic uses the network.",
         "Count the chips that reach each other without a network adapter.", "8"),
    Term("network.bandwidth", "B/s", "One chip's share of its node's network, one way.",
         "Add up the node's adapters, and give the number of chips as per_chips.",
         "400 Gb/s", nature="rate", additive=True, directed=True),
    Term("network.latency", "s", "From a chip in one node to a chip in another.",
         _PING_PONG.format("chips in two nodes"), "2 us", "low", "latency", may_be_zero=True),
    Term("network.reduces", "flag", "Whether the network's switches can reduce.",
         "Ask whether the fabric has in-network reduction, and whether it is turned on.", "false"),
    Term("host.bandwidth", "B/s", "Between the host's memory and one chip, one way.",
         f"Take the rate of the host link, such as PCIe, and note its direction. {_NOT_A_PEAK}",
         "64 GB/s", nature="rate", additive=True, directed=True, core=False),
    Term("host.latency", "s", "Between the host's memory and one chip, one way.",
         "Chase pointers in the host's memory from the chip, and halve the round trip.",
         "600 ns", "low", "latency", core=False, may_be_zero=True),
    Term("overhead.launch", "s", "Fixed cost of one launch.",
         "Launch an empty kernel some thousands of times, wait for the last, and divide the time "
         "by the count.", "5 us", "low", "latency", may_be_zero=True),
    Term("power", "W", "Rated power of one chip, with its share of the board.",
         "Take the board power from the datasheet, or the driver's power limit.",
         "300 W", "low", additive=True),
    Term("price.hourly", "USD/h", "What one chip costs for an hour.",
         "Take it from your provider's price list, with the instance's chips as per_chips.",
         "2.50 USD/h", "low", additive=True, may_be_zero=True),
    Term(_OWN, "various",
         "A team's own figure, in any known unit or as a plain number. No price reads it.",
         "Give it a NAME of lower-case letters, digits and . _ -, such as x.idle_power.", "60 W",
         None, additive=True, core=False, may_be_zero=True),
    Term("sustained.TERM", "various",
         "What a software profile sustains of a rate or a latency above, in that term's unit. "
         "It gives an expected cost where no fit does, and never feeds the floor or the full cost. "
         "`calibrate` writes more sustained terms.",
         "Time long runs with the software in question.", "1.2 TB/s", core=False),
    Term(DEFAULT_PROFILE, "flag", "Whether the claim's profile is the machine's default.",
         "Set it to true, with the profile's name as the claim's profile.", "true", None,
         core=False),
)
# fmt: on
_BY_NAME = {term.name: term for term in _TERMS}
_ROOF_PRECISIONS = tuple(precision for precision in Precision if precision.roof is precision)


def terms() -> tuple[Term, ...]:
    """Every term in the order of a datasheet. A word in capitals stands for a family."""
    return _TERMS


def roof_term(engine: Engine, precision: Precision, scope: Scope = Scope.Chip) -> str:
    return f"roof.{engine}.{precision.roof}{'.site' if scope is Scope.Site else ''}"


@lru_cache(maxsize=1)
def _roofs() -> dict[str, Scope]:
    return {
        roof_term(engine, precision, scope): scope
        for engine in Engine
        for precision in _ROOF_PRECISIONS
        for scope in (Scope.Chip, Scope.Site)
    }


def term_names() -> list[str]:
    """Every name that a hardware claim can have, with the families spelt out."""
    plain = [name for name in _BY_NAME if name.islower()]
    return [*plain[:2], *_roofs(), *plain[2:]]


@lru_cache(maxsize=8192)
def lookup_term(name: str) -> Term | None:
    if name in _BY_NAME:
        return _BY_NAME[name] if name.islower() else None
    if name in _roofs():
        site = ".site" if _roofs()[name] is Scope.Site else ""
        return _BY_NAME[f"roof.ENGINE.PRECISION{site}"]._replace(name=name)
    family, _, rest = name.partition(".")
    if family == "x" and rest == rest.lower() and re.fullmatch(r"\w([\w.-]{0,58}\w)?", rest):
        return _BY_NAME[_OWN]._replace(name=name)
    peak = lookup_term(rest) if family == "sustained" and not rest.startswith(family) else None
    if peak is None and family == "sustained" and rest.count(".") > 1:
        return _fitted(name)
    if peak is None or peak.nature == "amount":
        return None
    how = _BY_NAME["sustained.TERM"].how
    return peak._replace(
        name=name, meaning=f"What software sustains of {rest}.", how=how, core=False
    )


def _fitted(name: str) -> Term:
    """Only the kinds of operation know their fits, so here any name of that shape will do."""
    unit = parameter_unit(name.rpartition(".")[2])
    about = "A parameter of a fit.", "Run `factdb calibrate` on timings."
    return Term(
        name, unit, *about, "2 us" if unit == "s" else "0.7", None, core=False, may_be_zero=True
    )


def parameter_unit(name: str) -> str:
    """A fit's parameter has its unit in its name, so that a stored one reads without its kind."""
    last = name.rpartition("_")[2]
    return {"startup": "s", "cost": "s", "size": "B"}.get(last, "ratio")


def find_term(name: str) -> Term:
    """The term of that name, or a refusal that offers the nearest."""
    term = lookup_term(name)
    if term is None:
        raise unknown_term(name)
    return term


def unknown_term(name: str) -> InputError:
    for precision in Precision:
        if precision.roof is not precision and precision in name.split("."):
            instead = name.replace(precision, precision.roof)
            return InputError(f"{precision} runs on the {precision.roof} roof: use {instead}")
    names = term_names()
    if name.startswith("sustained."):
        names = [f"sustained.{peak}" for peak in names if lookup_term(f"sustained.{peak}")]
    otherwise = f"; `factdb terms` lists them, and {_OWN} holds a figure of your own"
    if name[:2].lower() == "x.":
        otherwise = f". {_BY_NAME[_OWN].how}"
    elif topic := _TOPICS.get(name.lower()):
        otherwise = f"; for that, see {topic}{otherwise}"
    return InputError(f"unknown term {quoted(name)}{term_hint(name, names) or otherwise}")


def term_hint(name: str, names: Iterable[str]) -> str:
    """The end of a message that offers the term that was misspelt, and never another one."""
    from factdb.facts.spelling import respelt

    meant = respelt(name, names)
    return f"; did you mean {meant}?" if meant else ""


@lru_cache(maxsize=1)
def _order() -> dict[str, int]:
    return {name: place for place, name in enumerate(term_names())}


def term_order(name: str) -> tuple[int, str]:
    """A sort key that puts terms in the order of the registry."""
    return _order().get(name, len(_order())), name
