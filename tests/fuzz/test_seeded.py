"""The fuzzer's trials, on a few seeded edits of each input."""

from random import Random

import pytest

from tests.fuzz.seeds import READERS
from tests.fuzz.trials import attempt, edit
from tests.truth import mutations

NEEDS = {
    "onnx": pytest.mark.onnxruntime,
    "onnx-records": pytest.mark.onnxruntime,
    "litert-records": pytest.mark.litert,
    "rknn-records": pytest.mark.onnxruntime,  # for onnx, which comes with it
    "vela-records": pytest.mark.vela,
}


@pytest.mark.usefixtures("corpus")
@pytest.mark.parametrize("reader", [pytest.param(name, marks=NEEDS.get(name, ())) for name in READERS])
def test_a_changed_input_is_refused_or_gives_a_usable_report(reader):
    rng, noticed = Random(0), 0
    for seed in READERS[reader]():
        original = seed.read(seed.data)
        assert not original.warnings
        assert attempt(seed, seed.data, original) == original
        changed = [*mutations(seed.data, 10), *(edit(seed.data, rng) for _ in range(20))]
        noticed += sum(attempt(seed, data, original) != original for data in changed)
    assert noticed
