"""Placements that Relay gives by markers between operators: devices, and regions annotated but not yet outlined."""

import re
from collections.abc import Callable
from functools import cache
from typing import Any

import msgspec

from opmap.formats.relay.modules import Module
from opmap.graph import HOST, Graph, Node, Placement

# DLPack's device types, for a device that names no target.
_DEVICE_TYPES = {1: "cpu", 2: "cuda", 4: "opencl", 7: "vulkan", 8: "metal", 10: "rocm", 14: "hexagon", 16: "hexagon"}
_HOST_KINDS = ("llvm", "c", "cpu")
_KIND = re.compile(r"kind='([^']+)'")
_HOST_KIND = re.compile(r"host=Target\([^()]*?kind='([^']+)'")
_DEVICE_TYPE = re.compile(r"(?:^|device_type=)(\d{1,4})\b")
_HIDDEN = re.compile(r"meta\[(VirtualDevice|SEScope)\]\[(\d{1,9})\]")
_DEVICE_MARKERS = ("on_device", "device_copy")
_REGION_MARKERS = ("annotation.compiler_begin", "annotation.compiler_end")


class _Metadata(msgspec.Struct):
    root: int
    nodes: list[dict[str, Any]]


def place_by_markers(graph: Graph, pinned: list[tuple[Node, str]], module: Module) -> None:
    """`pinned` holds the values that a function's header puts on a device."""
    markers = [node for node in graph if node.op in _DEVICE_MARKERS + _REGION_MARKERS and node.operands]
    annotated = [node for node in markers if node.op == _REGION_MARKERS[1]]
    _spread(graph, [(n.operands[0], n.attrs.get("compiler", "").strip('"')) for n in annotated], _REGION_MARKERS)
    for node in markers:
        for key, device in node.attrs.items():
            if key.endswith(("virtual_device", "se_scope", "dev_type", "device_type")):
                is_free = node.attrs.get("constrain_body") == "False"
                if not key.startswith("dst_") and not is_free:
                    pinned += [(operand, device) for operand in node.operands]
                if key.startswith("dst_") or node.attrs.get("constrain_result", node.attrs.get("is_fixed")) == "True":
                    pinned.append((node, device))
    reveal = _revealer(module)
    devices = {text: _HIDDEN.sub(reveal, text) for _, text in pinned}
    names = {text: _name(device) for text, device in devices.items()}
    hosts = [found[1] for found in map(_HOST_KIND.search, devices.values()) if found]
    graph.host = next(iter(hosts or [name for name in names.values() if name in _HOST_KINDS]), None)
    _spread(graph, [(node, names[text]) for node, text in pinned], _DEVICE_MARKERS)


def drop_device_annotations(graph: Graph) -> None:
    """`on_device` only tells where its operand is computed, so its users read that operand in its place."""
    annotations = [node for node in graph if node.kind == "operator" and node.op == "on_device"]
    if not annotations:
        return
    values: dict[Node, Node] = {}
    for node in annotations:
        node.kind = "structure"  # which it stays if it marks a tuple
        if len(node.operands) == 1:
            value = values[node] = values.get(node.operands[0], node.operands[0])
            value.type = value.type or node.type
    kept = [node for node in graph if node not in values]
    graph.remove_nodes_from(values)
    for node in kept:
        node.operands = [values.get(operand, operand) for operand in node.operands]
        graph.add(node)
    graph.outputs = {name: [values.get(node, node) for node in nodes] for name, nodes in graph.outputs.items()}


def _name(device: str) -> str:
    if kind := _KIND.search(device):
        return kind[1]
    number = _DEVICE_TYPE.search(device)
    return _DEVICE_TYPES.get(int(number[1]), f"device-{number[1]}") if number else ""


def _spread(graph: Graph, seeds: list[tuple[Node, str]], markers: tuple[str, ...]) -> None:
    """An operator shares its target with its operands and its consumers, unless a marker stands between."""
    targets = {node: target for node, target in seeds if target and node.kind != "constant"}
    if not targets:
        return
    reached = list(targets)
    for node in reached:  # grows
        before = () if node.op in markers else node.operands
        for other in (*before, *(consumer for consumer in graph.users(node) if consumer.op not in markers)):
            if other not in targets and other.kind != "constant":
                targets[other] = targets[node]
                reached.append(other)
    for node, target in targets.items():
        if node.placement.target == HOST and target != "default":
            node.placement = Placement(target, None, node.placement.composite, node.placement.group)


def _revealer(module: Module) -> Callable[[re.Match[str]], str]:
    """With its metadata shown, a dump keeps its devices there. The result spells one as the printer otherwise does."""

    @cache
    def metadata() -> _Metadata:
        return msgspec.json.decode(module.given.text[module.metadata], type=_Metadata)

    def follow(index: object, *path: str) -> Any:
        for key in path:
            index = metadata().nodes[int(str(index))].get("attrs", {}).get(key, 0)
        return index

    def reveal(found: re.Match[str]) -> str:
        try:
            root = metadata().nodes[metadata().root]
            device = metadata().nodes[root["data"][root["keys"].index(found[1])]]["data"][int(found[2])]
            kind, host = follow(device, "target", "kind", "name"), follow(device, "target", "host", "kind", "name")
            shown = f"device_type={follow(device, 'device_type_int')}" + (f", kind='{kind}'" if kind else "")
            return shown + (f", host=Target(kind='{host}')" if host else "")
        except (msgspec.DecodeError, LookupError, TypeError, ValueError, AttributeError, RecursionError) as error:
            cause = f"{found[0]} names a device in the #[metadata] section, which is missing or damaged"
            raise module.given.error(cause, module.given.text.find(found[0])) from error

    return reveal
