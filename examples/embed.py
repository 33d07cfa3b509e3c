"""Ranks texts by their likeness to the first, with OpenAI's client: pip install openai."""

import argparse
from pathlib import Path

import openai


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--address", default="127.0.0.1:8000")
    parser.add_argument("--token-file", type=Path, required=True)
    parser.add_argument("model")
    parser.add_argument("texts", nargs="+")
    args = parser.parse_args()

    edged = openai.OpenAI(base_url=f"http://{args.address}/v1", api_key=args.token_file.read_text().strip())
    vectors = [item.embedding for item in edged.embeddings.create(model=args.model, input=args.texts).data]
    likeness = [sum(a * b for a, b in zip(vectors[0], vector, strict=True)) for vector in vectors]
    for score, text in sorted(zip(likeness, args.texts, strict=True), reverse=True):
        print(f"{score:.3f}  {text!r}")


if __name__ == "__main__":
    main()
