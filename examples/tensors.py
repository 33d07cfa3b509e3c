"""Runs a model on zeros with NVIDIA's client: pip install 'tritonclient[http]'."""

import argparse
from pathlib import Path

import numpy as np
import tritonclient.http as triton
from tritonclient.utils import triton_to_np_dtype


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--address", default="127.0.0.1:8000")
    parser.add_argument("--token-file", type=Path, required=True)
    parser.add_argument("model")
    args = parser.parse_args()

    auth = {"Authorization": "Bearer " + args.token_file.read_text().strip()}
    with triton.InferenceServerClient(args.address) as edged:
        metadata = edged.get_model_metadata(args.model, headers=auth)
        inputs = []
        for port in metadata["inputs"]:
            shape = [max(size, 1) for size in port["shape"]]  # -1 is a size that the model leaves open
            zeros = np.zeros(shape, triton_to_np_dtype(port["datatype"]))
            inputs.append(triton.InferInput(port["name"], shape, port["datatype"]).set_data_from_numpy(zeros))
        result = edged.infer(args.model, inputs, headers=auth)
        for port in metadata["outputs"]:
            print(port["name"], result.as_numpy(port["name"]))


if __name__ == "__main__":
    main()
