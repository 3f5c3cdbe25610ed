"""ONNX Runtime's log: its sessions, and where each placed its nodes.

QNN's lines from before release 1.19, and the line for a node that is on the CPU on purpose, follow the source only.
"""

import re
from dataclasses import dataclass
from functools import cached_property

from opmap.compilers.onnxruntime.kernels import Kernel, Listing, compiles, listed, on_provider
from opmap.compilers.onnxruntime.log_text import ENTRY, restore
from opmap.compilers.onnxruntime.verdicts import Verdicts
from opmap.errors import NoPlacementsError
from opmap.inputs import Input
from opmap.wording import count

_PLACED = re.compile(
    r"(?P<all>All nodes (?:have been )?placed on) \[(?P<sole>\w+)\](?:\. Number of nodes: (?P<total>\d{1,9}))?"
    r"|Node\(s\) placed on \[(?P<provider>\w+)\]\. Number of nodes: (?P<number>\d{1,9})"
    r"|Provider: \[(?P<early>\w+)\]: \[(?P<nodes>.*)\]"  # up to release 1.12
    r"|Node placements"
)
# A log's prefix may end in a bracket or a colon. A name is whatever the parentheses hold.
_KERNEL = re.compile(r"(?:^\s?|[\]:|>] |\s\s)([^\s()\[\]]+) \((.*)\)\s*$")
_OTHER_ENTRY = re.compile(r"onnxruntime:(?!.*VerifyEachNode)")
_EARLY_KERNEL = re.compile(r"([^\s(),]+) \((.*?)\), ")
_LEVEL = re.compile(r"graph_optimization_level:(\d)")
_COPY = re.compile(r"Add Memcpy(?:From|To)Host (?:after|before) (.+) for \w+")
_GRAPH_SIZE = re.compile(r"number of nodes in the graph: (\d{1,9})")  # as Core ML, NNAPI and QNN count them
_BEGUN = re.compile(r"Initializing session")
_HEADER = re.compile(
    r"VerifyEachNodeIsAssignedToAnEp\] +([^(\n]*(?:\(s\).*?)?\[\w+ExecutionProvider\].*)"
)  # in any wording
_VERBOSE_ENTRY = "[V:onnxruntime"


@dataclass
class Session:
    """A session's part of a log. One that fails, only compiles or is not verbose has no listing."""

    log: Input
    start: int  # in the log's text
    end: int
    listing: Listing | None = None
    total: int | None = None  # of its nodes, if it says only that one provider has them all

    @cached_property
    def text(self) -> str:
        return self.log.text[self.start : self.end]

    @cached_property
    def verdicts(self) -> Verdicts:
        return Verdicts(self.text)

    @property
    def is_alone(self) -> bool:
        """Whether all its lines are surely of one session."""
        return bool(self.listing) and len(_BEGUN.findall(self.text)) <= 1

    @property
    def nodes_offered(self) -> int:
        """The size of the largest graph that a compiling provider chose from, or 0."""
        return max(map(int, _GRAPH_SIZE.findall(self.text)), default=0)

    @property
    def copied_tensors(self) -> list[str]:
        """Those that a Memcpy node carries to or from the host."""
        return list(dict.fromkeys(_COPY.findall(self.text)))


def sessions(given: Input) -> list[Listing]:
    """The listing of each session that has one."""
    return [session.listing for session in read(given) if session.listing]


def read(given: Input) -> list[Session]:
    """Split a log into its sessions. Raise if a listing is cut short or is not understood."""
    given = restore(given)
    found, begun = _read_listings(given), [entry.start() for entry in _BEGUN.finditer(given.text)]
    if not found:
        return [whole(given)]
    unlisted, previous_end = [], 0
    for session in found:
        starts = [start for start in begun if previous_end <= start < session.end]
        if begun and not starts and previous_end:  # threads built them at the same time, so their lines are mixed
            for each in found:
                each.start, each.end = 0, len(given.text)
            return found
        session.start = starts[-1] if starts[1:] else previous_end
        unlisted += [Session(given, previous_end, session.start)] if starts[1:] else []
        previous_end = session.end
    if begun and begun[-1] >= previous_end:
        unlisted.append(Session(given, previous_end, len(given.text)))
    else:
        found[-1].end = len(given.text)
    return sorted(found + unlisted, key=lambda session: session.start)


def whole(given: Input) -> Session:
    """All of a log, without its listings."""
    given = restore(given)
    return Session(given, 0, len(given.text))


def why_no_placements(given: Input) -> NoPlacementsError | None:
    """The error for a log in which no session has a listing. None if it is not ONNX Runtime's."""
    text = restore(given).text
    if not ENTRY.search(text):
        return None
    if _VERBOSE_ENTRY in text:
        cause = "that lists no node placements; give all of it, from a full build's session with log_severity_level=0"
    else:
        cause = "that is not verbose, so it lists no nodes; set log_severity_level=0 in the session's options"
    return NoPlacementsError(f"{given.name}: is an ONNX Runtime log {cause}")


def _read_listings(given: Input) -> list[Session]:
    """A session for each listing, which ends at that listing's last header."""
    text, found = given.text, list[Session]()
    providers: set[str] = set()
    for header in _PLACED.finditer(text):
        provider = header["sole"] or header["provider"] or header["early"]
        if not provider or header["all"] or provider in providers:
            providers = set()
        if not provider:
            continue
        if not providers:
            levels = _LEVEL.findall(text, found[-1].end if found else 0, header.start())
            listing = Listing(is_optimised=levels[-1:] != ["0"])
            found.append(Session(given, 0, 0, listing))
        found[-1].end = header.end()
        if not header["all"]:
            providers.add(provider)
            nodes = _EARLY_KERNEL.findall(header["nodes"]) if header["early"] else _nodes(given, header)
            listing.kernels += [listed(name, op, provider) for op, name in nodes]
        elif header["total"] == "1" and compiles(provider):
            listing.kernels.append(Kernel(provider, provider, on_provider(provider), is_opaque=True))
        else:
            listing.everything_on = on_provider(provider)
            found[-1].total = int(header["total"]) if header["total"] else None
    for entry in _HEADER.finditer(text):
        if not _PLACED.search(entry[1]):
            raise given.error("this line of the node placements is not understood", entry.start(1))
    for kernels in [session.listing.kernels for session in found if session.listing]:
        if len(kernels) > 1 and len({kernel.placement for kernel in kernels}) == 1:
            raise given.error("lists the nodes of only one of the session's providers; give the whole log")
    return found


def _nodes(given: Input, header: re.Match[str]) -> list[tuple[str, str]]:
    """The lines after a provider's header, among those of other threads."""
    text, wanted, nodes = given.text, int(header["number"]), list[tuple[str, str]]()
    end = text.find("\n", header.end())
    while len(nodes) < wanted and end >= 0:
        start, end = end + 1, text.find("\n", end + 1)
        line = text[start : end if end >= 0 else None]
        if _PLACED.search(line):
            break
        if not _OTHER_ENTRY.search(line[:1000]) and (node := _KERNEL.search(line[:4000])):
            nodes.append((node[1], node[2]))
    if len(nodes) < wanted:
        cause = f"lists {len(nodes):,} of the {count(wanted, 'node')} on {header['provider']}"
        raise given.error(f"{cause}; give the whole log, with its lines not wrapped", header.start())
    return nodes
