"""A report holds no secret, no absolute path and no weights."""

import json

import pytest

import opmap
from opmap import formats
from opmap.analysis import analyse
from opmap.inputs import open_input
from opmap.mapping import BuildRecord, Mapping, Refusal
from opmap.reports.codec import to_json
from opmap.reports.model import Build
from opmap.reports.options import secret_remover, secrets_in_arguments
from tests.support import EXAMPLES, pair

SECRET = "s3cr3t/Key+99"
FORMATS = ("text", "json", "csv", "markdown", "html", "tvmc")
DOORBELL = pair(EXAMPLES / "doorbell-v1")


def report_of(options=(), reason="", name=None):
    graph = formats.read(open_input(DOORBELL[0]))
    graph.operators[0].name = name
    build = Build(compiler="Acme 1", options=dict(options), all_options=True)
    reasons = {graph.operators[0]: Refusal(reason)} if reason else {}
    record = BuildRecord(build=build, reasons=reasons, notes=[reason], warnings=[reason])
    return analyse(Mapping(graph, graph, record=record))


def saved_in_the_clear(path, report, **options):
    path.write_text(json.dumps({**json.loads(to_json(report)), "build": {"compiler": "Acme 1", "options": options}}))
    return path


def test_only_harmless_values_are_shown_and_diff_sees_any_change():
    old, new = (report_of({"soc_model": "60", "key": key}, f"bad key {key}") for key in (SECRET, SECRET + "0"))
    assert old.build.options["soc_model"] == "60"
    assert b"s3cr3t" not in to_json(old)
    assert old.operators[0].reason.text == "bad key (hidden)"
    assert len(opmap.diff(old, new).build_edits) == 1
    assert to_json(old) == to_json(report_of({"soc_model": "60", "key": SECRET}, f"bad key {SECRET}"))


def test_a_short_secret_goes_only_where_it_is_quoted_or_follows_its_name():
    remove = secret_remover(secrets_in_arguments(["pin=42", "soc_model=60", "--dimension", "n=7", "cache_dir=folder"]))
    assert remove("pin: 42") == "pin: (hidden)"
    assert remove("'42' is wrong") == "'(hidden)' is wrong"
    assert remove("node 42, soc_model=60, n=7, folder") == "node 42, soc_model=60, n=7, folder"


def test_a_baseline_with_a_secret_in_the_clear_passes_and_does_not_print_it(cli, tmp_path):
    saved_in_the_clear(tmp_path / "old.json", report_of(), key="hunter2")
    opmap.save(report_of({"key": "hunter2", "token": SECRET}), tmp_path / "same.json")  # old ones lack values with `/`
    opmap.save(report_of({"key": "other"}), tmp_path / "other.json")
    assert opmap.diff(tmp_path / "old.json", tmp_path / "same.json").build_edits == []
    cli("diff", "old.json", "same.json", "--fail-on", "change")
    for name in ("text", "json", "markdown", "html"):
        shown = cli("diff", "old.json", "other.json", "--format", name).stdout
        assert "hidden" in shown
        assert "hunter2" not in shown


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("/home/ann/my logs/a.log: no such file", "a.log: no such file"),
        ("see '/home/ann/my logs/a.log' now", "see 'a.log' now"),
        (r"at C:\Users\ann\ort\qnn.cc:12 Build", "at qnn.cc:12 Build"),
        (r"at \\server\share\a.log", "at a.log"),
        ("failed (/src/ort/core/qnn.cc:12), lib=/opt/x/libQnn.so", "failed (qnn.cc:12), lib=libQnn.so"),
        ("cannot open file:///home/ann/cache", "cannot open cache"),
        ("in /encoder/logs/a.log", "in a.log"),
        ("`/encoder/layer.0/Conv_output_0` is int64", None),
        ("N/A for a/b/c, https://example.org/a/b, 1 / 2 /* x */", None),
    ],
)
def test_an_absolute_path_keeps_only_its_name(text, shown):
    report = report_of(reason=text, name="/encoder/layer.0/Conv")
    assert {*report.notes, *report.warnings, report.operators[0].reason.text} == {shown or text}
    assert report.operators[0].name == "/encoder/layer.0/Conv"


