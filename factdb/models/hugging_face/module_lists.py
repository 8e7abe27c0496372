"""Works out from a checkpoint's lists of modules how much of each part is in each format."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

from factdb.facts.errors import InputError, quoted
from factdb.facts.grouping import grouped
from factdb.files.reading import located
from factdb.models.formats import Format, Tally
from factdb.models.hugging_face.keys import Config
from factdb.models.hugging_face.module_names import HEAD, TABLE, Naming, Weight
from factdb.models.hugging_face.module_patterns import Matcher, Pattern, Rule, expression, words

SKIPS = ("modules_to_not_convert", "ignore", "ignored_layers", "exclude_modules", "exclude")
_IN_BLOCK = "modules_in_block_to_quantize"


class Override(NamedTuple):
    """An `entry` under `key` whose modules have a format of their own. `None` is 16 bits."""

    key: str
    entry: str
    rule: Rule
    format: Format | None


class Selection:
    """The modules that the lists skip and target. `targets` is `None` where all linear ones are."""

    def __init__(self, weights: Sequence[Weight], namings: Sequence[Naming]) -> None:
        self._weights = weights
        self._matcher = Matcher(weights, namings)
        self._unmatched: dict[str, list[str]] = {}
        self._own: dict[int, Format | None] = {}
        self._skips: set[int] = set()
        self.targets: set[int] | None = None

    def skip(self, keys: Config, lists: Sequence[str], rule: Rule) -> None:
        self._skips = self._dynamic_skips(keys)
        for key in lists:
            self._skips |= self._find(key, entries(keys, key), rule)

    def override(self, overrides: Sequence[Override], only: bool) -> None:
        """With `only`, nothing else is quantised."""
        for key, entry, rule, own in overrides:
            found = self._find(key, [entry], rule) - self._own.keys()
            # A dynamic rule changes a format, and does not add the head to what is quantised.
            self._own |= dict.fromkeys(found - {HEAD} if key == "dynamic" else found, own)
        if only and self._own.keys() <= {TABLE}:
            raise _nothing_matches(overrides[0].key, (each.entry for each in overrides))

    def target(self, keys: Config, lists: Mapping[str, Sequence[str]], rule: Rule) -> None:
        listed = [entry for each in lists.values() for entry in each]
        in_block = entries(keys, _IN_BLOCK)
        if "Linear" in listed or not (listed or in_block):
            return
        if classes := [target for target in listed if target[:1].isupper()]:
            cause = f"of classes only Linear is understood, not {quoted(classes[0])}"
            raise InputError(f"targets: {cause}")
        found: set[int] = set()
        for key, each in lists.items():
            found |= self._find(key, each, rule, target=True)
        found |= self._find(_IN_BLOCK, in_block, words, target=True) - {HEAD}
        if found <= {TABLE}:
            key = next((key for key in lists if lists[key]), _IN_BLOCK)
            raise _nothing_matches(key, listed + in_block)
        self.targets = found

    def end_format(self, module: int, usual: Format | None) -> Format | None:
        """Of the head or the input table."""
        return None if module in self._skips else self._own.get(module, usual)

    def tally(self, usual: Callable[[str], Format | None]) -> Tally:
        """Of the layers, where `usual` gives a part's format."""
        tally: dict[str, Counter[Format | None]] = defaultdict(Counter)
        for weight in self._weights:
            for found, copies in self._formats(weight.modules, usual(weight.part)).items():
                tally[weight.part][found] += weight.size * copies
        return tally

    def _formats(self, modules: range, usual: Format | None) -> Mapping[Format | None, int]:
        if self.targets is None and not self._skips and not self._own:
            return {usual: len(modules)}
        covered = modules if self.targets is None else self.targets
        return Counter(self.end_format(n, usual if n in covered else None) for n in modules)

    def notes(self) -> list[str]:
        return [
            f"In {key}, these match no matrix that is priced, and change nothing: {_brief(found)}."
            for key, found in self._unmatched.items()
        ]

    def _find(self, key: str, listed: Iterable[str], rule: Rule, target: bool = False) -> set[int]:
        found: set[int] = set()
        with located(key):
            for entry in dict.fromkeys(listed):
                modules = self._matcher.find(entry, rule)
                # The input table is always priced in 16 bits, so to target it has no effect.
                if not modules or (target and modules == {TABLE}):
                    self._unmatched.setdefault(key, []).append(entry)
                found |= modules
        return found

    def _dynamic_skips(self, keys: Config) -> set[int]:
        """GPTQModel's rules skip after `-:`. The first rule that matches a module decides."""
        decided: set[int] = set()
        skips: set[int] = set()
        for rule in keys.table("dynamic").values:
            found = self._find("dynamic", [rule], unsigned)
            if rule.startswith("-:"):
                skips |= found - decided
            decided |= found
        return skips


def _nothing_matches(key: str, listed: Iterable[str]) -> InputError:
    return InputError(
        f"{key}: no matrix of this model type matches {_brief(listed)}, "
        "so what is quantised is not known"
    )


def unsigned(rule: str) -> Pattern:
    return expression(rule[2:] if rule.startswith(("-:", "+:")) else rule)


def entries(keys: Config, key: str) -> list[str]:
    """A list of names, or of lists of them."""
    listed = keys.listed(key) or ()
    found = [one for each in listed for one in (each if isinstance(each, list) else [each])]
    for entry in found:
        if not isinstance(entry, str) or not entry:
            raise InputError(f"{key}: {quoted(entry)} is not a module's name or a pattern")
    return found


def _brief(listed: Iterable[str]) -> str:
    """Lists often repeat an entry for each layer, and the first then speaks for the others."""
    alike = grouped((re.sub(r"(?<=\.)[0-9]+", "", entry), entry) for entry in dict.fromkeys(listed))
    return ", ".join(
        quoted(first) + (f" and {len(rest)} more like it" if rest else "")
        for first, *rest in alike.values()
    )
