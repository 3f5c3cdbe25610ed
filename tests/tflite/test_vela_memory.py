"""What lies in each pool, and what fills it at its peak, against the real Vela."""

import csv

import pytest

import opmap
from opmap.reports.peaks import name_step, peak_operators, spell_parts
from opmap.reports.sizes import tensor_bytes
from tests.compile.support import GESTURE
from tests.tflite.detector import detector
from tests.tflite.test_vela import U55, U85, classifier, compiled

pytestmark = pytest.mark.vela

CONFIG = """
[System_Config.Board]
core_clock=500e6
axi0_port=Sram
axi1_port=OnChipFlash
Sram_clock_scale=1.0
OnChipFlash_clock_scale=0.25
"""
MODE = "[Memory_Mode.{}]\nconst_mem_area={}\narena_mem_area=Axi0\ncache_mem_area=Axi0\n"


@pytest.mark.parametrize(
    ("target", "mode", "port"),
    [(U55, "Sram_Only", "Axi0"), (U55, "Mine", "Axi0"), (U85, "Mine", "Axi0"), (U55, "Mine", "Axi1")],
)
def test_weights_count_where_they_lie(tmp_path, target, mode, port):
    (config := tmp_path / "board.ini").write_text(CONFIG + MODE.format(mode, port))
    options = ("--config", str(config), "--system-config", "Board", "--memory-mode", mode)
    build = compiled(tmp_path, classifier("ABS"), target, *options)
    (own,) = csv.DictReader(build.summary.read_text().splitlines())
    sram, weights = (1024 * float(own[f"{pool}_memory_used"]) for pool in ("sram", "on_chip_flash"))
    expected = {"sram": sram + weights} if port == "Axi0" else {"sram": sram, "flash": weights}
    has_log = "Network summary" in build.log.read_text()  # Vela 4 prints it to the stream that it was imported with
    for record in (build.summary, build.log)[: 1 + has_log]:
        assert opmap.report(*build.files, logs=[record]).memory == expected


def board(system, mode):
    return ["--config", "Arm/vela.ini", "--system-config", system, "--memory-mode", mode]


SHARED = board("Ethos_U55_High_End_Embedded", "Shared_Sram")
BOARDS = {
    "shared": (U55, SHARED),
    "sram only": (U55, board("Ethos_U55_High_End_Embedded", "Sram_Only")),
    "dedicated": ("ethos-u65-256", board("Ethos_U65_High_End", "Dedicated_Sram")),
    "u85": (U85, [*board("Ethos_U85_SYS_DRAM_Mid", "Shared_Sram"), "--arena-cache-size", "20480"]),
}


@pytest.fixture(scope="module")
def gestures():
    return {name: opmap.compile(GESTURE, target, options=options) for name, (target, options) in BOARDS.items()}


def memory_findings(report):
    return [finding for finding in report.findings if finding.code.startswith("memory")]


@pytest.mark.parametrize("name", BOARDS)
def test_the_peak_is_at_the_hosts_operator_and_its_parts_add_up(gestures, name):
    report, pool = gestures[name], "dram" if name == "dedicated" else "sram"
    assert name_step(report, peak_operators(report, pool)) == "the host's ELU %5"
    assert spell_parts(report, pool, 5)[:2] == [
        "16.0 KiB: result of DEQUANTIZE %4, float32[1, 16, 16, 16]",
        "16.0 KiB: result of ELU %5, float32[1, 16, 16, 16]",
    ]
    assert "sram" in report.allocations
    for pool, allocation in report.allocations.items():
        assert allocation.total == report.memory[pool]
        assert "unattributed" not in {part.kind for part in allocation.parts}
        assert all(step.indices for step in allocation.steps)


def test_a_peak_that_stands_out_and_an_overrun_are_findings(gestures):
    (peak,), (overrun,) = memory_findings(gestures["shared"]), memory_findings(gestures["u85"])
    assert (peak.code, peak.causes) == ("memory-peak", (5,))
    assert "Elsewhere, 20.0 KiB would do" in peak.message
    assert overrun.message.startswith("The build needs 32.0 KiB of SRAM, 12.0 KiB over the 20.0 KiB of --arena-cache")
    assert not memory_findings(gestures["dedicated"])
    with pytest.raises(opmap.BudgetError, match="memory-peak"):
        opmap.check(gestures["u85"], deny="memory-peak")


@pytest.mark.parametrize("name", ["sram only", "dedicated"])
def test_a_diffs_rows_add_up_to_its_change(gestures, name):
    (sram,) = [cost for cost in opmap.diff(gestures["shared"], gestures[name]).costs if cost.name == "sram"]
    assert sum(row.growth for row in sram.operators) == sram.new - sram.old != 0
    assert sram.peak.startswith("the peak is still at" if name == "sram only" else "the peak moved from the host's ELU")


def test_sort_by_memory_starts_at_the_peak(gestures, cli, tmp_path):
    opmap.save(gestures["shared"], tmp_path / "r.json")
    listing = cli("report", "r.json", "--sort", "memory").stdout.partition("By SRAM")[2].splitlines()
    assert listing[1].split()[:5] == ["host", "32.0", "KiB", "<-", "%5:"]


def test_saved_files_give_the_same_peak_with_velas_traffic_and_weights(gestures, tmp_path):
    build, live = compiled(tmp_path, GESTURE.read_bytes(), U55, *SHARED, "--verbose-allocation"), gestures["shared"]
    for logs in ([build.summary], [build.summary, build.log], [build.summary, build.log, build.database]):
        assert spell_parts(opmap.report(*build.files, logs=logs), "sram", 5) == spell_parts(live, "sram", 5)
    (own,) = csv.DictReader(build.summary.read_text().splitlines())
    moved = {"sram": float(own["sram_total_bytes"]), "flash": float(own["off_chip_flash_total_bytes"])}
    assert live.traffic == moved
    assert live.weights.original == int(own["total_original_weights"])
    assert live.weights.encoded == int(own["total_npu_encoded_weights"])


def test_a_detectors_peak_is_mostly_the_scratch_of_its_softmax():
    report = opmap.compile(detector(), U55, options=SHARED)
    scratch, *others = (allocation := report.allocations["sram"]).parts
    assert (scratch.kind, report.operators[scratch.operator].op) == ("scratch", "SOFTMAX")
    assert allocation.total == report.memory["sram"]
    tensors = [(part.bytes, tensor_bytes(report.tensors[part.tensor])) for part in others if part.tensor is not None]
    assert tensors
    assert all(reserved >= needed for reserved, needed in tensors)
    assert [finding.causes for finding in memory_findings(report)] == [(scratch.operator,)]
