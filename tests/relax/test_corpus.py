"""Real dumps of TVM 0.26 and 0.27, against their ground truth."""

import json
from collections import defaultdict

import pytest

import opmap
from tests.support import pair


def test_every_operator_of_the_corpus_is_placed_rightly(corpus):
    cases = sorted((corpus / "relax").iterdir())
    assert cases
    for case in cases:
        truth = json.loads((case / "truth.json").read_text())["operators"]
        operators = opmap.report(*pair(case)).operators
        assert [(each.function, each.id) for each in operators] == [(each["function"], each["id"]) for each in truth]
        groups = defaultdict(set), defaultdict(set)
        for index, (found, wanted) in enumerate(zip(operators, truth, strict=True)):
            assert found.status != "unknown", (case.name, found.id)
            assert {(place.target, place.region) for place in found.placements} == {
                (place["target"], place["region"]) for place in wanted["placements"]
            }, (case.name, found.id)
            if "runcodegen" not in case.name or found.status == "host":  # an external call hides its composites
                for place in found.placements:
                    groups[0][place.composite, place.group].add(index)
                for place in wanted["placements"]:
                    groups[1][place["composite"], place["group"]].add(index)
        found, wanted = ({(key[0], frozenset(members)) for key, members in each.items()} for each in groups)
        assert found == wanted, case.name


@pytest.mark.parametrize(
    ("case", "host", "wanted"),
    [
        ("cpu-loop", "cuda", [("cpu-loop-on-gpu", ("lv2",))]),
        ("cpu-loop", "nvidia/nvidia-a100", [("cpu-loop-on-gpu", ("lv2",))]),
        ("cpu-loop", "llvm", []),
        ("cpu-loop", "hexagon", []),
        ("cpu-loop", None, []),
        ("dispatched", "cuda", []),
        ("not-lowered", None, [("not-lowered", ("lv2",))]),
    ],
)
def test_wrong_lowerings_name_the_operator_and_the_cure(corpus, case, host, wanted):
    findings = opmap.report(*pair(corpus / "relax" / f"cumsum-gpu-{case}"), host_target=host).findings
    assert [(finding.code, finding.operators) for finding in findings] == wanted
    assert all("relax.cumsum lv2" in finding.message and "DispatchSortScan" in finding.message for finding in findings)


def test_no_other_case_has_a_wrong_lowering_or_a_mismatch(corpus):
    for case in (corpus / "relax").iterdir():
        if not case.name.startswith("cumsum"):
            codes = {finding.code for finding in opmap.report(*pair(case), host_target="cuda").findings}
            assert not codes & {"cpu-loop-on-gpu", "not-lowered", "mismatch"}, case.name


def test_weights_that_are_parameters_cross_no_boundary(corpus):
    report = opmap.report(*pair(corpus / "relax" / "llama-cutlass"))
    projection = next(each for each in report.regions if each.name == "fused_relax_permute_dims_relax_matmul_cutlass")
    assert projection.bytes_in < 64 * 64 * 2


def test_a_dump_of_kernels_alone_lists_each_call(corpus):
    report = opmap.report(pair(corpus / "relax" / "llama-cublas-runcodegen-fusetir")[1])
    assert "counts as one operator" in report.notes[0]
    assert len(report.operators) == sum("R.call_" in line for line in report.program)
    assert {each.placements[0].target for each in report.operators} == {"cublas", "host"}
