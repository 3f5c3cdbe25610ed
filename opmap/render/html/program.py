"""The partitioned program's lines, each with the target and region that it belongs to.

No format is parsed here: nesting is read off the indentation, and a region's definition and calls off its name.
"""

import re

from msgspec import Struct

from opmap.render.html.page import Targets
from opmap.reports.model import Report

_WORD = re.compile(r"[\w#-]+")
_BINDING = re.compile(r"([^\s=]+) = ")
_CALL = re.compile(r"(?:[^=(]* = )?([^\s=(]+)\(")

Place = tuple[str, str | None]  # a target and a region


class Line(Struct, omit_defaults=True, gc=False):
    text: str
    parent: int | None = None  # the line that opens the block around it
    target: int | None = None
    region: str | None = None
    names_region: bool = False  # it defines or calls the region
    inserted: bool = False


def program_lines(report: Report, targets: Targets) -> list[Line]:
    candidates = _candidates(report)
    regions = {region.name: region.target for region in report.regions}
    inserted = {added.line: added.target for added in report.inserted}
    lines: list[Line] = []
    inline: dict[str, str] = {}  # a region that is defined inside a function, by the name that it is called under
    blocks: list[tuple[int, int]] = []  # the indentation and number of each open line
    for number, words in enumerate(report.program):
        body = words.lstrip()
        depth = len(words) - len(body) + body.startswith("}")
        while blocks and blocks[-1][0] >= depth:
            blocks.pop()
        line = Line(words, blocks[-1][1] if blocks else None, inserted=number in inserted)
        if not body.startswith("}"):
            blocks.append((depth, number))
        places = candidates.get(number, set())
        named = [] if len(places) == 1 else [word for word in _WORD.findall(body) if word in regions]
        if inline and not places and (call := _CALL.match(body)) and call[1] in inline:
            named = [inline[call[1]]]
        if len(places) == 1:
            ((target, line.region),) = places
            line.target = targets.number[target]
            if line.region and len(blocks) > 2 and lines[blocks[0][1]].region is None:
                binding = _BINDING.search(report.program[blocks[1][1]][:200])
                inline.update({binding[1]: line.region} if binding else {})
        elif len(set(named)) == 1:
            line.region, line.target, line.names_region = named[0], targets.number[regions[named[0]]], True
        elif line.parent is not None and lines[line.parent].region:
            line.region, line.target = lines[line.parent].region, lines[line.parent].target
        elif (common := _common_target(places)) is not None:
            line.target = targets.number[common]
        elif line.inserted:
            line.target = targets.number.get(inserted[number])
        lines.append(line)
    return lines


def _common_target(places: set[tuple[str, str | None]]) -> str | None:
    """Return the target that all of a line's places share, or else that of its only place outside a region."""
    if len(shared := {target for target, _ in places}) == 1:
        return shared.pop()
    outside = [target for target, region in places if region is None]
    return outside[0] if len(outside) == 1 else None


def _candidates(report: Report) -> dict[int, set[Place]]:
    """For each line with operators, the places that all of them have."""
    found: dict[int, set[Place]] = {}
    for operator in report.operators:
        places = {(placement.target, placement.region) for placement in operator.placements}
        for line in operator.counterparts if places else ():
            found[line] = found[line] & places if line in found else places
    return found
