"""Measures this machine, and writes what it found as files to review. It never opens a store."""

import os
from collections.abc import Callable, Iterable, Sequence
from datetime import date
from pathlib import Path
from typing import Any, NamedTuple

from factdb.calibration import probing
from factdb.calibration.probing import Probed, TorchDevice
from factdb.datasheets.writing import datasheet_text
from factdb.facts.claim import Claim, Datasheet, checked_machine_name, slug
from factdb.facts.errors import InputError
from factdb.facts.json_form import json_fields
from factdb.facts.new_claim import make_claim
from factdb.facts.source import Source
from factdb.facts.terms import find_term
from factdb.facts.units import format_quantity, shown_unit
from factdb.facts.vocabulary import SourceKind
from factdb.files.outputs import write_file
from factdb.files.reading import File, refusal
from factdb.files.toml_text import comment

LONGEST_S = 3600
# PyTorch sums a matmul in fp32 unless told otherwise, and a GeForce card does that at half rate.
ACCUMULATE = "fp32"

_REVIEW = (
    "Written by `factdb probe`. Every figure here was achieved by a run, so none is a peak and "
    "none feeds the floor. Review them, then run `factdb load` on this file."
)
_PEAKS = (
    "For a floor, the machine needs its peaks. Unless the store has them, put them in a datasheet "
    "of its own, which `factdb new {machine}` starts: {terms} and cache.capacity."
)


@json_fields(
    "machine",
    "achieved",
    "rows",
    "datasheet",
    "measurements",
    device="found.device",
    hardware="found.hardware",
    profile="found.software",
    warnings="found.warnings",
)
class Probe(NamedTuple):
    machine: str
    found: Probed
    claims: tuple[Claim, ...]
    datasheet: Path
    measurements: Path

    @property
    def achieved(self) -> dict[str, Any]:
        return {claim.term: claim.value for claim in self.claims}

    @property
    def rows(self) -> int:
        return len(self.found.matmuls)


def probe(
    folder: File,
    machine: str | None,
    device: str | None,
    seconds: float,
    progress: Callable[[int, int], None],
) -> Probe:
    """What can be refused is refused before the measuring starts."""
    if not 1 <= seconds <= LONGEST_S:
        raise InputError(f"--seconds must be from 1 to {LONGEST_S}, not {seconds:g}")
    if machine is not None:
        checked_machine_name(machine)
    place = TorchDevice(device)
    name = machine or ("this-cpu" if place.is_cpu else f"this-{slug(place.hardware)[:90]}")
    datasheet, measurements = Path(folder, f"{name}.toml"), Path(folder, f"{name}.csv")
    for path in (datasheet, measurements):
        _refuse_taken(path)
    found = probing.probe(place, seconds, progress)
    claims = achieved_claims(found)
    write_file(measurements, probe_table(name, found.software, found.matmuls))
    write_file(datasheet, probe_datasheet(name, claims))
    return Probe(name, found, claims, datasheet, measurements)


def _refuse_taken(path: Path) -> None:
    if os.path.lexists(path):
        raise refusal(path, "is there already, and may have been edited: remove it, or give --to")
    above = next(each for each in path.absolute().parents if os.path.lexists(each))
    if not (above.is_dir() and os.access(above, os.W_OK)):
        raise refusal(path, f"cannot be written: {above} is not a folder that can be written to")


def achieved_claims(found: Probed) -> tuple[Claim, ...]:
    title = f"factdb probe of {found.hardware}, with {found.software}"
    source = Source(title, SourceKind.measurement, date=date.today().isoformat())

    def claim(term: str, value: float, unit: str, at: str, **more: str) -> Claim:
        printed = format_quantity(float(f"{value:.4g}"), shown_unit(unit, term))
        return make_claim(term, source, {"value": printed, "basis": "achieved", "at": at, **more})

    rates = (
        claim(
            f"roof.matrix.{each.dtype}",
            each.rate,
            "op/s",
            f"{each.m} x {each.n} x {each.k}",
            accumulate=ACCUMULATE,
        )
        for each in found.fastest
    )
    return (
        *rates,
        claim("dram.bandwidth", found.bandwidth, "B/s", "the faster of a copy and a sum"),
        claim("overhead.launch", found.launch_s, "s", "queued operations on one element"),
    )


def probe_datasheet(machine: str, claims: Sequence[Claim]) -> str:
    """It has an origin of its own, so loading it adds to a machine and replaces no datasheet."""
    body = datasheet_text(Datasheet(machine, claims=tuple(claims), origin="probe"))
    rates = (claim.term for claim in claims if find_term(claim.term).nature != "latency")
    peaks = _PEAKS.format(machine=machine, terms=", ".join(rates))
    return "\n".join([*comment(_REVIEW), *comment(peaks), body])


def probe_table(machine: str, profile: str, rows: Iterable[probing.MatmulTime]) -> str:
    """Machine and profile names hold nothing that needs quoting."""
    lines = (
        f"{machine},matmul,{m},{n},{k},{dtype},{ACCUMULATE},{profile},{seconds:.6g},factdb probe\n"
        for dtype, m, n, k, seconds in rows
    )
    return "machine,workload,m,n,k,dtype,accumulate,profile,seconds,source\n" + "".join(lines)
