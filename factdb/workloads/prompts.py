"""Inference that starts from prompts: a prefill, a whole generation, and steady serving."""

from dataclasses import dataclass
from functools import partial
from typing import Any

from factdb.facts.arithmetic import Amount, larger, smaller, where
from factdb.facts.errors import InputError
from factdb.facts.units import parse_length
from factdb.models.model import Model
from factdb.ops.runtime import Runtime
from factdb.ops.stage import Stage
from factdb.workloads.forward import (
    Deployment,
    Forward,
)
from factdb.workloads.inference import Inference, adding, timed_operations
from factdb.workloads.model_workload import cp_option, memory_fraction_option
from factdb.workloads.speculation import (
    Speculating,
    acceptance_option,
    draft_option,
    draft_tokens_option,
)
from factdb.workloads.workload import Tokens, option

_PREFILL = (
    "Attention is causal, logits are for the last position only, and every layer runs at every "
    "position."
)
_CACHED = "Each sequence has its own copy of the cached tokens. The last token is always computed."


def _cached_option() -> Any:
    about = "Tokens of each prompt that are in the cache already. Default: none."
    return option(partial(parse_length, least=0), "T", about, 0)


@dataclass(frozen=True, init=False, repr=False, eq=False)
class Prompted(Inference):
    """Inference whose subclasses have the options `prompt` and `cached`."""

    why_impossible = "the batch does not go with the replicas, or more is cached than the prompt"

    def _settle(self) -> None:
        super()._settle()
        prompt, cached = vars(self)["prompt"], vars(self)["cached"]
        # A sweep checks its other options at a prompt of 1, and leaves this to `possible`.
        if cached > prompt > 1:
            raise InputError(f"--cached {cached} is more than --prompt {prompt}")

    def possible(self) -> Amount:
        prompt, cached = vars(self)["prompt"], vars(self)["cached"]
        return where(prompt >= cached, super().possible(), False) if cached else super().possible()

    def _uncached(self) -> tuple[Amount, Amount]:
        """The tokens of a prompt that are computed, and those before them."""
        prompt, cached = vars(self)["prompt"], vars(self)["cached"]
        start = smaller(cached, prompt - 1) if cached else 0
        return prompt - start, start

    def _untimed(self) -> list[str]:
        return [*super()._untimed(), *["cached prefix"] * bool(vars(self)["cached"])]

    def _prefill_assumes(self) -> list[str]:
        return [_PREFILL, *[_CACHED] * bool(vars(self)["cached"])]


@dataclass(frozen=True, init=False)
class Prefill(Prompted):
    """The prefill of a model's prompts, up to their first tokens."""

    workload = "prefill"
    amounts = ("batch", "prompt")
    example = "llama-3.1-70b --prompt 8192 --tp 8 --on h100-sxm"

    prompt: Amount = option(parse_length, "T", "Tokens in each prompt.")
    cached: int = _cached_option()
    cp: int = cp_option()
    memory_fraction: float | None = memory_fraction_option()

    @property
    def length(self) -> Amount:
        return self.prompt

    def forwards(self) -> dict[str, Forward]:
        return {"": self._forward(*self._uncached())}

    def token_counts(self) -> Tokens:
        tokens, together = self.batch * self.prompt, self._forward(1).together
        return Tokens(tokens, self.layout.chips, None, self, True, together)

    def _about(self) -> tuple[str, list[str]]:
        prompts = "a prompt" if self.batch == 1 else f"{self.batch:,} prompts"
        what = f"reading {prompts} of {self.prompt:,} tokens with {self.model.name}"
        return what, self._prefill_assumes()


@dataclass(frozen=True, init=False)
class Requests(Prompted, Speculating):
    """Prompts, and the tokens that are generated for them."""

    amounts = ("batch", "prompt", "output")

    prompt: Amount = option(parse_length, "T", "Tokens in each prompt.")
    output: Amount = option(parse_length, "T", "Tokens generated for each.")
    cached: int = _cached_option()
    draft_tokens: int = draft_tokens_option()
    acceptance: float | None = acceptance_option()
    draft: Model | None = draft_option()
    memory_fraction: float | None = memory_fraction_option()

    @property
    def length(self) -> Amount:
        return self.prompt + self.output

    def _runtime(self) -> Runtime:
        return super()._runtime()._replace(output=self.output)

    def _prefill(self, prompt: Amount, batch: Amount) -> Prefill:
        shared: dict[str, Any] = {
            each.name: getattr(self, each.name) for each in Inference.options()
        }
        shared["batch"] = None
        return Prefill(**shared, prompt=1, cached=self.cached).over(prompt=prompt, batch=batch)


class Generate(Requests):
    """One static batch of a model, from its prompts to its last tokens."""

    workload = "generate"
    example = "llama-3.1-8b --prompt 1024 --output 256 --batch 16 --on h100-sxm"

    def forwards(self) -> dict[str, Forward]:
        decode = self._step(self.prompt, self.output - 1)
        return {"prefill: ": self._forward(*self._uncached()), "decode: ": decode}

    def _repeats(self, run: Forward) -> Amount:
        """The mean number of verifying steps is rounded down, so that the floor is a bound."""
        if run.steps is None or not self.draft_tokens:
            return super()._repeats(run)
        return larger(run.steps // self.yielded, smaller(run.steps, 1))

    def token_counts(self) -> Tokens:
        first, together = self._prefill(self.prompt, self.batch), self._forward(1).together
        return Tokens(
            self.batch * self.output, self.layout.chips, self.output - 1, first, True, together
        )

    def _about(self) -> tuple[str, list[str]]:
        steps = (
            "The prefill gives the first token, and each later one is a step at the mean length."
        )
        assumes = [*self._prefill_assumes(), steps, *self._speculation_assumes()]
        lengths = f"{self.prompt:,} tokens in, {self.output:,} out"
        return f"answering {self._requests} ({lengths}) with {self.model.name}", assumes


class Serve(Requests):
    """The time per output token of a model, with --batch requests in flight."""

    workload = "serve"
    example = (
        "llama-3.1-70b --prompt 1024 --output 1024 --batch 32 --tp 4 --dtype fp8 --on h200-sxm"
    )

    def forwards(self) -> dict[str, Forward]:
        return {"": self._step(self.prompt, larger(self.output - 1, 1))}

    def _repeats(self, run: Forward) -> Amount:
        """One of the steps, which all stand at the mean length."""
        return 1

    def _with_extras(
        self, stages: list[Stage], run: Forward, deployment: Deployment
    ) -> list[Stage]:
        """In each step, (batch - 1) / output of the other requests are replaced by new ones."""
        arrivals = (run.sequences - 1) / self.output * self.yielded
        prefill = self._shaped(Forward(1, self.layout.sharing, *self._uncached()), deployment)
        return [
            adding(stage, timed_operations(theirs), arrivals, other_requests=True)
            for stage, theirs in zip(stages, prefill, strict=True)
        ]

    def token_counts(self) -> Tokens:
        first, together = self._prefill(self.prompt, self.dp), self._forward(1).together
        each = self.yielded
        return Tokens(self.batch * each, self.layout.chips, each, first, False, together)

    def _about(self) -> tuple[str, list[str]]:
        prefills = (
            "A step is at the requests' mean length. Other requests' prefills need not delay it, "
            "so only the expected cost counts them. The floor's first token is that of a request "
            "alone, and the expected one includes the queue."
        )
        assumes = [prefills, *[_CACHED] * bool(self.cached), *self._speculation_assumes()]
        what = "each verifying step" if self.draft_tokens else "each output token"
        return f"{what} from {self.model.name} for {self._requests}", assumes
