"""What a report shows of one TFLite file."""

from contextlib import suppress
from pathlib import Path

import pytest

import opmap
from tests.benchmarks.tflite_weights import write_pair
from tests.tflite.models import Model, Vector, chain
from tests.truth import mutations, places

FILES = Path(__file__).parent / "files"


def alone(model):
    return opmap.report(model, model)


@pytest.mark.parametrize("name", ["rms_norm", "attention"])
def test_a_composite_shows_its_name_and_its_body_counts_for_each_call(name):
    *calls, body = alone(FILES / f"composite-{name.replace('_', '-')}.tflite").operators
    assert all(name in call.text for call in calls)
    assert (body.calls, body.macs, [call.macs for call in calls]) == (3, 768, [0, 0, 0])


def test_dynamic_sizes_are_unknown():
    (operator,) = alone(FILES / "dynamic-sizes.tflite").operators
    assert operator.text.startswith("%0: int8[?,?,?,8] = CONV_2D")
    assert operator.macs is None


def test_an_open_batch_size_alone_is_that_of_the_shape():
    model = Model()
    x, y = model.input("x"), model.tensor("y", (1, 4))
    model.tensors[x][7], model.tensors[y][7] = Vector("i", [-1, 8]), Vector("i", [-1, 4])
    model.outputs = [model.add("FULLY_CONNECTED", [x, model.tensor("w", (4, 8), data=bytes(32))], [y])]
    assert alone(model.bytes()).operators[0].macs == 32


def test_the_second_union_of_options_is_read():
    model = Model()
    operands = [model.input("x", (2, 8)), model.input("w", (8, 4))]
    model.outputs = [model.add("STABLEHLO_DOT_GENERAL", operands, [model.tensor("y", (2, 4))])]
    model.operators[0].update({11: ("B", 12), 12: {2: Vector("q", [1]), 3: Vector("q", [0])}})
    (operator,) = alone(model.bytes()).operators
    assert "lhs_contracting_dimensions=[1], rhs_contracting_dimensions=[0]" in operator.text
    assert operator.macs == 64


def test_a_custom_operator_that_only_the_compiled_file_has_is_a_region():
    steps = ("a ABS*", "b TANH*", "c Mine", "y ABS*")
    report = opmap.report(chain(*steps), chain(*steps, region="DISPATCH_OP"))
    assert [places(op) for op in report.operators] == [
        {"DISPATCH_OP#0"},
        {"DISPATCH_OP#0"},
        {"host"},
        {"DISPATCH_OP#1"},
    ]
    assert {region.target for region in report.regions} == {"DISPATCH_OP"}


def test_the_body_of_an_offloaded_composite_goes_with_it():
    compiled = Model()
    x = compiled.input("x", (4, 8), "float32")
    compiled.outputs = [compiled.add("DISPATCH_OP", [x], [compiled.tensor("c2", (4, 8), "float32")])]
    report = opmap.report(FILES / "composite-attention.tflite", compiled.bytes())
    assert [places(op) for op in report.operators] == [{"DISPATCH_OP#0"}] * 4
    assert "mismatch" not in {finding.code for finding in report.findings}


def test_a_last_dimension_of_one_may_be_added_to_a_result():
    source, compiled = Model(), Model("Vela 4.2.0 Optimised")
    source.outputs = [source.add("ARG_MAX", [source.input("x", (1, 4, 8))], [source.tensor("y", (1, 4), "int32")])]
    compiled.outputs = [compiled.region([compiled.input("x", (1, 4, 8))], [compiled.tensor("y", (1, 4, 1), "int32")])]
    assert places(opmap.report(source.bytes(), compiled.bytes()).operators[0]) == {"ethos-u#0"}


def test_weights_past_four_gibibytes_are_passed_over(tmp_path):
    report = opmap.report(*write_pair(tmp_path, 5 * 2**30, layers=8))  # sparse files
    assert [op.status for op in report.operators] == ["offloaded"] * 8


@pytest.mark.parametrize("name", ["composite-attention", "dynamic-sizes"])
def test_damage_gives_a_report_or_an_error(name):
    reports = 0
    for data in mutations((FILES / f"{name}.tflite").read_bytes(), 150):
        with suppress(opmap.OpmapError):
            reports += bool(alone(data))
    assert 0 < reports < 150
