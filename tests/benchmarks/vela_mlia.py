"""`opmap compile` with a report, against Arm's ML Inference Advisor. Needs mlia-ethos-u and ethos-u-vela."""

import os
import sys
import tempfile
from pathlib import Path

from tests.benchmarks.measuring import compare, measure, opmap
from tests.support import CORPUS, EXAMPLES
from tests.tflite.detector import detector

TARGET = "ethos-u55-128"


def main():
    mlia = Path(sys.executable).with_name("mlia")
    if not mlia.exists():
        print("opmap compile against mlia: skipped, as it needs `pip install mlia-ethos-u ethos-u-vela`")
        return
    with tempfile.TemporaryDirectory() as folder:
        (large := Path(folder, "detector.tflite")).write_bytes(detector(depth=4))
        for model in (EXAMPLES / "gesture.tflite", *CORPUS.glob("models/vww_*.tflite"), large):
            ours = opmap("compile", model, "--target", TARGET, "-o", f"{folder}/out", "--report", f"{folder}/r.json")
            theirs = [os.fspath(mlia), "check", str(model), "-t", TARGET, "--compatibility", "--performance"]
            theirs += ["--backend", "vela", "--output-dir", folder]
            compare(f"opmap compile {model.name}, against mlia check", *measure(ours, theirs, runs=15), 0.5)


if __name__ == "__main__":
    main()
