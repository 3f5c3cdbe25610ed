"""The names of the reports in a folder."""

from itertools import permutations
from pathlib import Path

import pytest

from opmap.reports.model import Build, Report
from opmap.running.naming import Partitioning, name_reports, script_input


def made(model, folder="/repo", target="u55", is_load=False, arguments=("build.py",), **options):
    report = Report(format="tflite", operators=[], build=Build(model, None, target, options))
    return Partitioning(report, is_load, Path(folder), Path(folder, f"{model}.tflite") if model else None, arguments)


@pytest.mark.parametrize(
    "expected",
    [
        {"kws": made("kws"), "vww": made("vww", target="u85")},
        {"kws.u55": made("kws"), "kws.u85": made("kws", target="u85")},
        {"model.a": made("model", "/repo/a"), "model.b": made("model", "/repo/b")},
        {"model.a-int8": made("model", "/repo/a/int8"), "model.b-int8": made("model", "/repo/b/int8")},
        {"m": made("m", arguments=("vela", "1"), level="1"), "m.2": made("m", arguments=("vela", "2"), level="2")},
        {"build": made(None), "etc_passwd": made("../etc/passwd")},
    ],
    ids=["models", "targets", "folders", "deeper folders", "options", "odd names"],
)
def test_a_name_does_not_depend_on_the_order_of_the_builds(expected):
    for order in permutations(expected.values()):
        assert name_reports(order, {}) == expected


def test_one_of_several_builds_keeps_its_name_when_it_alone_is_rebuilt():
    assert list(name_reports([made("kws", target="u85")], dict.fromkeys(["kws.u55", "kws.u85"]))) == ["kws.u85"]
    assert list(name_reports([made("m", "/repo/b/int8")], dict.fromkeys(["m.a-int8", "m.b-int8"]))) == ["m.b-int8"]


def test_a_build_keeps_its_name_and_takes_no_others():
    first, second, faster = made("m", "/repo/a"), made("m", "/repo/b"), made("m", "/repo/a", target="u85")
    saved = {"m": first.identity}
    assert name_reports([second], saved) == {"m.b": second}
    assert name_reports([second, first], saved) == {"m": first, "m.b": second}
    assert name_reports([faster], saved) == {"m": faster}
    assert name_reports([faster, first], saved) == {"m": first, "m.u85": faster}


def test_a_repeat_or_a_runtimes_load_adds_no_report():
    assert name_reports([made("kws"), made("kws"), made("kws", target="xnnpack", is_load=True)], {}) == {
        "kws": made("kws")
    }


def test_a_model_that_was_never_a_file_is_named_after_the_scripts_input(tmp_path):
    for name in ("npu.yaml", "kws.pt"):
        (tmp_path / name).touch()
    assert script_input(tmp_path, ["export.py", "--config", "npu.yaml", "kws.pt", "x" * 999]) == "kws"
    assert script_input(tmp_path, ["export.py", "--model", "kws.pt"]) == "kws"
    assert script_input(tmp_path, ["export.py", "fast"]) is None
