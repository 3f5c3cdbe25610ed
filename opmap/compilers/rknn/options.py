"""The options of `opmap compile` for RKNN-Toolkit2: the arguments of its `config`, `load_onnx` and `build`."""

import ast
import re
from typing import Any, NamedTuple

from opmap.errors import OpmapError
from opmap.running.job import Job

_LOAD = ("inputs", "input_size_list", "outputs")
_BUILD = ("do_quantization", "dataset", "rknn_batch_size", "auto_hybrid")
_TEXT = ("dataset", "custom_string", "compiler_control_file")
_WORDS = {"true": True, "false": False}
_USAGE = "give KEY=VALUE for an argument of RKNN's config, load_onnx or build, or --dimension NAME=SIZE"


class Options(NamedTuple):
    config: dict[str, Any]
    load: dict[str, Any]
    build: dict[str, Any]
    sizes: dict[str, int]  # of symbolic dimensions


def parse_options(job: Job) -> Options:
    """A model is quantised if it is given a `dataset`."""
    chosen = Options({"target_platform": job.target.lower()}, {}, {}, {})
    words = iter(job.options)
    for word in words:
        key, equals, text = word.partition("=")
        if key == "--dimension":
            if not (size := re.fullmatch("(.+)=([0-9]{1,18})", pair := text or next(words, ""))):
                raise OpmapError(f"--dimension {pair}: expected NAME=SIZE, with a whole number")
            chosen.sizes[size[1]] = int(size[2])
            continue
        if not (equals and key.isidentifier()):
            raise OpmapError(f"{key!r} is not an option for {job.target}; {_USAGE}")
        if key == "target_platform":
            raise OpmapError("name the platform with --target, not with target_platform")
        owner = chosen.load if key in _LOAD else chosen.build if key in _BUILD else chosen.config
        owner[key] = text if key in _TEXT else read_value(text)
    if chosen.build.setdefault("do_quantization", "dataset" in chosen.build) and "dataset" not in chosen.build:
        raise OpmapError("do_quantization needs dataset=FILE, which lists the inputs to calibrate with")
    return chosen


def read_value(text: str) -> Any:
    """A Python literal, such as `[[0, 0, 0]]`; or else the text itself."""
    try:
        return ast.literal_eval(text)
    except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
        return _WORDS.get(text, text)
