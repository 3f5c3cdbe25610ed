"""How often a node is given its true kernel, on random models that the real ONNX Runtime optimises for the CPU.

Any arguments are further models, whose symbolic sizes are run as 2.
"""

import sys
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

import opmap
from tests.onnx.models import random_model
from tests.onnx.runtime import judge, optimise, true_kernels

_SEEDS = range(100, 200)


def main():
    sources = [random_model(seed, 30, named=seed % 2 == 0, dynamic=seed % 3 == 0) for seed in _SEEDS]
    sources += [Path(name).read_bytes() for name in sys.argv[1:]]
    total, mismatches = Counter(), 0
    with TemporaryDirectory() as scratch:
        for source in sources:
            optimised = optimise(source, Path(scratch) / "optimised.onnx")
            report = opmap.report(source, optimised)
            total += judge(report, true_kernels(source, optimised))[0]
            mismatches += any(finding.code == "mismatch" for finding in report.findings)
    verdicts = ", ".join(f"{total[verdict]:,} {verdict}" for verdict in ("right", "wrong", "unknown"))
    print(f"ONNX kernels: {verdicts} of {total.total():,} nodes; {mismatches} of {len(sources)} pairs called stale")


if __name__ == "__main__":
    main()
