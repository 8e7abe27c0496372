"""What an expected cost warns of and assumes, in words."""

from collections.abc import Iterator, Sequence

from factdb.machine.machine import Machine
from factdb.ops import matmul
from factdb.ops.evidence import Evidence
from factdb.ops.operation import Fit
from factdb.pricing.estimator import StageEstimate
from factdb.pricing.ranges import Trust

RAISED = "The fitted cost was below the floor, so the expected cost is raised to it."


def outside(stages: Sequence[StageEstimate], fit: Fit, shared: bool) -> Iterator[str]:
    for stage, kernels, runtime in stages:
        sizes = kernels[0].operation.sizes() if kernels else {}
        blocks: list[str] = []
        if runtime and stage.runtime:
            sizes, blocks = stage.runtime.sizes(), stage.runtime.blocks.split(", ")
            blocks += stage.runtime.untimed.split(", ")
        spans = [_span(n, span, sizes[n]) for n, span in fit.record.misses(sizes, shared).items()]
        if runtime and stage.runtime:
            spans = [each.replace("batch", "a replica's batch") for each in spans]
        spans += [f"no {name}" for name in blocks if name and name not in fit.record.blocks]
        if spans:
            yield (
                f"The expected cost is outside its calibrated range ({'; '.join(spans)}), "
                "so it is less sure than usual."
            )


def unlike(stages: Sequence[StageEstimate], fits: Sequence[Fit]) -> Iterator[str]:
    """A sum of kernels rests on matmul fits, which may never have seen one so thin.

    Only the rows are held to their range: a model's other sizes are nearly always beyond it.
    """
    operations = (kernel.operation for each in stages for kernel in each.kernels)
    first = next((each for each in operations if isinstance(each, matmul.MatmulOp)), None)
    for fit in fits if first else ():
        rows = first and first.m
        for size, span in fit.record.misses({"m": rows}).items():
            yield f"The matmuls are outside their calibrated range ({_span(size, span, rows)})."


def _span(size: str, limits: tuple[float, float], asked: object) -> str:
    """In a sweep, the size that is `asked` for is an array, and is not named."""
    low, high = limits
    span = f"{size} {low:,.0f}" + (f" to {high:,.0f}" if high > low else " only")
    return f"{span}, not {asked:,.0f}" if isinstance(asked, int | float) else span


def assumptions(
    fits: Sequence[Fit], profile: str | None, like: Machine | None, trust: Trust
) -> Iterator[str]:
    if like is not None:
        yield f"The expected cost borrows the efficiencies and fixed costs of {like.machine}."
    for lender in sorted({fit.record.lent_by for fit in fits if fit.record.lent_by}):
        lent = sorted({fit.family for fit in fits if fit.record.lent_by == lender})
        yield f"The expected cost's {' and '.join(lent)} fits were made on {lender}."
    for other in sorted({fit.profile for fit in fits if fit.profile != profile}):
        families = " and ".join(sorted({fit.family for fit in fits if fit.profile == other}))
        yield f"The expected cost takes the {families} fits that {profile} lacks from {other}."
    if achieved := sorted({term for fit in fits for term in fit.record.achieved}):
        yield f"The efficiencies are shares of achieved rates, not of peaks: {', '.join(achieved)}."
    if fits and trust.evidence is Evidence.kernels:
        yield (
            "The expected cost counts fitted kernels only, so it is rough: "
            "no work of this kind was measured on this machine."
        )
    if trust.spread is None:
        yield f"The expected cost has no range: no such timings were held out ({trust.evidence})."
