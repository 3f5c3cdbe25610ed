"""Random networks with a dozen regions, compiled by the real Vela. Its debug database is the truth."""

import subprocess
import sys
from importlib.metadata import version

import pytest

import opmap
from tests.tflite.models import Model
from tests.tflite.random_models import SHAPE, random_model
from tests.truth import places, reasons

pytestmark = pytest.mark.vela


def compiled(folder, model, target):
    """The two models, the debug database and the log."""
    folder.mkdir()
    (folder / "m.tflite").write_bytes(model)
    command = [sys.executable, "-m", "ethosu.vela", "m.tflite", "--accelerator-config", target, "--enable-debug-db"]
    log = subprocess.run(command, cwd=folder, capture_output=True, check=True).stdout
    return (folder / "m.tflite", folder / "output/m_vela.tflite"), folder / "output/m_debug.xml", log


@pytest.mark.parametrize("target", ["ethos-u55-128", "ethos-u85-256"])
@pytest.mark.parametrize(("seed", "naming"), [(1, "unique"), (2, "unique"), (3, "empty"), (4, "repeated")])
def test_the_two_files_alone_agree_with_the_database(tmp_path, target, seed, naming):
    files, database, _ = compiled(tmp_path / "m", random_model(seed, 60, naming), target)
    alone, tracked = opmap.report(*files), opmap.report(*files, logs=[database])
    assert len(alone.regions) > 5
    # Vela 4 can leave a concatenation in doubt even with the database, and has more tensors without a name to go by.
    is_recent = not version("ethos-u-vela").startswith("4.")
    assert not is_recent or "unknown" not in {op.status for op in tracked.operators}
    judged = [pair for pair in zip(alone.operators, tracked.operators, strict=True) if pair[1].evidence == "tracked"]
    placed = [(ours, theirs) for ours, theirs in judged if ours.status != "unknown"]
    assert [ours.id for ours, theirs in placed if places(ours) != places(theirs)] == []
    assert len(placed) > (0.9 if is_recent else 0.6) * len(judged)


def test_reasons_do_not_depend_on_names(tmp_path):
    found = []
    for naming in ("unique", "empty"):
        files, _, log = compiled(tmp_path / naming, random_model(5, 40, naming), "ethos-u55-128")
        report = opmap.report(*files, logs=[log])
        found.append({name: text.split()[:4] for name, text in reasons(report).items()})
        assert set(found[-1]) == {op.id for op in report.operators if op.status == "host"}
    assert found[0] == found[1]


def test_an_operator_that_the_u85_chains_to_the_next_moves_to_its_region(tmp_path):
    """ABS is scheduled before the host's operator, but runs as one with the ADD that waits for that."""
    model = Model()
    x, host, absolute, y = (model.tensor(name, SHAPE, scale=0.05) for name in ("x", "host", "abs", "y"))
    first = model.add("TANH", [x], [model.tensor("first", SHAPE, scale=0.05)])
    model.add("L2_NORMALIZATION", [first], [host], (12, {}))
    model.inputs, model.outputs = [x], [model.add("ADD", [model.add("ABS", [x], [absolute]), host], [y], (11, {}))]
    files, database, _ = compiled(tmp_path / "m", model.bytes(), "ethos-u85-256")
    alone, tracked = (list(map(places, opmap.report(*files, logs=logs).operators)) for logs in ([], [database]))
    assert alone == tracked
    assert alone[2] == alone[3] or version("ethos-u-vela").startswith("4.")
