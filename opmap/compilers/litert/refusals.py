"""The reasons that the GPU and NNAPI delegates log. They name an operator's type, never the operator."""

import re
from collections import Counter
from collections.abc import Hashable, Iterator, Set
from typing import NamedTuple

from opmap.compilers.litert.delegates import GPUS
from opmap.compilers.litert.nodes import other_model
from opmap.formats.tflite.schema import BUILTINS
from opmap.graph import Node
from opmap.graph.analyses import grouped, producer
from opmap.inputs import Input
from opmap.mapping import Mapping, Refusal, Wording
from opmap.wording import count, shorten

# The GPU delegate lists each pair of a type and a reason once, between these two lines.
_GPU_START = re.compile(r"(?:Following|Next) operations are not supported by GPU delegate")
_GPU_END = re.compile(r"(No|\d{1,9}) operations will run on the GPU,\s+and (?:the remaining|all) (\d{1,9})")
_GPU_LINE = re.compile(r"(?<![\w/])(?:(?:CUSTOM|DELEGATE) (\S{1,200})|([A-Z][A-Z\d_]+))(?=:(?: |$))")
_LONGEST_LIST = 2**15  # in characters
# NNAPI prints a line for each check that a node fails, if it was built with NNAPI_VERBOSE_VALIDATION.
_NNAPI_MARK = "refused by NNAPI delegate"
_NNAPI_LINE = re.compile(rf"Operator (\S{{1,200}}) \(v\d{{1,9}}\) {_NNAPI_MARK}: *(.*)")
_NAMED_BY_TYPE = BUILTINS - {"STABLEHLO_COMPOSITE"}  # a composite may be inlined, or go by its own name
_NO_DETAIL = "not supported by the delegate"
_WORDING: Wording = {
    "no kernel": r"^Operation is not supported|^Unsupported operation type|^Not supported (?:custom )?op\b",
    "sizes": r"dynamic|unspecified dim",
    "other": r"version (?:supported|different)|op(?:erator)? version|type/shape",
    "type": r"\btypes?\b|float|u?int\d|bool|quanti[sz]|cast case",
    "attribute": r"stride|kernel|filter|pad|dilat|ax[ie]s|batch|dim|shape|\brank|\dD\b|const|runtime|mask|activation",
}


class Listing(NamedTuple):
    """What one delegate refused as it was applied."""

    targets: Set[str]
    reasons: list[tuple[str, str]]  # each with its operator's type
    unread: list[str]  # lines
    counts: tuple[int, int] | None = None  # the nodes that it took, and all that it was offered


def read(text: str) -> list[Listing]:
    listings = [_gpu_listing(part[:_LONGEST_LIST]) for part in _GPU_START.split(text)[1:]]
    if _NNAPI_MARK in text:
        lines = {at: line for at, line in enumerate(text.split("\n")) if _NNAPI_MARK in line}
        found = {at: each for at, line in lines.items() if (each := _NNAPI_LINE.search(line))}
        reasons = [(each[1], each[2]) for each in found.values()]
        listings.append(Listing({"nnapi"}, reasons, [line for at, line in lines.items() if at not in found]))
    return listings


def _gpu_listing(text: str) -> Listing:
    """Android cuts a long message short. A list that has no last line ends at the first line that is no reason."""
    end = _GPU_END.search(text)
    lines = text[: end.start()].split("\n")[1:-1] if end else text.split("\n")[1:]
    reasons, unread = [], []
    for line in filter(str.strip, lines):
        if named := next((each for each in _GPU_LINE.finditer(line) if each[1] or each[2] in BUILTINS), None):
            reasons.append((named[1] or named[2], line[named.end() + 1 :]))
        elif end:
            unread.append(line)
        else:
            break
    taken = int(end[1].replace("No", "0")) if end else 0
    return Listing(GPUS, reasons, unread, (taken, taken + int(end[2])) if end else None)


