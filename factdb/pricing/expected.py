"""The expected cost: what a named software stack should take, from fits to measurements."""

from collections.abc import Sequence
from math import nan
from typing import Any, NamedTuple

from factdb.facts.arithmetic import Amount, known, larger, some
from factdb.facts.json_form import json_object
from factdb.machine.machine import Machine
from factdb.ops import matmul
from factdb.ops.evidence import Evidence, kernels_only
from factdb.ops.operation import Fit
from factdb.ops.runtime import is_runtime
from factdb.ops.stage import Stage, unknown_operators
from factdb.pricing.caveats import RAISED, assumptions, outside, unlike
from factdb.pricing.choosing_fits import default_profile, runtime_fit
from factdb.pricing.estimator import FitEstimator, Likely, NoFitError, StageEstimate
from factdb.pricing.floor import Timed, operator_needs
from factdb.pricing.ranges import Trust, fit_distances, model_distances, trust_in
from factdb.pricing.stored_fits import calibration_of
from factdb.pricing.sustained import Sustained, at_sustained_rates, stated_profiles


class Expected(NamedTuple):
    """`seconds` is `None`, with the `reason`, where there is no fit to give it.

    `evidence` says how far the question is from what was measured. `low_s` to `high_s` is meant to
    hold nine real runs in ten. The range and the errors come from timings that were held out at
    that same distance, and are `None` where there were none. Work with a prompt has a range for its
    first token too.
    """

    seconds: Amount | None
    profile: str | None = None
    median_error: float | None = None
    p90_error: float | None = None
    like: str | None = None
    fits: tuple[Fit, ...] = ()
    assumes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    reason: str | None = None
    low_s: float | None = None
    high_s: float | None = None
    evidence: str | None = None
    first_token_low_s: float | None = None
    first_token_high_s: float | None = None

    def to_dict(self) -> dict[str, Any]:
        fits = [
            json_object(fit, "profile", fit=fit.name, parameters=fit.values)
            | json_object(fit.facts[0], "source")
            for fit in self.fits
        ]
        return json_object(self, ..., fits=fits)


class Estimate(NamedTuple):
    """The expected cost as it was worked out. `described` says how far it can be trusted, which
    takes longer than the sum, and so waits until it is asked for."""

    seconds: Amount | None
    profile: str | None = None
    reason: str | None = None
    stages: Sequence[StageEstimate] = ()
    estimator: FitEstimator | None = None
    like: Machine | None = None
    below_floor: Amount = False
    timed: Timed | None = None
    sustained: Sustained | None = None

    @property
    def fits(self) -> tuple[Fit, ...]:
        """A runtime's comes first."""
        runtimes = {each.runtime.name: each.runtime for each in self.stages if each.runtime}
        return *runtimes.values(), *(self.estimator.fits.values() if self.estimator else ())

    @property
    def lacks_runtime(self) -> bool:
        """Whether there is no cost, or a model's is of its kernels alone."""
        return self.seconds is None or any(s.stage.runtime and not s.runtime for s in self.stages)

    @property
    def stand_ins(self) -> list[str]:
        return self.estimator.stand_ins if self.estimator else []

    def out_of_range(self, trust: Trust) -> list[str]:
        main = _main_fit(self.stages, self.fits)
        if main is None:
            return list(dict.fromkeys(unlike(self.stages, self.fits)))
        return list(dict.fromkeys(outside(self.stages, main, not trust.evidence.is_same)))

    def described(self) -> Expected:
        if self.seconds is None:
            return Expected(None, self.profile, reason=self.reason)
        fits, main, trust = self.fits, _main_fit(self.stages, self.fits), self.trust()
        errors: tuple[float | None, ...] = trust.spread[2:] if trust.spread else (None, None)
        # A fit that was stored without spreads still has its errors on its own settings.
        if main and trust.evidence.is_same and not trust.spread:
            errors = main.record.median_error, main.record.p90_error
        assumes = (
            *(self.sustained.assumes() if self.sustained else ()),
            *assumptions(fits, self.profile, self.like, trust),
            *[RAISED] * some(self.below_floor),
        )
        low, high = self._around(trust)
        return Expected(
            self.seconds,
            self.profile,
            median_error=errors[0],
            p90_error=errors[1],
            like=self.like.machine if self.like else None,
            fits=fits,
            assumes=assumes,
            warnings=tuple(dict.fromkeys([*self.stand_ins, *self.out_of_range(trust)])),
            low_s=known(low),
            high_s=known(high),
            evidence=str(trust.evidence),
        )

    def range(self) -> tuple[Amount, Amount]:
        """Its ends, which are NaN where there is none."""
        return (nan, nan) if self.seconds is None else self._around(self.trust())

    def _around(self, trust: Trust) -> tuple[Amount, Amount]:
        return trust.around(self.seconds, self.timed.floor_s if self.timed else 0.0)

    def trust(self) -> Trust:
        if self.estimator is None:
            return Trust(Evidence.sustained)
        fits, is_borrowed = self.fits, self.like is not None
        main, run = _main_fit(self.stages, fits), self.stages and self.stages[0].stage.runtime
        if main is None:
            base = next((fit for fit in fits if fit.form is matmul.FORM), None)
            if not (base and run and all(each.stage.runtime for each in self.stages)):
                return Trust(Evidence.kernels)
            distances = [
                kernels_only(run.form.family),
                *fit_distances(base, base.profile, is_borrowed),
            ]
            return trust_in(base, distances, Evidence.kernels, {})
        distances = list(fit_distances(main, self.profile, is_borrowed))
        if run and is_runtime(main):
            distances += model_distances(main, run)
            distances += [Evidence.other_fit] * (not run.is_timed_by(main))
            return trust_in(main, distances, Evidence.same_model, run.sizes())
        sizes = _kernels_of(self.stages)[0].operation.sizes()
        return trust_in(main, distances + self.estimator.distances, Evidence.same_kernel, sizes)


