"""What a board or a phone prints. The logs are written here, in the formats of the profilers' source code."""

import pytest

import opmap
from tests.litert.models import chain
from tests.tflite.models import Model
from tests.truth import mutations, places

OPS = ("ABS", "ADD", "ZEROS_LIKE", "MUL", "ABS")
MODEL = chain(*OPS)


def timings(report):
    return [(timing.target, round(timing.duration), timing.indices) for timing in report.timings]


def where(report):
    return [" ".join(places(operator)) or operator.status for operator in report.operators]


def lines(tags, ticks, prefix=""):
    return "".join(f"{prefix}{tag} took {each} ticks (0 ms).\n" for tag, each in zip(tags, ticks, strict=True))


def csv(tags, ticks, prefix=""):
    rows = [f"{index},{tag},{each}" for index, (tag, each) in enumerate(zip(tags, ticks, strict=True))]
    return "".join(f"{prefix}{row}\n" for row in ['"Event","Tag","Ticks"', *rows])


def board(form=lines, prefix=""):
    runs = [[900, 900, 900, 900, 900], [10, 20, 30, 40, 50], [12, 22, 32, 42, 52]]
    return "boot: heap 18220\n" + "".join(form(("capture", *OPS), (7, *run), prefix) + "score 0.93\n" for run in runs)


@pytest.mark.parametrize("form", [lines, csv])
@pytest.mark.parametrize("prefix", ["", "[00:00:01.204,112] <inf> app: ", "I (312) tflm: "])
def test_micro_gives_each_operator_its_ticks_without_the_warm_up(form, prefix):
    report = opmap.report(MODEL, profiles=[board(form, prefix)])
    assert timings(report) == [("host", ticks, (index,)) for index, ticks in enumerate([11, 21, 31, 41, 51])]
    assert (report.runs, report.timings[0].microseconds) == (2, None)


@pytest.mark.parametrize("cell", ["4000", '"4,000"', "4 000", "4000.0", "4000,4"])
def test_ticks_are_read_as_a_spreadsheet_saves_them(cell):
    log = b"\0\xf8\0boot\r\n" + csv(OPS, [cell, 1, 1, 1, 1]).encode()
    assert opmap.report(MODEL, profiles=[log]).timings[0].ticks == 4000


def test_a_rate_turns_ticks_into_time():
    assert opmap.report(MODEL, profiles=[board()], tick_rate=2e6).timings[0].microseconds == 5.5


def test_a_capture_may_start_and_end_within_a_run():
    log = lines(OPS[3:], [1, 1]) + lines(OPS * 3, [5] * 15) + lines(OPS[:2], [1, 1])
    assert opmap.report(MODEL, profiles=[log]).runs == 2


def test_events_that_were_never_cleared_count_once():
    ticks = [900] * 5 + [10] * 5 + [20] * 5
    log = "".join(csv(OPS * runs, ticks[: 5 * runs]) for runs in (1, 2, 3))
    report = opmap.report(MODEL, profiles=[log])
    assert (report.runs, report.timings[0].ticks) == (2, 15)


@pytest.fixture
def compiled():
    """The model as Vela would leave it, with a region before and after its third operator."""
    model = Model()
    x, t1, t2, t4 = (model.tensor(name) for name in ("x", "t1", "t2", "t4"))
    model.inputs, model.outputs = [x], [t4]
    model.region([x], [t1])
    model.add("ZEROS_LIKE", [t1], [t2])
    model.region([t2], [t4])
    return model.bytes()


def test_a_region_keeps_its_time_whole(corpus):
    case = corpus / "vela/resnet-add-on-cpu"
    pair = case / "source.tflite", case / "partitioned.tflite"
    plan = [line.split(" = ")[1].split("(")[0].split("#")[0] for line in opmap.report(*pair).program]
    report = opmap.report(*pair, profiles=[lines(plan, range(1, len(plan) + 1))])
    assert [timing.ticks for timing in report.timings] == list(range(1, len(plan) + 1))
    assert sorted(index for timing in report.timings for index in timing.indices) == list(range(len(report.operators)))
    for timing in report.timings:
        assert {report.target_of(report.operators[index]) for index in timing.indices} == {timing.target}


def test_the_time_of_a_loop_includes_its_body(corpus):
    condition, body = ["LESS"], ["ADD", "FULLY_CONNECTED", "DEQUANTIZE", "SIN", "QUANTIZE", "FULLY_CONNECTED"]
    before = ["VAR_HANDLE", "READ_VARIABLE", "ADD", "FULLY_CONNECTED", "ASSIGN_VARIABLE"]
    rest = [*before, "WHILE", *(condition + body) * 3, *condition, "FULLY_CONNECTED", "FULLY_CONNECTED"]
    tags = ["CALL_ONCE", "VAR_HANDLE", "ASSIGN_VARIABLE", *rest, "CALL_ONCE", *rest]
    log = lines(tags, [{"WHILE": 500, "CALL_ONCE": 25}.get(tag, 10) for tag in tags])
    report = opmap.report(corpus / "vela/while-variables/source.tflite", profiles=[log])
    assert [timing.ticks for timing in report.timings] == [25, 10, 10, 10, 10, 10, 500, 10, 10]


