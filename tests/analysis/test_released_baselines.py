"""Knowing more is no regression. Each baseline was saved by the first release, from the files beside it."""

from pathlib import Path

import pytest

import opmap

BASELINES = sorted((Path(__file__).parent / "released").glob("*.json"))


def graph(path):
    if path.suffix != ".txt":
        return path
    from onnx import parser

    return parser.parse_model(path.read_text()).SerializeToString()


@pytest.mark.parametrize("baseline", BASELINES, ids=lambda path: path.stem)
def test_a_released_baseline_passes_against_the_same_build(baseline):
    """A case without a partitioned graph is one that the compiler left as it was."""
    source = next(baseline.parent.glob(f"{baseline.stem}.source.*"))
    partitioned = next(baseline.parent.glob(f"{baseline.stem}.partitioned.*"), source)
    assert opmap.diff(baseline, opmap.report(graph(source), graph(partitioned))).regressions == []
