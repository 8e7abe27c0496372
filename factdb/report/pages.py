"""A result as one web page that needs no other file."""

from base64 import b64encode
from typing import NamedTuple

from factdb.report.canvas import PRIVATE_BANNER, Panel, rendered
from factdb.report.document import Document
from factdb.report.markup import render
from factdb.report.plots import Result, panels


class Picture(NamedTuple):
    title: str
    note: str
    address: str


def picture(panel: Panel, svg: bytes) -> Picture:
    return Picture(panel.title, panel.note, f"data:image/svg+xml;base64,{b64encode(svg).decode()}")


def result_page(result: Result, document: Document, revision: int, private: bool = False) -> str:
    """It shows all that the result holds, under a banner if that is `private`."""
    drawn = (panel for row in panels(result) for panel in row)
    pictures = [picture(each, rendered([[each]], "svg", private=private)) for each in drawn]
    banner = PRIVATE_BANNER if private else None
    return render("result", document=document, pictures=pictures, revision=revision, banner=banner)
