"""The name of any tensor. A node's own `name` is that of its operator's first result."""

import re

from opmap.graph import Node

# The end of the identity that the reader gives a tensor: its sizes, scale, zero point if any, checksum and name.
_NAME = re.compile(r"\) \(.*?\) (?:\(.*?\))? \d+ (.*)", re.DOTALL)


def tensor_name(value: Node) -> str:
    return found[1] if (found := _NAME.search(value.tensor or "")) else ""
