"""A fact: what is taken to be true of one term, with the evidence for it."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, TypeVar

from factdb.facts.claim import Decision, Reading, short_hash
from factdb.facts.json_form import json_object
from factdb.facts.source import Source, title_key
from factdb.facts.units import format_quantity, shown_unit
from factdb.facts.vocabulary import Basis, Engine, Fidelity, Precision, Scope, Status, Verdict
from factdb.facts.vocabulary import fidelity_passes as _passes

T = TypeVar("T")
Rate = float
_AS_PRINTED = Reading()


@dataclass(frozen=True)
class Fact(Generic[T]):
    """Declared, unknown, unsupported or missing. Only a declared fact has a value.

    `value` is for one chip, one way and one pass, and per second wherever the clock is declared;
    `printed` is the source's own text. A derived fact has a `formula` and `inputs` in place of a
    source. `machine` is the machine that states it, and `lost` says why a rival was not chosen.
    """

    status: Status
    value: T | None = None
    source: Source | None = None
    locator: str | None = None
    basis: Basis | None = None
    printed: str | None = None
    reason: str | None = None
    term: str = ""
    unit: str | None = None
    id: str | None = None
    machine: str | None = None
    note: str | None = None
    reading: Reading = _AS_PRINTED
    decision: Decision | None = None
    formula: str | None = None
    inputs: tuple[Fact[Any], ...] = ()
    assumed: bool = False
    clocked: bool = False  # printed per cycle, and multiplied by the clock
    lost: str | None = None

    @classmethod
    def declared(
        cls,
        value: T,
        source: Source,
        locator: str | None = None,
        basis: Basis | str = Basis.limit,
        printed: str | None = None,
    ) -> Fact[T]:
        return cls(Status.declared, value, source, locator, Basis.parse(basis), printed)

    @classmethod
    def unknown(cls, reason: str) -> Fact[T]:
        return cls(Status.unknown, reason=reason)

    @classmethod
    def unsupported(cls, source: Source | None = None, locator: str | None = None) -> Fact[T]:
        return cls(Status.unsupported, source=source, locator=locator)

    @property
    def is_declared(self) -> bool:
        return self.status is Status.declared

    @property
    def is_gap(self) -> bool:
        """Whether nobody has said: "the chip has none" is an answer, not a gap."""
        return self.status in (Status.unknown, Status.missing)

    @property
    def per_cycle(self) -> bool:
        """Whether the value still waits for a clock."""
        return self.unit is not None and self.unit.endswith("/cycle")

    def decided(self, verdict: Verdict) -> bool:
        return self.decision is not None and self.decision.verdict == verdict

    def text(self) -> str:
        """The value in a sensible unit, or the status where there is none."""
        if isinstance(self.value, bool):
            return str(self.value).lower()
        if isinstance(self.value, int | float):
            return format_quantity(self.value, shown_unit(self.unit or "", self.term))
        return str(self.status if self.value is None else self.value)

    def to_dict(self) -> dict[str, Any]:
        verdicts = {
            str(v): self.decision.reason if self.decision and self.decided(v) else None
            for v in Verdict
        }
        said = (
            "id",
            "term",
            "status",
            "value",
            "unit",
            "printed",
            "source",
            "reason",
            "note",
            "machine",
        )
        reading = json_object(self.reading, ..., basis=self.basis, **verdicts)
        return (
            json_object(self, *said, at=self.locator)
            | reading
            | json_object(self, "assumed", "lost", "formula", "inputs")
        )


class ComputeRoof(NamedTuple):
    """Throughput of one engine at one precision over one scope.

    Where the engine works in passes, `ops` is the rate of one pass. The work counts the passes,
    so the roof must not charge them again.
    """

    engine: Engine
    precision: Precision
    scope: Scope
    ops: Fact[Rate]

    @property
    def in_passes(self) -> bool:
        return self.ops.reading.fidelity is not None

    def passes(self, fidelity: Fidelity | str | None) -> int:
        return _passes(fidelity, self.in_passes)

    def to_dict(self) -> dict[str, Any]:
        return json_object(self)


def fingerprint(facts: Iterable[Fact[Any]]) -> str:
    """A hash of what some facts say, and who says it. People cite it, so its form can never change.

    It leaves out what may differ between stores that agree: the machine's name, the order, remarks,
    decisions, how a figure is printed, and whether anyone has said why a gap is one.
    """
    lines = set()
    for fact in facts:
        value = f"{fact.value:.12g}" if type(fact.value) in (int, float) else fact.value
        in_passes, title = bool(fact.reading.fidelity), fact.source and title_key(fact.source.title)
        said = fact.status, value, fact.unit, fact.basis, in_passes, fact.reading.accumulate, title
        lines.add("\0".join(map(str, (fact.term, *(() if fact.is_gap else said)))))
    return short_hash("\n".join(sorted(lines)), 16)
