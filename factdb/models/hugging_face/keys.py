"""Typed access to a Hugging Face config, which notices the keys that nobody read.

A key that was not read and looks structural is refused: pricing the model without it would be a
silent guess.
"""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from factdb.facts.errors import InputError, Problem, quoted, unknown_name
from factdb.facts.vocabulary import Precision
from factdb.files.reading import located
from factdb.models.formats import FLOAT_TYPES, float_type
from factdb.models.model import MOST_LAYERS

LARGEST_SIZE = 10**9
STATE_TYPE = ("mamba_ssm_cache_dtype", "mamba_ssm_dtype")

_UNSAID = (None, "auto")

_STRUCTURAL = re.compile(
    r"expert|moe|lora_rank|window|chunk|mamba|ssm|conv|linear|latent|recurren|layer|head|kv|block"
    r"|attention|attn|mlp|ffn|dense|sparse|shared|cross|parallel|bias|gate|glu|embed|hidden|encoder"
    r"|intermediate|index|quant|_dim\b|_size\b|_rank\b|pattern|_freq\b|interval|tie_|norm"
)
# These set no shape: token ids, training and sampling settings, scalings and position encodings.
_HARMLESS = re.compile(
    r"token|drop|eps(ilon)?$|^init|_init|rope|rotary|softcap|_loss|jitter|scal|multiplier|^output_"
    r"|^summary_|^use_cache|^max_|_length$|position_embedding|temperature|^time_step|^top_?[kp]"
    r"|_act(ivation)?$|^activation|dtype|implementation|_version$|^auto_map|^architectures|^alibi"
    r"|^(vision|audio|image|video|mm|unsloth|generation|task|is_decoder|prefix|id2|label2|do_sample)"
    r"|_penalty$|ngram_size$|flash_att|(^|_)mtp(_|$)|^swiglu_(limit|alpha)$|^num_(beam|return|label)"
    r"|^(n_group|n_ctx|norm_topk_prob|scoring_func|seq_aux|ep_size|pretraining_tp|typical_p)$"
    r"|^(num_nextn_predict_layers|num_logits_to_keep|gradient_checkpointing|for_llm_compressor)$"
    r"|^(nope_layer_interval|sliding_window_size|residual_in_fp32|use_mamba_kernels|return_dict)$"
    r"|^(apply_residual_connection_post_layernorm|reorder_and_upcast_attn|chunk_size_feed_forward)$"
    r"|^(tie_encoder_decoder|torchscript|transformers\.js_config|model_type|ignore_index|clip_qkv)$"
    r"|^(attention_softmax_in_fp32|type_vocab_size|problem_type|bad_words_ids|use_bfloat16)$"
)
# These are structural even where they hold a harmless word, as `experts_per_token` does.
_DECISIVE = re.compile(r"experts|lora_rank|head_dim|cross_att|kv_shar|window_length")


def key_fault(key: str, cause: str) -> InputError:
    return InputError(Problem(cause, place=key))


def stated_size(value: Any) -> int | None:
    """For a size that sets no shape, so that a strange one need not be refused."""
    is_size = type(value) in (int, float) and 0 < value <= LARGEST_SIZE and value == int(value)
    return int(value) if is_size else None


