"""Finding the cut, on TFLite graphs in which SIN and COS stay on the host."""

import itertools
import random

import pytest

from opmap import formats
from opmap.analysis import analyse
from opmap.analysis.assemble import assemble
from opmap.analysis.cuts import find_cut
from opmap.graph import ON_HOST, Placement
from opmap.inputs import Input
from opmap.mapping import Mapping, Match
from tests.tflite.models import Model

ON_THE_HOST = ("SIN", "COS", "GATHER", "BATCH_MATMUL", "RNN", "VAR_HANDLE", "READ_VARIABLE", "ASSIGN_VARIABLE")


class Net(Model):
    def __init__(self, width=64):
        super().__init__()
        self.x = self.input("x", (1, width))

    def op(self, op, *inputs, width=None, name=None):
        shape = (1, width or self.shapes[inputs[0]][1])
        if op in ("FULLY_CONNECTED", "BATCH_MATMUL", "RNN"):
            inputs = (*inputs, self.tensor("", (shape[1], self.shapes[inputs[0]][1]), data=b"\1"))
        return self.add(op, inputs, [self.tensor(f"t{len(self.operators)}" if name is None else name, shape)])

    def dense(self, x, width=None, name=None):
        return self.op("FULLY_CONNECTED", x, width=width, name=name)

    def mapping(self, *outputs):
        """As a compiler would place it that starts a region after each trip to the host."""
        self.outputs = outputs
        source, trips, matches = formats.read(Input("net.tflite", self.bytes())), {}, {}
        for node in source:
            is_on_host = node.op in ON_THE_HOST
            steps = [
                trips[each] + (is_on_host and each in matches and each.op not in ON_THE_HOST) for each in node.operands
            ]
            trips[node] = max(steps, default=0)
            if node.kind == "operator":
                place = ON_HOST if is_on_host else Placement("npu", f"npu#{trips[node]}", None, None)
                matches[node] = Match("tracked", (place,))
        return Mapping(source, source, matches)


def cut_of(mapping):
    return find_cut(
        mapping.source, dict(zip(mapping.source.operators, assemble(mapping).operators, strict=True)), "npu"
    )


def decoder(net, x):
    for op in ("SIN", "RELU", "COS", "RELU", "SIN"):
        x = net.op(op, x)
    return x


def test_one_cut_replaces_the_findings_that_it_settles():
    net = Net()
    trunk = net.dense(net.op("SIN", net.x, name="scaled"))
    heads = [net.dense(trunk, 8, name) for name in ("heat", "")]
    (finding,) = analyse(net.mapping(net.op("ADD", decoder(net, heads[0]), heads[1]))).findings
    assert (finding.code, set(finding.also)) == ("cut", {"host-island", "tiny-region"})
    assert (finding.tensors.inputs, finding.tensors.outputs) == (["scaled"], ["heat", "%3"])
    assert (finding.gain.regions, finding.causes) == (3, (0, 4, 6, 8))
    assert "100% of the MACs, from scaled (%0) to heat (%2), %3 (80 B across)" in finding.message


def test_no_cut_is_advised_through_the_middle_of_the_work():
    net = Net()
    findings = analyse(net.mapping(net.dense(decoder(net, net.dense(net.x))))).findings
    assert findings and "cut" not in {finding.code for finding in findings}


def test_a_single_island_keeps_its_finding():
    net = Net(1024)
    report = analyse(net.mapping(net.dense(net.op("SIN", net.dense(net.x)), 4)))
    assert [finding.code for finding in report.findings] == ["host-island"]


def test_branches_with_different_numbers_of_fallbacks_share_the_region():
    net = Net()
    late = net.dense(net.op("SIN", net.op("RELU", net.x)))
    early = net.op("RELU", net.op("COS", net.dense(net.x)))
    cut = cut_of(net.mapping(late, early))
    assert [node.op for node in cut.region] == ["FULLY_CONNECTED"] * 2


def test_state_is_not_split():
    net = Net()
    handle = net.add("VAR_HANDLE", [], [net.tensor("state", (), "resource")])
    y = net.dense(net.op("ADD", net.x, net.add("READ_VARIABLE", [handle], [net.tensor("old", (1, 64))])))
    net.add("ASSIGN_VARIABLE", [handle, y], [])
    assert cut_of(net.mapping(y)) is None


@pytest.mark.parametrize("seed", range(60))
def test_no_other_cut_has_more_macs(seed):
    rng, net = random.Random(seed), Net(8)
    values = [net.x]
    for _ in range(8):
        op = rng.choice(["FULLY_CONNECTED", "FULLY_CONNECTED", "ADD", "SIN", "GATHER"])
        operands = rng.choices(values[-4:], k=2 if op in ("ADD", "GATHER") else 1)
        values.append(net.op(op, *operands, width=rng.choice([2, 8, 32])))
    mapping = net.mapping(*values[1:])
    nodes, macs = mapping.source.operators, [each.macs for each in assemble(mapping).operators]
    edges = [
        (nodes.index(operand), at) for at, node in enumerate(nodes) for operand in node.operands if operand in nodes
    ]
    choices = itertools.product(*[(0, 2) if node.op in ON_THE_HOST else (0, 1, 2) for node in nodes])
    valid = [parts for parts in choices if all(parts[first] <= parts[second] for first, second in edges)]
    cut = cut_of(mapping)
    assert tuple((node in cut.region) + 2 * (node in cut.after) for node in nodes) in valid
    assert cut.macs == max(sum(each for each, part in zip(macs, parts, strict=True) if part == 1) for parts in valid)


def test_a_light_operator_returns_to_the_host_if_more_bytes_would_cross_than_it_computes():
    net = Net()
    head = net.dense(net.x, 8, "head")
    widened = [
        net.add("CAST", [head], [net.tensor("wide", (1, 8), "int32")]),
        net.op("RELU", net.dense(net.x, 8), name="kept"),
    ]
    cut = cut_of(net.mapping(*(net.op("SIN", each) for each in widened)))
    assert [value.name for value in cut.leaving] == ["head", "kept"]


@pytest.mark.parametrize(
    ("islands", "adds_up", "words"),
    [
        ([["SIN", "SIN", "COS"], ["COS"]], True, "It shares %3 with 1 other finding, and the gains add up."),
        ([["BATCH_MATMUL", "RNN"]], False, "the gains do not add up: together, 1 region instead of 2."),
        ([["SIN"], ["COS"]], None, "less moved."),
    ],
)
def test_findings_that_share_operators_say_whether_their_gains_add_up(islands, adds_up, words):
    net = Net()
    x = net.dense(net.x)
    for ops in islands:
        for op in ops:
            x = net.op(op, x)
        x = net.dense(x)
    findings = analyse(net.mapping(x)).findings
    assert [finding.adds_up for finding in findings] == [adds_up] * 2
    assert all(finding.message.endswith(words) for finding in findings)
