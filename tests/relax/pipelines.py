"""Real TVM pipelines, and where each operator really went.

The truth owes nothing to the matcher. Rewrites keep the names of variables, so each gets a name of its own. Grouping
loses names but keeps the graph, so the two graphs are walked side by side. Passes that erase bodies are left out.
"""

import re
from collections import Counter, defaultdict
from itertools import count

import tvm
import tvm_ffi
from tvm import relax
from tvm.relax import transform
from tvm.relax.backend.contrib import example_npu, tensorrt  # noqa: F401
from tvm.relax.backend.cuda import cublas, cudnn, cutlass  # noqa: F401  (these register their patterns)
from tvm.relax.backend.pattern_registry import get_patterns_with_prefix
from tvm.s_tir import dlight

import opmap
from opmap.formats.relax import read
from opmap.inputs import Input

GPU = tvm.target.Target("nvidia/nvidia-a100")


def _under(target, *passes):
    def run(module):
        with tvm.target.Target(target):
            return tvm.transform.Sequential(passes)(module)

    return run


def _patterns(back_end, **options):
    return transform.FuseOpsByPattern(get_patterns_with_prefix(back_end), **options)


def _merged(back_end):
    return tvm.transform.Sequential([_patterns(back_end), transform.MergeCompositeFunctions()])


def _run_codegen(module):
    """The wheel has no code generators, so ones that generate nothing stand in."""
    names = [f"relax.ext.{back_end}" for back_end in ("cublas", "cudnn", "cutlass", "example_npu", "tensorrt")]
    for name in names:
        tvm.register_global_func(name, lambda *_: [])
    try:
        return transform.RunCodegen()(module)
    finally:
        for name in names:
            tvm_ffi.remove_global_func(name)


# New calls are parts of the operator that they precede.
DECOMPOSING = {
    "decompose": transform.DecomposeOpsForInference(),
    "decompose-training": transform.DecomposeOpsForTraining(),
    "legalize": _under("llvm", transform.LegalizeOps()),
    "dispatch": _under("llvm", relax.backend.DispatchSortScan()),
    "dispatch-gpu": _under(GPU, relax.backend.DispatchSortScan()),
}
# New calls are the compiler's own.
REWRITING = {
    "fold": transform.FoldConstant(),
    "prune": transform.DeadCodeElimination(),
    "nhwc": transform.ConvertLayout({"relax.nn.conv2d": ["NHWC", "OHWI"]}),
    "half": transform.ToMixedPrecision(),
}
GROUPING = {
    "fuse": tvm.transform.Sequential([transform.AnnotateTIROpPattern(), transform.FuseOps()]),
    **{name: _patterns(name, bind_constants=False, annotate_codegen=True) for name in ("cublas", "cudnn", "cutlass")},
    "npu": _merged("example_npu"),
    "tensorrt": _merged("tensorrt"),
}
ERASING = {
    "codegen": _run_codegen,
    "tir": transform.FuseTIR(),
    "schedule": _under(GPU, dlight.ApplyDefaultSchedule(dlight.gpu.Matmul(), dlight.gpu.Fallback())),
    "vm": tvm.transform.Sequential(
        [
            transform.ToNonDataflow(),
            transform.RemovePurityChecking(),
            transform.CallTIRRewrite(),
            transform.StaticPlanBlockMemory(),
            transform.LowerAllocTensor(),
            transform.KillAfterLastUse(),
            transform.LowerRuntimeBuiltin(),
            transform.VMShapeLower(),
        ]
    ),
}
PASSES = DECOMPOSING | REWRITING | GROUPING | ERASING


def compiled(module, pipeline):
    for name in pipeline.split():
        module = PASSES[name](module)
    return module


