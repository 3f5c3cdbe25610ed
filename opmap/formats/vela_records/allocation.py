"""Where Vela put each tensor, and for how long: a table of its debug database, or what --verbose-allocation prints."""

import re
from typing import NamedTuple

from opmap.formats.vela_records.tables import RUN_END, Table
from opmap.graph.analyses import grouped
from opmap.inputs import Input
from opmap.wording import shorten

# The titles of Regor's tables of feature maps, and of the Python core's. Those of constants have other titles.
_TITLE = re.compile(r"Allocation, memory (\w+), usage mask|Tensor Allocation for mem_area (\w+), of mem_type_set \(Scr")
_END = "Allocation Peak Tensor Size"
_NUMBER, _ADDRESS = r" *(\d{1,12})", r" *(0x[\da-f]{1,12}|0)"
_KINDS = r"(?: [A-Z]\w+ +:| [A-Z]\w{11,}:){0,2}"  # a purpose, a format, or both, as releases differ
# Times, addresses, the size, the total in use, and after the kinds the name.
_ROW = re.compile(rf"(?<!\S)(\d{{1,12}}) -{_NUMBER}:{_ADDRESS} -{_ADDRESS}:{_NUMBER}: *\d+ ?:({_KINDS}) ?(.*)")
_CELLS = re.compile(r"0x[\da-f]+:")
_NO_NAME = "#4294967295"  # what Regor 4 calls a buffer of weights


class LiveRange(NamedTuple):
    """Tensors that share a buffer have a row each. An operation at time t, which is even, holds its own until t + 1."""

    first: int
    last: int
    address: int
    size: int
    name: str
    is_weights: bool


class Plan(NamedTuple):
    """The feature maps of one pool. Regor makes one for each subgraph, and the Python core one for all."""

    pool: str
    ranges: list[LiveRange]

    @property
    def extent(self) -> int:
        return max((found.address + found.size for found in self.ranges), default=0)

    def buffers(self) -> dict[tuple[int, int, int, int], list[LiveRange]]:
        """The rows of each buffer, by its times, address and size."""
        return grouped([row for row in self.ranges if row.size], lambda row: row[:4])


def plans_of_table(table: Table) -> list[Plan]:
    """Regor's table runs the plans of all subgraphs together."""
    plans: dict[str, list[LiveRange]] = {}
    columns = ("memory", "usage", "name", "start_time", "end_time", "start_address", "size")
    for memory, usage, name, first, last, *place in table.texts(*columns):
        if not all(re.fullmatch(_ADDRESS, text) for text in place):
            raise table.given.error(f"a table is damaged: {shorten(' '.join(place))!r} is not an address and a size")
        address, size = (int(text, 16) for text in place)
        found = LiveRange(table.integer(first), table.integer(last), address, size, name, usage == "OpBuffering")
        plans.setdefault(_pool(memory), []).append(found)
    return [Plan(*item) for item in plans.items()]


def plans_of_log(given: Input) -> list[Plan]:
    """None from a log of several networks, where nothing tells whose a table is."""
    plans, text = [], given.text
    for title in _TITLE.finditer(text) if text.count(RUN_END) < 2 else ():
        end = text.find(_END, title.end())
        if end < 0:
            raise given.error("its table of allocations is cut short")
        ranges = []
        for line in text[title.end() : end].split("\n")[1:]:
            if found := _ROW.search(line):
                first, last, address, _, size, kinds, name = found.groups()
                is_weights = "Weights" in kinds or kinds.startswith(" Unknown") or name.strip() == _NO_NAME
                ranges.append(LiveRange(int(first), int(last), int(address, 16), int(size), name.strip(), is_weights))
            elif _CELLS.search(line):
                raise given.error(f"a row of its allocations was not understood: {shorten(' '.join(line.split()))}")
        plans.append(Plan(_pool(title[1] or title[2]), ranges))
    return plans


def _pool(memory: str) -> str:
    return "flash" if "flash" in memory.lower() else memory.lower()
