"""What one source says of one term, and the datasheet that gathers a machine's claims."""

import re
from collections import Counter
from collections.abc import Iterable
from functools import lru_cache
from hashlib import sha256
from typing import TYPE_CHECKING, Any, NamedTuple

from factdb.facts.errors import InputError, quoted
from factdb.facts.source import Source
from factdb.facts.vocabulary import Basis, Direction, Fidelity, Precision, Status, Verdict

if TYPE_CHECKING:
    from factdb.facts.tradeoff import ConcurrencyTradeoff

Value = float | str | bool

# The reason of the choice that `set` makes, which tells it from a choice that someone weighed.
CHOSEN_BY_SET = "chosen with set"


class Reading(NamedTuple):
    """The keys that say how to read a printed figure."""

    fidelity: Fidelity | None = None
    direction: Direction | None = None
    per_chips: int = 1
    sparse: bool = False
    accumulate: Precision | None = None
    basis: Basis | None = None
    profile: str | None = None

    @property
    def label(self) -> str | None:
        """The accumulator or the profile that the figure holds for, if not for all."""
        return self.accumulate or self.profile

    def stated(self) -> dict[str, Any]:
        """The keys that differ from their defaults, as plain values."""
        return {
            key: str(value) if isinstance(value, str) else value
            for key, value in zip(self._fields, self, strict=True)
            if value != self._field_defaults[key]
        }


class Decision(NamedTuple):
    """A curator's verdict. A later one has more `weight`, and any user's than the catalogue's."""

    verdict: Verdict
    reason: str
    weight: tuple[int, int] = (0, 0)

    @property
    def is_by_user(self) -> bool:
        return bool(self.weight[0])


class Claim(NamedTuple):
    """A figure as printed, in base units but before its reading keys apply.

    `digest` identifies it within its machine. `age` orders claims: the revision that brought
    it, then its place in its term's list.
    """

    digest: str
    term: str
    status: Status
    value: Value | None = None
    unit: str | None = None
    printed: str | None = None
    source: Source | None = None
    locator: str | None = None
    reason: str | None = None
    note: str | None = None
    reading: Reading = Reading()
    decision: Decision | None = None
    age: tuple[int, int] = (0, 0)

    def decided(self, verdict: Verdict) -> bool:
        return self.decision is not None and self.decision.verdict == verdict


class Datasheet(NamedTuple):
    """One machine's description and claims: from one file, or from all origins in a store.

    `file` is the file as its user named it, `path` where it lies, and `lines` where its keys are.
    """

    machine: str
    name: str | None = None
    vendor: str | None = None
    aliases: tuple[str, ...] = ()
    extends: str | None = None
    private: bool = False
    claims: tuple[Claim, ...] = ()
    origin: str | None = None
    file: str | None = None
    path: str | None = None
    lines: tuple[tuple[str, int], ...] = ()
    tradeoffs: "tuple[ConcurrencyTradeoff, ...]" = ()

    def place(self, key: str) -> str:
        """Where a top key or a term stands in the file, for a message."""
        line = dict(self.lines).get(key)
        return f"line {line}, {key}" if line else key


def numbered(claims: Iterable[Claim]) -> tuple[Claim, ...]:
    """Give each claim its place in its term's list. A repeated claim counts once."""
    places: Counter[str] = Counter()
    distinct: dict[str, Claim] = {}
    for claim in claims:
        first = distinct.get(claim.digest)
        if first is None:
            distinct[claim.digest] = claim._replace(age=(0, places[claim.term]))
            places[claim.term] += 1
        elif claim.decision:
            distinct[claim.digest] = first._replace(decision=claim.decision)
    return tuple(distinct.values())


def claim_digest(
    term: str, title: str | None, value: Value, unit: str | None, reading: Reading
) -> str:
    """Hash all of a claim's identity but its machine, so that decisions can follow a rename.

    Stored decisions refer to this hash, so its form can never change. Keys at their defaults
    are left out, which lets new keys be added.
    """
    parts = (term, title or "", str(value), unit or "", *_hashed_keys(reading))
    return short_hash("\0".join(parts), 24)


@lru_cache(maxsize=1024)
def _hashed_keys(reading: Reading) -> tuple[str, ...]:
    return tuple(f"{key}={word}" for key, word in sorted(reading.stated().items()))


def short_hash(text: str, length: int) -> str:
    return sha256(text.encode()).hexdigest()[:length]


def claim_id(machine: str, digest: str) -> str:
    return short_hash(f"{machine}\0{digest}", 12)


def checked_machine_name(name: str) -> str:
    """Names are used as file names and in commands, so they hold no separators or spaces."""
    if not re.fullmatch(r"[^\W_][\w.+-]{0,99}", name):
        hint = f"; try {slug(name)}" if slug(name) else ""
        raise InputError(
            f"{quoted(name)} is not a machine name: use up to 100 letters, digits and . _ + -, "
            f"starting with a letter or digit{hint}"
        )
    return name


def slug(text: str) -> str:
    """The nearest valid machine name, in lower case."""
    return re.sub(r"(?:[^\w.+]|_)+", "-", text.lower()).strip("-.").lstrip("+-.")[:100]


def lookup_key(name: str) -> str:
    """Names match whatever their letter case, and a space stands for a hyphen."""
    return "-".join(name.lower().split())
