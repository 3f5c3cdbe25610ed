"""How often a finding's estimated gain is what the real compiler gives, once the finding's causes are removed."""

import sys
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.analysis import rebuilds

FIRST_SEED = 100  # the estimate was developed on lower ones
BLOCKS = 25


def main(models=20):
    for title, module, build in (("Vela", "ethosu", rebuilds.vela), ("QNN", "onnxruntime_qnn", rebuilds.qnn)):
        if find_spec(module):
            with TemporaryDirectory() as folder:
                seeds = range(FIRST_SEED, FIRST_SEED + models)
                found = [each for seed in seeds for each in rebuilds.outcomes(build, Path(folder), seed, BLOCKS)]
            right = sum(each.predicted == each.after for each in found)
            near = sum(abs(each.predicted - each.after) <= 1 for each in found)
            sized = [each for each in found if None not in (each.predicted_bytes, each.saved_bytes)]
            exact = sum(each.predicted_bytes == each.saved_bytes for each in sized)
            print(
                f"{title}: {models} models, {len(found)} fixes; regions right for {right} "
                f"({right / len(found):.0%}, goal 90%) and within one for {near}; "
                f"bytes exact for {exact} of {len(sized)}"
            )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