@pytest.mark.parametrize(
    ("log", "cause"),
    [
        (lines(["ABS", "ADD", "SIN", "MUL", "ABS"], [1] * 5), r"line 3 has SIN where the model runs ZEROS_LIKE \(%2\)"),
        (lines([*OPS, "ABS"], [1] * 6), "its 6 events are not whole runs of 5 operators"),
        (lines(["ethos-u", "ZEROS_LIKE", "ethos-u"], [1] * 3), "give the compiled model too"),
        (lines(OPS, [0] * 5), "every operator took 0 ticks"),
        ('"Unique Tag","Total ticks across all events with that tag."\nABS, 12\n', "only the totals by tag"),
    ],
)
def test_a_micro_profile_that_cannot_be_used_is_refused_with_the_cause(log, cause):
    with pytest.raises(opmap.OpmapError, match=cause):
        opmap.report(MODEL, profiles=[log])


def test_a_compiled_model_needs_its_source(compiled):
    with pytest.raises(opmap.OpmapError, match="give its source"):
        opmap.report(compiled, profiles=[lines(["ethos-u", "ZEROS_LIKE", "ethos-u"], [1] * 3)])


def table(rows, form="text", prefix=""):
    """A row is a type, the milliseconds of one call, the calls of one run, and a name."""
    whole, done, text = sum(time * calls for _, time, calls, _ in rows), 0, []
    for op, time, calls, name in rows:
        done += time * calls
        cells = [f"{time:.3f}", f"{time:.3f}", f"{100 * time * calls / whole:.3f}%", f"{100 * done / whole:.3f}%"]
        cells = [op, *["0.000"] * (form == "old"), *cells, "0.000", str(calls)]
        if form == "csv":
            text.append(", ".join([*cells, name.replace(",", "\t")]))
        else:
            text.append("".join(f"\t{cell:>12}" for cell in cells) + f"\t{name}")
    header = "node type, first, avg_ms, %, cdf%, mem KB, times called, name"
    if form != "csv":
        header = "\t [node type]\t [first]\t [avg ms]\t [%]\t [cdf%]\t [mem KB]\t[times called]\t[Name]"
    top = [f"{'=' * 30} Top by Computation Time {'=' * 30}", header, *text[:1], ""]
    ending = [f"Number of nodes executed: {len(rows)}", "Timings (microseconds): count=50 first=12 curr=11"]
    return "".join(
        f"{prefix}{line}\n" for line in [f"{'=' * 30} Run Order {'=' * 30}", header, *text, "", *top, *ending]
    )


def phone(rows, **options):
    start = table([("AllocateTensors", 3, 1, "AllocateTensors/0")], **options).replace("count=50", "count=1")
    return (
        f"INFO: STARTING!\ncount=9 first=64 curr=56\nINFO: Profiling Info for Benchmark Initialization:\n{start}\n"
        f"INFO: Operator-wise Profiling Info for Regular Benchmark Runs:\n{table(rows, **options)}"
    )


def kernel(name, time, index, calls=1):
    return name, time, calls, f"Delegate/{name}:{index}"


GPU, ISLAND = ("TfLiteGpuDelegateV2", 2, 1, "[t1]:5"), ("ZEROS_LIKE", 0.25, 1, "[t2]:2")
MIXED = [GPU, ISLAND, kernel("Multiply (ND, F32)", 0.5, 0), kernel("Unary Elementwise (NC)", 0.125, 1)]


@pytest.mark.parametrize("form", ["text", "old", "csv"])
@pytest.mark.parametrize("prefix", ["", "05-31 10:31:13.022 21767 21767 I tflite  : "])
def test_benchmark_model_gives_places_and_time(form, prefix):
    report = opmap.report(MODEL, profiles=[phone(MIXED, form=form, prefix=prefix)])
    assert where(report) == ["gpu#0", "gpu#0", "host", "xnnpack#0", "xnnpack#0"]
    assert timings(report) == [("gpu", 2000, (0, 1)), ("host", 250, (2,)), ("xnnpack", 500, (3,)), ("xnnpack", 125, ())]
    assert report.runs == 50


def test_kernels_of_two_regions_that_share_a_row_keep_all_their_time():
    rows = [kernel("Abs (NC)", 1, 0, calls=2), kernel("Add (ND)", 2, 1), ISLAND, kernel("Multiply (ND)", 3, 1)]
    report = opmap.report(MODEL, MODEL, profiles=[phone(rows)])
    assert where(report) == ["xnnpack#0", "xnnpack#0", "host", "xnnpack#1", "xnnpack#1"]
    assert timings(report) == [
        ("xnnpack", 2000, ()),
        ("xnnpack", 2000, (1,)),
        ("host", 250, (2,)),
        ("xnnpack", 3000, (3,)),
    ]


