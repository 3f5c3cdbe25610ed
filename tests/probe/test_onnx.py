"""Probing ONNX models with the real QNN and CPU providers."""

import pytest

from opmap.render.probe_text import to_text
from tests.probe.support import changes, probe, try_seed

np = pytest.importorskip("numpy")
from tests.probe import onnx_seeds as seeds  # noqa: E402

pytestmark = pytest.mark.onnxruntime


def write(folder, text, **constants):
    import onnx
    from onnx import parser

    model = parser.parse_model(f'<ir_version: 9, opset_import: ["": 20]>\n{text}')
    model.graph.initializer.extend(onnx.numpy_helper.from_array(array, name) for name, array in constants.items())
    for number, node in enumerate(model.graph.node):
        node.name = f"secret{number}"
    onnx.save(model, folder / "model.onnx")
    return folder / "model.onnx"


@pytest.mark.parametrize("name", ["quantised pad mode", "rank"])
def test_a_seeded_refusal(tmp_path, name):
    reported, refuted = try_seed(seeds.SEEDS[name], "qnn", tmp_path, ".onnx")
    assert seeds.SEEDS[name].change in reported
    assert not refuted


def test_operators_are_alike_only_if_one_fix_serves_them(tmp_path):
    path = write(
        tmp_path,
        """net (float[1,4,8,8] x) => (float[1,4,14,14] y) {
            a = Sigmoid(x)
            b = Pad<mode = "wrap">(a, pads)
            c = Sigmoid(b)
            d = Pad<mode = "wrap">(c, pads)
            e = Sigmoid(d)
            f = Pad<mode = "wrap">(e, pads)
            y = Sigmoid(f)
        }""",
        pads=np.array([0, 0, 1, 1, 0, 0, 1, 1]),
    )
    assert to_text(probe(path, "qnn")).splitlines()[0] == (
        "Pad %1 and 2 like it: refused alone. Accepted with mode=constant, reflect or edge. "
        "That would join 4 regions into 1."
    )


def test_a_computed_shape_is_a_constant_only_once_the_sizes_are_fixed(tmp_path):
    path = write(
        tmp_path,
        """net (float[batch,4,6] x) => (float[batch,24] y) {
            first = Shape<end = 1>(x)
            shape = Concat<axis = 0>(first, rest)
            y = Reshape(x, shape)
        }""",
        rest=np.array([24]),
    )
    measured, symbolic = probe(path, "qnn", operators=["0", "2"]).probes
    assert (measured.fixes, measured.removed_by) == ([], "fixed sizes")
    assert changes(symbolic) == ["fixed sizes, constant shape"]
    (fixed,) = probe(path, "qnn", ["--dimension", "batch=2"], operators=["2"]).probes
    assert fixed.accepted_alone


def test_an_operator_in_a_branch_is_not_taken_for_the_main_graph_s_with_its_number(tmp_path):
    path = write(
        tmp_path,
        """net (float[1,4] x, bool c) => (float[1,4] y) {
            a = Sigmoid(x)
            y = If(c) <then_branch = t () => (float[1,4] p) { p = Sinh(a) },
                       else_branch = e () => (float[1,4] q) { q = Cosh(a) }>
        }""",
    )
    verdicts = {each.op: each.accepted_alone for each in probe(path, "qnn", operators=["0"]).probes}
    assert verdicts == {"Sigmoid": True, "Sinh": None, "Cosh": None}


def test_the_operator_that_fails_a_build_is_found_and_saved_without_its_weights(tmp_path):
    import onnx

    weights = seeds.weights(4, 4, 1, 1).astype("float64")
    path = write(tmp_path, "net (double[1,4,8,8] x) => (double[1,4,8,8] y) { a = Neg(x) y = Conv(a, w) }", w=weights)
    found = probe(path, "cpu", folder=tmp_path / "kept")
    assert [(each.op, changes(each)[0]) for each in found.probes] == [("Conv", "type=float32")]
    assert found.notes[0].startswith("The whole model does not compile")
    saved = list((tmp_path / "kept").iterdir())
    assert len(saved) == 1 + len(found.probes[0].fixes)
    for file in saved:
        onnx.checker.check_model(file, full_check=file.stem.endswith("-1"))
        assert weights.tobytes()[:8] not in file.read_bytes() and b"secret" not in file.read_bytes()
