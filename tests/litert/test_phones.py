"""Delegates on a phone: whose each kernel is, the reasons in the log, and profiles that must add up."""

import pytest

import opmap
from opmap.reports.model import UNATTRIBUTED
from tests.litert.models import chain
from tests.litert.test_profiles import GPU, ISLAND, MIXED, MODEL, OPS, kernel, phone, table, timings, where
from tests.tflite.models import Model

REPLACING = "VERBOSE: Replacing {} out of {} node(s) with delegate (TfLiteGpuDelegateV2) node, yielding 2 partitions.\n"
GPU_KERNELS = [kernel("abs 0 -> add 1", 2, 0), ISLAND, *MIXED[2:]]
STAMP = "05-31 10:31:13.022 21767 21767 I tflite  : "


def reasons(report):
    given = [operator for operator in report.operators if operator.reason and operator.reason.kind == "compiler"]
    return {operator.id: (operator.reason.text, operator.reason.refusal) for operator in given}


def refusing(*lines, taken=2, left=3, prefix=""):
    ending = f"{taken} operations will run on the GPU, and the remaining {left} operations will run on the CPU."
    heading = "ERROR: Following operations are not supported by GPU delegate:"
    return "".join(f"{prefix}{line}\n" for line in (heading, *lines, ending))


def on_host(*indices, ops=OPS):
    return [(ops[index], 1, 1, f"[t{index}]:{index}") for index in indices]


def test_a_gpus_kernels_are_not_xnnpacks():
    rows = [kernel("abs 0 -> relu 1", 0.3, 0), kernel("add 2", 0.45, 1), kernel("mul 3", 0.55, 2)]
    report = opmap.report(chain("ABS", "ADD", "MUL"), profiles=[phone(rows)])
    assert where(report) == ["gpu#0"] * 3
    assert timings(report) == [("gpu", 300, (0,)), ("gpu", 450, (1,)), ("gpu", 550, (2,))]


def test_the_order_of_rows_tells_a_gpus_operators_from_xnnpacks():
    report = opmap.report(MODEL, profiles=[phone(GPU_KERNELS)])
    assert where(report) == ["gpu#0", "gpu#0", "host", "xnnpack#0", "xnnpack#0"]
    assert timings(report)[0] == ("gpu", 2000, (0, 1))


def test_operators_that_either_of_two_delegates_may_hold_are_unknown():
    report = opmap.report(chain("ABS", "ADD"), profiles=[phone([kernel("abs 0", 1, 0), kernel("Add (ND)", 1, 0)])])
    assert where(report) == ["unknown", "unknown"]
    assert "runtime information" in report.notes[0]


def test_another_delegates_kernels_go_to_the_delegate_that_the_log_names():
    log = REPLACING.format(2, 2).replace("GpuDelegateV2", "QnnDelegate") + table([kernel("Execute", 1, 0)])
    assert where(opmap.report(chain("ABS", "ADD"), profiles=[log])) == ["qnn#0"] * 2


def test_a_regions_row_is_not_added_to_its_own_kernels():
    rows = [("LITERT_WEBGPU", 13, 3, "[Builtin]:5"), ("Delegate/abs -> mul", 2, 3, "[Delegate]:0")]
    rows += [("ZEROS_LIKE", 1, 3, "[Builtin]:2"), ("Delegate/Square (NC)", 4, 3, "[Delegate]:0")]
    report = opmap.report(MODEL, profiles=[table(rows, "old")])
    assert where(report) == ["webgpu#0", "webgpu#0", "host", "xnnpack#0", "xnnpack#0"]
    assert [each[:2] for each in timings(report)] == [
        ("webgpu", 2000),
        ("host", 1000),
        ("xnnpack", 4000),
        (UNATTRIBUTED, 11000),
    ]


def test_the_total_is_the_inferences():
    stated = "Inference timings in us: Init: 321, First inference: 9000, Warmup (avg): 8000, Inference (avg): 4875\n"
    log = phone(MIXED).replace("INFO: Profiling", f"{stated}INFO: Profiling")
    assert timings(opmap.report(MODEL, profiles=[log]))[-1] == (UNATTRIBUTED, 2000, ())
    with pytest.raises(opmap.OpmapError, match="add up to"):
        opmap.report(MODEL, profiles=[phone(MIXED).replace("curr=11", "curr=11 min=9 max=12 avg=11")])


def test_flex_is_the_host():
    model = chain("ABS", "FlexErf", "FlexErf", "ABS")
    rows = [("ABS", 1, 1, "[t0]:0"), ("TfLiteFlexDelegate", 9, 1, "[t2]:4"), kernel("Abs (NC)", 1, 0)]
    report = opmap.report(model, profiles=[phone(rows)])
    assert where(report) == ["host", "host", "host", "xnnpack#0"]
    assert timings(report)[1] == ("host", 9000, (1, 2))


