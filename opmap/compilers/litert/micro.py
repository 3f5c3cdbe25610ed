"""TFLite Micro's profiler: an event for each operator as it runs, printed by `Log()` or `LogCsv()`."""

import codecs
import re
from statistics import fmean
from typing import NamedTuple

from opmap.compilers.litert.nodes import CALLS, FIRST, REGIONS, other_model, subgraphs
from opmap.formats.tflite.schema import BUILTINS
from opmap.graph import Graph, Node
from opmap.inputs import Input, decode
from opmap.mapping import Mapping, Measurement
from opmap.mapping.measurements import record_times
from opmap.matching.members import kernel_members
from opmap.wording import count

_TAG = r"(?<![\w.-])([A-Za-z][\w.-]{0,200})"
# Vendors' ports print a time in place of ticks.
_MICROSECONDS = {"ns": 1e-3, "us": 1, "µs": 1, "μs": 1, "microseconds": 1, "ms": 1e3, "milliseconds": 1e3}
_LINE = re.compile(rf"{_TAG} +took +(-?\d{{1,20}}(?:\.\d{{1,9}})?) *(ticks|cycles|{'|'.join(_MICROSECONDS)})\b")
_ANY_LINE = re.compile(rf"{_TAG} +took +\S.*\n")
_TICKS_LINE = re.compile(r" took -?\d{1,20} (?:ticks|cycles)")
# A spreadsheet may have quoted the cells, and grouped the digits.
_NEXT = r'[ "]{0,3}[,;\t] {0,3}'
_TICKS = r'"\d{1,3}(?:[,.]\d{3}){1,6}"|\d{1,3}(?:[ \xa0\u202f]\d{3}){1,6}|"?-?\d{1,20}(?=(?:\.0)?"? *(?:[,;\t]|$))'
_ROW = re.compile(rf'\d{_NEXT}"?{_TAG}{_NEXT}({_TICKS})', re.MULTILINE)
_HEADER = re.compile(rf'Event{_NEXT}"?Tag{_NEXT}"?Ticks', re.IGNORECASE)
_TOTALS = "Total ticks across all events with that tag"
_COUNTER = 2**32  # some releases print its unsigned differences as signed
_DEEPEST_CALL = 8


class _Event(NamedTuple):
    tag: str
    ticks: float  # or microseconds
    offset: int
    is_time: bool = False


def recognises(given: Input) -> bool:
    text = _as_text(given).text
    # Any program may log that something took 5 ms, so the tag must be an operator's.
    has_events = any(line[1] in BUILTINS or line[1] in REGIONS for line in _ANY_LINE.finditer(text))
    return has_events or bool(_HEADER.search(text) or _TICKS_LINE.search(text)) or _TOTALS in text


def _as_text(given: Input) -> Input:
    """A serial port gives stray NUL bytes when the board is reset. At the very start, they look like UTF-16."""
    if given.encoding and b"\0" not in given.data[:2]:
        return given
    data = decode(given.data).encode() if given.data[:2] == codecs.BOM_UTF16_LE else given.data[:]
    return Input(given.name, data.replace(b"\0", b""))


def measure(mapping: Mapping, given: Input) -> None:
    """The mean of each operator's ticks over the whole runs. If there are several, the first is a warm-up."""
    plan = _Plan(mapping.partitioned, _as_text(given))
    runs = plan.runs()
    runs = runs[1:] or runs
    if not any(map(any, runs)):
        raise given.error("every operator took 0 ticks: this port of TFLite Micro has no GetCurrentTimeTicks()")
    members, is_time = kernel_members(mapping), plan.events[0].is_time
    if odd := next((event for event in plan.events if event.is_time != is_time), None):
        raise plan.given.error("some operators are timed in ticks, and others in seconds", odd.offset)
    kernels = []
    for node, mean in zip(plan.nodes, map(fmean, zip(*runs, strict=True)), strict=True):
        microseconds, ticks = (mean, None) if is_time else (None, mean)
        kernels.append(Measurement(node.op, node.placement.target, microseconds, tuple(members[node]), ticks))
    record_times(mapping, given.name, kernels, len(runs))


def _event(found: re.Match[str]) -> _Event:
    if found.re is _LINE and found[3] in _MICROSECONDS:
        return _Event(found[1], float(found[2]) % _COUNTER * _MICROSECONDS[found[3]], found.start(), is_time=True)
    ticks = float(found[2]) if found.re is _LINE else int(re.sub(r"[^\d-]", "", found[2]))
    return _Event(found[1], ticks if ticks >= 0 else ticks % _COUNTER, found.start())


