"""Every write, as a plan: a function that puts rows in a draft."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from factdb.curation.applying import Drafted, Plan, listed, refuse_both
from factdb.curation.rejections import rejection_warnings
from factdb.datasheets.catalogue import bundled_edition, bundled_sheets
from factdb.datasheets.imported import ImportOptions
from factdb.datasheets.stated_terms import stated_term
from factdb.facts.claim import Claim, Datasheet, Decision
from factdb.facts.errors import InputError, Problem, StoreError
from factdb.facts.new_claim import make_claim
from factdb.facts.sheet_keys import SOURCE_KEYS
from factdb.facts.source import Source
from factdb.facts.terms import find_term
from factdb.facts.units import checked_text, parse_flag
from factdb.facts.vocabulary import Verdict
from factdb.files.reading import File
from factdb.machine.assembly import UNDER_ROOFS, assemble, read_claim
from factdb.machine.choice import why_out
from factdb.store import edits, reverting
from factdb.store.catalogue import load_catalogue, merged_machines
from factdb.store.draft import Draft
from factdb.store.history import AsOf, snapshot_at
from factdb.store.importing import ambiguous_names, import_sheets
from factdb.store.known_sources import cited_source, with_known_sources
from factdb.store.loading import load_sheets, loaded_sheets, mark_synced, revived, sync_sheets
from factdb.store.lookup import claims_citing, find_claim, find_machine
from factdb.store.rows import EDITION

_SOURCE_KEYS = SOURCE_KEYS.keys() - {"title", "details"}


def _naming(draft: Draft, what: str, machines: Iterable[int], advice: str = "") -> list[str]:
    """A warning that lists the machines, if there are any."""
    names = listed(map(draft.called, machines))
    return [f"{what}: {names}. {advice}".rstrip()] if names else []


def _brought_back(draft: Draft) -> list[str]:
    advice = "To keep a machine retired, take it out of the file and retire it again."
    return _naming(draft, "Had been retired, and brought back by this", revived(draft), advice)


def _refuse(problems: Sequence[Problem]) -> None:
    if problems:
        raise InputError(*problems)


def _offered(draft: Draft, sheets: Iterable[Datasheet]) -> dict[int, list[Claim]]:
    offered: dict[int, list[Claim]] = {}
    for sheet in sheets:
        if machine := draft.holder(sheet.machine):
            offered.setdefault(machine, []).extend(sheet.claims)
    return offered


def load(files: Sequence[File], encoding: str | None, public: bool) -> Plan:
    from factdb.datasheets.reading import expand_folders, read_datasheets

    sheets, faults, warnings = read_datasheets(expand_folders(files), encoding)

    def draw(draft: Draft) -> Drafted:
        _refuse([*faults, *load_sheets(draft, sheets)])
        summary = f"load {listed(Path(f).name for f in files)}"
        return Drafted(summary, warnings + _brought_back(draft), _offered(draft, sheets))

    return Plan("load", draw, public)


def sync(folder: File, encoding: str | None, public: bool) -> Plan:
    from factdb.datasheets.reading import datasheets_in, read_datasheets

    sheets, faults, of_text = read_datasheets(datasheets_in(folder), encoding)
    root = Path(folder).resolve()

    def draw(draft: Draft) -> Drafted:
        placed, problems = sync_sheets(draft, sheets, root)
        _refuse([*faults, *problems])
        offered = _offered(draft, placed)
        others = [row.machine for row in loaded_sheets(draft) if row.machine not in offered]
        live = filter(draft.is_live, others)
        warnings = of_text + _naming(draft, "Loaded from outside the folder, and left alone", live)

        def take_over() -> list[str]:
            what = "Loaded by hand before, and now kept in step with the folder"
            return _naming(draft, what, mark_synced(draft, placed))

        return Drafted(f"sync {root.name}", warnings + _brought_back(draft), offered, {}, take_over)

    return Plan("sync", draw, public)


def import_file(file: File, options: ImportOptions, public: bool = False) -> Plan:
    from factdb.datasheets.spec_table import read_spec_table
    from factdb.datasheets.system_file import SUFFIXES, read_system_file

    private = parse_flag(options.defaults.get("source_private", False))
    refuse_both(private, public)
    suffix = Path(file).suffix.lower()
    if suffix == ".toml":
        raise InputError(Problem("is a datasheet: use `factdb load`", os.fspath(file)))
    if options.machine and suffix not in SUFFIXES:
        raise InputError("--machine names a system file's machine; a table has a machine column")
    found = (read_system_file if suffix in SUFFIXES else read_spec_table)(file, options)

    def draw(draft: Draft) -> Drafted:
        sheets = with_known_sources(draft, found.sheets, options.defaults)
        said = private if private or public else None
        placed, problems = import_sheets(draft, sheets, found.titles, said)
        _refuse(problems)
        warnings = [*found.warnings, *_brought_back(draft), *_short_names(draft)]
        return Drafted(
            f"import {Path(file).name}", warnings, _offered(draft, placed), found.left_out
        )

    return Plan("import", draw, public)


def _short_names(draft: Draft) -> list[str]:
    return [
        f"{name} is a new machine, but the name could mean {listed(meant)}. "
        "For one of those, write its full name in the file."
        for name, meant in ambiguous_names(draft).items()
    ]


def set_claim(
    name: str, term: str, source: Source | str | None, keys: Mapping[str, Any], public: bool
) -> Plan:
    """`keys` are the claim's own, and any fields of its source."""
    about = {key: keys[key] for key in _SOURCE_KEYS if keys.get(key) is not None}
    own = {key: value for key, value in keys.items() if key not in _SOURCE_KEYS}
    if source is None and (about or public):
        raise InputError("a claim must name its source: give --source TITLE")
    if "private" in about:
        about["private"] = parse_flag(about["private"])
    given = Source(source) if isinstance(source, str) else source
    given = given and replace(given, **about)
    refuse_both(given and given.private, public)

    def draw(draft: Draft) -> Drafted:
        machine = find_machine(draft, name)
        cited = cited_source(draft, machine, source, about) if isinstance(source, str) else given
        claim = make_claim(term, cited, own, stated_term)
        warnings = _lifts_rejection(draft, machine, claim)
        edits.set_claim(draft, machine, claim)
        summary = f"set {draft.called(machine)} {claim.term} to {claim.printed or claim.status}"
        warnings += _side_effects(draft, machine, claim) + _heirs(draft, machine, claim)
        return Drafted(summary, warnings, {machine: ()})

    return Plan("set", draw, public)


