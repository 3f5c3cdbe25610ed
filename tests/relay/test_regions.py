"""Regions as TVM's other passes leave them, and a partitioned dump by itself."""

import pytest

import opmap
from opmap.formats import read
from opmap.inputs import Input
from tests.relay.support import T, homes, main, region
from tests.support import EXAMPLES, pair

DENSE = main("%0 = nn.dense(%x, %x);\nerf(%0)")
COMPOSITE = '%1 = fn (%p, Composite="ethos-u.dense") {\nnn.dense(%p, %p)\n};\n%1(%a)'


@pytest.mark.parametrize(
    ("name", "body", "target"),
    [
        ("tvmgen_default_ethos_u_main_0", COMPOSITE, "ethos-u"),
        ("tvmgen_default_arm_compute_lib_main_3", "nn.dense(%a, %a)", "arm_compute_lib"),
        ("tidl_0", "nn.dense(%a, %a)", "tidl"),
        ("accelerated", "nn.dense(%a, %a)", "extern"),
    ],
)
def test_an_extern_function_is_a_region(name, body, target):
    report = opmap.report(DENSE, main(f"%0 = @{name}(%x);\nerf(%0)") + f"def @{name}(%a: {T}, Extern=1) {{\n{body}\n}}")
    assert [(each.placements[0].target, each.placements[0].region) for each in report.operators] == [
        (target, name),
        ("host", None),
    ]


def test_a_device_annotation_of_the_source_is_no_operator():
    device = "virtual_device=VirtualDevice(device_type=2)"
    source = main(f"%0 = exp(%x);\n%1 = on_device(%0, {device});\n%2 = erf(%1);\non_device(%2, {device})")
    report = opmap.report(source, source)
    assert homes(source, source) == {"%0": "cuda", "%2": "cuda"}
    assert report.operators[1].inputs == report.operators[0].outputs
    assert [line.text.split("(")[0] for line in report.glue] == ["%1 = on_device", "on_device"]


def test_a_group_knows_the_calls_that_lead_to_it():
    graph = read(Input("twice", (main("%0 = @npu_0(%x);\n@npu_0(%0)") + region(COMPOSITE)).encode()))
    calls = [[graph.lines[line].strip() for line in graph.call_sites[each.placement.group]] for each in graph.operators]
    assert calls == [["%0 = @npu_0(%x)", "%1(%a)"], ["@npu_0(%0)", "%1(%a)"]]
    assert [each.region_call for each in graph.operators] == [0, 1]


def test_a_partitioned_dump_alone_is_reported_in_its_own_numbers():
    source, partitioned = pair(EXAMPLES / "doorbell-v2")
    alone, both = opmap.report(partitioned), opmap.report(source, partitioned)
    assert "its own" in alone.notes[0]
    assert [(each.name, each.macs) for each in alone.regions] == [(each.name, each.macs) for each in both.regions]
    assert all(alone.program[each.counterparts[0]].strip() == each.text for each in alone.operators)
    with pytest.raises(opmap.OpmapError, match="give both"):
        opmap.report(source)


@pytest.mark.parametrize(
    ("call", "shape"),
    [
        ("squeeze(%x, axis=[])", (1, 4)),
        ("squeeze(%x)", (4,)),
        ("sum(%x, exclude=True)", ()),
        ("sum(%x, axis=[1], exclude=True)", (4,)),
    ],
)
def test_missing_and_empty_axes_mean_what_they_do_in_tvm(call, shape):
    report = opmap.report(main(call), main(call))
    assert report.tensors[report.outputs[0]].shape == shape


def test_a_span_of_pytorch_s_scopes_is_a_path():
    source = main("%0 = exp(%x) /* span=encoder.layer.3.gate:0:0 */;\nerf(%0) /* span=aten::erf_0:0:0 */")
    assert [each.path for each in opmap.report(source, source).operators] == [("encoder", "layer", "3", "gate"), ()]
