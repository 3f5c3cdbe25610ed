"""Asking a compiler about one-operator models: a format writes each, and the compiler's prober answers."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache, partial
from importlib import import_module
from pathlib import Path
from typing import Literal, NamedTuple, cast

from opmap.compilers.protocols import Prober, ProbingBuilder
from opmap.errors import BuildError
from opmap.formats.operation import InvalidError, Operation, Place, UncutError, Variants
from opmap.running.job import Job
from opmap.running.workers import Workers

_CUTTING_TIMEOUTS = 5  # cutting may load and run the whole model


class Verdict(NamedTuple):
    outcome: Literal["accepted", "refused", "failed", "invalid"]
    choice: int = 0  # which of a trial's variants was the first valid one
    reason: str = ""  # for a refusal or a failure
    is_crash: bool = False  # whether a failure is a crash or a hang, and not an error message
    model: bytes = b""  # if it was asked for


@dataclass(frozen=True)
class Setup:
    """All that a child process needs."""

    format: str
    builder: ProbingBuilder
    job: Job  # for the whole model

    @property
    def variants(self) -> Variants:
        return cast(Variants, import_module(f"opmap.formats.{self.format}.variants"))

    @property
    def prober(self) -> Prober:
        return _load(type(self.builder), self.job)

    def load(self) -> None:
        _ = self.variants, self.prober


@lru_cache(maxsize=1)  # a forked worker inherits the result
def _load(builder: type[ProbingBuilder], job: Job) -> Prober:
    return builder().prober(job)


class Trials:
    """`timeout` is in seconds, for each trial. Call `close` to stop the worker processes."""

    def __init__(self, setup: Setup, timeout: float, on_trial: Callable[[], None] = lambda: None) -> None:
        self.setup, self.timeout, self.on_trial = setup, timeout, on_trial
        self._workers = Workers(Path(setup.job.workspace), setup.load)

    def close(self) -> None:
        self._workers.close()

    def is_host(self) -> bool:
        """Whether the target is the host itself. Asking a worker keeps the compiler out of our process."""
        (ended,) = self._workers.run([partial(_is_host, self.setup)], self.timeout)
        if ended.failure:
            raise BuildError(f"loading the compiler {ended.failure}")
        return bool(ended.result)

    def cut(self, places: Sequence[Place]) -> list[Operation | str]:
        """Each operator, or why it cannot stand alone."""
        task = partial(_cut, self.setup, places)
        (ended,) = self._workers.run([task], _CUTTING_TIMEOUTS * self.timeout)
        return cast(list[Operation | str], ended.result or [f"cutting it out {ended.failure}"] * len(places))

    def run(
        self, trials: Iterable[tuple[Operation, Sequence[Operation | None]]], compiles: bool = True, keeps: bool = False
    ) -> list[Verdict]:
        """A trial is an operator and variants of it, of which the first valid one is compiled.

        Unless `compiles`, a valid one counts as accepted. If `keeps`, each verdict comes with its model.
        """
        tasks = (partial(_try, self.setup, original, variants, compiles, keeps) for original, variants in trials)
        verdicts = []
        for result, failure, is_crash in self._workers.run(tasks, self.timeout, self.on_trial):
            if result is None:
                verdicts.append(Verdict("invalid", reason=failure or ""))
            elif result.outcome == "failed":
                verdicts.append(result._replace(reason=failure, is_crash=is_crash))
            else:
                verdicts.append(result)
        return verdicts


def _is_host(setup: Setup, folder: Path) -> Iterator[bool]:
    yield setup.prober.is_host


def _cut(setup: Setup, places: Sequence[Place], folder: Path) -> Iterator[list[Operation | str]]:
    cutter = setup.variants.open_model(setup.job.source(), setup.job.model, places, setup.prober.sizes)
    found: list[Operation | str] = []
    for place in places:
        try:
            found.append(cutter(place))
        except UncutError as error:
            found.append(str(error))
        except (LookupError, TypeError, ValueError) as error:
            found.append(f"it does not fit its schema ({error})")
    yield found


def _first_valid(
    writer: Variants, original: Operation, variants: Sequence[Operation | None]
) -> tuple[int, bytes] | None:
    for choice, variant in enumerate(variants):
        with suppress(InvalidError):
            if variant:
                return choice, writer.write(original, variant)
    return None


def _try(
    setup: Setup, original: Operation, variants: Sequence[Operation | None], compiles: bool, keeps: bool, folder: Path
) -> Iterator[Verdict]:
    if not (found := _first_valid(setup.variants, original, variants)):
        return
    choice, model = found
    verdict = Verdict("failed", choice, model=model if keeps else b"")
    refusal = None
    if compiles:
        yield verdict  # it stands if the compiler crashes
        path = folder / f"operator{setup.variants.SUFFIX}"
        path.write_bytes(model)
        job = setup.job.changed(model=str(path), workspace=str(folder))
        job.make_folders()
        refusal = setup.prober.refusal(job)
    yield verdict._replace(outcome="accepted" if refusal is None else "refused", reason=refusal or "")
