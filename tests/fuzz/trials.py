"""What must hold for any input, and edits that a reader is likely to accept."""

import re
from contextlib import suppress

import opmap
from opmap.render import FORMATS, diff_markdown, diff_text, render
from opmap.render.trace import render_trace
from opmap.render.view import View

_VIEWS = (View(summary=True), View(by="layer"), View(by="kind"), View(sort="time"))
_NUMBER, _WORD = re.compile(rb"-?\d+(?:\.\d+)?"), re.compile(rb"[\w.%@/]+")
_EXTREMES = b"0 1 -1 2 99 0.0 1e308 1e999 1e-320 nan inf null 4294967296 9223372036854775807".split()
_EXTREMES += [b"9" * digits for digits in (30, 400, 5000)]


def edit(data, rng):
    """Replace one number or word, or repeat, drop or move one line. Random bytes would seldom get past the syntax."""
    numbers, words, lines = list(_NUMBER.finditer(data)), list(_WORD.finditer(data)), data.splitlines(keepends=True)
    if numbers and rng.random() < 0.7:
        old, new = rng.choice([(numbers, rng.choice(_EXTREMES)), (words, rng.choice(words)[0])])
        start, end = rng.choice(old).span()
        return data[:start] + new + data[end:]
    line = lines.pop(rng.randrange(len(lines))) if lines else b""
    for _ in range(rng.randrange(3)):
        lines.insert(rng.randrange(len(lines) + 1), line)
    return b"".join(lines)


def attempt(seed, data, original):
    """The input is refused, or gives a report that can be saved, opened, shown, gated and compared."""
    try:
        report = seed.read(data)
    except opmap.OpmapError:
        return None
    saved = render(report, "json").encode()
    assert opmap.load(saved) == report
    turn = len(saved)  # not all of them for each input, which would be slow
    with suppress(opmap.OpmapError):
        render(report, FORMATS[turn % len(FORMATS)])
        render(report, "text", _VIEWS[turn % len(_VIEWS)])
    with suppress(opmap.OpmapError):
        opmap.check(report, min_offloaded=50, max_regions=1)
        for operator in report.operators[turn % 5 :][:1]:
            render_trace(report, operator.id)
    with suppress(opmap.OpmapError):
        (diff_text, diff_markdown)[turn % 2].render_diff(opmap.diff(original, report, force=True))
    return report
