"""Placing a model's operators from the names in a listing of kernels, without the optimised graph."""

from collections import Counter, defaultdict

from opmap.compilers.onnxruntime.fusions import CONVERSIONS, HELPERS
from opmap.compilers.onnxruntime.holders import Holders, is_helper, named_after
from opmap.compilers.onnxruntime.kernels import Kernel, Listing, numbered_regions
from opmap.compilers.onnxruntime.names import stem
from opmap.compilers.onnxruntime.optimiser import COPIED, predict_rewrites, remove_absent
from opmap.formats.onnx.graph import MAIN, OnnxGraph
from opmap.graph import ON_HOST, Graph, Kind, Node, Placement
from opmap.graph.analyses import live_values, producer
from opmap.matching.boundary.claims import Rewrites
from opmap.matching.mapping import Mapping, Match, Mismatch
from opmap.matching.regions import settle_regions
from opmap.wording import shorten


class ListedGraph(Graph):
    """A node for each kernel of a listing, in its order, and no edges."""

    def __init__(self, listing: Listing, origin: str) -> None:
        super().__init__("onnx", origin)
        regions = numbered_regions(listing.kernels)
        for at, kernel in enumerate(listing.kernels):
            placement, name = regions.get(at, kernel.placement), kernel.name.partition("/duplicated")[0] or None
            kind: Kind = "opaque" if kernel.is_opaque else "operator"
            self.add(Node(kind, kernel.op, placement=placement, function=MAIN, id=str(at), line=at, name=name))
            self.lines.append(f"%{at} = {kernel.op}({kernel.name}) on {placement.region or placement.target}")


def difference(source: Graph, listing: Listing) -> str | None:
    """Why a listing cannot be of this model at all: most of the names that an exporter gave its nodes are not here."""
    pairs = list(zip(listing.kernels, named_after(source, listing.kernels), strict=True))
    foreign = [kernel for kernel, named in pairs if not named and _is_exported(kernel)]
    if len(foreign) <= sum(bool(named) for _, named in pairs):
        return None
    others = f", nor {len(foreign) - 1:,} more of its nodes" if foreign[1:] else ""
    return f"the model has no {foreign[0].op} named '{shorten(foreign[0].name)}'{others}"


def _is_exported(kernel: Kernel) -> bool:
    """The optimiser names its own nodes after their type, or after nothing."""
    name = stem(kernel.name)
    is_generated = name in ("", kernel.op, kernel.op.lower()) or name.startswith(("_", "fused")) or "_nchwc" in name
    return not (is_generated or kernel.is_opaque or kernel.op in HELPERS) and kernel.position is None


def match_names(source: Graph, listing: Listing, known: dict[Node, Match] | None = None) -> Mapping:
    """`known` are matches from a better record of the same session, whose targets narrow the choice."""
    assert isinstance(source, OnnxGraph)
    mapping = Mapping(source, ListedGraph(listing, source.origin), can_probe=True, fix_sizes="--dimension {name}=N")
    matches, named = mapping.matches, named_after(source, listing.kernels)
    holding = defaultdict[Node, list[Node]](list)
    for kernel, members in zip(mapping.partitioned, named, strict=True):
        for node in members:
            holding[node].append(kernel)
    matches.update({node: Match.onto("tracked", *kernels) for node, kernels in holding.items()})
    rewrites = predict_rewrites(source, set(matches))
    if listing.is_optimised:
        remove_absent(source, matches, rewrites)
    else:
        matches.update({n: Match("inferred") for n in source.operators if n.op == "Constant" or n in source.inlined})
    loose = {node: None for node in source.operators if node not in matches}
    if listing.everything_on:
        matches.update({node: Match("inferred", (listing.everything_on,)) for node in loose})
    else:
        _Placer(
            mapping, listing, Holders(source, rewrites, listing.kernels, named, loose), rewrites, known or {}
        ).place(source)
    return mapping


