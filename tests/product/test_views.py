"""`--by`, `--sort`, `--only` and `--trace`, and what keeps a report short."""

import csv
import io
import re

import pytest
from msgspec.structs import replace

import opmap
from opmap.render import render
from opmap.render.trace import render_trace
from opmap.render.view import View
from opmap.reports.labels import short_name
from opmap.reports.layers import layer_path
from opmap.reports.model import Build, Estimate, Finding, Timing
from opmap.reports.selection import split_names
from opmap.wording import duration, quantity, size
from tests.relay.support import main, region
from tests.support import EXAMPLES, pair

DOORBELL = pair(EXAMPLES / "doorbell-v2")


def chain(*steps):
    """A report of a chain of `(operator, layer name)`, all on the host."""
    lines = [
        f"%{at} = {op}({f'%{at - 1}' if at else '%x'}) /* span={name}:0:0 */;" for at, (op, name) in enumerate(steps)
    ]
    text = main("\n".join([*lines, f"copy(%{len(steps) - 1}) /* span=/Copy:0:0 */"]))
    return opmap.report(text, text)


def blocks(number, odd=None):
    return chain(
        *(
            step
            for at in range(number)
            for step in (
                ("exp", f"/encoder/layer.{at}/attention/Exp"),
                ("erf" if at == odd else "tanh", f"/encoder/layer.{at}/output/Act"),
            )
        )
    )


def table(report, **view):
    return list(csv.DictReader(io.StringIO(render(report, "csv", View(**view)))))


def only(report, names):
    return [row["id"] for row in table(report, only=frozenset(split_names(names)))]


@pytest.fixture
def timed():
    report = blocks(2)
    report.runs = 9
    report.timings = [
        Timing("fused", "host", 600.0, (1, 2)),
        Timing("exp", "host", 100.0, (0,)),
        Timing("tanh", "host", 250.0, (3,)),
        Timing("reorder", "host", 50.0, ()),
    ]
    return report


def test_repeats_are_folded_and_the_odd_one_stands_apart():
    rows = table(blocks(6, odd=3), by="layer")
    assert [(row["layer"], row["depth"], row["operators"]) for row in rows] == [
        ("encoder", "0", "12"),
        ("layer.{0-2,4-5}", "1", "10"),
        ("attention", "2", "5"),
        ("output", "2", "5"),
        ("layer.3", "1", "2"),
        ("attention", "2", "1"),
        ("output", "2", "1"),
        ("(top level)", "0", "1"),
    ]


def test_a_model_of_many_unlike_layers_still_fits_a_screen_and_adds_up():
    report = chain(*(("exp", f"model/{chr(97 + at % 26)}{chr(97 + at // 26)}/Exp") for at in range(500)))
    assert len(render(report, "text", View(by="layer")).splitlines()) <= 80
    rows = table(report, by="layer")
    assert sum(int(row["operators"]) for row in rows if row["depth"] == "1") == 500
    assert any(re.fullmatch(r"\(\d+ other layers\)", row["layer"]) for row in rows)


@pytest.mark.parametrize(
    ("name", "path", "expected"),
    [
        ("/net/stages/stages.1/stages.1.2/Conv", (), ("net", "stages.1", "2")),
        ("node_linear", ("layers", "0", "attn"), ("layers.0", "attn")),
        ("m/act_1/Relu;m/conv_1/BiasAdd/ReadVariableOp;m/conv_9/Conv2D;m/conv_1/Conv2D", (), ("m", "conv_1")),
        ("m/act/Relu;m/add_1/add", (), ("m", "add_1")),
        ("stem", (), ("stem",)),
        ("exp_5591", (), ()),
        ("/Gather_1", (), ()),
    ],
)
def test_the_layers_of_each_front_end(name, path, expected):
    assert layer_path(replace(blocks(1).operators[0], name=name, path=path)) == expected


def test_a_fused_name_shows_its_layer():
    assert short_name("m/act/Relu;m/conv/BiasAdd;m/other/Conv2D;m/conv/Conv2D") == "m/conv/Conv2D"


