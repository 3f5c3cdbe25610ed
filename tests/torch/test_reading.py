"""The reader and the matcher, on archives written without torch."""

import json
import random

import pytest

import opmap
from opmap import limits
from opmap.formats.pt2.metadata import location
from tests.benchmarks.pt2 import pair
from tests.torch.archives import call, delegate, lowered, program, saved, zipped
from tests.torch.support import by_id, targets

RELU = call("relu", "aten.relu.default", "x", module="act")
TANH = call("tanh", "aten.tanh.default", "relu", module="squash")
SOURCE = saved(RELU, TANH)
EDGE_NODES = [delegate(0, [lowered(RELU)], "x"), lowered(TANH)]
EDGE = saved(*EDGE_NODES)


@pytest.mark.parametrize(
    ("shape", "offloaded"), [("chain", 2000), ("fanout", 2000), ("regions", 1000), ("rewrites", 2000)]
)
def test_places_every_operator_of_a_large_graph(shape, offloaded):
    statuses = [operator.status for operator in opmap.report(*pair(shape, 2000)).operators]
    assert (statuses.count("offloaded"), statuses.count("host")) == (offloaded, 2000 - offloaded)


def test_a_source_with_a_history_of_its_own_is_not_confused_with_its_past():
    first = call("add", "aten.add.Tensor", "x", "x")
    second = call("add_1", "aten.add.Tensor", "add", "x", origins=[first])
    report = opmap.report(saved(first, second), saved(lowered(first), delegate(0, [lowered(second)], "add", "x")))
    assert targets(report) == {"add": "host", "add_1": "xnnpack"}
    assert len(by_id(report)["add"].placements) == 1


def test_fused_operators_share_a_placement():
    fused = call("tanh", "custom.fused.default", "x", origins=[RELU, TANH], module="squash")
    assert set(targets(opmap.report(SOURCE, saved(delegate(0, [fused], "x")))).values()) == {"xnnpack"}


def test_an_operator_that_vanished_without_a_record_is_unknown():
    report = opmap.report(SOURCE, saved(delegate(0, [lowered(TANH, "x")], "x")))
    assert targets(report) == {"relu": "unknown", "tanh": "xnnpack"}


def test_dead_code_and_copies_are_removed():
    nodes = [call("cos", "aten.cos.default", "x"), call("relu", "aten.contiguous.default", "x"), TANH]
    report = opmap.report(saved(*nodes), saved(lowered(TANH, "x")))
    assert targets(report) == {"cos": "removed", "relu": "removed", "tanh": "host"}


def test_another_model_with_the_same_node_names_is_refused():
    other = saved(
        call("relu", "aten.relu.default", "x", module="a"), call("tanh", "aten.tanh.default", "relu", module="b")
    )
    with pytest.raises(opmap.OpmapError, match="not from one build"):
        opmap.report(other, EDGE)


@pytest.mark.parametrize(
    ("stale", "cause"),
    [
        (call("conv", "aten.conv2d.default", "a", module="m"), "dilation is [2, 2] in the first file and [1, 1] in"),
        (call("erf", "aten.erf.default", "a", module="m"), "has 1 operator that the first lacks"),
    ],
)
def test_a_stale_edge_program_is_a_mismatch(stale, cause):
    first, last = call("a", "aten.relu.default", "x"), call("z", "aten.relu.default", "conv")
    edited = call("conv", "aten.conv2d.default", "a", module="m", dilation={"as_ints": [2, 2]})
    part = call("conv", "aten.convolution.default", "a", origins=[stale], module="m", dilation={"as_ints": [1, 1]})
    report = opmap.report(saved(first, edited, last), saved(delegate(0, [lowered(first), part, lowered(last)], "x")))
    assert (report.findings[0].code, report.findings[0].operators) == ("mismatch", ("conv",))
    assert cause in report.findings[0].message
    assert [operator.status for operator in report.operators] == ["offloaded", "unknown", "offloaded"]


def test_an_archive_is_not_limited_by_its_weights(tmp_path, monkeypatch):
    monkeypatch.setattr("opmap.limits.FILE_BYTES", 2**20)
    relu = call("relu", "aten.relu.default", "x")
    (tmp_path / "big.pt2").write_bytes(zipped({"m/data/weights": "w" * 2**23, "m/models/m.json": program([relu])}))
    assert opmap.report(tmp_path / "big.pt2", saved(delegate(0, [lowered(relu)], "x"))).regions


