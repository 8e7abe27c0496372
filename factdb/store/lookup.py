"""Finds a machine, claim or source from what a person typed, or says what they may have meant."""

import re
from collections.abc import Iterable

from factdb.facts.claim import Claim, claim_id, lookup_key
from factdb.facts.errors import NotFoundError, quoted, suggestion
from factdb.facts.source import title_key
from factdb.facts.units import checked_text
from factdb.store.rows import CLAIMS, NAMES
from factdb.store.snapshot import Snapshot

_MOST_LISTED = 12
_SHORTEST_ID = 6


def ever_called(snapshot: Snapshot, name: str) -> list[int]:
    """The machines that have had this name, the latest first."""
    sql = "SELECT machine FROM names WHERE lookup = ? AND revision <= ? ORDER BY revision DESC"
    rows = snapshot.query(sql, (lookup_key(checked_text(name)), snapshot.revision))
    return list(dict.fromkeys(row[0] for row in rows))


def find_machine(snapshot: Snapshot, name: str, arriving: Iterable[str] = ()) -> int:
    """The live machine with this name or, failing that, this alias.

    A refusal may also suggest one of the names that are `arriving` in the same write.
    """
    key = lookup_key(name)
    former = ever_called(snapshot, name)
    for machine in former:
        if snapshot.is_live(machine) and lookup_key(snapshot.called(machine)) == key:
            return machine
    if len(holders := _alias_holders(snapshot, key)) == 1:
        return holders[0]
    live = snapshot.machines()
    aliases = {
        each: [lookup_key(alias) for alias in snapshot.header(machine).aliases]
        for each, machine in live.items()
    }
    aliased = [each for each in live if key in aliases[each]]
    if len(aliased) == 1:
        return live[aliased[0]]
    if former and not aliased:
        raise NotFoundError(_what_became_of(snapshot, name, former[0]))
    near = aliased or _containing(key, aliases)
    if len(near) > 1:
        more = f" and {len(near) - _MOST_LISTED} more" if len(near) > _MOST_LISTED else ""
        could_be = ", ".join(near[:_MOST_LISTED])
        raise NotFoundError(f"{quoted(name)} is ambiguous: it could be {could_be}{more}")
    names = [*aliases, *(alias for others in aliases.values() for alias in others)]
    hint = f"; did you mean {near[0]}?" if near else suggestion(name, names)
    hint = hint or suggestion(name, arriving) or "; `factdb list` shows them all"
    raise NotFoundError(f"no machine is named {quoted(name)} at revision {snapshot.revision}{hint}")


def find_past_or_present(snapshot: Snapshot, name: str) -> int:
    """History also has the machines that have been renamed or retired."""
    try:
        return find_machine(snapshot, name)
    except NotFoundError:
        if former := ever_called(snapshot, name):
            return former[0]
        raise


def _alias_holders(snapshot: Snapshot, key: str) -> list[int]:
    """The live machines with this alias, found without reading every machine."""
    if type(snapshot) is not Snapshot:
        return []  # a draft has aliases that the database has not seen
    # Aliases are stored as JSON, in which letters and digits alone are sure to be themselves.
    pattern = "%".join(("", *re.findall("[a-z0-9]+", key[:100])[:4], ""))
    sql = "SELECT DISTINCT machine FROM sheets WHERE lower(aliases) LIKE ?"
    return [
        machine
        for (machine,) in snapshot.query(sql, (pattern,))
        if snapshot.is_live(machine) and key in map(lookup_key, snapshot.header(machine).aliases)
    ]


def _containing(key: str, aliases: dict[str, list[str]]) -> list[str]:
    """Machines whose names hold `key` as whole words, or else anywhere."""
    words = [name for name in aliases if f"-{key}-" in f"-{lookup_key(name)}-"]
    anywhere = [
        name for name, others in aliases.items() if any(key in x for x in (name.lower(), *others))
    ]
    return (words or anywhere) if key else []


def _what_became_of(snapshot: Snapshot, name: str, machine: int) -> str:
    if snapshot.is_live(machine):
        return f"{name} has been renamed to {snapshot.called(machine)}"
    retired = any(row.retired for row in snapshot.rows(NAMES, machine))
    return (
        f"{name} has been {'retired' if retired else 'removed'}; `factdb log {name}` says when, "
        "and --as-of still reads it"
    )


def find_claim(snapshot: Snapshot, wanted: str) -> tuple[int, Claim]:
    """The claim whose id starts with `wanted`. Ids from before a rename still count."""
    prefix = wanted.strip().lower()
    sql = (
        "SELECT DISTINCT claims.machine, names.name, claims.digest FROM claims "
        "JOIN names ON names.machine = claims.machine"
    )
    rows = snapshot.query(sql, ()) if len(prefix) >= _SHORTEST_ID else ()
    matches = [row for row in rows if claim_id(row[1], row[2]).startswith(prefix)]
    current = [row for row in matches if snapshot.called(row[0]) == row[1]]
    for group in (current, matches):
        found = [
            (machine, claim)
            for machine, digest in dict.fromkeys((row[0], row[2]) for row in group)
            if snapshot.is_live(machine)
            for claim in snapshot.claims(machine)
            if claim.digest == digest
        ]
        if len(found) > 1:
            raise NotFoundError(
                f"{quoted(wanted)} starts the ids of several claims: give more of it"
            )
        if found:
            return found[0]
    cause = "is no longer in the store" if matches else "is not the id of a claim"
    raise NotFoundError(f"{quoted(wanted)} {cause}; `factdb show MACHINE TERM` lists the ids")


def find_source(snapshot: Snapshot, title: str) -> set[str]:
    """The digests of the sources with this whole title, in any letter case."""
    key, known = title_key(checked_text(title)), snapshot.sources()
    if digests := {digest for digest, source in known.items() if title_key(source.title) == key}:
        return digests
    titles = sorted({source.title for source in known.values()})
    holding = [each for each in titles if key in title_key(each)]
    hint = f"; did you mean {holding[0]}?" if len(holding) == 1 else suggestion(title, titles)
    raise NotFoundError(
        f"no source has the title {quoted(title)}{hint or '; `factdb sources TEXT` finds one'}"
    )


def claims_citing(snapshot: Snapshot, title: str) -> list[tuple[int, Claim]]:
    """Those of retired machines too, which may be brought back."""
    digests = find_source(snapshot, title)
    rows = [row for row in snapshot.all_rows(CLAIMS) if row.source in digests]
    cited = {(row.machine, row.digest) for row in rows}
    if not cited:
        raise NotFoundError(f"no claim cites {quoted(title)} any more")
    return [
        (machine, claim)
        for machine in sorted({row.machine for row in rows})
        for claim in snapshot.claims(machine)
        if (machine, claim.digest) in cited
    ]
