"""`opmap probe`: how many seeded refusals it explains, and its time: `python -m tests.benchmarks.probe [TARGET...]`."""

import sys
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

from opmap.running.children import START_METHOD
from tests.benchmarks.measuring import compare, measure, opmap, python
from tests.probe import onnx_seeds, tflite_seeds
from tests.probe.support import try_seed
from tests.support import EXAMPLES

ETHOS = "ethos-u55-128"
TARGETS = {ETHOS: ("ethosu", tflite_seeds.SEEDS, ".tflite"), "qnn": ("onnxruntime_qnn", onnx_seeds.SEEDS, ".onnx")}


def speed():
    model = EXAMPLES / "gesture.tflite"
    with TemporaryDirectory() as folder:
        vela = python("-m", "ethosu.vela", model, "--accelerator-config", ETHOS, "--output-dir", folder)
        command = opmap("probe", model, "--target", ETHOS)
        spawned, forked, once = measure(["env", f"{START_METHOD}=spawn", *command], command, vela, runs=5)
    compare("probing gesture.tflite, against one Vela run", forked, once, 30)
    compare("probing gesture.tflite with spawn, against fork", spawned, forked, 2)


def accuracy(target, seeds, suffix):
    refused = found = fixes = false = 0
    for name, seed in seeds.items():
        with TemporaryDirectory() as folder:
            result = try_seed(seed, target, Path(folder), suffix)
        if result is None:
            print(f"  {name}: not refused by this release", flush=True)
            continue
        reported, refuted = result
        refused, found = refused + 1, found + (seed.change in reported)
        fixes, false = fixes + len(reported), false + len(refuted)
        if refuted or seed.change not in reported:
            print(f"  {name}: expected {seed.change}; reported {reported}; false {refuted}", flush=True)
    print(f"{target}: found the cause of {found} of {refused} refusals; {false} of {fixes} fixes false when rebuilt")


def main():
    for target in sys.argv[1:] or [name for name, (module, *_) in TARGETS.items() if find_spec(module)]:
        if target == ETHOS:
            speed()
        accuracy(target, *TARGETS[target][1:])


if __name__ == "__main__":
    main()