def test_a_region_after_xnnpack_does_not_claim_its_nodes():
    rows = [kernel("Abs (NC)", 1, 0), ("TfLiteGpuDelegateV2", 2, 1, "[t1]:5"), ISLAND, kernel("Multiply (ND)", 3, 0)]
    assert where(opmap.report(MODEL, profiles=[phone(rows)])) == ["unknown", "gpu#0", "host", "xnnpack", "xnnpack"]


def test_a_delegates_inner_table_is_not_counted_again():
    rows = [("TfLiteXNNPackDelegate", 2, 1, "[t1]:5"), ISLAND, ("TfLiteXNNPackDelegate", 1, 1, "[t4]:6")]
    log = phone(rows) + "Delegate internal: \n" + table([("DelegateOpInvoke", 2, 1, "Delegate/Add (ND):0")])
    report = opmap.report(MODEL, profiles=[log])
    assert timings(report) == [("xnnpack", 2000, (0, 1)), ("host", 250, (2,)), ("xnnpack", 1000, (3, 4))]


def test_a_compiled_models_regions_are_run_by_their_vendors_delegate(compiled):
    rows = [("EthosuDelegate", 2, 1, "[t1]:3"), ("ZEROS_LIKE", 1, 1, "[t2]:1"), ("EthosuDelegate", 4, 1, "[t4]:4")]
    report = opmap.report(chain(*OPS, dtype="int8"), compiled, profiles=[phone(rows)])
    assert timings(report) == [("ethos-u", 2000, (0, 1)), ("host", 1000, (2,)), ("ethos-u", 4000, (3, 4))]


def test_the_table_of_a_compiled_model_counts_the_calls_of_all_runs():
    kernels = [
        (f"Delegate/{name}", 1, 3, f"[Delegate]:{at % 2}") for at, name in enumerate(["Abs (NC)", "Add (ND)"] * 2)
    ]
    rows = [*kernels[:2], ("ZEROS_LIKE", 2, 3, "[Builtin]:2"), ("Delegate/Multiply (ND)", 4, 3, "[Delegate]:0")]
    report = opmap.report(MODEL, profiles=[table(rows, "old")])
    assert timings(report) == [
        ("xnnpack", 1000, ()),
        ("xnnpack", 1000, (1,)),
        ("host", 2000, (2,)),
        ("xnnpack", 4000, (3,)),
    ]
    assert report.runs == 3


def protocol_buffer(rows):
    from ai_edge_litert.profiling_info_pb2 import BenchmarkProfilingData

    data = BenchmarkProfilingData()
    subgraph = data.runtime_profile.subgraph_profiles.add(subgraph_index=0)
    for op, time, calls, name in rows:
        row = subgraph.per_op_profiles.add(node_type=op, name=name, times_called=calls)
        row.inference_microseconds.sum, row.inference_microseconds.count = int(50_000 * time), 50
    return data.SerializeToString()


@pytest.mark.litert
def test_the_profile_as_a_protocol_buffer_reads_like_the_text():
    assert opmap.report(MODEL, profiles=[protocol_buffer(MIXED)]) == opmap.report(MODEL, profiles=[phone(MIXED)])


@pytest.mark.parametrize(
    ("log", "cause"),
    [
        (phone([GPU, ("SIN", 1, 1, "[t2]:2")]), "its node 2 is SIN, and the model's is ZEROS_LIKE"),
        (phone([GPU, ("ZEROS_LIKE", 1, 1, "[other]:2")]), r"no ZEROS_LIKE that is \[other\]:2"),
        (phone([("TfLiteGpuDelegateV2", 2, 1, "[logits]:5")]), "no tensor 'logits'"),
        (phone([ISLAND]), "no delegate, and no row for ABS %0"),
        (phone(MIXED).rpartition("ZEROS_LIKE")[0], "cut short"),
        ("Warning: Dropping ProfileBuffer event.\n" + phone(MIXED), "max_profiling_buffer_entries"),
    ],
    ids=range(6),
)
def test_a_benchmark_that_cannot_be_used_is_refused_with_the_cause(log, cause):
    with pytest.raises(opmap.OpmapError, match=cause):
        opmap.report(MODEL, profiles=[log])


@pytest.mark.parametrize("log", [board(), board(csv), table(MIXED), table(MIXED, "csv")], ids=range(4))
def test_a_damaged_profile_is_read_or_refused(log):
    refused = 0
    for damaged in mutations(log.encode(), 200):
        try:
            opmap.report(MODEL, profiles=[damaged])
        except opmap.OpmapError:
            refused += 1
    assert 0 < refused < 200
