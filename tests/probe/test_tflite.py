"""Probing TFLite models with the real Vela and XNNPACK."""

import json
import os

import pytest

from opmap.render.probe_text import to_text
from tests.probe.support import changes, probe, try_seed
from tests.support import EXAMPLES

pytest.importorskip("numpy")
from tests.probe import tflite_seeds as seeds

pytestmark = pytest.mark.litert

ETHOS, GESTURE = "ethos-u55-128", EXAMPLES / "gesture.tflite"


@pytest.mark.vela
def test_the_example(cli, tmp_path):
    before = GESTURE.read_bytes()
    printed = cli("probe", GESTURE, "--target", ETHOS, "--save", "kept", "--format", "json", "--trials", "40").stdout
    found = json.loads(printed)
    assert sorted(each["op"] for each in found["probes"]) == ["ELU", "MAX_POOL_2D"]
    pool = next(each for each in found["probes"] if each["id"] == "8")
    assert (pool["accepted_alone"], pool["regions"]) == (False, [3, 2])
    assert pool["fixes"][0] == {
        "change": "stride_w=3, stride_h=3",
        "limit": "strides up to 3",
        "file": "kept/8-MAX_POOL_2D-accepted-1.tflite",
    }
    assert (tmp_path / pool["file"]).is_file() and (tmp_path / pool["fixes"][0]["file"]).is_file()
    assert any("Only the rewrites of `opmap fix` are proven" in note for note in found["notes"])
    assert GESTURE.read_bytes() == before


@pytest.mark.vela
@pytest.mark.parametrize("name", ["arg max depth", "computed padding"])
def test_a_seeded_refusal(tmp_path, name):
    reported, refuted = try_seed(seeds.SEEDS[name], ETHOS, tmp_path, ".tflite")
    assert seeds.SEEDS[name].change in reported
    assert not refuted


@pytest.mark.vela
def test_two_obstacles_need_a_pair_of_changes_and_a_crash_costs_one_trial(tmp_path, monkeypatch):
    from opmap.compilers.vela.probing import Prober
    from opmap.formats import tflite

    def refusal(self, job, real=Prober.refusal):
        if tflite.read(job.source()).operators[0].attrs["fused_activation_function"] == "RELU6":
            os.kill(os.getpid(), 9)
        return real(self, job)

    monkeypatch.setattr(Prober, "refusal", refusal)
    monkeypatch.setattr("opmap.running.children.can_fork", lambda: True)  # so that workers inherit the patch
    (tmp_path / "pool.tflite").write_bytes(seeds.pool(stride=4, dtype="float32"))
    printed = to_text(probe(tmp_path / "pool.tflite", ETHOS))
    assert "refused alone. Accepted if `input` is quantised int8, with strides up to 3" in printed
    assert "Vela crashed or hung on" in printed


@pytest.mark.vela
@pytest.mark.parametrize("options", [(), ("--debug-force-legacy-core",)], ids=["regor", "legacy"])
def test_spawned_workers_that_are_reused_find_what_a_new_process_for_each_trial_does(monkeypatch, options):
    monkeypatch.setenv("OPMAP_START_METHOD", "spawn")
    reused = probe(GESTURE, ETHOS, options, trials=25)
    for module in ("children", "workers"):
        monkeypatch.setattr(f"opmap.running.{module}.can_fork", lambda: True)
    monkeypatch.setattr("opmap.running.workers.Workers._may_be_inherited", lambda self, found, worker: worker.is_used)
    assert probe(GESTURE, ETHOS, options, trials=25).probes == reused.probes
    assert any(each.fixes for each in reused.probes)


@pytest.mark.vela
def test_the_bound_is_kept_and_reported():
    found = probe(GESTURE, ETHOS, operators=["%8", "0"], trials=1)
    assert [(each.trials, each.bound_reached, each.accepted_alone) for each in found.probes] == [
        (1, True, False),
        (0, False, True),
    ]
    assert "stopped at its bound of 1 trial;" in to_text(found)
    assert "CONV_2D %0: accepted alone, as it is in the model." in to_text(found)


def test_xnnpack_and_that_saved_models_hold_nothing_of_the_user_s(tmp_path):
    (tmp_path / "model.tflite").write_bytes(seeds.convolution("float32", is_constant=True, activation=4))
    (found,) = probe(tmp_path / "model.tflite", "xnnpack", folder=tmp_path / "kept").probes
    assert changes(found)[0] == "fused_activation_function=NONE"
    saved = [path.read_bytes() for path in (tmp_path / "kept").iterdir()]
    assert len(saved) == 1 + len(found.fixes)
    for secret in (seeds.weights([8], "float32")["values"].tobytes()[:12], b"secret"):
        assert secret in (tmp_path / "model.tflite").read_bytes()
        assert not any(secret in model for model in saved)
