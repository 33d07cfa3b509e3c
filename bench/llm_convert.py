"""Writes a transformers model of the Llama, Qwen2, Qwen3 or Gemma 3 family as GGUF, for tests and benchmarks.

usage: llm_convert.py FOLDER OUT.gguf

FOLDER holds config.json and model.safetensors, and may hold SmolLM2's tokenizer.
"""

import json
import math
import sys
from pathlib import Path
from typing import Any, TypeAlias

import gguf
import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float32]
Config = dict[str, Any]

ARCHITECTURES = {"llama": "llama", "qwen2": "qwen2", "qwen3": "qwen3", "gemma3_text": "gemma3"}


def rope_of(config: Config) -> Config:
    if rope := config.get("rope_parameters"):
        return dict(rope.get("full_attention", rope))
    return {"rope_theta": config["rope_theta"], **(config.get("rope_scaling") or {})}


def head_width(config: Config) -> int:
    return int(config.get("head_dim") or config["hidden_size"] // config["num_attention_heads"])


def start(path: Path, config: Config) -> gguf.GGUFWriter:
    """Returns a writer that has been told the model's sizes."""
    writer, rope = gguf.GGUFWriter(path, ARCHITECTURES[config["model_type"]]), rope_of(config)
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_key_length(head_width(config))
    writer.add_value_length(head_width(config))
    writer.add_vocab_size(config["vocab_size"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(rope["rope_theta"])
    if config["model_type"] == "gemma3_text":
        writer.add_sliding_window(config["sliding_window"])
    if rope.get("rope_type") == "linear":
        writer.add_rope_scaling_type(gguf.RopeScalingType.LINEAR)
        writer.add_rope_scaling_factor(rope["factor"])
    if rope.get("rope_type") == "llama3":
        writer.add_tensor("rope_freqs.weight", llama3_divisors(rope, head_width(config)))
    return writer


def llama3_divisors(rope: Config, width: int) -> Floats:
    frequencies = rope["rope_theta"] ** (-np.arange(0, width, 2) / width)
    turns = rope["original_max_position_embeddings"] * frequencies / (2 * math.pi)
    kept = np.clip((turns - rope["low_freq_factor"]) / (rope["high_freq_factor"] - rope["low_freq_factor"]), 0, 1)
    return np.asarray(1 / (kept + (1 - kept) / rope["factor"]), np.float32)


def add_weights(writer: gguf.GGUFWriter, config: Config, weights: dict[str, Floats]) -> None:
    """Matrices are written as fp16."""
    architecture = next(key for key, name in gguf.MODEL_ARCH_NAMES.items() if name == writer.arch)
    names = gguf.get_tensor_name_map(architecture, config["num_hidden_layers"])
    for name, values in weights.items():
        if name == "lm_head.weight" and config["tie_word_embeddings"]:
            continue
        if writer.arch == "llama" and (".q_proj." in name or ".k_proj." in name):
            halves = values.reshape(-1, 2, head_width(config) // 2, *values.shape[1:])
            values = halves.swapaxes(1, 2).reshape(values.shape)
        if writer.arch == "gemma3" and name.endswith("norm.weight"):
            values = values + np.float32(1)
        stored = values.astype(np.float16) if values.ndim == 2 else values
        writer.add_tensor(str(names.get_name(name, try_suffixes=(".weight", ".bias"))), stored)


def add_tokenizer(writer: gguf.GGUFWriter, folder: Path) -> None:
    tokenizer = json.loads((folder / "tokenizer.json").read_text())
    vocabulary = tokenizer["model"]["vocab"]
    special = {token["content"] for token in tokenizer["added_tokens"] if token["special"]}
    tokens = sorted(vocabulary, key=vocabulary.get)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types([gguf.TokenType.CONTROL if token in special else gguf.TokenType.NORMAL for token in tokens])
    gguf.SpecialVocab(folder, load_merges=True).add_to_gguf(writer)


def finish(writer: gguf.GGUFWriter) -> None:
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def read_bf16_safetensors(path: Path) -> dict[str, Floats]:
    data = np.memmap(path, np.uint8, "r")
    header_end = 8 + int.from_bytes(bytes(data[:8]), "little")
    weights = {}
    for name, entry in json.loads(bytes(data[8:header_end])).items():
        if name != "__metadata__":
            if entry["dtype"] != "BF16":
                sys.exit(f"{name} is {entry['dtype']}, and only BF16 is read")
            first, end = entry["data_offsets"]
            bits = data[header_end + first : header_end + end].view(np.uint16).astype(np.uint32) << 16
            weights[name] = bits.view(np.float32).reshape(entry["shape"])
    return weights


def main() -> None:
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    folder, out = map(Path, sys.argv[1:])
    config = json.loads((folder / "config.json").read_text())
    writer = start(out, config)
    if (folder / "tokenizer.json").exists():
        add_tokenizer(writer, folder)
    add_weights(writer, config, read_bf16_safetensors(folder / "model.safetensors"))
    finish(writer)


if __name__ == "__main__":
    main()