@pytest.mark.parametrize(
    ("names", "ids"),
    [
        ("tanh", ["%1", "%3", "%5"]),
        ("TANH", ["%1", "%3", "%5"]),
        ("encoder/layer.1", ["%2", "%3"]),
        ("/encoder/layer.1/output", ["%3"]),
        ("layer.{0,2}", ["%0", "%1", "%4", "%5"]),
        ("layer.{1-2}/attention", ["%2", "%4"]),
        ("host,layer.1,exp", ["%2"]),
        ("offloaded,exp", []),
    ],
)
def test_only_takes_types_and_layers(names, ids):
    assert only(blocks(3), names) == ids


def test_a_misspelt_layer_is_refused_with_the_closest():
    with pytest.raises(opmap.OpmapError, match=r"--only atention: no such .*closest is attention"):
        only(blocks(1), "atention")


def test_trace_takes_types_and_layers(timed):
    assert re.findall(r"^%\d", render_trace(timed, "layer.1"), re.MULTILINE) == ["%2", "%3"]
    assert "600.0 us (measured), for all 2 operators of fused" in render_trace(timed, "tanh")


def test_constants_and_pairs_are_counted_apart():
    text = main(
        "%0 = qnn.quantize(%x, 1f, 0);\n%1 = qnn.dequantize(%0, 1f, 0);\n%2 = negative(2f);\n%3 = add(%1, %2);\n"
        "qnn.quantize(%3, 1f, 0)"
    )
    shown = render(opmap.report(text, text), "text", View(by="kind"))
    assert shown.startswith("2 operators: 2 host\n")
    assert "counted apart: 1 operator for constants (1 host); 2 operators in quantise/dequantise pairs" in shown


def test_by_kind_puts_the_host_first_with_its_reason():
    rows = table(opmap.report(*DOORBELL), by="kind")
    assert [row["targets"] == "host" for row in rows] == sorted(
        (row["targets"] == "host" for row in rows), reverse=True
    )
    assert sum(int(row["operators"]) for row in rows) == 32
    assert "no erf is offloaded" in next(row["reason"] for row in rows if row["kind"] == "erf")


def test_the_summary_gives_time_by_target_and_the_costliest_kernels(timed):
    lines = render(timed, "text", View(summary=True)).splitlines()
    assert lines[1].startswith("time (measured, 9 runs): 1.00 ms: host 1.00 ms (100%); 50.0 us (5%) is in kernels")
    assert lines[2:4] == [
        "  600.0 us (60%) on host: fused, which is %1-%2 in encoder",
        "  250.0 us (25%) on host: tanh %3 in encoder/layer.1/output",
    ]


@pytest.mark.parametrize("view", [{}, {"sort": "time"}, {"by": "layer"}, {"by": "kind"}])
def test_time_is_shown_once_and_adds_up(timed, view):
    rows = [row for row in table(timed, **view) if row.get("depth", "0") == "0"]
    assert sum(float(row["microseconds"] or 0) for row in rows) == 1000


def test_the_host_s_time_has_a_row_even_if_all_is_offloaded():
    report = opmap.report(main("exp(%x)"), main("@npu_0(%x)") + region("exp(%a)"))
    report.timings = [Timing("npu_0", "npu", 30.0, (0,)), Timing("reorder", "host", 10.0, ())]
    assert {row["target"]: row["microseconds"] for row in table(report, summary=True)} == {
        "npu": "30.0",
        "host": "10.0",
    }


def test_a_kernel_over_two_layers_belongs_to_the_layer_around_both(timed):
    times = {row["layer"]: row["microseconds"] for row in table(timed, by="layer", only=frozenset({"layer.1"}))}
    assert times["encoder/layer.1"] == "250.0"


def test_sorting_by_time_lists_kernels_with_their_members(timed):
    listed = render(timed, "text", View(sort="time")).partition("By time (measured):\n")[2]
    assert re.findall(r"(\d+)\.0 us.* <- (\S+)", listed) == [
        ("600", "fused"),
        ("250", "%3"),
        ("100", "%0"),
        ("50", "reorder"),
    ]


def test_ticks_stay_ticks(timed):
    timed.timings = [Timing("exp", "host", None, (0,), 1500)]
    assert "1.5k ticks" in render(timed, "text")
    assert table(timed)[0]["ticks"] == "1500"


