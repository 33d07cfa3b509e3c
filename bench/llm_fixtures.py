"""Rewrites the answers that the language engine's tests compare with: the gguf package's and transformers'.

usage: llm_fixtures.py   (from the top of the repository, with gguf, torch and transformers installed)
"""

from pathlib import Path
from typing import Any

import gguf
import llm_convert
import numpy as np
import torch
import transformers

FORMATS = ["F32", "F16", "BF16", "Q8_0", "Q4_0", "Q4_1", "Q5_0", "Q5_1", "Q2_K", "Q3_K", "Q4_K", "Q5_K", "Q6_K"]
TOKENS = [(7 * i * i + 3 * i + 1) % 48 for i in range(24)]
SIZES = {
    "vocab_size": 48,
    "hidden_size": 32,
    "intermediate_size": 40,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "head_dim": 16,
    "max_position_embeddings": 128,
    "tie_word_embeddings": False,
}
LLAMA3_ROPE = {
    "rope_type": "llama3",
    "rope_theta": 500.0,
    "factor": 8.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 32,
}
MODELS: dict[str, dict[str, Any]] = {
    "llama": {"rope_parameters": LLAMA3_ROPE},
    "qwen2": {"tie_word_embeddings": True},
    "qwen3": {},
    "gemma3_text": {
        "num_hidden_layers": 6,
        "num_attention_heads": 2,
        "num_key_value_heads": 1,
        "sliding_window": 5,
        "query_pre_attn_scalar": 16,
        "tie_word_embeddings": True,
        "rope_parameters": {
            "full_attention": {"rope_type": "linear", "factor": 8.0, "rope_theta": 1e6},
            "sliding_attention": {"rope_type": "default", "rope_theta": 1e4},
        },
    },
}


def write_formats(path: Path) -> None:
    """Stores random blocks of each format, and what they mean."""
    random, writer = np.random.default_rng(1), gguf.GGUFWriter(path, "formats")
    for name in FORMATS:
        kind = gguf.GGMLQuantizationType[name]
        weights, size = gguf.GGML_QUANT_SIZES[kind]
        while True:
            data = random.integers(0, 256, (2, 256 // weights * size), np.uint8)
            if weights == 1:
                data[:, size - 1 :: size] &= 0xBF
            with np.errstate(all="ignore"):
                values = gguf.quants.dequantize(data, kind)
            if np.isfinite(values).all():
                break
        writer.add_tensor(name, data, raw_dtype=kind)
        writer.add_tensor(f"{name}.values", values)
    llm_convert.finish(writer)


def write_model(folder: Path, kind: str) -> None:
    """Stores a seeded model, with a text and transformers' logits for it among its keys."""
    torch.manual_seed(1)
    config = transformers.AutoConfig.for_model(kind, **(SIZES | MODELS[kind]))
    model = transformers.AutoModelForCausalLM.from_config(config, attn_implementation="eager").eval()  # type: ignore[no-untyped-call,unused-ignore]
    with torch.no_grad():
        for name, parameter in model.named_parameters():
            noise = torch.randn_like(parameter) * 0.2
            parameter.copy_((noise + parameter if "norm" in name else noise).half())
        logits = model(torch.tensor([TOKENS])).logits
    settings = config.to_dict()
    writer = llm_convert.start(folder / f"{llm_convert.ARCHITECTURES[kind]}.gguf", settings)
    writer.add_array("test.tokens", TOKENS)
    writer.add_array("test.logits", logits.flatten().tolist())
    llm_convert.add_weights(writer, settings, {name: t.numpy() for name, t in model.state_dict().items()})
    llm_convert.finish(writer)


def main() -> None:
    write_formats(Path("engine/internal/quant/testdata/formats.gguf"))
    for kind in MODELS:
        write_model(Path("engine/internal/decoder/testdata"), kind)


if __name__ == "__main__":
    main()
