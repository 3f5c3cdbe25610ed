"""The finding that a cut would leave one region with nearly all the work. It replaces those that it solves.

A cut is worth a finding only if it saves two regions or solves two causes.
"""

from collections import Counter
from collections.abc import Sequence

from opmap.analysis.cuts import Cut, find_cut
from opmap.analysis.flow import Flow
from opmap.analysis.partitions import greedy
from opmap.analysis.problems import work
from opmap.analysis.units import guess_macs
from opmap.graph import Graph, Node
from opmap.graph.analyses import post_order, producer
from opmap.graph.vocabulary import total
from opmap.reports.model import CutTensors, Finding, Gain
from opmap.wording import cite, count, percent, quantity, shorten, size

_LEAST_SHARE = 0.95  # of the offloaded MACs: to return more to the host would itself be worth a finding
_LEAST_SHARE_OF_MODEL = 0.8
_HOPELESS_SHARE = 0.25  # if a greedy partitioner's largest region has less, no search is made
_MOST_TENSORS, _MOST_KINDS = 8, 4
_SETTLED_CODES = {"host-island", "tiny-region", "split-operator", "slow-operator", "dynamic-shape"}


def find_cut_finding(flow: Flow, source: Graph, findings: Sequence[Finding]) -> tuple[Finding, list[Finding]] | None:
    """The finding, and those of `findings` that it settles.

    One island is better fixed than cut off, so a cut must save two regions, or settle two causes.
    """
    report, target = flow.report, flow.first_choice
    regions = [region for region in report.regions if region.target == target]
    candidates = [each for each in findings if _SETTLED_CODES.issuperset((each.code, *each.also))]
    if not (target and source.rules.tensor_name and candidates) or len(regions) < 2:
        return None
    stages = Counter[int]()
    for at, stage in greedy(flow, flow.targets, target).items():
        stages[stage] += work(flow, at)
    if max(stages.values(), default=0) <= _HOPELESS_SHARE * stages.total():
        return None
    placed = dict(zip(source.operators, report.operators, strict=True))
    macs = [guess_macs(source, node, each) if each.status != "removed" else 0 for node, each in placed.items()]
    offloaded = sum(each for each, place in zip(macs, flow.targets, strict=True) if place == target)
    least = max(_LEAST_SHARE * offloaded, _LEAST_SHARE_OF_MODEL * sum(macs), 1)
    if not (cut := find_cut(source, placed, target, least)):
        return None
    index = {node: at for at, node in enumerate(source.operators)}
    if any(value.kind != "input" and not flow.reads[index[producer(value)]] for value in cut.entering):
        return None  # weights that the host computes are better stored than passed in
    inside, outside = {index[node] for node in cut.region}, [index[node] for node in (*cut.before, *cut.after)]
    settled = [each for each in candidates if each.code == "tiny-region" or inside.isdisjoint(each.causes)]
    if not settled or (len(regions) == 2 and sum(each.code != "tiny-region" for each in settled) < 2):
        return None

    position = {node: at for at, node in enumerate(source)}
    across = flow.size(position[value] for value in (*cut.entering, *cut.leaving))
    now = total([crossing for region in regions for crossing in (region.bytes_in, region.bytes_out)])
    gain = Gain(len(regions) - 1, None if now is None or across is None else now - across, 0)
    returned = [at for at in outside if flow.targets[at] == target]
    causes = sorted({at for each in settled for at in each.causes if flow.targets[at] != target})
    indices = sorted({*returned, *(at for each in settled for at in each.indices)} - inside)
    kinds = list(dict.fromkeys(shorten(report.operators[at].op) for at in causes))
    is_exact = all(each.macs is not None for each in report.operators if source.rules.macs.known(each.op))
    message = (
        f"Cut the model, so that {target} runs one region with {'about ' * (not is_exact)}"
        f"{percent(cut.macs, sum(macs))} of the MACs, from {_listed(source, cut.entering)} to "
        f"{_listed(source, cut.leaving)}{f' ({size(across)} across)' * (across is not None)}. "
        f"{_host_parts(flow, cut, returned, index)} This solves {count(len(settled), 'finding')}"
        f"{f', on {_first(kinds, _MOST_KINDS)}' * bool(kinds)}. Estimated gain: 1 region instead of {len(regions):,}"
        f"{f', {size(gain.bytes)} less moved' * ((gain.bytes or 0) > 0)}. `opmap fix --cut` writes the parts."
    )
    finding = Finding("cut", message, (), tuple(indices), tuple(causes), gain)
    finding.also = tuple(dict.fromkeys(code for each in settled for code in (each.code, *each.also)))
    finding.tensors = CutTensors(*([_name(source, value) for value in side] for side in (cut.entering, cut.leaving)))
    return finding, settled


def _host_parts(flow: Flow, cut: Cut, returned: list[int], index: dict[Node, int]) -> str:
    copied = {index[node] for node in cut.copied if flow.reads[index[node]]}

    def with_copies(part: list[Node]) -> int:
        return len(post_order([index[node] for node in part], lambda at: [*copied.intersection(flow.producers[at])]))

    parts = [(with_copies(part), where) for part, where in ((cut.before, "before"), (cut.after, "after")) if part]
    sentence = "The host runs " + " and ".join(f"{count(number, 'operator')} {where} it" for number, where in parts)
    if not returned:
        return f"{sentence}."
    operators = [flow.report.operators[at] for at in returned]
    macs, cycles = total([each.macs for each in operators]), sum(each.cycles or 0 for each in operators)
    prices = [f"{quantity(macs)} MACs"] * bool(macs) + [f"{quantity(cycles)} cycles there"] * bool(cycles)
    price = f" ({', '.join(prices)})" if prices else ""
    return f"{sentence}, with {len(returned):,} that {flow.first_choice} runs now{price}."


def _name(source: Graph, value: Node) -> str:
    """A tensor's name in the file, or else as in the listing."""
    assert source.rules.tensor_name
    return source.rules.tensor_name(value) or _reference(value)


def _reference(value: Node) -> str:
    if value.kind == "input":
        return value.op
    return cite(producer(value).id) + (f".{value.op}" if value.kind == "projection" else "")


def _listed(source: Graph, values: list[Node]) -> str:
    """Each name with its producer, since a name may be too long to show, or be repeated."""
    pairs = [(_name(source, value), _reference(value)) for value in values]
    names = [shorten(name) + f" ({reference})" * (name != reference) for name, reference in pairs]
    return _first(names, _MOST_TENSORS) or "constants"


def _first(names: list[str], most: int) -> str:
    return ", ".join(names[:most]) + f" and {len(names) - most:,} more" * (len(names) > most)
