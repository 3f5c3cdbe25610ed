"""A model with only a log, or only the record of the assignment. Logs of providers that need a GPU are written here."""

import json

import pytest

import opmap
from tests.onnx.models import Model
from tests.support import pair
from tests.truth import mutations, places, reasons

pytestmark = pytest.mark.onnxruntime

CPU, CUDA, CORE_ML = "CPUExecutionProvider", "CUDAExecutionProvider", "CoreMLExecutionProvider"
LINUX = "2026-01-05 09:12:01.502495220 [V:onnxruntime:, session_state.cc:1122 VerifyEachNodeIsAssignedToAnEp] "
WINDOWS = LINUX.replace("Verify", "onnxruntime::Verify")
ANDROID = "01-05 09:12:01.502  4669  4669 V onnxruntime:  " + LINUX[30:]
ON_CUDA = {
    CUDA: ["FusedConv (/Conv_0)", "MemcpyToHost (Memcpy)", "MemcpyFromHost (Memcpy_token_1)", "Sigmoid (/Sigmoid_4)"],
    CPU: ["Det (/Det_3)"],
}
ON_CORE_ML = {CPU: ["Det (/Det_3)"], CORE_ML: [f"7_CoreML_7_{n} ({CORE_ML}_7_CoreML_7_{n}_{n})" for n in (0, 1)]}


def model(activation="Relu", named=True):
    made = Model(named)
    x = made.add(activation, made.add("Conv", made.input(), made.weight(8, 8, 1, 1)))
    return made.bytes(made.add("Sigmoid", made.add("Det", made.add("Identity", x))))


def log(providers, prefix=LINUX):
    lines = ["Node placements"]
    for provider, nodes in providers.items():
        lines += [f" Node(s) placed on [{provider}]. Number of nodes: {len(nodes)}", *[f"  {node}" for node in nodes]]
    return "loading the model (please wait)\n" + "".join(f"{prefix}{line}\n" for line in lines)


def all_on(provider, nodes):
    return f"{LINUX}Node placements\n{LINUX} All nodes placed on [{provider}]. Number of nodes: {nodes}\n"


def where(report):
    return [" ".join(places(operator)) or operator.status for operator in report.operators]


@pytest.mark.parametrize("prefix", [LINUX, WINDOWS, ANDROID, "", "web-1  | " + LINUX])
@pytest.mark.parametrize("times", [1, 2])
def test_a_log_places_the_kernels_of_any_provider(prefix, times):
    copies = f"{prefix}Add MemcpyToHost before t1_0 for {CUDA}\n{prefix}Add MemcpyFromHost after t3_0 for {CUDA}\n"
    report = opmap.report(*[model()] * times, logs=[copies + log(ON_CUDA, prefix)])
    assert where(report) == [CUDA, CUDA, "removed", "host", CUDA]
    assert [op.placements[0].composite for op in report.operators[:2]] == ["FusedConv"] * 2
    assert [inserted.op for inserted in report.inserted] == ["MemcpyToHost", "MemcpyFromHost"]
    assert report.notes == ["Memcpy nodes carry the results of %1, %3 to or from the host."]
    assert "host-island" in [finding.code for finding in report.findings]


def test_the_log_of_an_early_release_reads_the_same():
    early = "".join(f"{LINUX} Provider: [{name}]: [{', '.join(nodes)}, ]\n" for name, nodes in ON_CUDA.items())
    assert opmap.report(model(), logs=[early]) == opmap.report(model(), logs=[log(ON_CUDA)])


def test_the_optimised_model_takes_its_providers_from_the_log(tmp_path):
    from tests.onnx.runtime import optimise

    saved = optimise(model(), tmp_path / "saved.onnx", "ORT_ENABLE_EXTENDED")
    report = opmap.report(model(), saved, logs=[log({**ON_CUDA, CUDA: ON_CUDA[CUDA][::3]})])
    assert where(report) == [CUDA, CUDA, "removed", "host", CUDA]
    assert "t1_0" not in report.program[0] and "FusedConv(x" in report.program[0]


@pytest.mark.parametrize("named", [True, False])
def test_what_the_host_lacks_is_in_a_compiling_providers_regions(named):
    text = log(ON_CORE_ML) if named else log(ON_CORE_ML).replace("/Det_3", "")
    report = opmap.report(model(named=named), logs=[text])
    assert where(report) == [f"{CORE_ML}#0", f"{CORE_ML}#0", "removed", "host", f"{CORE_ML}#1"]


@pytest.mark.parametrize(
    ("provider", "nodes", "place"), [(CPU, 3, "host"), (CUDA, 3, CUDA), (CORE_ML, 1, f"{CORE_ML}#0")]
)
def test_one_provider_may_have_all(provider, nodes, place):
    assert where(opmap.report(model(), logs=[all_on(provider, nodes)])) == [place, place, "removed", place, place]


def test_names_choose_among_the_sessions_of_a_log():
    other = log({CPU: ["Resize (/neck/Resize)"], CUDA: ["Conv (/stem/Conv)"]})
    assert where(opmap.report(model(), logs=[other + log(ON_CUDA) + other]))[0] == CUDA
    with pytest.raises(opmap.OpmapError, match="shows 2 sessions"):
        opmap.report(model(), logs=[all_on(CPU, 3) + all_on(CUDA, 3)])
    with pytest.raises(opmap.OpmapError, match=r"another build.*no Resize named '/neck/Resize'"):
        opmap.report(model(), logs=[other])


