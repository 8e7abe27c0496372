"""Reads files as bytes or as text, with each failure as a refusal."""

import json
import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

from factdb.facts.errors import InputError, Problem, Problems, quoted

File = str | os.PathLike[str]

MOST_BYTES = 64 * 2**20
# How a workbook starts, and how an .xls or any locked Office file does.
ZIP_START, OLD_OFFICE_START = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"

_UNICODE = (
    *("ascii", "utf-8", "utf-8-sig"),
    *("utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be"),
)
# What Windows and Excel save. With older code pages among them, a lone degree sign is misread.
_CODE_PAGES = (
    *("cp874", "cp932", "cp949", "big5", "euc-jp", "gb18030"),
    *(f"cp{page}" for page in range(1250, 1258)),
)
_ADVICE = "save it as UTF-8, or name its encoding with --encoding"


class Text(NamedTuple):
    """`warnings` name the encoding, where that was not Unicode."""

    content: str
    warnings: tuple[str, ...] = ()


def refusal(file: File, cause: str, place: str | None = None) -> InputError:
    return InputError(Problem(cause, os.fspath(file), place))


@contextmanager
def located(place: str | None = None, file: File | None = None) -> Iterator[None]:
    """A refusal raised in the block gains this place, and this file unless it names one."""
    problems = Problems(None if file is None else os.fspath(file))
    with problems.at(place):
        yield
    problems.refuse()


def read_bytes(file: File, most: int = MOST_BYTES) -> bytes:
    """The file's content; `-` is standard input."""
    try:
        if os.fspath(file) == "-":
            data = sys.stdin.buffer.read(most + 1)
        else:
            with open(file, "rb") as stream:
                data = stream.read(most + 1)
    except (OSError, ValueError) as error:
        raise refusal(file, f"cannot be read: {getattr(error, 'strerror', error)}") from None
    if len(data) > most:
        raise refusal(file, f"is larger than the limit of {most // 2**20} MiB")
    return data


def first_bytes(file: File) -> bytes:
    """Enough to tell a file's kind. A pipe gives none, as it can be read only once."""
    if not os.path.isfile(file):
        return b""
    with suppress(OSError), open(file, "rb") as stream:
        return stream.read(4096)
    return b""


def is_binary(start: bytes) -> bool:
    """Text in any encoding has no control characters at its start, and hardly any later."""
    text = start.decode(json.detect_encoding(start), "replace")
    control = re.compile(r"[\0-\x08\x0e-\x19\x1c-\x1f]")
    return bool(control.search(text[:8])) or len(control.findall(text)) > max(4, len(text) / 50)


def decode(data: bytes, file: File, encoding: str | None) -> Text:
    """In the given encoding, or else in the one that chardet finds. Line ends stay as they are."""
    used = encoding or _detected(data)
    try:
        text = data.decode(used).removeprefix("\ufeff")
    except UnicodeDecodeError as error:
        cause = f"is not a text file in {used}: {_ADVICE}"
        raise refusal(file, cause, _line(data[: error.start].decode(used, "replace"))) from None
    except (LookupError, ValueError):
        raise InputError(f"--encoding {quoted(used)} is not known: try cp1252 or utf-8") from None
    if "\0" in text:
        cause = f"is not a text file, as it holds a NUL byte: {_ADVICE}"
        raise refusal(file, cause, _line(text[: text.index("\0")]))
    if used.lower().startswith(("ascii", "utf")) or text.isascii():
        return Text(text)
    if encoding is None:
        _refuse_damaged_utf8(data, file, used)
    warning = f"{os.fspath(file)} is not Unicode, and was read as {used}."
    if encoding is None:
        # The word that has the first letter in doubt, as the write may print it nowhere else.
        word = next(iter(re.findall(r"\w{0,20}[^\0-\x7f][^\s,;\"]*", text)), "")
        warning += f" That is a guess: if {quoted(word)} looks wrong, give --encoding."
    return Text(text, (warning,))


def _detected(data: bytes) -> str:
    import chardet

    found = chardet.detect(
        data,
        max_bytes=MOST_BYTES,
        include_encodings=(*_UNICODE, *_CODE_PAGES),
        compat_names=False,
    )
    # A log with many colour codes is taken for binary, which has no encoding.
    return found["encoding"] or "utf-8"


def _refuse_damaged_utf8(data: bytes, file: File, guess: str) -> None:
    """One stray byte makes UTF-8 look like a code page, in which every other accent is garbled."""
    text = data.decode("utf-8", "replace")
    beyond_ascii = len(text) - len(text.encode("ascii", "ignore"))
    if 0 < 2 * text.count("\ufffd") <= beyond_ascii:
        cause = f"may be UTF-8 with a stray byte here, or {guess}: mend it, or give --encoding"
        raise refusal(file, cause, _line(text[: text.index("\ufffd")]))


def _line(before: str) -> str:
    return f"line {before.count(chr(10)) + 1}"


def read_text(file: File, encoding: str | None) -> Text:
    """With every line ending in a line feed."""
    text, warnings = decode(read_bytes(file), file, encoding)
    return Text(_with_line_feeds(text), warnings)


def _with_line_feeds(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def plain_lines(text: str) -> str:
    """With one kind of line end, and without a terminal's codes for colour and for erasing."""
    return _with_line_feeds(re.sub(r"\x1b\[[0-9;]*[mK]", "", text))
