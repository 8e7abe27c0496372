"""Bytes that are only moved."""

from dataclasses import dataclass
from functools import partial

from factdb.facts.arithmetic import smaller
from factdb.facts.errors import InputError
from factdb.facts.units import format_quantity, parse_amount
from factdb.facts.vocabulary import Word
from factdb.machine.machine import Machine
from factdb.ops.placement import NOCS
from factdb.ops.sites import check_sites
from factdb.ops.stage import Stage
from factdb.workloads.kernels.kernel import cold_option, sites_option
from factdb.workloads.workload import Lowering, Workload, cache_credit, option


class Path(Word):
    dram = "dram"
    noc = "noc"
    host = "host"


_WHERE = {
    Path.dram: "to or from the chip's memory",
    Path.noc: "over the network on the chip",
    Path.host: "between the host and the chip",
}


@dataclass(frozen=True, init=False)
class Transfer(Workload):
    """Bytes that cross DRAM, the NoC or the link to the host, once and in one direction."""

    workload = "transfer"
    amounts = ("bytes",)
    example = "--bytes 1GiB --path host --on h100-sxm"

    bytes: float = option(
        partial(parse_amount, unit="B"), "SIZE", "Such as 1GiB. A copy in DRAM crosses it twice."
    )
    path: Path = option(Path.parse, "PATH", "dram (the default), noc or host.", Path.dram)
    sites: int | None = sites_option()
    cold: bool = cold_option()

    def _settle(self) -> None:
        if self.sites and self.path is not Path.noc:
            raise InputError("--sites is for a transfer over the noc")

    def stages(self, machine: Machine) -> tuple[Stage, ...]:
        stage = Stage(f"{self.path} transfer")
        if self.path is Path.host:
            return (stage._replace(host=self.bytes),)
        if self.path is Path.noc:
            return (stage._replace(noc=self.bytes / (NOCS * self._sites_on(machine))),)
        cached = smaller(self.bytes, machine.remember(cache_credit, self.cold).bytes)
        return (stage._replace(dram=self.bytes - cached, cached=cached),)

    def _sites_on(self, machine: Machine) -> int:
        check_sites(self.sites, machine)
        sites: int | None = self.sites or machine.fact("sites").value
        if sites is None:
            raise InputError(f"{machine.machine} does not declare sites: give --sites")
        return sites

    def lower(self, machine: Machine) -> Lowering:
        _, assumes, terms = machine.remember(cache_credit, self.cold)
        if self.path is not Path.dram:
            assumes, terms = (), ()
        if self.path is Path.noc:
            assumes = (
                f"The sites share it evenly, and each has {NOCS} NoCs, as a Tensix core does.",
            )
            terms = () if self.sites else ("sites",)
        summary = f"moving {format_quantity(self.bytes, 'B')} {_WHERE[self.path]}"
        return Lowering(self.stages(machine), self.to_dict(), summary, assumes, terms=terms)
