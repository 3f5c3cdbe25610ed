"""Results show themselves when printed and in a notebook, and are saved by their file's extension."""

import json
import re
import shutil

import pytest

import opmap
from opmap.probing.results import Fix, Probe, Probes
from tests.explorer.support import MARKUP, with_markup
from tests.support import EXAMPLES, pair

PROBES = Probes("Vela", "ethos-u55-128", [Probe("%3", "MAX_POOL_2D", "main", False, [Fix("stride=3")])])


@pytest.fixture
def results(tmp_path):
    old, new = (opmap.report(*pair(EXAMPLES / f"doorbell-v{number}")) for number in (1, 2))
    for name, report in (("old", old), ("new", new)):
        (tmp_path / name).mkdir()
        opmap.save(report, tmp_path / name / "m.json")
    folders = opmap.diff(tmp_path / "old", tmp_path / "new")
    files = opmap.diff(tmp_path / "old/m.json", tmp_path / "new/m.json")
    return {"report new/m.json": new, "diff old/m.json new/m.json": files, "diff old new": folders}


def test_print_gives_the_commands_text(cli, results):
    for command, result in results.items():
        assert f"{result}\n" == cli(*command.split()).stdout
    assert str(PROBES) == "MAX_POOL_2D %3: refused alone. Accepted with stride=3."


@pytest.mark.parametrize(
    ("command", "extension"),
    [
        *[("report new/m.json", each) for each in ("txt", "json", "csv", "md", "HTML")],
        *[("diff old/m.json new/m.json", each) for each in ("txt", "json", "md", "html")],
        ("diff old new", "json"),
    ],
)
def test_save_writes_what_the_command_writes(cli, tmp_path, results, command, extension):
    cli(*command.split(), "-o", f"command.{extension}")
    for _ in range(2):  # the second replaces the first
        opmap.save(results[command], tmp_path / f"saved.{extension}")
    assert (tmp_path / f"saved.{extension}").read_bytes() == (tmp_path / f"command.{extension}").read_bytes()


@pytest.mark.parametrize("name", ["baseline", "model.v2", "model.opmap"])
def test_any_other_name_gets_json(tmp_path, results, name):
    opmap.save(results["report new/m.json"], tmp_path / name)
    assert opmap.load(tmp_path / name) == results["report new/m.json"]


def test_saved_probes_may_be_replaced(tmp_path):
    nothing = Probes("Vela", "ethos-u55-128", notes=["Nothing to probe: the compiler refused no operator."])
    for found in (nothing, PROBES, PROBES):
        opmap.save(found, tmp_path / "probes.json")
        opmap.save(found, tmp_path / "probes.txt")
    assert json.loads((tmp_path / "probes.json").read_text())["probes"][0]["fixes"] == [{"change": "stride=3"}]
    assert (tmp_path / "probes.txt").read_text() == f"{PROBES}\n"


def test_save_refuses_what_it_cannot_or_may_not_write(tmp_path, results):
    with pytest.raises(opmap.OpmapError, match=r"probes\.html: no format 'html' here; choose from text, json"):
        opmap.save(PROBES, tmp_path / "probes.html")
    with pytest.raises(opmap.OpmapError, match="expected a report, a diff or probes, not str"):
        opmap.save("report.json", PROBES)
    with pytest.raises(opmap.OpmapError, match="is a saved report, and this output is not"):
        opmap.save(results["diff old new"], tmp_path / "old" / "m.json")
    (tmp_path / "notes.md").write_text("# My notes\n")
    with pytest.raises(opmap.OpmapError, match="is a text file"):
        opmap.save(results["report new/m.json"], tmp_path / "notes.md")
    assert (tmp_path / "notes.md").read_text() == "# My notes\n"


def test_a_summary_has_the_headline_the_findings_and_the_regressions(results):
    report, diff, folders = results.values()
    assert str(report).splitlines()[0] in report._repr_html_()
    assert f"<b>{report.findings[0].code}</b>" in report._repr_html_()
    assert diff._repr_html_().count("Regression: ") == len(diff.regressions) > 0
    assert ">regression</td>" in folders._repr_html_()
    assert "Accepted with stride=3." in PROBES._repr_html_()


def test_a_large_model_has_a_short_summary_with_layers(corpus):
    pytest.importorskip("onnx")
    report = opmap.report(*pair(corpus / "fixed-shapes" / "qnn-bert-fixed"))
    assert "<summary>Layers</summary>" in report._repr_html_()
    assert len(report._repr_html_()) < 20_000 < len(report.explore()._repr_html_())
    assert len(repr(report)) + len(repr(report.explore())) < 100  # a notebook saves these too


def test_no_text_of_a_model_opens_a_tag(results):
    def tags(text):
        plain = results["report new/m.json"]
        report = with_markup(plain, text)
        probes = Probes(text, text, [Probe(text, text, text, False, [Fix(text)])], [text])
        shown = (report, opmap.diff(plain, report, force=True), probes, report.explore())
        return [re.findall(r"<[/!]?\w*", each._repr_html_()) for each in shown]

    assert tags(MARKUP) == tags(MARKUP.replace("<", "("))


@pytest.mark.vela
@pytest.mark.notebook
def test_the_example_notebook_runs(tmp_path, monkeypatch):
    import nbclient
    import nbformat

    monkeypatch.setenv("IPYTHONDIR", str(tmp_path / "ipython"))
    shutil.copy(EXAMPLES / "gesture.tflite", tmp_path)
    notebook = nbformat.read(EXAMPLES / "tour.ipynb", as_version=4)
    cells = [cell for cell in notebook.cells if cell.cell_type == "code"]
    assert not any(cell.outputs for cell in cells), "store the notebook without its outputs"
    nbclient.NotebookClient(notebook, timeout=300).execute(cwd=str(tmp_path))
    report, explorer, probes, diff = (
        output.data["text/html"] for cell in cells for output in cell.outputs if "text/html" in output.get("data", {})
    )
    assert "<summary>Findings</summary>" in report
    assert "<iframe" in explorer
    assert "Accepted with" in probes
    assert "Regression: " in diff
    assert opmap.load(tmp_path / "gesture.json").operators
