"""Reading benchmark_model's operator profile: as it prints it, as CSV, or as a protocol buffer."""

import re
from dataclasses import dataclass, field
from typing import NamedTuple

from opmap.compilers.litert.messages import Message
from opmap.compilers.litert.nodes import CALLS, FIRST
from opmap.formats.protobuf import WireError
from opmap.inputs import Input

_NUMBER = r"\d{1,12}(?:\.\d{1,12})?(?:e[-+]\d{1,2})?"
_GAP = r"[ \t,]{1,200}"
# Whatever precedes the numbers is a log's prefix and the node's type. Old releases have a column for the start.
_ROW = re.compile(
    rf"(?<![\w.])(?P<mean>{_NUMBER}){_GAP}(?:{_NUMBER}|-?nan)%{_GAP}(?P<cumulative>{_NUMBER}|-?nan)%{_GAP}"
    rf"-?{_NUMBER}{_GAP}(?P<calls>\d{{1,9}}){_GAP}(?P<name>\S.*)"
)
_TYPE = re.compile(rf"(Delegate/.*?|[^\s,]+(?: Delegate)?)(?:{_GAP}-?{_NUMBER}){{1,2}}{_GAP}$")
_HEADER = re.compile(r"\[?node type\]?[ \t,]+\[?(?:start|first)\b")
_SUBGRAPH = re.compile(r"Subgraph \(index: (\d{1,9})[,)].*profile:")
_RUNS = re.compile(r"Timings \(microseconds\): count=(\d{1,9})")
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
    offset = max(text.rfind("for Regular Benchmark Runs"), 0)
    profile, subgraph, is_listing, last = Profile(), FIRST, False, None
    for line in text[offset:].split("\n"):
        if "Delegate internal" in line:  # parts of rows that are already counted
            break
        if found := _SUBGRAPH.search(line):
            subgraph = found[1]
        elif (found := _RUNS.search(line)) and profile.tables:
            profile.runs = profile.runs or int(found[1])
        elif "Run Order" in line or (_HEADER.search(line) and subgraph not in profile.tables):
            is_listing = True
        elif "Top by " in line or "Number of nodes executed" in line or _HEADER.search(line):
            is_listing = False
        elif is_listing and (found := _ROW.search(line)):
            last, op = (found["cumulative"], offset), _TYPE.search(line[: found.start()][-300:])
            if op and (row := _row(op[1], found["name"].strip(), int(found["calls"]) or 1, float(found["mean"]))):
                profile.tables.setdefault(subgraph, []).append(row)
        offset += len(line) + 1
    if last and float(last[0]) < 99:
        raise given.error(f"the table in run order is cut short, at {last[0]}% of the time", last[1])
    rows = profile.tables.get(FIRST, [])
    return _of_compiled_model(given, rows) if rows and rows[0].outputs in ("Builtin", "Delegate") else profile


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
    runs, table = rows[0].calls, []
    for row in rows:
        op, is_kernel = row.op.removeprefix("Delegate/"), row.outputs == "Delegate"
        table.append(Row(f"{row.op}:{row.number}", op, row.number, None, is_kernel, 1, row.microseconds / runs))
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
