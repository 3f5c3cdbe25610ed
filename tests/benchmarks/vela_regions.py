"""How well the two files alone place operators, with the installed Vela's debug database as the truth."""

import tempfile
from contextlib import suppress
from pathlib import Path

from tests.tflite.detector import detector
from tests.tflite.random_models import NAMINGS, random_model
from tests.tflite.test_vela import U55, U85, compiled, judge

SEEDS = range(100, 112)
NETWORKS = {
    "random networks": lambda seed: random_model(seed, 60, NAMINGS[seed % len(NAMINGS)]),
    "the same, with splits and joins far apart": lambda seed: random_model(seed, 40, scattered=True),
    "detectors like YOLOv8, transposes on the host": lambda seed: detector(seed, size=32, depth=1 + seed % 3),
}


def main():
    """Needs Vela 5."""
    for title, make in NETWORKS.items():
        options = ("--ignore-ops", "TRANSPOSE") if "YOLO" in title else ()
        judged = differing = wrong = 0
        for seed in SEEDS:
            with tempfile.TemporaryDirectory() as folder, suppress(ChildProcessError):  # Vela fails on a few
                counts = judge(compiled(Path(folder), make(seed), (U55, U85)[seed % 2], *options))
                judged, differing, wrong = judged + counts[0], differing + counts[1], wrong + len(counts[2])
        shares = f"{1 - differing / judged:.1%} with their regions, {wrong} wrong or unknown"
        print(f"{title}: {judged:,} operators, {shares}", flush=True)


if __name__ == "__main__":
    main()
