"""A .pt2 with 4 GiB of weights against one with 1 MiB: `python -m tests.benchmarks.pt2_weights`."""

import zipfile
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.benchmarks.measuring import measure, opmap, show
from tests.benchmarks.pt2 import pair


def write(folder, mebibytes):
    paths = [folder / f"{side}-{mebibytes}.pt2" for side in ("source", "edge")]
    for path, data in zip(paths, pair("regions", 1000), strict=True):
        path.write_bytes(data)
        with (
            zipfile.ZipFile(path, "a") as archive,
            archive.open("model/data/weights", "w", force_zip64=True) as weights,
        ):
            for _ in range(mebibytes):
                weights.write(bytes(2**20))
    return paths


def main():
    with TemporaryDirectory() as folder:
        heavy, light = measure(*(opmap("report", *write(Path(folder), size)) for size in (4096, 1)))
    ratios = heavy.seconds / light.seconds, heavy.mebibytes / light.mebibytes
    show(".pt2 with 4 GiB of weights, against 1 MiB", max(ratios), 2, f"time {ratios[0]:.2f}x, memory {ratios[1]:.2f}x")


if __name__ == "__main__":
    main()
