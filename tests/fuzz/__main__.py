"""Coverage-guided fuzzing: `python -m tests.fuzz READER [libFuzzer's options]`, such as `-max_total_time=300`.

It needs atheris, the extras `onnx` and `vela`, and the corpus. An input's first byte chooses the seed whose place the
rest takes. Each distinct fault is printed once, with the file that holds its input, and the search goes on.
The exit status is 1 if there was a fault.
"""

import os
import sys
import traceback
from pathlib import Path
from random import Random
from tempfile import mkdtemp

import atheris


def search(reader, options, folder):
    from tests.fuzz.seeds import READERS
    from tests.fuzz.trials import attempt, edit

    seeds, faults = list(READERS[reader]()), set()
    originals = [seed.read(seed.data) for seed in seeds]
    for number, seed in enumerate(seeds):
        (folder / str(number)).write_bytes(bytes([number]) + seed.data)

    def trial(data):
        number = data[0] % len(seeds) if data else 0
        try:
            attempt(seeds[number], data[1:], originals[number])
        except Exception as error:
            if (place := (type(error), *traceback.extract_tb(error.__traceback__)[-1][:2])) not in faults:
                faults.add(place)
                (file := folder / f"fault-{len(faults)}").write_bytes(data)
                print(f"FAULT {file}\n{traceback.format_exc()}", flush=True)

    def mutate(data, longest, seed):
        rng = Random(seed)
        if rng.random() < 0.5:
            return data[:1] + edit(data[1:], rng)[: longest - 1]
        # A binary format's offsets and lengths survive only if nothing is inserted.
        return data[:1] + atheris.Mutate(data[1:], max(1, rng.choice([len(data), longest]) - 1))

    arguments = [sys.argv[0], str(folder), "-timeout=20", "-max_len=60000", f"-artifact_prefix={folder}/", *options]
    atheris.Setup(arguments, trial, custom_mutator=mutate)
    atheris.Fuzz()


def main(reader, options):
    """libFuzzer ends its process itself, with a status that knows nothing of caught faults. So it runs in a child."""
    folder = Path(mkdtemp(prefix="opmap-fuzz-"))
    if not (child := os.fork()):
        with atheris.instrument_imports(include=["opmap"]):  # readers are imported on first use, so for the whole run
            return search(reader, options, folder)
    return int(os.waitpid(child, 0)[1] != 0 or any(folder.glob("fault-*")))


sys.exit(main(sys.argv[1], sys.argv[2:]))
