"""The sources behind a price, as BibTeX."""

import re
from collections.abc import Iterator, Sequence
from typing import Any
from urllib.parse import quote

from factdb.facts.claim import short_hash
from factdb.facts.fact import Fact
from factdb.facts.grouping import grouped
from factdb.facts.source import Source
from factdb.facts.version import VERSION
from factdb.pricing.price import Price
from factdb.pricing.stored_fits import read_fit_term
from factdb.report.layout import safe

# BibTeX counts braces even after a backslash, so those two are spelt out.
_ESCAPES = str.maketrans(
    {
        **{sign: f"\\{sign}" for sign in "#$%&_"},
        "{": r"\textbraceleft{}",
        "}": r"\textbraceright{}",
        "\\": r"\textbackslash{}",
        "^": r"\textasciicircum{}",
        "~": r"\textasciitilde{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        '"': r"\textquotedbl{}",
        "@": "{@}",
    }
)


def bibtex(price: Price, facts: Sequence[Fact[Any]]) -> str:
    """An entry for each source of `facts`, which may lack those of the price that are private."""
    lines = ["% Some sources of this price are private, and are left out."]
    # A fingerprint would let a private figure be guessed and checked.
    if len(facts) == len(price.evidence):
        lines = [f"% The sources of a price by factdb {VERSION}, fingerprint {price.fingerprint}."]
    if assumed := [fact.term for fact in facts if fact.assumed and not fact.inputs]:
        lines.append(f"% Assumed, with no source: {', '.join(assumed)}.")
    if price.undeclared and len(facts) == len(price.evidence):
        lines.append(f"% Undeclared: {', '.join(price.undeclared)}.")
    cited = grouped((f.source, f) for f in facts if f.source and not (f.assumed or f.is_gap))
    return "\n\n".join(["\n".join(lines), *(_entry(*each) for each in cited.items())]) + "\n"


def _entry(source: Source, facts: Sequence[Fact[Any]]) -> str:
    marks = ["private"] * source.private + ["an assumption"] * (source.kind == "assumption")
    fields = {
        # Inner braces keep a title's capitals, and keep a publisher from being read as people.
        "title": f"{{{_escaped(source.title)}}}",
        "author": source.publisher and f"{{{_escaped(source.publisher)}}}",
        "year": source.date and source.date[:4],
        "date": source.date,
        "url": source.url and quote(source.url, safe="%/:?=&#+,;!*()[]'~"),
        "note": _escaped(f"{'; '.join([*marks, 'cited']).capitalize()} for {_cited(facts)}"),
    }
    body = (f"  {name} = {{{text}}}," for name, text in fields.items() if text)
    return "\n".join((f"@misc{{{_key(source)},", *body, "}"))


def _cited(facts: Sequence[Fact[Any]]) -> str:
    def each() -> Iterator[str]:
        for fact in facts:
            fit = read_fit_term(fact.term)
            what = f"the fit {fit.profile}.{fit.name}" if fit else fact.term
            yield f"{what} ({fact.locator})" if fact.locator else what

    return "; ".join(dict.fromkeys(each()))


def _key(source: Source) -> str:
    """The same in every answer, so that the entries of several can go in one file."""
    words = re.findall("[a-z0-9]+", source.title.lower())[:3]
    return "-".join((*words, short_hash(repr(source.to_dict()), 6)))


def _escaped(text: str) -> str:
    return safe(" ".join(text.split())).translate(_ESCAPES)
