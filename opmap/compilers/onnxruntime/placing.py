"""Placing the operators that no kernel of a listing is named after."""

from collections import Counter, defaultdict

from opmap.compilers.onnxruntime.fusions import CONVERSIONS
from opmap.compilers.onnxruntime.holders import Holders, is_exported, is_helper
from opmap.compilers.onnxruntime.kernels import Listing
from opmap.compilers.onnxruntime.names import stem
from opmap.compilers.onnxruntime.optimiser import COPIED, predict_rewrites, remove_absent
from opmap.formats.onnx.graph import MAIN, OnnxGraph
from opmap.graph import ON_HOST, Node, Placement
from opmap.graph.analyses import ValueNumbers, live_values, producer
from opmap.mapping import Mapping, Match, Mismatch
from opmap.matching.boundary.claims import Rewrites
from opmap.matching.regions import settle_regions
from opmap.wording import shorten


class Placer:
    """An operator is placed as far as all its possible holders agree."""

    def __init__(
        self, mapping: Mapping, listing: Listing, holders: Holders, rewrites: Rewrites, known: dict[Node, Match]
    ) -> None:
        self.mapping, self.listing, self.holders, self.rewrites, self.known = mapping, listing, holders, rewrites, known
        self.kernels, self.matches = list(mapping.partitioned), mapping.matches
        self.opaque = {kernel.placement for kernel in listing.kernels if kernel.is_opaque}
        self.opaque.update(filter(None, [listing.omitted_provider]))  # its nodes are not listed either
        self.added = [at for at, kernel in enumerate(listing.kernels) if not holders.named[at] and is_helper(kernel)]
        self.helpers = {(self.kernels[at].op, self.kernels[at].placement) for at in self.added}
        self.fallbacks = self._float16_fallbacks() if listing.omits_float16 else set()
        self.doubted: set[Node] = set()
        self.incomplete: set[int] = set()  # kernels that may hold more than they are given

    def place(self, source: OnnxGraph) -> list[Node]:
        """Returns the operators whose work no kernel can be doing."""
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
        unlisted = self._find_unlisted([node for node in loose if node not in passing])
        self._note_mismatches(unlisted)
        self._group()
        regions = {kernel.placement for kernel in self.kernels if kernel.placement.region}
        for target, number in Counter(placement.target for placement in regions).items():
            settle_regions(mapping, target, number)
        mapping.inserted = [self.kernels[at] for at in self.added if not self.kernels[at].placement.region]
        return unlisted

    def _float16_fallbacks(self) -> set[Node]:
        """The unlisted float16 operators that can be on the host: not those between two nodes of one region."""
        source, loose = self.mapping.source, self.holders.loose
        before, after = defaultdict[Node, set[Placement]](set), defaultdict[Node, set[Placement]](set)
        for regions, order, neighbours in (
            (before, source.operators, self.holders.operands),
            (after, source.operators[::-1], self.holders.users),
        ):
            for node in order:
                if node in loose:
                    regions[node].update(*[regions[other] for other in neighbours[node]])
                else:
                    regions[node].update(place for place in self.matches[node].placements if place.region)
        halves = [n for n in loose if any(value.type and value.type.dtype == "float16" for value in (n, *n.operands))]
        return {node for node in halves if before[node].isdisjoint(after[node])}

    def _place(self, node: Node, may_vanish: bool) -> None:
        found = sorted(self.holders.possible.get(node, ()))
        places = {self.kernels[at].placement for at in found}
        if node not in self.holders.listed and not may_vanish:
            places |= self.opaque
            if node in self.fallbacks and (self.listing.omitted_provider or not found):
                places.add(ON_HOST)
        elif node not in self.holders.listed:
            places |= self._places_of_neighbours(node)
            if self._is_folded_size(node, places):
                self.matches[node] = Match("inferred", note="no kernel needs the size that it computes")
                return
            if node.op == "Transpose" and places == {ON_HOST} and not found:  # the host's may be for another layout
                places = set()
            if not places and self.opaque:  # it is gone, or makes a region by itself
                self.doubted.add(node)
        self._match_among(node, found, places)

    def _places_of_neighbours(self, node: Node) -> set[Placement]:
        """Return the places of an operator's neighbours that could hold it without naming it in the listing."""
        after, around = self._around(node)
        places = {placement for placement in around if (node.op, placement) in self.helpers}
        places |= self.opaque & (after if node in self.rewrites.of_shapes else around)
        if node.op in self.mapping.source.rules.shape_readers and after:
            places.update(filter(None, [self.listing.omitted_provider]))
        return places

    def _match_among(self, node: Node, found: list[int], places: set[Placement]) -> None:
        """Match an operator as closely as its possible kernels and places agree: to a kernel, a region or a target."""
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

    def _is_folded_size(self, node: Node, places: set[Placement]) -> bool:
        """A GPU provider leaves arithmetic on sizes to the CPU, whose nodes are listed. It runs only the Shape."""
        omitted = self.listing.omitted_provider
        if not omitted or node not in self.rewrites.of_shapes or places - {omitted}:
            return False
        return node.op not in self.mapping.source.rules.shape_readers or not places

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

    def _find_unlisted(self, working: list[Node]) -> list[Node]:
        """An operator may have been merged with one that differed from it only by conversions, which then cancelled."""
        numbers: dict[Node, int] = {}
        table = ValueNumbers()
        for node in self.mapping.source:
            operands = [numbers[operand] for operand in node.operands]
            is_conversion = operands and (node.op in CONVERSIONS or node in self.rewrites.identities)
            key = (node.op, *operands) if operands else self.rewrites.number(node)
            numbers[node] = operands[0] if is_conversion else table[key]
        listed = {numbers[node] for node, found in self.matches.items() if found.placements}
        lacking = [node for node in working if node not in self.matches and node not in self.doubted]
        return [node for node in lacking if numbers[node] not in listed and node.function == MAIN]

    def _note_mismatches(self, unlisted: list[Node]) -> None:
        """A kernel that the model lacks contradicts it, and so does a working operator that the assignment lacks.

        A log or profile follows the providers' own rewrites, of which an unknown one may have removed an operator.
        """
        named = {node.name: node for node in unlisted if node.name}
        for kernel in filter(is_exported, self.holders.unexplained):
            if node := named.get(stem(kernel.name)):
                mismatch = Mismatch(f"the runtime has {kernel.op} in place of {describe(node)}", (node,))
            else:
                mismatch = Mismatch(f"only the runtime has {kernel.op} '{shorten(kernel.name)}'")
            self.mapping.mismatches.append(mismatch)
        refuted = self.mapping.refuted()
        for node in unlisted if self.listing.is_assignment and not self.listing.may_omit else ():
            if node not in refuted and node.op not in self.mapping.source.rules.removable:
                self.mapping.mismatches.append(Mismatch("the runtime's assignment has no node for it", (node,)))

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


def note_unlisted(mapping: Mapping, unlisted: list[Node]) -> None:
    """Say why these operators are unknown, unless a mismatch does."""
    refuted = mapping.refuted()
    if left := [node for node in unlisted if node not in refuted]:
        others = f", nor {len(left) - 1:,} more" if left[1:] else ""
        mapping.record.notes.append(
            f"The runtime lists no node for {describe(left[0])}{others}. "
            "Either its optimiser removed it, or the model has been edited since."
        )
