"""`opmap fix` beside onnxsim and onnxslim on QNN: `python -m tests.benchmarks.fix [MODEL...]`.

A model is cured if it builds as one region with nothing on the host. The models are by default the corpus's;
`tests.benchmarks.architectures` exports more. Those that need no cure, or do not load on the CPU, are left out.
Times are whole-process CPU time.
"""

import resource
import subprocess
import sys
from collections import Counter
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import opmap as api
from tests.benchmarks.measuring import opmap, python
from tests.support import CORPUS

OPTIONS = ["soc_model=60", "htp_arch=73"]
CURABLE = ("activations", "llama-opset23", "rms-norm", "roberta", "roberta-dynamic-int8")
TOOLS = {
    "opmap fix": lambda model, output: opmap("fix", model, "--target", "qnn", "-o", output, "--", *OPTIONS),
    "onnxsim": lambda model, output: python("-m", "onnxsim", model, output),
    "onnxslim": lambda model, output: python("-m", "onnxslim", model, output),
}


def seconds(command):
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(command, capture_output=True, check=False)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def outcome(model, target="qnn"):
    try:
        report = api.compile(model, target, options=OPTIONS if target == "qnn" else [])
    except api.OpmapError:
        return "fails"
    host = sum(operator.status == "host" for operator in report.operators)
    return "cured" if (len(report.regions), host) == (1, 0) else f"{len(report.regions)} regions, {host} host"


def main(*models):
    cured, ratios = Counter(), {name: [] for name in TOOLS}
    for model in map(Path, models or [CORPUS / "unfixed" / f"{name}.onnx" for name in CURABLE]):
        if (before := outcome(model)) == "cured" or (before == "fails" and outcome(model, "cpu") == "fails"):
            continue
        with TemporaryDirectory() as folder:
            once = seconds(opmap("compile", model, "--target", "qnn", "-o", f"{folder}/", "--", *OPTIONS))
        cells = [before]
        for name, command in TOOLS.items():
            with TemporaryDirectory() as folder:
                output = Path(folder, "new.onnx")
                ratios[name].append(seconds(command(model, output)) / once)
                after = outcome(output) if output.exists() else "no result"
            cured[name] += after == "cured"
            cells.append(f"{name}: {after}, {ratios[name][-1]:.1f}x")
        print(f"{model.stem:<24}", " | ".join(cells), flush=True)
    for name, times in ratios.items():
        print(f"{name}: cured {cured[name]} of {len(times)}; time against one compile: median {median(times):.1f}x")


if __name__ == "__main__":
    main(*sys.argv[1:])
