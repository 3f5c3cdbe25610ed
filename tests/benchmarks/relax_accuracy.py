"""How often saved Relax text is mapped rightly, on models outside the corpus. Needs the `tvm` extra."""

from collections import Counter
from pathlib import Path

import onnx
from tvm.relax.frontend.onnx import from_onnx

from tests.relax.models import random_network
from tests.relax.pipelines import score

PIPELINES = (
    "legalize fuse tir",
    "decompose legalize fold fuse tir",
    "decompose cublas cudnn codegen legalize fuse tir",
    "decompose tensorrt codegen",
    "decompose npu",
    "nhwc legalize fuse tir",
    "half legalize fuse tir",
)


def main():
    light = Path(onnx.__file__).parent / "backend" / "test" / "data" / "light"
    inception = from_onnx(onnx.load(light / "light_inception_v1.onnx"))
    networks = [random_network(seed, blocks=25) for seed in range(100, 110)]
    print("| Pipeline | Right | Target alone | Unknown | Wrong |\n|---|---|---|---|---|")
    for pipeline in PIPELINES:
        modules = networks if "nhwc" in pipeline else [inception, *networks]  # ConvertLayout fails on that import
        total = sum((score(module, pipeline) for module in modules), Counter())
        counts = " | ".join(f"{total[verdict]:,}" for verdict in ("right", "target alone", "unknown", "wrong"))
        print(f"| `{pipeline}` | {counts} |", flush=True)


if __name__ == "__main__":
    main()
