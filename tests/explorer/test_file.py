"""The page as a file, and the data in it."""

import json
import os
import re

from msgspec.structs import replace

import opmap
from opmap.render.html import render
from opmap.reports.model import Estimate
from tests.explorer.support import MARKUP, fragmented, with_markup
from tests.support import EXAMPLES, pair
from tests.torch.archives import call, delegate, saved


def data_of(report):
    return json.loads(re.search(r'type="application/json">(.*?)</script>', render(report))[1])


def test_the_same_build_gives_the_same_file_from_graphs_or_a_saved_report(cli, tmp_path):
    graphs = pair(EXAMPLES / "doorbell-v2")
    cli("report", *graphs, "-o", "report.html", env={**os.environ, "PYTHONHASHSEED": "1"})
    cli("report", *graphs, "-o", "report.json")
    again = cli("report", "report.json", "--format", "html", env={**os.environ, "PYTHONHASHSEED": "2"})
    assert again.stdout.startswith("<!doctype html>")
    assert again.stdout == (tmp_path / "report.html").read_text(encoding="utf-8")


def test_an_index_is_written_as_in_the_listing(corpus):
    data = data_of(opmap.report(*pair(corpus / "vela" / "resnet-islands")))
    assert data["build"]["operators"][3]["id"] == "%3"
    assert all(block["ids"].startswith("%") for block in data["flow"]["blocks"])


def test_each_part_of_a_split_operator_shows_its_own_target():
    whole = call("linear", "aten.linear.default", "x")
    first = call("permute", "aten.permute_copy.default", "x", origins=[whole])
    second = call("addmm", "aten.addmm.default", "permute", origins=[whole])
    data = data_of(opmap.report(saved(whole), saved(delegate(0, [first], "x"), second)))
    assert [data["targets"][line["target"]] for line in data["program"]] == ["xnnpack", "xnnpack", "host"]


def test_no_text_of_a_model_opens_a_tag(doorbell):
    assert render(with_markup(doorbell)).count("<") == render(with_markup(doorbell, MARKUP.replace("<", "("))).count(
        "<"
    )


def test_the_dataflow_holds_each_region_once_and_runs_forwards(corpus):
    for case in ("relay/inception-dnnl-nospans", "relay/resnet18-simplify-dnnl", "vela/resnet-islands"):
        report = opmap.report(*pair(corpus / case))
        flow = data_of(report)["flow"]
        drawn = {index for block in flow["blocks"] for part in block["parts"] for index in part}
        assert drawn == {index for index, operator in enumerate(report.operators) if operator.status != "removed"}
        regions = [block["region"] for block in flow["blocks"] if "region" in block]
        assert sorted(regions) == sorted(region.name for region in report.regions if region.operators)
        assert all(producer < consumer for producer, consumer, _, _ in flow["edges"])


def test_cycles_add_up_to_the_compilers_total_and_a_region_is_not_divided():
    report = replace(fragmented(2), estimate=Estimate(1000))
    report.operators[0].cycles, report.regions[0].cycles, report.regions[1].cycles = 300, 350, 600
    pieces = [(amount, members) for _, _, amount, members, _ in data_of(report)["costs"]["kernels"]]
    assert pieces == [(300, [0]), (600, [3, 4]), (100, [])]
