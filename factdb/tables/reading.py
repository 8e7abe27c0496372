"""Reads a table as people keep it: CSV with any separator, TSV or XLSX, under any title."""

import csv
import io
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from factdb.facts.errors import InputError, quoted, unknown_name
from factdb.files.reading import OLD_OFFICE_START, ZIP_START, File, decode, read_bytes, refusal
from factdb.tables.cells import Line
from factdb.tables.limits import MOST_CELLS, MOST_COLUMNS, MOST_ROWS

_HEADER_WITHIN = 50
_SEPARATORS = ",;\t|"

# Text that a spreadsheet would run as a formula, or that looks as if it had been shielded already.
_FORMULA = re.compile(r"'*[\s]*[=+\-@]")

IsHeader = Callable[[Sequence[str]], bool]


class Table(NamedTuple):
    """Each row comes with its line number, and is at least as wide as the header.

    `above` has the rows over the header, and `other_sheets` a few words on each sheet not read.
    """

    header: list[str]
    header_line: int
    rows: list[Line]
    above: list[Line]
    separator: str | None
    hidden_lines: frozenset[int] = frozenset()
    hidden_columns: frozenset[int] = frozenset()
    other_sheets: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()


def shield(text: str) -> str:
    """Keep text from being run by a spreadsheet. Reading a table takes the mark off again."""
    return f"'{text}" if _FORMULA.match(text) else text


def _unshield(text: str) -> str:
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text


def csv_text(rows: Iterable[Iterable[object]]) -> str:
    """Rows that end in a line feed, with every cell quoted that holds a line break of any kind."""
    text = io.StringIO()
    # The writer quotes a carriage return only where its own line end has one.
    writer = csv.writer(text, lineterminator="\r\n")
    for row in rows:
        writer.writerow(row)
        text.seek(text.tell() - 2)
        text.write("\n")
        text.truncate()
    return text.getvalue()


def read_table(
    file: File, is_header: IsHeader, wanted: str, encoding: str | None, sheet: str | None = None
) -> Table:
    """The table under the first row that `is_header` accepts. `wanted` describes that row."""
    data = read_bytes(file)
    if data.startswith(OLD_OFFICE_START):
        raise refusal(file, "is an old .xls or a locked workbook: save it as .xlsx or CSV")
    if data.startswith(ZIP_START):
        return _from_workbook(data, file, is_header, wanted, sheet)
    text, warnings = decode(data, file, encoding)
    closest: list[str] = []
    unreadable = []
    for separator in _SEPARATORS:
        try:
            headed = _has_header(_lines(text, separator, file, strict=False), is_header)
        except InputError as error:
            unreadable.append(error)
            continue
        if headed:
            lines = _lines(text, separator, file, strict=True)
            return _table(lines, file, is_header, separator)._replace(warnings=warnings)
        first = islice(_lines(text, separator, file, strict=False), 1)
        closest = max([closest, *(cells for _, cells in first)], key=len)
    if len(unreadable) == len(_SEPARATORS):
        raise unreadable[0]
    found = f"; its first row is {quoted(', '.join(closest))}" if closest else "; it is empty"
    raise refusal(file, f"has no header row with {wanted}{found}")


def text_rows(text: str, file: File) -> list[Line]:
    """All rows, where there is no header to go by: the separator is the one that most rows have."""

    def rows_split(separator: str) -> tuple[int, bool]:
        first = islice(_lines(text, separator, file, strict=False), _HEADER_WITHIN)
        # Commas also stand in numbers, so any other sign wins a tie.
        return sum(len(cells) > 1 for _, cells in first), separator != ","

    return list(_lines(text, max(_SEPARATORS, key=rows_split), file, strict=True))


def _has_header(lines: Iterable[Line], is_header: IsHeader) -> bool:
    return any(is_header(cells) for _, cells in islice(lines, _HEADER_WITHIN))


def _lines(text: str, separator: str, file: File, strict: bool) -> Iterator[Line]:
    written: list[str] = []

    def source() -> Iterator[str]:
        for line in io.StringIO(text, newline=""):
            written.append(line)
            yield line
        # An open quote runs on into this line, so that it is found even in the last row.
        written.append("\n")
        yield "\n"

    reader = csv.reader(source(), delimiter=separator, skipinitialspace=separator != "\t")
    start, shielded = 1, "'" in text
    try:
        for cells in reader:
            if strict and len(written) > 1 and not _quotes_match(written, separator):
                raise refusal(file, "a quote is opened and never closed", f"line {start}")
            tidy = list(map(str.strip, cells))
            if shielded:
                tidy = list(map(_unshield, tidy))
            if any(tidy):
                yield start, tidy
            start = reader.line_num + 1
            written.clear()
    except csv.Error as error:
        raise refusal(file, f"is not a readable table: {error}", f"line {start}") from None


def _quotes_match(lines: list[str], separator: str) -> bool:
    """False where a cell of several lines is really an open quote that swallowed the next rows."""
    padding = f'" +(?=[{separator}\r\n]|$)'
    unpadded = (re.sub(padding, '"', line) for line in lines)
    try:
        list(csv.reader(unpadded, delimiter=separator, skipinitialspace=True, strict=True))
    except csv.Error:
        return False
    return True


def _table(
    lines: Iterator[Line], file: File, is_header: IsHeader, separator: str | None, width: int = 0
) -> Table:
    above = []
    while not is_header((top := next(lines))[1]):
        above.append(top)
    header_line, header = top
    width = max(width, len(header))
    if width > MOST_COLUMNS:
        raise refusal(file, f"has more than the limit of {MOST_COLUMNS:,} columns")
    most = min(MOST_ROWS, MOST_CELLS // width)
    rows = list(islice(lines, most + 1))
    if len(rows) > most:
        raise refusal(file, f"has more than the limit of {most:,} rows for {width:,} columns")
    for _, cells in (top, *rows):
        cells += [""] * (width - len(cells))
    return Table(header, header_line, rows, above, separator)


def _from_workbook(
    data: bytes, file: File, is_header: IsHeader, wanted: str, sheet: str | None
) -> Table:
    from factdb.tables.workbook import open_workbook

    with open_workbook(data, file) as book:
        if sheet is not None and sheet not in book.sheets:
            raise refusal(file, unknown_name("sheet", sheet, book.sheets))
        visible = [name for name in book.sheets if name not in book.hidden]
        for name in visible if sheet is None else [sheet]:
            found = book.read(name)
            if _has_header(found.lines, is_header):
                break
        else:
            hidden = ", ".join(map(quoted, book.hidden)) if sheet is None else ""
            unread = f"; these are hidden, and were not read: {hidden}" if hidden else ""
            raise refusal(file, f"has no sheet with a header row with {wanted}{unread}")
        others = tuple(
            f"The {'hidden ' * (other in book.hidden)}sheet {quoted(other)} was left out"
            for other in book.sheets
            if other != name and book.has_cells(other)
        )
    # A cell has its column whether or not the header reaches that far.
    width = max(len(cells) for _, cells in found.lines)
    return _table(iter(found.lines), file, is_header, None, width)._replace(
        hidden_lines=found.hidden_lines, hidden_columns=found.hidden_columns, other_sheets=others
    )