class Config:
    """`defaults` are those of the model type, for keys that its configs may leave out."""

    def __init__(self, values: Mapping[str, Any], defaults: Mapping[str, Any] = {}) -> None:
        self.values = values
        self.defaults = defaults
        self.read: set[str] = set()

    def get(self, *keys: str) -> Any:
        """The value of the first of these spellings that is there, or else its default."""
        self.read.update(keys)
        for table in (self.values, self.defaults):
            present = [table[key] for key in keys if key in table]
            if present:
                return next((value for value in present if value is not None), None)
        return None

    def ignore(self, *keys: str) -> None:
        """Keys that this model type carries, and that set no shape in it."""
        self.read.update(keys)

    def size(self, *keys: str, least: int = 1) -> int:
        value = self.optional(*keys, least=least)
        if value is None:
            raise self.missing(keys[0])
        return value

    def missing(self, key: str) -> InputError:
        return key_fault(key, "is missing, and there is no default for it")

    def optional(self, *keys: str, least: int = 0) -> int | None:
        value = self.get(*keys)
        for key in keys:
            if (rival := self.values.get(key)) is not None and rival != value:
                first = next(each for each in keys if self.values.get(each) is not None)
                if first != key:
                    cause = f"{quoted(rival)} contradicts {first}, which is {quoted(value)}"
                    raise key_fault(key, cause)
        whole = type(value) is int or (type(value) is float and value.is_integer())
        if value is not None and not (whole and least <= value <= LARGEST_SIZE):
            cause = f"{quoted(value)} is not a whole number from {least} to {LARGEST_SIZE:,}"
            raise key_fault(next((k for k in keys if k in self.values), keys[0]), cause)
        return None if value is None else int(value)

    def flag(self, key: str) -> bool:
        value = self.get(key)
        if value not in (None, True, False):
            raise key_fault(key, f"{quoted(value)} is not true or false")
        return bool(value)

    def number_type(self, *keys: str) -> Precision | None:
        """One of PyTorch's floating-point types, on which these spellings must agree."""
        self.read.update(keys)
        stated = {key: self.values[key] for key in keys if self.values.get(key) not in _UNSAID}
        agreed = None
        for key, value in stated.items():
            if (found := float_type(value)) is None:
                raise key_fault(key, unknown_name("type", value, FLOAT_TYPES))
            if agreed not in (None, found):
                raise key_fault(key, f"{quoted(value)} contradicts {next(iter(stated))}")
            agreed = found
        return agreed

    def table(self, key: str) -> "Config":
        """An inner table, which is empty where the key is not set."""
        return table_of(self.get(key) or {}, key)

    @contextmanager
    def inner(self, key: str, defaults: Mapping[str, Any] = {}) -> Iterator["Config"]:
        """An inner table that describes the structure, so that all which it sets must be read."""
        table = Config(self.table(key).values, defaults)
        with located(key):
            yield table
            for name, value in table.values.items():
                if value and name not in table.read:
                    raise key_fault(name, "may change the structure, and is not understood")

    def changed(self, values: Mapping[str, Any]) -> "Config":
        """As some layers see it. What they read counts as read here."""
        view = Config({**self.values, **values}, self.defaults)
        view.read = self.read
        return view

    def listed(self, key: str) -> list[Any] | None:
        value = self.get(key)
        if value is not None and not isinstance(value, list):
            raise key_fault(key, f"{quoted(value)} is not a list")
        return value

    def indices(self, key: str) -> set[int] | None:
        """A list of layer numbers."""
        entries = self.listed(key)
        for entry in entries or ():
            if type(entry) is not int:
                raise key_fault(key, f"{quoted(entry)} is not a layer's number")
        return None if entries is None else set(entries)

    def per_layer(self, key: str, words: tuple[Any, ...], spare: bool = False) -> list[Any] | None:
        """A list, or a text of letters, with one of `words` for each layer.

        With `spare`, it may go on to the layers that predict further tokens.
        """
        value = self.get(key)
        entries = list(value) if isinstance(value, str) else self.listed(key)
        entries = entries[: self.layers] if entries and spare else entries
        if entries and len(entries) != self.layers:
            raise key_fault(key, f"has {len(entries)} entries for {self.layers} layers")
        for entry in entries or ():
            if entry not in words:
                cause = f"{quoted(entry)} is not understood (one of {', '.join(map(str, words))})"
                raise key_fault(key, cause)
        return entries or None

    def implied(self, **values: object) -> None:
        """Keys that may only restate what this model type always has."""
        for key, usual in values.items():
            if (value := self.get(key)) not in (None, usual):
                cause = f"{quoted(value)} changes the structure, and is not understood"
                raise key_fault(key, cause)

    @property
    def hidden(self) -> int:
        return self.size("hidden_size", "n_embd", "n_embed", "d_model")

    @property
    def heads(self) -> int:
        return self.size("num_attention_heads", "n_head", "n_heads")

    @property
    def layers(self) -> int:
        count = self.size("num_hidden_layers", "n_layer", "n_layers")
        if count > MOST_LAYERS:
            raise key_fault("num_hidden_layers", f"is more than the limit of {MOST_LAYERS:,}")
        return count

    def unread(self) -> tuple[list[str], list[str]]:
        """The keys that are set and were not read: the structural ones, then the others."""
        stated = (key for key, value in self.values.items() if value)
        left = [key for key in stated if key not in self.read and not _is_harmless(key)]
        structural = [key for key in left if self._is_structural(key)]
        return structural, [key for key in left if key not in structural]

    def _is_structural(self, key: str) -> bool:
        value = self.values[key]
        per_layer = isinstance(value, list) and len(value) == self.get("num_hidden_layers")
        return per_layer or bool(_STRUCTURAL.search(key))


def table_of(value: object, what: str) -> Config:
    """A table inside a config."""
    if not isinstance(value, Mapping):
        raise InputError(f"{what} is {quoted(value)}, not a table")
    return Config(value)


def _is_harmless(key: str) -> bool:
    private = key.startswith("_")
    return private or (bool(_HARMLESS.search(key)) and not _DECISIVE.search(key))
