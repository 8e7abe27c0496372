"""The options that several workloads have, so that each is worded once."""

from typing import Any

from factdb.facts.units import parse_count, parse_flag
from factdb.facts.vocabulary import Fidelity, Precision
from factdb.workloads.workload import option


def dtype_option(what: str) -> Any:
    return option(Precision.parse, "TYPE", f"Type of {what}. Default: bf16.", Precision.bf16)


def other_dtype_option(what: str) -> Any:
    return option(Precision.parse, "TYPE", f"Type of {what}. Default: --dtype.", None)


def fidelity_option() -> Any:
    words = f"One of {', '.join(Fidelity)}. Default: one pass."
    return option(Fidelity.parse, "LEVEL", words, None)


def sites_option() -> Any:
    return option(parse_count, "N", "Sites to use. Default: all of them.", None)


def cold_option() -> Any:
    return option(parse_flag, None, "Take nothing to be in cache at the start.", False)
