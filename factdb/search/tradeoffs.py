"""The trade-offs that are known, with both sides priced where they apply to some work."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, NamedTuple

from factdb.datasheets.catalogue import bundled_tradeoffs
from factdb.facts.errors import InputError
from factdb.facts.json_form import json_object, plain
from factdb.facts.tradeoff import ConcurrencyTradeoff
from factdb.machine.machine import Machine, machines_of
from factdb.workloads.program import Program
from factdb.workloads.workload import Workload

if TYPE_CHECKING:
    from factdb.pricing.price import Price
    from factdb.search.crossovers import Crossover


class Tradeoffs(NamedTuple):
    """The trade-offs, and for those that apply to the given work, both sides priced.

    `price` is that of the work as it was given.
    """

    tradeoffs: tuple[ConcurrencyTradeoff, ...]
    crossovers: dict[str, Crossover]
    price: Price | None = None

    def to_dict(self) -> dict[str, Any]:
        priced = [plain(t) | {"priced": self.crossovers.get(t.setting)} for t in self.tradeoffs]
        return json_object(self, "price", tradeoffs=priced)


def tradeoffs(
    work: Workload | Program | None = None,
    on: Machine | Iterable[Machine] = (),
    *,
    profile: str | None = None,
    like: Machine | None = None,
) -> Tradeoffs:
    """The bundled trade-offs, and those of the machines. Work needs exactly one machine."""
    machines = machines_of(on)
    own = (each for machine in machines for sheet in machine.lineage for each in sheet.tradeoffs)
    listed = tuple(dict.fromkeys((*bundled_tradeoffs(), *own)))
    if work is None:
        return Tradeoffs(listed, {})
    if len(machines) != 1:
        raise InputError("a workload needs one machine: give --on")
    from factdb.pricing.price import price
    from factdb.search.crossovers import crossovers

    # Work that cannot run at all is refused, not shown with no trade-offs.
    priced = price(work, machines[0], profile=profile, like=like)
    found = crossovers(work, machines[0], profile, like)
    return Tradeoffs(listed, {each.setting: each for each in found}, priced)
