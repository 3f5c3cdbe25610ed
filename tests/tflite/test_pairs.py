"""Reports from a TFLite model and its compiled form alone."""

import json
from contextlib import suppress

import pytest

import opmap
from tests.benchmarks import tflite as benchmark
from tests.support import pair
from tests.tflite.models import Model
from tests.tflite.random_models import random_model
from tests.truth import misses, mutations, places


def island(names=("x", "a", "b", "c"), shape=(1, 8)):
    """ABS, SIN on the host, and TANH."""
    source, compiled = Model(), Model()
    for model in (source, compiled):
        x, a, b, c = (model.tensor(name, shape, scale=0.5) for name in names)
        model.inputs, model.outputs = [x], [c]
    source.add("TANH", [source.add("SIN", [source.add("ABS", [x], [a])], [b])], [c])
    compiled.region([compiled.add("SIN", [compiled.region([x], [a])], [b])], [c])
    return source.bytes(), compiled.bytes()


@pytest.mark.parametrize("compiler", ["vela", "vela-releases", "neutron", "edgetpu"])
def test_every_operator_of_the_corpus_is_right(corpus, compiler):
    cases = sorted((corpus / compiler).iterdir())
    assert cases
    for case in cases:
        report, truth = opmap.report(*pair(case)), json.loads((case / "truth.json").read_text())["operators"]
        for index in [int(found) for found in misses(report, case)]:  # where the truth is "in any region"
            (wanted,), (placement,) = truth[index]["placements"], report.operators[index].placements
            assert (wanted["target"], wanted["region"]) == (placement.target, placement.region and "*"), case.name


def test_what_neutrons_converter_adds_on_the_host_is_counted_apart(corpus):
    report = opmap.report(*pair(corpus / "neutron/resnet"))
    assert [inserted.op for inserted in report.inserted] == ["SLICE", "RESHAPE"]
    assert (report.build.compiler, report.build.target) == ("neutron-converter 1.2.0", "NXP MCX N94x MCU")
    assert not report.notes


@pytest.mark.parametrize("names", [("x", "a", "b", "c"), ("",) * 4, ("same",) * 4])
def test_names_may_be_empty_or_repeated(names):
    report = opmap.report(*island(names))
    assert [places(op) for op in report.operators] == [{"ethos-u#0"}, {"host"}, {"ethos-u#1"}]


def test_an_operator_has_its_index_type_name_and_shapes():
    operator = opmap.report(*island()).operators[1]
    assert (operator.function, operator.id, operator.op, operator.name) == ("0", "1", "SIN", "b")
    assert operator.text == "%1: int8[1,8] = SIN(%0)"


def test_a_concatenation_can_be_written_from_two_regions():
    source, compiled = Model(), Model()
    for model in (source, compiled):
        x, a, b, y = (model.tensor(name, (1, 16 if name == "y" else 8)) for name in "xaby")
        model.inputs, model.outputs = [x], [y]
    source.add("CONCATENATION", [source.add("SIN", [source.add("ABS", [x], [a])], [b]), x], [y])
    compiled.region([x], [y, a])
    compiled.region([compiled.add("SIN", [a], [b])], [y])
    assert places(opmap.report(source.bytes(), compiled.bytes()).operators[2]) == {"ethos-u#0", "ethos-u#1"}


@pytest.mark.parametrize("shape", benchmark.SHAPES)
def test_a_graph_deeper_or_wider_than_pythons_stack_is_placed(shape):
    report = opmap.report(*benchmark.pair(shape, 1500))
    assert {op.status for op in report.operators if op.op != "SIN"} == {"offloaded"}


def test_on_an_edge_tpu_all_that_follows_a_host_operator_is_a_knock_on(corpus):
    report = opmap.report(*pair(corpus / "edgetpu/deeplabv3"))
    first, *rest = [op for op in report.operators if op.status == "host"]
    assert first.reason.kind == "hint"
    assert "knock-on" in {op.reason.kind for op in rest}
    assert f"follows {first.op} {first.id} on the host" in rest[-1].reason.text


def test_files_that_are_no_pair_are_refused():
    source, compiled = island()
    for files, message in [
        ((compiled, source), "the two files are swapped"),
        ((compiled, compiled), "is already compiled"),
        ((source, island(shape=(1, 4))[1]), "different models: the input is int8.1, 8. in one"),
        ((source, island(names="pqrs")[1]), "different models"),
    ]:
        with pytest.raises(opmap.OpmapError, match=message):
            opmap.report(*files)


def test_a_truncated_model_is_named(cli, tmp_path):
    source, compiled = island()
    (tmp_path / "cut.tflite").write_bytes(source[:-60])
    (tmp_path / "out.tflite").write_bytes(compiled)
    done = cli("report", "cut.tflite", "out.tflite", status=2)
    assert "cut.tflite: the TFLite model is truncated or damaged" in done.stderr


def test_a_cycle_is_refused():
    model = Model()
    a, b = model.tensor("a"), model.tensor("b")
    model.outputs = [model.add("ABS", [model.add("ABS", [a], [b])], [a])]
    with pytest.raises(opmap.OpmapError, match="depends on its own result"):
        opmap.report(model.bytes(), model.bytes())


def test_damage_gives_a_report_or_an_error():
    source, compiled = benchmark.pair("rewrites", 10)
    other = random_model(1, 3)
    pairs = [(damaged, compiled) for damaged in mutations(source, 150)]
    pairs += [(source, damaged) for damaged in mutations(compiled, 150)]
    pairs += [(damaged, damaged) for damaged in mutations(other, 100)]
    reports = 0
    for files in pairs:
        with suppress(opmap.OpmapError):
            reports += bool(opmap.report(*files))
    assert 0 < reports < len(pairs)
