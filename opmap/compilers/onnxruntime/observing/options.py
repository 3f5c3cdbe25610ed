"""Changing a session's options for as long as it is built, so that the application finds them as it left them.

They cannot be copied beforehand: a copy would lose their providers and custom operators.
"""

from __future__ import annotations

import threading
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

from ....capture.patching import wrap

_REPLACED = ("enable_profiling", "profile_file_prefix", "log_severity_level")
_NOTED = (
    "add_session_config_entry",
    "add_free_dimension_override_by_name",
    "add_free_dimension_override_by_denotation",
    "add_provider",
    "add_provider_for_devices",
    "set_provider_selection_policy",
)


def entry(options: Any, key: str) -> str | None:
    """An entry of the configuration, whoever added it."""
    try:
        return str(_unwrapped(options, "get_session_config_entry")(key))
    except RuntimeError:
        return None


def _unwrapped(options: Any, name: str) -> partial[Any]:
    method = getattr(type(options), name)
    return partial(getattr(method, "__wrapped__", method), options)


class History:
    """What the application has added to each SessionOptions, which cannot be read back."""

    def __init__(self, options_class: Any) -> None:
        self._calls: WeakKeyDictionary[Any, dict[str, None]] = WeakKeyDictionary()
        self._providers: WeakKeyDictionary[Any, dict[str, Any]] = WeakKeyDictionary()
        for name in filter(partial(hasattr, options_class), _NOTED):
            wrap(options_class, name, partial(self._note, name))

    def text(self, options: Any) -> str:
        """The same for two sets of options that were made alike."""
        return "\n".join(self._calls.get(options, ()))

    def providers(self, options: Any) -> dict[str, Any]:
        """The settings of each provider that was added by its name or its devices."""
        return dict(self._providers.get(options, {}))

    def _note(self, method: str, call: partial[Any]) -> Any:
        result = call()
        options, *given = (*call.args, *call.keywords.values())
        if method.startswith("add_provider"):
            chosen, settings = given
            given[0] = chosen if isinstance(chosen, str) else chosen[0].ep_name
            self._providers.setdefault(options, {})[given[0]] = dict(settings)
        if given[0] != "ep.context_file_path":  # where the result goes does not change it
            self._calls.setdefault(options, {})[f"{method}{given}"] = None
        return result


class Additions:
    """The entries that the hook has added. None can be taken out again, so they are hidden from the application."""

    def __init__(self, options_class: Any) -> None:
        self._keys: WeakKeyDictionary[Any, set[str]] = WeakKeyDictionary()
        self._locks: WeakKeyDictionary[Any, Any] = WeakKeyDictionary()
        wrap(options_class, "get_session_config_entry", self._read_own)

    def _read_own(self, call: partial[Any]) -> Any:
        options, key = (*call.args, *call.keywords.values())
        return call.func(type(options)(), key) if self.has(options, key) else call()

    def has(self, options: Any, key: str) -> bool:
        return key in self._keys.get(options, ())

    def add(self, options: Any, entries: dict[str, str]) -> None:
        """Add them all, unless the options have any of them."""
        if all(entry(options, key) is None for key in entries):
            for key, value in entries.items():
                _unwrapped(options, "add_session_config_entry")(key, value)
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
