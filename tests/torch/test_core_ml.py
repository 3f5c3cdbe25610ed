"""The log of ExecuTorch's real Core ML partitioner, and the table of get_delegation_info."""

import subprocess
import sys

import pytest

import opmap
from tests.torch.support import HERE

pytestmark = pytest.mark.executorch


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("core_ml")
    subprocess.run([sys.executable, HERE / "export_core_ml.py"], cwd=folder, check=True)
    return folder


def report_with(folder, name, old="", new=""):
    log = (folder / name).read_text(encoding="utf-8").replace(old, new)
    return opmap.report(folder / "model.pt2", folder / "edge.pt2", logs=[log])


def test_each_host_operator_has_the_partitioners_reason(folder):
    report = report_with(folder, "core_ml.log")
    assert {each.id: (each.reason.text, each.reason.refusal) for each in report.operators if each.reason} == {
        "acosh": ("it is not supported by CoreML", "no kernel"),
        "sin": ("it is in skip_ops_for_coreml_delegation", "on purpose"),
        "add": ("add with alpha != 1 is not supported by CoreML", "attribute"),
    }
    assert (report.notes, report.warnings) == ([], [])


def test_a_reason_that_is_not_understood_is_a_warning(folder):
    assert "was not understood" in report_with(folder, "core_ml.log", "because", "as").warnings[0]


def test_the_table_of_delegated_operators_holds_no_reasons(folder):
    (note,) = report_with(folder, "table.log").notes
    assert note.startswith("A log has no reasons")
    with pytest.raises(opmap.OpmapError, match="is of another build: it has 7 delegates"):
        report_with(folder, "table.log", "subgraphs: 2", "subgraphs: 7")


def test_run_has_the_reasons_without_a_log(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cli("run", "--report", "run.json", "--", sys.executable, HERE / "export_core_ml.py")
    report = opmap.load(tmp_path / "run.json")
    assert {each.id: (each.reason.text, each.reason.refusal) for each in report.operators if each.reason} == {
        "acosh": ("it is not supported by CoreML", "no kernel"),
        "sin": ("it is in skip_ops_for_coreml_delegation", "on purpose"),
        "add": ("alpha != 1 is not supported by CoreML", "attribute"),
    }
