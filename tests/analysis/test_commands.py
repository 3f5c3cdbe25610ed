"""`opmap diff` and `opmap check`, as a CI job runs them."""

import json
from dataclasses import replace

import pytest
from typer.testing import CliRunner

import opmap
from opmap.cli import app
from opmap.render import diff_markdown, diff_text, render
from tests.analysis.models import chain, report_of
from tests.support import EXAMPLES

pytestmark = pytest.mark.usefixtures("saved")


@pytest.mark.parametrize(
    ("arguments", "status"),
    [
        ("v1.json v2.json", 0),
        ("v1.json v2.json --fail-on regression", 1),
        ("v2.json v1.json --fail-on regression", 1),
        ("v2.json v1.json --fail-on regression --prefer ethos-u,cmsis-nn", 0),
        ("v2.json v1.json --fail-on change --prefer ethos-u,cmsis-nn", 1),
        ("v2.json v2.json --fail-on change", 0),
    ],
)
def test_gates(cli, arguments, status):
    done = cli("diff", *arguments.split(), status=status)
    assert "operators" in done.stdout
    assert ("failed" in done.stderr) == bool(status)


def test_text_groups_changes_by_composite_below_the_totals(cli):
    lines = [" ".join(line.split()) for line in cli("diff", "v1.json", "v2.json").stdout.splitlines()]
    assert lines[0] == "25 -> 32 operators: 7 added, 4 moved"
    assert lines[3] == "ethos-u 22 3.0M -> 1.8M 1 -> 3 6.8 KiB -> 42.8 KiB"
    assert [line for line in lines if line.startswith(("added", "moved"))] == [
        "added %5-%8 ethos-u [ethos-u.qnn_conv2d] # expand",
        "added %13-%15 host # gate",
        "moved %14-%17 -> %21-%24 ethos-u -> cmsis-nn [ethos-u.qnn_conv2d -> cmsis-nn.qnn_conv2d] # context",
    ]
    assert "dilation: default -> [3, 3]" in lines


def test_a_failed_gate_still_writes_the_file_that_its_extension_asks_for(cli, tmp_path):
    cli("diff", "v1.json", "-", "-o", "d.json", "--fail-on=change", status=1, input=(tmp_path / "v2.json").read_text())
    last = json.loads((tmp_path / "d.json").read_text())["changes"][-1]
    assert (last["kind"], last["old"], last["new"]) == ("moved", "%17", "%24")
    cli("diff", "v1.json", "v2.json", "-o", "d.md")
    assert "| **moved** | %14-%17 → %21-%24 |" in (tmp_path / "d.md").read_text(encoding="utf-8")


def test_markdown_fits_a_comment_and_keeps_the_regressions():
    old, new = (
        report_of(chain(*[f"relu@npu/0/npu.{name}"] * 2000, f"erf@{place}"))
        for name, place in (("a", "npu"), ("b", "host"))
    )
    text = diff_markdown.render_diff(opmap.diff(old, new))
    assert len(text.encode()) < 65_536
    assert "| **moved** | %2000 |" in text
    assert "more changed operators" in text


def test_a_models_text_stays_text():
    old = chain("conv", "relu")
    new = [old[0], replace(old[1], place="host", attrs={"a": "x|y"}, reason="<b>@you</b>\x1b[2J")]
    found = opmap.diff(report_of(old), report_of(new, names=lambda _: "a|b\n"))
    row = diff_markdown.render_diff(found).splitlines()[-1]
    assert row.replace("\\|", "").count("|") == 6
    assert "\\<b\\>\\@you" in row
    assert "\x1b" not in row + diff_text.render_diff(found)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"name": "package"}', "not an opmap report"),
        ('{"schema_version": 99}', "schema_version 99"),
        (render(report_of(chain(*["sin", "cos"] * 9)), "json"), "v1.json and bad.json are of unrelated models"),
        (render(opmap.report(*[EXAMPLES / "gesture.tflite"] * 2), "json"), "two formats (relay and tflite)"),
        ((EXAMPLES / "doorbell-v1" / "source.relay").read_text(), "a Relay graph, not a saved report"),
    ],
    ids=["no report", "newer", "unrelated", "another format", "a graph"],
)
def test_bad_input(cli, tmp_path, content, message):
    (tmp_path / "bad.json").write_text(content)
    done = cli("diff", "v1.json", "bad.json", status=2)
    assert message in done.stderr
    assert not done.stdout


def test_the_baseline_is_never_overwritten(cli):
    assert "also an input" in cli("diff", "v1.json", "v2.json", "-o", "v1.json", status=2).stderr


def test_check(cli):
    budgets = [
        "--min-offloaded",
        "85%",
        "--max-regions",
        "1",
        "--require",
        "qnn.conv2d=ethos-u",
        "--deny",
        "host-island",
    ]
    assert cli("check", "v1.json", *budgets).stdout.startswith("passed")
    assert cli("check", "v2.json", *budgets, status=1).stdout.count("FAILED") == 4
    assert "expected a percentage" in cli("check", "v1.json", "--min-offloaded", "most", status=2).stderr


@pytest.mark.parametrize("command", ["compile", "run", "diff", "check", "compare"])
def test_help_has_an_example_and_no_python_types(command):
    shown = CliRunner().invoke(app, [command, "--help"]).stdout
    assert f"\nExample: opmap {command} " in shown
    assert "<" not in shown
