"""Time the engines that edged is compared with. Each takes a folder with model.onnx and input.npy."""

import copy
import ctypes
import statistics
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import torch
from torch.nn.utils.fusion import fuse_conv_bn_eval

LONGEST_S = 5  # of one measurement, so that a slow device finishes too


@dataclass
class Timing:
    median_ms: float
    p99_ms: float
    error: float
    note: str = ""


class UnavailableError(Exception):
    """This peer cannot run here."""


def relative_error(output: np.ndarray, folder: Path) -> float:
    want = np.load(folder / "0.npy").ravel()
    return float(np.linalg.norm(output.ravel() - want) / np.linalg.norm(want))


def measure(request: Callable[[], np.ndarray], folder: Path, runs: int, note: str = "") -> Timing:
    times: list[float] = []
    deadline = time.monotonic() + LONGEST_S
    while len(times) < 2 * runs and (len(times) < 2 or time.monotonic() < deadline):
        start = time.perf_counter()
        output = request()
        times.append(1000 * (time.perf_counter() - start))
    warm = times[len(times) // 2 :]
    return Timing(statistics.median(warm), float(np.quantile(warm, 0.99)), relative_error(output, folder), note)


def fold_batch_norms(module: torch.nn.Module) -> None:
    """In torchvision's networks, each batch norm is declared right after its convolution."""
    children = list(module.named_children())
    for (conv_name, conv), (norm_name, norm) in zip(children, children[1:], strict=False):
        if isinstance(conv, torch.nn.Conv2d) and isinstance(norm, torch.nn.BatchNorm2d):
            setattr(module, conv_name, fuse_conv_bn_eval(conv, norm))
            setattr(module, norm_name, torch.nn.Identity())
    for child in module.children():
        fold_batch_norms(child)


@torch.no_grad()
def time_cuda(model: torch.nn.Module, folder: Path, runs: int) -> Timing:
    """PyTorch at its best: cuDNN's own tuning, channels last, pinned fp16 buffers, and the copies inside the graph."""
    if not torch.cuda.is_available():
        raise UnavailableError("no CUDA device")
    torch.backends.cudnn.benchmark = True
    model = copy.deepcopy(model).eval()
    fold_batch_norms(model)
    model = model.cuda().half().to(memory_format=torch.channels_last)
    pixels = torch.from_numpy(np.load(folder / "input.npy")).half()
    host_in = pixels.contiguous(memory_format=torch.channels_last).pin_memory()
    device_in, stream, graph = host_in.cuda(), torch.cuda.Stream(), torch.cuda.CUDAGraph()
    with torch.cuda.stream(stream):
        for _ in range(3):
            host_out = model(device_in).cpu().pin_memory()
    torch.cuda.synchronize()
    with torch.cuda.graph(graph):
        device_in.copy_(host_in, non_blocking=True)
        host_out.copy_(model(device_in), non_blocking=True)
    output = host_out.numpy()

    def request() -> np.ndarray:
        graph.replay()
        torch.cuda.synchronize()
        return output

    return measure(request, folder, runs, torch.__version__)


def time_webgpu(folder: Path, runs: int) -> Timing:
    if "WebGpuExecutionProvider" not in onnxruntime.get_available_providers():
        raise UnavailableError("the package onnxruntime-webgpu is not installed")
    feed = np.load(folder / "input.npy")

    def with_layout(layout: str) -> Timing:
        provider = ("WebGpuExecutionProvider", {"preferredLayout": layout})
        try:
            session = onnxruntime.InferenceSession(folder / "model.onnx", providers=[provider])
        except Exception as error:  # its errors share no narrower type
            raise UnavailableError(str(error)[:200]) from error
        if provider[0] not in session.get_providers():
            raise UnavailableError("it did not start")
        return measure(
            lambda: session.run(None, {session.get_inputs()[0].name: feed})[0], folder, runs, f"fp32, {layout}"
        )

    return min(map(with_layout, ("NCHW", "NHWC")), key=lambda t: t.median_ms)


def set_ncnn_matrices(options: Any, on: bool) -> None:
    """The binding leaves out use_cooperative_matrix. In option.h it comes just before use_winograd23_convolution."""
    address = ctypes.c_void_p.from_address(id(options) + object.__basicsize__).value
    assert address is not None
    fields = (ctypes.c_ubyte * 120).from_address(address)
    options.use_winograd23_convolution = False
    before = bytes(fields)
    options.use_winograd23_convolution = True
    (neighbour,) = (i for i, byte in enumerate(before) if fields[i] != byte)
    fields[neighbour - 1] = on


def time_ncnn(folder: Path, runs: int, *, matrices: bool) -> Timing:
    """The better of Winograd on and off, with pooled allocators as in ncnn's own benchmark."""
    try:
        import ncnn
        import pnnx
    except ImportError as error:
        raise UnavailableError(str(error)) from error
    pixels = np.load(folder / "input.npy")
    if not (folder / "model.ncnn.param").exists():
        command = [
            str(Path(pnnx.__file__).parent / "pnnx"),
            "model.onnx",
            f"inputshape={list(pixels.shape)}".replace(" ", ""),
        ]
        subprocess.run(command, cwd=folder, check=True, capture_output=True)
    device, image = ncnn.get_gpu_device(ncnn.get_default_gpu_index()), ncnn.Mat(pixels[0]).clone()

    def with_settings(winograd: bool) -> Timing:
        blobs, staging = ncnn.VkBlobAllocator(device), ncnn.VkStagingAllocator(device)
        with ncnn.Net() as net:
            net.opt.use_vulkan_compute = True
            net.opt.use_fp16_packed = net.opt.use_fp16_storage = net.opt.use_fp16_arithmetic = True
            net.opt.use_winograd_convolution, net.opt.num_threads = winograd, 4
            set_ncnn_matrices(net.opt, matrices)
            net.opt.blob_vkallocator = net.opt.workspace_vkallocator = blobs
            net.opt.staging_vkallocator = staging
            net.load_param(str(folder / "model.ncnn.param"))
            net.load_model(str(folder / "model.ncnn.bin"))

            def request() -> np.ndarray:
                with net.create_extractor() as extractor:
                    extractor.input("in0", image)
                    return np.array(extractor.extract("out0")[1])

            return measure(request, folder, runs, f"{ncnn.__version__}, {winograd=}")

    return min(map(with_settings, (True, False)), key=lambda t: t.median_ms)
