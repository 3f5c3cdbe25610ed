"""Why QNN's validator refused a node, from the log of Qualcomm's plug-in.

LiteRT prints to standard error, and says which node failed. QNN prints the cause to standard output, which is buffered.
So in a file its lines come late, and LiteRT's messages lie in the middle of them.
"""

import re
from collections import Counter, defaultdict, deque

from opmap.mapping import Refusal, Wording

FAILURE = (
    r"QNN op validation failed: '(?P<node>[^'\n]{1,200})' \(type=(?P<type>\w+)(?:, operation=(?P<operation>\w+))?\) *"
    r"(?P<tensors>(?:\n.*(?:Inputs:|Outputs:|\] name=).*)*)"
)
WORDING: Wording = {
    "no kernel": r"No custom package|not supported in \w+ Compiler|op type \d+ is not supported",
    "sizes": r"dynamic (?:shape|dim)",
    "type": r"data ?type|quanti[sz]|encoding|\bscale|\boffset",
    "attribute": r"\brank\b|dimension|static|const|param|\bax[ie]s\b|stride|dilation|pad|activation|mask|shape|value",
}

# A message of LiteRT's with its further lines, any of which may have a prefix such as a time stamp.
_INTERRUPTION = re.compile(
    r"(?:(?:VERBOSE|INFO|WARNING|ERROR): \[|\[LITERT_TOOLS:).*\n"
    r"(?:.*(?:QNN op validation failed|QNN error=|LiteRT Op #|Inputs:|Outputs:|\] name=).*\n)*"
)
_LINE = re.compile(
    r"(?P<boundary>validateOpConfig (?:started|done))"
    r"|Failed to validate op (?P<node>\S+) with error"
    r"|\[ *ERROR *\] +(?:<E> )?(?P<error>.+?)(?= +[\d.]+ms \[|$)",
    re.MULTILINE,
)
_NO_CAUSE = re.compile(r"Failed to validate|validat\w+ .*failed|validation failed|Please refer|I/O datatype set")
_MISMATCH = "Unsupported input/output datatypes"
_UNNAMED_TENSOR = re.compile(r"^(?:\[4294967295\] )?has ")
_DTYPE = re.compile(r"dtype=QNN_DATATYPE_(\w+)")


class Validator:
    """Give `refusal` every match of FAILURE in the log, in order."""

    def __init__(self, text: str) -> None:
        self._causes = _causes(_INTERRUPTION.sub("", text))
        self._left = Counter(failure["node"] for failure in re.finditer(FAILURE, text))

    def refusal(self, failure: re.Match[str]) -> Refusal:
        op, cause = failure["operation"] or failure["type"], self._cause(failure["node"])
        inputs, _, outputs = failure["tensors"].partition("Outputs:")
        types = " -> ".join(", ".join(_DTYPE.findall(part)) for part in (inputs, outputs))
        if not cause:
            return Refusal(f"QNN op validation failed for {op}: {types}")
        if cause.startswith(_MISMATCH):
            return Refusal(f"{_MISMATCH} for {op}: {types}", "type")
        return Refusal.classify(f"QNN's {op}: {_UNNAMED_TENSOR.sub('a tensor has ', cause)}", WORDING)

    def _cause(self, node: str) -> str | None:
        """Names start anew in each pass over a subgraph. If one stream lacks some failures, order tells nothing."""
        causes, left = self._causes[node], self._left[node]
        self._left[node] -= 1
        if len(causes) == left and len(set(causes)) > 1:
            return causes.popleft()
        return causes[0] if len(set(causes)) == 1 else None


def _causes(output: str) -> defaultdict[str, deque[str]]:
    """For each node's name, the first error of each validation that failed."""
    found, cause = defaultdict[str, deque[str]](deque), ""
    for line in _LINE.finditer(output):
        error = line["error"] or ""
        if named := _LINE.match(error) or (not error and line):
            if named["node"]:
                found[named["node"]].append(cause)
            cause = ""
        elif not cause and not _NO_CAUSE.search(error):
            cause = error.strip().removesuffix(".")
    return found
