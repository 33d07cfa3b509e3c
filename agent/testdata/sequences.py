"""Drives a daemon that serves "m", where y is the sum of a sequence's x, with NVIDIA's client."""

import sys

import numpy as np
import tritonclient.http as triton

address, token = sys.argv[1:]
client = triton.InferenceServerClient(address)
auth = {"Authorization": f"Bearer {token}"}


def add(x: float, sequence: int | str, start: bool = False, end: bool = False) -> float | str:
    given = [triton.InferInput("x", [1], "FP32").set_data_from_numpy(np.array([x], np.float32))]
    try:
        result = client.infer(
            "m", given, sequence_id=sequence, sequence_start=start, sequence_end=end, headers=dict(auth)
        )
    except triton.InferenceServerException as error:
        return str(error.status())
    return float(result.as_numpy("y")[0])


assert "sequence_batching" in client.get_model_config("m", headers=auth)
answers = [add(1, 7, start=True), add(10, "7", start=True), add(5, 0), add(1, 7), add(10, "7", end=True), add(10, "7")]
assert answers == [1, 10, 5, 2, 20, "410"], answers
answers = [
    add(3, 7, start=True),
    add(1, 2**64 - 1),
    add(1, 2**64 - 1, start=True, end=True),
    add(1, "x" * 200, start=True),
]
assert answers == [3, "410", 1, "400"], answers
