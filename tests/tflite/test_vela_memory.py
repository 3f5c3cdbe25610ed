"""Each pool holds what really lies in it, whatever the real Vela calls that memory."""

import csv

import pytest

import opmap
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
