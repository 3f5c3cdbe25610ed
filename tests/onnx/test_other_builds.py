"""Files that do not belong together."""

import gzip

import pytest

import opmap
from tests.onnx.models import random_model
from tests.onnx.runtime import optimise
from tests.onnx.test_listings import CPU, CUDA, all_on, log
from tests.support import pair

pytestmark = pytest.mark.onnxruntime

QNN = "QNNExecutionProvider"


def own_log(case):
    (path,) = case.glob("compiler.log*")
    return gzip.decompress(path.read_bytes()).decode() if path.suffix == ".gz" else path.read_text()


def regions(number):
    return [f"QNN_7_{at} ({QNN}_QNN_7_{at}_{at})" for at in range(number)]


def test_a_log_is_refused_only_if_none_of_its_sessions_fits_the_compiled_model(corpus):
    case = corpus / "onnxruntime/qnn-detector-qdq"
    own = opmap.report(*pair(case), logs=[own_log(case)])
    conv = next(op for op in own.operators if op.op == "Conv" and op.status == "offloaded")
    for other, cause in [
        (all_on(CPU, 26), "all nodes on the host"),
        (all_on(QNN, 1), "1 region, not 2"),
        (log({CUDA: ["Relu (a)"], CPU: ["Det (b)"]}), "0 regions, not 2"),
        (log({QNN: regions(2), CPU: [f"Conv ({conv.name})"]}), "runs Conv .* on the host"),
        (all_on(CPU, 26) + all_on(CUDA, 26), "none of its 2 sessions fits"),
    ]:
        with pytest.raises(opmap.OpmapError, match=f"log of another build.*{cause}"):
            opmap.report(*pair(case), logs=[other])
    cpu, unfinished = f"Initializing session.\n{all_on(CPU, 26)}", own_log(case).partition("Node placements")[0]
    for text in (cpu + own_log(case) + cpu, f"{unfinished}\n{cpu}"):
        assert opmap.report(*pair(case), logs=[text]).operators == own.operators


@pytest.mark.parametrize("level", ["ORT_ENABLE_BASIC", "ORT_ENABLE_EXTENDED", "ORT_ENABLE_ALL"])
def test_an_optimised_model_before_its_source_is_refused_but_can_itself_be_a_source(tmp_path, level):
    model = random_model(0, 12)
    saved = optimise(model, tmp_path / "saved.onnx", level)
    with pytest.raises(opmap.OpmapError, match="swapped"):
        opmap.report(saved, model)
    assert opmap.report(saved, optimise(saved, tmp_path / "again.onnx")).operators