def test_swapped_files_are_refused():
    with pytest.raises(opmap.OpmapError, match="swapped"):
        opmap.report(EDGE, SOURCE)


def test_reads_arms_table_with_words_cut_at_the_column():
    long = "a_word_that_is_longer_than_the_column_is_wide"
    rows = [("Node name", "Reason"), None, ("ta", "Has a non-"), ("nh", "constant"), ("", long[:35]), ("", long[35:])]
    log = "".join(f"│ {row[0]} │ target │ - │ {row[1]} │\n" if row else "╞═╪═╪═╪═╡\n" for row in rows)
    assert by_id(opmap.report(SOURCE, EDGE, logs=[log]))["tanh"].reason.text == f"Has a non-constant {long}"


def test_a_reason_for_a_node_that_is_not_there_is_only_counted():
    report = opmap.report(SOURCE, EDGE, logs=["WhyNoPartition: Node other was not partitioned because of this.\n"])
    assert by_id(report)["tanh"].reason.kind == "hint"
    assert "1 node" in report.notes[0]


def test_location_is_the_users_innermost_line_without_its_folder():
    frames = [r"C:\work\torch\outer.py", r"C:\work\torch\net.py", r"C:\env\torch\nn\modules\conv.py", "<string>"]
    trace = "".join(f'  File "{path}", line {line}, in forward\n    code\n' for line, path in enumerate(frames, 1))
    assert location(trace) == "net.py:2"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"\x18\0\0\0ET12" + bytes(40), r"a \.pte file.*executorch\.exir\.save"),
        (SOURCE[:-30], "truncated or damaged"),
        (zipped({"model/data.pkl": "."}), "a pickle.*torch.export.save"),
        (zipped({"m/data/aotinductor/model/model.so": "."}), "AOTInductor"),
        (zipped({"notes.txt": "."}), "no exported program"),
        (zipped({"m/models/a.json": "{}", "m/models/b.json": "{}"}), "2 programs"),
        (zipped({"m/models/model.json": '{"graph_module": '}), "JSON is not valid.*column 18"),
        (zipped({"m/models/model.json": "[" * 100_000}), "nested too deeply"),
        (zipped({"m/models/model.json": {"graph_module": {"graph": 1}}}), r"\$\.graph_module\.graph"),
        (saved(TANH), "'relu', which nothing before defines"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_names_the_file_and_the_cause(tmp_path, content, cause):
    (tmp_path / "bad.pt2").write_bytes(content)
    with pytest.raises(opmap.OpmapError, match=f"bad.pt2: .*{cause}"):
        opmap.report(SOURCE, tmp_path / "bad.pt2")


@pytest.mark.parametrize(("limit", "value"), [("UNPACKED_BYTES", 100), ("OPERATORS", 1)])
def test_limits(monkeypatch, limit, value):
    monkeypatch.setattr(limits, limit, value)
    with pytest.raises(opmap.OpmapError, match="the limit of"):
        opmap.report(SOURCE, EDGE)


def test_a_source_alone_says_what_else_is_needed(cli, tmp_path):
    (tmp_path / "model.pt2").write_bytes(SOURCE)
    assert "PARTITIONED" in cli("report", "model.pt2", status=2).stderr


def mutated(value, rng):
    """The same JSON with one value replaced or one item dropped, also inside the JSON that its strings hold."""
    if isinstance(value, str) and value[:2] in ('{"', "[{") and rng.random() < 0.95:
        return json.dumps(mutated(json.loads(value), rng))
    if not isinstance(value, dict | list) or not value or rng.random() < 0.1:
        return rng.choice([None, -1, 2**70, 0.5, True, "", "x", "\ud800", [], {}, [[]], {"as_graph": {}}, {"name": 1}])
    copy = value.copy()
    key = rng.choice(list(copy) if isinstance(copy, dict) else range(len(copy)))
    if rng.random() < 0.1:
        del copy[key]
    else:
        copy[key] = mutated(copy[key], rng)
    return copy


def test_mutations_give_a_report_or_an_error():
    rng, outcomes = random.Random(0), set()
    for attempt in range(1500):
        damaged = bytearray(EDGE)
        damaged[rng.randrange(4, len(EDGE))] = rng.randrange(256)
        edge = zipped({"m/models/m.json": mutated(program(EDGE_NODES), rng)}) if attempt % 3 else bytes(damaged)
        try:
            outcomes.add(type(opmap.report(SOURCE, edge)))
        except opmap.OpmapError:
            outcomes.add(opmap.OpmapError)
    assert outcomes == {opmap.Report, opmap.OpmapError}
