"""The openai package, unmodified, against MiniLM and what sentence-transformers made of the same texts."""

import json
import sys
from pathlib import Path

import httpx2
import numpy as np
import openai

socket, reference = sys.argv[1:]
cases = [json.loads(line) for line in Path(reference).read_text().splitlines()]
http = httpx2.Client(transport=httpx2.HTTPTransport(uds=socket))
client = openai.OpenAI(base_url="http://edged/v1", api_key="unused", http_client=http)

# Unless told otherwise, the package asks for base64 and decodes it.
texts = [case["text"] for case in cases]
answer = client.embeddings.create(model="m", input=texts, extra_body={"truncate": True})
assert answer.truncated == [len(texts) - 1]
assert answer.model == "m" and [item.index for item in answer.data] == list(range(len(cases)))
assert answer.usage.prompt_tokens == answer.usage.total_tokens == sum(len(case["ids"]) for case in cases)
for case, item in zip(cases, answer.data, strict=True):
    length = np.linalg.norm(item.embedding)
    cosine = np.dot(item.embedding, case["vector"]) / length / np.linalg.norm(case["vector"])
    print(f"cosine {cosine:.7f} for {case['text'][:30]!a}")
    assert cosine >= 0.999 and abs(length - 1) < 1e-5

text, whole = cases[0]["text"], np.array(answer.data[0].embedding)
short = client.embeddings.create(model="m", input=text, encoding_format="float", dimensions=8, user="me")
np.testing.assert_allclose(short.data[0].embedding, whole[:8] / np.linalg.norm(whole[:8]), atol=1e-6)
plain = http.post("http://edged/v1/models/m/predict", content=text).json()
assert plain["space"] == "m"
np.testing.assert_allclose(plain["embeddings"], [whole], atol=1e-6)

try:
    client.embeddings.create(model="m", input=texts)
except openai.BadRequestError as error:
    assert error.code == "context_length_exceeded" and "256 tokens" in error.message
else:
    raise AssertionError("a text that is too long was taken")

for refusal, model, bad in (openai.NotFoundError, "ada", text), (openai.BadRequestError, "m", [[1, 2]]):
    try:
        client.embeddings.create(model=model, input=bad)
    except refusal as error:
        assert error.body["message"]
    else:
        raise AssertionError(f"{model} took {bad}")
