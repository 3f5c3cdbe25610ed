"""`compile`, `probe`, `fix`, `diff` and `check` with the real compiler."""

import pytest

import opmap
from tests.litert_npu.support import CHIP, apply_plugin, floats, pruned, refusals, regions

pytestmark = pytest.mark.litert_npu

QUALCOMM = ["--target", "qualcomm"]
ON_CPU = ["soc_model=LNL", "intel_openvino_graph_backends=cpu"]  # Intel's plug-in, without its NPU's compiler


def test_compile_writes_what_the_tool_does_and_the_same_report(cli, tmp_path):
    source = tmp_path / "model.tflite"
    source.write_bytes(refusals())
    cli("compile", source, *QUALCOMM, "--report", "report.json", "--", *CHIP)
    compiled, log = apply_plugin(source)
    # The tool stores the regions' byte code in an order that varies.
    assert (tmp_path / "model_npu.tflite").stat().st_size == compiled.stat().st_size
    report = opmap.load(tmp_path / "report.json")
    for each in (compiled, tmp_path / "model_npu.tflite"):
        assert report.operators == opmap.report(source, each, logs=[log]).operators
    assert (report.build.compiler, report.build.options) == ("LiteRT 2.3.0", {"soc_model": "SM8650"})


def test_another_vendors_plug_in_works_the_same():
    report = opmap.compile(floats("ABS", "ZEROS_LIKE", "TANH"), "intelopenvino", options=ON_CPU)
    assert [regions(each) for each in report.operators] == [{"Partition_0"}, {"host"}, {"Partition_1"}]
    assert {each.target for each in report.regions} == {"intelopenvino"}
    assert report.operators[1].reason.refusal == "no kernel"


@pytest.mark.parametrize(
    ("target", "options", "message"),
    [
        ("qualcomm", [], "needs a chip.*SM8650"),
        ("qualcomm", ["soc_model=SM1"], "does not know this chip"),
        ("qualcomm", [*CHIP, "speed=1"], "Unknown command line flag 'speed'"),
        ("qualcomm", [*CHIP, "o=elsewhere"], "is set by opmap"),
        ("qualcomm", ["SM8650"], "expected KEY=VALUE"),
        ("mediatek", ["soc_model=MT6989"], "pip install ai-edge-litert-sdk-mediatek"),
    ],
)
def test_bad_usage_is_named(target, options, message):
    with pytest.raises(opmap.OpmapError, match=message) as caught:
        opmap.compile(floats("ABS"), target, options=options)
    assert caught.value.status == 2


def test_a_model_of_which_nothing_is_taken_has_a_report_but_no_file(cli, tmp_path):
    (tmp_path / "model.tflite").write_bytes(floats("ZEROS_LIKE"))
    done = cli("compile", "model.tflite", *QUALCOMM, "--print-operators-offloading", "--", *CHIP, status=1)
    assert "ZerosLike is not supported" in done.stdout
    assert "takes none of its operators" in done.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["model.tflite"]


def test_a_failed_build_names_its_cause_and_its_log_places_nothing(tmp_path):
    from tests.probe.tflite_seeds import pool

    model = pool(activation=5)  # which the plug-in selects, and cannot compile
    with pytest.raises(opmap.BuildError, match="Cannot order graph") as caught:
        opmap.compile(model, "qualcomm", options=CHIP)
    assert [each.status for each in caught.value.report.operators] == ["offloaded"]
    with pytest.raises(opmap.OpmapError, match="then failed to compile them"):
        opmap.report(model, logs=[caught.value.log])


def test_probe_finds_the_change_that_the_plug_in_accepts():
    from tests.probe.tflite_seeds import pad

    (found,) = opmap.probe(pad(is_constant=False), "qualcomm", options=CHIP, trials=12).probes
    assert found.reason == "QNN only support static pad amount tensor"
    assert "constant paddings" in [fix.change for fix in found.fixes]


def test_sparse_weights_that_split_the_model_are_a_finding_which_fix_cures(tmp_path):
    result = opmap.fix(pruned(3), "qualcomm", options=CHIP, output=tmp_path / "dense.tflite")
    (finding,) = [each for each in result.before.findings if each.code != "tiny-region"]
    assert (finding.code, finding.causes) == ("host-island", (0, 2, 4))
    assert "split qualcomm in 2 places" in finding.message
    assert [(each.rule, each.applications) for each in result.rewrites] == [("dense-weights", 3)]
    assert (len(result.before.regions), len(result.after.regions), result.comparison.verdict) == (3, 1, "equal")


def test_a_new_refusal_fails_the_gates(cli, tmp_path):
    for name, op in (("old", "TANH"), ("new", "ZEROS_LIKE")):
        opmap.save(opmap.compile(floats("ABS", op, "ABS"), "qualcomm", options=CHIP), tmp_path / f"{name}.json")
    assert "ZerosLike is not" in cli("diff", "old.json", "new.json", "--fail-on", "regression", status=1).stdout
    cli("check", "old.json", "--max-regions", "1")
    cli("check", "new.json", "--max-regions", "1", status=1)
