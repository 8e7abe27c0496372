"""A profile as a document: the operations with the most time to win, and what has no floor."""

import re
from collections.abc import Sequence
from pathlib import PurePath

from factdb.facts.grouping import grouped
from factdb.facts.units import format_quantity
from factdb.profiles.profile import Profile, Profiled
from factdb.report.document import (
    Document,
    Heading,
    ReportTable,
    Section,
    bullets,
    capped,
    counted,
)

TOP = 10
_COLD = (
    "A floor lets tensors be in cache already. The cold floor is the least time if none are, "
    "which is the better guide to what can be won."
)
_LONGEST_NAME = 21
_LONGEST_SHAPE = 26


def _time(seconds: float | None) -> str:
    return format_quantity(float(f"{seconds or 0:.3g}"), "s")


def _cut(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[: most - 3]}..."


def short_name(operation: Profiled) -> str:
    """Without the words that most names have, or a kernel's namespaces and template arguments."""
    name = re.sub(r"(?<=\w)(Device)?Operation$|_?scaled_dot_product_", "", operation.name)
    if name.startswith("void "):
        name = re.split("[<(]", name[5:].replace("(anonymous namespace)", ""))[0].rpartition("::")[
            2
        ]
    return _cut(name.removeprefix("aten::"), _LONGEST_NAME)


def busiest(profile: Profile) -> list[Profiled]:
    """The operations of the device that took longest."""
    device = max(profile.devices.items(), key=lambda each: each[1])[0]
    return [each for each in profile.operations if each.device == device]


def profile_document(profile: Profile, top: int = TOP) -> Document:
    operations = busiest(profile)
    floored = [each for each in operations if each.price]
    beaten = [each for each in profile.operations if each.violations]
    return Document(
        f"{PurePath(profile.file).name} on {profile.machine}",
        _lead(profile, operations),
        [
            bullets("Faster than their floor", capped(list(map(_beaten, beaten)), top)),
            *_ranked(floored, top),
            _unpriced([each for each in operations if not each.price], top),
            _devices(profile),
        ],
        profile.warnings,
    )


def _lead(profile: Profile, operations: Sequence[Profiled]) -> str:
    total = sum(each.measured_s for each in operations)
    floored = [each for each in operations if each.price]
    measured, floor = (sum(getattr(e, key) for e in floored) for key in ("measured_s", "floor_s"))
    whose = "the kernels"
    if len(profile.devices) > 1:
        whose += f" of device {operations[0].device}, the busiest of {len(profile.devices)},"
    lead = f"On {profile.machine}, {whose} take {_time(total)}."
    if not (floored and total):
        return f"{lead} None has a floor."
    lead += (
        f" Those with a floor take {_time(measured)} ({measured / total:.0%}), and could take no "
        f"less than {_time(floor)}."
    )
    if profile.violations:
        lead += f" Faster than their floor: {counted(profile.violations, 'call')}."
    return lead


def _beaten(operation: Profiled) -> str:
    assert operation.price
    return (
        f"{short_name(operation)} {operation.shape}: {counted(operation.violations, 'call')} under "
        f"{_time(operation.price.floor_s)} ({operation.bound}). The machine or a fact is wrong, or "
        "the kernel skips some of that work."
    )


def _ranked(operations: Sequence[Profiled], top: int) -> list[Section]:
    shown = list(enumerate(operations[:top], 1))
    has_cold = any((each.cold_floor_s or 0) > 1.1 * (each.floor_s or 0) for _, each in shown)
    rows = [
        (
            str(number),
            short_name(each),
            _cut(each.shape, _LONGEST_SHAPE),
            f"{each.count:,}",
            *map(_time, (each.measured_s, each.floor_s, each.to_win_s)),
            *[_time(each.cold_floor_s or each.floor_s)] * has_cold,
            str(each.bound),
        )
        for number, each in shown
    ]
    header: tuple[str, ...] = "", "operation", "inputs", "calls", "measured", "floor", "to win"
    header += (*["cold floor"] * has_cold, "bound")
    rest = operations[top:]
    more = f"{len(rest):,} more could win {_time(sum(e.to_win_s or 0 for e in rest))}; see --top."
    said = grouped((remark, str(number)) for number, each in shown for remark in each.remarks)
    lines = [f"{', '.join(numbers)}: {remark}" for remark, numbers in said.items()]
    lines += [_COLD] * has_cold
    return [
        [
            Heading("Most time to win"),
            ReportTable([header, *rows], (0, *range(3, len(header) - 1))),
            more * bool(rest),
        ],
        bullets("Remarks", lines),
    ]


def _unpriced(operations: Sequence[Profiled], top: int) -> Section:
    alike = grouped(((short_name(each), each.reason), each.measured_s) for each in operations)
    longest = sorted(alike.items(), key=lambda each: -sum(each[1]))
    lines = [f"{name}, {_time(sum(times))}: {reason}" for (name, reason), times in longest]
    total = _time(sum(each.measured_s for each in operations))
    return bullets(f"No floor: {total}", capped(lines, max(top // 2, 1)))


def _devices(profile: Profile) -> Section:
    if len(profile.devices) == 1:
        return []
    lines = [f"{name}: {_time(seconds)}" for name, seconds in profile.devices.items()]
    return [Heading("Devices (--device picks one)"), ", ".join(lines)]
