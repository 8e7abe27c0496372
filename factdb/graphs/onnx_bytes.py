"""A model's bytes, and the refusals that need not wait for the ONNX library to load."""

import os

from factdb.facts.errors import InputError
from factdb.files.reading import ZIP_START, File

# Protocol buffers hold no more.
MOST_BYTES = 2**31
_PICKLES = ZIP_START, b"\x80\x02", b"\x80\x03", b"\x80\x04", b"\x80\x05"


def model_bytes(file: File) -> bytes:
    try:
        if os.path.exists(file) and not os.path.isfile(file):
            raise InputError("is not a plain file")
        if os.path.getsize(file) > MOST_BYTES:
            raise InputError("is larger than the limit of 2 GiB: export it without its weights")
        with open(file, "rb") as stream:
            if stream.peek(4).startswith(_PICKLES):
                raise InputError(
                    "is an archive or a pickle, which could run code and is never opened: "
                    "export it to ONNX, or load it yourself and call factdb.from_torch"
                )
            return stream.read()
    except (OSError, ValueError) as error:
        raise InputError(f"cannot be read: {getattr(error, 'strerror', error)}") from None
