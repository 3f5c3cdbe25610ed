"""Putting a hook's code around a compiler's."""

import os
import sys
import threading
from contextlib import ExitStack, contextmanager
from functools import partial, wraps

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from typing import Any

_thread = threading.local()


def wrap(owner: "Any", name: str, around: "Callable[[partial[Any]], Any]", also_in: str = "") -> None:
    """Have each call of a function or method go to `around`, as a `partial` that makes the original call.

    `also_in` names a package whose modules may have imported the function already.
    """
    plain = getattr(owner, name)

    @wraps(plain)
    def wrapper(*positional: "Any", **named: "Any") -> "Any":
        call = partial(plain, *positional, **named)
        return call() if getattr(_thread, "is_unwatched", False) else around(call)

    setattr(owner, name, wrapper)
    for title, module in list(sys.modules.items()) if also_in else ():
        if title.startswith(also_in + ".") and vars(module).get(name) is plain:
            setattr(module, name, wrapper)


@contextmanager
def unwatched() -> "Iterator[None]":
    """This thread's calls skip all hooks: where one compiler uses another, that is no build of the user's."""
    _thread.is_unwatched = getattr(_thread, "is_unwatched", False)
    with replaced(_thread, is_unwatched=True):
        yield


def arguments(call: "partial[Any]") -> "dict[str, Any]":
    """The arguments of a call to a Python function, by name and with the defaults."""
    import inspect  # slow to import, and an application that only loads a model does not get here

    bound = inspect.signature(call.func).bind(*call.args, **call.keywords)
    bound.apply_defaults()
    return dict(bound.arguments)


@contextmanager
def replaced(owner: "Any", **attributes: "Any") -> "Iterator[None]":
    """Set attributes for the length of a block."""
    with ExitStack() as stack:
        for name, value in attributes.items():
            stack.callback(setattr, owner, name, getattr(owner, name))
            setattr(owner, name, value)
        yield


class ProcessLock:
    """A reentrant lock that is free in a forked child, where the thread that held it does not exist."""

    def __init__(self) -> None:
        self._locks: dict[int, threading.RLock] = {}

    def held(self) -> "threading.RLock":
        """For a `with` statement."""
        return self._locks.setdefault(os.getpid(), threading.RLock())
