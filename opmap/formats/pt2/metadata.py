"""What PyTorch notes on each node: its module, its line of Python, and the nodes that it was made from."""

import re
from functools import lru_cache
from hashlib import blake2b

from opmap.formats.pt2.schema import Metadata, NodeSource, parse

_PREFIX = re.compile(r"^(?:torch\.ops|executorch\.exir\.dialects\.(?:edge|backend)\.ops)\.(?:higher_order\.)?")
_OVERLOAD = re.compile(r"(?:<\w+: )?(\w+\.\w+\.\w+)(?:$|>)")
_FRAME = re.compile(r'^ *File "([^"\n]*)", line (\d{1,9})', re.MULTILINE)
_GENERATED = re.compile(r'"<eval_with_key>[^\n]{0,999}\n +(\w+)[ :]')
_LIBRARY = re.compile(
    r"^<|(?:^|/)(?:torch/(?:_\w+|amp|ao|autograd|export|functional|fx|nn|utils)\b|torchao/|executorch/(?:backends|exir)/)"
)


def operator_name(target: str) -> str:
    """`aten.add.Tensor`, in whichever dialect."""
    return _PREFIX.sub("", target)


def module_path(metadata: Metadata) -> str | None:
    """The innermost module, as `named_modules` calls it."""
    fields = metadata.nn_module_stack.rpartition(";")[2].split(",")
    return fields[-2] or None if len(fields) > 2 else None


def modules(metadata: Metadata) -> tuple[str, ...]:
    """The steps from the model down to the innermost module. A list of modules is a step too."""
    return tuple(name.split(".")) if (name := module_path(metadata)) else ()


@lru_cache(maxsize=4096)
def location(stack_trace: str) -> str | None:
    """The innermost frame outside PyTorch. Its folder is left out, since it differs between machines."""
    for path, line in reversed(_FRAME.findall(stack_trace)):
        if not _LIBRARY.search(path := path.replace("\\", "/")):
            return f"{path.rpartition('/')[2]}:{line}"
    return None


def traced_node(stack_trace: str) -> str | None:
    """The node whose line of generated code a stack trace ends in."""
    found = _GENERATED.findall(stack_trace)
    return found[-1] if found else None


def lineage(name: str, op: str, metadata: Metadata) -> list[str]:
    """A key for the node, then one for each node that it came from, the latest first.

    A name is unique only in its own graph, and a graph is identified only by its address in one process. So a key is
    the name and a digest of all that came before it, which is the same whenever the same program is lowered.
    """
    sources = parse(metadata.from_node or "null", list[NodeSource] | None) or []  # type: ignore[arg-type]
    return ancestry([NodeSource(name, op, sources)])


def ancestry(sources: list[NodeSource]) -> list[str]:
    """The keys of some nodes and of all that they came from, the latest first."""
    keys: list[str] = []
    for source in sources:
        _add_keys(source, keys)
    return keys[::-1]


def _add_keys(source: NodeSource, keys: list[str]) -> str:
    overload = _OVERLOAD.match(source.target)  # any other target is spelled in several ways, some with an address
    parts = [overload[1] if overload else "", *[_add_keys(earlier, keys) for earlier in source.from_node]]
    keys.append(f"{source.name} {blake2b(' '.join(parts).encode(errors='replace'), digest_size=8).hexdigest()}")
    return keys[-1]
