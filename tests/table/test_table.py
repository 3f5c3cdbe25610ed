"""Placement tables: as scripts write them, as spreadsheets save them, and as opmap exports them."""

import csv
import subprocess
import sys

import pytest

import opmap
from tests.support import EXAMPLES, pair
from tests.torch.archives import call, saved

GESTURE = EXAMPLES / "gesture.tflite"
DOORBELL = pair(EXAMPLES / "doorbell-v2")
TABLE = """\
operator,target,kernel,reason,microseconds,cycles
stem,npu,,,1200.5,12000
block/depthwise,NPU,block,,30,3000
%2,npu,block,,30,3000
3,npu,block,,,
elu/dequantize,CPU,,,1,
elu/elu,host,,no ELU,8,
elu/quantize,cpu,,,1,
mix,npu,,,40,4000
flatten,removed,,,,
"""


def read(table, model=GESTURE, **options):
    return opmap.report(model, logs=[table.encode() if isinstance(table, str) else table], **options)


def targets(report):
    return [report.target_of(operator) for operator in report.operators]


def test_rows_place_operators_by_name_or_id():
    report = read(TABLE)
    assert targets(report) == [*["npu"] * 4, *["host"] * 3, "npu", "unknown", "removed", "unknown", "unknown"]
    assert (report.operators[5].reason.kind, report.operators[5].reason.text) == ("compiler", "no ELU")
    assert [(region.name, region.operators) for region in report.regions] == [("npu_0", 4), ("npu_1", 1)]
    assert any(finding.code == "host-island" and finding.causes == (5,) for finding in report.findings)


def test_a_kernels_figure_counts_once():
    report = read(TABLE)
    assert [(timing.microseconds, timing.indices) for timing in report.timings[:2]] == [(1200.5, (0,)), (30, (1, 2, 3))]
    assert [operator.cycles for operator in report.operators[:4]] == [12000, 3000, None, None]
    assert (report.estimate.cycles, [region.cycles for region in report.regions]) == (19000, [15000, 4000])


def test_figures_that_leave_out_work_pass_no_gate(cli, tmp_path):
    report = read(TABLE.replace("mix,npu,,,40,4000", "mix,npu,,,,"))
    assert report.estimate is None
    opmap.save(report, tmp_path / "report.json")
    assert "leaves out %7, %10" in cli("check", "report.json", "--max-time", "1000", status=2).stderr


def test_the_tables_own_regions_and_the_hosts_name():
    report = read("operator,target,region\n0,ane,a\n1,ane,b\n2,arm,c\n", host_target="ARM")
    assert [region.name for region in report.regions] == ["a", "b"]
    assert report.operators[2].status == "host"


def test_a_relay_layers_name_stands_for_its_operators():
    report = read("operator,target\nstem,npu\n", DOORBELL[0])
    assert [operator.id for operator in report.operators if operator.status == "offloaded"] == ["%1", "%2", "%3", "%4"]


@pytest.mark.parametrize(
    "table",
    [
        TABLE.replace(",", ";").replace("1200.5", "1.200,5").replace("12000", "12.000").encode("utf-8-sig"),
        TABLE.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
        TABLE.replace("12000", '"12,000"').replace("1200.5", '"1,200.5"').replace("3000", "3.00E+03"),
        "Placements,,\n,,\n" + TABLE.replace("operator,target", '"Operator", Target ').replace("\n", ",,\n,,\n"),
    ],
)
def test_as_spreadsheets_save_it(table):
    assert read(table) == read(TABLE)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("stem,npu\nblock/depthwize,npu", r":3: .*has no operator 'block/depthwize'; did you mean 'block/depthwise'"),
        ("stem,npu\n\n0,host", ":4: CONV_2D %0 has the target 'host' here, but 'npu' in line 2"),
        ("0,npu,r\n1,gpu,r", ":3: the region 'r' has the target 'gpu' here, but 'npu' in line 2"),
        ("0,npu,,k\n1,cpu,,k", ":3: the kernel 'k' has the target 'host'"),
        ("0,npu,,k,1\n1,npu,,k,2", ":3: the kernel 'k'.* has the microseconds '2' here, but '1' in line 2"),
        ('0,npu,,,"1,200"', ":2: the microseconds '1,200' can be read in two ways; write 1200 or 1.2000"),
        ("0,npu,,,nan", ":2: the microseconds 'nan' should be a number"),
        ("0,npu,,,1,5", ":2: has more cells than the header"),
        ('0,"npu', ":2: is not valid CSV"),
        (",npu", ":2: names no operator"),
        ("", ": the table has no rows"),
    ],
)
def test_a_bad_row_is_named(rows, message):
    with pytest.raises(opmap.OpmapError, match=message):
        read(f"operator,target,region,kernel,microseconds\n{rows}\n")


def assert_round_trip(report, source, folder):
    """MACs are left out, as Relay's types come from the partitioned module."""

    def rows(report):
        opmap.save(report, folder / "report.csv")
        with (folder / "report.csv").open(encoding="utf-8") as file:
            return [{**row, "macs": None} for row in csv.DictReader(file)]

    exported = rows(report)
    assert rows(read(folder / "report.csv", source)) == exported


def test_opmaps_own_csv_is_a_table(tmp_path):
    assert_round_trip(opmap.report(*DOORBELL), DOORBELL[0], tmp_path)
    assert_round_trip(read(TABLE), GESTURE, tmp_path)
    with pytest.raises(opmap.OpmapError, match=r"report\.csv:2: .*has no operator"):
        read(tmp_path / "report.csv", DOORBELL[0])


@pytest.mark.parametrize(
    "name",
    ["relax/early-exit-if-show-meta", "onnxruntime/openvino-detector", "vela/while-variables-vela4", "fusion/vit"],
)
def test_the_csv_of_each_compilers_report(corpus, tmp_path, name):
    pytest.importorskip("onnx")
    case = corpus / name
    report = opmap.report(*pair(case), logs=case.glob("*.log*"), profiles=case.glob("profile*"))
    assert_round_trip(report, pair(case)[0], tmp_path)


def test_an_exported_program():
    model = saved(call("relu", "aten.relu.default", "x"), call("tanh", "aten.tanh.default", "relu"))
    assert targets(read("operator,target\nrelu,ane\ntanh,cpu\n", model)) == ["ane", "host"]


@pytest.mark.openvino
def test_the_openvino_example(tmp_path):
    import onnx.parser

    body = "a = Relu(x)  text = Cast<to=8>(a)  b = Cast<to=1>(text)  c = Hardmax(b)  y = Tanh(c)"
    model = onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["": 17]> m (float[4, 4] x) => (y) {{ {body} }}')
    onnx.save(model, path := tmp_path / "model.onnx")
    table = subprocess.check_output([sys.executable, EXAMPLES / "openvino_table.py", path, "CPU"])
    assert targets(read(table, path)) == ["openvino-cpu", "host", "host", "openvino-cpu", "openvino-cpu"]
