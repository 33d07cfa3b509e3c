"""Write models of seeded random weights with NumPy alone, for machines that have nothing else."""

import struct
from pathlib import Path
from typing import NamedTuple

import numpy as np


def varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def message(*fields: tuple[int, int | str | bytes]) -> bytes:
    """Encode a protocol buffer. The numbers of the fields below are those of onnx.proto."""
    parts = []
    for number, value in fields:
        if isinstance(value, int):
            parts += [varint(number << 3), varint(value)]
        else:
            content = value.encode() if isinstance(value, str) else value
            parts += [varint(number << 3 | 2), varint(len(content)), content]
    return b"".join(parts)


def write_resnet50(path: Path, side: int) -> None:
    """Write ResNet-50's layers, with batch normalisation folded in as exporters do."""
    random = np.random.default_rng(0)
    records: list[tuple[int, int | str | bytes]] = []

    def weights(spread: float, *shape: int) -> str:
        name, data = f"w{len(records)}", random.standard_normal(shape, np.float32) * np.float32(spread)
        records.append((5, message(*((1, size) for size in shape), (2, 1), (8, name), (9, data.tobytes()))))
        return name

    def node(op: str, *inputs: str, **lists: list[int]) -> str:
        name = f"v{len(records)}"
        settings = [(5, message((1, key), *((8, n) for n in values), (20, 7))) for key, values in lists.items()]
        records.append((1, message(*((1, x) for x in inputs), (2, name), (4, op), *settings)))
        return name

    def conv(x: str, inputs: int, outputs: int, size: int, stride: int = 1, gain: float = 2) -> str:
        filters = weights((gain / inputs / size**2) ** 0.5, outputs, inputs, size, size)
        return node("Conv", x, filters, weights(0.1, outputs), strides=[stride] * 2, pads=[size // 2] * 4)

    def port(name: str, *shape: int) -> bytes:
        sizes = message(*((1, message((1, size))) for size in shape))
        return message((1, name), (2, message((1, message((1, 1), (2, sizes))))))

    x, channels = node("Relu", conv("image", 3, 64, 7, 2)), 64
    x = node("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    for width, blocks in ((64, 3), (128, 4), (256, 6), (512, 3)):
        for block in range(blocks):
            stride = 2 if block == 0 and width > 64 else 1
            y = node("Relu", conv(node("Relu", conv(x, channels, width, 1)), width, width, 3, stride))
            shortcut = x if block else conv(x, channels, 4 * width, 1, stride, gain=1)
            x, channels = node("Relu", node("Add", conv(y, width, 4 * width, 1, gain=0.25), shortcut)), 4 * width
    pooled = node("Flatten", node("GlobalAveragePool", x))
    scores = node("Gemm", pooled, weights(0.02, channels, 1000), weights(0.1, 1000))
    graph = message(*records, (2, "resnet50"), (11, port("image", 1, 3, side, side)), (12, port(scores, 1, 1000)))
    path.write_bytes(message((1, 8), (7, graph), (8, message((2, 17)))))


class Llama(NamedTuple):
    layers: int
    width: int
    hidden: int
    vocabulary: int
    heads: int
    cache_heads: int
    quantised: bool  # Q4_0, or else F16


def text(value: str) -> bytes:
    return struct.pack("<Q", len(value.encode())) + value.encode()


def llama_keys(shape: Llama) -> list[bytes]:
    uint32, float32, string, array = (struct.pack("<I", kind) for kind in (4, 6, 8, 9))
    sizes = {
        "block_count": shape.layers,
        "embedding_length": shape.width,
        "context_length": 8192,
        "attention.head_count": shape.heads,
        "attention.head_count_kv": shape.cache_heads,
    }
    tokens = [f"<0x{i:02X}>" if i < 256 else f"\u2581{i}" for i in range(shape.vocabulary)]
    count = struct.pack("<Q", len(tokens))
    kinds = np.where(np.arange(len(tokens)) < 256, 6, 1).astype("<u4")  # a byte, or a word
    return [
        *(text(f"llama.{key}") + uint32 + struct.pack("<I", size) for key, size in sizes.items()),
        text("general.architecture") + string + text("llama"),
        text("llama.attention.layer_norm_rms_epsilon") + float32 + struct.pack("<f", 1e-5),
        text("tokenizer.ggml.model") + string + text("llama"),
        text("tokenizer.ggml.tokens") + array + string + count + b"".join(map(text, tokens)),
        text("tokenizer.ggml.scores") + array + float32 + count + bytes(4 * len(tokens)),
        text("tokenizer.ggml.token_type") + array + uint32 + count + kinds.tobytes(),
    ]


def write_llama(path: Path, shape: Llama) -> None:
    """Write a GGUF file whose output matrix is its embedding, as small Llamas' is."""
    random, width, shared = np.random.default_rng(0), shape.width, shape.width // shape.heads * shape.cache_heads
    matrices = {"attn_q": (width, width), "attn_k": (shared, width), "attn_v": (shared, width)}
    matrices |= {"attn_output": (width, width), "ffn_down": (width, shape.hidden)}
    matrices |= {"ffn_gate": (shape.hidden, width), "ffn_up": (shape.hidden, width)}
    matrices |= {"attn_norm": (1, width), "ffn_norm": (1, width)}
    tensors = {"token_embd": (shape.vocabulary, width), "output_norm": (1, width)}
    tensors |= {f"blk.{layer}.{name}": size for layer in range(shape.layers) for name, size in matrices.items()}

    def content(rows: int, columns: int) -> tuple[int, np.ndarray]:
        if rows == 1:
            return 0, np.ones(columns, "<f4")
        if not shape.quantised:
            return 1, (random.standard_normal(rows * columns, np.float32) / columns**0.5).astype("<f2")
        count = rows * columns // 32  # a block is a scale and 32 codes of four bits
        blocks = random.bit_generator.random_raw(count * 18 // 8).view("<f2").reshape(count, 9)
        blocks[0::2, 0], blocks[1::2, 0] = 1 / 4.6 / columns**0.5, -1 / 4.6 / columns**0.5
        return 2, blocks

    keys, contents, offset = llama_keys(shape), [], 0
    header = b"GGUF" + struct.pack("<IQQ", 3, len(tensors), len(keys)) + b"".join(keys)
    for name, (rows, columns) in tensors.items():
        kind, data = content(rows, columns)
        header += text(f"{name}.weight") + struct.pack("<IQQIQ", 2, columns, rows, kind, offset)
        contents.append(data)
        offset += data.nbytes  # a multiple of the alignment, at these sizes
    with path.open("wb") as file:
        file.write(header + bytes(-len(header) % 32))
        for data in contents:
            file.write(data.data)
