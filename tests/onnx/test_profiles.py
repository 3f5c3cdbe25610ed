"""The real ONNX Runtime's profiles."""

import gzip
import json
from pathlib import Path

import pytest

import opmap
from tests.onnx.models import Model, random_model
from tests.support import pair
from tests.truth import mutations

pytestmark = pytest.mark.onnxruntime

LOOP = """<ir_version: 9, opset_import: ["": 18]> main (float[1, 8, 4, 4] x) => (float[1, 8, 4, 4] y)
    <int64 steps = {3}, bool always = {1}> {
        [loop] y = Loop(steps, always, x)
        <body = body (int64 i, bool c, float[1, 8, 4, 4] v) => (bool d, float[1, 8, 4, 4] w) {
            [again] d = Identity(c) [step] w = Sin(v)
        }>
    }"""


def profiled(model, folder, configure=lambda ort, options: None, runs=3):
    """The path of a session's profile."""
    import numpy as np
    import onnxruntime as ort

    options = ort.SessionOptions()
    options.enable_profiling, options.profile_file_prefix, options.log_severity_level = True, str(folder / "run"), 3
    options.intra_op_num_threads = 1
    configure(ort, options)
    session = ort.InferenceSession(model, options)
    for _ in range(runs):
        session.run(None, {each.name: np.ones(each.shape, "float32") for each in session.get_inputs()})
    return Path(session.end_profiling())


def chain(*ops, shape=(1, 8, 4, 4)):
    made = Model()
    x = made.input(shape=list(shape))
    for op in ops:
        x = made.add(op, x)
    return made.bytes(x)


def kernels(report):
    return [timing for timing in report.timings if timing.target != "unattributed"]


def warm_time(events, name=None):
    """Of all kernels or of one, in a mean run after the first."""
    runs = [event["ts"] for event in events if event["name"] == "model_run"]
    kernels = [event for event in events if event["cat"] == "Node" and name in (None, event["args"]["op_name"])]
    return sum(event["dur"] for event in kernels if event["ts"] >= runs[1]) / (len(runs) - 1)


@pytest.mark.parametrize(("models", "share"), [(2, 1), (1, 0.9)])
def test_the_corpus_has_all_its_time_on_the_true_members(corpus, models, share):
    for case in (corpus / "fusion").iterdir():
        report = opmap.report(*pair(case)[:models], profiles=[case / "profile.json.gz"])
        events = json.loads(gzip.decompress((case / "profile.json.gz").read_bytes()))
        assert (sum(timing.microseconds for timing in kernels(report)), report.runs) == (warm_time(events), 4)
        runs = [event["dur"] for event in events if event["name"] == "model_run"][1:]
        assert sum(timing.microseconds for timing in report.timings) == report.inference_time == sum(runs) / 4
        truth = [operator["placements"] for operator in json.loads((case / "truth.json").read_text())["operators"]]
        exact = 0
        for timing in kernels(report):
            wanted = {
                at for at, places in enumerate(truth) if timing.name in [place["kernel"] for place in places or ()]
            }
            found = {at for at in timing.indices if truth[at] is not None}
            assert found <= wanted, (case.name, timing.name)
            exact += found == wanted
        assert exact >= share * len(kernels(report)), case.name


@pytest.mark.parametrize("named", [True, False])
@pytest.mark.parametrize("seed", range(6))
def test_names_alone_never_contradict_the_optimised_model(tmp_path, seed, named):
    model, saved = random_model(seed, 16, named), tmp_path / "saved.onnx"
    profile = profiled(model, tmp_path, lambda _, options: setattr(options, "optimized_model_filepath", str(saved)))
    exact, alone = opmap.report(model, saved, profiles=[profile]), opmap.report(model, profiles=[profile])
    assert not alone.warnings
    known = {at for at, operator in enumerate(exact.operators) if operator.status == "host"}
    for ours, theirs in zip(alone.timings, exact.timings, strict=True):
        assert not theirs.indices or known.intersection(ours.indices) <= set(theirs.indices), ours.name


def test_a_loop_has_only_the_time_that_its_body_does_not(tmp_path):
    import onnx.parser

    model = onnx.parser.parse_model(LOOP).SerializeToString()
    profile = profiled(model, tmp_path)
    report, events = opmap.report(model, profiles=[profile]), json.loads(profile.read_text())
    times = {report.operators[timing.indices[0]].op: timing.microseconds for timing in report.timings if timing.indices}
    assert times["Sin"] == warm_time(events, "Sin")
    assert sum(timing.microseconds for timing in kernels(report)) == warm_time(events, "Loop")


