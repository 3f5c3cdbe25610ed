"""The log of `apply_plugin_main`, or of an application in which LiteRT applies a plug-in as it loads a model."""

import re
from dataclasses import dataclass, field
from typing import NamedTuple

from opmap.compilers.litert.npu.compiled import Chip
from opmap.compilers.litert.npu.validator import FAILURE, WORDING, Validator
from opmap.formats.tflite.schema import OPERATORS
from opmap.inputs import Input
from opmap.mapping import Refusal

CUSTOM = "CUSTOM"

_OWN = re.compile(r"Partitioned subgraph<\d|\[LITERT_TOOLS:|LiteRT Op #\d")
_ERROR = r"(?:ERROR:|\bE[ /]litert\b[^:\n]{0,20}:) *"  # on a terminal, and in Android's logcat
# Each message by the name of its outer group. Those about operators are all that is peculiar to a vendor.
_MESSAGES = {
    "command": r"CMD: (?:apply|partition)",
    "manufacturer": r"(?:SOC_MANUFACTURER: |Initialize plugin at: .*LiteRtCompilerPlugin_)(?P<maker>[A-Za-z0-9]+)",
    "chip": r"(?:SOC_MODEL|Compiling QNN SoC target): (?P<soc>\w+)",
    "start": r"Registered (?P<rewrites>\d{1,9}) transformations",
    "inlined": r"Inlined \d+ composite ops",
    "partitioned": r"Partitioned subgraph<(?P<subgraph>\d{1,9})>, selected (?P<selected>\d{1,9}) ops, from a total of "
    r"(?P<total>\d{1,9}) ops\. resulted in (?P<regions>\d{1,9}) partitions",
    "written": r"Serialized a model of size (?P<size>\d{1,15}) bytes",
    "applied": r"\b[1-9]\d* compiler plugins were applied|with delegate \(DispatchDelegate\)",
    "failed": rf"Plugin errs: |Failed to apply compiler plugins|{_ERROR}\[apply_plugin\.cc",
    "validation": FAILURE,
    "operator": r"LiteRT Op #(?P<index>\d{1,9}) '(?P<kind>\w*)' \(code=(?P<code>\d{1,9})\) (?P<verdict>is not .*?er)\."
    r" *(?:(?:\n.*(?:Inputs:|\] name=).*)*\n.*Outputs:.*\n.*?\[0\] name=\"(?P<result>.*)\"\s+tensor_idx)?",
    "op_type": r"(?:LiteRT Op Code:|\bop type) (?P<number>\d{1,9}) is not supported(?: in \w+ Compiler)?",
    "custom": r"No custom package registered for custom op",
    "builder": rf"{_ERROR}\[Qnn\] (?P<words>.*\S)",
}
_MESSAGE = re.compile("|".join(f"(?P<{name}>{pattern})" for name, pattern in _MESSAGES.items()))


class Verdict(NamedTuple):
    """A plug-in's refusal of one operator, with as much as it says of which."""

    refusal: Refusal
    op: str | None = None
    position: int | None = None  # in its subgraph, after composites have been inlined
    result: str | None = None  # the name of its first


class Subgraph(NamedTuple):
    function: str
    selected: int
    total: int
    regions: int
    has_inlined: bool
    verdicts: list[Verdict]  # in the order of the operators


@dataclass
class Run:
    """One model's compilation."""

    chip: Chip
    has_start: bool = False  # whether the log has its beginning
    may_rewrite: bool = False  # whether the plug-in replaces patterns of operators before it selects any
    subgraphs: list[Subgraph] = field(default_factory=list)
    size: int | None = None  # of the file that it wrote
    succeeded: bool | None = None  # None if the log ends before it says


def recognises(given: Input) -> bool:
    return bool(_OWN.search(given.text))


def read(text: str) -> list[Run]:
    """The runs that partitioned a model."""
    parser = _Parser(text)
    for found in _MESSAGE.finditer(text):
        parser.take(found)
    return [run for run in parser.runs if run.subgraphs]


class _Parser:
    def __init__(self, text: str) -> None:
        self.runs = [Run(Chip("", ""))]
        self._validator = Validator(text)
        self._verdicts: list[Verdict] = []
        self._has_inlined = False
        self._cause: Refusal | None = None  # of the refusal that comes next

    def take(self, found: re.Match[str]) -> None:
        run, kind = self.runs[-1], found.lastgroup
        if kind in ("command", "manufacturer", "start") and (run.subgraphs or run.succeeded is not None):
            # An application loads its plug-in once, and may then compile several models.
            self.runs.append(run := Run(run.chip if kind == "start" else Chip("", "")))
        match kind:
            case "manufacturer" | "chip":
                run.chip = Chip(run.chip.manufacturer or found["maker"] or "", run.chip.model or found["soc"] or "")
            case "start":
                run.has_start, run.may_rewrite = True, bool(int(found["rewrites"]))
                self._verdicts, self._has_inlined, self._cause = [], False, None
            case "inlined":  # the plug-in is then asked about the whole subgraph again
                self._verdicts, self._has_inlined = [], True
            case "partitioned":
                self._end_subgraph(run, found)
            case "written":
                run.size, run.succeeded = int(found["size"]), True
            case "applied":
                run.succeeded = run.succeeded is not False
            case "failed":
                run.succeeded = False
            case "validation":
                self._cause = self._validator.refusal(found)
            case "operator" | "op_type" | "custom" | "builder":
                self._verdicts.append(self._verdict(found))

    def _end_subgraph(self, run: Run, found: re.Match[str]) -> None:
        if any(each.function == found["subgraph"] for each in run.subgraphs):  # the log was filtered
            self.runs.append(run := Run(run.chip))
        selected, total, regions = (int(found[name]) for name in ("selected", "total", "regions"))
        run.subgraphs.append(Subgraph(found["subgraph"], selected, total, regions, self._has_inlined, self._verdicts))
        self._verdicts, self._has_inlined = [], False

    def _verdict(self, found: re.Match[str]) -> Verdict:
        cause, self._cause = self._cause, None
        if found["builder"]:
            return Verdict(Refusal.classify(found["words"].removesuffix("."), WORDING))
        if found["operator"]:
            refusal = cause or Refusal(f"{found['kind']} {found['verdict']}", "no kernel")
            return Verdict(refusal, _operator(found["code"]), int(found["index"]), found["result"])
        return Verdict(Refusal(found[0], "no kernel"), _operator(found["number"]) if found["op_type"] else CUSTOM)


def _operator(code: str) -> str:
    return OPERATORS[int(code)] if int(code) < len(OPERATORS) else f"BUILTIN_{code}"
