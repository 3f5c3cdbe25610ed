"""A log must add up, and its reasons are read. CUDA's and Core ML's lines are written here, after their source."""

import textwrap

import pytest

import opmap
from opmap.compilers.onnxruntime.hook import needs_reasons
from tests.onnx.models import Model
from tests.onnx.test_listings import CORE_ML, CPU, CUDA, ON_CORE_ML, ON_CUDA, WINDOWS, all_on, log, model, where
from tests.onnx.test_other_builds import QNN, own_log, regions
from tests.support import pair

pytestmark = pytest.mark.onnxruntime

PLACES = [CUDA, CUDA, "removed", "host", CUDA]


def entry(message, function="cuda_execution_provider.cc:2879 GetCapability", level="I"):
    return f"2026-01-05 09:12:01.5024952 [{level}:onnxruntime:, {function}] {message}\n"


def flag(op, name, is_supported):
    message = f"Operator type: [{op}] index: [1] name: [{name}] supported: [{int(is_supported)}]"
    return entry(message, "helper.cc:97 GetSupportedNodes", "V")


def qnn_verdict(op, name, reason=None):
    head = f"Validation {'FAILED' if reason else 'PASSED'} for 1 nodes in OrtNodeUnit ({op}) :"
    lines = [head, f"Operator type: {op} Node name: {name} Node index: 0", *[f"REASON : {reason}"] * bool(reason)]
    return entry("\n\t".join(lines), "qnn_execution_provider.cc:1713 LogNodeSupport", "V")


BEGIN = entry("Initializing session.", "inference_session.cc:1400 Initialize")
NO_KERNEL = entry("CUDA kernel not found in registries for Op type: Det node name: /Det_3")
ON_QNN = log({QNN: regions(2), CPU: ["Det (/Det_3)"]})


def refusal(report, index=3):
    reason = report.operators[index].reason
    return reason.text, reason.refusal


def wrapped(text, width, **options):
    options |= {"drop_whitespace": False, "break_on_hyphens": False}
    return "".join(f"{part}\r\n" for line in text.splitlines() for part in textwrap.wrap(line, width, **options))


def cut(text, width):
    return "".join(f"{line[at : at + width]}\n" for line in text.splitlines() for at in range(0, len(line), width))


@pytest.mark.parametrize(
    "save",
    [
        lambda text: b"loading, please wait\r\n" * 300 + text.encode("utf-16-le") + b"done\r\n",
        lambda text: b"odd\r\n".join(line.encode("utf-16-le") for line in text.splitlines(keepends=True)),
        lambda text: text.encode("utf-16-le").decode("latin-1").encode("utf-16"),  # through PowerShell's 2>
        lambda text: wrapped(text, 120).encode("utf-16"),
        lambda text: wrapped(text, 80),
        lambda text: cut(text, 100),
        lambda text: b"\0boot\n" + text.encode(),  # from a serial console
        lambda text: text.replace(" ", "\xa0"),
    ],
)
def test_a_log_reads_the_same_however_it_was_saved(save):
    text = BEGIN + NO_KERNEL + log(ON_CUDA, WINDOWS)
    report = opmap.report(model(), logs=[save(text)])
    assert report == opmap.report(model(), logs=[text])
    assert where(report) == PLACES and refusal(report) == ("CUDA kernel not found in registries", "no kernel")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (entry("Some nodes were not assigned", level="W"), "not verbose.*log_severity_level=0"),
        (flag("Det", "/Det_3", False), "lists no node placements"),
        ('{"unsupported_nodes": []}', "trace gives only reasons"),
        ("epoch 1\n", "does not say where the operators.*log_severity_level=0"),
        (log(ON_CUDA).replace("Node(s) placed on", "Nodes assigned to"), "not understood"),
    ],
)
def test_a_log_that_cannot_answer_is_named_with_a_remedy(tmp_path, text, cause):
    (tmp_path / "session.log").write_text(text)
    with pytest.raises(opmap.OpmapError, match=rf"session\.log:.*{cause}") as raised:
        opmap.report(model(), logs=[tmp_path / "session.log"])
    assert "saved report" not in str(raised.value)


