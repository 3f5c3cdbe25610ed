"""Coverage-guided fuzzing of a reader: `python -m tests.fuzz READER [libFuzzer's options]`. Needs atheris.

Inputs start from the corpus's partitioned graphs. Each is also read as the source, so that matching and rendering run.
For `pt2` they are an edge program's JSON, which is zipped afterwards: a checksum would stop every change.
For `vela-records` and `onnx-records` they are the side files, each given as a log and as a profile beside its graphs.
"""

import gzip
import json
import sys
from contextlib import suppress
from pathlib import Path
from tempfile import mkdtemp

import atheris

from tests.support import CORPUS, ROOT, pair
from tests.torch.archives import call, delegate, lowered, program, saved, zipped

SEEDS = {
    "relay": (CORPUS, "relay/*/partitioned.*"),
    "relax": (CORPUS, "relax/*/partitioned.*"),
    "tflite": (CORPUS, "[ven]*/*/*.tflite"),
    "onnx": (CORPUS, "[of]*/*/*.onnx"),
    "vela-records": (CORPUS, "[ve]*/*/[!spt]*"),
    "onnx-records": (CORPUS, "[of]*/*/[acoq]*"),
    "report": (ROOT, "tests/product/saved/*.json"),
}
LARGEST = 60_000


def seeds(reader):
    """Pairs of an input and its source."""
    if reader == "pt2":
        first = call("sum", "aten.sum.dim_IntList", "x", module="pool", dim={"as_ints": [1]})
        second = call("to", "aten.to.dtype", "sum", dtype={"as_scalar_type": 6})
        for nodes in ([lowered(first), lowered(second)], [delegate(0, [lowered(first)], "x"), second]):
            yield json.dumps(program(nodes)).encode(), saved(first, second)
        return
    root, pattern = SEEDS[reader]
    for path in sorted(root.glob(pattern)):
        data = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
        if len(data) <= LARGEST:
            yield data, next(path.parent.glob("source.*"), path)


def main(reader, options):
    import opmap
    from opmap.render import FORMATS, render

    folder, pairs = Path(mkdtemp(prefix="opmap-fuzz-")), list(seeds(reader))
    for number, (data, _) in enumerate(pairs):
        (folder / str(number)).write_bytes(data)

    def attempt(data):
        _, source = min(pairs, key=lambda seed: abs(len(seed[0]) - len(data)))
        if reader.endswith("records"):
            for graphs in (pair(source.parent), [source]):
                for side in ("logs", "profiles"):
                    with suppress(opmap.OpmapError):
                        render(opmap.report(*graphs, **{side: [data]}), "text")
            return
        if reader == "pt2":
            data = zipped({"m/models/m.json": data.decode(errors="replace")})
        with suppress(opmap.OpmapError):
            render(
                opmap.load(data) if reader == "report" else opmap.report(data, data), FORMATS[len(data) % len(FORMATS)]
            )
        with suppress(opmap.OpmapError):
            if reader == "report":
                opmap.diff(source, data)
            else:
                opmap.report(source, data)

    atheris.Setup([sys.argv[0], str(folder), "-timeout=20", f"-artifact_prefix={folder}/", *options], attempt)
    atheris.Fuzz()


if __name__ == "__main__":
    with atheris.instrument_imports(include=["opmap"]):  # readers are imported on first use, so for the whole run
        main(sys.argv[1], sys.argv[2:])
