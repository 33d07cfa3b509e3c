"""Check the estimates of `edgectl optimize --for` against real timings.

An x86 processor with AVX-512 stands in for two boards, since GODEBUG can hold edged to its AVX2 kernels.
Each makes a report, and estimates every model for the other.
"""

import argparse
import json
import os
import statistics
import subprocess
import tempfile
from pathlib import Path

KERNELS = {"AVX-512": "", "AVX2": "cpu.avx512f=off"}


def run(kernels: str, *command: str | Path) -> str:
    environment = {**os.environ, "GODEBUG": KERNELS[kernels]}
    return subprocess.run(command, env=environment, check=True, stdout=subprocess.PIPE, text=True).stdout


def latencies(kernels: str, model: Path, samples: Path, work: Path, report: Path) -> list[tuple[float, float]]:
    """Return the measured and the estimated milliseconds of the original, and then of its int8 form."""
    out = Path(tempfile.mkdtemp(dir=work))
    flags = ["--try", "int8", "--min-quality", "0", "--json"]
    printed = run(kernels, "edgectl", "optimize", model, "--samples", samples, "--out", out, "--for", report, *flags)
    return [(c["local_latency_ms"], c["latency_ms"]) for c in json.loads(printed)["candidates"]]


def compare(model: Path, samples: Path, work: Path, reports: dict[str, Path]) -> list[tuple[float, float]]:
    """Print each estimate beside the truth. Return the errors in each latency, and in int8's share of it."""
    other = dict(zip(KERNELS, reversed(KERNELS), strict=True))
    found = {kernels: latencies(kernels, model, samples, work, reports[other[kernels]]) for kernels in KERNELS}
    errors = []
    for board in KERNELS:
        (true_float, _), (true_int8, _) = found[board]
        (_, estimated_float), (_, estimated_int8) = found[other[board]]
        print(
            f"{model} for {board}: float {estimated_float:.3g} ms for {true_float:.3g}, "
            f"int8 {estimated_int8:.3g} ms for {true_int8:.3g}"
        )
        share_error = (estimated_int8 / estimated_float) / (true_int8 / true_float) - 1
        errors += [(estimated_float / true_float - 1, share_error), (estimated_int8 / true_int8 - 1, share_error)]
    return errors


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pairs", nargs="+", type=Path, metavar="MODEL SAMPLES", help="a few samples are enough")
    parser.add_argument("--reports", type=Path, required=True, help="a folder for the two reports, which are reused")
    args = parser.parse_args()
    args.reports.mkdir(exist_ok=True)
    reports = {kernels: args.reports / f"{kernels}.json" for kernels in KERNELS}
    for kernels, report in reports.items():
        if not report.exists():
            report.write_text(run(kernels, "edged", "report", "--json"))
    errors = []
    with tempfile.TemporaryDirectory() as work:
        for model, samples in zip(args.pairs[::2], args.pairs[1::2], strict=True):
            errors += compare(model, samples, Path(work), reports)
    for name, column in zip(("latency", "int8's share"), zip(*errors, strict=True), strict=True):
        sizes = [abs(error) for error in column]
        print(f"The error in {name} has a median of {statistics.median(sizes):.0%}, and is at most {max(sizes):.0%}.")


if __name__ == "__main__":
    main()
