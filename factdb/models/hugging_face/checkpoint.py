"""Settles how a checkpoint is stored, from all the places that describe it."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from factdb.facts.errors import InputError, Problem, quoted
from factdb.files.reading import located
from factdb.models.hugging_face.quantisation import StoredAs, stated_cache
from factdb.models.hugging_face.side_files import read_side_file, side_files, unread_notes
from factdb.models.model import Quantisation

_Reader = Callable[[object], StoredAs]


class _Account(NamedTuple):
    """What one key of the config, or one side file, says."""

    name: str
    table: object = None
    file: Path | None = None

    def content(self) -> object:
        return read_side_file(self.file) if self.file else self.table

    def read(self, reader: _Reader, config: Path | None = None) -> StoredAs:
        with located(None if self.file else self.name, self.file or config):
            return reader(self.content())


class Settled(NamedTuple):
    """`unread` says why the weights' format is not known, where it is not."""

    stored: Quantisation | None
    notes: Sequence[str]
    unread: tuple[Problem, ...] = ()


def settle(tables: Mapping[str, object], config: Path, reader: _Reader) -> Settled:
    """`tables` are the config's own, by their keys."""
    accounts = [_Account(key, table) for key, table in tables.items()]
    accounts += [_Account(quoted(path.name), file=path) for path in side_files(config)]
    if not accounts:
        return Settled(None, unread_notes(config))
    first, *others = accounts
    try:
        stored, notes = first.read(reader, config)
    except InputError as error:
        note = "The checkpoint's quantisation is not understood, and its weights are not as stored."
        return Settled(stated_cache(first.content()), [note], error.problems)
    if stored.is_least and others and not first.file:
        rest = settle(dict(list(tables.items())[1:]), config, reader)
        if rest.stored and not rest.stored.is_cache_only:
            return rest
    origin = [f"The quantisation is read from {first.name}."] if first.file else []
    rivals = [note for other in others for note in _compare(first, stored, other, reader)]
    return Settled(stored, list(dict.fromkeys([*origin, *notes, *rivals, *unread_notes(config)])))


def _compare(first: _Account, stored: Quantisation, other: _Account, reader: _Reader) -> list[str]:
    """The config decides, as in transformers and vLLM. Between two side files, nothing does."""
    try:
        rival, notes = other.read(reader)
    except InputError as error:
        if first.file:
            raise
        return [f"{first.name} is priced, and {other.name} is not read: {error.problems[0].cause}."]
    if rival == stored:
        return [f"{other.name} agrees with {first.name}.", *notes]
    both = f"{first.name} gives {_text(stored)}, but {other.name} gives {_text(rival)}"
    if first.file:
        raise InputError(f"{both}: remove the file that is wrong")
    return [f"{both}. The first is priced: remove it to price the second."]


def _text(stored: Quantisation) -> str:
    kept = ", ".join(f"{share:.1%} of {part}" for part, share in stored.kept)
    details = [
        f"{stored.bits:g} bits a weight",
        *(f"really {name}" for name in stored.really),
        *([f"{stored.activations} arithmetic"] if stored.activations else []),
        *([f"the cache in {stored.cache}"] if stored.cache else []),
        *([f"16 bits for {kept}"] if kept else []),
        *(f"{own.bits:.4g} bits for {own.part}" for own in stored.formats),
    ]
    return f"{stored.weights} ({'; '.join(details)})"