class _Placer:
    """Places each operator that no kernel is named after, as far as all its possible holders agree."""

    def __init__(
        self, mapping: Mapping, listing: Listing, holders: Holders, rewrites: Rewrites, known: dict[Node, Match]
    ) -> None:
        self.mapping, self.listing, self.holders, self.rewrites, self.known = mapping, listing, holders, rewrites, known
        self.kernels, self.matches = list(mapping.partitioned), mapping.matches
        self.opaque = {kernel.placement for kernel in listing.kernels if kernel.is_opaque}
        self.added = [at for at, kernel in enumerate(listing.kernels) if not holders.named[at] and is_helper(kernel)]
        self.helpers = {(self.kernels[at].op, self.kernels[at].placement) for at in self.added}
        self.doubted: set[Node] = set()
        self.incomplete: set[int] = set()  # kernels that may hold more than they are given

    def place(self, source: OnnxGraph) -> None:
        mapping, matches, loose = self.mapping, self.matches, list(self.holders.loose)
        # Conversions and sizes may be gone. They come last, since where they can be depends on their neighbours.
        passing = {node for node in loose if node.op in CONVERSIONS or node in self.rewrites.of_shapes}
        for node in [*(node for node in loose if node not in passing), *(n for n in reversed(loose) if n in passing)]:
            self._place(node, node in passing)
        for operator, inside in reversed(source.bodies.items()):
            if (found := matches.get(operator)) and found.placements and found.placements[0].region:
                matches.update({node: Match("inferred", found.placements) for node in inside if node not in matches})
        self._remove_rest(source, loose)
        self._recount_copies()
        self._note_mismatches([node for node in loose if node not in passing])
        self._group()
        regions = {kernel.placement for kernel in self.kernels if kernel.placement.region}
        for target, number in Counter(placement.target for placement in regions).items():
            settle_regions(mapping, target, number)
        mapping.inserted = [self.kernels[at] for at in self.added if not self.kernels[at].placement.region]

    def _place(self, node: Node, may_vanish: bool) -> None:
        found = sorted(self.holders.possible.get(node, ()))
        places = {self.kernels[at].placement for at in found}
        if node not in self.holders.listed and not may_vanish:
            places |= self.opaque
        elif node not in self.holders.listed:
            after, around = self._around(node)
            places.update(placement for placement in around if (node.op, placement) in self.helpers)
            places |= self.opaque & (after if node in self.rewrites.of_shapes else around)
            if node.op == "Transpose" and places == {ON_HOST} and not found:  # the host's may be for another layout
                places = set()
            if not places and self.opaque:  # it is gone, or makes a region by itself
                self.doubted.add(node)
        if node in self.known:
            targets = {placement.target for placement in self.known[node].placements}
            found = [at for at in found if self.kernels[at].placement.target in targets]
            places = {placement for placement in places if placement.target in targets}
        if len(found) == 1 and self.holders.named[found[0]] and places == {self.kernels[found[0]].placement}:
            self.matches[node] = Match.onto("inferred", self.kernels[found[0]])
            return
        self.incomplete.update(found)
        targets = {placement.target for placement in places}
        if len(targets) == 1:
            placement = places.pop() if len(places) == 1 else Placement(targets.pop(), None, None, None)
            self.matches[node] = Match("inferred", (placement,))
        elif targets:
            self.doubted.add(node)

    def _around(self, node: Node) -> tuple[set[Placement], set[Placement]]:
        """The placements of an operator's users, and those together with its operands'."""
        source = self.mapping.source
        users = [user for value in source.results(node) for user in source.users(value)]
        after, before = (
            {place for other in others if other in self.matches for place in self.matches[other].placements}
            for others in (users, map(producer, node.operands))
        )
        return after, after | before

    def _remove_rest(self, source: OnnxGraph, loose: list[Node]) -> None:
        matches = self.matches
        placed = {node for node, found in matches.items() if found.placements}
        ran = {MAIN} | {node.function for node in placed}  # a profile has nothing of a branch that was not taken
        self.doubted.update(node for node in loose if node.function not in ran)
        skipped = {node for node in loose if node.op in CONVERSIONS}
        remove_absent(source, matches, predict_rewrites(source, placed), skipped, self.doubted)
        sizes = self.rewrites.of_shapes - placed
        needed = live_values([*source.outputs[MAIN], *placed], lambda node: () if node in sizes else node.operands)
        for node in loose:
            if node not in matches and node not in needed and node not in self.doubted:
                matches[node] = Match("inferred", note="only its shape is used")

    def _recount_copies(self) -> None:
        """Each user has a copy of its own. Some lose their names, and those in an opaque region are not listed."""
        for node, found in list(self.matches.items()):
            lacks_some = node.op in COPIED and 0 < len(found.counterparts) < len(self.mapping.source.users(node))
            if lacks_some and not self._around(node)[0] <= set(found.placements):
                del self.matches[node]

    def _note_mismatches(self, working: list[Node]) -> None:
        for node in working:
            if node not in self.matches and node not in self.doubted and node.function == MAIN:
                self.mapping.mismatches.append(
                    Mismatch(f"the runtime lists no node that can be {describe(node)}", (node,))
                )
        for kernel in filter(_is_exported, self.holders.unexplained):
            self.mapping.mismatches.append(Mismatch(f"only the runtime has {kernel.op} '{shorten(kernel.name)}'"))

    def _group(self) -> None:
        """Not for the record of the assignment, which is made before providers fuse their nodes."""
        members = defaultdict[Node, list[Match]](list)
        for found in self.matches.values():
            if len(found.counterparts) == 1 and not self.listing.is_assignment:
                members[found.counterparts[0]].append(found)
        for at, kernel in enumerate(self.kernels):
            if len(members[kernel]) > 1 and at not in self.incomplete:
                for found in members[kernel]:
                    found.placements = (Placement(kernel.placement.target, None, kernel.op, at),)


def describe(node: Node) -> str:
    return f"{node.op} '{shorten(node.name)}'" if node.name else f"the {node.op} with index {node.id}"
