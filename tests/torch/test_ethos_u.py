"""Against the real ExecuTorch, with its Arm back end and Vela inside."""

import csv
import sys

import pytest

import opmap
from opmap.api.building import watch
from tests.torch.support import HERE, by_id, on_host, targets
from tests.torch.test_executorch import assert_agrees_with_executorch

pytestmark = pytest.mark.executorch


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """The script's folder, and its reports on the attention block and the keyword spotter."""
    folder = tmp_path_factory.mktemp("ethos-u")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        command = [sys.executable, str(HERE / "export_ethos_u.py")]
        outcome = watch(command)
    assert (outcome.status, outcome.messages) == (0, [])
    return folder, *outcome.reports


def test_run_follows_a_quantised_model(built):
    folder, _, live = built
    assert [name for name in on_host(live) if "quantize" not in name] == ["topk"]
    assert by_id(live)["topk"].reason.kind == "compiler"
    assert by_id(live)["quantize_per_tensor"].reason.text == "converts one of the model's own inputs"

    log = folder / "intermediates" / "partition_report.txt"
    saved = opmap.report(folder / "quantized.pt2", folder / "edge.pt2", logs=[log])
    assert_agrees_with_executorch(saved, folder, "edge")
    assert [(o.placements, o.reason) for o in saved.operators] == [(o.placements, o.reason) for o in live.operators]


def test_the_figures_are_velas_own_and_its_files_are_as_without_opmap(built):
    folder, attention, keyword = built
    (summary,) = (folder / "attention-intermediates" / "output").glob("*.csv")
    (figures,) = csv.DictReader(summary.read_text().splitlines())
    assert attention.estimate.cycles == attention.regions[0].cycles == int(figures["cycles_total"])
    assert attention.estimate.microseconds == pytest.approx(float(figures["inference_time"]) * 1e6)
    assert figures["memory_mode"] == "Sram_Only"
    delegate = 1024 * (float(figures["sram_memory_used"]) + float(figures["on_chip_flash_memory_used"]))
    assert attention.memory == {"sram": delegate + int((folder / "attention-arena").read_text())}
    assert not list(folder.rglob("*.xml"))

    assert keyword.build.target == "ethos-u55-128"
    costly = {name: operator for name, operator in by_id(keyword).items() if operator.cycles}
    assert set(costly) == {"conv2d", "conv2d_1", "linear"}
    assert sum(operator.cycles for operator in costly.values()) == keyword.estimate.cycles
    assert 0 < costly["conv2d_1"].utilisation <= 100


def test_the_parts_of_sram_add_up_with_executorchs_arena(built):
    folder, attention, keyword = built
    for report in (attention, keyword):
        allocation = report.allocations["sram"]
        assert allocation.total == report.memory["sram"]
        assert allocation.steps[allocation.peak].indices
        assert "unattributed" not in {part.kind for part in allocation.parts}
    fixed = {part.kind: part.bytes for part in attention.allocations["sram"].parts}
    assert fixed["host arena"] == int((folder / "attention-arena").read_text())
    owners = {keyword.operators[part.operator].id for part in allocation.parts if part.operator is not None}
    assert "conv2d" in owners
    assert keyword.traffic["sram"] > 0
    assert keyword.weights.original > 0


def test_the_floating_point_program_can_be_the_source(built):
    folder, _, live = built
    floating = opmap.report(folder / "float.pt2", folder / "edge.pt2")
    assert on_host(floating) == ["topk"]
    assert by_id(floating)["batch_norm"].folded_into == "conv2d"
    assert all(len(operator.placements) == 1 for operator in floating.operators)
    assert [(r.bytes_in, r.bytes_out) for r in floating.regions] == [(r.bytes_in, r.bytes_out) for r in live.regions]


def test_attention_is_placed_though_its_parts_record_no_origin(built):
    report = opmap.report(built[0] / "attention-float.pt2", built[0] / "attention-edge.pt2")
    assert targets(report) == {"layer_norm": "ethos-u", "scaled_dot_product_attention": "ethos-u"}
    assert all("quantize" in inserted.op for inserted in report.inserted)
    assert not report.notes + report.findings


def test_compile_builds_what_the_script_does(built, cli, tmp_path):
    folder, _, live = built
    options = ("--report", "report.json", "--", "--memory-mode", "Shared_Sram")
    cli("compile", folder / "quantized.pt2", "--target", "ethos-u55-128", *options)
    report = opmap.load(tmp_path / "report.json")
    assert (report.estimate, report.memory, targets(report)) == (live.estimate, live.memory, targets(live))
    assert (tmp_path / "quantized.pte").stat().st_size > report.memory["flash"]
