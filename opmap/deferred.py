"""Entry points that are imported when they are first called, so that a command loads only the compiler it uses."""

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