def test_a_region_keeps_its_time_whole_and_the_host_fuses_after_it_is_saved(tmp_path):
    def use_qnn(ort, options):
        from opmap.compilers.onnxruntime.driver import find_provider

        provider = find_provider(ort, "qnn")
        devices = [device for device in ort.get_ep_devices() if device.ep_name == provider]
        options.add_provider_for_devices(devices, {"backend_type": "htp", "soc_model": "60", "htp_arch": "73"})
        options.add_session_config_entry("ep.context_enable", "1")
        options.add_session_config_entry("ep.context_file_path", str(tmp_path / "ctx.onnx"))

    model = chain("Abs", "Sigmoid", "Det", "Neg", "Tanh")
    profile = profiled(model, tmp_path, use_qnn)
    for models in ([model, tmp_path / "ctx.onnx"], [model]):
        found = [(timing.target[:4], timing.indices) for timing in kernels(opmap.report(*models, profiles=[profile]))]
        assert found == [("QNNE", (0, 1)), ("host", (2,)), ("QNNE", (3, 4))]
    alone = opmap.report(tmp_path / "ctx.onnx", profiles=[profile])
    assert ([op.op for op in alone.operators], [timing.indices for timing in kernels(alone)]) == (
        ["Det"],
        [(), (0,), ()],
    )
    with pytest.raises(opmap.OpmapError, match="it has 0 regions of QNNExecutionProvider, not 2"):
        opmap.report(model, tmp_path / "ctx.onnx", profiles=[profiled(model, tmp_path)])


@pytest.mark.parametrize(
    ("other", "cause"),
    [
        (lambda: chain("Abs", "Cos", "Tanh"), "only the runtime has Cos '/Cos_1'"),
        (lambda: chain("Abs", "Sin", "Tanh", "Cos"), "only the runtime has Cos '/Cos_3'"),
        (lambda: chain("Cos", "Exp", "Erf"), "the model has no Cos named '/Cos_0'"),
        (lambda: chain("Abs", "Sin", "Tanh", shape=(1, 8, 2, 2)), r"a result of shape \[1, 8, 2, 2\]"),
    ],
)
def test_a_profile_of_another_build_is_refused_with_the_cause(tmp_path, other, cause):
    with pytest.raises(opmap.OpmapError, match=f"another build.*{cause}"):
        opmap.report(chain("Abs", "Sin", "Tanh"), profiles=[profiled(other(), tmp_path)])


def test_one_run_is_said_to_be_cold_and_none_is_refused(tmp_path):
    model = chain("Abs")
    report = opmap.report(model, model, profiles=[profiled(model, tmp_path, runs=1)])
    assert (report.runs, "include the warm-up" in report.notes[-1]) == (1, True)
    with pytest.raises(opmap.OpmapError, match="holds no inference"):
        opmap.report(model, profiles=[profiled(model, tmp_path, runs=0)])


def test_a_damaged_profile_is_read_or_refused(tmp_path):
    model, refused = chain("Abs", "Sin"), 0
    for damaged in mutations(profiled(model, tmp_path, runs=2).read_bytes(), 200):
        try:
            opmap.report(model, profiles=[damaged])
        except opmap.OpmapError:
            refused += 1
    assert 0 < refused < 200


def slowed(events, run, shape=None):
    """The profile, had the first kernel of one run taken a second longer."""
    start = [event["ts"] for event in events if event["name"] == "model_run"][run]
    kernel = next(event for event in events if event["cat"] == "Node" and event["ts"] >= start)
    edited = json.loads(json.dumps(events))
    for before, event in zip(events, edited, strict=True):
        if before is kernel or (before["name"] == "model_run" and before["ts"] == start):
            event["dur"] += 10**6
        elif before["ts"] > kernel["ts"]:
            event["ts"] += 10**6
        if before is kernel and shape:
            event["args"]["output_type_shape"] = [{"float": shape}]
    return json.dumps(edited).encode()


def test_an_interrupted_run_is_left_out_but_not_one_that_does_more_work(tmp_path):
    model = chain("Abs", "Sin")
    events = json.loads(profiled(model, tmp_path, runs=6).read_text())
    kept = [event for event in events if event["cat"] == "Node" or event["name"] == "model_run"]
    for at, event in enumerate(kept):  # even times, so that real interruptions do not count
        event["ts"], event["dur"] = (100 * at - 210, 200) if event["name"] == "model_run" else (100 * at, 10)
    report = opmap.report(model, profiles=[slowed(kept, 2)])
    assert (report.runs, [timing.microseconds for timing in report.timings]) == (4, [10, 10, 180])
    assert "leave out 1 run" in report.notes[-1]
    report = opmap.report(model, profiles=[slowed(kept, 2, [64, 8, 4, 4])])
    assert (report.runs, [timing.microseconds for timing in report.timings]) == (5, [200_010, 10, 180])


