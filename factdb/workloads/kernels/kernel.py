"""What the workloads of one operation share: their lowering."""

from typing import Any

from factdb.facts.arithmetic import smaller
from factdb.facts.units import parse_flag
from factdb.machine.machine import Machine
from factdb.ops.operation import Operation
from factdb.ops.stage import Stage, in_cache, with_least_work
from factdb.workloads.workload import Lowering, Workload, cache_credit, credit_working, option

FUSED = "Its inputs and its output stay on the chip, and only weights are read from DRAM."


def fused_option() -> Any:
    return option(parse_flag, None, FUSED, False)


class Kernel(Workload):
    """A subclass makes these two options, each in its released place."""

    sites: int | None
    cold: bool

    def operation(self) -> Operation:
        raise NotImplementedError

    def summary(self) -> str:
        raise NotImplementedError

    def assumes(self) -> tuple[str, ...]:
        return ()

    def working(self) -> str:
        """How its operations are counted."""
        raise NotImplementedError

    def _settle(self) -> None:
        self.operation().check()

    def stages(self, machine: Machine) -> tuple[Stage, ...]:
        stage = with_least_work(Stage(self.workload, operations=(self.operation(),)), machine)
        credit = machine.remember(cache_credit, self.cold)
        return (in_cache(stage, smaller(stage.dram_per_chip, credit.bytes)),)

    def lower(self, machine: Machine) -> Lowering:
        (stage,), options = self.stages(machine), self.to_dict()
        credit = machine.remember(cache_credit, self.cold)
        assumes = [*credit.assumes, *self.assumes(), *[FUSED] * options.get("fused", False)]
        if self.sites and stage.compute[0].busiest_site_ops is None:
            assumes.append(
                f"{machine.machine} has no per-site roof for this work, so the arithmetic is "
                "priced over the whole chip, whatever sites it uses."
            )
        working = (
            f"ops = {self.working()} = {sum(each.ops for each in stage.compute):,.0f}",
            f"dram = {stage.dram_per_chip + stage.cached:,.0f} B{credit_working(stage)}",
        )
        return Lowering(
            (stage,), options, self.summary(), tuple(assumes), (), credit.terms, working
        )
