"""Finds a model by its bundled name, its path or its name on the Hugging Face Hub."""

from __future__ import annotations

import os
import re
from typing import TYPE_CHECKING

from factdb.facts.claim import lookup_key
from factdb.facts.errors import InputError, NotFoundError, needs_extra, quoted, suggestion
from factdb.files.bundled import bundled

if TYPE_CHECKING:
    from factdb.models.model import Model


def model_names() -> list[str]:
    """The names of the bundled models."""
    files = os.listdir(bundled("seeds", "models"))
    return sorted(file.removesuffix(".json") for file in files if file.endswith(".json"))


def model(name: str | os.PathLike[str]) -> Model:
    """A model: bundled, `hf:ORG/NAME`, a `config.json`, a GGUF file, a folder or a model file."""
    from factdb.models.model_file import read_model

    text = os.fspath(name)
    if text.startswith("hf:"):
        return _from_the_hub(text)
    is_path = os.sep in text or "/" in text or text.endswith(".json")
    seed = bundled("seeds", "models", f"{lookup_key(text)}.json")
    # A folder of the same name in the working directory wins only if it really holds a model.
    if (
        not is_path
        and os.path.isfile(seed)
        and not os.path.isfile(os.path.join(text, "config.json"))
    ):
        return read_model(seed)
    if os.path.exists(text) or text.endswith((".json", ".gguf")):
        return read_model(text)
    key, names = lookup_key(text.rpartition("/")[2]), model_names()
    near = [each for each in names if key and key in each]
    hint = f"; it could be {', '.join(near)}" if near else suggestion(key, names)
    hint = hint or "; `factdb models` lists them"
    if re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", text):
        hint += f"{'' if hint.endswith('?') else '.'} For the Hugging Face Hub, write hf:{text}"
    raise NotFoundError(f"{quoted(text)} is not a bundled model, a file or a folder{hint}")


def _from_the_hub(name: str) -> Model:
    try:
        from factdb.models.hub import hub_model
    except ImportError:
        raise InputError(f"{quoted(name)} {needs_extra('hub')}") from None
    return hub_model(name)
