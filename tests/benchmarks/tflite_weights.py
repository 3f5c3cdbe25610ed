"""What a TFLite model's weights cost a report: the same graph with 1 MiB of them, and with gibibytes."""

import tempfile
from pathlib import Path
from struct import pack

from tests.benchmarks.measuring import apart, compare, measure, opmap, show
from tests.tflite.models import Model

_WIDTH = 64


def write_pair(folder, size, layers=500, is_inline=False):
    """A chain of fully connected layers, and its compiled form. The files are sparse, so they take little disk."""
    source, compiled = Model(), Model()
    x = source.input("x", (1, _WIDTH))
    for index in range(layers):
        weights = source.tensor(f"w{index}", (_WIDTH, _WIDTH), data=b"")
        x = source.add("FULLY_CONNECTED", [x, weights], [source.tensor(f"t{index}", (1, _WIDTH))])
    operands = [compiled.input("x", (1, _WIDTH)), compiled.tensor("bytecode", dtype="uint8", data=b"")]
    y = compiled.add("DISPATCH_OP", operands, [compiled.tensor(f"t{layers - 1}", (1, _WIDTH))])
    source.outputs, compiled.outputs = [x], [y]
    paths = [Path(folder, f"{name}-{size}-{is_inline}.tflite") for name in ("source", "compiled")]
    for model, path in zip((source, compiled), paths, strict=True):
        _write(model, path, size // (len(model.buffers) - 1) // 16 * 16, is_inline)
    return paths


def _write(model, path, length, is_inline):
    """Up to 2 GiB, a buffer is a vector of the flatbuffer. A larger model gives each one's offset and size."""
    starts = [2**20 + index * (length + 16) for index in range(len(model.buffers) - 1)]
    marks = [pack("<I", 0xFEED0000 + index) for index in range(len(starts))]
    tables = [{0: ("I", 0xFEED0000 + index)} for index in range(len(starts))]
    model.buffers[1:] = tables if is_inline else [{1: ("Q", start), 2: ("Q", length)} for start in starts]
    head = bytearray(model.bytes())
    with path.open("wb") as file:
        for mark, start in zip(marks, starts, strict=True) if is_inline else ():
            field = head.index(mark)
            head[field : field + 4] = pack("<I", start - 4 - field)
            file.seek(start - 4)
            file.write(pack("<I", length))
        file.seek(0)
        file.write(head)
        file.truncate(starts[-1] + length)


def main():
    with tempfile.TemporaryDirectory() as folder:
        for work, size, is_inline in (("4 GiB, by offset", 2**32, False), ("1.9 GiB, inline", 1900 * 2**20, True)):
            pairs = [apart(write_pair, folder, each, 500, is_inline) for each in (size, 2**20)]
            large, small = measure(*[opmap("report", *files) for files in pairs])
            compare(f"TFLite with {work}, against 1 MiB: time", large, small, 2)
            detail = f"{large.mebibytes:,.0f} MiB against {small.mebibytes:,.0f} MiB"
            show(f"TFLite with {work}, against 1 MiB: memory", large.mebibytes / small.mebibytes, 2, detail)


if __name__ == "__main__":
    main()
