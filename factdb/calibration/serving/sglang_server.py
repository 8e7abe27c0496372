"""Reads `server_info`, in which sglang's benchmark records the arguments of its server."""

from factdb.calibration.serving.checkpoints import type_in
from factdb.calibration.serving.run import Fields, Run, figure, whole, word
from factdb.facts.errors import InputError
from factdb.models.formats import float_type


def refuse_split(server: Fields) -> None:
    """The router of such servers lists them under `prefill` and `decode`."""
    if "decode" in server or word(server, "disaggregation_mode") in ("prefill", "decode"):
        raise InputError("prompts and decoding ran on separate servers, which is not a serve run")


def with_server(run: Run, server: Fields) -> Run:
    layout, remarks = _layout(server)
    cache = type_in(word(server, "kv_cache_dtype"))
    quantisation = word(server, "quantization") or word(server, "torchao_config")
    plain = None if quantisation else float_type(word(server, "dtype"))
    return run._replace(
        options={**run.options, **layout, **({"kv_dtype": cache} if cache else {})},
        model=run.model or word(server, "model_path"),
        plain_dtype=str(plain) if plain else None,
        quantisation=quantisation,
        remarks=(*run.remarks, *remarks),
    )


def _layout(server: Fields) -> tuple[dict[str, str], list[str]]:
    """With data-parallel attention, `tp_size` counts the chips of all the replicas, and they share
    one copy of the experts. Only expert parallelism does that in factdb."""
    if "tp_size" not in server:
        return {}, []
    sizes = {name: figure(server, f"{name}_size") or 1 for name in ("tp", "pp", "dp", "ep")}
    chips, remarks = sizes["tp"], []
    if server.get("enable_dp_attention") is True and sizes["dp"] > 1:
        if sizes["ep"] != chips:
            remarks.append(
                f"the server's replicas shared their MLPs over {whole(chips)} chips with an "
                f"ep_size of {whole(sizes['ep'])}, and the nearest layout is --ep {whole(chips)}"
            )
        sizes |= {"tp": chips / sizes["dp"], "ep": chips}
    return {name: whole(size) for name, size in sizes.items()}, remarks