@pytest.mark.parametrize(("prefix", "again"), [("", ""), (STAMP, STAMP.replace("022", "023")), (STAMP, "")])
def test_a_row_that_is_broken_in_its_name_is_joined(prefix, again):
    whole = phone(MIXED, prefix=prefix)
    broken = whole.replace("[t1]:5", f"[t\n{again}1]:5")
    assert opmap.report(MODEL, profiles=[broken]) == opmap.report(MODEL, profiles=[whole])


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("[t1]:5", "[t", r"<profile>:\d+:1: a row is cut short in its name"),
        ("69.565%", "69.565", "69.6% of the time is in rows that are missing or were not understood"),
        ("executed: 4", "executed: 5", "counts 5 nodes, but its table in run order has 4"),
        ("Unary Elementwise (NC):1", "Unary", "the row of Delegate/Unary was not understood"),
        ("INFO: Profiling", REPLACING.format(2, 9), "it counts 9 nodes, and the model has 5"),
        ("INFO: Profiling", REPLACING.format(4, 5), "4 nodes on gpu, but the placements have 2"),
        ("INFO: Profiling", refusing("SIN: Operation is not supported."), "refuses SIN, and the model has none"),
    ],
)
def test_a_profile_that_does_not_add_up_is_refused(old, new, cause):
    with pytest.raises(opmap.OpmapError, match=cause):
        opmap.report(MODEL, profiles=[phone(MIXED).replace(old, new)])


def test_a_delegate_that_took_nodes_and_ran_none_is_a_warning():
    report = opmap.report(MODEL, logs=[REPLACING.format(2, 5)], profiles=[phone(on_host(0, 1, 2, 3, 4))])
    assert "2 nodes on gpu, but none ran there" in report.warnings[0]


@pytest.mark.parametrize("log", [REPLACING.format(2, 5), refusing("ZEROS_LIKE: Operation is not supported.")])
def test_a_log_that_only_counts_says_what_to_give(log):
    with pytest.raises(opmap.OpmapError, match=r"^<log>: .*only counts nodes \(2 of 5 on the GPU\).*op_profiling=true"):
        opmap.report(MODEL, logs=[log])


@pytest.mark.parametrize("prefix", ["", STAMP])
def test_the_gpu_delegates_reason_goes_to_the_type_that_it_names(prefix):
    log = refusing("ZEROS_LIKE: Operation is not supported.", prefix=prefix)
    report = opmap.report(MODEL, logs=[log], profiles=[phone([GPU, *on_host(2, 3, 4)])])
    assert reasons(report) == {"2": ("Operation is not supported", "no kernel")}
    assert report.operators[3].reason.kind == "knock-on"


def test_a_reason_that_may_hold_for_only_some_goes_to_the_one_that_ended_the_region():
    model = Model()
    values = [model.input("x", dtype="float32")]
    for index, (op, dtype) in enumerate([("ABS", "float32"), ("CAST", "int64"), ("CAST", "float32")]):
        values.append(model.add(op, values[-1:], [model.tensor(f"t{index}", dtype=dtype)]))
    model.outputs = values[-1:]
    rows = [("TfLiteGpuDelegateV2", 1, 1, "[t0]:3"), *on_host(1, 2, ops=["", "CAST", "CAST"])]
    log = refusing("CAST: Not supported cast case", taken=1, left=2)
    report = opmap.report(model.bytes(), logs=[log], profiles=[phone(rows)])
    assert reasons(report) == {"1": ("Not supported cast case", "type")}
    assert report.notes == ["Unattributed reason for some of 2 CAST operators: Not supported cast case"]


def test_a_reason_that_is_not_understood_is_a_warning():
    report = opmap.report(MODEL, logs=[refusing("ZEROS_LIKE - no kernel")], profiles=[phone(MIXED)])
    assert "was not understood: ZEROS_LIKE - no kernel" in report.warnings[0]


def test_nnapi_gives_a_line_for_each_check_that_fails():
    log = "".join(
        f"WARNING: Operator ZEROS_LIKE (v2) refused by NNAPI delegate: {text}\n"
        for text in ("Output should be kTfLiteUInt8.", "OP Version different from 1")
    )
    rows = [("TfLiteNnapiDelegate", 2, 1, "[t1]:5"), ISLAND, ("TfLiteNnapiDelegate", 2, 1, "[t4]:6")]
    report = opmap.report(MODEL, logs=[log], profiles=[phone(rows)])
    assert reasons(report) == {"2": ("Output should be kTfLiteUInt8; OP Version different from 1", "type")}


@pytest.mark.parametrize(("time", "expected"), [("34000 us", 34000), ("34 ms", 34000), ("3.5µs", 3.5)])
def test_a_board_may_print_times_in_place_of_ticks(time, expected):
    log = "boot took 9 ticks\n" + "".join(f"{op} took {each}\n" for each in ("99 ms", time) for op in OPS)
    report = opmap.report(MODEL, profiles=[log], tick_rate=1e9)
    assert [(timing.microseconds, timing.ticks) for timing in report.timings] == [(expected, None)] * 5


def test_a_boards_time_that_is_not_understood_is_refused():
    with pytest.raises(opmap.OpmapError, match=":1:1: the time of ABS was not understood"):
        opmap.report(MODEL, profiles=["".join(f"{op} took 3 jiffies\n" for op in OPS)])


@pytest.mark.parametrize(
    ("said", "is_hinted"),
    [("", False), ("Use gpu: [0]\n", False), ("Use gpu: [1]\n", True), ("NNAPI delegate created.\n", True)],
)
def test_only_a_run_that_asked_for_a_delegate_is_told_that_nothing_is_offloaded(said, is_hinted):
    report = opmap.report(MODEL, profiles=[said + table(on_host(*range(5)))])
    assert [bool(operator.reason) for operator in report.operators] == [is_hinted] * 5