@pytest.mark.parametrize(("lines", "cause"), [(5, "lists 2 of the 4 nodes on CUDA"), (7, "only one of the session's")])
def test_a_log_that_is_cut_short_is_refused(lines, cause):
    with pytest.raises(opmap.OpmapError, match=cause):
        opmap.report(model(), logs=["".join(log(ON_CUDA).splitlines(keepends=True)[:lines])])


def test_an_operator_that_the_log_lacks_is_unknown():
    report = opmap.report(model("Erf"), logs=[log(ON_CUDA)])
    assert where(report)[1] == "unknown" and "lists no node for Erf '/Erf_1'" in report.notes[0]
    assert "mismatch" not in [finding.code for finding in report.findings]


@pytest.mark.parametrize(("file", "share"), [("assignment.json", 1), ("compiler.log*", 0.97)])
def test_the_corpus_is_placed_without_its_compiled_models(corpus, file, share):
    for case in [*(corpus / "onnxruntime").iterdir(), corpus / "fixed-shapes/qnn-bert-fixed"]:
        report = opmap.report(case / "source.onnx", logs=case.glob(file))
        truth = [
            None if "note" in operator else operator["placements"]
            for operator in json.loads((case / "truth.json").read_text())["operators"]
        ]
        judged = [(op, wanted) for op, wanted in zip(report.operators, truth, strict=True) if wanted]
        for operator, wanted in judged:
            numbers = {(p["target"], (p["region"] or "").rpartition("_")[2]) for p in wanted}
            found = {(p.target, (p.region or "").rpartition("#")[2]) for p in operator.placements}
            assert operator.status != "removed", (case.name, operator.id)
            assert found - numbers <= {(target, "") for target, _ in numbers}, (case.name, operator.id)
        assert sum(bool(operator.placements) for operator, _ in judged) >= share * len(judged), case.name
        assert "mismatch" not in [finding.code for finding in report.findings]


def test_reasons_need_no_compiled_model(corpus):
    case = corpus / "onnxruntime/qnn-bert"
    wanted = reasons(opmap.report(*pair(case), logs=[case / "qnn_op_trace.json"]))
    assert reasons(opmap.report(case / "source.onnx", logs=case.glob("compiler.log*"))) == wanted


def test_a_node_that_the_record_lacks_is_not_given_to_the_region_around_it(corpus):
    import onnx

    case = corpus / "onnxruntime/qnn-bert"
    edited = onnx.load(case / "source.onnx")
    index, node = next((at, node) for at, node in enumerate(edited.graph.node) if node.op_type == "Softmax")
    node.op_type = "Hardmax"
    report = opmap.report(edited.SerializeToString(), case / "partitioned.onnx", logs=[case / "assignment.json"])
    assert [op.id for op in report.operators if op.status == "unknown"] == [str(index)]
    assert (report.findings[0].code, report.findings[0].indices) == ("mismatch", (index,))


@pytest.mark.parametrize("side_file", ['{"unsupported_nodes": [', b"\0\1\2\3", '[{"ep_name": 1}]\n'])
def test_an_unreadable_side_file_costs_only_what_it_would_have_added(corpus, side_file):
    case = corpus / "onnxruntime/qnn-unnamed-nodes"
    report = opmap.report(*pair(case), logs=[side_file, case / "qnn_op_trace.json"])
    assert (len(report.warnings), len(reasons(report))) == (1, 3)


def test_a_damaged_log_or_record_is_read_or_refused():
    record = [{"ep_name": name, "nodes": [{"name": "/Det_3", "op_type": "Det"}]} for name in (CPU, CUDA)]
    source, refused = model(), 0
    for text in (log(ON_CUDA, "] "), log(ON_CORE_ML, "] "), json.dumps(record)):
        for damaged in mutations(text.encode(), 100):
            try:
                opmap.report(source, logs=[damaged])
            except opmap.OpmapError:
                refused += 1
    assert 0 < refused < 300


@pytest.mark.parametrize("between", ["Identity", "Expand"])
def test_a_kernel_on_the_host_keeps_its_members_across_an_operator_with_no_effect(between):
    made = Model()
    shape = made.constant([1, 8, 4, 4], "int64")
    x = made.add(between, made.add("Conv", made.input(), made.weight(8, 8, 1, 1)), *[shape] * (between == "Expand"))
    text = log({CPU: ["Conv (t2_0_nchwc)", "ReorderOutput (ReorderOutput)"], CORE_ML: ON_CORE_ML[CORE_ML][:1]})
    report = opmap.report(made.bytes(made.add("Sin", made.add("Relu", x))), logs=[text])
    assert where(report) == ["host", "removed", "host", f"{CORE_ML}#0"]


@pytest.mark.parametrize("is_compiled", [False, True])
def test_a_node_that_the_assignment_lacks_is_a_mismatch(corpus, is_compiled):
    import onnx

    case = corpus / "onnxruntime" / "qnn-bert"
    edited = onnx.load(case / "source.onnx")
    at, node = next((at, node) for at, node in enumerate(edited.graph.node) if node.op_type == "Softmax")
    added = onnx.helper.make_node("Sin", ["before"], [node.output[0]], "/added/Sin")
    node.output[0] = "before"
    edited.graph.node.insert(at + 1, added)
    compiled = case / "partitioned.onnx" if is_compiled else None
    report = opmap.report(edited.SerializeToString(), compiled, logs=[case / "assignment.json"])
    assert (report.findings[0].code, report.findings[0].indices) == ("mismatch", (at + 1,))
    assert report.operators[at + 1].status == "unknown"
