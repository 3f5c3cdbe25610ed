"""For each reader, valid calls of opmap in which one input is to be changed. They are small, for speed."""

import json
import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import opmap
from opmap.compilers.relay import listing
from opmap.inputs import open_input
from tests.support import CORPUS, ROOT, pair


class Seed(NamedTuple):
    data: bytes
    read: Callable[[bytes], opmap.Report]


def graphs(source, partitioned, pack=bytes):
    """Either graph beside the other, and the source as both, which gets an edit past the check of the pair."""
    yield Seed(source, lambda data: opmap.report(pack(data), pack(partitioned)))
    yield Seed(source, lambda data: opmap.report(pack(data), pack(data)))
    yield Seed(partitioned, lambda data: opmap.report(pack(source), pack(data)))


def side_file(content, *models, kind="logs", beside=()):
    content = content.encode() if isinstance(content, str) else content
    return Seed(content, lambda data: opmap.report(*models, **{kind: [*beside, data]}))


def cases(*names):
    for name in names:
        yield from graphs(*(path.read_bytes() for path in pair(CORPUS / name)))


def tflite():
    yield from cases("vela/audio-u55", "vela/while-variables")
    for path in sorted(ROOT.glob("tests/tflite/files/*.tflite")):
        yield Seed(path.read_bytes(), lambda data: opmap.report(data, data))


def onnx():
    from tests.onnx.models import control_model, one_region, random_model, transformer
    from tests.onnx.runtime import optimise

    yield from graphs(control_model(), one_region(control_model()))
    yield from cases("onnxruntime/qnn-unnamed-nodes")
    with TemporaryDirectory() as folder:
        for model in (control_model(), random_model(0, blocks=5), transformer(layers=1, width=4)):
            yield from graphs(model, optimise(model, Path(folder, "optimised.onnx")))


def pt2():
    """The archive is made afterwards, as a checksum would stop every change."""
    from tests.torch.archives import call, delegate, lowered, program, zipped

    first = call("sum", "aten.sum.dim_IntList", "x", module="pool", dim={"as_ints": [1]})
    second = call("to", "aten.to.dtype", "sum", dtype={"as_scalar_type": 6})
    for nodes in ([lowered(first), lowered(second)], [delegate(0, [lowered(first)], "x"), second]):
        texts = (json.dumps(program(each)).encode() for each in ([first, second], nodes))
        yield from graphs(*texts, pack=lambda data: zipped({"m/models/m.json": data.decode(errors="replace")}))


def vela_records():
    """Of both of Vela's cores, each file with the others beside it."""
    from tests.tflite.random_models import random_model
    from tests.tflite.test_vela import U55, compiled

    for options in ([], ["--debug-force-legacy-core"]):
        with TemporaryDirectory() as folder:
            build = compiled(Path(folder), random_model(2, blocks=5), U55, *options)
            models, files = ([path.read_bytes() for path in paths] for paths in (build.files, build[1:]))
        yield from (side_file(file, *models, beside=[other for other in files if other != file]) for file in files)
    case = CORPUS / "vela/while-variables"
    yield from (side_file((case / name).read_bytes(), *pair(case)) for name in ("compiler.log", "source_debug.xml"))


def edge_tpu_log():
    from tests.tflite.models import chain

    steps = ("a SIN", "b ABS*", "c Mine", "y TANH")
    rows = "ABS  1  Mapped to Edge TPU\nCUSTOM  1  Unsupported data type\nSIN  1  Operation not supported\n"
    rows += "TANH  1  More than one subgraph is not supported\n"
    yield side_file(f"Operator  Count  Status\n\n{rows}", chain(*steps), chain(*steps, region="edgetpu-custom-op"))


def tvmc_listing():
    def read(data):
        opmap.diff(data, data)  # the only function that takes one
        return listing.read(open_input(data)) or opmap.load(data)

    yield Seed((CORPUS / "relay/doorbell-v2-ethosu-cmsisnn/tvmc.txt").read_bytes(), read)


def onnx_records():
    from tests.onnx.models import control_model
    from tests.onnx.runtime import optimise
    from tests.onnx.test_listings import ON_CORE_ML, ON_CUDA, log, model
    from tests.onnx.test_profiles import profiled

    yield from (side_file(log(providers), model()) for providers in (ON_CUDA, ON_CORE_ML))
    case = CORPUS / "onnxruntime/qnn-unnamed-nodes"
    for name in ("assignment.json", "qnn_op_trace.json"):
        yield side_file((case / name).read_bytes(), *pair(case))
    yield side_file((case / "assignment.json").read_bytes(), pair(case)[0])
    lines = (case / "compiler.log").read_text().splitlines(keepends=True)
    yield side_file(
        "".join(line for line in lines if "placed on" in line or not re.search(r"\[V:|REASON|Operator type", line)),
        *pair(case),
    )
    with TemporaryDirectory() as folder:
        optimised, profile = optimise(model(), Path(folder, "m.onnx")), profiled(model(), Path(folder)).read_bytes()
    yield from (side_file(profile, *models, kind="profiles") for models in ([model()], [model(), optimised]))
    yield Seed(control_model(), lambda data: opmap.report(data, logs=[log({"CPUExecutionProvider": ["If (choose)"]})]))


def litert_records():
    from tests.litert.test_interpreter import runtime_information
    from tests.litert.test_profiles import MIXED, MODEL, board, csv, phone, protocol_buffer, table

    yield side_file(runtime_information(), MODEL)
    for profile in (
        board(),
        board(csv),
        phone(MIXED),
        table(MIXED, "csv"),
        table(MIXED, "old"),
        protocol_buffer(MIXED),
    ):
        yield side_file(profile, MODEL, kind="profiles")


def rknn_records():
    from tests.rknn.support import eval_perf, log, model

    for old in (False, True):
        yield side_file(log(old), model())
        yield side_file(eval_perf(old), model(), kind="profiles")


def reports():
    from tests.litert.test_profiles import MIXED, MODEL, phone

    case = CORPUS / "vela/audio-u55"
    made = opmap.report(MODEL, profiles=[phone(MIXED)]), opmap.report(*pair(case), logs=case.glob("source_*"))
    with TemporaryDirectory() as folder:
        for report in made:
            opmap.save(report, path := Path(folder, "report.json"))
            yield Seed(path.read_bytes(), opmap.load)
    yield Seed((ROOT / "tests/product/saved/v1-vela.json").read_bytes(), opmap.load)


READERS = {
    "relay": partial(cases, "relay/hexagon-devices", "relay/twins-dnnl", "relay/doorbell-v1-ethosu-cmsisnn"),
    "relax": partial(
        cases, "relax/cumsum-gpu-cpu-loop", "relax/autoencoder-cublas-shared", "relax/two-devices-fuseops"
    ),
    "tflite": tflite,
    "onnx": onnx,
    "pt2": pt2,
    "vela-records": vela_records,
    "onnx-records": onnx_records,
    "litert-records": litert_records,
    "rknn-records": rknn_records,
    "edgetpu-log": edge_tpu_log,
    "tvmc-listing": tvmc_listing,
    "report": reports,
}
