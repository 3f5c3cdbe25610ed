"""Against the real PyTorch/XLA."""

import json
import re

import pytest

import opmap
from tests.torch.support import by_id, line_of, on_host

pytestmark = pytest.mark.xla

# Calls on either side of each condition under which a listed lowering falls back, and some common composites.
CONDITIONS = """
torch.addmm(x, x, y); torch.addmm(x, x, y, beta=2); torch.addmm(x, x, y, alpha=2)
F.adaptive_avg_pool2d(img, 4); F.adaptive_avg_pool2d(img, (4, 3)); F.adaptive_avg_pool3d(vol, 3)
F.adaptive_max_pool2d(img, 4); F.adaptive_max_pool2d(img, 16); F.max_pool2d(img, 2); F.max_pool2d(img, 2, dilation=2)
x.scatter(0, i, y, reduce="add"); x.scatter(0, i, y, reduce="multiply"); x.scatter_reduce(0, i, y, "prod")
x.scatter_reduce(0, i, y, "mean"); x.scatter_reduce(0, i, y, "sum", include_self=False)
x[i]; x[x > 0]; x.index_put((i[0],), y[0]); x.index_put((x > 0,), y[0, 0]); x.masked_select(x > 0)
F.embedding_bag(i, x); F.embedding_bag(i, x, mode="sum"); F.embedding_bag(i, x, mode="sum", padding_idx=0)
F.one_hot(i, 3); x.sum().item(); torch.where(x > 0, 1.0, 0.0); torch.qr(x).R
(x > 0) & (y > 0); i | 1; aten._weight_norm(x, y[:, :1])
aten._native_batch_norm_legit_no_training(x, y[0], y[0], y[0], y[0], 0.1, 0.1)[0]
x.cumprod(0); i.cumprod(0); i.cumprod(0, dtype=torch.float32); x.cumprod(0, dtype=torch.int64); x.mvlgamma(1)
x.multinomial(1); x.multinomial(2); x.multinomial(2, True); F.interpolate(vol, scale_factor=2, mode="trilinear")
"""


@pytest.fixture
def yaml(corpus):
    return corpus / "xla" / "xla_native_functions.yaml"


@pytest.fixture
def measured(corpus):
    return json.loads((corpus / "xla" / "measured.json").read_text())


def exported(call, inputs, path):
    """Save a program of one Python expression, and return its module and arguments."""
    import torch

    class Call(torch.nn.Module):
        def forward(self, *tensors):
            names = {"torch": torch, "F": torch.nn.functional, "aten": torch.ops.aten}
            return eval(call, names | dict(zip(inputs, tensors, strict=True)))

    tensors = tuple(torch.ones(spec["shape"], dtype=getattr(torch, spec["dtype"])) for spec in inputs.values())
    torch.export.save(torch.export.export(Call(), tensors), path)
    return Call(), tensors


def test_predicts_the_measured_corpus(measured, yaml, tmp_path):
    wrong = []
    for case in measured["operators"]:
        exported(case["call"], measured["inputs"], tmp_path / "call.pt2")
        report = opmap.report(tmp_path / "call.pt2", yaml)
        statuses = {operator.status for operator in report.operators}
        if statuses != {"host" if case["fell_back"] else "offloaded"}:
            wrong.append(case["call"])
    assert wrong == []


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_predicts_what_really_happens_for_each_condition(measured, yaml, tmp_path):
    import torch_xla
    from torch_xla.debug import metrics

    predicted, real = {}, {}
    for call in re.split("; |\n", CONDITIONS.strip()):
        module, tensors = exported(call, measured["inputs"], tmp_path / "call.pt2")
        predicted[call] = bool(on_host(opmap.report(tmp_path / "call.pt2", yaml)))
        moved = [tensor.to(torch_xla.device()) for tensor in tensors]
        metrics.clear_counters()
        module(*moved)
        real[call] = any(name.startswith("aten::") for name in metrics.counter_names())
    assert predicted == real


def test_compile_ties_each_fallback_to_its_node(cli, tmp_path, yaml):
    import torch

    from tests.torch import networks

    torch.export.save(networks.export(networks.Statistics), tmp_path / "model.pt2")
    done = cli("compile", "model.pt2", "--target", "xla", "--print-operators-offloading", "--report", "real.json")
    assert re.search(rf"^host +<- cummin: .*{line_of('torch.cummin')}.*aten::_cummin_helper", done.stdout, re.MULTILINE)
    assert "HloModule" in (tmp_path / "model.hlo").read_text()
    real = opmap.load(tmp_path / "real.json")
    assert on_host(real) == ["adaptive_avg_pool2d_1", "cummin"]
    assert (on_host(real, "true_graph_0"), on_host(real, "false_graph_0")) == (["lgamma"], [])
    assert "although it has a lowering" in by_id(real)["adaptive_avg_pool2d_1"].note
    assert {operator.evidence for operator in real.operators} == {"tracked"}

    predicted = opmap.report(tmp_path / "model.pt2", yaml)
    assert [operator.status for operator in predicted.operators] == [operator.status for operator in real.operators]
    assert opmap.diff(predicted, real).changes == []
