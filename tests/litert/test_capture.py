"""What the hook keeps of an application's interpreters."""

import pytest

import opmap
from opmap.capture.contents import Contents
from opmap.compilers.litert.weights import find_weights
from opmap.errors import OpmapError
from tests.compile.hooked import collect, run_hooked
from tests.litert.models import chain
from tests.tflite.models import Model

APPLICATION = """
import contextlib, os, shutil
from ai_edge_litert.interpreter import Interpreter
for name in ("a", "b"):
    for _ in range(20):
        shutil.copyfile(name, "m.tflite")
        Interpreter("m.tflite").allocate_tensors()
        Interpreter(model_content=open(name, "rb").read()).allocate_tensors()
os.remove("m.tflite")
Interpreter("a").get_input_details()
with contextlib.suppress(ValueError):
    Interpreter("damaged.tflite")
"""


@pytest.mark.litert
def test_each_distinct_load_is_captured_once_and_a_failed_one_is_an_error(tmp_path):
    for name, model in (("a", chain("ABS")), ("b", chain("ABS", "ZEROS_LIKE")), ("damaged.tflite", b"no model")):
        (tmp_path / name).write_bytes(model)
    _, (*loads, failed) = run_hooked(APPLICATION, tmp_path)
    found = [(source.origin, len(source.operators)) for source in (collect(load).source for load in loads)]
    assert found == [("m.tflite", 1), ("the model", 1), ("m.tflite", 2), ("the model", 2)]
    with pytest.raises(OpmapError, match=r"^damaged\.tflite: ValueError"):
        collect(failed)


def test_a_model_is_kept_without_its_weights(tmp_path):
    made, weights = Model(), b"\1" * 4 * 256 * 256
    operands = [made.input("x", (1, 256), "float32"), made.tensor("", (256, 256), "float32", data=weights), -1]
    made.outputs = [made.add("FULLY_CONNECTED", operands, [made.tensor("y", (1, 256), "float32")], (8, {}))]
    kept = (tmp_path / Contents(tmp_path).add(whole := made.bytes(), find_weights)).read_bytes()
    assert kept != whole and kept.replace(b"\1", b"\0") == whole.replace(b"\1", b"\0")
    assert opmap.report(kept, kept) == opmap.report(whole, whole)
