"""Splits seeded texts with the patterns in the models' own tokenizer.json files."""

import json
import random
import sys

import regex

GPT2 = r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+"
LLAMA3 = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*"
    r"|\s*[\r\n]+|\s+(?!\S)|\s+"
)
PARTS = [*"    \n\n\r\t\x0b\x85\xa0\u3000\u200b'..!-aZé猫1234½٣🦙\u0301", "'s", "'LL", "'re", "word", "2024"]

random.seed(1)
cases = []
for _ in range(1000):
    text = "".join(random.choices(PARTS, k=random.randrange(1, 16)))
    words = {
        "gpt-2": regex.findall(GPT2, text),
        "llama-bpe": regex.findall(LLAMA3, text),
        "qwen2": regex.findall(LLAMA3.replace("{1,3}", ""), text),
        "smollm": [word for part in regex.split(r"(\p{N})", text) for word in regex.findall(GPT2, part)],
    }
    cases.append({"text": text, "words": words})
json.dump(cases, sys.stdout)
