"""Probing and rebuilding through the API, and the check of a seeded refusal."""

from collections.abc import Callable
from typing import NamedTuple

import opmap

QNN_OPTIONS = ("soc_model=60", "htp_arch=73")


class Seed(NamedTuple):
    """`make(**refused)` has one known obstacle. `change` removes it, and `fixed` makes that change without opmap."""

    make: Callable[..., bytes]
    refused: dict
    change: str
    fixed: dict

    def models(self):
        return self.make(**self.refused), self.make(**{**self.refused, **self.fixed})


def probe(path, target, options=(), folder=None, **choices):
    return opmap.probe(path, target, options=(*_options(target), *options), save=folder, **choices)


def changes(found):
    return [fix.change for fix in found.fixes]


def _options(target):
    return QNN_OPTIONS if target == "qnn" else ()


def is_offloaded(path, target, op):
    """By the report of `opmap compile`, which shares no code with the probers."""
    try:
        report = opmap.compile(path, target, options=_options(target))
    except opmap.OpmapError:
        return False
    return {operator.status for operator in report.operators if operator.op == op} == {"offloaded"}


def try_seed(seed, target, folder, suffix):
    """The changes that were reported, and those of them with which a rebuild leaves the operator on the host.

    None if this release of the compiler does not refuse the seed.
    """
    refused, fixed = folder / f"refused{suffix}", folder / f"fixed{suffix}"
    for path, model in zip((refused, fixed), seed.models(), strict=True):
        path.write_bytes(model)
    probes = [each for each in probe(refused, target, folder=folder).probes if each.accepted_alone is not None]
    if not probes:
        return None
    (found,) = probes
    rebuilt = {fix.change: folder / fix.file for fix in found.fixes}
    if seed.change in rebuilt:
        rebuilt[seed.change] = fixed
    return list(rebuilt), [change for change, path in rebuilt.items() if not is_offloaded(path, target, found.op)]
