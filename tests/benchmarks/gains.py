"""How often a finding's estimated gain is what the real compiler gives, once the finding's causes are removed."""

import sys
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from importlib.util import find_spec
from multiprocessing import get_context
from pathlib import Path
from subprocess import CalledProcessError
from tempfile import TemporaryDirectory

from tests.analysis import rebuilds

FIRST_SEED = 100  # the estimate was developed on lower ones
BLOCKS = 25


def _trial(build, seed):
    with TemporaryDirectory() as folder:
        return list(rebuilds.outcomes(build, Path(folder), seed, BLOCKS))


def _apart(build, seed):
    """None if the compiler fails or crashes on the model, as QNN does on a few."""
    with ProcessPoolExecutor(1, get_context("fork")) as pool:
        trial = pool.submit(_trial, build, seed)
        error = trial.exception()
        is_compilers = isinstance(error, BrokenExecutor | CalledProcessError | rebuilds.NotBuiltError)
        return None if is_compilers else trial.result()


def main(models=20):
    for title, module, build in (("Vela", "ethosu", rebuilds.vela), ("QNN", "onnxruntime_qnn", rebuilds.qnn)):
        if find_spec(module):
            trials = [_apart(build, seed) for seed in range(FIRST_SEED, FIRST_SEED + models)]
            found = [each for trial in trials for each in trial or ()]
            right = sum(each.predicted == each.after for each in found)
            near = sum(abs(each.predicted - each.after) <= 1 for each in found)
            sized = [each for each in found if None not in (each.predicted_bytes, each.saved_bytes)]
            exact = sum(each.predicted_bytes == each.saved_bytes for each in sized)
            print(
                f"{title}: {models - trials.count(None)} models built, {len(found)} fixes; regions right for {right} "
                f"({right / len(found):.1%}, goal 90%) and within one for {near}; "
                f"bytes exact for {exact} of {len(sized)}"
            )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
