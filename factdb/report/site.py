"""The static site of a store: its lists of machines, terms and sources, and each machine's page."""

from collections.abc import Callable, Sequence
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

from factdb.api import Store
from factdb.datasheets.exporting import left_out_text
from factdb.facts.claim import checked_machine_name
from factdb.facts.json_form import json_fields
from factdb.facts.terms import term_order, terms
from factdb.files.outputs import write_file
from factdb.files.reading import File, refusal
from factdb.report.answers import standing_text
from factdb.report.canvas import quick_svg
from factdb.report.facts import marks_text, origin_text, printed_text, value_text
from factdb.report.machine_page import MARKS, MachinePage, machine_page
from factdb.report.markup import render
from factdb.report.pages import Picture, picture
from factdb.report.publishing import Publication, publication
from factdb.report.roofline import Roofline, machine_roofline, roofline_panel
from factdb.report.side_by_side import terms_of
from factdb.report.sources_page import STATES, outcome_text, source_anchor, sources_page
from factdb.verification.outcomes import Outcomes, outcomes

# How a later report knows which files it may replace or remove.
_SIGNATURE = b'<meta name="generator" content="factdb report">'
_LISTS = "index", "side-by-side", "coverage", "sources"
_USUAL_COLUMNS = {
    "roof.matrix.bf16": "bf16 matrix",
    "roof.matrix.fp8": "fp8 matrix",
    "dram.bandwidth": "DRAM rate",
    "dram.capacity": "DRAM size",
    "link.bandwidth": "links, one way",
    "power": "power",
}


@json_fields()
class Site(NamedTuple):
    """What a report wrote. `removed` are an earlier report's pages that no longer belong."""

    home: Path
    revision: int
    machines: int
    files: tuple[Path, ...]
    removed: tuple[Path, ...]
    warnings: tuple[str, ...]


def write_site(
    store: Store,
    folder: File,
    *,
    include_private: bool = False,
    documents: File | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> Site:
    """Write the site of a store's revision. Every page is made before the first is written.

    Claims are verified against the folder of `documents`, if there is one.
    """
    root = Path(folder)
    with publication(store, include_private) as shown:
        names = list(map(checked_machine_name, shown.names))
        paths = [root / f"{name}.html" for name in _LISTS]
        paths += [root / "machines" / f"{name}.html" for name in names]
        for path in paths:
            if _is_ours(path) is False:
                raise refusal(
                    path, "is not from an earlier report: move it, or name another folder"
                )
        machines = list(map(machine_page, shown.published))
    found = outcomes([each.machine for each in machines], shown.revision, documents)
    pages = _pages(shown, machines, found, progress)
    # A page left over from a report with --include-private would give its machine away.
    stale = sorted(filter(_is_ours, {*(root / "machines").glob("*.html")} - {*paths}))
    for path in stale:
        path.unlink()
    for path, page in zip(paths, pages, strict=True):
        write_file(path, page)
    warnings = (*_warnings(shown), *found.warnings)
    return Site(paths[0], shown.revision, len(names), tuple(paths), tuple(stale), warnings)


def _is_ours(path: Path) -> bool | None:
    """`None` where there is no such file."""
    try:
        with path.open("rb") as stream:
            return _SIGNATURE in stream.read(1024)
    except FileNotFoundError:
        return None
    except (OSError, ValueError) as error:
        raise refusal(path, f"cannot be written: {getattr(error, 'strerror', error)}") from None


def _warnings(shown: Publication) -> tuple[str, ...]:
    hidden = shown.hidden_machines, shown.hidden_claims
    return (left_out_text(*hidden),) if any(hidden) else ()


def _pages(
    shown: Publication,
    machines: Sequence[MachinePage],
    found: Outcomes,
    progress: Callable[[int, int], None] | None,
) -> list[str]:
    """In the order of `_LISTS`, and then of the machines."""
    page = partial(render, site=shown, revision=shown.revision, **_wording(found))
    # Variants of one chip share their roofline, which is most of a page's cost.
    drawn = cache(_drawn)
    names, pages = set(shown.names), []
    for done, each in enumerate(machines, 1):
        roofline = drawn(machine_roofline(each.machine))
        pages.append(page("machine", about=each, roofline=roofline, names=names))
        if progress:
            progress(done, len(names))
    spoken = sorted({term for each in machines for term in each.entries}, key=term_order)
    columns = list(dict.fromkeys([*_USUAL_COLUMNS, *spoken]))
    assembled = [each.machine for each in machines]
    return [
        page("catalogue", machines=machines, terms=columns, usual=_USUAL_COLUMNS),
        page("side-by-side", machines=machines, terms=terms_of(assembled)),
        page("coverage", machines=machines, terms=_covered(spoken)),
        page("sources", sources=sources_page(assembled, found), states=STATES),
        *pages,
    ]


def _drawn(roofline: Roofline) -> Picture:
    panel = roofline_panel(roofline)
    return picture(panel, quick_svg(panel))


def _wording(found: Outcomes) -> dict[str, object]:
    """What the templates use to put facts into words."""
    return {
        "marks": MARKS,
        "marks_text": partial(marks_text, with_direction=False),
        "origin_text": origin_text,
        "outcome_text": partial(outcome_text, found),
        "printed": printed_text,
        "source_anchor": source_anchor,
        "standing_text": standing_text,
        "value_text": value_text,
    }


def _covered(spoken: Sequence[str]) -> list[str]:
    """The core terms, and each chip-wide roof that some machine speaks of."""
    roofs = {term for term in spoken if term.startswith("roof.") and not term.endswith(".site")}
    return sorted(roofs | {term.name for term in terms() if term.core}, key=term_order)
