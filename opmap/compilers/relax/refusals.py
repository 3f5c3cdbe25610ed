"""Why a pattern's check said no. TVM's checks return a bare False, so the cause is read from where they returned.

An operator that a later back end takes keeps the earlier ones' refusals.
"""

from __future__ import annotations

import ast
import linecache
import sys
from collections.abc import Callable
from functools import lru_cache
from itertools import takewhile
from types import CodeType, FrameType
from typing import Any

from .record import FailedCheck

_LONGEST_VALUE = 40


def watched(pattern: Any, refused: Callable[[FailedCheck], None]) -> Any:
    """The same FusionPattern, which also tells `refused` about each match that its check turns down."""
    check, name = pattern.check, str(pattern.name)
    if check is None:
        return pattern

    def checking(context: Any) -> Any:
        verdict, frame = _call_keeping_frame(check, context)
        if not verdict:
            refused(FailedCheck(name, "", _bindings(context), _cause(frame)))
        return verdict

    return type(pattern)(name, pattern.pattern, pattern.annotation_patterns, checking, pattern.attrs_getter)


class Listener:
    """Hears the checks of a pass that was made before tracking began, and so is not `watched`.

    It is a profiler for as long as the pass runs. It learns a check's name, but not its pattern's.
    """

    def __init__(self, refused: Callable[[FailedCheck], None], starter: CodeType) -> None:
        self._refused, self._starter = refused, starter

    def start(self) -> None:
        if sys.getprofile() is None:
            sys.setprofile(self)

    def stop(self) -> None:
        if sys.getprofile() is self:
            sys.setprofile(None)

    def __call__(self, frame: FrameType, event: str, verdict: object) -> None:
        if frame.f_back is None or frame.f_back.f_code is not self._starter:  # only TVM's own callbacks matter
            return
        if event == "call" and frame.f_globals is globals():  # a watched check
            self.stop()
        elif event == "return":
            found = [local for local in frame.f_locals.values() if type(local).__name__ == "PatternCheckContext"]
            if found and not verdict:
                check = f"{frame.f_globals['__name__'].rpartition('.')[2]}.{frame.f_code.co_name}"
                self._refused(FailedCheck("", check, _bindings(found[0]), _cause(frame)))


def _bindings(context: Any) -> list[int]:
    return [hash(variable) for variable in context.matched_bindings]


def _call_keeping_frame(check: Callable[[Any], Any], context: Any) -> tuple[Any, FrameType | None]:
    """TVM wraps the Python function, so its frame is caught by a profiler that leaves as soon as it has it."""
    if sys.getprofile() is not None:
        return check(context), None
    caught: list[FrameType] = []

    def catch(frame: FrameType, event: str, _: object) -> None:
        if event == "call" and any(type(local) is type(context) for local in frame.f_locals.values()):
            caught.append(frame)
            sys.setprofile(None)

    sys.setprofile(catch)
    try:
        return check(context), caught.pop() if caught else None
    finally:
        sys.setprofile(None)


def _cause(frame: FrameType | None) -> str:
    """The condition on which a finished check returned, with the values that it names; empty if that is unclear."""
    found = frame and _conditions(frame.f_code.co_filename).get(frame.f_lineno)
    if not frame or not found:
        return ""
    comment, condition, names = found
    values = [f"{name} = {text}" for name in names if (text := _shown(frame.f_locals.get(name)))]
    evidence = f"{condition} for {', '.join(values)}" if values else condition
    return f"{comment} ({evidence})" if comment else evidence


def _shown(value: Any) -> str:
    """Only numbers, names and short lists of them: other text is long, or holds an address."""
    kind = type(value).__name__
    if kind in ("list", "tuple", "Array"):
        items = [_shown(item) or "?" for item in value]
        text = f"[{', '.join(items)}]"
    elif isinstance(value, (int, float, str)) or kind in ("dtype", "DataType", "PrimType"):
        text = str(value)
    else:
        text = str(value.value) if kind in ("IntImm", "FloatImm") else ""
    return text if len(text) <= _LONGEST_VALUE else ""


@lru_cache(maxsize=32)
def _conditions(filename: str) -> dict[int, tuple[str, str, list[str]]]:
    """For each line of each `return` in a file: its comment, what makes it return false, and the names in that."""
    lines = linecache.getlines(filename)
    try:
        tree = ast.parse("".join(lines))
    except (SyntaxError, ValueError):
        return {}
    found = {}
    for parent in ast.walk(tree):
        body = getattr(parent, "body", [])
        for statement in [*body, *getattr(parent, "orelse", [])] if isinstance(parent, ast.stmt) else ():
            if not isinstance(statement, ast.Return) or statement.value is None:
                continue
            if not isinstance(statement.value, ast.Constant):
                test, outcome = statement.value, "false"
            elif isinstance(parent, ast.If):
                test, outcome = parent.test, "true" if statement in body else "false"
            else:
                continue
            if isinstance(test, ast.UnaryOp) and isinstance(test.op, ast.Not):
                test, outcome = test.operand, "true" if outcome == "false" else "false"
            names = sorted({node.id for node in ast.walk(test) if isinstance(node, ast.Name)})
            comment = _comment_above(lines, statement.lineno) if isinstance(statement.value, ast.Constant) else ""
            for line in range(statement.lineno, (statement.end_lineno or statement.lineno) + 1):
                found[line] = comment, f"`{ast.unparse(test)}` is {outcome}", names
    return found


def _comment_above(lines: list[str], number: int) -> str:
    above = takewhile(lambda line: line.startswith("#"), map(str.strip, reversed(lines[: number - 1])))
    return " ".join([line.lstrip("# ") for line in above][::-1]).rstrip(".")
