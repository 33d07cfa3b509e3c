"""Record sentence-transformers' tokens and vectors for the texts that the embed task is tested on.

Needs the package sentence-transformers.
"""

import json
from pathlib import Path

from sentence_transformers import SentenceTransformer

OUT = Path(__file__).parent.parent / "task/testdata/minilm.jsonl"
TEXTS = [
    "A cat sleeps on the windowsill.",
    "Où est la crème brûlée? İstanbul, Ångström, STRAẞE, cafe\u0301, ΟΔΟΣ",
    "東京タワーは高いです。北京欢迎你！ 안녕하세요",
    "Привет, мир: مرحبا नमस्ते 🦙",
    "tabs\tand\r\nzero\u200bwidth\x00 [SEP] [mask] $3.50+½ " + "x" * 101,
    "",
    "The pump overheats, so the valve opens. " * 40,
]

if __name__ == "__main__":
    model = SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2", device="cpu")
    with OUT.open("w", encoding="utf-8") as file:
        for text, vector in zip(TEXTS, model.encode(TEXTS), strict=True):
            ids = model.tokenizer(text, truncation=True, max_length=model.max_seq_length)["input_ids"]
            case = {"text": text, "ids": ids, "vector": [round(float(value), 5) for value in vector]}
            print(json.dumps(case, separators=(",", ":")), file=file)
