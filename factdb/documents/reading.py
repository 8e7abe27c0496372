"""Opens a document in any format, within limits of size."""

import os
import re
from collections.abc import Callable, Collection
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple

from factdb.documents.footnotes import with_notes
from factdb.documents.form import MOST_LINES, Contents, TooLarge
from factdb.facts.errors import InputError, Problem, quoted
from factdb.files.reading import (
    OLD_OFFICE_START,
    ZIP_START,
    File,
    decode,
    plain_lines,
    read_bytes,
    refusal,
)

MOST_HTML = 16 * 2**20
MOST_TEXT = 2 * 2**20

Progress = Callable[[int, int], None]

_BY_SUFFIX = {
    **dict.fromkeys((".html", ".htm", ".xhtml"), "html"),
    **dict.fromkeys((".md", ".markdown", ".mdx"), "markdown"),
    **dict.fromkeys((".csv", ".tsv"), "csv"),
    ".rst": "restructured",
}
# For standard input, and for a name that tells nothing.
_BY_CONTENT = {
    "html": r"(?i)\A\s*<(?:\?xml[^>]*>\s*<)?(?:!doctype html|html|head|body|table|div)",
    "restructured": r"(?m)^ *\.\. (?:list|csv)-table::|^ *\+==+\+|^ *==+ +==+[ =]*$",
    "markdown": r"(?m)^[ |]*:?--+:? *\|[-:| ]*$|^```+\{list-table\}|(?i:<table\b)",
    "csv": r"\A(?:.*\n){0,3}?(?:(?:.*[^\d\n][,;]\S.*|[,;]\S.*|.*\d[,;][^\d\s].*)\n){3}",
}


class Opened(NamedTuple):
    """`name` is the file's own, without its folder."""

    name: str
    data: bytes
    contents: Contents

    @property
    def sha256(self) -> str:
        return sha256(self.data).hexdigest()


def open_document(
    file: File,
    pages: Collection[int] | None = None,
    encoding: str | None = None,
    progress: Progress | None = None,
) -> Opened:
    data = read_bytes(file)
    try:
        contents = _read(data, file, pages, encoding, progress)
    except InputError as error:
        cause, named, place = error.problems[0]
        raise type(error)(Problem(cause, named or os.fspath(file), place)) from None
    except RecursionError:
        raise refusal(file, "is nested too deeply to be read") from None
    name = Path(file).name.encode(errors="replace").decode()
    return Opened(name, data, contents._replace(tables=with_notes(*contents[:2])))


def open_long_text(file: File) -> Opened:
    """Only its lines, which can be searched in a text that is too long to find tables in."""
    data = read_bytes(file)
    text = plain_lines(decode(data, file, None).content)
    lines = text.split("\n")
    if _BY_SUFFIX.get(Path(file).suffix.lower()) == "csv":
        from factdb.tables.reading import text_rows

        for number, cells in text_rows(text, file):
            lines[number - 1] = " | ".join(cells)
    return Opened(Path(file).name, data, Contents((), (), lines=lines))


def _read(
    data: bytes,
    file: File,
    pages: Collection[int] | None,
    encoding: str | None,
    progress: Progress | None,
) -> Contents:
    suffix = Path(os.fspath(file)).suffix.lower()
    if not data.strip():
        raise InputError("is empty")
    if re.match(rb"\s*%PDF-", data[:1024]) or (suffix == ".pdf" and b"%PDF-" in data[:1024]):
        from factdb.documents.pdf import read_pdf

        return read_pdf(data, pages, progress)
    if suffix == ".pdf":
        raise InputError(f"is a damaged PDF, or none: it starts with {quoted(data[:24])[1:]}")
    if pages:
        raise InputError("is not a PDF, so --pages does not apply")
    if data.startswith(OLD_OFFICE_START):
        raise InputError("is an old or an encrypted Office file: save it as .xlsx, CSV or PDF")
    if data.startswith(ZIP_START) or suffix == ".xlsx":
        from factdb.documents.spreadsheet import read_workbook

        return read_workbook(data, file)
    _check_length(len(data), MOST_HTML)
    text, warnings = decode(data, file, encoding)
    contents = _read_text(plain_lines(text), suffix, file)
    return contents._replace(warnings=[*warnings, *contents.warnings])


def _check_length(length: int, most: int) -> None:
    if length > most:
        raise TooLarge(
            f"is larger than the limit of {most // 2**20} MiB for its format: "
            "save the part with the table"
        )


def _read_text(text: str, suffix: str, file: File) -> Contents:
    from factdb.documents import markdown, pasted, spreadsheet, tool_outputs, web_page

    start = "\n".join(line[:300] for line in text[:MOST_TEXT].split("\n"))
    seen = (kind for kind, sign in _BY_CONTENT.items() if re.search(sign, start))
    kind = _BY_SUFFIX.get(suffix) or next(seen, None)
    if kind == "csv" and suffix not in ("", ".txt", *_BY_SUFFIX):
        kind = None
    if kind == "html":
        return web_page.read_html(text)
    _check_length(len(text), MOST_TEXT)
    if text.count("\n") > MOST_LINES:
        raise TooLarge(f"has more than the limit of {MOST_LINES:,} lines")
    if kind == "restructured":
        from factdb.documents.restructured import read_restructured

        return read_restructured(text)
    if kind == "markdown":
        return markdown.read_markdown(text)
    if suffix not in _BY_SUFFIX and (output := tool_outputs.read_tool_output(text)):
        return output
    return spreadsheet.read_csv(text, file) if kind == "csv" else pasted.read_pasted(text)
