"""What watching an application costs, and reading a large profile: `python -m tests.benchmarks.runtimes [MEGABYTES]`.

It measures whichever of ONNX Runtime, QNN and LiteRT are installed. For an application that loads a large model once,
only the hooks in it are counted. For one that loads a small model many times, so is opmap's own process.
"""

import json
import os
import sys
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

from opmap.running import watching
from opmap.running.captured import read_captures
from tests.benchmarks.measuring import apart, compare, compare_closely, measure, opmap, python

LAYERS, WIDTH = 100, 512  # 100 MiB of weights
SESSION = """
import sys, numpy, onnxruntime as ort
path, how = sys.argv[1:]
options = ort.SessionOptions()
if how == "qnn":
    import onnxruntime_qnn as qnn
    ort.register_execution_provider_library(qnn.get_ep_name(), qnn.get_library_path())
    devices = [device for device in ort.get_ep_devices() if device.ep_name == qnn.get_ep_name()]
    options.add_provider_for_devices(devices, {"backend_type": "htp", "soc_model": "60", "htp_arch": "73"})
session = ort.InferenceSession(open(path, "rb").read() if how == "bytes" else path, options)
if how != "qnn":
    session.run(None, {"x": numpy.ones((1, 512), "float32")})
"""
INTERPRETER = """
import sys
from ai_edge_litert.interpreter import Interpreter
interpreter = Interpreter(sys.argv[1])
interpreter.allocate_tensors()
interpreter.invoke()
"""
SMALL_LAYERS, LOADS = 4, 1000  # 4 MiB of weights
_RELOAD = "import sys\n{}\npath, how = sys.argv[1:]\nfor _ in range({}):\n    {}"
RELOAD_SESSION = _RELOAD.format(
    "from onnxruntime import InferenceSession",
    LOADS,
    "InferenceSession(open(path, 'rb').read() if how == 'bytes' else path)",
)
RELOAD_INTERPRETER = _RELOAD.format(
    "from ai_edge_litert.interpreter import Interpreter",
    LOADS,
    "(Interpreter(model_content=open(path, 'rb').read()) if how == 'bytes' else Interpreter(path)).allocate_tensors()",
)


def write_onnx(path, layers, width):
    from tests.onnx.models import Model

    made = Model()
    x = made.input(shape=[1, width])
    for _ in range(layers):
        x = made.add("Tanh", made.add("Add", made.add("MatMul", x, made.weight(width, width)), made.weight(width)))
    path.write_bytes(made.bytes(x))


def write_tflite(path, layers):
    from tests.tflite.models import Model

    made = Model()
    x = made.input("x", (1, WIDTH), "float32")
    for layer in range(layers):
        weights = made.tensor("", (WIDTH, WIDTH), "float32", data=bytes(4 * WIDTH * WIDTH))
        x = made.add("FULLY_CONNECTED", [x, weights, -1], [made.tensor(f"t{layer}", (1, WIDTH), "float32")], (8, {}))
    made.outputs = [x]
    path.write_bytes(made.bytes())


def write_profile(folder, megabytes):
    """A real profile of a model of 900 nodes, with as many runs as give that size."""
    from tests.onnx.test_profiles import profiled

    def save(ort, options):
        options.optimized_model_filepath = str(folder / "optimised.onnx")

    write_onnx(folder / "small.onnx", 300, 8)
    one = profiled(folder / "small.onnx", folder, runs=1).stat().st_size
    profiled(folder / "small.onnx", folder, save, runs=megabytes * 10**6 // one + 1).rename(folder / "profile.json")


def compare_watched(work, command, folder):
    captures = folder / f"captures-{len(list(folder.iterdir()))}"
    captures.mkdir()
    added = watching._environment(captures, profile=False).items() - os.environ.items()
    compare_closely(f"watched: {work}", ["env", *map("=".join, added), *command], ["env", *command], 1.1)
    assert read_captures(captures), "the hook saw nothing"


def compare_reloading(runtime, script, model):
    for how in ("path", "bytes"):
        command = python("-c", script, model, how)
        watched = opmap("run", "--report", model.with_suffix(".json"), "--", *command)
        compare_closely(f"run: {runtime}, {LOADS:,} loads of 4 MiB as {how}", watched, command, 1.3, runs=10)


def main(megabytes=100):
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    with TemporaryDirectory() as name:
        folder = Path(name)
        if find_spec("ai_edge_litert"):
            apart(write_tflite, folder / "m.tflite", LAYERS)
            compare_watched("LiteRT, 100 MiB", python("-c", INTERPRETER, folder / "m.tflite"), folder)
            apart(write_tflite, folder / "small.tflite", SMALL_LAYERS)
            compare_reloading("LiteRT", RELOAD_INTERPRETER, folder / "small.tflite")
        if not find_spec("onnxruntime"):
            return
        apart(write_onnx, folder / "reloaded.onnx", SMALL_LAYERS, WIDTH)
        compare_reloading("ONNX Runtime", RELOAD_SESSION, folder / "reloaded.onnx")
        apart(write_onnx, folder / "m.onnx", LAYERS, WIDTH)
        for how in ("path", "bytes"):
            compare_watched(f"ONNX Runtime, 100 MiB as {how}", python("-c", SESSION, folder / "m.onnx", how), folder)
        if find_spec("onnxruntime_qnn"):
            apart(write_onnx, folder / "qnn.onnx", LAYERS // 10, WIDTH)
            compare_watched("ONNX Runtime with QNN, 10 MiB", python("-c", SESSION, folder / "qnn.onnx", "qnn"), folder)
        apart(write_profile, folder, megabytes)
        profile = folder / "profile.json"
        ours, theirs = measure(
            opmap("report", folder / "small.onnx", folder / "optimised.onnx", "--profile", profile),
            python("-c", f"import json; json.load(open({json.dumps(str(profile))}))"),
        )
        compare(f"report with a profile of {profile.stat().st_size / 1e6:.0f} MB, against json.load", ours, theirs, 2)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
