"""Small Relay modules, written by hand."""

import opmap

T = "Tensor[(1, 4), float32]"
NPU = 'Compiler="npu", Primitive=1, global_symbol="npu_0"'


def main(body, parameters=f"%x: {T}"):
    return f"def @main({parameters}) {{\n{body}\n}}\n"


def region(body, parameters=f"%a: {T}", name="npu_0"):
    return f'def @{name}({parameters}, Compiler="npu", Primitive=1, global_symbol="{name}") {{\n{body}\n}}\n'


def homes(source, partitioned, **options):
    """Each operator's id to its regions or devices, or else its status."""
    return {
        operator.id: " ".join(place.region or place.target for place in operator.placements) or operator.status
        for operator in opmap.report(source, partitioned, **options).operators
    }


def mismatch(report):
    """The message of the finding that the files are of two builds, which comes first; empty if there is none."""
    codes = [finding.code for finding in report.findings]
    assert "mismatch" not in codes[1:]
    return report.findings[0].message if "mismatch" in codes else ""