def explain(mapping: Mapping, given: Input, text: str) -> None:
    """Attribute the reasons of the listings that fit the model. One that stays in doubt becomes a note."""
    by_type = grouped(mapping.source.operators, lambda node: node.op)
    listings = read(text)
    foreign = [[op for op, _ in listing.reasons if op in BUILTINS and op not in by_type] for listing in listings]
    if listings and all(foreign):
        raise other_model(given, mapping.source, f"a delegate refuses {foreign[0][0]}, and the model has none")
    for listing in [listing for listing, absent in zip(listings, foreign, strict=True) if not absent]:
        for line in listing.unread[:1]:
            mapping.record.warnings.append(
                f"{given.name}: a delegate's reason was not understood: {shorten(line.strip(), 96)}"
            )
        for op, lines in grouped(listing.reasons, lambda line: line[0]).items():
            if op in by_type:
                texts = Counter(text.strip().rstrip(".") or _NO_DETAIL for _, text in lines)
                _attribute(mapping, listing, by_type[op], texts)
        if listing.counts and listing.counts[0] and not listing.unread and len(mapping.source.outputs) == 1:
            _add_knock_ons(mapping, listing)


def _add_knock_ons(mapping: Mapping, listing: Listing) -> None:
    """The GPU delegate supports every operator of a type that its whole list lacks."""
    refused = {op for op, _ in listing.reasons}
    if any(_is_on(mapping, node, GPUS) for node in mapping.matches):
        for node in mapping.matches:
            if node.op in _NAMED_BY_TYPE and node.op not in refused and not _is_on(mapping, node, GPUS):
                mapping.record.knock_ons[node] = "the GPU delegate supports it, but takes only its largest partition"


def _attribute(mapping: Mapping, listing: Listing, nodes: list[Node], texts: Counter[str]) -> None:
    """Give the reasons for one type to its operators. Some that the delegate left may be supported, but cut off."""
    left = [node for node in nodes if not _is_on(mapping, node, listing.targets)]
    found: dict[Node, list[Refusal]] = {}
    for text, times in texts.items():
        refusal = Refusal.classify(text, _WORDING)
        if text == _NO_DETAIL and (weights := list(filter(_widens_weights, left))):
            refusal, refused = Refusal(text, "on purpose"), weights
        elif refusal.kind == "no kernel" or times == len(left) or len(set(map(_signature, left))) == 1:
            refused = left
        else:
            refused = list(_surely_refused(mapping, listing, left)) if len(texts) == 1 else []
            if len(refused) < len(left):
                mapping.record.notes.append(
                    f"Unattributed reason for some of {count(len(left), f'{left[0].op} operator')}: {text}"
                )
        for node in refused:
            found.setdefault(node, []).append(refusal)
    for node, refusals in found.items():
        mapping.record.reasons[node] = Refusal("; ".join(each.text for each in refusals), refusals[0].kind)


def _surely_refused(mapping: Mapping, listing: Listing, nodes: list[Node]) -> Iterator[Node]:
    """A supported node that reads only a region's results would have joined it. Its like get the same verdict."""

    def follows_region(node: Node) -> bool:
        producers = [other for other in map(producer, node.operands) if other.kind == "operator"]
        return bool(producers) and all(_is_on(mapping, other, listing.targets) for other in producers)

    took_none = listing.counts is not None and listing.counts[0] == 0
    refused = {_signature(node) for node in nodes if took_none or follows_region(node)}
    return (node for node in nodes if _signature(node) in refused)


def _is_on(mapping: Mapping, node: Node, targets: Set[str]) -> bool:
    return node in mapping.matches and mapping.matches[node].placements[0].target in targets


def _signature(node: Node) -> Hashable:
    """What a delegate's verdict depends on. A small constant's `op` is its value."""
    operands = tuple((each.type, each.op if each.kind == "constant" else None) for each in node.operands)
    return node.type, tuple(node.attrs.items()), operands


def _widens_weights(node: Node) -> bool:
    """The GPU delegate reads float16 weights itself, and leaves their DEQUANTIZE for any reader on the CPU."""
    return node.op == "DEQUANTIZE" and all(
        each.kind == "constant" and each.type and each.type.dtype == "float16" for each in node.operands
    )
