"""Which machine each of a document's headings stands for, and which one `--machine` means."""

from collections.abc import Sequence

from factdb.datasheets.imported import machine_name
from factdb.extraction.against_store import Known
from factdb.extraction.readings import Read
from factdb.facts.claim import lookup_key
from factdb.facts.errors import InputError, quoted
from factdb.files.reading import File, refusal

_MOST_LISTED = 12


def name_of(heading: str, known: Known) -> str:
    """Empty for a heading that gives no name."""
    try:
        return known.named(heading) or machine_name(heading)
    except InputError:
        return ""


def of_machine(reads: Sequence[Read], name: str, known: Known, file: File) -> list[Read]:
    """The figures of the chip of that name, or of the only one."""
    live = [read for read in reads if not read.left_out]
    chosen = _chosen(live, name, known)
    if live and not chosen:
        names = list(dict.fromkeys(filter(None, (name_of(r.entry.heading, known) for r in live))))
        listed = ", ".join(names[:_MOST_LISTED]) + ", ..." * (len(names) > _MOST_LISTED)
        cause = f"has several chips, and none is {quoted(name)}: give --machine one of {listed}"
        raise refusal(file, f"{cause}. To rename it, edit `machine` in the datasheet that you get")
    return [_named(read) for read in reads if read.entry.heading in chosen or not live]


def _chosen(reads: Sequence[Read], name: str, known: Known) -> list[str]:
    key = lookup_key(machine_name(name))
    headings = list(dict.fromkeys(read.entry.heading for read in reads))
    same = [each for each in headings if name_of(each, known) and known.is_same(each, name)]
    if same:
        return [each for each in same if lookup_key(machine_name(each)) == key] or same
    in_cells = {read.entry.heading for read in reads if read.entry.is_named}
    guessed = [each for each in headings if each not in in_cells]
    return next((each for each in (headings, guessed) if len(each) == 1), [])


def _named(read: Read) -> Read:
    """Among several columns with no header, a name still does not say which is meant."""
    if read.entry.is_unnamed:
        return read
    return read._replace(doubts=tuple(each for each in read.doubts if not each.is_about_chip))