def test_a_sessions_totals_must_fit_the_model():
    made = Model()
    x = made.input()
    for _ in range(6):
        x = made.add("Conv", x, made.weight(8, 8, 1, 1))
    offered = entry("number of partitions supported by CoreML: 1 number of nodes in the graph: 412")
    for text, cause in [
        (all_on(CUDA, 412), "places 412 nodes, and the model has 6"),
        (all_on(CUDA, 2), "places only 2 nodes"),
        (offered + all_on(CORE_ML, 1), "places 412 nodes"),
    ]:
        with pytest.raises(opmap.OpmapError, match=f"another build.*{cause}"):
            opmap.report(made.bytes(x), logs=[text])
    assert set(where(opmap.report(made.bytes(x), logs=[all_on(CPU, 8) + all_on(CUDA, 412)]))) == {"host"}


@pytest.mark.parametrize(
    "other",
    [
        log({QNN: regions(1), CPU: ["Transpose (/dec/Transpose)", "Reshape (/dec/Reshape)"]}),
        qnn_verdict("Gemm", "/dec/Gemm") + all_on(QNN, 1),
        log({QNN: regions(1), CPU: ["NonZero ()", "TopK ()"]}),
    ],
)
def test_another_models_session_is_passed_over_or_refused(other):
    own = BEGIN + qnn_verdict("Det", "/Det_3", "Cannot get shape") + ON_QNN
    for text in (own + BEGIN + other, BEGIN + other + own):
        report = opmap.report(model(), logs=[text])
        assert report == opmap.report(model(), logs=[own]) and refusal(report) == ("Cannot get shape", "sizes")
    with pytest.raises(opmap.OpmapError, match="another build"):
        opmap.report(model(), logs=[other])


@pytest.mark.parametrize(
    ("nodes", "cause"),
    [(["Conv (_token_1)", "Sigmoid ()"], "no Conv"), ([*ON_CUDA[CUDA], "QuantizeLinear (x_q)"], "not quantised")],
)
def test_the_log_of_an_unnamed_or_quantised_export_is_refused(nodes, cause):
    with pytest.raises(opmap.OpmapError, match=f"another build.*{cause}"):
        opmap.report(model("Selu"), logs=[log({CUDA: nodes, CPU: ["Det ()"]})])


def test_a_session_that_shares_most_names_gives_neither_places_nor_reasons():
    similar = log({CUDA: ["FusedConv (/Conv_0)"], CPU: ["Det (/Det_3)", "Sigmoid (/Sigmoid_4)", "Erf (/Erf_5)"]})
    report = opmap.report(model(), logs=[BEGIN + log(ON_CUDA) + BEGIN + NO_KERNEL + similar])
    assert where(report) == PLACES and report.operators[3].reason.kind == "hint"


def test_sessions_that_threads_build_at_once_keep_their_reasons():
    others = "".join(qnn_verdict("Gemm", f"/dec/Gemm_{number}") for number in range(9))
    mixed = BEGIN * 2 + others + qnn_verdict("Det", "/Det_3", "Cannot get shape")
    other = log({QNN: regions(1), CPU: ["Erf (/dec/Erf)"]})
    for text in (mixed + other + ON_QNN, mixed + ON_QNN + other):
        assert refusal(opmap.report(model(), logs=[text])) == ("Cannot get shape", "sizes")


ON_PURPOSE = ("Force fallback to CPU execution because the CPU execution path is deemed faster", "on purpose")
FASTER = "/Det_3 because the CPU execution path is deemed faster than overhead involved with execution on other EPs"


