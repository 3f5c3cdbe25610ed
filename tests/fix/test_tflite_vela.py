"""`opmap fix` with the real Vela: what it gains, what it refuses to pay, and what the fixed file keeps."""

import json
import os
import re
import zipfile
from pathlib import Path

import msgspec
import pytest

pytest.importorskip("ai_edge_litert")

import numpy as np
from ai_edge_litert import schema_py_generated as schema

import opmap
from opmap.fixing.results import Fixed
from opmap.formats.tflite.fixing import editor
from tests.fix.tflite_models import Net, assert_same, ops
from tests.fix.tflite_networks import detector, pose

pytestmark = [pytest.mark.vela, pytest.mark.litert]

GESTURE = Path(__file__).parents[2] / "examples" / "gesture.tflite"
Q = (0.05, 3)


@pytest.fixture
def fix(cli, tmp_path):
    """Fix a file or a Net, and check with LiteRT whatever is written."""

    def run(model, *arguments, target="ethos-u55-128"):
        if isinstance(model, Net):
            (path := tmp_path / "model.tflite").write_bytes(model.bytes())
            model = path
        done = cli("fix", model, "--target", target, "-o", tmp_path / "fixed.tflite", "--format", "json", *arguments)
        result = msgspec.json.decode(done.stdout, type=Fixed)
        if result.output:
            assert_same(model.read_bytes(), Path(result.output).read_bytes(), runs=4)
        return result

    return run


def rules(result):
    return [each.rule for each in result.rewrites]


def on_host(report):
    return [each.op for each in report.operators if each.status == "host"]


def with_island(net, x):
    return net.conv(net.quantize(net.op("ELU", [net.dequantize(net.conv(x, 4, q=Q))]), Q), 4, q=Q)


def test_gesture_needs_no_host_and_the_price_is_shown(fix):
    result = fix(GESTURE)
    assert (len(result.before.regions), len(result.after.regions), on_host(result.after)) == (3, 1, [])
    assert result.price["cycles"] == result.after.estimate.cycles / result.before.estimate.cycles - 1 > 0


def test_waste_is_removed_at_no_price(fix, corpus):
    result = fix(corpus / "unfixed" / "wasteful.tflite")
    assert (rules(result), result.price) == (["no-effect", "expand-constant"], {})
    assert result.after.estimate.cycles < 370_000


def test_a_budget_gets_the_fewest_slices_that_keep_it(fix, corpus):
    result = fix(corpus / "unfixed" / "softmax-peak.tflite", "--max-memory", "sram=400KiB")
    assert (rules(result), result.options, list(result.price)) == (["slices-4"], [], ["cycles"])
    assert result.after.memory["sram"] <= 400 * 1024


def test_a_pose_model_gets_faster_and_no_larger(fix):
    """Two expanded constants would need more flash than the one block of zeros with which Vela broadcasts."""
    result = fix(pose(96, 4))
    assert sorted(rules(result)) == ["integer-operator", "no-effect", "one-cast", "tile-operand"]
    assert result.after.estimate.cycles < 0.6 * result.before.estimate.cycles
    assert not result.price
    assert "CAST" not in on_host(result.after)


def test_what_saves_one_npu_cycles_is_not_kept_for_one_that_broadcasts_both_operands(fix):
    net = Net()
    y = net.op("SUB", [net.constant(np.ones((24, 24, 1)), Q), net.input((1, 1, 17), Q)])
    assert fix(net.finish(y), target="ethos-u85-256").output is None


def with_zeros(net, has_island):
    """Without the SUB, Vela needs a little more SRAM for the operators around it."""
    x = net.input((1, 24, 24, 8), Q)
    for _ in range(3):
        x = net.op("SUB", [net.conv(x, 8), net.constant([0] * 8, (1, 0))])
        x = net.op("TANH", [x], (1 / 128, 0))
    return net.finish(net.quantize(net.op("ELU", [net.dequantize(x)]), x.q) if has_island else x)


def test_a_saving_that_makes_the_model_larger_is_named_but_not_kept(fix):
    result = fix(with_zeros(Net(), has_island=False))
    assert result.output is None
    assert re.fullmatch(r"Not kept: no-effect at SUB %1, %4, %7 would save \d+% .* more sram\.", *result.notes)


def test_a_saving_may_use_the_memory_that_another_rewrite_freed(fix):
    result = fix(with_zeros(Net(), has_island=True))
    assert (sorted(rules(result)), "sram" in result.price) == (["integer-operator", "no-effect"], False)


def test_a_detector_fits_with_the_options_that_are_named(fix, cli, tmp_path):
    result = fix(detector(96, 2), "--max-memory", "sram=90KiB")
    assert result.after.memory["sram"] <= 90 * 1024 < result.before.memory["sram"] / 2
    cli("compile", result.output, "--target", "ethos-u55-128", "--report", "again.json", "--", *result.options)
    assert json.loads((tmp_path / "again.json").read_bytes())["memory"] == result.after.memory


