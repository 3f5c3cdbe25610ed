"""`opmap run` with a real Relay compiler. Importing it takes seconds, so one script tries many ways to partition."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

import opmap
from opmap.render import render
from tests.compile.support import PRINT, python_without_opmap, saved, targets
from tests.support import EXAMPLES, pair

pytestmark = pytest.mark.relay

DOORBELL = EXAMPLES / "doorbell-v1/source.relay"
PRELUDE = f"""
import tvm
from tvm import relay
from tvm.relay import transform
from tvm.relay.op.contrib import cmsisnn

def doorbell():
    return tvm.relay.fromtext(open({str(DOORBELL)!r}).read())

def small(*ops):
    x = relay.var("x", shape=(4,))
    for op in ops:
        x = getattr(relay, op)(x)
    return tvm.IRModule.from_expr(x)

def offload(module, op):
    '''Give one operator to a back end of the same name.'''
    if not relay.op.get(op).has_attr("target." + op):
        tvm.ir.register_op_attr(op, "target." + op, lambda expr: True)
    return transform.PartitionGraph()(transform.AnnotateTarget(op)(module))
"""


def run_script(cli, tmp_path, body, *options, python=sys.executable, status=0):
    (tmp_path / "build.py").write_text(PRELUDE + body)
    done = cli("run", *options, "--", python, "build.py", status=status)
    assert "could not follow" not in done.stderr
    return done


def test_tvmc_fails_after_partitioning_and_the_numbers_are_its_own(cli, tmp_path, corpus):
    tvmc = Path(sys.executable).with_name("tvmc")
    model = corpus / "models/pretrainedResnet_quant.tflite"
    command = (tvmc, "compile", "--target=compute-library,llvm", "--dump-offloads=tvmc.txt", model)
    done = cli("run", PRINT, "--report", "r.json", "--", *command, status=1)
    assert "Failed to find the external codegen tool" in done.stderr
    assert done.stderr.endswith("failed with status 1 after partitioning\n")
    assert re.search(r"^arm_compute_lib +<- +%\d+ = qnn.dense", done.stdout, re.M)
    report = saved(tmp_path / "r.json")
    assert report["host"] == "llvm"
    assert (report["build"]["compiler"][:6], report["build"]["target"]) == ("TVM 0.", "llvm")
    theirs = dict(re.findall(r"<- +(%\d+) = ([\w.]+)\(", (tmp_path / "tvmc.txt").read_text()))
    assert {operator["id"]: operator["op"] for operator in report["operators"][:-1]} == theirs
    assert "unknown" not in targets(report).values()


def test_a_script_in_another_environment_gets_the_report_of_its_own_dumps(cli, tmp_path):
    body = """
@tvm.instrument.pass_instrument
class Names:
    def run_before_pass(self, module, info):
        print(info.name)

module = transform.InferType()(doorbell())
open("source.relay", "w").write(module.astext(False))
with tvm.transform.PassContext(opt_level=2, instruments=[Names()]):
    module = transform.MergeComposite(cmsisnn.pattern_table())(module)
    module = transform.AnnotateTarget("cmsis-nn")(module)
    module = transform.MergeCompilerRegions()(module)
    module = transform.PartitionGraph()(module)
open("partitioned.relay", "w").write(module.astext(False))
"""
    python = python_without_opmap(tmp_path / "other")
    done = run_script(cli, tmp_path, body, "--report", "r.json", python=python)
    assert done.stdout == subprocess.check_output([python, "build.py"], cwd=tmp_path, text=True) != ""
    watched, dumped = opmap.load(tmp_path / "r.json"), opmap.report(*pair(tmp_path))
    assert watched.build.compiler.startswith("TVM 0.")
    dumped.build = watched.build
    assert render(watched, "json") == render(dumped, "json")
    assert set(targets(saved(tmp_path / "r.json")).values()) == {"cmsis-nn", "host"}


def test_each_way_to_partition_is_one_listing(cli, tmp_path):
    body = """
import multiprocessing, numpy

# One back end after another, from a source that an earlier pass has shortened.
folded = relay.var("x", shape=(4,)) * relay.sqrt(relay.const(4.0))
module = tvm.IRModule.from_expr(relay.tanh(relay.exp(folded)))
module = transform.FoldConstant()(transform.InferType()(module))
offload(offload(module, "exp"), "tanh")

# Two attempts from one module, the first of them twice.
module = transform.InferType()(small("exp", "log"))
offload(module, "exp"), offload(module, "exp"), offload(module, "log")

# Another model in the same module, for a back end that takes nothing.
module["main"] = small("sin", "cos")["main"]
offload(module, "exp")

# A region that is given back, in a copy of the module.
module = offload(small("exp", "sin", "exp", "cos"), "exp")
copy = tvm.IRModule(module.functions)
transform.InlineCompilerFunctionsBoundTo([v for v in copy.get_global_vars() if v.name_hint != "main"])(copy)

# Inside a pass of the user's, with weights bound, in a child process.
@tvm.transform.module_pass(opt_level=0)
def own(module, context):
    return offload(module, "multiply")

def child():
    module = tvm.IRModule.from_expr(relay.sin(relay.var("x", shape=(4,)) * relay.var("weight", shape=(4,))))
    module["main"] = relay.build_module.bind_params_by_name(module["main"], {"weight": numpy.ones(4, "float32")})
    own(module)

process = multiprocessing.get_context("fork").Process(target=child)
process.start()
process.join()
"""
    listings = re.split(r"^Partitioning \d of 6\n", run_script(cli, tmp_path, body, PRINT).stdout, flags=re.M)[1:]
    assert [" ".join(re.findall(r"^(\w+) +<- ", listing, re.M)) for listing in listings] == [
        "removed host exp tanh",
        "exp host",
        "host log",
        "host host",
        "host host host host",
        "multiply host",
    ]
    assert "multiply(%x, %weight)" in listings[-1]


def test_a_sequence_that_fails_after_its_partitioning_pass_is_listed(cli, tmp_path):
    body = """
@tvm.transform.module_pass(opt_level=0)
def broken(module, context):
    raise ValueError("no constants")

tvm.ir.register_op_attr("exp", "target.npu", lambda expr: True)
try:
    tvm.transform.Sequential([transform.AnnotateTarget("npu"), transform.PartitionGraph(), broken])(small("exp", "log"))
finally:
    print(len(tvm.transform.PassContext.current().instruments or ()), "instruments")
"""
    done = run_script(cli, tmp_path, body, PRINT, status=1)
    assert done.stdout.startswith("0 instruments\n2 operators: 1 npu (1 region), 1 host")
    assert "no constants" in done.stderr


def test_the_real_target_and_its_host_are_recorded(cli, tmp_path):
    body = """
hexagon = tvm.target.hexagon("v68")
for build, target in [
    (relay.vm.compile, "c"),
    (relay.build, tvm.target.Target(hexagon, host="llvm")),
    (relay.build, tvm.target.Target(hexagon, host=hexagon)),
]:
    try:
        build(offload(small("exp", "log"), "exp"), target=target)
    except tvm.TVMError:  # the back end has no code generator
        pass
"""
    hosts = re.findall(r"^2 operators: .* host \((.*)\)", run_script(cli, tmp_path, body, PRINT).stdout, re.M)
    assert hosts == ["c", "hexagon, hosted on llvm", "hexagon, hosted on hexagon"]


def test_a_build_that_never_partitions_is_said_to(cli, tmp_path):
    done = run_script(cli, tmp_path, "relay.build(small('negative'), target='c')", PRINT)
    assert done.stdout == ""
    assert "never partitioned a model" in done.stderr
