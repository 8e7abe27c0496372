"""Checks a term that a user states, in a datasheet, in a table or with `set`.

The registry of terms takes any name of the right shape for a fit's parameter, as only the kinds of
operation know their fits. So a misspelt one is caught here.
"""

from functools import lru_cache

from factdb.facts.errors import InputError, quoted
from factdb.facts.terms import Term, term_hint, unknown_term
from factdb.ops.forms import FORMS
from factdb.pricing.stored_fits import checked_term, read_fit_term

FIT_PARAMETERS = dict.fromkeys(each.name for form in FORMS.values() for each in form.parameters)
# Reading a fit's term takes quadratic time over its words.
_LONGEST = 200


@lru_cache(maxsize=4096)
def stated_term(name: str) -> Term:
    if len(name) > _LONGEST:
        raise unknown_term(name)
    try:
        return checked_term(name)
    except InputError:
        # One at a time, as another reading may take the misspelt word for part of the profile.
        meant = filter(read_fit_term, _respelt(name.split(".")))
        for hint in filter(None, (term_hint(name, [each]) for each in meant)):
            raise InputError(f"unknown term {quoted(name)}{hint}") from None
        raise


def _respelt(words: list[str]) -> list[str]:
    """With another parameter at the end, or another family of fits in place of any one word."""
    changes = [(len(words) - 1, parameter) for parameter in FIT_PARAMETERS]
    changes += [(at, family) for at in range(len(words)) for family in FORMS]
    return [".".join((*words[:at], word, *words[at + 1 :])) for at, word in changes]
