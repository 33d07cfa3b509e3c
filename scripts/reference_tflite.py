"""Record LiteRT's answers for real TFLite files, and for small ones that each hold one operator.

Each case is a folder with model.tflite, inputN.npy and outputN.npy, whose first axis counts one interpreter's runs.
A file named 'quantised' marks a model that computes in integers.
"""

import argparse
import shutil
import sys
from pathlib import Path

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter
from PIL import Image
from tflite_cases import build, recipes

STREAM_RUNS = 40
FACE = (145, 40, 305, 200)
POST_PROCESS = "TFLite_Detection_PostProcess"


def feed_for(port: dict, photograph: Image.Image, random: np.random.Generator) -> np.ndarray:
    """A photograph where the input could be one, and otherwise noise."""
    shape, kind = tuple(port["shape"]), port["dtype"]
    if len(shape) == 4 and 3 in (shape[1], shape[3]):
        height, width = shape[1:3] if shape[3] == 3 else shape[2:]
        pixels = np.asarray(photograph.convert("RGB").resize((width, height)))[None]
        if shape[3] != 3:
            return pixels.transpose(0, 3, 1, 2).astype(kind)
        if kind == np.float32:
            return (pixels / 255).astype(kind)
        return (pixels.astype(int) + np.iinfo(kind).min).astype(kind)
    if kind == np.float32:
        return random.standard_normal(shape).astype(kind)
    limits = np.iinfo(kind)
    return np.clip(random.normal(port["quantization"][1], 20, shape), limits.min, limits.max).astype(kind)


def record(folder: Path, content: bytes, runs: list[list[np.ndarray]], quantised: bool) -> None:
    folder.mkdir(parents=True)
    (folder / "model.tflite").write_bytes(content)
    if quantised:
        (folder / "quantised").touch()
    for kind, tensors in {"input": runs, "output": build.run(content, runs)}.items():
        for index, each_run in enumerate(zip(*tensors, strict=True)):
            np.save(folder / f"{kind}{index}.npy", np.ascontiguousarray(np.stack(each_run)))


def ending_before(model: schema.ModelT, last: schema.OperatorT, inputs: int) -> bytes:
    subgraph = model.subgraphs[0]
    subgraph.outputs = last.inputs[:inputs]
    model.signatureDefs = None
    return build.pack(model)


def record_inputs_only(folder: Path, content: bytes, interpreter: Interpreter, portrait: Path) -> None:
    """The one such file looks at a face, which the first photograph has at FACE."""
    folder.mkdir()
    (folder / "model.tflite").write_bytes(content)
    face = Image.open(portrait).crop(FACE)
    np.save(folder / "input0.npy", feed_for(interpreter.get_input_details()[0], face, np.random.default_rng(0))[None])


def record_file(path: Path, out: Path, photographs: list[Path]) -> None:
    content = path.read_bytes()
    interpreter = Interpreter(model_content=content)
    try:
        interpreter.allocate_tensors()
    except RuntimeError as error:
        print(f"LiteRT cannot run {path.name}: {str(error).splitlines()[0]}", file=sys.stderr)
        record_inputs_only(out / path.stem, content, interpreter, photographs[0])
        return
    model = schema.ModelT.InitFromPackedBuf(content)
    last_of = {build.name_of(model, operator): operator for operator in model.subgraphs[0].operators}
    is_stream = "VAR_HANDLE" in last_of
    quantised = any(t.type in (schema.TensorType.INT8, schema.TensorType.UINT8) for t in model.subgraphs[0].tensors)
    random = np.random.default_rng(0)
    scenes = photographs[:1] * STREAM_RUNS if is_stream else photographs
    runs = [[feed_for(port, Image.open(scene), random) for port in interpreter.get_input_details()] for scene in scenes]
    record(out / "files" / path.stem, content, runs, quantised)
    # Noise wakes no wake word, so only what enters its last sigmoid shows whether its state is right.
    # A pose model's last sigmoid makes the heat maps, of which its outputs show only the peaks.
    if is_stream or "GATHER_ND" in last_of:
        record(out / "inner" / path.stem, ending_before(model, last_of["LOGISTIC"], 1), runs, quantised)
    # Suppression hides most of a detector's numbers, and orders the rest by scores that nearly tie.
    if POST_PROCESS in last_of:
        record(out / "inner" / path.stem, ending_before(model, last_of[POST_PROCESS], 2), runs, quantised)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("folders", type=Path, nargs="+", help="are searched for .tflite files")
    parser.add_argument("--photographs", type=Path, nargs="+", required=True)
    args = parser.parse_args()
    shutil.rmtree(args.out, ignore_errors=True)
    args.out.mkdir(parents=True)
    for folder in args.folders:
        for path in sorted(folder.rglob("*.tflite")):
            record_file(path, args.out, args.photographs)
    for name, case in recipes.cases():
        record(args.out / "operators" / name, case.content(), case.runs(), case.is_quantised())


if __name__ == "__main__":
    main()