def _events(given: Input) -> list[_Event]:
    """A program may print the same events in both forms, so only one is read."""
    text, header = given.text, _HEADER.search(given.text)
    printouts: list[list[_Event]] = []
    end = 0
    for found in _ROW.finditer(text, header.end()) if header else _LINE.finditer(text):
        if not printouts or text.count("\n", end, found.start()) > 1:
            printouts.append([])
        printouts[-1].append(_event(found))
        end = found.end()
    for line in () if header else _ANY_LINE.finditer(text):
        if line[1] in BUILTINS and not _LINE.match(line[0]):
            raise given.error(f"the time of {line[1]} was not understood; expected ticks, us or ms", line.start())
    if not printouts and _TOTALS in text:
        raise given.error("has only the totals by tag; print each event with MicroProfiler's Log() or LogCsv()")
    # Without ClearEvents(), each printout starts with all of the one before.
    return [
        event
        for printout, following in zip(printouts, [*printouts[1:], []], strict=False)
        if len(following) <= len(printout) or any(a[:2] != b[:2] for a, b in zip(printout, following, strict=False))
        for event in printout
    ]


class _Plan:
    """The operators in the order in which the interpreter runs them, laid over the events."""

    def __init__(self, graph: Graph, given: Input) -> None:
        self.graph, self.given, self.subgraphs = graph, given, subgraphs(graph)
        self.nodes = self.subgraphs[FIRST]
        known = BUILTINS.union(REGIONS, [node.op for nodes in self.subgraphs.values() for node in nodes])
        self.events = [event for event in _events(given) if event.tag in known]  # a program may add its own

    def runs(self) -> list[list[float]]:
        """The ticks of each run, by operator."""
        if not self.events or not self.nodes:
            raise other_model(self.given, self.graph, "none of its events is an operator of the model")
        at, runs = self._start(), []
        is_cut = at > 0
        while at < len(self.events):
            ticks, at = self._follow(self.nodes, at)
            if len(ticks) == len(self.nodes):
                runs.append(ticks)
            elif at < len(self.events):
                node, event = self.nodes[len(ticks)], self.events[at]
                line = self.given.text.count("\n", 0, event.offset) + 1
                cause = f"line {line:,} has {event.tag} where the model runs {node.op} (%{node.id})"
                raise other_model(self.given, self.graph, cause + self._advice())
            else:
                is_cut = True
        # A capture of a serial port may start or end within a run, but one run and a part may be a longer model's.
        if is_cut and len(runs) < 2:
            cause = f"its {count(len(self.events), 'event')} are not whole runs of {count(len(self.nodes), 'operator')}"
            raise other_model(self.given, self.graph, cause + self._advice())
        return runs

    def _start(self) -> int:
        """How many events are the end of a run."""
        tags, ops = [event.tag for event in self.events[: 2 * len(self.nodes)]], [node.op for node in self.nodes]
        starts = (at for at in range(1, len(ops)) if tags[at : at + 1] == ops[:1] and tags[:at] == ops[-at:])
        is_whole = len(self._follow(self.nodes, 0)[0]) == len(ops)
        return 0 if is_whole else next((at for at in starts if tags[at : at + len(ops)] == ops), 0)

    def _follow(self, nodes: list[Node], at: int, depth: int = 0) -> tuple[list[float], int]:
        """The ticks of as many of the nodes as the events follow from a place on, and the place where that ends."""
        ticks: list[float] = []
        for node in nodes:
            if at == len(self.events) or self.events[at].tag != node.op:
                break
            ticks.append(self.events[at].ticks)
            at = self._after_callees(node, at, depth) if node.op in CALLS and depth < _DEEPEST_CALL else at + 1
        return ticks, at

    def _after_callees(self, call: Node, at: int, depth: int) -> int:
        """The events of the subgraphs that a call runs follow its own, which includes their time."""
        callees = [self.subgraphs.get(value) for name, value in call.attrs.items() if name.endswith("subgraph_index")]
        left, at = self.events[at].ticks, at + 1
        while True:
            for nodes in filter(None, callees):
                ticks, end = self._follow(nodes, at, depth + 1)
                if len(ticks) == len(nodes) and sum(ticks) <= left:
                    left, at = left - sum(ticks), end
                    break
            else:
                return at

    def _advice(self) -> str:
        is_compiled = not self.graph.is_partitioned and any(event.tag in REGIONS for event in self.events)
        return "; give the compiled model too, after the source" if is_compiled else ""
