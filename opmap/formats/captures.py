"""What the readers of text dumps do before they parse."""

import re
from dataclasses import replace
from itertools import islice
from os.path import commonprefix

from opmap import limits
from opmap.inputs import Input

_NUMBER = re.compile(r"\d+")
_PADDED_NUMBER = re.compile(r"\s*\d+")
_LONGEST_PREFIX = 400


def without_line_prefix(given: Input, heading: re.Pattern[str]) -> Input:
    """Remove what a CI log, a container or a mail has put before each line.

    That is what stands before a module's `heading` and starts the next line too, perhaps with other digits. If any
    heading starts its line, the others are taken to be commented out.
    """
    text, prefix = given.text, ""
    for found in heading.finditer(text):
        before = text[max(found.start() - _LONGEST_PREFIX, 0) : found.start()].rpartition("\n")[2]
        if not before.strip():
            return given
        if not prefix and (end := text.find("\n", found.start()) + 1):
            starts = [_NUMBER.sub("0", each) for each in (before, text[end : end + _LONGEST_PREFIX])]
            prefix = commonprefix(starts)  # noqa: RUF071  (these are no paths)
    if not prefix.strip():
        return given
    words = [re.escape(word) for word in _PADDED_NUMBER.split(prefix.rstrip())]
    pattern = "(?m)^" + r"[ \t]*\d+".join(words) + rf"[ \t]{{0,{len(prefix) - len(prefix.rstrip())}}}"
    return replace(given, data=re.sub(pattern, "", text).encode(errors="replace"))


def check_operator_count(given: Input, operator: re.Pattern[str]) -> None:
    """Refuse a file with too many operators at once. Parsing them first would take minutes and gigabytes."""
    if given.text.count("(") > limits.OPERATORS and any(islice(operator.finditer(given.text), limits.OPERATORS, None)):
        raise given.error(f"holds more than the limit of {limits.OPERATORS:,} operators")
