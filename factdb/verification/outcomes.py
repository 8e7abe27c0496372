"""Which claims have been verified: in a folder of documents now, or for the bundled catalogue."""

import tomllib
from collections.abc import Sequence
from typing import NamedTuple

from factdb.facts.claim import short_hash
from factdb.files.bundled import bundled
from factdb.files.reading import File
from factdb.machine.machine import Machine
from factdb.verification.verify import Outcome, verifiable_locators, verify


class Outcomes(NamedTuple):
    """`by_id` has each claim that can be verified. Those in `recorded` had no document at hand,
    and were confirmed for the catalogue on `recorded_on`. The documents of those in `changed` no
    longer have the checksum that was cited."""

    by_id: dict[str, Outcome]
    recorded: frozenset[str]
    recorded_on: str
    changed: frozenset[str] = frozenset()
    warnings: tuple[str, ...] = ()


def record_key(claim_id: str, locator: str | None) -> str:
    """A claim keeps its id when its locator changes, but was confirmed only at the old place."""
    return short_hash(f"{claim_id}\0{locator or ''}", 12)


def catalogue_record() -> tuple[str, frozenset[str]]:
    """The day on which the catalogue was last verified, and each confirmed claim's key."""
    with open(bundled("seeds", "verified.toml"), "rb") as file:
        record = tomllib.load(file)
    return str(record["date"]), frozenset(record["confirmed"])


def outcomes(machines: Sequence[Machine], revision: int, documents: File | None) -> Outcomes:
    locators = verifiable_locators(machines)
    by_id: dict[str, Outcome] = dict.fromkeys(locators, "no_document")
    changed, warnings = frozenset[str](), tuple[str, ...]()
    if documents is not None:
        found = verify(machines, revision, documents, [], None)
        by_id |= {each.id: each.status for each in found.claims}
        changed = frozenset(each.id for each in found.claims if each.changed)
        warnings = found.warnings
    day, confirmed = catalogue_record()
    unchecked = (id for id in locators if by_id[id] == "no_document")
    recorded = frozenset(id for id in unchecked if record_key(id, locators[id]) in confirmed)
    by_id |= dict.fromkeys(recorded, "confirmed")
    return Outcomes(by_id, recorded, day, changed, warnings)