def test_an_option_alone_may_keep_the_budget(fix):
    net = Net()
    y = net.conv(net.conv(net.conv(net.input((1, 32, 32, 4), Q), 32, 3), 32, 3), 4, 3)
    result = fix(net.finish(y), "--max-memory", "sram=40KiB")
    assert (result.rewrites, result.options[:1]) in [([], ["--arena-cache-size"]), ([], ["--optimise"])]
    assert result.after.memory["sram"] <= 40 * 1024


def test_a_budget_out_of_reach_costs_no_speed(cli, tmp_path):
    net = Net()
    (tmp_path / "m.tflite").write_bytes(net.finish(net.conv(net.input((1, 32, 32, 8), Q), 8)).bytes())
    done = cli("fix", "m.tflite", "--target", "ethos-u55-128", "--max-memory", "sram=1KiB", status=1)
    assert "sram=1024 is not reached: the nearest build needs 16" in done.stdout
    assert not (tmp_path / "m.fixed.tflite").exists()


def test_signatures_metadata_and_labels_survive_in_a_model_of_two_subgraphs(fix, tmp_path):
    first = Net()
    for net, key in ((first, "encode"), (Net(first, "second"), "decode")):
        net.finish(with_island(net, net.input((1, 8, 8, 4), Q))).signature(key)
    entries = {b"min_runtime_version": b"1.14.0".ljust(16, b"\0"), b"TFLITE_METADATA": bytes(range(40))}
    for name, data in entries.items():
        first.metadata(name, data)
    (path := tmp_path / "labelled.tflite").write_bytes(first.bytes())
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("labels.txt", "cat\ndog\n")
    result = fix(path)
    assert (result.rewrites[0].ids[2:4], on_host(result.after)) == (["3", "%1 in subgraph 1"], [])
    root = schema.ModelT.InitFromPackedBuf(Path(result.output).read_bytes())
    assert {each.name: bytes(root.buffers[each.buffer].data) for each in root.metadata} == entries
    assert root.description == b"A test"
    with zipfile.ZipFile(result.output) as archive:
        assert archive.read("labels.txt") == b"cat\ndog\n"


def test_the_body_of_a_loop_is_fixed(fix):
    main = Net()
    test, body = Net(main, "test"), Net(main, "body")
    (_, x), (step, _), (counter, value) = (
        (net.constant(0, dtype="int32") if net is main else net.input((), dtype="int32"), net.input((1, 8, 8, 4), Q))
        for net in (main, test, body)
    )
    test.finish(test.op("LESS", [step, test.integers(3)], None, "bool"))
    body.finish(body.op("ADD", [counter, body.integers(1)]), with_island(body, value))
    results = [main.tensor((), dtype="int32"), main.tensor(x.shape, Q)]
    main.add("WHILE", [main.integers(0), x], results, condSubgraphIndex=1, bodySubgraphIndex=2)
    result = fix(main.finish(results[1]))
    assert ops(Path(result.output).read_bytes(), 2) == ["ADD", "CONV_2D", "ELU", "CONV_2D"]


def test_variables_keep_their_state_and_their_order(fix):
    net = Net()
    x, handle = net.input((1, 8, 8, 4), Q), net.tensor((), dtype="resource")
    net.add("VAR_HANDLE", [], [handle], container="", sharedName="state")
    net.add("ASSIGN_VARIABLE", [handle, with_island(net, x)], [])
    y = net.op("ADD", [x, net.op("READ_VARIABLE", [handle], Q, shape=x.shape)])
    result = fix(net.finish(y).metadata("model_control_dependencies", bytes([1, 1, 1, 2 * 6, 2 * 7])))
    content = Path(result.output).read_bytes()
    root = schema.ModelT.InitFromPackedBuf(content)
    _, _, _, *ends = root.buffers[root.metadata[0].buffer].data
    assert [ops(content)[each // 2] for each in ends] == ["ASSIGN_VARIABLE", "READ_VARIABLE"]


def test_a_plan_of_memory_that_a_rewrite_would_break_is_refused(tmp_path):
    net = Net()
    net.finish(with_island(net, net.input((1, 8, 8, 4), Q))).metadata("OfflineMemoryAllocation", bytes(12))
    (path := tmp_path / "planned.tflite").write_bytes(net.bytes())
    with pytest.raises(opmap.OpmapError, match="would invalidate its OfflineMemoryAllocation"):
        editor.start(path, tmp_path / "draft.tflite")


@pytest.mark.parametrize("options", [(), ("--debug-force-legacy-core",)])
def test_parts_built_in_one_worker_give_the_fix_that_fresh_processes_do(cli, tmp_path, options):
    for method in ("fork", "spawn"):
        environment = {**os.environ, "OPMAP_START_METHOD": method}
        cli("fix", GESTURE, "--target", "ethos-u55-128", "-o", f"{method}.tflite", "--", *options, env=environment)
    assert (tmp_path / "spawn.tflite").read_bytes() == (tmp_path / "fork.tflite").read_bytes()
