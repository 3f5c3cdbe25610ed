"""Whole-process time and memory, as ratios in one run: `python -m tests.benchmarks [PART...]`."""

import argparse
import base64
import gzip
import os
import subprocess
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.benchmarks.measuring import Cost, apart, compare, measure, opmap, python, run, show
from tests.support import CORPUS, ROOT, pair

IMPORTS = "import networkx, typer, rich.console"
SCAN = r"""import re, sys
for name in sys.argv[1:]: re.findall(r"[\w.%@]+|\S", open(name).read())"""
MOBILENET = CORPUS / "relay" / "mobilenetv2-ethosu-cmsisnn"
SHAPES = ("chain", "fanout", "regions", "rewrites")


def write_pair(folder, form, shape, operators):
    paths = [folder / f"{side}-{operators}" for side in ("source", "partitioned")]
    for path, data in zip(paths, import_module(f"tests.benchmarks.{form}").pair(shape, operators), strict=True):
        path.write_bytes(data)
    return paths


def write_dumps(folder):
    plain = pair(MOBILENET)[1].read_bytes()
    plain = gzip.decompress(plain) if plain.startswith(b"\x1f\x8b") else plain
    weights = b",\n".join([b'    "%s"' % base64.b64encode(os.urandom(750_000))] * 200)
    (folder / "plain").write_bytes(plain)
    (folder / "heavy").write_bytes(plain + b'\n#[metadata]\n{\n  "b64ndarrays": [\n' + weights + b"\n  ]\n}\n")


def small(folder, options):
    compare(
        "mobilenetv2, against the imports",
        *measure(opmap("report", *pair(MOBILENET)), python("-c", IMPORTS), runs=15),
        1.5,
    )


def large(folder, options):
    files = apart(write_pair, folder, "relay", "regions", 100_000)
    costs = measure(opmap("report", *files, "--format", "json"), python("-c", f"{IMPORTS}\n{SCAN}", *files))
    compare(f"100,000 operators ({sum(f.stat().st_size for f in files) / 1e6:.0f} MB), against a scan", *costs, 4)


def scaling(folder, options):
    for form in options.formats:
        for shape in SHAPES:
            reports, diffs = [], []
            for operators in (100_000, 10_000):
                old, new = folder / f"old-{operators}.json", folder / f"new-{operators}.json"
                run(opmap("report", *apart(write_pair, folder, form, shape, operators * 99 // 100), "-o", old))
                reports.append(opmap("report", *apart(write_pair, folder, form, shape, operators), "-o", new))
                diffs.append(opmap("diff", old, new))
            for work, commands in (("report", reports), ("diff", diffs)):
                big, little = measure(*commands, runs=2)
                ratios = big.seconds / little.seconds, big.mebibytes / little.mebibytes
                detail = (
                    f"time {ratios[0]:.1f}x, memory {ratios[1]:.1f}x; {big.seconds:.1f} s, {big.mebibytes:,.0f} MiB"
                )
                show(f"{form} {shape} {work}, 100,000 against 10,000", max(ratios), 12, detail)


def metadata(folder, options):
    apart(write_dumps, folder)
    commands = [opmap("report", pair(MOBILENET)[0], folder / name) for name in ("heavy", "plain")]
    compare("200 MB of metadata, against none", *measure(*commands, runs=7), 3)


def vela(folder, options):
    for model in sorted((CORPUS / "models").glob("*.tflite")):
        ours, plain, report = measure(
            opmap("compile", model, "--target", "ethos-u55-128", "--print-operators-offloading", "-o", folder / "out"),
            python("-m", "ethosu.vela", model, "--accelerator-config", "ethos-u55-128", "--output-dir", folder),
            opmap("report", model, folder / f"{model.stem}_vela.tflite"),
            runs=15,
        )
        compare(f"compile {model.stem}, against Vela and a report", ours, Cost(plain.seconds + report.seconds, 0), 1.1)


def rknn(folder, options):
    if not find_spec("rknn"):
        print("RKNN-Toolkit2: left out, as it is not installed")
        return
    from tests.onnx.models import transformer
    from tests.rknn.support import SCRIPT

    os.chdir(folder)
    Path("model.onnx").write_bytes(transformer(layers=12, sizes=(1, 16), width=32))
    script = python("-c", SCRIPT, "quiet", "rk3588")
    plain, watched, compiled = measure(
        script,
        opmap("run", "--report", "run.json", "--", *script),
        opmap("compile", "model.onnx", "--target", "rk3588", "--report", "compile.json"),
    )
    os.chdir(ROOT)
    compare("run on a transformer, against the script alone", watched, plain, 1.2)
    compare("compile a transformer, against the script", compiled, plain, 1.2)


def tvmc(folder, options):
    if not options.relay_python:
        print("tvmc's own report: left out; name a Python with hhb-tvm in --relay-python")
        return
    for operators in (250, 500, 1000, 2000):
        command = [options.relay_python, "-m", "tests.benchmarks.tvmc", str(operators), folder]
        theirs = float(subprocess.run(command, check=True, capture_output=True, cwd=ROOT).stdout.split()[-1])
        (ours,) = measure(opmap("report", folder / "source", folder / "partitioned", "--format", "tvmc"))
        compare(f"{operators:,} operators, against tvmc's report code", ours, Cost(theirs, 0), None)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (small, large, scaling, metadata, vela, rknn, tvmc)}
    parser = argparse.ArgumentParser(prog="python -m tests.benchmarks", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(parts)}; all by default")
    parser.add_argument("--formats", nargs="+", default=["relay", "relax", "tflite"], help="for scaling")
    parser.add_argument("--relay-python", metavar="PYTHON", help="an interpreter that has hhb-tvm")
    options = parser.parse_args()
    for name in options.parts or parts:
        with TemporaryDirectory() as scratch:
            parts[name](Path(scratch), options)
