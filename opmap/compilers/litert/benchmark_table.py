"""Reading benchmark_model's operator profile: as it prints it, as CSV, or as a protocol buffer."""

import re
from dataclasses import dataclass, field
from typing import NamedTuple

from opmap.compilers.litert import log
from opmap.compilers.litert.messages import Message
from opmap.compilers.litert.nodes import CALLS, FIRST
from opmap.formats.protobuf import WireError
from opmap.inputs import Input
from opmap.wording import count, shorten

_NUMBER = r"\d{1,12}(?:\.\d{1,12})?(?:e[-+]\d{1,2})?"
_GAP = r"[ \t,]{1,200}"
# Whatever precedes the numbers is a log's prefix and the node's type. Old releases have a column for the start.
_ROW = re.compile(
    rf"(?<![\w.])(?P<mean>{_NUMBER}){_GAP}(?P<share>{_NUMBER}|-?nan)%{_GAP}"
    rf"(?P<cumulative>{_NUMBER}|-?nan)%{_GAP}-?{_NUMBER}{_GAP}(?P<calls>\d{{1,9}}){_GAP}(?P<name>\S.*)"
)
_TYPE = re.compile(rf"(Delegate/.*?|[^\s,]+(?: Delegate)?)(?:{_GAP}-?{_NUMBER}){{1,2}}{_GAP}$")
_HEADER = re.compile(r"\[?node type\]?[ \t,]+\[?(?:start|first)\b")
_SUBGRAPH = re.compile(r"Subgraph \(index: (\d{1,9})[,)].*profile:")
_TIMINGS = re.compile(rf"Timings \(microseconds\): count=(\d{{1,9}})(?:.{{1,200}} avg=({_NUMBER}))?")
_INFERENCE = re.compile(rf"(?:Inference \(avg\)|timings in us: .{{1,200}}, (?:Inference|no stats)): ({_NUMBER})")
_ROW_COUNT = re.compile(r"Number of nodes executed: (\d{1,9})|(?<!\d)(\d{1,9}) nodes observed")
_NAME_END = re.compile(r"\](?::\w{1,9})?$")
_MOST_LINES = 200  # over which one name is broken
_SHARE_ERROR = 0.02  # in per cent, from rounding
_NAME = re.compile(r"\[(.*)\](?::(\w{1,9}))?")
_KERNEL = re.compile(r"Delegate/(.*):(\w{1,9})")
_BINARY_NAME = re.compile(rb"\]:\d|Delegate/.{1,200}:\d")
# The fields of profiling_info.proto.
_RUN_PROFILE, _SUBGRAPHS = 3, 1
_INDEX, _NODES = 2, 3
_NODE_TYPE, _TIME, _CALLS, _NODE_NAME = 1, 2, 4, 5
_SUM, _COUNT = 8, 9


class Row(NamedTuple):
    """A node of the execution plan, or one of the kernels that XNNPACK lists in place of its region."""

    name: str
    op: str
    number: int | None  # of the node, or of the kernel in its region; old releases give none
    outputs: str | None  # the names of its results, joined by commas, if they are given
    is_kernel: bool
    calls: int  # in one run
    microseconds: float  # for all those calls


@dataclass
class Profile:
    tables: dict[str, list[Row]] = field(default_factory=dict)  # by subgraph, in the order of running
    runs: int | None = None  # benchmark_model does not profile its warm-up
    inference: float | None = None  # the mean time of one, in microseconds
    delegates: set[str] = field(default_factory=set)  # the targets that the log before the table names


class _Line(NamedTuple):
    """A row as it is printed, which may also be of an event that is no node."""

    op: str
    name: str
    calls: int
    milliseconds: float  # of one call
    cumulative: float  # the per cent of all time, up to and with this row
    offset: int


def recognises(given: Input) -> bool:
    is_message = given.data[0] in b"\x0a\x12\x1a" and given.encoding is None
    return bool(_BINARY_NAME.search(given.data) if is_message else _HEADER.search(given.text))


def read(given: Input) -> Profile:
    try:
        profile = _read_text(given) if given.encoding else _read_message(Message(given.data))
    except WireError as error:
        raise given.error(f"benchmark_model's profile is truncated or damaged: {error}") from None
    if not profile.tables:
        raise given.error("has no table of operators in their run order; give benchmark_model's whole output")
    return profile


def _read_text(given: Input) -> Profile:
    """Of several benchmarks in one log, the last."""
    text = given.text
    if (dropped := text.find("Dropping ProfileBuffer event")) >= 0:
        raise given.error("the profiler dropped events; raise --max_profiling_buffer_entries", dropped)
    start = max(text.rfind("for Regular Benchmark Runs"), 0)
    reader = _TableReader(given)
    reader.read(start)
    profile = Profile(runs=reader.runs, inference=reader.mean)
    for subgraph, lines in reader.tables.items():
        if lines[-1].cumulative < 99:
            cause = f"the table in run order is cut short, at {lines[-1].cumulative:g}% of the time"
            raise given.error(cause, lines[-1].offset)
        if rows := [row for line in lines if (row := _row(line.op, line.name, line.calls, line.milliseconds))]:
            profile.tables[subgraph] = rows
    rows = profile.tables.get(FIRST, [])
    if rows and rows[0].outputs in ("Builtin", "Delegate"):
        profile = _of_compiled_model(given, rows)
    before = text[log.last_benchmark(text) : start or None]
    profile.delegates = log.delegates(before)
    if stated := _INFERENCE.findall(before):
        profile.inference = float(stated[-1])
    return profile


