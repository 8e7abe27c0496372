"""Measures how wrong a form's fits are at each distance, by holding that very thing out."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from factdb.calibration.fitting import Problem, Solution
from factdb.calibration.prediction import Prediction
from factdb.calibration.solving import Values, held_out, without_each
from factdb.calibration.validation import error_percentiles
from factdb.facts.errors import InputError
from factdb.facts.grouping import grouped
from factdb.ops import matmul
from factdb.ops.evidence import Evidence, Spread
from factdb.ops.forms import FORMS
from factdb.ops.operation import Fit, FitForm, FitRecord
from factdb.ops.runtime import TRAIN, RuntimeForm

# Fewer timings than this say too little of the one in ten that a range may miss.
_LEAST_TIMINGS = 10
# With fewer families than this, what is left when one is held out is too narrow to fit on.
_LEAST_FAMILIES = 3
# The spread of the values that a form's fits share, on a machine that was held out of them.
SHARED = f"{Evidence.other_machine}, from all"


class Trial(NamedTuple):
    """Estimates of timings that the fit did not see, at the distance that `name` gives."""

    name: str
    estimated: Any
    measured: Any


def spread_of(estimated: Any, measured: Any, share_below: float) -> Spread | None:
    if len(measured) < _LEAST_TIMINGS:
        return None
    # This method's ends hold nine in ten of new timings, where the usual one holds fewer.
    ends = np.quantile(measured / estimated, [share_below, share_below + 0.9], method="weibull")
    return Spread(
        *(round(float(each), 4) for each in (*ends, *error_percentiles(estimated, measured)))
    )


def pooled(trials: Iterable[Trial], form: FitForm) -> dict[str, Spread]:
    found = {}
    for name, some in grouped((str(trial.name), trial) for trial in trials).items():
        estimated, measured = (np.concatenate([t[place] for t in some]) for place in (1, 2))
        known = ~np.isnan(estimated)
        if spread := spread_of(estimated[known], measured[known], form.share_below):
            found[name] = spread
    return found


def far_trials(problems: Sequence[Problem], solutions: Sequence[Solution]) -> Iterator[Trial]:
    """Those of one form's problems, at every distance that their timings can show."""
    values = Values([each.values for each in solutions])
    if problems[0].group.timed[0].model:
        estimates = held_out(problems, _model_labels(problems))
        for problem, estimated in zip(problems, estimates, strict=True):
            yield Trial(Evidence.other_model, estimated, problem.group.measured)
    for target, rest in _without(problems, "profile", values):
        yield from _from_other_engines(target, problems, rest)
    for target, rest in _without(problems, "machine", values):
        yield from _from_other_machines(target, problems, rest)
    for target in problems:
        yield from _from_other_key(target, problems, values)


def _model_labels(problems: Sequence[Problem]) -> list[Any]:
    """A family is the first word of a model's name, as in llama or qwen."""
    names = {each.model for problem in problems for each in problem.group.timed}
    families = {name: re.split("[^a-z]", name.lower().rpartition("/")[2])[0] for name in names}
    by_family = len(set(families.values())) >= _LEAST_FAMILIES
    places = {family: place for place, family in enumerate(sorted(set(families.values())))}
    return [
        problem.group.column(
            places[families[each.model]] if by_family else each.sizes["parameters"]
            for each in problem.group.timed
        )
        for problem in problems
    ]


def _without(
    problems: Sequence[Problem], what: str, values: Values
) -> Iterator[tuple[Problem, Values]]:
    """Each problem, with fits that saw nothing of its machine or profile."""
    if not problems[0].group.form.pull:
        yield from ((problem, values) for problem in problems)
        return
    labels = [np.full(len(p.group.measured), getattr(p.group, what)) for p in problems]
    for out, rest in without_each(problems, labels):
        yield from ((p, rest) for p, rows in zip(problems, out, strict=True) if rows.any())


def _from_other_engines(
    target: Problem, problems: Sequence[Problem], values: Values
) -> Iterator[Trial]:
    own = target.group
    for other, theirs in zip(problems, values.each, strict=True):
        group = other.group
        if (group.machine, group.fit) == (own.machine, own.fit) and group.profile != own.profile:
            yield Trial(Evidence.other_engine, target.predict(theirs), own.measured)


def _from_other_machines(
    target: Problem, problems: Sequence[Problem], values: Values
) -> Iterator[Trial]:
    own = target.group
    if values.shared:
        yield Trial(SHARED, target.predict(values.shared), own.measured)
    for other, theirs in zip(problems, values.each, strict=True):
        group = other.group
        if (group.profile, group.fit) == (own.profile, own.fit) and group.machine != own.machine:
            try:
                yield Trial(
                    Evidence.other_machine, target.predicted_like(other)(theirs), own.measured
                )
            except InputError:
                continue  # That machine lacks the fit of a kernel that these runs need.


def _from_other_key(
    target: Problem, problems: Sequence[Problem], values: Values
) -> Iterator[Trial]:
    """The fit that would stand in if the profile had none for these types or ranks."""
    own, key = target.group, target.group.timed[0].key
    rivals = [
        Fit(
            p.group.profile,
            p.group.fit,
            own.form,
            p.group.key,
            theirs,
            (),
            FitRecord(len(p.group.measured)),
            (),
        )
        for p, theirs in zip(problems, values.each, strict=True)
        if p.group[:2] == own[:2] and p.group.fit != own.fit
    ]
    if fit := max(rivals, key=lambda each: own.form.nearness(each, key, True), default=None):
        estimated = target.predict(own.form.standing_in(fit, key))
        yield Trial(own.form.distance(fit, key), estimated, own.measured)


def other_kind_trials(solved: Sequence[tuple[Problem, Solution]]) -> Iterator[Trial]:
    """A machine's fit of one kind of inference run, on its runs of the other kind."""
    inference = [each for each in solved if each[0].group.form is not TRAIN]
    for target, _ in inference:
        for other, solution in inference:
            if (
                other.group.machine == target.group.machine
                and other.group.form is not target.group.form
            ):
                yield Trial(
                    Evidence.other_fit, target.predict(solution.values), target.group.measured
                )


def kernels_alone(problem: Problem) -> tuple[Any, set[str]]:
    """Whole runs as their kernels' fits would have them, and the profiles of the matmul fits."""
    group, machine = problem.group, problem.machine
    assert isinstance(group.form, RuntimeForm)
    try:
        predict = Prediction(group, machine, machine, group.profile, tuple(FORMS))
        used = {fit.profile for fit in predict.estimator.fits.values() if fit.form is matmul.FORM}
    except InputError:
        used = set()
    return (predict(None) if used else np.full(len(group.measured), np.nan)), used
