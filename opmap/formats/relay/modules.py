"""Finding the modules in a file, among log lines and metadata."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

from opmap.formats.relay.text import Text
from opmap.inputs import Input
from opmap.wording import count

_METADATA, _HEADER = "#[metadata]", "#[version"
_DEFINITION = re.compile(r"def\s+(@[^\s(\[]+)")
_BARE = re.compile(r"^[ \t]*(?:fn\s*\(\s*[%)]|free_var %)", re.MULTILINE)
_DATA_TYPE = re.compile(r"^[ \t]*type \w[^{\n]*\{([^{}]*)\}", re.MULTILINE)
_CONSTRUCTOR = re.compile(r"^\s*(\w+)", re.MULTILINE)
_MOST_LISTED = 20
_WINDOW = 2**14


@dataclass
class Module:
    """`definitions` holds each function's name and offset. A bare expression has the name ""."""

    text: Text
    definitions: list[tuple[str, int]]
    metadata: slice  # of the file's text; empty if there is none
    given: Input

    def constructors(self) -> set[str]:
        """Those of the module's algebraic data types, which look like operators when called."""
        bodies = _DATA_TYPE.findall(self.text.code) if "type " in self.text.code else []
        return {name for body in bodies for name in _CONSTRUCTOR.findall(body)}


def choose_module(given: Input) -> Module:
    modules = list(_modules(given))
    if not modules:
        raise given.error("no function follows the Relay header; the file is truncated", len(given.text.rstrip()))
    if given.module is None and len(modules) == 1:
        return modules[0]
    if given.module is None or not 1 <= given.module <= len(modules):
        listed = [_describe(number, module) for number, module in enumerate(modules[:_MOST_LISTED], 1)]
        raise given.several_modules(len(modules), listed)
    return _alone(modules, given.module - 1)


def _modules(given: Input) -> Iterator[Module]:
    start = 0
    while start < len(given.text):
        marker = given.text.find(_METADATA, start)
        end = len(given.text) if marker < 0 else marker
        after = _metadata_end(given.text, end)
        text = Text(given, start, end)
        groups = _group(text.code)
        for definitions in groups:
            metadata = slice(end + len(_METADATA), after) if definitions is groups[-1] else slice(0)
            yield Module(text, definitions, metadata, given)
        start = after


def _metadata_end(text: str, start: int) -> int:
    """Its JSON is indented, but for the last brace. It can be most of the file, and one character is found fastest."""
    position = start
    while (position := text.find("}", position)) >= 0:
        if (found := text.find("\n}", position - 1, position + _WINDOW)) >= 0:
            return found + 2
        position += _WINDOW
    return min(start + len(_METADATA), len(text))


def _group(code: str) -> list[list[tuple[str, int]]]:
    """A module ends at a header, or where the name of one of its functions comes again."""
    found = [(match[1], match.start()) for match in _DEFINITION.finditer(code)]
    if not found:
        starts = (match.start() for match in _BARE.finditer(code))
        return [[("", start)] for start in starts if not code[max(start - 200, 0) : start].rstrip().endswith((*";{=",))]
    groups: list[list[tuple[str, int]]] = [[]]
    names: set[str] = set()
    for name, offset in found:
        current = groups[-1]
        if current and code.find(_HEADER, current[-1][1], offset) >= 0:
            groups.append([])
            names = set()
        elif name in names:
            cut = _break_before(code, [*current, (name, offset)])
            groups[-1:] = current[:cut], current[cut:]
            names = {other for other, _ in groups[-1]}
        groups[-1].append((name, offset))
        names.add(name)
    return groups


def _break_before(code: str, run: list[tuple[str, int]]) -> int:
    """Where the module of a run's last function starts: after a log line, or else where names stop being sorted."""
    first = next(index for index, (name, _) in enumerate(run) if name == run[-1][0])
    gaps = list(enumerate(pairwise(run), 1))[first:]
    logged = [i for i, (_, (_, at)) in gaps if not code[max(at - 200, 0) : at].rstrip().endswith("}")]
    return (logged or [i for i, ((before, _), (name, _)) in gaps if name <= before])[-1]


def _alone(modules: list[Module], index: int) -> Module:
    """The module with a text of its own, without the constants and types of its neighbours."""
    module = modules[index]
    text, given = module.text, module.given
    shared = [0 <= other < len(modules) and modules[other].text is text for other in (index - 1, index + 1)]
    if not any(shared):
        return module
    start = text.code.find("\n}", modules[index - 1].definitions[-1][1], module.definitions[0][1]) if shared[0] else 0
    start = module.definitions[0][1] if start < 0 else start
    end = modules[index + 1].definitions[0][1] if shared[1] else len(text.code)
    own = Text(given, text.file_offset(start), text.file_offset(end))
    return Module(own, [(name, offset - start) for name, offset in module.definitions], module.metadata, given)


def _describe(number: int, module: Module) -> str:
    first, last = module.definitions[0][1], module.definitions[-1][1]
    line = module.given.text.count("\n", 0, module.text.file_offset(first)) + 1
    end = module.text.code.find("\n}", last)
    regions = module.text.code.count('Compiler="', first, end if end > 0 else None)
    return f"{number}: line {line}, {count(len(module.definitions), 'function')}, {count(regions, 'region')}"
