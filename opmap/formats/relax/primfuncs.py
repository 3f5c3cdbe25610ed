"""What a PrimFunc tells about the operators in it. Its body is only scanned, as it can be most of the file."""

import re
from typing import NamedTuple

from opmap.formats.relax.expressions import Type
from opmap.graph import KernelInfo
from opmap.graph.analyses import depth_first

_ACCESS = re.compile(r"\b(\w+)\[")
_MATCHED = re.compile(r"(\w+) = T\.match_buffer\((\w+),")
_TARGET = re.compile(r'"target": T\.target\((.*)')
_KIND = re.compile(r'^"(\w+)|"kind": "(\w+)"')
_HOST = re.compile(r'"host": \{[^{}]*\}')


class PrimFunc(NamedTuple):
    types: list[Type]
    kernel: KernelInfo


def summarise(label: str, parameters: dict[str, Type], body: list[str]) -> PrimFunc:
    indices = {name: index for index, name in enumerate(parameters)}
    sources: dict[str, list[str]] = {}
    parallel, device, written = False, None, []
    for code in body:
        if code.startswith("for "):
            parallel = parallel or " in T.parallel(" in code
        elif code.startswith("T.func_attr("):
            device = target_kind(found[1]) if (found := _TARGET.search(code)) else None
        elif _ACCESS.match(code):
            buffer, *read = _ACCESS.findall(code)
            sources.setdefault(buffer, []).extend(read)
            written = [buffer]
        elif (found := _MATCHED.match(code)) and found[2] in indices:
            indices[found[1]] = indices[found[2]]
    met = [buffer for buffer, is_done in depth_first(written, lambda name: sources.get(name, ())) if not is_done]
    reads = tuple(indices[buffer] for buffer in met if buffer in indices and buffer not in sources)
    return PrimFunc(list(parameters.values()), KernelInfo(label, reads, parallel, device))


def target_kind(text: str) -> str | None:
    """The kind of the first target that the text describes, and not that of its host."""
    found = _KIND.search(_HOST.sub("", text))
    return (found[1] or found[2]) if found else None
