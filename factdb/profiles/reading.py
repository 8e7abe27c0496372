"""Opens a profiler's file, gzipped or not, and tells whose it is."""

import gzip
import io
import re
import zlib

from factdb.facts.errors import InputError
from factdb.files.reading import File, decode, located, read_bytes, refusal
from factdb.profiles.recording import Recording

MOST_BYTES = 512 * 2**20
# A trace's list of devices comes before its events, and a program's output before a CSV.
_SIGN_WITHIN = 2**20
_GZIP = b"\x1f\x8b"
_SIGNS = {
    "kineto": r'"traceEvents"\s*:|\A\s*\[\s*\{[^{}]*"ph"\s*:',
    "tt_metal": r"(?i)DEVICE KERNEL DURATION \[ns\]",
    "nsight": r"(?i)Process Name.{0,200}Kernel Name|Kernel Name.{0,200}Process Name",
}


def is_profile(file: File) -> bool:
    """Only its start is read."""
    try:
        with open(file, "rb") as stream:
            start = stream.read(_SIGN_WITHIN)
        is_gzip = start.startswith(_GZIP)
        return bool(
            _kind(zlib.decompressobj(31).decompress(start, _SIGN_WITHIN) if is_gzip else start)
        )
    except (OSError, ValueError, zlib.error):
        return False


def _kind(data: bytes) -> str | None:
    # The signs are in ASCII, which UTF-16 only spaces out.
    start = data[:_SIGN_WITHIN].replace(b"\0", b"").decode("ascii", "ignore")
    return next((kind for kind, sign in _SIGNS.items() if re.search(sign, start)), None)


def read_profile_bytes(file: File) -> bytes:
    data = read_bytes(file, MOST_BYTES)
    if not data.startswith(_GZIP):
        return data
    try:
        data = gzip.GzipFile(fileobj=io.BytesIO(data)).read(MOST_BYTES + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise refusal(file, f"is a damaged gzip file: {error}") from None
    if len(data) > MOST_BYTES:
        limit = f"the limit of {MOST_BYTES // 2**20} MiB"
        raise refusal(file, f"unpacks to more than {limit}: record fewer steps")
    return data


def read_recording(data: bytes, file: File, encoding: str | None = None) -> Recording:
    with located(file=file):
        recording = _read(data, file, encoding)
    if not any(call.seconds for call in recording.calls):
        raise refusal(file, "has no operation with a time on the device")
    return recording


def _read(data: bytes, file: File, encoding: str | None) -> Recording:
    from factdb.profiles import kineto, nsight, tt_metal

    kind = _kind(data)
    if kind is None:
        raise InputError(
            "is not tt-metal's ops_perf_results CSV, a PyTorch trace, or Nsight Compute's CSV"
        )
    if kind == "kineto":
        return kineto.read_trace(data)
    text = decode(data, file, encoding).content
    return tt_metal.read_results(text) if kind == "tt_metal" else nsight.read_details(text)
