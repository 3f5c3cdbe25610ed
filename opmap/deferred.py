"""Names that are imported when they are first used, so that a command loads only what it needs."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Any


@dataclass(frozen=True)
class Deferred:
    """The function `name`, as `module:function`, inside the package that declares it. It cannot reach any other."""

    package: str
    name: str

    def load(self) -> Any:
        return resolve_name(f"{self.package}.{self.name}")

    def __call__(self, *arguments: Any) -> Any:
        return self.load()(*arguments)


def on_demand(package: str, modules: Mapping[str, str]) -> Callable[[str], object]:
    """A `__getattr__` for a package, which imports each of these names from its module when it is first used."""

    def load(name: str) -> object:
        if name not in modules:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        return Deferred(package, f"{modules[name]}:{name}").load()

    return load
