"""A gate passes only on evidence, and never fails an improvement."""

from dataclasses import replace as edit

import pytest
from msgspec.structs import replace

import opmap
from opmap import BudgetError
from opmap.diffing.folders import diff_folders
from opmap.reports.model import Build, Estimate, Finding, Timing
from tests.analysis.models import Op, chain, conv, report_of

ON_NPU = chain("conv", "relu", "conv", "tanh")
FALLEN = chain("conv", "relu", "conv@host", "tanh@host")
OTHER = chain("pad", "erf", "sin", "cos", "exp", "log")


def estimated(ops, cycles=10_000, megahertz=500):
    return replace(report_of(ops), estimate=Estimate(cycles, cycles / megahertz))


def slowdowns(old, new):
    return opmap.diff(old, new, max_slowdown=5, force=True).breaches


def with_head(kernel):
    return estimated([conv("0"), conv("1", "0", "host", kernel=kernel)])


def test_host_work_that_grows_is_a_slowdown():
    assert slowdowns(with_head(1), with_head(9)) == [
        "the host's work, which cycles leave out, grew: 1.0k -> 82.9k operations, in nn.conv2d %1"
    ]
    assert not slowdowns(with_head(9), with_head(1))
    assert "host's work" in slowdowns(estimated(ON_NPU), estimated(FALLEN, 5000))[0]


def test_host_work_without_macs_counts_by_its_size_beside_the_accelerators():
    def ending_in(elements):
        ops = [Op("0", "mean", shape=(1, elements)), Op("1", "erf", ("0",), "host", shape=(1, elements))]
        return estimated(ops, 100_000)

    assert not slowdowns(ending_in(10), ending_in(20))
    assert slowdowns(ending_in(10), ending_in(2000))


def test_host_work_of_unknown_size_passes_only_unchanged():
    old, new = with_head(1), with_head(9)
    old.operators[1].macs = new.operators[1].macs = None
    assert not slowdowns(old, old)
    assert "unknown size" in slowdowns(old, new)[0]
    with pytest.raises(BudgetError, match="unknown size"):
        opmap.check(old, max_time=1000)


def test_cycles_may_grow_by_the_work_that_left_the_host_and_no_more():
    assert not slowdowns(estimated(FALLEN), estimated(ON_NPU, 15_000))
    assert slowdowns(estimated(FALLEN), estimated(ON_NPU, 150_000))
    assert not slowdowns(report_of([edit(op, place="host") for op in ON_NPU]), estimated(ON_NPU))


def test_time_decides_where_both_builds_have_it():
    assert not slowdowns(estimated(FALLEN), estimated(FALLEN, 15_000, megahertz=1000))
    assert "estimated time grew" in slowdowns(estimated(FALLEN), estimated(FALLEN, 9000, megahertz=200))[0]
    old, new = (
        replace(estimated(ON_NPU, cycles), timings=[Timing("k", "npu", time, (0,))])
        for cycles, time in ((10_000, 50), (20_000, 40))
    )
    assert not slowdowns(old, new)
    assert slowdowns(old, replace(new, timings=[]))


def test_a_budget_on_an_estimate_leaves_room_for_the_host():
    opmap.check(with_head(9), max_time=5, max_cycles="100k")
    for budget in ({"max_time": 1}, {"max_cycles": "20k"}):
        opmap.check(with_head(1), **budget)
        with pytest.raises(BudgetError, match=r"leaves out the host's 82.9k operations.*\n  nn.conv2d %1"):
            opmap.check(with_head(9), **budget)


def test_the_hosts_weights_count_in_the_pool_of_the_models_file():
    old, new = (replace(with_head(kernel), memory={"sram": 100, "flash": 1000}) for kernel in (1, 9))
    opmap.check(new, max_memory={"sram": 100, "flash": 1000 + 9 * 9 * 4 * 4})
    with pytest.raises(BudgetError, match="of the host's weights"):
        opmap.check(new, max_memory={"flash": 2000})
    assert "flash with the host's weights grew" in opmap.diff(old, new, max_memory_growth=5).breaches[0]
    fixed = replace(estimated([conv("0"), conv("1", "0", kernel=9)]), memory={"sram": 100, "flash": 2300})
    assert not opmap.diff(new, fixed, max_memory_growth=5).breaches


def test_a_mismatch_keeps_no_limit():
    stale = replace(estimated(ON_NPU), findings=[Finding("mismatch", "dilation differs", ("%0",), (0,))])
    assert "do not match" in slowdowns(stale, stale)[0]


@pytest.mark.parametrize("share", [0.99, "0.5", 1])
def test_a_share_that_may_be_a_fraction_is_refused(share):
    with pytest.raises(opmap.OpmapError, match="is ambiguous: write"):
        opmap.check(report_of(FALLEN), min_offloaded=share)
    opmap.check(report_of(FALLEN), min_offloaded=f"{share}%")


def test_another_npu_or_option_is_a_change_and_another_compiler_version_is_not(cli, tmp_path):
    old = replace(report_of(ON_NPU), build=Build("m", "Vela 4", "u55", {"memory-mode": "Shared_Sram"}))
    assert not opmap.diff(old, replace(old, build=replace(old.build, compiler="Vela 5"))).changed
    assert opmap.diff(old, replace(old, build=replace(old.build, options={"memory-mode": "Sram_Only"}))).changed
    opmap.save(old, tmp_path / "a.json")
    opmap.save(replace(old, build=replace(old.build, target="u65")), tmp_path / "b.json")
    assert "target: u55 -> u65" in cli("diff", "a.json", "b.json", "--fail-on", "change", status=1).stderr


@pytest.fixture
def folders(tmp_path):
    def write(old, new):
        for folder, models in (("old", old), ("new", new)):
            (tmp_path / folder).mkdir()
            for name, ops in models.items():
                opmap.save(estimated(ops), tmp_path / folder / f"{name}.json")
        return diff_folders(tmp_path / "old", tmp_path / "new", opmap.diff)

    return write


def test_a_model_without_a_new_report_fails_every_gate(cli, folders):
    folders({"a": ON_NPU, "b": OTHER}, {"a": ON_NPU})
    for gate in ("--fail-on=regression", "--fail-on=change", "--max-slowdown=5"):
        assert "failed: b: no new report" in cli("diff", "old", "new", gate, "-o", "d.md", status=1).stderr
    cli("diff", "old", "new")


def test_a_renamed_model_is_held_to_its_baseline(folders):
    found = folders({"a": ON_NPU, "b": OTHER}, {"x": OTHER, "y": FALLEN})
    assert found.renamed == {"x": "b", "y": "a"}
    assert found.regressions == ["y: 2 operators moved from npu to host: %2-%3"]


def test_a_new_model_fails_only_with_operators_off_the_accelerator(cli, folders):
    found = folders({"a": ON_NPU}, {"a": ON_NPU, "good": OTHER, "bad": FALLEN})
    assert found.regressions == ["bad: a new model with 2 operators on the host: %2-%3"]
    assert "| bad | **regression** |" in cli("diff", "old", "new", "--format", "markdown").stdout


def test_an_empty_folder_or_two_reports_of_one_name_pass_nothing(cli, folders, tmp_path):
    folders({"a": ON_NPU}, {"a": ON_NPU})
    (tmp_path / "empty").mkdir()
    assert "holds no reports" in cli("diff", "old", "empty", "--fail-on", "regression", status=2).stderr
    (tmp_path / "new" / "a.json.gz").touch()
    assert "delete the stale one" in cli("check", "new", "--max-regions", 1, status=2).stderr