def _named(module):
    """With the variables of main called op0_, op1_ and so on."""
    numbers = count()

    @relax.expr_functor.mutator
    class Renamer(relax.PyExprMutator):
        def visit_var_def_(self, var):
            return var if any(var.same_as(given) for given in module["main"].params) else self.renamed(var)

        def visit_dataflow_var_def_(self, var):
            return self.renamed(var)

        def renamed(self, var):
            return type(var)(f"op{next(numbers)}_", var.ty)

    module = module.clone()
    module["main"] = Renamer(module).visit_expr(module["main"])
    return module


def _graph(module, role="partitioned"):
    return read(Input("module", module.script().encode(), role=role))


def _calls(graph):
    return [node for node in graph.nodes if node.kind in ("operator", "opaque")]


def _by_name(old, new, has_parts):
    """The call that each call was before a rewrite. Those in regions stay as they are."""
    before = {node.id: node for node in _calls(old) if not node.placement.region}
    found = dict(zip(*([node for node in _calls(one) if node.placement.region] for one in (new, old)), strict=True))
    calls = {node.line: node for node in _calls(new) if node not in found}
    parts = []
    for at, line in enumerate(new.lines):
        parts += [calls[at]] if at in calls else []
        if was := before.get(line.split()[0]):
            same = [part for part in parts if part.op == was.op][-1:]  # a cast after it may have taken the name
            found.update(dict.fromkeys(parts if has_parts else same, was))
            parts = []
    return found


def _side_by_side(old, new):
    pairs, waiting = {}, list(zip(new.outputs["main"], old.outputs["main"], strict=True))
    while waiting:
        node, twin = waiting.pop()
        if node not in pairs:
            pairs[node] = twin
            operands = ([each for each in one.operands if each.kind != "constant"] for one in (node, twin))
            waiting += zip(*operands, strict=True)
    return pairs


def truth(module, pipeline):
    """The placements of each source operator, by its id."""
    graph = _graph(module)
    owners = {node: node.id for node in _calls(graph)}
    places = {name: set() for name in owners.values()}
    for name in pipeline.split():
        if name not in ERASING:
            module = _named(module)
            old = _graph(module)
            owners = {node: owners.get(same) for node, same in zip(old.nodes, graph.nodes, strict=True)}
            module = PASSES[name](module)
            graph = _graph(module)
            twins = _side_by_side(old, graph) if name in GROUPING else _by_name(old, graph, name in DECOMPOSING)
            owners = {node: owners.get(twin) for node, twin in twins.items()}
    for node, owner in owners.items():
        if owner:
            places[owner].add(node.placement)
    return places


def _described(places):
    """Groups as their members, since their numbers are arbitrary. An external call does not show its composites.

    Kernels are numbered otherwise when RunCodegen has not taken their namesakes away, so digits are left out.
    """
    members = defaultdict(set)
    for name, placements in places.items():
        for place in placements:
            members[place.group].add(name)
    return {
        name: {
            (
                place.target,
                place.region
                or (re.sub(r"\d", "", place.composite or ""), place.composite and frozenset(members[place.group])),
            )
            for place in placements
        }
        for name, placements in places.items()
    }


def verdicts(module, pipeline):
    """`right`, `target alone`, `unknown` or `wrong` for each operator, by its id and name."""
    module = _named(module)
    report = opmap.report(module, compiled(module, pipeline))
    operators = report.operators
    assert "mismatch" not in [finding.code for finding in report.findings], report.findings[0].message
    found = _described({each.id: each.placements for each in operators if each.status != "unknown"})
    wanted = _described({name: places for name, places in truth(module, pipeline).items() if name in found})

    def verdict(name):
        if name not in found or found[name] == wanted[name]:
            return "right" if name in found else "unknown"
        without_regions = {(target, ("", None)) for target, _ in wanted[name] if target != "host"}
        return "target alone" if without_regions and found[name] == without_regions else "wrong"

    return {(each.id, each.op): verdict(each.id) for each in operators}


def score(module, pipeline):
    return Counter(verdicts(module, pipeline).values())