class _TableReader:
    """Reads the tables in run order, and holds each against the totals that are printed in and after it."""

    def __init__(self, given: Input) -> None:
        self.given, self.subgraph = given, FIRST
        self.tables: dict[str, list[_Line]] = {}
        self.runs: int | None = None
        self.mean: float | None = None  # of a run, in microseconds

    def read(self, offset: int) -> None:
        # A delegate's internal table has parts of rows that are already counted.
        lines, is_listing, prefix = self.given.text[offset:].partition("Delegate internal")[0].split("\n"), False, ""
        for at, line in enumerate(lines):
            if found := _SUBGRAPH.search(line):
                self.subgraph = found[1]
            elif "Run Order" in line or (_HEADER.search(line) and self.subgraph not in self.tables):
                is_listing = True
                if "Run Order" in line:
                    prefix = line.partition("=")[0]
            elif "Top by " in line or _HEADER.search(line):
                is_listing = False
            elif found := _ROW_COUNT.search(line):
                is_listing = False
                self._check_count(int(found[1] or found[2]), offset)
            elif found := _TIMINGS.search(line):
                self._read_timings(int(found[1]), found[2])
            elif is_listing and (found := _ROW.search(line)):
                name = found["name"]
                if name.startswith("[") and not _NAME_END.search(name.rstrip()):
                    name = self._mend(name, lines[at + 1 : at + _MOST_LINES], prefix, offset)
                self._add(found, name.strip(), offset)
            offset += len(line) + 1

    def _mend(self, name: str, following: list[str], prefix: str, offset: int) -> str:
        """Join a name that a terminal or Android's log broke over several lines. Each may have the log's prefix."""
        stamp = re.compile(re.sub(r"\d", r"\\d", re.escape(prefix)))
        for line in following:
            if _ROW.search(line):
                break
            name += line[found.end() :] if (found := stamp.match(line)) else line
            if _NAME_END.search(name.rstrip()):
                return name
        raise self.given.error(f"a row is cut short in its name, {shorten(name.strip())}", offset)

    def _add(self, found: re.Match[str], name: str, offset: int) -> None:
        table, cumulative = self.tables.setdefault(self.subgraph, []), float(found["cumulative"])
        lacking = cumulative - float(found["share"]) - (table[-1].cumulative if table else 0)
        if lacking > _SHARE_ERROR:
            cause = f"before this row, {lacking:.3g}% of the time is in rows that are missing or were not understood"
            raise self.given.error(cause, offset)
        op = _TYPE.search(found.string[: found.start()][-300:])
        is_node = name.startswith(("[", "Delegate/"))
        if is_node and not (op and (_KERNEL.fullmatch(name) or _NAME.fullmatch(name))):
            raise self.given.error(f"the row of {shorten(name)} was not understood", offset)
        table.append(
            _Line(op[1] if op else "", name, int(found["calls"]) or 1, float(found["mean"]), cumulative, offset)
        )

    def _check_count(self, stated: int, offset: int) -> None:
        if (table := self.tables.get(self.subgraph)) and len(table) != stated:
            cause = f"the profile counts {count(stated, 'node')}, but its table in run order has {len(table):,}"
            raise self.given.error(cause, offset)

    def _read_timings(self, runs: int, mean: str | None) -> None:
        """The mean is the sum of all rows, so it is kept only where it differs from that by more than rounding."""
        if self.runs or not (table := self.tables.get(self.subgraph)):
            return
        self.runs, added = runs, sum(1000 * line.milliseconds * line.calls for line in table)
        if mean and abs(added - float(mean)) > sum(line.calls for line in table):
            self.mean = float(mean)


def _row(op: str, name: str, calls: int, milliseconds: float) -> Row | None:
    """None for an event that is no node, such as AllocateTensors. The time is that of one call."""
    kernel = _KERNEL.fullmatch(name)
    found = kernel or _NAME.fullmatch(name)
    if not found or op == "DelegateOpInvoke":
        return None
    index = int(found[2]) if found[2] and found[2].isdecimal() else None
    op, outputs = (found[1], None) if kernel else (op, found[1])
    return Row(name, op, index, outputs, bool(kernel), calls, 1000 * milliseconds * calls)


def _of_compiled_model(given: Input, rows: list[Row]) -> Profile:
    """The table of LiteRT's CompiledModel names no tensors and no subgraphs, and counts the calls of all runs."""
    if call := next((row.op for row in rows if row.op in CALLS), None):
        raise given.error(f"does not say which rows are those of the subgraphs that {call} runs")
    runs, table = min(row.calls for row in rows), []
    for row in rows:
        op, is_kernel = row.op.removeprefix("Delegate/"), row.outputs == "Delegate"
        name, calls = f"{row.op}:{row.number}", row.calls // runs
        table.append(Row(name, op, row.number, None, is_kernel, calls, row.microseconds / runs))
    return Profile({FIRST: table}, runs)


def _read_message(message: Message) -> Profile:
    profile = Profile()
    for subgraph in [each for part in message.messages(_RUN_PROFILE) for each in part.messages(_SUBGRAPHS)]:
        for node in subgraph.messages(_NODES):
            for time in node.messages(_TIME):
                calls, events = node.number(_CALLS) or 1, time.number(_COUNT) or 1
                milliseconds = time.number(_SUM) / events / 1000
                if row := _row(node.text(_NODE_TYPE), node.text(_NODE_NAME), calls, milliseconds):
                    profile.tables.setdefault(str(subgraph.number(_INDEX)), []).append(row)
                    profile.runs = profile.runs or events // calls
    return profile
