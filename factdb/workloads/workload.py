"""What every workload has: options that are defined once, and a lowering to stages."""

from collections.abc import Callable, Mapping
from dataclasses import MISSING, field, fields
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

from factdb.facts.arithmetic import Amount
from factdb.facts.errors import InputError, Problem, unknown_name
from factdb.facts.json_form import json_object
from factdb.machine.machine import Machine
from factdb.ops.stage import Stage

if TYPE_CHECKING:
    from factdb.models.memory import Memory
    from factdb.models.model import ModelSize


class Option(NamedTuple):
    """One option, as the command line, measurement files and Python all take it."""

    name: str
    parse: Callable[[Any], Any]
    metavar: str | None  # None for a flag
    help: str
    default: Any

    @property
    def required(self) -> bool:
        return self.default is MISSING

    @property
    def flag(self) -> str:
        return str(self.metavar) if self.is_positional else f"--{self.name.replace('_', '-')}"

    @property
    def is_positional(self) -> bool:
        return self.name in ("model", "graph")


def option(
    parse: Callable[[Any], Any], metavar: str | None, help: str, default: Any = MISSING
) -> Any:
    """Declare a workload's field as an option."""
    return field(default=default, metadata={"parse": parse, "metavar": metavar, "help": help})


class Tokens(NamedTuple):
    """How a workload's time turns into tokens a second.

    It yields so many `in_all`, and `per_user` for one sequence after its first token.
    `includes_first` says that the time counts the wait for that token. `in_flight` micro-batches
    share each pipeline stage. A training step is part of a run of `run_tokens`.
    """

    in_all: Amount
    chips: int
    per_user: Amount = None
    includes_first: bool = False
    in_flight: Amount = 1
    run_tokens: float | None = None
    mfu: float | None = None
    model_ops: Amount = None


class Lowering(NamedTuple):
    """Some work's stages on one machine, with what the lowering relied on.

    `terms` are the facts that shaped the stages, declared or not, and `working` shows the sums.
    `overflows` says why the work does not fit, where it is known not to.
    """

    stages: tuple[Stage, ...]
    options: Mapping[str, Any]
    summary: str
    assumes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    terms: tuple[str, ...] = ()
    working: tuple[str, ...] = ()
    overflows: tuple[str, ...] = ()
    ops: float | None = None  # where some stages stand for idle time, the work that is really done
    model: "ModelSize | None" = None
    memory: "Memory | None" = None
    tokens: Tokens | None = None


class Workload:
    """Work described by a few options. Each may be given as the text that the command takes.

    A subclass is a frozen dataclass with `init=False`, whose fields are made by `option`.
    """

    workload: ClassVar[str]
    example: ClassVar[str]
    # The options that only scale the work. A sweep gives them as arrays, to the same formulas.
    amounts: ClassVar[tuple[str, ...]]
    # What is wrong where they are not `possible`.
    why_impossible = "the batch does not go with the replicas"

    def __init__(self, *positional: Any, **given: Any) -> None:
        """An option that is `None` takes its default. All faults are reported at once."""
        known = _options_of(type(self))
        if len(positional) > len(known):
            raise InputError(f"{self.workload} takes {len(known)} options, not {len(positional)}")
        placed = dict(zip(known, positional, strict=False))
        faults = [Problem(f"{name} is given twice") for name in placed if name in given]
        values = vars(self)
        values.update((name, each.default) for name, each in known.items())
        for name, value in (given | placed).items():
            if value is not None and name not in known:
                faults.append(Problem(unknown_name(f"{self.workload} option", name, known)))
            elif value is not None:
                try:
                    values[name] = known[name].parse(value)
                except InputError as error:
                    values[name] = None
                    in_files = [each for each in error.problems if each.file]
                    faults += in_files or [Problem(str(error), place=known[name].flag)]
        for name in [name for name, value in values.items() if value is MISSING]:
            faults.append(Problem(f"{self.workload} needs {known[name].flag}"))
        if faults:
            raise InputError(*faults)
        values["_given"] = [name for name, value in (given | placed).items() if value is not None]
        self._settle()

    def _settle(self) -> None:
        """Fill in the defaults that depend on other options, and check the options together."""

    @classmethod
    def options(cls) -> tuple[Option, ...]:
        return tuple(_options_of(cls).values())

    def replace(self, **changes: Any) -> Self:
        """The same work with some options changed."""
        return type(self)(**option_values(self) | changes)

    def over(self, **amounts: Amount) -> Self:
        """The same work at many points at once. The values must have been checked already."""
        many = object.__new__(type(self))
        vars(many).update(vars(self), **amounts)
        return many

    def possible(self) -> Amount:
        """Where the amounts make sense together."""
        return True

    def _first_token(self) -> "Workload | None":
        """The work up to the first token, if it starts from a prompt. That may be all of it."""
        return None

    def stages(self, machine: Machine) -> tuple[Stage, ...]:
        """The stages alone, which is all that the three costs need."""
        raise NotImplementedError

    def lower(self, machine: Machine) -> Lowering:
        raise NotImplementedError

    def to_dict(self) -> dict[str, Any]:
        return json_object(self, "workload", ...)


_OPTIONS: dict[type, dict[str, Option]] = {}


def _options_of(kind: Any) -> dict[str, Option]:
    if kind not in _OPTIONS:
        _OPTIONS[kind] = {
            f.name: Option(f.name, **f.metadata, default=f.default) for f in fields(kind)
        }
    return _OPTIONS[kind]


def option_values(work: Workload) -> dict[str, Any]:
    values = vars(work)
    return {name: values[name] for name in _options_of(type(work))}


def given_options(work: Workload) -> dict[str, Any]:
    """Those that were named when it was made, and not filled in."""
    return {name: getattr(work, name) for name in vars(work)["_given"]}


def first_token_of(work: object) -> Workload | None:
    """A program has none, whatever workloads are in it."""
    return work._first_token() if isinstance(work, Workload) else None


class CacheCredit(NamedTuple):
    """Operands may still be in cache from the run before. So one chip may skip so many `bytes` of
    DRAM traffic, in one pass over the operands."""

    bytes: float
    assumes: tuple[str, ...]
    terms: tuple[str, ...]


def cache_credit(machine: Machine, cold: bool) -> CacheCredit:
    if cold:
        return CacheCredit(0.0, ("Operands start in DRAM, not in cache (--cold).",), ())
    fact = machine.fact("cache.capacity")
    assumes: tuple[str, ...] = ()
    if fact.is_gap:
        assumes = ("cache.capacity is undeclared, so operands are taken to start in DRAM.",)
    elif fact.value:
        assumes = (f"Up to {fact.text()} of operands may be in cache already; --cold forbids it.",)
    return CacheCredit(fact.value or 0.0, assumes, ("cache.capacity",))


def credit_working(stage: Stage) -> str:
    """The credit's part in the sum of a stage's DRAM traffic."""
    return f" - cache.capacity {stage.cached:,.0f} B" if stage.cached else ""