@pytest.mark.parametrize(
    ("lines", "placed", "wanted"),
    [
        (entry(f"ORT optimization- Force fallback to CPU execution for node: {FASTER}"), log(ON_CUDA), ON_PURPOSE),
        (entry(f"EP optimization: Force fallback to CPU execution for node {FASTER}"), log(ON_CUDA), ON_PURPOSE),
        (entry("Force CPU execution for node: /Det_3"), log(ON_CUDA), ("Force CPU execution", "on purpose")),
        (
            entry("Dropping the Det node: /Det_3 to CPU because it requires asymmetric padding")
            + entry("CUDA kernel not supported. Fallback to CPU execution provider for Op type: Det node name: /Det_3"),
            log(ON_CUDA),
            ("it requires asymmetric padding", "attribute"),
        ),
        (
            entry("Bias is absent", "conv_op_builder.cc:9 IsOpSupportedImpl", "V")
            + flag("Conv", "/Conv_0", True)
            + entry("[Det] Input type: [7] is not currently supported", "base_op_builder.cc:99 IsInputFloat", "V")
            + flag("Det", "/Det_3", False),
            log(ON_CORE_ML),
            ("[Det] Input type: [7] is not currently supported", "type"),
        ),
        (
            entry("QNN.backendValidateOpConfig() failed for node `/Det_3` of type `Det` with error code 3110"),
            ON_QNN,
            ("QNN's back end: its validator refuses Det with error 3110.", "other"),
        ),
        (
            entry(
                "Operators of type `Det` are not supported by QNN EP.Det node `/Det_3` will not be assigned to QNN EP."
            ),
            ON_QNN,
            ("Operators of type `Det` are not supported by QNN EP.", "no kernel"),
        ),
    ],
)
def test_each_providers_reason_is_read_with_its_class(lines, placed, wanted):
    report = opmap.report(model(), logs=[BEGIN + lines * 2 + placed])
    assert refusal(report) == wanted and not report.warnings and not report.notes
    assert ("host-island" in [finding.code for finding in report.findings]) == (wanted[1] != "on purpose")


def test_a_line_before_an_accepted_node_is_no_reason_for_the_next():
    said = entry("Bias is absent", "conv_op_builder.cc:9 IsOpSupportedImpl", "V")
    text = said + flag("Conv", "/Conv_0", True) + flag("Det", "/Det_3", False) + log(ON_CORE_ML)
    assert opmap.report(model(), logs=[text]).operators[3].reason.kind == "hint"


@pytest.mark.parametrize(
    ("old", "new"), [("Validation FAILED", "Rejected"), ("REASON :", "Cause:"), ("Node name:", "Name:")]
)
def test_a_reworded_qnn_log_is_warned_of(corpus, old, new):
    case = corpus / "onnxruntime/qnn-detector-qdq"
    assert not opmap.report(*pair(case), logs=[own_log(case)]).warnings
    (warning,) = opmap.report(*pair(case), logs=[own_log(case).replace(old, new)]).warnings
    assert "verdict on a node is not understood" in warning


def test_a_trace_must_have_the_nodes_that_it_counts():
    trace = '{"unsupported_nodes": [], "summary": {"unsupported_nodes": 1}}'
    assert "lists 0 of its 1 unsupported node" in opmap.report(model(), logs=[ON_QNN, trace]).warnings[0]


def quantised():
    made = Model()
    x = made.add("Relu", made.add("Conv", made.input(), made.weight(8, 8, 1, 1)))
    x = made.add("Sigmoid", made.add("Det", made.add("Identity", x)))
    return made.bytes(made.add("DequantizeLinear", made.add("QuantizeLinear", x, made.weight()), made.weight()))


def test_the_float_models_log_is_refused_for_its_quantised_twin():
    judged = qnn_verdict("Conv", "/Conv_0") + qnn_verdict("Det", "/Det_3", "No.") + qnn_verdict("Sigmoid", "/Sigmoid_4")
    for text in (log(ON_CUDA), BEGIN + judged + ON_QNN):
        with pytest.raises(opmap.OpmapError, match=r"another build.*no quantised node"):
            opmap.report(quantised(), logs=[text])


def test_a_region_may_hide_the_quantised_nodes():
    assert where(opmap.report(quantised(), logs=[ON_QNN]))[3] == "host"


def test_of_two_sessions_the_quantised_model_takes_its_own():
    own = log({CUDA: ON_CUDA[CUDA], CPU: [*ON_CUDA[CPU], "QuantizeLinear (/QuantizeLinear_5)"]})
    assert where(opmap.report(quantised(), logs=[BEGIN + own + BEGIN + log(ON_CUDA)]))[5] == "host"


@pytest.mark.parametrize(
    ("providers", "left", "expected"),
    [
        ([CUDA], CPU, True),
        ([CORE_ML], CPU, True),
        ([CUDA], CUDA, False),
        (["TensorrtExecutionProvider", CUDA], CPU, False),
    ],
)
def test_run_takes_a_log_only_where_that_has_reasons_and_is_cheap(providers, left, expected):
    assert needs_reasons([*providers, CPU], [{"ep_name": providers[0]}, {"ep_name": left}]) is expected
