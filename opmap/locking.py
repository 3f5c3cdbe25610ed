"""One thread at a time works inside opmap, except while it waits for a compiler.

opmap imports most of itself on first use, and Python's import locks can deadlock when two threads enter one package
through different modules. The work is pure Python, which would not run in parallel anyway.
"""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from typing import ParamSpec, TypeVar

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")

_lock = threading.Lock()
_thread = threading.local()  # `has_lock`


def exclusive(function: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    """For each function that a program can call. One may call another."""

    @wraps(function)
    def call(*arguments: _Arguments.args, **options: _Arguments.kwargs) -> _Result:
        __tracebackhide__ = True  # pytest then shows the caller's line
        with _holding(True):
            return function(*arguments, **options)

    return call


@contextmanager
def waiting() -> Iterator[None]:
    """Let other threads in, around a wait for a child process."""
    with _holding(False):
        yield


@contextmanager
def _holding(wanted: bool) -> Iterator[None]:
    before = getattr(_thread, "has_lock", False)
    _hold(wanted)
    try:
        yield
    finally:
        _hold(before)


def _hold(wanted: bool) -> None:
    if wanted != getattr(_thread, "has_lock", False):
        (_lock.acquire if wanted else _lock.release)()
        _thread.has_lock = wanted
