"""Speculative decoding: a step verifies some drafted tokens, and yields more than one."""

from collections.abc import Iterator
from typing import Any

from factdb.facts.arithmetic import Amount
from factdb.facts.errors import InputError, quoted
from factdb.facts.units import parse_count, parse_share
from factdb.machine.machine import Machine
from factdb.models.model import Model
from factdb.ops.attention import MOST_DRAFTED
from factdb.ops.stage import Stage
from factdb.workloads.forward import Forward
from factdb.workloads.inference import Inference
from factdb.workloads.workload import option


def _parse_drafted(value: object) -> int:
    if (count := parse_count(value, 0)) > MOST_DRAFTED:
        raise InputError(f"{quoted(value)} is more than {MOST_DRAFTED} tokens")
    return count


def _parse_draft(value: Any) -> Model:
    from factdb.models.finding import model

    return value if isinstance(value, Model) else model(value)


def draft_tokens_option() -> Any:
    return option(_parse_drafted, "N", "Tokens drafted for each verifying step. Default: none.", 0)


def acceptance_option() -> Any:
    about = "The chance that each drafted token is kept, if those before it are: 0.8."
    return option(lambda value: parse_share(value, 0.0), "SHARE", about, None)


def draft_option() -> Any:
    return option(_parse_draft, "MODEL", "The model that drafts. Default: drafting is free.", None)


class Speculating(Inference):
    """A subclass makes the three options, after its own, so released ones keep their places."""

    draft_tokens: int
    acceptance: float | None
    draft: Model | None

    def _settle(self) -> None:
        super()._settle()
        if self.draft_tokens and self.acceptance is None:
            raise InputError("--draft-tokens needs --acceptance, such as 0.8")
        if self._draft:
            # A layout that the draft cannot take is refused now.
            self._drafter()

    @property
    def _draft(self) -> Model | None:
        """A draft model is idle while no tokens are drafted."""
        return self.draft if self.draft_tokens else None

    @property
    def yielded(self) -> float:
        """The mean tokens of a step: its own, and each drafted one before the first wrong one."""
        kept = self.acceptance or 0.0
        return sum(kept**n for n in range(1, self.draft_tokens + 1)) + 1.0

    def _drafter(self) -> "_Drafter":
        """It shares the chips of a pipeline's last stage, and has all its experts on each."""
        shared = {
            name: getattr(self, name) for name in ("tp", "dp", "kv_dtype", "fidelity", "cold")
        }
        try:
            return _Drafter(model=self._draft, **shared)
        except InputError as error:
            raise InputError(f"--draft: {error}") from None

    def _step(self, start: Amount, steps: Amount) -> Forward:
        return self._forward(1 + self.draft_tokens, start, steps)

    def _helpers(self, run: Forward, machine: Machine) -> Iterator[Stage]:
        """A draft's prefill is left out, as it may share the model's own states."""
        if self._draft and run.steps is not None:
            own = run._replace(pooled=run.sequences, tokens=1, together=1)
            for stage in self._drafter().pass_stages(own, machine):
                yield stage._replace(
                    name=f"draft {stage.name}", repeat=stage.repeat * self.draft_tokens
                )

    def _holdings(self, machine: Machine) -> Iterator[tuple[float, Amount]]:
        *others, (weights, each) = super()._holdings(machine)
        yield from others
        if self._draft:
            ((more, cache),) = self._drafter().over(longest=self.length)._holdings(machine)
            weights, each = weights + more, each + cache
        yield weights, each

    def _untimed(self) -> list[str]:
        return [*super()._untimed(), *["speculative decoding"] * bool(self.draft_tokens)]

    def _speculation_assumes(self) -> list[str]:
        if not self.draft_tokens:
            is_idle = self.draft or self.acceptance is not None
            return ["Nothing is drafted, as --draft-tokens is 0."] * bool(is_idle)
        drafting = f"and {self._draft.name} drafts them" if self._draft else "which cost nothing"
        return [
            f"A step verifies {self.draft_tokens} drafted tokens, {drafting}. It yields "
            f"{self.yielded:.3g} tokens, at an acceptance of {self.acceptance:g}."
        ]

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {"draft": self.draft and self.draft.name}


class _Drafter(Inference):
    workload = "draft"
    # It has no option for its length, and is given that of the work that it helps.
    longest: Amount

    @property
    def length(self) -> Amount:
        return self.longest
