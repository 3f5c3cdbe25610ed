"""A mapping read backwards: the source operators in each kernel and region."""

from collections import defaultdict

from opmap.graph import Node
from opmap.mapping import Mapping


def region_members(mapping: Mapping) -> defaultdict[str | None, list[Node]]:
    """Return the source operators in each region, by the region's name."""
    members = defaultdict[str | None, list[Node]](list)
    for node, match in mapping.matches.items():
        for region in {placement.region for placement in match.placements} - {None}:
            members[region].append(node)
    return members


def kernel_members(mapping: Mapping) -> defaultdict[Node, list[Node]]:
    """Return the source operators in each operator or opaque region of the partitioned graph."""
    members = defaultdict[Node, list[Node]](list)
    for node, match in mapping.matches.items():
        holder = mapping.matches.get(match.folded_into, match) if match.folded_into else match
        for kernel in (match.counterparts or holder.counterparts) if match.placements else ():
            members[kernel].append(node)
    regions = region_members(mapping)
    for node in mapping.partitioned:
        if node.kind == "opaque" and node.placement.region:
            members[node] = regions[node.placement.region]
    return members