def decide(wanted: str, verdict: Verdict, reason: str) -> Plan:
    action = "prefer" if verdict is Verdict.preferred else "reject"
    _need_reason(action, reason)

    def draw(draft: Draft) -> Drafted:
        machine, claim = find_claim(draft, wanted)
        claim = claim._replace(decision=None)
        warnings = _lifts_rejection(draft, machine, claim) if verdict is Verdict.preferred else []
        edits.decide(draft, machine, claim, Decision(verdict, reason))
        if verdict is Verdict.preferred:
            warnings += _side_effects(draft, machine, claim)
        summary = (
            f"{action} {claim.printed or claim.status} for {draft.called(machine)} {claim.term}"
        )
        return Drafted(summary, warnings)

    return Plan(action, draw)


def withdraw(title: str, reason: str) -> Plan:
    """Reject every claim that cites a source. One that is rejected already keeps its reason."""
    _need_reason("reject", reason)

    def draw(draft: Draft) -> Drafted:
        for machine, claim in claims_citing(draft, title):
            if not claim.decided(Verdict.rejected):
                edits.decide(draft, machine, claim, Decision(Verdict.rejected, reason))
        return Drafted(f"reject the source {title}")

    return Plan("reject", draw)


def _need_reason(action: str, reason: str) -> None:
    if not checked_text(reason).strip():
        raise InputError(f"{action} needs a reason")


def _lifts_rejection(draft: Draft, machine: int, claim: Claim) -> list[str]:
    return [
        f"This claim had been rejected ({old.decision.reason}); choosing it lifts that."
        for old in draft.claims(machine)
        if old.digest == claim.digest and old.decision and old.decided(Verdict.rejected)
        if not claim.decided(Verdict.rejected)
    ]


