"""Finds the files beside a config in which quantisers describe a checkpoint."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from factdb.facts.errors import quoted
from factdb.files.documents import read_json
from factdb.files.reading import refusal

# Each with the method of the tool that writes it, as the older files do not name one.
SIDE_FILES = {
    "hf_quant_config.json": "modelopt",
    "quantize_config.json": "gptq",
    "quant_config.json": "awq",
    "quantization_config.json": None,
}


def side_files(config: Path) -> list[Path]:
    """Those of this config. Where a folder has many, `X_config.json` has `X_quant_config.json`."""
    if not config.name.endswith("config.json"):
        return []
    stem = config.name.removesuffix("config.json")
    paths = (config.with_name(stem + name) for name in SIDE_FILES)
    # A link that leads nowhere is a download that failed, and must not pass for no file.
    return [path for path in paths if os.path.lexists(path)]


def read_side_file(path: Path) -> Mapping[str, Any]:
    """Its content, as a `quantization_config`."""
    table = read_json(path)
    if not isinstance(table, dict):
        raise refusal(path, "is not a JSON object")
    usual = next(method for name, method in SIDE_FILES.items() if path.name.endswith(name))
    return table | {"quant_method": table.get("quant_method") or table.get("method") or usual}


def unread_notes(config: Path) -> list[str]:
    """Names the files that seem to be about quantisation, and are not read for this config."""
    if config.name == "config.json":
        found = sorted(path.name for path in config.parent.glob("*quant*.json"))
        unread = {name: "its form is not known" for name in found if name not in SIDE_FILES}
        if gguf := min(config.parent.glob("*.gguf"), default=None):
            unread[gguf.name] = "the config comes first: to price a GGUF file, give its path"
    else:
        beside = (name for name in SIDE_FILES if config.with_name(name).exists())
        unread = dict.fromkeys(beside, "it goes only with a file called config.json")
    return [
        f"{quoted(name)} is beside the config and is not read, as {cause}."
        for name, cause in unread.items()
    ]
