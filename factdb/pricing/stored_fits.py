"""Fits as the store keeps them.

Each parameter is a claim on the term `sustained.PROFILE.FIT.PARAMETER`. The record of the timings
is in the details of its source.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from math import isclose
from typing import Any, NamedTuple

from factdb.facts.fact import Fact
from factdb.facts.terms import DEFAULT_PROFILE, Term, find_term, unknown_term
from factdb.machine.machine import Machine
from factdb.ops import first_token, matmul
from factdb.ops.forms import FORMS
from factdb.ops.operation import Fit, FitForm, FitKey, FitRecord, Parameter
from factdb.ops.runtime import Runtime, RuntimeForm
from factdb.pricing.fit_records import read_record

PROFILE = r"[\w.+-]{1,60}"
_BASIC = "matmul", "collective"
# How far a fact may move under a fit. A rate may be rounded anew. A cache's size scales no
# efficiency, so its MB may become the MiB that a device reports.
_ROUNDING, _CACHE_SLACK = 0.005, 0.06


class FitTerm(NamedTuple):
    profile: str
    name: str
    form: FitForm
    key: FitKey
    parameter: Parameter


def fit_term(profile: str, name: str, parameter: str) -> str:
    return f"sustained.{profile}.{name}.{parameter}"


@lru_cache(maxsize=256)
def is_profile(text: str) -> bool:
    return re.fullmatch(PROFILE, text) is not None


@lru_cache(maxsize=4096)
def read_fit_term(term: str) -> FitTerm | None:
    """What a term says of its fit, if it is a parameter of one."""
    fit, _, parameter = term.rpartition(".")
    return _parameters_of(fit).get(parameter)


@lru_cache(maxsize=1024)
def _parameters_of(fit: str) -> dict[str, FitTerm]:
    """Of `sustained.PROFILE.FIT`. A profile may have dots in it, so each split is tried."""
    first, *words = fit.split(".")
    found: dict[str, FitTerm] = {}
    for place in range(1, len(words)) if first == "sustained" else ():
        form, profile = FORMS.get(words[place]), ".".join(words[:place])
        key = form.read_key(words[place + 1 :]) if form else None
        if form and key is not None and is_profile(profile):
            name = ".".join(words[place:])
            for each in form.parameters:
                found.setdefault(each.name, FitTerm(profile, name, form, key, each))
    return found


def checked_term(name: str) -> Term:
    """As `find_term`, but a fit's term must name a known parameter, and has its meaning."""
    term = find_term(name)
    if read := read_fit_term(name):
        return term._replace(meaning=read.parameter.meaning)
    if term.is_sustained and term.generous is None and name != DEFAULT_PROFILE:
        raise unknown_term(name)
    return term


class Calibration(NamedTuple):
    """A machine's fits. `stale` says why each that no longer holds was set aside, by family."""

    fits: tuple[Fit, ...]
    stale: dict[str, str]
    default: str | None

    @property
    def profiles(self) -> list[str]:
        return sorted({fit.profile for fit in self.fits})

    def choose_profile(self, suits: Callable[[Fit], bool], run: Runtime | None) -> str | None:
        """The machine's default, else the latest calibrated, else one that was measured here, else
        one that saw the run's model, else that with the most models, or rows of this work or of
        basic kernels, else the best fitted."""
        suited = [fit for fit in self.fits if suits(fit)]

        def merit(profile: str) -> tuple[Any, ...]:
            own = [fit for fit in suited if fit.profile == profile]
            every = (f for f in self.fits if f.profile == profile and f.family in _BASIC)
            rows = [sum(fit.record.rows for fit in fits) for fits in (own, every)]
            error = max(fit.record.median_error or 0 for fit in own)
            standing = max((fit.standing, not fit.record.lent_by) for fit in own)
            models = len({model for fit in own for model in fit.record.models})
            has_seen = run is not None and any(map(run.was_seen_by, own))
            return profile == self.default, standing, has_seen, models, rows, -error

        return max(sorted({fit.profile for fit in suited}), key=merit, default=None)


def calibration_of(machine: Machine) -> Calibration:
    return machine.remember(_read_calibration)


def _read_calibration(machine: Machine) -> Calibration:
    fits, stale = [], {}
    for fit in _whole_fits(machine):
        family = fit.form.family
        if moved := _moved(machine, fit.record):
            stale[family] = f"its {family} calibration rests on {moved}, which differs here"
        else:
            fits.append(fit)
    # A lent fit never goes stale, but it is of no use without the matmul fits under it.
    if not any(fit.form is matmul.FORM for fit in fits):
        fits = [fit for fit in fits if not (fit.record.lent_by and _needs_matmuls(fit))]
    marked = [fact for fact in machine.variants.get(DEFAULT_PROFILE, {}).values() if fact.value]
    default = max(marked, key=lambda fact: _standing(machine, fact), default=None)
    return Calibration(tuple(fits), stale, default.reading.profile if default else None)


def _needs_matmuls(fit: Fit) -> bool:
    is_built = isinstance(fit.form, RuntimeForm) and matmul.FORM.family in fit.record.kernels
    return is_built or fit.form is first_token.FORM


def _whole_fits(machine: Machine) -> Iterator[Fit]:
    """Those that have every parameter that they need."""
    groups: dict[tuple[str, str], list[tuple[FitTerm, Fact[Any]]]] = {}
    for term, fact in machine.chosen.items():
        if fact.is_declared and (read := read_fit_term(term)):
            groups.setdefault(read[:2], []).append((read, fact))
    for _, claimed in sorted(groups.items()):
        needed = sum(not each.optional for each in claimed[0][0].form.parameters)
        if needed == sum(not term.parameter.optional for term, _ in claimed):
            yield _fit(machine, claimed)


def _fit(machine: Machine, claimed: Sequence[tuple[FitTerm, Fact[Any]]]) -> Fit:
    """An older fit that was chosen over a newer one must not take its optional parameters."""
    profile, name, form, key, _ = claimed[0][0]
    needed = (fact.source for term, fact in claimed if not term.parameter.optional)
    source = next((each for each in needed if each and each.details), None)
    own = [(t, fact) for t, fact in claimed if not t.parameter.optional or fact.source == source]
    facts, stored = tuple(fact for _, fact in own), {t.parameter.name: f.value for t, f in own}
    parameters = (each for each in form.parameters if each.name in stored)
    values = {p.name: min(p.high, max(p.low, stored[p.name] or 0)) for p in parameters}
    standing = max(_standing(machine, fact) for fact in facts)
    return Fit(profile, name, form, key, values, facts, read_record(source), standing)


def _standing(machine: Machine, fact: Fact[Any]) -> tuple[Any, ...]:
    """A machine's own fits come first, and a user's before the catalogue's, which has no order."""
    decision = fact.decision
    return -machine.depth(fact), decision.weight if decision and decision.is_by_user else (0, 0)


def _moved(machine: Machine, record: FitRecord) -> str | None:
    """A fact that the fit was measured against and that has changed. An assumed one is a question
    about the same software on other hardware, so the efficiencies carry over to it."""
    for term, then in record.peaks.items():
        if fact := machine.chosen.get(term):
            numbers = type(then) in (int, float) and type(fact.value) in (int, float)
            slack = _CACHE_SLACK if term == "cache.capacity" else _ROUNDING
            same = isclose(then, fact.value or 0, rel_tol=slack) if numbers else then == fact.value
            if not (same or fact.assumed or (fact.clocked and machine.fact("clock").assumed)):
                return term
    peaks = map(machine.fact, record.achieved)
    return next((fact.term for fact in peaks if not (fact.is_gap or fact.assumed)), None)