def estimate(timed: Timed, machine: Machine, profile: str | None, like: Machine | None) -> Estimate:
    """With `like`, that machine's fits are applied to this one's peaks."""
    if unknown := unknown_operators(timed.stages):
        return Estimate(None, reason=f"needs {', '.join(operator_needs(unknown))}")
    fitted = _fitted(timed, machine, profile, like)
    if fitted.seconds is not None or like:
        return fitted
    return _from_sustained(timed, machine, profile) or fitted


def _from_sustained(timed: Timed, machine: Machine, profile: str | None) -> Estimate | None:
    names, default = stated_profiles(machine), calibration_of(machine).default
    if profile is not None and profile not in names:
        return None
    for name in [profile] if profile else dict.fromkeys([default, None, *names]):
        if found := at_sustained_rates(timed.stages, machine, name):
            seconds, below = larger(found.seconds, timed.floor_s), found.seconds < timed.floor_s
            return Estimate(seconds, name, below_floor=below, timed=timed, sustained=found)
    return None


def _fitted(timed: Timed, machine: Machine, profile: str | None, like: Machine | None) -> Estimate:
    stages, calibrated = timed.stages, like or machine
    calibration = calibration_of(calibrated)
    if not calibration.fits:
        stale = list(calibration.stale.values())[:1]
        return Estimate(None, reason="; ".join(["needs a calibration", *stale]))
    profile = profile or default_profile(stages, machine, calibrated)
    if profile is None or profile not in calibration.profiles:
        names = sorted({*calibration.profiles, *stated_profiles(calibrated)})
        reason = f"needs a calibration with {profile}; it has {', '.join(names)}"
        return Estimate(None, profile, reason)
    return from_nearest_fits(timed, machine, profile, like)


def from_nearest_fits(
    timed: Timed, machine: Machine, profile: str, like: Machine | None
) -> Estimate:
    """Other profiles' fits stand in for all that this one lacks."""
    stages, floor, calibrated = timed.stages, timed.floor_s, like or machine
    rates = machine if like else machine.remember(_with_achieved)
    estimator = FitEstimator(rates, calibrated, profile)
    try:
        found = [_of_stage(stage, estimator) for stage in stages]
        seconds = sum(each.stage.repeat * each.seconds for each in found)
    except NoFitError as lack:
        return Estimate(None, profile, str(lack))
    except OverflowError:
        return Estimate(None, profile, "the work is too large for any fit")
    raised, below = larger(seconds, floor), seconds < floor
    return Estimate(raised, profile, None, found, estimator, like, below, timed)


def _of_stage(stage: Stage, estimator: FitEstimator) -> StageEstimate:
    runtime = None
    if stage.runtime:
        # Only these three choose the fit, and the sizes that follow them may be arrays.
        model = stage.runtime[:3]
        runtime = estimator.calibrated.remember(runtime_fit, estimator.profile, *model)
    kernels = estimator.kernels(stage, runtime.record.kernels if runtime else None)
    return StageEstimate(stage, list(kernels), runtime)


def _with_achieved(machine: Machine) -> Machine:
    """Where a peak is undeclared, the rate that the machine's fits were taken as shares of."""
    fits = sorted(calibration_of(machine).fits, key=lambda fit: fit.standing)
    rates = {term: rate for fit in fits for term, rate in fit.record.achieved.items()}
    lacking = {term: rate for term, rate in rates.items() if machine.fact(term).is_gap}
    if not lacking:
        return machine
    from factdb.machine.assumption import assume

    return assume(machine, lacking)


def _main_fit(stages: Sequence[StageEstimate], fits: Sequence[Fit]) -> Fit | None:
    """The fit to timings of just such work: whole runs of a model, or one operation alone."""
    if stages and all(each.runtime and each.runtime is stages[0].runtime for each in stages):
        return stages[0].runtime
    kernels = _kernels_of(stages)
    if len(kernels) != 1 or not fits:
        return None
    operation = kernels[0].operation
    is_own = fits[0].form is operation.form or kernels[0].is_on_links
    return fits[0] if is_own and operation.is_as_timed else None


def _kernels_of(stages: Sequence[StageEstimate]) -> list[Likely]:
    return [kernel for each in stages for kernel in each.kernels]
