"""PyTorch's dispatcher, replayed for a back end that has the given lowerings.

aten.json says nothing of XLA. It holds each ATen operator's functional form, and what its composite kernel calls.
"""

from collections import Counter
from collections.abc import Mapping
from functools import cache
from importlib.resources import files
from typing import NamedTuple

import msgspec

from opmap.compilers.xla.lowerings import Lowerings

# What torch_xla 2.9's yaml does not tell: lowerings that only call the composite kernel, and those made in Python.
_CALL_COMPOSITE = {"mvlgamma"}
_REGISTERED_IN_PYTHON = {"upsample_trilinear3d"}


class _Expansion(msgspec.Struct, array_like=True):
    """One way in which a composite kernel was seen to run."""

    seen: int
    when: dict[str, list[str]]  # those calls' traits; "" for an argument left at its default
    calls: str  # operators; a composite has the index of its own expansion after an @


class _Fact(msgspec.Struct):
    functional: str | None = None  # of an in-place or out= form, or a view
    implicit: bool = False  # whether it is decomposed before a back end sees it
    expansions: list[_Expansion] | None = None  # None if it has no composite kernel
    dynamic: bool = False  # whether the size of its result depends on its operands' values


class Facts(msgspec.Struct):
    torch: str
    operators: dict[str, _Fact]


class Route(NamedTuple):
    """The operators that a call comes down to."""

    lowered: tuple[str, ...] = ()
    fallbacks: tuple[str, ...] = ()
    unknown: tuple[str, ...] = ()
    decomposed: bool = False
    sometimes: tuple[str, ...] = ()  # what falls back on other paths that the call's arguments do not rule out


@cache
def facts() -> Facts:
    return msgspec.json.decode(files(__package__).joinpath("aten.json").read_bytes(), type=Facts)


class Dispatcher:
    def __init__(self, lowerings: Lowerings) -> None:
        self._lowerings, self._facts = lowerings, facts().operators
        # One form's lowering serves the others: the code generator wraps it, or functionalization leads to it.
        self._families = {fact.functional: name for name, fact in self._facts.items() if name in lowerings}
        self._routes: dict[tuple[str, int], Route] = {}

    def route(self, name: str, traits: Mapping[str, str]) -> Route:
        """`traits` are the call's plain arguments, and the properties whose names start with `#`."""
        fact = self._facts.get(name)
        if fact and fact.functional and not (fact.implicit and fact.expansions) and name not in self._lowerings:
            name = fact.functional if self._facts[fact.functional].expansions != [] else name
        if direct := self._direct(name):
            return direct
        expansions = self._facts[name].expansions or []
        unfit = [[key for key, seen in each.when.items() if traits.get(key, "") not in seen] for each in expansions]
        misfits = [("#converts" in keys, len(keys)) for keys in unfit]  # the other traits may be chance
        routes = Counter[Route]()
        for index, expansion in enumerate(expansions):
            if misfits[index] == min(misfits):
                routes[self._expand(name, index)] += expansion.seen
        falls_back = 2 * sum(seen for route, seen in routes.items() if route.fallbacks) > routes.total()
        likeliest = next(route for route, _ in routes.most_common() if bool(route.fallbacks) == falls_back)
        others = () if falls_back else {inner: None for route in routes for inner in route.fallbacks}
        return likeliest._replace(sometimes=tuple(others))

    def _direct(self, name: str) -> Route | None:
        """None for an operator that runs its composite kernel."""
        fact = self._facts.get(name)
        if fact and fact.implicit and fact.expansions and name not in self._lowerings.autograd:
            return None
        if name in _CALL_COMPOSITE:
            return None
        if name in _REGISTERED_IN_PYTHON and name not in self._lowerings:
            return Route(decomposed=True, lowered=(name,))
        functional = (fact and fact.functional) or name
        for form in (name, functional, self._families.get(functional)):
            if form and form in self._lowerings:
                return Route(lowered=(form,))
        if fact and fact.expansions:
            return None
        return Route(fallbacks=(functional,)) if fact and fact.expansions is None else Route(unknown=(name,))

    def _expand(self, name: str, index: int) -> Route:
        if (name, index) not in self._routes:
            parts = []
            for call in (self._facts[name].expansions or [])[index].calls.split():
                inner, _, number = call.partition("@")
                parts.append(self._direct(inner) or self._expand(inner, int(number)))
            self._routes[name, index] = Route(
                tuple({inner: None for part in parts for inner in part.lowered}),
                tuple({inner: None for part in parts for inner in part.fallbacks}),
                tuple({inner: None for part in parts for inner in part.unknown}),
                decomposed=True,
            )
        return self._routes[name, index]
