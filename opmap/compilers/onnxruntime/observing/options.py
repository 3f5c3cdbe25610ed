"""Changing a session's options for as long as it is built, so that the application finds them as it left them.

They cannot be copied beforehand: a copy would lose their providers and custom operators.
"""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import wraps
from typing import Any
from weakref import WeakKeyDictionary

_REPLACED = ("enable_profiling", "profile_file_prefix", "log_severity_level")


def entry(options: Any, key: str) -> str | None:
    """An entry of the configuration, whoever added it."""
    read = type(options).get_session_config_entry
    try:
        return str(getattr(read, "__wrapped__", read)(options, key))
    except RuntimeError:
        return None


@contextmanager
def replaced(options: Any, **values: Any) -> Iterator[None]:
    with ExitStack() as stack:
        for name, value in values.items():
            stack.callback(setattr, options, name, getattr(options, name))
            setattr(options, name, value)
        yield


class Additions:
    """The entries that the hook has added. None can be taken out again, so they are hidden from the application."""

    def __init__(self, options_class: Any) -> None:
        self._keys: WeakKeyDictionary[Any, set[str]] = WeakKeyDictionary()
        self._locks: WeakKeyDictionary[Any, Any] = WeakKeyDictionary()
        read = options_class.get_session_config_entry

        @wraps(read)
        def read_own(options: Any, key: str) -> Any:
            return read(options_class() if self.has(options, key) else options, key)

        options_class.get_session_config_entry = read_own

    def has(self, options: Any, key: str) -> bool:
        return key in self._keys.get(options, ())

    def add(self, options: Any, entries: dict[str, str]) -> None:
        """Add them all, unless the options have any of them."""
        if all(entry(options, key) is None for key in entries):
            for key, value in entries.items():
                options.add_session_config_entry(key, value)
            self._keys.setdefault(options, set()).update(entries)

    def lock(self, options: Any) -> Any:
        """Threads may build their sessions from the same options."""
        return self._locks.setdefault(options, threading.RLock())

    def hide_in(self, session: Any, options: Any) -> None:
        """A session shows a copy of the options that it was built with, and each provider's among them."""
        copy, keys = session._sess_options, self._keys.get(options, set())
        self._keys[copy] = set(keys)
        for name in _REPLACED:
            setattr(copy, name, getattr(options, name))
        for provider, settings in session._provider_options.items():
            for key in [key for key in settings if f"ep.{provider.lower()}.{key}" in keys]:
                del settings[key]
