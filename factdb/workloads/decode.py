"""One decode step."""

from dataclasses import dataclass

from factdb.facts.arithmetic import Amount
from factdb.facts.units import parse_length
from factdb.models.model import Model
from factdb.workloads.forward import Forward
from factdb.workloads.model_workload import memory_fraction_option
from factdb.workloads.speculation import (
    Speculating,
    acceptance_option,
    draft_option,
    draft_tokens_option,
)
from factdb.workloads.workload import Tokens, option


@dataclass(frozen=True, init=False)
class Decode(Speculating):
    """One decode step of a model, in which each sequence attends to --context tokens."""

    workload = "decode"
    amounts = ("batch", "context")
    example = "llama-3.1-70b --context 4096 --batch 32 --tp 8 --on h100-sxm"

    context: Amount = option(parse_length, "T", "Tokens attended, the new one included.")
    draft_tokens: int = draft_tokens_option()
    acceptance: float | None = acceptance_option()
    draft: Model | None = draft_option()
    memory_fraction: float | None = memory_fraction_option()

    @property
    def length(self) -> Amount:
        return self.context

    def forwards(self) -> dict[str, Forward]:
        return {"": self._step(self.context - 1, 1)}

    def token_counts(self) -> Tokens:
        each, together = self.yielded, self._forward(1).together
        return Tokens(self.batch * each, self.layout.chips, each, in_flight=together)

    def _about(self) -> tuple[str, list[str]]:
        what = "the next verifying step" if self.draft_tokens else "the next token"
        return f"{what} from {self.model.name} for {self._requests}", self._speculation_assumes()
