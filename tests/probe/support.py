"""Probing and rebuilding through the API, and the check of a seeded refusal."""

from collections.abc import Callable
from contextlib import nullcontext
from typing import NamedTuple

from opmap.probing import session
from opmap.running.building import build

QNN_OPTIONS = ("soc_model=60", "htp_arch=73")


class Seed(NamedTuple):
    """`make(**refused)` has one known obstacle. `change` removes it, and `fixed` makes that change without opmap."""

    make: Callable[..., bytes]
    refused: dict
    change: str
    fixed: dict

    def models(self):
        return self.make(**self.refused), self.make(**{**self.refused, **self.fixed})


class Silent:
    def waiting(self, message):
        return nullcontext()

    def announce(self, message):
        pass

    def count_trial(self):
        pass


def probe(path, target, options=(), **choices):
    return session.probe(session.Request(str(path), target, (*_options(target), *options), **choices), Silent())


def changes(found):
    return [fix.change for fix in found.fixes]


def _options(target):
    return QNN_OPTIONS if target == "qnn" else ()


def is_offloaded(path, target, op):
    """By the report of `opmap compile`, which shares no code with the probers."""
    outcome = build(
        str(path),
        target,
        output=path.with_stem("compiled"),
        host_target=None,
        options=_options(target),
        wants_report=True,
        reserved=(),
        verbose=False,
        progress=lambda message: nullcontext(),
    )
    statuses = {operator.status for report in outcome.reports for operator in report.operators if operator.op == op}
    return not outcome.status and statuses == {"offloaded"}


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