def _heirs(draft: Draft, machine: int, claim: Claim) -> list[str]:
    """Whoever sets the price of one product may not know that others extend it."""
    if claim.term != "price.hourly":
        return []
    facts = (
        (draft.called(each), assemble(draft.lineage(each)).fact(claim.term))
        for each in draft.variants(machine)
    )
    name = draft.called(machine)
    heirs = listed(heir for heir, fact in facts if fact.is_declared and fact.machine == name)
    return [f"These extend {name}, and so take its price.hourly: {heirs}."] if heirs else []


def _side_effects(draft: Draft, machine: int, claim: Claim) -> list[str]:
    """What a curator who has just chosen `claim` would not expect."""
    term, name = find_term(claim.term), draft.called(machine)
    if out := why_out(term, read_claim(term, claim, name)):
        stays = assemble(draft.lineage(machine)).fact(term.name).text()
        return [f"The claim is kept but not chosen ({out}), so {term.name} stays {stays}."]
    if claim.term not in UNDER_ROOFS:
        return []
    before, after = (assemble(side.lineage(machine)) for side in (draft.before, draft))
    dropped = listed(
        each
        for each, fact in before.chosen.items()
        if each.startswith("roof.") and fact.is_declared and after.fact(each).is_gap
    )
    return [f"{name} now changes {claim.term}, so it no longer has {dropped}."] if dropped else []


def rename(old: str, new: str) -> Plan:
    def draw(draft: Draft) -> Drafted:
        machine = find_machine(draft, old)
        called = draft.called(machine)
        edits.rename(draft, machine, new)
        stale = called != new and any(row.machine == machine for row in loaded_sheets(draft))
        warnings = [
            f"Change machine to {new} in its datasheet too, or loading that without --sync makes "
            f"{called} anew."
        ]
        return Drafted(f"rename {called} to {new}", warnings if stale else ())

    return Plan("rename", draw)


def retire(name: str) -> Plan:
    def draw(draft: Draft) -> Drafted:
        machine = find_machine(draft, name)
        edits.retire(draft, machine)
        return Drafted(f"retire {draft.called(machine)}")

    return Plan("retire", draw)


def tag(name: str, target: AsOf) -> Plan:
    def draw(draft: Draft) -> Drafted:
        revision = snapshot_at(draft.query, target).revision
        edits.tag(draft, name, revision)
        return Drafted(f"tag revision {revision} as {name}")

    return Plan("tag", draw)


def revert(target: AsOf) -> Plan:
    def draw(draft: Draft) -> Drafted:
        revision = snapshot_at(draft.query, target).revision
        kept = reverting.revert(draft, revision)
        if later := reverting.in_the_way(draft, revision):
            try:
                edits.check_machines(draft)
            except InputError as error:
                raise InputError(*error.problems, _revert_first(later)) from None
        warning = (
            f"Later revisions changed {len(kept)} of its entries again, and those stay as they are."
        )
        if later := sorted(set(kept) - {0}, reverse=True):
            warning += f" To undo those too, {_revert_first(later)}."
        return Drafted(f"revert revision {revision}", [warning] if kept else ())

    return Plan("revert", draw)


def _revert_first(revisions: Sequence[int]) -> str:
    return f"revert revision{'s' if revisions[1:] else ''} {listed(map(str, revisions))} first"


def upgrade() -> Plan:
    sheets, edition = bundled_sheets(), bundled_edition()

    def draw(draft: Draft) -> Drafted:
        if edition < (stored := draft.setting(EDITION)):
            raise StoreError(
                f"the store has catalogue edition {stored}, and this factdb only "
                f"{edition}. An upgrade only goes forwards: install a newer factdb."
            )
        load_catalogue(draft, sheets, edition)
        what = "New in the catalogue, and merged into your own machine of the same name"
        advice = "To keep the two apart, revert this, rename yours and upgrade again."
        warnings = _naming(draft, what, merged_machines(draft), advice)
        return Drafted(f"catalogue edition {edition}", [*warnings, *rejection_warnings(draft)])

    return Plan("upgrade", draw)
