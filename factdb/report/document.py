"""What a report says, apart from how it looks. The terminal and the pages both draw this."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Literal, NamedTuple


class Heading(str):
    """The title of a section. Any other text is a paragraph."""


class Bullets(tuple[str, ...]):
    """A list of items."""


class Note(NamedTuple):
    """Text beside a label, whose spaces place it on a terminal. So that they can be pasted, a
    `literal` is never broken, and a `command` only between its options."""

    label: str
    text: str
    form: Literal["prose", "literal", "command"] = "prose"


class ReportTable(NamedTuple):
    """The first `heads` rows name the columns, and those in `right` are aligned to the right.
    `urls` has, for each of the other rows, the address that its last cell cites."""

    rows: Sequence[Sequence[str]]
    right: Collection[int] = ()
    indent: str = ""
    heads: int = 1
    urls: Sequence[str | None] = ()

    @property
    def labels(self) -> list[str]:
        """Each column's name, as one line."""
        heads = zip(*self.rows[: self.heads], strict=True)
        return [", ".join(filter(None, map(str.strip, column))) for column in heads]


Part = str | Bullets | Note | ReportTable
Section = list[Part]


class Document(NamedTuple):
    """`lead` is the answer, for someone who will read no further."""

    title: str
    lead: str
    sections: Sequence[Section | Part]
    warnings: Sequence[str] = ()


def filled(sections: Iterable[Section | Part]) -> list[Section]:
    """Without the empty parts, or a heading that has nothing under it. A lone part is a section."""
    kept = (list(filter(_has_text, s if isinstance(s, list) else [s])) for s in sections)
    return [parts for parts in kept if parts and not isinstance(parts[-1], Heading)]


def _has_text(part: Part) -> bool:
    return len(part.rows) > part.heads if isinstance(part, ReportTable) else bool(part)


def texts(parts: Iterable[object]) -> Iterator[str]:
    """All the text of a document or of its parts, with each paragraph, item and cell whole."""
    for part in parts:
        if isinstance(part, str):
            yield part
        elif isinstance(part, list | tuple):
            yield from texts(part)


def bullets(heading: str, items: Iterable[str]) -> Section:
    return [Heading(heading), Bullets(items)]


def capped(items: Sequence[str], most: int, where: str = "--json lists them all") -> list[str]:
    """The first items, and how many more there are."""
    more = len(items) - most
    return [*items[:most], f"and {more:,} more; {where}"] if more > 0 else list(items)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def joined(words: Sequence[str]) -> str:
    return " and ".join(filter(None, (", ".join(words[:-1]), *words[-1:])))