@pytest.mark.parametrize("name", ["text", "terminal", "markdown"])
def test_the_compiler_s_figures(name, monkeypatch):
    monkeypatch.setenv("COLUMNS", "200")
    report = blocks(1)
    report.build, report.estimate = Build("kws", "Vela 5", "ethos-u55-128", {"optimise": "Size"}), Estimate(1000, 2.0)
    report.memory = {"sram": 2048}
    report.operators[1] = replace(report.operators[1], cycles=900, utilisation=40.0, sram=2048)
    shown = render(report, name, View(sort="time"))
    for words in (
        "kws, Vela 5 for ethos-u55-128 (optimise=Size)",
        "1.0k, 2.0 us",
        "SRAM peaks at the host's tanh %1",
    ):
        assert words in shown
    assert "900 (90%) at 40% MAC utilisation: tanh %1" in shown
    assert shown.index("%1 = tanh") < shown.index("%0 = exp")


def test_long_region_names_have_labels_and_one_legend():
    text = render(report := replace(opmap.report(*DOORBELL), findings=[]), "text")
    assert "ethos-u.add  [ethos-u#1]\n" in text
    assert text.count("tvmgen_default_tvmgen_default_ethos_u_main_1") == 1
    assert "  [ethos-u#1] tvmgen_default_tvmgen_default_ethos_u_main_1\n" in text
    assert "tvmgen_default_tvmgen_default_ethos_u_main_1" in render(report, "json")


def test_a_summary_explains_the_labels_in_its_findings():
    text = render(opmap.report(*DOORBELL), "text", View(summary=True))
    assert "between ethos-u#0 and ethos-u#1" in text
    assert "  [ethos-u#0] tvmgen_default_tvmgen_default_ethos_u_main_0\n" in text


def test_a_reason_of_every_line_is_said_once():
    report = blocks(3)
    assert render(report, "text").count(report.operators[0].reason.text) == 1


def test_no_share_is_given_of_an_unknown_whole():
    report = opmap.report(*DOORBELL)
    next(operator for operator in report.operators if operator.macs).macs = None
    for view in (View(summary=True), View(by="layer")):
        assert not re.search(r"\d[kM] \(\d+%", render(replace(report, findings=[]), "text", view))


def test_findings_that_do_not_matter_are_one_line_and_a_summary_stays_short():
    report = blocks(1)
    report.findings = [Finding("host-island", "x" * 300, ("%0",), (0,), minor=at >= 40) for at in range(60)]
    text = render(report, "text", View(summary=True))
    assert len(text) < 5000
    assert re.search(r"and \d+ more findings.*; 20 findings too small to matter \(20 host-island\)\n$", text)


def test_markdown_fits_a_comment_and_says_what_it_left_out():
    text = render(blocks(1500), "markdown")
    assert len(text) < 60_000
    assert text.index("| Layer |") < text.index("| Target | Operator |")
    assert re.search(r"Left out: [\d,]+ more lines", text)


def test_markdown_keeps_the_host_s_lines_when_the_rest_is_too_long():
    body = "\n".join(f"%{at} = exp({f'%{at - 1}' if at else '%a'});" for at in range(2000))
    source = main(body.replace("%a", "%x") + "\n%2000 = exp(%1999);\nerf(%2000)")
    text = render(opmap.report(source, main("%0 = @npu_0(%x);\nerf(%0)") + region(body + "\nexp(%1999)")), "markdown")
    assert "offloaded and removed operators are left out" in text
    assert "| host | `erf(%2000)` |" in text


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(["--by", "colour"], "choose from layer, kind"), (["--sort", "time", "--format", "json"], "json is whole")],
)
def test_a_view_that_cannot_be_shown_is_refused(cli, arguments, message):
    assert message in cli("report", *DOORBELL, *arguments, status=2).stderr


def test_a_figure_never_rounds_up_to_a_thousand_of_its_unit():
    assert (quantity(999_990), size(2**20 - 1), duration(999.99), duration(999_999)) == (
        "1.0M",
        "1.0 MiB",
        "1.00 ms",
        "1.00 s",
    )


def test_an_empty_selection_is_said():
    assert "no operator matches --only exp,offloaded" in render(
        blocks(1), "text", View(frozenset({"offloaded", "exp"}))
    )
