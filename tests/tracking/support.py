"""TVM for tests that must be collected where it is not installed, and what they share."""

from importlib import import_module

import opmap


class _OnDemand:
    def __init__(self, name):
        self._name = name

    def __getattr__(self, attribute):
        return getattr(import_module(self._name), attribute)


np, onnx, tvm, relax = map(_OnDemand, ("numpy", "onnx", "tvm", "tvm.relax"))
ops, passes = _OnDemand("tvm.relax.op"), _OnDemand("tvm.relax.transform")


def parse(functions):
    """A module from the text of its members, indented as in a class."""
    script = import_module("tvm.script")
    return script.from_source(f"@I.ir_module\nclass Module:{functions}", {"I": script.ir, "R": script.relax})


def sequence(*steps):
    """A pipeline of passes, each of which may be given by its name."""
    return tvm.transform.Sequential([getattr(passes, step)() if isinstance(step, str) else step for step in steps])


def fuse(module):
    return sequence("LegalizeOps", "AnnotateTIROpPattern", "FoldConstant", "FuseOps", "FuseTIR")(module)


def patterns(back_end):
    from opmap.compilers.relax.backends import BACK_ENDS

    import_module(f"tvm.relax.backend.{BACK_ENDS[back_end].module}")
    return relax.backend.get_patterns_with_prefix(back_end)


def cublas(module):
    return import_module("tvm.relax.backend.cuda.cublas").partition_for_cublas(module)


def run_codegen(module):
    """The wheel has no code generator for cuBLAS, so one that generates nothing stands in."""
    tvm.register_global_func("relax.ext.cublas", lambda *_: [])
    try:
        return passes.RunCodegen()(module)
    finally:
        import_module("tvm_ffi").remove_global_func("relax.ext.cublas")


def tracked(pipeline, module):
    """The tracker, and the module that came out."""
    with opmap.track() as tracker:
        result = pipeline(module)
    return tracker, result


def bindings(function):
    return [binding for block in function.body.blocks for binding in block.bindings]


def calls(function):
    return [binding.value for binding in bindings(function) if isinstance(binding.value, relax.Call)]


def by_id(report):
    return {operator.id: operator for operator in report.operators}
