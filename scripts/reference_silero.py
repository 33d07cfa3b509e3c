"""Record ONNX Runtime's answers for Silero's voice detector, at both of its sample rates, with its state fed back."""

import argparse
import wave
from pathlib import Path

import numpy as np
import onnxruntime


def record(folder: Path, samples: np.ndarray, rate: int) -> None:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(folder / "silero_vad/data/silero_vad.onnx", options)
    step, context = rate * 32 // 1000, rate * 4 // 1000
    padded = np.concatenate([np.zeros(context, np.float32), samples, np.zeros(rate // 2, np.float32)])
    frames = np.lib.stride_tricks.sliding_window_view(padded, context + step)[::step]
    state = np.zeros((2, 1, 128), np.float32)
    speech = []
    for frame in frames:
        probability, state = session.run(None, {"input": frame[None], "state": state, "sr": np.array(rate)})
        speech.append(probability.item())
    for name, array in {"frames": frames, "speech": speech, "state": state}.items():
        np.save(folder / f"{name}-{rate}.npy", np.ascontiguousarray(array, np.float32))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where silero-vad is installed, and the answers go")
    parser.add_argument("speech", help="a 16-bit WAV file of one channel at 16 kHz")
    args = parser.parse_args()
    with wave.open(args.speech) as sound:
        samples = np.frombuffer(sound.readframes(sound.getnframes()), np.int16).astype(np.float32) / 32768
    record(args.folder, samples, 16000)
    record(args.folder, samples[: len(samples) // 2 * 2].reshape(-1, 2).mean(1), 8000)


if __name__ == "__main__":
    main()