def test_a_path_in_an_option_or_a_span_keeps_only_its_name():
    report = report_of({"config": "/home/ann/vela.ini", "library": "/home/ann/a.so"}, name="/home/ann/net.py:3")
    assert (report.build.options["config"], report.operators[0].name) == ("vela.ini", "net.py:3")
    assert report.build.options["library"] == report_of({"library": "/ci/a.so"}).build.options["library"]


@pytest.mark.parametrize("name", FORMATS)
def test_no_format_has_the_folder_of_an_unreadable_log(cli, tmp_path, name):
    shown = cli("report", *DOORBELL, "--log", tmp_path / "private notes" / "gone.log", "--format", name).stdout
    assert "private" not in shown
    assert tmp_path.name not in shown


def trained(weight):
    """A model that keeps one weight in each kind of attribute."""
    parser = pytest.importorskip("onnx.parser")
    return parser.parse_model(f"""
        <ir_version: 8, opset_import: ["" : 17, "ai.onnx.ml" : 3]>
        m (float[1,2] x) => (float[1,1] y, float[1,1] z, float[1,1] g)
        <float[2,1] w = {{1, 2}}, float[1] b = {{{weight}}}> {{
            c = Constant<value_floats = [{weight}, 2.0]>()
            d = Constant<value = float[2] {{{weight}, 3.0}}>()
            e = Add(x, c)
            f = Mul(e, d)
            h = LeakyRelu<alpha = 0.25>(f)
            y = ai.onnx.ml.LinearRegressor<coefficients = [{weight}, 1.0], intercepts = [{weight}]>(h)
            z = ai.onnx.ml.TreeEnsembleRegressor<n_targets = 1, nodes_values = [{weight}],
                nodes_featureids = [{str(weight)[2:]}]>(h)
            g = Gemm(h, w, b)
        }}""").SerializeToString()


def test_weights_in_attributes_are_not_shown_and_retraining_is_no_edit(cli, tmp_path):
    old, new = (opmap.report(trained(weight), trained(weight)) for weight in (0.7771, 0.8882))
    assert b"7771" not in to_json(old)
    assert b"alpha=0.25" in to_json(old)
    assert to_json(old) == to_json(new)


def test_a_baseline_with_weights_in_the_clear_opens_without_them(tmp_path):
    report = opmap.report(trained(0.7771), trained(0.7771))
    text = to_json(report).decode()
    for name, value in (("coefficients", "[0.7771, 1]"), ("value_floats", "[0.7771, 2]"), ("value", "crc:0badf00d")):
        text = text.replace(f'"{name}":"weights"', f'"{name}":"{value}"').replace(f"{name}=weights", f"{name}={value}")
    assert "7771" in text
    (tmp_path / "old.json").write_text(text)
    assert to_json(opmap.load(tmp_path / "old.json")) == to_json(report)


def test_an_array_written_into_a_relax_module_is_not_shown():
    module = """@I.ir_module
class Module:
    @R.function
    def main(x: R.Tensor((2,), dtype="float32")):
        y = R.add(x, R.const([0.7771, 0.5], "float32"))
        return y
"""
    assert b"7771" not in to_json(opmap.report(module, module))


@pytest.mark.onnxruntime
def test_a_providers_secret_is_in_nothing_that_compile_or_probe_writes(cli, tmp_path):
    from tests.onnx.models import Model

    made = Model()
    (tmp_path / "m.onnx").write_bytes(made.bytes(made.add("Asinh", made.add("Relu", made.input()))))
    options = ("--target", "qnn", "--", "soc_model=60", f"encryptionKey={SECRET}")
    runs = [
        cli("compile", "m.onnx", "--verbose", "--report", "r.json", *options),
        cli("probe", "m.onnx", "--trials", "3", "--save", ".", *options),
    ]
    assert opmap.load(tmp_path / "r.json").build.options["encryptionKey"].startswith("hidden:")
    assert not [done.args for done in runs if SECRET in done.stdout + done.stderr]
    assert not [file for file in tmp_path.iterdir() if SECRET.encode() in file.read_bytes()]
