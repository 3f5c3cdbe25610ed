"""What a .pt2 archive may hold, for PyTorch to be given it."""

import json
import zipfile

import pytest

from opmap.compilers.export_archive import UnsafeError, copy_checked
from tests.torch.archives import call, program, zipped

PROGRAM = "m/models/model.json"


def copied(tmp_path, members):
    (tmp_path / "m.pt2").write_bytes(zipped(members))
    copy_checked(tmp_path / "m.pt2", tmp_path / "copy.pt2")
    with zipfile.ZipFile(tmp_path / "copy.pt2") as archive:
        return archive.namelist()


def size(expression):
    return {"sizes": [{"as_expr": {"expr_str": expression}}]}


def structure(context):
    return json.dumps([1, {"type": "builtins.dict", "context": context, "children_spec": []}])


@pytest.mark.parametrize(
    "part",
    [
        size("Mul(Integer(-2), FloorDiv(Symbol('s77', positive=True, integer=True), Integer(2)))"),
        size("TruncToInt(Mul(Float('1.5', precision=53), ToFloat(Symbol('u0', integer=True))))"),
        size("2*s0 + 1"),
        {"guards_code": ["max(1, L['x']['in put'].size()[0] // 2) != math.floor(1.5 * L['y'].mask.stride()[1])"]},
        {"range_constraints": {"2*s0": {"min_val": 2}}},
        {"metadata": {"stack_trace": 'File "m.py", line 1\n  f(x)'}},
        {"out_spec": structure('["p(x)"]')},
        program([call("a", "aten.einsum.default", "x", equation={"as_string": "ij,jk->ik"})]),
        program([call("a", "aten.__and__.Tensor", "x", "x")]),
    ],
)
def test_what_an_export_writes_passes(tmp_path, part):
    assert copied(tmp_path, {PROGRAM: part}) == [PROGRAM]


@pytest.mark.parametrize(
    ("part", "cause"),
    [
        (size("__import__('os').getpid()"), "not arithmetic"),
        (size("Max('print(1)', 2)"), "not arithmetic"),
        (size("Symbol('print(1)')"), "not arithmetic"),
        (size("s0.__class__"), "not arithmetic"),
        (size("[s0 for s0 in (1,)]"), "not arithmetic"),
        (size("s0 +"), "not arithmetic"),
        ({"guards_code": ["print(1) is None"]}, "not arithmetic"),
        ({"guards_code": ["L['x'].numpy().size()"]}, "not arithmetic"),
        ({"guards_code": ["""L['" + print(1) + "'] == 1"""]}, "not arithmetic"),
        ({"target": "torch.os.getpid"}, "not an operator"),
        ({"as_operator": "_operator.methodcaller"}, "not an operator"),
        ({"target": "torch.ops.aten.from_file.default"}, "not an operator"),
        ({"inputs": [{"as_tensor": {"name": "x=print(1)"}}]}, "not a plain name"),
        ({"inputs": [{"as_string": "' + print(1) + '"}]}, "not a plain name"),
        ({"in_spec": structure('["x=print(1)"]')}, "not a plain name"),
        ({"out_spec": structure('[{"__enum__": true, "fqn": "this:s", "name": "a"}]')}, "import 'this:s'"),
        ({"in_spec": structure({"default_factory_module": "this"})}, "import 'this'"),
    ],
)
@pytest.mark.parametrize("member", [PROGRAM, "m/data/weights/m_config.json", "serialized_exported_program.json"])
def test_code_is_refused_wherever_pytorch_would_read_it(tmp_path, member, part, cause):
    with pytest.raises(UnsafeError, match=f"{member}: .*{cause}"):
        copied(tmp_path, {member: {"graph_module": part}})


@pytest.mark.parametrize("member", ["constants/custom_obj_x", "constants/OPAQUE_OBJ_0", "aotinductor/model/a.so"])
def test_objects_and_libraries_are_refused(tmp_path, member):
    with pytest.raises(UnsafeError, match=member):
        copied(tmp_path, {PROGRAM: {}, f"m/data/{member}": ""})


def test_a_member_that_is_not_understood_is_left_out(tmp_path):
    members = {PROGRAM: {}, "m/data/weights/weight_0": "", "m/models/other.text": size("print(1)")}
    assert copied(tmp_path, members) == [PROGRAM, "m/data/weights/weight_0"]


@pytest.mark.parametrize(
    "target", [pytest.param("xnnpack", marks=pytest.mark.executorch), pytest.param("xla", marks=pytest.mark.xla)]
)
def test_compile_evaluates_no_shape_expression(cli, tmp_path, target):
    import torch

    sizes = ({0: torch.export.Dim("batch")},)
    torch.export.save(
        torch.export.export(torch.nn.Linear(4, 4), (torch.ones(3, 4),), dynamic_shapes=sizes), tmp_path / "good.pt2"
    )
    with zipfile.ZipFile(tmp_path / "good.pt2") as good, zipfile.ZipFile(tmp_path / "bad.pt2", "w") as bad:
        for name in good.namelist():
            bad.writestr(name, good.read(name).replace(b'"Symbol(', b"\"open('ran', 'w').close() or Symbol("))
    message = cli("compile", "bad.pt2", "--target", target, status=2).stderr
    assert "bad.pt2: good/models/model.json: the shape expression" in message
    assert not (tmp_path / "ran").exists()
    cli("compile", "good.pt2", "--target", target)
