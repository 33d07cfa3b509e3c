"""The models that cpu.py times, each in a folder with its inputs, ONNX Runtime's answer and ncnn's form."""

import importlib.util
import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnxruntime

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "scripts"))

# How many runs make a turn.
RUNS = {
    "resnet18": 40,
    "resnet50": 20,
    "mobilenet_v2": 100,
    "yolov8n": 15,
    "ultraface-rfb-320": 300,
    "minilm": 40,
    "resnet50_int8": 40,
}
TOKENS = 128


def export_seeded(name: str, folder: Path) -> None:
    """For a machine with nothing recorded. Weights do not change the time."""
    import reference_models
    import reference_zoo

    makers = reference_zoo.Zoo(None).makers()
    (makers[name] if name in makers else reference_models.untrained(name))(folder)


def quantise(source: Path, folder: Path) -> None:
    """Unsigned activations and signed weights are what ONNX Runtime runs fastest on x86-64."""
    from onnxruntime import quantization

    class Sample(quantization.CalibrationDataReader):
        feeds = iter([{json.loads((source / "names.json").read_text())[0]: np.load(source / "input.npy")}])

        def get_next(self) -> dict[str, np.ndarray] | None:
            return next(self.feeds, None)

    unsigned = quantization.QuantType.QUInt8
    quantization.quantize_static(
        source / "model.onnx", folder / "model.onnx", Sample(), per_channel=True, activation_type=unsigned
    )
    shutil.copy(source / "input.npy", folder)


def convert_for_ncnn(folder: Path, inputs: list[np.ndarray]) -> None:
    """Keeps the result only if ncnn then gives the right answer."""
    package = importlib.util.find_spec("pnnx")
    assert package and package.origin, "pnnx is not installed"
    shapes = ",".join(str(list(x.shape)).replace(" ", "") + ("i64" if x.dtype == np.int64 else "") for x in inputs)
    convert = [str(Path(package.origin).parent / "pnnx"), "model.onnx", f"inputshape={shapes}", "fp16=0"]
    check = [sys.executable, str(Path(__file__).resolve().parent / "cpu_peer.py"), "ncnn", ".", "1", "1", "ncnn.npy"]
    if all(subprocess.run(command, cwd=folder, capture_output=True).returncode == 0 for command in (convert, check)):
        got, want = np.load(folder / "ncnn.npy").ravel(), np.load(folder / "0.npy").ravel()
        if got.size == want.size and np.linalg.norm(got - want) <= 1e-2 * np.linalg.norm(want):
            return
    print(f"ncnn cannot run {folder.name} as pnnx converts it, so ONNX Runtime is its only peer")
    (folder / "model.ncnn.param").unlink(missing_ok=True)


def prepare(name: str, recorded: Path, work: Path) -> Path:
    folder = work / name
    if (folder / "names.json").exists():
        return folder
    folder.mkdir(parents=True, exist_ok=True)
    if name.endswith("_int8"):
        quantise(prepare(name.removesuffix("_int8"), recorded, work), folder)
    elif (recorded / name / "input.npy").exists():
        shutil.copytree(recorded / name, folder, dirs_exist_ok=True)
    else:
        export_seeded(name, folder)
    paths = sorted(folder.glob("input*.npy"))
    if name == "minilm":
        tokens = np.random.default_rng(0).integers(1000, 20000, (1, TOKENS))
        for path, tensor in zip(paths, [tokens, np.ones_like(tokens), np.zeros_like(tokens)], strict=False):
            np.save(path, tensor)

    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(folder / "model.onnx", options, providers=["CPUExecutionProvider"])
    names, inputs = [port.name for port in session.get_inputs()], [np.load(path) for path in paths]
    np.save(folder / "0.npy", session.run(None, dict(zip(names, inputs, strict=True)))[0])
    if not name.endswith("_int8"):
        convert_for_ncnn(folder, inputs)
    (folder / "names.json").write_text(json.dumps(names))
    return folder
