"""Looks for each claim's figure in the document that it cites."""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Literal, NamedTuple

from factdb.documents.form import TooLarge
from factdb.documents.reading import Opened, open_document, open_long_text
from factdb.facts.claim import Claim, claim_id
from factdb.facts.errors import InputError
from factdb.facts.grouping import grouped
from factdb.facts.json_form import json_fields, json_object
from factdb.facts.source import Source
from factdb.facts.terms import term_order
from factdb.facts.units import parse_amount
from factdb.facts.vocabulary import SourceKind, Verdict
from factdb.files.reading import File, refusal
from factdb.machine.machine import Machine
from factdb.pricing.stored_fits import read_fit_term
from factdb.verification.finder import Finder, inputs_of
from factdb.verification.folder import Folder, checksum, shared_names
from factdb.verification.matching import prints, quotes

Outcome = Literal["confirmed", "elsewhere", "not_found", "no_document"]
OUTCOMES: tuple[Outcome, ...] = ("confirmed", "elsewhere", "not_found", "no_document")
Progress = Callable[[str, int, int], None]


@json_fields()
class Verified(NamedTuple):
    """One claim. `changed` says that its `document` has another checksum than its source gives.

    Of one that is `worked_out`, the inputs that its locator quotes were looked for.
    """

    id: str
    machine: str
    term: str
    status: Outcome
    changed: bool
    worked_out: bool
    printed: str | None
    at: str | None
    source: str
    document: str | None


@dataclass(frozen=True)
class Verification:
    revision: int
    claims: tuple[Verified, ...]
    warnings: tuple[str, ...]

    @property
    def counts(self) -> dict[str, int]:
        counted = Counter(claim.status for claim in self.claims)
        return {outcome: counted[outcome] for outcome in OUTCOMES}

    def to_dict(self) -> dict[str, Any]:
        return json_object(self, "revision", "counts", "claims", "warnings")


class _Cited(NamedTuple):
    machine: str
    claim: Claim
    source: Source


def _cited(machines: Iterable[Machine]) -> Iterator[_Cited]:
    """A fit and an assumption are printed nowhere, and a rejected figure is known to be wrong."""
    for sheet in {sheet.machine: sheet for each in machines for sheet in each.lineage}.values():
        for claim in sorted(sheet.claims, key=lambda each: (term_order(each.term), each.age)):
            source = claim.source
            is_fit = read_fit_term(claim.term) or (
                source and "median_error" in dict(source.details)
            )
            is_printed = isinstance(claim.value, float) and not is_fit
            is_cited = source and source.kind is not SourceKind.assumption
            if source and is_printed and is_cited and not claim.decided(Verdict.rejected):
                yield _Cited(sheet.machine, claim, source)


def verifiable_locators(machines: Iterable[Machine]) -> dict[str, str | None]:
    """The locator of each claim that a document could confirm, by the claim's id."""
    return {
        claim_id(machine, claim.digest): claim.locator for machine, claim, _ in _cited(machines)
    }


def save_documents(
    machines: Sequence[Machine],
    of_store: Sequence[Machine],
    folder: File,
    timeout: float | str,
    progress: Progress | None,
) -> list[str]:
    from factdb.verification.download import download

    timeout_s = parse_amount(timeout, "s")
    if not 0 < timeout_s <= 86_400:
        raise InputError("the time limit must be above zero, and at most a day")
    try:
        os.makedirs(folder, exist_ok=True)
    except OSError as error:
        raise refusal(folder, f"cannot be made a folder: {error.strerror}") from None
    urls = (each.source.url for each in _cited(machines) if each.source.url)
    shared = shared_names(each.source for each in _cited(of_store))
    report = partial(progress, "Downloading") if progress else None
    return download(urls, folder, shared, timeout_s, report)


def verify(
    machines: Sequence[Machine],
    revision: int,
    documents: File,
    warnings: list[str],
    progress: Progress | None,
) -> Verification:
    cited = list(_cited(machines))
    sources = dict.fromkeys(each.source for each in cited)
    folder = Folder(documents, sources)
    paths = {source: folder.find(source) for source in sources}
    by_path = grouped((paths[each.source], each) for each in cited)
    results: dict[_Cited, Verified] = {}
    for done, (path, group) in enumerate(by_path.items(), 1):
        results |= zip(group, _in_document(path, group, warnings), strict=True)
        if progress:
            progress("Reading documents", done, len(by_path))
    return Verification(revision, tuple(results[each] for each in cited), tuple(warnings))


def _in_document(path: Path | None, group: list[_Cited], warnings: list[str]) -> Iterator[Verified]:
    finder, digest = None, None
    try:
        if path:
            opened = _opened(path)
            finder, digest = Finder(opened.contents), opened.sha256
    except InputError as error:
        warnings.append(f"{error}.")
    for machine, claim, source in group:
        yield Verified(
            claim_id(machine, claim.digest),
            machine,
            claim.term,
            _outcome(claim, finder) if finder else "no_document",
            bool(digest and checksum(source) not in (None, digest)),
            bool(inputs_of(claim.locator or "")[1]),
            claim.printed,
            claim.locator,
            source.title,
            str(path) if finder else None,
        )


def _opened(path: Path) -> Opened:
    try:
        return open_document(path)
    except TooLarge:
        return open_long_text(path)


def _outcome(claim: Claim, finder: Finder) -> Outcome:
    place, inputs = inputs_of(claim.locator or "")

    def is_in(texts: Sequence[str]) -> bool:
        if inputs:
            return all(any(quotes(text, each) for text in texts) for each in inputs)
        return any(prints(text, claim) for text in texts)

    if not claim.locator:
        # With no place to look at, a bare number could be anything's.
        if any(prints(text, claim, needs_unit=True) for text in finder.texts):
            return "confirmed"
    else:
        cited = finder.follow(place)
        if is_in(cited.texts):
            return "confirmed"
        if cited.is_cell:
            return "not_found"
    return "elsewhere" if is_in(finder.texts) else "not_found"
