"""Against the real ExecuTorch."""

import json
import os
import pickle
import re
import subprocess
import sys
import zipfile
from collections import Counter

import pytest

import opmap
from opmap import formats
from opmap.api.building import watch
from opmap.inputs import open_input
from tests.torch.support import HERE, by_id, line_of, on_host, targets

pytestmark = pytest.mark.executorch


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """The script's folder, and a report on each of its partitionings."""
    folder = tmp_path_factory.mktemp("xnnpack")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        command = [sys.executable, str(HERE / "export_xnnpack.py")]
        outcome = watch(command)
    assert (outcome.status, outcome.messages) == (0, [])
    names = ("plain", "strict", "classify", "mixer", "function")
    return folder, dict(zip(names, outcome.reports, strict=True))


def assert_agrees_with_executorch(report, folder, name):
    """Every edge operator is behind one source operator, on the side on which get_delegation_info counts it."""
    expected = json.loads((folder / f"{name}.json").read_text())
    expected["operators"].pop("getitem", None)
    nodes = {node.line: node for node in formats.read(open_input(folder / f"{name}.pt2")).operators}
    claimed = [line for operator in report.operators for line in operator.counterparts]
    assert sorted(claimed) == sorted(nodes)
    counts = Counter()
    for operator in report.operators:
        assert {nodes[line].placement for line in operator.counterparts} == set(operator.placements)
        for line in operator.counterparts:
            counts[re.sub(r"_\d+$", "", nodes[line].id), nodes[line].placement.region is None] += 1
    assert {op: [counts[op, False], counts[op, True]] for op, _ in counts} == expected["operators"]
    assert len(report.regions) == expected["regions"]


def test_lists_source_nodes_by_delegate_with_module_and_line(built):
    report = built[1]["plain"]
    assert on_host(report) == ["topk", "avg_pool2d"]
    assert targets(report)["to"] == "removed"
    assert Counter(targets(report).values()) == {"xnnpack": 9, "host": 2, "removed": 1}
    norm = by_id(report)["batch_norm"]
    assert (norm.name, norm.location, norm.evidence) == ("stem.1", line_of("= self.stem(image)"), "tracked")
    assert by_id(report)["conv2d"].macs == 8 * 8 * 8 * 3 * 3 * 3
    assert [finding.operators for finding in report.findings if finding.code == "host-island"] == [
        ("topk", "avg_pool2d")
    ]


def test_gives_the_partitioners_reason(built):
    reason = by_id(built[1]["plain"])["avg_pool2d"].reason
    assert (reason.kind, reason.text) == ("compiler", "ceil mode is not supported")


@pytest.mark.parametrize("name", ["plain", "strict"])
def test_agrees_with_get_delegation_info(built, name):
    folder = built[0]
    report = opmap.report(folder / f"{name}.pt2", folder / f"{name}-edge.pt2")
    assert_agrees_with_executorch(report, folder, f"{name}-edge")
    assert targets(report) == targets(built[1][name])


def test_saved_files_give_the_same_report_as_the_live_build(built):
    folder, reports = built
    saved = opmap.report(folder / "plain.pt2", folder / "plain-edge.pt2", logs=[folder / "plain.log"])
    assert saved.operators == reports["plain"].operators


def test_an_edge_program_saved_after_to_executorch_still_maps(built):
    folder, reports = built
    assert targets(opmap.report(folder / "plain.pt2", folder / "late-edge.pt2")) == targets(reports["plain"])


def test_reading_imports_neither_torch_nor_unpickles(built):
    code = (
        "import sys, opmap\n"
        "sys.addaudithook(lambda event, _: event.startswith('pickle.') and sys.exit(event))\n"
        "assert opmap.report('plain.pt2', 'plain-edge.pt2').regions\n"
        "assert not {'torch', 'executorch'} & sys.modules.keys()"
    )
    assert subprocess.run([sys.executable, "-c", code], cwd=built[0], check=False).returncode == 0


def test_follows_blocks_and_branches_and_partitioners_in_turn(built):
    report = built[1]["mixer"]
    assert "unknown" not in {operator.status for operator in report.operators}
    for function in ("forward", "true_graph_0", "false_graph_0"):
        assert targets(report, function)["cumsum"] == "host"
    assert targets(report)["sigmoid"] == "xnnpack"
    assert built[1]["classify"].notes == ["This is the method classify."]
    assert on_host(built[1]["function"]) == ["topk"]


def test_a_node_that_decomposed_onto_both_sides_shows_both(built):
    operators = by_id(built[1]["mixer"])
    for name in ("softplus", "linear"):
        assert {placement.target for placement in operators[name].placements} == {"host", "xnnpack"}
    assert "addmm on host" in operators["linear"].note
    assert operators["linear"].status == "host"


def test_compile_writes_the_same_pte_and_lists_the_nodes(built, cli, tmp_path):
    folder = built[0]
    done = cli("compile", folder / "plain.pt2", "--target", "xnnpack", "--print-operators-offloading")
    assert re.search(r"^xnnpack +<- conv2d_1: .*# body; networks.py:\d+$", done.stdout, re.MULTILINE)
    assert re.search(r"^host +<- avg_pool2d: .*ceil mode is not supported", done.stdout, re.MULTILINE)
    assert (tmp_path / "plain.pte").read_bytes() == (folder / "plain.pte").read_bytes()
    assert "torch.export.save" in cli("report", "plain.pte", status=2).stderr


def test_compile_refuses_an_edge_program_and_options(built, cli):
    folder = built[0]
    assert "already partitioned" in cli("compile", folder / "plain-edge.pt2", "--target", "xnnpack", status=2).stderr
    assert "opmap run" in cli("compile", folder / "plain.pt2", "--target", "xnnpack", "--", "-O3", status=2).stderr


@pytest.mark.parametrize("member", ["data/sample_inputs/model.pt", "data/constants/opaque_obj_0"])
def test_compile_runs_no_pickle(built, cli, tmp_path, member):
    class Payload:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    with zipfile.ZipFile(built[0] / "plain.pt2") as original, zipfile.ZipFile(tmp_path / "bad.pt2", "w") as changed:
        members = {name: original.read(name) for name in original.namelist()}
        members[f"{original.namelist()[0].split('/')[0]}/{member}"] = pickle.dumps(Payload(), protocol=2)
        for name, data in members.items():
            changed.writestr(name, data)
    assert "bad.pt2" in cli("compile", "bad.pt2", "--target", "xnnpack", status=2).stderr
    assert not (tmp_path / "ran").exists()


def test_compile_loads_a_program_that_torchao_quantised(built, cli, tmp_path):
    cli("compile", built[0] / "torchao.pt2", "--target", "xnnpack", "--report", "report.json")
    found = targets(opmap.load(tmp_path / "report.json"))
    assert (found["linear"], set(found.values())) == ("xnnpack", {"xnnpack", "removed"})