def convolution(activation, tensor):
    made = Model()
    made.add(activation, made.add("Conv", made.input(shape=[1, 16, 4, 4]), made.weight(16, 16, 1, 1)))
    made.nodes[-1].output[0] = x = tensor.format(activation)
    return made.bytes(made.add("Sin", x))


def test_a_blocked_kernel_shows_that_its_activation_was_changed(tmp_path):
    exported, other = "/act/{}_output_0", "after_{}"
    profile = profiled(convolution("Relu", exported), tmp_path)
    assert not opmap.report(convolution("Relu", exported), profiles=[profile]).warnings
    with pytest.raises(opmap.OpmapError, match=r"another build.*'/act/Relu_output_0', which the model lacks"):
        opmap.report(convolution("Sigmoid", exported), profiles=[profile])
    profile = profiled(convolution("Relu", other), tmp_path)
    assert "'after_Relu'" in opmap.report(convolution("Sigmoid", other), profiles=[profile]).warnings[0]


SIZED = """<ir_version: 9, opset_import: ["": 18]> main (float[{}] x, float[N, 8] q, float[M, 8] k)
    => (float[?, ?, ?, ?] y, float[?, ?] z) {{
        weights = Constant<value = int64[4] {{5, 3, 3, 3}}>() w = ConstantOfShape<value = float[1] {{2}}>(weights)
        [conv] c = Conv(x, w) [relu] y = Relu(c) [turn] t = Transpose(k) [product] z = MatMul(q, t)
    }}"""


def sized_profile(folder, model, *runs):
    import numpy as np
    import onnxruntime as ort

    options = ort.SessionOptions()
    options.enable_profiling, options.profile_file_prefix = True, str(folder / "run")
    session = ort.InferenceSession(model, options)
    for shapes in runs:
        session.run(None, {name: np.ones(shape, "float32") for name, shape in shapes.items()})
    return Path(session.end_profiling()).read_bytes()


def macs(report):
    return [operator.macs for operator in report.operators if operator.op in ("Conv", "MatMul")]


@pytest.mark.parametrize("axes", ["batch, 3, height, width", "?, 3, ?, ?"])
def test_symbolic_sizes_are_taken_from_the_profile_unless_they_vary(tmp_path, axes):
    import onnx.parser

    model = onnx.parser.parse_model(SIZED.format(axes)).SerializeToString()
    small = {"x": (2, 3, 10, 12), "q": (4, 8), "k": (6, 8)}
    large = {**small, "x": (2, 3, 20, 12)}
    profile = sized_profile(tmp_path, model, large, small, small)
    report = opmap.report(model, profiles=[profile])
    assert macs(report) == [2 * 5 * 8 * 10 * 27, 4 * 6 * 8]
    assert "MACs are for the sizes in the profile: x [2, 3, 10, 12], q [4, 8], k [6, 8]." in report.notes
    assert report.tensors[0].shape == (None, 3, None, None)
    assert macs(opmap.report(model, profiles=[sized_profile(tmp_path, model, small, small, large)]))[0] is None
    assert macs(opmap.report(model, profiles=[profile, sized_profile(tmp_path, model, large, large)]))[0] is None


def test_a_size_that_depends_on_data_is_taken_from_the_product(tmp_path):
    import onnx.parser

    text = """<ir_version: 9, opset_import: ["": 18]> main (float[N] x) => (float[?, ?] y) {
        [find] i = NonZero(x) [cast] f = Cast<to = 1>(i) w = Constant<value = float[2, 1] {1, 2}>()
        [product] y = MatMul(w, f) }"""
    model = onnx.parser.parse_model(text).SerializeToString()
    assert macs(opmap.report(model, profiles=[sized_profile(tmp_path, model, *[{"x": (7,)}] * 2)])) == [14]


def test_a_profile_with_another_input_size_or_without_a_product_is_refused(tmp_path):
    import onnx.parser

    def model(text):
        return onnx.parser.parse_model(text).SerializeToString()

    text = SIZED.format("batch, 3, 10, 12")
    profile = sized_profile(tmp_path, model(text), {"x": (2, 3, 10, 12), "q": (4, 8), "k": (6, 8)})
    with pytest.raises(opmap.OpmapError, match=r"another build.*the shape of the input 'x'"):
        opmap.report(model(SIZED.format("batch, 3, 20, 12")), profiles=[profile])
    longer = text.replace("z = MatMul(q, t)", "p = MatMul(q, t) [again] z = MatMul(p, k)")
    with pytest.raises(opmap.OpmapError, match=r"another build.*no time for MatMul 'again'"):
        opmap.report(model(longer), profiles=[profile])
