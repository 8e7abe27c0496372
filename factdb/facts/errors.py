"""Refusals, kept as data so that all of a file's problems can be reported at once."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import NamedTuple


class Problem(NamedTuple):
    """One thing that is wrong, and where."""

    cause: str
    file: str | None = None
    place: str | None = None

    def __str__(self) -> str:
        return ": ".join(part for part in (self.file, self.place, self.cause) if part)


class FactdbError(Exception):
    """The base of every error that factdb raises on purpose."""

    def __init__(self, *problems: Problem | str) -> None:
        super().__init__(*problems)
        self.problems = tuple(Problem(p) if isinstance(p, str) else p for p in problems)

    def __str__(self) -> str:
        return "\n".join(map(str, self.problems))


class InputError(FactdbError):
    """A file, option or value that cannot be read, or that contradicts itself."""


class NotFoundError(FactdbError):
    """A machine, claim or revision that the store lacks, or a name that fits several."""


class UnsupportedError(FactdbError):
    """Work that the machine cannot run."""


class StoreError(FactdbError):
    """A database that cannot be opened, read or written."""


class Problems:
    """Collects problems, so that checking goes on after the first."""

    def __init__(self, file: str | None = None) -> None:
        self.file = file
        self.found: list[Problem] = []

    def add(self, cause: str, place: str | None = None) -> None:
        self.found.append(Problem(cause, self.file, place))

    def absorb(self, error: FactdbError, place: str | None = None) -> None:
        for cause, file, inner in error.problems:
            where = ", ".join(part for part in (place, inner) if part)
            self.found.append(Problem(cause, file or self.file, where or None))

    @contextmanager
    def at(self, place: str | None = None) -> Iterator[None]:
        """Record a refusal raised in the block as having happened at `place`."""
        try:
            yield
        except (InputError, NotFoundError) as error:
            self.absorb(error, place)

    def error(self) -> InputError:
        return InputError(*dict.fromkeys(self.found))

    def refuse(self) -> None:
        """Raise everything collected, if there is anything."""
        if self.found:
            raise self.error()


def quoted(value: object) -> str:
    """A user's value for a message: quoted, escaped and short."""
    if isinstance(value, int) and value.bit_length() > 256:
        return "a huge number"
    text = repr(value)
    return text if len(text) <= 80 else f"{text[:76]}...{text[-1]}"


def suggestion(word: str, choices: Iterable[str]) -> str:
    """The end of a message that offers the nearest valid name, or nothing where none is near."""
    from difflib import get_close_matches

    folded = {choice.lower(): choice for choice in choices}
    near = get_close_matches(word[:200].lower(), folded, n=1)
    return f"; did you mean {folded[near[0]]}?" if near else ""


def unknown_name(what: str, word: object, choices: Iterable[str]) -> str:
    """The cause for a word that is not in a short, closed list."""
    names = list(choices)
    hint = suggestion(str(word), names)
    return f"unknown {what} {quoted(word)} (one of {', '.join(names)}){hint}"


def needs_extra(extra: str) -> str:
    return f'needs the extra {extra}: pip install ".[{extra}]", in a clone of factdb'
