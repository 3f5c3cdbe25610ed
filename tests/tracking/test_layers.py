"""The front end's layer names in a tracked build."""

import pytest

import opmap
from tests.tracking.models import save_classifier
from tests.tracking.support import onnx, passes, relax, tvm

pytestmark = pytest.mark.tvm


def test_an_onnx_model_that_is_imported_in_the_block_keeps_its_nodes_names(tmp_path):
    from tvm.relax.frontend.onnx import from_onnx

    make_builder = relax.BlockBuilder.__init__
    with opmap.track() as tracker, tvm.target.Target("llvm"):
        passes.LegalizeOps()(from_onnx(onnx.load(save_classifier(tmp_path / "net.onnx")), {"image": [2, 4, 8, 8]}))
    report = tracker.report()
    assert [each.name for each in report.operators if each.op == "relax.matmul"] == ["dense", "head"]
    assert all(each.name for each in report.operators)
    assert (report.build.compiler, report.build.target.split()[0]) == (f"TVM {tvm.__version__}", "llvm")
    assert relax.BlockBuilder.__init__ is make_builder


def test_each_call_of_an_exported_module_has_its_path():
    from tvm.relax.frontend import nn

    class Block(nn.Module):
        def __init__(self):
            self.up = nn.Linear(4, 4, bias=False)

        def forward(self, x):
            return x + self.up(nn.op.exp(x))

    class Model(nn.Module):
        def __init__(self):
            self.blocks = nn.ModuleList([Block(), Block()])

        def forward(self, x):
            return nn.op.softmax(self.blocks[1](self.blocks[0](x)))

    with opmap.track() as tracker:
        passes.LegalizeOps()(Model().export_tvm({"forward": {"x": nn.spec.Tensor((1, 4), "float32")}})[0])
    paths = [(each.op.rpartition(".")[2], ".".join(each.path)) for each in tracker.report().operators]
    assert paths[4:] == [
        ("exp", "blocks.1"),
        ("permute_dims", "blocks.1.up"),
        ("matmul", "blocks.1.up"),
        ("add", "blocks.1"),
        ("softmax", ""),
    ]
