"""The expected cost of many timed rows, as a function of one fit's parameters."""

from typing import Any

import numpy as np

from factdb.calibration.groups import Group
from factdb.calibration.least_squares import stacked
from factdb.facts.errors import InputError
from factdb.facts.fact import Fact
from factdb.machine.machine import Machine
from factdb.ops.first_token import Wait
from factdb.ops.forms import FORMS
from factdb.ops.operation import Fit, FitForm, FitKey, FitRecord, Values
from factdb.ops.runtime import RuntimeForm
from factdb.pricing.arrays import Floats
from factdb.pricing.binding import evaluate, lone_prefill
from factdb.pricing.estimator import FitEstimator, Likely, NoFitError, side_by_side
from factdb.workloads.model_workload import ModelWorkload
from factdb.workloads.program import stages_on


class _Unfitted(FitEstimator):
    """For a kernel's own fit, which is yet to be found."""

    def __init__(self, machine: Machine, profile: str, form: FitForm) -> None:
        super().__init__(machine, machine, profile)
        self._form = form

    def has(self, form: FitForm) -> bool:
        return form is self._form

    def nearest(self, form: FitForm, key: FitKey) -> Fit | None:
        blank = Fit(self.profile, form.family, form, key, {}, (), FitRecord(), ())
        return blank if self.has(form) else None

    def values(self, form: FitForm, key: FitKey, exact: bool = True) -> Values:
        return {}


class Prediction:
    """The pricer's own kernels, with like ones stacked so that a trial takes few array steps.

    Each stage of each row has a slot, in which its kernels' times are added up. A runtime
    takes its kernels' fits from `calibrated`: of the families in `built_on`, or all that it may.
    """

    def __init__(
        self,
        group: Group,
        machine: Machine,
        calibrated: Machine,
        profile: str,
        built_on: tuple[str, ...] | None = None,
    ) -> None:
        self._of_runtime = group.is_runtime
        self.estimator: FitEstimator = _Unfitted(machine, profile, group.form)
        self.built_on = built_on or ()
        if isinstance(group.form, RuntimeForm):
            self.estimator = FitEstimator(machine, calibrated, profile)
            if built_on is None:
                self.built_on = tuple(
                    f for f in group.form.builds_on if self.estimator.has(FORMS[f])
                )
        alike: dict[Any, list[tuple[Likely, Any]]] = {}
        stages, sizes, rows, slots = [], [], 0, 0
        for batch in group.batches:
            count = len(batch.places)
            for stage in stages_on(batch.work, machine):
                try:
                    kernels = list(self.estimator.kernels(stage, self.built_on))
                except NoFitError as lack:
                    raise InputError(str(lack)) from None
                for kernel in kernels:
                    kind = (
                        type(kernel.cost),
                        kernel.other_requests,
                        kernel.overlaps,
                        kernel.is_on_links,
                    )
                    alike.setdefault(kind, []).append((kernel, slots + np.arange(count)))
                of_rows = rows + np.arange(count)
                stages.append({"row": of_rows, "repeat": stage.repeat, "overlap": stage.overlap})
                sizes.append(count)
                slots += count
            rows += count
        self._slots = stacked(stages, sizes)
        self._stacks = [_stack(each) for each in alike.values()]

    def has_any(self, field: str) -> bool:
        return any(np.any(getattr(kernel.cost, field, 0)) for kernel, _ in self._stacks)

    def __call__(self, values: dict[str, float] | None) -> Floats:
        """With `None`, a runtime's kernels count alone."""
        slots = self._slots
        own, links = np.zeros((2, len(slots["row"])))
        for kernel, places in self._stacks:
            if self._of_runtime:
                seconds = kernel.seconds(values)
            else:
                seconds = kernel._replace(cost=kernel.cost._replace(fit=values)).seconds(None)  # type: ignore[attr-defined]
            total = links if kernel.is_on_links else own
            total += np.bincount(places, seconds, len(total))
        each = np.where(slots["overlap"], side_by_side(own, links, values), own + links)
        return np.asarray(np.bincount(slots["row"].astype(int), slots["repeat"] * each), float)


def waits(group: Group, machine: Machine) -> tuple[Wait, tuple[Fact[Any], ...]]:
    """What each row's first token waits for, and the rates that it was worked out from."""
    found = []
    rates: dict[str, Fact[Any]] = {}
    for timed in group.timed:
        work = timed.batch.work
        assert isinstance(work, ModelWorkload)
        step = evaluate(work, machine, group.profile)
        alone = lone_prefill(work, step, machine)
        if step.estimate.seconds is None or alone is None or alone.estimate.seconds is None:
            raise InputError("needs a fit of the time per token, and has none")
        found.append(Wait(step.expected_s, alone.expected_s, timed.sizes["batch"]))
        rates |= {
            term: machine.fact(term) for fit in step.estimate.fits[:1] for term in fit.record.peaks
        }
    return group.column(found), tuple(rates.values())


def _stack(kernels: list[tuple[Likely, Any]]) -> tuple[Likely, Any]:
    sizes = [len(places) for _, places in kernels]
    cost = stacked([kernel.cost for kernel, _ in kernels], sizes)
    times = stacked([kernel.times for kernel, _ in kernels], sizes)
    places = np.concatenate([places for _, places in kernels])
    return kernels[0][0]._replace(cost=cost, times=times), places
