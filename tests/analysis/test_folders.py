"""`diff`, `check` and `compare` on folders with a report a model."""

import json

import pytest
from msgspec.structs import replace

import opmap
from opmap import BudgetError
from opmap.diffing.folders import diff_folders
from opmap.diffing.model import FolderDiff
from opmap.render import diff_markdown
from tests.analysis.models import chain, report_of


@pytest.fixture
def folders(doorbell, tmp_path):
    small = report_of(chain("conv", "sin"))
    contents = {
        "old": {"bell": doorbell[0], "same": small, "gone": small},
        "new": {"bell": doorbell[1], "same": small, "came": report_of(chain("pad", "tanh", "erf", "sin"))},
    }
    for folder, reports in contents.items():
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "README.md").touch()
        for name, report in reports.items():
            opmap.save(report, tmp_path / folder / f"{name}.json")
    return tmp_path / "old", tmp_path / "new"


def test_diff_names_the_models_that_came_went_and_got_worse(cli, folders):
    done = cli("diff", "old", "new/", "--fail-on", "regression", status=1)
    lines = done.stdout.splitlines()
    assert lines[0] == "3 models: 1 added, 1 deleted, 1 changed, 1 with regressions"
    verdicts = [["bell", "regression"], ["gone", "deleted"], ["came", "added"], ["same", "unchanged"]]
    assert [line.split()[:2] for line in lines[2:6]] == verdicts
    assert [line for line in lines if line.startswith("==")] == ["== bell =="]
    assert "failed: bell: 3 operators added on host" in done.stderr
    saved = json.loads(diff_folders(*folders, opmap.diff).to_json())
    assert (saved["added"], saved["deleted"], len(saved["models"]["bell"]["changes"])) == (["came"], ["gone"], 11)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("diff old new --max-slowdown 5", "bell: --max-slowdown: neither build has a figure"),
        ("diff old new/bell.json", "give two reports or two folders"),
        ("diff old new -o old/same.json", "also an input"),
        ("check . --max-regions 1", "holds no reports"),
    ],
)
def test_what_cannot_be_gated_is_refused(cli, folders, arguments, message):
    assert message in cli(*arguments.split(), status=2).stderr


def test_check_holds_each_model_to_the_budgets(cli, folders):
    opmap.check(folders[1], require={"sin": "npu"})  # only some of the models have one
    with pytest.raises(BudgetError, match=r"^bell: --max-regions 1"):
        opmap.check(folders[1], max_regions=1)
    comment = cli("check", "new", "--max-regions", 1, "--format", "markdown", status=1).stdout
    assert comment.startswith("**1 budget broken**\n\n- **Failed**: bell: --max-regions 1")


def test_compare_tells_reports_of_one_name_apart(cli, folders):
    assert cli("compare", "old/bell.json", "new/bell.json").stdout.split()[:2] == ["old/bell", "new/bell"]


@pytest.mark.parametrize("models", [1, 5, 400])
def test_the_comment_fits_however_many_models_changed(models):
    old, new = (
        report_of(chain(*[f"relu@npu/0/npu.{name}"] * 900, "erf@" + to)) for name, to in (("a", "npu"), ("b", "host"))
    )
    found = FolderDiff(
        models=dict.fromkeys(map("model{}".format, range(models)), opmap.diff(old, new)), added={}, deleted=[]
    )
    comment = diff_markdown.render_folders(found)
    assert 40_000 < len(comment) < 60_000
    assert comment.count("| **moved** |") == comment.count("### ") >= min(models, 15)


@pytest.fixture
def sized(tmp_path):
    (tmp_path / "built").mkdir()
    for name, sram in (("kws", 30_000), ("person", 200_000)):
        report = replace(report_of(chain("conv", "sin")), memory={"sram": sram, "flash": 500})
        opmap.save(report, tmp_path / "built" / f"{name}.json")
    return tmp_path / "built"


@pytest.mark.parametrize(
    ("budgets", "failed"),
    [
        ("--max-memory sram=64KiB", ["person"]),
        ("--max-memory person:sram=256KiB --max-memory sram=64KiB", []),
        ("--max-memory sram=256KiB --max-memory kws:sram=16KiB", ["kws"]),
        ("--max-memory flash=100 --max-memory person:sram=256KiB", ["kws", "person"]),
        ("--max-regions 0 --max-regions kws:1", ["person"]),
        ("--require kws:sin=host", ["kws"]),
    ],
)
def test_a_models_own_budget_replaces_the_one_for_all(cli, sized, budgets, failed):
    output = cli("check", "built", *budgets.split(), status=int(bool(failed))).stdout
    assert [name for name in ("kws", "person") if f"{name}: --" in output] == failed


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("built --max-memory kwz:sram=1", "kwz: the folder has no report of this model; it has kws, person"),
        ("built --require kwz:sin=npu", "kwz:sin"),
        ("built/kws.json --max-memory kws:sram=1", "needs a folder"),
        ("built --max-regions kws:few", "expected a whole number"),
    ],
)
def test_a_budget_for_one_model_that_cannot_apply_is_refused(cli, sized, arguments, message):
    assert message in cli("check", *arguments.split(), status=2).stderr


def test_python_gives_budgets_by_model(sized):
    opmap.check(sized, max_memory={"sram": "64KiB"}, models={"person": {"max_memory": {"sram": "256KiB"}}})
    with pytest.raises(BudgetError, match=r"^kws: --max-memory sram=1024"):
        opmap.check(sized, models={"kws": {"max_memory": "sram=1KiB"}})
